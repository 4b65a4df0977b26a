//! Emptying nodes by eviction, so that disruption budgets hold.

use std::fmt;

use drover_crds::{BlockedBy, NodeGroupStatus, Reason};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1 as k8s;

use super::decision::{Planner, Rule, Step, later};
use super::{Action, Facts, Need, Node, NodeHealth};
use crate::report::{Report, stored};
use crate::text::some_of;

/// Pods are not watched, so a drain polls.
const POLL: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// It goes with its node, or has finished: a DaemonSet's, a static pod's mirror, or a completed one.
    pub is_exempt: bool,
    /// When its grace period ends, if it is terminating.
    pub gone_by: Option<Timestamp>,
}

impl From<k8s::Pod> for Pod {
    fn from(pod: k8s::Pod) -> Self {
        let metadata = pod.metadata;
        let mut owners = metadata.owner_references.iter().flatten();
        let is_exempt = owners.any(|owner| owner.controller == Some(true) && owner.kind == "DaemonSet")
            || metadata.annotations.is_some_and(|all| all.contains_key("kubernetes.io/config.mirror"))
            || matches!(pod.status.and_then(|status| status.phase).as_deref(), Some("Succeeded" | "Failed"));
        Self {
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid.unwrap_or_default(),
            is_exempt,
            gone_by: metadata.deletion_timestamp.map(|time| time.0),
        }
    }
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Pod {
    fn holds_up(&self, node: &Node, now: Timestamp) -> bool {
        // No kubelet is left to confirm that it has stopped, so it would stay Terminating for ever.
        let is_stranded = node.health == NodeHealth::Lost && self.gone_by.is_some_and(|time| time <= now);
        !self.is_exempt && !is_stranded
    }
}

/// Adds the API server's reasons for refusing evictions, which name the budgets.
pub fn explain_refusals(facts: &Facts, refusals: &[(Pod, String)], status: &mut NodeGroupStatus, report: &mut Report) {
    let Some((pod, why)) = refusals.first() else { return };
    let all = some_of(refusals.iter().map(|(pod, why)| format!("{pod} ({why})")));
    report.message = format!("{}; eviction was refused for {all}", report.message);

    let node = facts.nodes.iter().find(|node| facts.pods.get(&node.name).is_some_and(|pods| pods.contains(pod)));
    if let Some((rollout, node)) = status.rollout.as_mut().zip(node) {
        let budget = why.strip_prefix("The disruption budget ").and_then(|rest| rest.split(' ').next());
        rollout.blocked_by = Some(BlockedBy {
            node: node.name.clone(),
            pod: pod.to_string(),
            budget: budget.map(String::from),
            since: stored(node.draining_since().unwrap_or(facts.now)),
        });
    }
}

/// How far a drain has got.
pub(super) struct Progress<'a> {
    emptied: Vec<&'a str>,
    next: Option<Step>,
}

impl Progress<'_> {
    pub fn has_emptied(&self, node: &Node) -> bool {
        self.emptied.contains(&node.name.as_str())
    }

    pub fn finish(self) -> Rule {
        self.next.map_or(Ok(()), |step| Err(step.into()))
    }
}

impl<'a> Planner<'a> {
    /// Drains exactly these nodes: any other that was being drained is put back in service.
    pub fn drain(&mut self, nodes: &[&'a Node]) -> Rule<Progress<'a>> {
        let (facts, now) = (self.facts, self.facts.now);
        self.draining = Some(nodes.iter().map(|node| node.name.as_str()).collect());
        let timeout = self.spec.drain_timeout();
        let deadline = |node: &Node| later(node.draining_since().unwrap_or(stored(now).0), timeout);
        self.status.drain_deadline = nodes.iter().map(|node| deadline(node)).min().map(stored);

        // All are cordoned before any is looked at, so that no pod moves from one to the next, or arrives unseen.
        if nodes.iter().any(|node| !node.is_cordoned || node.draining_since().is_none()) {
            let report = Report::waiting(
                Reason::Draining,
                format!("cordoning {}", some_of(nodes.iter().map(|node| &node.name))),
            );
            return Err(Step::report(report).until(self.after(POLL)).into());
        }
        if nodes.iter().any(|node| !facts.pods.contains_key(&node.name)) {
            return Err(Need::Pods { nodes: nodes.iter().map(|node| node.name.clone()).collect() }.into());
        }

        let mut progress = Progress { emptied: Vec::new(), next: None };
        let mut remaining: Vec<(&Node, &Pod)> = Vec::new();
        for &node in nodes {
            let mut pods = facts.pods[&node.name].iter().filter(|pod| pod.holds_up(node, now)).peekable();
            let is_late = now >= deadline(node);
            if pods.peek().is_none() && node.is_detaching && node.health != NodeHealth::Lost && !is_late {
                // Ending the instance now would leave the pod's successor waiting minutes for its volume.
                let message = format!("waiting for volumes to detach from {}", node.name);
                progress.next = Some(Step::report(Report::waiting(Reason::Draining, message)).until(deadline(node)));
            } else if pods.peek().is_none() || (self.spec.forces_drain() && is_late) {
                progress.emptied.push(&node.name);
            } else {
                remaining.extend(pods.map(|pod| (node, pod)));
            }
        }
        if let Some(deadline) = remaining.iter().map(|(node, _)| deadline(node)).min() {
            let pods = some_of(remaining.iter().map(|(node, pod)| format!("{pod} on {}", node.name)));
            let report = if now < deadline {
                Report::waiting(Reason::Draining, format!("waiting until {deadline} for pods to leave: {pods}"))
            } else {
                let remedy = "make room or relax the budget, or set spec.drain.onTimeout to Force";
                Report::stalled(Reason::DrainTimedOut, format!("the drain timed out at {deadline} on {pods}; {remedy}"))
            };
            let evictable: Vec<Pod> =
                remaining.iter().filter(|(_, pod)| pod.gone_by.is_none()).map(|(_, pod)| (*pod).clone()).collect();
            let step =
                if evictable.is_empty() { Step::report(report) } else { Step::act(Action::Evict(evictable), report) };
            progress.next = Some(step.until(self.after(POLL)));
        }
        Ok(progress)
    }
}
