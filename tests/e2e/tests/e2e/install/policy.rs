//! The operator in another account, with a service role, and with the read-only policy.

use drover_e2e::{App, AwsAuth, NAMESPACE, Pods, Resource, World, merged, role, run, until};
use drover_sandbox::{ClusterOptions, Options, Outcome, StackInfo};
use serde_json::{Value, json};

use super::drover_as;

const FAR_ACCOUNT: &str = "444455556666";
const FAR_REGION: &str = "us-east-1";
const EXTERNAL_ID: &str = "management-1";

#[tokio::test]
async fn a_bootstrapped_role_in_another_account_does_the_main_job_with_the_printed_policy() {
    let mut world = two_accounts().await;
    let workers = world.cluster("prod").create_role("eks/workers").unwrap();
    let role = start_operator_behind(&mut world, &format!("--cluster prod --node-role-arn {workers}"));
    let cluster = apply_cluster(&world, json!({"assumeRole": {"arn": role}})).await;
    cluster.stalls("CredentialsUnavailable", "sts:AssumeRole").await;

    cluster.edit(json!({"assumeRole": {"externalID": EXTERNAL_ID}})).await;
    let unknown = cluster.stalls("ClusterUnauthorized", "(401)").await;
    follow_remedy(&world, &unknown).await;
    cluster.ready().await;
    main_job(&world, &workers).await;
    release_after_a_restart(&mut world).await;

    let mut kubectl = world.tool("kubectl");
    let bindings = ["--namespace", "kube-system", "delete", "clusterrolebinding,rolebinding", "drover:workload"];
    run(kubectl.env("KUBECONFIG", world.cluster("prod").kubeconfig()).args(bindings), "").await.success();
    let denied = eventually_forbidden(&cluster).await;
    assert_eq!(follow_remedy(&world, &denied).await.matches("Binding drover:workload: created").count(), 2);
    cluster.ready().await;
    cluster.remove().await;
    world.finish().await;
}

#[tokio::test]
async fn with_a_service_role_the_operator_makes_nothing_itself_and_nodes_get_only_the_named_roles() {
    let mut world = two_accounts().await;
    let prod = world.cluster("prod");
    let (named, other) = (prod.create_role("eks/workers").unwrap(), prod.create_role("other").unwrap());
    let (service_role, flags) =
        (format!("arn:aws:iam::{FAR_ACCOUNT}:role/stacks"), format!("--cluster prod --node-role-arn {named}"));
    world.create_printed_role(
        &service_role,
        "cloudformation.amazonaws.com",
        None,
        &format!("--for-cloudformation {flags}"),
    );
    let role = start_operator_behind(&mut world, &format!("--cloudformation-role-arn {service_role} {flags}"));
    let cluster = bootstrapped(&world, &role).await;

    let unaided = world.apply_group("unaided", json!({"cluster": "prod"})).await;
    unaided.stalls("CreateFailed", "not authorized to perform: iam:").await;
    cluster.edit(json!({"cloudFormationRoleARN": service_role})).await;
    unaided.remove().await;

    main_job(&world, &named).await;
    let stranger = world.apply_group_on(&other, "stranger", json!({"cluster": "prod"})).await;
    stranger.stalls("CreateFailed", &format!("--node-role-arn {other}")).await;
    world.finish().await;
}

#[tokio::test]
async fn with_the_read_only_policy_it_connects_and_changes_nothing_in_aws() {
    let mut world = two_accounts().await;
    let role = start_operator_behind(&mut world, "--read-only");
    bootstrapped(&world, &role).await;
    world
        .apply_group("workers", json!({"cluster": "prod"}))
        .await
        .stalls("CreateFailed", "without `--read-only`")
        .await;
    assert_eq!(world.stacks(), []);
    world.finish().await;
}

