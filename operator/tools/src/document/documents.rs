//! A file's text as documents.

use serde::de::IgnoredAny;

use super::parser::Parser;
use super::{Diagnostic, Node, Source, Span, names_secret_field};

impl Source {
    /// Every document that is not empty.
    pub fn documents(&self) -> Result<Vec<Node>, Diagnostic> {
        // A line that does not parse may belong to any field above it.
        self.parse().map_err(|error| {
            if self.text().lines().take(error.line).any(names_secret_field) { error.concealed() } else { error }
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

    fn check_characters(&self) -> Result<(), Diagnostic> {
        let is_forbidden = |it: char| it.is_control() && !matches!(it, '\t' | '\n' | '\u{85}');
        let Some((offset, found)) = self.text().char_indices().find(|(_, it)| is_forbidden(*it)) else { return Ok(()) };
        let message = match found {
            '\0' => "the file is binary, or UTF-16 without a byte-order mark; save it as UTF-8".into(),
            _ => format!("YAML does not allow the control character U+{:04X}; remove it", u32::from(found)),
        };
        Err(self.error(Span::START.after(&self.text()[..offset]), message))
    }

    /// JSON is YAML, but for objects that follow each other without `---`, as jq prints them.
    fn parts(&self) -> Vec<&str> {
        let mut objects = serde_json::Deserializer::from_str(self.text()).into_iter::<IgnoredAny>();
        let (mut parts, mut start) = (Vec::new(), 0);
        while self.text()[start..].trim_start().starts_with('{') && matches!(objects.next(), Some(Ok(_))) {
            parts.push(&self.text()[start..objects.byte_offset()]);
            start = objects.byte_offset();
        }
        if self.text()[start..].trim().is_empty() { parts } else { vec![self.text()] }
    }
}
