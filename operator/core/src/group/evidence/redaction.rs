//! Making others' text fit for a status: one short line, with no secret in it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use drover_crds::NodeGroupSpec;
use regex_lite::Regex;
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
/// Errors in which a label comes before the cause, and not before a secret. In lower case.
const LABELLED_ERRORS: [&str; 7] = [
    "unable to locate credentials",
    "no basic auth credentials",
    "failed to refresh cached credentials",
    "nocredentialproviders",
    "security token included in the request",
    "ecr:getauthorizationtoken",
    "secretsmanager:getsecretvalue",
];
/// Words that errors are made of, and that commands have too.
const PLAIN: &str = "access address allowed argument authorized bash bootstrap cannot certificate cloud cluster \
                     command config configuration connect connection containerd could curl decode denied device \
                     directory download effect error exist exists exit expired fail failed failure fatal field file \
                     flag flags forbidden found from host init install instance invalid kubelet label labels line \
                     load match missing module mount name node nodeadm nodeconfig open package parse parsing \
                     permission read refused resolve script scripts server service space specified start status such \
                     syntax systemctl taint taints timed timeout unable unauthorized unexpected unit unknown \
                     unsupported user validate value variable wget with write";

/// What an error names in the user's commands: long options, and keys in Kubernetes' own domains.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(--[a-z][a-z0-9]*(-[a-z0-9]+)*|([a-z0-9-]+\.)*(kubernetes|k8s)\.io(/[a-z0-9.-]+)?)$")
        .expect("the pattern is valid")
});

