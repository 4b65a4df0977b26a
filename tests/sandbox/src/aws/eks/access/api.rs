//! The actions on access entries, their policies and tags, and the authentication mode.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::entry::POLICIES;
use super::{AccessEntry, Author, ModeUpdate, STANDARD, StoredEntry, policy_arn};
use crate::aws::eks::parameters::{CLUSTER, PAGING, named_cluster};
use crate::aws::eks::{Cluster, in_use, not_found};
use crate::aws::error::require;
use crate::aws::{AwsError, Cloud, Fields, Request, Result, Scope, epoch, new_uuid};
use crate::{AuthMode, aws};

pub const PRINCIPAL: &str = "principalArn";
pub const GROUPS: &str = "kubernetesGroups";
pub const TOKEN: &str = "clientRequestToken";

fn author(request: &Request) -> Author {
    Author::of(request.cause, request.caller.as_ref().map(|caller| caller.principal_arn.clone()))
}

fn change(
    cloud: &Cloud,
    request: &Request,
    change: impl FnOnce(AccessEntry) -> Result<AccessEntry>,
) -> Result<StoredEntry> {
    let principal = request.fields().required(PRINCIPAL)?;
    cloud.change_entry(named_cluster(cloud, request)?, &principal, author(request), change)
}

pub fn create(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (input, cluster) = (request.fields(), named_cluster(cloud, request)?);
    let (principal, token) = (input.required(PRINCIPAL)?, input.text(TOKEN)?);
    if let Some(stored) = cluster.entry(&principal).ok().filter(|it| token.is_some() && it.token == token) {
        return Ok(describe_stored(request, &stored));
    }
    let entry = AccessEntry::of_type(&principal, input.text("type")?.as_deref().unwrap_or(STANDARD));
    let entry = AccessEntry { tags: input.map("tags")?, ..entry.named(input.text("username")?, input.texts(GROUPS)?)? };
    Ok(describe_stored(request, &cloud.create_entry(cluster, entry, token, author(request))?))
}

pub fn describe(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    Ok(describe_stored(request, &named_cluster(cloud, request)?.entry(&request.fields().required(PRINCIPAL)?)?))
}

pub fn list(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (input, cluster) = (request.fields(), named_cluster(cloud, request)?);
    cluster.require_entries()?;
    let policy = input.text("associatedPolicyArn")?.map(|arn| policy_name(&request.scope, &arn)).transpose()?;
    let history = cluster.access.lock();
    let entries = history.all_stored().map(|stored| &stored.entry);
    let entries = entries.filter(|entry| policy.as_ref().is_none_or(|name| entry.policies.contains_key(name)));
    let (page, next) = cloud.page(&PAGING, input, entries.map(|it| (it.principal_arn.clone(), &it.principal_arn)))?;
    Ok(json!({"accessEntries": page, "nextToken": next}))
}

pub fn update(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let input = request.fields();
    let stored = change(cloud, request, |entry| entry.named(input.text("username")?, input.texts(GROUPS)?))?;
    Ok(describe_stored(request, &stored))
}

pub fn delete(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    cloud.delete_entry(named_cluster(cloud, request)?, &request.fields().required(PRINCIPAL)?, author(request))?;
    Ok(json!({}))
}

fn describe_stored(request: &Request, stored: &StoredEntry) -> Value {
    let entry = &stored.entry;
    json!({"accessEntry": {
        CLUSTER: request.input[CLUSTER],
        PRINCIPAL: entry.principal_arn,
        "accessEntryArn": stored.arn,
        "type": entry.kind,
        "username": entry.username,
        GROUPS: entry.groups,
        "tags": entry.tags,
        "createdAt": epoch(stored.created),
        "modifiedAt": epoch(stored.modified),
    }})
}

/// Reads a policy's ARN and scope under these keys, as the name and the namespaces.
pub(in crate::aws) fn parse_policy(scope: &Scope, input: Fields, keys: [&str; 4]) -> Result<(String, Vec<String>)> {
    let [arn, access_scope, kind, namespaces] = keys;
    let access_scope = input.object(access_scope, &[kind, namespaces])?;
    access_scope.choice(kind, &["cluster", "namespace"])?;
    let namespaces = access_scope.texts(namespaces)?;
    require!(
        (access_scope.required(kind)? == "cluster") == namespaces.is_empty(),
        "A scope of type cluster takes no namespaces, and one of type namespace needs at least one."
    );
    Ok((policy_name(scope, &input.required(arn)?)?, namespaces))
}

fn policy_name(scope: &Scope, arn: &str) -> Result<String> {
    let name = POLICIES.into_iter().find(|name| policy_arn(scope.partition(), name) == arn);
    name.map(Into::into).ok_or_else(|| not_found(format!("The specified policyArn could not be found: {arn}")))
}

pub fn associate(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let keys = ["policyArn", "accessScope", "type", "namespaces"];
    let (name, namespaces) = parse_policy(&request.scope, request.fields(), keys)?;
    let stored = change(cloud, request, |mut entry| {
        entry.policies.insert(name.clone(), namespaces);
        Ok(entry)
    })?;
    let policy = describe_association(named_cluster(cloud, request)?, &stored, &name);
    Ok(json!({CLUSTER: request.input[CLUSTER], PRINCIPAL: request.input[PRINCIPAL], "associatedAccessPolicy": policy}))
}

