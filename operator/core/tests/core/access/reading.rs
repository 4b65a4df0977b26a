//! aws-auth is read as the authenticator reads it.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use drover_core::access::{AwsAuth, Data, Entry, Health, Key, Section, SectionName};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::seeded;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/data/aws-auth");

fn roles(text: &str) -> Section {
    Section::read(SectionName::Roles, Some(text))
}

fn answer(entry: &Entry) -> Value {
    json!({"username": entry.identity.username, "groups": entry.identity.groups})
}

/// A section's fate, in the words of expected.json.
fn fate(section: &Section) -> &'static str {
    // The authenticator stores an `sso` entry without complaint, and then never matches it.
    let stored = section.entries().count() + section.values().filter(|value| value.get("sso").is_some()).count();
    match section.health() {
        Health::Absent => "absent",
        Health::Empty => "skipped",
        Health::Broken { .. } => "lost",
        Health::Parsed if stored < section.values().count() => "partial",
        Health::Parsed => "ok",
        Health::PastLimit(why) => why,
    }
}

#[test]
fn every_recorded_config_map_reads_as_it_did_for_the_authenticator() {
    let expected: Value = serde_json::from_slice(&fs::read(format!("{CASES}/expected.json")).unwrap()).unwrap();
    let files = expected["files"].as_object().unwrap();
    assert_eq!(files.len() + 1, fs::read_dir(CASES).unwrap().count(), "each file has an expectation");

    for (file, expected) in files {
        let manifest: Value = serde_saphyr::from_str(&fs::read_to_string(format!("{CASES}/{file}")).unwrap()).unwrap();
        let data = serde_json::from_value::<Data>(manifest["data"].clone());
        assert_eq!(data.is_ok(), expected["manifest_valid"], "{file}");
        let Ok(data) = data else { continue };
        let aws_auth = AwsAuth::read(&data);

        for section in aws_auth.sections() {
            assert_eq!(fate(section), expected["sections"][section.name().as_str()], "{file}: {}", section.name());
        }
        let accounts: Vec<_> = aws_auth.accounts.entries().map(|entry| &entry.principal).collect();
        assert_eq!(json!(accounts), expected["accounts"], "{file}");

        let mapping = expected["mapping"].as_object().unwrap();
        let stored = aws_auth.roles.entries().chain(aws_auth.users.entries());
        let stored: BTreeSet<_> = stored.map(|entry| Key::of(&entry.principal).to_string()).collect();
        assert_eq!(stored, mapping.keys().cloned().collect(), "{file}");
        for (arn, mapped) in mapping {
            let only = json!([{"username": mapped["username"], "groups": mapped["groups"]}]);
            let answers: Value = aws_auth.answers(&Key::of(arn)).into_iter().map(answer).collect();
            assert_eq!(&answers, mapped.get("one_of").unwrap_or(&only), "{file}: {arn}");
            let is_from_roles = aws_auth.roles.entries_of(&Key::of(arn)).next().is_some();
            assert_eq!(is_from_roles, mapped["from"] == "mapRoles", "{file}: {arn}");
        }
    }
}

#[test]
fn a_username_that_yaml_1_1_takes_for_another_type_is_left_empty() {
    let username = |text: &str| {
        roles(&format!("- rolearn: r\n  username: {text}\n")).entries().next().unwrap().identity.username.clone()
    };
    for text in "y No ON off true ~ null 12 -12 +12 012 08 0x1F 0b11 0o17 1_000 1.5 .5 1e3 [a]".split(' ') {
        assert_eq!(username(text), "", "{text}");
    }
    for text in "yES nul 0x 1.2.3 12:30 2001-01-01 -inf +nan 1e999 a#b a:b =".split(' ') {
        assert_eq!(username(text), text);
    }
    for (text, meaning) in [("'no'", "no"), ("\"12\"", "12"), ("!!str on", "on"), ("!!int '1'", ""), ("a # b", "a")] {
        assert_eq!(username(text), meaning, "{text}");
    }
}

