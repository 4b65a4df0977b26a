//! Objects that could be decoded only in part. What was left out is unknown, so nothing is done on their word.

use drover_crds::{Reason, keys};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::report::Report;
use crate::workload::Node;

/// Which field was left out and why, such as `spec.taints takes 900 KiB, and the limit is 128 KiB`.
pub fn cause(metadata: &ObjectMeta) -> Option<&str> {
    metadata.annotations.as_ref()?.get(keys::UNREADABLE).map(String::as_str)
}

/// Stalls on one of Drover's own resources.
pub fn check(kind: &str, metadata: &ObjectMeta) -> Result<(), Report> {
    let Some(cause) = cause(metadata) else { return Ok(()) };
    let name = metadata.name.as_deref().unwrap_or_default();
    let namespace = metadata.namespace.as_ref().map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
    let subresource = if cause.starts_with("status") { " --subresource=status" } else { "" };
    let message = format!(
        "{kind} {name} cannot be read: {cause}; stacks and grants are kept until you correct or remove that field, as \
         with `kubectl edit {} {name}{namespace}{subresource}`",
        kind.to_lowercase()
    );
    Err(Report::stalled(Reason::Unreadable, message))
}

/// Stalls a group on one of its Nodes, whose taints, marks or volumes may be what was left out.
pub fn check_nodes(nodes: &[impl AsRef<Node>]) -> Result<(), Report> {
    let mut nodes = nodes.iter().map(AsRef::as_ref);
    let Some((name, cause)) = nodes.find_map(|node| Some((&node.name, node.unreadable()?))) else { return Ok(()) };
    let message = format!(
        "Node {name} cannot be read: {cause}; the group is left as it is until you correct that field, or drain the \
         node and terminate its instance"
    );
    Err(Report::stalled(Reason::Unreadable, message))
}
