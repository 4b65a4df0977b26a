//! The class of every field of a spec. A test holds these lists to the API.

use drover_crds::Tenant;
use serde_json::Value;

use self::Class::{Allowed, Limited, Only, Refused};
use super::refusal;
use crate::report::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It bears only on the tenant's own nodes or people.
    Allowed,
    /// Its value is held to the tenant's entry.
    Limited,
    /// It may be left out, or be this.
    Only(bool),
    /// With all that is in it.
    Refused,
}

/// By path under `spec`, without the indices of lists.
type Fields = &'static [(&'static str, Class)];

pub const MAPPING_FIELDS: Fields = &[
    ("cluster", Allowed),
    ("expiresAt", Allowed),
    ("deletionPolicy", Allowed),
    ("suspend", Allowed),
    ("arn", Limited),
    ("permissionSet", Limited),
    ("username", Limited),
    ("groups", Limited),
    ("account", Refused),
    ("accessPolicies", Refused),
    ("nodeType", Refused),
    ("adopt", Refused),
];

pub const GROUP_FIELDS: Fields = &[
    ("cluster", Allowed),
    ("type", Allowed),
    ("name", Allowed),
    ("amiFamily", Allowed),
    ("version", Allowed),
    ("availabilityZones", Allowed),
    ("spot", Allowed),
    ("deletionPolicy", Allowed),
    ("suspend", Allowed),
    ("instancesDistribution.maxPrice", Allowed),
    ("instancesDistribution.onDemandBaseCapacity", Allowed),
    ("instancesDistribution.onDemandPercentageAboveBaseCapacity", Allowed),
    ("instancesDistribution.spotInstancePools", Allowed),
    ("instancesDistribution.spotAllocationStrategy", Allowed),
    ("instancesDistribution.capacityRebalance", Allowed),
    ("volumeSize", Allowed),
    ("volumeType", Allowed),
    ("volumeName", Allowed),
    ("volumeIOPS", Allowed),
    ("volumeThroughput", Allowed),
    ("additionalVolumes.volumeSize", Allowed),
    ("additionalVolumes.volumeType", Allowed),
    ("additionalVolumes.volumeName", Allowed),
    ("additionalVolumes.volumeIOPS", Allowed),
    ("additionalVolumes.volumeThroughput", Allowed),
    ("ebsOptimized", Allowed),
    ("cpuCredits", Allowed),
    ("enableDetailedMonitoring", Allowed),
    ("enclaveEnabled", Allowed),
    ("maxPodsPerNode", Allowed),
    ("containerRuntime", Allowed),
    ("iam.instanceRolePermissionsBoundary", Allowed),
    ("iam.withCNIPolicy", Allowed),
    ("updateConfig.maxUnavailable", Allowed),
    ("updateConfig.maxUnavailablePercentage", Allowed),
    ("asgMetricsCollection.granularity", Allowed),
    ("asgMetricsCollection.metrics", Allowed),
    ("rollout.maxUnavailable", Allowed),
    ("rollout.joinTimeout", Allowed),
    ("rollout.canary.nodes", Allowed),
    ("rollout.canary.soak", Allowed),
    ("rollout.canary.approve", Allowed),
    ("rollout.onRegression", Allowed),
    ("rollout.after", Allowed),
    ("rollout.paused", Allowed),
    ("drain.timeout", Allowed),
    ("drain.onTimeout", Allowed),
    ("drain.loadBalancerDelay", Allowed),
    ("drain.rescheduleTimeout", Allowed),
    ("drain.allowStranding", Allowed),
    ("repair.after", Allowed),
    ("repair.maxUnhealthy", Allowed),
    ("maxNodeAge", Allowed),
    ("instanceType", Limited),
    ("instanceTypes", Limited),
    ("instancesDistribution.instanceTypes", Limited),
    ("minSize", Limited),
    ("maxSize", Limited),
    ("desiredCapacity", Limited),
    ("rollout.maxSurge", Limited),
    ("ami", Limited),
    ("releaseVersion", Limited),
    ("labels", Limited),
    ("tags", Limited),
    ("taints.key", Limited),
    ("taints.value", Limited),
    ("taints.effect", Limited),
    ("iam.instanceRoleARN", Limited),
    ("iam.instanceProfileARN", Limited),
    ("privateNetworking", Only(true)),
    ("volumeEncrypted", Only(true)),
    ("additionalVolumes.volumeEncrypted", Only(true)),
    ("disableIMDSv1", Only(true)),
    ("disablePodIMDS", Only(true)),
    ("propagateASGTags", Only(true)),
    ("ssh.allow", Only(false)),
    ("adopt", Refused),
    ("launchTemplate", Refused),
    ("instanceSelector", Refused),
    ("capacityReservation", Refused),
    ("instanceMarketOptions", Refused),
    ("placement", Refused),
    ("efaEnabled", Refused),
    ("subnets", Refused),
    ("securityGroups", Refused),
    ("outpostARN", Refused),
    ("localZones", Refused),
    ("targetGroupARNs", Refused),
    ("classicLoadBalancerNames", Refused),
    ("iam.instanceRoleName", Refused),
    ("iam.attachPolicyARNs", Refused),
    ("iam.attachPolicy", Refused),
    ("iam.withAddonPolicies", Refused),
    ("ssh.publicKeyName", Refused),
    ("ssh.publicKey", Refused),
    ("ssh.publicKeyPath", Refused),
    ("ssh.sourceSecurityGroupIds", Refused),
    ("ssh.sourceCIDRs", Refused),
    ("ssh.port", Refused),
    ("ssh.enableSsm", Refused),
    ("preBootstrapCommands", Refused),
    ("overrideBootstrapCommand", Refused),
    ("kubeletExtraConfig", Refused),
    ("bottlerocket", Refused),
    ("clusterDNS", Refused),
    ("volumeKmsKeyID", Refused),
    ("additionalVolumes.volumeKmsKeyID", Refused),
    ("additionalVolumes.snapshotID", Refused),
    ("instanceName", Refused),
    ("instancePrefix", Refused),
    ("maintenanceWindows", Refused),
    ("maxInstanceLifetime", Refused),
    ("asgSuspendProcesses", Refused),
    ("nodeRepairConfig", Refused),
];

/// Refuses the first field under `path` that a tenant may not set so. The limited ones are the caller's to check.
pub(super) fn check(tenant: &Tenant, fields: Fields, path: &str, value: &Value) -> Result<(), Report> {
    let refuse = |problem: &str| Err(refusal(tenant, &format!("spec.{path}"), problem));
    let class = fields.iter().find(|(field, _)| *field == path).map(|(_, class)| *class);
    match (class, value) {
        (Some(Allowed | Limited), _) => Ok(()),
        (Some(Only(wanted)), _) if *value == wanted => Ok(()),
        (Some(Only(wanted)), _) => refuse(&format!("must be {wanted} for a tenant; remove it")),
        (None, Value::Array(items)) => items.iter().try_for_each(|item| check(tenant, fields, path, item)),
        (None, Value::Object(inner)) => inner.iter().try_for_each(|(name, value)| {
            check(tenant, fields, format!("{path}.{name}").trim_start_matches('.'), value)
        }),
        (Some(Refused) | None, _) => refuse("is not allowed for a tenant; remove it"),
    }
}
