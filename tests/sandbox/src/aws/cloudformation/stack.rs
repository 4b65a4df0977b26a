//! A stack, its resources and its events.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use jiff::Timestamp;
use serde_json::Value;

use super::order::Order;
use super::resources::{self, Definition, Resource, StackView};
use super::step::Step;
use super::template::{self, Template};
use super::{StackStatus, stack_arn};
use crate::aws::faults::FaultHandle;
use crate::aws::{AwsError, Cloud, Result, Scope, Tags, new_uuid};
use crate::kubernetes::text;

pub struct Stack {
    pub id: String,
    pub name: String,
    pub scope: Scope,
    pub status: StackStatus,
    pub reason: Option<String>,
    pub template: Template,
    pub tags: Tags,
    pub outputs: BTreeMap<String, String>,
    pub created: Timestamp,
    /// By the name of the output.
    pub(super) export_names: BTreeMap<String, String>,
    /// The exports of the region, as they were when its templates were given.
    pub(super) importable: BTreeMap<String, String>,
    /// Its own exports that were in use when the update began, each with an importer.
    pub(super) pinned_exports: BTreeMap<String, String>,
    pub(super) updated: Option<Timestamp>,
    pub(super) deleted: Option<Timestamp>,
    pub is_protected: bool,
    pub(super) capabilities: Vec<String>,
    pub(super) service_role: Option<String>,
    /// In the order of their creation.
    pub(super) resources: Vec<Resource>,
    /// Replaced or dropped by an update, and deleted in its cleanup.
    pub(super) retired: Vec<Resource>,
    /// What a failed update returns to.
    pub(super) previous: Option<(Template, Tags)>,
    pub(super) events: Vec<Event>,
    pub(super) order: Order,
    pub(super) plan: VecDeque<Step>,
    pub(super) last_step: Instant,
    pub(super) hold: Option<FaultHandle>,
}

pub(super) struct Event {
    pub id: String,
    pub time: Timestamp,
    pub logical_id: String,
    pub physical_id: String,
    pub kind: &'static str,
    pub status: &'static str,
    pub reason: Option<String>,
    pub token: Option<String>,
}

impl Stack {
    pub(super) fn new(scope: &Scope, name: &str, template: Template, tags: Tags, order: Order) -> Self {
        Self {
            id: stack_arn(scope, name, &new_uuid()),
            name: name.into(),
            scope: scope.clone(),
            status: StackStatus::CreateInProgress,
            reason: None,
            template,
            tags,
            outputs: BTreeMap::new(),
            export_names: BTreeMap::new(),
            importable: BTreeMap::new(),
            pinned_exports: BTreeMap::new(),
            created: Timestamp::now(),
            updated: None,
            deleted: None,
            is_protected: false,
            capabilities: Vec::new(),
            service_role: None,
            resources: Vec::new(),
            retired: Vec::new(),
            previous: None,
            events: Vec::new(),
            order,
            plan: VecDeque::new(),
            last_step: Instant::now(),
            hold: None,
        }
    }

    /// Logical ids with their physical ones.
    pub fn physical_ids(&self) -> impl Iterator<Item = (&str, &str)> {
        self.resources.iter().filter_map(|it| Some((it.logical_id.as_str(), it.physical.as_ref()?.id.as_str())))
    }

    /// The names of the Auto Scaling groups that it has made, directly or as managed groups.
    pub fn scaling_groups(&self, cloud: &Cloud) -> Vec<String> {
        let group =
            |resource: &Resource| resource.kind.scaling_group(cloud, &self.scope, &resource.physical.as_ref()?.id);
        self.resources.iter().filter_map(group).collect()
    }

    /// The roles from outside the stack that its template gives to nodes.
    pub fn supplied_roles(&self, cloud: &Cloud) -> Vec<String> {
        let role = |(id, _): &(String, _)| {
            let properties =
                self.define(id).map_or_else(|_| self.template.resource(id)["Properties"].clone(), |it| it.properties);
            let profile = &properties["LaunchTemplateData"]["IamInstanceProfile"];
            let by_profile =
                || cloud.iam.find_profile(&self.scope, profile["Arn"].as_str().or(profile["Name"].as_str())?);
            let by_name =
                || cloud.iam.role(&self.scope, text(&properties["Roles"][0])).ok().map(|role| role.arn.clone());
            properties["NodeRole"].as_str().map(Into::into).or_else(|| by_profile()?.role_arn.clone()).or_else(by_name)
        };
        self.template.order.iter().filter_map(role).collect()
    }

