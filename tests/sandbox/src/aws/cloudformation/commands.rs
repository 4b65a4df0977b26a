//! The actions that change stacks.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::order::Order;
use super::stack::Stack;
use super::template::Template;
use super::{NAME, PRINCIPAL, StackStatus, TOKEN};
use crate::aws::error::require;
use crate::aws::{AwsError, Cloud, Fields, Request, Result, Tags, arn};

pub fn create_stack(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let input = request.fields();
    let name = input.required(NAME)?;
    require!(
        is_word(&name, char::is_ascii_alphabetic),
        "stackName must match [a-zA-Z][-a-zA-Z0-9]*, within 128 characters"
    );
    let template = Template::parse(&input.required("TemplateBody")?)?;
    let capabilities = capabilities(input, &template)?;
    // When a replayed token succeeds is unconfirmed, so here it never does.
    if cloud.stack(&request.scope, &name).is_ok() {
        return Err(AwsError::new(400, "AlreadyExistsException", format!("Stack [{name}] already exists")));
    }
    if cloud.stacks.iter().filter(|stack| stack.scope == request.scope && stack.answers_to(&stack.name)).count()
        >= cloud.stack_quota()
    {
        return Err(AwsError::new(400, "LimitExceededException", "Limit for stack has been exceeded"));
    }
    let (order, service_role) = order(cloud, request, None)?;
    let mut stack = Stack::new(&request.scope, &name, template, tags(input)?, order);
    (stack.capabilities, stack.service_role) = (capabilities, service_role);
    stack.is_protected = input.flag("EnableTerminationProtection")?.unwrap_or_default();
    stack.importable = importable(cloud, request, &stack.template);
    stack.begin_create();
    let output = json!({"StackId": stack.id});
    cloud.stacks.push(stack);
    Ok(output)
}

pub fn update_stack(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (input, stack) = (request.fields(), named(cloud, request)?);
    require!(stack.status.allows_update(), "Stack:{} is in {} state and can not be updated.", stack.id, stack.status);
    let keeps_template = input.flag("UsePreviousTemplate")? == Some(true);
    require!(keeps_template != input.has("TemplateBody"), "Give either TemplateBody or UsePreviousTemplate.");
    let template =
        if keeps_template { stack.template.clone() } else { Template::parse(&input.required("TemplateBody")?)? };
    let capabilities = capabilities(input, &template)?;
    let tags = if input.has("Tags") { tags(input)? } else { stack.tags.clone() };
    let has_failed = matches!(stack.status, StackStatus::CreateFailed | StackStatus::UpdateFailed);
    require!(
        has_failed || tags != stack.tags || substance(&template) != substance(&stack.template),
        "No updates are to be performed."
    );
    let (importable, pinned_exports) = (importable(cloud, request, &template), cloud.exports_in_use(stack));
    let stack = take_order(cloud, request)?;
    stack.importable.extend(importable);
    stack.pinned_exports = pinned_exports;
    let previous = (std::mem::replace(&mut stack.template, template), std::mem::replace(&mut stack.tags, tags));
    if stack.status != StackStatus::UpdateFailed {
        stack.previous = Some(previous);
    }
    (stack.capabilities, stack.updated) = (capabilities, Some(Timestamp::now()));
    stack.begin_update();
    Ok(json!({"StackId": stack.id}))
}

pub fn delete_stack(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let input = request.fields();
    let retained = input.texts("RetainResources")?;
    let is_forced =
        input.choice("DeletionMode", &["STANDARD", "FORCE_DELETE_STACK"])?.is_some_and(|it| it != "STANDARD");
    let Ok(stack) = cloud.stack(&request.scope, &input.required(NAME)?) else { return Ok(Value::Null) };
    if matches!(stack.status, StackStatus::DeleteInProgress | StackStatus::DeleteComplete) {
        return Ok(Value::Null);
    }
    require!(!stack.is_protected, "Stack [{}] cannot be deleted while TerminationProtection is enabled", stack.name);
    require!(stack.status.allows_delete(), "Stack [{}] cannot be deleted while in status {}", stack.name, stack.status);
    require!(
        stack.status == StackStatus::DeleteFailed || (retained.is_empty() && !is_forced),
        "Resources can be retained, and deletion forced, only when the stack is in the DELETE_FAILED state."
    );
    for id in &retained {
        require!(
            stack.resources.iter().any(|it| it.logical_id == *id),
            "The resource {id} to retain is not in the stack."
        );
    }
    let in_use = cloud.exports_in_use(stack).pop_first();
    let stack = take_order(cloud, request)?;
    if let Some((export, importer)) = in_use {
        // The call succeeds, and the stack falls back to the status that it had.
        let status = stack.status;
        stack.enter(StackStatus::DeleteInProgress, Some("User Initiated".into()));
        stack.enter(status, Some(format!("Export {export} cannot be deleted as it is in use by {importer}")));
        return Ok(Value::Null);
    }
    for resource in stack.resources.iter_mut().chain(&mut stack.retired) {
        let is_stuck = resource.status == "DELETE_FAILED";
        resource.definition.is_retained |= retained.contains(&resource.logical_id) || (is_forced && is_stuck);
    }
    stack.begin_delete();
    Ok(Value::Null)
}

pub fn cancel_update(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let status = named(cloud, request)?.status;
    require!(status == StackStatus::UpdateInProgress, "CancelUpdateStack cannot be called from current stack status");
    take_order(cloud, request)?.begin_update_rollback("User Initiated");
    Ok(Value::Null)
}

