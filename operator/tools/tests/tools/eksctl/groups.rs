use drover_tools::eksctl::Conversion;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{HEADER, PUBLIC_KEY, assert_said, convert, convert_source, said};
use crate::document::source;
use crate::support::seeded;

const VPC: &str = "vpc:
  subnets:
    public: {eu-west-1a: {id: subnet-0a}, eu-west-1b: {id: subnet-0b}}
    private: {one: {id: subnet-1a}, two: {cidr: 10.0.2.0/24}}";

/// A self-managed group `a`, on line 4.
#[track_caller]
fn group(fields: &str) -> Conversion {
    convert(&format!("nodeGroups: [{{name: a, {fields}}}]"))
}

fn spec(conversion: &Conversion) -> Value {
    json!(conversion.resources.groups[0].spec)
}

#[test]
fn eksctls_defaults_are_written_out() {
    let expected = json!({
        "cluster": "dev", "type": "SelfManaged", "instanceType": "m5.large", "amiFamily": "AmazonLinux2023",
        "minSize": 2, "maxSize": 2, "privateNetworking": false, "ssh": {"enableSsm": true},
        "labels": {"alpha.eksctl.io/cluster-name": "dev", "alpha.eksctl.io/nodegroup-name": "a"},
        "volumeSize": 80, "volumeType": "gp3", "volumeEncrypted": false, "disablePodIMDS": false,
    });
    assert_eq!(spec(&group("")), expected);

    // As `eksctl --dry-run` writes what is not set.
    let blanks = group(
        "releaseVersion: '', instanceSelector: {}, taints: [], tags: null, ssh: {publicKeyPath: ''}, \
         securityGroups: {withLocal: null}, updateConfig: {}",
    );
    assert_eq!((spec(&blanks), said(&blanks)), (expected, String::new()));
}

#[test]
fn a_default_gives_way_to_what_decides_instead() {
    let template = convert("managedNodeGroups: [{name: a, launchTemplate: {id: lt-1, version: 2}}]");
    assert_eq!(
        (said(&template).as_str(), &spec(&template)["launchTemplate"]),
        ("", &json!({"id": "lt-1", "version": "2"}))
    );
    assert!(["instanceType", "amiFamily", "volumeSize"].iter().all(|it| spec(&template)[it].is_null()));

    for (fields, name, expected) in [
        ("maxSize: 1", "minSize", json!(1)),
        ("instanceType: mixed, instancesDistribution: {instanceTypes: [t3.small]}", "instanceType", json!(null)),
        ("instanceSelector: {vCPUs: 2, memory: '4'}", "instanceType", json!(null)),
        ("instanceSelector: {vCPUs: 2}, instanceTypes: [t3.small]", "instanceSelector", json!(null)),
        ("volumeKmsKeyID: alias/nodes", "volumeEncrypted", json!(true)),
        (
            "additionalVolumes: [{volumeName: /dev/sdf}]",
            "additionalVolumes",
            json!([{"volumeName": "/dev/sdf", "volumeEncrypted": false}]),
        ),
        ("iam: {attachPolicyARNs: ['arn:aws:iam::aws:policy/X']}", "ssh", json!(null)),
    ] {
        let conversion = group(fields);
        assert_eq!((&spec(&conversion)[name], conversion.losses), (&expected, 0), "{fields}");
    }
}

#[test]
fn a_value_takes_the_type_of_its_field_and_keeps_its_spelling() {
    let conversion = group(
        "labels: {a: yes, b: 1.30, c: 007, d: true, e: , 1.10: x}, minSize: '1', maxSize: 3.0, ebsOptimized: 'true', \
         availabilityZones: eu-west-1a, taints: {x: 'true:NoSchedule', z: ':NoExecute', w: NoSchedule}, \
         kubeletExtraConfig: {maxPods: 20, serializeImagePulls: no}, preBootstrapCommands: ['echo ${X} {{ .Id }}']",
    );
    let spec = spec(&conversion);
    assert_eq!(said(&conversion), "");
    assert_eq!(
        ["a", "b", "c", "d", "e", "1.10"].map(|key| &spec["labels"][key]),
        ["yes", "1.30", "007", "true", "", "x"]
    );
    let others =
        ["minSize", "maxSize", "ebsOptimized", "availabilityZones", "kubeletExtraConfig", "preBootstrapCommands"];
    assert_eq!(
        json!(others.map(|name| &spec[name])),
        json!([1, 3, true, ["eu-west-1a"], {"maxPods": 20, "serializeImagePulls": false}, ["echo ${X} {{ .Id }}"]])
    );
    assert_eq!(
        spec["taints"],
        json!([
            {"key": "x", "value": "true", "effect": "NoSchedule"},
            {"key": "z", "effect": "NoExecute"},
            {"key": "w", "effect": "NoSchedule"},
        ])
    );
}

