//! EKS's own edits of aws-auth, for the roles of managed groups and Fargate profiles.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::authenticator::{Entry, Section};
use crate::aws::arn;
use crate::aws::eks::{FargateProfile, HealthIssue, NodeGroup, NodeGroupStatus};
use crate::kubernetes::{Rest, has_code, string_map};
use crate::workload::Workload;
use crate::world::World;
use crate::{AccessEntry, Grant};

const EKS_MANAGER: &str = "vpcLambda";
const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";

#[derive(Debug, thiserror::Error)]
#[error("The aws-auth ConfigMap in your cluster is invalid.")]
struct InvalidAwsAuth;

/// Maps the role of each new managed group, unmaps that of each deleted one, and reports those that went missing.
pub async fn manage_node_roles(world: &World, workload: &Workload) {
    loop {
        tokio::time::sleep(world.options.timings.beat / 2).await;
        check_health(world, workload);
        if let Err(error) = map_fargate_roles(world, workload).await {
            tracing::debug!("EKS could not map a Fargate role, and will try again: {error:#}");
        }
        let due = world
            .cloud()
            .node_groups
            .iter()
            .find(|group| is_due(group, workload))
            .map(|group| (group.arn.clone(), group.access_entry(), group.is_mapped));
        let Some((group_arn, grant, was_mapped)) = due else { continue };
        let role_arn = grant.principal_arn.clone();
        let outcome = if was_mapped {
            let keeps_it = |other: &NodeGroup| {
                other.arn != group_arn && other.spec.cluster == workload.name && other.spec.role_arn == role_arn
            };
            let is_shared = world.cloud().node_groups.iter().any(keeps_it);
            edit_roles(workload, EKS_MANAGER, |entries| {
                entries.retain(|entry| is_shared || !is_node_entry(entry, &role_arn));
            })
            .await
        } else {
            map_role(world, workload, grant).await
        };
        let mut cloud = world.cloud();
        let Some(group) = cloud.node_groups.iter_mut().find(|group| group.arn == group_arn) else { continue };
        match outcome {
            Ok(()) => group.is_mapped = !was_mapped,
            Err(error) if error.is::<InvalidAwsAuth>() => {
                let status = if was_mapped { NodeGroupStatus::DeleteFailed } else { NodeGroupStatus::CreateFailed };
                group.enter(status, Some(HealthIssue { code: "AccessDenied", message: error.to_string() }));
            }
            Err(error) => tracing::warn!("EKS could not edit aws-auth, and will try again: {error:#}"),
        }
    }
}

pub async fn create_fargate_profile(world: &World, workload: &Workload, name: &str, role_arn: &str) -> Result<()> {
    world.cloud().add_fargate_profile(&workload.scope, &workload.name, name, role_arn)?;
    map_fargate_roles(world, workload).await
}

async fn map_fargate_roles(world: &World, workload: &Workload) -> Result<()> {
    let is_due = |profile: &FargateProfile| profile.cluster == workload.name && !profile.is_mapped;
    loop {
        let due = world.cloud().fargate_profiles.iter().find(|profile| is_due(profile)).map(|it| it.role_arn.clone());
        let Some(role_arn) = due else { return Ok(()) };
        map_role(world, workload, AccessEntry::of_type(&role_arn, "FARGATE_LINUX")).await?;
        for profile in world.cloud().fargate_profiles.iter_mut().filter(|it| is_due(it) && it.role_arn == role_arn) {
            profile.is_mapped = true;
        }
    }
}

fn is_due(group: &NodeGroup, workload: &Workload) -> bool {
    group.spec.cluster == workload.name
        && match group.status {
            NodeGroupStatus::Creating => !group.is_mapped,
            NodeGroupStatus::Deleting => group.is_mapped && group.scaling_group.is_none(),
            _ => false,
        }
}

