use drover_core::adopt::Candidate;
use drover_core::preview::{Preview, Scope, Verb};
use serde_json::{Value, json};

use super::{access_of, edited, live, preview_of_edit, read, rehearse};
use crate::adopt::eksctl::{STACK, managed, self_managed};
use crate::group::world::World;
use crate::support::cluster;

/// Of what `drover import` prints for the stack, with this patch.
fn first_apply(candidate: Candidate, patch: Value) -> Preview {
    let mut world = World::adopting(candidate, patch);
    world.facts.eksctl.candidate = Some(world.candidate.clone());
    let mut resources = live(&world);
    resources.groups.clear();
    rehearse(Scope::all(&read(&[edited(&world, json!({}))]), resources).remove(0), &world, cluster(), access_of(&world))
}

#[test]
fn an_imported_group_keeps_its_stack_and_its_nodes() {
    for candidate in [self_managed(json!({})), managed(json!({}))] {
        let change = first_apply(candidate, json!({})).resources.remove(0);
        assert_eq!((change.action, &change.obstacle, change.waits.len()), (Verb::Adopt, &None, 0));
        let nodes = change.nodes.unwrap();
        assert_eq!((nodes.adopted_stack.as_deref(), nodes.before, nodes.after), (Some(STACK), 3, 3));
        assert!(nodes.created_stacks.is_empty() && nodes.drained.is_empty());
    }
}

#[test]
fn a_spec_that_differs_stalls_on_its_fields() {
    let change = first_apply(self_managed(json!({})), json!({"volumeSize": 500})).resources.remove(0);
    let obstacle = change.obstacle.unwrap();
    assert_eq!((change.action, obstacle.reason), (Verb::Adopt, "AdoptionMismatch"));
    assert!(obstacle.message.contains("spec.volumeSize") && change.nodes.unwrap().adopted_stack.is_none());
}

#[test]
fn a_later_edit_rolls_off_the_adopted_stack() {
    for candidate in [self_managed(json!({})), managed(json!({}))] {
        let world = World::adopted(candidate, json!({}));
        assert!(!preview_of_edit(&world, json!({})).has_changes());
        let change = preview_of_edit(&world, json!({"volumeSize": 500})).resources.remove(0);
        assert_eq!((change.action, &change.obstacle, &change.waits[..]), (Verb::Replace, &None, &[][..]));
        assert_eq!(change.nodes.unwrap().drained.len(), 3);
    }
}
