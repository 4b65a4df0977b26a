//! Reading a group's stacks.

use std::sync::Arc;

use drover_core::group::{GroupStacks, Revision, recall, with_metadata_default};
use drover_core::report::Report;
use drover_core::stack::template::Deployed;
use drover_core::stack::{GroupId, Kind, Shape, Stack};
use drover_crds::{GroupType, NodeGroup, Reason, keys};
use kube::ResourceExt;
use tokio::time::Instant;

use crate::aws::{Account, Inventory};
use crate::error::ReconcileError;

/// Reads each stack that could be the group's: those that resyncs found by tag, those that it names, and the next.
pub async fn read_stacks(
    account: &Account,
    inventory: &Inventory,
    id: &GroupId,
    group: &NodeGroup,
    is_nudged: bool,
) -> Result<GroupStacks, ReconcileError> {
    let began = Instant::now();
    let mut names = inventory.leads(id);
    let status = group.status.iter();
    names.extend(status.clone().flat_map(|status| &status.revisions).map(|revision| revision.stack_name.clone()));
    names.extend(status.flat_map(|status| &status.pending_stack).map(|pending| pending.name.clone()));
    names.extend(group.spec.adopted_stack().map(String::from));
    let restart = group.annotations().get(keys::RESTARTED_AT).map(String::as_str);
    let mut next = vec![id.revision_name(&Shape::of(&with_metadata_default(&group.spec, None)).with_restart(restart))];
    next.extend((!group.spec.supplies_role()).then(|| id.role_stack_name(&group.spec)));
    let (known, is_deleted) = (names.clone(), group.metadata.deletion_timestamp.is_some());
    names.extend(next.iter().cloned());
    names.sort();
    names.dedup();

    let mut stacks = GroupStacks::default();
    // To overlook the next stack is harmless while the group lives: CloudFormation refuses to make it twice.
    for stack in account.stacks_named(&names, |name| is_deleted || known.iter().any(|known| known == name)).await? {
        match stack.owner().filter(|(owner, _)| owner == id) {
            Some((_, Kind::Role)) => stacks.role_stacks.push(stack),
            Some((_, Kind::Revision)) => {
                let deployed = inventory.deployed(id, &stack);
                let is_emptied =
                    inventory.latest(id).is_some_and(|known| known.role_stacks.iter().any(|it| it.id == stack.id));
                match read_revision(account, id, stack, deployed, is_nudged).await {
                    // An old answer has its former tags, and the template is the new one.
                    Err(ReconcileError::Failed(report)) if is_emptied && report.reason == Reason::StackConflict => {
                        return Err(ReconcileError::Stale);
                    }
                    revision => stacks.revisions.push(revision?),
                }
            }
            None if next.contains(&stack.name) && !is_deleted => {
                return Err(conflict(&stack.name, "it lacks this group's tags"));
            }
            None => {}
        }
    }
    read_scaling_groups(account, &mut stacks.revisions).await?;
    stacks.revisions.sort_by_key(|revision| revision.deployed.record.sequence);
    inventory.record(id, &names, stacks.clone(), began);
    Ok(stacks)
}

/// Spares a group at rest its first direct read, if its status has a summary of the stack that a resync has listed.
pub async fn recall_stacks(
    account: &Account,
    inventory: &Inventory,
    id: &GroupId,
    group: &NodeGroup,
) -> Result<(), ReconcileError> {
    let Some(listing) = inventory.take_listing(id) else { return Ok(()) };
    let Some(mut revision) = recall(group, listing.stack, listing.scaling_group) else { return Ok(()) };
    let image = &revision.deployed.record.resolved.image;
    (revision.available_release, revision.image_expires) =
        (account.recommended_release(image, false).await?, account.image_expiry(image).await?);
    let stacks = GroupStacks { role_stacks: listing.role_stacks, revisions: vec![revision] };
    let names: Vec<_> = stacks.all().map(|stack| stack.name.clone()).collect();
    inventory.record(id, &names, stacks, listing.began);
    Ok(())
}

/// All but its Auto Scaling group.
async fn read_revision(
    account: &Account,
    id: &GroupId,
    stack: Stack,
    deployed: Option<Arc<Deployed>>,
    is_nudged: bool,
) -> Result<Revision, ReconcileError> {
    let deployed = match deployed {
        Some(deployed) => deployed,
        None => {
            Arc::new(Deployed::read(&account.get_template(&stack.id).await?).map_err(|why| unreadable(&stack, &why))?)
        }
    };
    let available_release = account.recommended_release(&deployed.record.resolved.image, is_nudged).await?;
    let image_expires = account.image_expiry(&deployed.record.resolved.image).await?;
    let mut revision =
        Revision { stack, deployed, scaling_group: None, managed: None, available_release, image_expires };
    if !revision.is_self_managed() {
        revision.managed =
            account.describe_managed_group(&id.cluster, revision.group_name()).await?.map(|(group, _)| group);
    }
    Ok(revision)
}

/// In one call, so that they are of one moment.
async fn read_scaling_groups(account: &Account, revisions: &mut [Revision]) -> Result<(), ReconcileError> {
    let name_of = |revision: &Revision| match revision.deployed.record.type_ {
        GroupType::SelfManaged => Some(revision.group_name().to_owned()),
        GroupType::Managed => revision.managed.as_ref()?.scaling_group.clone(),
    };
    let names: Vec<_> = revisions.iter().filter_map(name_of).collect();
    if !names.is_empty() {
        let found = account.scaling_groups(&names).await?;
        for revision in revisions {
            revision.scaling_group =
                name_of(revision).and_then(|name| found.iter().find(|it| it.name == name).cloned());
        }
    }
    Ok(())
}

/// While an eksctl stack is being adopted or emptied, its tags and its template may be of either side.
fn unreadable(stack: &Stack, why: &str) -> ReconcileError {
    if stack.is_eksctls() && stack.status.phase().is_in_progress() {
        return Report::waiting(Reason::UpdatingStack, format!("waiting for stack {} to be updated", stack.name))
            .into();
    }
    conflict(&stack.name, why)
}

fn conflict(stack: &str, why: &str) -> ReconcileError {
    let message = format!("Drover will not touch stack {stack}, because {why}; undo that, or delete the stack by hand");
    Report::stalled(Reason::StackConflict, message).into()
}
