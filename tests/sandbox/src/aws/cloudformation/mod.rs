//! CloudFormation: templates, the stacks made from them, and the work on their resources.

mod commands;
mod engine;
mod exports;
mod order;
mod queries;
mod resources;
mod stack;
mod status;
mod step;
mod template;

pub use self::commands::{create_stack, delete_stack};
pub use self::stack::Stack;
pub use self::status::StackStatus;
use super::{Action, AwsError, Cloud, Result, Scope, action};

/// The service principal that a stack's service role must trust.
pub const PRINCIPAL: &str = "cloudformation.amazonaws.com";

const NAME: &str = "StackName";
const TOKEN: &str = "ClientRequestToken";

pub const ACTIONS: &[Action] = &[
    action(
        "CreateStack",
        &[
            NAME,
            TOKEN,
            "TemplateBody",
            "Tags",
            "Capabilities",
            "RoleARN",
            "DisableRollback",
            "OnFailure",
            "EnableTerminationProtection",
        ],
        create_stack,
    ),
    action(
        "UpdateStack",
        &[NAME, TOKEN, "TemplateBody", "UsePreviousTemplate", "Tags", "Capabilities", "RoleARN", "DisableRollback"],
        commands::update_stack,
    ),
    action("DeleteStack", &[NAME, TOKEN, "RoleARN", "RetainResources", "DeletionMode"], delete_stack),
    action("CancelUpdateStack", &[NAME, TOKEN], commands::cancel_update),
    action("ContinueUpdateRollback", &[NAME, TOKEN, "RoleARN", "ResourcesToSkip"], commands::continue_rollback),
    action("RollbackStack", &[NAME, TOKEN, "RoleARN"], commands::rollback_stack),
    action("UpdateTerminationProtection", &[NAME, "EnableTerminationProtection"], commands::set_protection),
    action("DescribeAccountLimits", &["NextToken"], super::quotas::describe_account_limits),
    action("DescribeStacks", &[NAME, "NextToken"], queries::describe_stacks),
    action("DescribeStackEvents", &[NAME, "NextToken"], queries::describe_events),
    action("DescribeStackResources", &[NAME, "LogicalResourceId"], queries::describe_resources),
    action("GetTemplate", &[NAME, "TemplateStage"], queries::get_template),
    action("ListExports", &["NextToken"], exports::list_exports),
    action("ListImports", &["ExportName", "NextToken"], exports::list_imports),
    action("ListStackResources", &[NAME, "NextToken"], queries::list_resources),
    action("ListStacks", &["StackStatusFilter", "NextToken"], queries::list_stacks),
];

pub fn stack_arn(scope: &Scope, name: &str, id: &str) -> String {
    scope.arn("cloudformation", &format!("stack/{name}/{id}"))
}

impl Cloud {
    pub fn stack(&self, scope: &Scope, name_or_id: &str) -> Result<&Stack> {
        let stack = self.stacks.iter().find(|stack| stack.scope == *scope && stack.answers_to(name_or_id));
        stack.ok_or_else(|| not_found(name_or_id))
    }

    pub fn stack_anywhere(&mut self, name_or_id: &str) -> Result<&mut Stack> {
        self.stacks.iter_mut().find(|stack| stack.answers_to(name_or_id)).ok_or_else(|| not_found(name_or_id))
    }

    /// Does the work on one stack without taking time.
    pub fn hurry_stack(&mut self, name: &str) {
        let (step, mut stacks) = (std::mem::take(&mut self.timings.stack_step), std::mem::take(&mut self.stacks));
        stacks.iter_mut().filter(|stack| stack.answers_to(name)).for_each(|stack| stack.advance(self));
        (self.timings.stack_step, self.stacks) = (step, stacks);
    }

    pub(super) fn advance_stacks(&mut self) {
        let mut stacks = std::mem::take(&mut self.stacks);
        for stack in &mut stacks {
            stack.advance(self);
        }
        self.stacks = stacks;
    }
}

fn not_found(name_or_id: &str) -> AwsError {
    AwsError::invalid(format!("Stack with id {name_or_id} does not exist"))
}
