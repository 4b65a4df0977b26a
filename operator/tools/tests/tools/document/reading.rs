use drover_tools::document::{Diagnostic, MAX_BYTES, MAX_VALUES, Node, Source, placeholder};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{saved, source};
use crate::support::seeded;

const SAMPLE: &str = "\
# née
kind: Sample
base: &base {size: 1, zone: a}
groups:
  - <<: *base
    size: 2
    script: |
      echo \"é\"
    name: \"ünï\"
---
kind: Other
";

fn read(text: &str) -> Value {
    source(text).documents().unwrap()[0].to_json()
}

fn refusal(bytes: impl AsRef<[u8]>) -> Diagnostic {
    Source::decode("file.yaml", bytes.as_ref()).and_then(|source| source.documents()).map(|_| ()).unwrap_err()
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let group = json!({"size": 2, "zone": "a", "script": "echo \"é\"\n", "name": "ünï"});
    let expected =
        [json!({"kind": "Sample", "base": {"size": 1, "zone": "a"}, "groups": [group]}), json!({"kind": "Other"})];
    for (form, bytes) in saved::forms(SAMPLE) {
        let documents = Source::decode(form, &bytes).unwrap().documents().unwrap();
        assert_eq!(
            documents.iter().flat_map(Node::resources).map(Node::to_json).collect::<Vec<_>>(),
            expected,
            "{form}"
        );
    }
}

#[test]
fn every_key_and_value_knows_its_place() {
    for (text, index, line, column) in [
        ("é: 1\r\nb:\r\n  ü: {name: x}\r\n", 0, 3, 7),
        ("{\"é\": 1}\n {\"a\": 1} {\"b\": {\"ü\": {\"name\": \"x\"}}}", 2, 2, 24),
    ] {
        let source = source(text);
        let documents = source.documents().unwrap();
        let entry = documents[index].get("b").unwrap().get("ü").unwrap().entry("name").unwrap();
        assert_eq!((entry.key_span.line, entry.key_span.column), (line, column), "{text}");
        assert_eq!(source.text()[entry.value.span.start..entry.value.span.end].trim_matches('"'), "x");
    }
}

#[test]
fn a_scalar_keeps_its_spelling_and_has_the_type_that_kubectl_gives_it() {
    for (spelling, text, meaning) in [
        ("1.30", Some("1.30"), json!(1.3)),
        ("'1.30'", Some("1.30"), json!("1.30")),
        ("!!str 1.30", Some("1.30"), json!("1.30")),
        ("2.0", Some("2.0"), json!(2)),
        ("1e3", Some("1e3"), json!(1000)),
        ("0100", Some("0100"), json!(64)),
        ("1_000", Some("1_000"), json!(1000)),
        ("no", Some("no"), json!(false)),
        ("22:00", Some("22:00"), json!("22:00")),
        ("2012-10-17", Some("2012-10-17"), json!("2012-10-17")),
        ("~", None, json!(null)),
        ("", None, json!(null)),
    ] {
        let documents = source(&format!("key: {spelling}\n")).documents().unwrap();
        let value = documents[0].get("key").unwrap();
        assert_eq!((value.text(), value.to_json()), (text, meaning), "{spelling}");
    }
}

#[test]
fn a_written_key_wins_over_merged_ones_and_the_first_merged_over_the_rest() {
    let document = read("a: &a {x: a, y2: a}\nb: &b {x: b, y2: b, z: b}\nc: {x: own, <<: [*a, *b]}\n");
    assert_eq!(document["c"], json!({"x": "own", "y2": "a", "z": "b"}));
}

