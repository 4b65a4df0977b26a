use std::collections::BTreeSet;
use std::time::Duration;

use drover_core::access::{
    self, Arn, Deletion, EntryInputs, Inputs, Intent, Interference, Ledger, Plan, Request, RequiredReads, findings,
};
use drover_crds::{WorkloadCluster, keys};
use tokio::time::Instant;

use super::act;
use super::audit::{AuditInputs, BackgroundAudit};
use super::audit_trail::AuditTrail;
use super::background::BackgroundTask;
use super::config_maps::ConfigMaps;
use super::contention::Contention;
use super::entries::AccessEntrySyncer;
use super::pace::Pace;
use super::permission_sets::PermissionSetReader;
use super::principals::Principals;
use super::resources::{Memory, Resources};
use super::role_usage::RoleUsageReader;
use super::scope::Scope;
use crate::backoff::Backoff;
use crate::error::ReconcileError;
use crate::settings::Settings;

/// How often a pass starts again on a conflict before it goes to the back of the queue.
const ATTEMPTS: u32 = 10;
/// Between two attempts, so that a rival writer is not met in step.
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// What one pass leaves for the next.
#[derive(Default)]
pub struct AccessPass {
    memory: Memory,
    role_usage: RoleUsageReader,
    syncer: AccessEntrySyncer,
    audit: BackgroundAudit,
    principals: Principals,
    permission_sets: PermissionSetReader,
    audit_trail: AuditTrail,
    pace: Pace,
    contention: Contention,
    /// The ledger as it was last written, to go on from if someone deletes it.
    last_ledger: access::Data,
    alarm: Option<BackgroundTask<()>>,
    doubts_again_at: Option<Instant>,
    /// The ledger has been written since the start and since the last failure, so no older write to it can land.
    is_ledger_settled: bool,
}

/// One attempt's reading of the workload cluster.
struct Attempt<'a> {
    scope: Scope<'a>,
    live: ConfigMaps,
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
        if !self.scope.cluster().reads_aws_auth() {
            return None;
        }
        let left = self.scope.settings.clock.until(self.deletion.as_ref()?.grace_ends(&self.ledger)?);
        (!left.is_zero()).then_some(left)
    }

    fn interference(&self) -> Option<Interference> {
        if self.live.aws_auth.has_annotation(keys::PAUSED) {
            return Some(Interference::Paused);
        }
        self.is_contested.then_some(Interference::Contested)
    }
}

impl AccessPass {
    /// Has all that is remembered of AWS read again, and once more when what has just changed is sure to show.
    pub fn note_nudge(&mut self, settings: &Settings) {
        self.doubts_again_at = Some(Instant::now() + settings.read_lag);
        self.doubt_everything();
    }

    fn doubt_everything(&mut self) {
        self.syncer.doubt_everything();
        self.audit.doubt_everything();
        self.permission_sets.doubt_everything();
    }

