//! What is remembered of aws-auth, and what comes back when a section or the whole ConfigMap is lost.

use std::collections::BTreeSet;

use drover_crds::AccessBackend;

use super::{Merge, Restored};
use crate::access::ledger::Seen;
use crate::access::{
    Arn, AwsAuth, Data, Deletion, Entry, Grant, Health, Key, Lapse, Section, SectionName, audit, salvage,
};

impl Merge<'_> {
    pub fn rebuild(&mut self) {
        match self.inputs.deletion {
            Some(deletion) if deletion.is_certain(self.inputs.ledger) => self.undo_deletion(deletion),
            _ => self.rebuild_lost_sections(),
        }
    }

    /// Never people: the edit that broke the section may have been revoking one.
    pub fn rebuild_lost_sections(&mut self) {
        let mut rebuilt = BTreeSet::new();
        for seen in &self.inputs.ledger.last_seen {
            let section = self.aws_auth.section_mut(seen.section());
            if matches!(section.health(), Health::Absent | Health::Broken { .. }) {
                section.append(&seen.arn, &seen.identity);
                rebuilt.insert(Key::of(&seen.arn));
            }
        }
        self.plan.restored.extend(rebuilt.iter().filter_map(|key| self.grants.get(key)).map(Restored::of));
    }

    /// Deleting all of it revokes nobody in particular. Revocations that are due follow in the same write.
    fn undo_deletion(&mut self, deletion: &Deletion) {
        let last_data = deletion.last_data.as_ref().filter(|data| is_readable(data));
        if let Some(data) = last_data {
            (self.aws_auth, self.plan.edits) = (AwsAuth::read(data), data.clone());
        }
        self.rebuild_lost_sections();
        if last_data.is_none() {
            self.append_remembered_people();
        }
        self.leave_out_unwanted_people();

        if self.aws_auth.sections().iter().all(|section| section.entries().next().is_none()) {
            (self.aws_auth, self.plan.edits) = (AwsAuth::read(&Data::new()), Data::new());
            return;
        }
        let is_back = |(key, grant): &(&Key, &Grant)| {
            !grant.only_entry && self.aws_auth.mentions(&grant.principal) && !self.is_released(key, grant)
        };
        self.plan.restored = self.grants.iter().filter(is_back).map(|(_, grant)| Restored::of(grant)).collect();
        self.plan.salvage.insert(salvage::DELETED_AT.into(), format!("{:.0}", deletion.since));
    }

    fn append_remembered_people(&mut self) {
        let is_anothers = |seen: &&Seen| self.grants.get(&Key::of(&seen.arn)).is_none_or(Grant::is_for_nodes);
        for seen in self.inputs.ledger.others.iter().filter(is_anothers) {
            self.aws_auth.section_mut(seen.section()).append(&seen.arn, &seen.identity);
        }
        for grant in self.grants.values().filter(|grant| !grant.is_for_nodes() && !grant.only_entry) {
            self.aws_auth.assign(&grant.principal, &grant.identity);
        }
    }

    fn leave_out_unwanted_people(&mut self) {
        let is_wanted = |key: &Key| match self.grants.get(key).filter(|it| !it.is_for_nodes() && !it.only_entry) {
            Some(grant) => self.owner_of(grant).is_none_or(|owner| owner.lapse != Some(Lapse::NamespaceNotAllowed)),
            None => self.keeps_others_in_aws_auth(),
        };
        let entries = self.aws_auth.sections().into_iter().flat_map(Section::entries);
        let people = entries.filter(|entry| !self.is_vital(entry)).map(|entry| Key::of(&entry.principal));
        for key in people.filter(|key| !is_wanted(key)).collect::<BTreeSet<_>>() {
            self.aws_auth.remove_person(&key, |_| true);
        }
    }

    /// Notes in the ledger who is in aws-auth once this plan is written.
    pub fn remember_aws_auth(&mut self) {
        let (mut vital, mut others) = (Vec::new(), Vec::new());
        let (grants, accounts) = (&self.plan.ledger_after.grants, audit::accounts(&self.aws_auth));
        for section in self.aws_auth.sections() {
            for entry in section.entries() {
                let key = Key::of(&entry.principal);
                let is_in_effect = || match section.name() {
                    SectionName::Accounts => accounts.contains(&entry.principal),
                    _ => self.aws_auth.answers(&key).into_iter().any(|answer| std::ptr::eq(answer, entry)),
                };
                let seen = || Seen {
                    arn: entry.principal.clone(),
                    identity: entry.identity.clone(),
                    in_map_users: section.name() == SectionName::Users,
                };
                if self.is_vital(entry) && section.name() != SectionName::Accounts {
                    vital.push(seen());
                } else if self.keeps_others_in_aws_auth() && !grants.contains_key(&key) && is_in_effect() {
                    others.push(seen());
                }
            }
        }
        // If the ledger has no room for all, administrators can add back the rest.
        others.sort_by_key(|seen| !seen.identity.is_in_masters());
        (self.plan.ledger_after.last_seen, self.plan.ledger_after.others) = (vital, others);
    }

    /// Kubelets' entries, and Drover's own.
    fn is_vital(&self, entry: &Entry) -> bool {
        entry.identity.is_any_node() || self.inputs.operator.map(Arn::key) == Some(Key::of(&entry.principal))
    }

    fn keeps_others_in_aws_auth(&self) -> bool {
        self.eks.entries.is_none() || self.eks.backend != AccessBackend::AccessEntries
    }
}

fn is_readable(data: &Data) -> bool {
    let is_lost = |health: &Health| matches!(health, Health::Broken { .. } | Health::PastLimit(_));
    !AwsAuth::read(data).sections().iter().any(|section| is_lost(section.health()))
}
