//! Termination hooks, Spot notices, instance status and faults of single nodes.

use std::time::Duration;

use drover_sandbox::{ACCOUNT, Model, Options, Sandbox, StackStatus, StatusCheck, Timings};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::Api;
use kube::api::{DeleteParams, PostParams};
use serde_json::{Value, json};

use crate::support::{managed_with, model_at, node, object, readiness, refused, self_managed_with, settled, until};

const HOUR: Duration = Duration::from_hours(1);

/// A group of three with the hook `drain`: the model, the group's name and its nodes' names.
fn hooked(data: &Value, properties: &Value) -> (Model, String, Vec<String>) {
    let model = model_at("1.34");
    model.deploy("workers", &self_managed_with(model.dev(), data, properties)).unwrap();
    let group = model.scaling_groups().remove(0).name;
    model.autoscale(&group, 3).unwrap();
    model.put_termination_hook(&group, "drain", HOUR).unwrap();
    model.settle();
    let nodes = model.instances().into_iter().map(|instance| instance.node_name).collect();
    (model, group, nodes)
}

/// The lifecycle states of the only group's instances, oldest first.
fn states(model: &Model) -> Vec<String> {
    model.settle();
    let groups = model.call("autoscaling", "DescribeAutoScalingGroups", json!({})).unwrap();
    let instances = groups["AutoScalingGroups"][0]["Instances"].as_array().into_iter().flatten();
    instances.map(|instance| instance["LifecycleState"].as_str().unwrap().into()).collect()
}

#[test]
fn hooks_hold_what_a_group_terminates_until_all_are_complete() {
    let (model, group, nodes) = hooked(&json!({}), &json!({}));
    refused(model.put_termination_hook(&group, "no spaces", HOUR), "LifecycleHookName");
    refused(model.put_termination_hook(&group, "long", HOUR * 3), "HeartbeatTimeout");
    model.put_termination_hook(&group, "backup", HOUR).unwrap();
    refused(model.complete_hook(&nodes[0], "drain"), "No active Lifecycle Action found with instance ID");

    model.mark_unhealthy(&nodes[0]).unwrap();
    assert_eq!(states(&model), ["Terminating:Wait", "InService", "InService", "InService"]);
    model.terminate_in_group(&nodes[0], false).unwrap();
    model.complete_hook(&nodes[0], "drain").unwrap();
    assert_eq!((model.instances()[0].state, model.scaling_groups()[0].desired), ("running", 3));
    model.terminate_in_group(&nodes[0], true).unwrap();
    model.complete_hook(&nodes[0], "backup").unwrap();
    // The decrement has cost a second node, which EC2 can terminate past the hooks.
    assert_eq!(states(&model), ["Terminating:Wait", "InService", "InService"]);
    model.dev().terminate(&model.instances()[1].id).unwrap();
    assert_eq!(states(&model), ["InService"; 2]);

    model.delete_stack("workers").unwrap();
    assert_eq!(states(&model), ["Terminating:Wait"; 2]);
    for hook in ["drain", "backup"] {
        let input = json!({"AutoScalingGroupName": group, "LifecycleHookName": hook});
        model.call("autoscaling", "DeleteLifecycleHook", input).unwrap();
    }
    model.settle();
    assert!(model.stacks()[0].is_deleted());
}

#[test]
fn completing_a_hook_is_authorised_before_the_instance_is_looked_for() {
    let (model, group, _) = hooked(&json!({}), &json!({}));
    for (value, complaint) in [("owned", "No active Lifecycle Action"), ("shared", "not authorized")] {
        let condition = json!({"StringEquals": {"aws:ResourceTag/kubernetes.io/cluster/dev": value}});
        let statement = json!({"Effect": "Allow", "Action": "autoscaling:*", "Resource": "*", "Condition": condition});
        let policy = json!({"Version": "2012-10-17", "Statement": [statement]});
        let user = model.create_user_with_policy(ACCOUNT, value, &policy).unwrap();
        let input = json!({
            "AutoScalingGroupName": group,
            "LifecycleHookName": "drain",
            "InstanceId": "i-00000000000000000",
            "LifecycleActionResult": "CONTINUE",
        });
        refused(model.call_as(&user, "autoscaling", "CompleteLifecycleAction", input), complaint);
    }
}

#[test]
fn ekss_hook_holds_an_instance_that_is_terminated_by_id_until_it_times_out() {
    for (termination_hook, waiting) in [(Timings::default().termination_hook, 1), (Duration::ZERO, 0)] {
        let timings = Timings { termination_hook, ..Timings::default() };
        let model = Model::new(&Options { timings, ..Options::default() }).unwrap();
        model.deploy("workers", &managed_with(model.dev(), &json!({"InstanceType": "m6i.large"}), &json!({}))).unwrap();
        model.terminate_in_group(&model.instances()[0].node_name, false).unwrap();
        assert_eq!(states(&model).iter().filter(|state| *state == "Terminating:Wait").count(), waiting);
        model.delete_stack("workers").unwrap();
        model.settle();
        assert!(model.stacks()[0].is_deleted());
    }
}

