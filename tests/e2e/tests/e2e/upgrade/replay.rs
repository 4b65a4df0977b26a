//! Builds a sandbox that holds what a recording holds, as if its operator had stopped a moment ago.

use std::fmt::Debug;

use drover_e2e::{World, eventually, until};
use drover_sandbox::{AccessEntry, AuthMode, Options, StackInfo, StackStatus};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::recording::{self, Entry, INSTALLATION_LEASE, LEADER_LEASE, Recording, Role, ScalingGroup, Stack, text};
use super::renames::Renames;

/// A Deployment whose one pod is on the node being drained, under a PodDisruptionBudget that allows no eviction.
pub const APP: &str = "web";

const DRAINING_SINCE: &str = "eks.drover.dev/draining-since";

/// It has today's CRDs, as after `helm upgrade`, and no operator yet.
pub async fn replay(recording: &Recording) -> World {
    let auth_mode = AuthMode::ALL.into_iter().find(|mode| mode.name() == recording.authentication_mode).unwrap();
    let world = World::installed(Options { auth_mode, pods: true, ..Options::default() }).await;
    let mut replay = Replay { world: &world, recording, renames: Renames::default() };
    for (name, id) in recording::cluster_ids(&world) {
        replay.renames.add(&recording.cluster[&name], &id);
    }
    for stack in &recording.stacks {
        replay.stack(stack).await;
    }
    replay.roles();
    replay.access_entries().await;
    replay.config_maps().await;
    replay.await_nodes().await;
    replay.place_app().await;
    replay.nodes().await;
    replay.leases().await;
    replay.resources().await;
    world
}

struct Replay<'a> {
    world: &'a World,
    recording: &'a Recording,
    renames: Renames,
}

