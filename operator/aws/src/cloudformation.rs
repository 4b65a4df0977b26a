use std::collections::BTreeMap;

use async_trait::async_trait;
use aws_sdk_cloudformation::operation::describe_stack_events::DescribeStackEventsOutput;
use aws_sdk_cloudformation::types::{self, Capability, Tag};
use drover_controller::aws::{CloudFormation, Error, Operation, Result, Retagging};
use drover_core::stack::{Event, Phase, Stack, Status};

use crate::action::Action;
use crate::convert::timestamp;
use crate::error::{OrAbsent, incomplete};
use crate::sdk::Sdk;

#[async_trait]
impl CloudFormation for Sdk {
    async fn describe_stack(&self, name: &str) -> Result<Option<Stack>> {
        const ACTION: Action = Action::DescribeStacks;
        let described =
            self.caller.call(ACTION, || self.cloudformation.describe_stacks().stack_name(name).send()).await;
        let Some(described) = described.absent_if(does_not_exist)? else { return Ok(None) };
        let stack = described.stacks.into_iter().flatten().next().ok_or_else(|| incomplete(ACTION))?;
        Ok(Some(to_stack(stack)).filter(|stack| stack.status.phase() != Phase::Deleted))
    }

    async fn describe_stacks(&self, keep: &(dyn for<'s> Fn(&'s Stack) -> bool + Sync)) -> Result<Vec<Stack>> {
        let keep = |stack: &Stack| stack.status.phase() != Phase::Deleted && keep(stack);
        self.caller
            .pages(
                Action::DescribeStacks,
                |token| self.cloudformation.describe_stacks().set_next_token(token).send(),
                |page| (page.stacks.into_iter().flatten().map(to_stack).filter(keep).collect(), page.next_token),
            )
            .await
    }

    async fn get_template(&self, stack_id: &str) -> Result<String> {
        const ACTION: Action = Action::GetTemplate;
        let answer =
            self.caller.call(ACTION, || self.cloudformation.get_template().stack_name(stack_id).send()).await?;
        answer.template_body.ok_or_else(|| incomplete(ACTION))
    }

    async fn describe_stack_events(&self, stack_id: &str) -> Result<Vec<Event>> {
        let send =
            |token| self.cloudformation.describe_stack_events().stack_name(stack_id).set_next_token(token).send();
        let split = |page: DescribeStackEventsOutput| {
            let events: Vec<_> = page.stack_events.into_iter().flatten().map(to_event).collect();
            let next = page.next_token.filter(|_| !events.iter().any(Event::begins_operation));
            (events, next)
        };
        self.caller.pages(Action::DescribeStackEvents, send, split).await
    }

    async fn describe_stack_resources(&self, stack_id: &str) -> Result<BTreeMap<String, String>> {
        let send = || self.cloudformation.describe_stack_resources().stack_name(stack_id).send();
        let described = self.caller.call(Action::DescribeStackResources, send).await?;
        let resources = described.stack_resources.into_iter().flatten();
        Ok(resources.filter_map(|it| it.logical_resource_id.zip(it.physical_resource_id)).collect())
    }

    async fn list_imports(&self, export: &str) -> Result<Vec<String>> {
        let pages = self.caller.pages(
            Action::ListImports,
            |token| self.cloudformation.list_imports().export_name(export).set_next_token(token).send(),
            |page| (page.imports.unwrap_or_default(), page.next_token),
        );
        Ok(pages.await.absent_if(|error| error.message.contains("is not imported by any stack"))?.unwrap_or_default())
    }

    async fn create_stack(
        &self,
        name: &str,
        template: &str,
        tags: &BTreeMap<String, String>,
        operation: Operation<'_>,
    ) -> Result<Option<String>> {
        let request = (self.cloudformation.create_stack().stack_name(name).template_body(template))
            .set_tags(Some(to_tags(tags)))
            .capabilities(Capability::CapabilityNamedIam)
            .client_request_token(operation.token)
            .set_role_arn(operation.service_role.map(String::from));
        let created = self.caller.call(Action::CreateStack, || request.clone().send()).await;
        Ok(created.absent_on("AlreadyExistsException")?.and_then(|created| created.stack_id))
    }

    async fn update_stack(
        &self,
        id: &str,
        template: &str,
        retagging: Option<Retagging<'_>>,
        operation: Operation<'_>,
    ) -> Result<()> {
        let request = (self.cloudformation.update_stack().stack_name(id).template_body(template))
            .set_tags(retagging.map(|retagging| to_tags(retagging.tags)))
            .set_disable_rollback(retagging.map(|retagging| !retagging.rolls_back))
            .capabilities(Capability::CapabilityNamedIam)
            .client_request_token(operation.token)
            .set_role_arn(operation.service_role.map(String::from));
        self.caller.call(Action::UpdateStack, || request.clone().send()).await.map(drop)
    }

    async fn lift_termination_protection(&self, id: &str) -> Result<()> {
        let request = self.cloudformation.update_termination_protection().stack_name(id);
        let request = request.enable_termination_protection(false);
        self.caller.call(Action::UpdateTerminationProtection, || request.clone().send()).await.map(drop)
    }

    async fn delete_stack(&self, id: &str, operation: Operation<'_>) -> Result<()> {
        let request = (self.cloudformation.delete_stack().stack_name(id))
            .client_request_token(operation.token)
            .set_role_arn(operation.service_role.map(String::from));
        self.caller.call(Action::DeleteStack, || request.clone().send()).await.map(drop)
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
        created: stack.creation_time.and_then(timestamp).unwrap_or_default(),
        updated: stack.last_updated_time.and_then(timestamp),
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
