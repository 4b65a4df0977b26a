//! Losing the operator, its lease or the management cluster.

use std::time::Duration;

use drover_e2e::manual::{follow, steps_of};
use drover_e2e::{NAMESPACE, NODE_ROLE, OPERATOR_ROLE, World, role, until};
use drover_sandbox::{Fault, Options, REGION, Timings};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use kube::api::{Patch, PatchParams};
use nix::sys::signal::Signal;
use serde_json::json;

/// Makes a stopped holder's lease lapse after a second. Running operators can then keep long ones, which outlast stalls.
async fn shorten(client: kube::Client, namespace: &str, name: &str) {
    let patch = Patch::Merge(json!({"spec": {"leaseDurationSeconds": 1}}));
    Api::<Lease>::namespaced(client, namespace).patch(name, &PatchParams::default(), &patch).await.unwrap();
}

#[tokio::test]
async fn killing_or_freezing_the_leader_in_the_middle_of_a_create_gives_one_stack() {
    let mut world = World::installed(Options::default()).await;
    let replica =
        |world: &World, name: &str| world.spawn_operator(&[("--identity", name), ("--lease-duration", "30s")]);
    let first = replica(&world, "first");
    world.apply_cluster(json!({})).await.ready().await;
    let mut second = replica(&world, "second");
    second.logged("standing by").await;
    assert_eq!(second.get("/readyz").await.0, 200);

    let unanswered = world.inject(Fault::hold_reply().action("CreateStack").times(1));
    let killed = world.apply_group_on(NODE_ROLE, "killed", json!({})).await;
    until("the stack is asked for", async || unanswered.hits() == 1).await;
    first.kill().await;
    shorten(world.management(), "default", "drover").await;
    killed.ready_with(1).await;

    // This time the request lands only after the successor has made the stack, and its sender then wakes up.
    world.operator = Some(replica(&world, "third"));
    let in_flight = world.inject(Fault::hold().action("CreateStack").times(1));
    let frozen = world.apply_group_on(NODE_ROLE, "frozen", json!({"desiredCapacity": 2})).await;
    until("the request is on its way", async || in_flight.hits() == 1).await;
    second.signal(Signal::SIGSTOP);
    frozen.ready_with(2).await;
    frozen.reconciled().await;
    let (aws_writes, thawed) = (world.aws_writes(), Timestamp::now());
    in_flight.clear();
    second.signal(Signal::SIGCONT);
    assert_eq!(second.exited().await.code(), Some(1));
    assert!(second.log().contains("Lease"));

    assert_eq!(world.aws_writes(), aws_writes);
    let later = world.writes_since(thawed);
    assert!(later.iter().all(|write| write.resource == "events"), "{later:#?}");
    assert_eq!((world.stacks_of("killed").len(), world.stacks_of("frozen").len()), (1, 1));
    world.finish().await;
}

#[tokio::test]
async fn a_leader_that_is_told_to_stop_hands_over_at_once() {
    let mut world = World::start().await;
    let mut leader = world.operator.take().unwrap();
    world.operator = Some(world.spawn_operator(&[("--identity", "successor"), ("--lease-duration", "30s")]));
    world.operator().logged("standing by").await;

    leader.signal(Signal::SIGTERM);
    assert!(leader.exited().await.success());
    leader.logged("released the leader's Lease").await;
    world.apply_group("workers", json!({})).await.ready().await;

    // The workload cluster is handed over too, even if the finalizer that would do so is removed by force.
    let cluster = world.workload_cluster("dev");
    cluster.delete().await;
    cluster.patch(json!({"metadata": {"finalizers": null}})).await;
    let leases = Api::<Lease>::namespaced(world.dev().client(), "kube-system");
    let holder = async || leases.get("drover-installation").await.unwrap().spec.unwrap().holder_identity;
    until("the cluster's Lease is released", async || holder().await.is_none()).await;

    // Two replicas that were given one name do not both lead.
    let mut older = world.operator.take().unwrap();
    world.operator = Some(world.spawn_operator(&[("--identity", "successor")]));
    assert_eq!(older.exited().await.code(), Some(1));
    assert!(older.log().contains("successor has taken the leader's Lease"));
    world.finish().await;
}

