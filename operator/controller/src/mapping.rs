//! IdentityMappings. The cluster's access pass does the granting; this keeps the finalizer and the status.

use std::sync::Arc;

use drover_core::mapping::{Step, decide, findings};
use drover_core::precheck::AsDependent;
use drover_crds::IdentityMapping;

use crate::connection::{ConnectionState, ConnectionStates};
use crate::dependent;
use crate::management::{Kind, Management, Outcome, Reconciler, Subject};

pub struct MappingController {
    pub management: Arc<Management>,
    pub states: Arc<ConnectionStates>,
}

impl Reconciler for MappingController {
    type Kind = IdentityMapping;

    /// They call nothing but the management cluster, which a thousand at once would swamp.
    const CONCURRENCY: usize = 16;

    async fn reconcile(&self, mapping: Arc<IdentityMapping>) -> Outcome {
        let mut subject = Subject::new(&self.management, mapping.clone());
        let Some(state) = dependent::precheck(&mut subject, &self.states).await? else { return Ok(None) };
        let claim_result = state.claim_result(mapping.dependent());
        let has_cluster = !matches!(state, ConnectionState::Gone { .. });
        match decide(&mapping, has_cluster.then_some(&claim_result)) {
            Step::Await => {}
            Step::RemoveFinalizer => subject.set_finalizer(false).await?,
            Step::Report(report) => {
                let mut status = subject.object.status();
                status.progress.findings = findings(&mapping, &claim_result);
                subject.report_with(status, &report).await?;
            }
        }
        Ok(None)
    }
}
