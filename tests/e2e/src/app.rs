use drover_sandbox::{CLEARS_TAINT, STORAGE_CLASS};
use serde_json::{Value, json};

use crate::merged;

pub(crate) const NAMESPACE: &str = "default";

/// A workload for [`Pods::install`](crate::Pods::install): a controller, and the objects that go with it.
#[derive(Clone)]
pub struct App {
    pub name: String,
    /// A Job and a DaemonSet have none.
    pub replicas: Option<usize>,
    controller: Value,
    companions: Vec<Value>,
}

impl App {
    pub fn deployment(name: &str, replicas: usize) -> Self {
        Self::new("apps/v1", "Deployment", name, Some(replicas), json!({}))
    }

    /// Each pod has a volume in the zone of its first node.
    pub fn stateful_set(name: &str, replicas: usize) -> Self {
        let claim = json!({
            "storageClassName": STORAGE_CLASS,
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
        });
        let claims = json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]});
        Self::new("apps/v1", "StatefulSet", name, Some(replicas), claims)
    }

    /// A DaemonSet in kube-system that removes a start-up taint.
    pub fn agent(name: &str, taint: &str) -> Self {
        let mut agent = Self::new("apps/v1", "DaemonSet", name, None, json!({}));
        agent.controller["metadata"]["namespace"] = "kube-system".into();
        agent.annotated(CLEARS_TAINT, taint).tolerating_everything()
    }

    /// A Job that outlasts any scenario, in pods that each complete after these seconds.
    pub fn job(name: &str, seconds: u32) -> Self {
        let spec = json!({"selector": null, "completions": 1000, "backoffLimit": 1000});
        let container = json!({"name": "app", "image": "app", "command": ["sleep", seconds.to_string()]});
        Self::new("batch/v1", "Job", name, None, spec)
            .with(json!({"restartPolicy": "Never", "containers": [container]}))
    }

    /// With these fields in its pods' spec.
    pub fn with(mut self, fields: Value) -> Self {
        let spec = &mut self.controller["spec"]["template"]["spec"];
        *spec = merged(spec.take(), fields);
        self
    }

    pub fn annotated(mut self, key: &str, value: &str) -> Self {
        self.controller["spec"]["template"]["metadata"]["annotations"][key] = value.into();
        self
    }

    pub fn tolerating_everything(self) -> Self {
        self.with(json!({"tolerations": [{"operator": "Exists"}]}))
    }

    /// Only on the nodes of this NodeGroup.
    pub fn on(self, group: &str) -> Self {
        self.with(json!({"nodeSelector": {"eks.drover.dev/nodegroup": group}}))
    }

    /// On the nodes of this NodeGroup whenever one will have it.
    pub fn preferring(self, group: &str) -> Self {
        let in_group = json!({"key": "eks.drover.dev/nodegroup", "operator": "In", "values": [group]});
        let preference = json!({"weight": 100, "preference": {"matchExpressions": [in_group]}});
        self.affinity("nodeAffinity", "preferred", &preference)
    }

    /// Never two on a node.
    pub fn apart(self) -> Self {
        let term = self.on_one_host();
        self.affinity("podAntiAffinity", "required", &term)
    }

    /// All on one node, if it can be done.
    pub fn together(self) -> Self {
        let preference = json!({"weight": 100, "podAffinityTerm": self.on_one_host()});
        self.affinity("podAffinity", "preferred", &preference)
    }

    /// No node may have two more than another.
    pub fn spread(self) -> Self {
        let constraint = merged(self.on_one_host(), json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}));
        self.with(json!({"topologySpreadConstraints": [constraint]}))
    }

    /// With a PodDisruptionBudget.
    pub fn keeping(mut self, min_available: usize) -> Self {
        let spec = json!({"minAvailable": min_available, "selector": {"matchLabels": {"app": self.name}}});
        self.companions.push(object("policy/v1", "PodDisruptionBudget", &self.name, &spec));
        self
    }

    /// With a Service of type LoadBalancer.
    pub fn balanced(mut self) -> Self {
        let spec = json!({"type": "LoadBalancer", "selector": {"app": self.name}, "ports": [{"port": 80}]});
        self.companions.push(object("v1", "Service", &self.name, &spec));
        self
    }

    pub(crate) fn objects(&self) -> Vec<Value> {
        self.companions.iter().chain([&self.controller]).cloned().collect()
    }

    fn new(api_version: &str, kind: &str, name: &str, replicas: Option<usize>, fields: Value) -> Self {
        let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod_spec()});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
        let controller = object(api_version, kind, name, &merged(spec, fields));
        Self { name: name.into(), replicas, controller, companions: Vec::new() }
    }

    fn on_one_host(&self) -> Value {
        json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": self.name}}})
    }

    fn affinity(mut self, kind: &str, strength: &str, term: &Value) -> Self {
        let field = format!("{strength}DuringSchedulingIgnoredDuringExecution");
        self.controller["spec"]["template"]["spec"]["affinity"][kind][field] = json!([term]);
        self
    }
}

pub(crate) fn object(api_version: &str, kind: &str, name: &str, spec: &Value) -> Value {
    let metadata = json!({"namespace": NAMESPACE, "name": name, "labels": {"app": name}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

pub(crate) fn pod_spec() -> Value {
    json!({"containers": [{"name": "app", "image": "app"}], "terminationGracePeriodSeconds": 1})
}
