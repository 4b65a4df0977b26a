//! From a spec to a revision.

use std::sync::Arc;

use drover_core::access::Ledger;
use drover_core::group::resolve::Profile;
use drover_core::group::{self, Need};
use drover_core::report::Report;
use drover_core::stack::Architecture;
use drover_crds::{Reason, keys};
use serde_json::{Value, json};

use crate::support::world::{Did, OWN_ROLE, World};
use crate::support::{arn, assert_stalled, assert_waiting, at, iam};

fn claimed(world: &World) -> Vec<&str> {
    world.status().claims.iter().flatten().map(|claim| claim.role_arn.as_str()).collect()
}

#[test]
fn a_new_group_gets_a_role_and_then_nodes_and_then_writes_nothing() {
    for (type_, steps) in [
        ("SelfManaged", &["suspend AZRebalance", "resize to 3 in 1-5", "update revision", "tag"][..]),
        ("Managed", &["update revision", "resize to 3 in 1-5", "update revision", "tag"]),
    ] {
        let mut world =
            World::new(json!({"type": type_, "iam": null, "minSize": 1, "desiredCapacity": 3, "maxSize": 5}));
        assert_eq!(world.run(), [&["create role", "create revision"], steps].concat());
        assert_eq!(world.facts.revisions[0].stack.tags[keys::ROLE], iam(OWN_ROLE));
        let status = world.status();
        assert_eq!((status.role_arn.clone(), status.size, status.ready_nodes), (Some(iam(OWN_ROLE)), 3, 3));

        world.wait(86_400);
        let again = world.decide();
        assert_eq!((&again.status, again.did().as_str()), (world.status(), "nothing"));
        assert!(again.node_patches.is_empty() && !again.needs_direct_read(&world.facts));
    }
}

#[test]
fn a_first_revision_is_made_empty_and_is_not_available_before_it_has_grown() {
    for type_ in ["SelfManaged", "Managed"] {
        let mut world = World::authorised(json!({"type": type_, "minSize": 3, "maxSize": 5}));
        world.run_to("create revision");
        assert_eq!(world.sizes(), [0, 0, 5]);
        assert!(!world.step_in_vain().status.progress.is_true("Available"));
        world.run();
        assert_eq!(world.sizes(), [3, 3, 5]);
    }
}

#[test]
fn nothing_launches_until_the_ledger_names_the_group_and_the_role_is_in_effect() {
    let mut world = World::new(json!({}));
    assert_eq!(group::decide(&world.facts).unwrap_err(), Need::Lookups);
    assert_waiting(&world.step().report, Reason::WaitingForAccess, "role/nodes");
    assert_eq!(claimed(&world), [iam("role/nodes")]);

    world.access_pass();
    let granted = world.access.clone();
    world.access.ledger = Ledger::default();
    assert_waiting(&world.decide().report, Reason::WaitingForAccess, "role/nodes");
    world.access = granted.clone();
    world.access.aws_auth.clear();
    assert_waiting(&world.decide().report, Reason::WaitingForAccess, "role/nodes");

    world.access = granted;
    let launch = world.decide();
    assert_eq!(launch.did(), "create revision");
    assert!(launch.needs_direct_read(&world.facts) && launch.status.pending_stack.is_some());
}

#[test]
fn a_refused_claim_stops_the_group_before_any_stack() {
    let mut world = World::new(json!({}));
    let refusal = Report::stalled(Reason::RoleConflict, "Fargate came first");
    world.facts.claim_result.claims.insert(arn("role/nodes").key(), Err(refusal.clone()));
    let decision = world.decide();
    assert_eq!((decision.action, decision.report), (None, refusal));
}

#[test]
fn a_role_stack_must_be_complete_before_its_role_is_claimed() {
    let mut world = World::new(json!({"iam": null}));
    world.step();
    world.facts.role_stacks[0].outputs.clear();
    for (status, reason) in [
        ("CREATE_IN_PROGRESS", Reason::CreatingStack),
        ("CREATE_COMPLETE", Reason::StackConflict),
        ("ROLLBACK_COMPLETE", Reason::CreateFailed),
    ] {
        world.facts.role_stacks[0].status.0 = status.into();
        assert_eq!((world.step().report.reason, claimed(&world).len()), (reason, 0));
    }
    world.wait(30);
    assert_eq!(world.run()[..3], ["delete role", "create role", "create revision"]);
}

fn with_profile(world: &mut World, role: Option<&str>) {
    world.lookups.profile = Some(Profile { arn: arn("instance-profile/p"), role: role.map(arn) });
}