#[test]
fn the_clusters_version_and_tags_go_to_each_group() {
    let with = |metadata: &str| {
        let header = HEADER.replace("eu-west-1", &format!("eu-west-1, {metadata}"));
        spec(&convert_source(source(&format!("{header}nodeGroups: [{{name: a, tags: {{team: own}}}}]"))))
    };
    assert_eq!(with("tags: {team: all, cost: 12}")["tags"], json!({"team": "own", "cost": "12"}));
    assert_eq!(with("version: 1.30")["version"], "1.30");
    assert_eq!(with("version: latest")["version"], json!(null));
}

#[test]
fn subnets_are_given_by_id() {
    for (fields, expected) in [
        ("", json!(["subnet-0a", "subnet-0b"])),
        ("subnets: [eu-west-1b, subnet-99]", json!(["subnet-0b", "subnet-99"])),
        ("privateNetworking: true, subnets: [one, two]", json!(["subnet-1a", "10.0.2.0/24"])),
        ("privateNetworking: true", json!(["subnet-1a", "10.0.2.0/24"])),
        ("availabilityZones: [eu-west-1a]", json!(["subnet-0a"])),
    ] {
        let conversion = convert(&format!("{VPC}\nnodeGroups: [{{name: a, {fields}}}]"));
        assert_eq!((&spec(&conversion)["subnets"], conversion.losses), (&expected, 0), "{fields}");
    }
    assert_said(&group("subnets: [three]"), 0, "three has no id or cidr under vpc.subnets");
}

#[test]
fn a_key_file_is_read_only_if_it_holds_a_public_key() {
    let read = group("privateNetworking: true, ssh: {publicKeyPath: ~/.ssh/ops.pub}");
    assert_eq!(spec(&read)["ssh"], json!({"allow": true, "publicKey": PUBLIC_KEY, "enableSsm": true}));

    let private = group("ssh: {publicKeyPath: ~/.ssh/ops}");
    assert_said(&private, 1, "is not one RSA or Ed25519 public key");
    assert!(!format!("{private:?}").contains("SECRET"));

    assert_said(&group("ssh: {publicKeyPath: gone.pub}"), 1, "gone.pub cannot be used (entity not found)");
    assert_said(&group("ssh: {allow: false, publicKeyPath: gone.pub}"), 0, "since allow is false");
    assert_said(&group("ssh: {allow: true}"), 0, "~/.ssh/id_rsa.pub cannot be used");
}

#[test]
fn only_the_part_that_drover_would_refuse_is_lost() {
    let metrics = "asgMetricsCollection: [{granularity: 1Hour}, {granularity: 1Minute}, {granularity: 1Day}]";
    for (fields, losses, words, name, kept) in [
        ("instanceTyp: t3.small", 1, "did you mean instanceType?", "instanceType", json!("m5.large")),
        ("type: Managed", 1, "nodeGroups[0].type: not carried over", "type", json!("SelfManaged")),
        (
            "iam: {withAddonPolicies: {ebs: true, s3: true}}",
            1,
            "withAddonPolicies.s3: not",
            "iam",
            json!({"withAddonPolicies": {"ebs": true}}),
        ),
        (
            "tags: {'aws:x': a, b: c}",
            1,
            "nodeGroups[0].tags.aws:x: keys that begin with aws:",
            "tags",
            json!({"b": "c"}),
        ),
        (
            metrics,
            2,
            "(nodeGroups[0].asgMetricsCollection[2] is not carried over)",
            "asgMetricsCollection",
            json!([{"granularity": "1Minute"}]),
        ),
        ("desiredCapacity: many", 1, "desiredCapacity: must be a whole number", "minSize", json!(2)),
        ("containerRuntime: dockerd", 1, "must be one of containerd", "containerRuntime", json!(null)),
        ("localZones: [us-west-2-lax-1a]", 1, "nodeGroups[0].localZones: is not supported", "localZones", json!(null)),
        ("updateConfig: {maxUnavailable: 1}", 1, "is for type Managed", "updateConfig", json!(null)),
    ] {
        let conversion = group(fields);
        assert_said(&conversion, losses, words);
        assert_eq!(spec(&conversion)[name], kept, "{fields}");
    }
    assert_said(&convert("outpost: {controlPlaneOutpostARN: x}\nnodeGroups: [{name: a}]"), 1, "Outpost");

    let contradictory = group("instanceType: t3.small, instanceTypes: [t3.large]");
    assert_said(&contradictory, 1, "(this NodeGroup is left out)");
    assert_eq!(contradictory.resources.groups, []);
}

