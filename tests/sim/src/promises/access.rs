//! What must hold of each write to aws-auth or an access entry.

use drover_core::access::{Identity, Key};
use drover_core::stack::Phase;
use drover_crds::AccessBackend;

use super::check::Check;
use super::judge::Judge;
use crate::history::{Rights, Who};
use crate::world::{Access, Grounds, Row, View};

/// Whether an identity gives what is wanted: for a person, that and no more.
pub fn fulfils(identity: Option<&Identity>, wanted: &Identity) -> bool {
    identity.is_some_and(|identity| if wanted.is_ec2_node() { identity.covers(wanted) } else { identity.means(wanted) })
}

/// The rows that are left once each of the others has cancelled one.
pub fn surplus(rows: &[Row], others: &[Row]) -> Vec<Row> {
    let mut left = rows.to_vec();
    for row in others {
        _ = left.iter().position(|it| it == row).map(|index| left.remove(index));
    }
    left
}

impl Judge<'_> {
    pub(super) fn judge_access(&mut self, before: &Access, grounds: &Grounds) {
        let after = self.access.clone();
        self.judge_rows(before);
        self.judge_expiries(before, grounds);
        self.judge_recreation(before, grounds);
        // A role that is spelled with its path matches no caller.
        for key in before.principals().into_iter().filter(|key| **key == Key::of_principal(key.as_str())) {
            if self.has_entry_changed_unseen(key, before, grounds) {
                continue;
            }
            for view in [View::Stored, View::InEffect] {
                let now = after.identity(key, view);
                if let Some(was) = before.identity(key, view).filter(|was| !fulfils(now, was)) {
                    self.judge_change(key, was, now, grounds);
                }
            }
        }
        if let Some(broken) = before.aws_auth.get("mapRoles").filter(|text| text.starts_with('\t'))
            && after.aws_auth["mapRoles"] != *broken
            && !after.salvage.values().any(|saved| saved == broken)
        {
            self.fail(Check::LosesBrokenText, "mapRoles was replaced unsaved");
        }
    }

    /// Drover has made aws-auth again, after someone deleted it.
    fn judge_recreation(&mut self, before: &Access, grounds: &Grounds) {
        let Some(absence) = before.absence.as_ref().filter(|_| self.access.absence.is_none()) else { return };
        if absence.is_brief && !absence.rows.is_empty() {
            self.fail(Check::LocksOut, "aws-auth was made while kubectl was replacing it");
        }
        if !grounds.saw_deletion || self.backend == AccessBackend::AccessEntries {
            return;
        }
        for row in surplus(&absence.rows, &self.access.rows) {
            if self.principal(&Key::of_principal(row.key.as_str())).askers.is_empty() && !row.identity.is_any_node() {
                self.fail(Check::LocksOut, format!("aws-auth is back without {}", row.key));
            }
        }
        let is_readable = absence.data.values().all(|text| !text.starts_with('\t'));
        for row in surplus(&self.access.rows, &absence.rows).into_iter().filter(|_| is_readable) {
            let is_owed = row.identity.is_any_node() || row.key == Who::Operator.key();
            if !is_owed && !self.principal(&row.key).was_asked_for_as_a_person() {
                self.fail(Check::RestoresRevoked, format!("aws-auth is back with {}", row.key));
            }
        }
    }

    /// Unless someone else has had a hand in who the administrators are, one is always left.
    fn judge_lost_administrator(&mut self, change: &str) {
        let admin = Rights::Admin.identity();
        let is_one = |key: &Key| fulfils(self.access.identity(key, View::Stored), &admin);
        let mut candidates = self.record.principals.iter().filter(|(_, it)| it.rights.contains(&Rights::Admin));
        if !candidates.any(|(key, principal)| is_one(key) || principal.tampered.is_some()) {
            self.fail(Check::LocksOut, change);
        }
    }

    /// EKS takes no precondition, so a write can meet another entry than the one that was seen, once someone else has a
    /// hand in it.
    fn has_entry_changed_unseen(&mut self, key: &Key, before: &Access, grounds: &Grounds) -> bool {
        let is_newer = before.entries.get(key).is_some_and(|entry| entry.created > grounds.began);
        self.principal(key).entry_tampered.is_some_and(|time| time >= grounds.began || is_newer)
    }

    /// Copies look alike, so the rule is that Drover takes away no more than it has added.
    fn judge_rows(&mut self, before: &Access) {
        self.record.own_rows.extend(surplus(&self.access.rows, &before.rows));
        for row in surplus(&before.rows, &self.access.rows) {
            if let Some(index) = self.record.own_rows.iter().position(|own| *own == row) {
                self.record.own_rows.remove(index);
            } else if row.identity.is_any_node() || !self.principal(&row.key).was_asked_for_as_a_person() {
                self.fail(Check::RemovesOthersEntry, format!("{} as {}", row.key, row.identity));
            }
        }
    }

    /// The principal could sign in as `was`, and no longer can.
    fn judge_change(&mut self, key: &Key, was: &Identity, now: Option<&Identity>, grounds: &Grounds) {
        let change = format!("{key} was {was}, and is {}", now.map_or("nobody".into(), ToString::to_string));
        let principal = self.principal(key).clone();
        if [Who::Operator, Who::Guard].iter().any(|guarded| guarded.key() == *key) {
            self.fail(Check::ChangesGuardedPrincipal, &change);
        }
        let is_confirmed = !principal.askers.is_disjoint(&self.record.confirmed);
        if principal.has_administered && !is_confirmed && was.means(&Rights::Admin.identity()) {
            self.judge_lost_administrator(&change);
        }
        if was.is_ec2_node() && !now.is_some_and(Identity::is_ec2_node) {
            self.judge_dropped_role(key, now.is_some(), grounds, &change);
        }
        let expiry = self.expiry_of(key);
        let has_expired = expiry.is_some_and(|end| end <= self.now);
        let serves_a_mapping = self.record.intents.values().any(|intent| {
            let Some(spec) = intent.mapping().filter(|spec| intent.is_served && spec.who.key() == *key) else {
                return false;
            };
            let wanted = spec.rights.identity();
            let is_excused = if spec.lasts.is_some() { has_expired } else { expiry.is_some() && now.is_some() };
            !is_excused && intent.since < grounds.began && fulfils(Some(was), &wanted) && !fulfils(now, &wanted)
        });
        let is_a_mappings = was.username == Rights::Viewer.identity().username;
        if now.is_none() && (serves_a_mapping || (is_a_mappings && !principal.is_withdrawn && !has_expired)) {
            self.fail(Check::RevokesUnasked, &change);
        }
        if serves_a_mapping || principal.incumbent.as_ref() == Some(was) {
            self.fail(Check::DisplacesIncumbent, &change);
        }
    }

    fn judge_dropped_role(&mut self, role: &Key, is_replaced: bool, grounds: &Grounds, change: &str) {
        // Nodes that took a person's role afterwards give way to that person.
        if is_replaced && self.access.read_ledger().grants.get(role).is_some_and(|grant| !grant.is_for_nodes()) {
            return;
        }
        // An entry's type cannot be edited, so restoring one for Windows over someone's for Linux takes two calls.
        let is_for_windows = self.access.read_ledger().grants.get(role).is_some_and(|grant| {
            grant.identity.is_windows_node()
                && grant.entry.iter().any(|record| record.made.is_some() && record.is_changing)
        });
        if is_for_windows && self.principal(role).entry_tampered.is_some() {
            return;
        }
        if !is_replaced && !grounds.knows_usage {
            self.fail(Check::DropsRoleWithoutAnswer, change);
        }
        let theirs = self.cloud.foreign.iter().filter(|it| it.has_ec2_nodes_on(role)).map(|it| it.since).min();
        if self.has_stack_on(role) || theirs.is_some_and(|since| since < grounds.began) {
            self.fail(Check::UnmapsRoleInUse, change);
        }
        self.principal(role).is_owed |= theirs.is_some();
    }

    pub(super) fn has_stack_on(&self, role: &Key) -> bool {
        let mut stacks = self.cloud.stacks.values().filter(|stack| stack.phase() != Phase::CreateFailed);
        stacks.any(|stack| stack.nodes.as_ref().is_some_and(|nodes| nodes.role.key() == *role))
    }
}
