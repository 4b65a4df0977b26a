//! A group's life while all goes well.

use std::time::Duration;

use drover_e2e::{NAMESPACE, NODE_PROFILE, NODE_ROLE, World, until};
use drover_sandbox::Options;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

#[tokio::test]
async fn a_group_becomes_ready_stays_quiet_and_leaves_nothing_behind() {
    let mut world = World::start().await;
    let own = world.apply_group("own", json!({"desiredCapacity": 2})).await;
    let managed =
        world.apply_group("eks", json!({"type": "Managed", "instanceType": "m7g.large", "desiredCapacity": 2})).await;
    world.create_role("developers").unwrap();
    let mapping = world.apply_mapping("developers", json!({})).await;
    let (status, _, _) = tokio::join!(own.ready_with(2), managed.ready_with(2), mapping.ready());

    let revision = world.revision_of("own");
    assert_eq!(status["revisions"][0]["stackName"], revision.name);
    let launch = &revision.template["Resources"]["LaunchTemplate"]["Properties"]["LaunchTemplateData"];
    assert_eq!(launch["MetadataOptions"]["HttpTokens"], "required");
    assert_eq!(
        launch["BlockDeviceMappings"][0]["Ebs"],
        json!({"Encrypted": true, "VolumeSize": 80, "VolumeType": "gp3"})
    );
    assert!(world.instances().iter().all(|instance| world.dev().subnets().private.contains(&instance.subnet_id)));
    assert_eq!(world.nodes_of("own").await[0].labels()["eks.drover.dev/namespace"], NAMESPACE);
    assert_eq!(world.nodes_of("eks").await[0].labels()["kubernetes.io/arch"], "arm64");
    let table = world.kubectl(&["get", "ng,idm,wc", "-n", NAMESPACE], "").await.success();
    assert!(
        table.contains("2 of 2 nodes are Ready") && table.contains("can sign in") && table.contains("eu-west-1"),
        "{table}"
    );
    own.announces("NodesReady").await;

    assert_eq!(world.operator().get("/healthz").await.0, 200);
    assert_eq!(world.operator().get("/readyz").await.0, 200);
    let (_, metrics) = world.operator().get("/metrics").await;
    let series = r#"drover_nodegroup_ready_nodes{name="own",resource_namespace="platform",workload_cluster="dev"} 2"#;
    assert!(
        metrics.contains(series) && metrics.contains("leader_election_master_status{name=\"drover\"} 1"),
        "{metrics}"
    );
    let version = world.drover(&["--version"]).await.success();
    let commit = version.strip_prefix(concat!("drover ", env!("CARGO_PKG_VERSION"), " (")).expect(&version);
    let labels = format!(r#"commit="{}",version="{}""#, commit.trim_end_matches(")\n"), env!("CARGO_PKG_VERSION"));
    assert!(metrics.contains(&format!("drover_build_info{{{labels}}} 1")), "{metrics}");

    // A new image is only offered, and a restart is no reason to write. The nudges themselves are echoed, once each.
    let all = [world.workload_cluster("dev"), own.clone(), managed.clone(), mapping];
    managed.announces("NodesReady").await;
    all[3].announces("Granted").await;
    let (aws_writes, release) = (world.aws_writes(), format!("1.34.1-{}", world.publish_image()));
    for group in [&own, &managed] {
        group.when("offers the new image", |status| status["availableRelease"] == release).await;
    }
    let converged = Timestamp::now();
    world.restart_operator().await;
    for resource in &all {
        resource.reconciled().await;
    }
    until("the audit log has caught up", async || world.writes_since(converged).len() >= all.len()).await;
    let later = world.writes_since(converged);
    assert!(later.iter().all(|write| write.request.to_string().contains("lastHandledReconcileAt")), "{later:#?}");
    assert_eq!((world.aws_writes(), later.len()), (aws_writes, all.len()));

    for resource in all.iter().rev() {
        resource.remove().await;
    }
    assert!(world.stacks().iter().all(drover_sandbox::StackInfo::is_deleted));
    assert!(world.instances().iter().all(drover_sandbox::InstanceInfo::is_terminated));
    assert_eq!(world.aws_auth().roles().await, [] as [Value; 0]);
    world.finish().await;
}

#[tokio::test]
async fn a_role_is_supplied_by_its_arn_its_profile_or_both_and_subnets_by_id_or_kind() {
    let world = World::start().await;
    let subnets = world.dev().subnets();
    let groups = [
        ("by-role", json!({"iam": {"instanceRoleARN": NODE_ROLE}, "subnets": [subnets.private[1]]})),
        ("by-profile", json!({"iam": {"instanceProfileARN": NODE_PROFILE}, "privateNetworking": false})),
        ("by-both", json!({"iam": {"instanceRoleARN": NODE_ROLE, "instanceProfileARN": NODE_PROFILE}})),
        ("managed", json!({"iam": {"instanceProfileARN": NODE_PROFILE}, "type": "Managed"})),
    ];
    for (name, spec) in &groups {
        world.apply_group(name, spec.clone()).await;
    }
    for (name, _) in &groups {
        assert_eq!(world.group(name).ready_with(1).await["roleARN"], NODE_ROLE);
        assert_eq!(world.stacks_of(name).len(), 1);
    }
    assert_eq!(world.scaling_group_of("by-role").subnet_ids, [subnets.private[1].clone()]);
    assert!(world.scaling_group_of("by-profile").subnet_ids.iter().all(|subnet| subnets.public.contains(subnet)));
    world.finish().await;
}

/// Field reports: desired size reset, spec write-back.
#[tokio::test]
async fn the_size_belongs_to_the_autoscaler_until_desired_capacity_changes() {
    let world = World::start().await;
    let story = async |name: &str, type_: &str| {
        let group = world.apply_group(name, json!({"type": type_, "desiredCapacity": 2, "maxSize": 9})).await;
        group.ready_with(2).await;
        let sizes = || {
            let group = world.scaling_group_of(name);
            (group.min, group.desired, group.max)
        };

        world.autoscale(&world.scaling_group_of(name).name, 4).unwrap();
        group.ready_with(4).await;
        let updates = || {
            world
                .calls_of("UpdateStack")
                .iter()
                .filter(|call| call.parameters["StackName"] == world.revision_of(name).id)
                .count()
        };
        let earlier = updates();
        group.edit(json!({"maxSize": 12})).await;
        group.ready_with(4).await;
        assert_eq!((sizes(), updates()), ((1, 4, 12), earlier + 1));

        group.edit(json!({"minSize": 5, "desiredCapacity": null})).await;
        group.ready_with(5).await;
        group.edit(json!({"minSize": 0})).await;
        world.kubectl(&["scale", "ng", name, "-n", NAMESPACE, "--replicas=3"], "").await.success();
        group.ready_with(3).await;
        assert_eq!(sizes(), (0, 3, 12));
        let spec = json!({"cluster": "dev", "type": type_, "instanceType": "m6i.large"});
        let spec = drover_e2e::merged(spec, json!({"minSize": 0, "maxSize": 12, "desiredCapacity": 3}));
        assert_eq!(group.get().await["spec"], spec);
    };
    tokio::join!(story("own", "SelfManaged"), story("eks", "Managed"));
    world.finish().await;
}

#[tokio::test]
async fn shrinking_drains_within_the_budget_and_can_be_called_off() {
    let world = World::start_with(Options { pods: true, ..Options::default() }).await;
    let group = world.apply_group("workers", json!({"desiredCapacity": 3})).await;
    group.ready_with(3).await;
    world.pods().deploy("web", 6).await;
    world.pods().budget("web", 0).await;
    world.pods().running("web", 6).await;

    group.edit(json!({"desiredCapacity": 1})).await;
    group.waits("Draining", "disruption budget web").await;
    group.edit(json!({"desiredCapacity": 3})).await;
    until("the nodes are back in service", async || {
        world.nodes_of("workers").await.into_iter().all(|node| node.spec.unwrap().unschedulable != Some(true))
    })
    .await;
    assert_eq!(world.calls_of("TerminateInstanceInAutoScalingGroup").len(), 0);

    world.pods().budget("web", 2).await;
    group.edit(json!({"desiredCapacity": null, "maxSize": 1})).await;
    group.ready_with(1).await;
    assert_eq!(world.calls_of("TerminateInstanceInAutoScalingGroup").len(), 2);
    world.pods().running("web", 6).await;
    world.finish().await;
}

#[tokio::test]
async fn labels_and_taints_change_in_place_and_others_are_left_alone() {
    let world = World::start().await;
    let story = async |name: &str, type_: &str| {
        let taint = |key: &str, value: &str| json!({"key": key, "value": value, "effect": "NoSchedule"});
        let labels = json!({"stays": "1", "goes": "1", "node-role.kubernetes.io/old": ""});
        let group = world
            .apply_group(
                name,
                json!({"type": type_, "labels": labels, "taints": [taint("old", "1"), taint("kept", "")]}),
            )
            .await;
        group.ready_with(1).await;
        let first = world.nodes_of(name).await.remove(0);
        let mut taints = json!(first.spec.as_ref().unwrap().taints);
        taints.as_array_mut().unwrap().push(taint("theirs", "1"));
        let theirs = json!({"metadata": {"labels": {"theirs": "1"}}, "spec": {"taints": taints}});
        let nodes = Api::<Node>::all(world.dev().client());
        nodes.patch(&first.name_any(), &PatchParams::default(), &Patch::Merge(theirs)).await.unwrap();

        let labels = json!({"stays": "2", "goes": null, "node-role.kubernetes.io/old": null, "empty": "", "Ref": "x"});
        group.edit(json!({"labels": labels, "taints": [taint("new", "1"), taint("kept", "")]})).await;
        group.ready_with(1).await;
        world.autoscale(&world.scaling_group_of(name).name, 2).unwrap();
        group.ready_with(2).await;

        let labels_of = |node: &Node| {
            let ours = node.labels().iter().filter(|(key, _)| !key.contains('/') || key.starts_with("node-role"));
            ours.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
        };
        let taints_of = |node: &Node| {
            let taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
            let mut keys: Vec<_> = taints.map(|taint| taint.key.clone()).filter(|key| !key.contains('/')).collect();
            keys.sort();
            keys.join(" ")
        };
        until("both nodes are as the spec says", async || {
            world.nodes_of(name).await.iter().all(|node| {
                let theirs = if node.uid() == first.uid() { (" theirs=1", " theirs") } else { ("", "") };
                (labels_of(node), taints_of(node))
                    == (format!("Ref=x empty= stays=2{}", theirs.0), format!("kept new{}", theirs.1))
            })
        })
        .await;
        assert!(world.nodes_of(name).await.iter().any(|node| node.uid() == first.uid()));
    };
    tokio::join!(story("own", "SelfManaged"), story("eks", "Managed"));
    assert!(world.instances().iter().all(|instance| !instance.is_terminated()));
    world.finish().await;
}

#[tokio::test]
async fn ready_does_not_flap_beside_an_autoscaler_but_lost_nodes_show() {
    let world = World::start().await;
    let group = world.apply_group("workers", json!({"labels": {"node-role.kubernetes.io/worker": ""}})).await;
    group.ready_with(1).await;
    let unready_statuses = || {
        let writes = world.kubernetes_writes().unwrap().into_iter().filter(|write| write.resource == "nodegroups");
        writes
            .filter(|write| write.succeeded() && write.request.to_string().contains(r#""type":"Reconciling""#))
            .count()
    };
    let earlier = unready_statuses();

    world.set_boot_delay(Duration::from_hours(1));
    let scaling_group = world.scaling_group_of("workers").name;
    world.autoscale(&scaling_group, 3).unwrap();
    group.shows("Ready", "NodesReady", "1 of 3").await;
    world.set_boot_delay(Duration::ZERO);
    group.ready_with(3).await;
    world.autoscale(&scaling_group, 2).unwrap();
    group.ready_with(2).await;
    assert_eq!(unready_statuses(), earlier);

    until("the third node has gone", async || world.nodes_of("workers").await.len() == 2).await;
    let dead = world.node_names("workers").await.remove(0);
    world.kill_kubelet(&dead).unwrap();
    group.waits("WaitingForNodes", &format!("node {dead} is not Ready")).await;
    group.edit(json!({"rollout": {"joinTimeout": "1s"}})).await;
    group.stalls("NodesNotReady", &dead).await;
    world.finish().await;
}

#[tokio::test]
async fn a_suspended_group_changes_nothing_keeps_its_role_and_waits_to_be_deleted() {
    let world = World::start().await;
    let group = world.apply_group_on(NODE_ROLE, "workers", json!({})).await;
    group.ready().await;
    let writes = world.aws_writes();

    group.edit(json!({"suspend": true, "desiredCapacity": 3})).await;
    group.shows("Ready", "Suspended", "nothing changes").await;
    world.aws_auth().strip(NODE_ROLE).await;
    world.aws_auth().until_authorised(NODE_ROLE).await;
    group.delete().await;
    group.shows("Ready", "Suspended", "deletion waits").await;
    assert_eq!(world.aws_writes(), writes);

    group.edit(json!({"suspend": false})).await;
    group.gone().await;
    assert!(world.revision_of("workers").is_deleted());
    world.finish().await;
}
