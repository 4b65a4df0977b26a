//! Grants that expire, alone and over a standing one.

use drover_core::access::{Identity, Intent, Plan, changes};
use drover_core::report::{Report, State};
use drover_crds::Reason;
use serde_json::{Value, json};

use crate::support::identities::{named, person};
use crate::support::site::{Answers, Edit, Mode, Site, WRITES};
use crate::support::{arn, assert_report, assert_stalled, at, merged};

const ADMIN: &str = "role/admin";
const END: i64 = 1000;

fn apply(site: &mut Site, name: &str, identity: &Identity, spec: Value) {
    site.resource(name, json!({"spec": merged(json!(identity), spec)}), json!({}));
}

fn raised() -> Identity {
    named("incident", &["responders"])
}

fn lend(site: &mut Site) {
    apply(site, "incident", &raised(), json!({"expiresAt": at(END)}));
}

fn overlaid(mut site: Site) -> Site {
    apply(&mut site, "standing", &person("viewer"), json!({}));
    site.settle();
    lend(&mut site);
    site.settle();
    assert_eq!(site.access(ADMIN), Some(raised()));
    site
}

fn report(plan: &Plan, name: &str) -> Report {
    plan.claim_result(name).report.clone().unwrap()
}

const FATES: [Edit; 4] = [
    |_| {},
    |site| site.request("incident").intent = Intent::Frozen,
    |site| site.orphan("incident"),
    |site| site.requests.clear(),
];

#[test]
fn a_grant_ends_at_its_time_whatever_has_become_of_its_mapping() {
    for fate in FATES {
        for mut site in Site::in_each_backend() {
            lend(&mut site);
            site.settle();
            fate(&mut site);
            assert_eq!((site.settle().next_expiry, site.access(ADMIN)), (Some(at(END)), Some(raised())));
            site.eks.now = END;
            site.settle();
            assert_eq!((site.access(ADMIN), site.ledger().next_expiry()), (None, None));
        }
    }
}

#[test]
fn it_says_expired_only_once_the_access_has_gone_and_a_later_time_grants_again() {
    for mut site in Site::in_each_backend() {
        lend(&mut site);
        site.settle();
        site.eks.now = END;
        while report(&site.pass(), "incident").reason != Reason::Expired {}
        assert_eq!(site.access(ADMIN), None);
        assert_report(&report(&site.settle(), "incident"), State::Ready, Reason::Expired, "grants nothing");
        apply(&mut site, "incident", &raised(), json!({"expiresAt": at(2 * END)}));
        assert_eq!((site.settle().answer("incident"), site.access(ADMIN)), (Ok(()), Some(raised())));
    }
}

#[test]
fn a_time_in_the_past_writes_nothing_and_takes_nothing_from_others() {
    for mut site in Site::in_each_backend() {
        site.stranger_appends(ADMIN, &raised());
        site.eks.now = END;
        lend(&mut site);
        for _ in 0..5 {
            let plan = site.pass();
            assert!(plan.edits.is_empty() && plan.entry_writes.is_empty() && plan.ledger_before.grants.is_empty());
        }
    }
}

#[test]
fn a_held_deletion_of_the_last_administrator_ends_at_the_time() {
    for mut site in Site::in_each_backend() {
        apply(&mut site, "incident", &named("ada", &["system:masters"]), json!({"expiresAt": at(END)}));
        site.settle();
        site.delete("incident");
        assert_stalled(site.settle().claim_result("incident").held.as_ref().unwrap(), Reason::DeletionHeld, "last");
        site.eks.now = END;
        site.settle();
        assert_eq!((site.access(ADMIN), site.has("incident")), (None, false));
    }
}

#[test]
fn no_held_successor_keeps_the_last_administrator_past_its_time() {
    let successors: [Edit; 2] = [
        |site| apply(site, "incident", &raised(), json!({"expiresAt": at(2 * END)})),
        |site| {
            apply(site, "standing", &person("viewer"), json!({}));
            apply(site, "next", &raised(), json!({"expiresAt": at(2 * END)}));
        },
    ];
    for successor in successors {
        for mut site in Site::in_each_backend() {
            apply(&mut site, "incident", &named("ada", &["system:masters"]), json!({"expiresAt": at(END)}));
            site.settle();
            successor(&mut site);
            site.settle();
            site.eks.now = END;
            site.settle();
            assert_eq!((site.access(ADMIN), site.ledger().next_expiry()), (Some(raised()), Some(at(2 * END))));
        }
    }
}

#[test]
fn a_principal_that_was_protected_meanwhile_is_overdue_and_not_expired() {
    for mut site in Site::in_each_backend() {
        lend(&mut site);
        site.settle();
        (site.protected, site.eks.now) = (vec![arn(ADMIN)], END);
        assert_stalled(&report(&site.settle(), "incident"), Reason::ProtectedPrincipal, "keeps its access");
        assert_eq!(site.ledger().next_expiry(), Some(at(END)));
        site.protected.clear();
        assert_eq!((report(&site.settle(), "incident").reason, site.access(ADMIN)), (Reason::Expired, None));
    }
}

#[test]
fn an_administrator_who_expires_does_not_stand_in_for_the_last_one() {
    for mut site in Site::in_each_backend() {
        let admin = named("ada", &["system:masters"]);
        apply(&mut site, "standing", &admin, json!({"arn": "arn:aws:iam::111122223333:role/other"}));
        apply(&mut site, "incident", &admin, json!({"expiresAt": at(END)}));
        site.settle();
        site.delete("standing");
        assert_stalled(site.settle().claim_result("standing").held.as_ref().unwrap(), Reason::DeletionHeld, "last");
    }
}