/// Where only aws-auth counts, a role with a path must be there in both spellings.
fn check_health(world: &World, workload: &Workload) {
    let (mode, mappings) = (workload.cluster.auth_mode(), workload.aws_auth.mappings());
    let is_served = |group: &&mut NodeGroup| group.spec.cluster == workload.name && group.is_mapped;
    for group in world.cloud().node_groups.iter_mut().filter(is_served) {
        let role_arn = &group.spec.role_arn;
        let is_mapped = if mode.reads_access_entries() {
            let history = workload.cluster.access.lock();
            Grant::of(mode, history.destined(role_arn, Timestamp::now()), &mappings, role_arn).is_some()
        } else {
            spellings(role_arn).iter().all(|arn| mappings.entry_for(arn).is_some())
        };
        group.is_locked_out = !is_mapped;
    }
}

async fn map_role(world: &World, workload: &Workload, grant: AccessEntry) -> Result<()> {
    let (role_arn, identity) = (&grant.principal_arn.clone(), grant.identity());
    world.cloud().ensure_entry(&workload.cluster, grant);
    edit_roles(workload, EKS_MANAGER, |entries| {
        for arn in spellings(role_arn) {
            if !entries.iter().any(|entry| entry.principal() == arn && entry.identity().username == identity.username) {
                let value = json!({"groups": identity.groups, "rolearn": arn, "username": identity.username});
                entries.push(Entry { section: Section::Roles, value });
            }
        }
    })
    .await
}

/// Adds an entry as another tool does, without a look at those that are there.
pub async fn append_role(workload: &Workload, manager: &str, grant: &AccessEntry) -> Result<()> {
    let role_arn = arn::canonical(&grant.principal_arn);
    let value = json!({"groups": grant.groups, "rolearn": role_arn, "username": grant.username});
    edit_roles(workload, manager, |entries| entries.push(Entry { section: Section::Roles, value: value.clone() })).await
}

fn spellings(role_arn: &str) -> [String; 2] {
    [role_arn.to_owned(), arn::canonical(role_arn)]
}

/// Whoever wrote it: EKS does not know that others use the role too.
fn is_node_entry(entry: &Entry, role_arn: &str) -> bool {
    arn::canonical(entry.principal()) == arn::canonical(role_arn) && entry.identity().is_ec2_node()
}

/// Rewrites `mapRoles`, without its comments, by an update under the resource version.
async fn edit_roles(workload: &Workload, manager: &str, edit: impl Fn(&mut Vec<Entry>)) -> Result<()> {
    let server = &workload.server;
    let rest = if manager == EKS_MANAGER { server.rest.clone() } else { Rest::new(server.admin.clone()) };
    while workload.cluster.auth_mode().reads_aws_auth() {
        let existing = rest.get(&format!("{CONFIG_MAPS}/aws-auth")).await?;
        let mut object = existing.clone().unwrap_or_else(|| json!({"metadata": {"name": "aws-auth"}}));
        let data = string_map(&object["data"]);
        let values =
            Section::Roles.parse(&data).filter(|_| Section::Users.parse(&data).is_some()).ok_or(InvalidAwsAuth)?;
        let before: Vec<_> = values.into_iter().map(|value| Entry { section: Section::Roles, value }).collect();
        let mut after = before.clone();
        edit(&mut after);
        if after == before {
            break;
        }
        let values: Value = after.into_iter().map(|entry| entry.value).collect();
        object["data"][Section::Roles.key()] = serde_norway::to_string(&values)?.into();
        let written = match existing {
            Some(_) => rest.replace(&format!("{CONFIG_MAPS}/aws-auth?fieldManager={manager}"), &object).await,
            None => rest.create(&format!("{CONFIG_MAPS}?fieldManager={manager}"), &object).await,
        };
        if !written.as_ref().is_err_and(|error| has_code(error, 409)) {
            written.context("writing aws-auth")?;
            break;
        }
    }
    workload.catch_up().await
}
