//! Which image the nodes run, and what does and does not replace them.

use drover_core::stack::Status;
use drover_crds::{Reason, keys};
use serde_json::{Value, json};

use crate::support::assert_stalled;
use crate::support::world::World;

const FIRST: &str = "1.34.1-20260101";
const NEWER: &str = "1.34.2-20260201";

/// Made before AWS published a newer image.
fn outdated(patch: Value) -> World {
    let mut world = World::ready(patch);
    world.releases.push(NEWER);
    world
}

/// The release of the one revision that is left once all is done.
#[track_caller]
fn settles_on(world: &mut World) -> String {
    world.run();
    let report = world.decide().report;
    assert!(report.is_ready() && world.facts.revisions.len() == 1, "{report:?}");
    world.record().resolved.image.release_version.clone()
}

#[test]
fn a_new_image_is_offered_and_neither_it_nor_a_control_plane_upgrade_replaces_a_node() {
    for type_ in ["SelfManaged", "Managed"] {
        let mut world = outdated(json!({"type": type_}));
        world.upgrade_control_plane("1.35");
        assert!(world.run().is_empty());
        assert_eq!(world.status().available_release.as_deref(), Some(NEWER));
        assert_eq!(settles_on(&mut world), FIRST);
    }
}

#[test]
fn pinning_or_unpinning_what_already_runs_replaces_nothing() {
    let mut world = World::ready(json!({}));
    for pins in [
        json!({"version": "1.34"}),
        json!({"releaseVersion": FIRST}),
        json!({"releaseVersion": "Latest"}),
        json!({"version": null, "releaseVersion": null}),
    ] {
        world.edit(pins.clone());
        assert!(world.run().is_empty() && world.decide().report.is_ready(), "{pins}");
    }
}

#[test]
fn a_pin_rolls_either_type_to_that_image() {
    for type_ in ["SelfManaged", "Managed"] {
        let mut world = outdated(json!({"type": type_}));
        for release in [NEWER, FIRST] {
            world.edit(json!({"releaseVersion": release}));
            assert_eq!(settles_on(&mut world), release);
        }
        world.upgrade_control_plane("1.35");
        world.edit(json!({"version": "1.35", "releaseVersion": null}));
        assert_eq!(settles_on(&mut world), "1.35.0-20260101");
    }
}

#[test]
fn latest_follows_each_new_release_and_never_goes_back() {
    let mut world = outdated(json!({"releaseVersion": "Latest", "iam": null, "disablePodIMDS": false}));
    assert_eq!(settles_on(&mut world), NEWER);
    assert_eq!(world.facts.revisions[0].stack.name, "drover-dev-platform-workers-v1-a6cf039c7b");
    world.releases.pop();
    assert!(world.run().is_empty());
}

#[test]
fn a_restart_replaces_the_nodes_once_and_losing_its_annotation_replaces_none() {
    let mut world = outdated(json!({}));
    for (token, nodes) in
        [(Some("1"), ["node-3", "node-4"]), (None, ["node-3", "node-4"]), (Some("2"), ["node-5", "node-6"])]
    {
        world.annotate(keys::RESTARTED_AT, token);
        assert_eq!(settles_on(&mut world), FIRST);
        assert_eq!(world.node_names(), nodes);
    }
}

#[test]
fn a_restart_whose_annotation_is_lost_under_way_is_not_rolled_back() {
    for is_old_stack_going in [false, true] {
        let mut world = World::ready(json!({}));
        world.annotate(keys::RESTARTED_AT, Some("1"));
        world.run_to("terminate");
        world.annotate(keys::RESTARTED_AT, None);
        if is_old_stack_going {
            world.facts.revisions[0].stack.status = Status("DELETE_IN_PROGRESS".into());
        }
        assert_eq!(world.facts.target().unwrap().deployed.record.sequence, 1);
    }
}

#[test]
fn removing_a_new_version_pin_under_way_rolls_back() {
    for release in [None, Some("Latest")] {
        let mut world = World::ready(json!({"releaseVersion": release}));
        world.upgrade_control_plane("1.35");
        world.edit(json!({"version": "1.35"}));
        world.run_to("terminate");
        world.edit(json!({"version": null}));
        assert_eq!(settles_on(&mut world), FIRST, "{release:?}");
    }
}

#[test]
fn a_new_revision_inherits_the_image_version_and_subnets_even_if_aws_no_longer_offers_them() {
    let mut world = outdated(json!({}));
    let before = world.record().resolved.clone();
    world.upgrade_control_plane("1.35");
    world.releases.retain(|release| *release != FIRST);
    world.lookups.subnets.remove(0);
    world.edit(json!({"instanceType": "m6i.large"}));
    world.run();
    assert_eq!((world.record().sequence, &world.record().resolved), (1, &before));

    world.edit(json!({"privateNetworking": true}));
    assert_eq!(settles_on(&mut world), FIRST);
    assert_eq!(world.record().resolved.subnets, ["subnet-private-b"]);
}

#[test]
fn another_architecture_gets_its_own_image_of_the_same_release() {
    let mut world = outdated(json!({}));
    world.edit(json!({"instanceType": "m7g.large"}));
    assert_eq!(settles_on(&mut world), FIRST);
    assert_eq!(world.record().resolved.image.ami_type, "AL2023_ARM_64_STANDARD");
}

#[test]
fn nothing_is_inherited_from_a_revision_that_never_served() {
    let mut world = outdated(json!({}));
    world.edit(json!({"releaseVersion": NEWER}));
    world.run_to("create");
    world.edit(json!({"releaseVersion": null, "volumeSize": 100}));
    assert_eq!(settles_on(&mut world), FIRST);
}

#[test]
fn skew_and_implied_version_changes_are_refused_with_the_nodes_untouched() {
    for (type_, control_plane, edit, reason, words) in [
        ("SelfManaged", "1.34", json!({"version": "1.35"}), Reason::VersionSkew, "newer than the control plane"),
        ("SelfManaged", "1.34", json!({"version": "1.30"}), Reason::VersionSkew, "at most three versions"),
        ("Managed", "1.34", json!({"version": "1.33"}), Reason::VersionSkew, "only at the version"),
        ("Managed", "1.35", json!({"volumeSize": 100}), Reason::VersionRequired, "set spec.version to \"1.35\""),
        ("SelfManaged", "1.35", json!({"type": "Managed"}), Reason::VersionRequired, "only at the version"),
        ("SelfManaged", "1.38", json!({"volumeSize": 100}), Reason::VersionRequired, "at most three versions"),
        (
            "SelfManaged",
            "1.35",
            json!({"releaseVersion": "1.35.0-20260101"}),
            Reason::VersionRequired,
            "from 1.34 to 1.35",
        ),
        ("SelfManaged", "1.34", json!({"releaseVersion": "1.34.9-20990101"}), Reason::ImageNotFound, "1.34.9-20990101"),
    ] {
        let mut world = World::ready(json!({"type": type_}));
        world.upgrade_control_plane(control_plane);
        world.edit(edit.clone());
        assert!(world.run().is_empty() && world.status().rollout.is_none(), "{edit}");
        assert_stalled(&world.decide().report, reason, words);
    }
}

#[test]
fn self_managed_nodes_may_be_three_versions_behind() {
    assert_eq!(settles_on(&mut World::new(json!({"version": "1.31"}))), "1.31.7-20260101");
}
