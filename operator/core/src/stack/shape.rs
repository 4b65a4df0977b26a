//! What in a spec needs new nodes. Users' stack names are hashes of this, so a test pins it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use drover_crds::{AmiFamily, GroupOptions, NodeGroupSpec, SecurityGroups, Ssh};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::text::{digest, short_hash};

const VERSION: &str = "version";
const RELEASE: &str = "releaseVersion";
const RESTART: &str = "restartedAt";
const AUTHORITY: &str = "certificateAuthority";

/// The fields that are stored as they are. The rest, which may be long or hold users' commands, are stored as digests.
const READABLE: [&str; 10] = [
    "type",
    "instanceType",
    "amiFamily",
    "iam.instanceRoleARN",
    "iam.instanceProfileARN",
    "subnets",
    "privateNetworking",
    "volumeSize",
    VERSION,
    RELEASE,
];
/// Besides the group's options. Of `iam`, only what names the role needs new nodes.
const NOT_OF_NODES: [&str; 16] = [
    "cluster",
    "name",
    "minSize",
    "maxSize",
    "desiredCapacity",
    "labels",
    "taints",
    "iam",
    "adopt",
    "rollout",
    "drain",
    "repair",
    "maxNodeAge",
    "maintenanceWindows",
    "deletionPolicy",
    "suspend",
];
/// The fields that choose the subnets.
const NETWORK: [&str; 5] = ["subnets", "privateNetworking", "availabilityZones", "efaEnabled", "placement"];

/// The spec's fields that need new nodes. Defaults are left out, so that neither writing one out nor a later release's
/// new field changes a hash. Nothing resolved or rendered is in it, so a new image replaces no node.
///
/// Tags are in it because names of version 1 have them. `Facts::differences` knows which differences need no new nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape(BTreeMap<String, Value>);

impl Shape {
    pub fn of(spec: &NodeGroupSpec) -> Self {
        static DEFAULTS: LazyLock<BTreeMap<String, Value>> = LazyLock::new(|| fields(&NodeGroupSpec::default()));
        let set = fields(spec).into_iter().filter(|(name, value)| DEFAULTS.get(name) != Some(value));
        let stored = set.map(|(name, value)| {
            let value = if READABLE.contains(&name.as_str()) { value } else { digest(value).into() };
            (name, value)
        });
        Self(stored.collect())
    }

    /// What is hashed into the revision's name.
    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(field, value)| format!("{field}={value}"))
    }

    pub fn family(&self) -> AmiFamily {
        self.0.get("amiFamily").and_then(|name| AmiFamily::deserialize(name).ok()).unwrap_or_default()
    }

    pub fn with_restart(mut self, token: Option<&str>) -> Self {
        self.0.extend(token.map(|token| (RESTART.into(), short_hash(token).into())));
        self
    }

    /// Following `Latest` is the standing request for a new revision with each release, so the release names it.
    pub fn with_release(mut self, release: &str) -> Self {
        self.0.insert(RELEASE.into(), release.into());
        self
    }

    /// While a cluster has several certificate authorities, the newest names the revisions that trust it.
    pub fn with_authority(mut self, id: &str) -> Self {
        self.0.insert(AUTHORITY.into(), id.into());
        self
    }

    pub fn has_authority(&self, id: &str) -> bool {
        self.0.get(AUTHORITY).is_some_and(|stored| stored == id)
    }

    pub fn has_restart(&self, token: &str) -> bool {
        self.0.get(RESTART).is_some_and(|stored| *stored == short_hash(token))
    }

    /// Under `Latest` a shape holds the release of its day, so any will do.
    pub fn has_pins_of(&self, spec: &NodeGroupSpec) -> bool {
        let pin = |field| self.0.get(field).and_then(Value::as_str);
        pin(VERSION) == spec.version.as_deref()
            && (spec.follows_releases() || pin(RELEASE) == spec.release_version.as_deref())
    }

    /// Whether the field has another value than its default.
    pub fn sets(&self, field: &str) -> bool {
        self.0.contains_key(field)
    }

    /// Whether the field, which is one that is stored as a digest, has this value. Null stands for its default.
    pub fn has(&self, field: &str, value: Value) -> bool {
        match self.0.get(field) {
            Some(stored) => *stored == digest(value),
            None => value.is_null(),
        }
    }

    /// Only the fields that choose the subnets.
    pub fn into_network(mut self) -> Self {
        self.0.retain(|field, _| NETWORK.contains(&field.as_str()));
        self
    }

    pub fn has_network_of(&self, other: &Self) -> bool {
        NETWORK.iter().all(|field| self.0.get(*field) == other.0.get(*field))
    }

    /// The fields that differ, but for pins, which are to be compared with what the nodes run.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let fields: BTreeSet<_> = self.0.keys().chain(other.0.keys()).map(String::as_str).collect();
        let fields = fields.into_iter().filter(|field| ![VERSION, RELEASE, RESTART, AUTHORITY].contains(field));
        fields.filter(|field| self.0.get(*field) != other.0.get(*field)).map(|field| format!("spec.{field}")).collect()
    }
}

/// Every field but those that are known to change in place, each in the one spelling of its meaning.
fn fields(spec: &NodeGroupSpec) -> BTreeMap<String, Value> {
    let mut plain = spec.clone();
    plain.options = GroupOptions::default();
    plain.instance_type.take_if(|name| ["mixed", NodeGroupSpec::DEFAULT_INSTANCE_TYPE].contains(&name.as_str()));
    plain.ami_family = Some(spec.family());
    plain.ami = spec.custom_ami().map(String::from);
    plain.subnets = sorted(&spec.subnets);
    plain.availability_zones = sorted(&spec.availability_zones);
    plain.volume = spec.volume.with_defaults();
    for additional in &mut plain.additional_volumes {
        additional.volume = additional.with_defaults();
    }
    let (instance, boot) = (&mut plain.instance, &mut plain.boot);
    instance.disable_imdsv1.take_if(|disabled| *disabled);
    instance.disable_pod_imds.take_if(|disabled| !*disabled);
    instance.ssh = spec.allowed_ssh().map(|ssh| Ssh {
        allow: Some(true),
        enable_ssm: false,
        source_cidrs: Vec::new(),
        port: None,
        ..ssh.clone()
    });
    instance.security_groups = instance.security_groups.take().map(|groups| SecurityGroups {
        attach_ids: sorted(&groups.attach_ids),
        with_shared: groups.with_shared.filter(|shared| !shared),
        with_local: groups.with_local.filter(|local| !local && groups.with_shared == Some(false)),
    });
    boot.max_pods_per_node.take_if(|pods| *pods == 0);
    boot.container_runtime = None;

    let Value::Object(all) = json!(plain) else { unreachable!("a spec is an object") };
    let ssh = spec.allowed_ssh().cloned().unwrap_or_default();
    let nested = [
        ("iam.instanceRoleARN", json!(spec.role_arn())),
        ("iam.instanceProfileARN", json!(spec.profile_arn())),
        ("iam.instanceRoleName", json!(spec.role_name())),
        ("ssh.sourceCIDRs", json!((!ssh.source_cidrs.is_empty()).then(|| sorted(&ssh.source_cidrs)))),
        ("ssh.port", json!(ssh.port)),
    ];
    let nested = nested.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.into(), value));
    let of_nodes = all.into_iter().filter(|(name, value)| !NOT_OF_NODES.contains(&&**name) && *value != json!({}));
    of_nodes.chain(nested).collect()
}

fn sorted(items: &[String]) -> Vec<String> {
    BTreeSet::from_iter(items).into_iter().cloned().collect()
}
