//! What a group exposes where its spec is silent: the node role, SSH, its subnets and its role's limits.

use std::sync::Arc;

use drover_core::group::Action;
use drover_core::stack::template::Deployed;
use drover_crds::Reason;
use serde_json::{Value, json};

use super::TYPES;
use crate::support::eksctl::{imported, launching, self_managed};
use crate::support::world::World;
use crate::support::{assert_stalled, iam, merged};

const VPC: &str = "10.0.0.0/16";
const EVERYONE: [&str; 2] = ["0.0.0.0/0", "::/0"];

impl World {
    fn hop_limit(&self) -> Value {
        let [revision] = &self.facts.revisions[..] else { panic!("it is still rolling") };
        let resources = &revision.deployed.json()["Resources"];
        resources["LaunchTemplate"]["Properties"]["LaunchTemplateData"]["MetadataOptions"]["HttpPutResponseHopLimit"]
            .clone()
    }

    /// Each as `port from source`.
    fn open_ports(&self) -> Vec<String> {
        let [revision] = &self.facts.revisions[..] else { panic!("it is still rolling") };
        let template = revision.deployed.json();
        let rules = template["Resources"]["SecurityGroup"]["Properties"]["SecurityGroupIngress"].as_array();
        let rules = rules.into_iter().flatten().filter(|rule| rule["FromPort"] == 22 || rule["FromPort"] == 3389);
        let source = |rule: &Value| {
            ["CidrIp", "CidrIpv6", "SourceSecurityGroupId"].iter().find_map(|it| rule[it].as_str()).unwrap().to_owned()
        };
        rules.map(|rule| format!("{} from {}", rule["FromPort"], source(rule))).collect()
    }

    fn finding_codes(&self) -> Vec<&str> {
        self.status().progress.findings.iter().map(|finding| finding.code.as_str()).collect()
    }

    /// Returns whether the edit replaced the nodes.
    #[track_caller]
    fn rolls_for(&mut self, patch: Value) -> bool {
        let before = self.facts.revisions[0].stack.id.clone();
        self.edit(patch);
        self.run();
        assert!(self.decide().report.is_ready(), "{:?}", self.decide().report);
        self.facts.revisions[0].stack.id != before
    }

    #[track_caller]
    fn assert_holds(&mut self, patch: Value, words: &str) {
        self.edit(patch);
        assert_eq!(self.run(), [""; 0]);
        assert_stalled(&self.decide().report, Reason::InvalidSpec, words);
    }
}

fn ready(fields: Value) -> World {
    let mut world = World::in_region(fields);
    world.lookups.vpc_cidrs = vec![VPC.into()];
    world.run_until_ready()
}

fn public_with_ssh(ssh: Value) -> Value {
    json!({"privateNetworking": false, "ssh": merged(json!({"publicKeyName": "ops"}), ssh)})
}

