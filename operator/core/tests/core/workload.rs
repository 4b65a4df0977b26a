//! Reading pods, and whether one could run on a node.

use std::sync::Arc;

use drover_core::workload::{Node, Pod, Prospect, Trouble, Workloads};
use drover_crds::NodeGroup;
use k8s_openapi::api::core::v1 as k8s;
use serde_json::{Value, json};

use crate::support::{at, merged, node_group};

fn pod(patch: Value) -> Pod {
    serde_json::from_value::<k8s::Pod>(merged(json!({"spec": {"containers": []}}), patch)).unwrap().into()
}

fn requesting(requests: &Value) -> Value {
    json!({"name": "a", "resources": {"requests": requests}})
}

fn affinity(terms: &[Value]) -> Value {
    let terms: Vec<_> = terms.iter().map(|requirements| json!({"matchExpressions": requirements})).collect();
    json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}})
}

fn needs(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}

#[test]
fn a_pod_fits_an_empty_node_by_selector_affinity_taints_and_requests() {
    let node = json!({
        "metadata": {"labels": {"team": "a", "cores": "8"}},
        "spec": {"taints": [{"key": "soft", "effect": "PreferNoSchedule"}]},
        "status": {"allocatable": {"cpu": "1930m", "memory": "7Gi", "ephemeral-storage": "76224326324", "a.io/fpga": "1"}},
    });
    let node = Node::from(serde_json::from_value::<k8s::Node>(node).unwrap());
    let one_cpu = requesting(&json!({"cpu": "1"}));
    let sidecar = merged(one_cpu.clone(), json!({"restartPolicy": "Always"}));
    for (spec, misfit) in [
        (json!({}), ""),
        (json!({"nodeSelector": {"team": "a"}}), ""),
        (json!({"nodeSelector": {"team": "b"}}), "its nodeSelector needs the label team=b"),
        (affinity(&[json!([needs("team", "In", &["a", "b"]), needs("cores", "Gt", &["4"])])]), ""),
        (affinity(&[json!([needs("team", "NotIn", &["a"])])]), "its node affinity needs team NotIn (a)"),
        (affinity(&[json!([needs("cores", "Lt", &["8"])])]), "its node affinity needs cores Lt (8)"),
        (affinity(&[json!([needs("gpu", "Exists", &[])]), json!([needs("gpu", "DoesNotExist", &[])])]), ""),
        (json!({"containers": [requesting(&json!({"cpu": "1.93", "memory": "7516192768", "a.io/fpga": "1"}))]}), ""),
        (json!({"containers": [one_cpu, one_cpu]}), "it requests more cpu than a node has"),
        (json!({"containers": [one_cpu], "initContainers": [one_cpu]}), ""),
        (json!({"containers": [one_cpu], "initContainers": [sidecar]}), "it requests more cpu than a node has"),
        (json!({"containers": [one_cpu], "overhead": {"cpu": "931m"}}), "it requests more cpu than a node has"),
        (json!({"containers": [requesting(&json!({"memory": "7500M"}))]}), ""),
        (json!({"containers": [requesting(&json!({"memory": "8e9"}))]}), "it requests more memory than a node has"),
        (
            json!({"containers": [requesting(&json!({"ephemeral-storage": "1Ti"}))]}),
            "it requests more ephemeral-storage than a node has",
        ),
        (
            json!({"containers": [requesting(&json!({"nvidia.com/gpu": "1"}))]}),
            "it requests more nvidia.com/gpu than a node has",
        ),
        (json!({"containers": [requesting(&json!({"cpu": "é", "memory": ""}))]}), ""),
    ] {
        let (pod, workloads) = (pod(json!({"spec": spec})), Workloads::default());
        let found = workloads.placement(&pod).unwrap().misfit(&node);
        assert_eq!(found.map(|it| it.to_string()).unwrap_or_default(), misfit, "{spec}");
    }
}

