//! Deleting a group: stop growth, drain, delete the stacks, and only then release the role.

use std::time::Duration;

use drover_e2e::{NAMESPACE, NODE_PROFILE, NODE_ROLE, World, node_entry, until};
use drover_sandbox::{Fault, KubernetesWrite, Operation, Options, StackFault, StackInfo};
use jiff::Timestamp;
use serde_json::json;

/// Field reports: drain hang, delete order.
#[tokio::test]
async fn a_budget_holds_the_drain_across_a_restart_and_the_role_goes_last() {
    let mut world = World::start_with(Options { pods: true, ..Options::default() }).await;
    let group =
        world.apply_group_on(NODE_ROLE, "old", json!({"drain": {"timeout": "1h", "rescheduleTimeout": "1m"}})).await;
    group.ready().await;
    world.pods().deploy("web", 2).await;
    world.pods().budget("web", 0).await;
    world.pods().running("web", 2).await;

    group.delete().await;
    group.stalls("DeletionHeld", "default/web-").await;
    world.apply_group("new", json!({})).await.ready().await;
    assert!(group.waits("Draining", "disruption budget web").await.contains("default/web-"));
    let deadline = group.status().await["drainDeadline"].take();
    assert!(deadline.is_string());
    world.restart_operator().await;
    assert_eq!(group.reconciled().await["drainDeadline"], deadline);

    group.edit(json!({"drain": {"timeout": "1s"}})).await;
    group.stalls("DrainTimedOut", "default/web-").await;
    assert_eq!(world.calls_of("DeleteStack").len(), 0);

    let deleting = world.inject(StackFault::hold("-old-", Operation::Delete));
    world.pods().budget("web", 1).await;
    until("the stack is being deleted", async || deleting.hits() == 1).await;
    let new_node = world.node_names("new").await.remove(0);
    assert_eq!(world.pods().running("web", 2).await, [new_node.clone(), new_node]);
    group.reconciled().await;
    world.workload_cluster("dev").reconciled().await;
    assert!(world.aws_auth().authorises_nodes(NODE_ROLE).await);

    deleting.clear();
    group.gone().await;
    assert!(!world.aws_auth().authorises_nodes(NODE_ROLE).await);
    world.finish().await;
}

/// Field report: scale-up during drain.
#[tokio::test]
async fn a_node_that_joins_during_the_drain_is_drained_and_a_dead_one_holds_up_nothing() {
    let world = World::start().await;
    let group = world.apply_group("workers", json!({})).await;
    group.ready().await;
    let dead = world.node_names("workers").await.remove(0);
    world.pods().run_on(&dead, "stranded").await;
    world.kill_kubelet(&dead).unwrap();

    // A budget keeps the drain going while an instance that was already booting joins.
    let scaling_group = world.scaling_group_of("workers").name;
    world.set_boot_delay(Duration::from_hours(1));
    world.autoscale(&scaling_group, 2).unwrap();
    until("a second instance is booting", async || world.instances().len() == 2).await;
    world.pods().budget("stranded", 0).await;
    group.delete().await;
    group.waits("Draining", "disruption budget stranded").await;
    world.autoscale(&scaling_group, 5).unwrap();

    world.set_boot_delay(Duration::ZERO);
    until("it has joined", async || world.nodes_of("workers").await.len() == 2).await;
    let late = world.node_names("workers").await.into_iter().find(|node| *node != dead).unwrap();
    let evicted = || {
        let writes = world.kubernetes_writes().unwrap().into_iter().filter(KubernetesWrite::succeeded);
        let evictions = writes.filter(|write| write.subresource.as_deref() == Some("eviction"));
        evictions.map(|write| write.name).collect::<Vec<_>>()
    };
    world.pods().place_on(&late, "latecomer").await;
    until("the pod on the late node is evicted", async || evicted() == ["latecomer"]).await;
    world.pods().drop_budget("stranded").await;

    group.gone().await;
    assert_eq!(world.instances().len(), 2, "nothing was launched once the deletion had begun");
    assert_eq!(evicted(), ["latecomer", "stranded"]);
    world.finish().await;
}

#[tokio::test]
async fn a_drain_is_forced_only_on_request() {
    let world = World::start().await;
    let group = world.apply_group("workers", json!({"type": "Managed", "drain": {"timeout": "1s"}})).await;
    group.ready().await;
    world.pods().run_on(&world.node_names("workers").await[0], "stubborn").await;
    world.pods().budget("stubborn", 0).await;

    group.delete().await;
    group.stalls("DrainTimedOut", "default/stubborn").await;
    assert!(!world.revision_of("workers").is_deleted());
    group.edit(json!({"drain": {"onTimeout": "Force"}})).await;
    group.gone().await;
    assert!(world.stacks().iter().all(StackInfo::is_deleted));
    world.finish().await;
}

