//! The merge: every request, the ledger and the live aws-auth, folded into one write.

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::{Finding, Reason, keys};

use super::admission::{self, Guarded, Incumbent, Room};
use super::aws_auth::{MAX_BYTES, size_of, untouchable};
use super::ledger::{Before, Phase, Seen};
use super::node_grant::{NodeGrant, Outcome};
use super::usage::User;
use super::{
    Arn, AwsAuth, Claim, Claimant, ClaimantKind, Data, Grant, Health, Key, Ledger, Principal, Request, SectionName,
    Stance, Verdict, Verdicts, findings, salvage,
};
use crate::report::Report;

const MAX_FINDINGS: usize = 50;

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// One for every resource that names the cluster.
    pub requests: &'a [Request],
    /// Empty if the ConfigMap does not exist.
    pub aws_auth: &'a Data,
    pub ledger: &'a Ledger,
    pub salvage: &'a Data,
    pub operator: Option<&'a Arn>,
    pub protected: &'a [Arn],
    /// What AWS said when asked about a role, since its grant last changed. A role that is not here is unknown.
    pub usage: &'a BTreeMap<Key, Vec<User>>,
    /// Why AWS has not answered, if asking failed.
    pub usage_error: Option<&'a str>,
    pub is_paused: bool,
    pub is_suspended: bool,
    pub cluster_reads_aws_auth: bool,
}

/// The writes, in the order in which they must land, and what is true once they have.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub salvage: Data,
    /// Has every new grant, and still has every one that is being revoked.
    pub ledger_before: Ledger,
    /// The new text of each section that changes.
    pub edits: Data,
    pub ledger_after: Ledger,
    pub verdicts: Verdicts,
    pub restored: Vec<Restored>,
    /// Roles to ask AWS about now, since something waits for the answer.
    pub questions: BTreeSet<Key>,
    /// Roles that are kept only for others' nodes, to ask about now and then.
    pub retained: BTreeSet<Key>,
    pub findings: Vec<Finding>,
    /// The first section that does not parse, or whose saved text awaits review.
    pub damage: Option<Report>,
    /// What keeps the cluster from being Ready.
    pub obstacle: Option<Report>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restored {
    pub principal: Principal,
    pub claimants: BTreeSet<Claimant>,
}

pub fn plan(inputs: Inputs) -> Result<Plan, Report> {
    let aws_auth = AwsAuth::read(inputs.aws_auth);
    for section in aws_auth.sections() {
        if let Health::PastLimit(why) = section.health() {
            return Err(untouchable(section, why));
        }
    }
    let mut merge = Merge {
        inputs,
        requests: inputs.requests.iter().map(|request| (&request.claimant, request)).collect(),
        aws_auth,
        grants: inputs.ledger.grants.clone(),
        refusals: BTreeMap::new(),
        served: BTreeMap::new(),
        plan: Plan { salvage: inputs.salvage.clone(), ..Plan::default() },
    };
    if !inputs.cluster_reads_aws_auth {
        merge.stand_aside();
    } else if inputs.is_paused {
        merge.pause();
    } else {
        merge.rebuild_lost_sections();
        merge.admit_claims();
        merge.settle_grants();
        merge.record_writes()?;
    }
    Ok(merge.conclude())
}

struct Merge<'a> {
    inputs: Inputs<'a>,
    requests: BTreeMap<&'a Claimant, &'a Request>,
    aws_auth: AwsAuth,
    /// The ledger's grants, with those admitted so far.
    grants: BTreeMap<Key, Grant>,
    refusals: BTreeMap<(&'a Claimant, Key), Report>,
    served: BTreeMap<Key, Vec<&'a Claim>>,
    plan: Plan,
}

impl<'a> Merge<'a> {
    /// The cluster ignores aws-auth, so nothing in it is in effect and nothing needs revoking.
    fn stand_aside(&mut self) {
        self.plan.obstacle = Some(super::entries_required());
        let mut ledger = self.inputs.ledger.clone();
        ledger.grants.retain(|key, grant| {
            grant.claimants.retain(|claimant| !self.releases(claimant, key));
            !grant.claimants.is_empty()
        });
        (self.plan.ledger_before, self.plan.ledger_after) = (ledger.clone(), ledger);
    }

