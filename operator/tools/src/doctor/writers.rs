//! Tools that write aws-auth whole, and so take out the node roles that they do not know of.

use drover_core::group::diagnosis::Read;
use kube::core::ObjectMeta;

use super::{Facts, Outcome, failed, passed};

/// Each tool, with how its field managers' names begin, and the labels or annotations that it leaves.
const OWNERS: [(&str, &[&str], &[&str]); 5] = [
    ("Terraform", &["Terraform", "terraform", "HashiCorp"], &["terraform.io/module"]),
    ("Argo CD", &["argocd"], &["argocd.argoproj.io/instance", "argocd.argoproj.io/tracking-id"]),
    ("Flux", &["kustomize-controller", "helm-controller"], &["kustomize.toolkit.fluxcd.io/name"]),
    ("Helm", &[], &["meta.helm.sh/release-name"]),
    ("Pulumi", &["pulumi"], &[]),
];

pub(super) fn check(facts: &Facts) -> Read<Outcome> {
    if !facts.cluster.reads_aws_auth() {
        return Ok(passed("the cluster does not read aws-auth"));
    }
    let owners = facts.aws_auth.as_ref()?.as_ref().map(owners).unwrap_or_default().join(" and ");
    Ok(if owners.is_empty() {
        passed("no tool that overwrites aws-auth has left its mark on it")
    } else if facts.cluster.has_access_entries() {
        passed(format!("aws-auth is written by {owners}; Drover uses access entries here, unless it is told otherwise"))
    } else {
        failed(format!(
            "aws-auth is written by {owners}, which would keep taking Drover's node roles out; have it leave aws-auth \
             alone, or change the cluster's authentication mode to API_AND_CONFIG_MAP"
        ))
    })
}

fn owners(metadata: &ObjectMeta) -> Vec<&'static str> {
    let is_manager = |name: &&str| {
        metadata.managed_fields.iter().flatten().flat_map(|it| &it.manager).any(|manager| manager.starts_with(name))
    };
    let is_mark = |key: &&str| metadata.labels.iter().chain(&metadata.annotations).any(|all| all.contains_key(*key));
    let found =
        OWNERS.iter().filter(|(_, managers, marks)| managers.iter().any(is_manager) || marks.iter().any(is_mark));
    found.map(|(name, ..)| *name).collect()
}
