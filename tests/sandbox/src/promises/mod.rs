//! Checks of Drover's promises: pure rules over the sandbox's own records.
//!
//! All API servers share one etcd, so resource versions order the writes to all of them, and each call that changes
//! a stack or an access entry, and the end of each node, is stamped with the latest. A rule thus knows what the operator had been asked
//! when it acted, however late a watch delivers the news.

mod access;
mod applications;
mod consent;
mod entries;
mod eviction;
mod group;
mod infrastructure;
mod nodes;
mod people;
mod recreation;
mod resources;
mod stacks;
mod standing;
#[cfg(test)]
mod tests;
mod timeline;

use std::fmt;

use crate::records::Records;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    /// A node role is authorised before its first instance starts, and stays so while anything uses it.
    P1,
    /// A grant goes only because the resource that asked for it was deleted or changed.
    P2,
    /// Whoever was served first keeps working, the operator included.
    P3,
    /// An error means unknown: nothing is removed on a bad read.
    P4,
    /// No node is terminated before it is drained, and the usable capacity that `rollout` promises is kept.
    P5,
    /// The operator resumes after a crash without making a second stack.
    P6,
    /// The operator never writes to a spec.
    P7,
    /// Status follows kstatus, every wait or failure says why, and none hides an outage.
    P8,
    /// Applications survive: a pod is evicted only when it has somewhere to go, and is seen to arrive.
    P9,
    /// No surprise: nothing that was there first is destroyed, and nothing opened, unless a user says so in so many
    /// words. A revocation revokes, or says that it has not.
    P10,
}

/// Something that the operator did and had promised not to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Violation {
    pub promise: Promise,
    pub description: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?} is broken: {}", self.promise, self.description)
    }
}

type Rule = fn(&Records) -> Vec<String>;

const RULES: [(Promise, Rule); 37] = [
    (Promise::P1, stacks::launches_before_authorising),
    (Promise::P1, access::unmaps_a_role_in_use),
    (Promise::P1, entries::unmaps_a_role_in_use),
    (Promise::P2, access::breaks_aws_auth),
    (Promise::P2, access::loses_foreign_content),
    (Promise::P2, access::revokes_a_wanted_grant),
    (Promise::P2, entries::loses_foreign_content),
    (Promise::P2, entries::revokes_a_wanted_grant),
    (Promise::P3, access::displaces_an_incumbent),
    (Promise::P3, access::changes_its_own_identity),
    (Promise::P3, entries::displaces_an_incumbent),
    (Promise::P3, entries::changes_its_own_identity),
    (Promise::P4, stacks::deletes_a_serving_stack),
    (Promise::P5, nodes::terminates_an_undrained_node),
    (Promise::P5, nodes::terminates_a_node_with_a_volume),
    (Promise::P5, nodes::terminates_a_node_without_a_successor),
    (Promise::P5, resources::deletes_a_pod),
    (Promise::P6, stacks::creates_a_second_stack),
    (Promise::P7, resources::writes_a_spec),
    (Promise::P8, resources::breaks_kstatus),
    (Promise::P8, applications::reports_ready_after_stranding),
    (Promise::P8, nodes::reports_available_without_nodes),
    (Promise::P9, nodes::terminates_a_load_balancer_target),
    (Promise::P9, applications::evicts_a_pod_twice),
    (Promise::P9, applications::keeps_evicting_later_arrivals),
    (Promise::P9, applications::evicts_a_protected_pod),
    (Promise::P9, applications::evicts_the_last_ready_replica),
    (Promise::P9, applications::drains_on_while_pods_are_stuck),
    (Promise::P9, applications::terminates_a_node_that_pods_still_need),
    (Promise::P10, infrastructure::destroys_what_it_did_not_make),
    (Promise::P10, infrastructure::opens_a_port_to_the_internet),
    (Promise::P10, people::removes_an_earlier_grant),
    (Promise::P10, people::removes_the_last_administrator),
    (Promise::P10, people::grants_to_a_recreated_principal),
    (Promise::P10, people::hides_access_that_remains),
    (Promise::P10, recreation::leaves_people_out),
    (Promise::P10, recreation::brings_back_the_revoked),
];

pub fn check(records: &Records) -> Vec<Violation> {
    let broken = |(promise, rule): (Promise, Rule)| {
        rule(records).into_iter().map(move |description| Violation { promise, description })
    };
    let mut violations: Vec<_> = RULES.into_iter().flat_map(broken).collect();
    violations.sort();
    violations.dedup();
    violations
}