    fn pause(&mut self) {
        let message = format!("aws-auth has the annotation {}, so Drover does not write it; remove that", keys::PAUSED);
        self.plan.obstacle = Some(Report::waiting(Reason::AwsAuthPaused, message));
        (self.plan.ledger_before, self.plan.ledger_after) = (self.inputs.ledger.clone(), self.inputs.ledger.clone());
    }

    /// Never people: the edit that broke the section may have been revoking one.
    fn rebuild_lost_sections(&mut self) {
        for seen in &self.inputs.ledger.last_seen {
            let name = if seen.arn.contains(":user/") { SectionName::Users } else { SectionName::Roles };
            let section = self.aws_auth.section_mut(name);
            if matches!(section.health(), Health::Absent | Health::Broken { .. }) {
                section.append(&seen.arn, &seen.identity);
            }
        }
    }

    /// Oldest first, so that the newest is the one refused.
    fn admit_claims(&mut self) {
        let is_mapping = |claimant: &Claimant| claimant.kind == ClaimantKind::IdentityMapping;
        let mappings = self.grants.values().filter(|grant| grant.claimants.iter().any(is_mapping)).count();
        let mut room = Room::left(mappings, self.aws_auth.size(), size_of(&self.inputs.ledger.to_data()));
        let mut requests: Vec<&Request> = self.inputs.requests.iter().collect();
        requests.sort_by_key(|request| (request.created, &request.claimant));
        for request in requests {
            for claim in request.claims() {
                let room = is_mapping(&request.claimant).then_some(&mut room);
                match self.admit(claim, &request.claimant, room) {
                    Ok(()) => self.served.entry(claim.principal.key()).or_default().push(claim),
                    Err(refusal) => _ = self.refusals.insert((&request.claimant, claim.principal.key()), refusal),
                }
            }
        }
    }

    fn admit(&mut self, claim: &Claim, claimant: &Claimant, room: Option<&mut Room>) -> Result<(), Report> {
        let key = claim.principal.key();
        let old = self.grants.get(&key);
        let claimants = || old.into_iter().flat_map(|grant| &grant.claimants);
        let incumbent = Incumbent {
            grant: old,
            holders: claimants().filter(|holder| self.holds(holder, &key)).collect(),
            is_vacating: claimants().any(|holder| self.releases(holder, &key)),
        };
        admission::admit(claim, claimant, &incumbent, &self.aws_auth, self.guarded())?;

        let mut new = match old.filter(|old| old.is_for_nodes() == claim.is_for_nodes()) {
            Some(old) if claim.is_for_nodes() => old.clone(),
            Some(old) => Grant::new(claim, claimant, old.before),
            None => self.first_grant(claim, claimant),
        };
        new.claimants.insert(claimant.clone());
        new.kept_for = None;
        new.with_path = claim.managed_role.clone().filter(|role| *role != role.as_caller()).or(new.with_path);
        if old != Some(&new) {
            room.map_or(Ok(()), |room| room.take(old, &new, &self.aws_auth))?;
            self.grants.insert(key, new);
        }
        Ok(())
    }

    fn first_grant(&self, claim: &Claim, claimant: &Claimant) -> Grant {
        let was_mapped = self.aws_auth.mentions(&claim.principal);
        if claim.is_for_nodes() {
            let before = if was_mapped { Before::Unexamined } else { Before::Absent };
            // No count is higher, so the copy is taken as still to be added.
            Grant { phase: Phase::Adding { copies: usize::MAX }, ..Grant::new(claim, claimant, before) }
        } else {
            Grant::new(claim, claimant, if was_mapped { Before::Standing } else { Before::Absent })
        }
    }

