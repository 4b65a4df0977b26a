//! Others damaging aws-auth.

use drover_e2e::{NODE_ROLE, World, entry, node_entry, repository, role, until};
use drover_sandbox::{Fault, Options, Writer};
use kube::ResourceExt;
use kube::api::DeleteParams;
use serde_json::{Value, json};

/// Field report: shared role removed by EKS.
#[tokio::test]
async fn a_role_that_eks_strips_is_restored_at_once() {
    let mut world = World::installed(Options::default()).await;
    world.operator = Some(world.spawn_operator(&[("--sweep-interval", "1h")]));
    let cluster = world.apply_cluster(json!({})).await;
    let managed = world.apply_group_on(NODE_ROLE, "managed", json!({"type": "Managed"})).await;
    let own = world.apply_group_on(NODE_ROLE, "own", json!({})).await;
    tokio::join!(managed.ready(), own.ready());
    own.finds("role-shared-with-managed").await;

    managed.remove().await;
    tokio::join!(own.announces("AccessRestored"), cluster.announces("AccessRestored"));
    let history = world.aws_auth().history().await;
    let stripped = history.iter().rposition(|revision| !revision.authorises_nodes(NODE_ROLE)).unwrap();
    assert_eq!((&history[stripped].writer, &history[stripped + 1].writer), (&Writer::Eks, &Writer::Operator));
    own.ready_with(1).await;

    // It needs nothing of AWS.
    let outage = world.inject(Fault::hold().service("eks"));
    world.inject(Fault::throttle());
    world.aws_auth().strip(NODE_ROLE).await;
    world.aws_auth().until_authorised(NODE_ROLE).await;
    assert_eq!(outage.hits(), 0);
    world.finish().await;
}

/// Field report: role path.
#[tokio::test]
async fn a_managed_groups_role_keeps_both_spellings_and_its_health_shows() {
    let world = World::start().await;
    let (aws_auth, with_path) = (world.aws_auth(), world.create_role("eks/pathed").unwrap());
    let group = world.apply_group_on(&role("pathed"), "workers", json!({"type": "Managed"})).await;
    assert_eq!(group.ready().await["roleARN"], with_path);
    assert_eq!(world.revision_of("workers").template["Resources"]["NodeGroup"]["Properties"]["NodeRole"], with_path);

    aws_auth.strip(&with_path).await;
    until("the full ARN is back", async || aws_auth.copies(&with_path).await == 1).await;
    world.workload_cluster("dev").reconciled().await;
    assert!(aws_auth.copies(&role("pathed")).await >= 1 && aws_auth.copies(&with_path).await == 1);

    aws_auth.edit(|map| _ = map.annotations_mut().insert("eks.drover.dev/paused".into(), "true".into())).await;
    aws_auth.strip(&with_path).await;
    until("EKS notices", async || world.node_groups()[0].issue.is_some()).await;
    group.reconciled().await;
    group.stalls("NodeGroupUnhealthy", "AccessDenied").await;
    aws_auth.edit(|map| map.annotations_mut().clear()).await;
    group.ready().await;

    group.remove().await;
    assert_eq!(aws_auth.roles().await, [] as [Value; 0]);
    world.finish().await;
}

/// Field report: lock-out by bad YAML.
#[tokio::test]
async fn a_section_that_does_not_parse_is_reported_and_saved_before_it_is_replaced() {
    let mut world = World::installed(Options::default()).await;
    let aws_auth = world.aws_auth();
    let file = repository("tests/data/aws-auth/11-tabs.yaml");
    let dev = world.dev();
    world
        .kubectl(&["--kubeconfig", dev.kubeconfig().to_str().unwrap(), "apply", "-f", file.to_str().unwrap()], "")
        .await
        .success();
    let before = aws_auth.data().await;
    world.start_operator();
    let cluster = world.apply_cluster(json!({})).await;
    cluster.stalls("AwsAuthUnparsable", "mapRoles of aws-auth failed to parse at line 7").await;
    assert_eq!(aws_auth.data().await, before);

    world.apply_mapping("team", json!({})).await.ready().await;
    let message = cluster.shows("AwsAuthIntact", "AwsAuthUnparsable", "drover-aws-auth-salvage").await;
    assert!(message.contains("mapRoles") && message.contains("line 7"), "{message}");
    let saved = aws_auth.api().get("drover-aws-auth-salvage").await.unwrap().data.unwrap();
    assert_eq!(saved.into_values().collect::<Vec<_>>(), [before["mapRoles"].clone()]);
    assert_eq!(aws_auth.data().await["mapUsers"], before["mapUsers"]);

    aws_auth.api().delete("drover-aws-auth-salvage", &DeleteParams::default()).await.unwrap();
    cluster.shows("AwsAuthIntact", "AwsAuthParses", "").await;
    world.finish().await;
}

