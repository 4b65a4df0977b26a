//! What a preview means for the pods that run now: which could not move, and which would hold up a drain.

use std::collections::BTreeMap;

use drover_core::group::Facts;
use drover_core::group::departure::{Destination, Destinations, Hold};
use drover_core::precheck;
use drover_core::report::Report;
use drover_core::text::some_of;
use drover_core::workload::{DisruptionBudget, Node, Read, taint_text};
use drover_crds::{Reason, keys};

use super::{BlockingBudget, Eviction, NodeChanges, PodRemark};

impl NodeChanges {
    pub(super) fn disrupts_pods(&self) -> bool {
        !self.drained.is_empty() || !self.tainted.is_empty()
    }

    /// `nodes` are the group's as they are now, and `destinations` the cluster as it would be.
    pub(super) fn add_disruptions(
        &mut self,
        facts: &Facts,
        nodes: &[&Node],
        destinations: &Destinations,
    ) -> Result<(), Read> {
        let workloads = destinations.workloads;
        let (mut evicted, mut blocked) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for node in nodes {
            for pod in workloads.pods.get(&node.name).into_iter().flatten().filter(|pod| pod.is_live()) {
                let taint = self.tainted.get(&node.name).into_iter().flatten().find(|taint| pod.is_evicted_by(taint));
                if let Some(taint) = taint {
                    evicted.entry(taint_text(taint)).or_default().push(pod.to_string());
                }
                if pod.is_exempt() || !(taint.is_some() || self.drained.contains(&node.name)) {
                    continue;
                }
                for (budget, cause) in DisruptionBudget::refusing(&workloads.neighbourhood()?.budgets, pod) {
                    blocked.entry((budget.to_string(), cause)).or_default().push(pod.to_string());
                }
                if !node.is_ready() {
                    continue;
                }
                if let Some(hold) = Hold::of_its_own(pod, node, facts.now) {
                    self.holding_pods.push(PodRemark { pod: pod.to_string(), cause: hold.to_string() });
                }
                if let Destination::Nowhere(cause) = destinations.of(pod, node)? {
                    self.stranded_pods.push(PodRemark { pod: pod.to_string(), cause });
                }
            }
        }
        self.evictions = evicted.into_iter().map(|(taint, pods)| Eviction { taint, pods }).collect();
        self.blocking_budgets =
            blocked.into_iter().map(|((budget, cause), pods)| BlockingBudget { budget, cause, pods }).collect();
        Ok(())
    }

    /// How the operator would stall over the pods with nowhere to go. A lower size is an order, and does not.
    pub(super) fn stall_over_pods(&self, facts: &Facts) -> Option<Report> {
        if self.stranded_pods.is_empty() || facts.group.spec.allows_stranding() {
            return None;
        }
        let pods = some_of(self.stranded_pods.iter().map(|it| format!("{} ({})", it.pod, it.cause)));
        if facts.group.metadata.deletion_timestamp.is_some() {
            let message = format!(
                "no node that stays can take {pods}; make room, or annotate it with {}=true",
                keys::CONFIRM_DELETE
            );
            let is_confirmed = facts.is_teardown || precheck::confirms_deletion(&facts.group.metadata);
            return (!is_confirmed).then(|| Report::stalled(Reason::DeletionHeld, message));
        }
        let message = format!(
            "no node that stays can take {pods}; change the pods or the spec, or set spec.drain.allowStranding"
        );
        (self.replaced > 0 || !self.tainted.is_empty()).then(|| Report::stalled(Reason::PodsCannotMove, message))
    }
}