impl Replay<'_> {
    async fn stack(&mut self, recorded: &Stack) {
        let Stack { name, tags, template, is_protected, .. } = self.renames.apply(recorded);
        // An adopted stack's record names its own role and group, and holds a digest of its security groups' ids.
        for (logical_id, id) in &recorded.physical_ids {
            self.world.reserve_physical_id(&name, logical_id, id);
        }

        // EKS needs a size to create a group, which the release then took out of the template.
        let mut initial = template.clone();
        for resource in initial["Resources"].as_object_mut().unwrap().values_mut() {
            if let Some(scaling) = resource.pointer_mut("/Properties/ScalingConfig") {
                scaling["DesiredSize"] = scaling.get("DesiredSize").unwrap_or(&scaling["MinSize"]).clone();
            }
        }
        let tags: Vec<_> = tags.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        self.world.create_stack(&name, &initial, &tags).unwrap();
        let made = self.settled(&name, StackStatus::CreateComplete).await;
        if initial != template {
            let (body, capabilities) = (template.to_string(), ["CAPABILITY_NAMED_IAM"]);
            let input = json!({"StackName": name, "TemplateBody": body, "Capabilities": capabilities});
            self.world.call("cloudformation", "UpdateStack", input).unwrap();
            self.settled(&name, StackStatus::UpdateComplete).await;
        }
        let input = json!({"StackName": name, "EnableTerminationProtection": is_protected});
        self.world.call("cloudformation", "UpdateTerminationProtection", input).unwrap();

        self.renames.add(&recorded.id, &made.id);
        for (logical_id, id) in &recorded.physical_ids {
            self.renames.add(id, &made.resources[logical_id]);
        }
        if let Some(group) = &recorded.scaling_group {
            self.scaling_group(&name, group).await;
        }
    }

    async fn settled(&self, name: &str, status: StackStatus) -> StackInfo {
        eventually(&format!("stack {name} is {status}"), async || {
            let stack = self.world.stacks().into_iter().find(|stack| stack.name == name).unwrap();
            if stack.status == status { Ok(stack) } else { Err((stack.status, stack.reason)) }
        })
        .await
    }

    /// What was done to it behind CloudFormation's back.
    async fn scaling_group(&mut self, stack: &str, recorded: &ScalingGroup) {
        let live = || ScalingGroup::of(self.world, stack).unwrap();
        let call = |action, input| self.world.call("autoscaling", action, input).unwrap();
        let ScalingGroup { name, tags, .. } = live();
        self.renames.add(&recorded.name, &name);

        let ScalingGroup { min, desired, max, suspended_processes, .. } = recorded;
        let sizes = json!({"AutoScalingGroupName": name, "MinSize": min, "DesiredCapacity": desired, "MaxSize": max});
        call("UpdateAutoScalingGroup", sizes);
        until(&format!("{name} has its size"), async || live().instances.len() == recorded.instances.len()).await;
        for (then, now) in recorded.instances.iter().zip(live().instances) {
            self.renames.add(&then.id, &now.id);
            self.renames.add(&then.node, &now.node);
        }

        if !suspended_processes.is_empty() {
            call("SuspendProcesses", json!({"AutoScalingGroupName": name, "ScalingProcesses": suspended_processes}));
        }
        for (key, value) in self.renames.apply(&recorded.tags).iter().filter(|(key, _)| !tags.contains_key(*key)) {
            let tag = json!({
                "ResourceType": "auto-scaling-group", "ResourceId": name,
                "Key": key, "Value": value, "PropagateAtLaunch": false,
            });
            call("CreateOrUpdateTags", json!({"Tags": [tag]}));
        }
    }

    /// Stacks have made theirs, and every sandbox has the others.
    fn roles(&mut self) {
        for (name, recorded) in &self.recording.roles {
            self.renames.add(&recorded.id, &Role::of(self.world, name).id);
        }
    }

    async fn access_entries(&mut self) {
        let dev = self.world.dev();
        for (principal, recorded) in self.renames.apply(&self.recording.access_entries) {
            let Entry { kind, username, groups, policies, tags, created_millisecond } = recorded;
            let entry = AccessEntry { username, groups, policies, tags, ..AccessEntry::of_type(&principal, &kind) };
            if dev.access_entry(&principal).as_ref() != Some(&entry) {
                dev.put_access_entry(entry.clone()).unwrap();
            }
            let now = Entry::of(self.world, entry).created_millisecond;
            self.renames.add(&created_millisecond.to_string(), &now.to_string());
        }
        dev.access_entries_in_effect().await.unwrap();
    }

    async fn config_maps(&self) {
        for (name, map) in self.renames.apply(&self.recording.config_maps) {
            let metadata = json!({"labels": map.labels, "annotations": map.annotations});
            apply(&self.world.aws_auth().api(), &name, json!({"metadata": metadata, "data": map.data})).await;
        }
    }

    async fn await_nodes(&self) {
        let wanted = self.renames.apply(&self.recording.nodes);
        eventually("the recorded nodes have joined", async || {
            let nodes = recording::nodes(self.world).await;
            let mut taints = nodes.values().flat_map(|node| &node.taints);
            let are_ready = taints.all(|taint| taint.key != "node.kubernetes.io/not-ready");
            if are_ready && nodes.keys().eq(wanted.keys()) { Ok(()) } else { Err(nodes) }
        })
        .await;
    }

    /// Every other node is cordoned meanwhile, so that the scheduler has no choice.
    async fn place_app(&self) {
        for (name, node) in self.renames.apply(&self.recording.nodes) {
            let is_draining = node.annotations.contains_key(DRAINING_SINCE);
            self.patch_node(&name, json!({"spec": {"unschedulable": !is_draining}})).await;
        }
        let pods = self.world.pods();
        pods.deploy(APP, 1).await;
        pods.budget(APP, 0).await;
        pods.running(APP, 1).await;
    }

    async fn nodes(&self) {
        let live = recording::nodes(self.world).await;
        for (name, mut node) in self.renames.apply(&self.recording.nodes) {
            // What it booted with stands, since it may be in another zone than it was.
            node.labels.retain(|key, _| !live[&name].labels.contains_key(key));
            let mut metadata = json!({"labels": node.labels, "annotations": node.annotations});
            self.bring_forward(&mut metadata["annotations"]);
            let spec = json!({"taints": node.taints, "unschedulable": node.unschedulable});
            self.patch_node(&name, json!({"metadata": metadata, "spec": spec})).await;
        }
    }

    async fn patch_node(&self, name: &str, patch: Value) {
        let nodes = Api::<Node>::all(self.world.dev().client());
        nodes.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await.unwrap();
    }

    async fn leases(&mut self) {
        let recorded = &self.recording.leases;
        let in_management = Api::<Lease>::namespaced(self.world.management(), "default");
        let leader = apply(&in_management, LEADER_LEASE, json!({"spec": recorded.leader})).await;
        self.renames.add(&recorded.leader_uid, &leader.metadata.uid.unwrap());
        let in_workload = Api::<Lease>::namespaced(self.world.dev().client(), "kube-system");
        apply(&in_workload, INSTALLATION_LEASE, json!({"spec": self.renames.apply(&recorded.installation)})).await;
    }

    /// kubectl's validation is strict, so today's CRDs must take every field.
    async fn resources(&self) {
        let mut objects = self.renames.apply(&self.recording.resources);
        for object in &mut objects {
            object["metadata"].as_object_mut().unwrap().remove("generation");
            let status = &mut object["status"];
            self.bring_forward(status);
            // A new object is of generation 1.
            status["observedGeneration"] = 1.into();
            for condition in status["conditions"].as_array_mut().unwrap() {
                condition["observedGeneration"] = 1.into();
            }
        }
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
        self.world.kubectl(&["create", "-f", "-"], &list).await.success();
        self.world.kubectl(&["apply", "--server-side", "--subresource=status", "-f", "-"], &list).await.success();
    }

    /// Moves every time on by the recording's age, or each timeout would have run out long ago.
    fn bring_forward(&self, value: &mut Value) {
        let age = SignedDuration::from_secs(Timestamp::now().duration_since(self.recording.recorded_at).as_secs());
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.bring_forward(item)),
            Value::Object(fields) => {
                // This one is a token, to be compared with an annotation.
                let times = fields.iter_mut().filter(|(key, _)| *key != "lastHandledReconcileAt");
                times.for_each(|(_, field)| self.bring_forward(field));
            }
            _ => {
                if let Ok(time) = text(value).parse::<Timestamp>() {
                    *value = (time + age).to_string().into();
                }
            }
        }
    }
}

async fn apply<K>(api: &Api<K>, name: &str, mut object: Value) -> K
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    object["apiVersion"] = K::api_version(&()).into();
    object["kind"] = K::kind(&()).into();
    object["metadata"]["name"] = name.into();
    api.patch(name, &PatchParams::apply("the-release").force(), &Patch::Apply(object)).await.unwrap()
}
