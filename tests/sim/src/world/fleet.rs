//! Groups and clusters of any number and size, which no promise is judged on.

use drover_crds::condition::READY;
use serde_json::{Value, json};

use super::state::World;
use super::user::create_or_patch;
use super::write::Server;
use crate::api_server::{ApiServer, Path};

impl World {
    /// Returns its name.
    pub fn add_neighbour(&mut self) -> String {
        let (name, now) = (format!("fleet{}", self.neighbours.len()), self.now);
        let mut server = ApiServer::default();
        let aws_auth = json!({"apiVersion": "v1", "kind": "ConfigMap"});
        server.put(Path::new("configmaps", "kube-system", "aws-auth"), &aws_auth, now);
        self.neighbours.push(server);
        let spec = json!({"region": "eu-west-1", "allowedNamespaces": ["platform"]});
        let cluster = json!({"apiVersion": "eks.drover.dev/v1alpha1", "kind": "WorkloadCluster", "spec": spec});
        create_or_patch(self.server_mut(Server::Management), Path::new("workloadclusters", "", &name), cluster, now);
        name
    }

    pub fn apply_group(&mut self, name: &str, spec: &Value) {
        let group = json!({"apiVersion": "eks.drover.dev/v1alpha1", "kind": "NodeGroup", "spec": spec});
        create_or_patch(&mut self.management, Path::new("nodegroups", "platform", name), group, self.now);
    }

    /// The status of a group that is not Ready, if there is one.
    pub fn unready_group(&self) -> Option<&Value> {
        let is_ready = |group: &Value| {
            let mut conditions = group["status"]["conditions"].as_array().into_iter().flatten();
            group["status"]["observedGeneration"] == group["metadata"]["generation"]
                && conditions.any(|condition| condition["type"] == READY && condition["status"] == "True")
        };
        self.management.all("nodegroups").find(|(_, group)| !is_ready(group)).map(|(_, group)| &group["status"])
    }
}
