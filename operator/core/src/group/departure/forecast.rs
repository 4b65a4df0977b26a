//! What a node of the new revision would be like.

use drover_crds::{GroupType, NodeGroupSpec, NodeType};

use crate::group::Revision;
use crate::group::resolve::Hardware;
use crate::stack::Architecture;
use crate::workload::{Node, Prospect, Resources, is_startup_taint, is_zone_label};

const OF_EKS: &str = "eks.amazonaws.com/";
const INSTANCE_TYPE: [&str; 2] = ["node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"];
const ARCHITECTURE: [&str; 2] = ["kubernetes.io/arch", "beta.kubernetes.io/arch"];
const OS: [&str; 2] = ["kubernetes.io/os", "beta.kubernetes.io/os"];

pub struct Forecast<'a> {
    pub spec: &'a NodeGroupSpec,
    pub revision: &'a Revision,
    /// One of its usable nodes. Without one, the forecast is an old node with what the spec changes.
    pub model: Option<&'a Node>,
    /// The instance types that it may get, if they have been looked up.
    pub hardware: Vec<&'a Hardware>,
}

impl Forecast<'_> {
    pub fn zones(&self) -> &[String] {
        self.revision.scaling_group.as_ref().map_or(&[], |scaling_group| &scaling_group.zones)
    }

    pub fn launches_in(&self, zone: &str) -> bool {
        self.zones().iter().any(|own| own == zone)
    }

    /// In the same zone as `old`, if the revision launches there.
    pub fn in_place_of(&self, old: &Node) -> Prospect {
        let (mut node, undecided) = self.model.map_or_else(|| self.derived_from(old), |it| (it.clone(), Vec::new()));
        if self.zones().is_empty() || old.zone().is_none_or(|zone| self.launches_in(zone)) {
            let of_zone = old.labels.iter().filter(|(key, _)| is_zone_label(key));
            node.labels.extend(of_zone.map(|(key, value)| (key.clone(), value.clone())));
        } else if self.model.is_none() {
            let of_zone = node.labels.iter_mut().filter(|(key, _)| is_zone_label(key));
            of_zone.for_each(|(_, value)| value.clone_from(&self.zones()[0]));
        }
        Prospect::new(node, undecided)
    }

    /// Returns the labels that are not known, too. Those that agents set are taken to be set again.
    fn derived_from(&self, old: &Node) -> (Node, Vec<String>) {
        let record = &self.revision.deployed.record;
        let (mut node, mut undecided) = (old.clone(), Vec::new());
        let mut set = |keys: &[&str], value: Option<&str>| {
            for &key in keys {
                node.labels.remove(key);
                match value {
                    Some(value) => _ = node.labels.insert(key.into(), value.into()),
                    None => undecided.push(key.into()),
                }
            }
        };
        set(&OS, Some(if record.family().node_type() == NodeType::Windows { "windows" } else { "linux" }));
        if let [first, rest @ ..] = self.hardware.as_slice() {
            set(&ARCHITECTURE, Some(if first.architecture == Architecture::Arm { "arm64" } else { "amd64" }));
            set(&INSTANCE_TYPE, rest.is_empty().then_some(first.name.as_str()));
        }

        node.labels.retain(|key, _| !key.starts_with(OF_EKS) && key != "kubernetes.io/hostname");
        if record.type_ == GroupType::Managed {
            node.labels.insert(format!("{OF_EKS}nodegroup"), self.revision.group_name().into());
            node.labels.insert(format!("{OF_EKS}nodegroup-image"), record.resolved.image.id.clone());
            undecided.push(format!("{OF_EKS}capacityType"));
        }
        node.labels.extend(self.spec.labels.clone());
        let lasting = self.spec.taints.iter().filter(|taint| !is_startup_taint(&taint.key));
        node.taints = lasting.map(drover_crds::Taint::on_node).collect();
        node.allocatable = self.allocatable(old);
        (node, undecided)
    }

    /// At most. Devices are known only from a node that has them.
    fn allocatable(&self, old: &Node) -> Option<Resources> {
        let vcpus = self.hardware.iter().map(|it| it.vcpus).max()?;
        let memory_mib = self.hardware.iter().map(|it| it.memory_mib).max()?;
        let mut extended = old.allocatable.as_ref()?.extended.clone();
        if self.hardware.iter().all(|it| it.accelerator.is_none()) {
            extended.retain(|name, _| !name.ends_with("/gpu") && !name.contains("/neuron"));
        }
        Some(Resources { extended, ..Resources::of_hardware(vcpus, memory_mib) })
    }
}
