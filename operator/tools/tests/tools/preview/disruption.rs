use drover_core::workload::Pod;
use drover_tools::preview::{Change, Scope};
use k8s_openapi::api::core::v1 as k8s;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use serde_json::{Value, json};

use super::{access_of, live, manifest, preview_of_edit, read, rehearse};
use crate::support::eksctl::managed;
use crate::support::world::{World, other_node};
use crate::support::{at, cluster, merged};

fn pod(patch: Value) -> Pod {
    let pod = json!({
        "metadata": {"namespace": "apps", "name": "web-1", "labels": {"app": "web"}},
        "spec": {"nodeName": "node-1", "containers": []},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    });
    serde_json::from_value::<k8s::Pod>(merged(pod, patch)).unwrap().into()
}

fn budget(patch: Value) -> PodDisruptionBudget {
    let budget = json!({
        "metadata": {"namespace": "apps", "name": "web", "generation": 1},
        "spec": {"selector": {"matchLabels": {"app": "web"}}},
        "status": {"observedGeneration": 1, "disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 2, "expectedPods": 2},
    });
    serde_json::from_value(merged(budget, patch)).unwrap()
}

#[test]
fn a_budget_blocks_where_the_api_server_would_refuse_the_eviction() {
    let mut world = World::ready(json!({}));
    let (unready, roomy) = (json!({"status": {"conditions": []}}), json!({"status": {"disruptionsAllowed": 1}}));
    let daemon = json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "a", "uid": "a", "controller": true}]);
    let expression =
        json!({"matchLabels": null, "matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["web"]}]});
    for (of_pod, of_budgets, blocking) in [
        (json!({}), vec![json!({})], 1),
        (json!({}), vec![roomy.clone()], 0),
        (json!({}), vec![merged(roomy.clone(), json!({"metadata": {"generation": 2}}))], 1),
        (json!({}), vec![roomy.clone(), merged(roomy, json!({"metadata": {"name": "all"}}))], 2),
        (json!({}), vec![json!({"status": null})], 1),
        (json!({}), vec![json!({"metadata": {"namespace": "other"}})], 0),
        (json!({}), vec![json!({"spec": {"selector": null}})], 0),
        (json!({}), vec![json!({"spec": {"selector": {"matchLabels": null}}})], 1),
        (json!({}), vec![json!({"spec": {"selector": expression}})], 0),
        (unready.clone(), vec![json!({})], 1),
        (unready.clone(), vec![json!({"status": {"currentHealthy": 2}})], 0),
        (unready, vec![json!({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}})], 0),
        (json!({"status": {"phase": "Pending"}}), vec![json!({})], 0),
        (json!({"metadata": {"ownerReferences": daemon}}), vec![json!({})], 0),
        (json!({"spec": {"nodeName": "elsewhere"}}), vec![json!({})], 0),
    ] {
        let (case, pod) = (format!("{of_pod} {of_budgets:?}"), pod(of_pod));
        world.pods = [(pod.node.clone().unwrap(), vec![pod])].into();
        world.apps.budgets = of_budgets.into_iter().map(|patch| budget(patch).into()).collect();
        let preview = preview_of_edit(&world, json!({"volumeSize": 100}));
        assert_eq!(preview.resources[0].nodes.as_ref().unwrap().blocking_budgets.len(), blocking, "{case}");
    }
}

#[test]
fn a_new_no_execute_taint_evicts_whoever_does_not_tolerate_it_for_good() {
    let old = json!({"key": "old", "effect": "NoExecute"});
    let taints = json!([old, {"key": "a", "value": "b", "effect": "NoExecute"}, {"key": "c", "effect": "NoSchedule"}]);
    let mut world = World::ready(json!({"taints": [old]}));
    for (toleration, is_evicted) in [
        (json!({"key": "other", "operator": "Exists"}), true),
        (json!({"operator": "Exists"}), false),
        (json!({"key": "a", "value": "b"}), false),
        (json!({"key": "a", "value": "x"}), true),
        (json!({"key": "a", "operator": "Exists", "effect": "NoSchedule"}), true),
        (json!({"key": "a", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}), true),
    ] {
        world.pods = [("node-1".into(), vec![pod(json!({"spec": {"tolerations": [toleration]}}))])].into();
        let preview = preview_of_edit(&world, json!({"taints": taints}));
        let expected = if is_evicted { json!([{"taint": "a=b:NoExecute", "pods": ["apps/web-1"]}]) } else { json!([]) };
        assert_eq!(json!(preview.resources[0].nodes.as_ref().unwrap().evictions), expected, "{toleration}");
    }
}

