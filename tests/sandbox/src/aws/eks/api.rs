//! EKS's actions.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::access::api::{self as access, GROUPS, PRINCIPAL, TOKEN};
use super::authorities::api as authorities;
use super::parameters::{CLUSTER, PAGING, named_cluster};
use super::spec::{EFFECTS, parse_taints};
use super::{NodeGroup, NodeGroupStatus, Scaling, not_found};
use crate::aws::ec2::{Image, SubnetKind};
use crate::aws::error::require;
use crate::aws::{Action, Cloud, Request, Result, action, new_uuid};
use crate::kubernetes::Taint;

const GROUP: &str = "nodegroupName";

pub const ACTIONS: &[Action] = &[
    action("AssociateAccessPolicy", &[CLUSTER, PRINCIPAL, "policyArn", "accessScope"], access::associate),
    action("CreateAccessEntry", &[CLUSTER, PRINCIPAL, GROUPS, "username", "type", "tags", TOKEN], access::create),
    action("DeleteAccessEntry", &[CLUSTER, PRINCIPAL], access::delete),
    action("DescribeAccessEntry", &[CLUSTER, PRINCIPAL], access::describe),
    action("DisassociateAccessPolicy", &[CLUSTER, PRINCIPAL, "policyArn"], access::disassociate),
    action("ListAccessEntries", &[CLUSTER, "associatedPolicyArn", "maxResults", "nextToken"], access::list),
    action("ListAccessPolicies", &["maxResults", "nextToken"], access::list_policies),
    action("ListAssociatedAccessPolicies", &[CLUSTER, PRINCIPAL, "maxResults", "nextToken"], access::list_associated),
    action("ListTagsForResource", &["resourceArn"], access::list_tags),
    action("TagResource", &["resourceArn", "tags"], access::tag),
    action("UntagResource", &["resourceArn", "tagKeys"], access::untag),
    action("UpdateAccessEntry", &[CLUSTER, PRINCIPAL, GROUPS, "username", TOKEN], access::update),
    action("UpdateClusterConfig", &[CLUSTER, "accessConfig", TOKEN], access::update_mode),
    action(
        "CreateFargateProfile",
        &[CLUSTER, "fargateProfileName", "podExecutionRoleArn", "selectors", "clientRequestToken"],
        create_fargate_profile,
    ),
    action("DescribeCertificateAuthority", &[CLUSTER, authorities::ID], authorities::describe),
    action("DescribeCluster", &[CLUSTER], describe_cluster),
    action("DescribeFargateProfile", &[CLUSTER, "fargateProfileName"], describe_fargate_profile),
    action("DescribeNodegroup", &[CLUSTER, GROUP], describe_node_group),
    action("DescribeUpdate", &[CLUSTER, GROUP, "updateId"], describe_update),
    action("ListCertificateAuthorities", &[CLUSTER, "maxResults", "nextToken"], authorities::list),
    action("ListClusters", &["maxResults", "nextToken"], list_clusters),
    action("ListFargateProfiles", &[CLUSTER, "maxResults", "nextToken"], list_fargate_profiles),
    action("ListNodegroups", &[CLUSTER, "maxResults", "nextToken"], list_node_groups),
    action(
        "UpdateNodegroupConfig",
        &[CLUSTER, GROUP, "scalingConfig", "labels", "taints", "clientRequestToken"],
        update_config,
    ),
];

