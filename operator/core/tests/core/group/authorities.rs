//! A new certificate authority.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_core::authority::{Authority, sorted_bundle};
use drover_crds::Reason;
use jiff::SignedDuration;
use serde_json::json;

use crate::support::world::World;

fn bundle(names: &[&str]) -> String {
    let certificate = |name| format!("-----BEGIN CERTIFICATE-----\n{name}\n-----END CERTIFICATE-----\n");
    BASE64_STANDARD.encode(names.iter().map(certificate).collect::<String>())
}

/// A group whose cluster has just got an authority, which is activated in so many days.
fn with_authority(is_distributed: bool, days: Option<i64>) -> World {
    let mut world = World::ready(json!({}));
    world.wait(60);
    let (id, created) = ("second".into(), world.facts.now);
    let activates_at = days.map(|days| created + SignedDuration::from_hours(24 * days));
    let cluster = Arc::make_mut(world.facts.cluster.as_mut().unwrap());
    cluster.certificate_authority = bundle(&["first", "second"]);
    cluster.newest_authority = Some(Authority { id, created, is_distributed, is_signing: false, activates_at });
    world
}

fn warning(world: &World) -> String {
    let findings = world.status().progress.findings.iter().filter(|it| it.code == "new-certificate-authority");
    findings.map(|it| it.message.as_str()).collect()
}

#[test]
fn the_order_of_a_bundle_is_no_change() {
    assert_eq!(sorted_bundle(&bundle(&["b", "a"])), Some(bundle(&["a", "b"])));
    assert_eq!([sorted_bundle(&bundle(&["a"])), sorted_bundle("not base64")], [None, None]);
}

#[test]
fn nodes_are_replaced_once_it_is_distributed_and_within_90_days() {
    for (is_distributed, days, rolls) in
        [(true, Some(91), false), (true, Some(90), true), (false, Some(1), false), (true, None, false)]
    {
        let mut world = with_authority(is_distributed, days);
        world.step();
        let date =
            days.map(|days| (world.facts.now + SignedDuration::from_hours(24 * days)).strftime("%F").to_string());
        assert!(warning(&world).contains(&date.unwrap_or("no date".into())), "{}", warning(&world));
        world.run();
        assert_eq!(world.node_names() == ["node-3", "node-4"], rolls, "{is_distributed} {days:?}");
        assert_eq!((warning(&world).is_empty(), world.decide().report.is_ready()), (rolls, true));
    }
}

#[test]
fn windows_and_other_rolls_hold_until_the_last_seven_days() {
    for (days, is_held) in [(8, true), (7, false)] {
        let mut world = with_authority(true, Some(days));
        let start = (world.facts.now + SignedDuration::from_hours(6)).strftime("%H:%M").to_string();
        world.facts.windows = vec![serde_json::from_value(json!({"start": start, "duration": "1h"})).unwrap()];
        world.rolling_ahead = vec!["another".into()];
        world.run();
        assert_eq!(world.decide().report.reason, if is_held { Reason::WaitingForWindow } else { Reason::NodesReady });
    }
}

#[test]
fn an_authority_that_cannot_be_read_is_only_warned_of_and_its_end_replaces_nothing() {
    let mut world = with_authority(true, Some(1));
    Arc::make_mut(world.facts.cluster.as_mut().unwrap()).newest_authority = None;
    assert!(world.run().is_empty() && warning(&world).contains("cannot read when"));

    let mut world = with_authority(true, Some(1));
    world.run();
    let cluster = Arc::make_mut(world.facts.cluster.as_mut().unwrap());
    (cluster.certificate_authority, cluster.newest_authority) = (bundle(&["second"]), None);
    assert!(world.run().is_empty() && warning(&world).is_empty());
}

#[test]
fn nodes_that_have_stayed_ready_under_it_evidently_trust_it() {
    for (days, rolls) in [(0, true), (-2, false)] {
        let mut world = with_authority(true, Some(days));
        Arc::make_mut(world.facts.cluster.as_mut().unwrap()).newest_authority.as_mut().unwrap().is_signing = true;
        assert_eq!(!world.run().is_empty(), rolls);
    }
}
