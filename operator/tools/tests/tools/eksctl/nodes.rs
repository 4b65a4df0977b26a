//! What eksctl gives a node, from any section of the file, is carried over or named.

use std::fs;

use drover_tools::eksctl::Conversion;
use serde_json::{Value, json};

use super::{assert_said, convert, convert_source, said};
use crate::document::source;
use crate::support::iam;

const HELPER: &str = "source /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh";
const WINDOWS: &str = "WindowsServer2022CoreContainer";

#[track_caller]
fn file(name: &str) -> Conversion {
    let path = format!("{}/../../tests/data/convert/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
    convert_source(source(&fs::read_to_string(path).unwrap()))
}

/// A self-managed group with these fields.
#[track_caller]
fn group(mut fields: Value) -> Conversion {
    fields["name"] = "a".into();
    convert(&format!("nodeGroups: [{fields}]"))
}

#[track_caller]
fn spec(conversion: &Conversion) -> Value {
    assert_eq!(conversion.resources.groups.len(), 1, "{}", said(conversion));
    json!(conversion.resources.groups[0].spec)
}

#[track_caller]
fn assert_left_out(conversion: &Conversion, words: &str) {
    assert_said(conversion, 1, words);
    assert_said(conversion, 1, "(this NodeGroup is left out)");
    assert_eq!(conversion.resources.groups, []);
}

#[test]
fn the_cnis_policy_is_left_off_where_the_file_gives_the_cni_a_role() {
    let account = "{metadata: {name: aws-node, namespace: kube-system}";
    let identity = "podIdentityAssociations: [{namespace: kube-system, serviceAccountName: aws-node}]";
    for (sections, with_cni, losses) in [
        ("iam: {withOIDC: true}\naddons: [{name: vpc-cni}]".into(), Some(false), 0),
        (format!("iam: {{withOIDC: true, serviceAccounts: [{account}}}]}}"), Some(false), 0),
        (format!("iam: {{withOIDC: true, {identity}}}"), Some(false), 0),
        (format!("iam: {{withOIDC: true, serviceAccounts: [{account}, roleOnly: true}}]}}"), None, 1),
        ("iam: {withOIDC: true}\naddons: [{name: coredns}]".into(), None, 1),
        ("iam: {withOIDC: false}\naddons: [{name: vpc-cni}]".into(), None, 0),
    ] {
        let conversion = convert(&format!("{sections}\nnodeGroups: [{{name: a}}]"));
        let written = spec(&conversion)["iam"]["withCNIPolicy"].as_bool();
        assert_eq!((written, conversion.losses), (with_cni, losses), "{sections}");
    }
}

#[test]
fn with_oidc_alone_the_cnis_policy_stays_and_is_named_unless_the_group_decides() {
    let conversion = file("oidc-cni");
    assert_said(&conversion, 1, "managedNodeGroups[0]: its role gets AmazonEKS_CNI_Policy");
    assert_eq!(spec(&conversion)["iam"], Value::Null);

    let own = json!({"name": "a", "iam": {"instanceRoleARN": iam("role/nodes")}});
    assert_eq!(convert(&format!("iam: {{withOIDC: true}}\nnodeGroups: [{own}]")).losses, 0);
}

#[test]
fn the_shared_security_group_goes_to_the_self_managed_groups_that_share() {
    assert_eq!(spec(&file("shared-group"))["securityGroups"], json!({"attachIDs": ["sg-0aaaaaaaaaaaaaaa1"]}));
    for (section, own, expected) in [
        ("nodeGroups", "{attachIDs: [sg-2]}", json!({"attachIDs": ["sg-2", "sg-1"]})),
        ("nodeGroups", "{attachIDs: [sg-1]}", json!({"attachIDs": ["sg-1"]})),
        ("nodeGroups", "{withShared: false}", json!({"withShared": false})),
        ("managedNodeGroups", "{attachIDs: [sg-2], withShared: false}", json!({"attachIDs": ["sg-2"]})),
    ] {
        let conversion = convert(&format!(
            "vpc: {{sharedNodeSecurityGroup: sg-1}}\n{section}: [{{name: a, securityGroups: {own}}}]"
        ));
        assert_eq!((&spec(&conversion)["securityGroups"], conversion.losses), (&expected, 0), "{section} {own}");
    }
}

#[test]
fn zones_choose_among_the_files_subnets() {
    let zoned = spec(&file("zone-subnets"));
    assert_eq!((&zoned["subnets"], &zoned["availabilityZones"]), (&json!(["subnet-0aaaaaaaaaaaaaaa2"]), &Value::Null));

    let with = |vpc: &str, public: &str| {
        let groups = "nodeGroups: [{name: a, availabilityZones: [eu-west-1b]}]";
        convert(&format!("vpc: {{subnets: {{public: {{{public}}}}}, {vpc}}}\n{groups}"))
    };
    let named = with("", "one: {id: subnet-1, az: eu-west-1b}, two: {id: subnet-2, az: eu-west-1a}");
    assert_eq!(spec(&named)["subnets"], json!(["subnet-1"]));
    assert_eq!(spec(&with("id: vpc-1", "eu-west-1b: {cidr: 10.0.1.0/24}"))["subnets"], json!(["10.0.1.0/24"]));
    // eksctl makes this one, and gives it to the control plane.
    assert_eq!(spec(&with("", "eu-west-1b: {cidr: 10.0.1.0/24}"))["availabilityZones"], json!(["eu-west-1b"]));

    assert_said(&with("", "one: {id: subnet-1}"), 1, "gets the control plane's subnets, since one has no az");
    assert_said(&with("", "eu-west-1a: {id: subnet-1}"), 1, "vpc.subnets has none of its kind in \"eu-west-1b\"");
    assert_said(&with("id: vpc-1", "eu-west-1b: {}"), 1, "eu-west-1b has no id or cidr");
}

#[test]
fn a_group_that_would_get_the_control_planes_own_subnets_is_named() {
    let with = |fields: &str| {
        convert(&format!("vpc: {{controlPlaneSubnetIDs: [subnet-1]}}\nnodeGroups: [{{name: a, {fields}}}]"))
    };
    assert_said(&with(""), 1, "nodeGroups[0]: gets the control plane's subnets");
    assert_eq!(with("subnets: [subnet-2]").losses, 0);
}

#[test]
fn a_group_with_fabric_adapters_gets_one_subnet() {
    let vpc = "vpc: {subnets: {public: {eu-west-1a: {id: subnet-1}, eu-west-1b: {id: subnet-2}}}}";
    let conversion = convert(&format!("{vpc}\nnodeGroups: [{{name: a, efaEnabled: true}}]"));
    assert_eq!(spec(&conversion)["subnets"], json!(["subnet-1"]));
    let zoned = group(json!({"efaEnabled": true, "availabilityZones": ["eu-west-1b", "eu-west-1a"]}));
    assert_eq!(spec(&zoned)["availabilityZones"], json!(["eu-west-1b"]));
}

#[test]
fn the_groups_of_a_private_cluster_are_private() {
    let with =
        |fields: &str| convert(&format!("privateCluster: {{enabled: true}}\nnodeGroups: [{{name: a, {fields}}}]"));
    assert_eq!(spec(&with(""))["privateNetworking"], true);
    assert_said(&with("privateNetworking: false"), 0, "Error 5: nodeGroups[0].privateNetworking: cannot be false");
}

#[test]
fn a_custom_image_without_its_family_is_refused() {
    let conversion = file("ami-no-family");
    assert_eq!(conversion.errors(), 1);
    assert!(said(&conversion).starts_with("Error 6: managedNodeGroups[0].ami: is a custom image"));
    assert_eq!(said(&group(json!({"ami": "auto-ssm"}))), "");
}

#[test]
fn pods_stay_away_from_the_metadata_though_the_file_allows_its_first_version() {
    let conversion = file("pod-imds");
    let spec = spec(&conversion);
    assert_eq!((&spec["disablePodIMDS"], &spec["disableIMDSv1"], conversion.losses), (&json!(true), &Value::Null, 0));
}

#[test]
fn a_group_is_left_out_whole_rather_than_lose_what_protects_it() {
    for (fields, words) in [
        (json!({"volumeEncrypted": "always"}), "volumeEncrypted: must be true or false"),
        (json!({"volumeKmsKeyID": "alias/a b"}), "volumeKmsKeyID: must be a KMS key"),
        (json!({"additionalVolumes": [{"volumeName": "/dev/sdf", "volumeKmsKeyID": "?"}]}), "[0].volumeKmsKeyID"),
        (json!({"iam": {"instanceRolePermissionsBoundary": "boundary"}}), "instanceRolePermissionsBoundary: must"),
        (json!({"ssh": {"publicKeyName": "ops", "sourceSecurityGroupIds": ["bastion"]}}), "sourceSecurityGroupIds[0]"),
        (json!({"privateNetworking": "private"}), "privateNetworking: must be true or false"),
        (json!({"taints": [{"key": "a", "effect": "Never"}]}), "taints[0].effect"),
    ] {
        assert_left_out(&group(fields), words);
    }
    let templated =
        |field: &str| convert(&format!("managedNodeGroups: [{{name: a, launchTemplate: {{id: lt-1}}, {field}}}]"));
    assert_left_out(&templated("disablePodIMDS: true"), "disablePodIMDS: cannot go with launchTemplate");
    assert_eq!(spec(&templated("volumeEncrypted: false"))["volumeEncrypted"], Value::Null);
}

#[test]
fn what_has_no_effect_in_eksctl_costs_nothing_else() {
    let closed = group(json!({"ssh": {"allow": false, "sourceSecurityGroupIds": ["sg-1"]}}));
    assert_eq!((&spec(&closed)["ssh"], closed.losses), (&json!({"allow": false, "enableSsm": true}), 0));

    let ssh = json!({"publicKeyName": "ops", "enableSsm": true});
    let own = group(json!({"iam": {"instanceRoleARN": iam("role/nodes")}, "privateNetworking": true, "ssh": ssh}));
    assert_eq!((&spec(&own)["ssh"], own.losses), (&json!({"publicKeyName": "ops"}), 0));
}

#[test]
fn a_group_is_left_out_whole_rather_than_boot_as_something_else() {
    assert_left_out(&file("fips"), "managedNodeGroups[0].amiFamily: must be one of");
    assert_left_out(&file("instance-id-names"), "overrideBootstrapCommand: turns on InstanceIdNodeName");
    assert_left_out(&group(json!({"overrideBootstrapCommand": "/etc/eks/bootstrap.sh dev"})), "or set spec.amiFamily");
}

#[test]
fn a_role_of_nodes_that_are_named_by_their_session_is_left_out_by_name() {
    let conversion = file("session-name");
    assert_said(&conversion, 1, "iamIdentityMappings[0].username: is for nodes that are named by their session");
    assert_eq!(conversion.resources.mappings, []);
}

#[test]
fn nodes_that_eksctls_script_boots_keep_the_label_of_how_they_are_paid_for() {
    let share = |share: u32| json!({"instanceTypes": ["m5.large"], "onDemandPercentageAboveBaseCapacity": share});
    let passing = format!("{HELPER}\n/etc/eks/bootstrap.sh dev --kubelet-extra-args --node-labels=$NODE_LABELS");
    for (fields, label, losses) in [
        (json!({"amiFamily": "AmazonLinux2"}), Some("on-demand"), 0),
        (json!({"amiFamily": "Ubuntu2404", "instancesDistribution": share(0)}), Some("spot"), 0),
        (json!({"amiFamily": "Ubuntu2404", "instancesDistribution": share(50)}), None, 1),
        (json!({"amiFamily": "Ubuntu2404", "overrideBootstrapCommand": passing}), Some("on-demand"), 0),
        (json!({"amiFamily": "Ubuntu2404", "overrideBootstrapCommand": "/etc/eks/bootstrap.sh dev"}), None, 0),
        (json!({"instancesDistribution": share(50)}), None, 0),
    ] {
        let conversion = group(fields.clone());
        let spec = spec(&conversion);
        assert_eq!((spec["labels"]["node-lifecycle"].as_str(), conversion.losses), (label, losses), "{fields}");
    }
}

#[test]
fn a_command_that_relies_on_eksctls_own_boot_is_kept_and_named_without_being_quoted() {
    let helped = |line: &str| format!("{HELPER}\n{line} hunter2");
    for (family, command, needs) in [
        ("AmazonLinux2", helped("echo ${INSTANCE_ID} $KUBELET_CONFIG"), Some("INSTANCE_ID, KUBELET_CONFIG")),
        ("Ubuntu2204", helped("get_metadata mac"), Some("get_metadata")),
        ("Ubuntu2204", "source /etc/eksctl/kubelet.env".into(), Some("/etc/eksctl/")),
        (
            "AmazonLinux2",
            "/var/lib/cloud/scripts/eksctl/bootstrap.al2.sh".into(),
            Some("/var/lib/cloud/scripts/eksctl/"),
        ),
        (WINDOWS, "$kubeletExtraArgsMap['v'] = 4".into(), Some("$KubeletExtraArgsMap")),
        ("AmazonLinux2", helped("INSTANCE_ID=$(id); echo $INSTANCE_ID $TOKENS $NODE_LABELS"), None),
        (WINDOWS, "echo $KubeletExtraArgs".into(), None),
    ] {
        let conversion = group(json!({"amiFamily": family, "overrideBootstrapCommand": command}));
        assert_eq!(spec(&conversion)["overrideBootstrapCommand"], command);
        match needs {
            Some(needs) => {
                assert_said(&conversion, 1, &format!("Command: uses what only eksctl's nodes have ({needs})"));
            }
            None => assert_eq!(said(&conversion), ""),
        }
        assert!(!format!("{:?}", conversion.diagnostics).contains("hunter2"));
    }
    let early = group(json!({"amiFamily": "AmazonLinux2", "preBootstrapCommands": ["date", HELPER]}));
    assert_said(&early, 1, "preBootstrapCommands[1]: uses what only eksctl's nodes have");
    let fabric = group(json!({"amiFamily": "AmazonLinux2", "efaEnabled": true}));
    assert_said(&fabric, 1, "efaEnabled: has eksctl install the EFA driver");
}
