//! A file's bytes as text.

use serde::de::IgnoredAny;

use super::parser::Parser;
use super::{Diagnostic, MAX_BYTES, Node, Severity, Span, names_secret_field};

#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    text: String,
    /// Some bytes were not text, and became U+FFFD. That does no harm in a comment.
    pub(super) is_damaged: bool,
}

impl Source {
    /// UTF-8, or UTF-16 with a byte-order mark. `name` is for messages.
    pub fn decode(name: impl Into<String>, bytes: &[u8]) -> Result<Self, Diagnostic> {
        let name = name.into();
        if bytes.len() > MAX_BYTES {
            let message = format!("the file is larger than {} MiB, which is the limit; split it", MAX_BYTES >> 20);
            return Err(Diagnostic::new(Severity::Error, &name, "", Span::START, &message));
        }
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
        Ok(Self { name, text: text.replace("\r\n", "\n").replace('\r', "\n"), is_damaged })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// With `\n` for every line break.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Every document that is not empty.
    pub fn documents(&self) -> Result<Vec<Node>, Diagnostic> {
        // A line that does not parse may belong to any field above it.
        self.parse().map_err(|error| {
            if self.text.lines().take(error.line).any(names_secret_field) { error.concealed() } else { error }
        })
    }

    fn parse(&self) -> Result<Vec<Node>, Diagnostic> {
        self.check_characters()?;
        let mut parser = Parser::new(self);
        let mut documents = Vec::new();
        let mut origin = Span::START;
        for part in self.parts() {
            documents.extend(parser.documents(part, origin)?);
            origin = origin.after(part);
        }
        Ok(documents)
    }

    pub fn diagnostic(&self, severity: Severity, span: Span, message: impl AsRef<str>) -> Diagnostic {
        Diagnostic::new(severity, &self.name, &self.text, span, message.as_ref())
    }

    pub fn error(&self, span: Span, message: impl AsRef<str>) -> Diagnostic {
        self.diagnostic(Severity::Error, span, message)
    }

    fn check_characters(&self) -> Result<(), Diagnostic> {
        let is_forbidden = |it: char| it.is_control() && !matches!(it, '\t' | '\n' | '\u{85}');
        let Some((offset, found)) = self.text.char_indices().find(|(_, it)| is_forbidden(*it)) else { return Ok(()) };
        let message = match found {
            '\0' => "the file is binary, or UTF-16 without a byte-order mark; save it as UTF-8".into(),
            _ => format!("YAML does not allow the control character U+{:04X}; remove it", u32::from(found)),
        };
        Err(self.error(Span::START.after(&self.text[..offset]), message))
    }

    /// JSON is YAML, but for objects that follow each other without `---`, as jq prints them.
    fn parts(&self) -> Vec<&str> {
        let mut objects = serde_json::Deserializer::from_str(&self.text).into_iter::<IgnoredAny>();
        let (mut parts, mut start) = (Vec::new(), 0);
        while self.text[start..].trim_start().starts_with('{') && matches!(objects.next(), Some(Ok(_))) {
            parts.push(&self.text[start..objects.byte_offset()]);
            start = objects.byte_offset();
        }
        if self.text[start..].trim().is_empty() { parts } else { vec![&self.text] }
    }
}
