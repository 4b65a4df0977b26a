use std::collections::BTreeSet;

use drover_crds::condition::{AVAILABLE, READY};
use drover_crds::{AmiFamily, Finding, GroupType, NodeGroupSpec, NodeGroupStatus, NodeType, Reason, RoleClaim};
use jiff::{SignedDuration, Timestamp};

use super::availability::Availability;
use super::departure::{Marks, POLL, Successors, await_terminations};
use super::leaving::PODS_STRANDED;
use super::revision_status::describe;
use super::{Action, Facts, Need, NodePatch, Revision};
use crate::access::Arn;
use crate::gate::AsTenant;
use crate::report::{Report, State, stored};
use crate::workload::Read;

#[derive(Clone, Debug)]
pub struct Decision {
    /// To be stored before acting. Of its conditions only `Available` is new, since the action may fail.
    pub status: NodeGroupStatus,
    pub node_patches: Vec<NodePatch>,
    pub action: Option<Action>,
    pub report: Report,
    /// When to look again even if nothing has changed.
    pub recheck_at: Option<Timestamp>,
}

impl Decision {
    /// Whether it waits for something in AWS, and not for a person, a clock or another group.
    pub fn awaits_aws(&self) -> bool {
        self.report.state == State::Reconciling
            && ![Reason::RolloutPaused, Reason::RolloutQueued, Reason::WaitingForWindow].contains(&self.report.reason)
    }

    /// Whether it must be made again on a direct read first. Only reports, evictions and Node patches that change no
    /// cordon may rest on caches.
    pub fn needs_direct_read(&self, facts: &Facts) -> bool {
        let old = facts.group.status.clone().unwrap_or_default();
        let new = &self.status;
        let sizes = |status: &NodeGroupStatus| status.rollout.as_ref().map(|it| (it.target_size, it.accounted_size));
        let was_ready = old.progress.holds(READY, Some(facts.generation()));
        let is_available = |status: &NodeGroupStatus| status.progress.is_true(AVAILABLE);
        // No sweep notices when these change.
        let mut managed = facts.revisions.iter().flat_map(|revision| &revision.managed);
        let is_unsettled = managed.any(|group| group.is_updating || !group.issues.is_empty());
        self.action.as_ref().is_some_and(Action::changes_aws)
            || self.node_patches.iter().any(|patch| patch.cordon.is_some())
            || (&new.claims, &new.pending_stack, &new.failure) != (&old.claims, &old.pending_stack, &old.failure)
            || new.unanswered_call != old.unanswered_call
            || sizes(new) != sizes(&old)
            || new.drain.terminated.keys().any(|id| facts.is_in_service(id))
            || (was_ready && !self.report.is_ready())
            || (is_available(&old) && !is_available(new))
            || facts
                .revisions
                .iter()
                .flat_map(Revision::instances)
                .any(|it| !it.is_leaving && facts.deleted_node_of(it).is_some())
            || facts.has_unexplained_node()
            || is_unsettled
    }
}

pub fn decide(facts: &Facts) -> Result<Decision, Need> {
    if let Some(waiting) = super::unanswered::outwait(facts) {
        return Ok(waiting);
    }
    let spec = facts.spec_in_effect();
    let mut planner = Planner::new(facts, &spec);
    let step = planner.follow_rules().or_else(|stop| stop.into_step(facts))?;
    let step = planner.look_into_old_nodes(step)?;
    let step = step.when_idle(|| planner.record_pause());
    Ok(planner.conclude(step))
}

pub(super) struct Step {
    action: Option<Action>,
    report: Report,
    recheck_at: Option<Timestamp>,
}

impl Step {
    pub fn report(report: Report) -> Self {
        Self { action: None, report, recheck_at: None }
    }

    pub fn act(action: Action, report: Report) -> Self {
        Self { action: Some(action), report, recheck_at: None }
    }

    pub fn reporting(self, report: Report) -> Self {
        Self { report, ..self }
    }

    pub fn until(mut self, time: Timestamp) -> Self {
        self.recheck_at = Some(time);
        self
    }

    /// Looks again at this time too, if that is sooner.
    pub fn or_until(self, time: Option<Timestamp>) -> Self {
        Self { recheck_at: self.recheck_at.into_iter().chain(time).min(), ..self }
    }

