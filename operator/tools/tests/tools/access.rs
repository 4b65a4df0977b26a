//! Who can sign in to a whole cluster.

use drover_core::access::AwsAuth;
use drover_core::access::entries::{AccessEntry, EntryObservation, EntrySpec, Existence};
use drover_core::access::overview::Overview;
use drover_tools::access::{Effect, preflight, rows};

use crate::support::eks::{linux_entry, standard};
use crate::support::identities::{key, linux, person};
use crate::support::site::{Site, codes, maps};
use crate::support::{ACCOUNT, at, iam};

/// In mixed mode, with a principal for each way in which the two backends can stand.
fn overview() -> Overview {
    let mut site = Site::default();
    site.mapping("mine", maps("role/mine", person("mine")));
    site.settle();
    for name in ["same", "other", "stale", "gone"] {
        site.stranger_appends(&format!("role/{name}"), &person(name));
    }
    site.stranger_appends("role/nodes", &linux());
    site.write("mapAccounts", "- '444455556666'");
    let observation = |name: &str, spec: Option<EntrySpec>, existence| {
        let role = format!("role/{name}");
        let entry = spec.map(|spec| AccessEntry { principal: iam(&role), spec, created: at(0) });
        (key(&role), EntryObservation { entry, existence })
    };
    let remade =
        Existence::Found { arn: crate::support::arn("role/stale"), id: "new".into(), created: at(9), trusts_ec2: true };
    let observations = [
        observation("same", Some(standard(person("same"))), Existence::Unknown),
        observation("other", Some(standard(person("root"))), Existence::Unknown),
        observation("nodes", Some(linux_entry()), Existence::Unknown),
        observation("stale", Some(standard(person("stale"))), remade),
        observation("gone", None, Existence::Missing),
    ];
    let (aws_auth, ledger, account) = (AwsAuth::read(&site.aws_auth), site.ledger(), ACCOUNT.into());
    Overview { aws_auth, reads_aws_auth: true, has_entries: true, observations: observations.into(), ledger, account }
}

#[test]
fn a_live_cluster_shows_who_is_shadowed_stale_or_gone() {
    let overview = overview();
    assert_eq!(codes(&overview.findings()), ["grant-shadowed", "entry-stale", "principal-missing"]);
    let rows = rows(&overview);
    let of = |name: &str| -> Vec<_> {
        let rows = rows.iter().filter(|row| row.principal == iam(name));
        rows.map(|row| (row.access.username.as_str(), row.shadowed_by.as_deref(), row.claimed_by.len())).collect()
    };
    assert_eq!(of("role/mine"), [("mine", None, 1)]);
    assert_eq!(of("role/other"), [("root", None, 0), ("other", Some("its access entry"), 0)]);
    assert_eq!(of("role/stale"), [("stale", None, 0), ("stale", Some("the deletion of its role or user"), 0)]);
}

#[test]
fn preflight_names_everyone_who_would_lose_or_change_access() {
    let losses = preflight(&overview());
    let losses: Vec<_> = losses.iter().map(|loss| (loss.principal.rsplit('/').next().unwrap(), loss.effect)).collect();
    let (out, changes) = (Effect::LosesAccess, Effect::ChangesAccess);
    assert_eq!(losses, [("mine", out), ("stale", out), ("444455556666", out), ("other", changes)]);
}
