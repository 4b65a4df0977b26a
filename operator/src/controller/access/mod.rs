//! The access pass: the only writer of a cluster's aws-auth, ledger and access entries. Passes of one cluster never
//! overlap, and none waits for AWS: it sends an [`errand`], which asks for another pass when it has the answer.

mod absence;
mod act;
mod census;
mod contention;
mod errand;
mod observe;
mod pace;
mod principals;
mod questions;
mod resources;
mod scout;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use drover_core::access::entries::{Existence, Sighting};
use drover_core::access::{
    self, Arn, Basis, Deletion, EntryInputs, Inputs, Interference, Ledger, Plan, Request, Stance, findings,
};
use drover_crds::{WorkloadCluster, keys};
use jiff::Timestamp;

pub use self::absence::Absence;
use self::census::{Census, Scene};
use self::contention::Contention;
use self::errand::Errand;
use self::observe::Live;
pub use self::observe::read_standing;
use self::pace::Pace;
use self::principals::Principals;
use self::questions::Questions;
use self::resources::{Memory, Resources};
use self::scout::Scout;
use super::cluster::Session;
use super::context::Context;
use super::fault::Fault;

/// How often a pass starts again on a conflict before it goes to the back of the queue.
const ATTEMPTS: u64 = 10;

/// What one pass leaves for the next.
#[derive(Default)]
pub struct Access {
    memory: Memory,
    questions: Questions,
    scout: Scout,
    census: Census,
    principals: Principals,
    pace: Pace,
    contention: Contention,
    /// The ledger as it was last written, to go on from if someone deletes it.
    last_ledger: access::Data,
    alarm: Option<Errand<()>>,
    /// The ledger has been written since the start and since the last failure, so no older write to it can land.
    is_ledger_settled: bool,
}

/// One attempt's reading of the workload cluster.
struct Attempt<'a> {
    context: &'a Arc<Context>,
    session: &'a Session,
    live: Live,
    stored: Ledger,
    /// The ledger to plan from.
    ledger: Ledger,
    deletion: Option<Deletion>,
    /// It only reports that edits keep conflicting.
    is_contested: bool,
}

impl Attempt<'_> {
    /// How much longer whoever deleted aws-auth has to make it again.
    fn grace_left(&self) -> Option<Duration> {
        if !self.session.cluster.reads_aws_auth() {
            return None;
        }
        Timestamp::now().duration_until(self.deletion.as_ref()?.grace_ends(&self.ledger)?).try_into().ok()
    }

    fn interference(&self) -> Option<Interference> {
        if self.live.aws_auth.has_annotation(keys::PAUSED) {
            return Some(Interference::Paused);
        }
        self.is_contested.then_some(Interference::Contested)
    }
}

impl Access {
    /// Has all that is remembered of AWS read again.
    pub fn doubt_everything(&mut self) {
        self.scout.doubt_everything();
        self.census.doubt_everything();
    }

