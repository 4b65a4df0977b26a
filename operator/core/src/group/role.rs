//! The role that Drover makes for a group that names none.

use drover_crds::{Finding, Reason, Severity};

use super::Action;
use super::decision::{Planner, Rule, Step};
use super::lifecycle::await_settled;
use crate::access::Arn;
use crate::cluster::Cluster;
use crate::report::Report;
use crate::stack::{Kind, Phase, Stack, template};

const LACKS_DEFAULTS: &str = "role-lacks-default-policies";

impl<'a> Planner<'a> {
    pub fn own_role(&mut self, cluster: &Cluster) -> Rule<Arn> {
        let id = &self.facts.id;
        let name = id.role_stack_name(self.spec);
        let Some(stack) = self.role_stack() else {
            return Err(self.create(name, template::role(cluster, id, self.spec)?, id.tags(Kind::Role))?.into());
        };
        self.clear_if_failed(stack, None)?;
        await_settled(stack)?;
        self.update_policies(cluster)?;
        stack.outputs.get(template::ROLE_ARN).and_then(|arn| arn.parse().ok()).ok_or_else(|| {
            let message =
                format!("stack {name} has no output {}; delete it, and Drover makes it again", template::ROLE_ARN);
            Report::stalled(Reason::StackConflict, message).into()
        })
    }

    /// The role keeps its ARN, so the running nodes get the new policies.
    pub fn update_policies(&mut self, cluster: &Cluster) -> Rule {
        let made = self.role_stack().filter(|stack| stack.outputs.contains_key(template::ROLE_ARN));
        let stack = made.filter(|stack| !template::has_policies_of(stack, self.spec));
        let Some(stack) = stack else { return Ok(()) };
        await_settled(stack)?;
        let template = template::role(cluster, &self.facts.id, self.spec)?;
        self.await_retry(Reason::UpdateFailed, Some(stack).filter(|it| it.status.phase() == Phase::UpdateUndone))?;
        let message = format!("waiting for stack {} to change the role's policies", stack.name);
        let action = Action::UpdateStack { id: stack.id.clone(), template };
        Err(Step::act(action, Report::waiting(Reason::UpdatingStack, message)).into())
    }

    /// Says what the next change of policies will add to a role that has a list in place of the default policies.
    pub fn note_displaced_policies(&mut self) {
        let displaced = self.role_stack().map(|stack| template::displaced_policies(stack, self.spec));
        let findings = &mut self.status.progress.findings;
        findings.retain(|finding| finding.code != LACKS_DEFAULTS);
        if let Some(policies) = displaced.filter(|policies| !policies.is_empty()) {
            let message = format!(
                "the nodes' role lacks {}, because spec.iam.attachPolicyARNs used to replace the default policies, \
                 and its next change adds them; set spec.iam.withCNIPolicy to true, or to false to go without the CNI's",
                policies.join(" and ")
            );
            findings.push(Finding { severity: Severity::Warning, code: LACKS_DEFAULTS.into(), message });
        }
    }

    fn role_stack(&self) -> Option<&'a Stack> {
        let name = self.facts.id.role_stack_name(self.spec);
        self.facts.role_stacks.iter().find(|stack| stack.name == name && !self.spec.supplies_role())
    }
}
