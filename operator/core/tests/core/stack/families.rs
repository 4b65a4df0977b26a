//! Each family's image and user data.

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_core::stack::template::Deployed;
use drover_core::stack::{Accelerator, Architecture, Flavour, Image, Settings};
use drover_crds::{AmiFamily, Reason};
use insta::assert_snapshot;
use serde_json::{Value, json};

use super::region::{LAUNCH_DATA, Region, SYSTEMS, WINDOWS, user_data_of};
use crate::support::{assert_stalled, group_id, merged, spec};

/// Text that shells, YAML, TOML, MIME and CloudFormation each have a meaning for.
const HOSTILE: &str = "echo 'a' \"b\" $HOME ${x} `id` \\ {{resolve:ssm:x}}\n--DROVER-BOUNDARY\n--DROVER-BOUNDARY--\n\
                       export CLUSTER_NAME=x\nexport NODE_LABELS=x\n    flags: []\n$KubeletExtraArgs = 'x'";

fn typical(family: &str, patch: Value) -> Value {
    let fields = json!({
        "amiFamily": family,
        "labels": {"team": "a", "empty": "", "node-role.kubernetes.io/db": ""},
        "taints": [{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}, {"key": "dedicated", "effect": "NoExecute"}],
    });
    merged(fields, patch)
}

/// The fields that the family reads however it is booted, with this text wherever any text may go.
fn customised(family: &str, text: &str) -> Value {
    match family {
        "Bottlerocket" => {
            json!({"maxPodsPerNode": 58, "bottlerocket": {"settings": {"motd": text}}, "ssh": {"allow": true}})
        }
        WINDOWS => json!({"preBootstrapCommands": [text]}),
        _ => json!({"maxPodsPerNode": 58, "preBootstrapCommands": [text]}),
    }
}

#[test]
fn each_way_of_booting_has_this_user_data() {
    for family in SYSTEMS {
        let text_of = |region: Region| region.user_data().unwrap();
        let with = |patch| Region::new(merged(typical(family, customised(family, "hostname")), patch));
        let mut sections = vec![
            ("self-managed", text_of(Region::new(typical(family, json!({}))))),
            ("managed", text_of(Region::new(typical(family, json!({"type": "Managed"}))))),
            ("managed, customised", text_of(with(json!({"type": "Managed"})))),
            ("managed, customised, with a custom image", text_of(with(json!({"type": "Managed", "ami": "ami-1"})))),
        ];
        if family != WINDOWS {
            let config = (family != "Bottlerocket").then(|| json!({"kubeReserved": {"cpu": "250m"}}));
            sections.push((
                "IPv6, customised",
                text_of(with(json!({"kubeletExtraConfig": config})).with(Region::use_ipv6)),
            ));
        }
        if !["Bottlerocket", "AmazonLinux2023"].contains(&family) {
            sections.push(("overridden", text_of(with(json!({"overrideBootstrapCommand": "my-bootstrap"})))));
        }
        let sections: Vec<_> = sections.iter().map(|(title, text)| format!("======== {title}\n{text}")).collect();
        assert_snapshot!(family, sections.join("\n"));
    }
}

#[test]
fn each_line_of_images_has_this_name_and_these_parameters() {
    let mut lines = Vec::new();
    for flavour in Flavour::all() {
        let release = if flavour.family == AmiFamily::Bottlerocket { "1.52.0-b7ac6e1a" } else { "1.32.9-20250920" };
        let (latest, pinned) = (flavour.parameters("1.32", None), flavour.parameters("1.32", Some(release)));
        let image = Image { ami_type: flavour.ami_type(), ..Image::custom("ami-1", "1.32") };
        assert_eq!(image.flavour(), Some(flavour));
        let pinned = if pinned == latest { String::new() } else { format!("\n  {}", pinned.release) };
        let line = format!("{}\n  {}{pinned}", image.ami_type, latest.id);
        lines.extend((!lines.contains(&line)).then_some(line));
    }
    assert_snapshot!("images", lines.join("\n"));
}

