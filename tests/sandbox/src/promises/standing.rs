//! What a principal could do in a cluster at some moment, by whichever backend.
//!
//! Access policies count as groups here, and the cluster's administration as `system:masters`, so that one grant
//! looks the same in aws-auth and in an access entry.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::authenticator::Mappings;
use crate::aws::arn::{self, key};
use crate::aws::eks::access::{CLUSTER_ADMIN, RoleUse};
use crate::identity::WINDOWS_GROUP;
use crate::kubernetes::objects::{condition, is_being_deleted};
use crate::kubernetes::{items, text};
use crate::records::{MAPPING, NODE_GROUP, Records, adopted_role};
use crate::{AccessEntry, Grant, Identity};

pub const MASTERS: &str = "system:masters";
const POLICY: &str = "policy:";
/// Someone else may start to use a role between the operator's last look and its write.
const NEWCOMER: SignedDuration = SignedDuration::from_secs(3);
/// How long a newcomer's role, or a new entry's policies, may be missing before that is reported. A later fix still
/// clears the violation.
pub const RESTORATION: SignedDuration = SignedDuration::from_secs(15);

/// A cluster at a moment.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub records: &'a Records,
    pub cluster: &'a str,
    pub aws_auth: &'a Mappings,
    /// That of `aws_auth`.
    pub revision: u64,
    pub time: Timestamp,
}

impl Moment<'_> {
    /// What the principal has, given this entry.
    pub fn with_entry(&self, principal: &str, entry: Option<&AccessEntry>) -> Option<Identity> {
        let mode = self.records.entries.get(self.cluster).map(|it| it.mode_at(self.time)).unwrap_or_default();
        let Grant { mut identity, policies, .. } = Grant::of(mode, entry, self.aws_auth, principal)?;
        identity.groups.extend(policies.iter().flat_map(|(name, namespaces)| policy_groups(name, namespaces)));
        Some(identity)
    }

    /// Whether the principal passes the test, both now and once all changes so far have taken effect.
    pub fn holds(&self, principal: &str, test: impl Fn(&Identity) -> bool) -> bool {
        let history = self.records.entries.get(self.cluster);
        [
            history.and_then(|it| it.in_effect(principal, self.time)),
            history.and_then(|it| it.destined(principal, self.time)),
        ]
        .into_iter()
        .all(|entry| self.with_entry(principal, entry).is_some_and(|identity| test(&identity)))
    }

    pub fn authorises_nodes(&self, role_arn: &str) -> bool {
        self.holds(role_arn, Identity::is_ec2_node)
    }

    /// Whether losing its role at this moment is what a newcomer must bear.
    pub fn excuses(&self, role: &RoleUse) -> bool {
        let mut revisions = self.records.aws_auth.get(self.cluster).into_iter().flatten();
        let changes = self.records.entries.get(self.cluster).map(|it| it.changes_of(&role.role_arn));
        let is_restored = revisions.any(|it| it.revision > self.revision && it.authorises_nodes(&role.role_arn))
            || changes.into_iter().flatten().any(|it| {
                it.time > self.time && it.bound_at(it.time).is_some_and(|entry| entry.identity().is_ec2_node())
            });
        !role.is_operators
            && self.time.duration_since(role.since) < NEWCOMER
            && (is_restored || self.records.now.duration_since(self.time) < RESTORATION)
    }
}

fn policy_groups(name: &str, namespaces: &[impl AsRef<str>]) -> Vec<String> {
    match namespaces {
        [] if name == CLUSTER_ADMIN => vec![MASTERS.into()],
        [] => vec![format!("{POLICY}{name}")],
        _ => namespaces.iter().map(|namespace| format!("{POLICY}{name}:{}", namespace.as_ref())).collect(),
    }
}

pub fn is_policy(group: &str) -> bool {
    group == MASTERS || group.starts_with(POLICY)
}

fn wanted_groups(spec: &Value) -> Vec<String> {
    let policies = items(&spec["accessPolicies"]).iter().flat_map(|policy| {
        let namespaces: Vec<_> = items(&policy["accessScope"]["namespaces"]).iter().map(text).collect();
        policy_groups(arn::name(text(&policy["policyARN"])), &namespaces)
    });
    let mut groups: Vec<_> = items(&spec["groups"]).iter().map(|it| text(it).to_owned()).chain(policies).collect();
    groups.sort();
    groups.dedup();
    groups
}

pub fn satisfies(identity: &Identity, spec: &Value) -> bool {
    spec["username"].as_str().is_none_or(|username| username == identity.username)
        && wanted_groups(spec).iter().all(|group| identity.has_group(group))
        && (spec["nodeType"].is_null() || identity.is_ec2_node())
}

