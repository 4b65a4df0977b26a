//! What must hold once nothing more happens.

use drover_core::access::{Claimant, Grant, Key};
use drover_core::group::Revision;
use drover_core::stack::Phase;
use drover_crds::Reason;
use drover_crds::condition::{READY, STALLED};

use super::Check;
use super::access::fulfils;
use crate::history::{GroupSpec, MappingSpec, Mode, Name, Rights, Step, Who};
use crate::world::{LABEL, Object, Recipe, View, World, owner_of};

/// Why a claim may be refused for good.
const REFUSALS: [Reason; 8] = [
    Reason::RoleNotAuthorised,
    Reason::RoleConflict,
    Reason::MappingConflict,
    Reason::AlreadyMapped,
    Reason::ProtectedPrincipal,
    Reason::AccessShadowed,
    Reason::NoEntryEquivalent,
    Reason::AccessEntriesRequired,
];

type Verdict = Result<(), (Check, String)>;

fn ensure(holds: bool, check: Check, detail: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err((check, detail())) }
}

impl World {
    pub fn judge_rest(&mut self) {
        let resources = self.resources.iter().try_for_each(|(name, object)| self.judge_resource(*name, object));
        if let Err((check, detail)) = resources.and_then(|()| self.judge_leftovers()) {
            self.fail(check, detail);
        }
    }

    pub fn summary(&self) -> String {
        self.resources.iter().map(|(name, object)| format!("{name}: {object}")).collect::<Vec<_>>().join("; ")
    }

    fn judge_resource(&self, name: Name, object: &Object) -> Verdict {
        let describe = || format!("{name}: {object}");
        // A role that someone else's entry overrides cannot be restored, and the group stalls on it.
        for revision in self.revisions_of(name).filter(|_| !object.is(STALLED)) {
            let role = revision.deployed.record.resolved.role.key();
            ensure(self.access.admits_nodes(&role, View::InEffect), Check::LeavesRoleUnrestored, describe)?;
        }
        if self.is_held(name) {
            return ensure(self.has_cause_to_hold(name), Check::StallsWithoutCause, describe);
        }
        ensure(
            !object.dependent().is_deleted() && (object.is(READY) || object.is(STALLED)),
            Check::NeverSettles,
            describe,
        )?;
        let step = self.record.intents[&name].step;
        if object.is(STALLED) {
            let reason = &object.progress().unwrap().condition(STALLED).unwrap().reason;
            let is_refused = REFUSALS.iter().any(|refusal| refusal.as_str() == reason);
            ensure(is_refused && self.is_contested(step), Check::StallsWithoutCause, describe)?;
        }
        match step {
            Step::Mapping(_, spec) if object.is(READY) => self.judge_mapping(spec),
            Step::Mapping(_, spec) if spec.who != Who::Guard => self.judge_refused_mapping(name, spec),
            Step::Group(_, spec) if object.is(READY) => self.judge_group(name, object, spec),
            _ => Ok(()),
        }
    }

    fn is_held(&self, name: Name) -> bool {
        let stalled = self.resources.get(&name).and_then(|object| object.progress()?.condition(STALLED));
        stalled.is_some_and(|stalled| stalled.reason == Reason::DeletionHeld.as_str())
    }

    /// One of its principals is the last administrator, or had access that no record of Drover's explained.
    fn has_cause_to_hold(&self, name: Name) -> bool {
        let admin = Rights::Admin.identity();
        let is_admin = |key: &Key| fulfils(self.access.identity(key, View::Stored), &admin);
        let ledger = self.access.read_ledger();
        let stays_admin = |key: &Key| {
            let mut claimants = ledger.grants.get(key).into_iter().flat_map(|grant| &grant.claimants);
            is_admin(key)
                && claimants
                    .next()
                    .is_some_and(|it| self.resources.get(&it.name.parse().unwrap()).is_some_and(|it| it.is(READY)))
        };
        let has_another = self.record.principals.keys().any(stays_admin);
        self.record.principals.iter().filter(|(_, it)| it.askers.contains(&name)).any(|(key, principal)| {
            (is_admin(key) && !has_another) || principal.tampered.is_some() || principal.is_half_edited
        })
    }

    /// It has no group that it no longer asks for.
    fn judge_refused_mapping(&self, name: Name, MappingSpec { who, rights, .. }: MappingSpec) -> Verdict {
        let ledger = self.access.read_ledger();
        let is_its_own =
            |grant: &Grant| !grant.is_for_nodes() && grant.claimants.iter().any(|it| it.name == name.to_string());
        let has = self
            .access
            .identity(&who.key(), View::InEffect)
            .filter(|it| ["person", "admin"].contains(&it.username.as_str()));
        let has_more = has.is_some_and(|has| !has.groups.iter().all(|group| rights.identity().groups.contains(group)));
        let keeps_more = has_more && ledger.grants.get(&who.key()).is_some_and(is_its_own);
        ensure(!keeps_more, Check::KeepsWhatWasTakenAway, || format!("{who:?} is {has:?}, and asks for {rights:?}"))
    }

