//! A summary in the status takes a template's place only where it cannot change a decision.

use std::sync::Arc;
use std::time::{Duration, Instant};

use drover_core::group::{GroupStacks, Revision, StaleReadFilter, recall};
use serde_json::{Value, json};

use crate::support::world::World;

fn recalled(world: &World) -> Option<Revision> {
    let Revision { stack, scaling_group, .. } = world.facts.revisions[0].clone();
    recall(&world.facts.group, stack, scaling_group.unwrap())
}

/// As a new leader finds it.
fn without_template(patch: Value) -> World {
    let mut world = World::ready(patch);
    world.facts.revisions[0] = recalled(&world).unwrap();
    assert!(world.facts.revisions[0].deployed.is_recalled());
    world
}

#[test]
fn a_group_at_rest_is_decided_alike_from_its_summary() {
    for patch in [json!({"type": "Managed"}), json!({"type": "SelfManaged", "spot": true, "labels": {"a": "b"}})] {
        let (read, world) = (World::ready(patch.clone()), without_template(patch));
        let decision = world.decide();
        assert!(!decision.needs_template(&world.facts));
        assert_eq!((decision.status, decision.report), (read.decide().status, read.decide().report));
        let [read, recalled] = [&read, &world].map(|world| &world.facts.revisions[0]);
        assert_eq!(read.deployed.has_spot(), recalled.deployed.has_spot());
        assert_eq!(read.managed.is_some(), recalled.managed.is_some());
    }
}

#[test]
fn whatever_is_to_be_done_needs_the_template() {
    let edits = [
        json!({"labels": {"a": "b"}}),
        json!({"maxSize": 9}),
        json!({"volumeSize": 100}),
        json!({"instanceTypes": ["m5.large"]}),
        json!({"tags": {"a": "b"}}),
    ];
    for edit in edits {
        let mut world = without_template(json!({}));
        world.edit(edit.clone());
        assert!(world.decide().needs_template(&world.facts), "{edit}");
    }
    let mut world = without_template(json!({}));
    world.delete();
    assert!(world.decide().needs_template(&world.facts));
}

#[test]
fn a_summary_is_only_of_one_version_of_one_stack() {
    type Change = fn(&mut World);
    fn summary(world: &mut World) -> &mut String {
        world.group().status.as_mut().unwrap().template_summary.as_mut().unwrap()
    }
    let changes: [Change; 4] = [
        |world| world.facts.revisions[0].stack.id.push('2'),
        |world| world.facts.revisions[0].stack.updated = Some(jiff::Timestamp::MAX),
        |world| *summary(world) = summary(world).replacen(r#""version":1"#, r#""version":2"#, 1),
        |world| summary(world).truncate(40),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut world = World::ready(json!({}));
        change(&mut world);
        assert!(recalled(&world).is_none(), "change {index}");
    }
}

#[test]
fn there_is_none_in_a_roll_or_of_a_managed_group_with_issues() {
    assert_eq!(World::surging(json!({})).status().template_summary, None);
    let mut world = World::ready(json!({"type": "Managed"}));
    world.managed().issues.push("AccessDenied: no".into());
    assert_eq!(world.decide().status.template_summary, None);
}

#[test]
fn a_direct_read_leaves_nothing_recalled() {
    let stacks = |world: &World| GroupStacks { role_stacks: Vec::new(), revisions: world.facts.revisions.clone() };
    let (mut read, now) = (stacks(&World::ready(json!({}))), Instant::now());
    let mut filter = StaleReadFilter::new(Duration::ZERO);
    filter.absorb(stacks(&without_template(json!({}))), now, now);

    let mut same = filter.clone();
    same.complete_from(&read);
    assert!(Arc::ptr_eq(&same.stacks().unwrap().revisions[0].deployed, &read.revisions[0].deployed));
    read.revisions[0].stack.updated = Some(jiff::Timestamp::MAX);
    filter.complete_from(&read);
    assert!(filter.stacks().is_none());
}
