//! All that Drover has stored in AWS and in both clusters at one moment. Old files must stay readable.

use std::collections::{BTreeMap, BTreeSet};

use drover_e2e::World;
use drover_sandbox::{ACCOUNT, AccessEntry, CLUSTER, StackInfo};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::api::core::v1::{self as core, Taint};
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const LEADER_LEASE: &str = "drover";
pub const INSTALLATION_LEASE: &str = "drover-installation";

type Strings = BTreeMap<String, String>;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recording {
    pub recorded_at: Timestamp,
    pub authentication_mode: String,
    /// What each sandbox makes up for its cluster, such as the ids of subnets.
    pub cluster: Strings,
    pub resources: Vec<Value>,
    /// Oldest first, so that each comes after those that it needs.
    pub stacks: Vec<Stack>,
    /// By name.
    pub roles: BTreeMap<String, Role>,
    /// By principal.
    pub access_entries: BTreeMap<String, Entry>,
    pub config_maps: BTreeMap<String, ConfigMap>,
    pub nodes: BTreeMap<String, Node>,
    pub leases: Leases,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stack {
    pub name: String,
    pub id: String,
    pub is_protected: bool,
    pub tags: Strings,
    pub template: Value,
    /// By logical id.
    pub physical_ids: Strings,
    pub scaling_group: Option<ScalingGroup>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScalingGroup {
    pub name: String,
    pub min: u32,
    pub desired: u32,
    pub max: u32,
    pub suspended_processes: Vec<String>,
    pub tags: Strings,
    pub instances: Vec<Instance>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    pub id: String,
    pub node: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Role {
    pub id: String,
    pub attached_policies: Value,
    pub inline_policies: Value,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(rename = "type")]
    pub kind: String,
    pub username: String,
    pub groups: Vec<String>,
    pub policies: BTreeMap<String, Vec<String>>,
    pub tags: Strings,
    /// As the ledger has it.
    pub created_millisecond: i64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ConfigMap {
    pub labels: Strings,
    pub annotations: Strings,
    pub data: Strings,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Node {
    pub labels: Strings,
    pub annotations: Strings,
    pub taints: Vec<Taint>,
    pub unschedulable: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Leases {
    /// It names the installation.
    pub leader_uid: String,
    pub leader: LeaseSpec,
    pub installation: LeaseSpec,
}

impl Recording {
    pub async fn of(world: &World) -> Self {
        let stacks: Vec<_> = world.stacks().into_iter().filter(|stack| !stack.is_deleted()).collect();
        let stacks: Vec<_> = stacks.into_iter().map(|stack| Stack::of(world, stack)).collect();
        let entries = world.dev().access_entries().into_iter();
        let access_entries = entries.map(|entry| (entry.principal_arn.clone(), Entry::of(world, entry))).collect();
        let mut recording = Self {
            recorded_at: Timestamp::now(),
            authentication_mode: world.dev().auth_mode().name().into(),
            cluster: cluster_ids(world),
            resources: resources(world).await,
            stacks,
            roles: BTreeMap::new(),
            access_entries,
            config_maps: config_maps(world).await,
            nodes: nodes(world).await,
            leases: Leases::of(world).await,
        };
        let roles = recording.role_names().into_iter();
        recording.roles = roles.map(|name| (name.into(), Role::of(world, name))).collect();
        recording
    }

    pub fn groups(&self) -> impl Iterator<Item = &Value> {
        self.resources.iter().filter(|object| object["kind"] == "NodeGroup")
    }

    pub fn stack(&self, name: &str) -> &Stack {
        self.stacks.iter().find(|stack| stack.name == name).unwrap_or_else(|| panic!("stack {name} is gone"))
    }

    pub fn stacks_except(&self, group: &str) -> Vec<&Stack> {
        let is_of_group = |stack: &Stack| stack.tags.get("eks.drover.dev/nodegroup").is_some_and(|name| name == group);
        self.stacks.iter().filter(|stack| !is_of_group(stack)).collect()
    }

    /// Those of the groups' nodes, and those that have an access entry.
    fn role_names(&self) -> BTreeSet<&str> {
        let of_nodes = self.groups().map(|group| text(&group["status"]["roleARN"]));
        let arns = of_nodes.chain(self.access_entries.keys().map(String::as_str));
        arns.filter_map(|arn| arn.strip_prefix(&format!("arn:aws:iam::{ACCOUNT}:role/"))).collect()
    }
}

impl Stack {
    fn of(world: &World, stack: StackInfo) -> Self {
        let scaling_group = ScalingGroup::of(world, &stack.name);
        let StackInfo { name, id, is_protected, tags, template, resources: physical_ids, .. } = stack;
        Self { name, id, is_protected, tags, template, physical_ids, scaling_group }
    }

    pub fn instances(&self) -> &[Instance] {
        self.scaling_group.as_ref().map_or(&[], |group| &group.instances)
    }
}

impl ScalingGroup {
    /// The one that a stack has made, directly or through a managed group.
    pub fn of(world: &World, stack: &str) -> Option<Self> {
        let is_of_stack = |tags: &Strings| tags.get("aws:cloudformation:stack-name").is_some_and(|name| name == stack);
        let managed = world.node_groups().into_iter().find(|group| is_of_stack(&group.tags));
        let of_eks = managed.and_then(|group| group.scaling_group);
        let mut groups = world.scaling_groups().into_iter();
        let group = groups.find(|group| is_of_stack(&group.tags) || Some(&group.name) == of_eks.as_ref())?;
        let instances = world.instances().into_iter().filter(|instance| group.instance_ids.contains(&instance.id));
        Some(Self {
            instances: instances.map(|instance| Instance { id: instance.id, node: instance.node_name }).collect(),
            name: group.name,
            min: group.min,
            desired: group.desired,
            max: group.max,
            suspended_processes: group.suspended_processes,
            tags: group.tags.into_iter().filter(|(key, _)| !key.starts_with("aws:")).collect(),
        })
    }
}

impl Role {
    pub fn of(world: &World, name: &str) -> Self {
        let read = |action, input| world.call("iam", action, input).unwrap();
        let (role, attached) = (json!({"RoleName": name}), "ListAttachedRolePolicies");
        let inline = read("ListRolePolicies", role.clone())["PolicyNames"].take();
        let document = |policy: &Value| read("GetRolePolicy", json!({"RoleName": name, "PolicyName": policy}));
        let mut attached = read(attached, role.clone());
        assert_eq!(attached["IsTruncated"], false, "{name} has more than a page of policies");
        Self {
            id: text(&read("GetRole", role)["Role"]["RoleId"]).into(),
            attached_policies: attached["AttachedPolicies"].take(),
            inline_policies: inline.as_array().unwrap().iter().map(document).collect(),
        }
    }
}

impl Entry {
    pub fn of(world: &World, entry: AccessEntry) -> Self {
        let AccessEntry { principal_arn, kind, username, groups, policies, tags, .. } = entry;
        let input = json!({"clusterName": CLUSTER, "principalArn": principal_arn});
        let seconds = world.call("eks", "DescribeAccessEntry", input).unwrap()["accessEntry"]["createdAt"].as_f64();
        let created = Timestamp::from_duration(SignedDuration::from_secs_f64(seconds.unwrap())).unwrap();
        Self { kind, username, groups, policies, tags, created_millisecond: created.as_millisecond() }
    }
}

impl Leases {
    async fn of(world: &World) -> Self {
        let leader = Api::<Lease>::namespaced(world.management(), "default").get(LEADER_LEASE).await.unwrap();
        let in_workload = Api::<Lease>::namespaced(world.dev().client(), "kube-system");
        let installation = in_workload.get(INSTALLATION_LEASE).await.unwrap().spec.unwrap();
        Self { leader_uid: leader.metadata.uid.unwrap(), leader: leader.spec.unwrap(), installation }
    }
}

pub fn cluster_ids(world: &World) -> Strings {
    let cluster = world.call("eks", "DescribeCluster", json!({"clusterName": CLUSTER})).unwrap()["cluster"].take();
    let network = &cluster["resourcesVpcConfig"];
    let named = [
        ("endpoint", &cluster["endpoint"]),
        ("certificateAuthority", &cluster["certificateAuthority"]["data"]),
        ("vpc", &network["vpcId"]),
        ("securityGroup", &network["clusterSecurityGroupId"]),
    ];
    let mut ids: Strings = named.map(|(name, id)| (name.into(), text(id).into())).into();
    let subnets = world.dev().subnets();
    for (kind, mut subnets) in [("private", subnets.private), ("public", subnets.public)] {
        // A record's lists of subnets are sorted, and must be so after renaming too.
        subnets.sort();
        ids.extend(subnets.into_iter().enumerate().map(|(index, id)| (format!("{kind}Subnet{index}"), id)));
    }
    ids
}

/// Without the metadata that the API server assigns.
async fn resources(world: &World) -> Vec<Value> {
    let words = ["get", "workloadclusters,nodegroups,identitymappings", "--all-namespaces", "--output=json"];
    let mut list: Value = serde_json::from_str(&world.kubectl(&words, "").await.success()).unwrap();
    let mut objects: Vec<Value> = serde_json::from_value(list["items"].take()).unwrap();
    for object in &mut objects {
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|field, _| !["creationTimestamp", "resourceVersion", "uid"].contains(&field.as_str()));
    }
    objects
}

async fn config_maps(world: &World) -> BTreeMap<String, ConfigMap> {
    let mut recorded = BTreeMap::new();
    for name in ["aws-auth", "drover-ledger"] {
        let map = world.aws_auth().api().get(name).await.unwrap();
        let (labels, annotations) = (map.labels().clone(), map.annotations().clone());
        recorded.insert(name.into(), ConfigMap { labels, annotations, data: map.data.unwrap() });
    }
    recorded
}

pub async fn nodes(world: &World) -> BTreeMap<String, Node> {
    let nodes = Api::<core::Node>::all(world.dev().client()).list(&ListParams::default()).await.unwrap();
    let record = |node: core::Node| {
        let (name, labels, annotations) = (node.name_any(), node.labels().clone(), node.annotations().clone());
        let spec = node.spec.unwrap_or_default();
        let (taints, unschedulable) = (spec.taints.unwrap_or_default(), spec.unschedulable == Some(true));
        (name, Node { labels, annotations, taints, unschedulable })
    };
    nodes.into_iter().map(record).collect()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
