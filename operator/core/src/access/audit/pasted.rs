//! The lines of a section that hold a pasted character.

use drover_crds::Severity;

use super::{Code, Finding, Place};
use crate::access::pasted::{Character, Pasted};
use crate::access::{Health, Section};

/// A parser reads on past a no-break space, and gives up on a later line.
pub fn cause_of_error(section: &Section, line: u64) -> Option<&Pasted> {
    section.pasted().iter().rfind(|it| it.line <= line && it.character == Character::NoBreakSpace)
}

/// All but the one that is named as the reason why the section does not parse.
pub fn findings(section: &Section) -> Vec<Finding> {
    let named = match section.health() {
        Health::Broken { line, .. } => cause_of_error(section, *line),
        _ => None,
    };
    let others = section.pasted().iter().filter(|pasted| Some(*pasted) != named);
    others.map(|pasted| finding(section, pasted)).collect()
}

fn finding(section: &Section, Pasted { line, character }: &Pasted) -> Finding {
    let begun = section.items().enumerate().filter(|(_, item)| item.line.is_some_and(|first| first <= *line));
    let (index, item) = begun.last().unzip();
    let principal = item.and_then(|item| Some(item.entry.as_ref()?.principal.clone()));
    let place = Place { key: section.name().to_string(), index, line: Some(*line) };
    let message = format!("{place} has {}", character.describe());
    Finding { code: Code::PastedCharacter, severity: Severity::Error, message, place, principal }
}
