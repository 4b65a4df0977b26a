//! The taints that a node should have booted with and did not, because its bootstrap is the user's own.

use std::collections::BTreeSet;

use drover_crds::{NodeGroupSpec, System, Taint, keys};
use serde_json::json;

use crate::stack::Record;
use crate::workload::{Node, is_startup_taint};

const OVERRIDE: &str = "overrideBootstrapCommand";

/// The taints to put on the node, once, although they count as given.
///
/// Never a start-up taint: its agent may have cleared it already, and might not do so again.
pub(super) fn missed_at_boot(spec: &NodeGroupSpec, record: &Record, node: &Node) -> BTreeSet<Taint> {
    if node.annotations.contains_key(keys::TAINTS_GIVEN) {
        return BTreeSet::new();
    }
    let command = &spec.boot.override_bootstrap_command;
    let is_command_known = record.shape.has(OVERRIDE, json!(command));
    let is_new = !node.annotations.contains_key(keys::OWNED_KEYS);
    let is_in_doubt = if record.adopted.is_some() {
        // eksctl's nodes have served for long when Drover first sees them.
        false
    } else {
        // Drover's labels travel with the taints, so a node without them has an image that dropped both.
        let lacks_labels = record.shape.sets("ami") && node.group().is_none();
        let is_booted_by_template = record.shape.sets("launchTemplate") && record.resolved.image.flavour().is_none();
        lacks_labels || is_booted_by_template || (record.shape.sets(OVERRIDE) && !is_command_known)
    };
    let is_missed = |taint: &&Taint| match command {
        _ if is_new && is_in_doubt => true,
        Some(command) if is_command_known => !passes_on(command, record.family().system(), taint),
        _ => false,
    };
    record.constant_taints.iter().filter(|taint| !is_startup_taint(&taint.key)).filter(is_missed).cloned().collect()
}

/// Whether the override's text shows that the kubelet gets the taint.
fn passes_on(command: &str, system: System, taint: &Taint) -> bool {
    let lines = command.lines().map(|line| line.split(" #").next().unwrap_or_default().trim());
    let code: Vec<_> = lines.filter(|line| !line.starts_with('#')).map(str::to_lowercase).collect();
    // Of two such flags a kubelet takes the later, and Drover's is the earlier.
    if code.iter().any(|line| line.contains("register-with-taints")) {
        let (key, effect) = (taint.key.to_lowercase(), format!(":{}", taint.effect.as_str().to_lowercase()));
        let written = [format!("{key}={}{effect}", taint.value.to_lowercase()), format!("{key}{effect}")];
        return uses(&code, "node_taints") || code.iter().any(|line| written.iter().any(|it| line.contains(it)));
    }
    match system {
        System::AmazonLinux2023 | System::Bottlerocket => true,
        System::AmazonLinux2 | System::Ubuntu { .. } => uses(&code, "kubelet_extra_args"),
        System::Windows { .. } => uses(&code, "kubeletextraargs"),
    }
}

/// Whether the script reads the variable, and has not overwritten it by then.
fn uses(code: &[String], variable: &str) -> bool {
    let assignment = format!("{variable}=");
    let reads = |text: &str| text.contains(&format!("${variable}")) || text.contains(&format!("${{{variable}"));
    for line in code {
        let line = line.replace(" =", "=");
        match line.split_once(&assignment) {
            Some((_, value)) if !reads(value.split(';').next().unwrap_or_default()) => return false,
            None if reads(&line) => return true,
            _ => {}
        }
    }
    false
}
