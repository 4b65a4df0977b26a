//! What must hold once nothing more happens.

use drover_core::access::{Claimant, Grant, Key};
use drover_core::stack::Phase;
use drover_crds::Reason;
use drover_crds::condition::{AVAILABLE, READY, STALLED};

use super::access::fulfils;
use super::check::Check;
use super::judge::Judge;
use crate::history::{App, Canary, Flaw, GroupSpec, MappingSpec, Mode, Name, Rights, Step, Trouble, Who};
use crate::world::{LABEL, Machine, Object, Recipe, View, surge_and_unavailable};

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

type Outcome = Result<(), (Check, String)>;

fn ensure(holds: bool, check: Check, detail: impl FnOnce() -> String) -> Outcome {
    if holds { Ok(()) } else { Err((check, detail())) }
}

/// Why a group whose nodes have a flaw may stall.
const FLAWS: [Reason; 3] = [Reason::NodesNotJoining, Reason::NodesNotReady, Reason::PodsCannotMove];

impl Judge<'_> {
    pub fn judge_rest(&mut self) {
        self.judge_expiries_at_rest();
        let resources = self.resources.iter().try_for_each(|(name, object)| self.judge_resource(*name, object));
        if let Err((check, detail)) = resources.and_then(|()| self.judge_leftovers()).and_then(|()| self.judge_pods()) {
            self.fail(check, detail);
        }
    }

    pub fn summary(&self) -> String {
        self.resources.iter().map(|(name, object)| format!("{name}: {object}")).collect::<Vec<_>>().join("; ")
    }

    fn judge_resource(&self, name: Name, object: &Object) -> Outcome {
        let describe = || format!("{name}: {object}");
        for (_, nodes) in self.cloud.revisions_of(name) {
            let role = nodes.role.key();
            // A role that someone else's entry overrides cannot be restored, and the group stalls on it.
            let is_overridden = object.is(STALLED) && self.access.identity(&role, View::InEffect).is_some();
            ensure(
                self.access.admits_nodes(&role, View::InEffect) || is_overridden,
                Check::LeavesRoleUnrestored,
                describe,
            )?;
        }
        if self.is_held(name) {
            return ensure(self.has_cause_to_hold(name), Check::StallsWithoutCause, describe);
        }
        // The last pod that a PodDisruptionBudget keeps stays, when someone else has cost it the other.
        if object.reason() == Reason::DrainTimedOut.as_str() {
            let is_deleted_with_dead_node =
                object.dependent().is_deleted() && self.machines.values().any(|it| it.is_locked_out);
            let is_excused = self.record.are_pods_excused || is_deleted_with_dead_node;
            let is_kept = name == App::GROUP && self.apps.contains(&App::Web) && is_excused;
            return ensure(is_kept, Check::StallsWithoutCause, describe);
        }
        let intent = &self.record.intents[&name];
        if object.reason() == Reason::AwaitingApproval.as_str() {
            let needs_approval = intent.group().is_some_and(|spec| spec.canary == Some(Canary::NeedsApproval));
            return ensure(needs_approval && !intent.is_approved, Check::NeverSettles, describe);
        }
        let is_queued = object.reason() == Reason::RolloutQueued.as_str()
            && self.resources.values().filter(|other| other.group().is_some() && other.is(STALLED)).count() > 1;
        ensure(!object.dependent().is_deleted() && (object.is_settled() || is_queued), Check::NeverSettles, describe)?;
        let step = self.record.intents[&name].step;
        if object.is(STALLED) {
            ensure(self.has_cause_to_stall(name, object.reason()), Check::StallsWithoutCause, describe)?;
        }
        if let Step::Group(_, spec) = step {
            self.judge_availability(name, object, spec)?;
        }
        match step {
            Step::Mapping(_, spec) if spec.lasts.is_some() => {
                ensure(object.is(READY) && object.reason() == Reason::Expired.as_str(), Check::NeverSettles, describe)
            }
            Step::Mapping(_, spec) if object.is(READY) => self.judge_mapping(spec),
            Step::Mapping(_, spec) if spec.who != Who::Guard => self.judge_refused_mapping(name, spec),
            Step::Group(..) if object.reason() == Reason::RolledBack.as_str() => self.judge_rollback(name),
            Step::Group(_, spec) if object.is(READY) => self.judge_group(name, spec),
            _ => Ok(()),
        }
    }

    fn is_held(&self, name: Name) -> bool {
        self.resources.get(&name).is_some_and(|object| object.reason() == Reason::DeletionHeld.as_str())
    }

    fn has_cause_to_stall(&self, name: Name, reason: &str) -> bool {
        let is_among = |reasons: &[Reason]| reasons.iter().any(|it| it.as_str() == reason);
        let intent = &self.record.intents[&name];
        let has_flaw = intent.group().is_some_and(|spec| spec.flaw.is_some());
        let repairs = intent.group().is_some_and(|spec| spec.repairs);
        let is_unhealthy = |it: &&Machine| it.troubles.iter().any(|trouble| *trouble <= Trouble::FailedCheck);
        let unhealthy = self.machines.values().filter(|it| it.group == name).filter(is_unhealthy).count();
        // A spec that differs from eksctl's group, or a stack that is not there to be adopted.
        let is_unadopted = self.cloud.revisions_of(name).next().is_none() && intent.group().is_some_and(|it| it.adopts);
        (is_among(&REFUSALS) && self.is_contested(intent.step))
            || (is_among(&FLAWS) && has_flaw)
            || (is_among(&[Reason::RolledBack]) && (has_flaw || self.record.do_apps_fail))
            || (is_among(&FLAWS) && unhealthy > usize::from(repairs))
            || (is_among(&[Reason::RepairStopped]) && (unhealthy > 1 || has_flaw || self.has_lost_a_successor(name)))
            || (is_among(&[Reason::PodsCannotMove]) && name == App::GROUP && self.record.are_pods_excused)
            || (is_among(&[Reason::AdoptionMismatch, Reason::AdoptionRefused]) && is_unadopted && !self.may_adopt(name))
    }

    /// Whether a node is in trouble after a repair, which it may be the successor of.
    fn has_lost_a_successor(&self, name: Name) -> bool {
        let status = self.resources[&name].group().and_then(|group| group.status.as_ref());
        status.is_some_and(|it| it.replacement.repaired_at.is_some())
            && self.machines.values().any(|it| it.group == name && !it.troubles.is_empty())
    }

    fn may_adopt(&self, name: Name) -> bool {
        let is_as_eksctls =
            self.record.intents[&name].group().map(|spec| GroupSpec { size: 2, ..spec }) == Some(GroupSpec::ADOPTING);
        is_as_eksctls && self.cloud.stacks.values().any(|stack| !stack.is_drovers())
    }

    /// Nodes that cannot work cost no more than may be unavailable, and a group that lacks nodes says so.
    fn judge_availability(&self, name: Name, object: &Object, spec: GroupSpec) -> Outcome {
        let working = self.machines.values().filter(|it| it.group == name && it.working_node().is_some()).count();
        let is_short = working + (surge_and_unavailable(name).1 as usize) < self.least_size(name);
        let describe = || format!("{name} has {working} working nodes: {object}");
        ensure(!is_short || !object.is(AVAILABLE), Check::HidesOutage, describe)?;
        let has_fallback = self.record.intents[&name].has_had_good_nodes && !self.is_contested(Step::Group(name, spec));
        let cannot_work = matches!(spec.flaw, Some(Flaw::NeverJoins | Flaw::KeepsTaint));
        ensure(!(is_short && cannot_work && has_fallback), Check::LosesCapacity, describe)
    }

    fn judge_pods(&self) -> Outcome {
        let is_expected = self.record.intents.get(&App::GROUP).is_some_and(|it| it.has_had_good_nodes || it.is_served);
        let stranded =
            self.pods.iter().find(|(_, pod)| !pod.is_ready() && is_expected && !self.record.are_pods_excused);
        stranded
            .map_or(Ok(()), |(name, pod)| Err((Check::StrandsPods, format!("{name} is {pod:?}; {}", self.summary()))))
    }

    /// A group has an application's pods or eksctl's stack. Of a mapping's principals, one is the last administrator, or
    /// had access that no record of Drover's explained.
    fn has_cause_to_hold(&self, name: Name) -> bool {
        if self.record.intents[&name].group().is_some() {
            let has_eksctls = self.cloud.stacks.values().any(|stack| stack.group == name && stack.stack.is_eksctls());
            return !self.record.confirmed.contains(&name)
                && (has_eksctls || (name == App::GROUP && !self.apps.is_empty()));
        }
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
    fn judge_refused_mapping(&self, name: Name, MappingSpec { who, rights, .. }: MappingSpec) -> Outcome {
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
            || self.cloud.foreign.iter().any(|it| it.role == who)
    }

    fn judge_mapping(&self, MappingSpec { who, rights, .. }: MappingSpec) -> Outcome {
        let identity = self.access.identity(&who.key(), View::InEffect);
        let has_policy = self.access.entries.get(&who.key()).is_some_and(|entry| !entry.spec.policies.is_empty());
        let needs_policy =
            rights == Rights::Policy || (rights == Rights::Admin && self.access.entries.contains_key(&who.key()));
        let is_as_asked = fulfils(identity, &rights.identity()) && has_policy == needs_policy;
        ensure(is_as_asked, Check::ReadyButNotAsAsked, || format!("{who:?} is {identity:?}, and not {rights:?}"))
    }

    fn judge_group(&self, name: Name, spec: GroupSpec) -> Outcome {
        let revisions: Vec<_> = self.cloud.revisions_of(name).collect();
        let role_stacks = self
            .cloud
            .stacks
            .values()
            .filter(|it| it.group == name && it.nodes.is_none() && !it.stack.is_eksctls())
            .count();
        ensure(revisions.len() == 1 && role_stacks == usize::from(spec.role.is_none()), Check::LeaksStack, || {
            format!("{name} has {} revisions and {role_stacks} roles", revisions.len())
        })?;
        let (stack, nodes) = revisions[0];
        let live = stack.scaling_group().unwrap();
        let sizes = &self.record.intents[&name].final_sizes;
        // An adoption takes the live size for the one that is asked for.
        let is_adopted_size = spec.adopts && live.desired == GroupSpec::ADOPTING.size;
        ensure(sizes.contains(&live.desired) || is_adopted_size, Check::ResetsSize, || {
            format!("{name} has {}, not {sizes:?}", live.desired)
        })?;

        let machines = self.machines.values().filter(|machine| machine.group == name && machine.takes_pods());
        let good = machines
            .flat_map(|machine| &machine.node)
            .filter(|node| node.labels[LABEL] == spec.label.to_string())
            .count();
        // A first node's agent may be installed only once the group is Ready, so that is for `Available` to say.
        let awaits_agent = spec.flaw == Some(Flaw::KeepsTaint) && !self.resources[&name].is(AVAILABLE);
        let is_due = |trouble: &Trouble| match trouble {
            Trouble::DeadKubelet | Trouble::DeletedNode | Trouble::Marked => spec.repairs,
            Trouble::FailedCheck | Trouble::ScheduledEvent => !spec.managed,
            Trouble::Old => true,
            // The annotation is not in Git.
            Trouble::Requested => !self.has_orphaned,
        };
        let overdue = self.machines.iter().find(|(_, it)| it.group == name && it.troubles.iter().any(is_due));
        ensure(overdue.is_none(), Check::ReadyButNotAsAsked, || format!("{overdue:?} is not replaced"))?;
        let is_as_asked = nodes.recipe == Recipe::of_spec(spec)
            && nodes.has_hook != spec.managed
            && nodes.trusts_new_authority == self.cloud.new_authority.is_some()
            && matches!(stack.phase(), Phase::Settled | Phase::UpdateUndone)
            && (good == live.desired as usize || awaits_agent)
            && (live.min, live.max) == (1, 4)
            && !live.suspended.contains("Launch");
        ensure(is_as_asked, Check::ReadyButNotAsAsked, || format!("{name} has {good} good nodes in {live:?}"))
    }

    /// The group is whole again, on one revision.
    fn judge_rollback(&self, name: Name) -> Outcome {
        let revisions: Vec<_> = self.cloud.revisions_of(name).collect();
        ensure(revisions.len() == 1, Check::LeaksStack, || format!("{name} has {} revisions", revisions.len()))?;
        let live = revisions[0].0.scaling_group().unwrap();
        let sizes = &self.record.intents[&name].final_sizes;
        ensure(sizes.contains(&live.desired), Check::ResetsSize, || {
            format!("{name} has {}, not {sizes:?}", live.desired)
        })?;
        let serving = self.machines.values().filter(|machine| machine.group == name && machine.takes_pods()).count();
        let is_whole =
            serving == live.desired as usize && (live.min, live.max) == (1, 4) && !live.suspended.contains("Launch");
        ensure(is_whole, Check::LosesCapacity, || format!("{name} has {serving} nodes that take pods in {live:?}"))
    }

    fn judge_leftovers(&self) -> Outcome {
        let is_accounted_for = |name: Name| self.resources.contains_key(&name) || self.record.abandoned.contains(&name);
        for stack in self.cloud.stacks.values().filter(|stack| stack.is_drovers()) {
            ensure(is_accounted_for(stack.group), Check::LeaksStack, || stack.stack.name.clone())?;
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
        self.has_stack_on(role) || self.cloud.foreign.iter().any(|it| it.has_ec2_nodes_on(role))
    }

    fn may_hold(&self, claimant: &Claimant, key: &Key) -> bool {
        let name: Name = claimant.name.parse().unwrap();
        let has_nodes = || self.cloud.revisions_of(name).any(|(_, nodes)| nodes.role.key() == *key);
        let asks = match self.record.intents[&name].step {
            Step::Mapping(_, spec) => spec.who.key() == *key,
            Step::Group(_, spec) => spec.role.is_some_and(|role| role.key() == *key) || has_nodes(),
            _ => false,
        };
        self.record.abandoned.contains(&name) || (self.resources.contains_key(&name) && asks) || self.is_held(name)
    }
}
