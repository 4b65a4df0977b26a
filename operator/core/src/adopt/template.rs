//! An eksctl node group's template, and what Drover takes out of it.
//!
//! Every logical id and every createOnly value stays, and so does the whole launch template.

use std::collections::BTreeSet;

use drover_crds::{AmiFamily, GroupType};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::stack::template::SshRules;

pub const ROLE: &str = "NodeInstanceRole";
pub const PROFILE: &str = "NodeInstanceProfile";
pub const SECURITY_GROUP: &str = "AWS::EC2::SecurityGroup";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    json: Value,
    pub type_: GroupType,
}

/// The logical ids of the group and of its launch template.
pub fn logical_ids(type_: GroupType) -> [&'static str; 2] {
    match type_ {
        GroupType::SelfManaged => ["NodeGroup", "NodeGroupLaunchTemplate"],
        GroupType::Managed => ["ManagedNodeGroup", "LaunchTemplate"],
    }
}

impl Template {
    /// An error says why the template could not be sent back as it is.
    pub fn read(text: &str) -> Result<Self, String> {
        let json: Value = serde_json::from_str(text).map_err(|_| "its template is not the JSON that eksctl writes")?;
        let has = |id: &str, type_: &str| {
            let resource = &json["Resources"][id];
            resource["Type"] == type_ && resource["Properties"].is_object() && can_hold_record(&resource["Metadata"])
        };
        let type_ = if has("ManagedNodeGroup", "AWS::EKS::Nodegroup")
            && json["Resources"]["ManagedNodeGroup"]["Properties"]["ScalingConfig"].is_object()
        {
            GroupType::Managed
        } else if has("NodeGroup", "AWS::AutoScaling::AutoScalingGroup")
            && has("NodeGroupLaunchTemplate", "AWS::EC2::LaunchTemplate")
        {
            GroupType::SelfManaged
        } else {
            return Err("its template has neither a managed node group nor a group with a launch template".into());
        };
        if let Some(section) = ["Parameters", "Transform"].iter().find(|name| json.get(name).is_some_and(is_filled)) {
            return Err(format!("its template has {section}, which eksctl does not write"));
        }
        if text.contains("{{resolve:") {
            return Err("its template holds {{resolve:, so any update could change its nodes".into());
        }
        let this = Self { json, type_ };
        // CloudFormation gives back a ? for each character that is not ASCII. In an IAM policy, ? is a wildcard.
        let is_garbled = |resource: &Value| {
            let is_iam = resource["Type"].as_str().is_some_and(|type_| type_.starts_with("AWS::IAM::"));
            !is_iam && resource.to_string().contains('?')
        };
        if let Some((id, _)) = this.resources().find(|(_, it)| is_garbled(it) || !it.to_string().is_ascii()) {
            return Err(format!("{id} in its template has text that is not ASCII, which CloudFormation garbles"));
        }
        Ok(this)
    }

    pub(super) fn description(&self) -> &str {
        self.json["Description"].as_str().unwrap_or_default()
    }

    pub(super) fn resources(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.json["Resources"].as_object().into_iter().flatten()
    }

    pub(super) fn ssh_rules(&self, family: AmiFamily) -> Option<SshRules> {
        SshRules::read(&self.json, family)
    }

    pub(super) fn properties(&self, id: &str) -> &Value {
        &self.json["Resources"][id]["Properties"]
    }

    pub fn group_id(&self) -> &'static str {
        logical_ids(self.type_)[0]
    }

    pub(super) fn group(&self) -> &Value {
        self.properties(self.group_id())
    }

    /// Null where a managed group has the user's own launch template, or none.
    pub(super) fn launch_data(&self) -> &Value {
        &self.properties(logical_ids(self.type_)[1])["LaunchTemplateData"]
    }

    pub fn image_id(&self) -> Option<&str> {
        self.launch_data()["ImageId"].as_str()
    }

    /// The profile that a self-managed group was given, as opposed to one that its stack made.
    pub fn given_profile(&self) -> Option<&str> {
        self.launch_data()["IamInstanceProfile"]["Arn"].as_str()
    }

    pub fn instance_types(&self) -> Vec<String> {
        let overrides = items(&self.group()["MixedInstancesPolicy"]["LaunchTemplate"]["Overrides"]);
        let mixed = overrides.iter().map(|it| &it["InstanceType"]).chain(items(&self.group()["InstanceTypes"]));
        let mixed: Vec<_> = mixed.filter_map(parsed).collect();
        if mixed.is_empty() { parsed(&self.launch_data()["InstanceType"]).into_iter().collect() } else { mixed }
    }

    pub(super) fn security_groups(&self) -> &[Value] {
        let data = self.launch_data();
        items(data.get("SecurityGroupIds").unwrap_or(&data["NetworkInterfaces"][0]["Groups"]))
    }

    pub(super) fn subnets(&self) -> &Value {
        self.group().get("Subnets").unwrap_or(&self.group()["VPCZoneIdentifier"])
    }

    /// The stacks whose exports give the nodes their security groups and subnets.
    pub fn imported_stacks(&self) -> BTreeSet<&str> {
        let values = self.security_groups().iter().chain([&self.subnets()["Fn::Split"][1]]);
        values.filter_map(|value| Some(value["Fn::ImportValue"].as_str()?.split_once("::")?.0)).collect()
    }

    /// Without what an update would terminate nodes by: the rolling-update policy, and a size that may be stale.
    pub(crate) fn disarmed(&self) -> Value {
        let mut json = self.json.clone();
        let group = &mut json["Resources"][self.group_id()];
        remove(group, "UpdatePolicy");
        match self.type_ {
            GroupType::SelfManaged => remove(&mut group["Properties"], "DesiredCapacity"),
            GroupType::Managed => remove(&mut group["Properties"]["ScalingConfig"], "DesiredSize"),
        }
        json
    }
}

fn remove(object: &mut Value, name: &str) {
    object.as_object_mut().and_then(|fields| fields.remove(name));
}

fn can_hold_record(metadata: &Value) -> bool {
    metadata.is_null() || metadata.is_object()
}

fn is_filled(value: &Value) -> bool {
    !value.is_null() && *value != json!({})
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

pub(super) fn parsed<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}

/// CloudFormation takes a number or a boolean in quotes too.
pub(super) fn scalar<T: DeserializeOwned>(value: &Value) -> Option<T> {
    parsed(value).or_else(|| serde_json::from_str(value.as_str()?).ok())
}
