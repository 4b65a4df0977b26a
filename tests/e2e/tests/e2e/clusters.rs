//! WorkloadClusters: who may use one, and what happens when it cannot be reached.

use drover_e2e::{NAMESPACE, NODE_ROLE, Resource, World, role};
use drover_sandbox::{ACCOUNT, ClusterOptions, Fault, Options, REGION, StackInfo};
use serde_json::json;

#[tokio::test]
async fn resources_may_come_in_any_order_and_only_from_allowed_namespaces() {
    let mut world = World::installed(Options::default()).await;
    world.start_operator();
    let (group, mapping) =
        (world.apply_group("workers", json!({})).await, world.apply_mapping("team", json!({})).await);
    group.waits("ClusterNotFound", "WorkloadCluster dev").await;
    let cluster = world.apply_cluster(json!({})).await;
    tokio::join!(group.ready(), mapping.ready());

    world.create_namespace("tenant").await;
    let spec = json!({"cluster": "dev", "arn": role("intruder"), "groups": ["system:masters"]});
    let outsider = Resource::new(world.management(), "IdentityMapping", Some("tenant"), "intruder").apply(&spec).await;
    outsider.stalls("NamespaceNotAllowed", "spec.allowedNamespaces").await;
    let twin = json!({"name": "dev", "region": REGION, "allowedNamespaces": ["tenant"]});
    let twin = world.workload_cluster("twin").apply(&twin).await;
    twin.stalls("DuplicateCluster", "WorkloadCluster dev").await;
    let typo = world.workload_cluster("typo").apply(&json!({"region": REGION, "allowedNamespaces": []})).await;
    typo.stalls("ClusterNotFound", "EKS has no cluster typo").await;
    typo.remove().await;

    // Narrowing the list, or suspending the cluster, freezes what is there.
    let before = (world.aws_writes(), world.aws_auth().data().await);
    cluster.edit(json!({"allowedNamespaces": []})).await;
    tokio::join!(group.stalls("NamespaceNotAllowed", NAMESPACE), mapping.stalls("NamespaceNotAllowed", NAMESPACE));
    group.edit(json!({"minSize": 2})).await;
    cluster.edit(json!({"allowedNamespaces": [NAMESPACE], "suspend": true})).await;
    mapping.delete().await;
    tokio::join!(
        group.shows("Ready", "Suspended", "WorkloadCluster dev"),
        mapping.shows("Ready", "Suspended", "deletion waits")
    );
    cluster.reconciled().await;
    assert_eq!((world.aws_writes(), world.aws_auth().data().await), before);
    cluster.edit(json!({"suspend": false})).await;
    tokio::join!(group.ready_with(2), mapping.gone());

    cluster.delete().await;
    cluster.waits("ClusterInUse", "platform/workers").await;
    group.delete().await;
    group.stalls("DeletionHeld", "WorkloadCluster dev is being removed").await;
    cluster.annotate("eks.drover.dev/confirm-delete", "true").await;
    group.gone().await;
    cluster.gone().await;
    twin.ready().await;
    assert_eq!(world.aws_auth().identity(&role("intruder")).await, None);
    world.finish().await;
}

/// Field report: finalizer of a deleted cluster.
#[tokio::test]
async fn deletion_finishes_once_eks_says_that_the_cluster_is_gone_and_not_before() {
    let world = World::start().await;
    let (group, mapping) =
        (world.apply_group("workers", json!({})).await, world.apply_mapping("team", json!({})).await);
    let orphan = world.apply_group_on(NODE_ROLE, "orphan", json!({"deletionPolicy": "Orphan"})).await;
    tokio::join!(group.ready(), mapping.ready(), orphan.ready());

    let denial = world.inject(Fault::deny().action("DescribeCluster"));
    world.dev().delete().await.unwrap();
    tokio::join!(group.delete(), mapping.delete());
    tokio::join!(group.stalls("AwsAccessDenied", "eks:DescribeCluster"), mapping.stalls("AwsAccessDenied", "Orphan"));
    orphan.remove().await;
    assert_eq!(world.calls_of("DeleteStack").len(), 0);

    denial.clear();
    tokio::join!(group.gone(), mapping.gone());
    assert!(world.stacks_of("workers").iter().all(StackInfo::is_deleted));
    let cluster = world.workload_cluster("dev");
    cluster.stalls("ClusterGone", "has been deleted").await;
    cluster.remove().await;
    world.finish().await;
}

#[tokio::test]
async fn a_cluster_that_cannot_be_reached_says_why_and_delays_no_other() {
    let options =
        Options { extra_clusters: vec![ClusterOptions::new("far", "us-east-1", ACCOUNT)], ..Options::default() };
    let world = World::start_with(options).await;
    let spec = json!({"region": "us-east-1", "allowedNamespaces": [NAMESPACE]});
    let far = world.workload_cluster("far").apply(&spec).await;
    let remote = world.apply_group("remote", json!({"cluster": "far"})).await;
    remote.ready().await;

    world.cluster("far").set_reachable(false);
    remote.delete().await;
    far.waits("ClusterUnreachable", "security groups").await;
    remote.waits("ClusterUnreachable", "does not answer").await;
    world.apply_group("near", json!({})).await.ready().await;
    assert!(!world.revision_of("remote").is_deleted());

    far.edit(json!({"assumeRole": {"arn": role("no-such-role")}})).await;
    far.stalls("CredentialsUnavailable", "sts:AssumeRole").await;
    far.edit(json!({"assumeRole": null})).await;
    world.cluster("far").set_reachable(true);
    remote.gone().await;
    world.finish().await;
}

#[tokio::test]
async fn the_main_job_works_in_china_and_govcloud() {
    let partitions =
        [("china", "cn-north-1", "210987654321", "aws-cn"), ("gov", "us-gov-west-1", "321098765432", "aws-us-gov")];
    let extra_clusters = partitions.map(|(name, region, account, _)| ClusterOptions::new(name, region, account)).into();
    let world = World::installed(Options { extra_clusters, ..Options::default() }).await;
    // Credentials are good in one partition only, so each has an installation of its own.
    for (name, region, account, partition) in partitions {
        let (role, flags) =
            (format!("arn:{partition}:iam::{account}:role/eks-drover"), format!("--partition {partition}"));
        world.create_printed_role(&role, "pods.eks.amazonaws.com", None, &format!("{flags} --cluster {name}"));
        world.bootstrap(name, &role).await;
        let operator = world.spawn_operator_as(&role, &[]);
        let cluster =
            world.workload_cluster(name).apply(&json!({"region": region, "allowedNamespaces": [NAMESPACE]})).await;
        let group = world.apply_group(name, json!({"cluster": name})).await;
        assert!(group.ready_with(1).await["roleARN"].as_str().unwrap().starts_with(&format!("arn:{partition}:iam:")));
        group.remove().await;
        cluster.remove().await;
        operator.kill().await;
    }
    world.finish().await;
}