#[tokio::test]
async fn a_drain_waits_for_the_rights_that_bootstrap_now_grants_and_needs_no_others() {
    let prod = ClusterOptions::new("prod", FAR_REGION, FAR_ACCOUNT);
    let mut world = World::installed(Options { extra_clusters: vec![prod], pods: true, ..Options::default() }).await;
    let role = start_operator_behind(&mut world, "--cluster prod");
    bootstrapped(&world, &role).await;
    let prod = world.cluster("prod");
    let (aws_auth, pods) = (AwsAuth(prod.clone()), Pods(prod.client()));
    let drain = json!({"loadBalancerDelay": "3s", "rescheduleTimeout": "30s"});
    let group = world.apply_group("workers", json!({"cluster": "prod", "drain": drain})).await;
    let node_role = group.ready().await["roleARN"].as_str().unwrap().to_owned();
    let apps = [App::stateful_set("db", 1), App::deployment("web", 2).balanced()];
    pods.run(&apps).await;

    let first_release = json!({"rules": [
        {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "list", "watch", "patch"]},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]},
        {"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]},
    ]});
    let patch = ["patch", "clusterrole", "drover:workload", "--type=merge", "-p", &first_release.to_string()];
    run(world.tool("kubectl").env("KUBECONFIG", prod.kubeconfig()).args(patch), "").await.success();
    group.edit(json!({"volumeSize": 100})).await;
    let denied = group.stalls("ClusterForbidden", "(403: ").await;
    aws_auth.strip(&node_role).await;
    aws_auth.until_authorised(&node_role).await;
    assert!(pods.events("Node", "").await.is_empty());

    follow_remedy(&world, &denied).await;
    group.ready().await;
    pods.all_running(&apps).await;
    assert!(!pods.events("Pod", "db-0").await.is_empty() && !pods.events("Node", "").await.is_empty());
    // It has asked what the autoscalers could add.
    group.delete().await;
    group.stalls("DeletionHeld", "no other node takes pods").await;
    world.finish().await;
}

/// Each type on a made and on a supplied role: create, resize, relabel, drain and delete. Those on a made role also
/// roll. Nothing may be denied.
async fn main_job(world: &World, supplied: &str) {
    let (prod, since) = (world.cluster("prod"), world.calls().len());
    let (aws_auth, pods) = (AwsAuth(prod.clone()), Pods(prod.client()));
    let life = async |name: &str, type_: &str, iam: Value| {
        let group = world.apply_group(name, json!({"cluster": "prod", "type": type_, "iam": iam})).await;
        let role = group.ready_with(1).await["roleARN"].take();
        assert!(role.as_str().unwrap().contains(FAR_ACCOUNT), "{role}");
        let labels = json!({"node-role.kubernetes.io/worker": "", "team": "a"});
        group.edit(json!({"desiredCapacity": 2, "maxSize": 4, "labels": labels})).await;
        group.ready_with(2).await;
        group.edit(json!({"desiredCapacity": 1, "labels": {"team": null}})).await;
        group.ready_with(1).await;
        if name.ends_with("made") {
            group.edit(json!({"instanceType": "m7g.large"})).await;
            group.ready_with(1).await;
        }

        let instances = world.scaling_group_of(name).instance_ids;
        let node =
            world.instances().into_iter().find(|it| instances.contains(&it.id) && it.state == "running").unwrap();
        pods.run_on(&node.node_name, name).await;
        group.remove().await;
        assert!(world.stacks_of(name).iter().all(StackInfo::is_deleted));
        let writes = world.kubernetes_writes().unwrap();
        assert!(writes.iter().any(|write| write.resource == "pods" && write.name == name && write.succeeded()));
    };
    let profile = world.create_instance_profile("workers", supplied).unwrap();
    tokio::join!(
        life("own-made", "SelfManaged", Value::Null),
        life("own-supplied", "SelfManaged", json!({"instanceRoleARN": supplied})),
        life("own-profile", "SelfManaged", json!({"instanceProfileARN": profile})),
        life("managed-made", "Managed", Value::Null),
    );
    // On its own, since EKS unmaps the role when it goes.
    life("managed-supplied", "Managed", json!({"instanceRoleARN": supplied})).await;

    // Repairing a broken section also writes drover-aws-auth-salvage: first a create, then an update.
    let team = format!("arn:aws:iam::{FAR_ACCOUNT}:user/team");
    let mapping = world.apply_mapping("team", json!({"cluster": "prod", "arn": team})).await;
    mapping.ready().await;
    for broken in ["- [", "- {"] {
        aws_auth.set("mapUsers", broken).await;
        until("the mapping is restored", async || aws_auth.username(&team).await.as_deref() == Some("team")).await;
    }
    mapping.remove().await;
    assert_eq!(aws_auth.identity(&team).await, None);

    let calls = world.calls().split_off(since);
    let is_denial =
        |outcome: &Outcome| matches!(outcome, Outcome::Failed { message, .. } if message.contains("not authorized"));
    let denied: Vec<_> = calls.iter().filter(|call| is_denial(&call.outcome)).collect();
    assert!(denied.is_empty(), "{denied:#?}");
    assert!(calls.iter().filter(|call| call.mutates).all(|call| call.caller.contains("assumed-role/eks-drover/")));
    let created = calls.iter().filter(|call| call.action == "CreateStack" && call.succeeded());
    assert_eq!(created.count(), 9, "two role stacks and seven revisions, each at the first attempt");
}

