//! The actions that read stacks.

use serde_json::{Value, json};

use super::commands::named;
use super::resources::Resource;
use super::stack::{Event, Stack};
use super::{NAME, StackStatus};
use crate::aws::error::require;
use crate::aws::paging::{Paging, newest_first};
use crate::aws::{AwsError, Cloud, Request, Result, iso};

pub(super) const PAGING: Paging = Paging { token: "NextToken", limit: None, bad_token: AwsError::INVALID };

pub fn describe_stacks(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    if request.fields().has(NAME) {
        let stack = named(cloud, request)?;
        let mut described = describe(stack);
        // A sweep may lack this field, so here it does.
        described["EnableTerminationProtection"] = stack.is_protected.into();
        return Ok(json!({"Stacks": [described]}));
    }
    let is_live = |stack: &Stack| stack.scope == request.scope && stack.status != StackStatus::DeleteComplete;
    let (page, next) =
        cloud.page(&PAGING, request.fields(), newest_first(&cloud.stacks).filter(|(_, it)| is_live(it)))?;
    Ok(json!({"Stacks": page.into_iter().map(describe).collect::<Value>(), "NextToken": next}))
}

pub fn list_stacks(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let statuses = request.fields().texts("StackStatusFilter")?;
    for status in &statuses {
        require!(StackStatus::ALL.iter().any(|known| known.name() == status), "{status} is not a status of stacks");
    }
    let stacks = newest_first(&cloud.stacks).filter(|(_, stack)| {
        stack.scope == request.scope && (statuses.is_empty() || statuses.iter().any(|it| it == stack.status.name()))
    });
    let (page, next) = cloud.page(&PAGING, request.fields(), stacks)?;
    let summaries: Value = page.into_iter().map(|stack| summary(stack, "TemplateDescription")).collect();
    Ok(json!({"StackSummaries": summaries, "NextToken": next}))
}

pub fn describe_events(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let stack = named(cloud, request)?;
    let describe = |event: &Event| {
        json!({
            "StackId": stack.id,
            NAME: stack.name,
            "EventId": event.id,
            "Timestamp": iso(event.time),
            "LogicalResourceId": event.logical_id,
            "PhysicalResourceId": event.physical_id,
            "ResourceType": event.kind,
            "ResourceStatus": event.status,
            "ResourceStatusReason": event.reason,
            "ClientRequestToken": event.token,
        })
    };
    let (page, next) = cloud.page(&PAGING, request.fields(), newest_first(&stack.events))?;
    Ok(json!({"StackEvents": page.into_iter().map(describe).collect::<Value>(), "NextToken": next}))
}

pub fn describe_resources(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (stack, only) = (named(cloud, request)?, request.fields().text("LogicalResourceId")?);
    let describe = |resource: &Resource| {
        json!({
            "StackId": stack.id,
            NAME: stack.name,
            "Timestamp": iso(resource.time),
            "LogicalResourceId": resource.logical_id,
            "PhysicalResourceId": resource.physical.as_ref().map(|physical| &physical.id),
            "ResourceType": resource.kind.name(),
            "ResourceStatus": resource.status,
            "ResourceStatusReason": resource.reason,
        })
    };
    let resources = stack.resources.iter().filter(|resource| only.as_ref().is_none_or(|id| *id == resource.logical_id));
    Ok(json!({"StackResources": resources.map(describe).collect::<Value>()}))
}

pub fn list_resources(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let summary = |resource: &Resource| {
        json!({
            "LastUpdatedTimestamp": iso(resource.time),
            "LogicalResourceId": resource.logical_id,
            "PhysicalResourceId": resource.physical.as_ref().map(|physical| &physical.id),
            "ResourceType": resource.kind.name(),
            "ResourceStatus": resource.status,
        })
    };
    let resources = named(cloud, request)?.resources.iter().map(|it| (it.logical_id.clone(), summary(it)));
    let (page, next) = cloud.page(&PAGING, request.fields(), resources)?;
    Ok(json!({"StackResourceSummaries": page, "NextToken": next}))
}

pub fn get_template(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    request.fields().choice("TemplateStage", &["Original", "Processed"])?;
    let body = ascii(&named(cloud, request)?.template.body);
    Ok(json!({"TemplateBody": body, "StagesAvailable": ["Original", "Processed"]}))
}

fn summary(stack: &Stack, description_field: &str) -> Value {
    json!({
        "StackId": stack.id,
        NAME: stack.name,
        "StackStatus": stack.status.name(),
        "StackStatusReason": stack.reason,
        "CreationTime": iso(stack.created),
        "LastUpdatedTime": stack.updated.map(iso),
        "DeletionTime": stack.deleted.map(iso),
        description_field: stack.template.json["Description"].as_str().map(ascii),
    })
}

fn describe(stack: &Stack) -> Value {
    let outputs = stack.outputs.iter().map(|(key, value)| {
        let export = stack.export_names.get(key);
        json!({"OutputKey": key, "OutputValue": ascii(value), "ExportName": export})
    });
    let mut described = summary(stack, "Description");
    described["Outputs"] = (!stack.outputs.is_empty()).then(|| outputs.collect::<Value>()).into();
    described["Tags"] = stack.tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect();
    described["Capabilities"] = stack.capabilities.clone().into();
    described["RoleARN"] = stack.service_role.clone().into();
    described["DisableRollback"] = (!stack.order.rolls_back).into();
    described
}

/// CloudFormation gives back a question mark for any other character.
fn ascii(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii(), "?")
}