    /// Does what can wait, if there is nothing else to do. The report stands.
    fn when_idle(self, action: impl FnOnce() -> Option<Action>) -> Self {
        Self { action: self.action.or_else(action), ..self }
    }

    pub fn stall(&self) -> Option<&Report> {
        (self.report.state == State::Stalled).then_some(&self.report)
    }

    pub fn changes_aws(&self) -> bool {
        self.action.iter().any(Action::changes_aws)
    }
}

/// Why a list of rules ends early. Each rule either is satisfied or stops the list, so `?` reads as "and then".
pub(super) enum Stop {
    Step(Box<Step>),
    Need(Need),
}

pub(super) type Rule<T = ()> = Result<T, Stop>;

impl Stop {
    /// A read that RBAC has refused holds only the rule that needs it.
    pub fn into_step(self, facts: &Facts) -> Result<Step, Need> {
        match (self, &facts.workloads.denied) {
            (Self::Step(step), _) => Ok(*step),
            (Self::Need(Need::Workloads(_)), Some(denied)) => {
                Ok(Step::report(denied.clone()).until(later(facts.now, facts.first_retry)))
            }
            (Self::Need(need), _) => Err(need),
        }
    }
}

impl From<Read> for Stop {
    fn from(read: Read) -> Self {
        Self::Need(Need::Workloads(read))
    }
}

impl From<Step> for Stop {
    fn from(step: Step) -> Self {
        Self::Step(Box::new(step))
    }
}

impl From<Report> for Stop {
    fn from(report: Report) -> Self {
        Step::report(report).into()
    }
}

impl From<Need> for Stop {
    fn from(need: Need) -> Self {
        Self::Need(need)
    }
}

pub(super) struct Planner<'a> {
    pub facts: &'a Facts,
    pub spec: &'a NodeGroupSpec,
    pub target: Option<&'a Revision>,
    pub status: NodeGroupStatus,
    /// `None` until a rule has considered which nodes leave, so that no drain is called off by chance.
    pub marks: Option<Marks<'a>>,
    /// The nodes that may now get their new `NoExecute` taints.
    pub drained_for_taints: BTreeSet<&'a str>,
    /// Empty outside a roll.
    pub successors: Successors<'a>,
    /// In a roll: the target has been asked for all the nodes that it may have now.
    pub is_surged: bool,
    /// A rule has looked into missing nodes. A checklist is about one revision, so no other does.
    pub has_examined: bool,
    /// It stands until the next edit.
    pub stranded: Option<Finding>,
    /// A finding for each adopted stack that outlives its nodes. `None` until a rule has looked.
    pub kept_stacks: Option<Vec<Finding>>,
}

impl<'a> Planner<'a> {
    fn new(facts: &'a Facts, spec: &'a NodeGroupSpec) -> Self {
        let mut status = facts.group.status.clone().unwrap_or_default();
        status.unanswered_call = None;
        status.failure = status.failure.filter(|failure| failure.generation == facts.generation());
        let mut stranded = status.progress.findings.extract_if(.., |finding| finding.code == PODS_STRANDED).last();
        if status.progress.observed_generation != facts.generation() {
            status.diagnosis.clear();
            stranded = None;
        }
        let is_draining = facts.nodes.iter().any(|node| node.draining_since().is_some());
        if status.progress.is_suspended() && (is_draining || !status.drain.awaited.is_empty()) {
            status.drain.resumed_at = Some(stored(facts.now));
        }
        if status.progress.is_suspended() && status.short_since.is_some() {
            status.short_since = Some(stored(facts.now));
        }
        if let Some(rollout) = &mut status.rollout {
            rollout.blocked_by = None;
        }
        for claim in facts.revisions.iter().map(claim_of) {
            let claims = status.claims.get_or_insert_default();
            if !claims.contains(&claim) {
                claims.push(claim);
            }
        }
        Self {
            facts,
            spec,
            target: facts.target(),
            status,
            marks: None,
            drained_for_taints: BTreeSet::new(),
            successors: Successors::default(),
            is_surged: false,
            has_examined: false,
            stranded,
            kept_stacks: None,
        }
    }

