//! What people and other tools do in AWS. Unless a method says otherwise, it acts where the cluster `dev` is.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use super::{InstanceInfo, NodeGroupInfo, ScalingGroupInfo, StackInfo};
use crate::aws::autoscaling::ScalingGroup;
use crate::aws::iam::{Access, BY_HAND, Policy, Role};
use crate::aws::{Cause, Cloud, Request, Scope, cloudformation, wire};
use crate::{ACCOUNT, Breakage, Credentials, FaultHandle, ImageFlaw, REGION, StackStatus};

/// The sandbox's AWS. A [`Sandbox`](crate::Sandbox) and a [`Model`](crate::Model) have all its methods.
#[derive(Clone)]
pub struct Aws {
    pub(super) cloud: Arc<Mutex<Cloud>>,
}

impl Aws {
    /// Makes any call as someone who needs no permission, with input and output as JSON in the API's own names.
    pub fn call(&self, service: &str, action: &str, input: Value) -> Result<Value> {
        Ok(wire::call(&mut self.cloud(), service, action, &Request::by_hand(home(), input))?)
    }

    /// [`call`](Self::call) with the permissions of a user or a role.
    pub fn call_as(&self, principal_arn: &str, service: &str, action: &str, input: Value) -> Result<Value> {
        let mut cloud = self.cloud();
        let caller = Some(cloud.iam.caller(principal_arn, "by-hand")?);
        Ok(wire::call(&mut cloud, service, action, &Request { caller, ..Request::by_hand(home(), input) })?)
    }

    /// Deletes a role or a user, after taking a role out of its profiles. Its access entries stay, and admit nobody.
    pub fn delete_principal(&self, principal_arn: &str) -> Result<()> {
        let mut cloud = self.cloud();
        cloud.iam.id_of(principal_arn).with_context(|| format!("{principal_arn} does not exist"))?;
        for profile in cloud.iam.profiles.values_mut() {
            profile.role_arn.take_if(|role| role == principal_arn);
        }
        Ok(cloud.delete_principal(principal_arn)?)
    }

    /// Deletes a role or a user and makes it again just as it was, but for its hidden id and date. Its credentials
    /// and access entries stop working.
    pub fn recreate_principal(&self, principal_arn: &str) -> Result<()> {
        let mut cloud = self.cloud();
        cloud.unbind_entries(principal_arn);
        Ok(cloud.iam.renew(principal_arn)?)
    }

    /// Sets how long later changes of access entries take to reach the authenticator.
    pub fn set_access_entry_delay(&self, delay: Duration) {
        self.cloud().timings.access_entry = delay;
    }

    /// Makes a role that EC2 may assume, with the node policies, and returns its ARN. `eks/nodes` has the path `/eks/`.
    pub fn create_role(&self, name_with_path: &str) -> Result<String> {
        Ok(self.cloud().iam.add_role(Role::for_nodes(&home(), name_with_path)?)?)
    }

    /// Makes the role that Identity Center makes for a permission set, in place of any former one, and returns its ARN.
    pub fn provision_permission_set(&self, name: &str) -> Result<String> {
        let mut cloud = self.cloud();
        let former = cloud.iam.permission_sets.iter().rfind(|(set, _)| set == name).map(|(_, role)| role.clone());
        if let Some(role) = former.filter(|role| cloud.iam.roles.contains_key(role)) {
            cloud.delete_principal(&role)?;
        }
        Ok(cloud.iam.provision(&home(), name)?)
    }

    /// Makes an instance profile in the role's account, and returns its ARN.
    pub fn create_instance_profile(&self, name_with_path: &str, role_arn: &str) -> Result<String> {
        Ok(self.cloud().iam.create_profile_of(name_with_path, role_arn)?)
    }

    /// Makes a user without permissions in AWS, and returns its ARN.
    pub fn create_user(&self, name_with_path: &str) -> Result<String> {
        Ok(self.cloud().iam.create_user(&home(), name_with_path, Vec::new())?)
    }

    /// Makes a user of any account whose calls must pass this policy, and returns its ARN.
    pub fn create_user_with_policy(&self, account: &str, name: &str, policy: &Value) -> Result<String> {
        let policy = Policy::parse(policy)?;
        let scope = self.scope_of(account);
        Ok(self.cloud().iam.create_user(&scope, name, vec![policy])?)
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
        role.inline.insert(BY_HAND.into(), Policy::parse(policy)?);
        Ok(self.cloud().iam.add_role(role)?)
    }

    /// Replaces all the policies of a role by an inline one and these managed ones, within IAM's limits of size.
    pub fn set_role_policies(&self, role_arn: &str, inline: &Value, managed: &[Value]) -> Result<()> {
        let managed = managed.iter().map(Policy::parse).collect::<Result<_, _>>()?;
        Ok(self.cloud().iam.set_policies(role_arn, Policy::parse(inline)?, managed)?)
    }

