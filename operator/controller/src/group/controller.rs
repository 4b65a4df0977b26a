use std::sync::Arc;
use std::time::Duration;

use drover_core::group::{Action, Decision, Facts, departure};
use drover_core::precheck::AsDependent;
use drover_core::report::{Report, State};
use drover_crds::{NodeGroup, NodeGroupStatus, Reason, keys};
use kube::runtime::events::EventType;
use tokio::time::Instant;

use super::act;
use super::fact_cache::FactCache;
use super::failures::FailureTracker;
use super::observe::{Location, Observation, Observer};
use super::slots::Slots;
use crate::connection::ConnectionStates;
use crate::error::ReconcileError;
use crate::management::{Kind, Management, Outcome, Reconciler, Subject, WorkQueue};
use crate::settings::Settings;
use crate::{dependent, metrics};

/// In case a wake-up was lost.
const RESYNC: Duration = Duration::from_hours(1);
/// Lets a write show in the next read.
const AFTER_ACTING: Duration = Duration::from_millis(200);
const AWAITING_STATUS: Duration = Duration::from_secs(2);
/// How many times the grace period a group stays Ready while it cannot be looked at.
const PATIENCE: u32 = 10;
/// EKS accepts an update before it tries it, so one that fails shows only by being needed again.
const MAX_REPEATS: u32 = 5;

pub struct GroupController {
    management: Arc<Management>,
    states: Arc<ConnectionStates>,
    settings: Arc<Settings>,
    cache: FactCache,
    slots: Slots,
    failures: FailureTracker,
    /// That of the interruptions' controller, which goes by what this one reads.
    interruptions: Arc<WorkQueue>,
}

impl Reconciler for GroupController {
    type Kind = NodeGroup;

    /// After a start, every group waits for the first resync at once. What comes before and after that is boxed, so
    /// that waiting takes little memory.
    async fn reconcile(&self, group: Arc<NodeGroup>) -> Outcome {
        let mut subject = Subject::new(&self.management, group.clone());
        let state = Box::pin(dependent::precheck(&mut subject, &self.states)).await?;
        let Some(location) = state.and_then(|state| Location::of(&group, state)) else {
            self.failures.clear(&group);
            if let Some(location) = self.states.of(&group.spec.cluster).and_then(|state| Location::of(&group, state)) {
                location.await_changes(false);
            }
            return Ok(None);
        };
        let outcome = self.step(&mut subject, &location).await;
        Box::pin(self.conclude(&group, &mut subject, &location, outcome)).await
    }
}

impl GroupController {
    pub fn new(
        management: Arc<Management>,
        states: Arc<ConnectionStates>,
        settings: Arc<Settings>,
        interruptions: Arc<WorkQueue>,
    ) -> Self {
        let (cache, slots, failures) = Default::default();
        Self { management, states, settings, cache, slots, failures, interruptions }
    }

    /// Records and reports how a step has ended. `group` is as it was before.
    async fn conclude(
        &self,
        group: &NodeGroup,
        subject: &mut Subject<'_, NodeGroup>,
        location: &Location,
        outcome: Outcome,
    ) -> Outcome {
        self.slots.give_back_if_unused(&subject.object);
        self.announce_rollback(group, &subject.object).await;
        match &outcome {
            Ok(None) => self.failures.clear(group),
            // `Orphan` is also the way out when Drover can do nothing for a group.
            Err(error) if !error.is_transient() && is_being_orphaned(group) => {
                location.forget();
                return subject.set_finalizer(false).await.map(|()| None);
            }
            Err(error @ ReconcileError::Failed(report)) => {
                // A passing error says nothing against a group that was working.
                let is_brief = self.failures.note_failure(group) < self.settings.grace * PATIENCE;
                let report = self.stall_if_repeated(group, report);
                if !is_brief || !error.is_transient() {
                    subject.report_blind(&report).await?;
                } else if !subject.is_ready() {
                    subject.report(&report).await?;
                }
            }
            Ok(Some(_)) | Err(ReconcileError::Stale) => {}
        }
        outcome
    }

    async fn announce_rollback(&self, before: &NodeGroup, after: &NodeGroup) {
        let last = |group: &NodeGroup| group.status.as_ref().and_then(|status| status.history.last().cloned());
        let ended = last(after).filter(|roll| Some(roll) != last(before).as_ref());
        if let Some(evidence) = ended.and_then(|roll| roll.evidence) {
            metrics::ROLLBACKS.with_label_values(&[&after.spec.cluster]).inc();
            let message = format!("rolling back, because {evidence}");
            self.management.announce(after, EventType::Warning, Reason::RolledBack, &message).await;
        }
    }

    /// An error that AWS gives again and again will not pass by itself.
    fn stall_if_repeated(&self, group: &NodeGroup, report: &Report) -> Report {
        let Settings { grace, first_retry, settle_time, .. } = *self.settings;
        if (report.state, report.reason) != (State::Reconciling, Reason::AwsError)
            || self.failures.note_error(group, &report.message, (first_retry + settle_time) * 2) < grace * 2
        {
            return report.clone();
        }
        Report::stalled(
            Reason::AwsError,
            format!("{}, but AWS keeps giving this answer; fix what it names", report.message),
        )
    }

