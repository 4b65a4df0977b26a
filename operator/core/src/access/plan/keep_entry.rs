//! Making a grant's access entry, and keeping it in effect.

use drover_crds::{Reason, keys};
use jiff::Timestamp;

use super::{Merge, Restored};
use crate::access::entries::{
    AccessEntry, EntryObservation, EntryRecord, EntrySpec, EntryState, EntryType, EntryWrite, Existence,
};
use crate::access::ledger::Before;
use crate::access::{Arn, Grant, Key, Principal, admission};
use crate::report::Report;

/// What an observation calls for.
enum Need<'a> {
    Nothing(&'a AccessEntry),
    Writes(Vec<EntryWrite>),
    /// The role or user has to exist first.
    Principal,
    /// Someone else's entry is in the way.
    Help(Report),
}

impl<'a> Merge<'a> {
    /// Returns whether the entry is being restored.
    pub fn keep_entry(&mut self, key: &Key, grant: &mut Grant) -> bool {
        let Some(entries) = self.eks.entries else { return false };
        if self.has_spare_entry(key, grant) {
            self.remove_persons_entry(key, grant);
            return false;
        }
        let (Some(spec), Principal::Iam(arn)) = (self.spec_to_keep(key, grant), grant.principal.clone()) else {
            self.look_for_shadow(key, grant);
            return false;
        };
        if let Some(record) = grant.entry.as_mut().filter(|record| record.is_leaving()) {
            record.state = EntryState::Pending;
        }
        let was_effective = grant.entry.as_ref().is_some_and(EntryRecord::is_effective);
        let is_whole = |it: &&EntryObservation| it.existence != Existence::Unknown || arn.account() != self.eks.account;
        let Some(observation) = entries.observations.get(key).filter(is_whole) else {
            // An entry for nodes cannot be edited, so after a restart the listing vouches for it.
            if !(was_effective && grant.is_for_nodes()) || entries.lacks(key) {
                self.plan.looks.insert(key.clone());
            }
            return false;
        };
        if let Some(id) = self.unconfirmed_successor(key, grant) {
            let report = replaced(grant, id);
            self.hinder(key, grant, report);
            return false;
        }
        let is_fresh = entries.fresh.contains(key);
        match self.need(key, grant, &arn, &spec, observation) {
            Need::Nothing(entry) => self.see_into_effect(key, grant, entry, observation, is_fresh),
            Need::Help(report) => {
                self.hinder(key, grant, report);
                // The answer may be stale, and no listing shows that an entry was replaced.
                self.plan.looks.extend(grant.is_for_nodes().then(|| key.clone()));
            }
            Need::Principal => {
                self.hinder(key, grant, not_found(&arn));
                self.plan.looks.insert(key.clone());
            }
            Need::Writes(_) if !is_fresh => _ = self.plan.looks.insert(key.clone()),
            Need::Writes(writes) => {
                let overrides_aws_auth = self.live_entry(key, Some(grant)).is_some();
                let is_takeover = grant.entry.as_ref().map_or(overrides_aws_auth, |record| record.was_there);
                if is_takeover && !grant.is_for_nodes() {
                    grant.before = Before::Preexisting;
                }
                let Some(record) = self.record_for(key, grant) else { return false };
                record.state = EntryState::Pending;
                record.is_changing |= overrides_aws_auth;
                record.was_there = false;
                self.plan.entry_writes.insert(key.clone(), writes);
                self.plan.restored_entries.extend(was_effective.then(|| Restored::of(grant)));
                return was_effective;
            }
        }
        false
    }

