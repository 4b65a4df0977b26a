use drover_core::access::{self, Data, Inputs, Ledger};
use drover_crds::Reason;

use crate::fuzzing::fuzz;

/// The grants, a blank line, and the entries last seen.
const SAMPLE: &str = include_str!("ledger.txt");

#[test]
fn a_ledger_is_refused_whole_or_loses_no_grant_and_can_be_planned_from() {
    let (grants, seen) = SAMPLE.split_once("\n\n").unwrap();
    let samples: Vec<_> =
        grants.lines().map(|grant| format!("{grant}\n\n{seen}")).chain([SAMPLE.into()]).map(Vec::from).collect();
    fuzz(&samples, 4000, |input| {
        let text = String::from_utf8_lossy(input);
        let (grants, seen) = text.split_once("\n\n").unwrap_or((&text, ""));
        let data: Data = [("version", "2"), ("grants", grants), ("lastSeen", seen)]
            .map(|(key, text)| (key.into(), text.into()))
            .into();
        let ledger = match Ledger::read(&data) {
            Ok(ledger) => ledger,
            Err(report) => {
                assert_eq!(report.reason, Reason::LedgerUnreadable);
                return false;
            }
        };
        let lines = serde_json::Deserializer::from_str(grants).into_iter::<serde_json::Value>();
        assert_eq!(ledger.grants.len(), lines.count());
        assert_eq!(Ledger::read(&ledger.to_data()).as_ref(), Ok(&ledger));

        let plan = access::plan(Inputs {
            requests: &[],
            aws_auth: &Data::new(),
            ledger: &ledger,
            salvage: &Data::new(),
            operator: None,
            protected: &[],
            tenants: &[],
            usage: &[].into(),
            usage_error: None,
            deletion: None,
            principals: &[].into(),
            interference: None,
            is_suspended: false,
            cluster_reads_aws_auth: true,
        });
        let planned = plan.unwrap().ledger_after;
        assert_eq!(Ledger::read(&planned.to_data()), Ok(planned));
        true
    });
}
