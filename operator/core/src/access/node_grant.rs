//! A node role's entries, which Drover shares with eksctl, EKS and whoever else runs nodes.
//!
//! The last duplicate wins, and eksctl counts references by duplicates. So Drover adds one copy of its own, keeps the
//! effective one right, and takes away one copy only.

use drover_crds::NodeType;

use super::ledger::{Before, Phase};
use super::usage::User;
use super::{Entry, Grant, Identity, Key, Section};
use crate::text::some_of;

/// How many entries of one role repairs may lead to.
const MAX_ENTRIES: usize = 3;

/// A grant's two records, either side of the write to aws-auth.
pub struct Outcome {
    pub before_write: Grant,
    /// `None` once it is over.
    pub after_write: Option<Grant>,
    /// Someone had removed or overridden it.
    pub restored: bool,
}

impl Outcome {
    pub fn steady(grant: Grant) -> Self {
        Self { before_write: grant.clone(), after_write: Some(grant), restored: false }
    }

    pub fn changed(before_write: Grant, after_write: Grant) -> Self {
        Self { before_write, after_write: Some(after_write), restored: false }
    }

    pub fn ended(grant: Grant) -> Self {
        Self { before_write: grant, after_write: None, restored: false }
    }
}

pub struct NodeGrant<'a> {
    roles: &'a mut Section,
    grant: Grant,
    key: Key,
}

impl<'a> NodeGrant<'a> {
    /// Takes up a grant, first working out whether an edit that was under way has landed.
    pub fn resume(roles: &'a mut Section, grant: Grant) -> Self {
        let mut this = Self { roles, key: grant.principal.key(), grant };
        let now = this.copies().count();
        this.grant.phase = match this.grant.phase {
            Phase::Adding { copies } if now <= copies => Phase::Adding { copies: now },
            Phase::Removing { copies } if now < copies => Phase::Removed,
            Phase::Removed => Phase::Removed,
            Phase::Widening { copies } if this.copies_like_ours() < copies => {
                this.grant.identity.add_groups_of(&Identity::node(NodeType::Windows));
                Phase::Granted
            }
            Phase::Adding { .. } | Phase::Widening { .. } | Phase::Removing { .. } | Phase::Granted => Phase::Granted,
        };
        this
    }

    /// Keeps the role authorised as at least `needed`.
    pub fn hold(mut self, needed: &Identity) -> Outcome {
        let is_new = self.grant.phase != Phase::Granted;
        let was_effective = self.effective().is_some_and(|effective| effective.covers(needed));
        let widens = !self.grant.identity.covers(needed);
        let mut narrower = None;
        if is_new {
            self.grant.phase = Phase::Adding { copies: self.copies().count() };
            // Our copy comes last, so it must not take the Windows group from someone else's nodes.
            if let Some(effective) = self.effective().cloned() {
                self.grant.identity.add_groups_of(&effective);
            }
            self.append(needed);
        } else if !was_effective && !self.promote(needed) {
            if let Some(own) = self.own_copy() {
                // Until the edit lands the ledger must describe the old copy, or a successor would not know it.
                let phase = Phase::Widening { copies: self.copies_like_ours() };
                narrower = Some(Grant { phase, ..self.grant.clone() });
                self.roles.remove(own);
            } else if !widens {
                self.make_way_for_repair();
            }
            self.append(needed);
        }
        if let Some(arn) = self.grant.with_path.as_ref().map(ToString::to_string)
            && self.roles.entries_of(&Key::of(&arn)).next().is_none()
        {
            self.roles.append(&arn, &self.grant.identity);
            self.grant.path_was_there = false;
        }
        Outcome {
            after_write: Some(Grant { phase: Phase::Granted, ..self.grant.clone() }),
            before_write: narrower.unwrap_or(self.grant),
            restored: !is_new && !was_effective && !widens,
        }
    }

    /// Gives up a role that nothing claims. `users` is what AWS says uses it, or `None` while that is unknown.
    pub fn release(mut self, users: Option<&[User]>) -> Outcome {
        let needed = self.grant.identity.clone();
        if matches!(self.grant.phase, Phase::Adding { .. }) && self.grant.kept_for.is_some() {
            // The second look found a user, and putting the role back did not land. It must look again.
            self.grant.phase = Phase::Removed;
        }
        let is_removed = self.grant.phase == Phase::Removed;
        if matches!(self.grant.phase, Phase::Adding { .. }) || (is_removed && self.effective().is_some()) {
            return Outcome::ended(self.grant);
        }
        if !is_removed && self.has_spare_copy() {
            self.remove_own_copy();
            return Outcome::ended(self.grant);
        }
        if self.is_last_copy_anothers() {
            return Outcome::ended(self.grant);
        }
        match users {
            None if is_removed => Outcome::steady(self.grant),
            None => self.hold(&needed),
            Some([]) if is_removed => Outcome::ended(self.grant),
            Some([]) => {
                self.remove_own_copy();
                self.remove_spelling_with_path();
                let removed = Grant { phase: Phase::Removed, ..self.grant.clone() };
                Outcome::changed(self.grant, removed)
            }
            Some(users) => {
                self.grant.claimants.clear();
                self.grant.kept_for.get_or_insert_with(|| some_of(users));
                self.hold(&needed)
            }
        }
    }

