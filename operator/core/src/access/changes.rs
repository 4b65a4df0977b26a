//! Who had what: the difference between two ledgers, for the log and for events.

use drover_crds::Reason;

use super::{Claimant, Grant, Ledger, Principal};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub principal: Principal,
    /// The terms, in words. `None` is no grant.
    pub before: Option<String>,
    pub after: Option<String>,
    /// The resource that asked for it, or whose grant has ended. A node role that was kept for others has none.
    pub resource: Option<Claimant>,
}

pub fn between(old: &Ledger, new: &Ledger) -> Vec<Change> {
    let ended = old.grants.keys().filter(|key| !new.grants.contains_key(key));
    let changes = new.grants.keys().chain(ended).filter_map(|key| {
        let (was, is) = (old.grants.get(key), new.grants.get(key));
        if was == is {
            return None;
        }
        let (before, after, grant) = (was.map(terms), is.map(terms), is.or(was)?);
        let is_new = |claimant: &&Claimant| was.is_none_or(|was| !was.claimants.contains(claimant));
        let standing = was.and_then(|was| was.standing.as_ref()).map(|standing| &standing.claimant);
        let asker = grant.claimants.iter().find(is_new).filter(|claimant| Some(*claimant) != standing);
        let resource = asker.or(was.unwrap_or(grant).claimants.first()).cloned();
        (before != after).then(|| Change { principal: grant.principal.clone(), before, after, resource })
    });
    changes.collect()
}

/// An overlay that is over has the standing terms already, which is one change however long that takes to show.
fn terms(grant: &Grant) -> String {
    let is_returning = grant.standing.as_ref().is_some_and(|standing| standing.spec() == grant.spec());
    let until = grant.expires_at.filter(|_| !is_returning).map(|time| format!(" until {time}")).unwrap_or_default();
    match grant.principal {
        Principal::Account(_) => format!("its callers under their own ARNs{until}"),
        Principal::Iam(_) => format!("{}{until}", grant.spec()),
    }
}

impl Change {
    pub fn reason(&self) -> Reason {
        match (&self.before, &self.after) {
            (None, _) => Reason::AccessGranted,
            (_, None) => Reason::AccessRevoked,
            _ => Reason::AccessChanged,
        }
    }

    pub fn message(&self) -> String {
        let [before, after] = [&self.before, &self.after].map(|terms| terms.as_deref().unwrap_or("nothing"));
        let resource = self.resource.as_ref().map(|resource| format!(", by {resource}")).unwrap_or_default();
        format!("{} had {before}, and now has {after}{resource}", self.principal)
    }
}
