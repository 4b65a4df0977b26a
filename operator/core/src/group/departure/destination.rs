//! Whether a pod has somewhere to go. What this cannot foresee, such as a full node, shows when the pod does not arrive.

use std::collections::BTreeSet;

use super::{Departure, Forecast};
use crate::workload::{Misfit, Node, OwnerKind, Pod, Prospect, Read, Workloads};

/// Where pods could go.
pub struct Destinations<'a> {
    pub workloads: &'a Workloads,
    /// The group's own nodes that stay and take pods.
    pub own: Vec<&'a Node>,
    /// Likewise, the rest of the cluster's.
    pub others: Vec<&'a Node>,
    pub forecast: Option<&'a Forecast<'a>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// It is not made again elsewhere, or its controller copes if it has to wait.
    Unchecked,
    Node,
    /// Any node of the new revision, which has none yet.
    Successor,
    /// A node of the new revision in the zone where the pod is now.
    SuccessorInZone,
    /// A node that an autoscaler may add once the pod is Pending.
    Autoscaler,
    /// With the cause.
    Nowhere(String),
}

impl Destinations<'_> {
    pub fn of(&self, pod: &Pod, from: &Node) -> Result<Destination, Read> {
        if !pod.is_live() || pod.owner.is_none() || pod.is_owned_by(OwnerKind::Job) || pod.pinned_to().is_some() {
            return Ok(Destination::Unchecked);
        }
        let placement = self.workloads.placement(pod)?;
        let nearest = |nodes: &[&Node]| {
            let misfits = nodes.iter().filter(|node| node.name != from.name).map(|node| placement.misfit(node));
            misfits.collect::<Option<Vec<_>>>().map(|misfits| misfits.into_iter().max())
        };
        let Some((of_own, of_others)) = nearest(&self.own).zip(nearest(&self.others)) else {
            return Ok(Destination::Node);
        };

        let mut of_successor = None;
        if let Some(forecast) = self.forecast {
            of_successor = placement.misfit_with(&forecast.in_place_of(from));
            if of_successor.is_none() {
                let needs_zone = placement.is_zonal() && forecast.zones().len() > 1;
                return Ok(if needs_zone { Destination::SuccessorInZone } else { Destination::Successor });
            }
        }
        let fits = |prospect: &Prospect| {
            (prospect.group().is_none() || prospect.group() != from.group())
                && placement.misfit_with(prospect).is_none()
        };
        if self.workloads.prospects()?.iter().any(fits) {
            return Ok(Destination::Autoscaler);
        }
        let cause = of_successor.or(of_own).or(of_others).as_ref().map(Misfit::to_string);
        Ok(Destination::Nowhere(cause.unwrap_or_else(|| "no other node takes pods".into())))
    }
}

/// The nodes that take pods: the group's own that stay, and the rest of the cluster's.
pub struct OpenNodes<'a> {
    own: Vec<&'a Node>,
    pub others: Vec<&'a Node>,
}

impl<'a> Departure<'a> {
    pub(super) fn destinations(&self) -> Result<Destinations<'_>, Read> {
        let OpenNodes { own, others } = self.open_nodes()?;
        let forecast = self.replacement.as_ref().map(|replacement| &replacement.forecast);
        Ok(Destinations { workloads: &self.facts.workloads, own: own.clone(), others: others.clone(), forecast })
    }

    /// The cluster's nodes outside this group.
    pub(super) fn other_nodes(&self) -> Result<impl Iterator<Item = &'a Node>, Read> {
        let own: BTreeSet<_> = self.facts.nodes.iter().map(|node| &node.name).collect();
        let all = self.facts.workloads.neighbourhood()?.nodes.iter().map(AsRef::as_ref);
        Ok(all.filter(move |node: &&Node| !own.contains(&node.name)))
    }

    pub(super) fn open_nodes(&self) -> Result<&OpenNodes<'a>, Read> {
        if let Some(known) = self.open_nodes.get() {
            return Ok(known);
        }
        let own = self.staying.iter().copied().filter(|node| node.takes_pods()).collect();
        let others = self.other_nodes()?.filter(|node| node.takes_pods()).collect();
        Ok(self.open_nodes.get_or_init(|| OpenNodes { own, others }))
    }
}
