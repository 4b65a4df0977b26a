//! `drover rollout history`.

use anyhow::Result;
use drover_crds::{NodeGroup, RollOutcome, RollRecord};

use crate::cli::layout::{Cell, Colour, Style, table};
use crate::cli::output::{self, Format};

pub fn print(group: &NodeGroup, format: Format) -> Result<()> {
    let rolls = group.status.as_ref().map_or(&[][..], |status| &status.history);
    if format == Format::Json {
        return output::print_json(&rolls);
    }
    if rolls.is_empty() {
        eprintln!("This resource has no roll on record.");
        return Ok(());
    }
    output::print(&render(rolls, Style::of_stdout()))
}

fn render(rolls: &[RollRecord], style: Style) -> String {
    let mut rows = vec!["ROLL CAUSE FROM TO STARTED ENDED OUTCOME".split(' ').map(Cell::from).collect()];
    rows.extend(rolls.iter().map(|roll| {
        let colour = match roll.outcome {
            RollOutcome::Completed => Colour::Green,
            RollOutcome::RolledBack | RollOutcome::Aborted => Colour::Red,
            RollOutcome::InProgress | RollOutcome::Superseded => Colour::Yellow,
        };
        vec![
            roll.number.to_string().into(),
            if roll.cause.is_empty() { "-" } else { &roll.cause }.into(),
            (&roll.from_release).into(),
            (&roll.to_release).into(),
            roll.started_at.0.to_string().into(),
            roll.ended_at.as_ref().map_or("-".into(), |time| time.0.to_string()).into(),
            Cell::coloured(format!("{:?}", roll.outcome), colour),
        ]
    }));
    let evidence =
        rolls.iter().filter_map(|roll| Some(vec![roll.number.to_string().into(), roll.evidence.as_ref()?.into()]));
    let evidence = table(&evidence.collect::<Vec<_>>(), style);
    table(&rows, style) + if evidence.is_empty() { "" } else { "\n" } + &evidence
}
