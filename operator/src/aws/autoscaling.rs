use std::collections::BTreeMap;

use aws_sdk_autoscaling::types::{AutoScalingGroup, Tag};
use drover_core::group::{AUTOSCALER_TAGS, Capacity, Instance};

use super::{Account, Error, count, signed};

impl Account {
    /// The Auto Scaling groups with these names, or every one in the region.
    pub(super) async fn scaling_groups(&self, names: Option<&[String]>) -> Result<Vec<Capacity>, Error> {
        let request = self.autoscaling.describe_auto_scaling_groups().max_records(100);
        let request = request.set_auto_scaling_group_names(names.map(Vec::from));
        self.caller
            .pages(
                "autoscaling:DescribeAutoScalingGroups",
                |token| request.clone().set_next_token(token).send(),
                |page| (page.auto_scaling_groups.into_iter().flatten().map(to_capacity).collect(), page.next_token),
            )
            .await
    }

    pub async fn resize_scaling_group(
        &self,
        name: &str,
        min: u32,
        max: u32,
        desired: Option<u32>,
    ) -> Result<(), Error> {
        let request = self.autoscaling.update_auto_scaling_group().auto_scaling_group_name(name);
        let request = request.min_size(signed(min)).max_size(signed(max)).set_desired_capacity(desired.map(signed));
        self.caller.call("autoscaling:UpdateAutoScalingGroup", || request.clone().send()).await.map(drop)
    }

    pub async fn suspend_processes(&self, name: &str, processes: &[String]) -> Result<(), Error> {
        let request = self.autoscaling.suspend_processes().auto_scaling_group_name(name);
        let request = request.set_scaling_processes(Some(processes.into()));
        self.caller.call("autoscaling:SuspendProcesses", || request.clone().send()).await.map(drop)
    }

    pub async fn resume_processes(&self, name: &str, processes: &[String]) -> Result<(), Error> {
        let request = self.autoscaling.resume_processes().auto_scaling_group_name(name);
        let request = request.set_scaling_processes(Some(processes.into()));
        self.caller.call("autoscaling:ResumeProcesses", || request.clone().send()).await.map(drop)
    }

    /// Removes first, since a group takes only so many tags. All but cluster-autoscaler's pass on to new instances.
    pub async fn tag_scaling_group(
        &self,
        name: &str,
        set: &BTreeMap<String, String>,
        remove: &[String],
    ) -> Result<(), Error> {
        let tag = |key: &String| Tag::builder().resource_id(name).resource_type("auto-scaling-group").key(key);
        if !remove.is_empty() {
            let request =
                self.autoscaling.delete_tags().set_tags(Some(remove.iter().map(|key| tag(key).build()).collect()));
            self.caller.call("autoscaling:DeleteTags", || request.clone().send()).await?;
        }
        if !set.is_empty() {
            let tags = set.iter().map(|(key, value)| {
                tag(key).value(value).propagate_at_launch(!key.starts_with(AUTOSCALER_TAGS)).build()
            });
            let request = self.autoscaling.create_or_update_tags().set_tags(Some(tags.collect()));
            self.caller.call("autoscaling:CreateOrUpdateTags", || request.clone().send()).await?;
        }
        Ok(())
    }

    pub async fn terminate_and_shrink(&self, instance_id: &str) -> Result<(), Error> {
        let request = self.autoscaling.terminate_instance_in_auto_scaling_group().instance_id(instance_id);
        let request = request.should_decrement_desired_capacity(true);
        self.caller.call("autoscaling:TerminateInstanceInAutoScalingGroup", || request.clone().send()).await.map(drop)
    }
}

pub(super) fn to_capacity(group: AutoScalingGroup) -> Capacity {
    let instances = group.instances.into_iter().flatten().map(|instance| {
        let state = instance.lifecycle_state.map(|state| state.to_string()).unwrap_or_default();
        Instance {
            id: instance.instance_id.unwrap_or_default(),
            zone: instance.availability_zone.unwrap_or_default(),
            is_leaving: state != "InService" && !state.starts_with("Pending"),
        }
    });
    let mut instances: Vec<_> = instances.collect();
    instances.sort();
    let mut zones = group.availability_zones.unwrap_or_default();
    zones.sort();
    let tags = group.tags.into_iter().flatten().filter_map(|tag| Some((tag.key?, tag.value.unwrap_or_default())));
    Capacity {
        name: group.auto_scaling_group_name.unwrap_or_default(),
        min: count(group.min_size),
        max: count(group.max_size),
        desired: count(group.desired_capacity),
        instances,
        zones,
        tags: tags.filter(|(key, _)| !key.starts_with("aws:")).collect(),
        suspended: group.suspended_processes.into_iter().flatten().filter_map(|process| process.process_name).collect(),
    }
}
