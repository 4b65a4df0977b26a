//! The EBS CSI driver with the attach-detach controller: a volume lives in one zone, and on one node at a time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use crate::Timings;
use crate::aws::new_id;
use crate::kubernetes::objects::{ZONE, annotation, is_finished, is_ready, label, name, namespace, node_of, uid};
use crate::kubernetes::{Rest, Snapshot, items, text};

const DRIVER: &str = "ebs.csi.aws.com";
/// Every cluster with a scheduler has this StorageClass, whose volumes are made in the zone of their first pod.
pub const STORAGE_CLASS: &str = "gp3";

pub async fn create_storage_class(rest: &Rest) -> Result<()> {
    let class = json!({"metadata": {"name": STORAGE_CLASS}, "provisioner": DRIVER, "volumeBindingMode": "WaitForFirstConsumer"});
    rest.create("/apis/storage.k8s.io/v1/storageclasses", &class).await.map(drop)
}

/// The names that a Node's status gives to a pod's CSI volumes.
pub fn needed_by(cluster: &Snapshot, pod: &Value) -> Vec<String> {
    let sources = cluster.volumes_of(pod).map(|volume| &volume["spec"]["csi"]).filter(|csi| !csi.is_null());
    sources.map(|csi| format!("kubernetes.io/csi/{}^{}", text(&csi["driver"]), text(&csi["volumeHandle"]))).collect()
}

pub fn attached_to(node: &Value) -> impl Iterator<Item = &str> {
    items(&node["status"]["volumesAttached"]).iter().map(|volume| text(&volume["name"]))
}

#[derive(Default)]
pub struct Driver {
    /// By the volume's name in a Node's status.
    attachments: BTreeMap<String, Attachment>,
    /// What was last written to the status of each Node that has had a volume.
    reported: BTreeMap<String, Value>,
}

struct Attachment {
    node: String,
    last_used: Instant,
}

impl Driver {
    pub async fn step(&mut self, rest: &Rest, cluster: &Snapshot, timings: &Timings) -> Result<()> {
        self.attach(cluster);
        self.attachments.retain(|_, it| {
            cluster.node(&it.node).is_some() && it.last_used.elapsed() < timings.unmount + timings.detach
        });
        self.reported.retain(|node, _| cluster.node(node).is_some());
        self.report(rest, timings.unmount).await?;
        for claim in &cluster.claims {
            provision(rest, cluster, claim).await?;
        }
        Ok(())
    }

    fn attach(&mut self, cluster: &Snapshot) {
        let now = Instant::now();
        for pod in cluster.pods.iter().filter(|pod| !node_of(pod).is_empty() && !is_finished(pod)) {
            for volume in needed_by(cluster, pod) {
                let attachment =
                    self.attachments.entry(volume).or_insert(Attachment { node: node_of(pod).into(), last_used: now });
                if attachment.node == node_of(pod) {
                    attachment.last_used = now;
                }
            }
        }
        // A dead kubelet unmounts nothing.
        for attachment in self.attachments.values_mut() {
            if cluster.node(&attachment.node).is_some_and(|node| !is_ready(node)) {
                attachment.last_used = now;
            }
        }
    }

    async fn report(&mut self, rest: &Rest, unmount: Duration) -> Result<()> {
        for attachment in self.attachments.values() {
            self.reported.entry(attachment.node.clone()).or_default();
        }
        for (node, reported) in &mut self.reported {
            let here = || self.attachments.iter().filter(|(_, attachment)| attachment.node == *node);
            let attached: Value = here().map(|(volume, _)| json!({"name": volume, "devicePath": ""})).collect();
            let in_use: Vec<_> =
                here().filter(|(_, it)| it.last_used.elapsed() < unmount).map(|(volume, _)| volume).collect();
            let status = json!({"status": {"volumesAttached": attached, "volumesInUse": in_use}});
            if status != *reported {
                rest.patch(&format!("/api/v1/nodes/{node}/status"), &status).await?;
                *reported = status;
            }
        }
        Ok(())
    }
}

/// Makes a claim's volume once the scheduler has chosen a node. The controller manager binds the two.
async fn provision(rest: &Rest, cluster: &Snapshot, claim: &Value) -> Result<()> {
    let volume_name = format!("pvc-{}", uid(claim));
    let is_wanted = claim["spec"]["storageClassName"] == STORAGE_CLASS
        && cluster.volumes.iter().all(|volume| name(volume) != volume_name);
    let node = annotation(claim, "volume.kubernetes.io/selected-node").and_then(|node| cluster.node(node));
    if is_wanted && let Some(node) = node {
        let in_zone = json!({"key": ZONE, "operator": "In", "values": [label(node, ZONE)]});
        let spec = json!({
            "accessModes": claim["spec"]["accessModes"],
            "capacity": claim["spec"]["resources"]["requests"],
            "claimRef": {"namespace": namespace(claim), "name": name(claim), "uid": uid(claim)},
            "csi": {"driver": DRIVER, "volumeHandle": new_id("vol")},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [in_zone]}]}},
            "storageClassName": STORAGE_CLASS,
        });
        rest.create("/api/v1/persistentvolumes", &json!({"metadata": {"name": volume_name}, "spec": spec})).await?;
    }
    Ok(())
}
