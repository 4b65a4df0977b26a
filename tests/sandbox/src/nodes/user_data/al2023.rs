//! Amazon Linux 2023, where nodeadm reads `NodeConfig` documents from user data.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Bootstrap, Host, cloud_init, merge};
use crate::aws::ec2::Launch;
use crate::aws::eks::dns_address;
use crate::aws::eks::user_data::NODE_CONFIG_VERSION;

const MEDIA_TYPE: &str = "application/node.eks.aws";
const DROP_INS: &str = "/etc/eks/nodeadm.d/";
/// Where the kubelet's unit finds its flags.
const ENVIRONMENT: &str = "/etc/eks/kubelet/environment";
const FLAGS: &str = "NODEADM_KUBELET_ARGS=";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NodeConfig {
    api_version: String,
    kind: String,
    #[serde(default, rename = "metadata")]
    _metadata: Value,
    #[serde(default)]
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Spec {
    #[serde(rename = "containerd")]
    _containerd: Value,
    #[serde(rename = "instance")]
    _instance: Value,
    #[serde(rename = "featureGates")]
    _feature_gates: Value,
    cluster: ClusterDetails,
    kubelet: KubeletOptions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct ClusterDetails {
    name: Option<String>,
    api_server_endpoint: Option<String>,
    certificate_authority: Option<String>,
    cidr: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct KubeletOptions {
    flags: Vec<String>,
    config: Map<String, Value>,
}

/// nodeadm configures the kubelet before cloud-init runs scripts, and starts it afterwards. If they have left drop-ins,
/// it configures it again first, and what they have edited is lost.
pub fn run(host: &mut Host) -> Result<Bootstrap> {
    let launch = &host.instance.launch;
    let configured = read(launch, Vec::new());
    if let Ok(bootstrap) = &configured {
        host.disk.insert(ENVIRONMENT.into(), format!("{FLAGS}{}", bootstrap.kubelet_flags.join(" ")));
    }
    cloud_init::run(host);
    let configured = configured?;
    let drop_ins = host.disk.iter().filter(|(path, _)| path.starts_with(DROP_INS));
    let drop_ins: Vec<_> = drop_ins.map(|(_, text)| text.clone()).collect();
    if !drop_ins.is_empty() {
        return read(launch, drop_ins);
    }
    let flags = host.disk[ENVIRONMENT].lines().rev().find_map(|line| line.strip_prefix(FLAGS)).unwrap_or_default();
    Ok(Bootstrap { kubelet_flags: flags.split_whitespace().map(Into::into).collect(), ..configured })
}

/// Merges EKS's own document, if there is one, with the user's. Later values override, and flags accumulate.
fn read(launch: &Launch, drop_ins: Vec<String>) -> Result<Bootstrap> {
    let documents = launch.eks_user_data.iter().cloned().chain(documents(&launch.user_data)?);
    let documents: Vec<_> = documents.chain(drop_ins).collect();
    ensure!(!documents.is_empty(), "could not find NodeConfig within UserData");
    let (mut cluster, mut flags, mut config) = (ClusterDetails::default(), Vec::new(), json!({}));
    for document in documents {
        let part: NodeConfig = serde_norway::from_str(&document).context("failed to decode NodeConfig")?;
        ensure!(
            part.api_version == NODE_CONFIG_VERSION && part.kind == "NodeConfig",
            "not a NodeConfig of {NODE_CONFIG_VERSION}"
        );
        let later = part.spec.cluster;
        cluster = ClusterDetails {
            name: later.name.or(cluster.name),
            api_server_endpoint: later.api_server_endpoint.or(cluster.api_server_endpoint),
            certificate_authority: later.certificate_authority.or(cluster.certificate_authority),
            cidr: later.cidr.or(cluster.cidr),
        };
        flags.extend(part.spec.kubelet.flags);
        merge(&mut config, part.spec.kubelet.config.into());
    }
    let missing = |field| format!("{field} is missing in cluster configuration");
    let cluster_name = cluster.name.with_context(|| missing("Name"))?;
    let endpoint = cluster.api_server_endpoint.with_context(|| missing("Apiserver endpoint"))?;
    let certificate_authority = cluster.certificate_authority.with_context(|| missing("Certificate authority"))?;
    let cidr = cluster.cidr.with_context(|| missing("CIDR"))?;
    let mut kubelet_config = json!({"clusterDNS": [dns_address(&cidr)]});
    merge(&mut kubelet_config, config);
    Ok(Bootstrap {
        cluster_name,
        endpoint,
        certificate_authority,
        is_ipv6: cidr.contains(':'),
        service_cidr: Some(cidr),
        // nodeadm joins the flags without quoting them.
        kubelet_flags: flags.join(" ").split_whitespace().map(Into::into).collect(),
        kubelet_config,
        settings: Value::Null,
    })
}

fn documents(user_data: &[u8]) -> Result<Vec<String>> {
    let parts = cloud_init::parts(user_data)?.into_iter();
    Ok(parts.filter(|part| ["", MEDIA_TYPE].contains(&&*part.media_type)).map(|part| part.body).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n";
    const CLUSTER: &str = "cluster: {name: dev, apiServerEndpoint: e, certificateAuthority: c, cidr: s}";

    fn read_text(user_data: &str) -> Result<Bootstrap, String> {
        read(&Launch { user_data: user_data.into(), ..Launch::default() }, Vec::new())
            .map_err(|error| format!("{error:#}"))
    }

    fn mime(specs: &[&str], end: &str) -> String {
        let part = |spec| format!("--B\nContent-Type: {MEDIA_TYPE}\n\n{HEAD}spec: {{{spec}}}\n");
        let parts: String = specs.iter().map(part).collect();
        format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"B\"\n\n{parts}{end}")
    }

    #[test]
    fn later_parts_override_and_flags_accumulate() {
        let first = format!("{CLUSTER}, kubelet: {{flags: [--a=1], config: {{maxPods: 9}}}}");
        let bootstrap =
            read_text(&mime(&[&first, "cluster: {name: prod}, kubelet: {flags: ['--b=2 --c']}"], "--B--\n"));
        let bootstrap = bootstrap.unwrap();
        assert_eq!((&*bootstrap.cluster_name, &bootstrap.kubelet_config["maxPods"]), ("prod", &json!(9)));
        assert_eq!(bootstrap.kubelet_flags, ["--a=1", "--b=2", "--c"]);
    }

    #[test]
    fn a_bare_document_serves_if_it_is_complete() {
        assert_eq!(read_text(&format!("---\n{HEAD}spec: {{{CLUSTER}}}")).unwrap().cluster_name, "dev");
        assert!(
            read_text(&format!("{HEAD}spec: {{cluster: {{name: dev}}}}")).unwrap_err().contains("endpoint is missing")
        );
    }

    #[test]
    fn a_bootstrap_script_or_an_unclosed_document_does_not() {
        assert!(read_text("#!/bin/bash\n/etc/eks/bootstrap.sh dev").unwrap_err().contains("could not find"));
        assert!(read_text(&mime(&[CLUSTER], "")).unwrap_err().contains("closing boundary"));
    }
}
