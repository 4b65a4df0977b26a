//! Where AWS is less kind than one would expect.

use drover_sandbox::{Breakage, Model, Options, Sandbox};
use serde_json::{Value, json};

use crate::support::{NODES_ROLE, managed_with, model_at, refused, self_managed_with};

fn resize(model: &Model, desired: u32) -> anyhow::Result<Value> {
    let sizes = json!({"minSize": 0, "maxSize": 5, "desiredSize": desired});
    let input = json!({"clusterName": "dev", "nodegroupName": model.node_groups()[0].name, "scalingConfig": sizes});
    let outcome = model.call("eks", "UpdateNodegroupConfig", input);
    model.settle();
    outcome
}

#[test]
fn eks_refuses_a_zone_that_does_not_offer_the_type() {
    let model = model_at("1.34");
    let (subnets, data) = (model.dev().subnets().private, json!({"InstanceType": "m7i.large"}));
    let group = |subnets: &[String]| managed_with(model.dev(), &data, &json!({"Subnets": subnets}));
    refused(model.deploy("everywhere", &group(&subnets)), "not supported in the zone eu-west-1c");
    model.deploy("offered", &group(&subnets[..2])).unwrap();
}

#[test]
fn a_degraded_group_refuses_updates_unless_it_only_lacks_capacity_which_lingers() {
    let model = model_at("1.34");
    model.deploy("workers", &managed_with(model.dev(), &json!({}), &json!({}))).unwrap();
    let issue = Breakage::HealthIssue { group: String::new(), code: "IamNodeRoleNotFound", message: String::new() };
    let degraded = model.cause(issue);
    model.settle();
    refused(resize(&model, 2), "currently DEGRADED");
    degraded.clear();
    model.settle();

    let shortage = model.cause(Breakage::NoCapacity { instance_type: String::new() });
    resize(&model, 2).unwrap();
    resize(&model, 1).unwrap();
    shortage.clear();
    model.settle();
    assert_eq!(model.node_groups()[0].issue, Some("AsgInstanceLaunchFailures"));
    resize(&model, 2).unwrap();
    assert_eq!(model.node_groups()[0].issue, None);
}

#[test]
fn one_call_takes_25_tags() {
    let model = model_at("1.34");
    model.deploy("workers", &self_managed_with(model.dev(), &json!({}), &json!({}))).unwrap();
    let name = model.scaling_groups().remove(0).name;
    let tag = |key: u32| {
        let key = key.to_string();
        json!({"ResourceId": name, "ResourceType": "auto-scaling-group", "Key": key, "PropagateAtLaunch": false})
    };
    let call = |count: u32| {
        model.call("autoscaling", "CreateOrUpdateTags", json!({"Tags": (0..count).map(tag).collect::<Value>()}))
    };
    refused(call(26), "at most 25 tags");
    call(25).unwrap();
}

#[test]
fn only_a_windows_image_expires() {
    let model = model_at("1.34");
    let ids = ["WINDOWS_CORE_2022_x86_64", "AL2023_x86_64_STANDARD"].map(|kind| model.dev().image_of(kind).unwrap());
    let exist = || ids.each_ref().map(|id| model.call("ec2", "DescribeImages", json!({"ImageId": [id]})).is_ok());
    for _ in 0..17 {
        model.publish_image();
    }
    assert_eq!(exist(), [true, true]);
    model.publish_image();
    assert_eq!(exist(), [false, true]);
}

#[tokio::test]
async fn in_terraforms_cluster_a_node_with_only_the_clusters_group_joins_and_is_cut_off() {
    let sandbox = Sandbox::start(Options { terraform: true, ..Options::default() }).await.unwrap();
    assert_eq!((sandbox.instances().len(), sandbox.dev().cut_off_nodes().len()), (3, 0));
    sandbox.dev().create_managed_group("plain", NODES_ROLE, 1).await.unwrap();
    assert!(sandbox.dev().cut_off_nodes().contains(&sandbox.instances()[3].node_name));
}