#[test]
fn what_cannot_be_read_is_named_with_its_line() {
    for (bytes, line, words) in [
        (&b"a: 1\nb: 2\na: 3\n"[..], 3, "a is also set on line 1"),
        (b"{\"a\": 1,\n \"a\": 2}", 2, "a is also set on line 1"),
        (b"a:\n\tb: 1\n", 2, "tabs"),
        (b"a:\n\xc2\xa0\xc2\xa0b: 1\n", 2, "no-break spaces"),
        (b"a:\xc2\xa01\nb: 2\n", 1, "a no-break space"),
        (b"a: 1\nb:\xc2\xa02\nc: 3\n", 2, "a no-break space"),
        (b"a:\n  -\xc2\xa0b\n", 2, "a no-break space"),
        (b"```yaml\na: 1\n```\n", 1, "code fence"),
        (b"a: 1\n  b: 2\n", 2, "not valid YAML"),
        (b"a: 1\nb: *c\n", 2, "no anchor"),
        (b"a: &a 1\n---\nb: *a\n", 3, "no anchor"),
        (b"a: &a [*a]\n", 1, "its own anchor"),
        (b"a: 1\n<<: text\n", 2, "merges only maps"),
        (b"a: 1\nb: !Ref c\n", 2, "!Ref is for another tool"),
        (b"a: 1\nb: caf\xe9\n", 2, "not UTF-8"),
        (b"a\0:\0 \x001\0", 1, "UTF-16 without a byte-order mark"),
        (b"a: 1\nb: \x1b[31m\n", 2, "U+001B"),
        (b"a: 1\nname: {{ .Values.name }}\n", 2, "{{ .Values.name }} is an unrendered template"),
        (b"a: 1\nname: {{ name }}-nodes\n", 2, "{{ name }} is an unrendered template"),
        (b"{{- if .Values.on }}\na: 1\n{{- end }}\n", 1, "{{- if .Values.on }} is an unrendered template"),
        (b"a:\n  b: 1\n  {{- toYaml .x | nindent 2 }}\nc: 2\n", 3, "unrendered template"),
        (b"a:\n{% for x in y %}\n  - {{ x }}\n{% endfor %}\n", 2, "{% for x in y %} is an unrendered template"),
        (b"a: 1\nb: [${ZONE_A}, ${ZONE_B}]\n", 2, "${ZONE_A} is an unrendered template"),
        (b"a: 1\nusername: {{SessionName}}\n", 2, "put the value in quotes"),
    ] {
        let diagnostic = refusal(bytes);
        assert!(
            diagnostic.line == line && diagnostic.message.contains(words),
            "{}: {diagnostic}",
            bytes.escape_ascii()
        );
    }
}

#[test]
fn only_a_template_is_taken_for_one() {
    for text in ["${NAME}", "ng-$CLUSTER_NAME-1", "{{ .Values.x }}", "{{SessionName}}-{{ team }}", "{% if x %}"] {
        assert!(placeholder(text).is_some(), "{text}");
    }
    for text in ["admin:{{SessionName}}", "$Latest", "costs $5", "$", "{{", "}}{{", "${", "{%}"] {
        assert_eq!(placeholder(text), None, "{text}");
    }
}

#[test]
fn runaway_files_are_refused_by_their_limit() {
    let laughs = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1));
    let nested = (1..100).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1));
    for (text, words) in [
        ("#".repeat(MAX_BYTES + 1), "larger than 16 MiB"),
        ("[".repeat(1_000_000), "nested more than 64"),
        ("{\"a\":".repeat(100_000), "nested more than 64"),
        ("- ".repeat(100_000), "nested more than 64"),
        (format!("a0: &a0 x\n{}", nested.collect::<String>()), "nested more than 64"),
        (format!("a0: &a0 x\n{}", laughs.collect::<String>()), "aliases expand"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(1 << 16), "*a,".repeat(300)), "aliases expand"),
        ("- 1\n".repeat(MAX_VALUES), "more than 500000 values"),
    ] {
        let diagnostic = refusal(&text);
        assert!(diagnostic.message.contains(words) && diagnostic.excerpt.text.len() < 250, "{diagnostic}");
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_damaged_file_is_read_or_refused_at_a_place_within_it(bytes in saved::damaged(vec![SAMPLE.into()])) {
        let source = Source::decode("file.yaml", &bytes).unwrap();
        if let Err(Diagnostic { line, excerpt, .. }) = source.documents() {
            prop_assert!((1..=source.text().lines().count() + 1).contains(&line));
            prop_assert!(excerpt.text.get(excerpt.pointer).is_some());
        }
    }
}
