//! Not every zone offers every instance type.

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::{GroupType, NodeGroupSpec, Reason};

use super::hardware::{Hardware, field_of};
use crate::ec2::Subnet;
use crate::report::Report;

/// The zones that offer each instance type.
pub type Offerings = BTreeMap<String, BTreeSet<String>>;

/// The zones in which a group can launch. If the offerings are unknown, that is all of them.
#[derive(Clone, Copy)]
pub(super) struct Zones<'a> {
    pub spec: &'a NodeGroupSpec,
    pub hardware: &'a [&'a Hardware],
    pub offerings: Option<&'a Offerings>,
}

impl<'a> Zones<'a> {
    /// EKS refuses a zone that lacks any of a managed group's types. Auto Scaling makes do with one.
    fn lacking_type(self, zone: &str) -> Option<&'a str> {
        let offerings = self.offerings?;
        let is_lacking = |it: &&&Hardware| offerings.get(&it.name).is_none_or(|zones| !zones.contains(zone));
        let lacking: Vec<_> = self.hardware.iter().filter(is_lacking).collect();
        let is_unusable = self.spec.type_ == GroupType::Managed || lacking.len() == self.hardware.len();
        if is_unusable { lacking.first().map(|it| it.name.as_str()) } else { None }
    }

    pub fn offer(self, subnet: &Subnet) -> bool {
        self.lacking_type(&subnet.zone).is_none()
    }

    /// Leaves out the subnets in which it cannot launch, or refuses one if the spec names it or its zone.
    pub fn narrow(self, subnets: &mut Vec<&Subnet>) -> Result<(), Report> {
        let Some((subnet, type_)) = subnets.iter().find_map(|it| Some((*it, self.lacking_type(&it.zone)?))) else {
            return Ok(());
        };
        let (zone, field) = (&subnet.zone, field_of(self.spec));
        subnets.retain(|subnet| self.offer(subnet));
        let message = if !self.spec.subnets.is_empty() {
            format!("{zone} does not offer {type_}; take {} out of spec.subnets, or change {field}", subnet.id)
        } else if !self.spec.availability_zones.is_empty() {
            format!("{zone} does not offer {type_}; take it out of spec.availabilityZones, or change {field}")
        } else if subnets.is_empty() {
            format!("{zone} does not offer {type_}, and no other zone of the cluster will do; change {field}")
        } else {
            return Ok(());
        };
        Err(Report::stalled(Reason::InstanceTypeNotFound, message))
    }
}

/// Of a selector's many types, one that few zones offer would cost a managed group its other zones.
pub(super) fn keep_widespread(spec: &NodeGroupSpec, hardware: &mut Vec<&Hardware>, offerings: Option<&Offerings>) {
    if spec.type_ == GroupType::Managed
        && spec.purchase.instance_selector.is_some()
        && let Some(offerings) = offerings
    {
        let zones = |it: &Hardware| offerings.get(&it.name).map_or(0, BTreeSet::len);
        let most = hardware.iter().map(|it| zones(it)).max();
        hardware.retain(|it| Some(zones(it)) == most);
    }
}
