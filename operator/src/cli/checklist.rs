use drover_crds::{Check, CheckResult};

use super::layout::{Cell, Colour, Style, table};

pub fn checklist(checks: &[Check], style: Style) -> String {
    table(&checks.iter().map(row).collect::<Vec<_>>(), style)
}

fn row(check: &Check) -> Vec<Cell> {
    let mark = match check.result {
        CheckResult::Passed => Cell::coloured("ok", Colour::Green),
        CheckResult::Failed => Cell::coloured("FAILED", Colour::Red),
        CheckResult::Unknown => Cell::coloured("unknown", Colour::Yellow),
        CheckResult::Skipped => "skipped".into(),
    };
    let reason = check.reason.as_ref().map(|reason| format!("{reason}: ")).unwrap_or_default();
    vec![mark, (&check.name).into(), format!("{reason}{}", check.message).into()]
}
