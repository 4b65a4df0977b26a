//! A mapping takes away no earlier grant, and not the last administrator, unless it says so.

use drover_core::access::entries::EntrySpec;
use drover_core::access::{Claim, Consent, Identity, Plan};
use drover_core::report::Report;
use drover_crds::{AccessBackend, Reason, keys};
use serde_json::json;

use crate::support::eks::{DELAY, policy, standard};
use crate::support::identities::{key, named, person};
use crate::support::site::{Answers, BACKENDS, Edit, MODES, Mode, Site, maps, maps_account};
use crate::support::{arn, assert_stalled, assert_waiting, at};

const ADMIN: &str = "role/admin";
const ADOPT: &str = r#"kubectl patch identitymapping ada -n platform --type merge -p '{"spec":{"adopt":true}}'"#;
const ORPHAN: &str = r#"-n platform --type merge -p '{"spec":{"deletionPolicy":"Orphan"}}'"#;
const CONFIRM: &str = "kubectl annotate identitymapping ada -n platform --overwrite eks.drover.dev/confirm-delete=true";
const CONFIRM_LOSS: &str = "--overwrite eks.drover.dev/confirm-delete=arn:aws:iam::111122223333:role/admin`";

fn admin() -> Identity {
    named("ada", &["system:masters"])
}

fn admin_entry() -> EntrySpec {
    EntrySpec { policies: policy("ClusterAdmin", &[]), ..standard(named("ada", &[])) }
}

fn site_with((mode, backend): (Mode, AccessBackend)) -> Site {
    let mut site = Site::in_mode(mode);
    (site.backend, site.operator) = (backend, Some(arn("role/drover")));
    make_admin(&mut site, "role/drover");
    site
}

/// By hand, in whichever backend the cluster reads first.
fn make_admin(site: &mut Site, resource: &str) {
    match site.mode {
        Mode::ConfigMap => site.stranger_appends(resource, &admin()),
        Mode::Mixed | Mode::Api => site.eks.stranger_puts(resource, admin_entry()),
    }
}

fn is_admin(site: &Site, resource: &str) -> bool {
    site.access(resource) == Some(admin()) || site.eks.in_effect(resource) == Some(admin_entry())
}

fn with_one_admin(backend: (Mode, AccessBackend)) -> Site {
    let mut site = site_with(backend);
    site.mapping("ada", maps(ADMIN, admin()));
    site.settle();
    site
}

#[track_caller]
fn held(plan: &Plan) -> Report {
    plan.claim_result("ada").held.clone().expect("it is held")
}

#[test]
fn deleting_a_mapping_of_what_was_there_before_is_held_until_it_adopts() {
    for backend in BACKENDS {
        let mut site = site_with(backend);
        match backend {
            (Mode::Api, _) | (_, AccessBackend::Both) => site.eks.stranger_puts(ADMIN, standard(person("ada"))),
            _ => site.stranger_appends(ADMIN, &person("ada")),
        }
        site.mapping("ada", maps(ADMIN, person("ada")));
        assert_eq!(site.settle().answer("ada"), Ok(()));
        site.delete("ada");
        site.crash_after(0);
        let report = site.settle().claim_result("ada").on_release().unwrap_err();
        for way_on in [ADOPT, ORPHAN] {
            assert_stalled(&report, Reason::DeletionHeld, way_on);
        }
        assert_eq!(site.access(ADMIN), Some(person("ada")), "{backend:?}");

        site.request("ada").consent = Consent::EarlierGrant;
        site.settle();
        assert_eq!((site.has("ada"), site.access(ADMIN)), (false, None), "{backend:?}");
    }
}

