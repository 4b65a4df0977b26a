//! What a revision's Auto Scaling group needs that no template can say, for managed groups and self-managed alike.

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::{GroupType, NodeType, Reason};

use super::planner::Planner;
use super::stack_wait::in_progress;
use crate::autoscaler::{AUTOSCALER_TAGS, discovery_tags};
use crate::group::step::{Rule, Step, Stop};
use crate::group::{Action, AutoScalingGroup, Revision};
use crate::report::Report;
use crate::saturating::count;
use crate::stack::{Phase, Record, Tags};

/// A group takes 50 tags, with keys of up to 128 characters. Some room is left for others'.
const MAX_TAGS: usize = 35;
const MAX_TAGS_IN_ALL: usize = 48;
const MAX_KEY_LENGTH: usize = 128;

pub(super) fn suspend(live: &AutoScalingGroup, processes: &[&str], report: Report) -> Rule {
    if processes.iter().all(|process| live.suspended.contains(*process)) {
        return Ok(());
    }
    let processes = processes.iter().map(ToString::to_string).collect();
    let action = Action::SuspendProcesses { scaling_group: live.name.clone(), processes };
    Err(Step::act(action, report).into())
}

pub(super) fn resume(live: &AutoScalingGroup, processes: &[&str], report: Report) -> Rule {
    let suspended = processes.iter().filter(|process| live.suspended.contains(**process));
    let processes: Vec<_> = suspended.map(ToString::to_string).collect();
    if processes.is_empty() {
        return Ok(());
    }
    Err(Step::act(Action::ResumeProcesses { scaling_group: live.name.clone(), processes }, report).into())
}

