//! What is checked against AWS before any stack, and what is chosen from its answers.

use drover_core::group::resolve::{CustomImage, LaunchTemplate, selected_memory};
use drover_core::stack::Architecture;
use drover_crds::{NodeType, Reason};
use serde_json::{Value, json};

use super::region::{Region, WINDOWS};
use crate::support::{assert_stalled, assert_waiting, merged};

type Row = (Value, fn(&mut Region), Reason, &'static str);

fn assert_refused(rows: Vec<Row>) {
    for (patch, arrange, reason, words) in rows {
        let refusal = Region::new(patch.clone()).with(arrange).revision().expect_err(&patch.to_string());
        assert_stalled(&refusal, reason, words);
    }
}

fn image(region: &mut Region) -> &mut CustomImage {
    region.lookups.custom_image.as_mut().unwrap()
}

fn template(region: &mut Region) -> &mut LaunchTemplate {
    region.lookups.launch_template.as_mut().unwrap()
}

fn managed_group(patch: Value, arrange: fn(&mut Region)) -> Value {
    let region = Region::new(merged(json!({"type": "Managed"}), patch)).with(arrange);
    region.resources().unwrap()["NodeGroup"]["Properties"].take()
}

#[test]
fn instance_types_must_exist_and_suit_each_other_and_the_spec() {
    let types = |names: &[&str]| json!({"instanceTypes": names});
    let mixed = json!({"instancesDistribution": {"instanceTypes": ["m5.large", "m7g.large"]}});
    let selector = |fields: Value| json!({"instanceSelector": fields});
    assert_refused(vec![
        (types(&["m5.large", "m5.huge"]), |_| {}, Reason::InstanceTypeNotFound, "m5.huge; correct spec.instanceTypes"),
        (mixed, |_| {}, Reason::ArchitectureMismatch, "instanceTypes, m5.large is x86_64 and m7g.large is arm64"),
        (types(&["g5.xlarge", "inf2.xlarge"]), |_| {}, Reason::ArchitectureMismatch, "need different drivers"),
        (json!({"efaEnabled": true}), |_| {}, Reason::InvalidSpec, "m5.large does not support spec.efaEnabled"),
        (
            json!({"instanceType": "a1.large"}),
            |it| it.lookups.hardware[0].name = "a1.large".into(),
            Reason::InvalidSpec,
            "does not support spec.amiFamily",
        ),
        (json!({"cpuCredits": "unlimited"}), |_| {}, Reason::InvalidSpec, "does not support spec.cpuCredits"),
        (json!({"enclaveEnabled": true}), |_| {}, Reason::InvalidSpec, "does not support spec.enclaveEnabled"),
        (selector(json!({"vCPUs": 3})), |_| {}, Reason::InstanceTypeNotFound, "fits spec.instanceSelector"),
        (selector(json!({"gpus": 1, "neuron_devices": 1})), |_| {}, Reason::InstanceTypeNotFound, "loosen it"),
        (selector(json!({"allow": "m5("})), |_| {}, Reason::InvalidSpec, "instanceSelector.allow is no regular"),
    ]);
}

#[test]
fn the_image_must_exist_and_suit_the_spec() {
    let custom = || json!({"ami": "ami-1"});
    let unpublished: fn(&mut Region) = |region| region.lookups.image_id = None;
    assert_refused(vec![
        (
            json!({"amiFamily": "AmazonLinux2"}),
            unpublished,
            Reason::ImageNotFound,
            "(it ends with 1.32) of Kubernetes 1.34",
        ),
        (json!({"amiFamily": WINDOWS, "instanceType": "m7g.large"}), |_| {}, Reason::ImageNotFound, "for m7g.large"),
        (custom(), |region| region.lookups.custom_image = None, Reason::ImageNotFound, "correct spec.ami"),
        (
            custom(),
            |region| image(region).architecture = Architecture::Arm,
            Reason::ArchitectureMismatch,
            "ami-1 is arm64",
        ),
        (custom(), |region| image(region).node_type = NodeType::Windows, Reason::InvalidSpec, "set spec.amiFamily"),
        (custom(), |region| image(region).volumes[0].1 = 81, Reason::InvalidSpec, "needs 81 GiB on /dev/xvda"),
        (
            json!({"additionalVolumes": [{"volumeName": "/dev/xvda"}]}),
            |_| {},
            Reason::InvalidSpec,
            "additionalVolumes names",
        ),
    ]);
}

#[test]
fn subnets_must_be_in_the_vpc_and_suit_the_spec() {
    let fabric = |patch| merged(json!({"instanceType": "p4d.24xlarge", "efaEnabled": true}), patch);
    let namesakes: fn(&mut Region) = |region| region.lookups.subnets[1].name = Some("dev-private-a".into());
    assert_refused(vec![
        (json!({"subnets": ["10.9.0.0/24"]}), |_| {}, Reason::SubnetNotFound, "vpc-1 has no subnet 10.9.0.0/24"),
        (json!({"subnets": ["dev-private-a"]}), namesakes, Reason::SubnetNotFound, "give ids in spec.subnets"),
        (json!({"availabilityZones": ["eu-west-1a", "eu-west-1c"]}), |_| {}, Reason::SubnetNotFound, "in eu-west-1c"),
        (
            fabric(json!({"availabilityZones": ["eu-west-1a", "eu-west-1b"]})),
            |_| {},
            Reason::InvalidSpec,
            "single zone",
        ),
        (fabric(json!({"privateNetworking": false})), |_| {}, Reason::InvalidSpec, "each node 4 interfaces"),
    ]);
    for (patch, subnets) in [
        (
            json!({"subnets": ["10.0.1.0/24", "dev-public", "subnet-public"]}),
            json!(["subnet-private-b", "subnet-public"]),
        ),
        (json!({"availabilityZones": ["eu-west-1b"]}), json!(["subnet-private-b"])),
        (fabric(json!({})), json!(["subnet-private-a"])),
    ] {
        assert_eq!(managed_group(patch, |_| {})["Subnets"], subnets);
    }
}

#[test]
fn a_windows_group_needs_a_cluster_that_is_prepared_for_it() {
    let windows = || json!({"amiFamily": WINDOWS});
    assert_refused(vec![
        (windows(), |region| region.lookups.windows.has_ipam = false, Reason::WindowsNotEnabled, "enable-windows-ipam"),
        (
            windows(),
            |region| region.lookups.windows.cluster_policies.clear(),
            Reason::WindowsNotEnabled,
            "role/cluster",
        ),
        (windows(), Region::use_ipv6, Reason::InvalidSpec, "IPv6, which EKS does not offer for Windows"),
    ]);
    let alone = Region::new(windows()).with(|region| region.lookups.windows.has_linux_nodes = false);
    assert_waiting(&alone.revision().unwrap_err(), Reason::WindowsNotEnabled, "CoreDNS");
}

#[test]
fn a_launch_template_must_exist_and_hold_nothing_that_eks_or_the_spec_also_sets() {
    let with = |patch| merged(json!({"type": "Managed", "launchTemplate": {"id": "lt-1", "version": "2"}}), patch);
    let typed: fn(&mut Region) = |region| template(region).instance_type = Some("m7g.large".into());
    let imaged: fn(&mut Region) = |region| template(region).image_id = Some("ami-1".into());
    assert_refused(vec![
        (
            with(json!({})),
            |region| region.lookups.launch_template = None,
            Reason::LaunchTemplateNotFound,
            "version 2 of",
        ),
        (with(json!({})), |region| template(region).forbidden.push("a subnet"), Reason::InvalidSpec, "sets a subnet"),
        (with(json!({"instanceType": "m5.large"})), typed, Reason::InvalidSpec, "sets an instance type"),
        (with(json!({"releaseVersion": "Latest"})), imaged, Reason::InvalidSpec, "sets an image"),
        (with(json!({})), imaged, Reason::ImageNotFound, "correct spec.launchTemplate"),
        (with(json!({"amiFamily": "Ubuntu2404"})), |_| {}, Reason::InvalidSpec, "EKS cannot boot"),
    ]);
    let group = managed_group(with(json!({})), typed);
    assert_eq!((&group["AmiType"], &group["InstanceTypes"]), (&json!("AL2023_ARM_64_STANDARD"), &Value::Null));
}

#[test]
fn a_selector_takes_current_types_first_and_accelerators_only_on_request() {
    for (selector, more, types) in [
        (json!({"vCPUs": 2}), json!({}), &["m5.large", "m6i.large", "t3.large", "m4.large"][..]),
        (json!({"memory": "16GiB"}), json!({}), &["c5n.xlarge", "m6i.xlarge"]),
        (json!({"memory": 8, "cpuArchitecture": "arm64"}), json!({}), &["m6g.large", "m7g.large"]),
        (json!({"allow": "^m", "deny": r"4|\.x"}), json!({}), &["m5.large", "m6i.large"]),
        (json!({"gpus": 1}), json!({}), &["g5.xlarge"]),
        (json!({"neuron_devices": 1, "gpus": 0}), json!({}), &["inf2.xlarge"]),
        (json!({"vCPUs": 2}), json!({"cpuCredits": "standard"}), &["t3.large"]),
    ] {
        assert_eq!(
            managed_group(merged(json!({"instanceSelector": selector}), more), |_| {})["InstanceTypes"],
            json!(types)
        );
    }
    let crowded: fn(&mut Region) = |region| {
        let all = &mut region.lookups.hardware;
        all.extend(vec![all[1].clone(); 30]);
    };
    assert_eq!(
        managed_group(json!({"instanceSelector": {"vCPUs": 2}}), crowded)["InstanceTypes"].as_array().unwrap().len(),
        20
    );
}

#[test]
fn memory_is_read_in_binary_units() {
    for (memory, mib) in [
        (json!(4), 4096),
        (json!("4"), 4096),
        (json!("0.5 GB"), 512),
        (json!("512MiB"), 512),
        (json!("1.5t"), 1_572_864),
    ] {
        assert_eq!(selected_memory(&serde_json::from_value(json!({"memory": memory})).unwrap()), Some(mib), "{memory}");
    }
}

#[test]
fn an_inline_policy_must_be_a_plain_policy_within_iams_limit() {
    let allowing = |resource: Value| json!({"Statement": {"Effect": "Allow", "Action": "s3:*", "Resource": resource}});
    for (policy, words) in [
        (json!({"Effect": "Allow"}), "needs a Statement"),
        (allowing(json!({"Fn::Sub": "${AWS::AccountId}"})), "a CloudFormation function"),
        (allowing(json!([{"Ref": "Role"}])), "a CloudFormation function"),
        (allowing(json!("{{resolve:ssm:x}}")), "write the value out"),
        (allowing(json!("a".repeat(10_240))), "IAM takes 10240"),
    ] {
        let refusal = Region::new(json!({"iam": {"attachPolicy": policy}})).role().unwrap_err();
        assert_stalled(&refusal, Reason::InvalidSpec, words);
        assert!(refusal.message.starts_with("spec.iam.attachPolicy"));
    }
    let with_variable = allowing(json!("arn:aws:s3:::reports/${aws:userid}"));
    let role = Region::new(json!({"iam": {"attachPolicy": with_variable}})).role().unwrap();
    assert_eq!(role["Resources"]["Role"]["Properties"]["Policies"][0]["PolicyDocument"], with_variable);
}

#[test]
fn in_an_ipv6_cluster_a_role_that_runs_the_cni_may_assign_ipv6_addresses() {
    let listing = |name: &str, with_cni: Option<bool>| json!({"iam": {"attachPolicyARNs": [format!("arn:aws:iam::aws:policy/{name}")], "withCNIPolicy": with_cni}});
    for (patch, may) in [
        (json!({}), true),
        (listing("AmazonS3ReadOnlyAccess", None), true),
        (listing("AmazonS3ReadOnlyAccess", Some(false)), false),
        (listing("AmazonEKS_CNI_Policy", Some(false)), true),
    ] {
        let role = Region::new(patch).with(Region::use_ipv6).role().unwrap();
        assert_eq!(role.to_string().contains("ec2:AssignIpv6Addresses"), may);
    }
}
