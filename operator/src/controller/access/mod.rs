//! The access pass: the only writer of a cluster's aws-auth and ledger. Passes of one cluster never overlap.

mod act;
mod observe;
mod questions;

use std::time::Duration;

use drover_core::access::{self, Arn, Inputs, Ledger, Plan, Request};
use drover_crds::{Finding, WorkloadCluster, keys};

use self::observe::Live;
pub use self::observe::read_standing;
use self::questions::Questions;
use super::cluster::Session;
use super::context::Context;
use super::fault::Fault;

/// How often a pass starts again on a conflict before it goes to the back of the queue.
const ATTEMPTS: u64 = 10;

/// What one pass leaves for the next.
#[derive(Default)]
pub struct Access {
    questions: Questions,
    findings: Vec<Finding>,
}

impl Access {
    pub async fn pass(
        &mut self,
        context: &Context,
        resource: &WorkloadCluster,
        session: &std::sync::Arc<Session>,
    ) -> Result<Plan, Fault> {
        self.questions.collect_answers();
        // After a conflict on aws-auth it is known that the edit did not land, whatever the ledger now says was begun.
        let mut settled: Option<(Ledger, access::Data)> = None;
        for attempt in 0..ATTEMPTS {
            let mut live = Live::read(session).await?;
            let stored = Ledger::read(&live.ledger.data)?;
            let ledger = settled
                .take()
                .filter(|(_, written)| *written == live.ledger.data)
                .map_or_else(|| stored.clone(), |(ledger, _)| ledger);

            let mut plan =
                self.plan(resource, session, &live, &ledger, &observe::cached_requests(context, resource).await)?;
            // A repair may rest on caches. Granting, revoking and reporting a claimant as missing may not.
            if plan.ledger_before.grants != stored.grants
                || plan.ledger_after.grants != stored.grants
                || plan.findings != self.findings
            {
                let (resource, requests) = observe::current_requests(context, resource).await?;
                plan = self.plan(&resource, session, &live, &ledger, &requests)?;
            }

            self.questions.forget_changed(&ledger, &plan);
            match act::write(context, resource, session, &mut live, &plan).await {
                Ok(()) => {
                    self.questions.ask(&plan, session, &context.settings);
                    self.findings.clone_from(&plan.findings);
                    return Ok(plan);
                }
                Err(act::Failure::EditConflicted) => settled = Some((ledger, live.ledger.data)),
                Err(act::Failure::Other(Fault::Stale)) => {}
                Err(act::Failure::Other(fault)) => return Err(fault),
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(0..=attempt * 10))).await;
        }
        Err(Fault::Stale)
    }

    fn plan(
        &self,
        resource: &WorkloadCluster,
        session: &Session,
        live: &Live,
        ledger: &Ledger,
        requests: &[Request],
    ) -> Result<Plan, Fault> {
        let protected: Vec<Arn> = resource.spec.protected_arns.iter().filter_map(|arn| arn.parse().ok()).collect();
        Ok(access::plan(Inputs {
            requests,
            aws_auth: &live.aws_auth.data,
            ledger,
            salvage: &live.salvage.data,
            operator: Arn::of_caller(&session.site.account().caller_arn).as_ref(),
            protected: &protected,
            usage: &self.questions.answers,
            usage_error: self.questions.error.as_deref(),
            is_paused: live.aws_auth.has_annotation(keys::PAUSED),
            is_suspended: resource.spec.suspend,
            cluster_reads_aws_auth: session.cluster.reads_aws_auth(),
        })?)
    }
}