impl Planner<'_> {
    /// Spends the wait for a new stack on these calls. EKS's groups are left to EKS until then, and the user's
    /// processes might hold the stack up.
    pub fn prepare_while_creating(&self, revision: &Revision) -> Rule {
        let is_early = revision.stack.status.phase() == Phase::Creating
            && revision.deployed.record.type_ == GroupType::SelfManaged
            && self.settings_for(revision).options.asg_suspend_processes.is_empty()
            && self.status.diagnosis.is_empty();
        let Some(live) =
            revision.scaling_group.as_ref().filter(|live| is_early && count(live.active()) >= live.desired)
        else {
            return Ok(());
        };
        match self.set_processes(revision, live).and_then(|()| self.tag_for_autoscaler(revision, live)) {
            Err(Stop::Step(step)) => Err(step.reporting(in_progress(&revision.stack)).into()),
            other => other,
        }
    }

    /// Rebalancing between zones terminates nodes undrained. Launches are off if the revision had begun to retire.
    pub fn set_processes(&self, revision: &Revision, live: &AutoScalingGroup) -> Rule {
        let record = &revision.deployed.record;
        let asked = self.settings_for(revision).options.asg_suspend_processes;
        let always = (record.type_ == GroupType::SelfManaged).then_some("AZRebalance");
        let wanted: BTreeSet<_> = asked.iter().map(String::as_str).chain(always).collect();
        let ours = record.settings.options.asg_suspend_processes.iter().map(String::as_str).chain(["Launch"]);
        let unwanted: Vec<_> = ours.filter(|process| !wanted.contains(process)).collect();
        let report = Report::waiting(Reason::Resizing, "setting which of Auto Scaling's processes run");
        resume(live, &unwanted, report.clone())?;
        suspend(live, &Vec::from_iter(wanted), report)
    }

    /// Lets cluster-autoscaler find the group, and know its nodes' labels and taints while it has none.
    pub fn tag_for_autoscaler(&self, revision: &Revision, live: &AutoScalingGroup) -> Rule {
        let (id, record) = (&self.facts.id, &revision.deployed.record);
        let label = |key: &str| format!("{AUTOSCALER_TAGS}node-template/label/{key}");
        let taint = |key: &str| format!("{AUTOSCALER_TAGS}node-template/taint/{key}");
        let discovery = discovery_tags(&id.cluster);
        let taints =
            record.settings.taints.iter().map(|it| (taint(&it.key), format!("{}:{}", it.value, it.effect.as_str())));
        let labels =
            id.labels().into_iter().chain(record.settings.labels.clone()).map(|(key, value)| (label(&key), value));
        let propagates = record.settings.options.propagate_asg_tags;
        let template =
            windows_tags(record).into_iter().chain(taints).chain(labels).filter(|_| propagates != Some(false));
        let users = self.users_tags(record);
        let others: BTreeSet<_> =
            live.tags.keys().filter(|key| !key.starts_with(AUTOSCALER_TAGS)).chain(users.keys()).collect();
        let wanted = discovery.into_iter().chain(template).filter(|(key, _)| key.len() <= MAX_KEY_LENGTH);
        let mut set: BTreeMap<String, String> =
            wanted.take(MAX_TAGS.min(MAX_TAGS_IN_ALL.saturating_sub(others.len()))).collect();
        set.extend(users);

        let own_labels = id.labels();
        let labels = record.former_labels.iter().chain(record.settings.labels.keys()).chain(own_labels.keys());
        let taints = record.former_taints.union(&record.settings.taints);
        let ours = labels.map(|key| label(key)).chain(taints.map(|it| taint(&it.key)));
        let ours = ours.chain(windows_tags(record).into_iter().map(|(key, _)| key));
        let written = &self.spec.instance.tags;
        let ours = ours.chain(record.edited_tags.iter().filter(|key| !written.contains_key(*key)).cloned());
        let remove: Vec<_> = ours.filter(|key| live.tags.contains_key(key) && !set.contains_key(key)).collect();
        set.retain(|key, value| live.tags.get(key) != Some(value));
        if set.is_empty() && remove.is_empty() {
            return Ok(());
        }
        let action = Action::TagScalingGroup { scaling_group: live.name.clone(), set, remove };
        Err(Step::act(action, Report::waiting(Reason::UpdatingStack, "tagging the group for cluster-autoscaler"))
            .into())
    }

    /// The stack's update would fail if the user's new tags did not fit beside those for cluster-autoscaler.
    pub fn make_room_for_tags(&self, revision: &Revision) -> Rule {
        let Some(live) = &revision.scaling_group else { return Ok(()) };
        let added = self.spec.instance.tags.keys().filter(|key| !live.tags.contains_key(*key)).count();
        if added > 0 && live.tags.len() + added > MAX_TAGS_IN_ALL {
            self.tag_for_autoscaler(revision, live)
        } else {
            Ok(())
        }
    }

    /// The user's tags that belong on the Auto Scaling group. They win over cluster-autoscaler's.
    fn users_tags(&self, record: &Record) -> BTreeMap<String, String> {
        let tags = Tags::of(self.spec);
        let has_all =
            record.type_ == GroupType::SelfManaged || record.settings.options.propagate_asg_tags == Some(true);
        // A new instance takes its group's tags over its launch template's, so an edit reaches it this way.
        let has_edited = !record.can_change_launch_template() && self.spec.launch_template.is_none();
        let mut wanted = tags.of_instances(&self.facts.id);
        wanted.retain(|key, _| {
            (has_all && tags.written.contains_key(key)) || (has_edited && record.edited_tags.contains(key))
        });
        wanted
    }
}

/// cluster-autoscaler takes an empty group for Linux, and a Windows pod requests an address as a resource.
fn windows_tags(record: &Record) -> Vec<(String, String)> {
    if record.family().node_type() != NodeType::Windows {
        return Vec::new();
    }
    let system = (format!("{AUTOSCALER_TAGS}node-template/label/kubernetes.io/os"), "windows".into());
    // An earlier release's revision, or eksctl's, has no record of how many.
    let resource = format!("{AUTOSCALER_TAGS}node-template/resources/vpc.amazonaws.com/PrivateIPv4Address");
    [system].into_iter().chain(record.resolved.pod_addresses.map(|count| (resource, count.to_string()))).collect()
}