    pub async fn run(&mut self, scope: Scope<'_>) -> Result<Plan, ReconcileError> {
        let Scope { settings, connection, .. } = scope;
        connection.signals.rest(self.pace.wait(Instant::now())).await;
        if self.doubts_again_at.take_if(|time| *time <= Instant::now()).is_some() {
            self.doubt_everything();
        }
        self.role_usage.collect();
        self.syncer.collect(settings);
        self.audit.collect(&mut self.principals, settings);
        self.principals.collect();
        self.permission_sets.collect();
        let mut backoff = Backoff::after(1);
        // After a conflict on aws-auth it is known that the edit did not land, whatever the ledger now says was begun.
        let mut settled: Option<(Ledger, access::Data)> = None;
        for number in 0..ATTEMPTS {
            let mut resources = Resources::cached(scope, self.permission_sets.known.clone(), &self.memory);
            let mut attempt = self.read(scope, settled.take()).await?;
            if let Some(wait) = attempt.grace_left() {
                connection.signals.rest(wait).await;
                continue;
            }
            attempt.is_contested = number == ATTEMPTS - 1 && self.contention.is_blocked(Instant::now());

            let (mut plan, is_whole) = self.decide(&attempt, &mut resources).await?;
            self.role_usage.forget_changed(&attempt.ledger, &plan);
            if !self.is_ledger_settled && plan.releases_without_writing(&attempt.stored) {
                attempt.live.ledger.bump_resource_version().await.map_err(|error| connection.api.error(&error))?;
            }
            let written = act::write(scope, &mut attempt.live, &plan).await;
            self.is_ledger_settled |= !attempt.live.ledger.written.is_empty();
            self.is_ledger_settled &= !matches!(written, Err(act::Failure::Other(_)));
            if written.is_ok() {
                self.note_written(&attempt, &plan);
            } else {
                self.audit_trail.note_failure(&attempt.ledger);
            }
            match written {
                Ok(()) if is_whole => {
                    self.follow_up(&attempt, &mut plan);
                    self.memory = resources.into_memory(&plan);
                    return Ok(plan);
                }
                Ok(()) | Err(act::Failure::Other(ReconcileError::Stale)) => {}
                Err(act::Failure::EditConflicted) => {
                    self.contention.note_conflict(Instant::now());
                    settled = Some((attempt.ledger, attempt.live.ledger.data));
                }
                Err(act::Failure::Other(error)) => return Err(error),
            }
            backoff.wait(LONGEST_PAUSE).await;
        }
        Err(ReconcileError::Stale)
    }

