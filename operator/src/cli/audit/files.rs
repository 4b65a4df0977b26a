//! aws-auth in files.

use anyhow::{Result, ensure};
use drover_core::access::audit;
use drover_crds::Severity;
use drover_tools::audit::{Manifest, mappings};
use drover_tools::document::{self, Source};

use super::{Audit, Finding};

/// Each file is judged alone. One without aws-auth is passed over, as long as another has it.
pub fn audit(sources: &[Source]) -> Result<Audit> {
    let (mut audit, mut is_found) = (Audit::default(), false);
    for source in sources {
        let Some(manifest) = Manifest::find(source)? else { continue };
        is_found = true;
        audit.mappings.extend(manifest.aws_auth.iter().flat_map(mappings));
        audit.accounts.extend(manifest.aws_auth.iter().flat_map(audit::accounts));
        for found in manifest.findings() {
            let span = manifest.span_of(source, &found.place);
            let severity = match found.severity {
                Severity::Error => document::Severity::Error,
                Severity::Warning => document::Severity::Warning,
                Severity::Info => document::Severity::Note,
            };
            audit.diagnostics.push(source.diagnostic(severity, span, &found.message).about(found.code.as_str()));
            audit.findings.push(Finding {
                file: Some(source.name().into()),
                line: Some(span.line as u64),
                ..found.into()
            });
        }
    }
    ensure!(
        is_found,
        "the files hold no ConfigMap aws-auth; `kubectl -n kube-system get configmap aws-auth -o yaml` prints it"
    );
    Ok(audit)
}
