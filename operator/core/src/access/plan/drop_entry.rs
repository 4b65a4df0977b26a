//! Giving up a grant's access entry.

use super::{Leftover, Merge};
use crate::access::entries::{AccessEntry, EntryRecord, EntrySpec, EntryState, EntryType, EntryWrite};
use crate::access::ledger::Before;
use crate::access::usage::User;
use crate::access::{Grant, Key, Principal};
use crate::text::some_of;

impl Merge<'_> {
    /// Takes a step towards removing a person's entry. The record goes once the removal has taken effect.
    pub fn remove_persons_entry(&mut self, key: &Key, grant: &mut Grant) {
        let Some(record) = &mut grant.entry else { return };
        if !matches!(record.state, EntryState::Fading { .. }) {
            record.state = EntryState::Removing;
            let Some(observation) = self.eks.entries.and_then(|entries| entries.fresh(key)) else {
                self.plan.looks.insert(key.clone());
                return;
            };
            // Kubelets' entries are never a person's.
            match observation.entry.as_ref().filter(|entry| entry.spec.type_ == EntryType::Standard) {
                Some(entry) => _ = self.plan.entry_writes.insert(key.clone(), vec![EntryWrite::deleting(entry)]),
                None => record.state = EntryState::Fading { since: self.eks.now },
            }
        }
        self.end_fading(key, grant);
    }

    /// Drops the record once the removal has had time, and a last look shows that no request of Drover's landed late.
    fn end_fading(&mut self, key: &Key, grant: &mut Grant) {
        let Some(EntryState::Fading { since }) = grant.entry.as_ref().map(|record| record.state) else { return };
        if !self.has_settled(key, since) {
            return;
        }
        let Some(observation) = self.eks.entries.and_then(|entries| entries.fresh(key)) else {
            self.plan.looks.insert(key.clone());
            return;
        };
        let own = EntrySpec::equivalent_to(&grant.principal, &grant.identity, &grant.policies, self.eks.account);
        let is_like_own = |entry: &AccessEntry| own.is_ok_and(|own| own.identity.means(&entry.spec.identity));
        // A late request may be from before the mapping was last edited.
        let may_be_older = !grant.is_for_nodes() && self.unanswered_until(key).is_some();
        let is_older = |entry: &AccessEntry| may_be_older && entry.spec.type_ == EntryType::Standard;
        let is_back = observation.entry.as_ref().is_some_and(|entry| is_older(entry) || is_like_own(entry));
        grant.entry = is_back.then(|| EntryRecord { state: EntryState::Removing, ..EntryRecord::default() });
    }

    /// Whether a node role's entry is Drover's to remove.
    pub fn owns_node_entry(grant: &Grant) -> bool {
        // After a move, it stands for the entry in aws-auth that was there before Drover.
        let is_heir = grant.only_entry && grant.before == Before::Preexisting;
        grant.entry.as_ref().is_some_and(|record| !record.was_there && !is_heir)
    }

    /// Takes a step towards removing the entry of a node role that nothing claims. `users` is what AWS says uses the
    /// role. The record goes when that is done; while aws-auth still has the role, there is no need to look twice.
    pub fn remove_node_entry(&mut self, key: &Key, grant: &mut Grant, users: Option<&[User]>) {
        let (Some(entries), Some(record)) = (self.eks.entries, &mut grant.entry) else { return };
        let observation = entries.observations.get(key);
        let entry =
            observation.and_then(|it| it.entry.as_ref()).filter(|it| matches!(it.spec.type_, EntryType::Ec2(_)));
        match (record.state, users) {
            (EntryState::Fading { .. }, _) => self.end_fading(key, grant),
            (EntryState::Removing, _) if entries.fresh(key).is_none() => _ = self.plan.looks.insert(key.clone()),
            (EntryState::Removing, _)
                if entry.is_none() && !grant.only_entry && !entries.unanswered.contains_key(key) =>
            {
                grant.entry = None;
            }
            (EntryState::Removing, _) => {
                // If it is still there, the answer on which it was to go is too old to try again.
                record.state = if entry.is_none() { EntryState::Removed } else { EntryState::Pending };
                self.ask_about(key, grant);
            }
            (EntryState::Removed, None) => self.ask_about(key, grant),
            (EntryState::Removed, Some([])) => {
                record.state = EntryState::Fading { since: self.eks.now };
                self.end_fading(key, grant);
            }
            (_, Some([])) if observation.is_some() => {
                (record.state, grant.kept_for) = (EntryState::Removing, None);
                self.plan.entry_writes.extend(entry.map(|entry| (key.clone(), vec![EntryWrite::deleting(entry)])));
                self.plan.looks.insert(key.clone());
            }
            (_, users) => {
                if let Some(users) = users.filter(|users| !users.is_empty()) {
                    grant.claimants.clear();
                    grant.kept_for.get_or_insert_with(|| some_of(users));
                }
                self.keep_entry(key, grant);
                if observation.is_some() {
                    self.ask_about(key, grant);
                } else {
                    self.plan.looks.insert(key.clone());
                }
            }
        }
    }

    /// Asks what uses a role: now if a deletion waits for the answer and can act on it, and otherwise now and then.
    pub fn ask_about(&mut self, key: &Key, grant: &Grant) {
        let is_stuck = self.eks.entries.is_some_and(|entries| entries.is_refused(key));
        let can_wait = grant.kept_for.is_some() || is_stuck;
        let roles = if can_wait { &mut self.plan.retained } else { &mut self.plan.questions };
        roles.insert(key.clone());
    }

    /// Notes how the principal of a grant that has just ended can still sign in, if it can.
    pub fn note_leftover(&mut self, key: &Key, grant: &Grant) {
        let Principal::Iam(arn) = &grant.principal else { return };
        let account = Principal::Account(arn.account().into());
        let way = if let Some(entry) = self.live_entry(key, Some(grant)) {
            format!("an access entry, as {}", entry.spec)
        } else if let Some(entry) = self.aws_auth.answers(key).first() {
            format!("an entry in aws-auth, as {}", entry.identity)
        } else if self.aws_auth.mentions(&account) {
            format!("account {account} in mapAccounts of aws-auth")
        } else {
            return;
        };
        let claimants = grant.claimants.iter().filter(|claimant| self.releases(claimant, key)).cloned().collect();
        let message = format!("Drover has given up its grant, but {arn} can still sign in through {way}");
        self.plan.leftovers.push(Leftover { claimants, message });
    }
}
