//! A revocation revokes, or says that it has not.

use drover_core::access::entries::EntrySpec;
use drover_core::access::{Claim, Plan, findings};
use drover_core::report::Report;
use drover_crds::{AccessBackend, Finding, Reason, Severity};
use serde_json::{Value, json};

use crate::support::eks::{policy, standard};
use crate::support::identities::{fargate, named, person};
use crate::support::site::{Answers, Edit, MODES, Mode, Site, codes, maps};
use crate::support::{ACCOUNT, arn, assert_stalled, at, iam, merged};

const ADMIN: &str = "role/admin";

/// The mapping `ada`, with these patches to it and to its cluster.
fn apply(site: &mut Site, patch: Value, cluster: Value) {
    site.resource("ada", merged(json!({"spec": person("ada")}), patch), cluster);
}

fn granted(mode: Mode) -> Site {
    let mut site = Site::in_mode(mode);
    apply(&mut site, json!({}), json!({}));
    site.settle();
    site
}

fn deleted(spec: &Value) -> Value {
    json!({"metadata": {"deletionTimestamp": at(1)}, "spec": spec})
}

fn disallowing() -> Value {
    json!({"spec": {"allowedNamespaces": ["other"]}})
}

fn remove_by_hand(site: &mut Site) {
    site.stranger_strips(ADMIN);
    site.eks.stranger_deletes(ADMIN);
}

fn remains(plan: &Plan) -> Option<&str> {
    plan.findings.iter().find(|finding| finding.code == "access-remains").map(|finding| finding.message.as_str())
}

#[test]
fn deleting_a_mapping_revokes_even_once_its_namespace_is_not_allowed() {
    for mode in MODES {
        let mut site = granted(mode);
        apply(&mut site, json!({}), disallowing());
        site.settle();
        assert_eq!(site.access(ADMIN), Some(person("ada")));
        apply(&mut site, deleted(&json!({})), disallowing());
        site.settle();
        assert_eq!((site.has("ada"), site.access(ADMIN)), (false, None), "{mode:?}");
    }
}

#[test]
fn a_mapping_in_a_namespace_that_is_not_allowed_revokes_nothing_but_its_own_grant() {
    let mut site = Site::default();
    site.stranger_appends(ADMIN, &person("ada"));
    apply(&mut site, deleted(&json!({"adopt": true})), disallowing());
    site.settle();
    assert_eq!((site.has("ada"), site.access(ADMIN)), (false, Some(person("ada"))));
}

#[test]
fn a_person_is_restored_under_suspend_but_not_once_the_mapping_is_deleted_or_not_allowed() {
    let suspended = || json!({"spec": {"suspend": true}});
    for mode in MODES {
        for (patch, cluster, is_restored) in [
            (suspended(), json!({}), true),
            (json!({}), suspended(), true),
            (json!({}), disallowing(), false),
            (deleted(&json!({"suspend": true})), json!({}), false),
            (deleted(&json!({})), suspended(), false),
        ] {
            let mut site = granted(mode);
            apply(&mut site, patch.clone(), cluster.clone());
            remove_by_hand(&mut site);
            site.settle();
            assert_eq!(site.access(ADMIN).is_some(), is_restored, "{mode:?} {patch} {cluster}");
        }
    }
}

#[test]
fn access_that_outlives_its_grant_has_a_finding_for_as_long_as_it_lasts() {
    let ways: [(Mode, Edit, &str); 5] = [
        (Mode::Mixed, |site| site.eks.stranger_puts(ADMIN, standard(person("ada"))), "an access entry"),
        (Mode::ConfigMap, |site| site.write("mapAccounts", &format!("- '{ACCOUNT}'")), "mapAccounts"),
        (Mode::ConfigMap, |site| site.protected = vec![arn(ADMIN)], "through aws-auth"),
        (Mode::Api, |site| site.protected = vec![arn(ADMIN)], "an access entry"),
        (
            Mode::Mixed,
            |site| site.eks.failure = Some(Report::waiting(Reason::AwsThrottled, "throttled")),
            "may still have",
        ),
    ];
    for (index, (mode, open, way)) in ways.into_iter().enumerate() {
        let mut site = granted(mode);
        open(&mut site);
        site.crash_after(0);
        site.delete("ada");
        let message = remains(&site.settle()).map(String::from).unwrap_or_default();
        assert!(message.contains(way) && message.contains(&iam(ADMIN)) && !site.has("ada"), "{index}: {message}");
        site.crash_after(0);
        site.eks.known.listing_failure.clone_from(&site.eks.failure);
        assert!((0..5).all(|_| remains(&site.pass()) == Some(&message)), "{index}: it outlasts a restart");

        remove_by_hand(&mut site);
        site.write("mapAccounts", "[]");
        site.eks.failure = None;
        assert_eq!((remains(&site.settle()), site.ledger().remnants.len()), (None, 0), "{index}");
    }
}

#[test]
fn a_mapping_that_vanishes_in_mid_edit_leaves_a_finding_until_it_is_applied_again() {
    for (mode, writes) in [(Mode::ConfigMap, 3), (Mode::Api, 4)] {
        let mut site = granted(mode);
        site.mapping("ada", maps(ADMIN, person("bo")));
        site.crash_after(writes);
        site.orphan("ada");
        site.look_again();
        site.settle();
        site.look_again();
        let plan = site.settle();
        assert!(site.access(ADMIN).is_some() && remains(&plan).is_some(), "{mode:?}: {:?}", plan.findings);

        site.mapping("ada", Claim { adopt: true, ..maps(ADMIN, person("bo")) });
        assert_eq!(remains(&site.settle()), None);
    }
}

