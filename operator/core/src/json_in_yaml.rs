//! JSON that YAML reads as the same value. YAML refuses some bare characters, takes others for the end of a line, and
//! finds a long key only behind a `?`.

use std::fmt::Write;

use serde_json::Value;

/// YAML looks 1,024 characters ahead for a key's colon, and some readers count bytes.
const LONGEST_UNMARKED_KEY: usize = 1000;

/// On one line, in ASCII.
pub fn compact(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(compact).collect::<Vec<_>>().join(",")),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| {
                let key = in_ascii(&key.as_str().into());
                format!("{}{key}:{}", if is_long_key(&key) { "? " } else { "" }, compact(value))
            });
            format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
        }
        scalar => in_ascii(scalar),
    }
}

/// Whether a key, as it is spelled with its quotes and escapes, needs a `?`.
pub fn is_long_key(spelled: &str) -> bool {
    spelled.len() > LONGEST_UNMARKED_KEY
}

fn in_ascii(scalar: &Value) -> String {
    let mut text = String::new();
    for character in scalar.to_string().chars() {
        match character {
            ..='~' => text.push(character),
            _ => _ = write!(text, "\\U{:08X}", u32::from(character)),
        }
    }
    text
}
