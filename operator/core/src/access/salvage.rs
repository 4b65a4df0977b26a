//! What awaits a person's review: sections of aws-auth that did not parse, saved before Drover replaces them, and the
//! time at which the ConfigMap was deleted.

use drover_crds::Reason;

use super::aws_auth::{MAX_BYTES, size_of};
use super::identity::printable;
use super::{AwsAuth, Data, Health, Section, SectionName};
use crate::report::Report;
use crate::text::short_hash;

pub const CONFIG_MAP: &str = "drover-aws-auth-salvage";
pub(super) const DELETED_AT: &str = "deletedAt";

/// The salvage ConfigMap's data with each broken section that is about to be replaced.
pub(super) fn with_replaced(saved: &Data, live: &Data, aws_auth: &AwsAuth) -> Data {
    let replaced = aws_auth.sections().into_iter().filter(|section| section.is_broken() && section.is_edited());
    let texts = replaced.filter_map(|section| Some((section.name(), live.get(section.name().as_str())?)));
    let mut all: Data = texts.map(|(name, text)| (format!("{name}.{}", short_hash(text)), text.clone())).collect();
    // Earlier texts give way only if they do not fit: the repair must not fail for want of room.
    for (key, text) in saved {
        if size_of(&all) + key.len() + text.len() <= MAX_BYTES {
            all.insert(key.clone(), text.clone());
        }
    }
    all
}

/// A report for each section that is broken now, then for each saved one that awaits review.
pub(super) fn damage(aws_auth: &AwsAuth, saved: &Data) -> Vec<Report> {
    let describe = |section: &Section, remedy: &str| {
        let Health::Broken { line, problem } = section.health() else { return None };
        let message = format!("{} of aws-auth failed to parse at line {line} ({problem}), {remedy}", section.name());
        let message = printable(&message);
        Some(Report::stalled(Reason::AwsAuthUnparsable, message))
    };
    let broken = aws_auth.sections().into_iter().filter(|section| !section.is_edited());
    let broken = broken.filter_map(|section| describe(section, "which locks out everyone in it; fix it by hand"));
    let replaced = saved.iter().filter_map(|(key, text)| {
        let name = SectionName::ALL.into_iter().find(|name| key.starts_with(name.as_str()))?;
        let remedy = format!(
            "so Drover put back only its own grants and the nodes; the text is key {key} of ConfigMap \
             kube-system/{CONFIG_MAP}: add back who else belongs, then delete that ConfigMap"
        );
        describe(&Section::read(name, Some(text)), &remedy)
    });
    let deleted = saved.get(DELETED_AT).map(|time| {
        let message = format!(
            "aws-auth was deleted at {}, so Drover put back what it had last seen there; check who that is with `drover \
             access list`, then delete ConfigMap kube-system/{CONFIG_MAP}",
            printable(time)
        );
        Report::stalled(Reason::AwsAuthDeleted, message)
    });
    broken.chain(replaced).chain(deleted).collect()
}
