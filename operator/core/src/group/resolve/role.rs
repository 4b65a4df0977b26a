//! The role or instance profile that a spec names.

use drover_crds::{NodeGroupSpec, Reason};

use super::Lookups;
use crate::access::Arn;
use crate::cluster::Cluster;
use crate::iam;
use crate::report::Report;

/// `in_use` is the role that the group's nodes have.
pub(super) fn supplied(
    spec: &NodeGroupSpec,
    cluster: &Cluster,
    lookups: &Lookups,
    in_use: Option<&Arn>,
) -> Result<Option<Arn>, Report> {
    let field = if spec.role_arn().is_some() { "spec.iam.instanceRoleARN" } else { "spec.iam.instanceProfileARN" };
    match (existing(spec, cluster, lookups)?, &lookups.role_made_for) {
        (Some(role), _) if lookups.role_excludes_ec2 => Err(iam::not_for_nodes(role, field)),
        // The operator may pass every role that it has made, so IAM would not stop this.
        (Some(role), Some(other)) if *other != cluster.name && in_use != Some(&role) => {
            let message = format!(
                "Drover made {role} for cluster {other}, which these nodes could then sign in to; remove {field}, or \
                 give another role there"
            );
            Err(Report::stalled(Reason::RoleNotForNodes, message))
        }
        (role, _) => Ok(role),
    }
}

fn existing(spec: &NodeGroupSpec, cluster: &Cluster, lookups: &Lookups) -> Result<Option<Arn>, Report> {
    let refuse = |field: &str, cause: String| {
        Report::stalled(Reason::RoleNotFound, format!("{cause}; correct spec.iam.{field}"))
    };
    // IAM looks things up by name, and would answer with a namesake in the wrong account.
    let exists = |field: &str, written: &str, found: Option<&Arn>| {
        let account = cluster.account();
        match (written.parse::<Arn>(), found) {
            (Err(error), _) => Err(refuse(field, error.to_string())),
            (Ok(arn), _) if arn.account() != account => {
                Err(refuse(field, format!("{arn} is not in the cluster's account, {account}")))
            }
            (Ok(arn), None) => Err(refuse(field, format!("{arn} does not exist"))),
            (Ok(_), Some(found)) => Ok(found.clone()),
        }
    };
    let role = spec.role_arn().map(|written| exists("instanceRoleARN", written, lookups.role.as_ref())).transpose()?;
    let Some(written) = spec.profile_arn() else { return Ok(role) };
    let profile = exists("instanceProfileARN", written, lookups.profile.as_ref().map(|profile| &profile.arn))?;
    match (lookups.profile.as_ref().and_then(|profile| profile.role.clone()), role) {
        (None, _) => Err(refuse("instanceProfileARN", format!("{profile} holds no role"))),
        (Some(held), Some(named)) if held.key() != named.key() => {
            Err(refuse("instanceRoleARN", format!("{profile} holds {held}, not {named}")))
        }
        (held, _) => Ok(held),
    }
}
