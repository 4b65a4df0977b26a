//! The rules for a group that is deleted with `deletionPolicy: Orphan`. Nobody will finish a drain or a roll for it, so
//! it is left working: its nodes in service, its launches on, its bounds the spec's, and Drover's hook gone.

use std::cmp::Reverse;

use drover_crds::Reason;

use super::planner::Planner;
use super::resize::Sizes;
use super::scaling_group::resume;
use crate::group::departure::{Marks, POLL};
use crate::group::step::{Rule, Step};
use crate::group::{Action, interruption};
use crate::report::Report;
use crate::stack::{Phase, Settings};

impl Planner<'_> {
    pub fn orphan(&mut self) -> Rule<Step> {
        let report = Report::waiting(Reason::Resizing, "putting the nodes back in service before they are orphaned");
        let proven = self.status.rollout.as_ref().and_then(|rollout| rollout.proven_stack.clone());
        self.marks = Some(Marks::default());

        let staying = self.facts.revisions.iter().filter(|it| it.stack.status.phase() != Phase::Deleting);
        let mut staying: Vec<_> =
            staying.filter_map(|revision| Some((revision, revision.scaling_group.as_ref()?))).collect();
        // The first gets the room to grow. It is the one known to work, and otherwise the largest.
        staying.sort_by_key(|(it, live)| (Some(&it.stack.name) != proven.as_ref(), Reverse(live.desired)));
        let Settings { mut min_size, mut max_size, .. } = Settings::of(self.spec);
        if self.facts.tenant().is_some() {
            // Its spec may have been refused.
            max_size = max_size.min(self.facts.nodes_held());
            min_size = min_size.min(max_size);
        }
        let total: u32 = staying.iter().map(|(_, live)| live.desired).sum();
        let mut unmet_min = min_size;
        for (index, (revision, live)) in staying.iter().enumerate() {
            let was_held_back = live.suspended.contains("Launch") || staying.len() > 1 || self.facts.was_moving_nodes();
            if !was_held_back {
                continue;
            }
            let desired = live.desired + if index == 0 { min_size.saturating_sub(total) } else { 0 };
            let sizes = Sizes {
                min: desired.min(unmet_min),
                max: if index == 0 { max_size.max(desired) } else { desired },
                desired,
            };
            unmet_min -= sizes.min;
            self.set_sizes(revision, live, sizes, report.clone())?;
            self.await_eks(revision, &report)?;
            resume(live, &["Launch"], report.clone())?;
        }
        let has_hook = staying.iter().any(|(revision, _)| interruption::awaits_removal(self.facts, revision));
        if has_hook || !self.node_patches().is_empty() {
            return Ok(Step::report(report).until(self.after(POLL)));
        }
        Ok(Step::act(Action::RemoveFinalizer, Report::waiting(Reason::DeletingStack, "everything is left running")))
    }
}
