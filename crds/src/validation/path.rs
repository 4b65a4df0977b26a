//! The way from a resource to one of its fields.

use std::fmt::{self, Display, Formatter};

use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(pub Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Key(String),
    Index(usize),
}

impl Path {
    pub fn of(keys: &[&str]) -> Self {
        Self(keys.iter().map(|key| Step::Key((*key).into())).collect())
    }

    pub fn key(&self, key: &str) -> Self {
        self.then(Step::Key(key.into()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    pub fn split_last(&self) -> Option<(Self, &Step)> {
        self.0.split_last().map(|(last, steps)| (Self(steps.into()), last))
    }

    /// Itself, its parent, and so on to the resource.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        (0..=self.0.len()).rev().map(|length| Self(self.0[..length].into()))
    }

    pub fn passes(&self, name: &str) -> bool {
        self.0.iter().any(|step| matches!(step, Step::Key(key) if key == name))
    }

    fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// Reads `spec.labels.example.com/team`. Keys may hold dots, so only the resource shows where one ends.
    pub(super) fn within(mut value: &Value, mut text: &str) -> Self {
        let mut steps = Vec::new();
        while !text.is_empty() {
            let index = text.strip_prefix('[').and_then(|rest| rest.split_once(']'));
            if let Some((index, rest)) = index.and_then(|(index, rest)| Some((index.parse().ok()?, rest))) {
                steps.push(Step::Index(index));
                (value, text) = (&value[index], rest);
            } else {
                text = text.strip_prefix('.').unwrap_or(text);
                let begins =
                    |key: &&str| text.strip_prefix(key).is_some_and(|it| it.is_empty() || it.starts_with(['.', '[']));
                let keys = value.as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str));
                let key = keys.filter(begins).max_by_key(|key| key.len()).unwrap_or(text);
                steps.push(Step::Key(key.into()));
                (value, text) = (&value[key], &text[key.len()..]);
            }
        }
        Self(steps)
    }
}

impl Display for Path {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            Step::Key(key) if position == 0 => write!(formatter, "{key}"),
            Step::Key(key) => write!(formatter, ".{key}"),
            Step::Index(index) => write!(formatter, "[{index}]"),
        })
    }
}
