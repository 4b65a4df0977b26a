//! Where new nodes go, and with which security groups, when the spec does not say.

use std::sync::Arc;

use drover_core::group::diagnosis::{Machine, Peer, Permit, SecurityGroup};
use drover_core::group::resolve::Neighbours;
use drover_core::group::{Node, NodeHealth};
use drover_crds::{Reason, keys};
use serde_json::{Value, json};

use crate::support::assert_stalled;
use crate::support::world::World;

const CLUSTERS: &str = "sg-1";

/// Each machine's groups, and whom each group admits. Those named `own` are in a node group's stack.
fn neighbours(machines: &[&[&str]], admits: &[(&str, &[&str])]) -> Neighbours {
    let machine = |groups: &&[&str]| Machine {
        subnet_id: "subnet-private-elsewhere".into(),
        security_groups: groups.iter().map(ToString::to_string).collect(),
        ..Machine::default()
    };
    let group = |(id, peers): &(&str, &[&str])| {
        let inbound = peers.iter().map(|peer| Permit { ports: 53..=53, peer: Peer::Group((*peer).into()) }).collect();
        ((*id).into(), SecurityGroup { inbound, is_of_node_group: id.contains("own"), ..SecurityGroup::default() })
    };
    Neighbours {
        are_drovers: false,
        machines: machines.iter().map(machine).collect(),
        security_groups: admits.iter().map(group).collect(),
    }
}

fn terraforms() -> Neighbours {
    let admits: [(&str, &[&str]); 4] =
        [("sg-nodes", &["sg-nodes"]), ("sg-db", &[]), ("sg-own", &[]), (CLUSTERS, &[CLUSTERS])];
    neighbours(&[&["sg-nodes", "sg-own"], &["sg-db", "sg-nodes", "sg-own"]], &admits)
}

fn among(neighbours: Neighbours, patch: Value) -> World {
    let mut world = World::new(patch);
    world.lookups.neighbours = neighbours;
    world
}

fn attached(world: &World) -> Value {
    let template = world.facts.revisions[0].deployed.json();
    template["Resources"]["LaunchTemplate"]["Properties"]["LaunchTemplateData"]["SecurityGroupIds"].clone()
}

#[test]
fn a_new_group_takes_the_network_of_nodes_that_the_clusters_group_would_not_reach() {
    for type_ in ["SelfManaged", "Managed"] {
        let mut world = among(terraforms(), json!({"type": type_, "securityGroups": {"attachIDs": ["sg-mine"]}}));
        world.run();
        assert_eq!(attached(&world), json!(["sg-nodes", "sg-mine"]));
        assert_eq!(world.record().resolved.subnets, ["subnet-private-elsewhere"]);
    }
}

#[test]
fn that_is_chosen_once_and_names_no_stack() {
    let (mut world, plain) = (among(terraforms(), json!({})), World::ready(json!({})));
    world.run();
    assert_eq!(world.facts.revisions[0].stack.name, plain.facts.revisions[0].stack.name);
    world.lookups.neighbours = Neighbours::default();
    world.edit(json!({"volumeSize": 100}));
    world.run();
    assert_eq!(attached(&world), json!(["sg-nodes"]));

    let mut older = plain;
    older.lookups.neighbours = terraforms();
    older.edit(json!({"volumeSize": 100}));
    older.run();
    assert_eq!(attached(&older), json!([CLUSTERS]));

    let mut attaching = World::ready(json!({"securityGroups": {"attachIDs": ["sg-nodes"]}}));
    attaching.lookups.neighbours = terraforms();
    attaching.edit(json!({"volumeSize": 100}));
    attaching.run();
    assert_eq!(attached(&attaching), json!([CLUSTERS, "sg-nodes"]));
}

#[test]
fn asking_for_the_clusters_group_afterwards_is_a_finding_and_cuts_off_no_later_revision() {
    let mut world = among(terraforms(), json!({}));
    world.run();
    world.edit(json!({"securityGroups": {"withShared": true}, "volumeSize": 100}));
    world.run();
    assert_eq!(attached(&world), json!(["sg-nodes"]));
    assert!(world.status().progress.findings.iter().any(|finding| finding.code == "security-groups-kept"));
}

