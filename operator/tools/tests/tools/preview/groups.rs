use std::collections::BTreeSet;
use std::sync::Arc;

use drover_core::access::AwsAuth;
use drover_core::group::{Action, AutoScalingGroup, NodeHealth};
use drover_crds::keys;
use drover_tools::preview::{AccessVerb, NodeChanges, Preview, Scope, Verb};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use super::{access_changes, access_of, edited, live, manifest, preview_of_edit, read, rehearse};
use crate::support::sizes::{removals, scaled};
use crate::support::world::World;
use crate::support::{at, cluster, iam, seeded};

fn sized(mut patch: Value) -> Value {
    (patch["minSize"], patch["desiredCapacity"], patch["maxSize"]) = (json!(1), json!(3), json!(5));
    patch
}

fn nodes(preview: &Preview) -> &NodeChanges {
    preview.resources.last().unwrap().nodes.as_ref().unwrap()
}

fn texts(items: &BTreeSet<String>) -> Vec<&str> {
    items.iter().map(String::as_str).collect()
}

#[test]
fn a_new_group_gets_a_role_a_grant_and_a_revision() {
    let world = World::new(sized(json!({"iam": null})));
    let mut resources = live(&world);
    resources.groups.clear();
    let scope = Scope::all(&read(&[edited(&world, json!({}))]), resources).remove(0);
    let preview = rehearse(scope, &world, cluster(), access_of(&world));

    let NodeChanges { before, after, created_stacks, .. } = nodes(&preview);
    assert_eq!((preview.resources[0].action, *before, *after, created_stacks.len()), (Verb::Create, 0, 3, 2));
    assert_eq!(access_changes(&preview), [format!("Grant the role of stack {}", created_stacks[0])]);
    assert_eq!((&preview.resources[0].waits[..], &preview.resources[0].blocked_by), (&[][..], &None));
}

#[test]
fn only_the_fields_that_need_new_nodes_are_blamed() {
    let world = World::ready(sized(json!({})));
    let preview = preview_of_edit(&world, json!({"volumeSize": 100, "instanceType": "m5.large", "maxSize": 9}));
    let fields: Vec<_> = preview.resources[0].fields.iter().map(|it| it.field.as_str()).collect();
    assert_eq!(fields, ["spec.instanceType", "spec.maxSize", "spec.volumeSize"]);
    assert_eq!((preview.resources[0].action, nodes(&preview).replaced), (Verb::Replace, 3));
    assert_eq!(texts(&nodes(&preview).replaced_for), ["spec.volumeSize"]);
}

#[test]
fn the_size_is_the_autoscalers_until_desired_capacity_changes() {
    let mut world = World::ready(sized(json!({})));
    world.autoscale(5);
    assert!(!preview_of_edit(&world, json!({})).has_changes());
    assert_eq!(nodes(&preview_of_edit(&world, json!({"volumeSize": 100}))).after, 5);

    world.node("node-4").health = NodeHealth::Lost;
    let shrunk = preview_of_edit(&world, json!({"desiredCapacity": 4}));
    assert_eq!((shrunk.resources[0].action, texts(&nodes(&shrunk).drained)), (Verb::Update, vec!["node-4"]));
}

#[test]
fn leaving_a_size_out_changes_no_size() {
    for (fields, size, edit, _) in removals() {
        let preview = preview_of_edit(&scaled("SelfManaged", &fields, size), edit.clone());
        let NodeChanges { before, after, drained, .. } = nodes(&preview);
        assert_eq!((*before, *after, drained.len()), (size, size, 0), "{fields} {edit}");
    }
}

#[test]
fn another_way_to_say_what_the_nodes_have_replaces_none() {
    let respelled = [json!({"privateNetworking": true}), json!({"instanceTypes": ["m5.large"]})];
    for edit in respelled.into_iter().chain([json!({"tags": {"team": "a"}})]) {
        let preview = preview_of_edit(&World::ready(json!({})), edit.clone());
        assert_eq!((preview.resources[0].action, nodes(&preview).replaced), (Verb::Update, 0), "{edit}");
    }
}

#[test]
fn a_spec_that_would_stall_replaces_nothing() {
    let world = World::ready(sized(json!({})));
    let preview = preview_of_edit(&world, json!({"instanceType": "m9.nonesuch", "labels": {"a": "b"}}));
    assert!(preview.resources[0].blocked_by.as_ref().unwrap().message.contains("m9.nonesuch"));
    assert_eq!(
        (preview.resources[0].action, nodes(&preview).replaced, nodes(&preview).relabelled.len()),
        (Verb::Update, 0, 3)
    );
}

#[test]
fn a_pause_or_a_window_is_named_and_so_is_the_roll_behind_it() {
    let mut world = World::ready(sized(json!({})));
    world.annotate(keys::ROLLOUT_PAUSED, Some("true"));
    world.facts.windows = serde_json::from_value(json!([{"start": "03:00", "duration": "1h"}])).unwrap();
    let preview = preview_of_edit(&world, json!({"volumeSize": 100}));
    let waits: Vec<_> = preview.resources[0].waits.iter().map(|it| it.reason).collect();
    assert_eq!((waits, nodes(&preview).replaced), (vec!["RolloutPaused", "WaitingForWindow"], 3));
}

#[test]
fn a_suspended_group_only_waits() {
    let preview = preview_of_edit(&World::ready(sized(json!({}))), json!({"volumeSize": 100, "suspend": true}));
    assert_eq!((preview.resources[0].waits[0].reason, &preview.resources[0].nodes), ("Suspended", &None));
}