    fn is_contested(&self, step: Step) -> bool {
        let who = match step {
            Step::Mapping(_, spec) if spec.rights == Rights::Policy && self.access.mode == Mode::ConfigMap => {
                return true;
            }
            Step::Mapping(_, MappingSpec { who, .. }) | Step::Group(_, GroupSpec { role: Some(who), .. }) => who,
            _ => return false,
        };
        let principal = &self.record.principals[&who.key()];
        matches!(who, Who::Guard | Who::Operator)
            || principal.tampered.is_some()
            || principal.askers.len() > 1
            // A mapping for nodes that is edited into another kind, or the reverse, may be refused. It keeps what it had.
            || principal.rights.windows(2).any(|pair| pair[0] != pair[1] && pair.iter().any(|it| matches!(it, Rights::Nodes(_))))
            || self.foreign.iter().any(|it| it.role == who.key())
    }

    fn judge_mapping(&self, MappingSpec { who, rights, .. }: MappingSpec) -> Verdict {
        let identity = self.access.identity(&who.key(), View::InEffect);
        let has_policy = self.access.entries.get(&who.key()).is_some_and(|entry| !entry.spec.policies.is_empty());
        let needs_policy =
            rights == Rights::Policy || (rights == Rights::Admin && self.access.entries.contains_key(&who.key()));
        let is_as_asked = fulfils(identity, &rights.identity()) && has_policy == needs_policy;
        ensure(is_as_asked, Check::ReadyButNotAsAsked, || format!("{who:?} is {identity:?}, and not {rights:?}"))
    }

    fn judge_group(&self, name: Name, object: &Object, spec: GroupSpec) -> Verdict {
        let revisions: Vec<_> = self.revisions_of(name).collect();
        let role_stacks = self.role_stacks.values().filter(|stack| owner_of(stack) == name).count();
        ensure(revisions.len() == 1 && role_stacks == usize::from(spec.role.is_none()), Check::LeaksStack, || {
            format!("{name} has {} revisions and {role_stacks} roles", revisions.len())
        })?;
        let Revision { stack, scaling_group, .. } = revisions[0];
        let live = scaling_group.as_ref().unwrap();
        let sizes = &self.record.intents[&name].final_sizes;
        ensure(sizes.contains(&live.desired), Check::ResetsSize, || {
            format!("{name} has {}, not {sizes:?}", live.desired)
        })?;

        let machines = self.machines.values().filter(|machine| machine.group == name);
        let nodes = machines.filter_map(|machine| machine.ready_node());
        let good = nodes.filter(|node| !node.is_cordoned && node.labels[LABEL] == spec.label.to_string()).count();
        let is_as_asked = self.record.recipes[&stack.id] == Recipe::of(&object.group().unwrap().spec)
            && matches!(stack.status.phase(), Phase::Settled | Phase::UpdateUndone)
            && (good, live.min, live.max) == (live.desired as usize, 1, 4)
            && !live.suspended.contains("Launch");
        ensure(is_as_asked, Check::ReadyButNotAsAsked, || format!("{name} has {good} good nodes in {live:?}"))
    }

    fn judge_leftovers(&self) -> Verdict {
        let is_accounted_for = |name: Name| self.resources.contains_key(&name) || self.record.abandoned.contains(&name);
        for stack in self.stacks() {
            ensure(is_accounted_for(owner_of(stack)), Check::LeaksStack, || stack.name.clone())?;
        }
        let ledger = self.access.read_ledger();
        for (key, grant) in &ledger.grants {
            let is_kept_for_nodes = grant.claimants.is_empty() && self.is_in_use(key);
            let is_asked_for = !grant.claimants.is_empty() && grant.claimants.iter().all(|it| self.may_hold(it, key));
            ensure(is_kept_for_nodes || is_asked_for, Check::LeaksGrant, || format!("the ledger has {grant:?}"))?;
        }
        for key in self.access.principals().into_iter().filter(|key| self.access.identity(key, View::Stored).is_some())
        {
            let owner = Key::of_principal(key.as_str());
            let principal = self.record.principals.get(&owner).cloned().unwrap_or_default();
            // Nobody but Drover writes these usernames.
            let is_a_mappings = self
                .access
                .identity(key, View::Stored)
                .is_some_and(|it| ["person", "admin"].contains(&it.username.as_str()));
            if ledger.grants.contains_key(&owner) || (principal.tampered.is_some() && !is_a_mappings) {
                continue;
            }
            // An orphan that differs from the ledger cannot be told from someone's edit by hand, and is only reported.
            let describe = || format!("{key} is mapped, and has no grant in the ledger");
            ensure(principal.is_half_edited, Check::LeaksGrant, describe)?;
            ensure(ledger.remnants.contains_key(&owner), Check::HidesAccess, describe)?;
        }
        for (role, _) in self.record.principals.iter().filter(|(role, it)| it.is_owed && self.is_in_use(role)) {
            ensure(self.access.admits_nodes(role, View::InEffect), Check::LeavesRoleUnrestored, || format!("{role}"))?;
        }
        Ok(())
    }

    fn is_in_use(&self, role: &Key) -> bool {
        self.has_own_nodes_on(role) || self.foreign.iter().any(|it| it.role == *role && it.as_user().is_some())
    }

    fn may_hold(&self, claimant: &Claimant, key: &Key) -> bool {
        let name: Name = claimant.name.parse().unwrap();
        let has_nodes = || self.revisions_of(name).any(|revision| revision.deployed.record.resolved.role.key() == *key);
        let asks = match self.record.intents[&name].step {
            Step::Mapping(_, spec) => spec.who.key() == *key,
            Step::Group(_, spec) => spec.role.is_some_and(|role| role.key() == *key) || has_nodes(),
            _ => false,
        };
        self.record.abandoned.contains(&name) || (self.resources.contains_key(&name) && asks) || self.is_held(name)
    }
}
