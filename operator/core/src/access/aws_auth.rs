//! The aws-auth ConfigMap, read as the authenticator reads it.

use std::collections::BTreeMap;

use drover_crds::Reason;

use super::{Entry, Health, Identity, Key, Principal, Section, SectionName};
use crate::report::Report;

/// A ConfigMap's `data`.
pub type Data = BTreeMap<String, String>;

/// The API server's limit on a ConfigMap's data.
pub(super) const MAX_BYTES: usize = 1 << 20;

pub(super) fn size_of(data: &Data) -> usize {
    data.iter().map(|(key, value)| key.len() + value.len()).sum()
}

#[derive(Clone, Debug)]
pub struct AwsAuth {
    pub roles: Section,
    pub users: Section,
    pub accounts: Section,
    /// The keys of the data that the authenticator ignores.
    pub other_keys: Vec<String>,
    other_bytes: usize,
}

impl AwsAuth {
    pub fn read(data: &Data) -> Self {
        let [roles, users, accounts] =
            SectionName::ALL.map(|name| Section::read(name, data.get(name.as_str()).map(String::as_str)));
        let section_bytes: usize =
            SectionName::ALL.iter().filter_map(|name| data.get(name.as_str())).map(String::len).sum();
        let is_other = |key: &&String| SectionName::ALL.iter().all(|name| name.as_str() != *key);
        let other_keys = data.keys().filter(is_other).cloned().collect();
        Self { roles, users, accounts, other_keys, other_bytes: size_of(data) - section_bytes }
    }

    pub fn sections(&self) -> [&Section; 3] {
        [&self.roles, &self.users, &self.accounts]
    }

    pub fn size(&self) -> usize {
        self.other_bytes + self.sections().into_iter().map(Section::size).sum::<usize>()
    }

    /// The entries that can answer for an ARN: the last in mapRoles, or else the last of each spelling in mapUsers,
    /// among which the authenticator picks at random.
    pub fn answers(&self, key: &Key) -> Vec<&Entry> {
        if let Some((_, entry)) = self.roles.entries_of(key).next_back() {
            return vec![entry];
        }
        let by_spelling: BTreeMap<_, _> =
            self.users.entries_of(key).map(|(_, entry)| (&entry.principal, entry)).collect();
        by_spelling.into_values().collect()
    }

    /// Whether the principal always signs in as exactly this.
    pub fn maps(&self, principal: &Principal, identity: &Identity) -> bool {
        match principal {
            Principal::Account(_) => self.mentions(principal),
            Principal::Iam(arn) => {
                let answers = self.answers(&arn.key());
                !answers.is_empty() && answers.iter().all(|entry| entry.identity.means(identity))
            }
        }
    }

    pub fn mentions(&self, principal: &Principal) -> bool {
        let key = principal.key();
        self.sections().iter().any(|section| section.entries_of(&key).next().is_some())
    }

    /// The identity that a role's kubelets get, if they can work as it.
    pub fn node_identity(&self, role: &Key) -> Option<&Identity> {
        self.answers(role).first().map(|entry| &entry.identity).filter(|identity| identity.is_ec2_node())
    }

    /// Makes this the principal's identity. Does nothing if it already is.
    pub fn assign(&mut self, principal: &Principal, identity: &Identity) {
        if !self.maps(principal, identity) {
            self.revoke(principal);
            let name = self.section_for(principal).name();
            self.section_mut(name).append(&principal.to_string(), identity);
        }
    }

    /// Removes every duplicate, so that no older, stronger entry is uncovered. Kubelets' entries are never a person's.
    pub fn revoke(&mut self, principal: &Principal) {
        self.revoke_where(principal, |_| true);
    }

    pub(super) fn revoke_where(&mut self, principal: &Principal, is_meant: impl Fn(&Identity) -> bool) {
        // An entry left in broken text would come back, unrecorded, when someone fixes that.
        self.section_mut(self.section_for(principal).name()).replace_if_broken();
        self.remove_person(&principal.key(), is_meant);
    }

    pub(super) fn has_person(&self, key: &Key) -> bool {
        self.sections().iter().any(|section| section.entries_of(key).any(|(_, entry)| !entry.identity.is_any_node()))
    }

    pub(super) fn has_broken_section(&self) -> bool {
        self.sections().iter().any(|section| section.is_broken() && !section.is_edited())
    }

    pub(super) fn remove_person(&mut self, key: &Key, is_meant: impl Fn(&Identity) -> bool) {
        for name in SectionName::ALL {
            let section = self.section_mut(name);
            let owned = section.entries_of(key).filter(|(_, it)| !it.identity.is_any_node() && is_meant(&it.identity));
            for position in owned.map(|(position, _)| position).collect::<Vec<_>>() {
                section.remove(position);
            }
        }
    }

    /// Where a new entry takes effect: mapRoles is searched first, even for a user.
    pub fn section_for(&self, principal: &Principal) -> &Section {
        match principal {
            Principal::Account(_) => &self.accounts,
            Principal::Iam(arn) => {
                let has_node_entry = self.roles.entries_of(&arn.key()).any(|(_, entry)| entry.identity.is_any_node());
                if arn.is_role() || has_node_entry { &self.roles } else { &self.users }
            }
        }
    }

    pub(super) fn section_mut(&mut self, name: SectionName) -> &mut Section {
        match name {
            SectionName::Roles => &mut self.roles,
            SectionName::Users => &mut self.users,
            SectionName::Accounts => &mut self.accounts,
        }
    }

    /// The new text of each edited section.
    pub fn edits(&self) -> Result<Data, Report> {
        let edited = self.sections().into_iter().filter(|section| section.is_edited());
        edited
            .map(|section| match (section.health(), section.render()) {
                (Health::PastLimit(why), _) => Err(untouchable(section, why)),
                (_, None) => Err(untouchable(section, "rewriting it would change its meaning")),
                (_, Some(text)) => Ok((section.name().to_string(), text)),
            })
            .collect()
    }
}

pub(super) fn untouchable(section: &Section, why: &str) -> Report {
    let message =
        format!("Drover changes no grant because of {} in aws-auth: {why}; simplify it by hand", section.name());
    Report::stalled(Reason::AwsAuthUnparsable, message)
}
