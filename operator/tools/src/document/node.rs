//! A document as a tree. Aliases and merge keys are already expanded, and point at where their values were written.

use drover_crds::validation::{Path, Step};
use serde_json::Value;

use super::Scalar;

/// A place in a file's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    /// In bytes.
    pub start: usize,
    pub end: usize,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
}

impl Span {
    pub const START: Self = Self { start: 0, end: 0, line: 1, column: 1 };

    /// The place after `text`, which begins here.
    pub(super) fn after(self, text: &str) -> Self {
        let (line, column) = match text.rsplit_once('\n') {
            Some((_, last)) => (self.line + text.matches('\n').count(), 1 + last.chars().count()),
            None => (self.line, self.column + text.chars().count()),
        };
        let start = self.start + text.len();
        Self { start, end: start, line, column }
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    /// A scalar's text, or the start of a list or map.
    pub span: Span,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Scalar(Scalar),
    List(Vec<Node>),
    /// In the file's order. No two have the same key.
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Scalar,
    pub key_span: Span,
    pub value: Node,
    /// A merge key further down has another value for this key. YAML ignores that one, but kubectl takes it.
    pub is_contested: bool,
}

impl Node {
    pub fn scalar(&self) -> Option<&Scalar> {
        match &self.content {
            Content::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        self.scalar().is_some_and(Scalar::is_null)
    }

    /// A scalar as it was spelled, so that an unquoted `1.30` is `1.30`. Null has no text.
    pub fn text(&self) -> Option<&str> {
        self.scalar().filter(|scalar| !scalar.is_null()).map(|scalar| scalar.text.as_str())
    }

    /// Empty unless this is a list.
    pub fn items(&self) -> &[Self] {
        match &self.content {
            Content::List(items) => items,
            _ => &[],
        }
    }

    /// Empty unless this is a map.
    pub fn entries(&self) -> &[Entry] {
        match &self.content {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.key.text == key)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// The node at the path, if it is there, and the last key or item on the way to it that is.
    pub fn find(&self, path: &Path) -> (Option<&Self>, Span) {
        let (mut node, mut label) = (self, self.heading());
        for step in &path.0 {
            let next = match step {
                Step::Key(key) => node.entry(key).map(|entry| (&entry.value, entry.key_span)),
                Step::Index(index) => node.items().get(*index).map(|item| (item, item.heading())),
            };
            let Some(next) = next else { return (None, label) };
            (node, label) = next;
        }
        (Some(node), label)
    }

    /// What to point at for the whole node: a map's first key, or else its own start.
    pub fn heading(&self) -> Span {
        let first = self.entries().iter().map(|entry| entry.key_span).find(|key| key.start >= self.span.start);
        first.unwrap_or(self.span)
    }

    /// With the types that kubectl gives to scalars: an unquoted `1.30` is 1.3, and `no` is false.
    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(scalar) => scalar.to_json(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(entries) => entries.iter().map(|it| (it.key.text.clone(), it.value.to_json())).collect(),
        }
    }
}
