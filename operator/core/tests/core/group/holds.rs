//! When a roll may go on: pauses, maintenance windows and turns.

use std::sync::Arc;

use drover_core::group::window::next_opening;
use drover_core::report::Report;
use drover_crds::{MaintenanceWindow, Reason, keys};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::world::{World, pod};
use crate::support::{assert_stalled, assert_waiting, at, node_group};

fn windows(list: Value) -> Vec<MaintenanceWindow> {
    serde_json::from_value(list).unwrap()
}

/// Times are such as `03-29T01:00`, in UTC in 2026. `open` means that there is nothing to wait for.
#[track_caller]
fn assert_openings(list: Value, rows: &[(&str, &str)]) {
    let time = |text: &str| format!("2026-{text}:00Z").parse::<Timestamp>().unwrap();
    let windows = windows(list);
    for &(now, opening) in rows {
        assert_eq!(next_opening(&windows, time(now)), Ok((opening != "open").then(|| time(opening))), "at {now}");
    }
}

#[test]
fn a_window_opens_on_its_days_and_may_run_past_midnight() {
    // The 2nd of January is a Friday.
    let rows = [
        ("01-02T21:59", "01-02T22:00"),
        ("01-02T22:00", "open"),
        ("01-03T01:59", "open"),
        ("01-03T02:00", "01-04T22:00"),
        ("01-05T02:00", "01-09T22:00"),
    ];
    assert_openings(json!([{"days": ["Friday", "Sunday"], "start": "22:00", "duration": "4h"}]), &rows);
}

#[test]
fn the_soonest_of_several_windows_counts_and_none_means_always() {
    let both = json!([{"start": "20:00", "duration": "1h"}, {"start": "05:00", "duration": "1h"}]);
    assert_openings(both, &[("01-02T04:00", "01-02T05:00"), ("01-02T05:30", "open"), ("01-02T06:00", "01-02T20:00")]);
    assert_openings(json!([]), &[("01-02T04:00", "open")]);
    assert_openings(json!([{"days": ["Monday"], "start": "00:00", "duration": "168h"}]), &[("01-04T23:59", "open")]);
}

#[test]
fn a_windows_day_and_time_are_local_and_follow_daylight_saving() {
    let sydney = json!([{"days": ["Monday"], "start": "02:00", "duration": "1h", "timeZone": "Australia/Sydney"}]);
    assert_openings(sydney, &[("01-02T00:00", "01-04T15:00")]);
    let rows = [
        ("03-28T00:00", "03-28T01:30"),
        // 02:30 is skipped on the 29th of March, and comes twice on the 25th of October.
        ("03-29T00:00", "03-29T01:30"),
        ("03-30T00:00", "03-30T00:30"),
        ("10-25T00:00", "10-25T00:30"),
        ("10-25T01:30", "10-26T01:30"),
    ];
    assert_openings(json!([{"start": "02:30", "duration": "30m", "timeZone": "Europe/Berlin"}]), &rows);
}

#[test]
fn a_bad_window_is_refused_by_name_and_stops_only_rolls() {
    for (window, field) in [
        (json!({"start": "02:00", "duration": "1h", "timeZone": "Europe/Atlantis"}), "timeZone"),
        (json!({"start": "25:00", "duration": "1h"}), "start"),
        (json!({"start": "02:00", "duration": "169h"}), "duration"),
    ] {
        let mut world = World::new(json!({}));
        world.facts.windows = windows(json!([{"start": "00:00", "duration": "24h"}, window]));
        world.run();
        assert!(world.decide().report.is_ready());
        world.edit(json!({"volumeSize": 100}));
        assert!(world.run().is_empty());
        assert_stalled(&world.decide().report, Reason::InvalidSpec, &format!("maintenanceWindows[1].{field}"));
    }
}

#[test]
fn a_roll_waits_for_its_window_while_changes_in_place_go_on() {
    // Time 0 is 08:00.
    let mut world = World::ready(json!({}));
    world.facts.windows = windows(json!([{"start": "09:00", "duration": "1h"}]));
    world.edit(json!({"volumeSize": 100, "maxSize": 5}));
    assert_eq!(world.run(), ["bound to 2-5", "update revision"]);
    let waiting = world.decide();
    assert_waiting(&waiting.report, Reason::WaitingForWindow, "opens at 2027-01-15T09:00:00Z");
    assert!(!waiting.awaits_aws(&world.facts));
    assert_eq!((waiting.recheck_at, waiting.status.rollout), (Some(at(3600)), None));
    world.wait(3600);
    assert_eq!(world.run()[0], "create revision");
}

