//! A volume cannot follow its pod to another zone, and Auto Scaling chooses where a node is launched.

use drover_crds::Reason;
use serde_json::{Value, json};

use crate::support::assert_stalled;
use crate::support::world::{World, ZONE};

/// A group over zones a, b and c, with a node in each of these, and on each a pod with a volume.
fn with_volumes_in(zones: &[&str], rollout: &Value) -> World {
    let mut world =
        World::ready(json!({"minSize": 1, "desiredCapacity": zones.len(), "maxSize": 9, "rollout": rollout}));
    world.apps.zones = ["a", "b", "c"].map(String::from).into();
    for (index, zone) in zones.iter().enumerate() {
        let node = format!("node-{}", index + 1);
        world.scaling_group().instances[index].zone = (*zone).into();
        world.node(&node).labels.insert(ZONE.into(), (*zone).into());
        world.deploy_with_volume(&format!("db{index}"), &node);
    }
    world.roll();
    world
}

#[test]
fn each_volume_gets_a_node_in_its_zone_and_the_spare_ones_leave() {
    let budgets = [json!({}), json!({"maxSurge": 0, "maxUnavailable": 1}), json!({"maxSurge": 2})];
    for (zones, rollout) in [&["a"][..], &["c"], &["c", "b"], &["a", "b", "c", "c"]]
        .iter()
        .flat_map(|it| budgets.iter().map(move |budget| (it, budget)))
    {
        let mut world = with_volumes_in(zones, rollout);
        let surge = rollout["maxSurge"].as_u64().unwrap_or(1);
        world.run_checking(|world| {
            assert!(
                surge == 0 || world.pods.get("").is_none_or(Vec::is_empty),
                "a pod is Pending: {zones:?} {rollout}"
            );
            assert!(world.node_names().len() as u64 <= zones.len() as u64 + surge + 2);
        });
        assert!(world.report().is_ready(), "{zones:?} {rollout}: {:?}", world.report());

        let mut ended: Vec<_> = world.scaling_group().active().map(|instance| instance.zone.clone()).collect();
        ended.sort();
        let mut began = zones.to_vec();
        began.sort_unstable();
        assert!(ended.len() == began.len() && (surge == 0 || ended == began), "{ended:?} {rollout}");
        assert!((0..zones.len()).all(|index| world.running(&format!("db{index}")).len() == 1));
        assert!(surge == 0 || world.apps.evicted.len() == zones.len(), "each pod moves once: {zones:?} {rollout}");
    }
}

#[test]
fn a_group_without_zonal_pods_keeps_to_its_surge() {
    let mut world = with_volumes_in(&["c", "c"], &json!({}));
    world.apps.volumes.values_mut().for_each(|volume| volume.affinity.clear());
    world.run_checking(|world| assert!(world.node_names().len() <= 3));
    assert!(world.report().is_ready());
}

#[test]
fn an_edit_that_drops_a_volumes_zone_stalls_on_it() {
    let mut world = with_volumes_in(&["c"], &json!({}));
    world.apps.zones.pop();
    world.run_a_while();
    assert_stalled(&world.report(), Reason::PodsCannotMove, &format!("its volume pv-db0 needs {ZONE} In (c)"));
    assert_eq!((world.running("db0"), world.node_names().len()), (vec!["node-1"], 2));
}

#[test]
fn a_zone_that_auto_scaling_never_reaches_stalls_the_roll() {
    let mut world = with_volumes_in(&["c"], &json!({}));
    world.run_checking(|world| {
        for node in world.launch() {
            world.revision(&node.instance_id).scaling_group.as_mut().unwrap().instances.last_mut().unwrap().zone =
                "a".into();
            world.facts.nodes.push(node.into());
            let name = world.node_names().last().unwrap().to_string();
            world.node(&name).labels.insert(ZONE.into(), "a".into());
        }
    });
    assert_stalled(&world.report(), Reason::PodsCannotMove, "it needs zone c");
    assert_eq!((world.running("db0"), world.node_names().len()), (vec!["node-1"], 4));
}

#[test]
fn without_a_surge_an_old_instance_has_gone_before_any_other_starts() {
    let mut world = with_volumes_in(&["a", "b", "c"], &json!({"maxSurge": 0, "maxUnavailable": 1}));
    world.run_checking(|world| assert!(world.scaling_groups().map(|live| live.desired).sum::<u32>() <= 3));
    assert!(world.report().is_ready());
}
