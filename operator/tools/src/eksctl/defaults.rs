//! eksctl's defaults, written out so that a group means the same whatever Drover's are.

use drover_crds::{GroupType, Iam};
use serde_json::Value;

use super::draft::Draft;
use super::log::Log;

const SIZE: i64 = 2;
const INSTANCE_TYPE: &str = "m5.large";
const VOLUME_SIZE: u32 = 80;

pub fn write_out(draft: &mut Draft, type_: GroupType, log: &mut Log) {
    sizes(draft, type_);
    instance_types(draft, log);
    draft.default("privateNetworking", false);
    // A launch template decides the instances, but neither their subnets nor their role.
    if !draft.has("launchTemplate") {
        draft.default("amiFamily", "AmazonLinux2023");
        draft.default("disablePodIMDS", false);
        volumes(draft);
    }
    if *draft.get("disablePodIMDS") == true && *draft.get("disableIMDSv1") == false {
        draft.discard("disableIMDSv1", "disablePodIMDS turns IMDSv1 off, in eksctl too", log);
    }
    // A role that eksctl makes has Session Manager's policy, unless its policies are listed.
    if !["iam.instanceRoleARN", "iam.instanceProfileARN", "iam.attachPolicyARNs"].iter().any(|it| draft.has(it)) {
        draft.default("ssh.enableSsm", true);
    }
    if draft.has("iam.instanceRoleARN") || draft.has("iam.instanceProfileARN") {
        draft.discard("ssh.enableSsm", "eksctl attaches no policy to a role that it does not make", log);
    } else {
        listed_policies(draft, log);
    }
}

/// eksctl's list takes the place of the worker and CNI policies, and Drover's adds to them.
fn listed_policies(draft: &mut Draft, log: &mut Log) {
    let attach_policy_arns = serde_json::from_value(draft.get("iam.attachPolicyARNs").clone()).unwrap_or_default();
    let iam = Iam { attach_policy_arns, ..Iam::default() };
    if iam.omits(Iam::CNI_POLICY) {
        draft.default("iam.withCNIPolicy", false);
    }
    if iam.omits(Iam::WORKER_POLICY) {
        let message = format!("Drover also attaches {}, which nodes need to join", Iam::WORKER_POLICY);
        log.note(&draft.origin_of("iam.attachPolicyARNs"), message);
    }
}

fn sizes(draft: &mut Draft, type_: GroupType) {
    let [min, max, desired] = ["minSize", "maxSize", "desiredCapacity"].map(|name| draft.get(name).as_i64());
    let min = min.or(desired).unwrap_or_else(|| max.map_or(SIZE, |max| max.min(SIZE)));
    draft.default("minSize", min);
    match type_ {
        GroupType::SelfManaged => draft.default("maxSize", desired.unwrap_or(min)),
        GroupType::Managed => {
            draft.default("maxSize", desired.unwrap_or(min).max(1));
            draft.default("desiredCapacity", min);
        }
    }
}

fn instance_types(draft: &mut Draft, log: &mut Log) {
    if *draft.get("instanceSelector.vCPUs") == 0 {
        draft.take("instanceSelector.vCPUs");
    }
    if *draft.get("instanceType") == "mixed" {
        draft.take("instanceType");
    }
    let is_named =
        ["instanceType", "instanceTypes", "instancesDistribution.instanceTypes"].iter().any(|it| draft.has(it));
    if is_named && draft.has("instanceSelector") {
        // `eksctl --dry-run` writes both.
        log.note(&draft.origin_of("instanceSelector"), "not carried over, since the instance types are named");
        draft.take("instanceSelector");
    }
    if !is_named && !draft.has("instanceSelector") && !draft.has("launchTemplate") {
        draft.set("instanceType", INSTANCE_TYPE);
    }
}

/// eksctl leaves encryption to the account's default, and Drover turns it on.
fn volumes(draft: &mut Draft) {
    draft.default("volumeSize", VOLUME_SIZE);
    draft.default("volumeType", "gp3");
    draft.default("volumeEncrypted", draft.has("volumeKmsKeyID"));
    let additional = draft.slot("additionalVolumes").and_then(Value::as_array_mut);
    for volume in additional.into_iter().flatten().filter_map(Value::as_object_mut) {
        let has_key = volume.contains_key("volumeKmsKeyID");
        volume.entry("volumeEncrypted").or_insert(has_key.into());
    }
}
