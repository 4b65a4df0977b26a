use std::collections::BTreeMap;

use aws_sdk_cloudformation::operation::describe_stack_events::DescribeStackEventsOutput;
use aws_sdk_cloudformation::types::{self, Capability, Tag};
use drover_core::stack::{Cause, Event, Phase, Stack, Status};
use jiff::Timestamp;

use super::error::OrAbsent;
use super::{Account, Error};

/// What every change to a stack carries.
pub struct Operation<'a> {
    /// Unique to the attempt.
    pub token: &'a str,
    pub service_role: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    RollBack,
    Stay,
}

impl Account {
    pub async fn stack(&self, name: &str) -> Result<Option<Stack>, Error> {
        const ACTION: &str = "cloudformation:DescribeStacks";
        let described =
            self.caller.call(ACTION, || self.cloudformation.describe_stacks().stack_name(name).send()).await;
        let Some(described) = described.absent_if(does_not_exist)? else { return Ok(None) };
        let stack = described.stacks.into_iter().flatten().next().ok_or_else(|| Error::incomplete(ACTION))?;
        Ok(Some(to_stack(stack)).filter(|stack| stack.status.phase() != Phase::Deleted))
    }

    /// The region's live stacks that `keep` wants. CloudFormation has no filter of its own.
    pub async fn stacks(&self, keep: impl Fn(&Stack) -> bool) -> Result<Vec<Stack>, Error> {
        let keep = |stack: &Stack| stack.status.phase() != Phase::Deleted && keep(stack);
        self.caller
            .pages(
                "cloudformation:DescribeStacks",
                |token| self.cloudformation.describe_stacks().set_next_token(token).send(),
                |page| (page.stacks.into_iter().flatten().map(to_stack).filter(keep).collect(), page.next_token),
            )
            .await
    }

    pub async fn template(&self, stack_id: &str) -> Result<String, Error> {
        const ACTION: &str = "cloudformation:GetTemplate";
        let answer =
            self.caller.call(ACTION, || self.cloudformation.get_template().stack_name(stack_id).send()).await?;
        answer.template_body.ok_or_else(|| Error::incomplete(ACTION))
    }

    /// Why the stack's last operation failed.
    pub async fn cause(&self, stack_id: &str) -> Result<Cause, Error> {
        let send =
            |token| self.cloudformation.describe_stack_events().stack_name(stack_id).set_next_token(token).send();
        let split = |page: DescribeStackEventsOutput| {
            let events: Vec<_> = page.stack_events.into_iter().flatten().map(to_event).collect();
            let next = page.next_token.filter(|_| !events.iter().any(Event::begins_operation));
            (events, next)
        };
        Ok(Cause::of(&self.caller.pages("cloudformation:DescribeStackEvents", send, split).await?))
    }

    /// Returns the new stack's id. A name that is taken is no failure: an earlier request has landed, and the next read
    /// shows it.
    pub async fn create_stack(
        &self,
        name: &str,
        template: &str,
        tags: &BTreeMap<String, String>,
        operation: Operation<'_>,
    ) -> Result<Option<String>, Error> {
        let request = (self.cloudformation.create_stack().stack_name(name).template_body(template))
            .set_tags(Some(to_tags(tags)))
            .capabilities(Capability::CapabilityNamedIam)
            .client_request_token(operation.token)
            .set_role_arn(operation.service_role.map(String::from));
        let created = self.caller.call("cloudformation:CreateStack", || request.clone().send()).await;
        Ok(created.absent_on("AlreadyExistsException")?.and_then(|created| created.stack_id))
    }

    pub async fn update_stack(&self, id: &str, template: &str, operation: Operation<'_>) -> Result<(), Error> {
        let request = (self.cloudformation.update_stack().stack_name(id).template_body(template))
            .capabilities(Capability::CapabilityNamedIam)
            .client_request_token(operation.token)
            .set_role_arn(operation.service_role.map(String::from));
        self.caller.call("cloudformation:UpdateStack", || request.clone().send()).await.map(drop)
    }

    /// An update that also replaces the stack's tags.
    pub async fn retag_stack(
        &self,
        id: &str,
        template: &str,
        tags: &BTreeMap<String, String>,
        on_failure: OnFailure,
        operation: Operation<'_>,
    ) -> Result<(), Error> {
        let request = (self.cloudformation.update_stack().stack_name(id).template_body(template))
            .set_tags(Some(to_tags(tags)))
            .disable_rollback(on_failure == OnFailure::Stay)
            .capabilities(Capability::CapabilityNamedIam)
            .client_request_token(operation.token)
            .set_role_arn(operation.service_role.map(String::from));
        self.caller.call("cloudformation:UpdateStack", || request.clone().send()).await.map(drop)
    }

    pub async fn unprotect_and_delete_stack(&self, id: &str, operation: Operation<'_>) -> Result<(), Error> {
        let request = self.cloudformation.update_termination_protection().stack_name(id);
        let request = request.enable_termination_protection(false);
        self.caller.call("cloudformation:UpdateTerminationProtection", || request.clone().send()).await?;
        self.delete_stack(id, operation).await
    }

    pub async fn delete_stack(&self, id: &str, operation: Operation<'_>) -> Result<(), Error> {
        let request = (self.cloudformation.delete_stack().stack_name(id))
            .client_request_token(operation.token)
            .set_role_arn(operation.service_role.map(String::from));
        self.caller.call("cloudformation:DeleteStack", || request.clone().send()).await.map(drop)
    }
}

/// The code is shared with every other mistake, so only the message tells.
fn does_not_exist(error: &Error) -> bool {
    error.code == "ValidationError" && error.message.contains("does not exist")
}

fn to_tags(tags: &BTreeMap<String, String>) -> Vec<Tag> {
    tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect()
}

fn to_stack(stack: types::Stack) -> Stack {
    let (tags, outputs) = (stack.tags.into_iter().flatten(), stack.outputs.into_iter().flatten());
    Stack {
        id: stack.stack_id.unwrap_or_default(),
        name: stack.stack_name.unwrap_or_default(),
        status: Status(stack.stack_status.map(|status| status.to_string()).unwrap_or_default()),
        updated: stack.last_updated_time.and_then(|time| Timestamp::from_nanosecond(time.as_nanos()).ok()),
        tags: tags.filter_map(|tag| tag.key.zip(tag.value)).collect(),
        outputs: outputs.filter_map(|output| output.output_key.zip(output.output_value)).collect(),
    }
}

fn to_event(event: types::StackEvent) -> Event {
    Event {
        logical_id: event.logical_resource_id.unwrap_or_default(),
        physical_id: event.physical_resource_id.unwrap_or_default(),
        resource_type: event.resource_type.unwrap_or_default(),
        status: event.resource_status.map(|status| status.to_string()).unwrap_or_default(),
        reason: event.resource_status_reason.unwrap_or_default(),
        request_token: event.client_request_token.unwrap_or_default(),
    }
}
