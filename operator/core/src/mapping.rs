//! An IdentityMapping's next step. The access pass does the granting, so all that is left is to say how it went.

use drover_crds::{Finding, IdentityMapping, Reason};

use crate::access::{Claim, ClaimResult, Principal, findings};
use crate::report::{Report, State};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// There is no result on this spec yet, and the old `observedGeneration` says so.
    Await,
    Report(Report),
    RemoveFinalizer,
}

/// `result` is `None` when the cluster is gone.
pub fn decide(mapping: &IdentityMapping, claim_result: Option<&ClaimResult>) -> Step {
    // A new process has yet to read who else administers the cluster, which is no news about a hold.
    if claim_result
        .and_then(|claim_result| claim_result.held.as_ref())
        .is_some_and(|held| held.state == State::Reconciling)
        && is_held(mapping)
    {
        return Step::Await;
    }
    if mapping.metadata.deletion_timestamp.is_some() {
        return match claim_result.map(|claim_result| &claim_result.release) {
            None | Some(Some(Ok(()))) => Step::RemoveFinalizer,
            Some(Some(Err(why_not))) => Step::Report(why_not.clone()),
            Some(None) => Step::Await,
        };
    }
    let current = claim_result.filter(|claim_result| Some(claim_result.generation) == mapping.metadata.generation);
    if let Some(held) = current.and_then(|claim_result| claim_result.held.clone()) {
        return Step::Report(held);
    }
    if let Some(report) = current.and_then(|claim_result| claim_result.report.clone()) {
        return Step::Report(report);
    }
    if let Err(invalid) = Claim::check(&mapping.spec) {
        return Step::Report(invalid);
    }
    let Some((claim_result, principal)) = current.and_then(|it| Some((it, it.principal.as_ref()?))) else {
        return Step::Await;
    };
    let until = mapping.spec.expires_at.as_ref().map(|time| format!(" until {}", time.0)).unwrap_or_default();
    match claim_result.claims.get(&principal.key()) {
        // Not a stall: the role may be made after its mapping, and then works with no more ado.
        Some(Ok(())) if missing_principal(mapping, claim_result).is_some() => Step::Report(Report::ready(
            Reason::Granted,
            format!("{principal} is mapped, but IAM has no such role or user; create it, or correct spec.arn"),
        )),
        Some(Ok(())) => Step::Report(Report::ready(Reason::Granted, format!("{principal} can sign in{until}"))),
        Some(Err(why_not)) => Step::Report(why_not.clone()),
        None => Step::Await,
    }
}

fn is_held(mapping: &IdentityMapping) -> bool {
    let (Some(status), Some(generation)) = (&mapping.status, mapping.metadata.generation) else { return false };
    Report::standing_stall(&status.progress, generation).is_some_and(|stall| stall.reason == Reason::DeletionHeld)
}

/// What `status.findings` is to have.
pub fn findings(mapping: &IdentityMapping, claim_result: &ClaimResult) -> Vec<Finding> {
    let mut all = claim_result.findings_after(mapping.status.as_ref().map_or(&[], |status| &status.progress.findings));
    all.extend(missing_principal(mapping, claim_result));
    findings::foremost(all)
}

/// Until IAM has been asked again, as after a restart, what the status says stands.
fn missing_principal(mapping: &IdentityMapping, claim_result: &ClaimResult) -> Option<Finding> {
    let Some(Principal::Iam(arn)) = &claim_result.principal else { return None };
    let finding = findings::of_missing_principal(arn);
    let was_missing = mapping.status.as_ref().is_some_and(|status| status.progress.findings.contains(&finding));
    let is_granted = claim_result.claims.get(&arn.key()) == Some(&Ok(()));
    (is_granted && claim_result.principal_exists.map_or(was_missing, |exists| !exists)).then_some(finding)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::access::Key;

    const ROLE: &str = "arn:aws:iam::111122223333:role/team";

    fn mapping(deleted_at: Option<&str>) -> IdentityMapping {
        let metadata = json!({"name": "team", "generation": 2, "deletionTimestamp": deleted_at});
        let spec = json!({"cluster": "dev", "arn": ROLE, "username": "team"});
        serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
    }

    fn granted(generation: i64) -> ClaimResult {
        let principal = Principal::try_from(ROLE.to_owned()).ok();
        ClaimResult { generation, principal, claims: [(Key::of(ROLE), Ok(()))].into(), ..ClaimResult::default() }
    }

    #[test]
    fn only_a_claim_result_on_this_very_spec_makes_it_ready() {
        assert_eq!(decide(&mapping(None), Some(&granted(1))), Step::Await);
        assert!(matches!(decide(&mapping(None), Some(&granted(2))), Step::Report(report) if report.is_ready()));
    }

    #[test]
    fn it_says_that_iam_has_no_such_role_until_iam_says_otherwise() {
        let claim_result = |principal_exists| ClaimResult { principal_exists, ..granted(2) };
        let says_so = |mapping: &IdentityMapping, exists| matches!(decide(mapping, Some(&claim_result(exists))), Step::Report(it) if it.message.contains("IAM has no such"));
        let mut mapping = mapping(None);
        assert!(says_so(&mapping, Some(false)) && !says_so(&mapping, None));
        mapping.status.get_or_insert_default().progress.findings = findings(&mapping, &claim_result(Some(false)));
        assert!(says_so(&mapping, None) && !says_so(&mapping, Some(true)));
    }

    #[test]
    fn a_finding_on_an_access_entry_stands_until_the_entry_is_read_again() {
        let (stale, mut mapping) = (findings::of_stale_entry(ROLE), mapping(None));
        mapping.status.get_or_insert_default().progress.findings = vec![stale.clone(), findings::of_repeated_repairs()];
        let found = |has_unread_entry| findings(&mapping, &ClaimResult { has_unread_entry, ..granted(2) });
        assert_eq!((found(true), found(false)), (vec![stale], vec![]));
    }

    #[test]
    fn it_goes_once_it_is_released_or_its_cluster_is_gone() {
        let (deleted, paused) =
            (mapping(Some("2026-01-01T00:00:00Z")), Report::waiting(Reason::AwsAuthPaused, "paused"));
        let step = |release| decide(&deleted, Some(&ClaimResult { release, ..ClaimResult::default() }));
        assert_eq!(step(None), Step::Await);
        assert_eq!(step(Some(Err(paused.clone()))), Step::Report(paused));
        assert_eq!(step(Some(Ok(()))), Step::RemoveFinalizer);
        assert_eq!(decide(&deleted, None), Step::RemoveFinalizer);
    }
}
