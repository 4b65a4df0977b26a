//! From a Spot notice to the cordon, and what watching for notices costs.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use drover_e2e::{NODE_ROLE, World};
use drover_sandbox::{Options, Timings};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde_json::json;

use crate::measure::{all_ready, poll, start_as_released};
use crate::table::Work;

const GROUPS: usize = 10;
const NODES_IN_EACH: usize = 6;
const SECOND: Duration = Duration::from_secs(1);
const WATCHED_FOR: Duration = Duration::from_secs(30);

pub async fn notices() {
    let timings = Timings { heartbeat: Duration::from_mins(5), beat: SECOND, ..Timings::default() };
    let mut world = World::installed(Options { timings, page_size: 100, ..Options::default() }).await;
    start_as_released(&mut world).await;
    world.apply_cluster(json!({})).await.ready().await;
    let add_group = async |number: usize| {
        let spec = json!({"spot": true, "minSize": NODES_IN_EACH, "maxSize": NODES_IN_EACH});
        world.apply_group_on(NODE_ROLE, &format!("spot-{number}"), spec).await
    };
    world.apply_group_on(NODE_ROLE, "on-demand", json!({})).await.ready().await;
    let without_spot = polls(&world).await;
    add_group(0).await.ready().await;
    let for_one = polls(&world).await;
    for number in 1..GROUPS {
        add_group(number).await;
    }
    all_ready(&world, "NodeGroup", SECOND).await;
    let for_all = polls(&world).await;

    let work = Work("Watching for Spot notices");
    work.count("Calls where no group has Spot", without_spot, 0);
    let from = format!("{for_all} against {for_one} in {WATCHED_FOR:?}");
    work.at_most("Calls for 10 groups, beyond those for one", for_all.saturating_sub(for_one) as f64, 1.0, "", &from);

    let mut nodes = Vec::new();
    for number in 0..GROUPS {
        nodes.push(world.node_names(&format!("spot-{number}")).await);
    }
    let one = until_cordoned(&world, [nodes[0].pop().unwrap()].into()).await;
    all_ready(&world, "NodeGroup", SECOND).await;
    let many = until_cordoned(&world, nodes.into_iter().flat_map(|names| names.into_iter().take(5)).collect()).await;
    let work = Work("A Spot notice, at the worst moment");
    work.at_most("Until the node is cordoned", one.as_secs_f64(), 15.0, " s", "");
    work.at_most("Until 50 at once are", many.as_secs_f64(), 20.0, " s", "5 in each of 10 groups");
    for number in 0..GROUPS {
        world.group(&format!("spot-{number}")).reconciled().await;
    }
    all_ready(&world, "NodeGroup", SECOND).await;
    world.finish().await;
}

fn polls_since(world: &World, time: Timestamp) -> usize {
    world.calls_of("DescribeSpotInstanceRequests").iter().filter(|call| call.time > time).count()
}

async fn polls(world: &World) -> usize {
    let since = Timestamp::now();
    tokio::time::sleep(WATCHED_FOR).await;
    polls_since(world, since)
}

/// The notices come just after a poll. A node that is empty is cordoned only for a moment, and then gone.
async fn until_cordoned(world: &World, names: BTreeSet<String>) -> Duration {
    let since = Timestamp::now();
    poll(SECOND / 50, "the operator polls", async || polls_since(world, since) > 0).await;
    let began = Instant::now();
    for name in &names {
        world.interrupt(name, Duration::from_mins(2)).unwrap();
    }
    let api = Api::<Node>::all(world.dev().client());
    let is_open =
        |node: &Node| names.contains(&node.name_any()) && node.spec.iter().all(|it| it.unschedulable.is_none());
    poll(SECOND / 5, "the nodes are cordoned", async || {
        !api.list(&ListParams::default()).await.unwrap().iter().any(is_open)
    })
    .await;
    began.elapsed()
}