    fn follow_rules(&mut self) -> Rule<Step> {
        await_terminations(self.facts, &mut self.status.drain)?;
        let tenant = self.facts.group.tenant();
        match (tenant.is_deleted(), tenant.orphans) {
            (false, _) => self.converge(),
            (true, false) => self.delete(),
            (true, true) => self.orphan(),
        }
    }

    pub fn availability(&self) -> Availability {
        Availability::of(self.facts, &self.status, &self.successors)
    }

    /// Gives up every role but those of the revisions and of the one about to be made.
    pub fn claim_only(&mut self, upcoming: Option<RoleClaim>) {
        let mut claims = self.status.claims.take().filter(|_| self.facts.is_emptying_a_stack()).unwrap_or_default();
        for claim in self.facts.revisions.iter().map(claim_of).chain(upcoming) {
            if !claims.contains(&claim) {
                claims.push(claim);
            }
        }
        self.status.claims = Some(claims);
    }

    pub fn after(&self, wait: SignedDuration) -> Timestamp {
        later(self.facts.now, wait)
    }

    fn conclude(mut self, Step { action, report, recheck_at }: Step) -> Decision {
        let facts = self.facts;
        let node_patches = self.node_patches();
        let kept_stacks = self.findings_of_kept_stacks();
        let watches_pods = !self.status.drain.awaited.is_empty() && self.status.drain.failure.is_none();
        let recheck_at = recheck_at
            .into_iter()
            .chain(self.recheck_for_newcomers())
            .chain(watches_pods.then(|| self.after(POLL)))
            .min();
        self.retire_diagnosis(action.as_ref());
        let availability = self.availability().report(self.found_cause());
        let status = &mut self.status;
        let keeps_nodes = report.reason == Reason::DeletionHeld && !facts.revisions.is_empty();
        if facts.group.tenant().is_deleted() && !keeps_nodes {
            status.progress.conditions.retain(|condition| condition.type_ != AVAILABLE);
        } else if status.progress.condition(READY).is_some() {
            // `Ready` comes first: kstatus takes a status that has conditions and lacks that one for healthy.
            let (holds, generation) = (availability.is_ready(), facts.generation());
            availability.write_condition(AVAILABLE, holds, &mut status.progress, generation, facts.now);
        }
        if status.rollout.is_none() {
            status.drain.zonal_nodes.clear();
        }
        if let Some(origin) = facts.origin() {
            status.adopted_stack = Some(origin.stack_name.clone());
        }
        let role = self.target.map(claim_of).or_else(|| status.claims.as_ref()?.last().cloned());
        status.role_arn = role.map(|claim| claim.role_arn);
        status.available_release = self.target.or(facts.base()).and_then(|revision| revision.available_release.clone());
        status.revisions = facts.revisions.iter().map(|revision| describe(facts, revision)).collect();
        // A roll needs the total from before its last request until EKS has carried that out.
        if status.rollout.is_none() || facts.being_resized().is_none() {
            status.size = facts.total_size();
        }
        status.ready_nodes = super::readiness::ready_nodes(facts);
        if facts.verdict.is_about(&facts.group.metadata) {
            status.progress.findings.clone_from(&facts.verdict.findings);
        }
        status.progress.findings.extend(self.stranded.take().into_iter().chain(kept_stacks));
        if report.is_ready() {
            status.failure = None;
        }
        self.note_displaced_policies();
        self.note_exposure();
        Decision { status: self.status, node_patches, action, report, recheck_at }
    }
}

pub(super) fn later(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

fn claim_of(revision: &Revision) -> RoleClaim {
    let record = &revision.deployed.record;
    let adopted_stack = revision.is_adopted().then(|| revision.stack.name.clone());
    RoleClaim { adopted_stack, ..claim(&record.resolved.role, record.type_, record.family()) }
}

pub(super) fn claim(role: &Arn, type_: GroupType, family: AmiFamily) -> RoleClaim {
    let node_type = Some(family.node_type()).filter(|nodes| *nodes != NodeType::Linux);
    RoleClaim { role_arn: role.to_string(), type_, node_type, adopted_stack: None }
}
