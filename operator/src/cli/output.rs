//! What commands put out: their exit status, manifests, and messages that point into a file.

use std::io::{ErrorKind, Write, stderr, stdout};
use std::process::ExitCode;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstream::{AutoStream, ColorChoice};
use anyhow::{Error, Result};
use clap::ValueEnum;
use drover_tools::document::{Diagnostic, Severity};
use drover_tools::eksctl::Resources;
use serde::Serialize;
use serde_json::json;

/// How a command that ran to its end went. A failure exits with 1, and wrong usage with 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success,
    Findings,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        match exit {
            Exit::Success => Self::SUCCESS,
            Exit::Findings => Self::from(3),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ManifestFormat {
    #[value(alias = "text")]
    Yaml,
    Json,
}

/// Unlike `print!`, it does not panic when a pipe's reader has had enough.
pub fn print(text: &str) -> Result<()> {
    match stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Resources as the one JSON object that kubectl takes for them.
pub fn print_list(items: &[impl Serialize]) -> Result<()> {
    print_json(&json!({"apiVersion": "v1", "kind": "List", "items": items}))
}

pub fn print_resources(resources: &Resources, format: ManifestFormat) -> Result<()> {
    match format {
        ManifestFormat::Yaml => print(&resources.to_yaml()),
        ManifestFormat::Json => print_list(&resources.to_json()),
    }
}

/// To standard output, where they are the command's result.
pub fn print_diagnostics(diagnostics: &[Diagnostic]) -> Result<()> {
    print(&render(diagnostics, AutoStream::choice(&stdout())))
}

/// To standard error.
pub fn report(diagnostics: &[Diagnostic]) {
    // There is nowhere left to say that this failed.
    _ = stderr().write_all(render(diagnostics, AutoStream::choice(&stderr())).as_bytes());
}

pub fn report_failure(error: &Error) {
    match error.downcast_ref::<Diagnostic>() {
        Some(diagnostic) => report(std::slice::from_ref(diagnostic)),
        None => _ = writeln!(stderr(), "error: {error:#}"),
    }
}

/// `1 error`, `2 errors`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn render(diagnostics: &[Diagnostic], colour: ColorChoice) -> String {
    let renderer = if colour == ColorChoice::Never { Renderer::plain() } else { Renderer::styled() };
    let texts = diagnostics.iter().map(|it| {
        let gap = if shows_excerpt(it) { "\n\n" } else { "\n" };
        renderer.render(&[group(it)]) + gap
    });
    texts.collect()
}

/// A note asks for no edit, so it gets one line.
fn shows_excerpt(diagnostic: &Diagnostic) -> bool {
    diagnostic.severity != Severity::Note && !diagnostic.excerpt.text.is_empty()
}

fn group(diagnostic: &Diagnostic) -> Group<'_> {
    let Diagnostic { severity, file, line, column, excerpt, .. } = diagnostic;
    let level = match severity {
        Severity::Note => Level::NOTE,
        Severity::Warning => Level::WARNING,
        Severity::Error => Level::ERROR,
    };
    if !shows_excerpt(diagnostic) {
        return Group::with_title(level.primary_title(diagnostic.to_string()));
    }
    let title = level.primary_title(diagnostic.title());
    let pointer = AnnotationKind::Primary.span(excerpt.pointer.clone());
    let snippet = Snippet::source(&excerpt.text).line_start(*line).annotation(pointer);
    if excerpt.text[..excerpt.pointer.start].chars().count() + 1 == *column {
        title.element(snippet.path(file))
    } else {
        // The excerpt of a long line begins in its middle, where the snippet would miscount the column.
        title.element(Origin::path(file).line(*line).char_column(*column)).element(snippet)
    }
}
