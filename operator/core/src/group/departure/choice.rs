//! Which nodes leave now.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use drover_crds::DrainStatus;

use super::arrival::size_on_record;
use super::{Candidate, Departure, Destination, Exit, Hold, Outcome, Quota, Selection, strikes};
use crate::group::{Facts, Instance};
use crate::saturating::count;
use crate::text::some_of;
use crate::workload::{DisruptionBudget, Node, Read};

/// A status may have a mebibyte, so a batch whose pods would take more of it than this is made smaller.
const ROOM_ON_RECORD: usize = 700 << 10;

/// What a node's pods mean for its leaving.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
struct Load {
    pods: usize,
    /// How many bytes of the status the wait for them takes.
    size_on_record: usize,
    /// It has a pod that a trial is waiting to see on a new node.
    can_prove: bool,
    is_zonal: bool,
    /// One of them could not be evicted now, or would be stranded.
    is_held: bool,
    needs_successor: bool,
    /// A pod that needs a successor in this node's zone.
    needs_zone: Option<String>,
    /// Each pod with nowhere to go, and why.
    stuck: Vec<String>,
}

impl Load {
    fn can_move(&self) -> bool {
        self.stuck.is_empty() && self.needs_zone.is_none() && !self.needs_successor
    }
}

impl Quota {
    /// Returns whether the candidate is within it.
    fn take(&mut self, candidate: &Candidate, is_busy: bool) -> bool {
        match self {
            _ if candidate.is_expendable => true,
            Self::BusyNodes(_) if !is_busy => true,
            Self::BusyNodes(0) | Self::Nodes { any: 0, .. } => false,
            Self::Nodes { usable: 0, .. } if candidate.is_usable() => false,
            Self::BusyNodes(left) => {
                *left -= 1;
                true
            }
            Self::Nodes { any, usable } => {
                (*any, *usable) = (*any - 1, *usable - u32::from(candidate.is_usable()));
                true
            }
        }
    }

    pub fn at_most(self, limit: u32) -> Self {
        match self {
            Self::Nodes { any, usable } => Self::Nodes { any: any.min(limit), usable: usable.min(limit) },
            Self::BusyNodes(nodes) => Self::BusyNodes(nodes.min(limit)),
        }
    }

    fn admits(mut self, candidate: &Candidate, is_busy: bool) -> bool {
        self.take(candidate, is_busy)
    }
}

