//! What people and other tools have added to a group outside its stack. A new revision would lack it.

use std::collections::BTreeMap;

use drover_crds::{GroupType, NodeGroupSpec};

use super::Candidate;
use super::origin::is_automatic_tag;
use crate::autoscaler::{AUTOSCALER_TAGS, discovery_tags};
use crate::revision::Hook;

impl Candidate {
    /// Writes the added tags into the spec, and returns their keys.
    pub(super) fn carry_tags(&self, spec: &mut NodeGroupSpec, cluster: &str) -> Vec<String> {
        let added = self.added_tags(spec, cluster);
        // A managed group's tags reach its Auto Scaling group only so.
        if spec.type_ == GroupType::Managed && !added.is_empty() {
            spec.options.propagate_asg_tags = Some(true);
        }
        spec.instance.tags.extend(added.clone());
        added.into_keys().collect()
    }

    /// What no field can say.
    pub(super) fn lost_additions(&self, spec: &NodeGroupSpec) -> Vec<String> {
        let mut losses: Vec<_> = match &self.hooks {
            Some(hooks) => (hooks
                .iter()
                .filter(|hook| !Hook::OF_EKS.contains(&hook.name.as_str()) && hook.name != Hook::OF_DROVER))
            .map(|hook| format!("lifecycle hook {}", hook.name))
            .collect(),
            None => {
                vec!["lifecycle hooks that it may have, which take autoscaling:DescribeLifecycleHooks to see".into()]
            }
        };
        // A stack's own launch template keeps its first version unless someone changes it.
        if let Some(live) =
            self.launch_template.as_ref().filter(|it| it.version != "1" && spec.launch_template.is_none())
        {
            losses.push(format!(
                "changes in version {} of its launch template, if they were made outside the stack",
                live.version
            ));
        }
        losses
    }

    /// Leaves out those that Drover gives every revision for cluster-autoscaler.
    fn added_tags(&self, spec: &NodeGroupSpec, cluster: &str) -> BTreeMap<String, String> {
        let is_given_anyway = |key: &str| {
            let of_template = |kind| key.strip_prefix(&format!("{AUTOSCALER_TAGS}node-template/{kind}/"));
            discovery_tags(cluster).iter().any(|(discovery, _)| discovery == key)
                || of_template("label").is_some_and(|label| spec.labels.contains_key(label))
                || of_template("taint").is_some_and(|taint| spec.taints.iter().any(|it| it.key == taint))
        };
        let mut tags = self.scaling_group.tags.clone();
        tags.retain(|key, value| {
            spec.instance.tags.get(key) != Some(value) && !is_automatic_tag(key) && !is_given_anyway(key)
        });
        tags
    }
}
