//! JSON that YAML reads as the same value. YAML refuses some bare characters, takes others for the end of a line, and
//! finds a long key only behind a `?`.

use std::fmt::Write;

use serde_json::Value;

/// YAML looks 1,024 characters ahead for a key's colon, and some readers count bytes.
const LONGEST_UNMARKED_KEY: usize = 1000;

/// On one line, in ASCII.
pub fn compact(value: &Value) -> String {
    let mut text = String::new();
    for character in value.to_string().chars() {
        match character {
            ..='~' => text.push(character),
            _ => _ = write!(text, "\\U{:08X}", u32::from(character)),
        }
    }
    with_long_keys_marked(&text)
}

/// The JSON in its own layout. Unless a key is long, it is still JSON.
pub fn readable(json: &str) -> String {
    let mut text = String::new();
    for character in json.chars() {
        if is_invisible(character) {
            _ = write!(text, "\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    with_long_keys_marked(&text)
}

/// JSON leaves these bare. YAML's versions disagree on them, and nobody can see them.
pub fn is_invisible(character: char) -> bool {
    let is_no_character = matches!(character, '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    character >= '\u{7f}' && (character.is_control() || character.is_whitespace() || is_no_character)
}

/// Whether a key, as it is spelled with its quotes and escapes, needs a `?`.
pub fn is_long_key(spelled: &str) -> bool {
    spelled.len() > LONGEST_UNMARKED_KEY
}

fn with_long_keys_marked(json: &str) -> String {
    let (mut text, mut rest) = (String::new(), json);
    while let Some(start) = rest.find('"') {
        let (before, string) = rest.split_at(start);
        let (string, after) = string.split_at(quoted_length(string));
        let mark = if after.starts_with(':') && is_long_key(string) { "? " } else { "" };
        text.extend([before, mark, string]);
        rest = after;
    }
    text + rest
}

/// Of the string with which the text begins, with both quotes.
fn quoted_length(text: &str) -> usize {
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'"' => return index + 1,
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
    text.len()
}
