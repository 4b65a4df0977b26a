//! Uses a release as people do, and writes down what it has stored. See tests/data/released/README.md.

use std::fs;

use drover_e2e::{ADMIN_ROLE, NODE_PROFILE, NODE_ROLE, Resource, World, entry, merged, repository, role, until};
use drover_sandbox::{ACCOUNT, AuthMode, EksctlGroup, Options, REGION};
use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::DeleteParams;
use serde_json::{Value, json};

use super::RECORDINGS;
use super::recording::{Recording, text};

const SSH_KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f ops@bastion";

#[tokio::test]
#[ignore = "writes a recording"]
async fn record_a_cluster_on_aws_auth() {
    let world = World::start().await;
    world.aws_auth().append(&entry(&role("terraform"), "terraform", &["deployers"])).await;
    world.aws_auth().append(&entry(ADMIN_ROLE, "admin", &["system:masters"])).await;
    let user = format!("arn:aws:iam::{ACCOUNT}:user/ci");
    let mappings = [
        world.apply_mapping("admin", json!({"groups": ["system:masters"]})).await,
        world.apply_mapping("ci", json!({"arn": user})).await,
        world.apply_mapping("orphan", json!({"deletionPolicy": "Orphan"})).await,
    ];

    let customised = json!({
        "tags": {"cost-centre": "7", "owner": "platform team"},
        "ssh": {"publicKey": SSH_KEY},
        "preBootstrapCommands": ["echo prepared"],
        "labels": {"team": "a", "node-role.kubernetes.io/worker": ""},
        "taints": [{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}],
    });
    // In this release the list takes the place of the worker and CNI policies.
    let managed = json!({
        "cluster": "dev", "type": "Managed", "desiredCapacity": 1,
        "iam": {"attachPolicyARNs": ["arn:aws:iam::aws:policy/PowerUserAccess"], "withAddonPolicies": {"efs": true}},
    });
    // The override passes on the labels, and not the taints.
    let overridden = json!({
        "amiFamily": "Ubuntu2404", "minSize": null, "maxSize": null, "desiredCapacity": 3,
        "iam": {"instanceProfileARN": NODE_PROFILE},
        "overrideBootstrapCommand": r#"/etc/eks/bootstrap.sh dev --kubelet-extra-args "--node-labels=$NODE_LABELS""#,
        "taints": [{"key": "dedicated", "value": "legacy", "effect": "NoSchedule"}],
    });
    world.allow(&format!("--custom-node-roles --node-role-arn {NODE_ROLE}"));
    let groups = [
        world.apply_group("autoscaled", customised.clone()).await,
        world.group("managed").apply(&merged(customised, managed)).await,
        world.apply_group("overridden", overridden).await,
        world.apply_group_on(NODE_ROLE, "rolling", json!({"desiredCapacity": 3, "tags": {"owner": "web"}})).await,
    ];
    join_all(groups.iter().chain(&mappings).map(Resource::ready)).await;
    let ([autoscaled, .., rolling], [.., orphan]) = (&groups, &mappings);
    orphan.remove().await;
    autoscaled.edit(json!({"labels": {"team": null, "tier": "batch"}})).await;
    autoscaled.ready().await;
    world.autoscale(&world.scaling_group_of("autoscaled").name, 2).unwrap();
    autoscaled.ready_with(2).await;

    roll_half_way(&world, rolling, async || rolling.edit(json!({"instanceType": "c6i.large"})).await).await;
    save(world, "aws-auth").await;
}

#[tokio::test]
#[ignore = "writes a recording"]
async fn record_a_cluster_from_eksctl_with_access_entries() {
    let mut world = World::installed(Options { auth_mode: AuthMode::ApiAndConfigMap, ..Options::default() }).await;
    for group in [EksctlGroup::self_managed("adopted"), EksctlGroup::managed("adopted-managed")] {
        let group = EksctlGroup {
            size: 1,
            labels: [("team".into(), "a".into())].into(),
            taints: vec!["dedicated=system:NoSchedule".into()],
            tags: [("cost-centre".into(), "7".into())].into(),
            pre_bootstrap_commands: vec!["echo prepared".into()],
            ..group
        };
        world.dev().eksctl_create(&group).await.unwrap();
    }
    world.dev().eksctl_scale("adopted", 1, 2, 3).unwrap();
    let manifests = world.drover(&["import", "--cluster", "dev", "--region", REGION, "-o", "json"]).await.success();
    world.allow("--for-adoption");
    world.kubectl(&["create", "-f", "-"], &manifests).await.success();
    world.start_operator();

    let view = json!({
        "policyARN": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy",
        "accessScope": {"type": "namespace", "namespaces": ["shop"]},
    });
    world.apply_mapping("admin", json!({"accessPolicies": [view]})).await.ready().await;
    world.apply_mapping("team", json!({})).await.ready().await;
    world.group("adopted").ready_with(2).await;
    world.group("adopted-managed").ready_with(1).await;
    let rolling = world.apply_group("rolling", json!({"type": "Managed", "desiredCapacity": 3})).await;
    rolling.ready_with(3).await;

    roll_half_way(&world, &rolling, async || _ = world.drover(&["rollout", "restart", "rolling"]).await.success())
        .await;
    save(world, "access-entries").await;
}

/// Leaves one of three nodes replaced, the second being drained beside its successor, and the third untouched.
async fn roll_half_way(world: &World, group: &Resource, begin: impl AsyncFnOnce()) {
    let pods = world.pods();
    for (index, node) in world.node_names(&group.name).await.iter().enumerate() {
        let app = format!("app-{index}");
        pods.run_on(node, &app).await;
        pods.budget(&app, 0).await;
    }
    begin().await;
    let blocker = |status: &Value| text(&status["rollout"]["blockedBy"]["pod"]).to_owned();
    let first = blocker(&group.when("is blocked", |status| !blocker(status).is_empty()).await);
    let api = Api::<Pod>::namespaced(world.dev().client(), "default");
    api.delete(first.trim_start_matches("default/"), &DeleteParams::default()).await.unwrap();
    group.when("is blocked again", |status| !["", &first].contains(&blocker(status).as_str())).await;
    until("the first node has gone", async || world.node_names(&group.name).await.len() == 4).await;
    group.reconciled().await;
}

async fn save(mut world: World, name: &str) {
    let release = std::env::var("DROVER_RELEASE").expect("set DROVER_RELEASE to the name of the release");
    world.kill_operator().await;
    let mut recording = json!(Recording::of(&world).await);
    recording.sort_all_objects();
    let folder = repository(RECORDINGS).join(release);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(format!("{name}.json")), format!("{recording:#}\n")).unwrap();
    world.finish().await;
}
