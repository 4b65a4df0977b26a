use drover_core::adopt::Candidate;
use drover_core::group::diagnosis::Policies;
use drover_crds::keys;
use drover_tools::preview::{Preview, Scope, Verb};
use serde_json::{Value, json};

use super::{access_of, edited, live, manifest, preview_of_edit, read, rehearse};
use crate::support::eksctl::{STACK, managed, self_managed};
use crate::support::world::World;
use crate::support::{at, cluster};

/// Of what `drover import` prints for the stack, with this patch.
fn first_apply(candidate: Candidate, patch: Value) -> Preview {
    let world = World::adopting(candidate, patch);
    let mut resources = live(&world);
    resources.groups.clear();
    rehearse(Scope::all(&read(&[edited(&world, json!({}))]), resources).remove(0), &world, cluster(), access_of(&world))
}

#[test]
fn an_imported_group_keeps_its_stack_and_its_nodes() {
    for candidate in [self_managed(json!({})), managed(json!({}))] {
        let change = first_apply(candidate, json!({})).resources.remove(0);
        assert_eq!((change.action, &change.blocked_by, change.waits.len()), (Verb::Adopt, &None, 0));
        let nodes = change.nodes.unwrap();
        assert_eq!((nodes.adopted_stack.as_deref(), nodes.before, nodes.after), (Some(STACK), 3, 3));
        assert!(nodes.created_stacks.is_empty() && nodes.drained.is_empty());
    }
}

#[test]
fn a_spec_that_differs_stalls_on_its_fields() {
    let change = first_apply(self_managed(json!({})), json!({"volumeSize": 500})).resources.remove(0);
    let blocked_by = change.blocked_by.unwrap();
    assert_eq!((change.action, blocked_by.reason), (Verb::Adopt, "AdoptionMismatch"));
    assert!(blocked_by.message.contains("spec.volumeSize") && change.nodes.unwrap().adopted_stack.is_none());
}

#[test]
fn a_later_edit_rolls_off_the_adopted_stack() {
    for candidate in [self_managed(json!({})), managed(json!({}))] {
        let world = World::adopted(candidate, json!({}));
        assert!(!preview_of_edit(&world, json!({})).has_changes());
        let change = preview_of_edit(&world, json!({"volumeSize": 500})).resources.remove(0);
        assert_eq!((change.action, &change.blocked_by, &change.waits[..]), (Verb::Replace, &None, &[][..]));
        assert_eq!(change.nodes.unwrap().drained.len(), 3);
    }
}

#[test]
fn a_roll_onto_a_role_of_drovers_shows_the_policies_that_stay_behind_and_the_stack_that_keeps_them() {
    let mut world = World::adopted(self_managed(json!({})), json!({}));
    let of_aws = |name: &str| format!("arn:aws:iam::aws:policy/{name}");
    world.role_rights.policies = Policies {
        managed: vec![of_aws("AmazonEKSWorkerNodePolicy"), of_aws("AmazonS3ReadOnlyAccess")],
        inline: vec!["buckets".into()],
    };
    let change = preview_of_edit(&world, json!({"iam": null, "securityGroups": null})).resources.remove(0);
    let nodes = change.nodes.unwrap();
    assert_eq!(nodes.lost_policies, [of_aws("AmazonS3ReadOnlyAccess"), "buckets (inline)".into()]);
    assert!(nodes.deleted_stacks.is_empty() && change.findings.iter().any(|it| it.code == "stack-kept"));

    let on_the_same_role = preview_of_edit(&world, json!({"volumeSize": 500})).resources.remove(0);
    assert_eq!(on_the_same_role.nodes.unwrap().lost_policies, [""; 0]);
}

#[test]
fn pruning_an_imported_group_is_foreseen_to_be_held_until_it_is_confirmed() {
    for is_confirmed in [false, true] {
        let mut world = World::adopted(self_managed(json!({})), json!({}));
        world.annotate(keys::CONFIRM_DELETE, is_confirmed.then_some(STACK));
        let manifests = read(&[manifest("WorkloadCluster", "dev", &json!(live(&world).clusters[0].spec))]);
        let mut scope = Scope::all(&manifests, live(&world)).remove(0);
        scope.prune(&manifests, "platform", at(0));
        let change = rehearse(scope, &world, cluster(), access_of(&world)).resources.pop().unwrap();
        assert_eq!(change.blocked_by.map(|it| it.reason), (!is_confirmed).then_some("DeletionHeld"));
        let nodes = change.nodes.unwrap();
        assert_eq!((nodes.drained.is_empty(), nodes.deleted_stacks.contains(STACK)), (!is_confirmed, is_confirmed));
    }
}
