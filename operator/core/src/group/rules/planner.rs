//! What the rules share while they make one decision.

use std::collections::BTreeSet;

use drover_crds::{AmiFamily, Finding, GroupType, NodeGroupSpec, NodeGroupStatus, NodeType, RoleClaim};
use jiff::{SignedDuration, Timestamp};

use crate::access::Arn;
use crate::group::availability::Availability;
use crate::group::departure::{Marks, Successors};
use crate::group::step::Step;
use crate::group::triage::Triage;
use crate::group::trial::Trial;
use crate::group::{Facts, Revision};
use crate::report::stored;
use crate::saturating::later;

pub(super) const PODS_STRANDED: &str = "pods-stranded";

pub(super) struct Planner<'a> {
    pub facts: &'a Facts,
    pub spec: &'a NodeGroupSpec,
    pub target: Option<&'a Revision>,
    pub status: NodeGroupStatus,
    /// `None` until a rule has considered which nodes leave, so that no drain is called off by chance.
    pub marks: Option<Marks<'a>>,
    /// The nodes that may now get their new `NoExecute` taints.
    pub drained_for_taints: BTreeSet<&'a str>,
    pub triage: Triage<'a>,
    /// What the replacing of single nodes does or waits for, which holds up no other rule.
    pub aside: Option<Step>,
    /// Empty unless nodes are being replaced.
    pub successors: Successors<'a>,
    /// `None` until a roll's rules have found one.
    pub trial: Option<Trial<'a>>,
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
    pub fn new(facts: &'a Facts, spec: &'a NodeGroupSpec) -> Self {
        let mut status = facts.group.status.clone().unwrap_or_default();
        status.unanswered_call = None;
        status.failure = status.failure.filter(|failure| failure.generation == facts.generation());
        let mut stranded = status.progress.findings.extract_if(.., |finding| finding.code == PODS_STRANDED).last();
        if status.progress.observed_generation != facts.generation() {
            status.diagnosis.clear();
            stranded = None;
            if status.rollout.is_none() {
                status.due_roll = None;
            }
        }
        let target = facts.target();
        // A release that has been waiting is due only from now.
        if target.is_none() && status.releases.waiting.is_some() {
            status.due_roll = None;
        }
        status.verdict = facts.verdict().map(|(verdict, _)| verdict.clone());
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
            target,
            status,
            marks: None,
            drained_for_taints: BTreeSet::new(),
            triage: Triage::default(),
            aside: None,
            successors: Successors::default(),
            trial: None,
            is_surged: false,
            has_examined: false,
            stranded,
            kept_stacks: None,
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
}

pub(super) fn claim_of(revision: &Revision) -> RoleClaim {
    let record = &revision.deployed.record;
    let adopted_stack = revision.is_adopted().then(|| revision.stack.name.clone());
    RoleClaim { adopted_stack, ..claim(&record.resolved.role, record.type_, record.family()) }
}

pub(super) fn claim(role: &Arn, type_: GroupType, family: AmiFamily) -> RoleClaim {
    let node_type = Some(family.node_type()).filter(|nodes| *nodes != NodeType::Linux);
    RoleClaim { role_arn: role.to_string(), type_, node_type, adopted_stack: None }
}
