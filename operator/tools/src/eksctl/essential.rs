//! The fields that a group is never converted without. Drover's default in their place would expose the nodes, or
//! make other nodes than were asked for.

use drover_crds::validation::{Path, Step};
use serde_json::Value;

/// Only `true` protects, so `false` may go.
const SWITCHES: [&str; 5] =
    ["additionalVolumes.volumeEncrypted", "disableIMDSv1", "disablePodIMDS", "privateNetworking", "volumeEncrypted"];

/// With all that they hold. `ssh` as a whole may go, since that opens nothing.
const FIELDS: [&str; 18] = [
    "additionalVolumes.volumeKmsKeyID",
    "ami",
    "amiFamily",
    "availabilityZones",
    "iam.instanceProfileARN",
    "iam.instanceRoleARN",
    "iam.instanceRolePermissionsBoundary",
    "iam.withCNIPolicy",
    "launchTemplate",
    "overrideBootstrapCommand",
    "preBootstrapCommands",
    "securityGroups",
    "ssh.allow",
    "ssh.sourceCIDRs",
    "ssh.sourceSecurityGroupIds",
    "subnets",
    "taints",
    "volumeKmsKeyID",
];

pub fn is_essential(resource: &Value, path: &Path) -> bool {
    let (mut value, mut keys) = (resource, Vec::new());
    for step in &path.0 {
        match step {
            Step::Key(key) => {
                value = &value[key];
                keys.push(key.as_str());
            }
            Step::Index(index) => value = &value[*index],
        }
    }
    let is_within = |field: &&str| keys.starts_with(&["spec"].into_iter().chain(field.split('.')).collect::<Vec<_>>());
    FIELDS.iter().any(is_within) || *value != false && SWITCHES.iter().any(is_within)
}
