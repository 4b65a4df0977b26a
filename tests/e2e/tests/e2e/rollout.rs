//! Replacing nodes: the budget holds, whatever else goes on.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use drover_e2e::{LowWater, NODE_PROFILE, NODE_ROLE, Resource, World, eventually, merged, until};
use drover_sandbox::{InstanceInfo, Operation, Options, StackFault, StackStatus};
use serde_json::{Value, json};

use crate::families::cases;

const SIZE: usize = 3;

/// Three nodes under four pods, of which the budget lets one be down.
async fn serving_web(type_: &str) -> (World, Resource) {
    let world = World::start_with(Options { pods: true, ..Options::default() }).await;
    let spec = json!({"type": type_, "desiredCapacity": SIZE, "maxSize": 9, "drain": {"rescheduleTimeout": "1m"}});
    let group = world.apply_group("workers", spec).await;
    group.ready_with(3).await;
    world.pods().deploy("web", 4).await;
    world.pods().budget("web", 1).await;
    world.pods().running("web", 4).await;
    (world, group)
}

/// Makes the edit, and until it has rolled out kills the operator after seeded numbers of its calls. A stand-in
/// autoscaler meanwhile tries to add a node to each revision, once the new one has begun to grow.
async fn roll_under_fire(world: &mut World, group: &Resource, edit: Value, seed: u64) {
    let before = world.live_instances_of("workers");
    let earlier = world.instances_of("workers").len();
    let nodes = LowWater::of_nodes(world.dev().client(), "workers").await;
    let pods = LowWater::of_pods(world.dev().client(), "web").await;
    let mut dice = fastrand::Rng::with_seed(seed);
    let (mut next_kill, mut kills, mut added) = (world.aws_writes() + dice.usize(1..6), 0, None);

    group.edit(edit).await;
    let is_old = |instance: &InstanceInfo| before.iter().any(|old| old.id == instance.id);
    let old_left = |world: &World| world.live_instances_of("workers").into_iter().filter(is_old).count();
    while let left @ 1.. = old_left(world) {
        until("the roll goes on", async || world.aws_writes() >= next_kill || old_left(world) < left).await;
        if world.aws_writes() >= next_kill {
            world.restart_operator().await;
            (next_kill, kills) = (world.aws_writes() + dice.usize(2..8), kills + 1);
        }
        if added.is_none() && world.instances_of("workers").len() > earlier {
            let groups = world.scaling_groups();
            added = Some(groups.iter().filter(|group| world.autoscale_up(&group.name).is_ok()).count());
        }
    }

    // A node that is added just when the surge has been paid back serves as the next surge.
    let (size, added) = (usize::try_from(group.ready().await["size"].as_u64().unwrap()).unwrap(), added.unwrap());
    assert!(
        kills > 0 && (before.len()..=before.len() + added).contains(&size),
        "{kills} kills, {added} added, size {size}"
    );
    assert_eq!(nodes.lowest().await, before.len());
    assert!(pods.lowest().await >= 3);
    assert!(world.most_instances("workers", earlier) <= before.len() + added + 1);
    assert_eq!(
        world.stacks_of("workers").iter().filter(|stack| !stack.is_deleted()).count(),
        1 + usize::from(group.get().await["spec"]["iam"].is_null())
    );
    world.pods().running("web", 4).await;
}

#[tokio::test]
async fn a_self_managed_roll_and_a_change_of_role_keep_their_budgets() {
    let (mut world, group) = serving_web("SelfManaged").await;
    let made = group.status().await["roleARN"].as_str().unwrap().to_owned();
    roll_under_fire(&mut world, &group, json!({"instanceType": "m7g.large"}), 1).await;
    assert_eq!(world.aws_auth().story_of(&made).await, [false, true]);
    world.allow(&format!("--node-role-arn {NODE_ROLE}"));
    roll_under_fire(&mut world, &group, json!({"iam": {"instanceRoleARN": NODE_ROLE}}), 2).await;
    assert_eq!(world.aws_auth().story_of(&made).await, [false, true, false]);
    world.finish().await;
}

