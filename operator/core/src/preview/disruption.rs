//! What a preview means for the pods that run now: which budgets would hold up a drain, and whom a taint would evict.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{Pod, Taint, Toleration};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use serde::Serialize;

use super::{NodeChanges, Preview};
use crate::group::drain;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct BlockingBudget {
    /// As `namespace/name`, like the pods.
    pub budget: String,
    pub cause: &'static str,
    pub pods: Vec<String>,
}

/// Pods that a `NoExecute` taint ends, whatever their budgets say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Eviction {
    pub taint: String,
    pub pods: Vec<String>,
}

impl Preview {
    /// The Nodes whose pods [`Self::add_disruptions`] needs.
    pub fn disrupted_nodes(&self) -> BTreeSet<String> {
        let groups = self.resources.iter().flat_map(|change| &change.nodes);
        groups.flat_map(|nodes| nodes.drained.iter().chain(nodes.tainted.keys())).cloned().collect()
    }

    pub fn add_disruptions(&mut self, pods: &[Pod], budgets: &[PodDisruptionBudget]) {
        let is_running =
            |pod: &&Pod| pod.metadata.deletion_timestamp.is_none() && !is_in(pod, &["Succeeded", "Failed"]);
        let running: Vec<_> = pods.iter().filter(is_running).collect();
        for nodes in self.resources.iter_mut().flat_map(|change| &mut change.nodes) {
            nodes.add_disruptions(&running, budgets);
        }
    }
}

impl NodeChanges {
    fn add_disruptions(&mut self, pods: &[&Pod], budgets: &[PodDisruptionBudget]) {
        let (mut evicted, mut blocked) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for &pod in pods {
            let Some(node) = pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref()) else { continue };
            if let Some(taint) = self.tainted.get(node).into_iter().flatten().find(|taint| evicts(taint, pod)) {
                let value = taint.value.as_ref().map(|value| format!("={value}")).unwrap_or_default();
                evicted.entry(format!("{}{value}:NoExecute", taint.key)).or_default().push(name(pod));
            } else if self.drained.contains(node) && !drain::Pod::from(pod.clone()).is_exempt {
                for (budget, cause) in refusals(pod, budgets) {
                    blocked.entry((name(budget), cause)).or_default().push(name(pod));
                }
            }
        }
        self.evictions = evicted.into_iter().map(|(taint, pods)| Eviction { taint, pods }).collect();
        self.blocking_budgets =
            blocked.into_iter().map(|((budget, cause), pods)| BlockingBudget { budget, cause, pods }).collect();
    }
}

/// A toleration with `tolerationSeconds` only delays it.
fn evicts(taint: &Taint, pod: &Pod) -> bool {
    let tolerates = |it: &&Toleration| {
        let is_any_or = |given: Option<&str>, wanted: &str| given.is_none_or(|it| it.is_empty() || it == wanted);
        let has_value = it.operator.as_deref() == Some("Exists")
            || it.value.as_deref().unwrap_or_default() == taint.value.as_deref().unwrap_or_default();
        is_any_or(it.key.as_deref(), &taint.key) && is_any_or(it.effect.as_deref(), &taint.effect) && has_value
    };
    let mut tolerations = pod.spec.iter().flat_map(|spec| spec.tolerations.iter().flatten());
    tolerations.find(tolerates).is_none_or(|toleration| toleration.toleration_seconds.is_some())
}

/// The budgets for which the API server would refuse to evict the pod now.
fn refusals<'a>(pod: &Pod, budgets: &'a [PodDisruptionBudget]) -> Vec<(&'a PodDisruptionBudget, &'static str)> {
    let covers = |budget: &&PodDisruptionBudget| {
        budget.metadata.namespace == pod.metadata.namespace
            && (budget.spec.as_ref().and_then(|spec| Selector::try_from(spec.selector.clone()?).ok()))
                .is_some_and(|selector| selector.matches(pod.labels()))
    };
    let covering: Vec<_> = budgets.iter().filter(covers).collect();
    let cause = match covering.as_slice() {
        _ if is_in(pod, &["Pending"]) => None,
        [] => None,
        [budget] => (!allows(budget, pod)).then_some("it allows no disruption now"),
        _ => Some("another budget covers the same pods, so none of them can be evicted"),
    };
    covering.into_iter().filter_map(|budget| Some((budget, cause?))).collect()
}

fn allows(budget: &PodDisruptionBudget, pod: &Pod) -> bool {
    let status = budget.status.clone().unwrap_or_default();
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let is_ready = conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True");
    let policy = budget.spec.as_ref().and_then(|spec| spec.unhealthy_pod_eviction_policy.as_deref());
    let is_healthy = status.desired_healthy > 0 && status.current_healthy >= status.desired_healthy;
    let is_spare = !is_ready && (policy == Some("AlwaysAllow") || is_healthy);
    is_spare || (status.disruptions_allowed > 0 && status.observed_generation >= budget.metadata.generation)
}

fn is_in(pod: &Pod, phases: &[&str]) -> bool {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()).is_some_and(|phase| phases.contains(&phase))
}

fn name(resource: &impl ResourceExt) -> String {
    format!("{}/{}", resource.namespace().unwrap_or_default(), resource.name_any())
}
