//! Drover's record of its grants. It is a ConfigMap in the workload cluster, so it outlives both aws-auth and the
//! management cluster.

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::Reason;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::aws_auth::{MAX_BYTES, size_of};
use super::entries::{Entries, EntryRecord, EntrySpec, Policies};
use super::{Arn, Claim, Claimant, Data, Identity, Key, Principal, SectionName};
use crate::iam::arn::is_account_id;
use crate::report::Report;

const VERSION: &str = "3";
/// Each only adds to the one before: 2 access entries and adopted stacks, and 3 `others`, `remnants`, `operator`,
/// and grants that expire, are adopted or are changing.
const READABLE_VERSIONS: [&str; 3] = ["1", "2", VERSION];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    pub grants: BTreeMap<Key, Grant>,
    /// Kubelets' entries and Drover's own, in order: what is put back if a section is lost.
    pub last_seen: Vec<Seen>,
    /// The people and accounts that others have mapped, who are put back only if the whole ConfigMap is deleted.
    pub others: Vec<Seen>,
    pub remnants: BTreeMap<Key, Remnant>,
    /// Who Drover is, while it has granted to an administrator. `drover plan` must not count it as another.
    pub operator: Option<Arn>,
}

/// Someone whose grant has ended, and who can still sign in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remnant {
    pub principal: Principal,
    pub through: WayIn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WayIn {
    AccessEntry,
    AwsAuth,
    /// Its whole account is in mapAccounts.
    Account,
    /// EKS has not said whether it has an access entry.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Seen {
    /// Or an account's id.
    pub arn: String,
    #[serde(flatten)]
    pub identity: Identity,
    /// The ARN does not tell: a role works in mapUsers, and a user in mapRoles.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_map_users: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "independent facts of a stored format")]
pub struct Grant {
    pub principal: Principal,
    /// What Drover writes for it.
    #[serde(flatten)]
    pub identity: Identity,
    pub claimants: BTreeSet<Claimant>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: Before,
    /// The person's access is older than the mapping, which had `spec.adopt` while it named them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_adopted: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub phase: Phase,
    /// aws-auth may still have the person as an earlier grant of Drover's had them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_changing: bool,
    /// A second spelling to keep: a managed group is reported to degrade without its role's full ARN.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub with_path: Option<Arn>,
    /// Someone else wrote that spelling, so it outlives the grant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path_was_there: bool,
    /// What was using the role when its last claimant left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_for: Option<String>,
    /// Adopted stacks, each of which came with a copy of the node entry that is to go when it does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopted: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub policies: Policies,
    /// The role with its path, which an access entry needs and IAM does not tell for another account's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub full_arn: Option<Arn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<EntryRecord>,
    /// Drover has nothing in aws-auth for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only_entry: bool,
    /// It stays set until the grant has ended, or `standing` is back in effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing: Option<Box<Standing>>,
}

/// The mapping that an expiring grant lies over, and what it gives when that has ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub claimant: Claimant,
    #[serde(flatten)]
    pub identity: Identity,
    #[serde(default, skip_serializing_if = "is_default")]
    pub policies: Policies,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_adopted: bool,
}

impl Standing {
    pub(super) fn spec(&self) -> EntrySpec {
        EntrySpec::as_written(&self.identity, &self.policies)
    }
}

/// Whether the principal was mapped before Drover came, which decides whose the last copy of a node entry is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Before {
    #[default]
    Absent,
    /// It was, and AWS has not yet said for what.
    Unexamined,
    /// It was, for an eksctl or managed group, which takes its copy along when it goes.
    Counted,
    /// It was, for a reason that Drover cannot see, so the last copy stays.
    #[serde(rename = "standing")]
    Preexisting,
}

