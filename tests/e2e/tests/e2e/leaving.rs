//! `drover leave`: Drover goes, and the cluster works as before.

use drover_e2e::{ADMIN_ROLE, NODE_ROLE, OPERATOR_ROLE, Output, Resource, World, entry, role, run, until};
use drover_sandbox::{AuthMode, Options, REGION};
use serde_json::json;

#[tokio::test]
async fn leaving_keeps_every_node_and_grant_whatever_interrupts_it() {
    let mut world = World::before_bootstrap(Options::default()).await;
    let (dev, aws_auth, creator) = (world.dev(), world.aws_auth(), world.dev().creator_arn());
    world.bootstrap("dev", OPERATOR_ROLE).await;
    dev.set_auth_mode(AuthMode::ApiAndConfigMap).unwrap();
    world.bootstrap("dev", OPERATOR_ROLE).await;
    aws_auth.append(&entry(&role("ci"), "ci", &["drover:operators", "deployers"])).await;
    world.start_operator();

    // A group in the middle of a roll, and mappings that are suspended, frozen, and never served.
    let cluster = world.apply_cluster(json!({"allowedNamespaces": ["platform", "former"]})).await;
    let group = world.apply_group_on(NODE_ROLE, "workers", json!({})).await;
    let admin = world.apply_mapping("admin", json!({"groups": ["system:masters"]})).await;
    for name in ["frozen", "suspended"] {
        world.create_role(name).unwrap();
    }
    let suspended = world.apply_mapping("suspended", json!({})).await;
    let frozen = apply_mapping_in(&world, "former", "frozen").await;
    let stranger = apply_mapping_in(&world, "strangers", "stranger").await;
    tokio::join!(group.ready(), admin.ready(), suspended.ready(), frozen.ready());
    suspended.edit(json!({"suspend": true, "username": "unwanted"})).await;
    let old_node = world.node_names("workers").await.remove(0);
    world.pods().run_on(&old_node, "held").await;
    world.pods().budget("held", 0).await;
    group.edit(json!({"volumeSize": 100})).await;
    group.waits("Draining", "disruption budget held").await;
    in_cluster(&world, "create configmap drover-aws-auth-salvage --from-literal=mapUsers.1=[").await.success();

    let leave =
        async |world: &World, flags: &str| drover_by(world, &creator, &format!("leave --cluster dev{flags}")).await;
    let refusal = drover_by(&world, OPERATOR_ROLE, "leave --cluster dev").await.failure();
    assert!(refusal.contains("does not administer cluster dev"), "{refusal}");
    cluster.edit(json!({"suspend": true, "allowedNamespaces": ["platform"]})).await;
    let refusal = leave(&world, "").await.failure();
    assert!(
        refusal.contains("platform/workers is in the middle") && refusal.contains("unset its spec.suspend"),
        "{refusal}"
    );
    cluster.edit(json!({"suspend": false})).await;

    let drovers = async |world: &World| {
        let names =
            in_cluster(world, "get clusterroles,clusterrolebindings,roles,rolebindings,leases,configmaps -o name");
        names.await.success().lines().filter(|name| name.contains("/drover")).map(String::from).collect::<Vec<_>>()
    };
    let (objects, roles) = (drovers(&world).await, aws_auth.roles().await);
    let preview = leave(&world, " --dry-run").await;
    assert_eq!((preview.code, objects.len()), (Some(3), 7), "{preview:?}");
    for line in ["NodeGroup platform/workers: would be orphaned", "ConfigMap drover-ledger: would be deleted"] {
        assert!(preview.stdout.contains(line), "{preview:?}");
    }
    assert!(group.get().await["spec"]["deletionPolicy"].is_null() && dev.access_entry(OPERATOR_ROLE).is_some());

    // The operator is down, and a GitOps tool reverts the policy of what has been deleted.
    world.kill_operator().await;
    admin.patch(json!({"metadata": {"finalizers": ["eks.drover.dev/finalizer", "example.com/hold"]}})).await;
    let timeout = leave(&world, " --timeout 1s").await.failure();
    assert!(timeout.contains("timed out waiting for the operator to release NodeGroup platform/workers"), "{timeout}");
    assert_eq!((drovers(&world).await, aws_auth.roles().await), (objects.clone(), roles.clone()));
    for resource in [&group, &admin, &suspended] {
        resource.edit(json!({"deletionPolicy": "Delete"})).await;
    }
    suspended.edit(json!({"suspend": true})).await;
    world.start_operator();
    tokio::join!(group.gone(), frozen.gone());

    // It makes a resource again while another is still held.
    let sync = async {
        suspended.gone().await;
        world.apply_mapping("suspended", json!({})).await
    };
    let (interrupted, _) = tokio::join!(leave(&world, ""), sync);
    let interrupted = interrupted.failure();
    assert!(interrupted.contains("platform/suspended was deleted and something has made it again"), "{interrupted}");
    assert_eq!(drovers(&world).await, objects);

    admin.patch(json!({"metadata": {"finalizers": null}})).await;
    let left = leave(&world, "").await;
    assert_eq!(left.code, Some(3), "{left:?}");
    for kept in ["IdentityMapping strangers/stranger", "role/ci", "ConfigMap drover-aws-auth-salvage"] {
        assert!(left.stdout.contains(&format!("{kept}: kept: ")), "{left:?}");
    }
    assert!(cluster.get().await.is_null() && suspended.get().await.is_null() && !stranger.get().await.is_null());
    assert_eq!(drovers(&world).await, ["configmap/drover-aws-auth-salvage"]);
    let others: Vec<_> = roles.into_iter().filter(|entry| entry["rolearn"] != OPERATOR_ROLE).collect();
    assert_eq!((aws_auth.roles().await, dev.access_entry(OPERATOR_ROLE)), (others, None));
    assert_eq!(aws_auth.identity(ADMIN_ROLE).await.unwrap().1, ["system:masters"]);

    assert!(!world.stacks().iter().any(drover_sandbox::StackInfo::is_deleted));
    assert_eq!(world.pods().running("held", 1).await, [old_node]);
    let nodes = world.nodes_of("workers").await;
    assert!(nodes.len() == 2 && nodes.into_iter().all(|node| node.spec.unwrap().unschedulable != Some(true)));
    let roomy = world.scaling_groups().into_iter().find(|group| group.desired < group.max).unwrap();
    world.autoscale_up(&roomy.name).unwrap();
    until("a new node joins", async || world.nodes_of("workers").await.len() == 3).await;

    // Without the WorkloadCluster it needs the region, and finds nothing left to do.
    assert!(leave(&world, "").await.failure().contains("give the cluster's --region"));
    aws_auth.strip(&role("ci")).await;
    in_cluster(&world, "delete configmap drover-aws-auth-salvage").await.success();
    stranger.remove().await;
    let words = format!("leave --cluster gone --eks-name dev --region {REGION} -o json");
    let again = drover_by(&world, &creator, &words).await.success();
    assert_eq!(serde_json::from_str::<serde_json::Value>(&again).unwrap(), json!({"steps": []}));
    world.finish().await;
}

/// `drover` with these words, run by an administrator of the management cluster who has this principal's credentials.
async fn drover_by(world: &World, principal: &str, words: &str) -> Output {
    let mut command = world.drover_command().await;
    command.envs(world.env_with(&world.credentials_of_person(principal).unwrap()));
    run(command.env("KUBECONFIG", world.management_kubeconfig()).args(words.split(' ')), "").await
}

async fn in_cluster(world: &World, words: &str) -> Output {
    let mut kubectl = world.tool("kubectl");
    run(kubectl.env("KUBECONFIG", world.dev().kubeconfig()).args(["-n", "kube-system"]).args(words.split(' ')), "")
        .await
}

async fn apply_mapping_in(world: &World, namespace: &str, name: &str) -> Resource {
    world.create_namespace(namespace).await;
    let mapping = Resource::new(world.management(), "IdentityMapping", Some(namespace), name);
    mapping.apply(&json!({"cluster": "dev", "arn": role(name), "username": name})).await
}
