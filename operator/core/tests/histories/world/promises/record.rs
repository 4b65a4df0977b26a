//! What the checks remember: who asked for what, and who came first.

use std::collections::{BTreeMap, BTreeSet};

use drover_core::access::{Identity, Key};
use drover_crds::condition::READY;
use jiff::Timestamp;

use super::access::surplus;
use crate::history::{MappingSpec, Name, Rights, Step};
use crate::world::{Access, Object, Recipe, Row, View, World, budget_of};

#[derive(Clone, Default)]
pub struct Record {
    pub intents: BTreeMap<Name, Intent>,
    /// Resources that went without releasing anything, and have not been taken up again.
    pub abandoned: BTreeSet<Name>,
    pub principals: BTreeMap<Key, Principal>,
    /// One for each row that Drover has added to aws-auth and not removed.
    pub own_rows: Vec<Row>,
    /// What each revision was made for, by stack id.
    pub recipes: BTreeMap<String, Recipe>,
    /// The token of each stack's last operation, by stack id.
    pub tokens: BTreeMap<String, String>,
    pub is_settled: bool,
}

/// What the user wants of one resource.
#[derive(Clone)]
pub struct Intent {
    pub step: Step,
    pub is_in_git: bool,
    /// When the spec last changed, or a node was taken away.
    pub since: Timestamp,
    /// It has been Ready with this spec.
    pub is_served: bool,
    /// The autoscaler's last size, if any, and every size asked for since. A deletion asks for 0.
    pub sizes: BTreeSet<u32>,
    /// The sizes that it may end with.
    pub final_sizes: BTreeSet<u32>,
    has_size_taken_back: bool,
    /// Sizes that may have been set and not recorded when the status was lost.
    unrecorded_sizes: BTreeSet<u32>,
    /// The autoscaler's size, and the `desiredCapacity` that it overrode.
    autoscaled: Option<(u32, u32)>,
}

#[derive(Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Principal {
    /// The resources that have ever asked for it.
    pub askers: BTreeSet<Name>,
    /// What mappings have asked for it.
    pub rights: Vec<Rights>,
    /// A mapping of it as an administrator has been Ready.
    pub has_administered: bool,
    /// The mappings that have asked for what others give by hand.
    pub asked_as_stranger: BTreeSet<Name>,
    /// Its mapping vanished in the middle of an edit or a deletion.
    pub is_half_edited: bool,
    /// A mapping for it has been deleted or changed.
    pub is_withdrawn: bool,
    /// What someone else had made of it before any resource asked.
    pub incumbent: Option<Identity>,
    /// When someone else last changed it.
    pub tampered: Option<Timestamp>,
    /// Likewise, its access entry.
    pub entry_tampered: Option<Timestamp>,
    /// Drover dropped it just as others' nodes took it up, so it has to put it back.
    pub is_owed: bool,
}

impl Rights {
    pub fn identity(self) -> Identity {
        let person = |group: &str| Identity { username: "person".into(), groups: vec![group.into()] };
        match self {
            Self::Viewer => person("viewers"),
            Self::Editor | Self::Policy => person("editors"),
            Self::Admin => Identity { username: "admin".into(), groups: vec!["system:masters".into()] },
            Self::Stranger => Identity { username: "stranger".into(), groups: vec!["strangers".into()] },
            Self::Nodes(nodes) => Identity::node(nodes),
        }
    }
}

impl Principal {
    pub fn was_asked_for_as_a_person(&self) -> bool {
        self.rights.iter().any(|rights| !matches!(rights, Rights::Nodes(_)))
    }
}

impl Intent {
    pub fn mapping(&self) -> Option<MappingSpec> {
        if let Step::Mapping(_, spec) = self.step { Some(spec) } else { None }
    }

    fn size(&self) -> Option<u32> {
        if let Step::Group(_, spec) = self.step { Some(spec.size) } else { None }
    }
}

impl World {
    pub fn principal(&mut self, key: &Key) -> &mut Principal {
        self.record.principals.entry(key.clone()).or_default()
    }

