//! IdentityMappings. The cluster's access reconciler does the granting; this one keeps the finalizer and the status.

use std::sync::Arc;

use drover_core::access::Claim;
use drover_core::gate::AsTenant;
use drover_core::report::Report;
use drover_crds::{IdentityMapping, Reason};

use super::context::Context;
use super::link::Link;
use super::resource::{Kind, Subject};
use super::runner::Outcome;
use super::tenant;

pub async fn reconcile(mapping: Arc<IdentityMapping>, context: Arc<Context>) -> Outcome {
    let mut subject = Subject { context: &context, object: mapping.clone() };
    let Some(link) = tenant::enter(&mut subject).await? else { return Ok(None) };
    let verdict = link.verdict(mapping.tenant());

    // Until the verdict is on this spec, the old `observedGeneration` says all there is to say.
    let report = if mapping.metadata.deletion_timestamp.is_some() {
        match if matches!(link, Link::Gone { .. }) { Some(Ok(())) } else { verdict.release } {
            Some(Ok(())) => return subject.set_finalizer(false).await.map(|()| None),
            Some(Err(report)) => report,
            None => return Ok(None),
        }
    } else {
        let claim = Claim::for_mapping(&mapping.spec);
        let answer = |claim: &Claim| {
            verdict
                .claims
                .get(&claim.principal.key())
                .filter(|_| Some(verdict.generation) == mapping.metadata.generation)
        };
        match claim.as_ref().map(|claim| (claim, answer(claim))) {
            Ok((_, None)) => return Ok(None),
            Ok((claim, Some(Ok(())))) => Report::ready(Reason::Granted, format!("{} can sign in", claim.principal)),
            Ok((_, Some(Err(report)))) | Err(report) => report.clone(),
        }
    };
    let mut status = subject.object.status();
    status.progress.findings = verdict.findings;
    subject.report_with(status, &report).await.map(|()| None)
}