#[test]
fn the_clusters_group_stays_where_it_is_admitted_or_asked_for() {
    let both: &[&str] = &[CLUSTERS, "sg-shared"];
    let eksctls = neighbours(&[&["sg-own", "sg-shared"]], &[("sg-shared", both), (CLUSTERS, both), ("sg-own", &[])]);
    let set_apart = Neighbours { are_drovers: true, ..neighbours(&[&["sg-own"]], &[("sg-own", &["sg-own"])]) };
    let asked = json!({"securityGroups": {"withShared": true}});
    for (neighbours, patch) in [(eksctls, json!({})), (set_apart, json!({})), (terraforms(), asked)] {
        let mut world = among(neighbours, patch);
        world.run();
        assert_eq!(attached(&world), json!([CLUSTERS]));
    }
}

#[test]
fn nodes_that_share_no_group_which_admits_a_newcomer_stall_it_by_field() {
    let admits: [(&str, &[&str]); 3] = [("sg-a", &["sg-a"]), ("sg-b", &["sg-b"]), ("sg-ssh", &[])];
    let decision = among(neighbours(&[&["sg-a", "sg-ssh"], &["sg-b", "sg-ssh"]], &admits), json!({})).step();
    assert_stalled(&decision.report, Reason::InvalidSpec, "spec.securityGroups.attachIDs");
    assert_eq!(decision.action, None);
}

#[test]
fn the_neighbours_are_one_of_each_kind_of_others_ready_linux_nodes_or_else_drovers() {
    let node = |id: &str, os: &str, labels: &[(&str, &str)]| {
        let labels = labels
            .iter()
            .chain([&("kubernetes.io/os", os)])
            .map(|(key, value)| ((*key).into(), (*value).into()))
            .collect();
        Arc::new(Node { instance_id: id.into(), health: NodeHealth::Ready, labels, ..Node::default() })
    };
    let pool = |name| [("karpenter.sh/nodepool", name)];
    let mut nodes = vec![
        node("i-drover", "linux", &[(keys::NAMESPACE, "a"), (keys::NODE_GROUP, "b")]),
        node("i-windows", "windows", &[]),
        node("fargate-ip-10-0-0-1", "linux", &[]),
    ];
    let (sample, ids) = Neighbours::sample(&nodes);
    assert_eq!((sample.are_drovers, ids), (true, vec!["i-drover"]));
    nodes.extend([
        node("i-1", "linux", &pool("a")),
        node("i-2", "linux", &pool("a")),
        node("i-3", "linux", &pool("b")),
    ]);
    let (sample, ids) = Neighbours::sample(&nodes);
    assert_eq!((sample.are_drovers, ids), (false, vec!["i-2", "i-3"]));
}

/// The second zone offers only `m5.large`.
fn with_offerings(patch: Value) -> World {
    let mut world = World::new(patch);
    let zones = |name: &str| {
        ["eu-west-1a"].into_iter().chain((name == "m5.large").then_some("eu-west-1b")).map(String::from).collect()
    };
    world.lookups.offerings =
        Some(world.lookups.hardware.iter().map(|it| (it.name.clone(), zones(&it.name))).collect());
    world
}

#[test]
fn default_subnets_leave_out_a_zone_that_lacks_the_instance_type() {
    let mixed = json!(["m5.large", "m6i.large"]);
    for (patch, zones) in [
        (json!({"instanceType": "m6i.large"}), 1),
        (json!({"type": "Managed", "instanceTypes": mixed}), 1),
        (json!({"instancesDistribution": {"instanceTypes": mixed}}), 2),
        (json!({"type": "Managed", "instanceSelector": {"vCPUs": 2}}), 2),
    ] {
        let mut world = with_offerings(patch.clone());
        world.run();
        assert_eq!(world.record().resolved.subnets, ["subnet-private-a", "subnet-private-b"][..zones], "{patch}");
    }
    let mut world = with_offerings(json!({"type": "Managed"}));
    world.run();
    world.edit(json!({"instanceType": "m6i.large"}));
    world.run();
    assert_eq!(world.record().resolved.subnets, ["subnet-private-a"]);
}

#[test]
fn a_named_zone_that_lacks_the_instance_type_is_refused_before_any_stack() {
    for (field, names) in [("subnets", "subnet-private-b"), ("availabilityZones", "eu-west-1b")] {
        let decision = with_offerings(json!({"instanceType": "m6i.large", field: [names]})).step();
        assert_stalled(&decision.report, Reason::InstanceTypeNotFound, "eu-west-1b does not offer m6i.large; take");
        assert!(decision.report.message.contains(field) && decision.action.is_none());
    }
}
