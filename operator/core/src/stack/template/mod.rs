//! Templates. User text stays text: user data is encoded beforehand, and nothing passes through `Fn::Sub`.

mod addon_policies;
mod comparison;
mod deployed;
mod launch_template;
mod managed_group;
mod parts;
mod retagging;
mod role;
mod scaling_group;
mod security_group;
mod ssh;

use std::collections::BTreeMap;

use drover_crds::{GroupType, NodeGroupSpec, Reason};
use serde_json::{Map, Value, json};

pub(crate) use self::comparison::ssh_digest;
pub use self::deployed::Deployed;
pub(crate) use self::launch_template::sized_device;
pub use self::role::{ROLE_ARN, displaced_policies, has_policies_of, lacks_cni_policy, policies, role};
pub use self::ssh::SshRules;
use super::{GroupId, Record, Tags};
use crate::cluster::Cluster;
use crate::report::Report;

const MAX_BYTES: usize = 51_200;

/// What AWS said of the spec that only the first template needs, and the record therefore does not keep.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Particulars {
    /// Empty if the user's launch template has the type.
    pub instance_types: Vec<String>,
    /// A custom image's.
    pub root_device: Option<String>,
    /// How many network cards get a fabric adapter.
    pub fabric_cards: u32,
    pub ssh: Option<SshRules>,
    /// Of the user's launch template.
    pub template_version: Option<String>,
}

/// All that a revision's template is made from.
#[derive(Clone, Copy)]
pub struct Revision<'a> {
    pub cluster: &'a Cluster,
    pub id: &'a GroupId,
    pub spec: &'a NodeGroupSpec,
    pub record: &'a Record,
    pub particulars: &'a Particulars,
}

/// By logical id.
type Resources = Map<String, Value>;

impl Revision<'_> {
    pub fn render(self) -> Result<String, Report> {
        let mut resources = Resources::new();
        if self.spec.launch_template.is_none() {
            launch_template::add(self, &mut resources)?;
        }
        let mut group = match self.record.type_ {
            GroupType::SelfManaged => scaling_group::resource(self),
            GroupType::Managed => managed_group::resource(self),
        };
        deployed::write_settings(&mut group, self.id, self.record);
        resources.insert("NodeGroup".into(), group);
        to_text(json!({
            "AWSTemplateFormatVersion": "2010-09-09",
            "Description": description("Nodes", self.id),
            "Resources": resources,
        }))
    }

    fn name(self) -> String {
        self.id.revision_name(&self.record.shape)
    }

    /// The user's tags, and a name.
    fn tags(self) -> BTreeMap<String, String> {
        Tags::of(self.spec).of_instances(self.id)
    }
}

fn description(what: &str, id: &GroupId) -> String {
    format!("{what} of NodeGroup {}/{} in cluster {}. Drover manages this stack.", id.namespace, id.name, id.cluster)
}

fn own_launch_template(id_property: &str) -> Value {
    let latest = json!({"Fn::GetAtt": ["LaunchTemplate", "LatestVersionNumber"]});
    json!({id_property: {"Ref": "LaunchTemplate"}, "Version": latest})
}

fn tag_list(tags: impl IntoIterator<Item = (String, String)>) -> Vec<Value> {
    tags.into_iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}

/// Leaves out the properties that are null, at any depth, so that an unset field can be written as it is.
fn without_nulls(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(|field| *field = without_nulls(field.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = without_nulls(item.take())),
        _ => {}
    }
    value
}

/// Sets each property of `changes`, or removes it if it is null.
pub(crate) fn set_properties(properties: &mut Value, changes: Value) {
    let (Value::Object(properties), Value::Object(changes)) = (properties, changes) else { return };
    for (name, value) in changes {
        if value.is_null() {
            properties.remove(&name);
        } else {
            properties.insert(name, without_nulls(value));
        }
    }
}

fn unless_empty<T>(items: &[T]) -> Option<&[T]> {
    (!items.is_empty()).then_some(items)
}

pub(crate) fn to_text(mut template: Value) -> Result<String, Report> {
    template.sort_all_objects();
    let text = template.to_string();
    let refuse = |message: String| Err(Report::stalled(Reason::InvalidSpec, message));
    // The CRD's rules let neither through. CloudFormation would resolve the one, and garble the other.
    if !is_plain(&text) {
        return refuse(
            "the spec holds {{resolve: or text that is not ASCII; remove it, and apply Drover's current CRDs".into(),
        );
    }
    if text.len() > MAX_BYTES {
        let bytes = text.len();
        return refuse(format!(
            "the template would be {bytes} bytes and AWS takes {MAX_BYTES}; shorten spec.labels, spec.taints, \
             spec.tags or spec.preBootstrapCommands"
        ));
    }
    Ok(text)
}

fn is_plain(text: &str) -> bool {
    text.is_ascii() && !text.contains("{{resolve:")
}
