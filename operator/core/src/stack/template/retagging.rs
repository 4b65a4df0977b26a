//! Changing the tags in a deployed template, wherever that replaces no node.
//!
//! A security group keeps its tags: removing one would take a right over every security group in the account.

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::GroupType;
use serde_json::{Value, json};

use super::launch_template::tag_specifications;
use super::parts::{LAUNCH_DATA, group_id, items, launch_data};
use super::set_properties;
use crate::stack::labels::is_function;
use crate::stack::{GroupId, Record, Tags, is_system_tag};

/// Enough for an edit that replaces every tag, and few enough for years of edits not to outgrow the template.
const MAX_EDITED: usize = 64;

/// Returns the keys that have been edited since the revision was made.
pub(super) fn write(template: &mut Value, id: &GroupId, record: &Record, tags: &Tags) -> BTreeSet<String> {
    let group = group_id(template);
    let old = record.settings.tags.as_ref().map_or_else(|| at_creation(template), |old| old.of_instances(id));
    let new = tags.of_instances(id);

    let properties = &mut template["Resources"][group]["Properties"];
    let mut changes: BTreeMap<_, _> = old.keys().map(|key| (key.as_str(), None)).collect();
    changes.extend(tags.written.iter().map(|(key, value)| (key.as_str(), Some(value))));
    if record.adopted.is_some() && record.type_ == GroupType::SelfManaged {
        // eksctl names the instances here.
        changes.insert("Name", new.get("Name"));
    }
    match record.type_ {
        GroupType::SelfManaged => write_to_scaling_group(properties, id, changes),
        GroupType::Managed => write_to_managed_group(properties, changes),
    }
    if let Some(data) = template.pointer_mut(LAUNCH_DATA)
        && record.can_change_launch_template()
    {
        data["TagSpecifications"] = tag_specifications(id, tags).into();
    }

    let edited = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key) && !is_system_tag(key));
    let edited: BTreeSet<_> = edited.cloned().collect();
    let earlier = record.edited_tags.difference(&edited).take(MAX_EDITED.saturating_sub(edited.len()));
    earlier.chain(&edited).cloned().collect()
}

/// Version 1 of the record has only a digest of them.
fn at_creation(template: &Value) -> BTreeMap<String, String> {
    let listed = items(&launch_data(template)["TagSpecifications"][0]["Tags"]).iter();
    let listed = listed.filter_map(|tag| tag["Key"].as_str().zip(tag["Value"].as_str()));
    let of_managed_group = template["Resources"][group_id(template)]["Properties"]["Tags"].as_object();
    let mapped = of_managed_group.into_iter().flatten().filter_map(|(key, value)| Some((&**key, value.as_str()?)));
    listed.chain(mapped).filter(|(key, _)| !is_system_tag(key)).map(|(key, value)| (key.into(), value.into())).collect()
}

fn write_to_scaling_group(properties: &mut Value, id: &GroupId, mut changes: BTreeMap<&str, Option<&String>>) {
    changes.remove(format!("kubernetes.io/cluster/{}", id.cluster).as_str());
    let mut list = items(&properties["Tags"]).to_vec();
    list.retain(|tag| tag["Key"].as_str().is_none_or(|key| !changes.contains_key(key)));
    let set = changes.into_iter().filter_map(|(key, value)| Some((key, value?)));
    list.extend(set.map(|(key, value)| json!({"Key": key, "Value": value, "PropagateAtLaunch": true})));
    list.sort_by_key(|tag| tag["Key"].as_str().map(String::from));
    properties["Tags"] = list.into();
}

fn write_to_managed_group(properties: &mut Value, mut changes: BTreeMap<&str, Option<&String>>) {
    changes.retain(|key, _| !is_function(key));
    let mut tags = Value::Object(properties["Tags"].as_object().cloned().unwrap_or_default());
    set_properties(&mut tags, json!(changes));
    set_properties(properties, json!({"Tags": if tags == json!({}) { Value::Null } else { tags }}));
}
