//! Rolling off an adopted stack, and what becomes of it.

use drover_core::access::usage::User;
use drover_core::group::Action;
use drover_core::stack::{Kind, Stack, Status};
use drover_crds::{Reason, keys};
use serde_json::{Value, json};

use crate::support::eksctl::{GROUP_LABEL, ROLE, STACK, managed, self_managed, strings};
use crate::support::world::{Did, OWN_ROLE, World};
use crate::support::{assert_stalled, assert_waiting, group_id, iam};

/// The spec of a converted file, which names neither eksctl's role nor its security groups.
fn converted() -> Value {
    json!({"iam": null, "securityGroups": null, "labels": {GROUP_LABEL: null}})
}

fn of_stacks(actions: Vec<String>) -> Vec<String> {
    actions.into_iter().filter(|it| ["empty", "unprotect", "delete"].iter().any(|verb| it.starts_with(verb))).collect()
}

fn kept(world: &World) -> Vec<&str> {
    let findings = world.status().progress.findings.iter().filter(|finding| finding.code == "stack-kept");
    findings.map(|finding| finding.message.as_str()).collect()
}

#[test]
fn an_edit_rolls_onto_the_same_image_subnets_role_and_labels_and_the_stack_stays_for_them() {
    for candidate in [self_managed(json!({})), managed(json!({}))] {
        let mut world = World::adopted(candidate, json!({}));
        let before = world.record().resolved.clone();
        world.edit(json!({"volumeSize": 100}));
        assert_eq!(of_stacks(world.run()), ["empty revision"]);
        assert!(world.decide().report.is_ready());
        assert_eq!((world.sizes(), world.node_names()), ([1, 3, 5], vec!["node-1", "node-2", "node-3"]));
        let after = &world.record().resolved;
        assert_eq!((&after.role, &after.image, &after.subnets), (&before.role, &before.image, &before.subnets));
        assert_eq!(world.node("node-1").labels[GROUP_LABEL], "old");
        assert!(
            matches!(kept(&world)[..], [message] if message.contains("while this group's nodes need what it holds (role"))
        );
    }
}

#[test]
fn the_emptied_stack_has_all_but_its_nodes_and_is_no_node_group_to_anyone() {
    let hook = json!({"Type": "AWS::AutoScaling::LifecycleHook", "Properties": {"AutoScalingGroupName": {"Ref": "NodeGroup"}}});
    let mut world = World::adopted(self_managed(json!({"Hook": hook})), json!({}));
    world.edit(json!({"volumeSize": 100}));
    let (template, tags) = world.next_retagging();
    let names = |section: &str| template[section].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(names("Resources"), ["NodeInstanceProfile", "NodeInstanceRole", "SG"]);
    assert_eq!(names("Outputs"), ["InstanceRoleARN", "KeptNodeInstanceProfile", "KeptSG", "RoleARN"]);
    let mut expected = group_id().tags(Kind::Role);
    expected.extend(strings([("alpha.eksctl.io/cluster-name", "dev"), ("cost-centre", "7")]));
    assert_eq!(tags, expected);
}

#[test]
fn a_stack_that_stays_is_never_said_to_be_deleted() {
    for candidate in [self_managed(json!({})), managed(json!({}))] {
        let mut world = World::adopted(candidate, json!({}));
        world.edit(json!({"volumeSize": 100}));
        let reports = (0..80).map(|_| {
            let report = world.step().report;
            world.pass_time();
            report
        });
        let reports: Vec<_> = reports.collect();
        assert!(reports.iter().all(|report| report.reason != Reason::DeletingStack));
        assert!(reports.iter().any(|report| report.message.ends_with(&format!("{STACK}, which stays"))));
    }
}

#[test]
fn an_emptied_stack_names_what_others_may_borrow() {
    let mut candidate = self_managed(json!({}));
    candidate.stack.outputs.insert("InstanceRoleARN".into(), iam(ROLE));
    let mut world = World::adopted(candidate, json!({}));
    world.edit(json!({"volumeSize": 100}));
    world.run();
    let stack = &world.facts.role_stacks[0];
    assert_eq!(stack.kept().collect::<Vec<_>>(), ["eksctl-dev-nodegroup-old-NodeInstanceProfile-B", "sg-0own"]);
    assert_eq!(stack.exports().collect::<Vec<_>>(), [format!("{STACK}::InstanceRoleARN")]);
}