fn stranded(change: &Change) -> Vec<String> {
    change.nodes.as_ref().unwrap().stranded_pods.iter().map(|it| format!("{}: {}", it.pod, it.cause)).collect()
}

#[test]
fn pods_that_select_the_adopted_groups_name_could_not_follow_a_roll() {
    let mut world = World::adopted(managed(json!({})), json!({}));
    let node = world.node_names()[0].to_owned();
    world.node(&node).labels.insert("eks.amazonaws.com/nodegroup".into(), "workers".into());
    world.deploy("web", &[&node], json!({"spec": {"nodeSelector": {"eks.amazonaws.com/nodegroup": "workers"}}}));

    let change = preview_of_edit(&world, json!({"volumeSize": 500})).resources.remove(0);
    assert_eq!(stranded(&change), ["apps/web-0: its nodeSelector needs the label eks.amazonaws.com/nodegroup=workers"]);
    assert_eq!(change.blocked_by.unwrap().reason, "PodsCannotMove");
    let allowed =
        preview_of_edit(&world, json!({"volumeSize": 500, "drain": {"allowStranding": true}})).resources.remove(0);
    assert_eq!((stranded(&allowed).len(), allowed.blocked_by), (1, None));
}

#[test]
fn pods_are_judged_by_the_instance_type_that_the_edit_asks_for() {
    for (needs, instance_type, cause) in [
        (json!({"nodeSelector": {"kubernetes.io/arch": "amd64"}}), "m6i.large", None),
        (json!({"nodeSelector": {"kubernetes.io/arch": "amd64"}}), "m7g.large", Some("kubernetes.io/arch=amd64")),
        (json!({}), "m7g.large", None),
        (
            json!({"containers": [{"name": "a", "resources": {"requests": {"cpu": "3"}}}]}),
            "m6i.large",
            Some("more cpu"),
        ),
    ] {
        let mut world = World::ready(json!({}));
        world.node("node-1").allocatable = Some(drover_core::workload::Resources::of_hardware(8, 1024));
        world.deploy("web", &["node-1"], json!({"spec": needs}));
        let found = stranded(&preview_of_edit(&world, json!({"instanceType": instance_type})).resources[0]);
        assert_eq!(found.len(), usize::from(cause.is_some()), "{needs} on {instance_type}: {found:?}");
        assert!(cause.is_none_or(|cause| found[0].contains(cause)), "{found:?}");
    }
}

#[test]
fn pods_that_would_hold_a_drain_are_listed() {
    let mut world = World::ready(json!({}));
    world.deploy("bare", &["node-1"], json!({"metadata": {"ownerReferences": null}}));
    world.deploy("batch", &["node-2"], json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}}));
    let nodes = preview_of_edit(&world, json!({"volumeSize": 100})).resources.remove(0).nodes.unwrap();
    let expected = json!([
        {"pod": "apps/bare-0", "cause": "it has no controller, so nothing would make it again"},
        {"pod": "apps/batch-0", "cause": "it is marked karpenter.sh/do-not-disrupt"},
    ]);
    assert_eq!(json!(nodes.holding_pods), expected);
}

#[test]
fn a_lower_size_takes_the_nodes_that_the_operator_would() {
    let mut world = World::ready(json!({"minSize": 1, "desiredCapacity": 2}));
    world.deploy("web", &["node-1"], json!({}));
    world.protect("web");
    let nodes = preview_of_edit(&world, json!({"desiredCapacity": 1})).resources.remove(0).nodes.unwrap();
    assert_eq!((json!(nodes.drained), nodes.blocking_budgets.len()), (json!(["node-2"]), 0));
}

#[test]
fn pruning_a_group_is_held_unless_its_pods_have_somewhere_to_go() {
    for (others, blocked_by) in [(vec![], Some("DeletionHeld")), (vec![other_node("elsewhere")], None)] {
        let mut world = World::ready(json!({}));
        world.deploy("web", &["node-1"], json!({}));
        world.apps.others = others;
        let manifests =
            read(&[manifest("IdentityMapping", "a", &json!({"cluster": "dev", "account": "111122223333"}))]);
        let mut scope = Scope::all(&manifests, live(&world)).remove(0);
        scope.prune(&manifests, "platform", at(0));
        let change = rehearse(scope, &world, cluster(), access_of(&world)).resources.remove(0);
        assert_eq!((change.name.as_str(), change.blocked_by.map(|it| it.reason)), ("workers", blocked_by));
    }
}
