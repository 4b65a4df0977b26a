//! Making others' text fit for a status: one short line, with no secret in it.

use std::collections::BTreeSet;

use drover_crds::NodeGroupSpec;
use serde_json::{Value, json};

const MASK: &str = "[hidden]";
/// Shorter than this, a secret cannot be told from an ordinary word.
const SHORTEST: usize = 4;
/// From this length, it counts even as a part of a longer word.
const DISTINCTIVE: usize = 6;
/// From this length, letters and digits in a row are taken for a key.
const KEY_LENGTH: usize = 20;

/// Whatever follows one of these is hidden.
const LABELS: [&str; 12] = [
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "secret",
    "token",
    "credential",
    "authorization",
    "bearer",
    "apikey",
    "_key",
    "-key",
];
/// Words that errors are made of, and that commands have too.
const PLAIN: &str = "bash bootstrap cloud command containerd curl denied directory error exit fail failed file found \
                     init install instance kubelet line module mount nodeadm script scripts service start systemctl \
                     user wget";

/// Hides what looks like a secret, and every word of the user's own commands and settings, since any may be one.
pub struct Redactor {
    text: String,
    runs: BTreeSet<String>,
}

impl Redactor {
    pub fn of(spec: &NodeGroupSpec) -> Self {
        let boot = &spec.boot;
        let settings = boot.bottlerocket.as_ref().map(|bottlerocket| &bottlerocket.settings);
        let all =
            json!([boot.pre_bootstrap_commands, boot.override_bootstrap_command, boot.kubelet_extra_config, settings]);
        let text = values(&all).join("\n");
        Self { runs: runs(&text).map(String::from).collect(), text }
    }

    /// At most `limit` bytes. It is cut only afterwards, so that no secret is missed for being cut in two.
    pub fn clean(&self, line: &str, limit: usize) -> String {
        let mut kept: Vec<&str> = Vec::new();
        for word in line.split(is_gap).filter(|word| !word.is_empty()).take(limit) {
            let label = label_in(word);
            let shown = label.unwrap_or(word);
            let is_secret = looks_secret(word) || self.is_users(shown);
            kept.push(if is_secret { MASK } else { shown });
            if label.is_some() {
                kept.push(MASK);
                break;
            }
        }
        kept.dedup_by(|word, previous| *word == MASK && *previous == MASK);
        excerpt(&kept.join(" "), limit)
    }

    fn is_users(&self, word: &str) -> bool {
        let overlaps = |run: &str| {
            let holds = |long: &str, short: &str| short.len() >= DISTINCTIVE && long.contains(short);
            self.runs.iter().any(|own| own == run || holds(own, run) || holds(run, own))
        };
        // One that is mostly punctuation has no run to know it by.
        let bare = word.trim_matches(['"', '\'', '`', '(', ')', ',', ':', ';', '.']);
        let is_inside =
            |own: &str| own.len() >= SHORTEST && !own.chars().all(char::is_alphanumeric) && word.contains(own);
        runs(word).any(overlaps)
            || (bare.len() >= SHORTEST && !is_plain(bare) && self.text.contains(bare))
            || self.text.split(|it: char| it.is_whitespace() || "\"'`=".contains(it)).any(is_inside)
    }
}

/// One line of at most `limit` bytes.
pub fn excerpt(text: &str, limit: usize) -> String {
    let line = text.split(is_gap).filter(|word| !word.is_empty()).take(limit).collect::<Vec<_>>().join(" ");
    if line.len() <= limit { line } else { format!("{}...", &line[..line.floor_char_boundary(limit - 3)]) }
}

fn is_gap(character: char) -> bool {
    character.is_whitespace() || character.is_control()
}

fn is_plain(word: &str) -> bool {
    PLAIN.split(' ').any(|plain| plain.eq_ignore_ascii_case(word))
}

/// The stretches of letters and digits that could be a secret or a part of one.
fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|run| run.len() >= SHORTEST && !is_plain(run))
}

/// The word up to the end of a label such as `--password` or `API_TOKEN`. A name in a call, as in
/// `ecr:GetAuthorizationToken`, counts too: hiding too much is the lesser harm.
fn label_in(word: &str) -> Option<&str> {
    let lower = word.to_ascii_lowercase();
    LABELS.iter().filter_map(|label| Some(lower.find(label)? + label.len())).min().map(|end| &word[..end])
}

/// A URL with a password or a query, or a key: long, and mixed as no word or path is.
fn looks_secret(word: &str) -> bool {
    let has = |text: &str, kind: fn(char) -> bool| text.chars().any(kind);
    let mut alphanumeric = word.split(|character: char| !character.is_ascii_alphanumeric());
    let mut base64 = word.split(|character: char| !character.is_ascii_alphanumeric() && !"+/_-".contains(character));
    (word.contains("://") && word.contains(['@', '?']))
        || alphanumeric
            .any(|run| run.len() >= KEY_LENGTH && (has(run, char::is_numeric) || !has(run, char::is_lowercase)))
        || base64.any(|run| {
            run.len() >= KEY_LENGTH
                && has(run, char::is_numeric)
                && has(run, char::is_uppercase)
                && has(run, char::is_lowercase)
        })
}

/// Keys are left out: they are the names that an error gives.
fn values(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Array(items) => items.iter().flat_map(values).collect(),
        Value::Object(fields) => fields.values().flat_map(values).collect(),
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}
