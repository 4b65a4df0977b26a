//! Auto Scaling groups, which launch and terminate instances until they have the desired number.

mod api;
mod fleet;
mod hooks;
mod launching;
mod terminating;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;

pub use self::api::ACTIONS;
pub use self::fleet::Mix;
pub use self::hooks::{EKS_HOOK, Hook, TERMINATING};
use self::launching::Activity;
use self::terminating::EksHook;
use super::ec2::{Instance, InstanceState, Launch};
use super::error::require;
use super::{AwsError, Cause, Cloud, Request, Result, Scope, Tags, new_uuid};

const NAME: &str = "AutoScalingGroupName";
const RELAUNCH_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub min: u32,
    pub max: u32,
    pub desired: u32,
}

impl Size {
    /// The size after an update. Without a desired size, the new bounds clamp the old one.
    pub fn updated(self, min: Option<u32>, max: Option<u32>, desired: Option<u32>) -> Result<Self> {
        let (min, max) = (min.unwrap_or(self.min), max.unwrap_or(self.max));
        require!(min <= max, "Max bound, {max}, must be greater than or equal to min bound, {min}");
        let desired = desired.unwrap_or(self.desired.clamp(min, max));
        require!(
            (min..=max).contains(&desired),
            "Desired capacity:{desired} must be between the specified min size:{min} and max size:{max}"
        );
        Ok(Self { min, max, desired })
    }
}

pub struct ScalingGroup {
    pub name: String,
    pub arn: String,
    pub scope: Scope,
    pub size: Size,
    pub launch: Launch,
    pub mix: Mix,
    /// The properties that are only kept, as its template gave them.
    pub options: Value,
    pub subnets: Vec<String>,
    pub tags: Tags,
    /// The keys of the tags that instances do not get.
    pub unpropagated: BTreeSet<String>,
    pub suspended: BTreeSet<String>,
    /// By name.
    pub hooks: BTreeMap<String, Hook>,
    /// Until they are terminated.
    pub instance_ids: Vec<String>,
    pub created: Timestamp,
    /// Set while outdated instances are being replaced, one by one and undrained.
    pub rolled_by: Option<Cause>,
    pub deleted_by: Option<Cause>,
    /// Why the last launch failed, and when.
    pub launch_failure: Option<(AwsError, Instant)>,
    /// Since when every attempt to fill it has failed.
    failing_since: Option<Instant>,
    shrunk_by: Cause,
    activities: Vec<Activity>,
}

pub fn group_arn(scope: &Scope, id: &str, name: &str) -> String {
    scope.arn("autoscaling", &format!("autoScalingGroup:{id}:autoScalingGroupName/{name}"))
}

impl ScalingGroup {
    pub fn new(scope: &Scope, name: &str, size: Size, launch: Launch, subnets: Vec<String>) -> Self {
        Self {
            name: name.into(),
            arn: group_arn(scope, &new_uuid(), name),
            scope: scope.clone(),
            size,
            launch,
            mix: Mix::default(),
            options: Value::Null,
            subnets,
            tags: Tags::new(),
            unpropagated: BTreeSet::new(),
            suspended: BTreeSet::new(),
            hooks: BTreeMap::new(),
            instance_ids: Vec::new(),
            created: Timestamp::now(),
            rolled_by: None,
            deleted_by: None,
            launch_failure: None,
            failing_since: None,
            shrunk_by: Cause::other(),
            activities: Vec::new(),
        }
    }

    pub fn set_desired(&mut self, desired: u32, cause: Cause) -> Result<()> {
        let Size { min, max, .. } = self.size;
        require!(desired <= max, "New SetDesiredCapacity value {desired} is above max value {max} for the group.");
        require!(desired >= min, "New SetDesiredCapacity value {desired} is below min value {min} for the group.");
        self.resize(Size { desired, ..self.size }, cause)
    }

    pub fn resize(&mut self, size: Size, cause: Cause) -> Result<()> {
        require!(self.deleted_by.is_none(), "AutoScalingGroup {} is pending delete.", self.name);
        let base = self.mix.on_demand_base;
        require!(
            base <= size.max,
            "Max bound, {}, must be greater than or equal to OnDemandBaseCapacity, {base}",
            size.max
        );
        if size.desired < self.size.desired {
            self.shrunk_by = cause;
        }
        self.size = size;
        Ok(())
    }

    /// Its hooks still hold its instances, and the group stays until they have gone.
    pub fn begin_deletion(&mut self, cause: Cause) {
        self.size = Size::default();
        self.deleted_by.get_or_insert(cause);
    }

    /// A deletion with `ForceDelete`, which waits for no hook.
    pub fn force_deletion(&mut self, cause: Cause) {
        self.hooks.clear();
        self.begin_deletion(cause);
    }