#[test]
fn the_instance_types_choose_the_variant() {
    for (family, types, ami_type) in [
        ("AmazonLinux2023", &["m7g.large"][..], "AL2023_ARM_64_STANDARD"),
        ("AmazonLinux2023", &["g5.xlarge"], "AL2023_x86_64_NVIDIA"),
        ("AmazonLinux2023", &["m5.large", "g5.xlarge"], "AL2023_x86_64_NVIDIA"),
        ("AmazonLinux2023", &["g5g.xlarge"], "AL2023_ARM_64_NVIDIA"),
        ("AmazonLinux2023", &["inf2.xlarge"], "AL2023_x86_64_NEURON"),
        ("AmazonLinux2", &["m7g.large"], "AL2_ARM_64"),
        ("AmazonLinux2", &["inf2.xlarge"], "AL2_x86_64_GPU"),
        ("Bottlerocket", &["g5g.xlarge"], "BOTTLEROCKET_ARM_64_NVIDIA"),
        ("Bottlerocket", &["inf2.xlarge"], "BOTTLEROCKET_x86_64"),
        ("WindowsServer2019FullContainer", &["g5.xlarge"], "WINDOWS_FULL_2019_x86_64"),
    ] {
        let region = Region::new(json!({"type": "Managed", "amiFamily": family, "instanceTypes": types}));
        assert_eq!(region.resources().unwrap()["NodeGroup"]["Properties"]["AmiType"], ami_type);
    }
    assert_eq!(Flavour::new(AmiFamily::AmazonLinux2, Architecture::Arm, Some(Accelerator::Nvidia)), None);
}

#[test]
fn eks_is_told_nothing_of_an_image_that_the_launch_template_names() {
    for patch in [json!({"amiFamily": "Ubuntu2404"}), json!({"ami": "ami-1"})] {
        let template = Region::new(merged(json!({"type": "Managed"}), patch)).revision().unwrap();
        let group = &template["Resources"]["NodeGroup"]["Properties"];
        assert!(["AmiType", "Version", "ReleaseVersion"].iter().all(|name| group[name].is_null()), "{group}");
        assert!(template.pointer(LAUNCH_DATA).unwrap()["ImageId"].is_string());
    }
}

#[test]
fn the_size_goes_to_the_volume_that_holds_the_pods_and_every_volume_is_encrypted() {
    let expected = [
        json!([["/dev/xvda", 100]]),
        json!([["/dev/xvda", 100]]),
        json!([["/dev/xvdb", 100], ["/dev/xvda", null]]),
        json!([["/dev/sda1", 100]]),
        json!([["/dev/sda1", 100]]),
    ];
    for (family, expected) in SYSTEMS.into_iter().zip(expected) {
        let template = Region::new(json!({"amiFamily": family, "volumeSize": 100})).revision().unwrap();
        let volumes = template.pointer(LAUNCH_DATA).unwrap()["BlockDeviceMappings"].as_array().unwrap();
        assert!(volumes.iter().all(|volume| volume["Ebs"]["Encrypted"] == true));
        let sizes: Value =
            volumes.iter().map(|volume| json!([volume["DeviceName"], volume["Ebs"]["VolumeSize"]])).collect();
        assert_eq!(sizes, expected, "{family}");
    }
}

#[test]
fn bottlerockets_data_volume_may_come_from_a_snapshot_unless_it_is_described_twice() {
    let fields = json!({"amiFamily": "Bottlerocket", "additionalVolumes": [{"volumeName": "/dev/xvdb", "snapshotID": "snap-1"}]});
    let template = Region::new(fields.clone()).revision().unwrap();
    let volumes = template.pointer(LAUNCH_DATA).unwrap()["BlockDeviceMappings"].as_array().unwrap();
    let sources: Value =
        volumes.iter().map(|volume| json!([volume["DeviceName"], volume["Ebs"]["SnapshotId"]])).collect();
    assert_eq!(sources, json!([["/dev/xvdb", "snap-1"], ["/dev/xvda", null]]));
    let refusal = Region::new(merged(fields, json!({"volumeSize": 100}))).revision().unwrap_err();
    assert_stalled(&refusal, Reason::InvalidSpec, "spec.additionalVolumes names /dev/xvdb");
}