#[test]
fn a_name_that_kubernetes_refuses_is_changed_but_stays_in_the_label() {
    let conversion = convert("managedNodeGroups: [{name: GPU_Nodes}, {name: gpu-nodes}, {name: gpu_nodes}]");
    let names = conversion
        .resources
        .groups
        .iter()
        .map(|it| json!([it.metadata.name, it.spec.labels["alpha.eksctl.io/nodegroup-name"]]));
    let hashed = format!("gpu-nodes-{}", drover_core::text::short_hash("dev/gpu_nodes"));
    assert_eq!(
        names.collect::<Value>(),
        json!([["gpu-nodes", "GPU_Nodes"], ["dev-gpu-nodes", "gpu-nodes"], [hashed, "gpu_nodes"]])
    );
    assert_said(&conversion, 0, "so its NodeGroup is gpu-nodes");
}

fn awkward_text() -> impl Strategy<Value = String> {
    let scraps = [
        "y", "n", "on", "No", "null", "~", "0", "1", "8", ".", "_", "e", "x", "0x", "0b", "0o", "-", "+", ":", " ",
        "\n", "\t", "\r", "#", "'", "\"", "\\", "<<", "---", "*", "é", "\u{85}", "\u{2028}", "\u{feff}", "\u{a0}",
        "\u{7f}",
    ];
    prop::collection::vec(prop::sample::select(Vec::from(scraps)), 1..5).prop_map(|scraps| scraps.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 60, ..seeded(20) })]

    #[test]
    fn any_text_is_printed_so_that_kubectl_reads_it_unchanged(
        texts in prop::collection::vec(awkward_text(), 60),
        is_all_visible in prop::bool::weighted(0.8),
    ) {
        let mut resources = group("").resources;
        let texts = texts.iter().filter(|text| !is_all_visible || text.chars().all(|it| it < '\u{7f}' || it == 'é'));
        // A key is not quoted for a no-break space, which kubectl reads and `validate` takes for a slip.
        let settings = texts.map(|text| (text.replace('\u{a0}', "_"), json!([text, {"a": text}])));
        resources.groups[0].spec.boot.kubelet_extra_config = Some(drover_crds::Document(settings.collect()));
        let manifests = drover_tools::document::Manifests::read(&[source(&resources.to_yaml())], "platform");
        prop_assert_eq!(manifests.diagnostics, []);
        prop_assert_eq!(&manifests.groups[0].resource, &resources.groups[0]);
    }
}

#[test]
fn ssh_keeps_eksctls_port_and_sources() {
    let everyone = json!(["0.0.0.0/0", "::/0"]);
    for (fields, cidrs, port) in [
        ("ssh: {publicKeyName: ops}", &everyone, None),
        ("ssh: {publicKeyName: ops}, amiFamily: WindowsServer2022CoreContainer", &everyone, Some(22)),
        ("ssh: {publicKeyName: ops}, privateNetworking: true", &Value::Null, None),
        ("ssh: {publicKeyName: ops, sourceSecurityGroupIds: [sg-1]}", &Value::Null, None),
        ("ssh: {publicKeyName: ops, allow: false}", &Value::Null, None),
    ] {
        let conversion = group(fields);
        let ssh = &spec(&conversion)["ssh"];
        assert_eq!((&ssh["sourceCIDRs"], &ssh["port"]), (cidrs, &json!(port)), "{fields}");
        assert_eq!(super::said(&conversion).contains("open to the internet"), !cidrs.is_null());
    }
}

#[test]
fn it_is_written_out_that_eksctls_list_goes_without_the_cnis_policy() {
    const WORKER: &str = "AmazonEKSWorkerNodePolicy";
    const CNI: &str = "AmazonEKS_CNI_Policy";
    const S3: &str = "AmazonS3ReadOnlyAccess";
    for (list, with_cni, is_noted) in [
        (&[WORKER, S3][..], Some(false), false),
        (&[WORKER, CNI], None, false),
        (&[S3], Some(false), true),
        (&[], None, false),
    ] {
        let arns: Vec<_> = list.iter().map(|name| format!("arn:aws:iam::aws:policy/{name}")).collect();
        let group = json!({"name": "a", "iam": {"attachPolicyARNs": arns}});
        let conversion = convert(&format!("nodeGroups: [{group}]"));
        let iam = conversion.resources.groups[0].spec.iam.clone().unwrap_or_default();
        let notes = format!("{:?}", conversion.diagnostics);
        assert_eq!(
            (iam.with_cni_policy, notes.contains(WORKER), conversion.losses),
            (with_cni, is_noted, 0),
            "{notes}"
        );
    }
}
