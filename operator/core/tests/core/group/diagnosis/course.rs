//! When evidence is asked for, when a cause is told, and when it is forgotten.

use drover_core::group::diagnosis::Evidence;
use drover_core::group::{self, Need};
use drover_core::report::{Report, State};
use drover_core::stack::Cause;
use drover_crds::{CheckResult, Reason};
use serde_json::json;

use super::Stage::{Starting, Unjoined, Unlaunched};
use super::{GRACE, NO_CAPACITY, TIMEOUT, World, refused, sound, stuck};
use crate::support::world::Did;
use crate::support::{assert_report, assert_stalled, assert_waiting, at};

fn asks_for_evidence(world: &World) -> bool {
    matches!(group::decide(&world.facts), Err(Need::Evidence { .. }))
}

fn failed_with(world: &mut World, event: &str) {
    let cause = Cause { message: event.into(), request_token: group::retry::token_prefix(&world.facts) };
    world.facts.causes.insert(world.facts.revisions[0].stack.id.clone(), cause);
}

/// A managed group's stack, which waits for a node that has no route.
fn creating() -> World {
    let mut world = stuck(Unjoined, json!({"type": "Managed"}));
    world.stack_is("CREATE_IN_PROGRESS");
    world.subnet(0).routes.pop();
    world
}

#[test]
fn nothing_is_read_for_a_healthy_group_or_in_the_first_minute_unless_someone_asks() {
    let mut healthy = World::ready(json!({}));
    healthy.wait(TIMEOUT);
    healthy.facts.is_nudged = true;
    assert!(!asks_for_evidence(&healthy));

    let mut world = stuck(Unjoined, json!({}));
    world.wait(GRACE - 1);
    assert!(!asks_for_evidence(&world));
    world.facts.is_nudged = true;
    assert!(asks_for_evidence(&world));
    world.facts.is_nudged = false;
    world.wait(1);
    assert!(asks_for_evidence(&world));
}

#[test]
fn looks_grow_rarer_down_to_one_in_five_minutes_and_change_no_status() {
    let mut world = stuck(Unjoined, json!({}));
    world.subnet(0).routes.pop();
    let (mut waits, mut statuses) = (Vec::new(), Vec::new());
    for seconds in [GRACE, 540, 3000] {
        world.wait(seconds);
        world.evidence.read_at = world.facts.now;
        waits.push(world.step().recheck_at.unwrap().duration_since(world.facts.now).as_secs());
        statuses.push(world.status().clone());
    }
    assert_eq!(waits, [60, 150, 300]);
    assert!(statuses.iter().all(|status| *status == statuses[0]));

    // The next shortage is not judged by what was read for this one.
    world.edit(json!({}));
    world.step();
    assert_eq!(world.evidence.expires_at(&world.facts), at(3600 + GRACE));
}

#[test]
fn a_certain_cause_stalls_at_once_and_what_may_pass_waits_for_the_timeout() {
    let mut certain = stuck(Unjoined, json!({}));
    certain.console_says("Exited with error on line 12");
    certain.wait(GRACE);
    assert_stalled(&certain.step().report, Reason::BootstrapFailed, "0 of 1 nodes are Ready: the console of i-1");

    let mut retrying = stuck(Unjoined, json!({}));
    retrying.console_says("kubelet: dial tcp: i/o timeout");
    let mut scaling_group = stuck(Unlaunched, json!({}));
    scaling_group.launches([refused(NO_CAPACITY)]);
    for (mut world, before, after) in [
        (retrying, Reason::WaitingForNodes, Reason::BootstrapFailed),
        (stuck(Starting, json!({})), Reason::WaitingForNodes, Reason::NodesNotReady),
        (scaling_group, Reason::InsufficientCapacity, Reason::InsufficientCapacity),
    ] {
        world.wait(TIMEOUT - 1);
        let waiting = world.step();
        assert_waiting(&waiting.report, before, "0 of 1");
        assert_eq!(waiting.recheck_at, Some(at(TIMEOUT)));
        world.wait(1);
        assert_stalled(&world.step().report, after, "0 of 1");
    }
}

#[test]
fn a_ready_group_that_an_autoscaler_cannot_grow_stays_ready_for_a_while_and_says_why() {
    let mut world = World::ready(json!({"maxSize": 9}));
    world.evidence = sound(&world);
    world.launches([refused("vCPU limit")]);
    world.scaling_group().desired = 3;
    world.step();
    world.wait(GRACE);
    assert_report(&world.step().report, State::Ready, Reason::NodesReady, "2 of 3 nodes are Ready: EC2 refuses");
    world.wait(TIMEOUT);
    assert_stalled(&world.step().report, Reason::QuotaExceeded, "2 of 3");

    world.fill();
    assert!(world.step().report.is_ready());
    assert_eq!(world.status().diagnosis, []);
}

#[test]
fn tries_in_other_zones_do_not_change_the_message() {
    let mut world = stuck(Unlaunched, json!({}));
    let elsewhere = NO_CAPACITY.replace("1a", "1b");
    world.wait(GRACE);
    world.launches([refused(NO_CAPACITY), refused(&elsewhere)]);
    let first = world.step().report;
    world.launches([refused(&elsewhere), refused(NO_CAPACITY), refused(&elsewhere)]);
    assert_eq!(world.step().report, first);
}

