//! From a stack to the spec that its nodes have.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_core::adopt::{Candidate, Template, published_as};
use drover_core::group::Hook;
use drover_core::group::resolve::LaunchTemplate;
use drover_crds::Reason;
use drover_crds::validation::{API_VERSION, Kind};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::eksctl::{GROUP_LABEL, ROLE, STACK, imported, launching, managed, multipart, self_managed};
use crate::support::world::World;
use crate::support::{assert_stalled, cluster, iam};

/// The spec has these fields, the API server would take it, and it adopts its stack.
#[track_caller]
fn assert_describes(candidate: Candidate, fields: &Value) {
    let mut spec = json!(imported(&candidate));
    for (name, value) in fields.as_object().unwrap() {
        assert_eq!(&spec[name], value, "{name} in {spec:#}");
    }
    // These tests' subnet has no id of AWS's form.
    spec["subnets"] = json!(["subnet-0a"]);
    let resource = json!({"apiVersion": API_VERSION, "kind": "NodeGroup", "metadata": {"name": "old"}, "spec": spec});
    assert_eq!(Kind::NodeGroup.admit(resource).err(), None);
    assert_eq!(World::adopted(candidate, json!({})).node_names().len(), 3);
}

fn booting(image_name: &str, user_data: &[u8]) -> Candidate {
    let candidate = launching(&json!({"UserData": BASE64_STANDARD.encode(user_data), "BlockDeviceMappings": null}));
    Candidate { image_name: Some(image_name.into()), ..candidate }
}

fn gzipped(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_self_managed_group_is_described_with_its_live_size_and_eksctls_role_and_security_groups() {
    let expected = json!({
        "cluster": "dev",
        "type": "SelfManaged",
        "instanceType": "m6i.large",
        "amiFamily": "AmazonLinux2023",
        "version": "1.34",
        "minSize": 1,
        "maxSize": 5,
        "labels": {GROUP_LABEL: "old", "team": "a"},
        "taints": [{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}],
        "iam": {"instanceRoleARN": iam(ROLE)},
        "subnets": ["subnet-public"],
        "volumeSize": 80,
        "volumeEncrypted": false,
        "disablePodIMDS": false,
        "tags": {"cost-centre": "7"},
        "securityGroups": {"attachIDs": ["sg-0own", "sg-0shared"], "withShared": false, "withLocal": false},
        "adopt": {"stackName": STACK},
    });
    assert_eq!(json!(imported(&self_managed(json!({})))), expected);
}

#[test]
fn each_setting_of_an_instance_has_its_field() {
    let data = json!({
        "BlockDeviceMappings": [
            {"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": "100", "VolumeType": "io2", "Iops": 500, "Encrypted": true, "KmsKeyId": "key"}},
            {"DeviceName": "/dev/sdf", "Ebs": {"VolumeSize": 10, "VolumeType": "gp3", "SnapshotId": "snap-1"}},
        ],
        "IamInstanceProfile": {"Arn": iam("instance-profile/eksctl-dev-nodegroup-old-NodeInstanceProfile-B")},
        "MetadataOptions": {"HttpPutResponseHopLimit": 1},
        "Monitoring": {"Enabled": true},
        "Placement": {"GroupName": "near"},
        "TagSpecifications": [{"Tags": [{"Key": "Name", "Value": "blue-dev-old-Node"}, {"Key": "owner", "Value": "a"}]}],
    });
    let fields = json!({
        "volumeSize": 100,
        "volumeType": "io2",
        "volumeIOPS": 500,
        "volumeKmsKeyID": "key",
        "additionalVolumes": [{"volumeName": "/dev/sdf", "volumeSize": 10, "volumeEncrypted": false, "snapshotID": "snap-1"}],
        "iam": {"instanceRoleARN": iam(ROLE), "instanceProfileARN": data["IamInstanceProfile"]["Arn"]},
        "disablePodIMDS": true,
        "enableDetailedMonitoring": true,
        "placement": {"groupName": "near"},
        "instancePrefix": "blue",
        "tags": {"cost-centre": "7", "owner": "a"},
    });
    assert_describes(launching(&data), &fields);
}

