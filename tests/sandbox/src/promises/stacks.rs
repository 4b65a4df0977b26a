//! Rules for the operator's calls to AWS.

use serde_json::Value;

use super::standing::Moment;
use crate::Writer;
use crate::authenticator::Mappings;
use crate::kubernetes::objects::is_being_deleted;
use crate::records::{Records, StackCall};

/// What a NodeGroup asks for: its spec, and its request for a restart.
type Asked<'a> = (&'a Value, &'a Value);

fn creations(records: &Records) -> impl Iterator<Item = &StackCall> {
    records.stack_calls.iter().filter(|call| !call.is_deletion)
}

/// Someone else may remove the role just after the operator has seen it, and that is not the operator's fault.
pub fn launches_before_authorising(records: &Records) -> Vec<String> {
    let finding = |call: &StackCall| {
        let role = call.supplied_roles.iter().find(|role| !was_authorised(records, call, role))?;
        Some(format!("stack {} was created while {role} was not authorised", call.stack.name))
    };
    creations(records).filter(|call| call.stack.is_revision).filter_map(finding).collect()
}

/// Whether the role was authorised at the call, or had been until someone other than the operator acted.
fn was_authorised(records: &Records, call: &StackCall, role: &str) -> bool {
    let cluster = &call.owner.cluster;
    let revisions = records.aws_auth.get(cluster).into_iter().flatten().filter(|it| it.revision <= call.revision);
    let mut events: Vec<_> = revisions.map(|it| (it.time.min(call.time), &it.writer, Some(&*it.mappings))).collect();
    if let Some(history) = records.entries.get(cluster) {
        let changes = history.changes_of(role).iter();
        events.extend(changes.flat_map(|it| [it.time, it.effective].map(|time| (time, &it.author.writer, None))));
    }
    events.retain(|(time, ..)| *time <= call.time);
    events.sort_by_key(|(time, ..)| *time);
    let nothing = Mappings::default();
    let mut moment = Moment { records, cluster, aws_auth: &nothing, revision: 0, time: call.time };
    let (mut holds, mut is_excused) = (false, false);
    for (time, writer, aws_auth) in events {
        moment = Moment { time, aws_auth: aws_auth.unwrap_or(moment.aws_auth), ..moment };
        if std::mem::replace(&mut holds, moment.authorises_nodes(role)) {
            is_excused = !holds && *writer != Writer::Operator;
        }
    }
    is_excused || Moment { time: call.time, ..moment }.authorises_nodes(role)
}

pub fn creates_a_second_stack(records: &Records) -> Vec<String> {
    let finding = |call: &StackCall| {
        let spec = specs_until(records, call).pop()?;
        let mut living = creations(records).filter(|first| call.siblings.iter().any(|it| it.id == first.stack.id));
        let is_for_new_image =
            |first: &StackCall| spec.0["releaseVersion"] == "Latest" && first.releases < call.releases;
        let is_same = |first: &StackCall| !is_for_new_image(first) && first.authority == call.authority;
        let first = living.find(|first| spec_behind(records, first) == Some(spec) && is_same(first))?;
        Some(format!("stack {} was created for the same spec as {}", call.stack.name, first.stack.name))
    };
    creations(records).filter_map(finding).collect()
}

/// The specs that a call's NodeGroup had had by then, oldest first.
fn specs_until<'a>(records: &'a Records, call: &StackCall) -> Vec<Asked<'a>> {
    let history = records.history_of(&call.owner).take_while(|change| change.revision <= call.revision);
    let mut specs: Vec<_> = history
        .map(|change| {
            (&change.object["spec"], &change.object["metadata"]["annotations"]["eks.drover.dev/restarted-at"])
        })
        .collect();
    specs.dedup();
    specs
}

/// The spec for which a stack was made. That is unknown if the spec before it never got a stack: the edit may have
/// come between the operator's read and its call.
fn spec_behind<'a>(records: &'a Records, call: &StackCall) -> Option<Asked<'a>> {
    let mut specs = specs_until(records, call);
    let latest = specs.pop()?;
    let was_served = |spec: Asked| {
        creations(records).any(|other| {
            other.revision < call.revision
                && (&other.owner, other.stack.is_revision) == (&call.owner, call.stack.is_revision)
                && specs_until(records, other).pop() == Some(spec)
        })
    };
    specs.pop().is_none_or(was_served).then_some(latest)
}

pub fn deletes_a_serving_stack(records: &Records) -> Vec<String> {
    let is_unwanted = |call: &StackCall| {
        let latest = records.history_of(&call.owner).rfind(|change| change.revision <= call.revision);
        latest.is_some_and(|change| is_being_deleted(&change.object))
    };
    let deletions = records.stack_calls.iter().filter(|call| call.is_deletion && call.stack.nodes > 0);
    deletions
        .filter(|call| !is_unwanted(call) && call.siblings.iter().all(|sibling| sibling.nodes == 0))
        .map(|call| format!("stack {} was deleted while it alone served {}", call.stack.name, call.owner.name))
        .collect()
}