#[test]
fn a_newer_release_is_known_by_each_familys_own_numbering() {
    for (ami_type, running, published, is_older) in [
        ("AL2023_x86_64_STANDARD", "1.34.9-20260101", "1.34.10-20260201", true),
        ("AL2023_x86_64_STANDARD", "1.34.2-20260201", "1.34.1-20260101", false),
        ("BOTTLEROCKET_x86_64", "1.9.0-ffffffff", "1.10.0-00000000", true),
        ("BOTTLEROCKET_x86_64", "1.10.0-00000000", "1.9.0-ffffffff", false),
        ("UBUNTU_24.04_x86_64", "ami-1", "ami-2", true),
        ("WINDOWS_CORE_2022_x86_64", "ami-1", "ami-1", false),
    ] {
        let image =
            Image { ami_type: ami_type.into(), release_version: running.into(), ..Image::custom("ami-1", "1.34") };
        assert_eq!(image.is_older_than(published), is_older, "{running} and {published}");
    }
}

#[test]
fn changing_labels_and_taints_in_place_gives_the_user_data_of_a_new_group_whatever_the_commands_hold() {
    let edits = [
        json!({"labels": {"team": null, "new": "DROVER"}, "taints": []}),
        json!({"taints": [{"key": "example.com/new", "value": "x", "effect": "PreferNoSchedule"}]}),
    ];
    for family in SYSTEMS {
        let overriding = (!["AmazonLinux2023", "Bottlerocket"].contains(&family)).then_some(HOSTILE);
        let not_ascii = overriding.filter(|_| family != WINDOWS).map(|_| "echo größe\r");
        for command in [None, overriding, not_ascii] {
            let mut fields =
                merged(typical(family, customised(family, HOSTILE)), json!({"overrideBootstrapCommand": command}));
            let mut template = Region::new(fields.clone()).revision().unwrap();
            for edit in &edits {
                fields = merged(fields, edit.clone());
                let deployed = Deployed::read(&template.to_string()).unwrap();
                let record = deployed.record.with_settings(Settings::of(&spec(fields.clone())));
                template = serde_json::from_str(&deployed.patched(&group_id(), &record).unwrap()).unwrap();
                assert_eq!(user_data_of(&template), Region::new(fields.clone()).user_data().unwrap(), "{fields}");
            }
        }
    }
}

#[test]
fn labels_are_not_written_into_user_data_that_someone_else_has_replaced() {
    for family in SYSTEMS {
        let mut template = Region::new(typical(family, json!({}))).revision().unwrap();
        template.pointer_mut(LAUNCH_DATA).unwrap()["UserData"] = BASE64_STANDARD.encode("#!/bin/sh\nmine\n").into();
        let deployed = Deployed::read(&template.to_string()).unwrap();
        let record = deployed.record.with_settings(Settings::of(&spec(json!({}))));
        assert_stalled(&deployed.patched(&group_id(), &record).unwrap_err(), Reason::StackConflict, "rollout restart");
    }
}