    /// Whether a user or a role may take an action, by a call of its own, on a resource with these tags.
    pub fn may(&self, principal_arn: &str, action: &str, resource: &str, tags: &[(&str, &str)]) -> bool {
        let tags = tags.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
        self.cloud().iam.authorize(principal_arn, &Access::new(action, resource).with_resource_tags(&tags)).is_ok()
    }

    /// [`credentials_for`](Self::credentials_for) of someone whose doings are never the operator's.
    pub fn credentials_of_person(&self, principal_arn: &str) -> Result<Credentials> {
        Ok(self.cloud().iam.issue(principal_arn, "by-hand", false, None)?)
    }

    /// Credentials of a user, or of a session of a role, for [`env_with`](crate::Sandbox::env_with). Whatever is done
    /// with them is the operator's doing, unless the AWS CLI, boto3 or kubectl does it.
    pub fn credentials_for(&self, principal_arn: &str) -> Result<Credentials> {
        Ok(self.cloud().iam.issue(principal_arn, "drover", true, None)?)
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
        let created = cloudformation::create_stack(&mut self.cloud(), &Request::by_hand(home(), input))?;
        Ok(created["StackId"].as_str().context("no stack id")?.to_owned())
    }

    /// Starts to delete a stack of any account and region, given by name or id.
    pub fn delete_stack(&self, stack: &str) -> Result<()> {
        let mut cloud = self.cloud();
        let scope = cloud.stack_anywhere(stack)?.scope.clone();
        cloudformation::delete_stack(&mut cloud, &Request::by_hand(scope, json!({"StackName": stack})))?;
        Ok(())
    }

    /// Stops the work on a stack and leaves it in this status. Its resources stay as they are.
    pub fn force_stack_status(&self, stack: &str, status: StackStatus) -> Result<()> {
        self.cloud().stack_anywhere(stack)?.force(status);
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

    /// Starts to delete an Auto Scaling group with its instances, behind its stack's back. No hook holds them.
    pub fn delete_scaling_group(&self, scaling_group: &str) -> Result<()> {
        self.change_scaling_group(scaling_group, |group| {
            group.force_deletion(Cause::other());
            Ok(())
        })
    }

    fn change_scaling_group(&self, name: &str, change: impl FnOnce(&mut ScalingGroup) -> Result<()>) -> Result<()> {
        let mut cloud = self.cloud();
        let group = cloud.scaling_groups.iter_mut().find(|group| group.name == name);
        change(group.with_context(|| format!("no Auto Scaling group is named {name}"))?)
    }

    /// Publishes a new release of every image, which SSM then recommends, and returns its date, like `20260108`.
    pub fn publish_image(&self) -> String {
        self.cloud().images.publish(None)
    }

    /// [`publish_image`](Self::publish_image), for a release that does not work.
    pub fn publish_flawed_image(&self, flaw: ImageFlaw) -> String {
        self.cloud().images.publish(Some(flaw))
    }

    /// Sets how long agents take to remove their taint, for those that are at it too.
    pub fn set_agent_delay(&self, delay: Duration) {
        self.cloud().timings.agent = delay;
    }

    /// Sets how long instances take to boot, for those that are booting too.
    pub fn set_boot_delay(&self, delay: Duration) {
        self.cloud().timings.boot = delay;
    }

    /// Breaks the world in this way, until the handle is cleared.
    pub fn cause(&self, breakage: Breakage) -> FaultHandle {
        self.cloud().faults.cause(breakage)
    }

    /// The stacks of all accounts and regions, deleted ones too, oldest first.
    pub fn stacks(&self) -> Vec<StackInfo> {
        self.cloud().stacks.iter().map(StackInfo::of).collect()
    }

    /// The instances of all accounts and regions, terminated ones too, oldest first.
    pub fn instances(&self) -> Vec<InstanceInfo> {
        let mut instances: Vec<_> = self.cloud().instances.values().map(InstanceInfo::of).collect();
        instances.sort_by_key(|instance| instance.launched);
        instances
    }

    /// The Auto Scaling groups that exist, those under managed groups too, oldest first.
    pub fn scaling_groups(&self) -> Vec<ScalingGroupInfo> {
        let cloud = self.cloud();
        let mut groups: Vec<_> = cloud.scaling_groups.iter().collect();
        groups.sort_by_key(|group| group.created);
        groups.into_iter().map(ScalingGroupInfo::of).collect()
    }

    /// The EKS managed groups that exist.
    pub fn node_groups(&self) -> Vec<NodeGroupInfo> {
        let cloud = self.cloud();
        cloud.node_groups.iter().map(|group| NodeGroupInfo::of(group, &cloud)).collect()
    }

    /// An account is in the partition of its clusters, or else in `aws`.
    fn scope_of(&self, account: &str) -> Scope {
        let cloud = self.cloud();
        let cluster = cloud.clusters.iter().find(|cluster| cluster.scope.account == account);
        cluster.map_or_else(|| Scope::new(account, REGION), |cluster| cluster.scope.clone())
    }

    pub(crate) fn cloud(&self) -> MutexGuard<'_, Cloud> {
        self.cloud.lock()
    }
}

pub(super) fn home() -> Scope {
    Scope::new(ACCOUNT, REGION)
}