#[test]
fn mixed_instances_ssh_and_what_was_attached_behind_the_stacks_back() {
    let mut candidate = self_managed(json!({
        "NodeGroup": {"Properties": {"MixedInstancesPolicy": {
            "LaunchTemplate": {"Overrides": [{"InstanceType": "m6i.large"}, {"InstanceType": "m5.large"}]},
            "InstancesDistribution": {"OnDemandPercentageAboveBaseCapacity": "50", "SpotMaxPrice": "0.5"},
        }}},
        "NodeGroupLaunchTemplate": {"Properties": {"LaunchTemplateData": {"KeyName": "ops"}}},
        "SG": {"Properties": {"SecurityGroupIngress": [{"FromPort": 22, "SourceSecurityGroupId": "sg-0bastion"}]}},
    }));
    candidate.live.load_balancers = vec!["web".into()];
    candidate.scaling_group.suspended = ["HealthCheck".into(), "AZRebalance".into()].into();
    let fields = json!({
        "instanceType": null,
        "instancesDistribution":
            {"instanceTypes": ["m6i.large", "m5.large"], "maxPrice": 0.5, "onDemandPercentageAboveBaseCapacity": 50},
        "ssh": {"allow": true, "publicKeyName": "ops", "sourceSecurityGroupIds": ["sg-0bastion"]},
        "classicLoadBalancerNames": ["web"],
        "asgSuspendProcesses": ["HealthCheck"],
    });
    assert_describes(candidate, &fields);
}

#[test]
fn managed_groups_with_eksctls_launch_template_with_the_users_and_with_none() {
    let group = |patch: Value| json!({"LaunchTemplate": null, "ManagedNodeGroup": {"Properties": patch}});
    let spot = json!({"CapacityType": "SPOT", "InstanceTypes": ["m6i.large", "m5.large"], "UpdateConfig": {"MaxUnavailable": 2}});
    assert_describes(
        managed(json!({"ManagedNodeGroup": {"Properties": spot}})),
        &json!({"spot": true, "instanceTypes": ["m6i.large", "m5.large"], "updateConfig": {"maxUnavailable": 2}, "securityGroups": null}),
    );

    let mut own = managed(group(json!({"LaunchTemplate": {"Id": "lt-0a"}})));
    own.launch_template = Some(LaunchTemplate { version: "3".into(), ..LaunchTemplate::default() });
    assert_describes(own, &json!({"launchTemplate": {"id": "lt-0a", "version": "3"}, "volumeSize": null}));

    let bare = managed(group(json!({"LaunchTemplate": null, "DiskSize": 30, "RemoteAccess": {"Ec2SshKey": "ops"}})));
    assert_describes(
        bare,
        &json!({"volumeSize": 30, "ssh": {"allow": true, "publicKeyName": "ops", "sourceCIDRs": ["0.0.0.0/0"]}, "disableIMDSv1": false}),
    );
}

