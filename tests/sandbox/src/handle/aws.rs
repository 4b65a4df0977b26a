//! What people and other tools do in AWS. Unless a method says otherwise, it acts where the cluster `dev` is.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{InstanceInfo, NodeGroupInfo, Sandbox, ScalingGroupInfo, StackInfo};
use crate::aws::autoscaling::ScalingGroup;
use crate::aws::iam::{Policy, Role};
use crate::aws::{Cause, Request, Scope, cloudformation};
use crate::{ACCOUNT, Credentials, REGION, StackStatus};

impl Sandbox {
    /// Makes a role that EC2 may assume, with the node policies, and returns its ARN. `eks/nodes` has the path `/eks/`.
    pub fn create_role(&self, name_with_path: &str) -> Result<String> {
        self.dev().create_role(name_with_path)
    }

    /// Makes an instance profile in the role's account, and returns its ARN.
    pub fn create_instance_profile(&self, name_with_path: &str, role_arn: &str) -> Result<String> {
        Ok(self.world.cloud().iam.create_profile_of(name_with_path, role_arn)?)
    }

    /// Makes a user without permissions in AWS, and returns its ARN.
    pub fn create_user(&self, name_with_path: &str) -> Result<String> {
        Ok(self.world.cloud().iam.create_user(&home(), name_with_path, Vec::new())?)
    }

    /// Makes a user of any account whose calls must pass this policy, and returns its ARN.
    pub fn create_user_with_policy(&self, account: &str, name: &str, policy: &Value) -> Result<String> {
        let policy = Policy::parse(policy)?;
        Ok(self.world.cloud().iam.create_user(&self.scope_of(account), name, vec![policy])?)
    }

    /// Makes a role of any account whose calls must pass this policy, and returns its ARN.
    ///
    /// `trusted` may assume it: a principal's ARN, an account's root, or a service such as
    /// `cloudformation.amazonaws.com`.
    pub fn create_role_with_policy(
        &self,
        account: &str,
        name: &str,
        policy: &Value,
        trusted: &str,
        external_id: Option<&str>,
    ) -> Result<String> {
        let mut role = Role::new(&self.scope_of(account), name, Policy::trusting(trusted, external_id)?)?;
        role.inline.push(Policy::parse(policy)?);
        Ok(self.world.cloud().iam.add_role(role)?)
    }

    /// Credentials of a user, or of a session of a role, for [`env_with`](Self::env_with). Whatever is done with them
    /// is the operator's doing, unless the AWS CLI, boto3 or kubectl does it.
    pub fn credentials_for(&self, principal_arn: &str) -> Result<Credentials> {
        Ok(self.world.cloud().iam.issue(principal_arn, "drover", true, None)?)
    }

    /// Starts to create a stack, and returns its id.
    pub fn create_stack(&self, name: &str, template: &Value, tags: &[(&str, &str)]) -> Result<String> {
        let tags: Vec<_> = tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect();
        let input = json!({
            "StackName": name,
            "TemplateBody": template.to_string(),
            "Tags": tags,
            "Capabilities": ["CAPABILITY_NAMED_IAM"],
        });
        let created = cloudformation::create_stack(&mut self.world.cloud(), &Request::by_hand(home(), input))?;
        Ok(created["StackId"].as_str().context("no stack id")?.to_owned())
    }

    /// Starts to delete a stack of any account and region, given by name or id.
    pub fn delete_stack(&self, stack: &str) -> Result<()> {
        let mut cloud = self.world.cloud();
        let scope = cloud.stack_anywhere(stack)?.scope.clone();
        cloudformation::delete_stack(&mut cloud, &Request::by_hand(scope, json!({"StackName": stack})))?;
        Ok(())
    }

    /// Stops the work on a stack and leaves it in this status. Its resources stay as they are.
    pub fn force_stack_status(&self, stack: &str, status: StackStatus) -> Result<()> {
        self.world.cloud().stack_anywhere(stack)?.force(status);
        Ok(())
    }

