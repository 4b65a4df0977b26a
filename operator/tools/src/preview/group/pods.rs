//! The pods on a rehearsed group's nodes.

use drover_core::group::departure::{Destinations, Forecast};
use drover_core::workload::{Node, Owner, Prospect, Read, Workloads};
use drover_crds::TaintEffect;

use super::{GroupDryRun, Lack};

impl GroupDryRun {
    pub fn disrupts_pods(&self) -> bool {
        self.nodes.disrupts_pods()
    }

    pub fn has(&self, node: &Node) -> bool {
        self.before.nodes.iter().any(|own| own.name == node.name)
    }

    /// Those of today's nodes that stay, as they would be.
    pub fn staying_nodes(&self) -> impl Iterator<Item = &Node> {
        self.facts.nodes.iter().map(AsRef::as_ref).filter(|node| self.has(node) && node.takes_pods())
    }

    /// What its new nodes would be like, if it gets any.
    pub fn prospect(&self) -> Option<Prospect> {
        self.facts.nodes.iter().any(|node| !self.has(node)).then(|| Prospect::of_group(&self.facts.group))
    }

    /// Makes the check that the operator makes before it evicts. `others` are the nodes outside the group that stay.
    pub fn judge_pods(&mut self, workloads: &Workloads, others: Vec<&Node>) {
        let (facts, spec) = (&self.facts, self.facts.spec_in_effect());
        let hardware = facts.lookups.as_ref().map(|lookups| lookups.chosen_hardware(&spec)).unwrap_or_default();
        let target = facts.target().filter(|_| self.has_rolled);
        let forecast = target.map(|revision| Forecast { spec: &spec, revision, model: None, hardware });
        let destinations =
            Destinations { workloads, own: self.staying_nodes().collect(), others, forecast: forecast.as_ref() };
        let mut nodes = self.nodes.clone();
        let before: Vec<&Node> = self.before.nodes.iter().map(AsRef::as_ref).collect();
        nodes.add_disruptions(facts, &before, &destinations).expect("a preview's workloads are read whole");
        self.nodes = nodes;
    }

    /// The real pods decide which nodes a lower size takes. Otherwise nodes pass for empty, and their pods are judged
    /// at the end.
    pub(super) fn supply_workloads(&mut self, read: Read, live: Option<&Workloads>) -> Result<(), Lack> {
        let mut evicting = self.facts.group.spec.taints.iter().filter(|taint| taint.effect == TaintEffect::NoExecute);
        let is_recorded =
            |taint| self.before.revisions.iter().all(|it| it.deployed.record.settings.taints.contains(taint));
        let is_shrinking = self.facts.group.metadata.deletion_timestamp.is_none()
            && self.facts.group.status.as_ref().is_none_or(|status| status.rollout.is_none())
            && evicting.all(is_recorded);
        let workloads = &mut self.facts.workloads;
        if is_shrinking && workloads.neighbourhood.is_none() {
            workloads.clone_from(live.ok_or(Lack::Workloads)?);
        }
        match read {
            Read::Pods { nodes } => nodes.into_iter().for_each(|node| _ = workloads.pods.entry(node).or_default()),
            Read::Owners(owners) => workloads.owners.extend(owners.into_iter().map(|it| (it, Owner::default()))),
            Read::Volumes { claims } => claims.into_iter().for_each(|it| _ = workloads.volumes.entry(it).or_default()),
            Read::Unscheduled => _ = workloads.unscheduled.get_or_insert_default(),
            Read::Neighbourhood => _ = workloads.neighbourhood.get_or_insert_default(),
            Read::Prospects => _ = workloads.prospects.get_or_insert_default(),
            Read::Services => workloads.has_node_ports = Some(false),
        }
        Ok(())
    }
}
