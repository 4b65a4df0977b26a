use drover_core::access::salvage;

use crate::connection::ClusterClient;
use crate::error::ReconcileError;
use crate::workload::config_maps::{AWS_AUTH, LEDGER, Stored};

/// What a pass reads of the workload cluster, and writes.
pub struct ConfigMaps {
    pub aws_auth: Stored,
    pub ledger: Stored,
    pub salvage: Stored,
}

impl ConfigMaps {
    pub async fn read(api: &ClusterClient) -> Result<Self, ReconcileError> {
        let read = |name| api.config_map(name);
        let (aws_auth, ledger, salvage) = tokio::try_join!(read(AWS_AUTH), read(LEDGER), read(salvage::CONFIG_MAP))?;
        Ok(Self { aws_auth, ledger, salvage })
    }

    /// The resource versions that writing has made.
    pub fn written(&self) -> Vec<String> {
        [&self.aws_auth, &self.ledger, &self.salvage].into_iter().flat_map(|map| map.written.clone()).collect()
    }
}