    /// The roles that it has made.
    pub fn own_roles(&self) -> impl Iterator<Item = &String> {
        let roles = self.resources.iter().filter(|resource| resource.kind.name() == resources::ROLE);
        roles.filter_map(|resource| resource.physical.as_ref()?.attributes.get("Arn"))
    }

    /// Why a resource first failed in the stack's last create or update.
    pub fn first_failure(&self) -> Option<String> {
        let latest = self.events.iter().rev().take_while(|event| event.reason.as_deref() != Some("User Initiated"));
        let event = latest.filter(|event| event.status.ends_with("_FAILED")).last()?;
        Some(format!("{}: {}", event.logical_id, event.reason.as_ref()?))
    }

    pub fn force(&mut self, status: StackStatus) {
        self.begin(status, Some("Forced by the sandbox".into()), []);
    }

    /// A deleted stack gives up its name.
    pub(super) fn answers_to(&self, name_or_id: &str) -> bool {
        self.id == name_or_id || (self.name == name_or_id && self.status != StackStatus::DeleteComplete)
    }

    pub(super) fn enter(&mut self, status: StackStatus, reason: Option<String>) {
        (self.status, self.reason) = (status, reason.clone());
        self.log(&self.name.clone(), self.id.clone(), "AWS::CloudFormation::Stack", status.name(), reason);
    }

    pub(super) fn report(&mut self, resource: &mut Resource, status: &'static str, reason: Option<String>) {
        (resource.status, resource.reason, resource.time) = (status, reason.clone(), Timestamp::now());
        let physical_id = resource.physical.as_ref().map(|physical| physical.id.clone()).unwrap_or_default();
        self.log(&resource.logical_id, physical_id, resource.kind.name(), status, reason);
    }

    pub(super) fn view(&self) -> StackView<'_> {
        let Self { id, name, scope, order, resources, .. } = self;
        StackView { id, name, scope, order, has_service_role: self.service_role.is_some(), resources }
    }

    pub(super) fn define(&self, logical_id: &str) -> Result<Definition> {
        let resource = self.template.resource(logical_id);
        Ok(Definition {
            properties: self.evaluate(&resource["Properties"])?,
            metadata: resource["Metadata"].clone(),
            stack_tags: self.tags.clone(),
            rolls_on_update: resource["UpdatePolicy"]["AutoScalingRollingUpdate"].is_object(),
            is_retained: resource["DeletionPolicy"] == "Retain",
        })
    }

    pub(super) fn evaluate(&self, value: &Value) -> Result<Value> {
        template::evaluate(value, &|name, attribute| {
            let value = match name {
                "AWS::NoValue" => return Ok(Value::Null),
                template::MAPPINGS => return Ok(self.template.json["Mappings"].clone()),
                template::IMPORT => {
                    let export = attribute.unwrap_or_default();
                    let value = self.importable.get(export).map(|value| value.as_str().into());
                    return value.ok_or_else(|| AwsError::invalid(format!("No export named {export} found.")));
                }
                "AWS::AccountId" => Some(self.scope.account.as_str()),
                "AWS::Partition" => Some(self.scope.partition()),
                "AWS::Region" => Some(self.scope.region.as_str()),
                "AWS::StackId" => Some(self.id.as_str()),
                "AWS::StackName" => Some(self.name.as_str()),
                "AWS::URLSuffix" => Some(self.scope.url_suffix()),
                _ => self
                    .resources
                    .iter()
                    .find(|it| it.logical_id == name)
                    .and_then(|it| it.physical.as_ref()?.get(attribute)),
            };
            value.map(Into::into).ok_or_else(|| AwsError::invalid(format!("{name} has not been created")))
        })
    }

    fn log(
        &mut self,
        logical_id: &str,
        physical_id: String,
        kind: &'static str,
        status: &'static str,
        reason: Option<String>,
    ) {
        let (id, time, token) = (new_uuid(), Timestamp::now(), self.order.token.clone());
        self.events.push(Event { id, time, logical_id: logical_id.into(), physical_id, kind, status, reason, token });
    }
}
