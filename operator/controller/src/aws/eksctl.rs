//! Reading eksctl's node groups, and finding what borrows from the stacks that they leave.

use std::collections::BTreeMap;

use drover_core::access::usage::name_in;
use drover_core::adopt::{self, Candidate, StackObservation, Template};
use drover_core::cluster::Cluster;
use drover_core::stack::Stack;
use drover_crds::{GroupType, keys};

use super::account::Account;
use super::descriptions::InstanceDescription;
use super::error::{Result, unless_denied};
use super::port::InstanceFilter;

impl Account {
    pub async fn candidate(&self, cluster: &Cluster, stack_name: &str) -> Result<StackObservation> {
        let Some(stack) = self.describe_stack(stack_name).await? else { return Ok(StackObservation::Missing) };
        if let Err(report) = adopt::check_stack(&stack, &cluster.name) {
            return Ok(StackObservation::Unfit(report));
        }
        let unfit = |why: &str| {
            let why = format!("{why}; move its pods to a new NodeGroup instead");
            Ok(StackObservation::Unfit(adopt::refusal(stack_name, &why)))
        };
        let template = match Template::read(&self.get_template(&stack.id).await?) {
            Ok(template) => template,
            Err(why) => return unfit(&why),
        };
        let resources = self.describe_stack_resources(&stack.id).await?;
        let Some(name) = template.group_name(&resources) else { return unfit("it has no group") };
        let managed = match template.type_ {
            GroupType::SelfManaged => None,
            GroupType::Managed => self.describe_managed_group(&cluster.name, name).await?,
        };
        let scaling_group = match (template.type_, &managed) {
            (GroupType::SelfManaged, _) => Some(name),
            (GroupType::Managed, group) => group.as_ref().and_then(|(group, _)| group.scaling_group.as_deref()),
        };
        let scaling_group = match scaling_group {
            Some(name) => self.describe_scaling_group(name).await?,
            None => None,
        };
        let Some((scaling_group, live)) = scaling_group else { return unfit("someone has deleted its group") };
        let (managed, live_in_eks) = managed.unzip();
        let mut candidate = Candidate {
            live: live_in_eks.unwrap_or(live),
            hooks: unless_denied(self.describe_hooks(&scaling_group.name).await)?,
            scaling_group,
            managed,
            exports: self.exports_to(&template).await?,
            subnets: self.subnets(&cluster.vpc_id).await?,
            profile: None,
            launch_template: None,
            image_name: None,
            image_release: None,
            available_release: None,
            stack,
            template,
            resources,
        };
        self.follow_references(&mut candidate, cluster).await?;
        Ok(StackObservation::Found(Box::new(candidate)))
    }

    async fn follow_references(&self, candidate: &mut Candidate, cluster: &Cluster) -> Result<()> {
        if let Some(name) = candidate.profile_name() {
            candidate.profile = self.get_instance_profile(name).await?;
        }
        if let Some(template) = &candidate.live.launch_template {
            candidate.launch_template = self.describe_launch_template(template).await?;
        }
        if let Some(id) = candidate.image_id() {
            candidate.image_name = self.describe_image(id).await?.and_then(|image| image.name);
        }
        if let Some(image) = candidate.named_image()
            && let Some((flavour, release)) = image.flavour().zip(image.named_release())
        {
            let parameters = flavour.parameters(&image.kubernetes_version, Some(release));
            if self.parameter(&parameters.id).await?.as_ref() == Some(&image.id) {
                candidate.image_release = self.parameter(&parameters.release).await?;
            }
        }
        if let Ok(image) = candidate.image(cluster) {
            candidate.available_release = self.recommended_release(&image, false).await?;
        }
        Ok(())
    }

    async fn exports_to(&self, template: &Template) -> Result<BTreeMap<String, String>> {
        let mut exports = BTreeMap::new();
        for name in template.imported_stacks() {
            let outputs = self.describe_stack(name).await?.into_iter().flat_map(|stack| stack.outputs);
            exports.extend(outputs.map(|(output, value)| (format!("{name}::{output}"), value)));
        }
        Ok(exports)
    }

    /// The stacks that import from this one, and the cluster's stacks and instances that have something that it keeps.
    pub(crate) async fn borrowers(&self, cluster: &str, lender: &Stack) -> Result<Vec<String>> {
        let mut stacks = Vec::new();
        for export in lender.exports() {
            stacks.extend(self.list_imports(&export).await?);
        }
        let has_nodes = |stack: &Stack| {
            let is_ours =
                stack.tags.contains_key(keys::ROLE) && stack.owner().is_some_and(|(id, _)| id.cluster == cluster);
            is_ours || stack.eksctl_group(cluster).is_some()
        };
        for stack in self.describe_stacks(&has_nodes).await? {
            if lender.is_needed_by(&self.get_template(&stack.id).await?) {
                stacks.push(stack.name);
            }
        }
        stacks.sort();
        stacks.dedup();
        let stacks = stacks.iter().map(|name| format!("stack {name}"));
        Ok(stacks.chain(self.borrowing_instances(cluster, lender).await?).collect())
    }

    /// Such as Karpenter's, which finds security groups by their tags.
    async fn borrowing_instances(&self, cluster: &str, lender: &Stack) -> Result<Vec<String>> {
        let borrows = |instance: &&InstanceDescription| {
            let groups = instance.machine.security_groups.iter().chain(&instance.placement_group).map(String::as_str);
            let mut names = groups.chain(instance.profile_arn.as_deref().map(name_in));
            names.any(|name| lender.kept().any(|kept| kept == name))
        };
        let instances =
            self.describe_instances(InstanceFilter::TagKey(&format!("kubernetes.io/cluster/{cluster}"))).await?;
        let mut names: Vec<_> =
            instances.iter().filter(borrows).map(|it| format!("instance {}", it.machine.id)).collect();
        names.sort();
        Ok(names)
    }
}
