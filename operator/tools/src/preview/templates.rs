//! The templates of a group that is made anew.

use std::fmt::Write;

use drover_core::cluster::Cluster;
use drover_core::group::resolve::{self, Lookups};
use drover_core::group::{ImageChoice, role_to_be, with_metadata_default};
use drover_core::report::Report;
use drover_core::stack::{GroupId, Record, template};
use drover_crds::{NodeGroup, keys};
use kube::ResourceExt;
use serde::Serialize;
use serde_json::Value;

/// It is also the JSON output, so scripts rely on its fields.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Template {
    /// The NodeGroup's.
    pub namespace: String,
    pub name: String,
    pub stack_name: String,
    pub template: Value,
}

impl Template {
    /// Indented JSON, with the characters escaped that nobody can see and on which YAML's versions disagree.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for character in format!("{:#}", self.template).chars() {
            let is_no_character = matches!(character, '\u{feff}' | '\u{fffe}' | '\u{ffff}');
            if character >= '\u{7f}' && (character.is_control() || character.is_whitespace() || is_no_character) {
                _ = write!(text, "\\u{:04x}", u32::from(character));
            } else {
                text.push(character);
            }
        }
        text
    }
}

/// The role's, unless the spec names one, and then the revision's.
pub fn templates(
    group: &NodeGroup,
    cluster: &Cluster,
    mut lookups: Lookups,
    image: &ImageChoice,
) -> Result<Vec<Template>, Report> {
    let spec = &*with_metadata_default(&group.spec, None);
    let (namespace, name) = (group.namespace().unwrap_or_default(), group.name_any());
    let id = &GroupId { cluster: cluster.name.clone(), namespace, name };
    // Only the workload cluster knows these, and they decide when the nodes are made, not how.
    (lookups.windows.has_ipam, lookups.windows.has_linux_nodes) = (true, true);
    let found = resolve::resolve(spec, cluster, &lookups, image, None)?;

    let mut record = Record::new(spec, found.with_role(found.role.clone().unwrap_or_else(|| role_to_be(cluster))));
    record.shape = record.shape.with_restart(group.annotations().get(keys::RESTARTED_AT).map(String::as_str));
    if spec.follows_releases() {
        record.shape = record.shape.with_release(&record.resolved.image.release_version);
    }
    let mut stacks = Vec::new();
    if found.role.is_none() {
        stacks.push((id.role_stack_name(spec), template::role(cluster, id, spec)?));
    }
    let revision = template::Revision { cluster, id, spec, record: &record, particulars: &found.particulars };
    stacks.push((id.revision_name(&record.shape), revision.render()?));
    let templates = stacks.into_iter().map(|(stack_name, text)| Template {
        namespace: id.namespace.clone(),
        name: id.name.clone(),
        stack_name,
        template: serde_json::from_str(&text).expect("a template is JSON"),
    });
    Ok(templates.collect())
}
