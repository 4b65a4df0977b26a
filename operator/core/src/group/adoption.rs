//! The rules for eksctl's stacks: taking one over, and letting it go once nothing needs what it holds and its owner agrees.

use std::borrow::Cow;

use drover_crds::{Finding, NodeGroupSpec, Reason, Severity, keys};
use jiff::{SignedDuration, Timestamp};

use super::decision::{Planner, Rule, Step, Stop, claim};
use super::lifecycle::await_settled;
use super::{Action, Facts, Need, Revision};
use crate::access::usage::name_in;
use crate::adopt::{Sighting, refusal};
use crate::gate::AsTenant;
use crate::report::{Report, State};
use crate::stack::{Origin, Phase, Stack};
use crate::text::some_of;

const STACK_KEPT: &str = "stack-kept";
/// Nothing announces a change to a stack without the group's tags, or a node without its labels.
const POLL: SignedDuration = SignedDuration::from_secs(2);

impl Facts {
    /// The revision that `spec.adopt` would give the group, or why not. `None` if there is nothing left to adopt.
    pub fn adoption(&self) -> Result<Option<Result<Revision, Report>>, Need> {
        let (Some(name), Some(cluster)) = (self.group.spec.adopted_stack(), &self.cluster) else { return Ok(None) };
        let is_held = self.role_stacks.iter().any(|stack| stack.name == name);
        if is_held || self.origin().is_some_and(|origin| origin.stack_name == name) {
            return Ok(None);
        }
        if let Some(Revision { stack, .. }) = self.revisions.first() {
            let why = format!("this group has nodes already, in stack {}; adopt it with a new NodeGroup", stack.name);
            return Ok(Some(Err(refusal(name, &why))));
        }
        let was_adopted = self.group.status.as_ref().is_some_and(|it| it.adopted_stack.as_deref() == Some(name));
        Ok(match self.eksctl.candidate.as_ref().ok_or_else(|| Need::Candidate { stack_name: name.into() })? {
            Sighting::Missing if was_adopted => None,
            Sighting::Missing => {
                let why =
                    "the cluster's region has no such stack; correct the name, or remove spec.adopt for new nodes";
                Some(Err(refusal(name, why)))
            }
            Sighting::Unfit(report) => Some(Err(report.clone())),
            Sighting::Found(candidate) => Some(candidate.as_revision(self, cluster)),
        })
    }

    pub(super) fn origin(&self) -> Option<&Origin> {
        self.revisions.iter().find_map(|revision| revision.deployed.record.origin.as_ref())
    }

    /// The spec, with the bounds that it leaves out and the labels that eksctl gave the nodes unasked.
    pub fn spec_in_effect(&self) -> Cow<'_, NodeGroupSpec> {
        let mut spec = self.spec_of_nodes();
        if let Some(bounds) = self.kept_bounds() {
            spec.to_mut().min_size.get_or_insert(bounds.min);
            spec.to_mut().max_size.get_or_insert(bounds.max);
        }
        for (key, value) in self.origin().iter().flat_map(|origin| &origin.labels) {
            spec.to_mut().labels.entry(key.clone()).or_insert_with(|| value.clone());
        }
        spec
    }

    /// A stack of eksctl's was there before Drover, and who else relies on it cannot be known.
    pub(super) fn may_delete(&self, stack: &Stack) -> bool {
        let is_confirmed = self.annotation(keys::CONFIRM_DELETE).is_some_and(|it| it == "true" || it == stack.name);
        // Whoever began a deletion that failed has lifted the protection already.
        let is_half_deleted = stack.status.phase() == Phase::DeleteFailed;
        !stack.is_eksctls() || is_confirmed || is_half_deleted || self.is_teardown || self.cluster.is_none()
    }

    /// Its group is being deleted, and the last instances may still be signing in.
    pub(super) fn is_emptying_a_stack(&self) -> bool {
        self.role_stacks.iter().any(|stack| stack.is_eksctls() && stack.status.phase() == Phase::Updating)
    }
}

