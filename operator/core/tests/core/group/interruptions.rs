//! What AWS terminates is drained.

use drover_core::group::interruption::{self, Response};
use drover_core::group::{Action, Hooks, Instance, NodeHealth, Notice, Refusal};
use drover_crds::{Reason, keys};
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::support::merged;
use crate::support::world::{Did, World};

/// Two nodes, whose group has these hooks. `web` is on the first.
fn group(hooks: &[&str], patch: Value) -> World {
    let mut world = World::ready(patch);
    world.facts.notices.has_status = true;
    world.deploy("web", &["node-1"], json!({"spec": {"terminationGracePeriodSeconds": 20}}));
    set_hooks(&mut world, hooks, None);
    world
}

fn set_hooks(world: &mut World, names: &[&str], denied: Option<&'static str>) {
    let refusal = denied.map(|action| Refusal { action, message: None });
    let hooks = Hooks { names: names.iter().map(ToString::to_string).collect(), read_at: world.facts.now, refusal };
    world.facts.hooks = Some([(world.scaling_group().name.clone(), hooks)].into());
}

fn give_notice(world: &mut World) {
    let ends_at = world.facts.now + SignedDuration::from_mins(2);
    world.facts.notices.by_instance.insert("i-1".into(), Notice::Spot { ends_at });
}

fn put_in_hook(world: &mut World) {
    let instance = &mut world.scaling_group_of(0).instances[0];
    *instance = Instance { is_leaving: true, is_in_hook: true, ..instance.clone() };
}

fn taint_for_scale_down(world: &mut World) {
    let taint = json!({"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"});
    world.node("node-1").taints.push(serde_json::from_value(taint).unwrap());
}

/// Makes the patches and the evictions.
fn respond(world: &mut World) -> Response {
    let mut facts = world.facts.clone();
    let response = loop {
        match interruption::respond(&facts) {
            Ok(response) => break response,
            Err(read) => world.read(read, &mut facts.workloads),
        }
    };
    response.node_patches.iter().for_each(|patch| patch.apply_to(world.node(&patch.name)));
    world.carry_out(&Action::Evict { pods: response.evictions.clone(), cause: String::new() });
    response
}

fn calls(world: &mut World) -> Vec<String> {
    respond(world).calls.iter().map(ToString::to_string).collect()
}

#[test]
fn a_spot_notice_starts_the_successor_and_the_drain_at_once() {
    let mut world = group(&["drover-drain"], json!({}));
    world.apps.has_node_ports = true;
    give_notice(&mut world);
    let decision = world.step();
    assert_eq!((decision.did().as_str(), decision.report.reason), ("nothing", Reason::NodeInterrupted));
    assert_eq!(calls(&mut world), ["replace i-1"]);
    assert!(world.cordoned() == ["node-1"] && world.node("node-1").labels.contains_key(keys::NO_LOAD_BALANCERS));
    put_in_hook(&mut world);
    assert_eq!((calls(&mut world).len(), world.apps.evicted.len()), (0, 1));
    assert_eq!(calls(&mut world), ["release i-1 from drover-drain"]);
    world.run();
    assert_eq!(world.cordoned(), ["node-1"]);
}

#[test]
fn without_the_hook_the_instance_is_terminated_only_once_it_is_empty() {
    let mut world = group(&[], json!({}));
    set_hooks(&mut world, &[], Some("autoscaling:CompleteLifecycleAction"));
    give_notice(&mut world);
    assert_eq!(
        [calls(&mut world), calls(&mut world), calls(&mut world)].map(|it| it.join("")),
        ["", "", "replace i-1"]
    );
    world.step();
    let finding = &world.status().progress.findings[0];
    assert!(finding.code == "terminations-not-drained" && finding.message.contains("CompleteLifecycleAction"));
}

#[test]
fn a_budget_holds_until_the_pod_has_just_time_to_stop() {
    for (befall, notice) in [(give_notice as fn(&mut World), 120), (put_in_hook, 600)] {
        let mut world = group(&["drover-drain"], json!({}));
        world.protect("web");
        befall(&mut world);
        respond(&mut world);
        world.wait(notice - 31);
        let early = respond(&mut world);
        world.wait(1);
        assert_eq!((early.evictions.len(), early.overdue.len(), respond(&mut world).overdue.len()), (1, 0, 1));
    }
}

#[test]
fn what_needs_no_drain_leaves_its_hook_at_once() {
    let mut dead = group(&["drover-drain"], json!({}));
    dead.node("node-1").health = NodeHealth::Lost;
    put_in_hook(&mut dead);
    assert_eq!(calls(&mut dead), ["release i-1 from drover-drain"]);

    for (type_, hook) in [("SelfManaged", "drover-drain"), ("Managed", "Terminate-LC-Hook")] {
        let mut world = group(&["drover-drain"], json!({"type": type_}));
        let (facts, action) = (world.facts.clone(), Action::Terminate { instance_ids: vec!["i-1".into()] });
        action.note_accepted(&facts, world.group().status.as_mut().unwrap());
        put_in_hook(&mut world);
        assert_eq!(calls(&mut world), [format!("release i-1 from {hook}")]);
    }
}

#[test]
fn what_eks_or_another_hook_drains_is_left_to_them() {
    for (hooks, patch) in [(&[][..], json!({"type": "Managed"})), (&["theirs"], json!({}))] {
        for befall in [give_notice, put_in_hook] {
            let mut world = group(hooks, patch.clone());
            befall(&mut world);
            assert_eq!((calls(&mut world).len(), world.cordoned().len()), (0, 0), "{patch}");
            world.step();
            let codes: Vec<_> = world.status().progress.findings.iter().map(|it| it.code.as_str()).collect();
            assert_eq!(codes.contains(&"drained-by-another-hook"), !hooks.is_empty());
        }
    }
}

