//! From grants to entries: each is kept in effect, moved or given up.

use super::{Merge, Restored};
use crate::access::aws_auth::MAX_BYTES;
use crate::access::entries::{Entries, EntryObservation, EntryRecord, EntrySpec};
use crate::access::ledger::{Before, Phase};
use crate::access::node_grant::{NodeGrant, Outcome};
use crate::access::usage::User;
use crate::access::{Grant, Intent, Key, Principal, Request, admission};

impl<'a> Merge<'a> {
    /// Node roles first: if aws-auth is nearly full, they get what room there is.
    pub fn settle_grants(&mut self) {
        let (nodes, people): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.grants).into_iter().partition(|(_, grant)| grant.is_for_nodes());
        for (key, grant) in nodes {
            let outcome = self.settle_node_role(&key, grant);
            self.record(key, outcome);
        }
        let mut free_bytes = MAX_BYTES.saturating_sub(self.aws_auth.size() + 1024);
        for (key, grant) in people {
            let outcome = self.settle_person(&key, grant, &mut free_bytes);
            self.record(key, outcome);
        }
    }

    fn settle_node_role(&mut self, key: &Key, mut grant: Grant) -> Outcome {
        let users = self.inputs.usage.get(key).map(Vec::as_slice);
        if let (Before::Unexamined, Some(users)) = (grant.before, users) {
            let is_counted = users.iter().any(User::has_own_copy) || !grant.adopted.is_empty();
            grant.before = if is_counted { Before::Counted } else { Before::Preexisting };
        }
        if !self.was_ever_made(&grant) {
            grant.claimants.retain(|claimant| self.requests.contains_key(claimant));
        }
        let is_dropped = grant.phase == Phase::Removed || grant.entry.as_ref().is_some_and(EntryRecord::is_leaving);
        let is_wanted = self.inputs.is_suspended
            || grant.claimants.iter().any(|claimant| !self.releases(claimant, key))
            || self.inputs.requests.iter().any(|request| request.will_claim(key) && !is_dropped);
        let mut outcome = match (is_wanted, grant.adopted.is_empty()) {
            (true, _) => self.keep_node_role(key, grant),
            (false, true) => return self.release_node_role(key, grant, users),
            (false, false) => self.hold_as_it_is(grant),
        };
        self.settle_adopted_stacks(key, &mut outcome);
        outcome
    }

    /// A grant is kept for a claimant that has vanished, but not made for one: the ledger's write may have landed late.
    fn was_ever_made(&self, grant: &Grant) -> bool {
        if grant.entry.as_ref().is_some_and(|record| record.made.is_some() || record.was_there) {
            true
        } else if grant.only_entry {
            grant.entry.is_none()
        } else {
            !matches!(grant.phase, Phase::Adding { .. }) || self.aws_auth.mentions(&grant.principal)
        }
    }

    fn hold_as_it_is(&mut self, grant: Grant) -> Outcome {
        if grant.only_entry {
            return Outcome::steady(grant);
        }
        let needed = grant.identity.clone();
        NodeGrant::resume(&mut self.aws_auth.roles, grant).hold(&needed)
    }

    fn keep_node_role(&mut self, key: &Key, mut grant: Grant) -> Outcome {
        let is_held = grant.claimants.iter().any(|claimant| self.holds(claimant, key));
        grant.claimants.retain(|claimant| !self.releases(claimant, key));
        if self.is_returning_to_aws_auth(key, &grant) {
            grant.begin_in_aws_auth(self.aws_auth.mentions(&grant.principal));
        }
        if grant.before == Before::Unexamined {
            self.plan.questions.insert(key.clone());
        }
        let mut claims = self.served.get(key).into_iter().flatten().map(|claim| &claim.identity);
        let mut needed = claims.next().unwrap_or(&grant.identity).clone();
        claims.for_each(|identity| needed.add_groups_of(identity));
        let is_entry_restored = self.keep_entry(key, &mut grant);
        let mut outcome = if grant.only_entry {
            Outcome::steady(grant)
        } else if self.is_leaving_aws_auth(key, &grant) {
            NodeGrant::resume(&mut self.aws_auth.roles, grant).withdraw()
        } else {
            NodeGrant::resume(&mut self.aws_auth.roles, grant).hold(&needed)
        };
        let is_restored = outcome.restored || is_entry_restored;
        if let Some(grant) = outcome.after_write.as_mut().filter(|_| is_restored && !is_held) {
            // Someone wants it gone and no resource is left to object, so it stays only while nodes use it.
            grant.claimants.clear();
            outcome.before_write.claimants.clear();
            self.plan.questions.insert(key.clone());
        }
        outcome
    }

    /// The access entry goes first, while aws-auth still authorises the role.
    fn release_node_role(&mut self, key: &Key, mut grant: Grant, users: Option<&[User]>) -> Outcome {
        if self.guarded().why(&grant.principal, &self.aws_auth).is_some() {
            return Outcome::ended(grant);
        }
        if grant.kept_for.is_none() {
            self.plan.releasing.insert(key.clone());
        }
        if Self::owns_node_entry(&grant) {
            self.remove_node_entry(key, &mut grant, users);
            if grant.entry.is_some() {
                return self.hold_as_it_is(grant);
            }
        }
        if grant.only_entry {
            return Outcome::ended(grant);
        }
        let mut outcome = NodeGrant::resume(&mut self.aws_auth.roles, grant).release(users);
        match &mut outcome.after_write {
            Some(grant) if grant.kept_for.is_some() && grant.phase == Phase::Granted => {
                self.keep_entry(key, grant);
                self.plan.retained.insert(key.clone());
            }
            Some(_) => _ = self.plan.questions.insert(key.clone()),
            None => {}
        }
        outcome
    }

    fn settle_person(&mut self, key: &Key, grant: Grant, free_bytes: &mut usize) -> Outcome {
        let owner = self.owner_of(&grant).filter(|owner| owner.lapse.is_none());
        if self.is_over(key, &grant) {
            let mut outcome = self.keep_person(key, grant, None, free_bytes);
            let uncovered = outcome.after_write.as_ref().and_then(|grant| self.uncovered(key, grant));
            outcome.after_write = uncovered.or(outcome.after_write);
            return Outcome { restored: false, ..outcome };
        }
        let is_half_revoked = grant.only_entry && grant.entry.as_ref().is_some_and(EntryRecord::is_leaving);
        let is_released = self.is_released(key, &grant);
        if is_released && self.held.contains_key(key) {
            return Outcome::steady(grant);
        }
        if is_released || (owner.is_none() && is_half_revoked) {
            return self.revoke_person(key, grant);
        }
        if owner.is_some() {
            return self.keep_person(key, grant, owner, free_bytes);
        }
        // Its mapping has vanished or lapsed. If someone has since changed the entry, access is not given back. A grant
        // that expires is kept for as long as there is anything to revoke then.
        let is_yet_to_expire = grant.expires_at.is_some() && (self.aws_auth.has_person(key) || grant.entry.is_some());
        if is_yet_to_expire || self.still_stands(key, &grant) {
            self.keep_watch_on_orphan(key, &grant);
            return Outcome::steady(grant);
        }
        let may_yet_land = self.unanswered_until(key).is_some_and(|until| !self.has_settled(key, until));
        if may_yet_land { Outcome::steady(grant) } else { Outcome::ended(grant) }
    }

    fn keep_person(
        &mut self,
        key: &Key,
        mut grant: Grant,
        owner: Option<&'a Request>,
        free_bytes: &mut usize,
    ) -> Outcome {
        if self.is_returning_to_aws_auth(key, &grant) && self.is_still_the_same_principal(key, &grant) {
            grant.only_entry = false;
        }
        self.keep_entry(key, &mut grant);
        if grant.only_entry {
            return Outcome::steady(grant);
        }
        if self.is_leaving_aws_auth(key, &grant) {
            self.aws_auth.revoke(&grant.principal);
            return Outcome::changed(grant.clone(), Grant { only_entry: true, ..grant });
        }
        let Grant { principal, identity, .. } = &grant;
        if self.aws_auth.maps(principal, identity) {
            return Outcome::steady(grant);
        }
        // Protected since it was granted: a lost entry is put back, but someone else's is not replaced.
        if let Some(why) = self.guarded().why(principal, &self.aws_auth).filter(|_| self.aws_auth.mentions(principal)) {
            self.refusals.extend(owner.map(|it| ((&it.claimant, key.clone()), admission::protected(principal, why))));
            return Outcome::steady(grant);
        }
        let cost = self.aws_auth.section_for(principal).cost_of(&principal.to_string(), identity);
        let Some(left) = free_bytes.checked_sub(cost) else {
            self.refusals.extend(owner.map(|owner| ((&owner.claimant, key.clone()), admission::full())));
            return Outcome::steady(grant);
        };
        *free_bytes = left;
        self.aws_auth.assign(principal, identity);
        Outcome { restored: self.inputs.ledger.grants.get(key) == Some(&grant), ..Outcome::steady(grant) }
    }

    /// aws-auth goes first, so that removing the access entry uncovers nothing.
    fn revoke_person(&mut self, key: &Key, grant: Grant) -> Outcome {
        let principal = &grant.principal;
        let is_account = matches!(principal, Principal::Account(_));
        let is_ours_alone = is_account && grant.before == Before::Absent;
        if !is_ours_alone && self.guarded().why(principal, &self.aws_auth).is_some() {
            // Protected since it was granted. It stays on record as overdue, unless its mapping is deleted.
            let is_deleted = self.owner_of(&grant).is_some_and(|owner| owner.intent == Intent::Leaving);
            let is_overdue = self.has_passed(grant.expires_at) && !is_deleted && self.still_stands(key, &grant);
            return if is_overdue { Outcome::steady(grant) } else { Outcome::ended(grant) };
        }
        let has_begun = grant.entry.as_ref().is_some_and(EntryRecord::is_leaving);
        if !grant.only_entry || (!has_begun && self.aws_auth.mentions(principal)) {
            self.revoke_in_aws_auth(&grant);
        }
        let mut after = Grant { only_entry: true, ..grant.clone() };
        let is_over = match self.eks.entries.filter(|_| !is_account) {
            None => true,
            Some(_) if self.has_others_entry(key, &grant) => true,
            Some(_) if grant.entry.is_some() => {
                self.remove_persons_entry(key, &mut after);
                after.entry.is_none()
            }
            // One look, to be able to say if someone else's entry still admits it.
            Some(entries) => entries.fresh.contains(key) || entries.failure(key).is_some(),
        };
        if is_over {
            return Outcome::ended(grant);
        }
        if grant.entry.is_none() {
            self.plan.looks.insert(key.clone());
        }
        Outcome::changed(grant, after)
    }

    fn keep_watch_on_orphan(&mut self, key: &Key, grant: &Grant) {
        let is_in_doubt = |entries: &Entries| {
            entries.lacks(key)
                || entries.observations.get(key).is_some_and(|observation| !self.is_as_made(grant, observation))
        };
        if grant.entry.is_some() && grant.only_entry && self.eks.entries.is_some_and(is_in_doubt) {
            self.plan.looks.insert(key.clone());
        }
    }

    /// Whether either backend may still have the grant as Drover made it.
    pub fn still_stands(&self, key: &Key, grant: &Grant) -> bool {
        let observation = self.eks.entries.and_then(|entries| entries.fresh(key));
        let has_earlier_terms = grant.is_changing && self.aws_auth.has_person(key);
        (!grant.only_entry && (has_earlier_terms || self.aws_auth.maps(&grant.principal, &grant.identity)))
            || (grant.entry.is_some() && observation.is_none_or(|observation| self.is_as_made(grant, observation)))
    }

    /// An entry's policies take calls of their own, so a new one may still lack them.
    pub fn is_as_made(&self, grant: &Grant, observation: &EntryObservation) -> bool {
        let Grant { principal, identity, policies, .. } = grant;
        let Principal::Iam(arn) = principal else { return true };
        let Ok(mut spec) = EntrySpec::equivalent_to(principal, identity, policies, self.eks.account) else {
            return false;
        };
        let Some(entry) = &observation.entry else { return false };
        if grant.entry.as_ref().is_some_and(|record| record.made.is_none()) {
            spec.policies.retain(|policy, _| entry.spec.policies.contains_key(policy));
        }
        entry.spec.fulfil(&spec, arn)
    }

    fn is_returning_to_aws_auth(&self, key: &Key, grant: &Grant) -> bool {
        // A revocation that was begun and then frozen is called off too.
        grant.only_entry && !self.needs_entry(&grant.policies) && (grant.entry.is_none() || self.may_move(key, grant))
    }

    /// aws-auth goes by name, so it would let in whoever has replaced the role or user that an entry was made for.
    fn is_still_the_same_principal(&mut self, key: &Key, grant: &Grant) -> bool {
        if grant.entry.as_ref().is_none_or(|record| record.id.is_none()) {
            return true;
        }
        if self.unconfirmed_successor(key, grant).is_some() {
            return false;
        }
        let is_fresh = self.eks.entries.is_none_or(|entries| entries.fresh.contains(key));
        if !is_fresh {
            self.plan.looks.insert(key.clone());
        }
        is_fresh
    }

    fn record(&mut self, key: Key, outcome: Outcome) {
        if outcome.restored {
            self.plan.restored.retain(|rebuilt| rebuilt.principal != outcome.before_write.principal);
            self.plan.restored.push(Restored::of(&outcome.before_write));
        }
        match outcome.after_write {
            Some(grant) => {
                self.watch_grant(&grant);
                self.plan.ledger_after.grants.insert(key.clone(), grant);
            }
            None => self.note_leftover(&key, &outcome.before_write),
        }
        self.plan.ledger_before.grants.insert(key, outcome.before_write);
    }
}
