//! A file's bytes as text.

use super::{Diagnostic, MAX_BYTES, Severity, Span};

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

    pub fn diagnostic(&self, severity: Severity, span: Span, message: impl AsRef<str>) -> Diagnostic {
        Diagnostic::new(severity, &self.name, &self.text, span, message.as_ref())
    }

    pub fn error(&self, span: Span, message: impl AsRef<str>) -> Diagnostic {
        self.diagnostic(Severity::Error, span, message)
    }
}