/// As the first release made it: open to everyone, though its spec names no source.
fn open_by_default() -> World {
    let mut world = ready(public_with_ssh(json!({})));
    let revision = &mut world.facts.revisions[0];
    let mut template = revision.deployed.json();
    let rule = |kind: &str, all: &str| json!({"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, kind: all});
    template["Resources"]["SecurityGroup"]["Properties"]["SecurityGroupIngress"] =
        json!([rule("CidrIp", EVERYONE[0]), rule("CidrIpv6", EVERYONE[1])]);
    revision.deployed = Arc::new(Deployed::read(&template.to_string()).unwrap());
    world.into_version_1_if(true)
}

#[test]
fn pods_cannot_use_a_new_groups_role_unless_the_spec_gives_it_rights_for_them_or_says_so() {
    let policy = json!({"Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}]});
    for type_ in TYPES {
        for (fields, hop_limit) in [
            (json!({}), 1),
            (json!({"ssh": {"enableSsm": true}, "iam": {"withAddonPolicies": {"ebs": false}}}), 1),
            (json!({"disablePodIMDS": false}), 2),
            (json!({"disableIMDSv1": false}), 2),
            (json!({"iam": {"withAddonPolicies": {"ebs": true}}}), 2),
            (json!({"iam": {"attachPolicyARNs": [iam("policy/apps")]}}), 2),
            (json!({"iam": {"attachPolicy": policy}}), 2),
            (json!({"iam": {"instanceRoleARN": iam("role/nodes")}}), 2),
            (json!({"iam": {"instanceRoleARN": iam("role/nodes")}, "disablePodIMDS": true}), 1),
        ] {
            let mut all = merged(json!({"type": type_, "iam": {}}), fields.clone());
            all["iam"]["instanceRoleARN"] = fields["iam"]["instanceRoleARN"].clone();
            let world = World::ready(all);
            assert_eq!((world.hop_limit(), world.finding_codes()), (json!(hop_limit), vec![]), "{fields}");
        }
    }
}

#[test]
fn a_group_whose_pods_could_use_its_role_keeps_that_through_an_upgrade_and_a_roll_until_it_is_told() {
    // Its shape is then that of a group which the first release made without the field.
    let mut world = World::ready(json!({"iam": null, "disablePodIMDS": false}));
    world.edit(json!({"disablePodIMDS": null}));
    let mut world = world.into_version_1_if(true);
    assert_eq!(world.finding_codes(), ["pods-can-use-node-role"]);

    assert!(world.rolls_for(json!({"volumeSize": 100})));
    assert_eq!((world.hop_limit(), world.finding_codes()), (json!(2), vec!["pods-can-use-node-role"]));
    assert!(!world.rolls_for(json!({"disablePodIMDS": false})) && world.finding_codes().is_empty());
    assert!(world.rolls_for(json!({"disablePodIMDS": true})));
    assert_eq!(world.hop_limit(), 1);
}

#[test]
fn only_a_written_false_lets_pods_use_a_role_that_they_could_not() {
    let mut world = World::ready(json!({"iam": null}));
    assert!(!world.rolls_for(json!({"disablePodIMDS": true})));
    assert!(!world.rolls_for(json!({"disablePodIMDS": null, "iam": {"withAddonPolicies": {"ebs": true}}})));
    assert_eq!(world.finding_codes(), ["pods-cannot-use-node-role"]);
    assert!(world.rolls_for(json!({"volumeSize": 100})));
    assert_eq!(world.hop_limit(), 1);

    assert!(world.rolls_for(json!({"disablePodIMDS": false})));
    assert_eq!((world.hop_limit(), world.finding_codes()), (json!(2), vec![]));
}

#[test]
fn reverting_the_edit_that_shut_pods_out_rolls_back() {
    let mut world = World::ready(json!({"desiredCapacity": 3}));
    world.edit(json!({"disablePodIMDS": true}));
    world.run_to("resize to 1");
    assert!(!world.rolls_for(json!({"disablePodIMDS": null})));
    assert_eq!(world.hop_limit(), 2);
}

#[test]
fn ssh_is_open_to_the_vpc_unless_a_field_says_otherwise() {
    for (ssh, open) in [
        (json!({}), vec!["22 from 10.0.0.0/16"]),
        (json!({"sourceCIDRs": EVERYONE}), vec!["22 from 0.0.0.0/0", "22 from ::/0"]),
        (json!({"sourceSecurityGroupIds": ["sg-0a"]}), vec!["22 from sg-0a"]),
        (
            json!({"sourceCIDRs": ["192.0.2.7/32"], "sourceSecurityGroupIds": ["sg-0a"]}),
            vec!["22 from 192.0.2.7/32", "22 from sg-0a"],
        ),
        (json!({"port": 3389}), vec!["3389 from 10.0.0.0/16"]),
        (json!({"allow": false}), vec![]),
    ] {
        let world = ready(public_with_ssh(ssh));
        assert_eq!(world.open_ports(), open);
        assert_eq!(world.finding_codes(), [""; 0]);
    }
    let windows = merged(public_with_ssh(json!({})), json!({"amiFamily": "WindowsServer2022CoreContainer"}));
    assert_eq!(ready(windows).open_ports(), ["3389 from 10.0.0.0/16"]);
}

#[test]
fn a_group_that_was_open_to_everyone_stays_so_with_a_finding_until_its_spec_names_sources() {
    let mut world = open_by_default();
    assert_eq!(world.finding_codes(), ["ssh-open-to-internet"]);
    assert!(world.rolls_for(json!({"ssh": {"publicKeyName": "other"}})));
    assert_eq!(world.open_ports(), ["22 from 0.0.0.0/0", "22 from ::/0"]);

    assert!(
        !world.rolls_for(json!({"ssh": {"sourceCIDRs": EVERYONE, "port": 22}})) && world.finding_codes().is_empty()
    );
    assert!(world.rolls_for(json!({"ssh": {"sourceCIDRs": [VPC]}})));
    assert_eq!(world.open_ports(), ["22 from 10.0.0.0/16"]);
}

#[test]
fn the_internet_is_inherited_for_no_other_port_or_subnets_and_not_once_it_was_written_and_removed() {
    let written = ready(public_with_ssh(json!({"sourceCIDRs": EVERYONE})));
    for (mut world, edit, open) in [
        (open_by_default(), json!({"ssh": {"port": 3389}}), "3389 from 10.0.0.0/16"),
        (open_by_default(), json!({"privateNetworking": true}), "22 from 10.0.0.0/16"),
        (written, json!({"ssh": {"sourceCIDRs": null}}), "22 from 10.0.0.0/16"),
    ] {
        assert!(world.rolls_for(edit));
        assert_eq!(world.open_ports(), [open]);
    }
}

#[test]
fn removing_the_last_source_opens_nothing() {
    for (field, source) in [("sourceSecurityGroupIds", "sg-0a"), ("sourceCIDRs", "192.0.2.7/32")] {
        let mut world = ready(public_with_ssh(json!({field: [source]})));
        world.assert_holds(json!({"ssh": {field: null}}), &format!("admit only {source}; name those again, or set"));
        assert!(world.rolls_for(json!({"ssh": {"sourceCIDRs": [VPC]}})));
    }
}

#[test]
fn an_imported_windows_group_keeps_eksctls_port_even_if_its_manifest_lacks_it() {
    let rule = |kind: &str, all: &str| json!({"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, kind: all});
    let rules = json!([rule("CidrIp", EVERYONE[0]), rule("CidrIpv6", EVERYONE[1])]);
    for edit in [json!({}), json!({"ssh": {"port": null, "sourceCIDRs": null}})] {
        let mut candidate = self_managed(json!({
            "SG": {"Properties": {"SecurityGroupIngress": rules}},
            "NodeGroupLaunchTemplate": {"Properties": {"LaunchTemplateData": {"KeyName": "ops", "UserData": null}}},
        }));
        candidate.image_name = Some("Windows_Server-2022-English-Core-EKS_Optimized-1.34-2025.12.01".into());
        let ssh = json!(imported(&candidate).instance.ssh);
        assert_eq!(ssh, json!({"allow": true, "publicKeyName": "ops", "sourceCIDRs": EVERYONE, "port": 22}));

        let mut world = World::adopted(candidate, edit);
        world.lookups = crate::stack::region::Region::new(json!(world.facts.group.spec)).lookups;
        assert!(world.rolls_for(json!({"volumeSize": 100})));
        assert_eq!(world.open_ports(), ["22 from 0.0.0.0/0", "22 from ::/0"]);
    }
}

#[test]
fn import_writes_out_whether_pods_can_use_the_role() {
    for (hop_limit, is_disabled) in [(1, true), (2, false)] {
        let spec = imported(&launching(&json!({"MetadataOptions": {"HttpPutResponseHopLimit": hop_limit}})));
        assert_eq!(spec.instance.disable_pod_imds, Some(is_disabled));
    }
}

#[test]
fn removing_private_subnets_moves_no_node_to_a_public_one() {
    let mut world = World::ready(json!({"subnets": ["subnet-private-elsewhere"]}));
    Arc::make_mut(world.facts.cluster.as_mut().unwrap()).subnet_ids = vec!["subnet-public".into()];
    world.assert_holds(json!({"subnets": null}), "set it to [subnet-private-elsewhere], or set spec.privateNetworking");
    assert!(world.rolls_for(json!({"privateNetworking": false})));
}

#[test]
fn a_permissions_boundary_goes_only_when_the_spec_says_none() {
    let boundary = iam("policy/boundary");
    let own = json!({"instanceRoleARN": null, "instanceRolePermissionsBoundary": boundary});
    for (role, edit) in [
        (own.clone(), json!({"iam": null})),
        (own, json!({"iam": null, "type": "Managed"})),
        (json!({}), json!({"iam": null})),
    ] {
        let mut world = World::ready(json!({"iam": role}));
        world.role_rights.boundary = Some(boundary.clone());
        world.assert_holds(edit, &format!("set spec.iam.instanceRolePermissionsBoundary to {boundary} to keep it"));

        world.edit(json!({"iam": {"instanceRolePermissionsBoundary": "None"}}));
        let Some(Action::CreateStack { template, .. } | Action::UpdateStack { template, .. }) = world.step().action
        else {
            panic!("no role is written");
        };
        assert!(template.contains("AWS::IAM::Role") && !template.contains("PermissionsBoundary"));
    }
}

#[test]
fn the_cnis_policy_comes_back_only_when_the_spec_says_so() {
    let mut world = World::ready(json!({"iam": {"instanceRoleARN": null, "withCNIPolicy": false}}));
    world.assert_holds(json!({"iam": null}), "would gain AmazonEKS_CNI_Policy");
    world.edit(json!({"iam": {"withCNIPolicy": true}}));
    assert_eq!(world.run(), ["update role"]);
}
