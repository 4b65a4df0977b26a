//! What became of each object: a line at once, or JSON at the end.

use std::fmt::Display;

use anyhow::Result;
use serde_json::{Value, json};

use crate::cli::output::print_json;
use crate::cli::output::{Exit, Format, print};

pub struct Journal {
    pub is_dry_run: bool,
    format: Format,
    steps: Vec<Value>,
    exit: Exit,
}

impl Journal {
    pub fn new(format: Format, is_dry_run: bool) -> Self {
        Self { is_dry_run, format, steps: Vec::new(), exit: Exit::Success }
    }

    /// `outcome` is a participle, such as `deleted`.
    pub fn changed(&mut self, object: impl Display, outcome: &str) -> Result<()> {
        let tense = if self.is_dry_run { "would be " } else { "" };
        self.note(&object.to_string(), &format!("{tense}{outcome}"))
    }

    /// Something stays that the user should look at.
    pub fn kept(&mut self, object: impl Display, why: &str) -> Result<()> {
        self.exit = Exit::Findings;
        self.changed(object, &format!("kept: {why}"))
    }

    pub fn finish(self) -> Result<Exit> {
        if self.format == Format::Json {
            print_json(&json!({"steps": self.steps}))?;
        }
        Ok(self.exit)
    }

    fn note(&mut self, object: &str, outcome: &str) -> Result<()> {
        self.steps.push(json!({"object": object, "outcome": outcome}));
        // Anyone who can write aws-auth chooses the text of a principal.
        let object = object.replace(char::is_control, "\u{fffd}");
        if self.format == Format::Text { print(&format!("{object}: {outcome}\n")) } else { Ok(()) }
    }
}