#[test]
fn each_familys_user_data_gives_back_what_it_was_made_from() {
    let node_config = "spec:\n  cluster: {name: dev}\n  kubelet:\n    config: {maxPods: 20, cpuManagerPolicy: static}\n    \
                       flags: [--node-labels=a=b]";
    let al2023 =
        multipart(&[("text/x-shellscript", "#!/bin/bash\necho one"), ("application/node.eks.aws", node_config)]);
    assert_describes(
        booting("amazon-eks-node-al2023-x86_64-standard-1.34-v20251201", &gzipped(&al2023)),
        &json!({"preBootstrapCommands": ["echo one"], "maxPodsPerNode": 20, "kubeletExtraConfig": {"cpuManagerPolicy": "static"}}),
    );

    let settings = "NODE_LABELS=a=b\nNODE_TAINTS=c=:NoExecute\nCLUSTER_DNS=169.254.20.10";
    let cloud_config = json!({
        "runcmd": [["/bin/bash", "-c", "echo one"], ["/var/lib/cloud/scripts/eksctl/bootstrap.al2.sh"]],
        "write_files": [{"path": "/etc/eksctl/kubelet.env", "content": settings}],
    });
    assert_describes(
        booting("amazon-eks-node-1.32-v20251101", &gzipped(&format!("#cloud-config\n{cloud_config}"))),
        &json!({
            "amiFamily": "AmazonLinux2",
            "version": "1.32",
            "labels": {"a": "b", "node-lifecycle": "on-demand"},
            "taints": [{"key": "c", "effect": "NoExecute"}],
            "clusterDNS": "169.254.20.10",
            "preBootstrapCommands": ["echo one"],
        }),
    );

    assert_describes(
        booting("ours", b"/etc/eks/bootstrap.sh dev"),
        &json!({"amiFamily": "AmazonLinux2", "overrideBootstrapCommand": "/etc/eks/bootstrap.sh dev"}),
    );

    let toml = "[settings]\nmotd = \"hello\"\n[settings.host-containers.admin]\nenabled = false\n[settings.kubernetes]\n\
                cluster-name = \"dev\"\n[settings.kubernetes.node-labels]\na = \"b\"\n\
                [settings.kubernetes.node-taints]\nc = \"d:NoSchedule\"\n";
    assert_describes(
        booting("bottlerocket-aws-k8s-1.34-x86_64-v1.50.0-0123abcd", toml.as_bytes()),
        &json!({
            "amiFamily": "Bottlerocket",
            "bottlerocket": {"settings": {"motd": "hello"}},
            "labels": {"a": "b"},
            "taints": [{"key": "c", "value": "d", "effect": "NoSchedule"}],
        }),
    );

    let powershell = "<powershell>\n[string]$EKSBootstrapScriptFile = \"x\"\necho one\n& $EKSBootstrapScriptFile \
                      -EKSClusterName \"dev\" -KubeletExtraArgs \"--node-labels=a=b --register-with-taints=\"\n</powershell>";
    assert_describes(
        booting("Windows_Server-2022-English-Full-EKS_Optimized-1.34-2025.12.01", powershell.as_bytes()),
        &json!({"amiFamily": "WindowsServer2022FullContainer", "labels": {"a": "b"}, "preBootstrapCommands": ["echo one"]}),
    );
}

#[test]
fn a_mime_part_is_read_as_cloud_init_reads_it() {
    let node_config = "spec:\n  cluster: {name: dev}\n  kubelet: {flags: [--node-labels=a=b]}";
    let user_data = multipart(&[
        // eksctl gives the character set a header of its own.
        ("text/x-shellscript\r\nContent-Type: charset=\"us-ascii\"", "#!/bin/bash\necho é --B"),
        ("text/x-shellscript\r\nContent-Transfer-Encoding: base64", &BASE64_STANDARD.encode("#!/bin/bash\necho two")),
        ("application/node.eks.aws", node_config),
    ]);
    assert_describes(
        booting("amazon-eks-node-al2023-x86_64-standard-1.34-v20251201", user_data.as_bytes()),
        &json!({"preBootstrapCommands": ["echo é --B", "echo two"]}),
    );
}

#[test]
fn a_published_image_is_known_by_its_name() {
    let ubuntu = "ubuntu-eks-pro/k8s_1.32/images/hvm-ssd-gp3/ubuntu-noble-24.04-arm64-server-20250607";
    for (name, expected) in [
        ("amazon-eks-node-al2023-arm64-nvidia-1.33-v20250101", Some(("AL2023_ARM_64_NVIDIA", "1.33"))),
        ("amazon-eks-gpu-node-1.29-v20240202", Some(("AL2_x86_64_GPU", "1.29"))),
        ("bottlerocket-aws-k8s-1.29-nvidia-aarch64-v1.18.0-7452c37e", Some(("BOTTLEROCKET_ARM_64_NVIDIA", "1.29"))),
        (ubuntu, Some(("UBUNTU_PRO_24.04_ARM_64", "1.32"))),
        ("bottlerocket-aws-k8s-1.29-fips-x86_64-v1.27.0-7452c37e", None),
        ("amazon-eks-hardened-1.33-v20250101", None),
        ("Windows_Server-2004-English-Core-EKS_Optimized-1.19-2021.01.01", None),
    ] {
        let image = published_as("ami-1", name);
        assert_eq!(image.as_ref().map(|it| (it.ami_type.as_str(), it.kubernetes_version.as_str())), expected, "{name}");
    }
}

#[test]
fn a_copy_of_a_published_image_and_a_deregistered_one_are_kept_by_their_id() {
    let own = json!({"ami": "ami-0old", "amiFamily": "AmazonLinux2023", "version": null});
    assert_describes(Candidate { image_release: None, ..self_managed(json!({})) }, &own);
    assert_describes(Candidate { image_name: None, image_release: None, ..self_managed(json!({})) }, &own);
}