#[test]
fn a_stack_that_nothing_needs_stays_until_that_is_confirmed_and_eksctls_labels_stay() {
    let mut world = World::adopted(self_managed(json!({})), converted());
    world.edit(json!({"volumeSize": 100}));
    assert_eq!(of_stacks(world.run()), ["empty revision"]);
    let command =
        format!("`kubectl annotate nodegroup workers -n platform --overwrite {}={STACK}`", keys::CONFIRM_DELETE);
    assert!(world.decide().report.is_ready() && matches!(kept(&world)[..], [message] if message.ends_with(&command)));

    world.annotate(keys::CONFIRM_DELETE, Some("another-stack"));
    assert_eq!(world.run(), [""; 0]);
    world.annotate(keys::CONFIRM_DELETE, Some(STACK));
    assert_eq!(world.run(), ["unprotect and delete revision"]);
    assert_eq!((world.status().role_arn.clone(), kept(&world)), (Some(iam(OWN_ROLE)), vec![]));

    // Neither a restore from Git, with `adopt` naming a stack that has gone, nor a further roll loses anything.
    world.group().status = None;
    assert_eq!(world.run(), [""; 0]);
    world.edit(json!({"volumeSize": 120, "adopt": null}));
    world.run();
    assert!(world.decide().report.is_ready());
    assert!(world.facts.nodes.iter().all(|node| node.labels[GROUP_LABEL] == "old"));
}

#[test]
fn a_stack_with_nothing_but_nodes_is_left_with_a_placeholder() {
    let mut world = World::adopted(managed(json!({"NodeInstanceRole": null})), json!({}));
    world.edit(json!({"volumeSize": 100}));
    let (template, _) = world.next_retagging();
    assert_eq!(template, json!({"Resources": {"Placeholder": {"Type": "AWS::CloudFormation::WaitConditionHandle"}}}));
    assert_eq!(of_stacks(world.run()), [""; 0]);
}

#[test]
fn deleting_an_imported_group_touches_nothing_until_it_is_told_which_way() {
    type WayOn = fn(&mut World);
    let ways: [(WayOn, bool); 4] = [
        (|world| world.edit(json!({"deletionPolicy": "Orphan"})), false),
        (|world| world.annotate(keys::CONFIRM_DELETE, Some(STACK)), true),
        (|world| world.annotate(keys::CONFIRM_DELETE, Some("true")), true),
        (|world| world.facts.is_teardown = true, true),
    ];
    for candidate in [self_managed(json!({})), managed(json!({}))] {
        for (go_on, destroys) in ways {
            let mut world = World::adopted(candidate.clone(), json!({}));
            world.delete();
            assert_eq!((world.run(), world.cordoned()), (vec![], vec![]));
            for words in
                ["terminate the group's nodes", "`kubectl annotate nodegroup workers", "`kubectl patch nodegroup"]
            {
                assert_stalled(&world.decide().report, Reason::DeletionHeld, words);
            }

            go_on(&mut world);
            assert_eq!(world.run().last().unwrap(), "remove the finalizer");
            assert_eq!(world.facts.nodes.is_empty(), destroys);
            assert!(world.facts.role_stacks.is_empty());
        }
    }
}

#[test]
fn other_policies_need_a_role_of_drovers_and_so_new_nodes() {
    let mut world = World::adopted(self_managed(json!({})), converted());
    world.edit(json!({"iam": {"withAddonPolicies": {"ebs": true}}}));
    assert_eq!(world.facts.differences(&world.facts.revisions[0]), ["spec.iam"]);
    world.run();
    assert_eq!(world.status().role_arn, Some(iam(OWN_ROLE)));
}

