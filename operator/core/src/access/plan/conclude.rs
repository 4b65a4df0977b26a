//! What the resources and the cluster are told.

use drover_crds::Reason;

use super::{Merge, Plan};
use crate::access::{Claim, Grant, Request, Stance, Verdict, Verdicts, awaited, findings, salvage};
use crate::report::Report;

const MAX_FINDINGS: usize = 50;

impl<'a> Merge<'a> {
    pub fn conclude(mut self) -> Plan {
        let mut verdicts: Verdicts =
            self.inputs.requests.iter().map(|r| (r.claimant.clone(), self.verdict(r))).collect();
        let mut all_findings = Vec::new();
        for (key, grant) in &self.plan.ledger_after.grants {
            let claims = self.served.get(key).map_or(&[][..], Vec::as_slice);
            let found = findings::of_grant(grant, claims, &self.aws_auth, &self.requests);
            for claimant in &grant.claimants {
                let Some(verdict) = verdicts.get_mut(claimant) else { continue };
                verdict.findings.extend(found.iter().cloned());
                verdict.findings.sort();
                if let Some(release) = &mut verdict.release {
                    *release = Err(self.why_still_held(grant));
                }
            }
            all_findings.extend(found);
        }
        if self.inputs.cluster_reads_aws_auth {
            let damage = salvage::damage(&self.aws_auth, &self.plan.salvage);
            all_findings.extend(damage.iter().map(findings::of_damage));
            all_findings.extend(findings::of_unclaimed_node_roles(&self.aws_auth, &self.plan.ledger_after));
            self.plan.damage = damage.into_iter().next();
            if self.aws_auth.sections().iter().any(|section| section.is_broken() && !section.is_edited()) {
                self.plan.obstacle = self.plan.obstacle.or(self.plan.damage.clone());
            }
        }
        all_findings.sort();
        all_findings.truncate(MAX_FINDINGS);
        Plan { verdicts, findings: all_findings, ..self.plan }
    }

    fn verdict(&self, request: &'a Request) -> Verdict {
        let answer = |claim: &Claim| {
            let key = claim.principal.key();
            let is_in_effect = self.inputs.cluster_reads_aws_auth
                && self.plan.ledger_after.secures(&key, &request.claimant)
                && self.is_mapped_as(claim);
            let answer = match self.refusals.get(&(&request.claimant, key.clone())) {
                Some(refusal) => Err(refusal.clone()),
                None if is_in_effect => Ok(()),
                None => Err(self.plan.obstacle.clone().unwrap_or_else(|| awaited(&key))),
            };
            (key, answer)
        };
        Verdict {
            uid: request.uid.clone(),
            generation: request.generation,
            claims: request.claims().iter().map(answer).collect(),
            release: (request.stance == Stance::Leaving).then_some(Ok(())),
            findings: Vec::new(),
        }
    }

    fn is_mapped_as(&self, claim: &Claim) -> bool {
        if claim.is_for_nodes() {
            self.aws_auth.node_identity(&claim.principal.key()).is_some_and(|identity| identity.covers(&claim.identity))
        } else {
            self.aws_auth.maps(&claim.principal, &claim.identity)
        }
    }

    fn why_still_held(&self, grant: &Grant) -> Report {
        self.plan.obstacle.clone().unwrap_or_else(|| {
            let cause = self.inputs.usage_error.map(|error| format!(": {error}")).unwrap_or_default();
            let message = format!("waiting for AWS to say whether anything still uses {}{cause}", grant.principal);
            Report::waiting(Reason::ReleasingAccess, message)
        })
    }
}