/// The action that a request stands for, and the parameters in its path.
pub fn route(method: &str, path: &str) -> (String, Vec<(String, String)>) {
    let segments: Vec<_> = path.split('/').skip(1).collect();
    let (action, labels) = match (method, &segments[..]) {
        ("GET", ["clusters"]) => ("ListClusters", vec![]),
        ("GET", ["clusters", _]) => ("DescribeCluster", vec![CLUSTER]),
        ("GET", ["clusters", _, "certificate-authorities"]) => ("ListCertificateAuthorities", vec![CLUSTER]),
        ("GET", ["clusters", _, "certificate-authorities", _]) => {
            ("DescribeCertificateAuthority", vec![CLUSTER, authorities::ID])
        }
        ("GET", ["clusters", _, "node-groups"]) => ("ListNodegroups", vec![CLUSTER]),
        ("GET", ["clusters", _, "node-groups", _]) => ("DescribeNodegroup", vec![CLUSTER, GROUP]),
        ("POST", ["clusters", _, "node-groups", _, "update-config"]) => ("UpdateNodegroupConfig", vec![CLUSTER, GROUP]),
        ("GET", ["clusters", _, "updates", _]) => ("DescribeUpdate", vec![CLUSTER, "updateId"]),
        ("POST", ["clusters", _, "fargate-profiles"]) => ("CreateFargateProfile", vec![CLUSTER]),
        ("GET", ["clusters", _, "fargate-profiles"]) => ("ListFargateProfiles", vec![CLUSTER]),
        ("GET", ["clusters", _, "fargate-profiles", _]) => {
            ("DescribeFargateProfile", vec![CLUSTER, "fargateProfileName"])
        }
        ("POST", ["clusters", _, "update-config"]) => ("UpdateClusterConfig", vec![CLUSTER]),
        ("POST", ["clusters", _, "access-entries"]) => ("CreateAccessEntry", vec![CLUSTER]),
        ("GET", ["clusters", _, "access-entries"]) => ("ListAccessEntries", vec![CLUSTER]),
        ("GET", ["clusters", _, "access-entries", _]) => ("DescribeAccessEntry", vec![CLUSTER, PRINCIPAL]),
        ("POST", ["clusters", _, "access-entries", _]) => ("UpdateAccessEntry", vec![CLUSTER, PRINCIPAL]),
        ("DELETE", ["clusters", _, "access-entries", _]) => ("DeleteAccessEntry", vec![CLUSTER, PRINCIPAL]),
        ("POST", ["clusters", _, "access-entries", _, "access-policies"]) => {
            ("AssociateAccessPolicy", vec![CLUSTER, PRINCIPAL])
        }
        ("GET", ["clusters", _, "access-entries", _, "access-policies"]) => {
            ("ListAssociatedAccessPolicies", vec![CLUSTER, PRINCIPAL])
        }
        ("DELETE", ["clusters", _, "access-entries", _, "access-policies", _]) => {
            ("DisassociateAccessPolicy", vec![CLUSTER, PRINCIPAL, "policyArn"])
        }
        ("GET", ["access-policies"]) => ("ListAccessPolicies", vec![]),
        ("GET", ["tags", _]) => ("ListTagsForResource", vec!["resourceArn"]),
        ("POST", ["tags", _]) => ("TagResource", vec!["resourceArn"]),
        ("DELETE", ["tags", _]) => ("UntagResource", vec!["resourceArn"]),
        _ => return (format!("{method} {path}"), Vec::new()),
    };
    let values =
        segments.iter().skip(1).step_by(2).map(|value| percent_decode_str(value).decode_utf8_lossy().into_owned());
    (action.into(), labels.into_iter().map(Into::into).zip(values).collect())
}

fn named_group<'a>(cloud: &'a Cloud, request: &Request) -> Result<&'a NodeGroup> {
    cloud.node_group(&request.scope, &request.fields().required(CLUSTER)?, &request.fields().required(GROUP)?)
}

fn list<'a>(cloud: &Cloud, request: &Request, field: &str, names: impl Iterator<Item = &'a String>) -> Result<Value> {
    let (page, next) = cloud.page(&PAGING, request.fields(), names.map(|name| (name.clone(), name)))?;
    Ok(json!({field: page, "nextToken": next}))
}

fn list_clusters(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let clusters = cloud.clusters.iter().filter(|cluster| cluster.scope == request.scope);
    list(cloud, request, "clusters", clusters.map(|cluster| &cluster.name))
}