    pub async fn pass(
        &mut self,
        context: &Arc<Context>,
        resource: &WorkloadCluster,
        session: &Session,
    ) -> Result<Plan, Fault> {
        session.signals.rest(self.pace.wait(Instant::now())).await;
        self.questions.collect_answers();
        self.scout.collect(&context.settings);
        self.census.collect(&mut self.principals, &context.settings);
        self.principals.collect();
        // After a conflict on aws-auth it is known that the edit did not land, whatever the ledger now says was begun.
        let mut settled: Option<(Ledger, access::Data)> = None;
        for number in 0..ATTEMPTS {
            let mut resources = Resources::cached(context, resource, &self.memory);
            let mut attempt = self.read(context, session, settled.take()).await?;
            if let Some(wait) = attempt.grace_left() {
                session.signals.rest(wait).await;
                continue;
            }
            attempt.is_contested = number == ATTEMPTS - 1 && self.contention.is_blocked(Instant::now());

            let (mut plan, is_whole) = self.decide(&attempt, &mut resources).await?;
            self.questions.forget_changed(&attempt.ledger, &plan);
            if !self.is_ledger_settled && plan.releases_without_writing(&attempt.stored) {
                attempt.live.ledger.fence().await.map_err(|error| session.fault(&error))?;
            }
            let written = act::write(context, resource, session, &mut attempt.live, &plan).await;
            self.is_ledger_settled |= !attempt.live.ledger.written.is_empty();
            self.is_ledger_settled &= !matches!(written, Err(act::Failure::Other(_)));
            if written.is_ok() {
                self.note_written(&attempt, &plan);
            }
            match written {
                Ok(()) if is_whole => {
                    self.follow_up(&attempt, resource, &mut plan);
                    self.memory = resources.into_memory(&plan);
                    return Ok(plan);
                }
                Ok(()) | Err(act::Failure::Other(Fault::Stale)) => {}
                Err(act::Failure::EditConflicted) => {
                    self.contention.note_conflict(Instant::now());
                    settled = Some((attempt.ledger, attempt.live.ledger.data));
                }
                Err(act::Failure::Other(fault)) => return Err(fault),
            }
            if number > 0 {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(0..=number * 10))).await;
            }
        }
        Err(Fault::Stale)
    }

    async fn read<'a>(
        &mut self,
        context: &'a Arc<Context>,
        session: &'a Session,
        settled: Option<(Ledger, access::Data)>,
    ) -> Result<Attempt<'a>, Fault> {
        let live = Live::read(session).await?;
        let deletion = session.signals.absence.deletion(&live.aws_auth);
        let stored = Ledger::read(&live.ledger.data)?;
        self.scout.inherit(&stored, &context.settings);
        let ledger = match settled {
            Some((ledger, written)) if written == live.ledger.data => ledger,
            _ if live.ledger.data.is_empty() => Ledger::read(&self.last_ledger)?,
            _ => stored.clone(),
        };
        Ok(Attempt { context, session, live, stored, ledger, deletion, is_contested: false })
    }

    fn note_written(&mut self, attempt: &Attempt, plan: &Plan) {
        self.last_ledger.clone_from(&attempt.live.ledger.data);
        if attempt.is_contested {
            return;
        }
        self.contention.note_success(!plan.restored.is_empty(), Instant::now());
        if let Some(deletion) = &attempt.deletion {
            attempt.session.signals.absence.settle(deletion);
        }
    }

    /// The plan to write, and whether that is the whole. A repair goes ahead of what must first be confirmed.
    async fn decide(&mut self, attempt: &Attempt<'_>, resources: &mut Resources) -> Result<(Plan, bool), Fault> {
        let mut plan = self.plan(attempt, &resources.cluster, &resources.requests)?;
        while let Some(doubt) = resources.doubt(&plan, &attempt.stored, &self.memory) {
            if let Some(repair) = self.repair_alone(attempt, resources, &plan) {
                return Ok((repair, false));
            }
            if resources.confirm(doubt).await? {
                // With a thousand mappings, each plan takes megabytes.
                drop(plan);
                plan = self.plan(attempt, &resources.cluster, &resources.requests)?;
            }
        }
        if let Some(administrator) = &plan.other_administrator {
            if let Some(repair) = self.repair_alone(attempt, resources, &plan) {
                return Ok((repair, false));
            }
            self.confirm_administrator(attempt.session, administrator).await?;
        }
        Ok((plan, true))
    }

    /// Reads again what is remembered of the administrator, which may be hours old. The plan is stale if that differs.
    async fn confirm_administrator(&mut self, session: &Session, arn: &Arn) -> Result<(), Fault> {
        let (key, entries) = (arn.key(), &mut self.scout.entries);
        let listed = entries.spelling(&key).map(String::from);
        let principal = listed.clone().unwrap_or_else(|| arn.to_string());
        let now = Box::pin(session.site.account().glance(&session.cluster.name, &principal, listed.is_some())).await?;
        let was_in_iam = self.principals.known.insert(key.clone(), now.existence.clone());
        let mut is_same = was_in_iam.is_none_or(|was| was == now.existence);
        let is_known = |sighting: &Sighting| sighting.existence != Existence::Unknown;
        let differs = |was: &Sighting| was.entry != now.entry || (is_known(was) && is_known(&now) && *was != now);
        if entries.sightings.get(&key).is_some_and(differs) {
            is_same = false;
            entries.sightings.remove(&key);
        }
        if is_same { Ok(()) } else { Err(Fault::Stale) }
    }

    /// What the plan restores, and nothing else: the plan for the same cluster if it were suspended.
    fn repair_alone(&self, attempt: &Attempt, resources: &Resources, whole: &Plan) -> Option<Plan> {
        if whole.restored.is_empty() {
            return None;
        }
        let freeze = |request: &Request| Request { stance: Stance::Frozen, ..request.clone() };
        let requests: Vec<_> = resources.requests.iter().map(freeze).collect();
        let mut cluster = resources.cluster.clone();
        cluster.spec.suspend = true;
        let repair = self.plan(attempt, &cluster, &requests).ok()?;
        let is_wanted =
            repair.restored.iter().map(|it| &it.principal).eq(whole.restored.iter().map(|it| &it.principal));
        (is_wanted && repair.rests_on(&attempt.stored) == Basis::Claimants(BTreeSet::new())).then_some(repair)
    }

    fn plan(&self, attempt: &Attempt, resource: &WorkloadCluster, requests: &[Request]) -> Result<Plan, Fault> {
        let Attempt { context, session, live, ledger, .. } = attempt;
        let protected: Vec<Arn> = resource.spec.protected_arns.iter().filter_map(|arn| arn.parse().ok()).collect();
        let operator = Arn::of_caller(&session.site.account().caller_arn);
        let inputs = Inputs {
            requests,
            aws_auth: &live.aws_auth.data,
            deletion: attempt.deletion.as_ref(),
            ledger,
            salvage: &live.salvage.data,
            operator: operator.as_ref(),
            protected: &protected,
            usage: &self.questions.answers,
            usage_error: self.questions.error.as_deref(),
            principals: &self.principals.known,
            interference: attempt.interference(),
            is_suspended: resource.spec.suspend,
            cluster_reads_aws_auth: session.cluster.reads_aws_auth(),
        };
        let entries = EntryInputs {
            backend: resource.spec.access_backend.unwrap_or_default(),
            entries: session.cluster.has_access_entries().then_some(&self.scout.entries),
            account: session.cluster.account(),
            now: Timestamp::now(),
            delay: context.settings.entry_delay.try_into().unwrap_or_default(),
        };
        Ok(access::plan_with_entries(inputs, entries)?)
    }

    /// Sends the errands that a written plan calls for, and sees to the next pass.
    fn follow_up(&mut self, attempt: &Attempt, resource: &WorkloadCluster, plan: &mut Plan) {
        let Attempt { context, session, live, stored, .. } = attempt;
        let (settings, now) = (&context.settings, Instant::now());
        self.questions.ask(plan, session, settings);
        let lookups = self.principals.ask(plan, stored, session, now);
        let recheck = self.principals.recheck(plan, session, settings.first_retry, now);
        let has_entries = session.cluster.has_access_entries();
        let listing = if has_entries { self.scout.dispatch(plan, session, settings) } else { None };

        let (aws_auth, ledger, entries) = (&live.aws_auth.data, &plan.ledger_after, &self.scout.entries);
        let scene = Scene { context, resource, session, aws_auth, ledger, entries };
        let census = self.census.advance(scene);
        let mut found = [std::mem::take(&mut plan.findings), self.census.findings(scene)].concat();
        found.extend(self.contention.keeps_repairing(now).then(findings::of_repeated_repairs));
        plan.findings = findings::foremost(found);

        let people = |ledger: &Ledger| ledger.grants.values().filter(|grant| !grant.is_for_nodes()).count();
        self.pace.note(people(stored).abs_diff(people(ledger)), now);
        let settling =
            plan.due.map(|due| now + Duration::try_from(Timestamp::now().duration_until(due)).unwrap_or_default());
        let at_once = (attempt.is_contested || !plan.is_last(stored)).then_some(now);
        let next = [listing, census, lookups, recheck, settling, at_once].into_iter().flatten().min();
        self.alarm =
            next.map(|next| Errand::start(session.waker.clone(), next.saturating_duration_since(now), async {}));
    }
}