/// Copies of a node entry look alike, so the count before an edit tells a successor whether the edit landed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Adding {
        copies: usize,
    },
    #[default]
    Granted,
    /// Drover's copy is gaining the Windows group. Only the copies that are like it and lack that are counted.
    Widening {
        copies: usize,
    },
    Removing {
        copies: usize,
    },
    /// Awaiting a second look at AWS, in case something took up the role just as it was dropped.
    Removed,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Seen {
    pub(super) fn section(&self) -> SectionName {
        match self.in_map_users {
            true => SectionName::Users,
            false if is_account_id(&self.arn) => SectionName::Accounts,
            false => SectionName::Roles,
        }
    }
}

impl Grant {
    pub(super) fn new(claim: &Claim, claimant: &Claimant, before: Before) -> Self {
        Self {
            principal: claim.principal.clone(),
            identity: claim.identity.clone(),
            claimants: [claimant.clone()].into(),
            before,
            is_adopted: false,
            phase: Phase::Granted,
            is_changing: false,
            with_path: None,
            path_was_there: false,
            kept_for: None,
            adopted: BTreeSet::new(),
            policies: claim.policies.clone(),
            full_arn: None,
            entry: None,
            only_entry: false,
            expires_at: claim.expires_at,
            standing: None,
        }
    }

    /// What a person has for good: the grant itself, or what that lies over.
    pub(super) fn lasting(&self) -> Option<Standing> {
        if self.expires_at.is_some() || self.is_for_nodes() {
            return self.standing.as_deref().cloned();
        }
        let claimant = self.claimants.first()?.clone();
        let (identity, policies) = (self.identity.clone(), self.policies.clone());
        Some(Standing { claimant, identity, policies, is_adopted: self.is_adopted })
    }

    /// Its claimants, and that of the mapping that it lies over.
    pub fn all_claimants(&self) -> impl Iterator<Item = &Claimant> {
        self.claimants.iter().chain(self.standing.as_ref().map(|standing| &standing.claimant))
    }

    /// Has a node role's copy added to aws-auth.
    pub(super) fn begin_in_aws_auth(&mut self, is_mapped: bool) {
        self.before = if is_mapped { Before::Unexamined } else { Before::Absent };
        // No count is higher, so the copy is taken as still to be added.
        (self.phase, self.only_entry) = (Phase::Adding { copies: usize::MAX }, false);
    }

    pub(super) fn was_mapped_before(&self) -> bool {
        self.before != Before::Absent
    }

    /// Whether a person's access is older than the first mapping of it, in either backend.
    pub(super) fn predates_drover(&self) -> bool {
        self.was_mapped_before() || self.entry.as_ref().is_some_and(|record| record.was_there)
    }

    pub(super) fn spec(&self) -> EntrySpec {
        EntrySpec::as_written(&self.identity, &self.policies)
    }

    pub fn is_for_nodes(&self) -> bool {
        self.identity.is_ec2_node()
    }

    /// How many bytes it takes in the ledger, where a node role is also among the entries last seen.
    pub(super) fn size(&self) -> usize {
        let seen = || Seen { arn: self.principal.to_string(), identity: self.identity.clone(), in_map_users: false };
        to_lines([self]).len() + to_lines(&self.is_for_nodes().then(seen)).len()
    }
}

impl Ledger {
    pub fn read(data: &Data) -> Result<Self, Report> {
        let read = || match data.get("version").map(String::as_str) {
            None if data.is_empty() => Ok(Self::default()),
            Some(version) if READABLE_VERSIONS.contains(&version) => {
                let remnants: Vec<Remnant> = from_any_lines(data, "remnants")?;
                Ok(Self {
                    grants: by_key(from_lines(data, "grants")?)?,
                    last_seen: from_lines(data, "lastSeen")?,
                    others: from_any_lines(data, "others")?,
                    remnants: remnants.into_iter().map(|remnant| (remnant.principal.key(), remnant)).collect(),
                    operator: from_any_lines(data, "operator")?.pop(),
                })
            }
            other => Err(format!("its version is {:?}, and this Drover reads 1 to 3", other.unwrap_or_default())),
        };
        read().map_err(|cause| {
            let message = format!(
                "the ledger, ConfigMap kube-system/drover-ledger, cannot be read: {cause}; upgrade Drover or restore \
                 the ConfigMap, since no access changes until then"
            );
            Report::stalled(Reason::LedgerUnreadable, message)
        })
    }