impl Planner<'_> {
    /// The role is claimed first, so that there is no moment at which the nodes are Drover's and their grant is not.
    pub fn adopt(&mut self) -> Rule {
        self.finish_adopting()?;
        let Some(outcome) = self.facts.adoption()? else { return Ok(()) };
        self.outwait_pending_stack()?;
        let revision = outcome.map_err(|report| {
            let is_stalled = report.state == State::Stalled;
            if is_stalled {
                self.claim_only(None);
            }
            Stop::from(Step::report(report).until(self.after(if is_stalled { self.facts.first_retry } else { POLL })))
        })?;
        let record = &revision.deployed.record;
        self.claim_only(Some(claim(&record.resolved.role, record.type_, record.family())));
        self.await_grant(&record.resolved.role)?;
        self.take_over(&revision)
    }

    /// Rolling a failed adoption back would apply eksctl's stale size, so the only way is forward.
    pub fn finish_adopting(&mut self) -> Rule {
        let revisions = self.facts.revisions.iter();
        let mut unfinished = revisions.filter(|revision| revision.is_adopted() && revision.stack.is_half_updated());
        unfinished.try_for_each(|revision| self.take_over(revision))
    }

    fn take_over(&mut self, revision: &Revision) -> Rule {
        let Revision { stack, deployed, capacity, .. } = revision;
        let report = Report::waiting(Reason::UpdatingStack, format!("waiting for stack {} to be adopted", stack.name));
        self.await_eks(revision, &report)?;
        self.await_retry(Reason::UpdateFailed, Some(stack).filter(|stack| stack.is_half_updated()))?;
        // Any other bounds would have CloudFormation end nodes.
        let mut record = deployed.record.clone();
        if let Some(live) = capacity {
            (record.settings.min_size, record.settings.max_size) = (live.min, live.max);
        }
        let template = deployed.patched(&self.facts.id, &record)?;
        Err(Step::act(Action::AdoptStack { id: stack.id.clone(), template, tags: stack.tags.clone() }, report).into())
    }

    /// Why a deletion may not begin: it may be meant only to undo the import.
    pub fn hold_for_adopted_nodes(&self) -> Option<String> {
        let facts = self.facts;
        let Revision { stack, .. } = facts.revisions.iter().find(|revision| !facts.may_delete(&revision.stack))?;
        Some(format!(
            "this would terminate the group's nodes and delete stack {}, which eksctl made, with any role and security \
             group in it; {}",
            stack.name,
            self.ways_on(stack, "do that", "leave them running")
        ))
    }

    pub fn await_confirmation(&self, stack: &Stack) -> Rule {
        if self.facts.may_delete(stack) {
            return Ok(());
        }
        let message = format!(
            "the nodes are gone, and stack {}, which eksctl made, is left with {}; {}",
            stack.name,
            contents(stack),
            self.ways_on(stack, "delete it", "keep it")
        );
        Err(Report::stalled(Reason::DeletionHeld, message).into())
    }

    /// Naming the stack confirms its loss alone, so the pods are still looked after.
    fn ways_on(&self, stack: &Stack, destroy: &str, keep: &str) -> String {
        let tenant = self.facts.group.tenant();
        format!(
            "to {destroy}, run `{}`; to {keep}, run `{}`",
            tenant.confirm_command(&stack.name),
            tenant.orphan_command()
        )
    }

    /// How a stack goes. One of eksctl's first loses only its nodes, unless there is no keeping the rest.
    pub fn removal(&self, stack: &Stack, report: &Report) -> Rule<Action> {
        let (facts, id) = (self.facts, stack.id.clone());
        if !stack.is_eksctls() {
            return Ok(Action::DeleteStack { id });
        }
        let can_stay = facts.cluster.is_some() && stack.status.phase() != Phase::DeleteFailed;
        if let Some(revision) = facts.revisions.iter().find(|revision| can_stay && revision.stack.id == id) {
            await_settled(stack)?;
            self.await_eks(revision, report)?;
            let (template, tags) = (revision.template_without_nodes()?, revision.tags_without_nodes(&facts.id));
            return Ok(Action::EmptyStack { id, template, tags });
        }
        Ok(Action::UnprotectAndDeleteStack { id })
    }

    /// Whether the group's present nodes have something that an emptied stack holds, besides its role.
    pub fn borrows_from(&self, stack: &Stack) -> bool {
        let instance = &self.spec.instance;
        let groups = instance.security_groups.iter().flat_map(|groups| &groups.attach_ids);
        let named = groups.chain(instance.placement.iter().map(|placement| &placement.group_name));
        let mut named = named.map(String::as_str).chain(self.spec.profile_arn().map(name_in));
        named.any(|name| stack.kept().any(|kept| kept == name))
    }

    /// eksctl's user data lacks Drover's labels, so a node that joins from it wakes nobody.
    pub fn recheck_for_newcomers(&self) -> Option<Timestamp> {
        let adopted = self.facts.revisions.iter().filter(|revision| revision.is_adopted());
        let mut instances = adopted.flat_map(Revision::instances).filter(|instance| !instance.is_leaving);
        instances.any(|instance| self.facts.node_of(instance).is_none()).then(|| self.after(POLL))
    }

    /// What was last found stands until a rule has looked again.
    pub fn findings_of_kept_stacks(&mut self) -> Vec<Finding> {
        let has_any = self.facts.role_stacks.iter().any(Stack::is_eksctls);
        let old = self.status.progress.findings.extract_if(.., |finding| finding.code == STACK_KEPT);
        let old = old.filter(|_| has_any).collect();
        self.kept_stacks.take().unwrap_or(old)
    }
}

pub(super) fn kept_stack(facts: &Facts, stack: &Stack, users: &[String]) -> Finding {
    let (name, contents) = (&stack.name, contents(stack));
    let message = if users.is_empty() {
        format!(
            "stack {name} has no nodes any more, and is left with {contents}; if nothing outside this cluster needs \
             that, delete it with `{}`",
            facts.group.tenant().confirm_command(name)
        )
    } else {
        format!(
            "stack {name} has no nodes any more, and stays while {} need what it holds ({contents})",
            some_of(users)
        )
    };
    Finding { severity: Severity::Info, code: STACK_KEPT.into(), message }
}

pub(super) fn contents(stack: &Stack) -> String {
    let role = stack.role().map(|role| format!("role {}", role.name()));
    let all: Vec<_> = role.into_iter().chain(stack.kept().map(String::from)).collect();
    if all.is_empty() { "no role or security group".into() } else { all.join(", ") }
}