#[test]
fn a_node_pool_may_give_what_its_requirements_leave_open() {
    let template = json!({
        "metadata": {"labels": {"team": "a"}},
        "spec": {
            "requirements": [needs("kubernetes.io/arch", "In", &["arm64"]), needs("tier", "In", &["x", "y"])],
            "startupTaints": [{"key": "agent", "effect": "NoSchedule"}],
        },
    });
    let pool = Prospect::of_node_pool("default", &json!({"spec": {"template": template}})).unwrap();
    for (spec, fits) in [
        (json!({"nodeSelector": {"team": "a", "tier": "y", "topology.kubernetes.io/zone": "b"}}), true),
        (json!({"nodeSelector": {"karpenter.sh/capacity-type": "spot"}}), true),
        (json!({"nodeSelector": {"kubernetes.io/arch": "amd64"}}), false),
        (json!({"nodeSelector": {"eks.drover.dev/nodegroup": "workers"}}), false),
        // As Karpenter's own pods have it.
        (affinity(&[json!([needs("karpenter.sh/nodepool", "DoesNotExist", &[])])]), false),
    ] {
        let (pod, workloads) = (pod(json!({"spec": spec})), Workloads::default());
        assert_eq!(workloads.placement(&pod).unwrap().misfit_with(&pool).is_none(), fits, "{spec}");
    }
}

#[test]
fn only_a_group_that_works_and_has_room_can_be_grown() {
    let group = |ready: &str, patch: Value| -> NodeGroup {
        let ready = json!({"type": "Ready", "status": ready, "reason": "", "message": "", "lastTransitionTime": at(0)});
        node_group(merged(json!({"spec": {"minSize": 0, "maxSize": 2}, "status": {"conditions": [ready]}}), patch))
    };
    assert!(Prospect::of_growing(&group("True", json!({}))).is_some());
    for stuck in [
        group("False", json!({})),
        group("True", json!({"status": {"size": 2}})),
        group("True", json!({"metadata": {"deletionTimestamp": at(0)}})),
    ] {
        assert_eq!(Prospect::of_growing(&stuck), None);
    }
}

#[test]
fn the_nodes_of_a_group_that_is_being_deleted_are_no_place_to_go() {
    let node = Arc::new(Node { labels: crate::support::group_id().labels(), ..Node::default() });
    let deleted = json!({"metadata": {"deletionTimestamp": at(0)}});
    let orphaned = merged(deleted.clone(), json!({"spec": {"deletionPolicy": "Orphan"}}));
    for (group, staying) in [(json!({}), 1), (deleted, 0), (orphaned, 1)] {
        let groups = [Arc::new(node_group(group))];
        assert_eq!(
            drover_core::workload::Neighbourhood::new(vec![node.clone()], &groups, Vec::new()).nodes.len(),
            staying
        );
    }
}

#[test]
fn a_pods_trouble_is_read_without_its_containers_words() {
    let container = |patch: Value| {
        let status = json!({"name": "a", "image": "a", "imageID": "", "ready": false, "restartCount": 0});
        json!({"containerStatuses": [merged(status, patch)]})
    };
    let waiting = |reason: &str| container(json!({"state": {"waiting": {"reason": reason, "message": "secret"}}}));
    let crashing = |reason: &str, restarts| Some(Trouble::Crashing { reason: reason.into(), restarts });
    for (status, trouble) in [
        (waiting("ContainerCreating"), None),
        (waiting("ImagePullBackOff"), crashing("ImagePullBackOff", 0)),
        (container(json!({"restartCount": 1})), None),
        (container(json!({"restartCount": 3})), crashing("CrashLoopBackOff", 3)),
        (container(json!({"restartCount": 3, "ready": true})), None),
        (
            json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/3 nodes"}]}),
            Some(Trouble::Unschedulable("0/3 nodes".into())),
        ),
    ] {
        assert_eq!(pod(json!({"status": status})).trouble, trouble, "{status}");
    }
}
