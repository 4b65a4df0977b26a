//! Every kind of node that eksctl makes, from the resource to a Node that is Ready.

pub mod assets;

use std::collections::BTreeMap;
use std::fs;

use drover_crds::{AmiFamily, NodeType};
use drover_e2e::{NODE_ROLE, OPERATOR_ROLE, World, merged, repository, role, run};
use drover_sandbox::{ACCOUNT, ClusterOptions, Options, Outcome, REGION};
use futures::future::join_all;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::assets::Assets;

/// The families that have images for this version, but for Ubuntu 20.04, of which the sandbox has none.
pub fn families_at(version: &str) -> Vec<AmiFamily> {
    let has_images = |family: &AmiFamily| match format!("{family:?}") {
        name if name.contains("2004") => false,
        name if name.contains("2604") || name.contains("2025") => version >= "1.35",
        name => name != "AmazonLinux2" || version <= "1.32",
    };
    AmiFamily::ALL.into_iter().filter(has_images).collect()
}

pub fn cases<T: DeserializeOwned>(name: &str) -> T {
    serde_saphyr::from_str(&fs::read_to_string(repository(&format!("tests/data/node-groups/{name}.yaml"))).unwrap())
        .unwrap()
}

#[tokio::test]
async fn each_family_joins_in_each_type_and_on_ipv6() {
    let six = ClusterOptions { ipv6: true, ..ClusterOptions::new("six", REGION, ACCOUNT) };
    let mut world = World::installed(Options { extra_clusters: vec![six], ..Options::default() }).await;
    // No one version has every family.
    let (dev, six) = (world.dev(), world.cluster("six"));
    dev.upgrade("1.35").unwrap();
    six.upgrade("1.32").unwrap();
    // The CNI's policy for IPv6 is an inline one.
    world.allow(&format!("--custom-node-roles --node-role-arn {NODE_ROLE}"));
    world.start_operator();
    world.apply_cluster(json!({})).await;
    world.workload_cluster("six").apply(&json!({"region": REGION, "allowedNamespaces": ["platform"]})).await;

    let early = world.apply_group("early", json!({"amiFamily": "WindowsServer2022CoreContainer"})).await;
    let steps = early.stalls("WindowsNotEnabled", "enable-windows-ipam").await;
    assert!(steps.contains("AmazonEKSVPCResourceController"), "{steps}");
    dev.prepare_for_windows().await.unwrap();
    early.waits("WindowsNotEnabled", "a Linux or Fargate node").await;
    assert_eq!(world.stacks(), []);
    early.remove().await;

    let on_ipv6 = [AmiFamily::AmazonLinux2023, AmiFamily::AmazonLinux2, AmiFamily::Bottlerocket, AmiFamily::Ubuntu2404];
    let all =
        families_at("1.35").into_iter().map(|family| ("dev", family)).chain(on_ipv6.map(|family| ("six", family)));
    let mut groups = Vec::new();
    for ((cluster, family), type_) in all.flat_map(|place| [(place, "SelfManaged"), (place, "Managed")]) {
        let name = format!("{cluster}-{family:?}-{type_}").to_lowercase();
        let taints = json!([{"key": "dedicated", "value": "a", "effect": "NoSchedule"}]);
        let spec =
            json!({"cluster": cluster, "type": type_, "amiFamily": family, "labels": {"team": "a"}, "taints": taints});
        // In IPv6 a role needs a policy more, and the Linux groups of the other cluster can do with one role.
        let is_shared = cluster == "dev" && family.node_type() == NodeType::Linux;
        let iam = json!({"iam": is_shared.then(|| json!({"instanceRoleARN": NODE_ROLE}))});
        groups.push((world.apply_group(&name, merged(spec, iam)).await, cluster, family));
    }

    // One at a time: polling dozens at once takes the API server from the operator.
    for (group, cluster, family) in groups {
        group.ready_with(1).await;
        let name = &group.name;
        let boot = world.instances_of(name).remove(0).boot.unwrap();
        assert!(format!("{family:?}").starts_with(&boot.system.replace(' ', "")), "{name} runs {}", boot.system);
        assert_eq!((&*boot.labels["team"], boot.taints), ("a", vec!["dedicated=a:NoSchedule".into()]), "{name}");
        assert_eq!(boot.cluster_dns[0].contains(':'), cluster == "six", "{name}");
    }
    world.finish().await;
}

