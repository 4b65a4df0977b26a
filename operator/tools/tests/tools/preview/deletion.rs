//! A deletion that would stall once its nodes have gone. AWS is asked while they are still there.

use drover_core::access::usage::User;
use drover_core::group::Revision;
use drover_crds::keys;
use drover_tools::preview::{Change, Scope};
use serde_json::json;

use super::{access_of, live, manifest, preview_of_edit, read, rehearse_all};
use crate::support::eksctl::{ROLE, STACK, self_managed};
use crate::support::world::{OWN_ROLE, World};
use crate::support::{at, cluster, iam};

/// What AWS names today as using whatever the group's nodes have.
fn own_users(world: &World) -> Vec<User> {
    let revisions = &world.facts.revisions;
    let instances = revisions.iter().flat_map(Revision::instances).map(|it| User::Instance(it.id.clone()));
    instances.chain(revisions.iter().map(|it| User::DroverStack(it.stack.name.clone()))).collect()
}

fn on_its_own_role() -> World {
    let mut world = World::ready(json!({"iam": null, "desiredCapacity": 2}));
    for user in own_users(&world) {
        world.role_usage.add(OWN_ROLE, user);
    }
    world
}

/// Its deletion is confirmed.
fn adopted() -> World {
    let mut candidate = self_managed(json!({}));
    candidate.stack.outputs.insert("InstanceRoleARN".into(), iam(ROLE));
    let mut world = World::adopted(candidate, json!({}));
    world.annotate(keys::CONFIRM_DELETE, Some(STACK));
    for user in own_users(&world) {
        world.borrowers.push(user.to_string());
        world.role_usage.add(ROLE, user);
    }
    world
}

/// What becomes of the first group when all are pruned.
fn pruned(worlds: &[&World]) -> Change {
    let mut resources = live(worlds[0]);
    resources.groups = worlds.iter().flat_map(|world| live(world).groups).collect();
    let manifests = read(&[manifest("WorkloadCluster", "dev", &json!(resources.clusters[0].spec))]);
    let mut scope = Scope::all(&manifests, resources).remove(0);
    scope.prune(&manifests, "platform", at(0));
    let preview = rehearse_all(scope, worlds, cluster(), access_of(worlds[0]));
    preview.resources.into_iter().find(|change| change.name == "workers").unwrap()
}

/// What blocks the preview is, word for word, where the reconciles then stall.
#[track_caller]
fn assert_stall_is_foreseen(mut world: World, user: &str) {
    let change = pruned(&[&world]);
    let (blocked_by, nodes) = (change.blocked_by.unwrap(), change.nodes.unwrap());
    assert_eq!((blocked_by.reason, nodes.drained.len(), nodes.after), ("RoleInUse", world.facts.nodes.len(), 0));
    assert!(blocked_by.message.contains(&format!("is still used by {user};")), "{}", blocked_by.message);

    let gone = own_users(&world).into_iter().collect();
    world.role_usage = world.role_usage.without(&gone);
    world.borrowers.retain(|borrower| gone.iter().all(|user| user.to_string() != *borrower));
    world.delete();
    world.run();
    assert_eq!(world.decide().report.message, blocked_by.message);
    assert!(world.facts.role_stacks.iter().all(|stack| !nodes.deleted_stacks.contains(&stack.name)));
}

#[test]
fn a_groups_own_nodes_do_not_hold_its_deletion() {
    for (world, stacks) in [(on_its_own_role(), 2), (adopted(), 1)] {
        let change = pruned(&[&world]);
        assert_eq!((change.blocked_by, change.nodes.unwrap().deleted_stacks.len()), (None, stacks));
    }
}

#[test]
fn a_node_outside_drover_on_the_role_that_drover_made_is_foreseen_to_stall_it() {
    let mut world = on_its_own_role();
    world.role_usage.add(OWN_ROLE, User::Instance("i-karpenter".into()));
    assert_stall_is_foreseen(world, "instance i-karpenter");
}

#[test]
fn a_borrower_of_an_adopted_stack_is_foreseen_to_stall_it() {
    let mut world = adopted();
    world.borrowers.push("stack eksctl-dev-nodegroup-other".into());
    assert_stall_is_foreseen(world, "stack eksctl-dev-nodegroup-other");
}

#[test]
fn a_borrower_that_is_pruned_too_holds_nothing() {
    let (mut world, mut other) = (adopted(), World::ready(json!({})));
    // It is rehearsed after the lender.
    other.group().metadata.name = Some("younger".into());
    world.borrowers.extend(own_users(&other).iter().map(ToString::to_string));
    assert_eq!(pruned(&[&world]).blocked_by.unwrap().reason, "RoleInUse");

    let change = pruned(&[&world, &other]);
    assert_eq!((change.blocked_by, change.nodes.unwrap().deleted_stacks.contains(STACK)), (None, true));
}

#[test]
fn a_former_role_is_foreseen_to_stay_for_a_node_outside_drover() {
    let mut world = on_its_own_role();
    let role_stack = world.facts.role_stacks[0].name.clone();
    let is_deleted = |world: &World| {
        let edit = json!({"iam": {"instanceRoleARN": iam("role/nodes")}});
        preview_of_edit(world, edit).resources.remove(0).nodes.unwrap().deleted_stacks.contains(&role_stack)
    };
    assert!(is_deleted(&world));
    world.role_usage.add(OWN_ROLE, User::Instance("i-karpenter".into()));
    assert!(!is_deleted(&world));
}
