//! Whether an edit of `preBootstrapCommands` works, by the labels that a new node has booted with.

use std::collections::BTreeMap;

use drover_crds::NodeGroupSpec;

use crate::adopt::commands_in;
use crate::stack::failure_label;
use crate::stack::template::Deployed;

/// The first command that the edit added or changed and that has failed on a node of `revision`, such as
/// `spec.preBootstrapCommands[2]`. Never its text, which can hold secrets.
///
/// `revision` is the target, so it has the spec's commands. `former` are the others. What the oldest of them ran too
/// holds nothing, and neither does anything in a rollback to the oldest. One in between does not count: it may be the
/// very edit that failed.
pub fn failed_new_command(
    node_labels: &BTreeMap<String, String>,
    revision: &Deployed,
    former: &[&Deployed],
    spec: &NodeGroupSpec,
) -> Option<String> {
    let older = former.iter().filter(|other| other.record.sequence < revision.record.sequence);
    let oldest = older.min_by_key(|other| other.record.sequence)?;
    let (index, _) = spec.boot.pre_bootstrap_commands.iter().enumerate().find(|(index, command)| {
        node_labels.contains_key(&failure_label(*index)) && !oldest.runs_command(command, commands_in)
    })?;
    Some(format!("spec.preBootstrapCommands[{index}]"))
}
