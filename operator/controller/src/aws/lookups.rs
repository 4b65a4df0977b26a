//! Asking AWS about everything that a spec names.

use std::sync::Arc;

use drover_core::access::Arn;
use drover_core::access::usage::name_in;
use drover_core::cluster::Cluster;
use drover_core::group::ImageChoice;
use drover_core::group::resolve::{self, Hardware, Lookups, Neighbours, Offerings, Wanted};
use drover_core::workload::Node;
use drover_crds::{NodeGroupSpec, NodeType};

use super::account::Account;
use super::error::{Result, unless_denied};
use super::port::InstanceFilter;

impl Account {
    /// `nodes` are all of the cluster's. For a Windows group, the caller adds what only the workload cluster knows.
    pub async fn look_up(
        &self,
        spec: &NodeGroupSpec,
        cluster: &Cluster,
        nodes: &[Arc<Node>],
        image: &ImageChoice,
    ) -> Result<Lookups> {
        let mut lookups = Lookups { subnets: self.subnets(&cluster.vpc_id).await?, ..Lookups::default() };
        lookups.neighbours = self.neighbours(cluster, nodes).await?;
        if let Some(template) = &spec.launch_template {
            lookups.launch_template = self.describe_launch_template(template).await?;
        }
        let wanted = resolve::wanted(spec, &lookups);
        lookups.hardware = self.hardware.ask(&format!("{wanted:?}"), || self.known_hardware(&wanted)).await?;
        lookups.offerings = self.offerings(&lookups.chosen_hardware(spec)).await?;
        if let Some(id) = lookups.custom_ami(spec) {
            lookups.custom_image = self.describe_image(id).await?.map(|found| found.image);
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
            lookups.vpc_cidrs = self.describe_vpc_cidrs(&cluster.vpc_id).await?;
        }
        if let Some(profile) = spec.profile_arn().and_then(|arn| arn.parse::<Arn>().ok()) {
            lookups.profile = self.get_instance_profile(profile.name()).await?;
        }
        let held = lookups.profile.as_ref().and_then(|profile| profile.role.clone());
        if let Some(named) = spec.role_arn().and_then(|arn| arn.parse::<Arn>().ok()).or(held)
            && let Some(role) = self.role(named.name()).await?
        {
            (lookups.role, lookups.role_excludes_ec2) = (Some(role.arn), !role.trusts_ec2);
            lookups.role_made_for = role.made_for;
        }
        if spec.family().node_type() == NodeType::Windows {
            let role = self.describe_cluster(&cluster.name).await?.map(|it| it.role_arn).unwrap_or_default();
            lookups.windows.cluster_policies =
                self.list_attached_role_policies(name_in(&role)).await?.unwrap_or_default();
            lookups.windows.cluster_role = role;
        }
        Ok(lookups)
    }

    pub async fn neighbours(&self, cluster: &Cluster, nodes: &[Arc<Node>]) -> Result<Neighbours> {
        let (mut neighbours, ids) = Neighbours::sample(nodes);
        if ids.is_empty() {
            return Ok(neighbours);
        }
        let read = async || {
            let instances = self.describe_instances(InstanceFilter::Ids(&ids)).await?;
            neighbours.machines =
                instances.into_iter().filter(|it| !it.is_shutting_down).map(|it| it.machine).collect();
            let groups = neighbours.groups_to_read(cluster);
            if !groups.is_empty() {
                neighbours.security_groups = self.describe_security_groups(&groups).await?;
            }
            Ok(neighbours)
        };
        self.neighbours.ask(&cluster.name, read).await
    }

    /// The policy of an earlier release denies this.
    async fn offerings(&self, hardware: &[&Hardware]) -> Result<Option<Offerings>> {
        let names: Vec<_> = hardware.iter().map(|it| it.name.as_str()).collect();
        if names.is_empty() {
            return Ok(None);
        }
        self.offerings.ask(&names.join(" "), async || unless_denied(self.describe_offerings(&names).await)).await
    }

    /// Leaves out the names that EC2 does not know.
    async fn known_hardware(&self, wanted: &Wanted) -> Result<Vec<Hardware>> {
        match (self.describe_instance_types(wanted).await?, wanted) {
            // One unknown name fails the whole call, and only asking singly shows which.
            (None, Wanted::Named(names)) if names.len() > 1 => {
                let mut known = Vec::new();
                for name in names {
                    let alone = Wanted::Named(vec![name.clone()]);
                    known.extend(self.describe_instance_types(&alone).await?.unwrap_or_default());
                }
                Ok(known)
            }
            (all, _) => Ok(all.unwrap_or_default()),
        }
    }
}
