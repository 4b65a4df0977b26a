use drover_core::access::Arn;
use drover_core::cluster::Cluster;
use drover_core::group::ImageChoice;
use drover_core::group::resolve::Lookups;
use drover_crds::NodeGroupSpec;

use super::{Account, Error};

impl Account {
    /// Asks AWS about everything that a spec names.
    pub async fn look_up(
        &self,
        spec: &NodeGroupSpec,
        cluster: &Cluster,
        image: &ImageChoice,
    ) -> Result<Lookups, Error> {
        let hardware = self.hardware(spec.instance_type()).await?;
        let mut lookups = Lookups {
            architecture: hardware.map(|(architecture, _)| architecture),
            has_gpus: hardware.is_some_and(|(_, has_gpus)| has_gpus),
            subnets: self.subnets(&cluster.vpc_id).await?,
            ..Lookups::default()
        };
        if let Some(folder) = lookups.architecture.and_then(|architecture| architecture.image_parameters(image)) {
            lookups.image_id = self.parameter(&format!("{folder}/image_id")).await?;
            lookups.release_version = self.parameter(&format!("{folder}/release_version")).await?;
        }
        if let Some(role) = spec.role_arn().and_then(|arn| arn.parse::<Arn>().ok()) {
            lookups.role = self.role(role.name()).await?;
        }
        if let Some(profile) = spec.profile_arn().and_then(|arn| arn.parse::<Arn>().ok()) {
            lookups.profile = self.instance_profile(profile.name()).await?;
        }
        Ok(lookups)
    }
}
