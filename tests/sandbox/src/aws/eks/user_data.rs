//! The user data that EKS writes for a managed group.

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use super::Cluster;
use crate::aws::Tags;
use crate::aws::ec2::Family;
use crate::kubernetes::Taint;

pub const NODE_CONFIG_VERSION: &str = "node.eks.aws/v1alpha1";
pub const BOOTSTRAP_SCRIPT: &str = "/etc/eks/bootstrap.sh";
pub const WINDOWS_SCRIPT: &str = r"C:\Program Files\Amazon\EKS\Start-EKSBootstrap.ps1";

/// What EKS has the nodes of a managed group register with.
pub struct Registration {
    pub labels: Tags,
    pub taints: Vec<Taint>,
    pub max_pods: Option<u64>,
}

impl Registration {
    pub fn flags(&self) -> Vec<String> {
        let labels: Vec<_> = self.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let taints: Vec<_> = self.taints.iter().map(ToString::to_string).collect();
        let taints = (!taints.is_empty()).then(|| format!("--register-with-taints={}", taints.join(",")));
        std::iter::once(format!("--node-labels={}", labels.join(","))).chain(taints).collect()
    }

    /// The flags on one line, with the limit on pods.
    pub fn command_line(&self) -> String {
        let limit = self.max_pods.map(|pods| format!("--max-pods={pods}"));
        self.flags().into_iter().chain(limit).collect::<Vec<_>>().join(" ")
    }
}

/// What EKS merges with a managed group's own user data. `authority` is the bundle that nodes will trust.
pub fn user_data_of_eks(family: Family, cluster: &Cluster, authority: &str, registration: &Registration) -> String {
    match family {
        Family::AmazonLinux2023 => node_config(cluster, authority, &registration.flags(), registration.max_pods),
        Family::AmazonLinux2 | Family::Ubuntu => shell_script(cluster, authority, registration),
        Family::Bottlerocket => bottlerocket_settings(cluster, authority, registration),
        Family::Windows => powershell_script(cluster, authority, registration),
    }
}

/// Whether EKS can merge its own with this user data.
pub fn check_mergeable(family: Family, user_data: &[u8]) -> Result<()> {
    match family {
        _ if user_data.is_empty() => {}
        Family::Bottlerocket => check_mergeable_toml(&String::from_utf8_lossy(user_data))?,
        Family::Windows => {
            let is_block = user_data.trim_ascii().starts_with(b"<powershell>");
            ensure!(is_block, "User data was not a PowerShell block.");
        }
        _ => {
            let is_mime = mailparse::parse_mail(user_data).is_ok_and(|mail| !mail.subparts.is_empty());
            ensure!(is_mime, "User data was not in the MIME multipart format.");
        }
    }
    Ok(())
}

/// EKS's parser knows less of TOML than Bottlerocket's.
fn check_mergeable_toml(user_data: &str) -> Result<()> {
    let has_quoted_header = user_data.lines().any(|line| line.starts_with('[') && line.contains(['"', '\'']));
    let is_readable = toml::from_str::<Value>(user_data).is_ok() && !has_quoted_header && !user_data.contains("\\\"");
    ensure!(is_readable, "User data was not in a TOML format that EKS can merge.");
    Ok(())
}

/// A complete `NodeConfig`, as EKS writes for a managed group.
pub fn node_config(cluster: &Cluster, authority: &str, kubelet_flags: &[String], max_pods: Option<u64>) -> String {
    let details = json!({
        "name": cluster.name,
        "apiServerEndpoint": cluster.endpoint,
        "certificateAuthority": authority,
        "cidr": cluster.service_cidr(),
    });
    let config = max_pods.map_or(json!({}), |pods| json!({"maxPods": pods}));
    let spec = json!({"cluster": details, "kubelet": {"flags": kubelet_flags, "config": config}});
    json!({"apiVersion": NODE_CONFIG_VERSION, "kind": "NodeConfig", "spec": spec}).to_string()
}

fn shell_script(cluster: &Cluster, authority: &str, registration: &Registration) -> String {
    let Cluster { name, endpoint, .. } = cluster;
    let range = cluster.is_ipv6.then(|| format!(" --ip-family ipv6 --service-ipv6-cidr {}", cluster.service_cidr()));
    format!(
        "set -ex\n{BOOTSTRAP_SCRIPT} {name} --kubelet-extra-args '{}' --b64-cluster-ca {authority} \
         --apiserver-endpoint {endpoint} --dns-cluster-ip {} --use-max-pods false{}\n",
        registration.command_line(),
        cluster.dns_address(),
        range.unwrap_or_default(),
    )
}

/// Settings with which a node joins.
fn bottlerocket_settings(cluster: &Cluster, authority: &str, registration: &Registration) -> String {
    let mut taints = Map::new();
    for taint in &registration.taints {
        if let Value::Array(effects) = taints.entry(&taint.key).or_insert(json!([])) {
            effects.push(format!("{}:{}", taint.value, taint.effect).into());
        }
    }
    let mut kubernetes = json!({
        "cluster-name": cluster.name,
        "api-server": cluster.endpoint,
        "cluster-certificate": authority,
        "cluster-dns-ip": cluster.dns_address(),
        "node-labels": registration.labels,
        "node-taints": taints,
    });
    if let Some(pods) = registration.max_pods {
        kubernetes["max-pods"] = pods.into();
    }
    toml::to_string(&json!({"settings": {"kubernetes": kubernetes}})).unwrap_or_default()
}

fn powershell_script(cluster: &Cluster, authority: &str, registration: &Registration) -> String {
    let Cluster { name, endpoint, .. } = cluster;
    format!(
        "& '{WINDOWS_SCRIPT}' -EKSClusterName '{name}' -APIServerEndpoint '{endpoint}' -Base64ClusterCA \
         '{authority}' -DNSClusterIP '{}' -ServiceCIDR '{}' -KubeletExtraArgs '{}'",
        cluster.dns_address(),
        cluster.service_cidr(),
        registration.flags().join(" "),
    )
}
