//! Amazon Linux 2023, where nodeadm reads `NodeConfig` documents from user data.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::boot::Bootstrap;
use crate::aws::ec2::Launch;
use crate::aws::eks::Cluster;
use crate::kubernetes::SERVICE_CIDR;

const API_VERSION: &str = "node.eks.aws/v1alpha1";
const MEDIA_TYPE: &str = "application/node.eks.aws";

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

/// A complete `NodeConfig`, as EKS writes for a managed group.
pub fn node_config(cluster: &Cluster, kubelet_flags: &[String]) -> String {
    let details = json!({
        "name": cluster.name,
        "apiServerEndpoint": cluster.endpoint,
        "certificateAuthority": cluster.certificate_authority,
        "cidr": SERVICE_CIDR,
    });
    let spec = json!({"cluster": details, "kubelet": {"flags": kubelet_flags}});
    json!({"apiVersion": API_VERSION, "kind": "NodeConfig", "spec": spec}).to_string()
}

/// Merges EKS's own document, if there is one, with the user's. Later values override, and flags accumulate.
pub fn read(launch: &Launch) -> Result<Bootstrap> {
    let documents: Vec<_> = launch.eks_user_data.iter().cloned().chain(documents(&launch.user_data)?).collect();
    ensure!(!documents.is_empty(), "could not find NodeConfig within UserData");
    let (mut cluster, mut kubelet) = (ClusterDetails::default(), KubeletOptions::default());
    for document in documents {
        let config: NodeConfig = serde_norway::from_str(&document).context("failed to decode NodeConfig")?;
        ensure!(config.api_version == API_VERSION && config.kind == "NodeConfig", "not a NodeConfig of {API_VERSION}");
        let later = config.spec.cluster;
        cluster = ClusterDetails {
            name: later.name.or(cluster.name),
            api_server_endpoint: later.api_server_endpoint.or(cluster.api_server_endpoint),
            certificate_authority: later.certificate_authority.or(cluster.certificate_authority),
            cidr: later.cidr.or(cluster.cidr),
        };
        kubelet.flags.extend(config.spec.kubelet.flags);
        kubelet.config.extend(config.spec.kubelet.config);
    }
    let missing = |field| format!("{field} is missing in cluster configuration");
    let max_pods = kubelet.config.get("maxPods").map(|value| value.as_u64().context("maxPods is not a number"));
    Ok(Bootstrap {
        cluster_name: cluster.name.with_context(|| missing("Name"))?,
        endpoint: cluster.api_server_endpoint.with_context(|| missing("Apiserver endpoint"))?,
        certificate_authority: cluster.certificate_authority.with_context(|| missing("Certificate authority"))?,
        service_cidr: cluster.cidr.with_context(|| missing("CIDR"))?,
        // nodeadm joins the flags without quoting them.
        kubelet_flags: kubelet.flags.join(" ").split_whitespace().map(Into::into).collect(),
        max_pods: max_pods.transpose()?,
    })
}

fn documents(user_data: &[u8]) -> Result<Vec<String>> {
    if user_data.is_empty() {
        return Ok(Vec::new());
    }
    let Some(mail) = mailparse::parse_mail(user_data).ok().filter(|mail| mail.ctype.mimetype == "multipart/mixed")
    else {
        return Ok(vec![String::from_utf8(user_data.to_vec())?]);
    };
    let boundary = mail.ctype.params.get("boundary").context("the MIME document has no boundary")?;
    let is_closed = String::from_utf8_lossy(user_data).lines().any(|line| line == format!("--{boundary}--"));
    ensure!(is_closed, "the MIME document lacks its closing boundary");
    let parts = mail.subparts.iter().filter(|part| part.ctype.mimetype == MEDIA_TYPE);
    parts.map(|part| Ok(String::from_utf8(part.get_body_raw()?)?)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n";
    const CLUSTER: &str = "cluster: {name: dev, apiServerEndpoint: e, certificateAuthority: c, cidr: s}";

    fn read_text(user_data: &str) -> Result<Bootstrap, String> {
        read(&Launch { user_data: user_data.into(), ..Launch::default() }).map_err(|error| format!("{error:#}"))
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
        assert_eq!((&*bootstrap.cluster_name, bootstrap.max_pods), ("prod", Some(9)));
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
        assert!(read_text("#!/bin/bash\n/etc/eks/bootstrap.sh dev").unwrap_err().contains("failed to decode"));
        assert!(read_text(&mime(&[CLUSTER], "")).unwrap_err().contains("closing boundary"));
    }
}
