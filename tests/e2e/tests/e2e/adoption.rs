//! Moving over from eksctl.

use std::collections::BTreeSet;
use std::fs;

use drover_e2e::manual::{follow, steps_of};
use drover_e2e::{
    ADMIN_ROLE, LowWater, NODE_ROLE, OPERATOR_ROLE, World, entry, merged, node_entry, printed_policy, role, until,
};
use drover_sandbox::{
    ACCOUNT, AuthMode, Boot, EksctlGroup, Fault, InstanceInfo, Operation, Options, REGION, StackFault, StackInfo,
};
use serde_json::{Value, json};

const EKSCTLS_LABEL: &str = "alpha.eksctl.io/nodegroup-name";

#[tokio::test]
async fn the_walk_through_moves_a_cluster_without_restarting_a_node_or_changing_anyones_access() {
    let mut world = World::before_bootstrap(Options { pods: true, ..Options::default() }).await;
    let (dev, aws_auth, pods) = (world.dev(), world.aws_auth(), world.pods());
    let workers = EksctlGroup {
        size: 1,
        max: 1,
        labels: [("team".into(), "a".into())].into(),
        imports_subnets: true,
        ..EksctlGroup::self_managed("workers")
    };
    let lender = dev.eksctl_create(&workers).await.unwrap();
    let shared_role = lender.outputs["InstanceRoleARN"].clone();
    let sibling = EksctlGroup {
        size: 1,
        role_arn: Some(shared_role.clone()),
        profile_arn: Some(lender.outputs["InstanceProfileARN"].clone()),
        security_groups: vec![lender.resources["SG"].clone()],
        ..EksctlGroup::self_managed("sibling")
    };
    dev.eksctl_create(&sibling).await.unwrap();
    let taints = vec!["dedicated=system:PreferNoSchedule".into()];
    dev.eksctl_create(&EksctlGroup { size: 1, taints, ..EksctlGroup::managed("system") }).await.unwrap();
    dev.eksctl_scale("workers", 1, 2, 3).unwrap();
    let (with_path, admin) = (role("sso/reader"), entry(ADMIN_ROLE, "admin:{{SessionName}}", &["system:masters"]));
    for more in [admin, entry(&with_path, "reader", &["viewers"]), node_entry(NODE_ROLE)] {
        aws_auth.append(&more).await;
    }
    let user = format!("arn:aws:iam::{ACCOUNT}:user/ci");
    aws_auth.set("mapUsers", &json!([{"userarn": user, "username": "ci", "groups": ["deployers"]}]).to_string()).await;
    until("four nodes have joined", async || world.instances().iter().filter(|it| it.joined).count() == 4).await;
    pods.deploy("web", 4).await;
    pods.budget("web", 1).await;
    pods.running("web", 4).await;

    let principals = [ADMIN_ROLE, NODE_ROLE, &role("reader"), &user, &shared_role].map(String::from);
    let access = async || futures::future::join_all(principals.iter().map(|arn| aws_auth.identity(arn))).await;
    let (instances, access_before) = (running(&world), access().await);
    let [policy, import, apply, edit] = steps_of("moving-from-eksctl");

    follow(&world, &policy).await;
    world.allow("--for-adoption");
    let printed = fs::read_to_string(world.dir().join("adoption.json")).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap(), printed_policy("--for-adoption --cluster dev"));
    world.bootstrap("dev", OPERATOR_ROLE).await;
    world.start_operator();
    let (calls, writes) = (world.calls().len(), aws_auth.history().await.len());
    let notes = follow(&world, &import).await.stderr;
    assert!(notes.contains(&format!("{with_path:?} stays in aws-auth as it is")), "{notes}");
    assert!(world.calls()[calls..].iter().all(|call| !call.mutates) && aws_auth.history().await.len() == writes);

    let web = LowWater::of_pods(dev.client(), "web").await;
    follow(&world, &apply).await;
    assert_eq!((running(&world), access().await, web.lowest().await), (instances.clone(), access_before.clone(), 4));
    assert_eq!(world.calls_of("UpdateStack").len(), 3);
    for (name, size) in [("workers", 2), ("sibling", 1), ("system", 1)] {
        assert_eq!(world.group(name).ready_with(size).await["adoptedStack"], stack_name(name));
        assert_eq!(world.nodes_of(name).await.len(), size as usize);
    }
    for name in ["admin", "ci", "nodes"] {
        world.mapping(name).ready().await;
    }

    // Undoing the import in the obvious way destroys nothing, and the commands in the statuses do undo it.
    let aws_writes = world.aws_writes();
    follow(&world, "kubectl delete -f dev.yaml --wait=false").await;
    let groups = ["workers", "sibling", "system"].map(|name| world.group(name));
    for resource in groups.iter().chain(&["admin", "ci", "nodes"].map(|name| world.mapping(name))) {
        let message = resource.stalls("DeletionHeld", "WorkloadCluster dev is being removed").await;
        follow(&world, command_in(&message, "kubectl patch")).await;
        resource.gone().await;
    }
    world.workload_cluster("dev").gone().await;
    let hooks = world.calls_of("DeleteLifecycleHook").len();
    assert_eq!(
        (running(&world), access().await, world.aws_writes() - hooks),
        (instances.clone(), access_before.clone(), aws_writes)
    );
    follow(&world, &apply).await;

    let web = LowWater::of_pods(dev.client(), "web").await;
    follow(&world, &edit).await;
    assert!(web.lowest().await >= 3);
    assert_eq!(running(&world).intersection(&instances).count(), 2, "the other two groups keep theirs");
    for node in world.nodes_of("workers").await {
        let labels = node.metadata.labels.unwrap();
        assert_eq!([&labels[EKSCTLS_LABEL], &labels["team"]], ["workers", "a"]);
    }
    assert!(world.group("workers").finds("stack-kept").await.contains(&lender.resources["SG"]));
    let left = stack(&world, "workers").resources;
    assert!(!left.contains_key("NodeGroup") && left["NodeInstanceRole"] == lender.resources["NodeInstanceRole"]);
    world.group("sibling").reconciled().await;
    world.group("sibling").ready_with(1).await;
    assert_eq!(access().await, access_before);

    // Restored from Git, one group finds its adopted stack and the other the stack that it has rolled onto.
    world.kill_operator().await;
    let aws_writes = world.aws_writes();
    for group in ["workers", "system"].map(|name| world.group(name)) {
        let spec = group.get().await["spec"].take();
        group.erase().await;
        group.apply(&spec).await;
    }
    world.start_operator();
    world.group("workers").ready_with(2).await;
    world.group("system").ready_with(1).await;
    assert_eq!(world.aws_writes(), aws_writes);

    pods.drop_budget("web").await;
    world.group("system").edit(json!({"volumeSize": 100})).await;
    world.group("workers").delete().await;
    world.group("workers").stalls("RoleInUse", "NodeGroup platform/sibling").await;
    world.group("system").ready_with(1).await;
    assert!(aws_auth.authorises_nodes(&shared_role).await);
    let (sibling, system) = (world.group("sibling"), world.group("system"));
    world.workload_cluster("dev").annotate("eks.drover.dev/confirm-delete", "true").await;
    tokio::join!(sibling.remove(), system.remove());
    world.group("workers").gone().await;
    assert!(["workers", "sibling", "system"].iter().all(|name| stack(&world, name).is_deleted()));
    assert_eq!((running(&world).len(), aws_auth.copies(&shared_role).await), (0, 0));
    world.finish().await;
}

