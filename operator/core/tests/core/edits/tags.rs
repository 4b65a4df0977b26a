//! Tags change in place.

use drover_core::autoscaler::AUTOSCALER_TAGS;
use serde_json::{Value, json};

use crate::stack::region::{LAUNCH_DATA, Region};
use crate::support::eksctl::{managed, self_managed};
use crate::support::merged;
use crate::support::world::World;

fn tagged(type_: &str) -> Value {
    json!({"type": type_, "tags": {"kept": "a", "changed": "a", "removed": "a"}})
}

fn edits() -> [Value; 5] {
    [
        json!({"tags": {"changed": "b", "removed": null, "added": "b"}}),
        json!({"tags": null}),
        json!({"tags": {"Name": "batch"}}),
        json!({"tags": {"kubernetes.io/cluster/dev": "shared"}}),
        json!({"instanceName": "batch", "instancePrefix": "eu"}),
    ]
}

/// The template after the edit, which replaces no node.
#[track_caller]
fn template_after(world: &mut World, edit: Value) -> Value {
    let nodes = world.facts.nodes.clone();
    world.edit(edit);
    world.run();
    assert!(world.decide().report.is_ready());
    assert_eq!(world.facts.nodes, nodes);
    world.facts.revisions[0].deployed.json()
}

fn group_tags(template: &Value) -> &Value {
    &template["Resources"]["NodeGroup"]["Properties"]["Tags"]
}

fn launch_tags(template: &Value) -> &Value {
    &template.pointer(LAUNCH_DATA).unwrap()["TagSpecifications"]
}

/// Those on the Auto Scaling group that Drover has set by a call of its own, and that new instances get.
fn propagated(world: &mut World) -> Value {
    world.scaling_group().tags.clone().into_iter().filter(|(key, _)| !key.starts_with(AUTOSCALER_TAGS)).collect()
}

#[test]
fn a_self_managed_group_and_its_launch_template_get_the_tags_of_a_new_one() {
    for (edit, is_upgraded) in edits().into_iter().flat_map(|edit| [(edit.clone(), false), (edit, true)]) {
        let mut world = World::ready(tagged("SelfManaged")).into_version_1_if(is_upgraded);
        let fields = merged(tagged("SelfManaged"), edit.clone());
        let (patched, fresh) = (template_after(&mut world, edit.clone()), Region::new(fields).revision().unwrap());
        assert_eq!((group_tags(&patched), launch_tags(&patched)), (group_tags(&fresh), launch_tags(&fresh)), "{edit}");
    }
}

#[test]
fn a_managed_group_gets_them_and_its_launch_template_is_left_alone() {
    for (edit, is_upgraded) in edits().into_iter().flat_map(|edit| [(edit.clone(), false), (edit, true)]) {
        let mut world = World::ready(tagged("Managed")).into_version_1_if(is_upgraded);
        let before = world.facts.revisions[0].deployed.json();
        let fields = merged(tagged("Managed"), edit.clone());
        let (patched, fresh) = (template_after(&mut world, edit.clone()), Region::new(fields).revision().unwrap());
        assert_eq!(group_tags(&patched), group_tags(&fresh), "{edit}");
        assert_eq!(patched["Resources"]["LaunchTemplate"], before["Resources"]["LaunchTemplate"]);
    }
}

#[test]
fn a_managed_groups_new_instances_get_edited_tags_from_its_scaling_group() {
    for is_upgraded in [false, true] {
        let mut world = World::ready(tagged("Managed")).into_version_1_if(is_upgraded);
        world.scaling_group().tags.insert("theirs".into(), "a".into());
        template_after(&mut world, json!({"tags": {"changed": "b", "added": "b"}, "instanceName": "batch"}));
        assert_eq!(propagated(&mut world), json!({"Name": "batch", "added": "b", "changed": "b", "theirs": "a"}));
        template_after(&mut world, json!({"tags": {"changed": "a", "added": null}, "instanceName": null}));
        assert_eq!(propagated(&mut world), json!({"Name": "dev-workers", "changed": "a", "theirs": "a"}));
    }
}

#[test]
fn an_adopted_group_gets_them_and_keeps_eksctls_tags_and_launch_template() {
    let eksctls = "alpha.eksctl.io/nodegroup-type";
    let listed = json!([{"Key": eksctls, "Value": "a", "PropagateAtLaunch": true}]);
    let candidates = [
        (self_managed(json!({"NodeGroup": {"Properties": {"Tags": listed}}})), "NodeGroup", "NodeGroupLaunchTemplate"),
        (
            managed(json!({"ManagedNodeGroup": {"Properties": {"Tags": {eksctls: "a"}}}})),
            "ManagedNodeGroup",
            "LaunchTemplate",
        ),
    ];
    for (candidate, group, launch_template) in candidates {
        let mut world = World::adopted(candidate, json!({}));
        let before = world.facts.revisions[0].deployed.json();
        let patched = template_after(&mut world, json!({"tags": {"cost-centre": null, "added": "b"}}));
        let tags = patched["Resources"][group]["Properties"]["Tags"].to_string();
        assert!(tags.contains("added") && tags.contains(eksctls), "{tags}");
        assert_eq!(propagated(&mut world), json!({"added": "b"}));
        assert_eq!(patched["Resources"][launch_template], before["Resources"][launch_template]);
    }
}

#[test]
fn cluster_autoscalers_tags_make_room_before_the_stack_adds_more() {
    let many = |prefix: &str, count| (0..count).map(|n| (format!("{prefix}{n}"), "a")).collect::<Value>();
    let mut world = World::ready(json!({"labels": many("label", 40)}));
    world.edit(json!({"tags": many("tag", 30)}));
    assert_eq!(world.run(), ["tag", "update revision"]);
    assert_eq!(world.scaling_group().tags.len(), 48);
}
