//! What the tests share: the AWS CLI, templates, and waiting.

use std::process::Command;
use std::time::{Duration, Instant};

use base64::prelude::*;
use drover_sandbox::{ClusterHandle, Eks, Model, Options, Sandbox, StackInfo, StackStatus, find_program};
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

pub const NODES_ROLE: &str = "arn:aws:iam::111122223333:role/nodes";
pub const NODES_PROFILE: &str = "arn:aws:iam::111122223333:instance-profile/nodes";
pub const ASG: &str = "AWS::AutoScaling::AutoScalingGroup";

/// Runs the AWS CLI with these space-separated arguments, and gives its output or its complaint.
pub fn aws(env: &[(String, String)], arguments: &str) -> Result<Value, String> {
    let output = Command::new(find_program("aws").unwrap())
        .env_clear()
        .envs(env.iter().cloned())
        .envs([
            ("AWS_MAX_ATTEMPTS", "1"),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ])
        .args(arguments.split(' '))
        .output()
        .unwrap();
    if output.status.success() {
        Ok(serde_json::from_slice(&output.stdout).unwrap_or_default())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}

pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_mins(2);
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

/// Waits for the work on a stack to end, and checks how it did.
pub async fn settled(sandbox: &Sandbox, name: &str, expected: StackStatus) -> StackInfo {
    let stack = eventually(name, async || {
        let stack = sandbox.stacks().into_iter().rfind(|stack| stack.name == name)?;
        (!stack.status.name().ends_with("IN_PROGRESS")).then_some(stack)
    })
    .await;
    assert_eq!(stack.status, expected, "{name}: {:?}", stack.reason);
    stack
}

/// A self-managed group of one node, with the role `nodes`.
pub fn self_managed(cluster: &Eks, kubelet_flags: &[&str]) -> Value {
    json!({"Resources": {
        "Template": {"Type": "AWS::EC2::LaunchTemplate", "Properties": {"LaunchTemplateData": {
            "ImageId": cluster.image_id().unwrap(),
            "InstanceType": "m6i.large",
            "IamInstanceProfile": {"Arn": NODES_PROFILE},
            "SecurityGroupIds": [cluster.security_group()],
            "UserData": BASE64_STANDARD.encode(cluster.user_data(kubelet_flags)),
        }}},
        "Group": {"Type": ASG, "Properties": {
            "MinSize": "1",
            "MaxSize": "3",
            "VPCZoneIdentifier": cluster.subnets().private,
            "LaunchTemplate": {
                "LaunchTemplateId": {"Ref": "Template"},
                "Version": {"Fn::GetAtt": ["Template", "LatestVersionNumber"]},
            },
            "Tags": [{"Key": "kubernetes.io/cluster/dev", "Value": "owned", "PropagateAtLaunch": true}],
        }},
    }})
}

/// [`self_managed`] with these properties of its launch template and of its group. A null removes one.
pub fn self_managed_with(cluster: &Eks, data: &Value, group: &Value) -> Value {
    let mut template = self_managed(cluster, &[]);
    for (place, changes) in [("Template/Properties/LaunchTemplateData", data), ("Group/Properties", group)] {
        let properties = template.pointer_mut(&format!("/Resources/{place}")).unwrap().as_object_mut().unwrap();
        properties.extend(changes.as_object().unwrap().clone());
        properties.retain(|_, value| !value.is_null());
    }
    template
}

/// A managed group of one node, with a launch template of this data and these further properties.
pub fn managed_with(cluster: &Eks, data: &Value, group: &Value) -> Value {
    let mut properties = json!({
        "ClusterName": "dev",
        "NodeRole": NODES_ROLE,
        "Subnets": cluster.subnets().private,
        "ScalingConfig": {"MinSize": 1, "MaxSize": 3, "DesiredSize": 1},
        "LaunchTemplate": {"Id": {"Ref": "Template"}},
    });
    properties.as_object_mut().unwrap().extend(group.as_object().unwrap().clone());
    json!({"Resources": {
        "Template": {"Type": "AWS::EC2::LaunchTemplate", "Properties": {"LaunchTemplateData": data}},
        "Group": {"Type": "AWS::EKS::Nodegroup", "Properties": properties},
    }})
}

/// AWS alone, with a cluster of this version.
pub fn model_at(version: &str) -> Model {
    let model = Model::new(&Options::default()).unwrap();
    model.dev().upgrade(version).unwrap();
    model
}

pub fn node_entry(role_arn: &str) -> Value {
    let groups = ["system:bootstrappers", "system:nodes"];
    json!({"rolearn": role_arn, "username": "system:node:{{EC2PrivateDNSName}}", "groups": groups})
}

pub async fn write_map_roles(client: kube::Client, entries: &[Value]) {
    let data = json!({"mapRoles": json!(entries).to_string()});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "aws-auth"}, "data": data});
    let maps = Api::<ConfigMap>::namespaced(client, "kube-system");
    maps.patch("aws-auth", &PatchParams::apply("test").force(), &Patch::Apply(map)).await.unwrap();
}

pub async fn node(cluster: &ClusterHandle, name: &str) -> Option<Node> {
    Api::<Node>::all(cluster.client()).get_opt(name).await.unwrap()
}

/// Waits until a node's `Ready` has this status.
pub async fn readiness(cluster: &ClusterHandle, name: &str, status: &str) -> Node {
    eventually(&format!("{name} to have Ready={status}"), async || {
        let node = node(cluster, name).await?;
        let ready = node.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == "Ready")?;
        (ready.status == status).then_some(node)
    })
    .await
}

pub fn object<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

#[track_caller]
pub fn refused<T: std::fmt::Debug>(outcome: anyhow::Result<T>, complaint: &str) {
    let error = format!("{:#}", outcome.expect_err(complaint));
    assert!(error.contains(complaint), "expected {complaint:?} in {error:?}");
}