    pub fn instances<'a>(&self, cloud: &'a Cloud) -> impl Iterator<Item = &'a Instance> {
        self.instance_ids.iter().filter_map(|id| cloud.instances.get(id))
    }

    /// Whether it runs the desired instances, or as many as it may. Whether they join is not its concern.
    pub fn is_settled(&self, cloud: &Cloud) -> bool {
        let counted = || self.instances(cloud).filter(|instance| instance.actions.is_empty());
        self.rolled_by.is_none()
            && counted().all(|instance| instance.state == InstanceState::Running)
            && (counted().count() >= self.size.desired as usize || self.suspended.contains("Launch"))
    }

    /// The refusal for which a stack gives up. Until then, the instances that did launch join and take pods.
    pub fn lasting_failure(&self, cloud: &Cloud) -> Option<&AwsError> {
        let (error, _) = self.launch_failure.as_ref()?;
        (self.failing_since?.elapsed() >= cloud.timings.launch_patience).then_some(error)
    }

    fn advance(&mut self, cloud: &mut Cloud) {
        self.instance_ids.retain(|id| cloud.instances.get(id).is_some_and(|instance| !instance.is_terminated()));
        self.release_instances(cloud);
        self.replace_interrupted(cloud);
        self.replace_unhealthy(cloud);
        let count = self.instances(cloud).filter(|instance| instance.is_up()).count();
        let desired = self.size.desired as usize;
        if count < desired {
            let may_retry = self.launch_failure.as_ref().is_none_or(|(_, at)| at.elapsed() >= RELAUNCH_DELAY);
            if may_retry && !self.suspended.contains("Launch") {
                let failure = (count..desired).try_for_each(|_| self.launch_one(cloud)).err();
                self.launch_failure = failure.map(|error| (error, Instant::now()));
                self.failing_since = self.launch_failure.as_ref().map(|(_, at)| self.failing_since.unwrap_or(*at));
            }
            return;
        }
        (self.launch_failure, self.failing_since) = (None, None);
        if count > desired && (self.deleted_by.is_some() || !self.suspended.contains("Terminate")) {
            // As the default policy does: the fullest zone, and then the oldest. Cordons mean nothing to it.
            for _ in desired..count {
                let up = self.instances(cloud).filter(|instance| instance.is_up());
                let victim = up.min_by_key(|instance| std::cmp::Reverse(self.crowding(cloud, &instance.subnet.id)));
                let victim = victim.map(|instance| instance.id.clone()).unwrap_or_default();
                self.terminate(cloud, &victim, EksHook::LetsPass, self.deleted_by.unwrap_or(self.shrunk_by));
            }
        } else if let Some(cause) = self.rolled_by
            && self.instances(cloud).all(|instance| instance.is_up() && instance.state == InstanceState::Running)
        {
            let outdated = self.instances(cloud).find(|it| self.is_outdated(it)).map(|it| it.id.clone());
            match outdated {
                Some(id) => _ = self.terminate(cloud, &id, EksHook::LetsPass, cause),
                None => self.rolled_by = None,
            }
        }
    }

    fn is_outdated(&self, instance: &Instance) -> bool {
        (&instance.launch.source, &instance.launch.image_id) != (&self.launch.source, &self.launch.image_id)
            || !self.subnets.contains(&instance.subnet.id)
    }

    /// How many instances it has in a subnet's zone, and how many of those in the subnet itself.
    fn crowding(&self, cloud: &Cloud, subnet_id: &str) -> (usize, usize) {
        let zone = cloud.subnet(&self.scope, subnet_id).ok().map(|subnet| &subnet.zone);
        let in_zone = || self.instances(cloud).filter(|it| it.is_up() && Some(&it.subnet.zone) == zone);
        (in_zone().count(), in_zone().filter(|instance| instance.subnet.id == subnet_id).count())
    }
}

impl Cloud {
    pub fn scaling_group(&self, scope: &Scope, name: &str) -> Result<&ScalingGroup> {
        Ok(&self.scaling_groups[self.scaling_group_place(scope, name).map_err(|_| not_found(name))?])
    }

    pub(super) fn scaling_group_mut(&mut self, scope: &Scope, name: &str) -> Result<&mut ScalingGroup> {
        let place = self.scaling_group_place(scope, name).map_err(|_| not_found(name))?;
        Ok(&mut self.scaling_groups[place])
    }

    pub(super) fn add_scaling_group(&mut self, group: ScalingGroup) {
        let (Ok(place) | Err(place)) = self.scaling_group_place(&group.scope, &group.name);
        self.scaling_groups.insert(place, group);
    }

    /// Where the group is, or else where it would go.
    fn scaling_group_place(&self, scope: &Scope, name: &str) -> std::result::Result<usize, usize> {
        self.scaling_groups.binary_search_by(|group| (group.name.as_str(), &group.scope).cmp(&(name, scope)))
    }

    pub(super) fn advance_scaling_groups(&mut self) {
        let mut groups = std::mem::take(&mut self.scaling_groups);
        for group in &mut groups {
            group.advance(self);
        }
        groups.retain(|group| group.deleted_by.is_none() || !group.instance_ids.is_empty());
        self.scaling_groups = groups;
    }
}

fn named<'a>(cloud: &'a mut Cloud, request: &Request) -> Result<&'a mut ScalingGroup> {
    cloud.scaling_group_mut(&request.scope, &request.fields().required(NAME)?)
}

fn not_found(name: &str) -> AwsError {
    AwsError::invalid(format!("AutoScalingGroup name not found - {name}"))
}