#[test]
fn a_pause_or_a_closing_window_finishes_the_current_node_and_starts_no_other() {
    for rollout in [json!({}), json!({"maxSurge": 0, "maxUnavailable": 1})] {
        for reason in [Reason::RolloutPaused, Reason::WaitingForWindow] {
            let mut world = World::ready(json!({"rollout": rollout}));
            world.pods.insert("node-1".into(), vec![pod("web")]);
            world.edit(json!({"volumeSize": 100}));
            world.run_to("evict");
            if reason == Reason::RolloutPaused {
                world.annotate(keys::ROLLOUT_PAUSED, Some("true"));
            } else {
                world.facts.windows = windows(json!([{"start": "09:00", "duration": "1h"}]));
            }
            world.run();
            assert_waiting(&world.decide().report, reason, "replacing nodes");
            assert_eq!((world.node_names(), world.cordoned().len()), (vec!["node-2", "node-3"], 0));

            world.annotate(keys::ROLLOUT_PAUSED, None);
            world.wait(3600);
            world.run();
            assert_eq!(world.node_names(), ["node-3", "node-4"]);
        }
    }
}

#[test]
fn a_pause_starts_on_no_node_even_if_its_successor_has_been_launched() {
    let mut world = World::ready(json!({"rollout": {"maxSurge": "100%"}}));
    world.edit(json!({"volumeSize": 100}));
    world.run_to("resize to 2");
    world.annotate(keys::ROLLOUT_PAUSED, Some("true"));
    world.run();
    assert_waiting(&world.decide().report, Reason::RolloutPaused, "paused");
    assert_eq!((world.node_names().len(), world.cordoned().len()), (4, 0));
}

#[test]
fn a_roll_waits_for_its_turn_and_keeps_it_once_begun() {
    let mut world = World::ready(json!({}));
    world.rolling_ahead = vec!["platform/other".into()];
    world.edit(json!({"volumeSize": 100}));
    assert!(world.run().is_empty() && world.status().rollout.is_none());
    let queued = world.decide();
    assert_waiting(&queued.report, Reason::RolloutQueued, "platform/other");
    assert_eq!(queued.recheck_at, Some(at(5)));

    let ahead = std::mem::take(&mut world.rolling_ahead);
    world.run_to("create");
    world.rolling_ahead = ahead;
    world.run();
    assert!(world.decide().report.is_ready());
}

#[test]
fn a_roll_that_is_restored_from_git_does_not_queue_again() {
    for edit in [json!({}), json!({"volumeSize": 200})] {
        let mut world = World::surging(json!({}));
        world.rolling_ahead = vec!["platform/other".into()];
        world.group().status = None;
        world.edit(edit.clone());
        world.run();
        assert!(world.decide().report.is_ready() && world.sizes() == [1, 3, 9], "{edit}");
    }
}

#[test]
fn a_roll_that_is_refused_before_it_has_a_stack_gives_its_turn_back() {
    let mut world = World::ready(json!({}));
    world.edit(json!({"iam": null}));
    world.run_to("create role");
    assert_eq!(world.target_size(), 2);
    world.edit(json!({"version": "1.35", "maxSize": 5}));
    assert_eq!(world.run(), ["bound to 2-5", "update revision"]);
    assert_eq!(world.status().rollout, None);
}

#[test]
fn a_pause_outlives_a_restore_from_git_and_so_does_a_resume() {
    for type_ in ["SelfManaged", "Managed"] {
        for has_begun in [false, true] {
            let mut world = World::ready(json!({"type": type_, "desiredCapacity": 3}));
            world.edit(json!({"volumeSize": 100}));
            if has_begun {
                world.run_to("terminate");
            }
            world.annotate(keys::ROLLOUT_PAUSED, Some("true"));
            world.run();
            let nodes = world.facts.nodes.clone();

            world.restore();
            assert_eq!(world.run(), ["pause"]);
            assert_waiting(&world.decide().report, Reason::RolloutPaused, "drover rollout resume");
            assert_eq!(world.facts.nodes.len(), nodes.len());
            assert!(nodes.iter().all(|node| world.node_names().contains(&node.name.as_str())));

            world.annotate(keys::ROLLOUT_PAUSED, None);
            world.run();
            world.restore();
            assert!(world.run().is_empty() && world.decide().report.is_ready());
        }
    }
}

#[test]
fn a_pause_is_recorded_in_no_stack_that_still_waits_for_an_instance() {
    let mut world = World::surging(json!({}));
    world.annotate(keys::ROLLOUT_PAUSED, Some("true"));
    while world.step().action.is_some() {}
    let paused: Vec<_> = world.facts.revisions.iter().map(|revision| revision.deployed.record.paused).collect();
    assert_eq!((paused, world.scaling_group().desired), (vec![true, false], 3));
}

fn freeze(world: &mut World) {
    world.edit_cluster(json!({"freezes": [{"from": at(-60), "until": at(7200), "reason": "sale"}]}));
}

#[test]
fn a_freeze_holds_a_roll_to_its_end_even_in_a_window_of_the_groups_own() {
    let mut world = World::ready(json!({"maintenanceWindows": []}));
    world.facts.windows = windows(json!([{"start": "23:00", "duration": "1h"}]));
    freeze(&mut world);
    world.edit(json!({"volumeSize": 100}));
    assert!(world.run().is_empty());
    let waiting = world.decide();
    assert_waiting(&waiting.report, Reason::Frozen, "\"sale\"");
    assert_eq!(waiting.recheck_at, Some(at(7200)));
    world.wait(7200);
    world.run();
    assert!(world.decide().report.is_ready());
}

