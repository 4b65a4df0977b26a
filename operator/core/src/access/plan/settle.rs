//! From grants to entries: each is kept in effect or given up.

use super::{Merge, Restored};
use crate::access::aws_auth::MAX_BYTES;
use crate::access::ledger::{Before, Phase};
use crate::access::node_grant::{NodeGrant, Outcome};
use crate::access::usage::User;
use crate::access::{Grant, Key, Principal, admission};

impl Merge<'_> {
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
            grant.before = if users.iter().any(User::has_own_copy) { Before::Counted } else { Before::Standing };
        }
        let is_held = grant.claimants.iter().any(|claimant| self.holds(claimant, key));
        let is_wanted = self.inputs.is_suspended
            || grant.claimants.iter().any(|claimant| !self.releases(claimant, key))
            || self.inputs.requests.iter().any(|request| request.will_claim(key) && grant.phase != Phase::Removed);
        if !is_wanted {
            if self.guarded().why(&grant.principal, &self.aws_auth).is_some() {
                return Outcome::ended(grant);
            }
            let outcome = NodeGrant::resume(&mut self.aws_auth.roles, grant).release(users);
            if let Some(grant) = &outcome.after_write {
                let is_retained = grant.kept_for.is_some() && grant.phase == Phase::Granted;
                if is_retained { &mut self.plan.retained } else { &mut self.plan.questions }.insert(key.clone());
            }
            return outcome;
        }

        grant.claimants.retain(|claimant| !self.releases(claimant, key));
        if grant.before == Before::Unexamined {
            self.plan.questions.insert(key.clone());
        }
        let mut claims = self.served.get(key).into_iter().flatten().map(|claim| &claim.identity);
        let mut needed = claims.next().unwrap_or(&grant.identity).clone();
        claims.for_each(|identity| needed.add_groups_of(identity));
        let mut outcome = NodeGrant::resume(&mut self.aws_auth.roles, grant).hold(&needed);
        if let Some(grant) = outcome.after_write.as_mut().filter(|_| outcome.restored && !is_held) {
            // Someone wants it gone and no resource is left to object, so it stays only while nodes use it.
            grant.claimants.clear();
            outcome.before_write.claimants.clear();
            self.plan.questions.insert(key.clone());
        }
        outcome
    }

    fn settle_person(&mut self, key: &Key, grant: Grant, free_bytes: &mut usize) -> Outcome {
        let Grant { principal, identity, .. } = &grant;
        if grant.claimants.iter().all(|claimant| self.releases(claimant, key)) {
            let is_ours_alone = matches!(principal, Principal::Account(_)) && grant.before == Before::Absent;
            if is_ours_alone || self.guarded().why(principal, &self.aws_auth).is_none() {
                self.aws_auth.revoke(principal);
            }
            return Outcome::ended(grant);
        }
        if self.aws_auth.maps(principal, identity) {
            return Outcome::steady(grant);
        }
        let Some(owner) = grant.claimants.iter().find_map(|claimant| self.requests.get(claimant)) else {
            // Its claimant has vanished and someone has since changed the entry. Access is never given back unasked.
            return Outcome::ended(grant);
        };
        // Protected since it was granted: a lost entry is put back, but someone else's is not replaced.
        if let Some(why) = self.guarded().why(principal, &self.aws_auth).filter(|_| self.aws_auth.mentions(principal)) {
            self.refusals.insert((&owner.claimant, key.clone()), admission::protected(principal, why));
            return Outcome::steady(grant);
        }
        let cost = self.aws_auth.section_for(principal).cost_of(&principal.to_string(), identity);
        let Some(left) = free_bytes.checked_sub(cost) else {
            self.refusals.insert((&owner.claimant, key.clone()), admission::full());
            return Outcome::steady(grant);
        };
        *free_bytes = left;
        self.aws_auth.assign(principal, identity);
        Outcome { restored: self.inputs.ledger.grants.get(key) == Some(&grant), ..Outcome::steady(grant) }
    }

    fn record(&mut self, key: Key, outcome: Outcome) {
        if outcome.restored {
            self.plan.restored.retain(|rebuilt| rebuilt.principal != outcome.before_write.principal);
            self.plan.restored.push(Restored::of(&outcome.before_write));
        }
        self.plan.ledger_after.grants.extend(outcome.after_write.map(|grant| (key.clone(), grant)));
        self.plan.ledger_before.grants.insert(key, outcome.before_write);
    }
}
