use drover_core::workload::Pod;
use k8s_openapi::api::core::v1 as k8s;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use serde_json::{Value, json};

use super::preview_of_edit;
use crate::group::world::World;
use crate::support::merged;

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
