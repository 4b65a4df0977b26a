//! A broken world has the real consequences, and shows them to the calls that read it.

use drover_sandbox::{Breakage, Model, Options, Sandbox};
use serde_json::{Value, json};

use crate::support::{
    NODES_ROLE, eventually, managed_with, model_at, node_entry, readiness, refused, self_managed_with, until,
    write_map_roles,
};

/// Deploys a group in one subnet, and gives the outcome of its boot.
fn boot(model: &Model, data: &Value, subnet: &str) -> anyhow::Result<drover_sandbox::Boot> {
    let name = format!("case-{}", model.stacks().len());
    model.deploy(&name, &self_managed_with(model.dev(), data, &json!({"VPCZoneIdentifier": [subnet]})))?;
    model.boot_of(&name)
}

#[test]
fn a_refused_launch_shows_in_the_activities_and_in_the_health_of_a_managed_group() {
    type Cause = fn(String, String) -> Breakage;
    let cases: [(Cause, _, _); 4] = [
        (
            |_, _| Breakage::NoCapacity { instance_type: "t3.medium".into() },
            "sufficient t3.medium",
            "AsgInstanceLaunchFailures",
        ),
        (|_, _| Breakage::NoQuota { instance_type: "t3.medium".into() }, "vCPU limit", "InstanceLimitExceeded"),
        (|key, _| Breakage::KmsKeyRefuses { key }, "InvalidKMSKey.InvalidState", "AsgInstanceLaunchFailures"),
        (|_, subnet| Breakage::NoAddresses { subnet }, "not enough free addresses", "InsufficientFreeAddresses"),
    ];
    for (cause, message, issue) in cases {
        let model = model_at("1.34");
        let (key, subnet) = (model.create_kms_key(), model.dev().create_subnet('a'));
        let data =
            json!({"BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": {"Encrypted": true, "KmsKeyId": key}}]});
        let template = managed_with(model.dev(), &data, &json!({"Subnets": [subnet]}));
        model.deploy("running", &template).unwrap();
        let broken = model.cause(cause(key, subnet));
        let name = model.scaling_groups().remove(0).name;
        model.autoscale(&name, 2).unwrap();
        refused(model.deploy("new", &template), issue);

        let activities = model.call("autoscaling", "DescribeScalingActivities", json!({"AutoScalingGroupName": name}));
        let newest = activities.unwrap()["Activities"][0].take();
        assert!(newest["StatusMessage"].as_str().unwrap().contains(message), "{newest}");
        let group = model.node_groups().remove(0);
        assert_eq!((group.status, group.issue), ("DEGRADED", Some(issue)));
        broken.clear();
        model.deploy("fixed", &template).unwrap();
    }
}

#[test]
fn a_node_needs_a_route_a_path_to_the_control_plane_and_its_policies() {
    let model = model_at("1.34");
    let (dev, plain) = (model.dev(), json!({}));
    let subnet = dev.create_subnet('b');
    let routes = || {
        let input = json!({"Filter": [{"Name": "association.subnet-id", "Value": [subnet]}]});
        model.call("ec2", "DescribeRouteTables", input).unwrap()["routeTableSet"][0]["routeSet"][1]["state"].clone()
    };
    for (breakage, state) in [
        (Breakage::NoRoute { subnet: subnet.clone() }, Value::Null),
        (Breakage::Blackhole { subnet: subnet.clone() }, json!("blackhole")),
    ] {
        let broken = model.cause(breakage);
        refused(boot(&model, &plain, &subnet), "ec2.eu-west-1.amazonaws.com/\": dial tcp: i/o timeout");
        assert_eq!(routes(), state);
        broken.clear();
    }

    let stranger = json!({"SecurityGroupIds": [dev.create_security_group("stranger").unwrap()]});
    refused(boot(&model, &stranger, &subnet), "Unable to register node");
    dev.set_cluster_group_open(false).unwrap();
    refused(boot(&model, &plain, &subnet), "Unable to register node");
    dev.set_endpoint_access(false, &["192.0.2.0/24"]);
    refused(boot(&model, &plain, &subnet), "Unable to register node");
    dev.set_endpoint_access(false, &["198.51.100.0/24"]);
    boot(&model, &stranger, &subnet).unwrap();

    for (policy, outcome) in [
        ("AmazonEKSWorkerNodePolicy", "UnauthorizedOperation"),
        ("AmazonEC2ContainerRegistryPullOnly", "is not Ready"),
        ("AmazonEKS_CNI_Policy", "is not Ready"),
    ] {
        model.detach_policy(NODES_ROLE, policy).unwrap();
        refused(boot(&model, &plain, &subnet), outcome);
        model.attach_policy(NODES_ROLE, policy).unwrap();
    }
    model.cause(Breakage::BootstrapFails { group: "case".into(), output: "disk is full".into() });
    refused(boot(&model, &plain, &subnet), "disk is full\ncloud-init");
}

#[tokio::test]
async fn a_node_joins_and_turns_ready_as_the_world_is_mended() {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let dev = sandbox.dev();
    write_map_roles(dev.client(), &[node_entry(NODES_ROLE)]).await;
    let subnet = dev.create_subnet('a');
    let route = sandbox.cause(Breakage::NoRoute { subnet: subnet.clone() });
    let plugin = sandbox.cause(Breakage::NetworkPluginDown { group: "workers".into() });
    let template = self_managed_with(&dev, &json!({}), &json!({"VPCZoneIdentifier": [subnet]}));
    sandbox.create_stack("workers", &template, &[]).unwrap();
    let cut_off =
        eventually("a timeout", async || sandbox.instances().pop().filter(|it| it.console.contains("timeout"))).await;

    route.clear();
    let status = readiness(&dev, &cut_off.node_name, "False").await.status.unwrap();
    assert!(status.conditions.unwrap()[0].message.as_ref().unwrap().contains("cni plugin not initialized"));
    plugin.clear();
    until("the node to be Ready and untainted", async || {
        readiness(&dev, &cut_off.node_name, "True").await.spec.unwrap().taints.unwrap_or_default().is_empty()
    })
    .await;
}
