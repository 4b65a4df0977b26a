//! The syntax of labels, and of the taints that are written like them.

use std::fmt;

use anyhow::{Result, ensure};

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

impl Taint {
    pub fn parse(text: &str) -> Result<Self> {
        let (pair, effect) = text.split_once(':').unwrap_or((text, ""));
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let is_effect = ["NoSchedule", "PreferNoSchedule", "NoExecute"].contains(&effect);
        ensure!(is_effect && is_label_key(key) && is_label_value(value), "invalid taint spec: {text}");
        Ok(Self { key: key.into(), value: value.into(), effect: effect.into() })
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}={}:{}", self.key, self.value, self.effect)
    }
}

pub fn is_label_key(key: &str) -> bool {
    let is_dns_label = |part: &str| is_word(part, "-") && part == part.to_lowercase();
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(|prefix| prefix.len() <= 253 && prefix.split('.').all(is_dns_label))
        && !name.is_empty()
        && is_label_value(name)
}

pub fn is_label_value(value: &str) -> bool {
    value.is_empty() || (value.len() <= 63 && is_word(value, "-_."))
}

/// Letters and digits, with this punctuation allowed inside.
fn is_word(text: &str, punctuation: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || punctuation.contains(c))
}