/// Field report: orphaned role.
#[tokio::test]
async fn a_role_stays_while_anyone_elses_nodes_use_it() {
    let world = World::start().await;
    let (dev, aws_auth, cluster) = (world.dev(), world.aws_auth(), world.workload_cluster("dev"));
    let karpenters = world.create_role("karpenter").unwrap();
    aws_auth.append(&node_entry(&karpenters)).await;
    let supplied = world.apply_group_on(NODE_ROLE, "supplied", json!({})).await;
    let maker = world.apply_group("maker", json!({})).await;
    supplied.ready().await;
    let made = maker.ready().await["roleARN"].as_str().unwrap().to_owned();

    // An instance that no stack knows of, and for a while no answer about it.
    let loose = dev.launch_instance(NODE_PROFILE).unwrap();
    let denial = world.inject(Fault::deny().action("DescribeInstances"));
    supplied.delete().await;
    supplied.waits("ReleasingAccess", "ec2:DescribeInstances").await;
    denial.clear();
    supplied.gone().await;
    assert!(cluster.finds("role-retained").await.contains(&loose));
    assert_eq!(aws_auth.story_of(NODE_ROLE).await, [false, true]);
    dev.terminate(&loose).unwrap();
    until("the unused role goes", async || !aws_auth.authorises_nodes(NODE_ROLE).await).await;

    // A role that Drover made, taken up by another group.
    let borrower = world.apply_group_on(&made, "borrower", json!({})).await;
    borrower.ready().await;
    maker.delete().await;
    maker.stalls("RoleInUse", "borrower").await;
    borrower.ready_with(1).await;
    borrower.remove().await;
    maker.gone().await;
    assert!(world.stacks().iter().all(StackInfo::is_deleted));

    assert_eq!(aws_auth.roles().await, [node_entry(&karpenters)]);
    assert!(cluster.finds("node-role-unclaimed").await.contains(&karpenters));
    world.finish().await;
}

#[tokio::test]
async fn a_role_that_is_taken_up_just_as_it_is_dropped_comes_back() {
    let world = World::start().await;
    let group = world.apply_group_on(NODE_ROLE, "workers", json!({})).await;
    group.ready().await;

    let dropping = world.dev().hold_next_aws_auth_write();
    group.delete().await;
    dropping.arrived().await.unwrap();
    let second_look = world.inject(Fault::hold().action("ListNodegroups"));
    dropping.release();
    until("the operator asks again", async || second_look.hits() > 0).await;
    world.dev().launch_instance(NODE_PROFILE).unwrap();
    second_look.clear();

    group.gone().await;
    assert_eq!(world.aws_auth().story_of(NODE_ROLE).await, [false, true, false, true]);
    world.finish().await;
}

#[tokio::test]
async fn what_is_orphaned_keeps_running_and_is_picked_up_again() {
    let world = World::start().await;
    let orphan = json!({"deletionPolicy": "Orphan"});
    let (group, mapping) =
        (world.apply_group("workers", orphan.clone()).await, world.apply_mapping("team", orphan).await);
    tokio::join!(group.ready(), mapping.ready());
    let before = (world.aws_writes(), world.aws_auth().data().await);

    tokio::join!(group.remove(), mapping.remove());
    world.workload_cluster("dev").finds("claimant-missing").await;
    world.apply_group("workers", json!({})).await.ready_with(1).await;
    world.apply_mapping("team", json!({})).await.ready().await;
    let writes = world.calls().into_iter().filter(|call| call.by_operator && call.mutates).skip(before.0);
    let writes: Vec<_> = writes.map(|call| call.action).filter(|action| action != "CompleteLifecycleAction").collect();
    assert_eq!(writes, ["DeleteLifecycleHook", "PutLifecycleHook"]);
    assert_eq!(world.aws_auth().data().await, before.1);

    tokio::join!(group.remove(), mapping.remove());
    assert!(world.stacks().iter().all(StackInfo::is_deleted));
    assert_eq!(world.aws_auth().roles().await.len(), 0);
    world.finish().await;
}

/// Field report: lock-out by a deleted map.
#[tokio::test]
async fn removing_the_namespace_or_a_crd_destroys_nothing_until_it_is_confirmed() {
    let world = World::start_with(Options { management_controllers: true, ..Options::default() }).await;
    let (kept, doomed) = (world.apply_group("kept", json!({})).await, world.apply_group("doomed", json!({})).await);
    let mapping = world.apply_mapping("team", json!({})).await;
    tokio::join!(kept.ready(), doomed.ready(), mapping.ready());
    let before = (world.aws_writes(), world.aws_auth().data().await);

    world.kubectl(&["delete", "crd", "identitymappings.eks.drover.dev", "--wait=false"], "").await.success();
    mapping.stalls("DeletionHeld", "CRD identitymappings.eks.drover.dev").await;
    world.kubectl(&["delete", "namespace", NAMESPACE, "--wait=false"], "").await.success();
    kept.stalls("DeletionHeld", "namespace platform").await;
    doomed.stalls("DeletionHeld", "eks.drover.dev/confirm-delete=true").await;
    world.workload_cluster("dev").reconciled().await;
    assert_eq!((world.aws_writes(), world.aws_auth().data().await), before);

    // The usual cure for a namespace that will not go, and then a sync that brings it back.
    let finalize = ["replace", "--raw", "/api/v1/namespaces/platform/finalize", "-f", "-"];
    let bare =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}, "spec": {"finalizers": []}});
    world.kubectl(&finalize, &bare.to_string()).await.success();
    let deleted: Timestamp = doomed.get().await["metadata"]["deletionTimestamp"].as_str().unwrap().parse().unwrap();
    until("the clock, which counts in seconds, has moved on", async || {
        Timestamp::now().as_second() > deleted.as_second()
    })
    .await;
    world.create_namespace(NAMESPACE).await;
    assert_eq!(doomed.reconciled().await["conditions"][0]["reason"], "DeletionHeld");
    assert_eq!(world.aws_writes(), before.0);

    kept.edit(json!({"deletionPolicy": "Orphan"})).await;
    doomed.annotate("eks.drover.dev/confirm-delete", "true").await;
    tokio::join!(kept.gone(), doomed.gone());
    assert!(world.stacks_of("doomed").iter().all(StackInfo::is_deleted));
    assert!(!world.stacks_of("kept").iter().any(StackInfo::is_deleted));
    assert_eq!(world.aws_auth().username(&drover_e2e::role("team")).await.unwrap(), "team");
    let history = world.aws_auth().history().await;
    assert!(history.iter().all(|revision| !revision.deleted && revision.uid == history[0].uid));
    world.finish().await;
}
