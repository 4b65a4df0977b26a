//! Drover's own way into a cluster. Only what is exactly as `drover bootstrap` makes it is removed.

use std::collections::{BTreeMap, BTreeSet};

use drover_core::access::entries::{EntrySpec, EntryType, EntryWrite};
use drover_core::access::overview::Overview;
use drover_core::access::{Data, Entry, Identity, Key};
use drover_core::report::Report;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Unmapping {
    /// The new text of aws-auth's sections. It goes first, so that deleting an access entry uncovers nothing.
    pub edits: Data,
    /// Who those edits unmap.
    pub unmapped: Vec<Key>,
    pub entry_deletions: BTreeMap<Key, EntryWrite>,
    /// Those in the operator's group who stay, and why.
    pub kept: Vec<(Key, &'static str)>,
}

/// `bootstrapped` is the identity that `drover bootstrap` gives. `administrator` is who is leaving, and stays able to
/// administer the cluster.
pub fn unmap(overview: &Overview, bootstrapped: &Identity, administrator: Option<&Key>) -> Result<Unmapping, Report> {
    let mut aws_auth = overview.aws_auth.clone();
    let mut unmapping = Unmapping::default();
    for key in members(overview, bootstrapped) {
        let mapped =
            || [&overview.aws_auth.roles, &overview.aws_auth.users].into_iter().flat_map(|it| it.entries_of(&key));
        let entry = overview.observations.get(&key).and_then(|observation| observation.entry.as_ref());
        let is_as_mapped = |entry: &Entry| entry.identity.means(bootstrapped) && !entry.has_other_fields;
        let is_as_made = |spec: &EntrySpec| {
            spec.type_ == EntryType::Standard && spec.identity.means(bootstrapped) && spec.policies.is_empty()
        };
        if Some(&key) == administrator {
            unmapping.kept.push((key, "you are signed in as it"));
        } else if overview.ledger.grants.contains_key(&key) {
            unmapping.kept.push((key, "an IdentityMapping granted it"));
        } else if !mapped().all(|(_, it)| is_as_mapped(it)) || entry.is_some_and(|it| !is_as_made(&it.spec)) {
            unmapping.kept.push((key, "it is not as `drover bootstrap` makes it, so something else may rely on it"));
        } else {
            for section in [&mut aws_auth.roles, &mut aws_auth.users] {
                for position in section.entries_of(&key).map(|(position, _)| position).collect::<Vec<_>>() {
                    section.remove(position);
                }
            }
            unmapping.unmapped.extend(mapped().next().map(|_| key.clone()));
            unmapping.entry_deletions.extend(entry.map(|entry| (key.clone(), EntryWrite::deleting(entry))));
        }
    }
    Ok(Unmapping { edits: aws_auth.edits()?, ..unmapping })
}

/// Whoever either backend puts in the operator's group.
fn members(overview: &Overview, bootstrapped: &Identity) -> BTreeSet<Key> {
    let is_member = |identity: &Identity| bootstrapped.groups.iter().any(|group| identity.groups.contains(group));
    let mapped = overview.aws_auth.roles.entries().chain(overview.aws_auth.users.entries());
    let mapped = mapped.filter(|entry| is_member(&entry.identity)).map(|entry| Key::of(&entry.principal));
    let entries =
        overview.observations.iter().filter_map(|(key, observation)| Some((key, observation.entry.as_ref()?)));
    mapped.chain(entries.filter(|(_, entry)| is_member(&entry.spec.identity)).map(|(key, _)| key.clone())).collect()
}
