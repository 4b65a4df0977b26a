//! An adopted stack that its nodes have left. Its role, profile and security groups may serve later revisions and other
//! groups, so it loses only its group and launch template, and is from then on one of the group's role stacks.

use std::collections::BTreeMap;

use drover_crds::keys;
use serde_json::{Value, json};

use super::origin::GROUP_TAGS;
use super::template::{ROLE, SECURITY_GROUP, logical_ids};
use crate::report::Report;
use crate::revision::Revision;
use crate::stack::template::{ROLE_ARN, set_properties, to_text};
use crate::stack::{GroupId, Kind, Stack};

/// How the outputs begin that name what it holds besides a role.
const KEPT_OUTPUT: &str = "Kept";
const LENT_TYPES: [&str; 3] = [SECURITY_GROUP, "AWS::IAM::InstanceProfile", "AWS::EC2::PlacementGroup"];

impl Revision {
    pub fn template_without_nodes(&self) -> Result<String, Report> {
        let (mut template, gone) = (self.deployed.json(), logical_ids(self.deployed.record.type_));
        let mut resources = template["Resources"].as_object().cloned().unwrap_or_default();
        resources.retain(|id, resource| !gone.contains(&id.as_str()) && !refers_to(resource, &gone));
        if resources.is_empty() {
            // A template needs a resource, and this one makes nothing.
            resources.insert("Placeholder".into(), json!({"Type": "AWS::CloudFormation::WaitConditionHandle"}));
        }
        // eksctl's exports stay, since other stacks may import them.
        let mut outputs = template["Outputs"].as_object().cloned().unwrap_or_default();
        outputs.retain(|_, output| !refers_to(output, &gone));
        let lent = resources.iter().filter(|(_, it)| LENT_TYPES.iter().any(|type_| it["Type"] == *type_));
        outputs.extend(lent.map(|(id, _)| (format!("{KEPT_OUTPUT}{id}"), json!({"Value": {"Ref": id}}))));
        outputs.extend(resources.get(ROLE).map(|_| (ROLE_ARN.into(), json!({"Value": {"Fn::GetAtt": [ROLE, "Arn"]}}))));
        template["Resources"] = resources.into();
        set_properties(&mut template, json!({"Outputs": (!outputs.is_empty()).then_some(outputs)}));
        to_text(template)
    }

    /// Neither Drover nor eksctl is to take it for a stack with nodes.
    pub fn tags_without_nodes(&self, id: &GroupId) -> BTreeMap<String, String> {
        let mut tags = self.stack.tags.clone();
        tags.retain(|key, _| key != keys::ROLE && !GROUP_TAGS.contains(&key.as_str()));
        tags.extend(id.tags(Kind::Role));
        tags
    }
}

impl Stack {
    /// The ids of its security groups, and the names of its profile and placement group.
    pub fn kept(&self) -> impl Iterator<Item = &str> {
        self.outputs.iter().filter(|(name, _)| name.starts_with(KEPT_OUTPUT)).map(|(_, value)| value.as_str())
    }

    /// The names under which eksctl exported its role and profile.
    pub fn exports(&self) -> impl Iterator<Item = String> {
        let outputs = ["InstanceRoleARN", "InstanceProfileARN"].into_iter();
        outputs.filter(|name| self.outputs.contains_key(*name)).map(|name| format!("{}::{name}", self.name))
    }

    /// Whether another stack's template names something that it keeps, by itself or at the end of an ARN.
    pub fn is_needed_by(&self, template: &str) -> bool {
        self.kept().any(|id| ['"', '/'].iter().any(|before| template.contains(&format!("{before}{id}\""))))
    }
}

fn refers_to(value: &Value, ids: &[&str]) -> bool {
    let names_one = |value: &Value| {
        let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        names.iter().filter_map(|name| name.as_str()?.split('.').next()).any(|name| ids.contains(&name))
    };
    match value {
        Value::Array(items) => items.iter().any(|item| refers_to(item, ids)),
        Value::Object(fields) => fields.iter().any(|(key, field)| match key.as_str() {
            "Ref" | "Fn::GetAtt" | "DependsOn" => names_one(field),
            _ => refers_to(field, ids),
        }),
        _ => false,
    }
}
