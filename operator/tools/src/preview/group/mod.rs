//! One group's reconciles, from the edit until it is at rest.

mod pods;
mod reads;
mod role;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drover_core::access::Arn;
use drover_core::access::usage::User;
use drover_core::group::{self, Action, Decision, Facts, NodePatch, Revision, effect};
use drover_core::precheck::AsDependent;
use drover_core::report::{Report, State};
use drover_core::stack::template::ROLE_ARN;
use drover_core::unreadable;
use drover_core::workload::Workloads;
use drover_crds::{GroupType, Reason, ReplacementCause, keys};
use k8s_openapi::api::core::v1 as k8s;

pub use self::reads::Lack;
use super::access::AccessDryRun;
use super::{Change, NodeChanges, Remark, Verb, cloud};

/// Several times the most that a group needs, since drains and rolls take one step here whatever their size.
const MAX_STEPS: usize = 100;

pub struct GroupDryRun {
    pub facts: Facts,
    /// As they were read, with the stack to adopt among the revisions.
    before: Facts,
    /// Of the adopted stack's resources, by logical id. Read only if the stack is to lose its nodes.
    pub physical_ids: Option<BTreeMap<String, String>>,
    nodes: NodeChanges,
    holds: Vec<Remark>,
    report: Option<Report>,
    has_acted: bool,
    has_rolled: bool,
    is_deleted: bool,
}

impl GroupDryRun {
    /// Keeps only its own of the Nodes, and fails if one of those cannot be read.
    pub fn new(mut facts: Facts) -> Result<Self, Report> {
        let adopted = effect::to_adopt(&facts);
        let instances = facts.revisions.iter().chain(&adopted).flat_map(Revision::instances);
        let instances: BTreeSet<_> = instances.map(|instance| &instance.id).collect();
        facts.nodes.retain(|node| instances.contains(&node.instance_id));
        unreadable::check_nodes(&facts.nodes)?;

        let mut before = facts.clone();
        before.revisions.extend(adopted);
        cloud::settle(&mut facts);
        let nodes = NodeChanges { before: size(&before), ..NodeChanges::default() };
        let (physical_ids, has_acted, has_rolled, is_deleted) = Default::default();
        Ok(Self {
            facts,
            before,
            physical_ids,
            nodes,
            holds: Vec::new(),
            report: None,
            has_acted,
            has_rolled,
            is_deleted,
        })
    }

    /// Goes on until the group is at rest or waits for the access pass. Returns whether it got anywhere.
    pub fn advance(&mut self, access: &AccessDryRun, live: Option<&Workloads>) -> Result<bool, Lack> {
        self.facts.claim_result = access.claim_result(&self.facts.group.dependent().claimant());
        self.facts.access = None;
        let mut has_moved = false;
        for _ in 0..MAX_STEPS {
            self.require_physical_ids()?;
            self.forget_departed(access);
            match group::decide(&self.facts) {
                _ if self.is_deleted => break,
                Ok(decision) => {
                    if !self.follow(decision) {
                        break;
                    }
                    has_moved = true;
                }
                Err(need) => {
                    if !self.supply(need, access, live)? {
                        break;
                    }
                }
            }
        }
        Ok(has_moved)
    }

    /// What AWS would no longer name as using a role.
    pub fn departed(&self) -> BTreeSet<User> {
        let users = |facts: &Facts| {
            let of_revision = |revision: &Revision| {
                let stack = [User::DroverStack, User::EksctlStack].map(|user| user(revision.stack.name.clone()));
                let instances = revision.instances().map(|instance| User::Instance(instance.id.clone()));
                instances.chain(stack).chain([User::ManagedGroup(revision.group_name().into())]).collect::<Vec<_>>()
            };
            facts.revisions.iter().flat_map(of_revision).collect::<BTreeSet<_>>()
        };
        if self.is_yet_to_adopt() { BTreeSet::new() } else { &users(&self.before) - &users(&self.facts) }
    }