impl<'a> Departure<'a> {
    /// Dead nodes, and those already begun on, come first. Others are begun on only if `may_begin`.
    pub(super) fn choose(
        &self,
        may_begin: bool,
        memory: &mut DrainStatus,
        outcome: &mut Outcome,
    ) -> Result<Vec<&Candidate<'a>>, Read> {
        let (mut quota, mut leaving) = (self.quota, Vec::new());
        let mut on_record: usize =
            memory.awaited.iter().map(|it| size_on_record(&it.namespace, &it.name, &it.nodes)).sum();
        let (first, fresh): (Vec<_>, Vec<_>) = self.candidates.iter().partition(|it| it.is_dead() || it.is_begun());
        for candidate in first {
            if !quota.admits(candidate, false) {
                continue;
            }
            let load = if candidate.is_dead() { Load::default() } else { self.load_of(candidate, memory)? };
            if load.can_move() && quota.take(candidate, load.pods > 0) {
                leaving.push(candidate);
                on_record += load.size_on_record;
            }
            if self.selection == Selection::All && !load.stuck.is_empty() {
                outcome.blocked = Some(some_of(load.stuck));
            }
        }
        if may_begin && outcome.blocked.is_none() && fresh.iter().any(|candidate| quota.admits(candidate, true)) {
            let loads = self.loads_of(fresh, quota, memory)?;
            self.begin(loads, quota, on_record, &mut leaving, memory, outcome);
        }
        Ok(leaving)
    }

    /// Where only some have to go, no more pods are read than it takes to find good ones.
    fn loads_of<'c>(
        &self,
        fresh: Vec<&'c Candidate<'a>>,
        mut quota: Quota,
        memory: &DrainStatus,
    ) -> Result<Vec<(&'c Candidate<'a>, Load)>, Read> {
        let at_once = match (self.selection, quota) {
            (Selection::Best, Quota::Nodes { any, .. }) => any as usize,
            _ => fresh.len(),
        };
        self.facts.workloads.require_pods(fresh.iter().take(at_once).flat_map(|it| it.nodes.iter().copied()))?;
        let mut loads = Vec::new();
        for candidate in fresh {
            if self.selection == Selection::Best && !quota.admits(candidate, true) {
                break;
            }
            let load = self.load_of(candidate, memory)?;
            if !load.is_held && !load.is_zonal && (load.pods == 0 || self.keep().is_none()) {
                quota.take(candidate, true);
            }
            loads.push((candidate, load));
        }
        Ok(loads)
    }

    fn begin<'c>(
        &self,
        mut loads: Vec<(&'c Candidate<'a>, Load)>,
        mut quota: Quota,
        mut on_record: usize,
        leaving: &mut Vec<&'c Candidate<'a>>,
        memory: &mut DrainStatus,
        outcome: &mut Outcome,
    ) {
        let stuck = some_of(loads.iter().flat_map(|(_, load)| &load.stuck));
        if !stuck.is_empty() && (self.selection == Selection::All || loads.iter().all(|(_, load)| !load.can_move())) {
            outcome.blocked = Some(stuck);
            return;
        }
        let mut room_in_zones = self.room_in_zones(&loads, memory);
        loop {
            let has_room = |candidate: &Candidate| room_in_zones.get(candidate.zone()).is_none_or(|room| *room > 0);
            let open = loads.iter().enumerate().filter(|(_, (candidate, load))| {
                let has_zone = !load.is_zonal || has_room(candidate) || self.replaces_later();
                load.can_move() && has_zone && quota.admits(candidate, load.pods > 0)
            });
            let best =
                open.min_by_key(|(_, (candidate, load))| self.rank(candidate, load, has_room(candidate), leaving));
            let Some((index, _)) = best else { break };
            let (candidate, load) = loads.remove(index);
            on_record += load.size_on_record;
            if on_record > ROOM_ON_RECORD && !leaving.is_empty() {
                break;
            }
            quota.take(candidate, load.pods > 0);
            if load.is_zonal
                && let Some(room) = room_in_zones.get_mut(candidate.zone())
            {
                *room = room.saturating_sub(1);
            }
            leaving.push(candidate);
        }

        let (Some(replacement), []) = (&self.replacement, leaving.as_slice()) else { return };
        let mut waiting = loads.iter().filter(|(candidate, load)| load.is_zonal && quota.admits(candidate, true));
        if replacement.may_reach_further {
            outcome.needs_zone |= waiting.next().is_some();
        } else if !replacement.is_growing {
            outcome.blocked = waiting.find_map(|(candidate, load)| {
                let (pod, zone) = (load.needs_zone.as_ref()?, candidate.zone());
                Some(format!("{pod} (it needs zone {zone}, where Auto Scaling has launched no new node)"))
            });
        }
    }

    /// The lowest goes first. Among equals, the candidates' own order decides.
    fn rank(&self, candidate: &Candidate, load: &Load, has_room: bool, leaving: &[&Candidate]) -> impl Ord + use<> {
        let is_last_of_zone = || {
            let in_zone = |other: &&Candidate| other.zone() == candidate.zone() && other.is_usable();
            count(self.candidates.iter().filter(in_zone)) <= count(leaving.iter().copied().filter(in_zone)) + 1
        };
        let is_optional = self.selection == Selection::Best;
        let holds_volumes_zone = is_optional && load.is_zonal && is_last_of_zone();
        // A trial learns nothing from a node without such pods.
        let proves_nothing = self.is_trial() && !load.can_prove;
        let weight = if is_optional && self.keep().is_some() { (load.is_zonal, load.pods) } else { (false, 0) };
        // The next launch is in the zone that has fewest.
        let in_zone = self.successors().iter().filter(|node| node.zone() == Some(candidate.zone()));
        let until_launch = if load.is_zonal && !has_room { 1 + in_zone.count() } else { 0 };
        (
            candidate.is_usable(),
            holds_volumes_zone,
            load.is_held,
            !candidate.is_abandoned,
            !candidate.is_due,
            proves_nothing,
            until_launch,
            weight,
        )
    }

    /// How many more nodes with zonal pods each zone's successors can take, at one each. It is empty once the
    /// revision can grow no further; the pods may then share a successor.
    fn room_in_zones(&self, loads: &[(&Candidate, Load)], memory: &mut DrainStatus) -> BTreeMap<String, u32> {
        let Some(replacement) = &self.replacement else { return BTreeMap::new() };
        let mut room = BTreeMap::new();
        for zone in replacement.forecast.zones() {
            let left = count(loads.iter().filter(|(candidate, load)| load.is_zonal && candidate.zone() == zone));
            if left > 0 && replacement.forecast.zones().len() > 1 {
                let at_first = memory.zonal_nodes.entry(zone.clone()).or_default();
                *at_first = left.max(*at_first);
                let successors = count(replacement.successors.iter().filter(|node| node.zone() == Some(zone)));
                room.insert(zone.clone(), successors.saturating_sub(*at_first - left));
            }
        }
        if replacement.may_reach_further || replacement.is_growing { room } else { BTreeMap::new() }
    }

    fn load_of(&self, candidate: &Candidate, memory: &DrainStatus) -> Result<Load, Read> {
        let workloads = &self.facts.workloads;
        let mut load = Load::default();
        for node in candidate.nodes.iter().filter(|node| node.is_ready()) {
            let pods = self.pods_to_move(candidate, node, memory)?;
            if pods.is_empty() && self.exit == Exit::Taint {
                continue;
            }
            // Read even for an empty node, so that a missing right shows before anything is cordoned.
            let (destinations, budgets) = (self.destinations()?, &workloads.neighbourhood()?.budgets);
            workloads.require_volumes(pods.iter().copied())?;
            for pod in pods {
                load.pods += 1;
                let awaited = pod.replicated_by().filter(|_| self.keep().is_some());
                load.size_on_record += awaited.map_or(0, |it| size_on_record(&it.namespace, &it.name, &[&node.name]));
                load.can_prove |= strikes::can_prove(pod, memory);
                load.is_zonal |= pod.is_live() && workloads.placement(pod)?.is_zonal();
                load.is_held |= Hold::of_its_own(pod, node, self.facts.now).is_some()
                    || !DisruptionBudget::refusing(budgets, pod).is_empty();
                match destinations.of(pod, node)? {
                    Destination::Nowhere(_) if self.keep().is_none() || self.spec.allows_stranding() => {
                        load.is_held = true;
                    }
                    Destination::Nowhere(cause) => load.stuck.push(format!("{pod} ({cause})")),
                    // Should its successor be launched elsewhere, that shows when the pod does not arrive.
                    Destination::SuccessorInZone if self.replaces_later() && pod.replicated_by().is_some() => {}
                    Destination::SuccessorInZone => load.needs_zone = Some(pod.to_string()),
                    Destination::Successor => {
                        load.needs_successor = !self.replaces_later();
                    }
                    Destination::Unchecked | Destination::Node | Destination::Autoscaler => {}
                }
            }
        }
        Ok(load)
    }
}

