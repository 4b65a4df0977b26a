//! The role or instance profile that a spec names.

use drover_crds::{NodeGroupSpec, Reason};

use super::Lookups;
use crate::access::Arn;
use crate::cluster::Cluster;
use crate::iam;
use crate::report::Report;

pub(super) fn supplied(spec: &NodeGroupSpec, cluster: &Cluster, lookups: &Lookups) -> Result<Option<Arn>, Report> {
    let field = if spec.role_arn().is_some() { "spec.iam.instanceRoleARN" } else { "spec.iam.instanceProfileARN" };
    match existing(spec, cluster, lookups)? {
        Some(role) if lookups.role_excludes_ec2 => Err(iam::not_for_nodes(role, field)),
        role => Ok(role),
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
