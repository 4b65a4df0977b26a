//! A new leader has to read each revision's template, at one call for each. For a group at rest, a summary in its status
//! takes the template's place. It is only a cache: it can show that there is nothing to do, and no more.

use std::sync::Arc;

use drover_crds::NodeGroup;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AutoScalingGroup, Decision, Facts, ManagedGroup, Revision};
use crate::stack::template::Deployed;
use crate::stack::{Phase, Shape, Stack};

/// It rises with any change to what a summary or a record holds. One of another version is not read.
const VERSION: u32 = 1;
const LONGEST: usize = 8192;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    version: u32,
    stack_id: String,
    updated: Option<Timestamp>,
    deployed: Deployed,
}

/// For `status.templateSummary`.
pub(super) fn summarise(facts: &Facts) -> Option<String> {
    let [Revision { stack, deployed, managed, .. }] = &facts.revisions[..] else { return None };
    let is_healthy = managed.iter().all(|group| !group.is_updating && group.issues.is_empty());
    let (stack_id, deployed) = (stack.id.clone(), Deployed::clone(deployed));
    let summary = Summary { version: VERSION, stack_id, updated: stack.updated, deployed };
    let summary =
        (stack.status.phase() == Phase::Settled && is_healthy && rests_on_record(facts)).then_some(summary)?;
    serde_json::to_string(&summary).ok().filter(|text| text.len() <= LONGEST)
}

/// The revision, if the summary is of this very version of its stack. What AWS says of its image is left to fill in.
pub fn recall(group: &NodeGroup, stack: Stack, scaling_group: AutoScalingGroup) -> Option<Revision> {
    let summary: Summary = serde_json::from_str(group.status.as_ref()?.template_summary.as_ref()?).ok()?;
    if (summary.version, &summary.stack_id, summary.updated) != (VERSION, &stack.id, stack.updated) {
        return None;
    }
    let managed = ManagedGroup { scaling_group: Some(scaling_group.name.clone()), ..ManagedGroup::default() };
    let revision = Revision {
        stack,
        deployed: Arc::new(summary.deployed),
        scaling_group: Some(scaling_group),
        managed: None,
        available_release: None,
        image_expires: None,
    };
    Some(Revision { managed: (!revision.is_self_managed()).then_some(managed), ..revision })
}

impl Decision {
    /// Whether it was made without a template, and has to be made again with one.
    pub fn needs_template(&self, facts: &Facts) -> bool {
        let is_idle = self.report.is_ready() && self.action.is_none() && self.node_patches.is_empty();
        facts.revisions.iter().any(|revision| revision.deployed.is_recalled()) && !(is_idle && rests_on_record(facts))
    }
}

/// Only a template shows whom SSH admits, and whether a spec that is written differently still means the same nodes.
fn rests_on_record(facts: &Facts) -> bool {
    let shape = Shape::of(&facts.spec_of_nodes());
    facts.revisions.iter().all(|revision| {
        let own = &revision.deployed.record.shape;
        !revision.is_adopted() && !own.sets("ssh") && own.differences(&shape).is_empty()
    })
}
