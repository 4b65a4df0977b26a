//! From nothing to a revision: check the spec against AWS, get a role, see it authorised, and only then launch.

use std::collections::BTreeMap;

use drover_crds::{PendingStack, Reason, keys};
use jiff::{SignedDuration, Timestamp};

use super::planner::{Planner, claim};
use crate::access::{self, Arn, Key};
use crate::cluster::Cluster;
use crate::group::resolve::{self, Found};
use crate::group::step::{Rule, Step, Stop};
use crate::group::{Action, Need};
use crate::precheck::AsDependent;
use crate::report::{Report, stored};
use crate::saturating::later;
use crate::stack::{Kind, Origin, Record, Resolved, template};

/// Longer than any `CreateStack` can be in flight, whether this process sent it or a former leader did.
const CREATE_SETTLES_WITHIN: SignedDuration = SignedDuration::from_secs(90);

impl Planner<'_> {
    pub fn launch(&mut self, cluster: &Cluster) -> Rule<Step> {
        let found = self.look_up(cluster)?;
        self.keep_revision_in(&found.subnets)?;
        let release = found.image.release_of(self.spec.family());
        let name = self.facts.revision_name(&release);
        let is_roll = self.facts.base().is_some();
        if is_roll {
            self.note_due(&name, &release);
        }
        self.await_release(&name, &release)?;
        let roll_size = is_roll.then(|| self.begin_roll(&name)).transpose()?;
        self.note_begun(&name, &release);
        self.status.drain.strikes.clear();
        if let Some(rollout) = &mut self.status.rollout {
            rollout.unjoined_since = None;
        }
        let (id, spec, particulars) = (&self.facts.id, self.spec, &found.particulars);
        let render = |record: &Record| template::Revision { cluster, id, spec, record, particulars }.render();
        let role = if let Some(supplied) = found.role.clone() {
            supplied
        } else {
            // No role is made for a revision that could not follow.
            render(&self.record(found.with_role(role_to_be(cluster)), roll_size))?;
            self.own_role(cluster)?
        };
        let record = self.record(found.with_role(role.clone()), roll_size);
        let template = render(&record)?;

        self.claim_only(Some(claim(&role, self.spec.type_, self.spec.family())));
        self.await_grant(&role)?;
        let mut tags = self.facts.id.tags(Kind::Revision);
        tags.insert(keys::ROLE.into(), role.as_caller().to_string());
        self.create(name, template, tags)
    }

    fn look_up(&mut self, cluster: &Cluster) -> Rule<Found> {
        let facts = self.facts;
        let found = match facts.image_choice(cluster) {
            Ok(choice) => {
                let base = facts.base().map(|base| base.deployed.as_ref());
                resolve::resolve(self.spec, cluster, facts.lookups.as_ref().ok_or(Need::Lookups)?, &choice, base)
            }
            Err(refusal) => Err(refusal),
        };
        found.map_err(|refusal| {
            self.give_up_launch();
            Step::report(refusal).until(self.after(facts.first_retry)).into()
        })
    }

    /// A roll that cannot begin must hold neither its turn nor the changes that are made in place.
    pub fn give_up_launch(&mut self) {
        // A stack that may yet appear needs its role.
        if self.status.pending_stack.as_ref().is_none_or(|pending| self.facts.now >= settles_at(pending)) {
            self.claim_only(None);
            self.status.rollout.take_if(|_| self.facts.revisions.len() == 1);
        }
    }

    fn record(&self, resolved: Resolved, roll_size: Option<u32>) -> Record {
        let shape = self.facts.shape_with(&resolved.image.release_of(self.spec.family()));
        // If someone has deleted every stack, only the spec still knows where the group began.
        let named = self.spec.adopted_stack().map(|name| Origin { stack_name: name.into(), labels: BTreeMap::new() });
        let record =
            Record { shape, origin: self.facts.origin().cloned().or(named), ..Record::new(self.spec, resolved) };
        let newest = self.facts.revisions.iter().map(|revision| revision.deployed.record.sequence).max();
        match newest.zip(roll_size) {
            Some((newest, size)) => record.for_roll(self.spec, newest.saturating_add(1), size),
            None => record,
        }
    }

    /// While the access pass has no answer, as after a restart, a refusal that the status has stands.
    pub fn claim_result(&self, role: &Key) -> Result<(), Report> {
        const REFUSALS: [Reason; 4] =
            [Reason::AccessShadowed, Reason::NoEntryEquivalent, Reason::ProtectedPrincipal, Reason::RoleConflict];
        let result = &self.facts.claim_result;
        match Report::standing_stall(&self.status.progress, self.facts.generation()) {
            Some(stall) if !result.claims.contains_key(role) && REFUSALS.contains(&stall.reason) => Err(stall),
            _ => result.on_claim(role),
        }
    }

    /// Seeing the role mapped is not enough, since another group's release may be under way. The ledger must name us.
    pub fn await_grant(&self, role: &Arn) -> Rule {
        let key = role.key();
        self.claim_result(&key)?;
        let access = self.facts.access.as_ref().ok_or(Need::Access)?;
        let claimant = self.facts.group.dependent().claimant();
        if access.authorises(role, self.spec.family().node_type(), &claimant) {
            return Ok(());
        }
        Err(Step::report(access::awaited(&key)).until(self.after(SignedDuration::from_secs(1))).into())
    }

    pub fn create(&mut self, name: String, template: String, tags: BTreeMap<String, String>) -> Rule<Step> {
        if self.status.pending_stack.as_ref().is_some_and(|pending| pending.name != name) {
            self.outwait_pending_stack()?;
        }
        // Two reads of the recommended release, made moments apart, can disagree.
        if self.facts.revisions.iter().any(|revision| revision.stack.name == name) {
            let report = Report::waiting(Reason::RollingOut, "waiting for AWS to settle on the latest release");
            return Ok(Step::report(report).until(self.after(self.facts.first_retry)));
        }
        self.await_retry(Reason::CreateFailed, None)?;
        self.status.pending_stack = Some(PendingStack { name: name.clone(), requested_at: stored(self.facts.now) });
        let report = Report::waiting(Reason::CreatingStack, format!("waiting for stack {name} to be created"));
        Ok(Step::act(Action::CreateStack { name, template, tags }, report))
    }

    /// A stack that was asked for and is not there may yet appear. Asking for the same name again is safe; going on
    /// without it is not.
    pub fn await_pending_stack(&mut self) -> Rule {
        let Some(PendingStack { name, .. }) = &self.status.pending_stack else { return Ok(()) };
        let facts = self.facts;
        let mut stacks = facts.revisions.iter().map(|revision| &revision.stack).chain(&facts.role_stacks);
        if stacks.any(|stack| stack.name == *name) {
            self.status.pending_stack = None;
            // If a repeated request was refused, that was because the first had got through.
            if let Some(failure) = &mut self.status.failure {
                failure.retry_at = None;
            }
            return Ok(());
        }
        let wanted = [facts.id.revision_name(&facts.shape()), facts.id.role_stack_name(self.spec)];
        if facts.group.metadata.deletion_timestamp.is_none() && self.target.is_none() && wanted.contains(name) {
            return Ok(());
        }
        self.outwait_pending_stack()
    }

    pub fn outwait_pending_stack(&mut self) -> Result<(), Stop> {
        if let Some(pending) = &self.status.pending_stack {
            let (name, settled) = (&pending.name, settles_at(pending));
            if self.facts.now < settled {
                let message = format!("waiting until {settled} to be sure that stack {name} was never created");
                return Err(Step::report(Report::waiting(Reason::CreatingStack, message)).until(settled).into());
            }
        }
        self.status.pending_stack = None;
        Ok(())
    }
}

fn settles_at(pending: &PendingStack) -> Timestamp {
    later(pending.requested_at.0, CREATE_SETTLES_WITHIN)
}

/// Stands in for the role that Drover has yet to make.
pub fn role_to_be(cluster: &Cluster) -> Arn {
    let arn = format!("arn:{}:iam::{}:role/MADE-BY-DROVER", cluster.partition(), cluster.account());
    arn.parse().unwrap_or_else(|_| "arn:aws:iam::000000000000:role/MADE-BY-DROVER".parse().expect("it is a role's ARN"))
}
