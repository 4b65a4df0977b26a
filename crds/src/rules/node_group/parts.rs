//! The rules within each of a NodeGroup's objects.

use kube::core::Rule;

use crate::Duration;
use crate::rules::rule;

/// A rule that holds, unless the field is there and `allowed` is not so.
pub(super) fn only_if(field: &str, allowed: &str, message: &str) -> Rule {
    rule(&format!("!has(self.{field}) || {allowed}"), message).field_path(format!(".{field}"))
}

fn not_both(first: &str, second: &str) -> Rule {
    only_if(first, &format!("!has(self.{second})"), &format!("cannot go with {second}; remove one"))
}

pub(super) fn volume() -> Vec<Rule> {
    let (type_, size) =
        ("(has(self.volumeType) ? self.volumeType : 'gp3')", "(has(self.volumeSize) ? self.volumeSize : 80)");
    let iops = |of: &str, lowest: u32, highest: u32, per_gib: u32| {
        let within = format!("self.volumeIOPS <= {highest} && self.volumeIOPS <= {size} * {per_gib}");
        only_if(
            "volumeIOPS",
            &format!("{type_} != '{of}' || self.volumeIOPS == {lowest} || self.volumeIOPS > {lowest} && {within}"),
            &format!("for {of} must be {lowest} to {highest}, and at most {per_gib} for each GiB"),
        )
    };
    vec![
        only_if("volumeIOPS", &format!("{type_} in ['gp3', 'io1', 'io2']"), "is only for gp3, io1 and io2; remove it"),
        iops("gp3", 3000, 80_000, 500),
        iops("io1", 100, 64_000, 50),
        iops("io2", 100, 256_000, 1000),
        only_if("volumeThroughput", &format!("{type_} == 'gp3'"), "is only for gp3; remove it"),
        only_if(
            "volumeThroughput",
            "self.volumeThroughput * 4 <= (has(self.volumeIOPS) ? self.volumeIOPS : 3000)",
            "may be at most a quarter of volumeIOPS; raise that",
        ),
        only_if(
            "volumeType",
            &format!("{size} >= (self.volumeType in ['sc1', 'st1'] ? 125 : self.volumeType in ['io1', 'io2'] ? 4 : 1)"),
            "needs a larger volumeSize: 4 for io1 and io2, 125 for sc1 and st1",
        ),
        only_if(
            "volumeKmsKeyID",
            "!has(self.volumeEncrypted) || self.volumeEncrypted",
            "needs an encrypted volume; remove it, or set volumeEncrypted to true",
        ),
    ]
}

pub fn additional_volume() -> Vec<Rule> {
    [vec![rule("has(self.volumeName)", "needs a volumeName, such as /dev/sdf")], volume()].concat()
}

pub fn instances_distribution() -> [Rule; 2] {
    // As a schema's minimum, the bound would be rounded down for a whole number.
    [
        only_if(
            "maxPrice",
            "double(self.maxPrice) >= 0.001",
            "must be at least 0.001; remove it to pay up to the On-Demand price",
        ),
        only_if(
            "spotInstancePools",
            "!has(self.spotAllocationStrategy) || self.spotAllocationStrategy == 'lowest-price'",
            "is only for the spotAllocationStrategy lowest-price; remove it",
        ),
    ]
}

pub(super) fn selects(selector: &str) -> String {
    ["vCPUs", "memory", "gpus", "neuron_devices", "allow"].map(|field| format!("has({selector}.{field})")).join(" || ")
}

pub fn instance_selector() -> [Rule; 1] {
    [rule(
        &format!("{} || !has(self.cpuArchitecture) && !has(self.deny)", selects("self")),
        "would take any instance type; give vCPUs, memory, gpus, neuron_devices or allow",
    )]
}

pub fn capacity_reservation() -> [Rule; 1] {
    [only_if(
        "capacityReservationTarget",
        "!has(self.capacityReservationPreference) || self.capacityReservationPreference == 'capacity-reservations-only'",
        "cannot go with the capacityReservationPreference open or none; remove one",
    )]
}

pub fn reservation_target() -> [Rule; 1] {
    [rule(
        "has(self.capacityReservationID) != has(self.capacityReservationResourceGroupARN)",
        "give either capacityReservationID or capacityReservationResourceGroupARN",
    )]
}

pub fn ssh() -> [Rule; 5] {
    let if_allowed = |field| {
        let is_allowed = "(has(self.allow) ? self.allow : has(self.publicKey) || has(self.publicKeyName))";
        only_if(field, is_allowed, "opens nothing by itself; set allow to true, or remove it")
    };
    [
        not_both("publicKey", "publicKeyName"),
        if_allowed("sourceSecurityGroupIds"),
        if_allowed("sourceCIDRs"),
        if_allowed("port"),
        only_if("port", "self.port in [22, 3389]", "must be 22 or 3389; open any other with securityGroups.attachIDs"),
    ]
}

pub fn iam() -> Vec<Rule> {
    let message = "is for a role that Drover makes; change the role that you named instead, and remove this";
    let is_made = "!has(self.instanceRoleARN) && !has(self.instanceProfileARN)";
    let addons = "imageBuilder autoScaler externalDNS certManager appMesh appMeshPreview ebs fsx efs \
                  awsLoadBalancerController albIngress xRay cloudWatch";
    let any_addon: Vec<_> = addons.split(' ').map(|addon| is_true(&format!("withAddonPolicies.{addon}"))).collect();
    let fields =
        ["instanceRoleName", "instanceRolePermissionsBoundary", "attachPolicyARNs", "withCNIPolicy", "attachPolicy"];
    let mut rules = Vec::from(fields.map(|field| only_if(field, is_made, message)));
    rules.push(only_if("withAddonPolicies", &format!("{is_made} || !({})", any_addon.join(" || ")), message));
    rules
}

pub fn update_config() -> [Rule; 1] {
    [rule(
        "has(self.maxUnavailable) != has(self.maxUnavailablePercentage)",
        "give either maxUnavailable or maxUnavailablePercentage",
    )]
}

pub fn repair() -> [Rule; 1] {
    [only_if(
        "after",
        &format!("!({}) || duration(self.after) >= duration('30s')", Duration::is_valid("self.after")),
        "must be at least 30s, or a kubelet's restart would cost its node",
    )]
}

pub fn node_repair_config() -> Vec<Rule> {
    let limits = ["maxUnhealthyNodeThreshold", "maxParallelNodesRepaired"];
    let pairs = limits.map(|limit| [format!("{limit}Count"), format!("{limit}Percentage")]);
    let fields = pairs.iter().flatten().map(String::as_str).chain(["nodeRepairConfigOverrides"]);
    let when_enabled = fields.map(|field| only_if(field, &is_true("enabled"), "needs enabled to be true"));
    pairs.iter().map(|[count, percentage]| not_both(count, percentage)).chain(when_enabled).collect()
}

pub(super) fn is_true(field: &str) -> String {
    format!("has(self.{field}) && self.{field}")
}
