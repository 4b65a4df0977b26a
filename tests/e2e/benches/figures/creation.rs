//! Many groups at once, against AWS's rate limits.

use std::time::{Duration, Instant};

use drover_e2e::World;
use drover_sandbox::{Options, StackStatus, Timings};
use serde_json::json;

use crate::measure::{all_ready, poll, start_as_released};
use crate::table::Work;

const GROUPS: u32 = 100;
const CALLS_PER_SECOND: u32 = 5;
/// For each group: rebalancing is suspended, and it gets the autoscaler's tags, a hook and its size.
const AUTO_SCALING_WRITES: u32 = 4;
/// For each resource of a stack, and for a boot. AWS is slower, which leaves Drover more time for its calls.
const STEP: Duration = Duration::from_secs(10);

pub async fn many_groups() {
    let timings = Timings { stack_step: STEP, boot: STEP, ..Timings::default() };
    let options = Options { timings, page_size: 100, calls_per_second: Some(CALLS_PER_SECOND), ..Options::default() };
    let mut world = World::installed(options).await;
    start_as_released(&mut world).await;
    world.apply_cluster(json!({})).await.ready().await;
    let floor = floor(&world).await;

    let (earlier, began) = (world.calls().len(), Instant::now());
    for number in 0..GROUPS {
        world.apply_group(&format!("group-{number}"), json!({})).await;
    }
    all_ready(&world, "NodeGroup", Duration::from_millis(500)).await;
    let taken = began.elapsed();

    let calls = world.calls().split_off(earlier);
    let throttled = calls.iter().filter(|call| call.was_throttled()).count();
    let work = Work("100 groups are created");
    work.ratio("Until all are Ready, to the floor", taken, floor, 1.25);
    let from = format!("{throttled} of {}", calls.len());
    work.at_most("Calls throttled", 100.0 * throttled as f64 / calls.len() as f64, 2.0, "%", &from);
    world.finish().await;
}

/// What an operator would take that made no call but its writes and learnt everything at once. Each group has a
/// role's stack and then a revision's, whose times come from one group made alone.
async fn floor(world: &World) -> Duration {
    let often = Duration::from_millis(20);
    let group = world.apply_group("alone", json!({})).await;
    poll(often, "the role's stack is begun", async || !world.stacks_of("alone").is_empty()).await;
    let began = Instant::now();
    poll(often, "it is complete", async || world.stacks_of("alone")[0].status == StackStatus::CreateComplete).await;
    let role = began.elapsed();

    poll(often, "the revision is begun", async || world.stacks_of("alone").len() == 2).await;
    let began = Instant::now();
    let has_joined = async || world.instances_of("alone").iter().any(|instance| instance.joined);
    poll(often, "its node joins", has_joined).await;
    let revision = began.elapsed();
    group.ready().await;

    // The first second's calls need not wait.
    let until_call = |number: u32| Duration::from_secs(1) * (number - CALLS_PER_SECOND) / CALLS_PER_SECOND;
    let for_cloud_formation = (until_call(GROUPS) + role).max(until_call(2 * GROUPS)) + revision;
    // The first Auto Scaling group comes a step after its launch template.
    let for_auto_scaling = role + STEP + until_call(AUTO_SCALING_WRITES * GROUPS);
    for_cloud_formation.max(for_auto_scaling)
}
