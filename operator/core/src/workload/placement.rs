//! Whether a pod could run on a node if the node were empty. This is no scheduler: it knows nothing of other pods.

use std::fmt;

use k8s_openapi::api::core::v1 as k8s;

use super::{Node, Pod, Prospect, is_zone_label, taint_text};

/// A PersistentVolume.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Volume {
    pub name: String,
    /// Where it can be attached: any one term will do, and none means anywhere.
    pub affinity: Vec<k8s::NodeSelectorTerm>,
}

impl From<k8s::PersistentVolume> for Volume {
    fn from(volume: k8s::PersistentVolume) -> Self {
        let required = volume.spec.and_then(|spec| spec.node_affinity?.required);
        Self {
            name: volume.metadata.name.unwrap_or_default(),
            affinity: required.map(|selector| selector.node_selector_terms).unwrap_or_default(),
        }
    }
}

/// A pod with its volumes.
pub struct Placement<'a> {
    pub(super) pod: &'a Pod,
    pub(super) volumes: Vec<&'a Volume>,
}

/// Why a node will not do, in the order of the checks. The greatest is thus that of the node that comes nearest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Misfit {
    Selector(String),
    Affinity(String),
    Taint(String),
    Volume { name: String, requirement: String },
    Requests(String),
}

impl Placement<'_> {
    pub fn misfit(&self, node: &Node) -> Option<Misfit> {
        self.misfit_of(Host { node, undecided: &[] })
    }

    pub fn misfit_with(&self, prospect: &Prospect) -> Option<Misfit> {
        self.misfit_of(Host { node: &prospect.node, undecided: &prospect.undecided })
    }

    /// Whether the pod or one of its volumes is tied to certain zones.
    pub fn is_zonal(&self) -> bool {
        let terms = self.volumes.iter().flat_map(|volume| &volume.affinity).chain(&self.pod.affinity);
        let requirements = terms.flat_map(|term| term.match_expressions.iter().flatten());
        let required = requirements.filter(|it| it.operator == "In").map(|it| &it.key);
        required.chain(self.pod.node_selector.keys()).any(|key| is_zone_label(key))
    }

    fn misfit_of(&self, host: Host) -> Option<Misfit> {
        let pod = self.pod;
        let is_unmet = |(key, value): &(&String, &String)| !host.may_have(key) && host.label(key) != Some(value);
        if let Some((key, value)) = pod.node_selector.iter().find(is_unmet) {
            return Some(Misfit::Selector(format!("{key}={value}")));
        }
        if let Some(requirement) = host.unmet(&pod.affinity) {
            return Some(Misfit::Affinity(requirement));
        }
        if let Some(taint) = host.node.blocking_taints().find(|taint| !pod.tolerates(taint)) {
            return Some(Misfit::Taint(taint_text(taint)));
        }
        for volume in &self.volumes {
            if let Some(requirement) = host.unmet(&volume.affinity) {
                return Some(Misfit::Volume { name: volume.name.clone(), requirement });
            }
        }
        host.node.allocatable.as_ref()?.lacks(&pod.requests).map(|name| Misfit::Requests(name.into()))
    }
}

#[derive(Clone, Copy)]
struct Host<'a> {
    node: &'a Node,
    undecided: &'a [String],
}

impl Host<'_> {
    fn label(&self, key: &str) -> Option<&String> {
        self.node.labels.get(key)
    }

    /// Whether the label could turn out to be anything.
    fn may_have(&self, key: &str) -> bool {
        let is_meant = |it: &String| it == key || (it.ends_with('/') && key.starts_with(it.as_str()));
        self.label(key).is_none() && self.undecided.iter().any(is_meant)
    }

    /// What the first term asks in vain, if no term is met.
    fn unmet(&self, terms: &[k8s::NodeSelectorTerm]) -> Option<String> {
        let unmet = terms.iter().map(|term| {
            let mut of_labels = term.match_expressions.iter().flatten();
            let mut of_name = term.match_fields.iter().flatten();
            (of_labels.find(|it| !self.may_have(&it.key) && !is_met(it, self.label(&it.key))))
                .or_else(|| of_name.find(|it| !is_met(it, Some(&self.node.name))))
        });
        let first = *unmet.collect::<Option<Vec<_>>>()?.first()?;
        let values = first.values.as_ref().map(|values| format!(" ({})", values.join(", ")));
        Some(format!("{} {}{}", first.key, first.operator, values.unwrap_or_default()))
    }
}

fn is_met(requirement: &k8s::NodeSelectorRequirement, value: Option<&String>) -> bool {
    let values = requirement.values.as_deref().unwrap_or_default();
    let numbers = || Some((value?.parse::<i64>().ok()?, values.first()?.parse::<i64>().ok()?));
    match requirement.operator.as_str() {
        "In" => value.is_some_and(|value| values.contains(value)),
        "NotIn" => value.is_none_or(|value| !values.contains(value)),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
        "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
        // One from a later Kubernetes holds nothing here.
        _ => true,
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Selector(label) => write!(f, "its nodeSelector needs the label {label}"),
            Self::Affinity(requirement) => write!(f, "its node affinity needs {requirement}"),
            Self::Taint(taint) => write!(f, "it does not tolerate the taint {taint}"),
            Self::Volume { name, requirement } => write!(f, "its volume {name} needs {requirement}"),
            Self::Requests(resource) => write!(f, "it requests more {resource} than a node has"),
        }
    }
}
