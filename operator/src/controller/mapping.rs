//! IdentityMappings. The cluster's access pass does the granting; this keeps the finalizer and the status.

use std::sync::Arc;

use drover_core::gate::AsTenant;
use drover_core::mapping::{Step, decide, findings};
use drover_crds::IdentityMapping;

use super::context::Context;
use super::link::Link;
use super::resource::{Kind, Subject};
use super::runner::Outcome;
use super::tenant;

pub async fn reconcile(mapping: Arc<IdentityMapping>, context: Arc<Context>) -> Outcome {
    let mut subject = Subject { context: &context, object: mapping.clone() };
    let Some(link) = tenant::enter(&mut subject).await? else { return Ok(None) };
    let verdict = link.verdict(mapping.tenant());
    match decide(&mapping, Some(&verdict).filter(|_| !matches!(link, Link::Gone { .. }))) {
        Step::Await => {}
        Step::RemoveFinalizer => subject.set_finalizer(false).await?,
        Step::Report(report) => {
            let mut status = subject.object.status();
            status.progress.findings = findings(&mapping, &verdict);
            subject.report_with(status, &report).await?;
        }
    }
    Ok(None)
}