pub fn disassociate(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let name = policy_name(&request.scope, &request.fields().required("policyArn")?)?;
    change(cloud, request, |mut entry| match entry.policies.remove(&name) {
        Some(_) => Ok(entry),
        None => Err(not_found(format!("The policy {name} is not associated with the access entry."))),
    })?;
    Ok(json!({}))
}

pub fn list_associated(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (input, cluster) = (request.fields(), named_cluster(cloud, request)?);
    let stored = cluster.entry(&input.required(PRINCIPAL)?)?;
    let policies =
        stored.entry.policies.keys().map(|name| (name.clone(), describe_association(cluster, &stored, name)));
    let (page, next) = cloud.page(&PAGING, input, policies)?;
    Ok(json!({
        CLUSTER: cluster.name,
        PRINCIPAL: stored.entry.principal_arn,
        "associatedAccessPolicies": page,
        "nextToken": next,
    }))
}

fn describe_association(cluster: &Cluster, stored: &StoredEntry, name: &str) -> Value {
    let (namespaces, history) = (&stored.entry.policies[name], cluster.access.lock());
    let since = |holds: &dyn Fn(&Vec<String>) -> bool| {
        let changes = history.changes_of(&stored.entry.principal_arn).iter().rev();
        let unbroken =
            changes.take_while(|it| it.after.as_ref().and_then(|it| it.entry.policies.get(name)).is_some_and(holds));
        epoch(unbroken.last().map_or(stored.created, |change| change.time))
    };
    json!({
        "policyArn": policy_arn(cluster.scope.partition(), name),
        "accessScope": {"type": if namespaces.is_empty() { "cluster" } else { "namespace" }, "namespaces": namespaces},
        "associatedAt": since(&|_| true),
        "modifiedAt": since(&|earlier| earlier == namespaces),
    })
}

pub fn list_policies(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let describe =
        |name: &str| (name.into(), json!({"name": name, "arn": policy_arn(request.scope.partition(), name)}));
    let (page, next) = cloud.page(&PAGING, request.fields(), POLICIES.map(describe))?;
    Ok(json!({"accessPolicies": page, "nextToken": next}))
}

/// The entry that `resourceArn` names.
pub(in crate::aws) fn tagged<'a>(cloud: &'a Cloud, request: &Request) -> Result<(&'a Cluster, StoredEntry)> {
    let arn = request.fields().required("resourceArn")?;
    require!(arn.contains(":access-entry/"), "tags of anything but access entries are not simulated");
    let mut clusters = cloud.clusters.iter().filter(|cluster| cluster.scope == request.scope);
    let found = clusters.find_map(|it| Some((&**it, it.access.lock().all_stored().find(|it| it.arn == arn)?.clone())));
    found.ok_or_else(|| AwsError::new(404, "NotFoundException", format!("No resource found for {arn}")))
}

fn retag(cloud: &Cloud, request: &Request, change: impl FnOnce(&mut aws::Tags)) -> Result<Value> {
    let (cluster, StoredEntry { mut entry, .. }) = tagged(cloud, request)?;
    change(&mut entry.tags);
    let changed = cloud.change_entry(cluster, &entry.principal_arn.clone(), author(request), |_| Ok(entry));
    changed.map(|_| json!({})).map_err(|error| AwsError::new(400, "BadRequestException", error.message))
}

pub fn tag(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let added = request.fields().map("tags")?;
    retag(cloud, request, |tags| tags.extend(added))
}

pub fn untag(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let removed = request.fields().texts("tagKeys")?;
    retag(cloud, request, |tags| tags.retain(|key, _| !removed.contains(key)))
}

pub fn list_tags(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    Ok(json!({"tags": tagged(cloud, request)?.1.entry.tags}))
}

pub fn update_mode(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let cluster = named_cluster(cloud, request)?;
    let name = request.fields().object("accessConfig", &["authenticationMode"])?.required("authenticationMode")?;
    let mode = AuthMode::ALL.into_iter().find(|mode| mode.name() == name);
    let mode = mode.ok_or_else(|| AwsError::invalid(format!("{name} is not an authentication mode")))?;
    if cloud.is_updating(cluster) {
        return Err(in_use("Cannot AccessConfigUpdate because cluster currently has an update in progress".into()));
    }
    cluster.check_next_mode(mode)?;
    let due = Timestamp::now() + cloud.timings.access_entry;
    let update = ModeUpdate { id: new_uuid(), cluster: cluster.name.clone(), mode, due, is_done: false };
    let described = describe_mode_update(&update);
    cloud.mode_updates.push(update);
    Ok(described)
}

pub fn describe_update(cloud: &Cloud, request: &Request) -> Result<Value> {
    let (cluster, id) = (named_cluster(cloud, request)?, request.fields().required("updateId")?);
    let update = cloud.mode_updates.iter().find(|update| update.cluster == cluster.name && update.id == id);
    update.map(describe_mode_update).ok_or_else(|| not_found(format!("No update found for ID: {id}")))
}

fn describe_mode_update(update: &ModeUpdate) -> Value {
    json!({"update": {
        "id": update.id,
        "type": "AccessConfigUpdate",
        "status": if update.is_done { "Successful" } else { "InProgress" },
        "params": [{"type": "AuthenticationMode", "value": update.mode}],
        "errors": [],
    }})
}