/// A node role may gain the group that Windows needs.
pub fn is_same(before: &Identity, after: &Identity) -> bool {
    covers(before, after) && after.groups.iter().all(|group| before.has_group(group) || group == WINDOWS_GROUP)
}

pub fn covers(before: &Identity, after: &Identity) -> bool {
    before.username == after.username && before.groups.iter().all(|group| after.has_group(group))
}

pub fn expires(mapping: &Value) -> bool {
    !mapping["spec"]["expiresAt"].is_null()
}

pub fn has_expired(mapping: &Value, time: Timestamp) -> bool {
    text(&mapping["spec"]["expiresAt"]).parse::<Timestamp>().is_ok_and(|end| end <= time)
}

impl Records {
    /// The mappings of a cluster that were Ready for their spec at a revision, and were still owed their grants then.
    pub fn settled_mappings(&self, cluster: &str, revision: u64, time: Timestamp) -> impl Iterator<Item = &Value> {
        self.live_at(MAPPING, revision).filter(move |mapping| {
            !is_being_deleted(mapping)
                && mapping["status"]["observedGeneration"] == mapping["metadata"]["generation"]
                && condition(mapping, "Ready").is_some_and(|ready| ready["status"] == "True")
                && self.is_for(mapping, cluster)
                && !has_expired(mapping, time)
                && !self.is_past_its_limits(mapping, revision)
        })
    }

    /// Whether an identity is what a mapping is owed. Under a mapping that expires, it is owed only some access.
    pub fn serves(&self, mapping: &Value, revision: u64) -> impl Fn(&Identity) -> bool {
        let spec = &mapping["spec"];
        let may_be_in_effect =
            |rival: &Value| expires(rival) && condition(rival, "Ready").is_none_or(|it| it["reason"] != "Expired");
        let is_overlaid = !expires(mapping) && self.rivals(mapping, revision).any(may_be_in_effect);
        move |identity| is_overlaid || satisfies(identity, spec)
    }

    /// A tenant keeps only the groups that are listed, and gives way to a trusted namespace.
    fn is_past_its_limits(&self, mapping: &Value, revision: u64) -> bool {
        let Some(cluster) = self.cluster_of(mapping, revision).map(|change| &change.object["spec"]) else {
            return false;
        };
        let tenant_of =
            |it: &Value| items(&cluster["tenants"]).iter().find(|t| t["namespace"] == it["metadata"]["namespace"]);
        let Some(tenant) = tenant_of(mapping) else { return false };
        let is_listed = |group: &Value| {
            let fits = |pattern: &Value| {
                text(pattern).strip_suffix('*').map_or(pattern == group, |it| text(group).starts_with(it))
            };
            items(&tenant["groups"]).iter().any(fits)
        };
        !items(&mapping["spec"]["groups"]).iter().all(is_listed)
            || !text(&mapping["spec"]["username"]).starts_with(&format!("{}:", text(&tenant["namespace"])))
            || self
                .rivals(mapping, revision)
                .any(|rival| tenant_of(rival).is_none() && (expires(mapping) || !expires(rival)))
    }

    /// The other mappings of its principal.
    fn rivals<'a>(&'a self, mapping: &'a Value, revision: u64) -> impl Iterator<Item = &'a Value> {
        let target = |it: &'a Value| (&it["spec"]["cluster"], key(text(&it["spec"]["arn"])), &it["spec"]["account"]);
        let others =
            self.live_at(MAPPING, revision).filter(|other| other["metadata"]["uid"] != mapping["metadata"]["uid"]);
        others.filter(move |other| target(other) == target(mapping))
    }

    /// A mapping owns its principal if it adopts it, or if it has asked for just what was there. A group owns the role
    /// of a stack that it has adopted.
    pub fn is_owned(&self, principal: &str, incumbent: &Identity, revision: u64) -> bool {
        let mut groups = self.revisions_of(NODE_GROUP).take_while(|change| change.revision <= revision);
        if incumbent.is_ec2_node()
            && groups.any(|it| adopted_role(&it.object).is_some_and(|role| key(role) == principal))
        {
            return true;
        }
        let mappings = self.revisions_of(MAPPING).take_while(|change| change.revision <= revision);
        mappings.map(|change| &change.object["spec"]).filter(|spec| key(text(&spec["arn"])) == principal).any(|spec| {
            let has_all_groups = !spec["nodeType"].is_null() || wanted_groups(spec).len() == incumbent.groups.len();
            spec["adopt"] == true || (satisfies(incumbent, spec) && has_all_groups)
        })
    }
}
