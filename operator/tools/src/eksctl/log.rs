//! What there is to say about converting one file.

use super::field::Field;
use crate::document::{Diagnostic, Severity, Source};

pub struct Log<'a> {
    source: &'a Source,
    diagnostics: Vec<Diagnostic>,
    losses: usize,
}

impl<'a> Log<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self { source, diagnostics: Vec::new(), losses: 0 }
    }

    /// Needs no action.
    pub fn note(&mut self, field: &Field, message: impl AsRef<str>) {
        self.add(Severity::Note, field, message.as_ref());
    }

    /// Nothing is lost, but it should be checked.
    pub fn warn(&mut self, field: &Field, message: impl AsRef<str>) {
        self.add(Severity::Warning, field, message.as_ref());
    }

    /// A node group or a mapping is not what it was.
    pub fn lose(&mut self, field: &Field, message: impl AsRef<str>) {
        self.losses += 1;
        self.warn(field, message);
    }

    /// The file's meaning is unknown, so there is no result.
    pub fn fail(&mut self, field: &Field, message: impl AsRef<str>) {
        self.add(Severity::Error, field, message.as_ref());
    }

    pub fn losses(&self) -> usize {
        self.losses
    }

    /// In the file's order. Errors come alone: beside them the rest may be mere consequences.
    pub fn into_diagnostics(mut self) -> Vec<Diagnostic> {
        if self.diagnostics.iter().any(|it| it.severity == Severity::Error) {
            self.diagnostics.retain(|it| it.severity == Severity::Error);
        }
        self.diagnostics.sort_by_key(|it| (it.line, it.column));
        self.diagnostics.dedup();
        self.diagnostics
    }

    fn add(&mut self, severity: Severity, field: &Field, message: &str) {
        self.diagnostics.push(self.source.diagnostic(severity, field.label, message).about(&field.path));
    }
}
