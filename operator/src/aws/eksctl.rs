//! Reading eksctl's node groups, and finding what borrows from the stacks that they leave.

use std::collections::BTreeMap;

use aws_sdk_autoscaling::types::AutoScalingGroup;
use aws_sdk_eks::types::{Nodegroup, TaintEffect as EksEffect};
use drover_core::access::usage::name_in;
use drover_core::adopt::{self, Candidate, Live, Sighting, Template};
use drover_core::cluster::Cluster;
use drover_core::stack::Stack;
use drover_crds::{GroupType, LaunchTemplate, Taint, TaintEffect, keys};

use super::autoscaling::to_capacity;
use super::ec2::filter;
use super::eks::to_managed_group;
use super::error::OrAbsent;
use super::{Account, Error};

impl Account {
    pub async fn candidate(&self, cluster: &Cluster, stack_name: &str) -> Result<Sighting, Error> {
        let Some(stack) = self.stack(stack_name).await? else { return Ok(Sighting::Missing) };
        if let Err(report) = adopt::check_stack(&stack, &cluster.name) {
            return Ok(Sighting::Unfit(report));
        }
        let unfit = |why: &str| {
            let why = format!("{why}; move its pods to a new NodeGroup instead");
            Ok(Sighting::Unfit(adopt::refusal(stack_name, &why)))
        };
        let template = match Template::read(&self.template(&stack.id).await?) {
            Ok(template) => template,
            Err(why) => return unfit(&why),
        };
        let resources = self.physical_ids(&stack.id).await?;
        let Some(name) = template.group_name(&resources) else { return unfit("it has no group") };
        let (managed, scaling_group) = match template.type_ {
            GroupType::SelfManaged => (None, Some(name.to_owned())),
            GroupType::Managed => {
                let group = self.describe_nodegroup(&cluster.name, name).await?;
                (group.clone(), group.and_then(|group| to_managed_group(group).scaling_group))
            }
        };
        let scaling_group = match scaling_group {
            Some(name) => self.describe_scaling_group(&name).await?,
            None => None,
        };
        let Some(scaling_group) = scaling_group else { return unfit("someone has deleted its group") };
        let mut candidate = Candidate {
            live: managed.clone().map_or_else(|| of_scaling_group(&scaling_group), of_managed_group),
            capacity: to_capacity(scaling_group),
            managed: managed.map(to_managed_group),
            exports: self.exports_to(&template).await?,
            subnets: self.vpc_subnets(&cluster.vpc_id).await?,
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
        Ok(Sighting::Found(Box::new(candidate)))
    }

    async fn follow_references(&self, candidate: &mut Candidate, cluster: &Cluster) -> Result<(), Error> {
        if let Some(name) = candidate.profile_name() {
            candidate.profile = self.instance_profile(name).await?;
        }
        if let Some(template) = &candidate.live.launch_template {
            candidate.launch_template = self.launch_template(template).await?;
        }
        if let Some(id) = candidate.image_id() {
            let send = || self.ec2.describe_images().image_ids(id).send();
            let described = self.caller.call("ec2:DescribeImages", send).await;
            let described = described.absent_if(|error| error.code.starts_with("InvalidAMIID."))?;
            candidate.image_name = described.and_then(|described| described.images?.pop()?.name);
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

    async fn physical_ids(&self, stack_id: &str) -> Result<BTreeMap<String, String>, Error> {
        let send = || self.cloudformation.describe_stack_resources().stack_name(stack_id).send();
        let described = self.caller.call("cloudformation:DescribeStackResources", send).await?;
        let resources = described.stack_resources.into_iter().flatten();
        Ok(resources.filter_map(|it| it.logical_resource_id.zip(it.physical_resource_id)).collect())
    }

    async fn exports_to(&self, template: &Template) -> Result<BTreeMap<String, String>, Error> {
        let mut exports = BTreeMap::new();
        for name in template.imported_stacks() {
            let outputs = self.stack(name).await?.into_iter().flat_map(|stack| stack.outputs);
            exports.extend(outputs.map(|(output, value)| (format!("{name}::{output}"), value)));
        }
        Ok(exports)
    }

    async fn describe_scaling_group(&self, name: &str) -> Result<Option<AutoScalingGroup>, Error> {
        let send = || self.autoscaling.describe_auto_scaling_groups().auto_scaling_group_names(name).send();
        let described = self.caller.call("autoscaling:DescribeAutoScalingGroups", send).await?;
        Ok(described.auto_scaling_groups.and_then(|mut groups| groups.pop()))
    }

    /// The stacks that import from this one, and the cluster's stacks and instances that have something that it keeps.
    pub async fn borrowers(&self, cluster: &str, lender: &Stack) -> Result<Vec<String>, Error> {
        let mut stacks = Vec::new();
        for export in lender.exports() {
            let importers = self.caller.pages(
                "cloudformation:ListImports",
                |token| self.cloudformation.list_imports().export_name(&export).set_next_token(token).send(),
                |page| (page.imports.unwrap_or_default(), page.next_token),
            );
            let importers =
                importers.await.absent_if(|error| error.message.contains("is not imported by any stack"))?;
            stacks.extend(importers.into_iter().flatten());
        }
        let has_nodes = |stack: &Stack| {
            let is_ours =
                stack.tags.contains_key(keys::ROLE) && stack.owner().is_some_and(|(id, _)| id.cluster == cluster);
            is_ours || stack.eksctl_group(cluster).is_some()
        };
        for stack in self.stacks(has_nodes).await? {
            if lender.is_needed_by(&self.template(&stack.id).await?) {
                stacks.push(stack.name);
            }
        }
        stacks.sort();
        stacks.dedup();
        let stacks = stacks.iter().map(|name| format!("stack {name}"));
        Ok(stacks.chain(self.borrowing_instances(cluster, lender).await?).collect())
    }

    /// Such as Karpenter's, which finds security groups by their tags.
    async fn borrowing_instances(&self, cluster: &str, lender: &Stack) -> Result<Vec<String>, Error> {
        let tagged = filter("tag-key", &[&format!("kubernetes.io/cluster/{cluster}")]);
        let alive = filter("instance-state-name", &["pending", "running", "shutting-down", "stopping", "stopped"]);
        let request = self.ec2.describe_instances().filters(tagged).filters(alive).max_results(1000);
        let borrows = |instance: &aws_sdk_ec2::types::Instance| {
            let groups = instance.security_groups().iter().filter_map(|group| group.group_id());
            let profile = instance.iam_instance_profile().and_then(|profile| profile.arn()).map(name_in);
            let placement = instance.placement().and_then(|placement| placement.group_name());
            groups.chain(profile).chain(placement).any(|name| lender.kept().any(|kept| kept == name))
        };
        let pages = self.caller.pages(
            "ec2:DescribeInstances",
            |token| request.clone().set_next_token(token).send(),
            |page| {
                let instances = page.reservations.into_iter().flatten().filter_map(|group| group.instances).flatten();
                let ids = instances.filter(borrows).filter_map(|instance| instance.instance_id);
                (ids.map(|id| format!("instance {id}")).collect(), page.next_token)
            },
        );
        let mut instances = pages.await?;
        instances.sort();
        Ok(instances)
    }
}

fn of_scaling_group(group: &AutoScalingGroup) -> Live {
    let mixed = || group.mixed_instances_policy()?.launch_template()?.launch_template_specification();
    let subnets = group.vpc_zone_identifier().unwrap_or_default().split(',').map(str::trim);
    Live {
        subnets: subnets.filter(|id| !id.is_empty()).map(String::from).collect(),
        launch_template: group.launch_template().or_else(mixed).and_then(|template| {
            Some(LaunchTemplate { id: template.launch_template_id.clone()?, version: template.version.clone() })
        }),
        target_groups: group.target_group_arns().into(),
        load_balancers: group.load_balancer_names().into(),
        ..Live::default()
    }
}

fn of_managed_group(group: Nodegroup) -> Live {
    let taints = group.taints.into_iter().flatten().filter_map(|taint| {
        let effect = match taint.effect? {
            EksEffect::NoExecute => TaintEffect::NoExecute,
            EksEffect::PreferNoSchedule => TaintEffect::PreferNoSchedule,
            _ => TaintEffect::NoSchedule,
        };
        Some(Taint { key: taint.key?, value: taint.value.unwrap_or_default(), effect })
    });
    Live {
        subnets: group.subnets.unwrap_or_default(),
        launch_template: group.launch_template.and_then(|it| Some(LaunchTemplate { id: it.id?, version: it.version })),
        role: group.node_role.and_then(|arn| arn.parse().ok()),
        ami_type: group.ami_type.map(|ami_type| ami_type.to_string()),
        version: group.version,
        release_version: group.release_version,
        labels: group.labels.into_iter().flatten().collect(),
        taints: taints.collect(),
        ..Live::default()
    }
}
