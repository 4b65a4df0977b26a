//! `drover audit`: what the authenticator makes of an aws-auth, and what is wrong with it. It only reads.

mod files;
mod live;

use anyhow::Result;
use clap::Args;
use drover_core::access::audit;
use drover_core::access::entries::policy_names;
use drover_crds::Severity;
use drover_tools::audit::Mapping;
use drover_tools::document::Diagnostic;
use serde::Serialize;

use super::access::{headed, or_dash};
use super::connect::Which;
use super::input;
use super::layout::{Cell, Colour};
use super::output::{self, counted};
use super::output::{Exit, Format, print};

#[derive(Args)]
#[command(mut_arg("filename", |it| it.required(false).conflicts_with_all(["cluster", "region"])))]
pub struct Arguments {
    #[command(flatten)]
    files: input::Files,
    /// The output's format.
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    which: Which,
}

/// It is also the JSON output, so scripts rely on its fields.
#[derive(Default, Serialize)]
struct Audit {
    mappings: Vec<Mapping>,
    accounts: Vec<String>,
    findings: Vec<Finding>,
    /// The findings again, if they point into files.
    #[serde(skip)]
    diagnostics: Vec<Diagnostic>,
}

#[derive(Serialize)]
struct Finding {
    code: String,
    severity: Severity,
    message: String,
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    location: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    /// Of the file or, in a live cluster, of the section.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u64>,
}

impl From<audit::Finding> for Finding {
    fn from(found: audit::Finding) -> Self {
        let (location, code) = (Some(found.location()), found.code.as_str().into());
        Self { code, severity: found.severity, message: found.message, location, file: None, line: found.place.line }
    }
}

impl From<drover_crds::Finding> for Finding {
    fn from(drover_crds::Finding { severity, code, message }: drover_crds::Finding) -> Self {
        Self { code, severity, message, location: None, file: None, line: None }
    }
}

pub async fn run(Arguments { files, output, which }: Arguments) -> Result<Exit> {
    let audit = if files.is_empty() { live::audit(&which).await? } else { files::audit(&files.read()?)? };
    match output {
        Format::Json => output::print_json(&audit)?,
        Format::Text => audit.print()?,
    }
    Ok(if audit.count(Severity::Error) == 0 { Exit::Success } else { Exit::Findings })
}

impl Audit {
    fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    fn print(&self) -> Result<()> {
        let accounts = self.accounts.iter().map(|id| vec![id.into(), "(each caller's ARN)".into(), or_dash("")]);
        let rows: Vec<_> = self.mappings.iter().flat_map(mapping_rows).chain(accounts).collect();
        if !rows.is_empty() {
            print(&(headed(&["IN EFFECT", "USERNAME", "GROUPS"], rows.into_iter()) + "\n"))?;
        }
        if !self.diagnostics.is_empty() {
            output::print_diagnostics(&self.diagnostics)?;
        } else if !self.findings.is_empty() {
            print(&(headed(&["SEVERITY", "CODE", "WHERE", "FINDING"], self.findings.iter().map(Finding::row)) + "\n"))?;
        }
        let (mappings, accounts) = (counted(self.mappings.len(), "mapping"), counted(self.accounts.len(), "account"));
        let (errors, warnings) = (self.count(Severity::Error), self.count(Severity::Warning));
        print(&format!(
            "{mappings} and {accounts} in effect: {}, {}\n",
            counted(errors, "error"),
            counted(warnings, "warning")
        ))
    }
}

impl Finding {
    fn row(&self) -> Vec<Cell> {
        let severity = match self.severity {
            Severity::Error => Cell::coloured("error", Colour::Red),
            Severity::Warning => Cell::coloured("warning", Colour::Yellow),
            Severity::Info => "info".into(),
        };
        let place: Vec<_> = self.location.clone().into_iter().chain(self.line.map(|it| format!("line {it}"))).collect();
        vec![severity, (&self.code).into(), or_dash(&place.join(", ")), (&self.message).into()]
    }
}

/// One for each answer that the authenticator may give.
fn mapping_rows(mapping: &Mapping) -> Vec<Vec<Cell>> {
    let only = mapping.username.as_ref().zip(mapping.groups.as_ref());
    let answers = only.into_iter().chain(mapping.one_of.iter().map(|it| (&it.username, &it.groups)));
    let row = |(username, groups): (&String, &Vec<String>)| {
        let rights = [groups.clone(), policy_names(&mapping.policies)].concat().join(", ");
        vec![(&mapping.arn).into(), or_dash(username), or_dash(&rights)]
    };
    answers.map(row).collect()
}
