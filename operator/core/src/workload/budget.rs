use std::fmt;

use k8s_openapi::api::policy::v1 as k8s;
use kube::core::{Selector, SelectorExt};

use super::Pod;

/// A PodDisruptionBudget. The API server enforces it; this only foresees what it will say.
#[derive(Clone, Debug, PartialEq)]
pub struct DisruptionBudget {
    namespace: String,
    name: String,
    /// Without one it covers no pod.
    selector: Option<Selector>,
    allows_disruption: bool,
    lets_unready_pods_go: bool,
}

impl From<k8s::PodDisruptionBudget> for DisruptionBudget {
    fn from(k8s::PodDisruptionBudget { metadata, spec, status }: k8s::PodDisruptionBudget) -> Self {
        let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
        let is_healthy = status.desired_healthy > 0 && status.current_healthy >= status.desired_healthy;
        Self {
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            selector: spec.selector.and_then(|selector| selector.try_into().ok()),
            allows_disruption: status.disruptions_allowed > 0 && status.observed_generation >= metadata.generation,
            lets_unready_pods_go: is_healthy || spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow"),
        }
    }
}

impl DisruptionBudget {
    pub fn covers(&self, pod: &Pod) -> bool {
        self.namespace == pod.namespace && self.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
    }

    /// Those for which the API server would refuse to evict the pod now, each with the cause.
    pub fn refusing<'a>(all: &'a [Self], pod: &Pod) -> Vec<(&'a Self, &'static str)> {
        let covering: Vec<_> = all.iter().filter(|budget| budget.covers(pod)).collect();
        let cause = match covering.as_slice() {
            _ if pod.is_pending => return Vec::new(),
            [budget] if budget.allows_disruption || (!pod.is_ready && budget.lets_unready_pods_go) => {
                return Vec::new();
            }
            [_] => "it allows no disruption now",
            _ => "another PodDisruptionBudget covers the same pods, so none of them can be evicted",
        };
        covering.into_iter().map(|budget| (budget, cause)).collect()
    }
}

impl fmt::Display for DisruptionBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
