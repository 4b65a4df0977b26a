//! A write of Drover's own may land after it has failed, or after its sender has died.

use drover_core::access::Plan;

use crate::support::at;
use crate::support::eks::linux_entry;
use crate::support::identities::{key, person, windows};
use crate::support::site::{Answers, Mode, Site, maps, nodes_on};

const ADMIN: &str = "role/admin";

#[test]
fn a_grant_that_ends_or_changes_hands_without_an_edit_first_fences_aws_auth() {
    let mut site = Site::default();
    site.mapping("ada", maps(ADMIN, person("ada")));
    assert!(!site.crash_after(2).needs_version_bump, "its edit is in flight");
    site.delete("ada");
    assert!(site.pass().needs_version_bump);

    site.mapping("ada", maps(ADMIN, person("ada")));
    assert!(!site.settle().needs_version_bump);
    site.delete("ada");
    assert!(!site.crash_after(2).needs_version_bump, "its revocation is in flight");
    site.mapping("heir", maps(ADMIN, person("ada")));
    assert!(site.pass().needs_version_bump);
}

#[test]
fn a_role_that_is_claimed_while_its_removal_is_in_flight_fences_aws_auth() {
    let mut site = Site::default();
    site.group("old", nodes_on("role/nodes"));
    site.settle();
    site.delete("old");
    site.pass();
    assert!(!site.crash_after(2).edits.is_empty());
    site.group("new", nodes_on("role/nodes"));
    assert!(site.pass().needs_version_bump);
}

#[test]
fn an_entry_is_neither_in_effect_nor_gone_while_a_request_about_it_may_land() {
    let mut site = Site::in_mode(Mode::Api);
    let is_granted = |plan: &Plan| plan.claim_result("ada").claims.values().next() == Some(&Ok(()));
    site.mapping("ada", maps(ADMIN, person("ada")));
    site.eks.known.unanswered.insert(key(ADMIN), at(20));
    assert!((0..20).all(|_| !is_granted(&site.pass())));
    assert!(is_granted(&site.settle()));

    site.delete("ada");
    site.eks.known.unanswered.insert(key(ADMIN), at(site.eks.now + 20));
    for _ in 0..20 {
        site.pass();
    }
    assert!(site.has("ada") && site.eks.spec(ADMIN).is_none());
    site.settle();
    assert!(!site.has("ada"));
}

#[test]
fn a_role_is_not_mapped_for_a_resource_that_went_before_the_ledger_had_it() {
    for mode in [Mode::ConfigMap, Mode::Mixed, Mode::Api] {
        let mut site = Site::in_mode(mode);
        site.group("workers", nodes_on("role/nodes"));
        while site.plan().unwrap().ledger_before.grants.is_empty() {
            site.pass();
        }
        site.crash_after(2);
        site.orphan("workers");
        site.settle();
        assert_eq!((site.access("role/nodes"), site.ledger().grants.len()), (None, 0));
    }
}

#[test]
fn a_release_that_writes_nothing_is_told_from_one_that_does() {
    let mut site = Site::default();
    for name in ["first", "second"] {
        site.group(name, nodes_on("role/nodes"));
    }
    site.settle();
    site.delete("second");
    assert!(!site.plan().unwrap().releases_without_writing(&site.ledger()));
    site.pass();

    site.group("third", nodes_on("role/nodes"));
    site.delete("third");
    assert!(site.plan().unwrap().releases_without_writing(&site.ledger()), "its claim may be in flight");
}

#[test]
fn other_nodes_whose_entry_lands_before_drovers_keep_it() {
    let mut site = Site::in_mode(Mode::Api);
    site.mapping("karpenter", maps("role/nodes", windows()));
    while site.plan().unwrap().entry_writes.is_empty() {
        site.pass();
    }
    site.crash_after(4);
    site.eks.stranger_puts("role/nodes", linux_entry());
    assert!(site.settle().answer("karpenter").is_err());
    assert_eq!(site.eks.spec("role/nodes"), Some(linux_entry()));
}