#[tokio::test]
async fn a_managed_roll_and_a_change_of_type_keep_their_budgets() {
    let (mut world, group) = serving_web("Managed").await;
    roll_under_fire(&mut world, &group, json!({"volumeSize": 100}), 3).await;
    roll_under_fire(&mut world, &group, json!({"type": "SelfManaged"}), 4).await;
    assert_eq!((world.node_groups().len(), world.aws_auth().roles().await.len()), (0, 1));
    world.finish().await;
}

#[tokio::test]
async fn reserved_capacity_rolls_without_a_surge_and_percentages_are_of_the_size() {
    let world = World::start().await;
    let story = async |name: &str, rollout: Value, fewest_nodes: usize, most_instances: usize| {
        let group = world.apply_group_on(NODE_ROLE, name, json!({"desiredCapacity": 4, "rollout": rollout})).await;
        group.ready_with(4).await;
        let nodes = LowWater::of_nodes(world.dev().client(), name).await;
        group.edit(json!({"instanceType": "c6i.large"})).await;
        group.ready_with(4).await;
        assert_eq!((nodes.lowest().await, world.most_instances(name, 4)), (fewest_nodes, most_instances), "{name}");
    };
    world.apply_cluster(json!({"maxConcurrentRollouts": 2})).await;
    tokio::join!(
        story("reserved", json!({"maxSurge": 0, "maxUnavailable": "50%"}), 2, 4),
        story("surging", json!({"maxSurge": "30%"}), 4, 6),
    );
    world.finish().await;
}

#[tokio::test]
async fn nodes_that_do_not_join_stall_the_roll_and_reverting_or_editing_again_goes_on_from_there() {
    let world = World::start().await;
    let group = world.apply_group_on(NODE_ROLE, "workers", json!({"desiredCapacity": SIZE})).await;
    group.ready_with(3).await;
    let (first, nodes) = (world.revision_of("workers").id, LowWater::of_nodes(world.dev().client(), "workers").await);
    let types = || {
        world.live_instances_of("workers").into_iter().map(|instance| instance.instance_type).collect::<BTreeSet<_>>()
    };

    world.set_boot_delay(Duration::from_hours(1));
    let originals = world.node_names("workers").await;
    group.edit(json!({"instanceType": "c6i.large", "rollout": {"joinTimeout": "1s", "onRegression": "Pause"}})).await;
    group.stalls("NodesNotJoining", "revert the spec").await;
    group.edit(json!({"instanceType": "m6i.large", "rollout": null})).await;
    group.ready_with(3).await;
    assert_eq!(world.node_names("workers").await, originals);
    world.set_boot_delay(Duration::ZERO);

    // A stack that cannot be made leaves the old revision as it was.
    let failing = world.inject(StackFault::fail("-v1-", Operation::Create, "AWS::EC2::LaunchTemplate", "refused"));
    group.edit(json!({"volumeSize": 200})).await;
    group.stalls("CreateFailed", "refused").await;
    group.edit(json!({"volumeSize": null})).await;
    group.ready_with(3).await;
    failing.clear();

    // Each original node gets a pod that may not be evicted, so that the roll can be stopped half-way.
    for (number, node) in originals.iter().enumerate() {
        world.pods().run_on(node, &format!("pod-{number}")).await;
        world.pods().budget(&format!("pod-{number}"), 0).await;
    }
    let blocker = async || {
        let status = group.when("is blocked", |status| status["rollout"]["blockedBy"].is_object()).await;
        let blocked_by = &status["rollout"]["blockedBy"];
        let budget = blocked_by["budget"].as_str().unwrap().to_owned();
        assert_eq!(blocked_by["pod"], format!("default/{budget}"));
        assert!(
            blocked_by["since"].is_string()
                && world.pods().nodes_of(&budget).await == [blocked_by["node"].as_str().unwrap()]
        );
        budget
    };
    group.edit(json!({"instanceType": "c6i.large"})).await;
    let unblocked = blocker().await;
    world.pods().drop_budget(&unblocked).await;
    group
        .when("is blocked on a second node", |status| {
            status["rollout"]["oldNodes"] == 2 && status["rollout"]["blockedBy"].is_object()
        })
        .await;
    assert!(world.drover(&["status", "workers"]).await.success().contains("Draining"));
    group.edit(json!({"instanceType": "m6i.large"})).await;
    group.ready_with(3).await;
    assert_eq!(
        (types(), group.status().await["revisions"].as_array().unwrap().len()),
        (["m6i.large".into()].into(), 1)
    );
    assert!(world.stacks().iter().any(|stack| stack.id == first && !stack.is_deleted()));

    group.edit(json!({"instanceType": "c6i.large"})).await;
    blocker().await;
    group.edit(json!({"instanceType": "r6i.large"})).await;
    group.when("has three revisions", |status| status["revisions"][2].is_object()).await;
    for budget in (0..SIZE).map(|number| format!("pod-{number}")).filter(|budget| *budget != unblocked) {
        world.pods().drop_budget(&budget).await;
    }
    group.ready_with(3).await;
    assert_eq!(
        (types(), nodes.lowest().await, world.most_instances("workers", SIZE)),
        (["r6i.large".into()].into(), 3, 4)
    );
    world.finish().await;
}

