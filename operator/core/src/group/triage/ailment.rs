//! Why a node would have to be replaced, and from when.

use std::collections::BTreeMap;

use drover_crds::{NodeGroupSpec, ReplacementCause, ReplacementStatus, keys};
use jiff::{SignedDuration, Timestamp};

use crate::group::{Facts, Instance, Node, NodeHealth, Notice, Revision};
use crate::report::stored;
use crate::saturating::later;
use crate::text::short_hash;

#[derive(Clone, Debug)]
pub struct Ailment<'a> {
    pub instance: &'a Instance,
    pub cause: ReplacementCause,
    /// Such as `it has been NotReady since …`.
    pub message: String,
    pub since: Timestamp,
    pub due_at: Timestamp,
    /// Something is wrong with the node by now. One that is still booting is not unhealthy.
    pub is_unhealthy: bool,
}

/// What the annotation lists.
pub fn requested(facts: &Facts) -> impl Iterator<Item = &str> {
    let listed = facts.annotation(keys::REPLACE).unwrap_or_default().split(',');
    listed.map(str::trim).filter(|id| !id.is_empty())
}

/// An instance may have several.
pub fn of_all<'a>(facts: &'a Facts, spec: &NodeGroupSpec, memory: &mut ReplacementStatus) -> Vec<Ailment<'a>> {
    let (mut all, mut without_node) = (Vec::new(), BTreeMap::new());
    let is_rolling = facts.revisions.len() > 1;
    let is_replaced_anyway = is_rolling || facts.target().is_none();
    for revision in &facts.revisions {
        for instance in revision.instances().filter(|instance| !instance.is_leaving) {
            let (patient, first) = (Patient { facts, spec, instance, node: facts.node_of(instance) }, all.len());
            // A roll has its own ways with instances that do not join.
            if spec.repair.is_some() && (!is_rolling || facts.has_served(instance)) {
                let known = memory.without_node_since.get(&instance.id).cloned().unwrap_or(stored(facts.now));
                all.extend(patient.fault(known.0));
                without_node.extend(patient.node.is_none().then(|| (instance.id.clone(), known)));
            }
            all.extend(patient.notice(revision));
            all.extend(patient.age().filter(|_| !is_replaced_anyway));
            if requested(facts).any(|id| id == instance.id) {
                let is_unhealthy = all[first..].iter().any(|it| it.is_unhealthy);
                let asked = patient.with(
                    ReplacementCause::Requested,
                    "someone has asked for that".into(),
                    Timestamp::MIN,
                    SignedDuration::ZERO,
                );
                all.push(Ailment { is_unhealthy, ..asked });
            }
        }
    }
    memory.without_node_since = without_node;
    all
}

struct Patient<'a, 's> {
    facts: &'a Facts,
    spec: &'s NodeGroupSpec,
    instance: &'a Instance,
    node: Option<&'a Node>,
}

impl<'a> Patient<'a, '_> {
    fn with(&self, cause: ReplacementCause, message: String, since: Timestamp, wait: SignedDuration) -> Ailment<'a> {
        let (instance, due_at) = (self.instance, later(since, wait));
        Ailment { instance, cause, message, since, due_at, is_unhealthy: cause.is_fault() }
    }

    fn fault(&self, without_node_since: Timestamp) -> Option<Ailment<'a>> {
        let after = self.spec.repair_after();
        let Some(node) = self.node else {
            let message = format!("its Node has been missing since {without_node_since}");
            return Some(match self.facts.deleted_node_of(self.instance) {
                Some(_) => self.with(ReplacementCause::NodeDeleted, message, without_node_since, after),
                None => self.unjoined(without_node_since),
            });
        };
        let (condition, since) = node.fault.map(|fault| (fault.condition, fault.since))?;
        Some(match node.health {
            NodeHealth::Starting => self.unjoined(since),
            NodeHealth::Lost => {
                self.with(ReplacementCause::NotReady, format!("it has been NotReady since {since}"), since, after)
            }
            NodeHealth::Ready => {
                let message = format!("its condition {condition} has been bad since {since}");
                self.with(ReplacementCause::Condition, message, since, after)
            }
        })
    }

    fn unjoined(&self, since: Timestamp) -> Ailment<'a> {
        let wait = self.spec.join_timeout().max(self.spec.repair_after());
        let ailment =
            self.with(ReplacementCause::NotReady, format!("it has not become Ready since {since}"), since, wait);
        Ailment { is_unhealthy: self.facts.now >= ailment.due_at, ..ailment }
    }

    fn notice(&self, revision: &Revision) -> Option<Ailment<'a>> {
        match self.facts.notice_of(revision, self.instance)? {
            Notice::Spot { .. } => None,
            Notice::FailedCheck { since } => {
                let message = format!("its instance has failed EC2's status checks since {since}");
                Some(self.with(ReplacementCause::StatusCheck, message, *since, SignedDuration::ZERO))
            }
            Notice::Event { code, not_before } => {
                let when = not_before.map(|time| format!(" from {time}")).unwrap_or_default();
                let message = format!("EC2 has scheduled {code} for its instance{when}");
                Some(self.with(ReplacementCause::ScheduledEvent, message, Timestamp::MIN, SignedDuration::ZERO))
            }
        }
    }

    /// Each goes up to a tenth early, by its id, so that nodes that were born together do not go together.
    fn age(&self) -> Option<Ailment<'a>> {
        let (most, born) = (self.spec.max_node_age?.0, self.node?.registered?);
        let thousandths = i64::from_str_radix(&short_hash(&self.instance.id), 16).unwrap_or_default() % 1000;
        let lifetime = most - SignedDuration::from_secs(most.as_secs() * thousandths / 10_000);
        let message = format!("it joined at {born}, and spec.maxNodeAge is {most:#}");
        Some(self.with(ReplacementCause::Age, message, born, lifetime))
    }
}