    /// The roles of the managed groups that have gone.
    pub fn unmapped_by_eks(&self) -> impl Iterator<Item = &Arn> {
        let is_gone = |old: &&Revision| {
            !self.is_yet_to_adopt() && self.facts.revisions.iter().all(|it| it.stack.id != old.stack.id)
        };
        let records = self.before.revisions.iter().filter(is_gone).map(|old| &old.deployed.record);
        records.filter(|record| record.type_ == GroupType::Managed).map(|record| &record.resolved.role)
    }

    /// The roles that the dry run has made, each with its stack's name.
    pub fn new_roles(&self) -> impl Iterator<Item = (Arn, &str)> {
        let made = self.facts.role_stacks.iter().filter(|stack| self.nodes.created_stacks.contains(&stack.name));
        made.filter_map(|it| Some((it.outputs.get(ROLE_ARN)?.parse().ok()?, it.name.as_str())))
    }

    pub fn conclude(mut self, change: &mut Change) {
        let adopted = |facts: &Facts| facts.group.status.as_ref().and_then(|status| status.adopted_stack.clone());
        self.nodes.adopted_stack = adopted(&self.facts).filter(|stack| Some(stack) != adopted(&self.before).as_ref());
        self.nodes.lost_policies = self.lost_policies().unwrap_or_default();
        let is_yet_to_adopt = self.is_yet_to_adopt();
        self.nodes.after = if is_yet_to_adopt { self.nodes.before } else { size(&self.facts) };
        let is_made_anew = self.before.revisions.is_empty() && !self.facts.revisions.is_empty();
        change.action = match change.action {
            Verb::Delete | Verb::Refuse => change.action,
            _ if self.has_rolled => Verb::Replace,
            _ if self.nodes.adopted_stack.is_some() || is_yet_to_adopt => Verb::Adopt,
            _ if is_made_anew => Verb::Create,
            Verb::None if self.has_acted => Verb::Update,
            other => other,
        };
        change.waits = self.holds;
        if let Some(report) = self.report.filter(|_| !self.is_deleted) {
            change.ends_with(&report);
        }
        if let Some(stall) = self.nodes.stall_over_pods(&self.facts) {
            change.ends_with(&stall);
        }
        let findings = self.facts.group.status.iter().flat_map(|status| status.progress.findings.clone());
        change.finds(&findings.collect::<Vec<_>>(), self.before.group.status.as_ref().map(|status| &status.progress));
        change.nodes = Some(self.nodes);
    }

    fn is_yet_to_adopt(&self) -> bool {
        self.facts.revisions.is_empty() && !self.is_deleted && matches!(self.facts.adoption(), Ok(Some(_)))
    }

    /// Returns whether anything has changed.
    fn follow(&mut self, Decision { mut status, node_patches, action, report, .. }: Decision) -> bool {
        report.write_to(&mut status.progress, self.facts.generation(), self.facts.now);
        let old = Arc::make_mut(&mut self.facts.group).status.replace(status);
        let is_news = old != self.facts.group.status;
        self.patch_nodes(&node_patches);
        self.facts.workloads = Workloads::default();

        let has_moved = if self.lift_hold(&report) || self.replace_due_nodes() {
            true
        } else if report.state != State::Stalled && self.is_rolling() {
            self.finish_roll();
            true
        } else if self.finish_drain() {
            true
        } else if let Some(action) = &action {
            self.act(action);
            true
        } else {
            is_news || !node_patches.is_empty() || cloud::heal(&mut self.facts) || self.fill()
        };
        self.report = Some(report);
        has_moved
    }