    /// Sets the desired size of any Auto Scaling group as cluster-autoscaler does. It fails outside the bounds.
    pub fn autoscale(&self, scaling_group: &str, desired: u32) -> Result<()> {
        self.change_scaling_group(scaling_group, |group| Ok(group.set_desired(desired, Cause::other())?))
    }

    /// Raises the desired size by one in a single step, so that it undoes no change made meanwhile.
    pub fn autoscale_up(&self, scaling_group: &str) -> Result<()> {
        self.change_scaling_group(scaling_group, |group| Ok(group.set_desired(group.size.desired + 1, Cause::other())?))
    }

    /// Sets an Auto Scaling group's bounds, as a person in the console does.
    pub fn set_bounds(&self, scaling_group: &str, min: u32, max: u32) -> Result<()> {
        self.change_scaling_group(scaling_group, |group| {
            Ok(group.resize(group.size.updated(Some(min), Some(max), None)?, Cause::other())?)
        })
    }

    /// Starts to delete an Auto Scaling group with its instances, behind its stack's back.
    pub fn delete_scaling_group(&self, scaling_group: &str) -> Result<()> {
        self.change_scaling_group(scaling_group, |group| {
            group.begin_deletion(Cause::other());
            Ok(())
        })
    }

    fn change_scaling_group(&self, name: &str, change: impl FnOnce(&mut ScalingGroup) -> Result<()>) -> Result<()> {
        let mut cloud = self.world.cloud();
        let group = cloud.scaling_groups.iter_mut().find(|group| group.name == name);
        change(group.with_context(|| format!("no Auto Scaling group is named {name}"))?)
    }

    /// Publishes a new release of every image, which SSM then recommends, and returns its date, like `20260108`.
    pub fn publish_image(&self) -> String {
        self.world.cloud().images.publish()
    }

    /// Sets how long instances take to boot, for those that are booting too.
    pub fn set_boot_delay(&self, delay: Duration) {
        self.world.cloud().timings.boot = delay;
    }

    /// Kills a node's kubelet while its instance runs on: the node goes NotReady and its pods stay Terminating.
    pub fn kill_kubelet(&self, node: &str) -> Result<()> {
        let mut cloud = self.world.cloud();
        let instance = cloud.instances.values_mut().find(|instance| instance.dns_name == node);
        instance.with_context(|| format!("no instance has the name {node}"))?.kubelet_killed = true;
        Ok(())
    }

    /// The stacks of all accounts and regions, deleted ones too, oldest first.
    pub fn stacks(&self) -> Vec<StackInfo> {
        self.world.cloud().stacks.iter().map(StackInfo::of).collect()
    }

    /// The instances of all accounts and regions, terminated ones too, oldest first.
    pub fn instances(&self) -> Vec<InstanceInfo> {
        let mut instances: Vec<_> = self.world.cloud().instances.values().map(InstanceInfo::of).collect();
        instances.sort_by_key(|instance| instance.launched);
        instances
    }

    /// The Auto Scaling groups that exist, those under managed groups too.
    pub fn scaling_groups(&self) -> Vec<ScalingGroupInfo> {
        self.world.cloud().scaling_groups.iter().map(ScalingGroupInfo::of).collect()
    }

    /// The EKS managed groups that exist.
    pub fn node_groups(&self) -> Vec<NodeGroupInfo> {
        let cloud = self.world.cloud();
        cloud.node_groups.iter().map(|group| NodeGroupInfo::of(group, &cloud)).collect()
    }

    /// An account is in the partition of its clusters, or else in `aws`.
    fn scope_of(&self, account: &str) -> Scope {
        let workload = self.world.workloads.iter().find(|workload| workload.scope.account == account);
        workload.map_or_else(|| Scope::new(account, REGION), |workload| workload.scope.clone())
    }
}

fn home() -> Scope {
    Scope::new(ACCOUNT, REGION)
}
