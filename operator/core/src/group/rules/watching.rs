//! Pods that fail on a revision on trial when Drover is not awaiting them: during a soak, or after a restore from Git.

use super::planner::Planner;
use crate::group::departure::expect_recovery;
use crate::group::step::Rule;
use crate::group::{AutoScalingGroup, Node, Revision};
use crate::saturating::later;
use crate::workload::{Pod, Trouble};

impl<'a> Planner<'a> {
    /// Judges by what gets worse: the owner has worked on a new node or works on an old one, and fails nowhere else.
    pub fn watch_new_nodes(&mut self, target: &'a Revision, retiring: &[&'a Revision]) -> Rule {
        let (facts, patience) = (self.facts, self.spec.reschedule_timeout());
        let (new, old) = (self.ready_nodes_of(&[target]), self.ready_nodes_of(retiring));
        let is_on = |pod: &Pod, nodes: &[&Node]| nodes.iter().any(|node| pod.node.as_ref() == Some(&node.name));
        let is_overdue = |pod: &Pod| facts.now >= later(pod.unready_since(), patience);
        let is_failing = |pod: &Pod| {
            let is_crashing = matches!(pod.trouble, Some(Trouble::Crashing { .. }));
            pod.is_live() && pod.node.is_some() && !pod.is_ready && (is_crashing || is_overdue(pod))
        };
        for pod in self.pods_on(&new)?.into_iter().filter(|pod| is_failing(pod)) {
            let Some(owner) = pod.replicated_by() else { continue };
            let siblings = &facts.workloads.owner(owner)?.pods;
            let canary = self.status.rollout.as_ref().and_then(|rollout| rollout.canary.as_ref());
            let has_worked = canary.is_some_and(|canary| canary.watched.contains(&owner.to_string()))
                || siblings.iter().any(|other| other.is_ready && is_on(other, &old));
            // Where its like restart on old nodes too, a restart is no news.
            let is_usual = |other: &Pod| is_failing(other) || (other.has_restarted && !is_overdue(pod));
            if has_worked && !siblings.iter().any(|other| is_usual(other) && !is_on(other, &new)) {
                expect_recovery(facts, pod, &mut self.status.drain)?;
            }
        }
        Ok(())
    }

    /// Those that have neither finished nor been told to stop.
    pub fn pods_on(&self, nodes: &[&Node]) -> Rule<Vec<&'a Pod>> {
        let workloads = &self.facts.workloads;
        workloads.require_pods(nodes.iter().copied())?;
        Ok(nodes
            .iter()
            .flat_map(|node| workloads.pods_on(node).unwrap_or_default())
            .filter(|it| it.is_live())
            .collect())
    }

    pub fn ready_nodes_of(&self, revisions: &[&'a Revision]) -> Vec<&'a Node> {
        let instances = revisions.iter().flat_map(|it| &it.scaling_group).flat_map(AutoScalingGroup::active);
        instances.filter_map(|instance| self.facts.node_of(instance)).filter(|node| node.is_ready()).collect()
    }
}