pub fn continue_rollback(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (stack, skipped) = (named(cloud, request)?, request.fields().texts("ResourcesToSkip")?);
    require!(
        stack.status == StackStatus::UpdateRollbackFailed,
        "ContinueUpdateRollback cannot be called from current stack status"
    );
    let mut definitions = Vec::new();
    for id in &skipped {
        let has_failed = stack.resources.iter().any(|it| it.logical_id == *id && it.status == "UPDATE_FAILED");
        require!(has_failed, "Only resources in UPDATE_FAILED can be skipped, and {id} is not.");
        definitions.push((id, stack.define(id)?));
    }
    let stack = take_order(cloud, request)?;
    for (id, definition) in definitions {
        if let Some(resource) = stack.resources.iter_mut().find(|resource| resource.logical_id == *id) {
            (resource.status, resource.definition) = ("UPDATE_COMPLETE", definition);
        }
    }
    stack.begin_update_rollback("User Initiated");
    Ok(json!({}))
}

pub fn rollback_stack(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let status = named(cloud, request)?.status;
    require!(
        matches!(status, StackStatus::CreateFailed | StackStatus::UpdateFailed),
        "RollbackStack cannot be called from current stack status"
    );
    let stack = take_order(cloud, request)?;
    if status == StackStatus::CreateFailed {
        stack.begin_create_rollback("User Initiated.");
    } else {
        stack.begin_update_rollback("User Initiated");
    }
    Ok(json!({"StackId": stack.id}))
}

pub fn set_protection(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let id = named(cloud, request)?.id.clone();
    let stack = cloud.stack_anywhere(&id)?;
    require!(
        !matches!(stack.status, StackStatus::DeleteInProgress | StackStatus::DeleteComplete),
        "Termination protection cannot be updated while the stack is in {}",
        stack.status
    );
    stack.is_protected = request.fields().required_flag("EnableTerminationProtection")?;
    Ok(json!({"StackId": id}))
}

pub(super) fn named<'a>(cloud: &'a Cloud, request: &Request) -> Result<&'a Stack> {
    cloud.stack(&request.scope, &request.fields().required(NAME)?)
}

/// Makes this call the one that the named stack works for.
fn take_order<'a>(cloud: &'a mut Cloud, request: &Request) -> Result<&'a mut Stack> {
    let stack = named(cloud, request)?;
    let (id, (order, service_role)) = (stack.id.clone(), order(cloud, request, stack.service_role.clone())?);
    if let Some(token) = order.token.as_ref().filter(|_| stack.events.iter().any(|event| event.token == order.token)) {
        let message = format!("ClientRequestToken {token} is already in use by another operation.");
        return Err(AwsError::new(400, "TokenAlreadyExistsException", message));
    }
    let stack = cloud.stack_anywhere(&id)?;
    (stack.order, stack.service_role) = (order, service_role);
    Ok(stack)
}

/// The order, and the service role that sticks to the stack from now on.
fn order(cloud: &Cloud, request: &Request, service_role: Option<String>) -> Result<(Order, Option<String>)> {
    let input = request.fields();
    let token = input.text(TOKEN)?;
    require!(
        token.as_ref().is_none_or(|token| is_word(token, char::is_ascii_alphanumeric)),
        "clientRequestToken must match [a-zA-Z0-9][-a-zA-Z0-9]*, within 128 characters"
    );
    let service_role = input.text("RoleARN")?.or(service_role);
    if let Some(role_arn) = &service_role {
        let role = cloud.iam.roles.get(role_arn).filter(|_| arn::account(role_arn) == request.scope.account);
        require!(
            role.is_some_and(|role| role.trusts_service(PRINCIPAL)),
            "Role {role_arn} is invalid or cannot be assumed"
        );
    }
    require!(!(input.has("OnFailure") && input.has("DisableRollback")), "Give OnFailure or DisableRollback, not both.");
    let on_failure = input.choice("OnFailure", &["ROLLBACK", "DO_NOTHING"])?;
    let rolls_back = input.flag("DisableRollback")? != Some(true) && on_failure.is_none_or(|it| it == "ROLLBACK");
    let principal = service_role.clone().or_else(|| Some(request.caller.as_ref()?.principal_arn.clone()));
    Ok((Order { cause: request.cause, principal, token, rolls_back }, service_role))
}

fn capabilities(input: Fields, template: &Template) -> Result<Vec<String>> {
    let (given, sufficient) = (input.texts("Capabilities")?, template.capabilities());
    for capability in &given {
        let is_known =
            ["CAPABILITY_IAM", "CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"].contains(&capability.as_str());
        require!(is_known, "{capability} is not a capability");
    }
    match sufficient.first() {
        Some(least) if !given.iter().any(|capability| sufficient.contains(&capability.as_str())) => {
            Err(AwsError::new(400, "InsufficientCapabilitiesException", format!("Requires capabilities : [{least}]")))
        }
        _ => Ok(given),
    }
}

fn importable(cloud: &Cloud, request: &Request, template: &Template) -> BTreeMap<String, String> {
    if template.imports.is_empty() { BTreeMap::new() } else { cloud.exports(&request.scope) }
}

fn tags(input: Fields) -> Result<Tags> {
    let tags = input.tags("Tags")?;
    require!(tags.values().all(|value| !value.is_empty()), "The value of a stack's tag must not be empty");
    Ok(tags)
}

/// What must change for an update to be one. Outputs, policies, description and template metadata do not count.
fn substance(template: &Template) -> Vec<(&String, [&Value; 3])> {
    let resources = template.json["Resources"].as_object().into_iter().flatten();
    let mut substance: Vec<_> =
        resources.map(|(id, it)| (id, [&it["Type"], &it["Properties"], &it["Metadata"]])).collect();
    substance.sort_by_key(|(id, _)| *id);
    substance
}

fn is_word(text: &str, may_start: fn(&char) -> bool) -> bool {
    text.len() <= 128
        && text.starts_with(|c| may_start(&c))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}