#[test]
fn a_groups_own_windows_take_the_place_of_the_clusters_and_replace_no_node() {
    let mut world = World::ready(json!({}));
    world.edit(json!({"maintenanceWindows": [{"start": "10:00", "duration": "1h"}]}));
    assert!(world.run().is_empty() && world.decide().report.is_ready());
    world.edit(json!({"volumeSize": 100}));
    assert_waiting(&world.decide().report, Reason::WaitingForWindow, "2027-01-15T10:00:00Z");
}

#[test]
fn rollout_now_frees_one_roll_and_not_a_later_one_to_the_same_revision() {
    let mut world = World::ready(json!({}));
    world.edit(json!({"volumeSize": 100}));
    freeze(&mut world);
    world.rolling_ahead = vec!["platform/other".into()];
    world.run();
    world.order(keys::ROLLOUT_NOW);
    world.run();
    assert!(world.decide().report.is_ready());

    world.edit(json!({"volumeSize": null}));
    assert!(world.run().is_empty());
    world.edit_cluster(json!({}));
    world.rolling_ahead.clear();
    world.run();
    freeze(&mut world);
    world.edit(json!({"volumeSize": 100}));
    assert!(world.run().is_empty());
    assert_waiting(&world.decide().report, Reason::Frozen, "");
}

#[test]
fn rollout_now_is_spent_even_if_its_roll_never_begins() {
    let mut world = World::ready(json!({}));
    freeze(&mut world);
    world.edit(json!({"volumeSize": 100, "rollout": {"paused": true}}));
    world.run();
    world.order(keys::ROLLOUT_NOW);
    for edit in [json!({"volumeSize": null, "rollout": null}), json!({"volumeSize": 100})] {
        world.edit(edit);
        assert!(world.run().is_empty());
    }
    assert_waiting(&world.decide().report, Reason::Frozen, "");
}

#[test]
fn a_pause_in_the_spec_leaves_no_annotation_behind_after_a_restore() {
    let mut world = World::ready(json!({}));
    world.edit(json!({"volumeSize": 100, "rollout": {"paused": true}}));
    assert!(world.run().is_empty());
    assert_waiting(&world.decide().report, Reason::RolloutPaused, "unset spec.rollout.paused");
    world.restore();
    world.edit(json!({"rollout": null}));
    world.run();
    assert!(world.decide().report.is_ready());
}

#[test]
fn a_paused_roll_gives_up_its_turn_unless_it_is_short_and_then_queues_to_go_on() {
    let mut world = World::surging(json!({}));
    world.run_to("terminate");
    world.annotate(keys::ROLLOUT_PAUSED, Some("true"));
    for (is_short, has_given_up) in [(true, false), (false, true), (true, true), (false, true)] {
        world.node("node-1").is_cordoned = is_short;
        world.run();
        assert_eq!(world.status().rollout.as_ref().unwrap().gave_up_turn, has_given_up);
    }

    world.rolling_ahead = vec!["platform/other".into()];
    world.annotate(keys::ROLLOUT_PAUSED, None);
    world.run();
    assert_waiting(&world.decide().report, Reason::RolloutQueued, "platform/other");
    world.rolling_ahead.clear();
    world.run();
    assert!(world.decide().report.is_ready());
}

#[test]
fn a_roll_begins_after_those_that_it_names_are_ready() {
    let system = |report: Report, after: &[&str]| {
        let mut group = node_group(json!({"metadata": {"name": "system"}, "spec": {"rollout": {"after": after}}}));
        report.write_to(&mut group.status.insert(<_>::default()).progress, 1, at(0));
        vec![Arc::new(group)]
    };
    let (ready, rolling) = (Report::ready(Reason::NodesReady, ""), Report::waiting(Reason::RollingOut, ""));
    let mut world = World::ready(json!({"rollout": {"after": ["system"]}}));
    world.facts.fleet.groups = system(ready.clone(), &[]);
    world.edit(json!({"volumeSize": 100}));
    assert!(world.run().is_empty(), "the other's edit may be a moment behind");
    world.wait(30);

    world.facts.fleet.groups.clear();
    assert_stalled(&world.decide().report, Reason::InvalidSpec, "no NodeGroup system");
    world.facts.fleet.groups = system(rolling.clone(), &["workers"]);
    assert_stalled(&world.decide().report, Reason::InvalidSpec, "workers after system after workers");
    world.facts.fleet.groups = system(rolling, &[]);
    assert_waiting(&world.decide().report, Reason::RolloutQueued, "waiting for system to be Ready");
    world.facts.fleet.groups = system(ready, &[]);
    world.run();
    assert!(world.decide().report.is_ready());
}
