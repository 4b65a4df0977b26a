//! Another way to say what a group has replaces no node.

use drover_crds::Reason;
use serde_json::{Value, json};

use super::TYPES;
use crate::support::eksctl::{managed, self_managed};
use crate::support::world::{OWN_ROLE, World};
use crate::support::{assert_stalled, iam, merged};

const BOTH_SUBNETS: [&str; 2] = ["subnet-private-b", "subnet-private-a"];

fn key(text: &str) -> Value {
    json!({"ssh": {"publicKey": format!("ssh-ed25519 {text}")}})
}

fn sources(ids: &[&str]) -> Value {
    json!({"ssh": {"publicKeyName": "ops", "sourceSecurityGroupIds": ids}})
}

fn types(names: &[&str]) -> Value {
    json!({"instanceType": null, "instanceSelector": null, "instanceTypes": names})
}

/// Whether the edit replaces the nodes. It is made to a group of this release and to one of the first, which agree.
#[track_caller]
fn rolls(fields: &Value, edit: &Value) -> bool {
    let [fresh, upgraded] = [false, true].map(|is_upgraded| {
        let mut world = World::in_region(fields.clone()).run_until_ready().into_version_1_if(is_upgraded);
        let nodes = world.facts.nodes.clone();
        world.edit(edit.clone());
        let mut world = world.run_until_ready();
        world.group().status = None;
        assert_eq!(world.run(), [""; 0], "{fields} {edit}");
        world.facts.nodes != nodes
    });
    assert_eq!(fresh, upgraded, "{fields} {edit}");
    fresh
}

#[test]
fn writing_out_or_respelling_what_the_nodes_have_replaces_none() {
    let zones = json!({"availabilityZones": ["eu-west-1a", "eu-west-1b"]});
    let open = json!({"capacityReservation": {"capacityReservationPreference": "open"}});
    let edits = [
        (key("AAAA ann@old"), key("AAAA ann@new")),
        (key("AAAA ann@old"), key("AAAA")),
        (sources(&["sg-2", "sg-3"]), sources(&["sg-3", "sg-2"])),
        (json!({}), types(&["m5.large"])),
        (json!({"instanceType": "m6i.large"}), types(&["m6i.large"])),
        (types(&["m6i.large"]), json!({"instanceTypes": null, "instanceType": "m6i.large"})),
        (json!({"instanceSelector": {"vCPUs": 2, "cpuArchitecture": "arm64"}}), types(&["m6g.large", "m7g.large"])),
        (json!({}), json!({"subnets": BOTH_SUBNETS})),
        (json!({}), json!({"subnets": ["dev-private-a", "10.0.1.0/24"]})),
        (json!({}), json!({"privateNetworking": true})),
        (json!({}), zones.clone()),
        (zones, json!({"availabilityZones": null, "subnets": BOTH_SUBNETS})),
        (json!({"subnets": BOTH_SUBNETS}), json!({"subnets": null})),
        (json!({}), json!({"ami": "ami-1-1.34.1-20260101"})),
        (json!({"iam": null}), json!({"iam": {"instanceRoleARN": iam(OWN_ROLE)}})),
        (json!({}), json!({"clusterDNS": "10.100.0.10", "volumeName": "/dev/xvda"})),
        (json!({"clusterDNS": "10.100.0.10"}), json!({"clusterDNS": null})),
        (json!({}), json!({"securityGroups": {"attachIDs": ["sg-1"]}})),
        (json!({}), open),
        (json!({"amiFamily": "Bottlerocket"}), json!({"bottlerocket": {"enableAdminContainer": false}})),
    ];
    for (fields, edit) in edits {
        for type_ in TYPES {
            assert!(!rolls(&merged(fields.clone(), json!({"type": type_})), &edit), "{type_} {fields} {edit}");
        }
    }
}

#[test]
fn so_it_is_with_the_fields_that_only_one_type_has() {
    let mix = |fields: Value| json!({"instanceType": null, "spot": null, "instancesDistribution": fields});
    let all_spot =
        json!({"onDemandPercentageAboveBaseCapacity": 0, "spotAllocationStrategy": "price-capacity-optimized"});
    let template =
        |version: Option<&str>| json!({"type": "Managed", "launchTemplate": {"id": "lt-1", "version": version}});
    let profile = json!({"iam": {"instanceRoleARN": null, "instanceProfileARN": iam("instance-profile/nodes")}});
    for (fields, edit, is_rolled) in [
        (json!({"instanceType": "t3.large"}), mix(json!({"instanceTypes": ["t3.large"]})), false),
        (json!({"instanceType": "t3.large"}), mix(json!({"instanceTypes": ["m6i.large"]})), true),
        (mix(json!({"maxPrice": 0.5})), mix(json!({"onDemandBaseCapacity": 0, "spotInstancePools": 2})), false),
        (mix(json!({"maxPrice": 0.5})), mix(json!({"maxPrice": 0.6})), true),
        (mix(json!({"maxPrice": 0.5})), mix(json!({"capacityRebalance": true})), true),
        (json!({"spot": true}), mix(all_spot), false),
        (json!({"spot": true}), mix(json!({"onDemandPercentageAboveBaseCapacity": 0})), true),
        (template(None), template(Some("1")), false),
        (template(Some("2")), template(None), false),
        (template(None), template(Some("2")), true),
        (profile, json!({"iam": {"instanceRoleARN": iam("role/nodes")}}), false),
    ] {
        assert_eq!(rolls(&fields, &edit), is_rolled, "{fields} {edit}");
    }
}