#[test]
fn mid_roll_it_tells_what_is_left_and_what_a_rollback_would_do() {
    let mut world = World::surging(json!({}));
    world.fill();
    let onwards = preview_of_edit(&world, json!({}));
    assert_eq!(texts(&nodes(&onwards).drained), ["node-1", "node-2", "node-3"]);
    let back = preview_of_edit(&world, json!({"volumeSize": null}));
    assert_eq!((texts(&nodes(&back).drained), nodes(&back).after), (vec!["node-4"], 3));
    assert!(nodes(&back).created_stacks.is_empty());
}

#[test]
fn an_operation_under_way_is_taken_to_succeed() {
    let mut world = World::ready(sized(json!({})));
    world.stack_is("UPDATE_IN_PROGRESS");
    assert_eq!(nodes(&preview_of_edit(&world, json!({"volumeSize": 100}))).replaced, 3);
}

#[test]
fn a_request_that_aws_has_yet_to_answer_does_not_hide_a_roll() {
    let mut world = World::ready(sized(json!({})));
    let status = Arc::make_mut(&mut world.facts.group).status.as_mut().unwrap();
    Action::Terminate { instance_ids: vec!["i-1".into()] }.note_sending(status);
    assert_eq!(nodes(&preview_of_edit(&world, json!({"volumeSize": 100}))).replaced, 3);
}

#[test]
fn pruning_a_group_drains_it_and_revokes_its_role() {
    let world = World::ready(sized(json!({})));
    let cluster_only = read(&[manifest("WorkloadCluster", "dev", &json!(live(&world).clusters[0].spec))]);
    let pruned = |namespace| {
        let mut scope = Scope::all(&cluster_only, live(&world)).remove(0);
        scope.prune(&cluster_only, namespace, at(0));
        rehearse(scope, &world, cluster(), access_of(&world))
    };
    let preview = pruned("platform");
    assert_eq!(
        (preview.resources[1].action, nodes(&preview).drained.len(), nodes(&preview).after),
        (Verb::Delete, 3, 0)
    );
    assert_eq!((access_changes(&preview), preview.resources[1].waits.len()), (vec!["Revoke role/nodes".into()], 0));
    assert!(!pruned("another").has_changes());
}

fn edits() -> impl Strategy<Value = Value> {
    let all = vec![
        json!({"desiredCapacity": 1}),
        json!({"desiredCapacity": 4}),
        json!({"maxSize": 7}),
        json!({"labels": {"team": "a"}}),
        json!({"taints": [{"key": "a", "effect": "NoSchedule"}]}),
        json!({"volumeSize": 100}),
        json!({"instanceType": "m6i.large"}),
        json!({"type": "Managed"}),
        json!({"iam": null}),
        json!({"iam": {"instanceRoleARN": iam("role/other")}}),
        json!({"rollout": {"maxSurge": 2}}),
    ];
    // Not `merged`, which would drop the nulls.
    subsequence(all, 0..4).prop_map(|edits| edits.iter().flat_map(|it| it.as_object().unwrap().clone()).collect())
}

/// The stacks, the Nodes that are to stay, and the roles in aws-auth.
fn state(world: &World) -> [BTreeSet<String>; 3] {
    let stacks = world.facts.revisions.iter().map(|it| &it.stack).chain(&world.facts.role_stacks);
    let nodes = world.scaling_groups().flat_map(AutoScalingGroup::active).filter_map(|it| world.facts.node_of(it));
    let aws_auth = AwsAuth::read(&world.access.aws_auth);
    let roles = aws_auth.roles.entries().map(|it| it.principal.clone());
    [stacks.map(|it| it.name.clone()).collect(), nodes.map(|it| it.name.clone()).collect(), roles.collect()]
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn what_is_previewed_is_what_the_reconciles_then_do(
        start in select(vec![json!({}), json!({"type": "Managed"}), json!({"iam": null})]),
        edit in edits(),
    ) {
        let mut world = World::ready(sized(start));
        let preview = preview_of_edit(&world, edit.clone());
        let ([stacks, old_nodes, roles], spec) = (state(&world), world.facts.group.spec.clone());
        world.edit(edit);
        world.run();
        let ([new_stacks, new_nodes, new_roles], said) = (state(&world), nodes(&preview));

        prop_assert_eq!(preview.has_changes(), spec != world.facts.group.spec);
        prop_assert_eq!(BTreeSet::from_iter(said.created_stacks.clone()), &new_stacks - &stacks);
        prop_assert_eq!((said.after as usize, &said.drained), (new_nodes.len(), &(&old_nodes - &new_nodes)));
        prop_assert_eq!(preview.resources[0].action == Verb::Replace, old_nodes.is_disjoint(&new_nodes));
        let count = |verb| preview.access.iter().filter(|it| it.action == verb).count();
        prop_assert_eq!(count(AccessVerb::Grant), (&new_roles - &roles).len());
        prop_assert_eq!(count(AccessVerb::Revoke), (&roles - &new_roles).len());
        prop_assert_eq!((&preview.resources[0].waits[..], &preview.resources[0].blocked_by), (&[][..], &None));
    }
}

#[test]
fn a_limit_on_age_counts_the_nodes_that_it_makes_due() {
    let mut world = World::ready(sized(json!({})));
    for (node, hours) in [("node-1", 100), ("node-2", 100), ("node-3", 1)] {
        world.node(node).registered = Some(at(-3600 * hours));
    }
    let preview = preview_of_edit(&world, json!({"maxNodeAge": "24h"}));
    let changes = nodes(&preview);
    assert_eq!((changes.replaced, changes.after, texts(&changes.replaced_for)), (2, 3, vec!["spec.maxNodeAge"]));
}
