//! The role that Drover makes for a group that names none.

use drover_crds::{Finding, Iam, Reason, Severity};

use super::planner::Planner;
use super::stack_wait::await_settled;
use crate::access::Arn;
use crate::cluster::Cluster;
use crate::group::step::{Rule, Step};
use crate::group::{Action, Need, RoleRights};
use crate::report::Report;
use crate::stack::{Kind, Phase, Stack, template};

const LACKS_DEFAULTS: &str = "role-lacks-default-policies";

impl<'a> Planner<'a> {
    pub fn own_role(&mut self, cluster: &Cluster) -> Rule<Arn> {
        let id = &self.facts.id;
        let name = id.role_stack_name(self.spec);
        let Some(stack) = self.role_stack() else {
            if let Some(base) = self.facts.base() {
                self.keep_boundary_of(&base.deployed.record.resolved.role)?;
            }
            return Err(self.create(name, template::role(cluster, id, self.spec)?, id.tags(Kind::Role))?.into());
        };
        self.clear_if_failed(stack, None)?;
        await_settled(stack)?;
        self.update_policies(cluster)?;
        stack.role().ok_or_else(|| {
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
        if let Some(role) = stack.role() {
            self.keep_boundary_of(&role)?;
            self.keep_cni_policy_off(&role, stack)?;
        }
        let template = template::role(cluster, &self.facts.id, self.spec)?;
        self.await_retry(Reason::UpdateFailed, Some(stack).filter(|it| it.status.phase() == Phase::UpdateUndone))?;
        let message = format!("waiting for stack {} to change the role's policies", stack.name);
        let action = Action::UpdateStack { id: stack.id.clone(), template };
        Err(Step::act(action, Report::waiting(Reason::UpdatingStack, message)).into())
    }

    /// Leaving the field out may be a slip, and would let the nodes do more.
    fn keep_boundary_of(&self, role: &Arn) -> Rule {
        if self.spec.iam.as_ref().is_some_and(|iam| iam.instance_role_permissions_boundary.is_some()) {
            return Ok(());
        }
        let Some(boundary) = &self.rights_of(role)?.boundary else { return Ok(()) };
        let message = format!(
            "the nodes would lose their permissions boundary; set spec.iam.instanceRolePermissionsBoundary to {boundary} \
             to keep it, or to None"
        );
        Err(Report::stalled(Reason::InvalidSpec, message).into())
    }

    /// Likewise.
    fn keep_cni_policy_off(&self, role: &Arn, stack: &Stack) -> Rule {
        let iam = self.spec.iam.clone().unwrap_or_default();
        if iam.with_cni_policy.is_some() || iam.lists(Iam::CNI_POLICY) || !template::lacks_cni_policy(stack) {
            return Ok(());
        }
        let message = format!(
            "role {} would gain {}; set spec.iam.withCNIPolicy to false to keep it off, or to true",
            role.name(),
            Iam::CNI_POLICY
        );
        Err(Report::stalled(Reason::InvalidSpec, message).into())
    }

    fn rights_of(&self, role: &Arn) -> Rule<&'a RoleRights> {
        Ok(self.facts.role_rights.get(&role.key()).ok_or_else(|| Need::RoleRights(role.clone()))?)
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