/// Field report: change ignored.
#[tokio::test]
async fn every_field_is_applied_in_place_rolls_or_is_refused_and_ends_as_a_fresh_group_would() {
    #[derive(Debug, PartialEq)]
    enum Effect {
        InPlace,
        Rolls,
        Refused,
    }
    use Effect::{InPlace, Refused, Rolls};

    let world = World::start().await;
    let group = world.apply_group("edited", json!({})).await;
    group.ready().await;
    let release = format!("1.33.1-{}", world.publish_image());
    let edits = [
        (json!({"cluster": "other"}), Refused),
        (json!({"outpostARN": "arn:aws:outposts:eu-west-1:111122223333:outpost/op-1"}), Refused),
        (json!({"localZones": ["us-west-2-lax-1a"]}), Refused),
        (json!({"amiFamily": "AmazonLinux2023", "containerRuntime": "containerd"}), InPlace),
        (json!({"name": "edited"}), InPlace),
        (json!({"name": null}), InPlace),
        (json!({"maxSize": 4}), InPlace),
        (json!({"minSize": 0}), InPlace),
        (json!({"desiredCapacity": 1}), InPlace),
        (json!({"labels": {"team": "a", "node-role.kubernetes.io/a": ""}}), InPlace),
        (json!({"taints": [{"key": "a", "value": "b", "effect": "NoSchedule"}]}), InPlace),
        (json!({"rollout": {"maxSurge": 2}}), InPlace),
        (json!({"drain": {"timeout": "5m"}}), InPlace),
        (json!({"repair": {}, "maxNodeAge": "720h"}), InPlace),
        (json!({"repair": null}), InPlace),
        (json!({"maintenanceWindows": []}), InPlace),
        (json!({"deletionPolicy": "Delete"}), InPlace),
        (json!({"suspend": false}), InPlace),
        (json!({"version": "1.34"}), InPlace),
        (json!({"type": "Managed"}), Rolls),
        (json!({"updateConfig": {"maxUnavailable": 2}, "nodeRepairConfig": {"enabled": true}}), InPlace),
        (json!({"tags": {"team": "a"}, "privateNetworking": true}), InPlace),
        (json!({"instanceType": "m7g.large"}), Rolls),
        (json!({"type": "SelfManaged", "updateConfig": null, "nodeRepairConfig": null}), Rolls),
        (json!({"maxInstanceLifetime": 604_800, "asgMetricsCollection": [{"granularity": "1Minute"}]}), InPlace),
        (json!({"asgSuspendProcesses": ["ScheduledActions"], "propagateASGTags": false}), InPlace),
        (json!({"tags": {"cost-centre": "42"}, "preBootstrapCommands": ["true"], "maxPodsPerNode": 20}), Rolls),
        (json!({"volumeSize": 30}), Rolls),
        (json!({"privateNetworking": false}), Rolls),
        (json!({"subnets": [world.dev().subnets().public[0]]}), Rolls),
        (json!({"iam": {"instanceProfileARN": NODE_PROFILE}}), Rolls),
        (json!({"version": "1.33"}), Rolls),
        (json!({"releaseVersion": release}), InPlace),
        (json!({"releaseVersion": "1.33.1-20260101"}), Rolls),
    ];
    world.allow(&format!("--node-role-arn {NODE_ROLE}"));
    let crd = world.kubectl(&["get", "crd", "nodegroups.eks.drover.dev", "-o", "json"], "").await.success();
    let crd: Value = serde_json::from_str(&crd).unwrap();
    // The core's tests tell which of these roll, without a roll for each.
    let tabled = cases::<BTreeMap<String, Value>>("every-field");
    let fields = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
    // Adoption has scenarios of its own.
    for field in fields.as_object().unwrap().keys().filter(|field| *field != "adopt") {
        let mut specs = edits.iter().map(|(edit, _)| edit).chain(tabled.values());
        assert!(specs.any(|spec| spec.get(field).is_some()), "no edit covers spec.{field}");
    }

    let mut spec = group.get().await["spec"].take();
    for (edit, expected) in edits {
        let before = world.live_instances_of("edited").remove(0).id;
        let effect = if let Err(message) = group.try_apply(&merged(spec.clone(), edit.clone())).await {
            assert!(
                edit.as_object().unwrap().keys().all(|field| message.contains(&format!("spec.{field}"))),
                "{message}"
            );
            Refused
        } else {
            spec = merged(spec, edit.clone());
            group.ready_with(1).await;
            if world.live_instances_of("edited")[0].id == before { InPlace } else { Rolls }
        };
        assert_eq!(effect, expected, "{edit}");
    }

    // A hop limit that the spec leaves out stays as the group was made, which was on a role of Drover's.
    world.group("afresh").apply(&merged(spec, json!({"disablePodIMDS": true}))).await.ready_with(1).await;
    let state = async |name: &str| {
        let (instance, scaling) = (world.live_instances_of(name).remove(0), world.scaling_group_of(name));
        let mut resources = world.revision_of(name).template["Resources"].take();
        resources["NodeGroup"]["Metadata"].take();
        resources["LaunchTemplate"]["Properties"]["LaunchTemplateData"]["UserData"].take();
        let mut node = world
            .nodes_of(name)
            .await
            .into_iter()
            .find(|node| node.metadata.name.as_ref() == Some(&instance.node_name))
            .unwrap();
        node.metadata.labels.as_mut().unwrap().remove("kubernetes.io/hostname");
        let mut tags = scaling.tags;
        tags.retain(|key, _| !key.starts_with("aws:"));
        let state = json!({
            "stacks": world.stacks_of(name).iter().filter(|stack| !stack.is_deleted()).count(),
            "resources": resources,
            "instance": [instance.user_data, instance.image_id, instance.instance_type, instance.subnet_id],
            "scaling": [[scaling.min, scaling.max, scaling.desired], scaling.suspended_processes, tags],
            "node": [node.metadata.labels, node.metadata.annotations, node.spec.unwrap().taints],
        });
        state.to_string().replace(&world.revision_of(name).name, "STACK").replace(name, "NAME")
    };
    let fresh = state("afresh").await;
    eventually("the two groups are alike", async || {
        let edited = state("edited").await;
        if edited == fresh { Ok(()) } else { Err((edited, &fresh)) }
    })
    .await;
    assert_eq!(world.aws_auth().roles().await.len(), 1);
    world.finish().await;
}

