//! Keeping the record of who asked for what, and who came first.

use std::collections::BTreeSet;

use drover_crds::condition::READY;

use super::access::surplus;
use super::judge::Judge;
use super::record::Intent;
use crate::history::{App, Flaw, Name, Rights, Step, Trouble, Who};
use crate::world::{Access, Machine, Row, View, surge_and_unavailable};

impl Judge<'_> {
    pub(super) fn note_applied(&mut self, name: Name, step: Step) {
        let (sizes, final_sizes) = Default::default();
        let new = Intent {
            step,
            is_in_git: true,
            since: self.now,
            edited: self.now,
            was_ready: false,
            has_had_good_nodes: false,
            is_served: false,
            sizes,
            final_sizes,
            has_size_taken_back: false,
            is_approved: false,
            given_up: None,
            unrecorded_sizes: BTreeSet::new(),
            autoscaled: None,
            autoscaled_in_roll: None,
        };
        let old = self.record.intents.remove(&name).unwrap_or_else(|| new.clone());
        let (since, edited, was_ready) = (self.now, self.now, old.is_served);
        let mut intent = Intent { step, is_in_git: true, since, edited, was_ready, is_served: false, ..old.clone() };
        if old.step != step {
            intent.given_up = None;
        }
        self.record.confirmed.remove(&name);
        self.record.repaired_in_vain.remove(&name);
        self.record.are_pods_excused |=
            name == App::GROUP && intent.size() < old.size() && self.apps.contains(&App::Database) && !old.is_served;
        if let Some(size) = intent.size() {
            if old.size() != Some(size) {
                intent.has_size_taken_back = old.sizes.contains(&size);
                // An edit that is taken back before Drover has seen it is no edit.
                intent.final_sizes =
                    old.autoscaled.iter().filter(|(_, over)| *over == size).map(|(it, _)| *it).collect();
                if intent.has_size_taken_back || !intent.final_sizes.is_empty() {
                    intent.final_sizes.extend(&old.unrecorded_sizes);
                }
            }
            if old.size() != Some(size) || intent.sizes.is_empty() || intent.sizes.contains(&0) {
                intent.final_sizes.insert(size);
            }
            intent.sizes.insert(size);
            // Drover cannot tell which of the two came first.
            if let Some((_, change)) = old.autoscaled_in_roll.filter(|it| self.now.duration_since(it.0).as_secs() <= 15)
            {
                intent.allow_change(change);
            }
        }
        self.record.intents.insert(name, intent);

        if let Some(spec) = old.mapping().filter(|_| old.step != step) {
            self.principal(&spec.who.key()).is_withdrawn = true;
        }
        // The grant that came with eksctl's stack is adopted with it, and goes as `eksctl delete nodegroup` would take it.
        if matches!(step, Step::Group(_, spec) if spec.adopts) {
            self.principal(&Who::Nodes.key()).incumbent = None;
        }
        match step {
            Step::Group(_, spec) => _ = spec.role.map(|role| self.principal(&role.key()).askers.insert(name)),
            Step::Mapping(_, spec) => {
                let principal = self.principal(&spec.who.key());
                principal.askers.insert(name);
                principal.rights.push(spec.rights);
                if !matches!(spec.rights, Rights::Nodes(_)) {
                    principal.incumbent.take_if(|incumbent| spec.adopt && !incumbent.is_any_node());
                }
                // A mapping that asked for just what was there has taken it over, and may edit it.
                if principal.asked_as_stranger.contains(&name) && spec.rights != Rights::Stranger {
                    principal.incumbent = None;
                }
                principal.asked_as_stranger.extend((spec.rights == Rights::Stranger).then_some(name));
            }
            _ => {}
        }
    }

    pub(super) fn note_deleted(&mut self, name: Name, orphans: bool) {
        if orphans {
            self.note_abandoned(name);
        }
        let intent = self.record.intents.get_mut(&name).unwrap();
        (intent.is_in_git, intent.is_served, intent.since) = (false, false, self.world.now);
        intent.has_had_good_nodes = false;
        if orphans {
            return;
        }
        intent.sizes.insert(0);
        if let Some(spec) = intent.mapping() {
            self.principal(&spec.who.key()).is_withdrawn = true;
        }
    }

    pub(super) fn note_confirmed(&mut self, name: Name) {
        self.record.confirmed.insert(name);
        self.record.are_pods_excused |= name == App::GROUP;
    }

    pub(super) fn note_restore(&mut self) {
        for name in self.record.intents.keys().copied().collect::<Vec<_>>() {
            self.note_abandoned(name);
        }
    }

    /// Its status goes with it, and that is all that knows of an edit which is under way.
    fn note_abandoned(&mut self, name: Name) {
        self.record.abandoned.insert(name);
        let revisions: Vec<_> =
            self.world.cloud.revisions_of(name).filter_map(|(stack, _)| stack.scaling_group()).collect();
        let (total, is_rolling) = (revisions.iter().map(|live| live.desired).sum::<u32>(), revisions.len() > 1);
        let intent = self.record.intents.get_mut(&name).unwrap();
        // The successor of a single node cannot be told from a node of the autoscaler's either.
        if self.record.troubled.contains(&name) {
            let most = intent.sizes.last().map_or(0, |size| size + surge_and_unavailable(name).0).max(total).min(4);
            let least = intent.sizes.last().copied().unwrap_or(most);
            intent.sizes.extend(least..=most);
            intent.final_sizes.extend(least..=most);
        }
        intent.has_had_good_nodes &= intent.is_served;
        self.record.are_pods_excused |= name == App::GROUP && !intent.is_served;
        if !std::mem::take(&mut intent.is_served) {
            // The stack may still record this size, while another was set and then taken back.
            if intent.has_size_taken_back {
                intent.final_sizes.extend(&intent.sizes);
            }
            intent.unrecorded_sizes.extend(intent.size().into_iter().chain([total]));
            // Nodes that a roll had yet to shed cannot be told from the autoscaler's, so all but the surge stay.
            if let Some(size) = intent.size().filter(|_| is_rolling && intent.sizes.len() > 1) {
                intent.final_sizes.extend(size..=total.saturating_sub(surge_and_unavailable(name).0));
            }
            if let Some(spec) = intent.mapping() {
                let principal = self.principal(&spec.who.key());
                principal.is_half_edited |=
                    principal.is_withdrawn || principal.rights.iter().any(|rights| *rights != spec.rights);
            }
        }
    }

    pub(super) fn note_updated(&mut self, name: Name) {
        let object = &self.world.resources[&name];
        if object.group().and_then(|group| group.status.as_ref()).is_some_and(|status| status.verdict.is_some()) {
            self.record.rolled_back.insert(name);
        }
        if object.dependent().has_finalizer() && !object.dependent().is_deleted() {
            self.record.abandoned.remove(&name);
            let intent = self.record.intents.get_mut(&name).unwrap();
            intent.is_served |= object.is(READY);
            if intent.is_served {
                intent.unrecorded_sizes.clear();
                intent.has_had_good_nodes = intent.group().is_some_and(|spec| spec.flaw.is_none());
                if let Some(spec) = intent.mapping().filter(|spec| spec.rights == Rights::Admin && spec.lasts.is_none())
                {
                    self.principal(&spec.who.key()).has_administered = true;
                }
            }
        }
    }

    pub(super) fn note_autoscaled(&mut self, group: Name, size: u32) {
        let intent = self.record.intents.get_mut(&group).unwrap();
        (intent.sizes, intent.final_sizes) = ([size].into(), [size].into());
        intent.autoscaled = intent.size().map(|desired| (size, desired));
        self.note_disturbed(group);
    }

    /// A request of Drover's that crosses the autoscaler's can undo it.
    pub(super) fn note_autoscaled_in_roll(&mut self, group: Name, change: i32) {
        let intent = self.record.intents.get_mut(&group).unwrap();
        intent.allow_change(change);
        intent.autoscaled_in_roll = Some((self.world.now, change));
        self.note_disturbed(group);
    }

    pub(super) fn note_disturbed(&mut self, group: Name) {
        let Some(intent) = self.record.intents.get_mut(&group) else { return };
        self.record.troubled.extend(intent.group().filter(|spec| spec.repairs).map(|_| group));
        intent.since = self.world.now;
        // The scheduler may put a lost node's pods where they crash.
        let may_crash = intent.group().is_some_and(|spec| spec.flaw == Some(Flaw::CrashesPods));
        self.record.are_pods_excused |= group == App::GROUP && (may_crash || self.apps.contains(&App::Database));
    }

    pub(super) fn note_troubled(&mut self, group: Name) {
        self.record.troubled.insert(group);
        let is_dead =
            |it: &Machine| [Trouble::DeadKubelet, Trouble::DeletedNode].iter().any(|fatal| it.troubles.contains(fatal));
        let mut own = self.world.machines.values().filter(|machine| machine.group == group && !machine.is_leaving);
        self.record.are_pods_excused |= group == App::GROUP && own.all(is_dead);
    }

    pub(super) fn note_tampering(&mut self, before: &Access) {
        let (after, now) = (self.access.clone(), self.now);
        // While an edit is under way, a successor goes by the number of copies, and takes a new one for Drover's.
        let (ledger, added) = (after.read_ledger(), surplus(&after.rows, &before.rows));
        let is_under_way = |row: &Row| {
            let grant = ledger.grants.get(&row.key);
            grant.is_some_and(|grant| {
                grant.claimants.iter().any(|it| !grant.only_entry && !ledger.secures(&row.key, it))
            })
        };
        self.record.own_rows.extend(added.into_iter().filter(|row| row.identity.is_ec2_node() && is_under_way(row)));
        for key in &before.principals() | &after.principals() {
            let rows = |access: &Access| access.rows.iter().filter(|row| row.key == *key).cloned().collect::<Vec<_>>();
            if rows(before) != rows(&after) || before.entries.get(key) != after.entries.get(key) {
                let principal = self.principal(key);
                let is_first = principal.askers.is_empty() && !key.as_str().contains("made-");
                principal.incumbent = after.identity(key, View::Stored).filter(|_| is_first).cloned();
                (principal.tampered, principal.is_owed) = (Some(now), false);
                if before.entries.get(key) != after.entries.get(key) {
                    principal.entry_tampered = Some(now);
                }
            }
        }
    }

    /// Whoever changes the mode answers for those whom that locks out.
    pub(super) fn note_new_mode(&mut self) {
        for key in self.access.clone().principals() {
            let now = self.now;
            let principal = self.principal(key);
            (principal.incumbent, principal.tampered, principal.is_owed) = (None, Some(now), false);
        }
    }
}
