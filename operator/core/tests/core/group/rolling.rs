//! An old node goes only when the budget and its successor allow.

use std::sync::Arc;

use drover_core::access::usage::User;
use drover_core::group::departure::explain_refusals;
use drover_core::group::{Node, NodeHealth};
use drover_core::stack::Status;
use drover_core::workload::Resources;
use drover_crds::{Reason, keys};
use k8s_openapi::api::core::v1 as k8s;
use serde_json::{Value, json};

use crate::support::world::{Did, OWN_ROLE, SECOND_ROLE, World, pod};
use crate::support::{arn, assert_stalled, assert_waiting, at, group_id, iam};

fn only(actions: Vec<String>, verb: &str) -> Vec<String> {
    actions.into_iter().filter(|action| action.starts_with(verb)).collect()
}

fn one_gpu() -> Resources {
    Resources { extended: [("nvidia.com/gpu".into(), 1000.0)].into(), ..Resources::default() }
}

/// The first successor, `node-4`, is Ready, and `node-2`, in its zone, is cordoned.
fn draining(patch: Value) -> World {
    let mut world = World::surging(patch);
    world.fill();
    world.step();
    assert_eq!(world.cordoned(), ["node-2"]);
    world
}

#[test]
fn a_roll_surges_drains_and_ends_one_node_at_a_time() {
    let mut world = World::ready(json!({}));
    world.pods.insert("node-1".into(), vec![pod("web")]);
    world.edit(json!({"instanceType": "m6i.large"}));
    let prepare = ["create revision", "suspend AZRebalance", "tag", "bound to 0-2"];
    let first = ["resize to 1 in 0-1", "evict apps/web", "terminate i-1", "bound to 0-1"];
    let second = ["resize to 2 in 0-2", "terminate i-2"];
    let finish = ["suspend AZRebalance, Launch", "delete revision", "bound to 2-2", "update revision"];
    assert_eq!(world.run(), [&prepare[..], &first, &second, &finish].concat());
    assert!(world.decide().report.is_ready() && world.status().rollout.is_none());
}

#[test]
fn each_edit_that_needs_new_nodes_says_so_and_ends_as_a_fresh_group() {
    for type_ in ["SelfManaged", "Managed"] {
        for (patch, field) in [
            (json!({"type": if type_ == "Managed" { "SelfManaged" } else { "Managed" }}), "spec.type"),
            (json!({"instanceType": "m6i.large"}), "spec.instanceType"),
            (json!({"iam": {"instanceRoleARN": iam("role/other")}}), "spec.iam.instanceRoleARN"),
            (json!({"subnets": ["subnet-public"]}), "spec.subnets"),
            (json!({"privateNetworking": false}), "spec.privateNetworking"),
            (json!({"volumeSize": 100}), "spec.volumeSize"),
        ] {
            let mut world = World::ready(json!({"type": type_}));
            world.edit(patch);
            world.run_to("resize");
            assert_waiting(&world.decide().report, Reason::WaitingForNodes, "0 of 1 new nodes");
            world.fill();
            world.step();
            assert_waiting(&world.decide().report, Reason::RollingOut, &format!("for {field}: 1 of 2 new"));
            world.run();
            let mut fresh = World::ready(json!(world.facts.group.spec));
            assert_eq!(world.node_names(), ["node-3", "node-4"]);
            assert_eq!(world.sizes(), fresh.sizes());
            assert_eq!(json!(world.record().resolved), json!(fresh.record().resolved));
            assert_eq!(world.status().claims, fresh.status().claims);
        }
    }
}

#[test]
fn a_surge_is_rounded_up_and_unavailability_down_but_never_both_to_nothing() {
    for (rollout, surge, unavailable) in [
        (json!({}), 1, 0),
        (json!({"maxSurge": "25%", "maxUnavailable": "25%"}), 3, 2),
        (json!({"maxSurge": 0, "maxUnavailable": "5%"}), 0, 1),
        (json!({"maxSurge": 50, "maxUnavailable": 3}), 10, 3),
    ] {
        let mut world = World::ready(json!({"desiredCapacity": 10, "rollout": rollout}));
        world.edit(json!({"volumeSize": 100}));
        world.run_to("bound to 0-10");
        world.step();
        world.step_in_vain();
        assert_eq!((world.scaling_group_of(1).desired, world.cordoned().len()), (surge, unavailable), "{rollout}");
    }
}