#[test]
fn a_spot_notice_shows_at_once_and_no_hook_outlasts_it() {
    let spot = json!({"InstanceMarketOptions": {"MarketType": "spot"}});
    let notice = Duration::from_secs(3);
    let rebalanced = ["Terminating:Wait", "InService", "InService", "InService"];
    for (rebalances, expected) in [(false, &["InService"; 3][..]), (true, &rebalanced)] {
        let (model, _, nodes) = hooked(&spot, &json!({"CapacityRebalance": rebalances}));
        model.interrupt(&nodes[0], notice).unwrap();
        assert_eq!(states(&model), expected);
        let filter = json!({"Filter": [{"Name": "status-code", "Value": ["instance-terminated-no-capacity"]}]});
        let requests = model.call("ec2", "DescribeSpotInstanceRequests", filter).unwrap();
        let [request] = &requests["spotInstanceRequestSet"].as_array().unwrap()[..] else { panic!("{requests}") };
        assert_eq!(request["instanceId"], model.instances()[0].id);
        std::thread::sleep(notice);
        assert_eq!(states(&model), ["InService"; 3]);
        assert!(model.instances()[0].is_terminated());
    }
    let (model, _, nodes) = hooked(&json!({}), &json!({}));
    refused(model.interrupt(&nodes[0], HOUR), "is not a Spot instance");
}

#[test]
fn instance_status_shows_events_and_impairments_of_running_instances() {
    let (model, _, nodes) = hooked(&json!({}), &json!({}));
    model.schedule_event(&nodes[0], "instance-retirement", HOUR).unwrap();
    model.leave_completed_event(&nodes[0], "system-reboot").unwrap();
    model.impair(&nodes[1], StatusCheck::System, HOUR).unwrap();
    model.dev().terminate(&model.instances()[2].id).unwrap();
    let statuses = |input| model.call("ec2", "DescribeInstanceStatus", input).unwrap()["instanceStatusSet"].take();
    assert_eq!(statuses(json!({"MaxResults": 1000})).as_array().unwrap().len(), 2);
    let of = |index: usize| statuses(json!({"InstanceId": [model.instances()[index].id]}))[0].take();
    assert_eq!(of(0)["eventsSet"][0]["code"], "instance-retirement");
    assert!(of(0)["eventsSet"][1]["description"].as_str().unwrap().starts_with("[Completed]"));
    assert_eq!([&of(1)["systemStatus"]["status"], &of(1)["instanceStatus"]["status"]], ["impaired", "ok"]);
    assert!(of(1)["systemStatus"]["details"][0]["impairedSince"].is_string());

    assert_eq!(states(&model), ["InService"; 3]);
    model.schedule_event(&nodes[0], "instance-stop", Duration::ZERO).unwrap();
    assert_eq!(states(&model)[0], "Terminating:Wait");
}

#[tokio::test]
async fn eks_drains_an_interrupted_node_and_a_kubelet_undoes_no_fault() {
    let timings = Timings { heartbeat: Duration::from_millis(200), ..Timings::default() };
    let sandbox = Sandbox::start(Options { timings, ..Options::default() }).await.unwrap();
    let dev = sandbox.dev();
    let template = managed_with(&dev, &json!({"InstanceType": "m6i.large"}), &json!({"CapacityType": "SPOT"}));
    sandbox.create_stack("workers", &template, &[]).unwrap();
    settled(&sandbox, "workers", StackStatus::CreateComplete).await;
    let first = sandbox.instances().remove(0).node_name;
    let pods = Api::<Pod>::default_namespaced(dev.client());
    let spec = json!({"nodeName": first, "containers": [{"name": "app", "image": "app"}]});
    pods.create(&PostParams::default(), &object(json!({"metadata": {"name": "app"}, "spec": spec}))).await.unwrap();
    sandbox.interrupt(&first, HOUR).unwrap();
    until("the node to go", async || node(&dev, &first).await.is_none()).await;

    let second = sandbox.instances().remove(1).node_name;
    readiness(&dev, &second, "True").await;
    dev.set_node_condition(&second, "KernelReady", false, HOUR).await.unwrap();
    tokio::time::sleep(timings.heartbeat * 3).await;
    let conditions = readiness(&dev, &second, "True").await.status.unwrap().conditions.unwrap();
    assert!(conditions.iter().any(|it| it.type_ == "KernelReady" && it.status == "False"));
    Api::<Node>::all(dev.client()).delete(&second, &DeleteParams::default()).await.unwrap();
    tokio::time::sleep(timings.heartbeat * 3).await;
    assert!(node(&dev, &second).await.is_none());
    assert_eq!(sandbox.instances()[1].state, "running");
}
