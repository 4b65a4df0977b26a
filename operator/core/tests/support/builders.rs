//! Builders and assertions for every topic.

use drover_core::access::Arn;
use drover_core::cluster::Cluster;
use drover_core::group::resolve::{Hardware, Lookups, Subnet};
use drover_core::report::{Report, State};
use drover_core::stack::GroupId;
use drover_core::stack::{Accelerator, Architecture};
use drover_crds::{IdentityMapping, NodeGroup, NodeGroupSpec, Reason, WorkloadCluster, keys};
use jiff::Timestamp;
use proptest::test_runner::{Config, RngSeed};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub const ACCOUNT: &str = "111122223333";
pub const CLUSTER_ARN: &str = "arn:aws:eks:eu-west-1:111122223333:cluster/dev";

/// The same cases on every run, and no files left behind.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

/// `resource` is such as `role/nodes`.
pub fn iam(resource: &str) -> String {
    format!("arn:aws:iam::{ACCOUNT}:{resource}")
}

pub fn arn(resource: &str) -> Arn {
    iam(resource).parse().unwrap()
}

/// Applies a JSON merge patch.
pub fn merged(mut base: Value, patch: Value) -> Value {
    let Value::Object(fields) = patch else { return patch };
    if !base.is_object() {
        base = json!({});
    }
    let object = base.as_object_mut().unwrap();
    for (name, value) in fields {
        let old = object.remove(&name).unwrap_or_default();
        if !value.is_null() {
            object.insert(name, merged(old, value));
        }
    }
    base
}

fn resource<T: DeserializeOwned>(kind: &str, name: &str, spec: Value, patch: Value) -> T {
    let mut base = json!({"apiVersion": "eks.drover.dev/v1alpha1", "kind": kind, "metadata": {
        "name": name,
        "namespace": "platform",
        "uid": format!("uid-{name}"),
        "generation": 1,
        "creationTimestamp": at(0),
        "finalizers": [keys::FINALIZER],
    }});
    base["spec"] = spec;
    serde_json::from_value(merged(base, patch)).unwrap()
}

pub fn node_group(patch: Value) -> NodeGroup {
    resource("NodeGroup", "workers", json!({"cluster": "dev", "type": "SelfManaged"}), patch)
}

pub fn spec(patch: Value) -> NodeGroupSpec {
    serde_json::from_value(merged(json!({"cluster": "dev", "type": "SelfManaged"}), patch)).unwrap()
}

pub fn identity_mapping(patch: Value) -> IdentityMapping {
    resource("IdentityMapping", "admins", json!({"cluster": "dev", "arn": iam("role/admin")}), patch)
}

pub fn workload_cluster(patch: Value) -> WorkloadCluster {
    resource("WorkloadCluster", "dev", json!({"region": "eu-west-1", "allowedNamespaces": ["platform"]}), patch)
}

pub fn group_id() -> GroupId {
    GroupId { cluster: "dev".into(), namespace: "platform".into(), name: "workers".into() }
}

pub fn cluster() -> Cluster {
    Cluster {
        name: "dev".into(),
        arn: CLUSTER_ARN.into(),
        version: "1.34".into(),
        endpoint: "https://dev.eks.example.com".into(),
        certificate_authority: "Q0VSVElGSUNBVEU=".into(),
        newest_authority: None,
        service_cidr: "10.100.0.0/16".into(),
        vpc_id: "vpc-1".into(),
        subnet_ids: vec!["subnet-private-a".into(), "subnet-private-b".into(), "subnet-public".into()],
        security_group_id: "sg-1".into(),
        authentication_mode: "CONFIG_MAP".into(),
    }
}

#[track_caller]
pub fn assert_stalled(report: &Report, reason: Reason, words: &str) {
    assert_report(report, State::Stalled, reason, words);
}

#[track_caller]
pub fn assert_waiting(report: &Report, reason: Reason, words: &str) {
    assert_report(report, State::Reconciling, reason, words);
}

#[track_caller]
pub fn assert_report(report: &Report, state: State, reason: Reason, words: &str) {
    assert_eq!((report.state, report.reason), (state, reason), "{}", report.message);
    assert!(report.message.contains(words), "{words:?} is not in {:?}", report.message);
}

/// A region with a few instance types, and a VPC whose third subnet is not the cluster's.
pub fn lookups() -> Lookups {
    let hardware = |name: &str| Hardware {
        name: name.into(),
        architecture: if ["m7g.large", "m6g.large", "g5g.xlarge"].contains(&name) {
            Architecture::Arm
        } else {
            Architecture::X86
        },
        accelerator: name
            .starts_with('g')
            .then_some(Accelerator::Nvidia)
            .or(name.starts_with("inf").then_some(Accelerator::Neuron)),
        devices: name.starts_with(['g', 'i']).into(),
        vcpus: if name.contains(".large") { 2 } else { 4 },
        memory_mib: if name.contains(".large") { 8192 } else { 16_384 },
        is_current: !name.starts_with("m4"),
        is_burstable: name.starts_with('t'),
        has_enclaves: !name.contains(".large"),
        fabric_cards: if name.starts_with("c5n") { 2 } else { 0 },
        addresses_per_interface: 10,
    };
    let types = "m4.large m5.large m6i.large m6i.xlarge t3.large c5n.xlarge m6g.large m7g.large g5.xlarge g5g.xlarge inf2.xlarge";
    let subnet = |(number, name): (usize, &str)| Subnet {
        id: format!("subnet-{name}"),
        zone: format!("eu-west-1{}", if name == "private-b" { "b" } else { "a" }),
        cidr: Some(format!("10.0.{number}.0/24")),
        name: Some(name.into()),
        is_public: name == "public",
        assigns_ipv6: false,
    };
    Lookups {
        hardware: types.split(' ').map(hardware).collect(),
        image_id: Some("ami-1".into()),
        subnets: ["private-a", "private-b", "private-elsewhere", "public"]
            .into_iter()
            .enumerate()
            .map(subnet)
            .collect(),
        vpc_cidrs: vec!["10.0.0.0/16".into()],
        role: Some(arn("role/nodes")),
        ..Lookups::default()
    }
}
