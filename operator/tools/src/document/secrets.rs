//! Messages and plans end up in CI's logs, and some fields may hold secrets.

const FIELDS: [&str; 5] =
    ["preBootstrapCommands", "overrideBootstrapCommand", "kubeletExtraConfig", "bottlerocket", "externalID"];

/// Whether a path or a part of a file has the name of such a field in it.
pub fn names_secret_field(text: &str) -> bool {
    FIELDS.iter().any(|field| text.contains(field))
}

/// The text with a `*` for each byte of every word but those fields' names.
pub(super) fn masked(text: &str) -> String {
    let pieces = text.split_inclusive(|character: char| !character.is_alphanumeric()).map(|piece| {
        let word = piece.trim_end_matches(|character: char| !character.is_alphanumeric());
        if FIELDS.contains(&word) { piece.into() } else { "*".repeat(word.len()) + &piece[word.len()..] }
    });
    pieces.collect()
}
