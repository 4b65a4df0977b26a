//! Self-managed Amazon Linux 2, and Ubuntu: a cloud-config whose scripts read their settings from files.

use drover_crds::AmiFamily;
use serde_json::{Map, Value};

use super::{UserData, yaml};
use crate::stack::passes_on_eksctls_labels;

const SCRIPTS: &str = "/var/lib/cloud/scripts/eksctl/";

/// What eksctl wrote by itself, in the years when it configured the whole kubelet.
const OWN_KUBELET_FIELDS: [&str; 9] = [
    "address",
    "apiVersion",
    "authentication",
    "authorization",
    "cgroupDriver",
    "clusterDomain",
    "kind",
    "kubeReserved",
    "serverTLSBootstrap",
];

pub fn read(text: &str) -> Option<UserData> {
    let config = yaml(text)?;
    let files = config["write_files"].as_array().map(Vec::as_slice).unwrap_or_default();
    let file = |path: &str| files.iter().find(|file| file["path"] == path)?["content"].as_str();
    let mut read = UserData { family: Some(AmiFamily::AmazonLinux2), ..UserData::default() };

    if let Some(Value::Object(whole)) = file("/etc/eksctl/kubelet.yaml").and_then(yaml) {
        read.take_kubelet_config(without_own_fields(whole));
    }
    if let Some(extra) = file("/etc/eksctl/kubelet-extra.json") {
        read.take_kubelet_config(serde_json::from_str(extra).ok()?);
    }
    for (name, value) in file("/etc/eksctl/kubelet.env").unwrap_or_default().lines().filter_map(|it| it.split_once('='))
    {
        match name {
            "NODE_LABELS" => read.take_labels(value),
            "NODE_TAINTS" => read.take_taints(value),
            "MAX_PODS" => read.boot.max_pods_per_node = value.parse().ok(),
            "CLUSTER_DNS" => read.boot.cluster_dns = Some(value.into()),
            _ => {}
        }
    }

    for command in config["runcmd"].as_array()? {
        match command.as_array()?.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?[..] {
            ["/bin/bash", "-c", command] => read.boot.pre_bootstrap_commands.push(command.into()),
            [script] => match script.strip_prefix(SCRIPTS)? {
                "bootstrap.helper.sh" => {}
                name if name.starts_with("bootstrap.") => {
                    read.labels_lifecycle = true;
                    read.family =
                        Some(if name.contains("ubuntu") { AmiFamily::Ubuntu2204 } else { AmiFamily::AmazonLinux2 });
                }
                _ => {}
            },
            _ => return None,
        }
    }
    if !read.labels_lifecycle {
        let command = read.boot.pre_bootstrap_commands.pop()?;
        read.labels_lifecycle = passes_on_eksctls_labels(&command);
        read.boot.override_bootstrap_command = Some(command);
    }
    Some(read)
}

fn without_own_fields(mut config: Map<String, Value>) -> Map<String, Value> {
    config.retain(|name, _| !OWN_KUBELET_FIELDS.contains(&name.as_str()));
    if let Some(Value::Object(gates)) = config.get_mut("featureGates") {
        gates.remove("RotateKubeletServerCertificate");
        if gates.is_empty() {
            config.remove("featureGates");
        }
    }
    config
}