#[test]
fn asking_for_something_else_still_replaces_them() {
    let edits = [
        (key("AAAA ann@old"), key("BBBB ann@old")),
        (key("AAAA"), json!({"ssh": null})),
        (key("AAAA"), json!({"ssh": {"sourceSecurityGroupIds": ["sg-2"]}})),
        (json!({}), json!({"ssh": {"allow": true}})),
        (sources(&["sg-2", "sg-3"]), sources(&["sg-2"])),
        (json!({"instanceType": "m6i.large"}), json!({"instanceType": null})),
        (json!({}), types(&["m5.large", "m6i.large"])),
        (types(&["m5.large", "m6i.large"]), types(&["m6i.large", "m5.large"])),
        (json!({}), json!({"instanceSelector": {"vCPUs": 2}})),
        (json!({}), json!({"spot": true})),
        (json!({"spot": true}), json!({"spot": null})),
        (json!({}), json!({"subnets": ["subnet-private-a"]})),
        (json!({}), json!({"availabilityZones": ["eu-west-1a"]})),
        (json!({}), json!({"privateNetworking": false})),
        (json!({}), json!({"privateNetworking": true, "volumeSize": 100})),
        (json!({}), json!({"iam": {"instanceRoleARN": iam("role/other")}})),
        (json!({}), json!({"iam": null})),
        (json!({}), json!({"clusterDNS": "10.100.0.53"})),
        (json!({"clusterDNS": "10.100.0.53"}), json!({"clusterDNS": "10.100.0.10"})),
        (json!({}), json!({"securityGroups": {"attachIDs": ["sg-1", "sg-2"]}})),
        (json!({"amiFamily": "Bottlerocket"}), json!({"bottlerocket": {"enableAdminContainer": true}})),
    ];
    for (fields, edit) in edits {
        for type_ in TYPES {
            assert!(rolls(&merged(fields.clone(), json!({"type": type_})), &edit), "{type_} {fields} {edit}");
        }
    }
}

#[test]
fn subnets_that_are_not_as_private_as_the_spec_says_are_still_refused() {
    let mut world = World::ready(json!({}));
    world.edit(json!({"subnets": BOTH_SUBNETS, "privateNetworking": false}));
    assert_eq!(world.run(), [""; 0]);
    assert_stalled(&world.decide().report, Reason::SubnetNotFound, "is not public");
}

#[test]
fn a_roll_goes_on_to_the_same_revision() {
    for edit in [json!({"privateNetworking": true}), types(&["m5.large"]), json!({"tags": {"team": "a"}})] {
        let mut world = World::surging(json!({}));
        let target = world.facts.revisions[1].stack.name.clone();
        world.edit(edit.clone());
        let mut world = world.run_until_ready();
        assert_eq!((world.sizes(), &world.facts.revisions[0].stack.name), ([1, 3, 9], &target), "{edit}");
    }
}

#[test]
fn an_adopted_group_keeps_its_nodes_too() {
    let with_key = self_managed(json!({
        "SG": {"Properties": {"SecurityGroupIngress": [{"FromPort": 22}]}},
        "NodeGroupLaunchTemplate": {"Properties": {"LaunchTemplateData": {"KeyName": "eksctl-dev-nodegroup-old-0a"}}},
    }));
    let pasted = json!({"ssh": {"publicKeyName": null, "publicKey": "ssh-ed25519 AAAA ann@old"}});
    for (candidate, fields, edit) in [
        (self_managed(json!({})), json!({"subnets": null}), json!({"subnets": ["subnet-public"]})),
        (self_managed(json!({})), json!({}), types(&["m6i.large"])),
        (managed(json!({})), json!({}), types(&["m6i.large"])),
        (with_key, pasted, key("AAAA ann@new")),
    ] {
        let mut world = World::adopted(candidate, fields);
        world.edit(edit.clone());
        assert_eq!(world.run(), [""; 0], "{edit}");
    }
}
