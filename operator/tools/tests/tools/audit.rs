//! What is found in a file with an aws-auth.

use std::fs;

use drover_core::access::audit;
use drover_tools::audit::{Manifest, mappings};
use drover_tools::document::Source;
use serde_json::{Value, json};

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
        manifest.aws_auth.as_ref().map(|it| (mappings(it), audit::accounts(it))).unwrap_or_default();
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
fn a_config_map_of_another_name_or_api_is_named_as_such() {
    let (_, elsewhere) = read(b"kind: ConfigMap\nmetadata: {name: aws-auth, namespace: default}\n");
    assert_eq!(elsewhere.findings()[0].code.as_str(), "wrong-name");
    let (_, other_api) = read(b"apiVersion: apps/v1\nkind: ConfigMap\nmetadata: {name: aws-auth}\n");
    assert!(other_api.findings()[0].message.contains("its apiVersion is not v1"));
}

/// The code, the line and the message of each finding in the file with typographic quotes, after an edit.
fn in_pasted_file(from: &str, to: &str) -> Vec<(&'static str, usize, String)> {
    let text = fs::read_to_string(format!("{CASES}/../audit/pasted.yaml")).unwrap().replace(from, to);
    let (source, manifest) = read(text.as_bytes());
    let findings = manifest.findings().into_iter().filter(|it| it.code != audit::Code::NoNodeMapping);
    findings.map(|it| (it.code.as_str(), manifest.span_of(&source, &it.place).line, it.message)).collect()
}

#[test]
fn a_pasted_character_is_named_with_its_own_line() {
    let quoted = "“system:masters”";
    for (to, words) in [
        (quoted, "mapRoles[1] has typographic quotes"),
        ("‘viewers’", "mapRoles[1] has typographic quotes"),
        ("viewers\u{200b}", "a character of no width"),
        ("viewers\u{a0}", "a no-break space"),
    ] {
        let found = in_pasted_file(quoted, to);
        assert!(matches!(&found[..], [("pasted-character", 12, message)] if message.contains(words)), "{found:?}");
    }
    for meant in ["l’équipe", "team\u{a0}a", "viewers # the “usual”\u{a0}ones"] {
        assert_eq!(in_pasted_file(quoted, meant), [], "{meant}");
    }
}

#[test]
fn a_section_that_a_no_break_space_breaks_is_blamed_on_that_line() {
    let found = in_pasted_file("username: admin", "username:\u{a0}admin");
    let places: Vec<_> = found.iter().map(|(code, line, _)| (*code, *line)).collect();
    assert_eq!(places, [("section-unparsable", 10), ("pasted-character", 12)]);
    assert!(found[0].2.contains("that line has a no-break space"), "{found:?}");
}