    /// The id of a role or user that has the name of the one whom a person's entry served, unless the mapping names it.
    pub fn unconfirmed_successor(&self, key: &Key, grant: &Grant) -> Option<&'a str> {
        let served = grant.entry.as_ref()?.id.as_ref()?;
        let Existence::Found { id, .. } = &self.eks.entries?.observations.get(key)?.existence else { return None };
        let is_confirmed = self.served.get(key).into_iter().flatten().any(|it| it.confirmed_id.as_ref() == Some(id));
        (id != served && !grant.is_for_nodes() && !is_confirmed).then_some(id)
    }

    pub fn look_for_shadow(&mut self, key: &Key, grant: &Grant) {
        if matches!(grant.principal, Principal::Iam(_)) && self.eks.entries.is_some_and(|entries| !entries.knows(key)) {
            self.plan.looks.insert(key.clone());
        }
    }

    /// Whether the grant can leave aws-auth now: its entry is in effect, and was there a moment ago.
    pub fn is_leaving_aws_auth(&mut self, key: &Key, grant: &Grant) -> bool {
        let is_due = self.needs_entry(&grant.policies)
            && grant.entry.as_ref().is_some_and(EntryRecord::is_effective)
            && self.may_move(key, grant);
        let is_fresh = self.eks.entries.is_some_and(|entries| entries.fresh.contains(key));
        if is_due && !is_fresh {
            self.plan.looks.insert(key.clone());
        }
        is_due && is_fresh
    }

    /// Whether a change seen at that time has had long enough. If not, a pass is asked for when it has.
    pub fn has_settled(&mut self, key: &Key, since: Timestamp) -> bool {
        let since = self.unanswered_until(key).map_or(since, |until| until.max(since));
        let due = since.saturating_add(self.eks.delay).unwrap_or(since);
        if due > self.eks.now {
            self.plan.due = Some(self.plan.due.map_or(due, |earlier| earlier.min(due)));
        }
        due <= self.eks.now
    }

    pub fn unanswered_until(&self, key: &Key) -> Option<Timestamp> {
        self.eks.entries?.unanswered.get(key).copied()
    }

    /// The way back to `Auto`: an entry of Drover's making goes once aws-auth has the grant.
    fn has_spare_entry(&self, key: &Key, grant: &Grant) -> bool {
        grant.entry.as_ref().is_some_and(|record| !record.was_there)
            && !self.wants_entry(&grant.policies, grant.is_for_nodes())
            && !grant.only_entry
            && self.aws_auth.maps(&grant.principal, &grant.identity)
            && self.may_move(key, grant)
    }

    /// The entry that the grant is to have, if it is to have one.
    fn spec_to_keep(&mut self, key: &Key, grant: &Grant) -> Option<EntrySpec> {
        let mut identity = grant.identity.clone();
        if grant.entry.is_none() {
            if !self.wants_entry(&grant.policies, grant.is_for_nodes()) {
                return None;
            }
            if !self.may_move(key, grant) {
                self.blockers.insert(key.clone(), not_moved(&grant.principal));
                return None;
            }
            if grant.is_for_nodes() {
                // The entry will override aws-auth for others' nodes too.
                let claims = || self.served.get(key).into_iter().flatten().map(|claim| &claim.identity);
                for other in claims().chain(self.aws_auth.node_identity(key)) {
                    identity.add_groups_of(other);
                }
                if identity.is_windows_node() && claims().any(|claim| !claim.is_windows_node()) {
                    self.blockers.insert(key.clone(), EntrySpec::shared_by_both_systems(&grant.principal));
                    return None;
                }
            }
        }
        let spec = EntrySpec::equivalent_to(&grant.principal, &identity, &grant.policies, self.eks.account);
        spec.inspect_err(|why| _ = self.blockers.insert(key.clone(), why.clone())).ok()
    }

    fn need<'s>(
        &self,
        key: &Key,
        grant: &Grant,
        arn: &Arn,
        spec: &EntrySpec,
        observation: &'s EntryObservation,
    ) -> Need<'s> {
        let principal = match &observation.existence {
            Existence::Missing => return Need::Principal,
            Existence::Found { arn, .. } => arn,
            Existence::Unknown => grant.full_arn.as_ref().unwrap_or(arn),
        };
        let anew = || Need::Writes(EntryWrite::creating(&principal.to_string(), spec, observation.entry.as_ref()));
        let Some(entry) = observation.live_entry(grant.entry.as_ref()) else { return anew() };
        if entry.spec.fulfil(spec, arn) {
            return Need::Nothing(entry);
        }
        // Protected since it was granted: a lost entry is put back, but someone else's is not replaced.
        if let Some(why) = self.guarded().why(&grant.principal, &self.aws_auth) {
            return Need::Help(admission::protected(&grant.principal, why));
        }
        let adopts = self.served.get(key).is_some_and(|claims| claims.iter().any(|claim| claim.adopt));
        match (&spec.type_, &entry.spec.type_) {
            // Other nodes took the role before this grant was made, and replacing their entry would lock them out.
            (EntryType::Ec2(_), EntryType::Ec2(_)) if grant.entry.iter().all(|record| record.made.is_none()) => {
                Need::Help(shadowed(&grant.principal, entry))
            }
            (EntryType::Ec2(_), _) if grant.entry.is_some() => anew(),
            (EntryType::Standard, EntryType::Standard) if grant.entry.is_some() || adopts => {
                let is_refused = self.eks.entries.is_some_and(|entries| entries.is_refused(key));
                let withdrawal = if is_refused { EntryWrite::withdrawing(entry, spec) } else { None };
                Need::Writes(withdrawal.unwrap_or_else(|| EntryWrite::amending(entry, spec)))
            }
            _ => Need::Help(shadowed(&grant.principal, entry)),
        }
    }

    fn see_into_effect(
        &mut self,
        key: &Key,
        grant: &mut Grant,
        entry: &AccessEntry,
        observation: &EntryObservation,
        is_fresh: bool,
    ) {
        let state = grant.entry.as_ref().filter(|record| record.describes(entry)).map(|record| record.state);
        match state {
            Some(EntryState::Effective) => return,
            Some(EntryState::Settling { since }) if !self.has_settled(key, since) => return,
            _ if !is_fresh => {
                self.plan.looks.insert(key.clone());
                return;
            }
            _ => {}
        }
        let was_there = match &grant.entry {
            Some(record) => record.was_there || (state.is_none() && !record.may_be_for(entry)),
            None => !self.was_made_for_own_group(key, grant),
        };
        let now = self.eks.now;
        let Some(record) = self.record_for(key, grant) else { return };
        record.was_there = was_there;
        if let Some(EntryState::Settling { .. }) = state {
            (record.state, record.is_changing) = (EntryState::Effective, false);
        } else {
            record.settle(entry, &observation.existence, now);
            if self.has_settled(key, now) {
                self.plan.looks.insert(key.clone());
            }
        }
    }

    /// When a cluster first takes entries, EKS makes one for the role of each managed group, and never removes it.
    fn was_made_for_own_group(&self, key: &Key, grant: &Grant) -> bool {
        self.inputs.ledger.grants.contains_key(key)
            && !grant.was_mapped_before()
            && self.served.get(key).is_some_and(|claims| claims.iter().any(|claim| claim.managed_role.is_some()))
    }

    /// The grant's record, begun now if the ledger has room. What is left of the room is for node roles.
    fn record_for<'g>(&mut self, key: &Key, grant: &'g mut Grant) -> Option<&'g mut EntryRecord> {
        if grant.entry.is_none() && !grant.is_for_nodes() {
            let Some(left) = self.room_for_records.checked_sub(1) else {
                self.blockers.insert(key.clone(), admission::full());
                return None;
            };
            self.room_for_records = left;
        }
        Some(grant.entry.get_or_insert_default())
    }

    fn hinder(&mut self, key: &Key, grant: &mut Grant, report: Report) {
        if let Some(record) = &mut grant.entry {
            record.state = EntryState::Pending;
        }
        self.blockers.insert(key.clone(), report);
    }
}

