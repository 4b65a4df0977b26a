//! User data for Amazon Linux 2023, which nodeadm reads.

use serde_json::json;

use super::labels::kubelet_may_set;
use super::{GroupId, Settings};
use crate::cluster::Cluster;

const BOUNDARY: &str = "DROVER-BOUNDARY";

pub fn user_data(cluster: &Cluster, id: &GroupId, settings: &Settings) -> String {
    let own = id.labels();
    let labels = own.iter().chain(&settings.labels).filter(|(key, _)| kubelet_may_set(key));
    let labels: Vec<_> = labels.map(|(key, value)| format!("{key}={value}")).collect();
    let mut flags = vec![format!("--node-labels={}", labels.join(","))];
    if !settings.taints.is_empty() {
        let taints =
            settings.taints.iter().map(|taint| format!("{}={}:{}", taint.key, taint.value, taint.effect.as_str()));
        flags.push(format!("--register-with-taints={}", taints.collect::<Vec<_>>().join(",")));
    }
    // Each value is written as JSON, which is YAML that no text can break out of.
    format!(
        r#"MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="{BOUNDARY}"

--{BOUNDARY}
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster:
    name: {}
    apiServerEndpoint: {}
    certificateAuthority: {}
    cidr: {}
  kubelet:
    flags: {}

--{BOUNDARY}--
"#,
        json!(cluster.name),
        json!(cluster.endpoint),
        json!(cluster.certificate_authority),
        json!(cluster.service_cidr),
        json!(flags),
    )
}
