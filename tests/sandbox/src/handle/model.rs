//! AWS alone: no processes, no threads, no network.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Aws, Eks, StackInfo};
use crate::aws::Cloud;
use crate::{Boot, Options, StackStatus, Timings, nodes};

/// The sandbox's AWS with the cluster `dev` and nothing else, in which nothing takes time. It has all methods of
/// [`Aws`].
pub struct Model {
    dev: Eks,
}

impl Model {
    /// Of the options, those of `dev` and the page size count.
    pub fn new(options: &Options) -> Result<Self> {
        let mut cloud = Cloud::new(options);
        let none = Duration::ZERO;
        cloud.timings = Timings {
            stack_step: none,
            access_entry: none,
            managed_join: none,
            launch_patience: none,
            ..options.timings
        };
        let endpoint = "https://0123456789ABCDEF0123456789ABCDEF.gr7.eu-west-1.eks.amazonaws.com".into();
        // As long as a real one, since user data has a limit.
        let authority = "certificate ".repeat(92);
        let cluster = cloud.create_cluster(&options.dev(), endpoint, authority)?;
        cloud.seed_roles()?;
        Ok(Self { dev: Eks { aws: Aws { cloud: Arc::new(Mutex::new(cloud)) }, cluster } })
    }

    /// The EKS cluster `dev`.
    pub fn dev(&self) -> &Eks {
        &self.dev
    }

    /// Lets AWS finish whatever it can. Instances boot, and one that could reach its cluster counts as joined.
    /// An Auto Scaling group whose launch has failed still waits two real seconds before it tries again.
    pub fn settle(&self) {
        let mut cloud = self.cloud();
        for _ in 0..50 {
            cloud.assume_roles_mapped();
            let launched = cloud.advance();
            nodes::live_at_once(&mut cloud, &launched);
        }
    }

    /// Creates a stack and settles. The error has the reason of the resource that failed, and the last console.
    pub fn deploy(&self, name: &str, template: &Value) -> Result<StackInfo> {
        self.create_stack(name, template, &[])?;
        self.settle_in(name, StackStatus::CreateComplete)
    }

    /// [`deploy`](Self::deploy) for a stack that exists.
    pub fn update(&self, name: &str, template: &Value) -> Result<StackInfo> {
        let input =
            json!({"StackName": name, "TemplateBody": template.to_string(), "Capabilities": ["CAPABILITY_NAMED_IAM"]});
        self.call("cloudformation", "UpdateStack", input)?;
        self.settle_in(name, StackStatus::UpdateComplete)
    }

    /// What a stack's newest instance booted with. Unless it became a Ready node, the error has its console.
    pub fn boot_of(&self, stack: &str) -> Result<Boot> {
        let cloud = self.cloud();
        let (scope, groups) =
            (&self.dev.cluster.scope, cloud.stack(&self.dev.cluster.scope, stack)?.scaling_groups(&cloud));
        let groups = groups.iter().filter_map(|name| cloud.scaling_group(scope, name).ok());
        let newest = groups.flat_map(|group| group.instances(&cloud)).last();
        let newest = newest.with_context(|| format!("the stack {stack} has no instance"))?;
        let what = if newest.joined.is_some() { "is not Ready, for want of its CNI" } else { "did not join" };
        newest
            .boot
            .clone()
            .filter(|_| newest.has_been_ready)
            .with_context(|| format!("the node {what}:\n{}", newest.console))
    }

    fn settle_in(&self, name: &str, expected: StackStatus) -> Result<StackInfo> {
        let began = jiff::Timestamp::now();
        self.settle();
        let cloud = self.cloud();
        let stack = cloud.stack(&self.dev.cluster.scope, name)?;
        let newest = cloud.instances.values().filter(|it| it.launched >= began).max_by_key(|it| it.launched);
        ensure!(
            stack.status == expected,
            "{name} is {}: {}\n{}",
            stack.status,
            stack.first_failure().or(stack.reason.clone()).unwrap_or_default(),
            newest.map_or("", |instance| &instance.console),
        );
        Ok(StackInfo::of(stack))
    }
}

impl Deref for Model {
    type Target = Aws;

    fn deref(&self) -> &Aws {
        &self.dev.aws
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::records::StackState;
    use crate::{EksctlGroup, Model, Options};

    #[test]
    fn an_ended_instance_hides_no_live_node() {
        let model = Model::new(&Options::default()).unwrap();
        let name = model.dev().eksctl_stack(&EksctlGroup::self_managed("workers")).unwrap();
        model.settle();
        let nodes = || {
            let cloud = model.cloud();
            StackState::of(&cloud, cloud.stacks.iter().find(|stack| stack.name == name).unwrap()).nodes
        };
        assert_eq!(nodes(), 2);

        let first = model.cloud().scaling_groups[0].instance_ids[0].clone();
        let input = json!({"InstanceId": first, "ShouldDecrementDesiredCapacity": true});
        model.call("autoscaling", "TerminateInstanceInAutoScalingGroup", input).unwrap();
        assert_eq!(nodes(), 1);
    }
}