    /// One JSON object to a line, so that it reads and diffs well.
    pub fn to_data(&self) -> Data {
        let mut data = Data::from([
            ("others".into(), to_lines(&self.others)),
            ("remnants".into(), to_lines(self.remnants.values())),
            ("operator".into(), to_lines(&self.operator)),
        ]);
        data.retain(|_, lines| !lines.is_empty());
        data.extend([
            ("version".into(), VERSION.into()),
            ("grants".into(), to_lines(self.grants.values())),
            ("lastSeen".into(), to_lines(&self.last_seen)),
        ]);
        data
    }

    /// What to store in the place of `stored`. That stays as it is if only its version would change.
    pub fn to_data_over(&self, stored: &Data) -> Data {
        let data = self.to_data();
        let is_content = |(key, _): &(&String, &String)| *key != "version";
        if stored.iter().filter(is_content).eq(data.iter().filter(is_content)) { stored.clone() } else { data }
    }

    /// How many bytes it takes without `others`, which get whatever room is left.
    pub(super) fn size(&self) -> usize {
        let mut data = self.to_data();
        data.remove("others");
        size_of(&data)
    }

    /// Keeps as many of `others`, from the first, as the ConfigMap has room for.
    pub(super) fn fit_others(&mut self) {
        if self.others.is_empty() {
            return;
        }
        let mut size = self.size() + "others".len();
        self.others.retain(|seen| {
            size += to_lines([seen]).len();
            size <= MAX_BYTES
        });
    }

    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.grants.values().filter_map(|grant| grant.expires_at).min()
    }

    /// Whether the grant is made in aws-auth, and cannot be dropped without this claimant's leave.
    pub fn secures(&self, key: &Key, claimant: &Claimant) -> bool {
        let is_made = |grant: &&Grant| grant.phase == Phase::Granted && !grant.only_entry;
        self.grants.get(key).filter(is_made).is_some_and(|grant| grant.claimants.contains(claimant))
    }
}

impl Entries {
    /// A former process may have left a write in flight for any entry that it had not seen into effect.
    pub fn inherit(&mut self, ledger: &Ledger, until: Timestamp) {
        let unfinished = ledger.grants.iter().filter(|(_, grant)| grant.entry.iter().any(|it| !it.is_effective()));
        self.unanswered.extend(unfinished.map(|(key, _)| (key.clone(), until)));
    }
}

/// Of two grants for one principal, neither can be dropped: each may name a claimant that the other lacks.
fn by_key(grants: Vec<Grant>) -> Result<BTreeMap<Key, Grant>, String> {
    let mut all = BTreeMap::new();
    for grant in grants {
        if let Some(first) = all.insert(grant.principal.key(), grant) {
            return Err(format!("grants: it has {} twice", first.principal));
        }
    }
    Ok(all)
}

fn to_lines<'a, T: Serialize + 'a>(items: impl IntoIterator<Item = &'a T>) -> String {
    items.into_iter().map(|item| serde_json::to_string(item).expect("the ledger has only string keys") + "\n").collect()
}

fn from_lines<T: DeserializeOwned>(data: &Data, key: &str) -> Result<Vec<T>, String> {
    let text = data.get(key).ok_or_else(|| format!("it has no key {key}"))?;
    let items = serde_json::Deserializer::from_str(text).into_iter();
    items.collect::<Result<_, _>>().map_err(|error| format!("{key}: {error}"))
}

fn from_any_lines<T: DeserializeOwned>(data: &Data, key: &str) -> Result<Vec<T>, String> {
    if data.contains_key(key) { from_lines(data, key) } else { Ok(Vec::new()) }
}