#[test]
fn a_deletion_that_finds_the_ledger_lost_is_held_or_revokes() {
    for mode in MODES {
        let mut site = granted(mode);
        apply(&mut site, deleted(&json!({})), json!({}));
        site.ledger.clear();
        site.crash_after(0);
        assert_stalled(
            &site.settle().claim_result("ada").on_release().unwrap_err(),
            Reason::DeletionHeld,
            "a ledger that was lost",
        );

        site.ledger.clear();
        apply(&mut site, deleted(&json!({"adopt": true})), json!({}));
        site.settle();
        assert_eq!((site.has("ada"), site.access(ADMIN)), (false, None), "{mode:?}");
    }
}

#[test]
fn deleting_a_mapping_that_was_refused_takes_nothing_and_reports_nothing() {
    for mode in MODES {
        let mut site = Site::in_mode(mode);
        site.stranger_appends(ADMIN, &person("root"));
        site.eks.stranger_puts(ADMIN, standard(person("root")));
        apply(&mut site, deleted(&json!({})), json!({}));
        assert_eq!(remains(&site.settle()), None);
        assert_eq!((site.has("ada"), site.access(ADMIN)), (false, Some(person("root"))));
    }
}

#[test]
fn no_code_is_crowded_out_of_the_findings() {
    let finding =
        |severity, code: &str, number: usize| Finding { severity, code: code.into(), message: number.to_string() };
    let crowd = (0..99).map(|number| finding(Severity::Error, "entry-dropped", number));
    let shown = findings::foremost(crowd.chain([finding(Severity::Warning, "access-remains", 0)]).collect());
    assert_eq!((shown.len(), codes(&shown).pop()), (50, Some("access-remains")));
}

/// Ada is an administrator and in `ops`, beside another administrator.
fn with_two_admins(mode: Mode, backend: AccessBackend) -> Site {
    let mut site = Site::in_mode(mode);
    site.backend = backend;
    site.mapping("bo", maps("role/bo", named("bo", &["system:masters"])));
    apply(&mut site, json!({"spec": {"groups": ["system:masters", "ops"]}}), json!({}));
    site.settle();
    site
}

#[test]
fn what_a_refused_edit_takes_away_goes_and_nothing_that_it_adds_comes() {
    let policy = |name: &str| {
        let arn = format!("arn:aws:eks::aws:cluster-access-policy/AmazonEKS{name}Policy");
        json!([{"policyARN": arn, "accessScope": {"type": "cluster"}}])
    };
    let own_name = iam(ADMIN);
    for (mode, spec, left) in [
        (Mode::ConfigMap, json!({"groups": ["ops", "new"], "accessPolicies": policy("View")}), named("ada", &["ops"])),
        (
            Mode::ConfigMap,
            json!({"groups": [], "accessPolicies": policy("ClusterAdmin")}),
            named("ada", &["system:masters"]),
        ),
        (Mode::ConfigMap, json!({"username": "al", "groups": [], "accessPolicies": policy("View")}), named("al", &[])),
        (Mode::ConfigMap, json!({"nodeType": "Linux"}), named(&own_name, &[])),
        (Mode::Mixed, json!(fargate()), named(&own_name, &[])),
        (Mode::Api, json!({"groups": ["ops", "system:monitoring"]}), named("ada", &["ops"])),
        (Mode::Api, json!({"username": "eks:ada", "groups": ["ops"]}), named(&own_name, &["ops"])),
    ] {
        let mut site = with_two_admins(mode, AccessBackend::Auto);
        apply(&mut site, json!({"spec": spec}), json!({}));
        assert!(!site.settle().claim_result("ada").claims.values().any(Result::is_ok), "{spec}");
        assert_eq!(site.access(ADMIN), Some(left), "{spec}");
        assert!(site.eks.in_effect(ADMIN).is_none_or(|spec| spec.policies.is_empty()), "{spec}");
    }
}

#[test]
fn it_goes_too_when_it_is_eks_that_refuses_the_edit() {
    for (mode, backend) in [(Mode::Api, AccessBackend::Auto), (Mode::Mixed, AccessBackend::Both)] {
        let mut site = with_two_admins(mode, backend);
        let typo = policy("Veiw", &[]);
        site.eks.unknown_policy = typo.keys().next().cloned();
        site.mapping("ada", Claim { policies: typo, ..maps(ADMIN, named("al", &["ops"])) });
        for _ in 0..20 {
            site.pass();
        }
        assert_eq!(site.eks.in_effect(ADMIN), Some(standard(named("al", &["ops"]))));
        assert!(site.pass().answer("ada").is_err());
    }
}

#[test]
fn a_refused_edit_keeps_a_policy_only_where_both_scopes_have_it() {
    type Scope = &'static [&'static str];
    let scopes: [(Scope, Scope, Option<Scope>); 4] = [
        (&[], &["a"], Some(&["a"])),
        (&["a"], &[], Some(&["a"])),
        (&["a", "b"], &["b", "c"], Some(&["b"])),
        (&["a"], &["b"], None),
    ];
    for (old, new, left) in scopes {
        let mut site = Site::in_mode(Mode::Api);
        site.mapping("ada", Claim { policies: policy("Edit", old), ..maps(ADMIN, person("ada")) });
        site.settle();
        site.mapping("ada", Claim { policies: policy("Edit", new), ..maps(ADMIN, named("ada", &["ada", "system:x"])) });
        assert_stalled(&site.settle().refusal("ada"), Reason::NoEntryEquivalent, "system:x");
        let policies = left.map(|namespaces| policy("Edit", namespaces)).unwrap_or_default();
        assert_eq!(site.eks.in_effect(ADMIN), Some(EntrySpec { policies, ..standard(person("ada")) }));
    }
}