#[tokio::test]
async fn the_examples_and_every_field_work_and_what_cannot_is_refused_at_apply() {
    let mut world = World::empty(Options::default()).await;
    // As Argo CD applies by default, which copies each CRD into an annotation of limited size.
    let crds = run(world.drover_command().await.arg("crds"), "").await.success();
    world.kubectl(&["apply", "-f", "-"], &crds).await.success();
    world.install_crds().await;

    let base = json!({"cluster": "dev", "type": "SelfManaged"});
    for (field, words, spec) in cases::<Vec<(String, String, Value)>>("refused") {
        let message =
            world.group("workers").try_apply(&merged(base.clone(), spec.clone())).await.expect_err(&spec.to_string());
        assert!(
            message.contains(format!("spec.{field}").trim_end_matches('.')) && message.contains(&words),
            "{spec}: {message}"
        );
        assert!(!message.contains("evaluating rule"), "a rule failed to run on {spec}: {message}");
    }
    for (type_, block) in cases::<BTreeMap<String, Value>>("dry-run") {
        let head =
            json!({"apiVersion": "eks.drover.dev/v1alpha1", "kind": "NodeGroup", "metadata": {"name": "workers"}});
        let pasted = merged(head, json!({"spec": merged(block, json!({"cluster": "dev", "type": type_}))})).to_string();
        for mode in ["--server-side=false", "--server-side"] {
            world.kubectl(&["apply", mode, "--dry-run=server", "-n", "platform", "-f", "-"], &pasted).await.success();
        }
    }

    world.install_rbac("default").await;
    world.allow(&format!("--custom-node-roles --node-role-arn {NODE_ROLE} --node-role-arn {}", role("batch-nodes")));
    world.allow("--load-balancer *:targetgroup/web/* --load-balancer legacy");
    world.bootstrap("dev", OPERATOR_ROLE).await;
    world.start_operator();
    world.dev().prepare_for_windows().await.unwrap();
    let applied =
        world.kubectl(&["apply", "-R", "-o", "name", "-f", repository("examples").to_str().unwrap()], "").await;
    let applied = applied.success();
    let examples: Vec<_> = applied.lines().filter_map(|line| line.strip_prefix("nodegroup.eks.drover.dev/")).collect();
    assert!(["spot", "gpu", "arm", "bottlerocket", "windows", "batch"].iter().all(|name| examples.contains(name)));
    let (assets, specs) = (Assets::create(&world, &world.dev()), cases::<BTreeMap<String, Value>>("every-field"));
    for (name, spec) in &specs {
        world.group(name).apply(&merged(base.clone(), assets.named_in(spec))).await;
    }
    for name in examples.into_iter().chain(specs.keys().map(String::as_str)) {
        world.group(name).ready().await;
    }
    world.mapping("admins").ready().await;

    let first = |group: &str| world.instances_of(group).remove(0);
    assert!(first("spot").is_spot && first("by-size").is_spot && !first("mixed").is_spot);
    for (group, ami_type) in [
        ("gpu", "AL2023_x86_64_NVIDIA"),
        ("arm", "AL2023_ARM_64_STANDARD"),
        ("by-memory", "AL2023_ARM_64_NVIDIA"),
        ("by-devices", "AL2023_x86_64_NEURON"),
    ] {
        assert_eq!(first(group).image_id, world.dev().image_of(ami_type).unwrap(), "{group}");
    }
    let instance = first("self-managed");
    assert_eq!(
        (&*instance.tags["Name"], &*instance.zone, instance.boot.unwrap().max_pods),
        ("eu-batch", "eu-west-1a", 58)
    );
    assert_eq!(world.scaling_group_of("managed").tags["cost-centre"], "42");

    let group = world.group("self-managed");
    let mut edit = json!({"targetGroupARNs": null, "classicLoadBalancerNames": null, "asgMetricsCollection": null});
    let iam =
        json!({"attachPolicy": null, "instanceRolePermissionsBoundary": "None", "withAddonPolicies": {"ebs": false}});
    edit["iam"] = iam;
    assert_eq!(world.scaling_group_of("self-managed").options["LoadBalancerNames"], json!(["legacy"]));
    group.edit(edit).await;
    group.ready().await;
    assert!(!world.scaling_group_of("self-managed").options.to_string().contains("legacy"));
    assert_eq!(world.instances_of("self-managed").len(), 1);

    // An edited tag reaches the next instance, though a managed group's launch template stays as it is.
    for name in ["self-managed", "managed"] {
        let group = world.group(name);
        group.edit(json!({"tags": {"cost-centre": "43"}})).await;
        group.ready().await;
        group.edit(json!({"desiredCapacity": 2, "maxSize": 3})).await;
        group.ready_with(2).await;
        let mut values: Vec<_> = world.instances_of(name).iter().map(|it| it.tags["cost-centre"].clone()).collect();
        values.sort();
        assert_eq!(values, ["42", "43"], "{name}");
    }

    // These have the resources that no other scenario deletes.
    join_all(["self-managed", "managed", "fabric"].map(async |name| world.group(name).remove().await)).await;
    let is_denial =
        |outcome: &Outcome| matches!(outcome, Outcome::Failed { message, .. } if message.contains("not authorized"));
    assert_eq!(world.calls().iter().filter(|call| is_denial(&call.outcome)).count(), 0);
    world.finish().await;
}