#[test]
fn an_earlier_grant_stays_so_through_a_repair_a_new_arn_and_a_successor() {
    let changes: [(Edit, &str); 3] = [
        (
            |site| {
                site.stranger_strips(ADMIN);
                site.eks.stranger_deletes(ADMIN);
                site.settle();
                site.delete("ada");
            },
            ADOPT,
        ),
        (|site| _ = site.mapping("ada", maps("role/other", person("ada"))), CONFIRM_LOSS),
        (
            |site| {
                site.delete("ada");
                site.mapping("heir", maps(ADMIN, person("bo")));
            },
            ADOPT,
        ),
    ];
    for (mode, (change, way_on)) in
        [Mode::ConfigMap, Mode::Api].into_iter().flat_map(|mode| changes.map(|it| (mode, it)))
    {
        let mut site = Site::in_mode(mode);
        site.stranger_appends(ADMIN, &person("ada"));
        site.eks.stranger_puts(ADMIN, standard(person("ada")));
        site.mapping("ada", maps(ADMIN, person("ada")));
        site.settle();
        change(&mut site);
        assert_stalled(&held(&site.settle()), Reason::DeletionHeld, way_on);
        assert_eq!(site.access(ADMIN), Some(person("ada")));
    }
}

/// The mapping `ada` of a role that could already sign in as it asks.
fn over_earlier_access(mode: Mode, adopt: bool) -> Site {
    let mut site = Site::in_mode(mode);
    site.stranger_appends(ADMIN, &person("ada"));
    site.eks.stranger_puts(ADMIN, standard(person("ada")));
    point_at(&mut site, ADMIN, adopt);
    site.crash_after(0);
    site
}

fn point_at(site: &mut Site, role: &str, adopt: bool) -> Plan {
    let consent = if adopt { Consent::EarlierGrant } else { Consent::OwnGrant };
    site.mapping("ada", Claim { adopt, ..maps(role, person("ada")) }).consent = consent;
    site.settle()
}

#[test]
fn adopt_covers_a_former_principal_only_if_it_was_set_while_the_mapping_named_that() {
    for mode in [Mode::ConfigMap, Mode::Api] {
        let mut site = over_earlier_access(mode, true);
        point_at(&mut site, "role/other", true);
        assert_eq!(site.access(ADMIN), None, "{mode:?}");

        let mut site = over_earlier_access(mode, false);
        assert_stalled(&held(&point_at(&mut site, "role/other", true)), Reason::DeletionHeld, CONFIRM_LOSS);
        site.delete("ada");
        assert_stalled(&held(&site.settle()), Reason::DeletionHeld, CONFIRM_LOSS);
        // As when its spec is invalid, or its permission set has not been looked up.
        site.request("ada").last_claim = None;
        site.request("ada").confirmed_loss = Some(key("role/other"));
        assert_stalled(&held(&site.settle()), Reason::DeletionHeld, CONFIRM_LOSS);
        assert_eq!(site.access(ADMIN), Some(person("ada")), "{mode:?}");

        site.request("ada").confirmed_loss = Some(key(ADMIN));
        site.settle();
        assert_eq!(site.access(ADMIN), None, "{mode:?}");
    }
}

#[test]
fn under_an_overlay_it_is_the_standing_mappings_own_adoption_that_counts() {
    for was_adopted in [false, true] {
        let mut site = over_earlier_access(Mode::ConfigMap, was_adopted);
        let expires_at = Some(at(site.eks.now + 1000));
        let overlay = Claim { adopt: !was_adopted, expires_at, ..maps(ADMIN, person("on-call")) };
        site.mapping("on-call", overlay).expires_at = expires_at;
        site.settle();
        assert_eq!(site.access(ADMIN), Some(person("on-call")));
        let plan = point_at(&mut site, "role/other", true);
        assert_eq!(plan.claim_result("ada").held.is_some(), !was_adopted);
    }
}

#[test]
fn confirming_a_loss_by_name_does_not_give_up_the_last_administrator() {
    let mut site = with_one_admin(BACKENDS[0]);
    site.delete("ada");
    site.request("ada").confirmed_loss = Some(key(ADMIN));
    assert_stalled(&held(&site.settle()), Reason::DeletionHeld, "last administrator");
}