pub fn shadowed(principal: &Principal, entry: &AccessEntry) -> Report {
    let takeover = if entry.spec.type_ == EntryType::Standard {
        ", or have a mapping replace it with spec.adopt and the cluster's spec.accessBackend Both"
    } else {
        ", or use another role"
    };
    let message = format!(
        "{principal} has an access entry, as {}, which overrides this grant; delete that entry{takeover}",
        entry.spec
    );
    Report::stalled(Reason::AccessShadowed, message)
}

fn not_found(arn: &Arn) -> Report {
    let message = format!("IAM has no {arn}, and an access entry needs it to exist; create it, or correct the ARN");
    Report::stalled(Reason::PrincipalNotFound, message)
}

fn replaced(grant: &Grant, id: &str) -> Report {
    let confirm = grant.claimants.first().map(|mapping| mapping.annotate_command(keys::CONFIRM_PRINCIPAL, id));
    let message = format!(
        "{} was deleted, and another of that name, with the id {id}, gets no access entry; to give it the same access, \
         run `{}`; otherwise delete this mapping",
        grant.principal,
        confirm.unwrap_or_default()
    );
    Report::stalled(Reason::PrincipalReplaced, message)
}

fn not_moved(principal: &Principal) -> Report {
    let message = format!(
        "{principal} gets no access entry while it is protected, or its resource is missing, suspended or refused; \
         fix that, or make the entry by hand"
    );
    Report::stalled(Reason::GrantNotMoved, message)
}