    /// Observes, decides, and takes the one action that the decision has.
    async fn step(&self, subject: &mut Subject<'_, NodeGroup>, location: &Location) -> Outcome {
        let Self { management, settings, cache, slots, .. } = self;
        let observer = Observer { location, stores: &management.stores, settings, cache, slots };
        let observation = observer.decide(subject).await;
        self.interruptions.add((location.id.namespace.clone(), location.id.name.clone()), Instant::now());
        match observation? {
            Observation::Decided(facts, _) if facts.awaits_instance_status() => Ok(Some(AWAITING_STATUS)),
            Observation::Decided(facts, decision) => Box::pin(self.carry_out(subject, location, facts, decision)).await,
            Observation::InDoubt(until) => Ok(Some(until - Instant::now())),
        }
    }

    async fn carry_out(
        &self,
        subject: &mut Subject<'_, NodeGroup>,
        location: &Location,
        facts: Box<Facts>,
        decision: Box<Decision>,
    ) -> Outcome {
        let (settings, awaits_aws) = (&self.settings, decision.awaits_aws(&facts));
        let Decision { mut status, node_patches, action, mut report, recheck_at } = *decision;
        let refused_patch = act::patch_nodes(location.api(), &facts, &node_patches).await?.refusal;

        let mut wait = recheck_at.map_or(RESYNC, |time| settings.clock.until(time));
        wait = wait.min(location.until_reread().unwrap_or(RESYNC));
        if let Some(refusal) = refused_patch {
            if is_being_orphaned(&facts.group) {
                return Err(refusal.into());
            }
            (report, wait) = (refusal, wait.min(settings.first_retry));
        } else if !node_patches.is_empty() {
            wait = wait.min(AFTER_ACTING);
        }
        match &action {
            None if report.is_ready() => self.failures.clear(&facts.group),
            None => {}
            Some(Action::RemoveFinalizer) => {
                subject.set_finalizer(false).await?;
                location.forget();
                return Ok(None);
            }
            Some(Action::Pause) => {
                subject.annotate(keys::ROLLOUT_PAUSED, "true").await?;
                return Ok(Some(AFTER_ACTING));
            }
            Some(Action::Evict { pods, cause }) => {
                // Whose pods to await is on record before any is evicted. The rest of the status depends on the answers.
                subject.store(&NodeGroupStatus { drain: status.drain.clone(), ..subject.object.status() }).await?;
                let refusals = act::evict(location.api(), pods, cause).await?;
                departure::explain_refusals(&facts, &refusals, &mut status, &mut report);
            }
            Some(action) => {
                if let Some(refusal) = self.change_aws(subject, location, &facts, action, &mut status).await? {
                    report = refusal;
                }
                wait = AFTER_ACTING;
            }
        }
        location.await_changes(awaits_aws);
        subject.report_with(status, &report).await?;
        Ok(Some(wait))
    }

    /// Returns a report if CloudFormation has refused the action outright.
    async fn change_aws(
        &self,
        subject: &mut Subject<'_, NodeGroup>,
        location: &Location,
        facts: &Facts,
        action: &Action,
        status: &mut NodeGroupStatus,
    ) -> Result<Option<Report>, ReconcileError> {
        // Such a size did hold, until an autoscaler gave up on its instance.
        let is_replacing_unjoined = status.rollout.is_some() && status.short_since.is_some();
        // What the action may bring about is on record before it is sent.
        action.note_sending(status);
        subject.store(status).await?;
        let cluster = self.management.stores.cluster(&facts.group.spec.cluster).ok_or(ReconcileError::Stale)?;
        let mut outcome = act::change_aws(location, &cluster, facts, action, status).await;

        let is_resized = matches!((&outcome, action), (Ok(None), Action::Resize { .. })) && !is_replacing_unjoined;
        if is_resized && self.failures.note_sent(&facts.group, action) > MAX_REPEATS {
            let message = format!(
                "AWS keeps accepting the request to {action}, and it does not hold; see `aws eks list-updates` for a \
                 managed group, or stop whatever else sets these sizes"
            );
            outcome = Err(Report::stalled(Reason::AwsError, message).into());
        }
        if outcome.is_err() {
            subject.store(status).await?;
        }
        let is_ended = |id: &String| action.terminated().contains(id) && status.drain.terminated.contains_key(id);
        for due in status.replacement.nodes.iter().filter(|due| is_ended(&due.instance_id)) {
            metrics::REPLACEMENTS.with_label_values(&[&facts.group.spec.cluster, &format!("{:?}", due.cause)]).inc();
            let message = format!("node {} has been replaced, because {}", due.name, due.message);
            self.management.announce(&*facts.group, EventType::Normal, Reason::NodeReplaced, &message).await;
        }
        outcome
    }
}

fn is_being_orphaned(group: &NodeGroup) -> bool {
    group.dependent().is_deleted() && group.dependent().orphans
}