/// A label, and the value after it: `TOKEN=abc`, `--password abc` or `Authorization: Bearer abc`.
static LABELLED_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let labels = LABELS.join("|");
    let assigned = format!(r#"(?:{labels})[a-z_]*["']?[ \t]*[=:][ \t]*(?:(?:bearer|basic|token)[ \t]+)?"#);
    let passed = r"--(?:password|token|secret|api-key)[ \t]+";
    let user = r"(?:-u|--user)[ \t]+[^\s:]+:";
    Regex::new(&format!(r#"(?i)(?:{assigned}|{passed}|{user})["']?([^\s"']{{{SHORTEST},}})"#))
        .expect("the pattern is valid")
});

/// Hides what looks like a secret, and every word of the user's own commands and settings, since any may be one.
/// The names of options, fields and programs stay: they are the cause.
pub struct Redactor {
    text: String,
    runs: BTreeSet<String>,
    names: BTreeSet<String>,
}

impl Redactor {
    pub fn of(spec: &NodeGroupSpec) -> Self {
        let boot = &spec.boot;
        let settings = boot.bottlerocket.as_ref().map(|bottlerocket| &bottlerocket.settings);
        let overriding =
            boot.override_bootstrap_command.as_deref().map(|text| node_config(text).unwrap_or(text.into()));
        let text = values(&json!([boot.pre_bootstrap_commands, overriding, boot.kubelet_extra_config, settings]));
        let text = text.join("\n");
        let programs = boot.pre_bootstrap_commands.iter().filter_map(|command| program(command));
        let names = names(&text).into_iter().chain(programs).map(String::from).collect();
        Self { runs: runs(&text).map(String::from).collect(), names, text }
    }

    /// At most `limit` bytes. It is cut only afterwards, so that no secret is missed for being cut in two.
    pub fn clean(&self, line: &str, limit: usize) -> String {
        let words: Vec<_> = line.split(is_gap).filter(|word| !word.is_empty()).take(limit).collect();
        let mut kept: Vec<&str> = Vec::new();
        for (index, word) in words.iter().copied().enumerate() {
            let label = if is_in_labelled_error(&words, index) { None } else { label_in(word) };
            let shown = label.map_or(word, |label| if is_option(bare(word)) { word } else { label });
            let is_secret = looks_secret(word) || (!self.is_public(shown) && self.is_users(shown));
            match shown.split_once('=') {
                _ if !is_secret => kept.push(shown),
                Some((option, _)) if self.names.contains(bare(option)) => kept.extend([option, MASK]),
                _ => kept.push(MASK),
            }
            if label.is_some() {
                kept.extend((shown != word || index + 1 < words.len()).then_some(MASK));
                break;
            }
        }
        kept.dedup_by(|word, previous| *word == MASK && *previous == MASK);
        excerpt(&kept.join(" "), limit)
    }

    fn is_public(&self, word: &str) -> bool {
        is_plain(bare(word)) || self.names.contains(bare(word))
    }

    fn is_users(&self, word: &str) -> bool {
        let overlaps = |run: &str| {
            let holds = |long: &str, short: &str| short.len() >= DISTINCTIVE && long.contains(short);
            self.runs.iter().any(|own| own == run || holds(own, run) || holds(run, own))
        };
        // One that is mostly punctuation has no run to know it by.
        let bare = bare(word);
        let is_inside =
            |own: &str| own.len() >= SHORTEST && !own.chars().all(char::is_alphanumeric) && word.contains(own);
        runs(word).any(overlaps)
            || (bare.len() >= SHORTEST && !is_plain(bare) && self.text.contains(bare))
            || self.text.split(|it: char| it.is_whitespace() || "\"'`=".contains(it)).any(is_inside)
    }
}

/// Whether it holds what looks like a key, or a value under a label such as `password`.
pub fn holds_secret(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            // What a variable or a command gives is not in the text.
            let is_literal = |found: regex_lite::Captures| !found[1].contains(['$', '`']);
            text.split(is_gap).any(looks_secret) || LABELLED_VALUE.captures_iter(text).any(is_literal)
        }
        Value::Array(items) => items.iter().any(holds_secret),
        Value::Object(fields) => {
            fields.iter().any(|(key, value)| holds_secret(value) || (label_in(key).is_some() && value.is_string()))
        }
        _ => false,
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

/// Without the punctuation of the sentence around it.
fn bare(word: &str) -> &str {
    word.trim_matches(['"', '\'', '`', '\\', '(', ')', '[', ']', ',', ':', ';', '.'])
}

pub(super) fn is_option(word: &str) -> bool {
    word.starts_with("--") && NAME.is_match(word)
}

/// Not what follows a label, which is a secret whatever it looks like.
fn names(text: &str) -> Vec<&str> {
    let words = text.split(|it: char| it.is_whitespace() || "\"'`=,".contains(it)).filter(|word| !word.is_empty());
    let pairs = std::iter::once("").chain(words.clone()).zip(words);
    let named = pairs.filter(|(previous, word)| label_in(previous).is_none() && NAME.is_match(word));
    // An error may give a key's domain by itself.
    named.map(|(_, word)| word).chain(["kubernetes.io", "k8s.io"]).collect()
}

/// The word that a command begins with, if it reads as a program's name.
fn program(command: &str) -> Option<&str> {
    let first = command.lines().find(|line| !line.starts_with('#'))?.split_whitespace().find(|word| *word != "sudo")?;
    first.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || "/._-".contains(it)).then_some(first)
}

fn node_config(text: &str) -> Option<Value> {
    serde_saphyr::from_str(text).ok().filter(|config: &Value| config["kind"] == "NodeConfig")
}

fn is_in_labelled_error(words: &[&str], index: usize) -> bool {
    LABELLED_ERRORS.iter().any(|error| {
        let expected: Vec<_> = error.split(' ').collect();
        let begins_at = |start: usize| {
            let found = words.get(start..start + expected.len()).unwrap_or_default();
            found.iter().map(|word| bare(word).to_lowercase()).eq(expected.iter().copied())
        };
        (index.saturating_sub(expected.len() - 1)..=index).any(begins_at)
    })
}

fn is_plain(word: &str) -> bool {
    PLAIN.split(' ').any(|plain| plain.eq_ignore_ascii_case(word))
}

/// The stretches of letters and digits that could be a secret or a part of one.
fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|run| run.len() >= SHORTEST && !is_plain(run))
}

/// The word up to the end of a label such as `--password` or `API_TOKEN`. One within a longer name counts too:
/// hiding too much is the lesser harm.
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