#[test]
fn every_way_of_writing_a_list_gives_the_same_entry() {
    for text in [
        "- rolearn: r\n  username: u\n  groups:\n  - g\n",
        "    - rolearn: r\n      username: u\n      groups: [g]",
        "- rolearn: r\r\n  username: u\r\n  groups:\r\n    - g\r\n",
        "---\n-\n  rolearn: r\n  username: u\n  groups: [g]\n...\n",
        "- {rolearn: r, username: u, groups: [g]}\n---\n- {rolearn: second document}\n",
        "\u{feff}- {rolearn: r, username: u, groups: [g]}\n",
        r#"[{"rolearn":"r","username":"\u0075","groups":["g"]}]"#,
        "- {RoleARN: r, userName: u, GROUPS: [g], note: ignored}\n",
        "- {rolearn: r, username: first, username: u, groups: [g]}\n",
        "- {rolearn: r, username: u, Username: sorts earlier, groups: [g]}\n",
        "- {note: &groups [g]}\n- {rolearn: r, username: u, groups: *groups}\n",
        "- &base {username: x, groups: [g]}\n- {<<: *base, rolearn: r, username: u}\n",
        "- &base {username: u, groups: [g]}\n- {rolearn: r, username: x, <<: *base}\n",
        "- {rolearn: r, <<: [{username: u}, {username: x, groups: [g]}]}\n",
        "- just text\n- [a list]\n- ~\n- {rolearn: 7}\n- {rolearn: r, username: u, groups: [g]}\n",
        "- {rolearn: r, sso: {accountID: a}}\n- {rolearn: r, username: u, groups: [g], sso: null}\n",
        "- username: >-\n    u\n  groups: [g]\n  rolearn: |-\n    r",
        "- username: u\n  groups: [g]\n  rolearn: >\n    r",
    ] {
        let section = roles(text);
        let entries: Vec<_> = section.entries().map(|entry| (entry.principal.as_str(), answer(entry))).collect();
        assert_eq!(entries, [("r", json!({"username": "u", "groups": ["g"]}))], "{text:?}: {:?}", section.health());
    }
}

#[test]
fn a_block_scalar_keeps_a_line_break_that_was_really_there() {
    for text in ["- rolearn: |\n    r\n", "- rolearn: |\n    r\n  ", "- rolearn: |\n    r\n# end"] {
        assert_eq!(roles(text).entries().next().unwrap().principal, "r\n", "{text:?}");
    }
}

#[test]
fn a_field_of_the_wrong_type_is_lost_and_its_entry_survives() {
    for (groups, read) in [("admins", json!([])), ("{a: b}", json!([])), ("[a, 1, ~, b]", json!(["a", "", "", "b"]))] {
        let section = roles(&format!("- rolearn: r\n  username: u\n  groups: {groups}\n"));
        assert_eq!(answer(section.entries().next().unwrap()), json!({"username": "u", "groups": read}), "{groups}");
    }
}

#[test]
fn accounts_keep_their_digits_however_they_are_written() {
    let text = "- 111122223333\n- 012345670123\n- '000000000001'\n- [nested]\n";
    let section = Section::read(SectionName::Accounts, Some(text));
    let accounts: Vec<_> = section.entries().map(|entry| entry.principal.as_str()).collect();
    assert_eq!(accounts, ["111122223333", "012345670123", "000000000001"]);
}

#[test]
fn a_section_may_hold_nothing_without_being_broken() {
    for text in ["", " \n", "''", "\"\"\n", "``"] {
        assert_eq!(*roles(text).health(), Health::Empty, "{text:?}");
    }
    for text in ["[]", "null", "# nobody yet", "---\n"] {
        assert_eq!((roles(text).health(), roles(text).values().count()), (&Health::Parsed, 0), "{text:?}");
    }
}

