//! The access pass: the only writer of a cluster's aws-auth, ledger and access entries. Passes of one cluster never
//! overlap, and none waits for AWS: it sends an [`errand`], which asks for another pass when it has the answer.

mod act;
mod census;
mod errand;
mod observe;
mod pace;
mod questions;
mod resources;
mod scout;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use drover_core::access::{self, Arn, Basis, EntryInputs, Inputs, Ledger, Plan, Request, Stance, findings};
use drover_crds::{WorkloadCluster, keys};
use jiff::Timestamp;

use self::census::{Census, Scene};
use self::errand::Errand;
use self::observe::Live;
pub use self::observe::read_standing;
use self::pace::Pace;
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
    pace: Pace,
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
        // After a conflict on aws-auth it is known that the edit did not land, whatever the ledger now says was begun.
        let mut settled: Option<(Ledger, access::Data)> = None;
        for number in 0..ATTEMPTS {
            let mut resources = Resources::cached(context, resource, &self.memory);
            let live = Live::read(session).await?;
            let stored = Ledger::read(&live.ledger.data)?;
            self.scout.inherit(&stored, &context.settings);
            let settled_ledger = settled.take().filter(|(_, written)| *written == live.ledger.data);
            let ledger = settled_ledger.map_or_else(|| stored.clone(), |(ledger, _)| ledger);
            let mut attempt = Attempt { context, session, live, stored, ledger };

            let (mut plan, is_whole) = self.decide(&attempt, &mut resources).await?;
            self.questions.forget_changed(&attempt.ledger, &plan);
            if !self.is_ledger_settled && plan.releases_without_writing(&attempt.stored) {
                attempt.live.ledger.fence().await.map_err(|error| session.fault(&error))?;
            }
            let written = act::write(context, resource, session, &mut attempt.live, &plan).await;
            self.is_ledger_settled |= !attempt.live.ledger.written.is_empty();
            self.is_ledger_settled &= !matches!(written, Err(act::Failure::Other(_)));
            match written {
                Ok(()) if is_whole => {
                    self.follow_up(&attempt, resource, &mut plan);
                    self.memory = resources.into_memory(&plan);
                    return Ok(plan);
                }
                Ok(()) | Err(act::Failure::Other(Fault::Stale)) => {}
                Err(act::Failure::EditConflicted) => settled = Some((attempt.ledger, attempt.live.ledger.data)),
                Err(act::Failure::Other(fault)) => return Err(fault),
            }
            if number > 0 {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(0..=number * 10))).await;
            }
        }
        Err(Fault::Stale)
    }

    /// The plan to write, and whether that is the whole. A repair goes ahead of what must first be confirmed.
    async fn decide(&self, attempt: &Attempt<'_>, resources: &mut Resources) -> Result<(Plan, bool), Fault> {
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
        Ok((plan, true))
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
            ledger,
            salvage: &live.salvage.data,
            operator: operator.as_ref(),
            protected: &protected,
            usage: &self.questions.answers,
            usage_error: self.questions.error.as_deref(),
            is_paused: live.aws_auth.has_annotation(keys::PAUSED),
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
        let has_entries = session.cluster.has_access_entries();
        let listing = if has_entries { self.scout.dispatch(plan, session, settings) } else { None };

        let (aws_auth, ledger, entries) = (&live.aws_auth.data, &plan.ledger_after, &self.scout.entries);
        let scene = Scene { context, resource, session, aws_auth, ledger, entries };
        let census = self.census.advance(scene);
        plan.findings = findings::foremost([std::mem::take(&mut plan.findings), self.census.findings(scene)].concat());

        let people = |ledger: &Ledger| ledger.grants.values().filter(|grant| !grant.is_for_nodes()).count();
        self.pace.note(people(stored).abs_diff(people(ledger)), now);
        let settling =
            plan.due.map(|due| now + Duration::try_from(Timestamp::now().duration_until(due)).unwrap_or_default());
        let next = [listing, census, settling, (!plan.is_last(stored)).then_some(now)].into_iter().flatten().min();
        self.alarm =
            next.map(|next| Errand::start(session.waker.clone(), next.saturating_duration_since(now), async {}));
    }
}
