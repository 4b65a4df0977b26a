//! Users' clusters hold ledgers, so what was once written must always open.

use drover_core::access::{Claimant, ClaimantKind, Data, Ledger};
use drover_crds::Reason;

use super::site::{Site, key, nodes_on};
use crate::support::assert_stalled;

const GRANTS: &str = r#"{"principal":"444455556666","claimants":[{"kind":"IdentityMapping","namespace":"platform","name":"partner"}],"before":"standing"}
{"principal":"arn:aws:iam::111122223333:role/a","username":"system:node:{{EC2PrivateDNSName}}","groups":["system:bootstrappers","system:nodes"],"claimants":[{"kind":"NodeGroup","namespace":"platform","name":"workers"}],"before":"counted","withPath":"arn:aws:iam::111122223333:role/eks/a","pathWasThere":true}
{"principal":"arn:aws:iam::111122223333:role/b","username":"system:node:{{EC2PrivateDNSName}}","groups":["system:bootstrappers","system:nodes"],"claimants":[{"kind":"NodeGroup","namespace":"platform","name":"workers"}],"before":"unexamined","phase":{"adding":{"copies":1}}}
{"principal":"arn:aws:iam::111122223333:role/c","username":"system:node:{{EC2PrivateDNSName}}","groups":["system:bootstrappers","system:nodes"],"claimants":[],"phase":{"widening":{"copies":1}}}
{"principal":"arn:aws:iam::111122223333:role/d","username":"system:node:{{EC2PrivateDNSName}}","groups":["system:bootstrappers","system:nodes"],"claimants":[],"phase":{"removing":{"copies":2}}}
{"principal":"arn:aws:iam::111122223333:role/e","username":"system:node:{{EC2PrivateDNSName}}","groups":["system:bootstrappers","system:nodes"],"claimants":[],"phase":"removed","keptFor":"instance i-1"}
{"principal":"arn:aws:iam::111122223333:user/staff/Ada","username":"ada","groups":["admins"],"claimants":[{"kind":"IdentityMapping","namespace":"platform","name":"ada"}]}
"#;

const LAST_SEEN: &str = r#"{"arn":"arn:aws:iam::111122223333:role/a","username":"system:node:{{EC2PrivateDNSName}}","groups":["system:bootstrappers","system:nodes"]}
{"arn":"arn:aws:iam::111122223333:user/drover","username":"drover","inMapUsers":true}
"#;

fn version_1() -> Data {
    [("version", "1"), ("grants", GRANTS), ("lastSeen", LAST_SEEN)].map(|(key, text)| (key.into(), text.into())).into()
}

#[test]
fn version_1_opens_and_is_written_back_unchanged() {
    let ledger = Ledger::read(&version_1()).unwrap();
    assert_eq!(ledger.to_data(), version_1());

    let workers = Claimant { kind: ClaimantKind::NodeGroup, namespace: "platform".into(), name: "workers".into() };
    assert!(ledger.secures(&key("role/a"), &workers));
    assert!(!ledger.secures(&key("role/b"), &workers), "its entry may not have landed");
    assert!(!ledger.secures(&key("user/staff/ada"), &workers));
}

#[test]
fn a_damaged_or_newer_ledger_is_never_taken_for_empty() {
    assert_eq!(Ledger::read(&Data::new()), Ok(Ledger::default()));
    for (key, text, cause) in [
        ("version", Some("2"), "its version is \"2\""),
        ("version", None, "its version is \"\""),
        ("grants", None, "it has no key grants"),
        ("grants", Some(&GRANTS[..200]), "grants: EOF"),
        ("lastSeen", Some("{}"), "lastSeen: missing field"),
    ] {
        let mut data = version_1();
        data.remove(key);
        data.extend(text.map(|text| (key.into(), text.into())));
        assert_stalled(&Ledger::read(&data).unwrap_err(), Reason::LedgerUnreadable, cause);
    }
}

#[test]
fn the_ledger_knows_of_a_grant_for_as_long_as_it_may_be_in_effect() {
    let mut site = Site::default();
    let workers = site.group("workers", nodes_on("role/nodes")).claimant.clone();
    let granting = site.pass();
    assert!(granting.ledger_before.grants.contains_key(&key("role/nodes")));
    assert!(!granting.ledger_before.secures(&key("role/nodes"), &workers));
    assert!(granting.ledger_after.secures(&key("role/nodes"), &workers));

    site.delete("workers");
    site.pass();
    let revoking = site.pass();
    assert_eq!(revoking.edits["mapRoles"], "[]\n");
    assert!(revoking.ledger_before.grants.contains_key(&key("role/nodes")));
    assert!(!revoking.ledger_before.secures(&key("role/nodes"), &workers));
}