#[test]
fn what_no_field_stands_for_is_named() {
    let mut candidate = launching(&json!({"CpuOptions": {"ThreadsPerCore": 1}}));
    candidate.stack.tags.insert("note".into(), "a, b".into());
    assert_eq!(candidate.describe(&cluster()).unwrap().losses, ["property CpuOptions", "tag note"]);
    assert_describes(candidate, &json!({"tags": {"cost-centre": "7"}}));
}

#[test]
fn a_group_that_an_update_would_change_or_that_cannot_be_made_again_is_refused() {
    let changed = |change: fn(&mut Candidate), mut candidate: Candidate| {
        change(&mut candidate);
        candidate
    };
    let plain = || self_managed(json!({}));
    for (candidate, words) in [
        (changed(|it| it.live.subnets.push("subnet-private-a".into()), plain()), "changed its subnets outside"),
        (changed(|it| it.launch_template = Some(LaunchTemplate::default()), plain()), "changed its image outside"),
        (changed(|it| it.scaling_group.suspended.extend(["Terminate".into()]), plain()), "has Terminate suspended"),
        (changed(|it| it.profile = None, plain()), "instance profile is gone"),
        (changed(|it| it.live.ami_type = Some("BOTTLEROCKET_x86_64_FIPS".into()), managed(json!({}))), "x86_64_FIPS"),
        (launching(&json!({"UserData": "not base64"})), "its user data"),
        (booting("", &gzipped(&" ".repeat(2 << 20))), "its user data"),
    ] {
        assert_stalled(&candidate.describe(&cluster()).unwrap_err(), Reason::AdoptionRefused, words);
    }
}

#[test]
fn a_template_that_could_not_be_sent_back_as_it_is_is_not_read() {
    let group = json!({"Type": "AWS::EKS::Nodegroup", "Properties": {"ScalingConfig": {}}});
    let with =
        |more: Value| crate::support::merged(json!({"Resources": {"ManagedNodeGroup": group}}), more).to_string();
    for (text, words) in [
        ("Resources: {}".into(), "not the JSON"),
        ("[]".into(), "has neither"),
        (with(json!({"Resources": {"ManagedNodeGroup": {"Metadata": "a"}}})), "has neither"),
        (with(json!({"Parameters": {"A": {}}})), "has Parameters"),
        (with(json!({"Description": "{{resolve:ssm:a}}"})), "{{resolve:"),
        (with(json!({"Resources": {"SG": {"Properties": {"GroupDescription": "caf?"}}}})), "SG in its template"),
    ] {
        let error = Template::read(&text).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn what_was_added_outside_the_stack_is_carried_over_or_named() {
    let carried = [
        ("aws-node-termination-handler/managed", ""),
        ("k8s.io/cluster-autoscaler/node-template/resources/ephemeral-storage", "100G"),
        ("cost-centre", "8"),
    ];
    let given_anyway = [("k8s.io/cluster-autoscaler/enabled", "true"), ("kubernetes.io/cluster/dev", "owned")];
    for (mut candidate, propagates) in [(self_managed(json!({})), None), (managed(json!({})), Some(true))] {
        assert_eq!(candidate.describe(&cluster()).unwrap().losses, [""; 0]);
        candidate.scaling_group.tags.extend(carried.iter().chain(&given_anyway).map(|&(k, v)| (k.into(), v.into())));
        let hook = |name: &str| Hook { name: name.into(), is_for_termination: true };
        candidate.hooks = Some(vec![hook("Terminate-LC-Hook"), hook("drainer")]);
        let (image_id, instance_type) =
            (candidate.image_id().map(Into::into), candidate.template.instance_types().pop());
        candidate.launch_template =
            Some(LaunchTemplate { version: "2".into(), image_id, instance_type, forbidden: vec![] });

        let found = candidate.describe(&cluster()).unwrap();
        assert_eq!(found.spec.instance.tags, carried.map(|(key, value)| (key.into(), value.into())).into());
        assert_eq!(found.spec.options.propagate_asg_tags, propagates);
        assert_eq!(found.losses[0], "lifecycle hook drainer");
        assert!(found.losses.len() == 2 && found.losses[1].contains("version 2"), "{:?}", found.losses);
    }
}
