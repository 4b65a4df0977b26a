//! Something to say about a place in a file.

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use serde::Serialize;

use super::Span;
use super::secrets::{masked, names_secret_field};

/// How much of a line is kept on each side of a place. JSON may be one line of megabytes.
const CONTEXT_BYTES: usize = 100;
/// Messages quote keys and values, which may be as long.
const MAX_MESSAGE_CHARS: usize = 1000;

/// It is also the JSON output, so scripts rely on its fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub file: String,
    pub line: usize,
    pub column: usize,
    /// Such as `spec.taints[0].key`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    pub message: String,
    #[serde(skip)]
    pub excerpt: Box<Excerpt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

/// The line in question.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Excerpt {
    pub text: String,
    /// The bytes of `text` to point at.
    pub pointer: Range<usize>,
}

impl Diagnostic {
    pub(super) fn new(severity: Severity, file: &str, text: &str, span: Span, message: &str) -> Self {
        let Span { line, column, .. } = span;
        let excerpt = Box::new(Excerpt::of(text, span));
        Self { severity, file: file.into(), line, column, field: None, message: printable(message), excerpt }
    }

    /// The message then goes on from the field's name: "must be a list".
    pub fn about(self, field: impl Display) -> Self {
        let field = printable(&field.to_string());
        let this = if names_secret_field(&field) { self.concealed() } else { self };
        Self { field: (!field.is_empty()).then_some(field), ..this }
    }

    /// With only the punctuation of its line, which is usually what is wrong.
    pub(super) fn concealed(mut self) -> Self {
        self.excerpt.text = masked(&self.excerpt.text);
        self
    }

    /// The field and the message, without the place.
    pub fn title(&self) -> String {
        self.field.as_ref().map_or_else(|| self.message.clone(), |field| format!("{field}: {}", self.message))
    }
}

impl Display for Diagnostic {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}: {}", self.file, self.line, self.column, self.title())
    }
}

impl std::error::Error for Diagnostic {}

impl Excerpt {
    fn of(text: &str, span: Span) -> Self {
        let start = text.floor_char_boundary(span.start);
        let before = &text[text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES))..start];
        let before = before.rsplit('\n').next().unwrap_or_default();
        let rest = &text[start..text.floor_char_boundary(start + CONTEXT_BYTES)];
        let rest = rest.split('\n').next().unwrap_or_default();
        let length = rest.floor_char_boundary(span.end.saturating_sub(start));
        let pointer = before.len()..before.len() + length;
        // In JSON or a flow map, other fields share the line.
        let is_shared = before.len() + 4 > CONTEXT_BYTES || names_secret_field(before) || names_secret_field(rest);
        let text = if is_shared {
            format!("{}{}{}", masked(before), &rest[..length], masked(&rest[length..]))
        } else {
            format!("{before}{rest}")
        };
        Self { text, pointer }
    }
}

/// A file's line breaks and escapes must not reach the terminal.
fn printable(text: &str) -> String {
    let mut characters = text.chars().map(|it| if it.is_control() { ' ' } else { it });
    let shown: String = characters.by_ref().take(MAX_MESSAGE_CHARS).collect();
    if characters.next().is_some() { shown + "..." } else { shown }
}
