//! Finding the parts of a revision's template, Drover's or eksctl's.

use serde_json::Value;

pub(super) const LAUNCH_DATA: &str = "/Resources/LaunchTemplate/Properties/LaunchTemplateData";

/// eksctl names a managed group otherwise.
pub(super) fn group_id(template: &Value) -> &'static str {
    if template["Resources"]["ManagedNodeGroup"].is_object() { "ManagedNodeGroup" } else { "NodeGroup" }
}

/// And a self-managed group's launch template. Null if the stack has none.
pub(super) fn launch_data(template: &Value) -> &Value {
    let of_eksctl = &template["Resources"]["NodeGroupLaunchTemplate"]["Properties"]["LaunchTemplateData"];
    template.pointer(LAUNCH_DATA).unwrap_or(of_eksctl)
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}
