//! What the node lifecycle controller does about cordoned nodes.

use anyhow::Result;

use crate::kubernetes::objects::{UNSCHEDULABLE, has_taint, is_cordoned, name};
use crate::kubernetes::{Rest, Snapshot};

/// Keeps the taint that says that a node is cordoned in step with the cordon.
pub async fn taint_cordoned(rest: &Rest, cluster: &Snapshot) -> Result<()> {
    for node in cluster.nodes.iter().filter(|node| is_cordoned(node) != has_taint(node, UNSCHEDULABLE)) {
        rest.set_taint(name(node), UNSCHEDULABLE, is_cordoned(node).then_some("NoSchedule")).await?;
    }
    Ok(())
}