fn list_node_groups(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let cluster = named_cluster(cloud, request)?;
    let groups = cloud.node_groups.iter().filter(|group| group.spec.cluster == cluster.name);
    list(cloud, request, "nodegroups", groups.map(|group| &group.name))
}

fn list_fargate_profiles(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let cluster = named_cluster(cloud, request)?;
    let profiles = cloud.fargate_profiles.iter().filter(|profile| profile.cluster == cluster.name);
    list(cloud, request, "fargateProfileNames", profiles.map(|profile| &profile.name))
}

fn describe_cluster(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let cluster = named_cluster(cloud, request)?;
    let access = cluster.endpoint_access.lock().clone();
    let signer = json!({"id": cluster.authorities.lock().signer_id(), "activatedBy": "EKS"});
    let (range, family) = if cluster.is_ipv6 { ("serviceIpv6Cidr", "ipv6") } else { ("serviceIpv4Cidr", "ipv4") };
    Ok(json!({"cluster": {
        "roleArn": cluster.role_arn,
        "name": cluster.name,
        "arn": cluster.arn(),
        "createdAt": cluster.created.as_second(),
        "status": if cloud.is_updating(cluster) { "UPDATING" } else { "ACTIVE" },
        "version": *cluster.version.lock(),
        "endpoint": cluster.endpoint,
        "certificateAuthority": {"data": cluster.certificate_authority(), "active": signer},
        "accessConfig": {"authenticationMode": cluster.auth_mode()},
        "kubernetesNetworkConfig": {range: cluster.service_cidr(), "ipFamily": family},
        "resourcesVpcConfig": {
            "vpcId": cluster.network.vpc_id,
            "subnetIds": access.subnets,
            "securityGroupIds": access.security_groups,
            "clusterSecurityGroupId": cluster.security_group,
            "endpointPublicAccess": !access.public_cidrs.is_empty(),
            "endpointPrivateAccess": access.is_private,
            "publicAccessCidrs": access.public_cidrs,
        },
        "tags": {},
    }}))
}

fn create_fargate_profile(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let input = request.fields();
    let (cluster, name) = (input.required(CLUSTER)?, input.required("fargateProfileName")?);
    cloud.add_fargate_profile(&request.scope, &cluster, &name, &input.required("podExecutionRoleArn")?)?;
    describe_fargate_profile(cloud, request)
}

fn describe_fargate_profile(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (cluster, name) = (named_cluster(cloud, request)?, request.fields().required("fargateProfileName")?);
    let profile = cloud.fargate_profiles.iter().find(|profile| profile.cluster == cluster.name && profile.name == name);
    let profile = profile.ok_or_else(|| not_found(format!("No Fargate Profile found with name: {name}.")))?;
    Ok(json!({"fargateProfile": {
        "fargateProfileName": name,
        "fargateProfileArn": profile.arn,
        CLUSTER: cluster.name,
        "createdAt": profile.created.as_second(),
        "podExecutionRoleArn": profile.role_arn,
        "subnets": cluster.network.subnet_ids(SubnetKind::Private),
        "selectors": [{"namespace": name}],
        "status": if profile.is_mapped { "ACTIVE" } else { "CREATING" },
    }}))
}