#[test]
fn without_a_surge_the_successor_waits_until_the_old_instance_has_shut_down() {
    let mut world = World::ready(json!({"rollout": {"maxSurge": 0, "maxUnavailable": 1}}));
    world.edit(json!({"volumeSize": 100}));
    world.run_to("terminate i-1");
    assert_eq!([world.step().did(), world.step().did()], ["bound to 0-1", "nothing"]);
    world.remove_instance("i-1");
    assert_eq!(world.step().did(), "resize to 1 in 0-1");
}

#[test]
fn an_empty_group_rolls_without_launching_anything() {
    for type_ in ["SelfManaged", "Managed"] {
        let mut world = World::ready(json!({"type": type_, "minSize": 0, "maxSize": 5}));
        world.edit(json!({"volumeSize": 100}));
        assert!(only(world.run(), "resize").is_empty());
        assert_eq!((world.record().sequence, world.sizes()), (1, [0, 0, 5]));
    }
}

#[test]
fn the_old_node_that_goes_is_in_its_successors_zone() {
    // Even numbers are in one zone, and odd ones in the other, which is the fuller.
    let mut world = World::surging(json!({}));
    assert_eq!(only(world.run(), "terminate"), ["terminate i-2", "terminate i-1", "terminate i-3"]);
}

#[test]
fn a_dead_old_node_goes_first_but_not_before_it_has_a_successor() {
    let mut world = World::surging(json!({}));
    world.node("node-3").health = NodeHealth::Lost;
    assert!(world.step().action.is_none() && world.cordoned().is_empty());
    assert_eq!(only(world.run(), "terminate")[0], "terminate i-3");
}

#[test]
fn a_drain_is_called_off_when_the_successor_is_lost() {
    let mut world = draining(json!({}));
    world.node("node-4").health = NodeHealth::Lost;
    assert!(world.step().action.is_none() && world.cordoned().is_empty());
}

#[test]
fn a_successor_must_offer_its_gpus_if_the_old_nodes_do() {
    for (old_offers, cordoned) in [(true, 0), (false, 1)] {
        let mut world = World::ready(json!({}));
        world.node("node-1").allocatable = old_offers.then(one_gpu);
        world.edit(json!({"instanceType": "g5.xlarge"}));
        world.run_to("resize");
        world.fill();
        let report = world.step().report;
        assert_eq!((world.cordoned().len(), report.message.contains("no allocatable GPU")), (cordoned, old_offers));
        world.node("node-3").allocatable = Some(one_gpu());
        world.step();
        assert_eq!(world.cordoned(), ["node-1"]);
    }
}

#[test]
fn gpus_and_detaching_volumes_are_read_from_the_nodes_status() {
    let attached = json!([{"name": "vol-1", "devicePath": ""}]);
    for (status, expected) in [
        (json!({"allocatable": {"nvidia.com/gpu": "1"}}), (true, false)),
        (json!({"allocatable": {"nvidia.com/gpu": "0", "cpu": "2"}}), (false, false)),
        (json!({"volumesAttached": attached, "volumesInUse": ["vol-1"]}), (false, false)),
        (json!({"volumesAttached": attached}), (false, true)),
    ] {
        let node = Node::from(serde_json::from_value::<k8s::Node>(json!({"status": status})).unwrap());
        assert_eq!((node.offers_gpus(), node.is_detaching), expected, "{status}");
    }
}

#[test]
fn an_emptied_node_waits_for_its_volumes_to_detach_until_the_drain_times_out() {
    let mut world = draining(json!({"drain": {"timeout": "10m"}}));
    assert_eq!(world.decide().did(), "terminate i-2");
    world.node("node-2").is_detaching = true;
    let waiting = world.step();
    assert_waiting(&waiting.report, Reason::Draining, "volumes to detach from node-2");
    assert_eq!((waiting.action, waiting.recheck_at), (None, Some(at(600))));
    world.wait(600);
    assert_eq!(world.decide().did(), "terminate i-2");
}