/// The ledger has no record of a refused mapping, so a new process must fence it before it lets that mapping go.
async fn release_after_a_restart(world: &mut World) {
    let spec = json!({"cluster": "prod", "arn": format!("arn:aws:iam::{FAR_ACCOUNT}:role/eks-drover")});
    let refused = world.apply_mapping("refused", spec).await;
    refused.stalls("ProtectedPrincipal", "Drover itself").await;
    world.kill_operator().await;
    world.operator = Some(world.spawn_operator_as(&role("pod"), &[]));
    refused.remove().await;
    let writes = world.kubernetes_writes().unwrap();
    assert!(writes.iter().any(|write| write.name == "drover-ledger" && write.verb == "patch" && write.succeeded()));
}

async fn two_accounts() -> World {
    let prod = ClusterOptions::new("prod", FAR_REGION, FAR_ACCOUNT);
    World::installed(Options { extra_clusters: vec![prod], ..Options::default() }).await
}

/// Starts the operator as a role that can only assume another, which has the policy of these flags. Returns that one.
fn start_operator_behind(world: &mut World, flags: &str) -> String {
    let far = format!("arn:aws:iam::{FAR_ACCOUNT}:role/eks-drover");
    let own =
        world.create_printed_role(&role("pod"), "pods.eks.amazonaws.com", None, &format!("--assume-role-arn {far}"));
    world.operator = Some(world.spawn_operator_as(&own, &[]));
    world.create_printed_role(&far, &own, Some(EXTERNAL_ID), flags)
}

async fn apply_cluster(world: &World, more: Value) -> Resource {
    let spec = merged(json!({"region": FAR_REGION, "allowedNamespaces": [NAMESPACE]}), more);
    world.workload_cluster("prod").apply(&spec).await
}

async fn bootstrapped(world: &World, role: &str) -> Resource {
    world.bootstrap("prod", role).await;
    let cluster = apply_cluster(world, json!({"assumeRole": {"arn": role, "externalID": EXTERNAL_ID}})).await;
    cluster.ready().await;
    cluster
}

/// Runs the command that a status message gives, as the cluster's creator.
async fn follow_remedy(world: &World, message: &str) -> String {
    let words = message.split('`').find_map(|part| part.strip_prefix("drover ")).unwrap();
    drover_as(world, &world.cluster("prod").creator_arn(), words).await.success()
}

/// Open watches outlive their permission, and the API server notices a removed binding a moment late.
async fn eventually_forbidden(cluster: &Resource) -> String {
    until("the cluster denies Drover", async || cluster.reconciled().await.to_string().contains("ClusterForbidden"))
        .await;
    cluster.stalls("ClusterForbidden", "(403: ").await
}
