use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use drover_crds::condition::READY;
use drover_crds::{
    AmiFamily, Finding, GroupType, NodeGroupSpec, NodeGroupStatus, NodeState, NodeStatus, NodeType, Reason,
    RevisionStatus, RoleClaim,
};
use jiff::{SignedDuration, Timestamp};

use super::drain::Pod;
use super::resize::count;
use super::{Capacity, Facts, Instance, Need, NodeHealth, NodePatch, Revision};
use crate::access::Arn;
use crate::report::{Report, State};
use crate::text::some_of;

/// One change to the world. Sizes are absolute and stacks are named by id, so doing one twice is harmless.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    CreateStack {
        name: String,
        template: String,
        tags: BTreeMap<String, String>,
    },
    UpdateStack {
        id: String,
        template: String,
    },
    DeleteStack {
        id: String,
    },
    /// The update that makes an eksctl stack a revision. If it fails it is not rolled back.
    AdoptStack {
        id: String,
        template: String,
        tags: BTreeMap<String, String>,
    },
    /// The update that takes the group out of an adopted stack, and leaves the rest as a role stack.
    EmptyStack {
        id: String,
        template: String,
        tags: BTreeMap<String, String>,
    },
    /// eksctl turns termination protection on.
    UnprotectAndDeleteStack {
        id: String,
    },
    /// Without `desired`, the size stays the autoscaler's.
    Resize {
        scaler: Scaler,
        min: u32,
        max: u32,
        desired: Option<u32>,
    },
    SuspendProcesses {
        scaling_group: String,
        processes: Vec<String>,
    },
    ResumeProcesses {
        scaling_group: String,
        processes: Vec<String>,
    },
    TagScalingGroup {
        scaling_group: String,
        set: BTreeMap<String, String>,
        remove: Vec<String>,
    },
    Evict(Vec<Pod>),
    /// Ends one drained instance and lowers the size with it.
    Terminate {
        instance_id: String,
    },
    RemoveFinalizer,
}

/// For the logs, which never hold a template: it has the user data.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CreateStack { name, .. } => write!(f, "create stack {name}"),
            Self::UpdateStack { id, .. } => write!(f, "update stack {id}"),
            Self::DeleteStack { id } => write!(f, "delete stack {id}"),
            Self::AdoptStack { id, .. } => write!(f, "adopt stack {id}"),
            Self::EmptyStack { id, .. } => write!(f, "empty stack {id}"),
            Self::UnprotectAndDeleteStack { id } => write!(f, "unprotect and delete stack {id}"),
            Self::Resize { min, max, desired: None, .. } => write!(f, "bound to {min}-{max}"),
            Self::Resize { min, max, desired: Some(desired), .. } => write!(f, "resize to {desired} in {min}-{max}"),
            Self::SuspendProcesses { processes, .. } => write!(f, "suspend {}", processes.join(", ")),
            Self::ResumeProcesses { processes, .. } => write!(f, "resume {}", processes.join(", ")),
            Self::TagScalingGroup { scaling_group, .. } => write!(f, "tag {scaling_group}"),
            Self::Evict(pods) => write!(f, "evict {}", some_of(pods)),
            Self::Terminate { instance_id } => write!(f, "terminate {instance_id}"),
            Self::RemoveFinalizer => f.write_str("remove the finalizer"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scaler {
    ScalingGroup(String),
    ManagedGroup(String),
}

#[derive(Clone, Debug)]
pub struct Decision {
    /// To be stored before acting. Its conditions are still the old ones, since the action may fail.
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
        // No sweep notices when these change.
        let mut managed = facts.revisions.iter().flat_map(|revision| &revision.managed);
        let is_unsettled = managed.any(|group| group.is_updating || !group.issues.is_empty());
        self.action.as_ref().is_some_and(|action| !matches!(action, Action::Evict(_)))
            || self.node_patches.iter().any(|patch| patch.cordon.is_some())
            || (&new.claims, &new.pending_stack, &new.failure) != (&old.claims, &old.pending_stack, &old.failure)
            || new.unanswered_call != old.unanswered_call
            || sizes(new) != sizes(&old)
            || (was_ready && !self.report.is_ready())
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
    let ended = if facts.group.metadata.deletion_timestamp.is_some() { planner.delete() } else { planner.converge() };
    match ended {
        Err(Stop::Need(need)) => Err(need),
        Err(Stop::Step(step)) => Ok(planner.conclude(*step)),
        Ok(step) => Ok(planner.conclude(step)),
    }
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
}

/// Why a list of rules ends early. Each rule either is satisfied or stops the list, so `?` reads as "and then".
pub(super) enum Stop {
    Step(Box<Step>),
    Need(Need),
}

pub(super) type Rule<T = ()> = Result<T, Stop>;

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
    /// The nodes to drain, by name. `None` until a rule has considered it, so that no drain is called off by chance.
    pub draining: Option<BTreeSet<&'a str>>,
    /// Likewise, a finding for each adopted stack that outlives its nodes.
    pub kept_stacks: Option<Vec<Finding>>,
}

impl<'a> Planner<'a> {
    fn new(facts: &'a Facts, spec: &'a NodeGroupSpec) -> Self {
        let mut status = facts.group.status.clone().unwrap_or_default();
        status.unanswered_call = None;
        status.failure = status.failure.filter(|failure| failure.generation == facts.generation());
        if status.progress.observed_generation != facts.generation() {
            status.diagnosis.clear();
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
        Self { facts, spec, target: facts.target(), status, draining: None, kept_stacks: None }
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
        let recheck_at = recheck_at.into_iter().chain(self.recheck_for_newcomers()).min();
        self.retire_diagnosis(action.as_ref());
        let status = &mut self.status;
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
        status.progress.findings.extend(kept_stacks);
        if report.is_ready() {
            status.failure = None;
        }
        self.note_displaced_policies();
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

fn describe(facts: &Facts, revision: &Revision) -> RevisionStatus {
    let Revision { stack, deployed, capacity, .. } = revision;
    let image = &deployed.record.resolved.image;
    let joined = capacity.iter().flat_map(Capacity::active).filter_map(|instance| facts.node_of(instance));
    let mut nodes: Vec<_> = revision.instances().map(|instance| describe_instance(facts, instance)).collect();
    // The order is total, so that the same facts never rewrite the status.
    nodes.sort_by(|a, b| (a.state, &a.name).cmp(&(b.state, &b.name)));
    nodes.truncate(RevisionStatus::MAX_NODES);
    RevisionStatus {
        stack_name: stack.name.clone(),
        stack_status: stack.status.to_string(),
        version: image.kubernetes_version.clone(),
        release_version: image.release_version.clone(),
        size: capacity.as_ref().map_or(0, |capacity| capacity.desired),
        ready_nodes: count(joined.filter(|node| node.health == NodeHealth::Ready)),
        nodes,
    }
}

fn describe_instance(facts: &Facts, instance: &Instance) -> NodeStatus {
    let node = facts.node_of(instance);
    let state = match node.map(|node| node.health) {
        _ if instance.is_leaving => NodeState::Leaving,
        _ if node.is_some_and(|node| node.draining_since().is_some()) => NodeState::Draining,
        None | Some(NodeHealth::Starting) => NodeState::Starting,
        Some(NodeHealth::Lost) => NodeState::NotReady,
        Some(NodeHealth::Ready) => NodeState::Ready,
    };
    NodeStatus {
        name: node.map_or(&instance.id, |node| &node.name).clone(),
        instance_id: node.map(|_| instance.id.clone()),
        zone: instance.zone.clone(),
        state,
    }
}
