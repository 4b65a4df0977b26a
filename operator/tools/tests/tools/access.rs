//! Who can sign in to a whole cluster.

use drover_core::access::AwsAuth;
use drover_core::access::entries::{AccessEntry, Existence, Sighting, Terms};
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
    let sighting = |name: &str, terms: Option<Terms>, existence| {
        let role = format!("role/{name}");
        let entry = terms.map(|terms| AccessEntry { principal: iam(&role), terms, created: at(0) });
        (key(&role), Sighting { entry, existence })
    };
    let remade =
        Existence::Found { arn: crate::support::arn("role/stale"), id: "new".into(), created: at(9), trusts_ec2: true };
    let sightings = [
        sighting("same", Some(standard(person("same"))), Existence::Unknown),
        sighting("other", Some(standard(person("root"))), Existence::Unknown),
        sighting("nodes", Some(linux_entry()), Existence::Unknown),
        sighting("stale", Some(standard(person("stale"))), remade),
        sighting("gone", None, Existence::Missing),
    ];
    let (aws_auth, ledger, account) = (AwsAuth::read(&site.aws_auth), site.ledger(), ACCOUNT.into());
    Overview { aws_auth, reads_aws_auth: true, has_entries: true, sightings: sightings.into(), ledger, account }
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