#[test]
fn what_aws_does_not_have_is_refused_before_any_stack_or_claim() {
    type Row = (Value, fn(&mut World), Reason, &'static str);
    let profile = || json!({"iam": {"instanceProfileARN": iam("instance-profile/p")}});
    let foreign = json!({"iam": {"instanceRoleARN": "arn:aws:iam::444455556666:role/nodes"}});
    let private = |private: bool, subnet: &str| json!({"privateNetworking": private, "subnets": [subnet]});
    let rows: [Row; 15] = [
        (json!({}), |world| world.lookups.hardware.clear(), Reason::InstanceTypeNotFound, "m5.large"),
        (
            json!({}),
            |world| world.lookups.hardware[1].architecture = Architecture::Other,
            Reason::ImageNotFound,
            "m5.large",
        ),
        (json!({}), |world| world.lookups.image_id = None, Reason::ImageNotFound, "Kubernetes 1.34"),
        (json!({"subnets": ["subnet-x"]}), |_| {}, Reason::SubnetNotFound, "vpc-1 has no subnet subnet-x"),
        (private(true, "subnet-public"), |_| {}, Reason::SubnetNotFound, "is not private"),
        (private(false, "subnet-private-a"), |_| {}, Reason::SubnetNotFound, "is not public"),
        (
            json!({"privateNetworking": false}),
            |world| world.lookups.subnets.truncate(2),
            Reason::SubnetNotFound,
            "no public",
        ),
        (json!({}), |world| world.lookups.role = None, Reason::RoleNotFound, "correct spec.iam.instanceRoleARN"),
        (json!({}), |world| world.lookups.role_excludes_ec2 = true, Reason::RoleNotForNodes, "does not let EC2"),
        (json!({}), |world| world.lookups.role_made_for = Some("prod".into()), Reason::RoleNotForNodes, "cluster prod"),
        (foreign, |_| {}, Reason::RoleNotFound, "not in the cluster's account"),
        (profile(), |_| {}, Reason::RoleNotFound, "does not exist; correct spec.iam.instanceProfileARN"),
        (profile(), |world| with_profile(world, None), Reason::RoleNotFound, "holds no role"),
        (profile(), |world| with_profile(world, Some("role/other")), Reason::RoleNotFound, "role/other, not"),
        (
            json!({}),
            |world| Arc::make_mut(world.facts.cluster.as_mut().unwrap()).service_cidr = "fd00::/108".into(),
            Reason::SubnetNotFound,
            "IPv6",
        ),
    ];
    for (patch, arrange, reason, words) in rows {
        let mut world = World::new(patch);
        arrange(&mut world);
        let decision = world.step();
        assert_stalled(&decision.report, reason, words);
        assert_eq!((decision.action, decision.recheck_at, claimed(&world).len()), (None, Some(at(30)), 0));
    }
}

#[test]
fn subnets_are_the_specs_or_else_the_clusters_private_ones_or_else_its_public_ones() {
    for (patch, subnets) in [
        (json!({}), &["subnet-private-a", "subnet-private-b"][..]),
        (json!({"privateNetworking": false}), &["subnet-public"]),
        (
            json!({"subnets": ["subnet-public", "subnet-private-elsewhere"]}),
            &["subnet-private-elsewhere", "subnet-public"],
        ),
    ] {
        assert_eq!(World::ready(patch).record().resolved.subnets, subnets);
    }
    let mut world = World::new(json!({}));
    world.lookups.subnets.drain(..2);
    world.run();
    assert_eq!(world.record().resolved.subnets, ["subnet-public"]);
}

#[test]
fn a_profile_names_the_role_and_only_a_self_managed_group_launches_with_it() {
    for (type_, profile) in [("SelfManaged", Some(arn("instance-profile/p"))), ("Managed", None)] {
        let supplied = json!({"instanceRoleARN": null, "instanceProfileARN": iam("instance-profile/p")});
        let mut world = World::new(json!({"type": type_, "iam": supplied}));
        with_profile(&mut world, Some("role/eks/held"));
        world.run();
        let resolved = &world.record().resolved;
        assert_eq!((&resolved.role, &resolved.profile), (&arn("role/eks/held"), &profile));
    }
}

#[test]
fn a_stack_that_was_asked_for_may_be_asked_for_again_but_another_must_outwait_it() {
    let mut world = World::authorised(json!({}));
    let first = world.step_in_vain().action;
    world.wait(10);
    assert_eq!(world.step_in_vain().action, first);

    world.edit(json!({"instanceType": "m6i.large"}));
    let waiting = world.step();
    assert_waiting(&waiting.report, Reason::CreatingStack, "was never created");
    assert_eq!((waiting.action, waiting.recheck_at), (None, Some(at(100))));
    world.wait(90);
    assert_eq!(world.step().did(), "create revision");
}

#[test]
fn a_stack_that_may_yet_appear_keeps_its_role_through_a_failed_lookup() {
    let mut world = World::authorised(json!({}));
    world.step_in_vain();
    world.lookups.image_id = None;
    world.step();
    assert_eq!(claimed(&world), [iam("role/nodes")]);
    world.wait(90);
    world.step();
    assert!(claimed(&world).is_empty());
}

#[test]
fn a_group_restored_from_git_finds_its_stack_and_resets_nothing() {
    let mut world = World::ready(json!({"minSize": 1, "desiredCapacity": 2, "maxSize": 9}));
    world.autoscale(7);
    world.lookups.image_id = Some("ami-newer".into());
    world.group().status = None;
    assert!(world.run().is_empty());
    assert_eq!(world.sizes(), [1, 7, 9]);
    assert_eq!(claimed(&world), [iam("role/nodes")]);
    assert!(world.decide().report.is_ready());
}

#[test]
fn a_self_managed_group_is_prepared_while_its_stack_is_still_being_created() {
    for (spec, steps) in [
        (json!({}), ["suspend AZRebalance", "tag", "nothing"]),
        (json!({"asgSuspendProcesses": ["HealthCheck"]}), ["nothing"; 3]),
        (json!({"type": "Managed"}), ["nothing"; 3]),
    ] {
        let mut world = World::authorised(spec);
        world.run_to("create revision");
        world.stack_is("CREATE_IN_PROGRESS");
        for expected in steps {
            let decision = world.step();
            assert_eq!(decision.did(), expected);
            assert_waiting(&decision.report, Reason::CreatingStack, "to be created");
        }
    }
}

#[test]
fn a_group_that_runs_on_another_clusters_role_can_still_roll() {
    let mut world = World::new(json!({}));
    world.run();
    world.lookups.role_made_for = Some("prod".into());
    world.edit(json!({"volumeSize": 120}));
    assert_eq!(world.run()[0], "create revision");
}
