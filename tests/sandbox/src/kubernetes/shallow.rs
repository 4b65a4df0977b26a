//! Decoding what an API server holds, which may be nested deeper than serde goes.

use serde::de::DeserializeOwned;

/// Far below anything that a promise looks at.
const DEEPEST: usize = 100;

/// A list or map that lies too deep reads as empty.
pub fn decode<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&flattened(json)))
}

fn flattened(json: &str) -> String {
    let (mut kept, mut depth, mut in_string, mut is_escaped) = (String::new(), 0_usize, false, false);
    for character in json.chars() {
        if !in_string && matches!(character, '}' | ']') {
            depth = depth.saturating_sub(1);
        }
        if depth < DEEPEST {
            kept.push(character);
        }
        match character {
            '"' if !is_escaped => in_string = !in_string,
            '{' | '[' if !in_string => depth += 1,
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    kept
}
