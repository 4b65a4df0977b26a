//! A tenant's NodeGroups, each by itself. `group::facts::tenancy` adds up their sizes.

use drover_crds::{NodeGroupSpec, TaintEffect, Tenant};
use serde_json::json;

use super::fields::{self, GROUP_FIELDS};
use super::{refusal, unlisted};
use crate::iam::arn::Key;
use crate::report::Report;

/// `blocked` are the cluster's blocked releases.
pub fn check_group(tenant: &Tenant, spec: &NodeGroupSpec, blocked: &[String]) -> Result<(), Report> {
    fields::check(tenant, GROUP_FIELDS, "", &json!(spec))?;
    check_image(tenant, spec, blocked)?;
    check_role(tenant, spec)?;
    check_instance_types(tenant, spec)?;
    check_keys(tenant, spec)
}

fn check_image(tenant: &Tenant, spec: &NodeGroupSpec, blocked: &[String]) -> Result<(), Report> {
    if spec.custom_ami().is_some() {
        return Err(refusal(tenant, "spec.ami", "is not allowed for a tenant; remove it"));
    }
    if spec.release_version.as_ref().is_some_and(|release| blocked.contains(release)) {
        return Err(refusal(tenant, "spec.releaseVersion", "is in the cluster's spec.releases.blocked; pin another"));
    }
    Ok(())
}

/// A profile is refused later unless it holds the role that is named beside it.
fn check_role(tenant: &Tenant, spec: &NodeGroupSpec) -> Result<(), Report> {
    let is_listed = |role| tenant.node_roles.iter().any(|listed| Key::of_principal(listed) == Key::of_principal(role));
    match (spec.role_arn(), spec.profile_arn()) {
        (Some(role), _) if !is_listed(role) => {
            Err(unlisted(tenant, "spec.iam.instanceRoleARN", role, "nodeRoles", &tenant.node_roles))
        }
        // With a supplied role, leaving it out lets every pod sign in as a node.
        (Some(_), _) if spec.instance.disable_pod_imds.is_none() => {
            Err(refusal(tenant, "spec.disablePodIMDS", "must be true beside one of the tenant's nodeRoles; set it"))
        }
        (None, Some(_)) => Err(refusal(
            tenant,
            "spec.iam.instanceProfileARN",
            "needs one of the tenant's nodeRoles beside it; set spec.iam.instanceRoleARN, or remove it",
        )),
        _ => Ok(()),
    }
}

fn check_instance_types(tenant: &Tenant, spec: &NodeGroupSpec) -> Result<(), Report> {
    let mut types = spec.named_instance_types();
    if types.is_empty() {
        types.push(NodeGroupSpec::DEFAULT_INSTANCE_TYPE.into());
    }
    let Some(other) = types.iter().find(|type_| !tenant.instance_types.iter().any(|pattern| fits(pattern, type_)))
    else {
        return Ok(());
    };
    let field = if spec.purchase.instance_types.contains(other) {
        "spec.instanceTypes"
    } else if spec.purchase.instances_distribution.as_ref().is_some_and(|mix| mix.instance_types.contains(other)) {
        "spec.instancesDistribution.instanceTypes"
    } else {
        "spec.instanceType"
    };
    Err(unlisted(tenant, field, other, "instanceTypes", &tenant.instance_types))
}

/// Others' pods must not be drawn to the nodes by a label, nor land on them by chance. IAM policies may go by tags.
fn check_keys(tenant: &Tenant, spec: &NodeGroupSpec) -> Result<(), Report> {
    let prefix = format!("{}/", tenant.namespace);
    for (field, entries) in [("spec.labels", &spec.labels), ("spec.tags", &spec.instance.tags)] {
        if let Some(key) = entries.keys().find(|key| !key.starts_with(&prefix)) {
            return Err(refusal(
                tenant,
                field,
                &format!("has the key {key:?}; begin it with the tenant's prefix, {prefix}"),
            ));
        }
    }
    if !spec.taints.iter().any(|it| it.key.starts_with(&prefix) && it.effect != TaintEffect::PreferNoSchedule) {
        let problem = format!(
            "needs one of the tenant's own; add {{key: {prefix}dedicated, effect: NoSchedule}}, and have its pods tolerate that"
        );
        return Err(refusal(tenant, "spec.taints", &problem));
    }
    Ok(())
}

/// In the pattern, `*` stands for any text.
fn fits(pattern: &str, name: &str) -> bool {
    let parts: Vec<_> = pattern.split('*').map(regex_lite::escape).collect();
    regex_lite::Regex::new(&format!("^{}$", parts.join(".*"))).is_ok_and(|pattern| pattern.is_match(name))
}
