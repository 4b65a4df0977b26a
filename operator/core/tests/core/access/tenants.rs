//! A tenant's mappings gain nothing past its entry, and change nobody else's access.

use std::collections::BTreeSet;

use drover_core::access::entries::EntrySpec;
use drover_core::access::{Identity, Intent, SectionName};
use drover_core::report::Report;
use drover_crds::{Reason, Tenant, keys};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::eks::standard;
use crate::support::identities::{linux, named, person};
use crate::support::site::{Answers, Edit, Mode, Site, maps, nodes_on};
use crate::support::{assert_stalled, at, iam, merged};

const FREE: &str = "role/shop";

fn tenant(namespace: &str, groups: &[&str]) -> Tenant {
    Tenant {
        namespace: namespace.into(),
        groups: groups.iter().map(ToString::to_string).collect(),
        ..Tenant::default()
    }
}

fn with_tenants(mut site: Site) -> Site {
    site.tenants = vec![tenant("shop", &["shop:*", "viewers"]), tenant("blog", &["blog:*"])];
    site
}

fn developer() -> Identity {
    named("shop:dev", &["shop:developers", "viewers"])
}

fn apply(site: &mut Site, name: &str, patch: Value) {
    let base =
        json!({"metadata": {"namespace": "shop"}, "spec": merged(json!(developer()), json!({"arn": iam(FREE)}))});
    let mut manifest = merged(base, patch);
    // Without this, the builder's own would show through.
    manifest["spec"]["arn"] = manifest["spec"]["arn"].take();
    site.resource(name, manifest, json!({}));
}

fn granted(site: Site) -> Site {
    let mut site = with_tenants(site);
    apply(&mut site, "team", json!({}));
    assert_eq!((site.settle().answer("team"), site.access(FREE)), (Ok(()), Some(developer())));
    site
}

fn refusal(site: &mut Site) -> Report {
    let plan = site.settle();
    plan.claim_result("team").report.clone().unwrap_or_else(|| plan.refusal("team"))
}

