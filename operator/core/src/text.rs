//! Helpers for messages and names.

use std::fmt::Display;

use sha2::{Digest, Sha256};

/// `a, b, c and 4 more`: a message stays short however large the group.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(3).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// Ten hexadecimal digits that stand for the text.
pub fn short_hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..5])
}

/// Ten hexadecimal digits that stand for the value, in whatever order its keys were written.
pub fn digest(mut value: serde_json::Value) -> String {
    value.sort_all_objects();
    short_hash(&value.to_string())
}
