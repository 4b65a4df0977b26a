//! What a large fleet costs to pick up after a restart, and to watch over while nothing happens.

use std::ops::Range;
use std::time::{Duration, Instant};

use drover_e2e::{NAMESPACE, World};
use drover_sandbox::{ACCOUNT, Call, ClusterOptions, Options, REGION, Timings};
use jiff::Timestamp;
use serde_json::json;

use crate::measure::{all_ready, code_share, cpu_time, metric, peak_mib, poll, start_as_released};
use crate::roles::Roles;
use crate::table::Work;

const CLUSTERS: [&str; 5] = ["dev", "test", "stage", "prod", "tools"];
const GROUPS_IN_EACH: usize = 100;
const SECOND: Duration = Duration::from_secs(1);
/// A pause in the calls this long ends a sweep.
const QUIET: Duration = Duration::from_secs(15);

pub async fn restart_and_idle() {
    let timings = Timings { heartbeat: Duration::from_mins(5), beat: Duration::from_secs(5), ..Timings::default() };
    let extra_clusters = CLUSTERS[1..].iter().map(|name| ClusterOptions::new(name, REGION, ACCOUNT)).collect();
    let mut world = World::installed(Options { timings, extra_clusters, page_size: 100, ..Options::default() }).await;
    for cluster in CLUSTERS {
        world.workload_cluster(cluster).apply(&json!({"region": REGION, "allowedNamespaces": [NAMESPACE]})).await;
    }

    grow(&mut world, 0..GROUPS_IN_EACH / 10).await;
    let tenth = restart(&mut world, GROUPS_IN_EACH / 10).await;
    grow(&mut world, GROUPS_IN_EACH / 10..GROUPS_IN_EACH).await;
    assert_eq!(world.instances().iter().filter(|instance| instance.joined).count(), 2500);
    let whole = restart(&mut world, GROUPS_IN_EACH).await;

    let work = Work("500 groups, after a restart");
    work.count("Writes to AWS", whole.writes, 0);
    let seconds = whole.since_lead.as_secs_f64();
    work.at_most("Until every group is reconciled", seconds, 20.0, " s", "taking the lead");
    work.ratio("Time, to that for 50", whole.time, tenth.time, 12.0);
    let from = format!("{:.0} MiB against {:.0} MiB", whole.mib, tenth.mib);
    work.at_most("Peak memory, to that for 50", whole.mib / tenth.mib, 12.0, "×", &from);
    idle(&world).await;
    take_over_work(&mut world).await;
    world.finish().await;
}

/// Adds these groups to each cluster: five nodes on average, a role of its own, and every fourth managed.
async fn grow(world: &mut World, numbers: Range<usize>) {
    if world.operator.is_some() {
        world.kill_operator().await;
    }
    world.operator = Some(world.spawn_operator(&[("--sweep-interval", "30s"), ("--log-level", "info")]));
    for number in numbers {
        for cluster in CLUSTERS {
            // Group 0 is empty, so that `idle` can delete its stack and no Node goes. Group 1 makes up the average.
            let size = [0, 10].get(number).unwrap_or(&5);
            let type_ = if number % 4 == 3 { "Managed" } else { "SelfManaged" };
            let spec = json!({"cluster": cluster, "type": type_, "minSize": size, "maxSize": 10});
            world.apply_group(&format!("{cluster}-{number}"), spec).await;
        }
        // In waves, or the API servers of six clusters would starve each other.
        if number % 10 == 9 {
            all_ready(world, "NodeGroup", 2 * SECOND).await;
        }
    }
}

struct Restart {
    time: Duration,
    since_lead: Duration,
    mib: f64,
    writes: usize,
}