    /// Takes Drover's share out of aws-auth, now that an access entry is in effect for the role.
    pub fn withdraw(mut self) -> Outcome {
        if self.grant.phase == Phase::Granted && !self.is_last_copy_anothers() {
            self.remove_own_copy();
            self.remove_spelling_with_path();
        }
        let moved = Grant { phase: Phase::Granted, only_entry: true, ..self.grant.clone() };
        Outcome::changed(self.grant, moved)
    }

    /// Removes the first copy that is not Drover's, as eksctl would, if that leaves at least `to_keep`.
    pub fn remove_anothers_copy(self, to_keep: usize) {
        let own = self.own_copy().filter(|_| !self.grant.only_entry);
        let last = self.copies().next_back().map(|(position, _)| position);
        let is_spare = |(position, entry): &(usize, &Entry)| {
            let takes_nothing = Some(*position) != last || self.grant.identity.covers(&entry.identity);
            Some(*position) != own && !entry.has_other_fields && takes_nothing
        };
        let spare = self.copies().find(is_spare).map(|(position, _)| position);
        if let Some(position) = spare.filter(|_| self.copies().count() > to_keep) {
            self.roles.remove(position);
        }
    }

    fn is_last_copy_anothers(&self) -> bool {
        matches!(self.grant.before, Before::Unexamined | Before::Preexisting)
            && self.effective().is_some()
            && self.copies().count() == 1
    }

    fn copies(&self) -> impl DoubleEndedIterator<Item = (usize, &Entry)> {
        self.roles.entries_of(&self.key).filter(|(_, entry)| entry.identity.is_ec2_node())
    }

    fn effective(&self) -> Option<&Identity> {
        let (_, last) = self.roles.entries_of(&self.key).next_back()?;
        Some(&last.identity).filter(|identity| identity.is_ec2_node())
    }

    fn is_like_ours(&self, entry: &Entry) -> bool {
        !entry.has_other_fields && entry.identity.means(&self.grant.identity)
    }

    fn copies_like_ours(&self) -> usize {
        self.copies().filter(|(_, entry)| self.is_like_ours(entry)).count()
    }

    fn own_copy(&self) -> Option<usize> {
        self.copies().rfind(|(_, entry)| self.is_like_ours(entry)).map(|(position, _)| position)
    }

    /// Whether another copy gives the nodes all that they have now.
    fn has_spare_copy(&self) -> bool {
        let (own, needed) = (self.own_copy(), self.effective().unwrap_or(&self.grant.identity));
        self.copies().any(|(position, entry)| Some(position) != own && entry.identity.covers(needed))
    }

    fn append(&mut self, needed: &Identity) {
        self.grant.identity.add_groups_of(needed);
        self.roles.append(&self.grant.principal.to_string(), &self.grant.identity);
    }

    /// Moves a good copy behind whatever overrides it, such as Fargate's entry. Says whether there was one.
    fn promote(&mut self, needed: &Identity) -> bool {
        let good = self.copies().rfind(|(_, entry)| entry.identity.covers(needed)).map(|(position, _)| position);
        good.inspect(|&position| self.roles.move_to_end(position)).is_some()
    }

    /// Someone who edits Drover's copy in place would otherwise get one more at each repair. It is the last entry.
    fn make_way_for_repair(&mut self) {
        let entries: Vec<_> = self.roles.entries_of(&self.key).collect();
        let Some(((position, last), earlier)) = entries.split_last() else { return };
        let is_fargates_own = last.identity.is_fargate() && !earlier.iter().any(|(_, it)| it.identity.is_fargate());
        if entries.len() >= MAX_ENTRIES && !is_fargates_own {
            self.roles.remove(*position);
        }
    }

    fn remove_own_copy(&mut self) {
        let Some(own) = self.own_copy() else { return };
        self.grant.phase = Phase::Removing { copies: self.copies().count() };
        let served = self.effective().cloned();
        self.roles.remove(own);
        if let Some(served) = served.filter(|served| !self.effective().is_some_and(|now| now.covers(served))) {
            self.promote(&served);
        }
    }

    fn remove_spelling_with_path(&mut self) {
        let Some(arn) = self.grant.with_path.as_ref().filter(|_| !self.grant.path_was_there) else { return };
        // It may date from before the grant was widened.
        let is_ours = |entry: &Entry| !entry.has_other_fields && self.grant.identity.covers(&entry.identity);
        let own = self.roles.entries_of(&Key::of(&arn.to_string())).rfind(|(_, entry)| is_ours(entry));
        if let Some((position, _)) = own {
            self.roles.remove(position);
        }
    }
}
