//! Who a caller is to a cluster, by its mode, its access entries and its aws-auth.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::Mappings;
use crate::aws::eks::Cluster;
use crate::aws::{Cloud, arn};
use crate::identity::{Identity, Session};
use crate::{AccessEntry, AuthMode};

/// What the authenticator makes of a caller that it admits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub identity: Identity,
    /// The namespaces of each access policy, by its name. An empty list means the whole cluster.
    pub policies: BTreeMap<String, Vec<String>>,
    /// An access entry decided, and not aws-auth.
    pub by_entry: bool,
}

impl Grant {
    /// With templates left as they are written. `entry` is the caller's own.
    pub(crate) fn of(mode: AuthMode, entry: Option<&AccessEntry>, aws_auth: &Mappings, caller: &str) -> Option<Self> {
        if let Some(entry) = entry.filter(|_| mode.reads_access_entries()) {
            return Some(Self { identity: entry.identity(), policies: entry.policies.clone(), by_entry: true });
        }
        aws_auth.identity_of(&arn::canonical(caller)).filter(|_| mode.reads_aws_auth()).map(Self::plain)
    }

    fn plain(identity: Identity) -> Self {
        Self { identity, policies: BTreeMap::new(), by_entry: false }
    }

    /// Templates are filled in for a session, or given the key that signed the token.
    fn expand(self, caller_arn: &str, access_key_id: Option<&str>, dns_name: Option<String>) -> Option<Self> {
        let name = arn::session_name(caller_arn);
        if name.is_none() && access_key_id.is_none() {
            return Some(self);
        }
        let (name, access_key_id) = (name.unwrap_or_default(), access_key_id.unwrap_or_default());
        let session = Session { account: arn::account(caller_arn), name, access_key_id, dns_name };
        Some(Self { identity: self.identity.expand(&session)?, ..self })
    }
}

/// The authenticator without a cluster, for property tests. It knows no creator.
#[derive(Clone, Debug, Default)]
pub struct Authenticator {
    pub mode: AuthMode,
    /// The data of aws-auth.
    pub aws_auth: BTreeMap<String, String>,
    pub entries: Vec<AccessEntry>,
    /// The private DNS name of each instance, by its id.
    pub instances: BTreeMap<String, String>,
}

impl Authenticator {
    /// What this caller gets, or `None` if it is refused.
    ///
    /// For a session (`arn:aws:sts::…:assumed-role/ROLE/SESSION`) or a user templates are filled in,
    /// `{{AccessKeyID}}` with nothing. For a role they stay as they are written.
    pub fn grant_of(&self, caller_arn: &str) -> Option<Grant> {
        let is_its = |entry: &&AccessEntry| !entry.is_stale && arn::key(&entry.principal_arn) == arn::key(caller_arn);
        let dns_name = arn::session_name(caller_arn).and_then(|id| self.instances.get(id)).cloned();
        let grant =
            Grant::of(self.mode, self.entries.iter().find(is_its), &Mappings::parse(&self.aws_auth), caller_arn);
        grant?.expand(caller_arn, (!caller_arn.contains(":role/")).then_some(""), dns_name)
    }
}

/// What a caller gets from a cluster now.
pub fn grant_of(
    cloud: &Cloud,
    cluster: &Cluster,
    aws_auth: &Mappings,
    caller_arn: &str,
    access_key_id: Option<&str>,
) -> Option<Grant> {
    let (mode, now) = (cluster.auth_mode(), Timestamp::now());
    let grant = Grant::of(mode, cluster.access.lock().in_effect(caller_arn, now), aws_auth, caller_arn);
    // The creator's hidden grant becomes an entry at the first switch. Until then it is unconfirmed whether aws-auth
    // can shadow it: so here it can.
    let is_hidden = mode == AuthMode::ConfigMap && caller_arn == cluster.scope.creator();
    let hidden = || is_hidden.then(|| Grant::plain(Identity::new("kubernetes-admin", &["system:masters"])));
    let instance = arn::session_name(caller_arn).and_then(|id| cloud.instances.get(id));
    let dns_name = instance.filter(|instance| instance.scope == cluster.scope).map(|it| it.dns_name.clone());
    let is_its = |guest: &&AccessEntry| arn::key(&guest.principal_arn) == arn::key(caller_arn);
    let as_guest = || cluster.guests.lock().iter().find(is_its).map(|guest| Grant::plain(guest.identity()));
    grant.or_else(hidden).or_else(as_guest)?.expand(caller_arn, access_key_id, dns_name)
}