    /// Node roles first: if aws-auth is nearly full, they get what room there is.
    fn settle_grants(&mut self) {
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
            let Grant { principal, claimants, .. } = outcome.before_write.clone();
            self.plan.restored.push(Restored { principal, claimants });
        }
        self.plan.ledger_after.grants.extend(outcome.after_write.map(|grant| (key.clone(), grant)));
        self.plan.ledger_before.grants.insert(key, outcome.before_write);
    }

    fn record_writes(&mut self) -> Result<(), Report> {
        let operator = self.inputs.operator.map(Arn::key);
        let entries = self.aws_auth.roles.entries().chain(self.aws_auth.users.entries());
        self.plan.ledger_after.last_seen = entries
            .filter(|entry| entry.identity.is_any_node() || Some(Key::of(&entry.principal)) == operator)
            .map(|entry| Seen { arn: entry.principal.clone(), identity: entry.identity.clone() })
            .collect();
        self.plan.ledger_before.last_seen.clone_from(&self.inputs.ledger.last_seen);
        self.plan.edits = self.aws_auth.edits()?;
        if self.plan.edits.is_empty() {
            self.plan.ledger_before = self.plan.ledger_after.clone();
        }
        self.plan.salvage = salvage::with_replaced(self.inputs.salvage, self.inputs.aws_auth, &self.aws_auth);
        Ok(())
    }

    fn conclude(mut self) -> Plan {
        let mut verdicts: Verdicts =
            self.inputs.requests.iter().map(|r| (r.claimant.clone(), self.verdict(r))).collect();
        let mut all_findings = Vec::new();
        for (key, grant) in &self.plan.ledger_after.grants {
            let claims = self.served.get(key).map_or(&[][..], Vec::as_slice);
            let found = findings::of_grant(grant, claims, &self.aws_auth, &self.requests);
            for claimant in &grant.claimants {
                let Some(verdict) = verdicts.get_mut(claimant) else { continue };
                verdict.findings.extend(found.iter().cloned());
                verdict.findings.sort();
                if let Some(release) = &mut verdict.release {
                    *release = Err(self.why_still_held(grant));
                }
            }
            all_findings.extend(found);
        }
        if self.inputs.cluster_reads_aws_auth {
            let damage = salvage::damage(&self.aws_auth, &self.plan.salvage);
            all_findings.extend(damage.iter().map(findings::of_damage));
            all_findings.extend(findings::of_unclaimed_node_roles(&self.aws_auth, &self.plan.ledger_after));
            self.plan.damage = damage.into_iter().next();
            if self.aws_auth.sections().iter().any(|section| section.is_broken() && !section.is_edited()) {
                self.plan.obstacle = self.plan.obstacle.or(self.plan.damage.clone());
            }
        }
        all_findings.sort();
        all_findings.truncate(MAX_FINDINGS);
        Plan { verdicts, findings: all_findings, ..self.plan }
    }

    fn verdict(&self, request: &'a Request) -> Verdict {
        let answer = |claim: &Claim| {
            let key = claim.principal.key();
            let is_in_effect = self.inputs.cluster_reads_aws_auth
                && self.plan.ledger_after.secures(&key, &request.claimant)
                && self.is_mapped_as(claim);
            let answer = match self.refusals.get(&(&request.claimant, key.clone())) {
                Some(refusal) => Err(refusal.clone()),
                None if is_in_effect => Ok(()),
                None => Err(self.plan.obstacle.clone().unwrap_or_else(|| super::awaited(&key))),
            };
            (key, answer)
        };
        Verdict {
            uid: request.uid.clone(),
            generation: request.generation,
            claims: request.claims().iter().map(answer).collect(),
            release: (request.stance == Stance::Leaving).then_some(Ok(())),
            findings: Vec::new(),
        }
    }

    fn is_mapped_as(&self, claim: &Claim) -> bool {
        if claim.is_for_nodes() {
            self.aws_auth.node_identity(&claim.principal.key()).is_some_and(|identity| identity.covers(&claim.identity))
        } else {
            self.aws_auth.maps(&claim.principal, &claim.identity)
        }
    }

    fn why_still_held(&self, grant: &Grant) -> Report {
        self.plan.obstacle.clone().unwrap_or_else(|| {
            let cause = self.inputs.usage_error.map(|error| format!(": {error}")).unwrap_or_default();
            let message = format!("waiting for AWS to say whether anything still uses {}{cause}", grant.principal);
            Report::waiting(Reason::ReleasingAccess, message)
        })
    }

    /// A claimant that has vanished neither holds nor releases.
    fn holds(&self, claimant: &Claimant, key: &Key) -> bool {
        self.requests.get(claimant).is_some_and(|request| !request.releases(key))
    }

    fn releases(&self, claimant: &Claimant, key: &Key) -> bool {
        self.requests.get(claimant).is_some_and(|request| request.releases(key))
    }

    fn guarded(&self) -> Guarded<'a> {
        Guarded { operator: self.inputs.operator, protected: self.inputs.protected }
    }
}
