//! What a revision's Auto Scaling group needs that no template can say, for managed groups and self-managed alike.

use std::collections::BTreeMap;

use drover_crds::{GroupType, Reason};

use super::decision::{Planner, Rule, Step};
use super::{Action, Capacity, Revision};
use crate::report::Report;

/// What cluster-autoscaler's tags begin with.
pub const AUTOSCALER_TAGS: &str = "k8s.io/cluster-autoscaler/";

/// A group takes 50 tags, with keys of up to 128 characters. The rest are for the stack's and for EKS's.
const MAX_TAGS: usize = 35;
const MAX_KEY_LENGTH: usize = 128;

/// Rebalancing between zones ends nodes undrained. Launches are off if the revision had begun to retire.
pub(super) fn set_processes(revision: &Revision, live: &Capacity) -> Rule {
    if live.suspended.contains("Launch") {
        let action = Action::ResumeLaunches { scaling_group: live.name.clone() };
        return Err(
            Step::act(action, Report::waiting(Reason::Resizing, "letting the group launch instances again")).into()
        );
    }
    if revision.deployed.record.type_ == GroupType::Managed {
        return Ok(());
    }
    suspend(live, &["AZRebalance"], Report::waiting(Reason::Resizing, "turning off rebalancing between zones"))
}

pub(super) fn suspend(live: &Capacity, processes: &[&'static str], report: Report) -> Rule {
    if processes.iter().all(|process| live.suspended.contains(*process)) {
        return Ok(());
    }
    let action = Action::SuspendProcesses { scaling_group: live.name.clone(), processes: processes.to_vec() };
    Err(Step::act(action, report).into())
}

impl Planner<'_> {
    /// Lets cluster-autoscaler find the group, and know its nodes' labels and taints while it has none.
    pub fn tag_for_autoscaler(&self, revision: &Revision, live: &Capacity) -> Rule {
        let (id, record) = (&self.facts.id, &revision.deployed.record);
        let label = |key: &str| format!("{AUTOSCALER_TAGS}node-template/label/{key}");
        let taint = |key: &str| format!("{AUTOSCALER_TAGS}node-template/taint/{key}");
        let discovery = [("enabled", "true"), (&id.cluster, "owned")]
            .map(|(key, value)| (format!("{AUTOSCALER_TAGS}{key}"), value.into()));
        let taints =
            record.settings.taints.iter().map(|it| (taint(&it.key), format!("{}:{}", it.value, it.effect.as_str())));
        let labels =
            id.labels().into_iter().chain(record.settings.labels.clone()).map(|(key, value)| (label(&key), value));
        let wanted = discovery.into_iter().chain(taints).chain(labels).filter(|(key, _)| key.len() <= MAX_KEY_LENGTH);
        let mut set: BTreeMap<String, String> = wanted.take(MAX_TAGS).collect();

        let own_labels = id.labels();
        let labels = record.former_labels.iter().chain(record.settings.labels.keys()).chain(own_labels.keys());
        let taints = record.former_taints.union(&record.settings.taints);
        let ours = labels.map(|key| label(key)).chain(taints.map(|it| taint(&it.key)));
        let remove: Vec<_> = ours.filter(|key| live.tags.contains_key(key) && !set.contains_key(key)).collect();
        set.retain(|key, value| live.tags.get(key) != Some(value));
        if set.is_empty() && remove.is_empty() {
            return Ok(());
        }
        let action = Action::TagScalingGroup { scaling_group: live.name.clone(), set, remove };
        Err(Step::act(action, Report::waiting(Reason::UpdatingStack, "tagging the group for cluster-autoscaler"))
            .into())
    }
}