#[test]
fn a_cause_outlasts_throttling_but_not_a_denial_a_remedy_or_an_edit() {
    let diagnosed = || {
        let mut world = stuck(Unjoined, json!({}));
        world.subnet(0).routes.pop();
        world.wait(GRACE);
        world.step();
        world
    };
    let mut world = diagnosed();
    world.evidence.subnets = Err(Report::waiting(Reason::AwsThrottled, "throttled").into());
    assert_stalled(&world.step().report, Reason::SubnetHasNoRoute, "no default route");
    world.evidence.subnets = Err(Report::stalled(Reason::AwsAccessDenied, "denied").into());
    assert_waiting(&world.step().report, Reason::WaitingForNodes, "has not joined");
    assert_eq!(world.check("SubnetRoutes").result, CheckResult::Unknown);

    let mut world = diagnosed();
    world.evidence = sound(&world);
    assert_waiting(&world.step().report, Reason::WaitingForNodes, "has not joined");

    let mut world = diagnosed();
    world.edit(json!({}));
    world.step();
    assert_eq!(world.status().diagnosis, []);
}

#[test]
fn a_roll_that_is_held_up_says_why_and_how_to_go_back() {
    let mut world = World::surging(json!({}));
    world.evidence = sound(&world);
    world.launches([refused("vCPU limit")]);
    while world.step().action.is_some() {}
    world.wait(GRACE);
    let report = world.step().report;
    assert_stalled(&report, Reason::QuotaExceeded, "0 of 1 new nodes are Ready");
    assert!(report.message.ends_with("or revert the spec to roll back"));
}

#[test]
fn a_cause_that_was_found_during_creation_outlives_the_instances_and_not_the_stack() {
    let mut world = creating();
    assert_waiting(&world.step().report, Reason::CreatingStack, "to be created");
    world.wait(GRACE);
    assert_stalled(&world.step().report, Reason::SubnetHasNoRoute, "no default route");

    world.evidence = Evidence::default();
    world.facts.revisions[0].scaling_group = None;
    world.stack_is("ROLLBACK_IN_PROGRESS");
    assert_waiting(&world.step().report, Reason::SubnetHasNoRoute, "is ROLLBACK_IN_PROGRESS");
    world.stack_is("ROLLBACK_COMPLETE");
    failed_with(&mut world, "NodeGroup (AWS::EKS::Nodegroup): NodeCreationFailure");
    assert_stalled(&world.step().report, Reason::SubnetHasNoRoute, "is ROLLBACK_COMPLETE, and Drover tries again at");
    world.wait(30);
    assert_eq!(world.step().did(), "delete revision");
    assert_eq!(world.causes(), ["SubnetHasNoRoute"]);
    world.run_to("create revision");
    assert_eq!(world.status().diagnosis, []);
}

#[test]
fn a_stack_that_fails_before_the_first_look_is_looked_into_while_it_has_instances() {
    let mut world = creating();
    world.stack_is("ROLLBACK_IN_PROGRESS");
    assert_waiting(&world.step().report, Reason::SubnetHasNoRoute, "no default route");
}

#[test]
fn a_failed_stack_has_the_reason_of_its_refused_launch_and_otherwise_its_own() {
    let group = "NodeGroup (AWS::AutoScaling::AutoScalingGroup a): Group did not stabilize.";
    for (event, reason) in [
        (format!("{group} {NO_CAPACITY}"), Reason::InsufficientCapacity),
        (format!("{group} There are not enough free addresses in subnet"), Reason::SubnetFull),
        ("NodeGroup (AWS::EKS::Nodegroup): [Issue(Code=AsgInstanceLaunchFailures, ...".into(), Reason::LaunchRefused),
        (format!("{group} Rate exceeded"), Reason::CreateFailed),
        ("LaunchTemplate (AWS::EC2::LaunchTemplate): the KMS key is malformed".into(), Reason::CreateFailed),
    ] {
        let mut world = World::authorised(json!({}));
        world.step();
        world.stack_is("ROLLBACK_COMPLETE");
        failed_with(&mut world, &event);
        for _ in 0..2 {
            assert_stalled(&world.step().report, reason, "Drover tries again at");
            assert_eq!(world.causes().len(), usize::from(reason != Reason::CreateFailed));
        }
    }
}

#[test]
fn an_update_that_fails_is_put_down_to_a_cause_only_if_its_own_events_say_so() {
    let group = "NodeGroup (AWS::AutoScaling::AutoScalingGroup a):";
    for (event, reason) in [(NO_CAPACITY, Reason::InsufficientCapacity), ("Rate exceeded", Reason::UpdateFailed)] {
        let mut world = World::ready(json!({}));
        world.edit(json!({"labels": {"team": "a"}}));
        world.step_in_vain();
        world.undo_update();
        failed_with(&mut world, &format!("{group} {event}"));
        assert_stalled(&world.step().report, reason, "is UPDATE_ROLLBACK_COMPLETE");
    }
}

#[test]
fn a_cause_is_forgotten_when_the_nodes_come_though_something_else_holds_the_group_up() {
    let mut world = stuck(Unlaunched, json!({}));
    world.launches([refused(NO_CAPACITY)]);
    world.wait(GRACE);
    world.step();
    world.fill();
    world.facts.claim_result.claims.clear();
    assert_waiting(&world.step().report, Reason::WaitingForAccess, "role/nodes");
    assert_eq!(world.status().diagnosis, []);
}

#[test]
fn a_stack_that_is_stuck_for_want_of_instances_gives_that_cause_until_it_is_mended() {
    let mut world = stuck(Unlaunched, json!({}));
    world.launches([refused("vCPU limit")]);
    world.stack_is("UPDATE_ROLLBACK_FAILED");
    let first = world.step();
    assert_eq!((first.report.reason, first.recheck_at), (Reason::StackStuck, Some(at(GRACE))));
    world.wait(GRACE);
    assert_stalled(&world.step().report, Reason::QuotaExceeded, "Service Quotas");
    world.fill();
    assert_stalled(&world.step().report, Reason::StackStuck, "continue-update-rollback");
}
