//! Entries of one principal. The last wins, groups never merge, and mapRoles is searched before mapUsers.

use std::collections::HashMap;

use drover_crds::Severity;

use super::{Code, Finding, Place, distinct_answers};
use crate::access::{AwsAuth, Entry, Key, Section, SectionName};

pub fn findings(aws_auth: &AwsAuth, section: &Section) -> Vec<Finding> {
    let mut by_key = HashMap::<Key, Vec<(Place, &Entry)>>::new();
    for (index, item) in section.items().enumerate() {
        let Some(entry) = &item.entry else { continue };
        let place = Place { key: section.name().to_string(), index: Some(index), line: item.line };
        by_key.entry(Key::of(&entry.principal)).or_default().push((place, entry));
    }
    by_key.iter().flat_map(|(key, entries)| of_principal(aws_auth, section.name(), key, entries)).collect()
}

fn of_principal(aws_auth: &AwsAuth, section: SectionName, key: &Key, entries: &[(Place, &Entry)]) -> Vec<Finding> {
    let answers = if section == SectionName::Accounts { Vec::new() } else { distinct_answers(aws_auth, key) };
    let is_behind_roles = section == SectionName::Users && aws_auth.roles.entries_of(key).next().is_some();
    let (mut findings, mut seen) = (Vec::new(), Vec::new());
    for (place, Entry { principal, identity, .. }) in entries {
        let answer = answers.iter().position(|answer| answer.means(identity));
        let fault = match (answer, answers.first()) {
            (None, Some(winner)) => {
                let by = if is_behind_roles { "mapRoles is searched first" } else { "a later entry wins" };
                let message = format!(
                    "{principal} is mapped as {identity} to no effect: {by}, as {winner}; keep one, or give them \
                     separate roles"
                );
                Some((Severity::Error, Code::DuplicateConflicting, message))
            }
            _ if seen.contains(&answer) || is_behind_roles => {
                let advice = if identity.is_any_node() {
                    "leave it if eksctl made it: it counts node groups so"
                } else {
                    "remove one"
                };
                Some((
                    Severity::Info,
                    Code::DuplicateIdentical,
                    format!("{principal} is mapped the same way again; {advice}"),
                ))
            }
            _ if !seen.is_empty() => {
                let message = format!(
                    "{principal} is in mapUsers in two spellings that grant different things, and either may answer \
                     any request; keep one"
                );
                Some((Severity::Error, Code::DuplicateNondeterministic, message))
            }
            _ => None,
        };
        if (answer.is_some() || answers.is_empty()) && !seen.contains(&answer) {
            seen.push(answer);
        }
        findings.extend(fault.map(|(severity, code, message)| Finding {
            code,
            severity,
            message,
            place: place.clone(),
            principal: Some(principal.clone()),
        }));
    }
    findings
}