#[test]
fn an_edit_that_takes_from_an_earlier_grant_is_held_and_one_that_adds_is_not() {
    let earlier = named("ada", &["a", "b"]);
    let edits =
        [(named("ada", &["a", "b", "c"]), false), (named("ada", &["a"]), true), (named("bo", &["a", "b"]), true)];
    for (mode, (edited, is_held)) in
        [Mode::ConfigMap, Mode::Api].into_iter().flat_map(|mode| edits.clone().map(|it| (mode, it)))
    {
        let mut site = Site::in_mode(mode);
        site.stranger_appends(ADMIN, &earlier);
        site.eks.stranger_puts(ADMIN, standard(earlier.clone()));
        site.mapping("ada", maps(ADMIN, earlier.clone()));
        site.settle();
        site.mapping("ada", maps(ADMIN, edited.clone()));
        if is_held {
            assert_stalled(&held(&site.settle()), Reason::DeletionHeld, ADOPT);
            assert_eq!(site.access(ADMIN), Some(earlier.clone()));
            site.request("ada").consent = Consent::EarlierGrant;
        }
        site.settle();
        assert_eq!(site.access(ADMIN), Some(edited), "{mode:?}");
    }
}

#[test]
fn a_successor_that_iam_cannot_vouch_for_does_not_replace_the_last_administrator() {
    let mut site = with_one_admin(BACKENDS[0]);
    site.eks.hide("role/elsewhere");
    site.mapping("ada", maps("role/elsewhere", admin()));
    assert_stalled(&held(&site.settle()), Reason::DeletionHeld, "last administrator");
    assert!(is_admin(&site, ADMIN));
}

#[test]
fn a_held_deletion_ends_once_someone_removes_the_earlier_grant_by_hand() {
    let mut site = Site::default();
    site.write("mapAccounts", "- 444455556666\n");
    site.mapping("ada", maps_account("444455556666"));
    site.settle();
    site.delete("ada");
    assert_stalled(&held(&site.settle()), Reason::DeletionHeld, "444455556666 had its access before");
    site.write("mapAccounts", "[]");
    site.settle();
    assert!(!site.has("ada") && site.items().is_empty());
}

#[test]
fn consent_comes_from_adopt_or_from_the_annotation_on_the_mapping_or_its_cluster() {
    let confirmed = json!({"metadata": {"annotations": {keys::CONFIRM_DELETE: "true"}}});
    for (mapping, cluster, consent) in [
        (json!({}), json!({}), Consent::OwnGrant),
        (json!({"spec": {"adopt": true}}), json!({}), Consent::EarlierGrant),
        (confirmed.clone(), json!({}), Consent::Anything),
        (json!({}), confirmed, Consent::Anything),
    ] {
        let mut site = Site::default();
        site.resource("ada", mapping, cluster);
        assert_eq!(site.request("ada").consent, consent);
    }
}

#[test]
fn the_last_administrator_is_neither_revoked_nor_demoted_until_that_is_confirmed() {
    let losses: [Edit; 5] = [
        |site| site.delete("ada"),
        |site| _ = site.mapping("ada", maps(ADMIN, person("ada"))),
        |site| {
            site.mapping("ada", Claim { policies: policy("ClusterAdmin", &["dev"]), ..maps(ADMIN, named("ada", &[])) });
        },
        |site| {
            site.eks.delete("role/typo");
            site.mapping("ada", maps("role/typo", admin()));
        },
        |site| {
            site.delete("ada");
            site.mapping("heir", maps(ADMIN, person("bo")));
        },
    ];
    for (backend, lose) in BACKENDS.into_iter().flat_map(|backend| losses.map(|lose| (backend, lose))) {
        let mut site = with_one_admin(backend);
        site.request("ada").consent = Consent::EarlierGrant;
        lose(&mut site);
        site.crash_after(0);
        assert_stalled(&held(&site.settle()), Reason::DeletionHeld, "confirm-delete=true");
        assert!(is_admin(&site, ADMIN), "{backend:?}");

        site.requests.iter_mut().for_each(|request| request.consent = Consent::Anything);
        site.settle();
        assert!(!is_admin(&site, ADMIN), "{backend:?}");
    }
}