#[test]
fn one_error_loses_the_whole_section_and_names_its_line() {
    for (mistake, line) in [
        ("\tusername: u\n", 3),
        ("  username: {{SessionName}}\n", 3),
        ("  username: a: b\n", 3),
        ("  username: *nowhere\n", 3),
        ("  username: &self [*self]\n", 3),
        ("  username: .inf\n", 3),
        ("  <<: text\n", 3),
        ("  username: u\n groups: []\n", 4),
    ] {
        let section = roles(&format!("- rolearn: fine\n- rolearn: r\n{mistake}"));
        assert!(matches!(section.health(), Health::Broken { line: at, .. } if *at == line), "{mistake:?}: {section:?}");
        assert_eq!(section.entries().count(), 0);
    }
    for text in ["rolearn: r\n", "text", "- 'unclosed", "- \"a\\", "[{rolearn: r}", "- \u{1}"] {
        assert!(roles(text).is_broken(), "{text:?}");
    }
}

#[test]
fn what_is_too_strange_to_read_is_never_taken_for_broken() {
    let mut bomb = String::from("- &a0 [x, x, x, x, x, x, x, x, x]\n");
    let mut tower = String::from("- &a0 []\n");
    for level in 1..100 {
        let below = format!("*a{}", level - 1);
        _ = writeln!(bomb, "- &a{level} [{}]", [below.as_str(); 9].join(", "));
        _ = writeln!(tower, "- &a{level} [{below}]");
    }
    let bomb = bomb.replace('x', &"x".repeat(100));
    for (text, why) in [
        ("[".repeat(100_000) + &"]".repeat(100_000), "it is nested more than 64 deep"),
        ("- ".repeat(100_000), "it is nested more than 64 deep"),
        (bomb, "its aliases expand too far"),
        (tower, "its aliases expand too far"),
        ("- !a, b\n".repeat(33), "more than 32 of its tags hold a comma or a bracket"),
    ] {
        assert_eq!(*roles(&text).health(), Health::PastLimit(why));
    }
    assert_eq!(*roles(&("[".repeat(64) + &"]".repeat(64))).health(), Health::Parsed);
}

#[test]
fn a_comma_or_a_bracket_is_part_of_a_tag_and_of_no_other_word() {
    for (written, groups) in [
        ("[!a, dev]", Some(json!(["dev"]))),
        ("[ops, !a,b 12, !!int, 3, ![] dev]", Some(json!(["ops", "12", "3", "dev"]))),
        ("[!<tag:yaml.org,2002:str> 12, dev]", Some(json!(["12", "dev"]))),
        ("[a!b, c !d, '!e,', \"é !f]\", !g, h] # !i,", Some(json!(["a!b", "c !d", "!e,", "é !f]", "h"]))),
        ("[!a]", None),
        ("[!<a>, dev]", None),
    ] {
        for start in ["", "\u{feff}", "# é\r\n"] {
            let section = roles(&format!("{start}- rolearn: r\n  groups: {written}\n"));
            assert_eq!(section.entries().next().map(|entry| json!(entry.identity.groups)), groups, "{written}");
            assert_eq!(section.is_broken(), groups.is_none(), "{written}");
        }
    }
}

/// Random characters would seldom get past the first token, so most of these are pieces of YAML.
fn yaml_like() -> impl Strategy<Value = String> {
    const PIECES: &str = "- ~\n~\n  ~\r\n~\r~\t~ ~: ~:~? ~,~[~]~{~}~'~\"~\\~\\u~\\x4~#~|~>~|+~>2-~&a~*a~<<~!~!!str ~!<~%~\
                          %YAML 1.1~%TAG ~%c3~---~...~rolearn~groups~0x~1~é~\u{85}~\u{2028}~\u{feff}~@~`";
    let piece = prop::sample::select(PIECES.split('~').map(String::from).collect::<Vec<_>>());
    let piece = prop_oneof![20 => piece, 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn any_text_is_read_or_found_broken_and_can_then_be_added_to(text in yaml_like()) {
        let mut section = roles(&text);
        prop_assert!(!matches!(section.health(), Health::PastLimit(_)), "{:?}", section.health());

        section.append("r", &crate::support::identities::linux());
        let rendered = roles(&section.render().unwrap());
        prop_assert!(rendered.values().eq(section.values()));
    }
}
