//! Whatever a group waits for, its status gives the true cause, and it can be left working.

use drover_e2e::{NODE_ROLE, World, run, until};
use serde_json::{Value, json};

async fn in_workload_cluster(world: &World, arguments: &str, input: &str) {
    let mut kubectl = world.tool("kubectl");
    run(kubectl.env("KUBECONFIG", world.dev().kubeconfig()).args(arguments.split(' ')), input).await.success();
}

fn policy_against_label(key: &str) -> Value {
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "labels"}, "spec": spec});
    let nodes = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]});
    let rule = json!({"expression": format!("!('{key}' in object.metadata.labels)"), "message": "not here", "reason": "Forbidden"});
    let items = [
        object(
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [nodes]}, "validations": [rule]}),
        ),
        object("ValidatingAdmissionPolicyBinding", json!({"policyName": "labels", "validationActions": ["Deny"]})),
    ];
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

#[tokio::test]
async fn no_wait_hides_its_cause_or_an_outage_and_an_orphan_is_left_working() {
    let world = World::start().await;
    let group = world.apply_group_on(NODE_ROLE, "workers", json!({"minSize": 2, "maxSize": 4})).await;
    group.ready_with(2).await;
    let nodes = world.node_names("workers").await;

    in_workload_cluster(&world, "apply -f -", &policy_against_label("owner").to_string()).await;
    until("the policy is in force", async || {
        let label = ["label", "node", &nodes[0], "owner=a", "--dry-run=server"];
        run(world.tool("kubectl").env("KUBECONFIG", world.dev().kubeconfig()).args(label), "").await.code != Some(0)
    })
    .await;
    group.edit(json!({"labels": {"owner": "a"}})).await;
    assert!(!group.stalls("UpdatingNodes", "not here").await.contains("bootstrap"));
    group.edit(json!({"labels": null})).await;
    group.ready().await;

    world.drover(&["rollout", "pause", "workers"]).await.success();
    group.edit(json!({"volumeSize": 100})).await;
    group.waits("RolloutPaused", "resume").await;
    in_workload_cluster(&world, &format!("delete node {}", nodes[0]), "").await;
    group.shows("Available", "NodesNotReady", &format!("node {} has been deleted", nodes[0])).await;
    let diagnosis = world.drover(&["diagnose", "workers"]).await;
    assert!(diagnosis.code == Some(3) && diagnosis.stdout.contains("has been deleted"), "{diagnosis:?}");
    assert!(world.drover(&["status"]).await.success().contains("has been deleted"));

    group.edit(json!({"suspend": true})).await;
    group.shows("Available", "Suspended", "").await;
    group.edit(json!({"suspend": false})).await;

    world.pods().run_on(&nodes[1], "held").await;
    world.pods().budget("held", 0).await;
    world.drover(&["rollout", "resume", "workers"]).await.success();
    group.waits("Draining", "eviction was refused").await;
    group.edit(json!({"deletionPolicy": "Orphan"})).await;
    group.remove().await;
    for node in world.nodes_of("workers").await {
        let labels = node.metadata.labels.unwrap_or_default();
        assert!(
            node.spec.unwrap().unschedulable != Some(true) && !labels.keys().any(|key| key.contains("load-balancers"))
        );
    }
    let left = world.scaling_groups();
    assert!(left.iter().all(|it| !it.suspended_processes.iter().any(|process| process == "Launch")), "{left:?}");
    assert_eq!(left.iter().map(|it| it.min).sum::<u32>(), 2);
    world.finish().await;
}