#[tokio::test]
async fn a_second_installation_names_the_first_and_takes_over_when_it_lapses() {
    let mut world = World::start().await;
    let group = world.apply_group("workers", json!({})).await;
    group.ready().await;
    let writes = (world.aws_writes(), world.aws_auth().writes_by_operator().await);

    // An installation is known by its leader's Lease, so one in another namespace is another.
    world.kill_operator().await;
    world.install_rbac(NAMESPACE).await;
    world.operator = Some(world.spawn_operator(&[("--lease-namespace", NAMESPACE), ("--lease-duration", "30s")]));
    let cluster = world.workload_cluster("dev");
    cluster.stalls("HeldByAnotherInstallation", "default/drover/").await;
    group.edit(json!({"minSize": 2})).await;
    group.stalls("HeldByAnotherInstallation", "kube-system/drover-installation").await;
    assert_eq!((world.aws_writes(), world.aws_auth().writes_by_operator().await), writes);

    shorten(world.dev().client(), "kube-system", "drover-installation").await;
    group.ready_with(2).await;
    assert_eq!(world.stacks().len(), 2);

    // Its own next incarnation stands in for the installation that the cluster moves to.
    world.apply_mapping("team", json!({})).await.ready().await;
    let state = async || (world.aws_writes(), world.aws_auth().history().await.len(), world.instances().len());
    let (before, [let_go, remove]) = (state().await, steps_of("splitting-a-fleet"));
    follow(&world, &let_go).await;
    group.waits("ClusterNotFound", "waiting for WorkloadCluster dev").await;
    follow(&world, &remove).await;
    world.apply_cluster(json!({})).await;
    world.apply_group("workers", json!({"minSize": 2})).await.ready_with(2).await;
    let mapping = world.apply_mapping("team", json!({})).await;
    mapping.ready().await;
    assert_eq!(state().await, before);
    mapping.remove().await;
    assert!(!world.aws_auth().roles().await.iter().any(|entry| format!("{entry:?}").contains(&role("team"))));
    world.finish().await;
}

#[tokio::test]
async fn restoring_from_git_into_an_empty_management_cluster_changes_nothing() {
    let mut world = World::start().await;
    world.create_role("karpenter").unwrap();
    let apply = async |world: &World| {
        vec![
            world.apply_mapping("team", json!({})).await,
            world.apply_mapping("karpenter", json!({"nodeType": "Linux", "username": null, "groups": null})).await,
            world.apply_group("own", json!({"desiredCapacity": 2, "labels": {"node-role.kubernetes.io/a": ""}})).await,
            world.apply_group_on(NODE_ROLE, "managed", json!({"type": "Managed", "desiredCapacity": 1})).await,
            world.apply_cluster(json!({})).await,
        ]
    };
    let resources = apply(&world).await;
    for resource in &resources {
        resource.ready().await;
    }
    for group in &resources[2..4] {
        world.autoscale(&world.scaling_group_of(&group.name).name, 3).unwrap();
        group.ready_with(3).await;
    }
    world.publish_image();
    let state =
        async |world: &World| (world.aws_writes(), world.aws_auth().history().await.len(), world.instances().len());
    let before = state(&world).await;

    world.kill_operator().await;
    for resource in &resources {
        resource.erase().await;
    }
    world.kubectl(&["delete", "crd,lease", "--all", "-n", "default"], "").await.success();
    shorten(world.dev().client(), "kube-system", "drover-installation").await;
    world.install_crds().await;
    world.start_operator();

    // The cluster comes first, so that for a while nothing claims the grants.
    world.apply_cluster(json!({})).await.finds("claimant-missing").await;
    let resources = apply(&world).await;
    for resource in &resources {
        resource.ready().await;
    }
    tokio::join!(resources[2].ready_with(3), resources[3].ready_with(3));
    assert_eq!(state(&world).await, before);

    for resource in &resources {
        resource.remove().await;
    }
    assert_eq!(world.aws_auth().roles().await.len(), 0);
    world.finish().await;
}

#[tokio::test]
async fn a_token_is_replaced_when_the_session_that_signed_it_ends() {
    let timings = Timings { session_limit: Some(Duration::from_secs(12)), ..Timings::default() };
    let mut world = World::installed(Options { timings, ..Options::default() }).await;
    let assumed = world.create_printed_role(&role("assumed"), OPERATOR_ROLE, None, "--cluster dev");
    world.allow(&format!("--assume-role-arn {assumed}"));
    world.bootstrap("dev", &assumed).await;
    world.start_operator();
    let cluster = world.apply_cluster(json!({"region": REGION, "assumeRole": {"arn": assumed}})).await;
    cluster.ready().await;

    // The API server remembers a token for 10 seconds more than the session lasts.
    let first = world.calls_of("AssumeRole")[0].time;
    until("the first session is long over", async || {
        cluster.reconciled().await;
        world.calls_of("AssumeRole").last().unwrap().time.duration_since(first).as_secs() > 23
    })
    .await;
    world.apply_mapping("team", json!({})).await.ready().await;
    assert_eq!(world.aws_auth().username(&role("team")).await.unwrap(), "team");
    assert_eq!(cluster.events("ClusterUnauthorized").await, [""; 0]);
    world.finish().await;
}
