//! A lower size is an order.

use serde_json::json;

use super::{OLD, three_nodes};
use crate::support::world::World;

fn shrunk(prepare: impl FnOnce(&mut World)) -> World {
    let mut world = three_nodes(json!({}));
    prepare(&mut world);
    world.edit(json!({"desiredCapacity": 2}));
    world.run_a_while();
    assert!(world.report().is_ready(), "{:?}", world.report());
    world
}

fn terminated(world: &World) -> Vec<&str> {
    ["i-1", "i-2", "i-3"].into_iter().filter(|id| !world.facts.is_in_service(id)).collect()
}

#[test]
fn the_node_that_someone_has_cordoned_goes() {
    for (node, instance) in OLD.into_iter().zip(["i-1", "i-2", "i-3"]) {
        assert_eq!(terminated(&shrunk(|world| world.node(node).is_cordoned = true)), [instance]);
    }
}

#[test]
fn the_last_node_of_a_zone_with_volumes_goes_last() {
    // node-2 is alone in its zone.
    let mut world = three_nodes(json!({}));
    world.deploy_with_volume("db", "node-2");
    world.edit(json!({"desiredCapacity": 1}));
    world.run_a_while();
    assert_eq!((terminated(&world), world.running("db")), (vec!["i-1", "i-3"], vec!["node-2"]));
}

#[test]
fn it_waits_for_no_arrival_and_reports_the_pods_that_it_strands() {
    let mut world = shrunk(|world| {
        for node in OLD {
            world.node(node).labels.insert("disk".into(), node.into());
            world.deploy(&format!("on-{node}"), &[node], json!({"spec": {"nodeSelector": {"disk": node}}}));
        }
    });
    let findings = &world.status().progress.findings;
    assert!(findings.len() == 1 && findings[0].message.contains("apps/on-node-1-0 (its nodeSelector"), "{findings:?}");
    world.edit(json!({"desiredCapacity": 3}));
    world.run();
    assert_eq!(world.status().progress.findings, []);
}

#[test]
fn it_keeps_one_replica_ready_unless_the_others_find_no_room() {
    for has_room in [true, false] {
        let mut world = three_nodes(json!({}));
        world.deploy("web", &["node-1"; 2], json!({}));
        world.node("node-1").is_cordoned = true;
        world.apps.full.extend(OLD.iter().filter(|_| !has_room));
        world.edit(json!({"desiredCapacity": 2}));
        world.run_checking(|world| assert!(!has_room || !world.running("web").is_empty()));
        assert_eq!(terminated(&world), ["i-1"]);
    }
}
