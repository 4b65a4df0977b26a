//! The rules for eksctl's stacks: taking one over, and letting it go once nothing needs what it holds and its owner agrees.

use drover_crds::{Finding, Reason, Severity};
use jiff::{SignedDuration, Timestamp};

use super::planner::{Planner, claim};
use super::stack_wait::await_settled;
use crate::access::usage::name_in;
use crate::group::step::{Rule, Step, Stop};
use crate::group::{Action, Facts, Revision};
use crate::precheck::AsDependent;
use crate::report::{Report, State};
use crate::stack::{Phase, Stack};
use crate::text::some_of;

const STACK_KEPT: &str = "stack-kept";
/// Nothing announces a change to a stack without the group's tags, or a node without its labels.
const POLL: SignedDuration = SignedDuration::from_secs(2);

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

    /// A stack may show the group's tags only as the update that adopts it ends. A deletion must not miss it.
    pub fn await_adoption_under_way(&self) -> Rule {
        if self.status.claims.as_ref().is_none_or(Vec::is_empty) || !self.facts.revisions.is_empty() {
            return Ok(());
        }
        let Some(Err(Report { reason, message, .. })) = self.facts.adoption()? else { return Ok(()) };
        if reason != Reason::UpdatingStack && !message.contains(&format!("{} holds it", self.facts.resource())) {
            return Ok(());
        }
        let report = Report::waiting(Reason::UpdatingStack, "waiting for the adoption that is under way");
        Err(Step::report(report).until(self.after(POLL)).into())
    }

    fn take_over(&mut self, revision: &Revision) -> Rule {
        let Revision { stack, deployed, scaling_group, .. } = revision;
        let report = Report::waiting(Reason::UpdatingStack, format!("waiting for stack {} to be adopted", stack.name));
        self.await_eks(revision, &report)?;
        self.await_retry(Reason::UpdateFailed, Some(stack).filter(|stack| stack.is_half_updated()))?;
        // Any other bounds would have CloudFormation terminate nodes.
        let mut record = deployed.record.clone();
        if let Some(live) = scaling_group {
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
        let dependent = self.facts.group.dependent();
        format!(
            "to {destroy}, run `{}`; to {keep}, run `{}`",
            dependent.confirm_command(&stack.name),
            dependent.orphan_command()
        )
    }

    /// How a stack goes. One of eksctl's first loses only its nodes, unless there is no keeping the rest.
    pub fn removal(&self, stack: &Stack, report: &Report) -> Rule<Action> {
        let (facts, id) = (self.facts, stack.id.clone());
        if !stack.is_eksctls() {
            return Ok(Action::DeleteStack { id });
        }
        if let Some(revision) = self.revision_to_empty(stack) {
            await_settled(stack)?;
            self.await_eks(revision, report)?;
            let (template, tags) = (revision.template_without_nodes()?, revision.tags_without_nodes(&facts.id));
            return Ok(Action::EmptyStack { id, template, tags });
        }
        Ok(Action::UnprotectAndDeleteStack { id })
    }

    /// The stack's revision, if the stack is to lose its nodes and stay.
    pub fn revision_to_empty(&self, stack: &Stack) -> Option<&Revision> {
        let can_stay =
            stack.is_eksctls() && self.facts.cluster.is_some() && stack.status.phase() != Phase::DeleteFailed;
        self.facts.revisions.iter().find(|revision| can_stay && revision.stack.id == stack.id)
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
            facts.group.dependent().confirm_command(name)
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