#[tokio::test]
async fn a_converted_spec_stalls_until_it_fits_and_survives_a_failed_update_and_a_crash() {
    let mut world = World::start_with(Options { auth_mode: AuthMode::Api, ..Options::default() }).await;
    world.allow("--for-adoption");
    let dev = world.dev();
    let old = dev.eksctl_create(&EksctlGroup { size: 1, ..EksctlGroup::self_managed("old") }).await.unwrap();
    dev.eksctl_scale("old", 1, 2, 4).unwrap();
    until("two nodes have joined", async || world.instances().iter().filter(|it| it.joined).count() == 2).await;
    world.pods().run_on(&world.instances()[1].node_name, "app").await;
    let instances = running(&world);
    let adopting = |stack_name: &str| json!({"instanceType": "m5.large", "volumeEncrypted": false, "desiredCapacity": 1, "adopt": {"stackName": stack_name}});

    let group = world.apply_group("old", adopting("eksctl-dev-nodegroup-typo")).await;
    group.stalls("AdoptionRefused", "has no such stack").await;
    group.edit(adopting("eksctl-dev-cluster")).await;
    group.stalls("AdoptionRefused", "lacks the tags of an eksctl node group").await;
    group.edit(merged(adopting(&old.name), json!({"instanceType": "m6i.large"}))).await;
    group.stalls("AdoptionMismatch", "in spec.instanceType;").await;
    assert_eq!(world.aws_writes(), 0);

    // The operator dies before it hears of its update, which then fails. A rollback would bring back the size of 1.
    let failure =
        world.inject(StackFault::fail(&old.name, Operation::Update, "AWS::AutoScaling::AutoScalingGroup", "no luck"));
    let reply = world.inject(Fault::hold_reply().action("UpdateStack").times(1));
    group.edit(adopting(&old.name)).await;
    until("the stack has Drover's tags", async || !world.stacks_of("old").is_empty()).await;
    world.restart_operator().await;
    reply.clear();
    group.stalls("UpdateFailed", "no luck").await;
    failure.clear();
    group.ready_with(2).await;
    assert_eq!(running(&world), instances);

    let rival = world.apply_group("rival", adopting(&old.name)).await;
    rival.stalls("AdoptionRefused", "NodeGroup platform/old holds it").await;
    rival.remove().await;

    // A node that boots from eksctl's user data has none of Drover's labels.
    group.edit(json!({"desiredCapacity": 3, "labels": {"team": "b"}})).await;
    group.ready_with(3).await;
    assert_eq!(world.nodes_of("old").await.len(), 3);

    group.edit(json!({"instanceType": "m6i.large", "desiredCapacity": 1})).await;
    group.ready_with(1).await;
    let kept = group.finds("stack-kept").await;
    assert!(stack(&world, "old").resources.contains_key("NodeInstanceRole"), "{kept}");
    follow(&world, command_in(&kept, "kubectl annotate")).await;
    until("eksctl's stack is deleted", async || stack(&world, "old").is_deleted()).await;
    let status =
        group.when("has one finding", |status| status["findings"].as_array().is_some_and(|all| all.len() == 1));
    assert_eq!(status.await["findings"][0]["code"], "pods-can-use-node-role");
    assert_eq!(dev.access_entry(&old.outputs["InstanceRoleARN"]), None);
    assert_eq!(world.nodes_of("old").await[0].metadata.labels.as_ref().unwrap()[EKSCTLS_LABEL], "old");
    world.finish().await;
}