#[test]
fn the_standing_grant_comes_back_with_no_gap_through_a_crash_at_any_write() {
    for (fate, passes, writes) in
        FATES.iter().flat_map(|fate| (0..4).flat_map(move |passes| (0..WRITES).map(move |it| (fate, passes, it))))
    {
        for mut site in Site::in_each_backend().map(overlaid) {
            site.eks.now = END;
            for pass in 0..20 {
                if pass == passes {
                    site.crash_after(writes);
                    fate(&mut site);
                }
                site.pass();
                assert!(site.access(ADMIN).is_some());
            }
            assert_eq!((site.access(ADMIN), site.ledger().next_expiry()), (Some(person("viewer")), None));
        }
    }
}

#[test]
fn an_overlay_with_a_policy_leaves_no_entry_behind() {
    let mut site = Site::in_mode(Mode::Mixed);
    // No access entry can have this group.
    let standing = named("ada", &["system:monitoring"]);
    apply(&mut site, "standing", &standing, json!({}));
    let policy = json!({"policyARN": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSEditPolicy", "accessScope": {"type": "cluster"}});
    apply(&mut site, "incident", &raised(), json!({"expiresAt": at(END), "accessPolicies": [policy]}));
    site.settle();
    assert!(site.eks.spec(ADMIN).is_some());
    site.requests.clear();
    site.eks.now = END;
    site.settle();
    assert_eq!((site.access(ADMIN), site.eks.spec(ADMIN), site.ledger().next_expiry()), (Some(standing), None, None));
}

#[test]
fn the_standing_mapping_may_come_later_change_or_go_meanwhile() {
    for mut site in Site::in_each_backend() {
        lend(&mut site);
        site.settle();
        apply(&mut site, "standing", &person("viewer"), json!({}));
        assert_report(&report(&site.settle(), "standing"), State::Ready, Reason::Granted, "platform/incident until");
        apply(&mut site, "second", &person("other"), json!({}));
        assert_stalled(&site.settle().refusal("second"), Reason::MappingConflict, "platform/standing");
        site.orphan("second");
        apply(&mut site, "standing", &person("editor"), json!({}));
        site.settle();

        let mut without = site.clone();
        without.delete("standing");
        without.settle();
        assert_eq!((without.has("standing"), without.access(ADMIN)), (false, Some(raised())));
        for (mut site, expected) in [(site, Some(person("editor"))), (without, None)] {
            site.delete("incident");
            site.settle();
            assert_eq!((site.has("incident"), site.access(ADMIN)), (false, expected));
        }
    }
}

#[test]
fn an_overlay_cannot_make_itself_last_and_a_second_one_waits_its_turn() {
    for mut site in Site::in_each_backend().map(overlaid) {
        apply(&mut site, "next", &person("next"), json!({"expiresAt": at(2 * END)}));
        apply(&mut site, "incident", &raised(), json!({}));
        let plan = site.settle();
        assert_stalled(&plan.refusal("incident"), Reason::MappingConflict, "platform/standing");
        assert_stalled(&plan.refusal("next"), Reason::MappingConflict, "platform/incident");
        for (now, expected) in [(END, "next"), (2 * END, "viewer")] {
            site.eks.now = now;
            site.settle();
            assert_eq!(site.access(ADMIN), Some(person(expected)));
        }
    }
}

#[test]
fn the_last_administrators_mapping_is_held_under_an_overlay_too() {
    let (mut site, admin) = (Site::default(), named("ada", &["system:masters"]));
    apply(&mut site, "standing", &admin, json!({}));
    site.settle();
    apply(&mut site, "incident", &named("incident", &["system:masters"]), json!({"expiresAt": at(END)}));
    site.settle();
    site.delete("standing");
    for now in [END - 100, END] {
        site.eks.now = now;
        assert_stalled(site.settle().claim_result("standing").held.as_ref().unwrap(), Reason::DeletionHeld, "last");
    }
    assert_eq!(site.access(ADMIN), Some(admin));
}

#[test]
fn a_lost_ledger_does_not_save_a_grant_that_expired_meanwhile() {
    for mut site in Site::in_each_backend() {
        lend(&mut site);
        site.settle();
        site.request("incident").was_granted = true;
        (site.ledger, site.eks.now) = ([].into(), END);
        site.settle();
        assert_eq!(site.access(ADMIN), None);
    }
}

#[test]
fn each_grant_change_and_revocation_is_told_once() {
    for mut site in Site::in_each_backend() {
        let mut told = Vec::new();
        let edits: [Edit; 4] = [
            |site| apply(site, "standing", &person("viewer"), json!({})),
            lend,
            |site| site.eks.now = END,
            |site| site.delete("standing"),
        ];
        for edit in edits {
            edit(&mut site);
            for _ in 0..20 {
                told.extend(changes::between(&site.ledger(), &site.pass().ledger_after));
            }
        }
        let who: Vec<_> = told.iter().map(|it| (it.reason(), it.resource.as_ref().unwrap().name.as_str())).collect();
        let expected = [
            (Reason::AccessGranted, "standing"),
            (Reason::AccessChanged, "incident"),
            (Reason::AccessChanged, "incident"),
            (Reason::AccessRevoked, "standing"),
        ];
        assert_eq!(who, expected);
        assert_eq!(
            told[1].message(),
            "arn:aws:iam::111122223333:role/admin had \"viewer\" in groups [viewer], and now has \"incident\" in groups \
             [responders] until 2027-01-15T08:16:40Z, by IdentityMapping platform/incident"
        );
    }
}
