//! A cluster at one moment, and whether the scheduler would put a pod on a node of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::objects::{
    UNSCHEDULABLE, blocking_taints, is_being_deleted, is_cordoned, is_finished, is_ready, label, name, namespace,
    node_of, quantity, uid,
};
use super::{items, text};

#[derive(Clone, Default)]
pub struct Snapshot {
    pub nodes: Vec<Arc<Value>>,
    pub pods: Vec<Arc<Value>>,
    pub claims: Vec<Arc<Value>>,
    pub volumes: Vec<Arc<Value>>,
    pub disruption_budgets: Vec<Arc<Value>>,
}

impl Snapshot {
    pub fn node(&self, node_name: &str) -> Option<&Arc<Value>> {
        self.nodes.iter().find(|node| name(node) == node_name)
    }

    /// The pods that take up room on a node.
    pub fn pods_on(&self, node_name: &str) -> impl Iterator<Item = &Arc<Value>> {
        self.pods.iter().filter(move |pod| node_of(pod) == node_name && !is_finished(pod))
    }

    /// The PersistentVolumes that a pod's claims are bound to.
    pub fn volumes_of(&self, pod: &Value) -> impl Iterator<Item = &Arc<Value>> {
        items(&pod["spec"]["volumes"]).iter().filter_map(move |volume| {
            let wanted = volume["persistentVolumeClaim"]["claimName"].as_str()?;
            let claim = self.claims.iter().find(|it| (namespace(it), name(it)) == (namespace(pod), wanted))?;
            self.volumes.iter().find(|volume| claim["spec"]["volumeName"] == name(volume))
        })
    }

    pub fn disruption_budgets_of(&self, pod: &Value) -> impl Iterator<Item = &Arc<Value>> {
        self.disruption_budgets
            .iter()
            .filter(move |it| namespace(it) == namespace(pod) && selects(&it["spec"]["selector"], pod))
    }

    /// Whether the pod could be scheduled on the node, if it left the one that it has. Required affinity to other pods
    /// is not looked at.
    pub fn fits(&self, pod: &Value, node: &Value) -> bool {
        is_ready(node)
            && (!is_cordoned(node) || tolerates_cordon(pod))
            && blocking_taints(node).all(|taint| tolerates(pod, taint))
            && wants(pod, node)
            && self.volumes_of(pod).all(|volume| matches_terms(&volume["spec"]["nodeAffinity"]["required"], node))
            && self.has_room(pod, node)
            && self.keeps_apart(pod, node)
            && hard_spreads(pod).all(|spread| self.keeps_spread(pod, spread, node))
    }

    /// Moves the pod to the first node that it fits, if there is one.
    pub fn schedule(&mut self, pod: &Value) -> bool {
        let Some(node) = self.nodes.iter().find(|node| self.fits(pod, node)) else { return false };
        let mut bound = pod.clone();
        bound["spec"]["nodeName"] = name(node).into();
        self.pods.retain(|other| uid(other) != uid(pod));
        self.pods.push(Arc::new(bound));
        true
    }

    /// The share of a node's allocatable resource that its pods request.
    pub fn utilisation(&self, node: &Value, resource: &str) -> f64 {
        let requested: f64 = self.pods_on(name(node)).map(|pod| request(pod, resource)).sum();
        requested / quantity(&node["status"]["allocatable"][resource])
    }

    fn has_room(&self, pod: &Value, node: &Value) -> bool {
        let requests =
            items(&pod["spec"]["containers"]).iter().filter_map(|it| it["resources"]["requests"].as_object());
        let mut resources = requests.flat_map(|requests| requests.keys().map(String::as_str)).chain(["pods"]);
        resources.all(|resource| {
            let others = self.pods_on(name(node)).filter(|other| uid(other) != uid(pod));
            let taken: f64 = others.map(|other| request(other, resource)).sum();
            taken + request(pod, resource) <= quantity(&node["status"]["allocatable"][resource])
        })
    }

    /// Required anti-affinity binds both ways.
    fn keeps_apart(&self, pod: &Value, node: &Value) -> bool {
        self.neighbours(pod).all(|(other, their_node)| {
            let repels = |one: &Value, another: &Value| {
                items(&one["spec"]["affinity"]["podAntiAffinity"][REQUIRED]).iter().any(|term| {
                    let key = text(&term["topologyKey"]);
                    label(node, key).is_some_and(|domain| label(their_node, key) == Some(domain))
                        && selects(&term["labelSelector"], another)
                })
            };
            !repels(pod, other) && !repels(other, pod)
        })
    }

