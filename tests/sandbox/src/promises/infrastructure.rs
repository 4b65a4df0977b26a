//! Rules for what the operator destroys or opens in AWS without having been told to.

use serde_json::Value;

use super::consent::CONFIRM_DELETE;
use crate::kubernetes::items;
use crate::kubernetes::objects::{annotation, is_being_deleted};
use crate::records::{Loss, Opening, Records, Removal};

const REMOTE_ACCESS_PORTS: [u32; 2] = [22, 3389];

pub fn destroys_what_it_did_not_make(records: &Records) -> Vec<String> {
    let finding = |removal: &Removal| {
        let history = removal.owner.iter().flat_map(|owner| records.history_of(owner));
        let group = history.rev().find(|change| change.revision <= removal.revision).map(|change| &change.object);
        let is_confirmed = |group: &Value| {
            let names_the_stack = annotation(group, CONFIRM_DELETE) == Some(&removal.stack);
            records.is_confirmed(group, removal.revision) || (names_the_stack && removal.nodes == 0)
        };
        if removal.is_cluster_gone || group.is_some_and(is_confirmed) {
            return None;
        }
        let stack = &removal.stack;
        match &removal.loss {
            Loss::Protection => Some(format!("lifted the termination protection of stack {stack} unconfirmed")),
            Loss::Stack => Some(format!("deleted stack {stack}, which it did not make, unconfirmed")),
            Loss::Resource(id) => Some(format!("deleted {id} of stack {stack}, which it did not make, unconfirmed")),
            // A roll replaces them, and a deletion does not.
            Loss::Nodes => (removal.nodes > 0 && group.is_none_or(is_being_deleted))
                .then(|| format!("deleted the nodes of stack {stack}, which it did not make, unconfirmed")),
        }
    };
    records.removals.iter().filter_map(finding).collect()
}

pub fn opens_a_port_to_the_internet(records: &Records) -> Vec<String> {
    let is_allowed = |opening: &Opening| was_asked_for(records, opening) || was_open(records, opening);
    let unasked = records.openings.iter().filter(|opening| opening.by_operator && !is_allowed(opening));
    let describe = |Opening { stack, ports, cidr, .. }: &Opening| {
        format!("stack {stack} opens ports {ports:?} to {cidr}, which no spec asked for")
    };
    unasked.map(describe).collect()
}

fn was_asked_for(records: &Records, opening: &Opening) -> bool {
    let port = *opening.ports.start();
    let asks = |ssh: &Value| {
        items(&ssh["sourceCIDRs"]).iter().any(|cidr| *cidr == opening.cidr)
            && opening.ports == (port..=port)
            && if ssh["port"].is_null() { REMOTE_ACCESS_PORTS.contains(&port) } else { ssh["port"] == port }
    };
    let mut history = opening.owner.iter().flat_map(|owner| records.history_of(owner));
    history.any(|change| change.revision <= opening.revision && asks(&change.object["spec"]["ssh"]))
}

/// Whether the group came with it: from eksctl, or from an earlier release.
fn was_open(records: &Records, opening: &Opening) -> bool {
    records.openings.iter().any(|earlier| {
        !earlier.by_operator
            && earlier.owner.is_some()
            && (&earlier.owner, &earlier.cidr) == (&opening.owner, &opening.cidr)
            && earlier.ports.contains(opening.ports.start())
            && earlier.ports.contains(opening.ports.end())
    })
}