    fn act(&mut self, action: &Action) {
        self.has_acted = true;
        match action {
            Action::CreateStack { name, .. } => self.nodes.created_stacks.push(name.clone()),
            Action::UpdateStack { id, .. } => {
                let stacks = self.before.revisions.iter().map(|it| &it.stack).chain(&self.before.role_stacks);
                self.nodes.updated_stacks.extend(stacks.filter(|it| it.id == *id).map(|it| it.name.clone()));
            }
            Action::DeleteStack { id } | Action::UnprotectAndDeleteStack { id } => {
                let stacks = self.before.revisions.iter().map(|it| &it.stack).chain(&self.before.role_stacks);
                self.nodes.deleted_stacks.extend(stacks.filter(|it| it.id == *id).map(|it| it.name.clone()));
            }
            Action::RemoveFinalizer => self.is_deleted = true,
            _ => {}
        }
        cloud::carry_out(&mut self.facts, action, self.physical_ids.as_ref().unwrap_or(&BTreeMap::new()));
    }

    fn fill(&mut self) -> bool {
        let nodes = self.facts.nodes.len();
        cloud::launch(&mut self.facts);
        self.facts.nodes.len() > nodes
    }

    fn patch_nodes(&mut self, patches: &[NodePatch]) {
        let patches: BTreeMap<_, _> = patches.iter().map(|patch| (&patch.name, patch)).collect();
        let real: BTreeSet<_> = self.before.nodes.iter().map(|node| &node.name).collect();
        for node in &mut self.facts.nodes {
            let Some(patch) = patches.get(&node.name) else { continue };
            let of_spec = |taints: &[k8s::Taint]| {
                taints.iter().filter(|it| it.key != keys::RETIRING).cloned().collect::<Vec<_>>()
            };
            let is_relabelled = patch.labels.keys().any(|key| key != keys::NO_LOAD_BALANCERS || patch.cordon.is_none())
                || patch.taints.as_ref().is_some_and(|taints| of_spec(taints) != of_spec(&node.taints));
            if real.contains(&node.name) && is_relabelled {
                self.has_acted = true;
                self.nodes.relabelled.insert(node.name.clone());
                let added = patch.taints.iter().flatten().filter(|taint| !node.taints.contains(taint));
                for taint in added.filter(|taint| taint.effect == "NoExecute") {
                    self.nodes.tainted.entry(node.name.clone()).or_default().push(taint.clone());
                }
            }
            patch.apply_to(Arc::make_mut(node));
        }
    }

    /// These delay a roll, and the roll is still what the edit leads to.
    fn lift_hold(&mut self, report: &Report) -> bool {
        let group = Arc::make_mut(&mut self.facts.group);
        let due = group.status.as_ref().and_then(|status| status.due_roll.clone());
        let annotations = group.metadata.annotations.get_or_insert_default();
        match (report.reason, due) {
            (Reason::RolloutPaused, _) if report.state != State::Stalled => {
                annotations.remove(keys::ROLLOUT_PAUSED);
                group.spec.rollout.iter_mut().for_each(|rollout| rollout.paused = false);
            }
            (
                Reason::WaitingForWindow | Reason::Frozen | Reason::RolloutQueued | Reason::WaitingForPromotion,
                Some(due),
            ) => {
                annotations.insert(keys::ROLLOUT_NOW.into(), due.id);
            }
            _ => return false,
        }
        self.holds.push(report.into());
        true
    }

    /// Only age counts, since a repair is not what an edit leads to. Returns whether any node was due.
    fn replace_due_nodes(&mut self) -> bool {
        let due = self.facts.group.status.as_ref().map(|status| status.replacement.nodes.clone()).unwrap_or_default();
        for node in &due {
            if node.cause == ReplacementCause::Age {
                self.has_rolled = true;
                self.nodes.replaced += 1;
                self.nodes.replaced_for.extend(["spec.maxNodeAge".to_owned()]);
            }
            cloud::renew(&mut self.facts, &node.instance_id);
        }
        if !due.is_empty() {
            cloud::heal(&mut self.facts);
        }
        !due.is_empty()
    }

    fn is_rolling(&self) -> bool {
        let has_begun = self.facts.group.status.as_ref().is_some_and(|status| status.rollout.is_some());
        has_begun && self.facts.revisions.len() > 1 && self.facts.target().is_some()
    }

