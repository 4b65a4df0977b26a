//! One file as different people and tools save it, and as accidents leave it.

use drover_tools::document::{Content, Node};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value;

use super::source;

/// Forms that must all mean what `text` means.
pub fn forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let crlf = text.replace('\n', "\r\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{crlf}").encode_utf16().flat_map(bytes).collect();
    let documents: Vec<_> = source(text).documents().unwrap().iter().map(spelled).collect();
    let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": documents});
    vec![
        ("a byte-order mark", format!("\u{feff}{text}").into()),
        ("CRLF", crlf.clone().into()),
        ("CR", text.replace('\n', "\r").into()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("a comment in Latin-1", [b"# caf\xe9\n", text.as_bytes()].concat()),
        ("no last line break", text.trim_end().into()),
        ("empty documents", format!("---\n# nothing\n---\n{text}\n---\n...\n").into()),
        ("JSON objects in a row", documents.iter().map(Value::to_string).collect::<String>().into()),
        ("a JSON List, with tabs", format!("{list:#}").replace("\n  ", "\n\t").into()),
    ]
}

/// As JSON, with a number that would lose its spelling kept as text.
fn spelled(node: &Node) -> Value {
    match &node.content {
        Content::Scalar(scalar) if scalar.to_json().is_f64() => scalar.text.as_str().into(),
        Content::Scalar(scalar) => scalar.to_json(),
        Content::List(items) => items.iter().map(spelled).collect(),
        Content::Map(entries) => entries.iter().map(|entry| (&*entry.key.text, spelled(&entry.value))).collect(),
    }
}

const SCRAPS: [&str; 34] = [
    "", "\n", " ", "\t", ": ", "- ", "? ", "[", "]", "{", "}", ",", "\"", "'", "&a ", "*a", "<<: ", "!a", "!!int ",
    "|", ">", "#", "\n---\n", "{{", "${", "\\u", "é", "\u{feff}", "\u{2028}", "~", "-1", "1e99", "[]", "{}",
];

/// One of the texts, with a few stretches replaced by scraps of syntax.
pub fn damaged(texts: Vec<String>) -> impl Strategy<Value = Vec<u8>> {
    let edits = prop::collection::vec((any::<Index>(), 0..6_usize, select(&SCRAPS[..])), 1..4);
    (select(texts), edits).prop_map(|(text, edits)| {
        let mut bytes = text.into_bytes();
        for (place, length, scrap) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), scrap.bytes());
        }
        bytes
    })
}