#[test]
fn what_a_node_could_not_boot_from_is_refused_by_name() {
    let bottlerocket = |settings: Value, more: Value| {
        let mut fields = merged(json!({"amiFamily": "Bottlerocket"}), more);
        fields["bottlerocket"]["settings"] = settings;
        fields
    };
    let kubernetes = |key: &str, more| bottlerocket(json!({"kubernetes": {key: "x"}}), more);
    let admin = json!({"host-containers": {"admin": {"enabled": false}}});
    let managed = || json!({"type": "Managed"});
    for (patch, words) in [
        (json!({"overrideBootstrapCommand": "/etc/eks/bootstrap.sh dev"}), "spec.overrideBootstrapCommand must be"),
        (json!({"amiFamily": "Ubuntu2404", "overrideBootstrapCommand": "#!/usr/bin/python3"}), "is run by bash"),
        (json!({"clusterDNS": "10.100.0.256"}), "spec.clusterDNS 10.100.0.256 is no IPv4 address"),
        (json!({"clusterDNS": "fd00::a"}), "spec.clusterDNS fd00::a is no IPv4 address"),
        (json!({"maxPodsPerNode": 9, "kubeletExtraConfig": {"maxPods": 8}}), "maxPods comes from spec.maxPodsPerNode"),
        (json!({"clusterDNS": "10.100.0.53", "kubeletExtraConfig": {"clusterDNS": []}}), "comes from spec.clusterDNS"),
        (json!({"preBootstrapCommands": ["a".repeat(16_000)]}), "AWS takes 16384"),
        (json!({"amiFamily": WINDOWS, "preBootstrapCommands": ["</PowerShell>"]}), "spec.preBootstrapCommands holds"),
        (json!({"amiFamily": WINDOWS, "overrideBootstrapCommand": "größe"}), "spec.overrideBootstrapCommand holds"),
        (kubernetes("api-server", json!({})), "kubernetes.api-server comes from spec.cluster"),
        (kubernetes("node-labels", json!({})), "comes from spec.labels"),
        (kubernetes("max-pods", json!({"maxPodsPerNode": 9})), "comes from spec.maxPodsPerNode"),
        (bottlerocket(admin, json!({"bottlerocket": {"enableAdminContainer": true}})), "enableAdminContainer"),
        (bottlerocket(json!({"settings": {"motd": "a"}}), json!({})), "up a level"),
        (bottlerocket(json!({"kubernetes": 1}), json!({})), "kubernetes in spec.bottlerocket.settings must be a map"),
        (bottlerocket(json!({"motd": [null]}), json!({})), "holds a null"),
        (bottlerocket(json!({"a.b": {"c": 1}}), managed()), "EKS cannot merge"),
        (bottlerocket(json!({"motd": "''' and \"\"\""}), managed()), "EKS cannot merge"),
    ] {
        assert_stalled(&Region::new(patch).revision().unwrap_err(), Reason::InvalidSpec, words);
    }
}

#[test]
fn an_override_keeps_the_options_of_its_first_line_and_learns_the_limit_of_pods() {
    let fields =
        json!({"amiFamily": "Ubuntu2404", "maxPodsPerNode": 58, "overrideBootstrapCommand": "#!/bin/bash -ex\nmine"});
    let text = Region::new(fields).user_data().unwrap();
    assert!(text.contains("export MAX_PODS=58\n") && text.contains("set -ex\n#!/bin/bash -ex\nmine"), "{text}");
}

#[test]
fn a_node_config_that_nodeadm_could_not_read_is_refused_without_quoting_it() {
    let with = |spec: &str| {
        let config = format!("apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {spec}");
        Region::new(json!({"overrideBootstrapCommand": config})).revision()
    };
    for (spec, words) in [
        ("{kubelet: {flags: --token=hunter2}}", "make its spec.kubelet.flags a list of texts"),
        ("{kubelet: {flags: [{--token: hunter2}]}}", "make its spec.kubelet.flags a list of texts"),
        ("{kubelet: {config: hunter2}}", "make its spec.kubelet.config a map"),
        ("{kubelet: [hunter2]}", "make its spec.kubelet a map"),
        ("{cluster: {name: 12}}", "make its spec.cluster.name text"),
        ("{cluster: {certificateAuthority: hunter2!}}", "certificateAuthority text in base64"),
        ("{containerd: {config: {hunter2: 1}}}", "make its spec.containerd.config valid TOML"),
        ("{containerd: {config: '[hunter2'}}", "make its spec.containerd.config valid TOML"),
        ("{instance: {localStorage: RAID0}}", "make its spec.instance.localStorage a map"),
        ("{featureGates: {FastImagePull: 'true'}}", "make its spec.featureGates a map of names to true or false"),
        ("{featureGates: {InstanceIdNodeName: true}}", "turns on InstanceIdNodeName"),
    ] {
        let refusal = with(spec).unwrap_err();
        assert_stalled(&refusal, Reason::InvalidSpec, words);
        assert!(refusal.message.starts_with("spec.overrideBootstrapCommand") && !refusal.message.contains("hunter2"));
    }
    for spec in [
        "{kubelet: {flags: [--v=4], config: {maxPods: 9}}, instance: {localStorage: {strategy: RAID0}}}",
        "{kubelet: {flags: null}, cluster: {certificateAuthority: YQ==}, containerd: {config: 'version = 2'}}",
        "{featureGates: {InstanceIdNodeName: false, FastImagePull: yes}, ofALaterRelease: 1}",
    ] {
        assert_eq!(with(spec).err(), None, "{spec}");
    }
}