    pub fn note_applied(&mut self, name: Name, step: Step) {
        let (sizes, final_sizes) = Default::default();
        let new = Intent {
            step,
            is_in_git: true,
            since: self.now,
            is_served: false,
            sizes,
            final_sizes,
            has_size_taken_back: false,
            unrecorded_sizes: BTreeSet::new(),
            autoscaled: None,
        };
        let old = self.record.intents.remove(&name).unwrap_or_else(|| new.clone());
        let mut intent = Intent { step, is_in_git: true, since: self.now, is_served: false, ..old.clone() };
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
        }
        self.record.intents.insert(name, intent);

        if let Some(spec) = old.mapping().filter(|_| old.step != step) {
            self.principal(&spec.who.key()).is_withdrawn = true;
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

    pub fn note_deleted(&mut self, name: Name, orphans: bool) {
        if orphans {
            self.note_abandoned(name);
        }
        let intent = self.record.intents.get_mut(&name).unwrap();
        (intent.is_in_git, intent.is_served, intent.since) = (false, false, self.now);
        if orphans {
            return;
        }
        intent.sizes.insert(0);
        if let Some(spec) = intent.mapping() {
            self.principal(&spec.who.key()).is_withdrawn = true;
        }
    }

    pub fn note_restore(&mut self) {
        for name in self.record.intents.keys().copied().collect::<Vec<_>>() {
            self.note_abandoned(name);
        }
    }

    /// Its status goes with it, and that is all that knows of an edit which is under way.
    fn note_abandoned(&mut self, name: Name) {
        self.record.abandoned.insert(name);
        let revisions: Vec<_> =
            self.revisions_of(name).filter_map(|revision| revision.scaling_group.as_ref()).collect();
        let (total, is_rolling) = (revisions.iter().map(|live| live.desired).sum::<u32>(), revisions.len() > 1);
        let intent = self.record.intents.get_mut(&name).unwrap();
        if !std::mem::take(&mut intent.is_served) {
            // The stack may still record this size, while another was set and then taken back.
            if intent.has_size_taken_back {
                intent.final_sizes.extend(&intent.sizes);
            }
            intent.unrecorded_sizes.extend(intent.size().into_iter().chain([total]));
            // Nodes that a roll had yet to shed cannot be told from the autoscaler's, so all but the surge stay.
            if let Some(size) = intent.size().filter(|_| is_rolling && intent.sizes.len() > 1) {
                intent.final_sizes.extend(size..=total.saturating_sub(budget_of(name).0));
            }
            if let Some(spec) = intent.mapping() {
                let principal = self.principal(&spec.who.key());
                principal.is_half_edited |=
                    principal.is_withdrawn || principal.rights.iter().any(|rights| *rights != spec.rights);
            }
        }
    }

    pub fn note_updated(&mut self, name: Name, object: &Object) {
        if object.dependent().has_finalizer() && !object.dependent().is_deleted() {
            self.record.abandoned.remove(&name);
            let intent = self.record.intents.get_mut(&name).unwrap();
            intent.is_served |= object.is(READY);
            if intent.is_served {
                intent.unrecorded_sizes.clear();
                if let Some(spec) = intent.mapping().filter(|spec| spec.rights == Rights::Admin) {
                    self.principal(&spec.who.key()).has_administered = true;
                }
            }
        }
    }

    pub fn note_autoscaled(&mut self, group: Name, size: u32) {
        let intent = self.record.intents.get_mut(&group).unwrap();
        (intent.sizes, intent.final_sizes) = ([size].into(), [size].into());
        intent.autoscaled = intent.size().map(|desired| (size, desired));
        self.note_disturbed(group);
    }

    pub fn note_disturbed(&mut self, group: Name) {
        self.record.intents.get_mut(&group).unwrap().since = self.now;
    }

    pub fn note_tampering(&mut self, before: &Access) {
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
    pub fn note_new_mode(&mut self) {
        for key in self.access.clone().principals() {
            let now = self.now;
            let principal = self.principal(key);
            (principal.incumbent, principal.tampered, principal.is_owed) = (None, Some(now), false);
        }
    }
}