/// From the start of the process until it has judged every group afresh.
async fn restart(world: &mut World, groups_in_each: usize) -> Restart {
    world.kill_operator().await;
    let (earlier, began) = (world.aws_writes(), Instant::now());
    start_as_released(world).await;
    let (operator, groups) = (world.operator(), r#"controller="nodegroup""#);
    poll(SECOND / 4, "every group has been reconciled", async || {
        let done = metric(operator, "controller_runtime_reconcile_total", &[groups, "requeue_after"]).await;
        done >= (groups_in_each * CLUSTERS.len()) as f64
            && metric(operator, "controller_runtime_active_workers", &[groups]).await < 1.0
    })
    .await;
    let (time, ended) = (began.elapsed(), Timestamp::now());
    let since_lead = ended.duration_since(lead_taken(world).await).unsigned_abs();
    Restart { time, since_lead, mib: peak_mib(operator), writes: world.aws_writes() - earlier }
}

async fn lead_taken(world: &World) -> Timestamp {
    world.operator().logged("leading").await["timestamp"].as_str().unwrap().parse().unwrap()
}

/// The leader dies as a roll's first new node boots, and then someone removes a node role.
async fn take_over_work(world: &mut World) {
    let (rolling, earlier) = (world.group("test-2"), world.instances_of("test-2").len());
    rolling.edit(json!({"volumeSize": 100})).await;
    let is_booting = async || {
        world.instances_of("test-2").len() > earlier && rolling.get().await["status"]["unansweredCall"].is_null()
    };
    poll(SECOND / 20, "a new node boots", is_booting).await;
    world.kill_operator().await;
    poll(SECOND, "it has joined", async || world.instances_of("test-2").iter().all(|it| it.joined)).await;
    tokio::time::sleep(QUIET).await;
    let role = world.group("dev-0").get().await["status"]["roleARN"].as_str().unwrap().to_owned();
    let mut roles = Roles::watch(world).await;
    roles.apply(&roles.without(&[&role]).await).await;
    roles.until(|text| !text.contains(&role)).await;

    start_as_released(world).await;
    let since_repair = roles.until(|text| text.contains(&role)).await.elapsed();
    let (repaired, lead) = (Timestamp::now() - since_repair, lead_taken(world).await);
    let terminated = next_call(world, lead, |call| call.action == "TerminateInstanceInAutoScalingGroup").await;
    let work = Work("A new leader of 500 groups");
    work.at_most(
        "Until aws-auth is repaired",
        repaired.duration_since(lead).as_secs_f64(),
        2.0,
        " s",
        "taking the lead",
    );
    let seconds = terminated.duration_since(lead).as_secs_f64();
    work.at_most("Until a roll under way has drained and terminated a node", seconds, 10.0, " s", "taking the lead");
    all_ready(world, "NodeGroup", 2 * SECOND).await;
}

/// Measures from the end of one sweep to the end of the next, and then changes things at the worst moment.
async fn idle(world: &World) {
    let is_sweep = |call: &Call| call.action == "DescribeStacks";
    until_quiet(world).await;
    next_call(world, Timestamp::now(), is_sweep).await;
    until_quiet(world).await;
    let (since, began, cpu) = (Timestamp::now(), Instant::now(), cpu_time(world.operator()));
    next_call(world, since, is_sweep).await;
    until_quiet(world).await;
    let (window, cpu) = (began.elapsed(), cpu_time(world.operator()).saturating_sub(cpu));
    let (calls, writes) = (calls_since(world, since), world.writes_since(since));

    let work = Work("500 groups and 2,500 Nodes, idle");
    let hours = window.as_secs_f64() / 3600.0;
    let each = calls.len() as f64 / hours / (GROUPS_IN_EACH * CLUSTERS.len()) as f64;
    work.at_most("AWS calls for each group and hour", each, 1.0, "", &format!("{} in {window:.0?}", calls.len()));
    work.count("Writes but leases", calls.iter().filter(|call| call.mutates).count() + writes.len(), 0);
    work.at_most("Share of a core", 100.0 * cpu.div_duration_f64(window), 1.0, "%", &format!("{cpu:.2?}"));

    // No Node comes or goes with either change, so only a sweep can show it.
    let last_sweep = calls.iter().rfind(|call| is_sweep(call)).unwrap().time;
    let (deleted, resized) = (world.revision_of("dev-0").name, world.scaling_group_of("prod-2").name);
    world.delete_stack(&deleted).unwrap();
    world.set_bounds(&resized, 1, 20).unwrap();
    for (what, action) in [("A deleted stack", "CreateStack"), ("A changed size", "UpdateAutoScalingGroup")] {
        let fixed = next_call(world, last_sweep, |call| call.action == action).await;
        let seconds = fixed.duration_since(last_sweep).as_secs_f64();
        work.at_most(&format!("{what} is fixed after"), seconds, 300.0, " s", "the sweep that missed it");
    }
    let operator = world.operator();
    work.at_most("Peak memory since the restart", peak_mib(operator), 64.0, " MiB", &code_share(operator));
    world.group("dev-0").reconciled().await;
    all_ready(world, "NodeGroup", 2 * SECOND).await;
}

fn calls_since(world: &World, time: Timestamp) -> Vec<Call> {
    world.calls().into_iter().filter(|call| call.by_operator && call.time > time).collect()
}

async fn next_call(world: &World, after: Timestamp, matches: impl Fn(&Call) -> bool) -> Timestamp {
    let find = || calls_since(world, after).into_iter().find(&matches);
    poll(5 * SECOND, "the operator calls AWS", async || find().is_some()).await;
    find().unwrap().time
}

async fn until_quiet(world: &World) {
    poll(3 * SECOND, "the calls pause", async || calls_since(world, Timestamp::now() - QUIET).is_empty()).await;
}