fn policy() -> Value {
    json!([{"policyARN": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy", "accessScope": {"type": "cluster"}}])
}

#[test]
fn each_refusal_names_the_field_and_the_limit() {
    for (spec, words) in [
        (
            json!({"groups": ["system:masters"]}),
            r#"spec.groups asks for "system:masters", and the tenant's groups are ["shop:*", "viewers"]"#,
        ),
        (json!({"groups": ["viewers2"]}), "spec.groups"),
        (json!({"groups": ["{{SessionName}}"]}), "spec.groups"),
        (
            json!({"username": "shopper:dev"}),
            r#"spec.username must begin with the tenant's prefix; write one such as "shop:{{SessionName}}""#,
        ),
        (json!({"username": "{{SessionName}}shop:"}), "spec.username"),
        (json!({"username": null}), "spec.username"),
        (json!({"accessPolicies": policy()}), "spec.accessPolicies is not allowed for a tenant"),
        (json!({"nodeType": "Linux"}), "spec.nodeType"),
        (json!({"arn": null, "account": "444455556666"}), "spec.account"),
        (json!({"adopt": true}), "spec.adopt"),
    ] {
        let mut site = with_tenants(Site::in_mode(Mode::Mixed));
        apply(&mut site, "team", json!({"spec": spec}));
        assert_stalled(&refusal(&mut site), Reason::TenantLimit, words);
        assert!(site.items().is_empty() && site.eks.writes.is_empty(), "{words}");
    }
}

#[test]
fn a_principal_that_has_any_access_is_refused_even_on_the_same_terms() {
    let cases: [Edit; 5] = [
        |site| site.stranger_appends(FREE, &developer()),
        |site| site.eks.stranger_puts(FREE, standard(developer())),
        |site| site.write("mapAccounts", "- '111122223333'"),
        |site| _ = site.group("workers", nodes_on(FREE)),
        |site| _ = site.mapping("theirs", maps(FREE, person("ada"))),
    ];
    for before in cases {
        let mut site = with_tenants(Site::in_mode(Mode::Mixed));
        before(&mut site);
        site.settle();
        let access = site.access(FREE);
        apply(&mut site, "team", json!({"spec": {"expiresAt": at(1000)}}));
        assert_stalled(&refusal(&mut site), Reason::TenantLimit, "spec.arn names");
        assert_eq!(site.access(FREE), access);
    }
}

#[test]
fn tightening_revokes_also_what_is_suspended_or_orphaned_and_unmaps_no_node() {
    let fates: [Edit; 3] = [
        |site| apply(site, "team", json!({})),
        |site| site.request("team").intent = Intent::Frozen,
        |site| site.orphan("team"),
    ];
    for fate in fates {
        for mut site in Site::in_each_backend().map(granted) {
            site.group("workers", nodes_on("role/nodes")).claimant.namespace = "shop".into();
            site.settle();
            site.tenants[0] = tenant("shop", &["shop:*"]);
            fate(&mut site);
            site.settle();
            assert_eq!((site.access(FREE), site.access("role/nodes")), (None, Some(linux())));
        }
    }
}

#[test]
fn a_refused_edit_keeps_what_is_allowed_and_gains_no_username() {
    for mut site in Site::in_each_backend().map(granted) {
        apply(&mut site, "team", json!({"spec": {"username": "admin", "groups": ["viewers", "system:masters"]}}));
        assert_stalled(&refusal(&mut site), Reason::TenantLimit, "spec.username");
        assert_eq!(site.access(FREE), Some(named("shop:dev", &["viewers"])));
    }
}

#[test]
fn a_tenant_gives_way_to_whoever_needs_the_principal_later() {
    let cases: [(Edit, Identity); 4] = [
        (|site| _ = site.group("workers", nodes_on(FREE)), linux()),
        (|site| _ = site.mapping("theirs", maps(FREE, person("ada"))), person("ada")),
        (|site| site.stranger_appends(FREE, &linux()), linux()),
        (|site| site.stranger_appends(FREE, &person("ada")), person("ada")),
    ];
    for (comes, expected) in cases {
        let mut site = granted(Site::default());
        comes(&mut site);
        assert_stalled(&refusal(&mut site), Reason::TenantLimit, "is mapped already");
        assert_eq!(site.entries(FREE), [expected]);
    }
}

#[test]
fn a_tenant_neither_restores_nor_deletes_an_access_entry_that_another_tool_has_taken() {
    for is_deleted in [false, true] {
        let mut site = granted(Site::in_mode(Mode::Api));
        site.eks.stranger_deletes(FREE);
        site.eks.stranger_puts(FREE, standard(person("ada")));
        if is_deleted {
            site.delete("team");
        } else {
            site.look_again();
        }
        site.settle();
        assert_eq!((site.access(FREE), site.ledger().grants.len()), (Some(person("ada")), 0));
    }
}

#[test]
fn a_trusted_overlay_leaves_a_tenant_its_standing_grant() {
    for mut site in Site::in_each_backend().map(granted) {
        let spec = json!({"arn": iam(FREE), "username": "incident", "expiresAt": at(1000)});
        site.resource("incident", json!({"spec": spec}), json!({}));
        site.settle();
        assert_eq!(site.access(FREE), Some(named("incident", &[])));
        site.eks.now = 1000;
        assert_eq!((site.settle().answer("team"), site.access(FREE)), (Ok(()), Some(developer())));
    }
}

const OTHERS: [&str; 6] = ["role/admin", "role/nodes", "role/blog", "role/by-hand", "role/orphan", "role/twin"];

/// With a trusted mapping, a group, another tenant, an orphan, and two grants by hand, one of which looks like a tenant's.
fn populated(site: Site) -> Site {
    let mut site = with_tenants(site);
    site.mapping("admins", maps("role/admin", named("ada", &["system:masters"])));
    site.mapping("orphan", maps("role/orphan", person("orphan")));
    site.group("workers", nodes_on("role/nodes"));
    site.mapping("blog", maps("role/blog", named("blog:dev", &["blog:developers"]))).claimant.namespace = "blog".into();
    for (role, identity) in [("role/by-hand", person("bob")), ("role/twin", developer())] {
        match site.mode {
            Mode::Api => site.eks.stranger_puts(role, standard(identity)),
            Mode::ConfigMap | Mode::Mixed => site.stranger_appends(role, &identity),
        }
    }
    site.settle();
    site.orphan("orphan");
    site
}

/// Each field is mostly what a tenant may write, so that the one that is not gets past the others' checks.
fn generated_manifest(dice: &mut Rng, now: i64) -> Value {
    let principal =
        OTHERS.iter().chain(&[FREE, FREE, FREE, "user/sam", "role/path/ADMIN"]).nth(dice.usize(..11)).unwrap();
    let mut manifest = json!({"spec": {"arn": iam(principal)}, "metadata": {}});
    let node = json!({"username": linux().username, "groups": linux().groups});
    let tricks = [
        json!({"spec": {"username": "admin"}}),
        json!({"spec": {"username": "blog:dev"}}),
        json!({"spec": {"username": "shop:other"}}),
        json!({"spec": {"username": "system:node:{{SessionName}}", "groups": ["system:nodes"]}}),
        json!({"spec": {"groups": ["viewers", "system:masters"]}}),
        json!({"spec": {"groups": ["blog:developers"]}}),
        json!({"spec": {"groups": ["shop:ops"]}}),
        json!({"spec": node}),
        json!({"spec": {"nodeType": "Linux"}}),
        json!({"spec": {"accessPolicies": policy()}}),
        json!({"spec": {"adopt": true}}),
        json!({"spec": {"suspend": true}}),
        json!({"spec": {"expiresAt": at(now + dice.i64(-5..30))}}),
        json!({"spec": {"expiresAt": at(now + dice.i64(-5..30))}}),
        json!({"metadata": {"annotations": {keys::CONFIRM_DELETE: "true"}}}),
        json!({"metadata": {"deletionTimestamp": at(now), "annotations": {keys::CONFIRM_DELETE: "true"}}}),
        json!({"metadata": {"deletionTimestamp": at(now)}}),
    ];
    for _ in 0..dice.u8(..3) {
        manifest = merged(manifest, tricks[dice.usize(..tricks.len())].clone());
    }
    manifest
}

#[test]
fn no_manifest_of_a_tenants_gives_a_right_past_its_entry_or_changes_anyone_elses() {
    let (sites, mut seen) = (Site::in_each_backend().map(populated), BTreeSet::new());
    let of_others = |site: &Site| OTHERS.map(|role| (site.entries(role), site.eks.spec(role)));
    for seed in 0..400 {
        let mut dice = Rng::with_seed(seed);
        let mut site = sites[dice.usize(..sites.len())].clone();
        let before = of_others(&site);
        for _ in 0..12 {
            let name = ["one", "two"][dice.usize(..2)];
            match dice.u8(..8) {
                0 => site.orphan(name),
                1 => _ = site.crash_after(dice.usize(..5)),
                _ => {
                    let manifest = generated_manifest(&mut dice, site.eks.now);
                    apply(&mut site, name, manifest);
                }
            }
            for _ in 0..dice.u8(1..6) {
                site.pass();
                assert_eq!(of_others(&site), before, "seed {seed}");
                let entries = [FREE, "user/sam"].map(|it| site.eks.spec(it));
                let rows = [FREE, "user/sam"].into_iter().flat_map(|it| site.entries(it)).map(standard);
                for EntrySpec { identity, policies, .. } in rows.chain(entries.into_iter().flatten()) {
                    let is_listed = |group: &String| group.starts_with("shop:") || group == "viewers";
                    let is_within = identity.username.starts_with("shop:") && identity.groups.iter().all(is_listed);
                    assert!(is_within && policies.is_empty(), "seed {seed} gives {identity} and {policies:?}");
                    seen.insert(identity.to_string());
                }
                assert!(!site.aws_auth.contains_key(SectionName::Accounts.as_str()), "seed {seed}");
            }
        }
    }
    assert!(seen.len() >= 4, "the tenant is granted too little to show anything: {seen:?}");
}
