use std::sync::Arc;

use drover_core::cluster::Cluster;
use drover_crds::WorkloadCluster;

use crate::connection::ClusterConnection;
use crate::management::Management;
use crate::settings::Settings;

/// The cluster that a pass is for.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub management: &'a Arc<Management>,
    pub settings: &'a Settings,
    /// As cached.
    pub resource: &'a WorkloadCluster,
    pub connection: &'a Arc<ClusterConnection>,
}

impl<'a> Scope<'a> {
    pub fn cluster(self) -> &'a Cluster {
        &self.connection.api.cluster
    }
}
