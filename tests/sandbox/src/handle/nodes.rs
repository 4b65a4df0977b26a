//! What befalls single nodes, each given by its name: faults, notices from AWS, and termination hooks.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Aws, ClusterHandle};
use crate::StatusCheck;
use crate::aws::autoscaling::TERMINATING;
use crate::aws::ec2::{EVENT_CODES, Impairment, Instance, Market, ScheduledEvent, SpotNotice};
use crate::aws::{Request, new_id, wire};

impl Aws {
    /// Kills a node's kubelet while its instance runs on: the node goes NotReady and its pods stay Terminating.
    pub fn kill_kubelet(&self, node: &str) -> Result<()> {
        self.with_node(node, |instance| instance.kubelet_killed = true)
    }

    /// Gives a Spot node its notice. EC2 terminates it after `notice`, whatever hooks say. AWS gives 2 minutes.
    pub fn interrupt(&self, node: &str, notice: Duration) -> Result<()> {
        self.with_node(node, |instance| {
            ensure!(
                instance.launch.market == Market::Spot,
                "{node} is not a Spot instance, so EC2 cannot interrupt it"
            );
            ensure!(instance.is_powered(), "{node} has been terminated");
            ensure!(instance.spot_notice.is_none(), "{node} has its notice already");
            let given = Timestamp::now();
            instance.spot_notice = Some(SpotNotice { given, deadline: given.checked_add(notice)? });
            instance.reclaimed.get_or_insert(given);
            Ok(())
        })?
    }

    /// Schedules an event such as `instance-retirement`. When its time comes, Auto Scaling replaces the instance.
    pub fn schedule_event(&self, node: &str, code: &str, ahead: Duration) -> Result<()> {
        self.add_event(node, code, Timestamp::now().checked_add(ahead)?, false)
    }

    /// Leaves yesterday's event listed, with a description that starts with `[Completed]`.
    pub fn leave_completed_event(&self, node: &str, code: &str) -> Result<()> {
        self.add_event(node, code, Timestamp::now() - Duration::from_hours(24), true)
    }

    /// Fails a status check, as of `age` ago. The kubelet runs on. Auto Scaling replaces the instance
    /// [`Timings::health_replacement`](crate::Timings::health_replacement) after this call.
    pub fn impair(&self, node: &str, check: StatusCheck, age: Duration) -> Result<()> {
        let impairment = Impairment { check, since: Timestamp::now().checked_sub(age)?, noticed: Instant::now() };
        self.with_node(node, |instance| {
            instance.health.impairments.retain(|earlier| earlier.check != check);
            instance.health.impairments.push(impairment);
        })
    }

    /// Has Auto Scaling replace a node now, as it does one that fails its health check.
    pub fn mark_unhealthy(&self, node: &str) -> Result<()> {
        self.with_node(node, |instance| instance.health.is_marked_unhealthy = true)
    }

    /// Terminates a node through its Auto Scaling group, undrained, as someone else. The group's hooks hold it.
    pub fn terminate_in_group(&self, node: &str, decrement: bool) -> Result<()> {
        let (id, group) = self.membership(node)?;
        let input = json!({"InstanceId": id, "ShouldDecrementDesiredCapacity": decrement});
        self.call_for_group(&group, "TerminateInstanceInAutoScalingGroup", input)
    }

    /// Puts someone else's termination hook on an Auto Scaling group, with the default result `CONTINUE`.
    pub fn put_termination_hook(&self, scaling_group: &str, hook: &str, timeout: Duration) -> Result<()> {
        let input = json!({
            "AutoScalingGroupName": scaling_group,
            "LifecycleHookName": hook,
            "LifecycleTransition": TERMINATING,
            "HeartbeatTimeout": timeout.as_secs(),
            "DefaultResult": "CONTINUE",
        });
        self.call_for_group(scaling_group, "PutLifecycleHook", input)
    }

    /// The hooks for which a node waits in `Terminating:Wait`.
    pub fn hooks_holding(&self, node: &str) -> Result<Vec<String>> {
        self.with_node(node, |instance| instance.actions.keys().cloned().collect())
    }

    /// Completes a hook's action on a node, as someone else.
    pub fn complete_hook(&self, node: &str, hook: &str) -> Result<()> {
        let (id, group) = self.membership(node)?;
        let input = json!({
            "AutoScalingGroupName": group,
            "LifecycleHookName": hook,
            "InstanceId": id,
            "LifecycleActionResult": "CONTINUE",
        });
        self.call_for_group(&group, "CompleteLifecycleAction", input)
    }

    fn add_event(&self, node: &str, code: &str, not_before: Timestamp, is_completed: bool) -> Result<()> {
        ensure!(EVENT_CODES.contains(&code), "there is no event {code}; name one of {}", EVENT_CODES.join(", "));
        let event = ScheduledEvent { id: new_id("instance-event"), code: code.into(), not_before, is_completed };
        self.with_node(node, |instance| instance.health.events.push(event))
    }

    /// The id of a node's instance, and the name of its Auto Scaling group.
    fn membership(&self, node: &str) -> Result<(String, String)> {
        let (id, group) = self.with_node(node, |instance| (instance.id.clone(), instance.scaling_group.clone()))?;
        Ok((id, group.with_context(|| format!("{node} is in no Auto Scaling group"))?))
    }

    fn call_for_group(&self, name: &str, action: &str, input: Value) -> Result<()> {
        let mut cloud = self.cloud();
        let group = cloud.scaling_groups.iter().find(|group| group.name == name);
        let scope = group.with_context(|| format!("no Auto Scaling group is named {name}"))?.scope.clone();
        wire::call(&mut cloud, "autoscaling", action, &Request::by_hand(scope, input))?;
        Ok(())
    }

    fn with_node<T>(&self, node: &str, action: impl FnOnce(&mut Instance) -> T) -> Result<T> {
        let mut cloud = self.cloud();
        let instance = cloud.instances.values_mut().find(|instance| instance.dns_name == node);
        instance.map(action).with_context(|| format!("there is no node {node}"))
    }
}

impl ClusterHandle {
    /// Sets a Node's condition as of `age` ago, as a monitoring agent does. The kubelet writes only `Ready`.
    pub async fn set_node_condition(&self, node: &str, kind: &str, status: bool, age: Duration) -> Result<()> {
        let now = Timestamp::now();
        let condition = json!({
            "type": kind,
            "status": if status { "True" } else { "False" },
            "reason": "SetBySandbox",
            "lastHeartbeatTime": format!("{now:.0}"),
            "lastTransitionTime": format!("{:.0}", now.checked_sub(age)?),
        });
        let (rest, path) = (self.workload.server.rest.clone(), format!("/api/v1/nodes/{node}/status"));
        let changes = json!({"status": {"conditions": [condition]}});
        self.world.run(async move { rest.patch(&path, &changes).await.map(drop) }).await
    }
}
