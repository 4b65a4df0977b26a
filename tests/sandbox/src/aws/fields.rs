//! Strict reading of a call's parameters and a resource's properties.

use serde_json::Value;

use super::error::require;
use super::{AwsError, Result, Tags};

/// An object in which, as in the query protocols and in templates, any scalar may be written as a string.
#[derive(Clone, Copy)]
pub struct Fields<'a>(&'a Value);

impl<'a> Fields<'a> {
    pub fn new(value: &'a Value) -> Self {
        Self(value)
    }

    pub fn only(self, known: &[&str]) -> Result<Self> {
        require!(self.0.is_object() || self.0.is_null(), "expected an object, found {}", self.0);
        for key in self.0.as_object().into_iter().flat_map(serde_json::Map::keys) {
            require!(known.contains(&key.as_str()), "extraneous key [{key}] is not permitted, or not simulated");
        }
        Ok(self)
    }

    pub fn has(self, name: &str) -> bool {
        !self.0[name].is_null()
    }

    pub fn raw(self, name: &str) -> &'a Value {
        &self.0[name]
    }

    pub fn text(self, name: &str) -> Result<Option<String>> {
        self.has(name).then(|| scalar(name, &self.0[name])).transpose()
    }

    pub fn required(self, name: &str) -> Result<String> {
        self.text(name)?.ok_or_else(|| missing(name))
    }

    pub fn number(self, name: &str) -> Result<Option<u32>> {
        self.parsed(name, "a whole number")
    }

    pub fn required_number(self, name: &str) -> Result<u32> {
        self.number(name)?.ok_or_else(|| missing(name))
    }

    pub fn flag(self, name: &str) -> Result<Option<bool>> {
        self.parsed(name, "true or false")
    }

    pub fn required_flag(self, name: &str) -> Result<bool> {
        self.flag(name)?.ok_or_else(|| missing(name))
    }

    pub fn choice(self, name: &str, choices: &[&str]) -> Result<Option<String>> {
        let choice = self.text(name)?;
        if let Some(choice) = &choice {
            require!(choices.contains(&choice.as_str()), "{name} must be one of {choices:?}, not {choice}");
        }
        Ok(choice)
    }

    pub fn texts(self, name: &str) -> Result<Vec<String>> {
        self.list(name)?.iter().map(|element| scalar(name, element)).collect()
    }

    /// A nested object. One that is absent has no fields.
    pub fn object(self, name: &str, known: &[&str]) -> Result<Self> {
        Self(&self.0[name]).only(known)
    }

    pub fn objects(self, name: &str, known: &[&str]) -> Result<Vec<Self>> {
        self.list(name)?.iter().map(|element| Self(element).only(known)).collect()
    }

    pub fn map(self, name: &str) -> Result<Tags> {
        require!(self.0[name].is_object() || !self.has(name), "{name} must be a map");
        self.0[name]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| Ok((key.clone(), scalar(name, value)?)))
            .collect()
    }

    /// A list of `Key` and `Value`, within the limits that all services share.
    pub fn tags(self, name: &str) -> Result<Tags> {
        let mut tags = Tags::new();
        for tag in self.objects(name, &["Key", "Value"])? {
            let key = tag.required("Key")?;
            require!(!tags.contains_key(&key), "the tag {key} is given twice");
            tags.insert(key, tag.required("Value")?);
        }
        check_tags(&tags)?;
        Ok(tags)
    }

    fn list(self, name: &str) -> Result<&'a [Value]> {
        match &self.0[name] {
            Value::Array(elements) => Ok(elements),
            Value::Null => Ok(&[]),
            // How the query protocols write an empty list.
            Value::String(text) if text.is_empty() => Ok(&[]),
            other => Err(AwsError::invalid(format!("{name} must be a list, not {other}"))),
        }
    }

    fn parsed<T: std::str::FromStr>(self, name: &str, expected: &str) -> Result<Option<T>> {
        let parse = |text: String| {
            text.parse().map_err(|_| AwsError::invalid(format!("{name} must be {expected}, not {text}")))
        };
        self.text(name)?.map(parse).transpose()
    }
}

pub fn check_tags(tags: &Tags) -> Result<()> {
    require!(tags.len() <= 50, "at most 50 tags are allowed");
    for (key, value) in tags {
        require!((1..=128).contains(&key.chars().count()), "the tag key {key} must have 1 to 128 characters");
        require!(value.chars().count() <= 256, "the value of the tag {key} must have at most 256 characters");
        require!(!key.to_lowercase().starts_with("aws:"), "the tag key {key} has the reserved prefix aws:");
    }
    Ok(())
}

fn scalar(name: &str, value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        other => Err(AwsError::invalid(format!("{name} must be a string, not {other}"))),
    }
}

fn missing(name: &str) -> AwsError {
    AwsError::invalid(format!("required key [{name}] not found"))
}