#[test]
fn what_a_sibling_uses_stays_and_is_named_until_the_sibling_goes() {
    for shares_role in [true, false] {
        let mut world = World::adopted(self_managed(json!({})), converted());
        if shares_role {
            world.role_usage.add(&iam(ROLE), User::EksctlStack("sibling".into()));
        } else {
            world.borrowers = vec!["stack sibling".into()];
        }
        world.edit(json!({"volumeSize": 100}));
        assert_eq!(of_stacks(world.run()), ["empty revision"]);
        assert!(world.decide().report.is_ready());
        assert!(
            matches!(kept(&world)[..], [message] if message.contains("while stack sibling need") && message.contains("sg-0own"))
        );

        world.delete();
        assert_eq!(of_stacks(world.run()).len(), 2, "its own revision and role go");
        assert_stalled(&world.decide().report, Reason::RoleInUse, "is still used by stack sibling");

        (world.role_usage, world.borrowers) = Default::default();
        assert_eq!(world.run(), [""; 0]);
        assert_stalled(&world.decide().report, Reason::DeletionHeld, "is left with role eksctl-dev-nodegroup-old");
        world.annotate(keys::CONFIRM_DELETE, Some(STACK));
        assert_eq!(world.run(), ["unprotect and delete revision", "remove the finalizer"]);
    }
}

#[test]
fn a_deleted_group_loses_its_instances_before_the_update_after_which_nobody_would_release_them() {
    let mut world = World::adopted(self_managed(json!({})), json!({}));
    world.annotate(keys::CONFIRM_DELETE, Some(STACK));
    world.delete();
    world.run_to("terminate");
    world.scaling_group().instances.iter_mut().filter(|it| it.is_leaving).for_each(|it| it.is_in_hook = true);
    assert!(of_stacks(world.run()).is_empty() && world.scaling_group().active().next().is_none());
    world.scaling_group().instances.clear();
    assert_eq!(of_stacks(world.run())[0], "empty revision");
}

#[test]
fn a_deleted_group_keeps_its_claim_until_the_stack_has_lost_its_instances() {
    let mut world = World::adopted(self_managed(json!({})), json!({}));
    world.annotate(keys::CONFIRM_DELETE, Some(STACK));
    world.delete();
    world.next_retagging();
    world.facts.role_stacks[0].status = Status("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS".into());
    assert_waiting(&world.step().report, Reason::UpdatingStack, STACK);
    assert_eq!(world.status().claims.as_ref().map(Vec::len), Some(1));

    world.facts.role_stacks[0].status = Status("UPDATE_COMPLETE".into());
    assert_eq!(world.run(), ["unprotect and delete revision", "remove the finalizer"]);
}

#[test]
fn if_someone_deletes_the_group_the_stacks_role_is_kept_for_the_new_nodes() {
    let mut world = World::adopted(self_managed(json!({})), json!({}));
    world.facts.revisions[0].scaling_group = None;
    world.facts.nodes.clear();
    assert_eq!(of_stacks(world.run()), ["empty revision"]);
    assert!(world.decide().report.is_ready());
    assert_eq!(world.status().role_arn, Some(iam(ROLE)));
}

#[test]
fn if_someone_deletes_the_whole_stack_new_nodes_are_made() {
    let mut world = World::adopted(self_managed(json!({})), converted());
    world.carry_out(&Action::DeleteStack { id: format!("id/{STACK}") });
    world.run();
    world.group().status = None;
    world.run();
    assert!(world.decide().report.is_ready());
}

#[test]
fn once_the_cluster_is_gone_the_stack_is_deleted_whole() {
    let mut world = World::adopted(self_managed(json!({})), json!({}));
    world.facts.cluster = None;
    world.delete();
    assert_eq!(world.step().did(), "unprotect and delete revision");
}

#[test]
fn a_template_borrows_only_what_it_names_whole() {
    let outputs = strings([("KeptSG", "sg-0a"), ("KeptNodeInstanceProfile", "nodes"), ("InstanceRoleARN", "role")]);
    let lender = Stack { outputs, ..self_managed(json!({})).stack };
    for (text, borrows) in
        [("sg-0a", true), ("sg-0ab", false), ("instance-profile/nodes", true), ("my-nodes", false), ("role", false)]
    {
        assert_eq!(lender.is_needed_by(&json!([text]).to_string()), borrows, "{text}");
    }
    assert_eq!(lender.exports().collect::<Vec<_>>(), [format!("{STACK}::InstanceRoleARN")]);
}