#[test]
fn it_gives_both_commands_and_goes_on_by_itself_once_there_is_another() {
    let others: [Edit; 2] =
        [|site| make_admin(site, "user/zoe"), |site| _ = site.mapping("zoe", maps("user/zoe", admin()))];
    for (backend, add_another) in BACKENDS.into_iter().flat_map(|backend| others.map(|add| (backend, add))) {
        let mut site = with_one_admin(backend);
        for number in 0..20 {
            site.eks.stranger_puts(&format!("role/viewer-{number}"), standard(person("viewer")));
        }
        site.delete("ada");
        site.settle();
        for way_on in [CONFIRM, ORPHAN] {
            assert_stalled(&held(&site.settle()), Reason::DeletionHeld, way_on);
        }
        add_another(&mut site);
        site.eks.now += DELAY;
        for _ in 0..30 {
            site.pass();
            assert!(is_admin(&site, ADMIN) || is_admin(&site, "user/zoe"), "{backend:?}");
        }
        assert_eq!((site.has("ada"), site.access(ADMIN)), (false, None), "{backend:?}");
    }
}

#[test]
fn nobody_counts_as_another_who_could_not_administer_the_cluster_afterwards() {
    let impostors: [(Mode, Edit); 6] = [
        (Mode::ConfigMap, |site| {
            site.stranger_appends("role/gone", &admin());
            site.eks.delete("role/gone");
        }),
        (Mode::ConfigMap, |site| site.stranger_appends("role/with/path", &admin())),
        (Mode::ConfigMap, |site| {
            site.mapping("bo", maps("role/bo", admin()));
            site.settle();
            site.delete("bo");
        }),
        (Mode::Mixed, |site| {
            site.stranger_appends("role/bo", &admin());
            site.eks.stranger_puts("role/bo", standard(person("bo")));
        }),
        (Mode::Api, |site| site.stranger_appends("role/bo", &admin())),
        (Mode::Api, |site| {
            site.eks.stranger_puts("role/bo", admin_entry());
            site.eks.delete("role/bo");
        }),
    ];
    for (index, (mode, add)) in impostors.into_iter().enumerate() {
        let mut site = with_one_admin((mode, AccessBackend::Auto));
        add(&mut site);
        site.pass();
        site.delete("ada");
        assert_stalled(&held(&site.settle()), Reason::DeletionHeld, "last administrator");
        assert!(is_admin(&site, ADMIN), "{index}");
    }
}

#[test]
fn adopting_does_not_demote_someone_elses_last_administrator() {
    for backend in [BACKENDS[0], BACKENDS[2], BACKENDS[4]] {
        let mut site = site_with(backend);
        make_admin(&mut site, ADMIN);
        site.resource("ada", json!({"spec": {"username": "ada", "groups": ["ada"], "adopt": true}}), json!({}));
        let holds: Vec<_> = (0..10).filter_map(|_| site.pass().claim_result("ada").held.clone()).collect();
        assert_stalled(holds.last().unwrap(), Reason::DeletionHeld, CONFIRM);
        assert!(is_admin(&site, ADMIN) && !site.ledger().grants.contains_key(&key(ADMIN)));

        make_admin(&mut site, "role/bo");
        site.settle();
        assert_eq!((site.settle().answer("ada"), is_admin(&site, ADMIN)), (Ok(()), false));
    }
}

#[test]
fn while_eks_cannot_say_who_else_there_is_the_administrator_stays() {
    let mut site = with_one_admin(BACKENDS[1]);
    make_admin(&mut site, "role/bo");
    site.eks.failure = Some(Report::waiting(Reason::AwsThrottled, "throttled"));
    site.crash_after(0);
    site.delete("ada");
    assert_waiting(&held(&site.settle()), Reason::ReleasingAccess, CONFIRM);
    site.eks.failure = None;
    site.settle();
    assert!(!site.has("ada"));
}

#[test]
fn an_ordinary_deletion_is_not_held_though_no_administrator_can_be_seen() {
    for mode in MODES {
        let mut site = Site::in_mode(mode);
        site.resource("ada", json!({}), json!({}));
        site.settle();
        site.resource("ada", json!({"metadata": {"deletionTimestamp": at(1)}}), json!({}));
        assert!((0..20).all(|_| !site.has("ada") || site.pass().claim_result("ada").held.is_none()));
        assert_eq!((site.has("ada"), site.access(ADMIN)), (false, None));
    }
}