#[test]
fn a_refused_eviction_is_shown_with_its_node_budget_and_time_until_the_pod_leaves() {
    for (why, budget) in [
        ("The disruption budget web needs 2 healthy pods and has 2 currently", Some("web")),
        ("This pod has more than one PodDisruptionBudget", None),
    ] {
        let mut world = draining(json!({}));
        world.pods.insert("node-2".into(), vec![pod("web")]);
        world.facts.workloads.pods = world.pods.clone();
        world.wait(60);
        let mut decision = world.decide();
        explain_refusals(&world.facts, &[(pod("web"), why.into())], &mut decision.status, &mut decision.report);
        let rollout = decision.status.rollout.clone().unwrap();
        let blocked = rollout.blocked_by.unwrap();
        assert_eq!((rollout.target_size, rollout.new_nodes, rollout.old_nodes), (3, 1, 3));
        assert_eq!((&*blocked.node, &*blocked.pod, blocked.budget.as_deref()), ("node-2", "apps/web", budget));
        assert_eq!(blocked.since.0, at(0));

        world.group().status = Some(decision.status);
        world.facts.workloads.pods.insert("node-2".into(), Vec::new());
        assert_eq!(world.decide().status.rollout.unwrap().blocked_by, None);
    }
}

#[test]
fn with_pause_nodes_that_never_join_stall_the_roll_and_a_revert_leaves_the_old_ones_as_they_were() {
    for type_ in ["SelfManaged", "Managed"] {
        let mut world =
            World::surging(json!({"type": type_, "rollout": {"joinTimeout": "5m", "onRegression": "Pause"}}));
        let old = world.facts.nodes.clone();
        world.launch();
        assert!(world.step().recheck_at.is_some_and(|time| time <= at(300)));
        world.wait(300);
        assert!(world.run().is_empty());
        assert_stalled(&world.decide().report, Reason::NodesNotJoining, "revert the spec to roll back");
        assert_eq!(world.facts.nodes, old);

        world.edit(json!({"volumeSize": null}));
        assert_eq!(only(world.run(), "terminate"), ["terminate i-4"]);
        assert_eq!((world.sizes(), &world.facts.nodes), ([1, 3, 9], &old));
    }
}

#[test]
fn a_long_drain_does_not_use_up_the_next_nodes_time_to_join() {
    let mut world = World::surging_past_trial(json!({}));
    world.step();
    world.pods.insert("node-2".into(), vec![pod("web")]);
    world.fill();
    world.step();
    world.wait(1000);
    world.step_in_vain();
    world.scaling_group_of(1).desired += 1;
    world.step();
    assert_waiting(&world.step().report, Reason::WaitingForNodes, "1 of 2 new nodes");
}

#[test]
fn a_revert_puts_the_node_being_drained_back_in_service() {
    let mut world = draining(json!({}));
    world.edit(json!({"volumeSize": null}));
    assert_eq!(only(world.run(), "terminate"), ["terminate i-4"]);
    assert!(world.cordoned().is_empty());
}

#[test]
fn a_revert_resumes_launches_only_once_eks_has_applied_the_last_size() {
    let mut world = World::surging_past_trial(json!({"type": "Managed"}));
    world.managed().is_updating = true;
    world.edit(json!({"volumeSize": null}));
    assert_eq!(world.step().did(), "nothing");
    world.managed().is_updating = false;
    assert_eq!(world.step().did(), "resume launches");
}

#[test]
fn a_maximum_that_follows_a_managed_group_down_is_sent_with_the_size() {
    for (type_, next) in [("SelfManaged", "bound to 0-2"), ("Managed", "resize to 2 in 0-2")] {
        let mut world = World::surging_past_trial(json!({"type": type_}));
        world.run_to("terminate");
        assert_eq!(world.decide().did(), next);
    }
}

#[test]
fn a_second_edit_gives_up_the_surge_that_never_joined_before_it_asks_for_another() {
    let mut world = World::surging(json!({}));
    world.launch();
    world.edit(json!({"volumeSize": 200}));
    world.run_to("terminate i-4");
    assert_eq!((world.scaling_group_of(2).desired, world.node_names().len()), (0, 3));
    world.run();
    assert_eq!((world.record().sequence, world.sizes()), (2, [1, 3, 9]));
}

#[test]
fn an_abandoned_stack_that_cannot_be_deleted_holds_up_no_node() {
    let mut world = World::ready(json!({}));
    world.edit(json!({"volumeSize": 100}));
    world.run_to("create");
    world.edit(json!({"volumeSize": 200}));
    for _ in 0..30 {
        if world.decide().did() == "delete revision" {
            world.step_refused("termination protection is on");
        }
        world.step();
        world.pass_time();
    }
    assert_eq!(world.node_names(), ["node-3", "node-4"]);
    assert_stalled(&world.decide().report, Reason::DeleteFailed, "termination protection");
}

