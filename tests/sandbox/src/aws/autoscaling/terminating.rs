//! How a group terminates an instance, and when it does so unasked.

use super::launching::Activity;
use super::{EKS_HOOK, ScalingGroup};
use crate::aws::ec2::{Instance, LifecycleAction};
use crate::aws::{Cause, Cloud, Fields};

/// What EKS's hook does about a termination.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EksHook {
    Holds,
    LetsPass,
}

impl ScalingGroup {
    /// Takes an instance out of service. It shuts down once the group's hooks have let it go.
    pub(super) fn terminate(&mut self, cloud: &mut Cloud, id: &str, eks_hook: EksHook, cause: Cause) -> Activity {
        let hooks = self.hooks.iter().filter(|(name, _)| *name != EKS_HOOK || eks_hook == EksHook::Holds);
        let actions = hooks.map(|(name, hook)| {
            let timeout = if name == EKS_HOOK { cloud.timings.termination_hook } else { hook.timeout };
            (name.clone(), LifecycleAction::new(timeout, hook.abandons, hook.is_operators))
        });
        let actions = actions.collect();
        if let Some(instance) = cloud.instances.get_mut(id) {
            instance.terminate_after(actions, cause);
        }
        self.log(format!("Terminating EC2 instance: {id}"), None)
    }

    /// Lets go of the instances whose time is up, or whose hook went with a deletion of the group.
    pub(super) fn release_instances(&self, cloud: &mut Cloud) {
        for id in &self.instance_ids {
            let Some(instance) = cloud.instances.get_mut(id) else { continue };
            instance.meet_deadlines();
            while let Some(hook) = instance.actions.keys().find(|hook| !self.hooks.contains_key(*hook)).cloned() {
                instance.complete_action(&hook, false, Cause::other());
            }
        }
    }

    /// Capacity Rebalancing, which replaces a Spot instance at its notice.
    pub(super) fn replace_interrupted(&mut self, cloud: &mut Cloud) {
        let rebalances = matches!(Fields::new(&self.options).flag("CapacityRebalance"), Ok(Some(true)));
        if !rebalances || self.has_suspended(&["Launch", "Terminate"]) {
            return;
        }
        for id in self.in_service(cloud, |instance| instance.spot_notice.is_some()) {
            self.terminate(cloud, &id, EksHook::Holds, Cause::other());
        }
    }

    /// Terminates first and launches afterwards, a tenth of the group at a time.
    pub(super) fn replace_unhealthy(&mut self, cloud: &mut Cloud) {
        let patience = cloud.timings.health_replacement;
        let unhealthy = self.in_service(cloud, |instance| instance.health.calls_for_replacement(patience));
        if unhealthy.is_empty() || self.has_suspended(&["HealthCheck", "ReplaceUnhealthy", "Terminate"]) {
            return;
        }
        let leaving = self.instances(cloud).filter(|it| !it.is_up() && it.health.calls_for_replacement(patience));
        let room = (self.size.desired as usize / 10).max(1).saturating_sub(leaving.count());
        for id in unhealthy.iter().take(room) {
            self.terminate(cloud, id, EksHook::LetsPass, Cause::other());
        }
    }

    fn in_service(&self, cloud: &Cloud, test: impl Fn(&Instance) -> bool) -> Vec<String> {
        self.instances(cloud).filter(|it| it.is_up() && test(it)).map(|instance| instance.id.clone()).collect()
    }

    fn has_suspended(&self, processes: &[&str]) -> bool {
        processes.iter().any(|process| self.suspended.contains(*process))
    }
}