    async fn read<'a>(
        &mut self,
        scope: Scope<'a>,
        settled: Option<(Ledger, access::Data)>,
    ) -> Result<Attempt<'a>, ReconcileError> {
        let live = ConfigMaps::read(&scope.connection.api).await?;
        let deletion = scope.connection.signals.absence.deletion(&live.aws_auth);
        let stored = Ledger::read(&live.ledger.data)?;
        self.syncer.inherit(&stored, scope.settings);
        let ledger = match settled {
            Some((ledger, written)) if written == live.ledger.data => ledger,
            _ if live.ledger.data.is_empty() => Ledger::read(&self.last_ledger)?,
            _ => stored.clone(),
        };
        Ok(Attempt { scope, live, stored, ledger, deletion, is_contested: false })
    }

    fn note_written(&mut self, attempt: &Attempt, plan: &Plan) {
        self.last_ledger.clone_from(&attempt.live.ledger.data);
        if attempt.is_contested {
            return;
        }
        self.audit_trail.note_success(attempt.scope, &attempt.ledger, &plan.ledger_after);
        self.contention.note_success(!plan.restored.is_empty(), Instant::now());
        if let Some(deletion) = &attempt.deletion {
            attempt.scope.connection.signals.absence.settle(deletion);
        }
    }

    /// The plan to write, and whether that is the whole. A repair goes ahead of what must first be confirmed.
    async fn decide(
        &mut self,
        attempt: &Attempt<'_>,
        resources: &mut Resources,
    ) -> Result<(Plan, bool), ReconcileError> {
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
            self.confirm_administrator(attempt.scope, administrator).await?;
        }
        Ok((plan, true))
    }

    /// Reads again what is remembered of the administrator, which may be hours old. The plan is stale if that differs.
    async fn confirm_administrator(&mut self, scope: Scope<'_>, arn: &Arn) -> Result<(), ReconcileError> {
        let (key, entries) = (arn.key(), &mut self.syncer.entries);
        let listed = entries.spelling(&key).map(String::from);
        let principal = listed.clone().unwrap_or_else(|| arn.to_string());
        let now =
            Box::pin(scope.connection.api.account.inspect_entry(&scope.cluster().name, &principal, listed.is_some()))
                .await?;
        let was_in_iam = self.principals.known.insert(key.clone(), now.existence.clone());
        let has_changed =
            entries.forget_if_contradicted(&key, &now) || was_in_iam.is_some_and(|was| was != now.existence);
        if has_changed { Err(ReconcileError::Stale) } else { Ok(()) }
    }

    /// What the plan restores, and nothing else: the plan for the same cluster if it were suspended.
    fn repair_alone(&self, attempt: &Attempt, resources: &Resources, whole: &Plan) -> Option<Plan> {
        if whole.restored.is_empty() {
            return None;
        }
        let freeze = |request: &Request| Request { intent: Intent::Frozen, expires_at: None, ..request.clone() };
        let requests: Vec<_> = resources.requests.iter().map(freeze).collect();
        let mut cluster = resources.cluster.clone();
        cluster.spec.suspend = true;
        let repair = self.plan(attempt, &cluster, &requests).ok()?;
        let is_wanted =
            repair.restored.iter().map(|it| &it.principal).eq(whole.restored.iter().map(|it| &it.principal));
        (is_wanted && repair.required_reads(&attempt.stored) == RequiredReads::Claimants(BTreeSet::new()))
            .then_some(repair)
    }

    fn plan(
        &self,
        attempt: &Attempt,
        resource: &WorkloadCluster,
        requests: &[Request],
    ) -> Result<Plan, ReconcileError> {
        let Attempt { scope, live, ledger, .. } = attempt;
        let protected: Vec<Arn> = resource.spec.protected_arns.iter().filter_map(|arn| arn.parse().ok()).collect();
        let operator = Arn::of_caller(&scope.connection.api.account.caller().arn);
        let inputs = Inputs {
            requests,
            aws_auth: &live.aws_auth.data,
            deletion: attempt.deletion.as_ref(),
            ledger,
            salvage: &live.salvage.data,
            operator: operator.as_ref(),
            protected: &protected,
            tenants: &resource.spec.tenants,
            usage: &self.role_usage.answers,
            usage_error: self.role_usage.error.as_deref(),
            principals: &self.principals.known,
            interference: attempt.interference(),
            is_suspended: resource.spec.suspend,
            cluster_reads_aws_auth: scope.cluster().reads_aws_auth(),
        };
        let entries = EntryInputs {
            backend: resource.spec.access_backend.unwrap_or_default(),
            entries: scope.cluster().has_access_entries().then_some(&self.syncer.entries),
            account: scope.cluster().account(),
            now: scope.settings.clock.now(),
            delay: scope.settings.entry_delay.try_into().unwrap_or_default(),
        };
        Ok(access::plan_with_entries(inputs, entries)?)
    }

    /// Starts the background tasks that a written plan calls for, and sees to the next pass.
    fn follow_up(&mut self, attempt: &Attempt, plan: &mut Plan) {
        let Attempt { scope, live, stored, .. } = attempt;
        let (Scope { settings, connection, .. }, now) = (*scope, Instant::now());
        self.role_usage.ask(plan, connection, settings);
        let lookups = self.principals.ask(plan, stored, connection, now);
        let recheck = self.principals.recheck(plan, connection, settings.first_retry, now);
        let has_entries = scope.cluster().has_access_entries();
        let listing = if has_entries { self.syncer.dispatch(plan, connection, settings) } else { None };

        let (aws_auth, ledger, entries) = (&live.aws_auth.data, &plan.ledger_after, &self.syncer.entries);
        let inputs = AuditInputs { scope: *scope, aws_auth, ledger, entries };
        let audit = self.audit.advance(inputs);
        let mut found = [std::mem::take(&mut plan.findings), self.audit.findings(inputs)].concat();
        found.extend(self.contention.keeps_repairing(now).then(findings::of_repeated_repairs));
        plan.findings = findings::foremost(found);

        let people = |ledger: &Ledger| ledger.grants.values().filter(|grant| !grant.is_for_nodes()).count();
        self.pace.note(people(stored).abs_diff(people(ledger)), now);
        let timer = plan.due.into_iter().chain(plan.next_expiry).min();
        // Each resync sets it again, so it keeps to the time of day however far off that is.
        let timer = timer.map(|time| now + settings.clock.until(time).min(Duration::from_hours(24)));
        let roles = self.permission_sets.advance(*scope);
        let at_once = (attempt.is_contested || !plan.is_last(stored)).then_some(now);
        let next =
            [listing, audit, lookups, recheck, timer, roles, at_once, self.doubts_again_at].into_iter().flatten().min();
        self.alarm = next
            .map(|next| BackgroundTask::start(connection.waker.clone(), next.saturating_duration_since(now), async {}));
    }
}
