//! Asking AWS about everything that a spec names.

use drover_core::access::Arn;
use drover_core::access::usage::name_in;
use drover_core::cluster::Cluster;
use drover_core::group::ImageChoice;
use drover_core::group::resolve::{self, Lookups};
use drover_crds::{NodeGroupSpec, NodeType};

use super::{Account, Error};

impl Account {
    /// For a Windows group, the caller adds what only the workload cluster knows.
    pub async fn look_up(
        &self,
        spec: &NodeGroupSpec,
        cluster: &Cluster,
        image: &ImageChoice,
    ) -> Result<Lookups, Error> {
        let mut lookups = Lookups { subnets: self.vpc_subnets(&cluster.vpc_id).await?, ..Lookups::default() };
        if let Some(template) = &spec.launch_template {
            lookups.launch_template = self.launch_template(template).await?;
        }
        let wanted = resolve::wanted(spec, &lookups);
        lookups.hardware = self.shared.hardware.ask(&format!("{wanted:?}"), || self.hardware(&wanted)).await?;
        if let Some(id) = lookups.custom_ami(spec) {
            lookups.custom_image = self.image(id).await?;
        } else if let Some(flavour) = resolve::flavour(spec, &lookups) {
            let parameters = flavour.parameters(&image.kubernetes_version, image.release.as_deref());
            lookups.image_id = self.parameter(&parameters.id).await?;
            lookups.release_version = if parameters.release == parameters.id {
                lookups.image_id.clone()
            } else {
                self.parameter(&parameters.release).await?
            };
        }
        if spec.allowed_ssh().is_some() {
            lookups.vpc_cidrs = self.vpc_cidrs(&cluster.vpc_id).await?;
        }
        if let Some(profile) = spec.profile_arn().and_then(|arn| arn.parse::<Arn>().ok()) {
            lookups.profile = self.instance_profile(profile.name()).await?;
        }
        let held = lookups.profile.as_ref().and_then(|profile| profile.role.clone());
        if let Some(named) = spec.role_arn().and_then(|arn| arn.parse::<Arn>().ok()).or(held)
            && let Some(role) = self.role(named.name()).await?
        {
            (lookups.role, lookups.role_excludes_ec2) = (Some(role.arn), !role.trusts_ec2);
            lookups.role_made_for = role.made_for;
        }
        if spec.family().node_type() == NodeType::Windows {
            let role = self.cluster_role(&cluster.name).await?;
            lookups.windows.cluster_policies = self.role_policies(name_in(&role)).await?;
            lookups.windows.cluster_role = role;
        }
        Ok(lookups)
    }

    async fn cluster_role(&self, name: &str) -> Result<String, Error> {
        const ACTION: &str = "eks:DescribeCluster";
        let described = self.caller.call(ACTION, || self.eks.describe_cluster().name(name).send()).await?;
        described.cluster.and_then(|cluster| cluster.role_arn).ok_or_else(|| Error::incomplete(ACTION))
    }
}
