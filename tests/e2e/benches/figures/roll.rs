//! The job that users wait for.

use std::cell::Cell;
use std::time::{Duration, Instant};

use drover_e2e::{App, NODE_ROLE, World};
use drover_sandbox::{Options, Timings};
use jiff::Timestamp;
use serde_json::json;

use crate::measure::{all_ready, code_share, cpu_time, peak_mib, percentile, poll, start_as_released};
use crate::roles::Roles;
use crate::table::Work;

const NODES: u32 = 200;
const BATCHES: u32 = 10;
const APPS: usize = 100;
const REPLICAS: usize = 20;
const CALLS_PER_SECOND: u32 = 5;
const SECOND: Duration = Duration::from_secs(1);

pub async fn many_nodes() {
    let timings = Timings {
        stack_step: 2 * SECOND,
        boot: 30 * SECOND,
        shutdown: 10 * SECOND,
        pod_start: 2 * SECOND,
        pod_stop: 2 * SECOND,
        beat: SECOND,
        heartbeat: Duration::from_mins(5),
        ..Timings::default()
    };
    let floor = floor(&timings);
    let calls_per_second = Some(CALLS_PER_SECOND);
    let options = Options { pods: true, timings, page_size: 100, calls_per_second, ..Options::default() };
    let mut world = World::installed(options).await;
    start_as_released(&mut world).await;
    world.apply_cluster(json!({})).await.ready().await;
    world.create_role("stays").unwrap();
    world.apply_mapping("stays", json!({})).await.ready().await;
    let spec = json!({"minSize": NODES, "maxSize": NODES, "rollout": {"maxSurge": "10%"}});
    let group = world.apply_group_on(NODE_ROLE, "workers", spec).await;
    all_ready(&world, "NodeGroup", SECOND).await;
    let apps: Vec<_> = (0..APPS).map(|number| App::deployment(&format!("app-{number}"), REPLICAS)).collect();
    for app in &apps {
        world.pods().install(app).await;
    }
    all_running(&world, &apps).await;
    let mut roles = Roles::watch(&world).await;

    let (since, began, earlier, cpu) =
        (Timestamp::now(), Instant::now(), world.calls().len(), cpu_time(world.operator()));
    group.edit(json!({"volumeSize": 100})).await;
    let (taken, mut repairs, mut bare) = (Cell::new(None), Vec::new(), Vec::new());
    let rolling = async {
        all_ready(&world, "NodeGroup", SECOND).await;
        taken.set(Some(began.elapsed()));
    };
    let tampering = async {
        while taken.get().is_none() {
            repairs.push(roles.time_repair().await);
            tokio::time::sleep(SECOND).await;
            bare.push(roles.time_bare_calls().await);
            tokio::time::sleep(SECOND).await;
        }
    };
    tokio::join!(rolling, tampering);
    let (calls, cpu) = (world.calls().split_off(earlier), cpu_time(world.operator()).saturating_sub(cpu));
    let calls = calls.iter().filter(|call| call.by_operator).count();
    let evictions = world.writes_since(since).iter().filter(|it| it.subresource.as_deref() == Some("eviction")).count();
    all_running(&world, &apps).await;

    let work = Work("200 nodes and 2,000 pods are rolled");
    work.ratio("Time, to the floor", taken.get().unwrap(), floor, 1.2);
    work.at_most("Evictions for each pod", evictions as f64 / (APPS * REPLICAS) as f64, 1.05, "", "");
    work.at_most("AWS calls for each node", calls as f64 / f64::from(NODES), 5.0, "", &format!("{calls} in all"));
    let from = format!("{}; {cpu:.0?} of CPU time", code_share(world.operator()));
    work.at_most("Peak memory", peak_mib(world.operator()), 96.0, " MiB", &from);
    let measure = format!("A removed node role is restored: p99 of {}, to a bare read and apply", repairs.len());
    work.ratio(&measure, percentile(&repairs, 99), percentile(&bare, 99), 3.0);
    world.finish().await;
}

/// The new stack's two resources are made, and the old one's deleted. In between each batch is asked for, boots, is
/// drained, has its instances terminated and released from their hook, and shuts down. The first is on trial, and waits
/// for its pods to stay Ready.
fn floor(timings: &Timings) -> Duration {
    let calls = SECOND * (1 + 2 * NODES / BATCHES - CALLS_PER_SECOND) / CALLS_PER_SECOND;
    let trial = timings.pod_start + 30 * SECOND;
    4 * timings.stack_step + trial + BATCHES * (timings.boot + timings.pod_stop + calls + timings.shutdown)
}

async fn all_running(world: &World, apps: &[App]) {
    for app in apps {
        poll(SECOND, "the pods run", async || world.pods().nodes_of(&app.name).await.len() == REPLICAS).await;
    }
}