/// The group is managed because EKS will not delete one while aws-auth is invalid.
#[tokio::test]
async fn a_broken_map_gets_back_its_nodes_and_claims_and_only_a_deleted_one_other_people() {
    let mut world = World::start().await;
    let (aws_auth, cluster) = (world.aws_auth(), world.workload_cluster("dev"));
    let group = world.apply_group_on(NODE_ROLE, "workers", json!({"type": "Managed"})).await;
    tokio::join!(group.ready(), world.apply_mapping("team", json!({})));
    aws_auth.append(&node_entry(&role("their-nodes"))).await;

    for is_deleted in [false, true] {
        aws_auth.append(&entry(&role("leaver"), "leaver", &["system:masters"])).await;
        world.mapping("team").ready().await;
        cluster.reconciled().await;
        if is_deleted {
            // So that only the ledger remembers them.
            world.kill_operator().await;
            aws_auth.delete().await;
            world.start_operator();
        } else {
            aws_auth.set("mapRoles", "- rolearn: x\n  username: {{SessionName}}\n").await;
        }
        aws_auth.until_authorised(NODE_ROLE).await;
        assert!(aws_auth.authorises_nodes(&role("their-nodes")).await);
        assert_eq!(
            (aws_auth.username(&role("team")).await, aws_auth.username(&role("leaver")).await),
            (Some("team".into()), is_deleted.then(|| "leaver".into()))
        );
    }
    group.remove().await;
    world.finish().await;
}

#[tokio::test]
async fn a_pause_stops_all_writes_and_a_damaged_ledger_does_too() {
    let world = World::start().await;
    let (aws_auth, cluster) = (world.aws_auth(), world.workload_cluster("dev"));
    let (stays, goes) = (world.apply_mapping("stays", json!({})).await, world.apply_mapping("goes", json!({})).await);
    tokio::join!(stays.ready(), goes.ready());

    aws_auth.edit(|map| _ = map.annotations_mut().insert("eks.drover.dev/paused".into(), String::new())).await;
    let writes = aws_auth.writes_by_operator().await;
    aws_auth.strip(&role("stays")).await;
    goes.delete().await;
    let group = world.apply_group_on(NODE_ROLE, "workers", json!({})).await;
    for resource in [&cluster, &stays, &goes, &group] {
        resource.waits("AwsAuthPaused", "eks.drover.dev/paused").await;
    }
    assert_eq!((aws_auth.writes_by_operator().await, world.stacks().len()), (writes, 0));
    aws_auth.edit(|map| map.annotations_mut().clear()).await;
    tokio::join!(stays.ready(), goes.gone(), group.ready());

    let set_version = async |version: &str| {
        let patch = kube::api::Patch::Merge(json!({"data": {"version": version}}));
        aws_auth.api().patch("drover-ledger", &kube::api::PatchParams::default(), &patch).await.unwrap();
    };
    set_version("99").await;
    cluster.stalls("LedgerUnreadable", "99").await;
    stays.delete().await;
    stays.stalls("LedgerUnreadable", "Orphan").await;
    assert_eq!(aws_auth.username(&role("stays")).await.unwrap(), "stays");
    set_version("1").await;
    stays.gone().await;
    world.finish().await;
}
