//! What eksctl does to a cluster.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{ClusterHandle, Eks, StackInfo};
use crate::aws::{Request, Tags, wire};
use crate::eksctl::{self, Blueprint};
use crate::kubernetes::Taint;
use crate::wait::wait_until;
use crate::{AccessEntry, EksctlGroup, StackStatus, node_roles};

impl Eks {
    /// Starts to create a group's stack, and the cluster's before it if there is none. Returns the stack's name.
    ///
    /// It authorises no role: that is [`ClusterHandle::eksctl_create`]'s part.
    pub fn eksctl_stack(&self, group: &EksctlGroup) -> Result<String> {
        self.ensure_cluster_stack()?;
        let (cluster, scope) = (&*self.cluster, &self.cluster.scope);
        let profile_role = |arn: &String| self.aws.cloud().iam.find_profile(scope, arn)?.role_arn.clone();
        let blueprint = Blueprint {
            cluster,
            group,
            image: self.image(&group.ami_type)?,
            taints: group.taints.iter().map(|taint| Taint::parse(taint)).collect::<Result<_>>()?,
            role_arn: group.role_arn.clone().or_else(|| profile_role(group.profile_arn.as_ref()?)),
        };
        let name = eksctl::group_stack(self.name(), &group.name);
        self.create_protected(&name, &blueprint.template()?, &group.stack_tags(self.name()))?;
        Ok(name)
    }

    /// Resizes a group as `eksctl scale` does: behind CloudFormation's back, so that the template's sizes go stale.
    pub fn eksctl_scale(&self, group: &str, min: u32, desired: u32, max: u32) -> Result<()> {
        let stack = self.stack(&eksctl::group_stack(self.name(), group))?;
        if let Some(name) = stack.resources.get("NodeGroup") {
            let input =
                json!({"AutoScalingGroupName": name, "MinSize": min, "DesiredCapacity": desired, "MaxSize": max});
            return self.call_here("autoscaling", "UpdateAutoScalingGroup", input);
        }
        let sizes = json!({"minSize": min, "desiredSize": desired, "maxSize": max});
        let input = json!({"clusterName": self.name(), "nodegroupName": group, "scalingConfig": sizes});
        self.call_here("eks", "UpdateNodegroupConfig", input)
    }

    fn ensure_cluster_stack(&self) -> Result<()> {
        let name = eksctl::cluster_stack(self.name());
        if self.stack(&name).is_ok() {
            return Ok(());
        }
        self.create_protected(&name, &eksctl::cluster_template(&self.cluster), &eksctl::cluster_tags(self.name()))?;
        self.aws.cloud().hurry_stack(&name);
        let group = self.stack(&name)?.outputs.remove("SecurityGroup").with_context(|| format!("{name} has failed"))?;
        self.cluster.endpoint_access.lock().security_groups.push(group);
        Ok(())
    }

    fn create_protected(&self, name: &str, template: &Value, tags: &Tags) -> Result<()> {
        let input = json!({
            "StackName": name,
            "TemplateBody": template.to_string(),
            "Tags": tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect::<Value>(),
            "Capabilities": ["CAPABILITY_IAM"],
            "EnableTerminationProtection": true,
        });
        self.call_here("cloudformation", "CreateStack", input)
    }

    fn call_here(&self, service: &str, action: &str, input: Value) -> Result<()> {
        wire::call(&mut self.aws.cloud(), service, action, &Request::by_hand(self.cluster.scope.clone(), input))?;
        Ok(())
    }

    fn stack(&self, name: &str) -> Result<StackInfo> {
        Ok(StackInfo::of(self.aws.cloud().stack(&self.cluster.scope, name)?))
    }
}

impl ClusterHandle {
    /// Makes a node group as `eksctl create nodegroup` does, and returns its stack once its nodes are Ready.
    ///
    /// A self-managed group's role is appended to aws-auth, even if it is there already. Where the cluster reads
    /// access entries it gets one instead: inside the stack if the role is the stack's own.
    pub async fn eksctl_create(&self, group: &EksctlGroup) -> Result<StackInfo> {
        let name = self.eksctl_stack(group)?;
        wait_until(&name, || async { Ok(!self.stack(&name)?.status.name().ends_with("_IN_PROGRESS")) }).await?;
        let stack = self.stack(&name)?;
        let failure = self.world.cloud().stack(&self.workload.scope, &name)?.first_failure();
        ensure!(stack.status == StackStatus::CreateComplete, "{name} is {}: {failure:?}", stack.status);
        if let Some(role_arn) = stack.outputs.get("InstanceRoleARN") {
            let entry = AccessEntry::of_type(role_arn, self.image(&group.ami_type)?.family.entry_type());
            self.world.cloud().ensure_entry(&self.workload.cluster, entry.clone());
            if !self.auth_mode().reads_access_entries() {
                let workload = self.workload.clone();
                self.world.run(async move { node_roles::append_role(&workload, "eksctl", &entry).await }).await?;
            }
        }
        let are_ready = || {
            let (cloud, scope) = (self.world.cloud(), &self.workload.scope);
            let names = cloud.stack(scope, &name)?.scaling_groups(&cloud);
            let groups = names.iter().filter_map(|name| cloud.scaling_group(scope, name).ok());
            Ok(groups.flat_map(|group| group.instances(&cloud)).all(|instance| instance.has_been_ready))
        };
        wait_until(&format!("the nodes of {name}"), || async { are_ready() }).await?;
        Ok(stack)
    }
}
