//! What is found in an aws-auth, and in a whole cluster.

use std::fs;

use drover_core::access::audit::{self, Manifest};
use drover_core::access::entries::{AccessEntry, Existence, Sighting, Terms};
use drover_core::access::overview::{Effect, Overview};
use drover_core::access::{AwsAuth, Data};
use drover_core::document::Source;
use serde_json::{Value, json};

use super::eks::{linux_entry, standard};
use super::site::{Site, codes, key, linux, maps, person};
use crate::support::{ACCOUNT, at, iam};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/data/aws-auth");

fn read(bytes: &[u8]) -> (Source, Manifest) {
    let source = Source::decode("aws-auth.yaml", bytes).unwrap();
    let manifest = Manifest::find(&source).unwrap().unwrap();
    (source, manifest)
}

fn sorted(items: impl Iterator<Item = Value>) -> Vec<String> {
    let mut texts: Vec<_> = items.map(|item| item.to_string()).collect();
    texts.sort();
    texts
}

/// The mappings, the accounts and the findings.
fn outcome(bytes: &[u8]) -> [Vec<String>; 3] {
    let (_, manifest) = read(bytes);
    let (mappings, accounts) =
        manifest.aws_auth.as_ref().map(|it| (audit::mappings(it), audit::accounts(it))).unwrap_or_default();
    [
        sorted(mappings.iter().map(|it| json!([it.arn, it.username, it.groups]))),
        accounts,
        sorted(manifest.findings().iter().map(|it| json!([it.code.as_str(), it.severity, it.location()]))),
    ]
}

/// The file as Windows, editors and kubectl save it.
fn variants(text: &str) -> Vec<Vec<u8>> {
    let unix = text.replace("\r\n", "\n");
    let windows = format!("\u{feff}{}", unix.replace('\n', "\r\n"));
    let json = Source::decode("", unix.as_bytes()).unwrap().documents().unwrap()[0].to_json();
    vec![
        text.into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into(),
        unix.trim_end().into(),
        format!("---\nkind: Namespace\n---\n{unix}---\n").into(),
        json!({"kind": "List", "items": [json]}).to_string().into(),
    ]
}

#[test]
fn every_recorded_config_map_has_its_mappings_and_findings_however_it_is_saved() {
    let expected: Value = serde_json::from_slice(&fs::read(format!("{CASES}/expected.json")).unwrap()).unwrap();
    for (file, expected) in expected["files"].as_object().unwrap() {
        let mappings = expected["mapping"].as_object().unwrap().iter().filter(|(_, it)| it["can_match"] == true);
        let problems = expected["problems"].as_array().unwrap().iter();
        let expected = [
            sorted(mappings.map(|(arn, it)| json!([arn, it["username"], it["groups"]]))),
            serde_json::from_value(expected["accounts"].clone()).unwrap(),
            sorted(problems.map(|it| json!([it["code"], it["severity"], it["where"]]))),
        ];
        for (number, bytes) in variants(&fs::read_to_string(format!("{CASES}/{file}")).unwrap()).iter().enumerate() {
            assert_eq!(outcome(bytes), expected, "{file}, variant {number}");
        }
    }
}

#[test]
fn a_finding_points_at_its_line_of_the_file() {
    for (file, number, text) in [
        ("11-tabs.yaml", 14, "\tusername: stilt-admin"),
        ("10-missing-block-bar.yaml", 7, "mapRoles:"),
        ("06-comments-crlf.yaml", 21, "- rolearn: arn:aws:iam::111122223333:role/dunlin-admin"),
    ] {
        let (source, manifest) = read(&fs::read(format!("{CASES}/{file}")).unwrap());
        let span = manifest.span_of(&source, &manifest.findings()[0].place);
        assert_eq!((span.line, &source.text()[span.start..span.end]), (number, text), "{file}");
    }
}

#[test]
fn other_common_mistakes_are_named() {
    let role = |rest: &str| format!("- {{rolearn: '{}', {rest}}}", iam("role/a"));
    for (section, text, code) in [
        ("mapRoles", role("username: a, groups: admins"), "wrong-type"),
        ("mapRoles", role("username: a, group: [admins]"), "unknown-field"),
        ("mapRoles", role("username: a, groups: ['system:master']"), "suspect-group"),
        ("mapRoles", role("username: a, groups: ['a,b']"), "suspect-group"),
        ("mapRoles", role("username: 'system:node:{{EC2PrivateDNSName}}'"), "suspect-group"),
        ("mapRoles", role("username: a").replace("role/a", "role/*"), "arn-never-matches"),
        ("mapRoles", role("username: a").replace(":aws:", ":aws-gov:"), "arn-never-matches"),
        ("mapAccounts", "- 1111-2222-3333".into(), "arn-never-matches"),
    ] {
        let found = audit::findings(&AwsAuth::read(&Data::from([(section.into(), text.clone())])));
        assert_eq!(found.iter().map(|it| it.code.as_str()).collect::<Vec<_>>(), [code, "no-node-mapping"], "{text}");
    }
    let (_, elsewhere) = read(b"kind: ConfigMap\nmetadata: {name: aws-auth, namespace: default}\n");
    assert_eq!(elsewhere.findings()[0].code.as_str(), "wrong-name");
    let (_, other_api) = read(b"apiVersion: apps/v1\nkind: ConfigMap\nmetadata: {name: aws-auth}\n");
    assert!(other_api.findings()[0].message.contains("its apiVersion is not v1"));
}

#[test]
fn what_is_left_open_at_the_end_of_a_section_is_reported_within_it() {
    let aws_auth = AwsAuth::read(&Data::from([("mapRoles".into(), "- username: a\n  groups: [a\n".into())]));
    assert!(matches!(aws_auth.sections()[0].health(), drover_core::access::Health::Broken { line: 2, .. }));
}

#[test]
fn the_operator_reports_what_the_audit_finds() {
    let mut site = Site::default();
    site.stranger_appends("role/eks/pathed", &person("ada"));
    assert_eq!(codes(&site.settle().findings), ["role-path", "no-node-mapping"]);
}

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
    let rows = overview.rows();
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
    let losses = overview().preflight();
    let losses: Vec<_> = losses.iter().map(|loss| (loss.principal.rsplit('/').next().unwrap(), loss.effect)).collect();
    let (out, changes) = (Effect::LosesAccess, Effect::ChangesAccess);
    assert_eq!(losses, [("mine", out), ("stale", out), ("444455556666", out), ("other", changes)]);
}
