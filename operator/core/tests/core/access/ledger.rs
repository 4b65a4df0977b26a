//! Users' clusters hold ledgers, so what was once written must always open.

use drover_core::access::{Claimant, ClaimantKind, Data, Ledger, RequiredReads};
use drover_crds::Reason;

use crate::support::assert_stalled;
use crate::support::identities::{key, person};
use crate::support::site::{Mode, Site, maps, nodes_on};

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

fn as_version(version: &str, mut data: Data) -> Data {
    data.insert("version".into(), version.into());
    data
}

#[test]
fn version_1_opens_whole() {
    let ledger = Ledger::read(&version_1()).unwrap();
    assert_eq!(ledger.to_data(), as_version("3", version_1()));

    let workers = Claimant { kind: ClaimantKind::NodeGroup, namespace: "platform".into(), name: "workers".into() };
    assert!(ledger.secures(&key("role/a"), &workers));
    assert!(!ledger.secures(&key("role/b"), &workers), "its entry may not have landed");
    assert!(!ledger.secures(&key("user/staff/ada"), &workers));
}

#[test]
fn a_damaged_or_newer_ledger_is_never_taken_for_empty() {
    assert_eq!(Ledger::read(&Data::new()), Ok(Ledger::default()));
    for (key, text, cause) in [
        ("version", Some("4"), "its version is \"4\""),
        ("version", None, "its version is \"\""),
        ("grants", None, "it has no key grants"),
        ("grants", Some(&GRANTS[..200]), "grants: EOF"),
        ("grants", Some(&GRANTS.repeat(2)), "it has 444455556666 twice"),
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

const GRANTS_2: &str = r#"{"principal":"arn:aws:iam::111122223333:role/a","username":"system:node:{{EC2PrivateDNSName}}","groups":["system:bootstrappers","system:nodes"],"claimants":[{"kind":"NodeGroup","namespace":"platform","name":"workers"}],"before":"counted","adopted":["eksctl-dev-nodegroup-old"],"fullArn":"arn:aws:iam::111122223333:role/eks/a","entry":{"state":"effective","made":1800000000123,"id":"AROA1","wasThere":true}}
{"principal":"arn:aws:iam::111122223333:role/b","username":"b","claimants":[],"policies":{"arn:aws:eks::aws:cluster-access-policy/AmazonEKSEditPolicy":["dev-*"],"arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy":[]},"entry":{"state":{"settling":{"since":"2027-01-15T08:00:00.5Z"}},"isChanging":true},"onlyEntry":true}
{"principal":"arn:aws:iam::111122223333:role/c","claimants":[],"entry":{"state":"pending"}}
{"principal":"arn:aws:iam::111122223333:role/d","claimants":[],"entry":{"state":"removing"}}
{"principal":"arn:aws:iam::111122223333:role/e","claimants":[],"entry":{"state":"removed"}}
{"principal":"arn:aws:iam::111122223333:role/f","claimants":[],"entry":{"state":{"fading":{"since":"2027-01-15T08:00:00Z"}}}}
"#;

#[test]
fn version_2_opens_whole() {
    let mut data = version_1();
    data.extend([("version".into(), "2".into()), ("grants".into(), GRANTS_2.into())]);
    let ledger = Ledger::read(&data).unwrap();
    assert_eq!(ledger.to_data(), as_version("3", data));
    assert!(ledger.grants[&key("role/a")].entry.as_ref().unwrap().is_effective());
}

#[test]
fn version_3_opens_and_is_written_back_unchanged() {
    let others = r#"{"arn":"arn:aws:iam::111122223333:user/bo","username":"bo","groups":["system:masters"],"inMapUsers":true}
{"arn":"444455556666"}
"#;
    let remnants = r#"{"principal":"arn:aws:iam::111122223333:role/g","through":"accessEntry"}
{"principal":"arn:aws:iam::111122223333:role/h","through":"awsAuth"}
{"principal":"arn:aws:iam::111122223333:role/i","through":"account"}
{"principal":"arn:aws:iam::111122223333:role/j","through":"unknown"}
"#;
    let operator = "\"arn:aws:iam::111122223333:role/drover\"\n";
    let added = [("version", "3"), ("others", others), ("remnants", remnants), ("operator", operator)];
    let mut data = version_1();
    data.extend(added.map(|(key, text)| (key.into(), text.into())));
    assert_eq!(Ledger::read(&data).unwrap().to_data(), data);
}

#[test]
fn an_older_ledger_is_left_alone_until_what_it_says_changes() {
    for (version, mode) in [("1", Mode::ConfigMap), ("2", Mode::Mixed)] {
        let mut site = Site::in_mode(mode);
        site.group("workers", nodes_on("role/eks/nodes"));
        site.settle();
        assert_eq!(site.ledger["version"], "3");

        let older = as_version(version, site.ledger.clone());
        site.ledger = older.clone();
        site.settle();
        assert_eq!(site.ledger, older);

        site.group("batch", nodes_on("role/batch"));
        site.settle();
        assert_eq!(site.ledger["version"], "3");
    }
}

#[test]
fn a_repair_rests_on_no_resource_and_a_new_identity_on_its_mapping_alone() {
    let mut site = Site::default();
    site.group("workers", nodes_on("role/nodes"));
    let ada = site.mapping("ada", maps("role/admin", person("ada"))).claimant.clone();
    assert_eq!(site.pass().required_reads(&Ledger::default()), RequiredReads::Everything);

    let stored = site.ledger();
    site.stranger_strips("role/nodes");
    let repair = site.pass();
    assert_eq!((repair.required_reads(&stored), &repair.ledger_before), (RequiredReads::Claimants([].into()), &stored));

    site.mapping("ada", maps("role/admin", person("bo")));
    let renaming = site.plan().unwrap();
    assert_eq!(
        (renaming.required_reads(&stored), &renaming.ledger_before),
        (RequiredReads::Claimants([ada].into()), &stored)
    );
    assert!(renaming.is_last(&stored) && renaming.ledger_after != stored);

    // Killed before the ledger has the new identity, and then asked to revoke it.
    site.crash_after(3);
    site.delete("ada");
    assert!(!site.pass().is_last(&stored) && site.entries("role/admin").is_empty());
}