/// Those that serve nothing, then those already being drained, then from the fullest zone that has a successor.
pub fn in_order_of_leaving<'a>(
    facts: &'a Facts,
    instances: Vec<&'a Instance>,
    successors: &[&Node],
) -> Vec<Candidate<'a>> {
    let mut per_zone = BTreeMap::<&str, usize>::new();
    for zone in successors.iter().filter_map(|node| node.zone()) {
        *per_zone.entry(zone).or_default() += 1;
    }
    let with_successors = per_zone.clone();
    let urgency = |instance: &Instance| {
        let node = facts.node_of(instance);
        let is_begun = node.is_some_and(|node| node.draining_since().is_some());
        (node.is_some_and(Node::is_usable), !is_begun, node.map(|node| node.health))
    };
    let mut ranked: Vec<_> = instances.into_iter().map(|instance| (urgency(instance), instance)).collect();
    // From the last to go, so that each learns how full its zone will be when its turn comes.
    ranked.sort_by_key(|(urgency, instance)| Reverse((*urgency, &instance.id)));
    let ranked = ranked.into_iter().map(|(urgency, instance)| {
        let fullness = per_zone.entry(&instance.zone).and_modify(|count| *count += 1).or_insert(1);
        (urgency, !with_successors.contains_key(instance.zone.as_str()), Reverse(*fullness), instance)
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort();
    ranked.into_iter().map(|(.., instance)| Candidate::on(facts, instance)).collect()
}