    /// Skips to the roll's end: the target at the group's size, and no other revision.
    fn finish_roll(&mut self) {
        let Some(target) = self.facts.target().map(|target| target.stack.id.clone()) else { return };
        self.has_rolled = true;
        self.note_canary();
        for old in self.facts.revisions.clone().into_iter().filter(|revision| revision.stack.id != target) {
            self.nodes.replaced_for.extend(self.facts.differences(&old));
            let known = self.before.revisions.iter().filter(|it| it.stack.id == old.stack.id);
            let instances: BTreeSet<_> = known.flat_map(Revision::instances).map(|it| it.id.clone()).collect();
            let staying = old.instances().filter(|instance| instances.contains(&instance.id)).count();
            self.nodes.replaced += u32::try_from(staying).unwrap_or(u32::MAX);
            self.note_drained(&old.instances().map(|instance| instance.id.clone()).collect());
            cloud::retire(&mut self.facts, &old, self.physical_ids.as_ref().unwrap_or(&BTreeMap::new()));
        }
        let wanted = self.facts.group.status.iter().flat_map(|it| &it.rollout).map(|it| it.target_size).sum();
        for new in self.facts.revisions.iter_mut().flat_map(|revision| &mut revision.scaling_group) {
            new.desired = new.desired.max(wanted);
            new.max = new.max.max(new.desired);
        }
        cloud::launch(&mut self.facts);
        self.account_for_size();
    }

    fn note_canary(&mut self) {
        let rollout = self.facts.group.status.as_ref().and_then(|status| status.rollout.as_ref());
        let pending = rollout.filter(|rollout| rollout.canary.as_ref().is_some_and(|it| !it.progress.passed));
        let Some((rollout, canary)) = pending.zip(self.facts.group.spec.canary()) else { return };
        let (size, approval) = (rollout.target_size, if canary.approve { ", and then needs approval" } else { "" });
        let message =
            format!("a canary of {} of {size} nodes soaks for {:#}{approval}", canary.nodes_of(size), canary.soak());
        self.holds.push((&Report::waiting(Reason::Soaking, message)).into());
    }

    /// Outside a roll, the nodes that are being drained all go at once. Returns whether there were any.
    fn finish_drain(&mut self) -> bool {
        let is_terminating = self.facts.group.status.as_ref().is_some_and(|status| status.drain_deadline.is_some());
        let nodes = self.facts.nodes.iter().filter(|node| node.draining_since().is_some());
        let instances: BTreeSet<_> = nodes.map(|node| node.instance_id.clone()).collect();
        if !is_terminating || instances.is_empty() || self.is_rolling() {
            return false;
        }
        self.note_drained(&instances);
        cloud::terminate(&mut self.facts, &instances);
        self.account_for_size();
        true
    }

    fn note_drained(&mut self, instances: &BTreeSet<String>) {
        self.has_acted = true;
        let nodes = self.before.nodes.iter().filter(|node| instances.contains(&node.instance_id));
        self.nodes.drained.extend(nodes.map(|node| node.name.clone()));
    }

    /// Otherwise the steps that were skipped would pass for an autoscaler's doing.
    fn account_for_size(&mut self) {
        let total = total(&self.facts);
        let Some(status) = &mut Arc::make_mut(&mut self.facts.group).status else { return };
        status.size = total;
        status.revisions.clear();
        if let Some(rollout) = &mut status.rollout {
            rollout.accounted_size = total;
        }
    }
}

fn total(facts: &Facts) -> u32 {
    facts.revisions.iter().flat_map(|revision| &revision.scaling_group).map(|scaling_group| scaling_group.desired).sum()
}

/// Without a surge.
fn size(facts: &Facts) -> u32 {
    let status = facts.group.status.as_ref();
    let recorded = status.and_then(|it| it.rollout.as_ref().map(|rollout| rollout.target_size).or(it.replacement.size));
    recorded.unwrap_or_else(|| total(facts))
}