#[test]
fn no_old_node_is_ended_while_its_stack_is_being_updated() {
    let mut world = draining(json!({}));
    world.stack_is("UPDATE_IN_PROGRESS");
    let waiting = world.decide();
    assert_waiting(&waiting.report, Reason::UpdatingStack, "to be updated");
    assert_eq!(waiting.action, None);
}

#[test]
fn a_stack_that_takes_no_updates_can_be_rolled_off() {
    for status in ["UPDATE_ROLLBACK_FAILED", "DELETE_FAILED"] {
        let mut world = World::ready(json!({}));
        world.stack_is(status);
        world.annotate(keys::RESTARTED_AT, Some("1"));
        world.run();
        assert_eq!(world.node_names(), ["node-3", "node-4"], "{status}");
        world.wait(30);
        world.run();
        assert!(world.decide().report.is_ready(), "{status}");
    }
}

#[test]
fn a_new_stack_that_fails_is_made_again_with_the_old_revision_untouched() {
    let mut world = World::ready(json!({}));
    let old = world.scaling_group().clone();
    world.edit(json!({"volumeSize": 100}));
    world.run_to("create");
    world.facts.revisions[1].stack.status = Status("ROLLBACK_COMPLETE".into());
    assert_stalled(&world.step().report, Reason::CreateFailed, "no capacity");
    world.wait(30);
    assert_eq!([world.step().did(), world.step().did()], ["delete revision", "create revision"]);
    assert_eq!(*world.scaling_group(), old);
}

#[test]
fn a_strangers_node_with_the_groups_labels_does_not_keep_a_roll_from_ending() {
    let mut world = World::surging(json!({}));
    world.facts.nodes.push(Arc::new(Node { name: "stranger".into(), labels: group_id().labels(), ..Node::default() }));
    world.run();
    assert!(world.decide().report.is_ready() && world.cordoned().is_empty());
}

#[test]
fn the_former_role_stays_mapped_until_its_revision_has_gone_and_then_its_stack_goes() {
    let mut world = World::ready(json!({"iam": null}));
    world.edit(json!({"type": "Managed"}));
    world.run_to("delete revision");
    assert!(world.access.aws_auth["mapRoles"].contains(OWN_ROLE));
    assert_eq!(only(world.run(), "delete"), ["delete role"]);
    assert_eq!(world.access.ledger.grants.keys().collect::<Vec<_>>(), [&arn(SECOND_ROLE).key()]);
    assert_eq!(world.status().role_arn, Some(iam(SECOND_ROLE)));
}

#[test]
fn a_former_role_that_others_nodes_use_is_kept_and_the_group_is_ready() {
    let mut world = World::ready(json!({"iam": null}));
    world.role_usage.add(OWN_ROLE, User::Instance("i-karpenter".into()));
    world.edit(json!({"iam": {"instanceRoleARN": iam("role/nodes")}}));
    assert_eq!(only(world.run(), "delete"), ["delete revision"]);
    assert!(world.decide().report.is_ready());
}

#[test]
fn a_role_stack_that_was_asked_for_in_vain_is_outwaited_after_a_revert() {
    let mut world = World::ready(json!({}));
    world.edit(json!({"iam": null}));
    assert_eq!(world.step_in_vain().did(), "create role");
    world.edit(json!({"iam": {"instanceRoleARN": iam("role/nodes")}}));
    world.wait(89);
    assert_waiting(&world.step().report, Reason::CreatingStack, "was never created");
    world.wait(1);
    assert!(world.run().is_empty());
    assert_eq!((&world.status().pending_stack, &world.status().rollout), (&None, &None));
}

#[test]
fn a_deletion_in_mid_roll_drains_both_revisions_before_it_deletes_either() {
    let mut world = World::ready(json!({"iam": null}));
    world.edit(json!({"type": "Managed"}));
    world.run_to("resize");
    world.fill();
    world.pods = [("node-1".into(), vec![pod("old")]), ("node-3".into(), vec![pod("new")])].into();
    world.delete();
    let stop = "suspend AZRebalance, Launch";
    let drain = [stop, stop, "terminate i-2", "evict apps/old", "evict apps/new"];
    let delete = ["delete revision", "delete revision", "delete role", "delete role", "remove the finalizer"];
    assert_eq!(world.run(), [&drain[..], &delete].concat());
    assert!(world.status().rollout.is_none() && world.access.ledger.grants.is_empty());
}