    /// Cordoned and tainted nodes count as domains too.
    fn keeps_spread(&self, pod: &Value, spread: &Value, node: &Value) -> bool {
        let key = text(&spread["topologyKey"]);
        let Some(domain) = label(node, key) else { return false };
        let domains = self.nodes.iter().filter(|it| wants(pod, it)).filter_map(|it| label(it, key));
        let mut counts: BTreeMap<_, u64> = domains.chain([domain]).map(|domain| (domain, 0)).collect();
        for (other, their_node) in self.neighbours(pod) {
            if !is_being_deleted(other)
                && selects(&spread["labelSelector"], other)
                && let Some(count) = label(their_node, key).and_then(|domain| counts.get_mut(domain))
            {
                *count += 1;
            }
        }
        let fewest = counts.values().min().copied().unwrap_or_default();
        counts[domain] - fewest < spread["maxSkew"].as_u64().unwrap_or(1)
    }

    /// The other scheduled pods of its namespace, each with its node.
    fn neighbours(&self, pod: &Value) -> impl Iterator<Item = (&Arc<Value>, &Arc<Value>)> {
        let others = self
            .pods
            .iter()
            .filter(move |it| namespace(it) == namespace(pod) && uid(it) != uid(pod) && !is_finished(it));
        others.filter_map(|other| Some((other, self.node(node_of(other))?)))
    }
}

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub fn tolerates_cordon(pod: &Value) -> bool {
    tolerates(pod, &json!({"key": UNSCHEDULABLE, "effect": "NoSchedule"}))
}

/// The pod's topology spread constraints that the scheduler may not break.
pub fn hard_spreads(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["spec"]["topologySpreadConstraints"]).iter().filter(|it| it["whenUnsatisfiable"] == "DoNotSchedule")
}

/// Whether the pod's node selector and required node affinity admit the node.
fn wants(pod: &Value, node: &Value) -> bool {
    has_labels(&pod["spec"]["nodeSelector"], node)
        && matches_terms(&pod["spec"]["affinity"]["nodeAffinity"][REQUIRED], node)
}

fn tolerates(pod: &Value, taint: &Value) -> bool {
    items(&pod["spec"]["tolerations"]).iter().any(|toleration| {
        let covers = |field: &str| text(&toleration[field]).is_empty() || toleration[field] == taint[field];
        let has_value = toleration["operator"] == "Exists" || text(&toleration["value"]) == text(&taint["value"]);
        covers("key") && covers("effect") && has_value
    })
}

fn request(pod: &Value, resource: &str) -> f64 {
    if resource == "pods" {
        return 1.0;
    }
    items(&pod["spec"]["containers"]).iter().map(|it| quantity(&it["resources"]["requests"][resource])).sum()
}

/// A label selector. An absent one selects nothing.
fn selects(selector: &Value, object: &Value) -> bool {
    !selector.is_null() && has_labels(&selector["matchLabels"], object) && matches_expressions(selector, object)
}

/// A node selector. An absent one admits every node.
fn matches_terms(selector: &Value, node: &Value) -> bool {
    let matches = |term: &Value| {
        matches_expressions(term, node) && items(&term["matchFields"]).iter().all(|it| meets(it, Some(name(node))))
    };
    selector.is_null() || items(&selector["nodeSelectorTerms"]).iter().any(matches)
}

fn has_labels(labels: &Value, object: &Value) -> bool {
    labels.as_object().into_iter().flatten().all(|(key, value)| label(object, key) == value.as_str())
}

fn matches_expressions(selector: &Value, object: &Value) -> bool {
    items(&selector["matchExpressions"]).iter().all(|it| meets(it, label(object, text(&it["key"]))))
}

fn meets(requirement: &Value, value: Option<&str>) -> bool {
    let is_listed = value.is_some_and(|value| items(&requirement["values"]).iter().any(|listed| listed == value));
    let numbers = || Some((value?.parse::<i64>().ok()?, text(&requirement["values"][0]).parse::<i64>().ok()?));
    match text(&requirement["operator"]) {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
        "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
        _ => false,
    }
}