#[test]
fn in_a_roll_a_drain_that_was_begun_is_finished_in_ekss_hook() {
    let by_drover = |world: &mut World| {
        let now = world.facts.now.to_string();
        world.node("node-1").annotations.insert(keys::DRAINING_SINCE.into(), now);
    };
    let by_eks = |world: &mut World| world.node("node-1").is_cordoned = true;
    for (begin, is_drovers) in [(taint_for_scale_down as fn(&mut World), true), (by_drover, true), (by_eks, false)] {
        let mut world = World::surging(json!({"type": "Managed"}));
        let tolerant = json!({"spec": {"tolerations": [{"operator": "Exists"}]}});
        world.deploy("anywhere", &["node-1"], tolerant.clone());
        world.protect("anywhere");
        begin(&mut world);
        put_in_hook(&mut world);
        respond(&mut world);

        // EKS itself lets a budget hold for 15 minutes.
        world.wait(20 * 60);
        let refused = respond(&mut world);
        assert_eq!((refused.evictions.len(), refused.overdue.len(), refused.calls.len()), (is_drovers.into(), 0, 0));

        world.apps.budgets.clear();
        respond(&mut world);
        let now = world.facts.now.to_string();
        world.deploy("anywhere", &["node-1"], merged(tolerant, json!({"metadata": {"creationTimestamp": now}})));
        assert_eq!(calls(&mut world) == ["release i-1 from Terminate-LC-Hook"], is_drovers);
    }
}

#[test]
fn a_drain_in_ekss_hook_waits_for_volumes_and_is_not_begun_for_a_stack_that_is_being_deleted() {
    let in_hook = || {
        let mut world = World::surging(json!({"type": "Managed"}));
        world.deploy("db", &["node-1"], json!({}));
        taint_for_scale_down(&mut world);
        put_in_hook(&mut world);
        world
    };
    let mut world = in_hook();
    respond(&mut world);
    assert_eq!(respond(&mut world).evictions.len(), 1);
    world.node("node-1").is_detaching = true;
    assert_eq!(calls(&mut world), [""; 0]);
    world.node("node-1").is_detaching = false;
    assert_eq!(calls(&mut world), ["release i-1 from Terminate-LC-Hook"]);

    let mut deleted = in_hook();
    deleted.stack_is("DELETE_IN_PROGRESS");
    assert_eq!(respond(&mut deleted).node_patches.len(), 0);
}

#[test]
fn the_hook_is_added_once_and_gives_way_to_another() {
    for (hooks, denied, waited, expected) in [
        (&[][..], None, 0, "add the hook"),
        (&[], Some("autoscaling:PutLifecycleHook"), 0, ""),
        (&["drover-drain"], None, 5 * 3600, ""),
        (&["drover-drain"], None, 6 * 3600, "read the hooks"),
        (&["drover-drain", "theirs"], None, 0, "remove the hook"),
    ] {
        let mut world = group(&[], json!({}));
        set_hooks(&mut world, hooks, denied);
        world.wait(waited);
        assert_eq!(calls(&mut world).join(""), expected, "{hooks:?}");
    }
}

#[test]
fn a_restart_costs_no_call_for_a_group_that_has_its_hook() {
    let mut world = group(&["drover-drain"], json!({}));
    world.step();
    world.facts.hooks.as_mut().unwrap().clear();
    assert_eq!(calls(&mut world), [""; 0]);
}

#[test]
fn an_orphan_loses_the_hook_before_its_finalizer() {
    let mut world = group(&["drover-drain"], json!({"deletionPolicy": "Orphan"}));
    world.delete();
    assert_eq!((world.step().did(), calls(&mut world)), ("nothing".into(), vec!["remove the hook".into()]));
    set_hooks(&mut world, &[], None);
    assert_eq!((world.step().did(), calls(&mut world).len()), ("remove the finalizer".into(), 0));
}

#[test]
fn a_new_group_is_ready_once_it_has_the_hook_or_cannot_have_it() {
    for (hooks, denied) in
        [(&["drover-drain"][..], None), (&["theirs"], None), (&[], Some("autoscaling:PutLifecycleHook"))]
    {
        let mut world = World::new(json!({}));
        world.facts.hooks = Some([].into());
        world.run();
        assert_eq!(world.decide().report.message, "adding the termination hook");
        set_hooks(&mut world, hooks, denied);
        assert!(world.decide().report.is_ready());
    }
}

#[test]
fn a_long_grace_period_leaves_a_budget_half_of_the_hook_whose_time_begins_again() {
    let mut world = group(&["drover-drain"], json!({}));
    world.deploy("slow", &["node-1"], json!({"spec": {"terminationGracePeriodSeconds": 3600}}));
    world.protect("slow");
    put_in_hook(&mut world);
    respond(&mut world);
    assert_eq!(calls(&mut world), ["keep i-1 in the hook"]);
    world.wait(289);
    let early = respond(&mut world).overdue.len();
    world.wait(1);
    assert_eq!((early, respond(&mut world).overdue.len()), (0, 1));
}

#[test]
fn a_status_check_counts_once_it_is_seen_to_have_failed_for_two_minutes() {
    let notice = Notice::FailedCheck { since: crate::support::at(0) };
    assert_eq!([119, 120].map(|seconds| notice.is_lasting(crate::support::at(seconds))), [false, true]);
}