fn describe_node_group(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let group = named_group(cloud, request)?;
    let (spec, launch, size) = (&group.spec, &group.launch, group.size(cloud));
    let image = launch.image_id.as_ref().and_then(|id| cloud.images.find(&group.scope, id));
    let version = image.as_ref().map(Image::version);
    let image = image.filter(|_| launch.eks_user_data.is_some());
    let taint = |taint: &Taint| {
        let effect = EFFECTS.iter().find(|(_, effect)| *effect == taint.effect).map(|(spelling, _)| spelling);
        json!({"key": taint.key, "value": Some(&taint.value).filter(|value| !value.is_empty()), "effect": effect})
    };
    let issues = group.issue.iter().map(|issue| json!({"code": issue.code, "message": issue.message}));
    Ok(json!({"nodegroup": {
        GROUP: group.name,
        "nodegroupArn": group.arn,
        CLUSTER: spec.cluster,
        "status": group.status.name(),
        "createdAt": group.created.as_second(),
        "version": version,
        "releaseVersion": image.as_ref().map(Image::release_version).or(launch.image_id.clone()),
        "amiType": image.map_or("CUSTOM", |image| image.ami_type()),
        "capacityType": spec.capacity_type,
        "scalingConfig": {"minSize": size.min, "maxSize": size.max, "desiredSize": size.desired},
        "instanceTypes": Some(&spec.instance_types).filter(|types| !types.is_empty()),
        "subnets": spec.subnets,
        "nodeRole": spec.role_arn,
        "labels": spec.labels,
        "taints": spec.taints.iter().map(taint).collect::<Value>(),
        "diskSize": spec.disk_gib,
        "updateConfig": spec.update_config,
        "nodeRepairConfig": spec.repair_config,
        "resources": group.scaling_group.as_ref().map(|name| json!({"autoScalingGroups": [{"name": name}]})),
        "health": {"issues": issues.collect::<Value>()},
        "launchTemplate": launch.source.as_ref().map(|source| {
            json!({"id": source.id, "name": source.name, "version": source.version.to_string()})
        }),
        "tags": group.tags,
    }}))
}

fn update_config(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (input, group) = (request.fields(), named_group(cloud, request)?);
    let token = input.text("clientRequestToken")?;
    if let Some((id, _)) = group.updates.iter().find(|(_, earlier)| token.is_some() && *earlier == token) {
        return Ok(update(group, id));
    }
    require!(["scalingConfig", "labels", "taints"].iter().any(|name| input.has(name)), "No changes were requested.");
    let (name, mut spec) = (group.name.clone(), group.spec.clone());
    let labels = input.object("labels", &["addOrUpdateLabels", "removeLabels"])?;
    let removed = labels.texts("removeLabels")?;
    spec.labels.retain(|key, _| !removed.contains(key));
    spec.labels.extend(labels.map("addOrUpdateLabels")?);
    let taints = input.object("taints", &["addOrUpdateTaints", "removeTaints"])?;
    let added = parse_taints(taints, "addOrUpdateTaints", ["key", "value", "effect"])?;
    let removed = parse_taints(taints, "removeTaints", ["key", "value", "effect"])?;
    spec.taints
        .retain(|old| !added.iter().chain(&removed).any(|new| (&new.key, &new.effect) == (&old.key, &old.effect)));
    spec.taints.extend(added);
    let scaling = Scaling::parse(input, "scalingConfig", ["minSize", "maxSize", "desiredSize"])?;
    cloud.update_node_group((&request.scope, &name), spec, scaling, request.cause)?;

    let (group, id) = (cloud.node_group_mut(&request.scope, &input.required(CLUSTER)?, &name)?, new_uuid());
    group.updates.push((id.clone(), token));
    Ok(update(group, &id))
}

fn describe_update(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    if !request.fields().has(GROUP) {
        return access::describe_update(cloud, request);
    }
    let (group, id) = (named_group(cloud, request)?, request.fields().required("updateId")?);
    let is_known = group.updates.iter().any(|(known, _)| *known == id);
    is_known.then(|| update(group, &id)).ok_or_else(|| not_found(format!("No update found for ID: {id}")))
}

fn update(group: &NodeGroup, id: &str) -> Value {
    let is_running = group.status == NodeGroupStatus::Updating && group.updates.last().is_some_and(|last| last.0 == id);
    let status = if is_running { "InProgress" } else { "Successful" };
    json!({"update": {"id": id, "type": "ConfigUpdate", "status": status, "errors": []}})
}
