//! Defaults of size are for a new group. One that exists keeps what its spec leaves out.

use serde_json::json;

use super::TYPES;
use crate::support::eksctl::self_managed;
use crate::support::sizes::{no_sizes, removals, scaled};
use crate::support::world::World;

#[test]
fn leaving_a_size_out_changes_neither_the_size_nor_a_bound_even_after_an_upgrade_or_a_restore() {
    for (fields, size, edit, sizes) in removals() {
        for (type_, is_upgraded, is_restored) in
            TYPES.into_iter().flat_map(|it| [(it, false, false), (it, true, false), (it, false, true)])
        {
            let mut world = scaled(type_, &fields, size);
            if is_upgraded {
                world.store_records_as_version_1();
                assert_eq!(world.run(), [""; 0], "an upgrade updates no stack");
            }
            if is_restored {
                world.group().status = None;
            }
            let nodes = world.facts.nodes.clone();
            world.edit(edit.clone());
            world.run();
            assert_eq!((world.sizes(), &world.facts.nodes), (sizes, &nodes), "{type_} {fields} {edit}");
        }
    }
}

#[test]
fn a_roll_ends_with_the_bounds_that_were_left_out_before_it_or_at_any_point_in_it() {
    for (fields, size, edit, sizes) in removals() {
        for (point, is_restored) in [None, Some("create"), Some("terminate"), Some("delete")]
            .into_iter()
            .flat_map(|it| [(it, false), (it, true)])
        {
            let mut world = scaled("SelfManaged", &fields, size);
            world.edit(json!({"volumeSize": 100}));
            if let Some(action) = point {
                world.run_to(action);
            }
            if is_restored {
                world.group().status = None;
            }
            world.edit(edit.clone());
            world.run();
            assert_eq!((world.facts.revisions.len(), world.sizes()), (1, sizes), "{fields} {edit} {point:?}");
        }
    }
}

#[test]
fn a_bound_that_is_changed_during_a_roll_and_then_left_out_outlasts_a_rollback() {
    let mut world = World::surging(json!({}));
    world.edit(json!({"minSize": 2, "maxSize": 7}));
    world.run_to("update");
    world.edit(json!({"volumeSize": null}));
    world.edit(no_sizes());
    world.run();
    assert_eq!((world.facts.revisions.len(), world.sizes()), (1, [2, 3, 7]));
}

#[test]
fn a_roll_that_the_first_release_began_takes_the_minimum_from_the_old_revision() {
    let mut world = World::surging(json!({"minSize": 3}));
    world.store_records_as_version_1();
    world.edit(no_sizes());
    world.run();
    assert_eq!(world.sizes(), [3, 3, 9]);
}

#[test]
fn a_size_that_is_left_out_before_it_was_recorded_is_kept() {
    let mut world = World::ready(json!({"desiredCapacity": 2}));
    world.edit(json!({"desiredCapacity": 6}));
    world.step();
    world.fill();
    world.edit(no_sizes());
    world.run();
    assert_eq!(world.sizes(), [2, 6, 6]);
}

#[test]
fn a_maximum_that_is_left_out_is_still_set_back_when_someone_raises_it() {
    let mut world = World::ready(json!({"minSize": 1, "maxSize": 2}));
    world.edit(no_sizes());
    world.run();
    world.scaling_group().max = 9;
    world.autoscale(5);
    world.run();
    assert_eq!(world.sizes(), [1, 2, 2]);
}

#[test]
fn a_bound_that_is_left_out_gives_way_to_the_sizes_that_are_written() {
    for (fields, edit, sizes) in [
        (json!({"desiredCapacity": 4}), json!({"desiredCapacity": 2}), [2, 2, 2]),
        (json!({"desiredCapacity": 0, "type": "Managed"}), json!({"desiredCapacity": 3}), [3, 3, 3]),
        (json!({"minSize": 1, "desiredCapacity": 4}), json!({"desiredCapacity": 6}), [1, 6, 6]),
        (json!({"minSize": 1, "desiredCapacity": 4}), json!({"desiredCapacity": 2}), [1, 2, 4]),
        (json!({"desiredCapacity": 4, "maxSize": 9}), json!({"desiredCapacity": 2}), [2, 2, 9]),
        (json!({"minSize": 4}), json!({"minSize": 1}), [1, 4, 4]),
        (json!({"minSize": 4}), json!({"minSize": 5}), [5, 5, 5]),
        (json!({"maxSize": 5}), json!({"maxSize": 1}), [1, 1, 1]),
    ] {
        let mut world = World::ready(fields.clone());
        world.edit(edit.clone());
        world.run();
        assert_eq!(world.sizes(), sizes, "{fields} {edit}");
    }
}

#[test]
fn an_adopted_group_keeps_the_bounds_that_its_spec_leaves_out() {
    for patch in [json!({"minSize": null}), no_sizes(), json!({"minSize": null, "desiredCapacity": 2, "maxSize": null})]
    {
        assert_eq!(World::adopted(self_managed(json!({})), patch.clone()).sizes(), [1, 3, 5], "{patch}");
    }
}
