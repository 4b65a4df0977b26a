//! An IdentityMapping's next step. The access pass does the granting, so all that is left is to say how it went.

use drover_crds::{IdentityMapping, Reason};

use crate::access::{Claim, Verdict};
use crate::report::Report;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// There is no verdict on this spec yet, and the old `observedGeneration` says so.
    Await,
    Report(Report),
    RemoveFinalizer,
}

/// `verdict` is `None` when the cluster is gone.
pub fn decide(mapping: &IdentityMapping, verdict: Option<&Verdict>) -> Step {
    if mapping.metadata.deletion_timestamp.is_some() {
        return match verdict.map(|verdict| &verdict.release) {
            None | Some(Some(Ok(()))) => Step::RemoveFinalizer,
            Some(Some(Err(why_not))) => Step::Report(why_not.clone()),
            Some(None) => Step::Await,
        };
    }
    let claim = match Claim::for_mapping(&mapping.spec) {
        Ok(claim) => claim,
        Err(invalid) => return Step::Report(invalid),
    };
    let current = verdict.filter(|verdict| Some(verdict.generation) == mapping.metadata.generation);
    match current.and_then(|verdict| verdict.claims.get(&claim.principal.key())) {
        Some(Ok(())) => Step::Report(Report::ready(Reason::Granted, format!("{} can sign in", claim.principal))),
        Some(Err(why_not)) => Step::Report(why_not.clone()),
        None => Step::Await,
    }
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

    #[test]
    fn only_a_verdict_on_this_very_spec_makes_it_ready() {
        let granted =
            |generation| Verdict { generation, claims: [(Key::of(ROLE), Ok(()))].into(), ..Verdict::default() };
        assert_eq!(decide(&mapping(None), Some(&granted(1))), Step::Await);
        assert!(matches!(decide(&mapping(None), Some(&granted(2))), Step::Report(report) if report.is_ready()));
    }

    #[test]
    fn it_goes_once_it_is_released_or_its_cluster_is_gone() {
        let (deleted, paused) =
            (mapping(Some("2026-01-01T00:00:00Z")), Report::waiting(Reason::AwsAuthPaused, "paused"));
        let step = |release| decide(&deleted, Some(&Verdict { release, ..Verdict::default() }));
        assert_eq!(step(None), Step::Await);
        assert_eq!(step(Some(Err(paused.clone()))), Step::Report(paused));
        assert_eq!(step(Some(Ok(()))), Step::RemoveFinalizer);
        assert_eq!(decide(&deleted, None), Step::RemoveFinalizer);
    }
}
