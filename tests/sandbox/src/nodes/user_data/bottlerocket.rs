//! Bottlerocket, whose user data is settings in TOML.

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::bootstrap_script::GUESSED_DNS;
use super::{Bootstrap, merge};
use crate::aws::ec2::Launch;
use crate::kubernetes::text;

/// Any other setting stops the boot.
const SECTIONS: [&str; 21] = [
    "autoscaling",
    "aws",
    "boot",
    "bootstrap-commands",
    "bootstrap-containers",
    "cloudformation",
    "container-registry",
    "container-runtime",
    "container-runtime-plugins",
    "dns",
    "host-containers",
    "kernel",
    "kubelet-device-plugins",
    "kubernetes",
    "metrics",
    "motd",
    "network",
    "ntp",
    "oci-defaults",
    "pki",
    "updates",
];

/// The user's keys win over EKS's.
pub fn read(launch: &Launch) -> Result<Bootstrap> {
    let mut document = json!({});
    for source in [launch.eks_user_data.as_deref().unwrap_or_default(), std::str::from_utf8(&launch.user_data)?] {
        merge(&mut document, toml::from_str(source).context("Error parsing TOML user data")?);
    }
    let settings = document["settings"].take();
    let mut sections = settings.as_object().context("TOML data did not contain 'settings' section")?.keys();
    if let Some(unknown) = sections.find(|name| !SECTIONS.contains(&name.as_str())) {
        bail!("Error deserializing settings: unknown field `{unknown}`");
    }
    let kubernetes = &settings["kubernetes"];
    let required = |key: &str| {
        kubernetes[key].as_str().map(String::from).with_context(|| format!("settings.kubernetes.{key} is not set"))
    };
    let dns = match &kubernetes["cluster-dns-ip"] {
        Value::Null => json!([GUESSED_DNS]),
        Value::String(address) => json!([address]),
        list => list.clone(),
    };
    let mut kubelet_config = json!({"clusterDNS": dns});
    if !kubernetes["max-pods"].is_null() {
        kubelet_config["maxPods"] = kubernetes["max-pods"].clone();
    }
    Ok(Bootstrap {
        cluster_name: required("cluster-name")?,
        endpoint: required("api-server")?,
        certificate_authority: required("cluster-certificate")?,
        service_cidr: None,
        is_ipv6: text(&dns[0]).contains(':'),
        kubelet_flags: vec![
            format!("--node-labels={}", pairs(&kubernetes["node-labels"], false)?),
            format!("--register-with-taints={}", pairs(&kubernetes["node-taints"], true)?),
        ],
        kubelet_config,
        settings,
    })
}

/// An unquoted key with a dot makes a table, and so fails here.
fn pairs(table: &Value, takes_lists: bool) -> Result<String> {
    let mut pairs = Vec::new();
    for (key, value) in table.as_object().into_iter().flatten() {
        let values = value.as_array().filter(|_| takes_lists).map_or(std::slice::from_ref(value), Vec::as_slice);
        for value in values {
            let value = value.as_str().filter(|value| !value.contains(','));
            pairs.push(format!("{key}={}", value.with_context(|| format!("Error deserializing the value of {key}"))?));
        }
    }
    Ok(pairs.join(","))
}