/// Field report: stuck stack, update.
#[tokio::test]
async fn a_stack_that_takes_no_more_updates_can_be_rolled_off_and_a_roll_can_be_deleted() {
    let world = World::start().await;
    let group = world.apply_group_on(NODE_ROLE, "workers", json!({"desiredCapacity": 2})).await;
    group.ready().await;
    world.force_stack_status(&world.revision_of("workers").id, StackStatus::UpdateRollbackFailed).unwrap();
    group.stalls("StackStuck", "UPDATE_ROLLBACK_FAILED").await;
    world.drover(&["rollout", "restart", "workers"]).await.success();
    group.ready_with(2).await;
    assert_eq!(world.stacks_of("workers").len(), 2);

    for (number, node) in world.live_instances_of("workers").iter().enumerate() {
        world.pods().run_on(&node.node_name, &format!("pod-{number}")).await;
        world.pods().budget(&format!("pod-{number}"), 0).await;
    }
    group.edit(json!({"type": "Managed"})).await;
    group.waits("Draining", "eviction was refused").await;
    group.delete().await;
    world.pods().drop_budget("pod-0").await;
    world.pods().drop_budget("pod-1").await;
    group.gone().await;
    assert!(world.stacks().iter().all(drover_sandbox::StackInfo::is_deleted));
    assert_eq!(world.aws_auth().roles().await.len(), 0);
    world.finish().await;
}
