//! A list of policies adds to those that a node needs.

use drover_core::group::Action;
use serde_json::{Value, json};

use crate::support::eksctl::self_managed;
use crate::support::world::World;

const WORKER: &str = "AmazonEKSWorkerNodePolicy";
const REGISTRY: &str = "AmazonEC2ContainerRegistryPullOnly";
const CNI: &str = "AmazonEKS_CNI_Policy";
const S3: &str = "AmazonS3ReadOnlyAccess";

fn listing(names: &[&str], with_cni: Option<bool>) -> Value {
    let arns: Vec<_> = names.iter().map(|name| format!("arn:aws:iam::aws:policy/{name}")).collect();
    json!({"iam": {"instanceRoleARN": null, "attachPolicyARNs": arns, "withCNIPolicy": with_cni}})
}

/// The role in the next update, which is all that the edit takes.
fn role_after(world: &mut World, edit: Value) -> Value {
    world.edit(edit);
    let Some(Action::UpdateStack { template, .. }) = world.step().action else { panic!("no stack is updated") };
    assert_eq!(world.run(), [""; 0]);
    serde_json::from_str::<Value>(&template).unwrap()["Resources"]["Role"].take()
}

fn names(role: &Value) -> Vec<&str> {
    let arns = role["Properties"]["ManagedPolicyArns"].as_array().unwrap();
    arns.iter().map(|arn| arn.as_str().unwrap().rsplit('/').next().unwrap()).collect()
}

fn findings(world: &World) -> Vec<&str> {
    world.status().progress.findings.iter().map(|finding| finding.message.as_str()).collect()
}

/// Its role stack has the output that the first release wrote for a list of [`S3`] alone.
fn made_by_the_first_release() -> World {
    let mut world = World::ready(listing(&[S3], None));
    world.facts.role_stacks[0].outputs.insert("Policies".into(), "f19ea9b893".into());
    world
}

#[test]
fn a_role_keeps_the_worker_and_registry_policies_and_loses_the_cnis_only_when_told_to() {
    for (edit, expected) in [
        (listing(&[S3], None), &[WORKER, REGISTRY, CNI, S3][..]),
        (listing(&[S3, CNI, WORKER], None), &[WORKER, REGISTRY, CNI, S3]),
        (listing(&[S3], Some(true)), &[WORKER, REGISTRY, CNI, S3]),
        (listing(&[S3], Some(false)), &[WORKER, REGISTRY, S3]),
        (listing(&[], Some(false)), &[WORKER, REGISTRY]),
        (listing(&[CNI], Some(false)), &[WORKER, REGISTRY, CNI]),
    ] {
        let mut world = World::ready(json!({"iam": null, "disablePodIMDS": false}));
        assert_eq!(names(&role_after(&mut world, edit.clone())), expected, "{edit}");
        assert_eq!(findings(&world), [""; 0]);
    }
}

#[test]
fn an_edit_that_gives_the_same_policies_is_still_an_update_to_cloudformation() {
    let mut world = World::ready(json!({"iam": null}));
    let (one, other) =
        (role_after(&mut world, listing(&[S3], None)), role_after(&mut world, listing(&[S3, CNI], None)));
    assert_eq!(one["Properties"], other["Properties"]);
    assert_ne!(one["Metadata"], other["Metadata"]);
}

#[test]
fn a_role_that_has_a_list_in_place_of_the_defaults_is_left_alone_and_says_so_until_its_next_change() {
    for (with_cni, expected) in [(true, &[WORKER, REGISTRY, CNI, S3][..]), (false, &[WORKER, REGISTRY, S3])] {
        let mut world = made_by_the_first_release();
        assert_eq!(world.run(), [""; 0]);
        let [finding] = findings(&world)[..] else { panic!("{:?}", findings(&world)) };
        assert!(finding.contains(&format!("lacks {WORKER} and {CNI}")) && finding.contains("withCNIPolicy"));

        assert_eq!(names(&role_after(&mut world, listing(&[S3], Some(with_cni)))), expected);
        assert_eq!(findings(&world), [""; 0]);
    }
}

#[test]
fn an_adopted_group_rolls_only_if_the_switch_asks_for_another_role_than_eksctl_made() {
    for (list, with_cni, rolls) in
        [(&[S3][..], false, false), (&[S3], true, true), (&[CNI], true, false), (&[], true, false), (&[], false, true)]
    {
        let mut world = World::adopted(self_managed(json!({})), listing(list, None));
        world.edit(listing(list, Some(with_cni)));
        assert_eq!(world.facts.target().is_none(), rolls, "{list:?} {with_cni}");
    }
}
