//! What EKS launches for a managed group: the user's launch template, with all that it adds.

use super::user_data::{Registration, user_data_of_eks};
use super::{Cluster, NodeGroupSpec};
use crate::aws::autoscaling::Mix;
use crate::aws::ec2::{Family, Image, InstanceType, Launch, Market, Volume};
use crate::aws::error::require;
use crate::aws::{AwsError, Cloud, Result};

impl NodeGroupSpec {
    /// It lacks only the instance profile.
    pub(super) fn launch(&self, cloud: &Cloud, cluster: &Cluster, name: &str, authority: &str) -> Result<Launch> {
        let template = self.template.as_ref().map(|choice| cloud.template_launch(&cluster.scope, choice));
        let mut launch = template.transpose()?.unwrap_or_default();
        self.check_template(&launch)?;
        let first_type = self.instance_types.first().map_or("t3.medium", String::as_str);
        launch.instance_type.get_or_insert_with(|| first_type.into());
        if launch.security_groups.is_empty() {
            launch.security_groups.push(cluster.security_group.clone());
        }
        if launch.image_id.is_some() {
            require!(
                self.ami_type.as_deref().is_none_or(|kind| kind == "CUSTOM")
                    && self.version.is_none()
                    && self.release_version.is_none(),
                "An AMI type, a version or a release version cannot go with an image id in the launch template."
            );
        } else {
            let image = self.image(cloud, cluster)?;
            launch.volumes.extend(self.disk_gib.map(|gib| Volume::sized(image.family.data_device(), gib)));
            let registration = self.registration(name, &image, &launch);
            launch.eks_user_data = Some(user_data_of_eks(image.family, cluster, authority, &registration));
            launch.image_id = Some(image.id);
        }
        for id in &self.subnets {
            let subnet = cloud.subnet(&cluster.scope, id)?;
            let vpc_id = &cluster.network.vpc_id;
            require!(subnet.vpc_id == *vpc_id, "Subnets specified must belong to the VPC: {vpc_id}");
            // Whether one type of several would do is unconfirmed.
            let kinds =
                self.instance_types.iter().chain(&launch.instance_type).filter_map(|it| InstanceType::named(it));
            for kind in kinds {
                let (name, zone) = (&kind.name, &subnet.zone);
                require!(kind.is_offered_in(zone), "The instance type {name} is not supported in the zone {zone}.");
            }
        }
        cloud.check_launch(&cluster.scope, &launch, &self.instance_types, &self.subnets)?;
        Ok(launch)
    }

    pub(super) fn mix(&self) -> Mix {
        let spot_percentage = if self.capacity_type == "SPOT" { 100 } else { 0 };
        Mix { types: self.instance_types.clone(), on_demand_base: 0, spot_percentage }
    }

    fn check_template(&self, launch: &Launch) -> Result<()> {
        let forbidden = [
            ("an IAM instance profile", launch.profile.is_some()),
            ("Spot options", launch.market == Market::Spot),
            ("hibernation", !launch.data["HibernationOptions"].is_null()),
            ("a shutdown behavior", !launch.data["InstanceInitiatedShutdownBehavior"].is_null()),
        ];
        for (what, is_set) in forbidden {
            require!(!is_set, "Launch template must not specify {what}.");
        }
        require!(
            (self.capacity_type == "CAPACITY_BLOCK") == (launch.market == Market::CapacityBlock),
            "The capacity type CAPACITY_BLOCK and a launch template of the market type capacity-block go together."
        );
        require!(
            self.template.is_none() || self.disk_gib.is_none(),
            "Disk size must be specified within the launch template."
        );
        require!(
            launch.instance_type.is_none() || self.instance_types.is_empty(),
            "Cannot specify instance types in launch template and API request."
        );
        Ok(())
    }

    fn image(&self, cloud: &Cloud, cluster: &Cluster) -> Result<Image> {
        let version = &self.version.clone().unwrap_or_else(|| cluster.version.lock().clone());
        let (kind, release) =
            (self.ami_type.as_deref().unwrap_or("AL2023_x86_64_STANDARD"), self.release_version.as_deref());
        let image = cloud.images.release(&cluster.scope, version, kind, release);
        let image = image.filter(|image| image.family != Family::Ubuntu).ok_or_else(|| {
            let release = release.unwrap_or("latest");
            AwsError::invalid(format!("Release {release} of {kind} is not valid for version {version}."))
        })?;
        require!(image.family != Family::Windows || !cluster.is_ipv6, "Windows is not supported in IPv6 clusters.");
        Ok(image)
    }

    fn registration(&self, name: &str, image: &Image, launch: &Launch) -> Registration {
        let mut own = vec![
            ("nodegroup", name.to_owned()),
            ("nodegroup-image", image.id.clone()),
            ("capacityType", self.capacity_type.clone()),
        ];
        if let Some(source) = &launch.source {
            own.push(("sourceLaunchTemplateId", source.id.clone()));
            own.push(("sourceLaunchTemplateVersion", source.version.to_string()));
        }
        let own = own.into_iter().map(|(key, value)| (format!("eks.amazonaws.com/{key}"), value));
        // The type that takes the fewest pods sets the limit for all.
        let types = self.instance_types.iter().chain(&launch.instance_type).filter_map(|it| InstanceType::named(it));
        let max_pods = types.map(|kind| kind.max_pods().min(if kind.vcpus < 30 { 110 } else { 250 })).min();
        Registration { labels: own.chain(self.labels.clone()).collect(), taints: self.taints.clone(), max_pods }
    }
}