#[tokio::test]
async fn the_nodes_of_each_family_boot_after_their_first_roll_as_they_did_under_eksctl() {
    let mut world = World::installed(Options { auth_mode: AuthMode::ApiAndConfigMap, ..Options::default() }).await;
    world.allow("--for-adoption");
    let dev = world.dev();
    dev.upgrade("1.32").unwrap();
    dev.prepare_for_windows().await.unwrap();
    let groups = [
        (EksctlGroup::self_managed("al2"), "AL2_x86_64"),
        (EksctlGroup::managed("al2-managed"), "AL2_x86_64"),
        (EksctlGroup { spot: true, ..EksctlGroup::self_managed("al2023") }, "AL2023_x86_64_STANDARD"),
        (EksctlGroup::self_managed("bottlerocket"), "BOTTLEROCKET_x86_64"),
        (EksctlGroup::managed("ubuntu"), "UBUNTU_24.04_x86_64"),
        (EksctlGroup::self_managed("windows"), "WINDOWS_CORE_2022_x86_64"),
    ]
    .map(|(group, ami_type)| EksctlGroup {
        ami_type: ami_type.into(),
        size: 1,
        max_pods: Some(21),
        labels: [("team".into(), "a".into())].into(),
        taints: vec!["dedicated=batch:PreferNoSchedule".into()],
        tags: [("cost-centre".into(), "7".into())].into(),
        pre_bootstrap_commands: Vec::from_iter((group.name != "bottlerocket").then(|| "echo prepared".into())),
        ..group
    });
    futures::future::try_join_all(groups.iter().map(|group| dev.eksctl_create(group))).await.unwrap();
    let before = world.instances();
    // Later revisions must not take this one.
    world.publish_image();

    let manifests = world.drover(&["import", "--cluster", "dev", "--region", REGION, "-o", "json"]).await.success();
    world.kubectl(&["apply", "-f", "-"], &manifests).await.success();
    world.workload_cluster("dev").edit(json!({"maxConcurrentRollouts": 6})).await;
    world.start_operator();
    for EksctlGroup { name, .. } in &groups {
        world.group(name).ready_with(1).await;
    }
    assert_eq!(running(&world), before.iter().map(|instance| instance.id.clone()).collect());
    let again = world.drover(&["import", "--cluster", "dev", "--region", REGION]).await;
    assert!(again.stderr.contains("has already adopted") && !again.success().contains("kind: NodeGroup"));

    for EksctlGroup { name, .. } in &groups {
        world.group(name).edit(json!({"volumeSize": 100})).await;
    }
    let traits = |instance: &InstanceInfo| {
        let Boot { labels, taints, max_pods, cluster_dns, scripts, .. } = instance.boot.as_ref().unwrap();
        json!({
            "labels": (["team", EKSCTLS_LABEL, "node-lifecycle"].map(|key| labels.get(key))),
            "kubelet": [taints, max_pods, cluster_dns],
            "isPrepared": scripts.iter().any(|script| script.contains("echo prepared")),
            "instance": [instance.image_id, instance.instance_type, instance.is_spot, instance.role_arn],
            "tag": instance.tags.get("cost-centre"),
        })
    };
    for EksctlGroup { name, .. } in &groups {
        world.group(name).ready_with(1).await;
        let old = before.iter().find(|instance| instance.tags[EKSCTLS_LABEL] == *name).unwrap();
        let new = world.live_instances_of(name).pop().unwrap();
        assert_ne!(new.id, old.id);
        assert_eq!(traits(&new), traits(old), "{name}");
    }
    world.finish().await;
}

/// The command in backticks that begins with these words.
fn command_in<'a>(message: &'a str, words: &str) -> &'a str {
    message.split('`').find(|part| part.starts_with(words)).unwrap_or_else(|| panic!("no {words} in {message}"))
}

fn stack_name(group: &str) -> String {
    format!("eksctl-dev-nodegroup-{group}")
}

fn stack(world: &World, group: &str) -> StackInfo {
    world.stacks().into_iter().find(|stack| stack.name == stack_name(group)).unwrap()
}

fn running(world: &World) -> BTreeSet<String> {
    world.instances().into_iter().filter(|it| it.state == "running").map(|it| it.id).collect()
}
