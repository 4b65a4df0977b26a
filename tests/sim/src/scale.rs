//! What a large roll and a large fleet cost. The operator has its default settings, and nothing goes wrong.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::history::{App, Mode, Step};
use crate::replica::OperatorPod;
use crate::stage::{Pace, Stage, State};
use crate::world::{Server, World};

pub const CALLS_PER_SECOND: u32 = 5;
pub const PODS_ON_A_NODE: u32 = 30;
pub const GROUPS_IN_A_CLUSTER: usize = 100;
const REPLICAS: u8 = 120;
const BEAT: Duration = Duration::from_secs(1);
/// Only a broken run takes this long.
const PATIENCE: Duration = Duration::from_hours(6);

#[derive(Debug)]
pub struct Cost {
    /// Simulated.
    pub time: Duration,
    /// To AWS, by action.
    pub calls: BTreeMap<&'static str, usize>,
    /// Real time, without the world's own.
    pub cpu: Duration,
}

#[derive(Debug)]
pub struct Roll {
    pub cost: Cost,
    pub floor: Duration,
    pub evictions: usize,
}

#[derive(Debug)]
pub struct Fleet {
    /// The first hour of a new process.
    pub start: Cost,
    pub idle: Cost,
    /// What stopping the process frees.
    pub heap_bytes: usize,
}

impl Cost {
    pub fn all_calls(&self) -> usize {
        self.calls.values().sum()
    }
}

/// Replaces the nodes of a self-managed group with `maxSurge: 10%`. `nodes` is a multiple of 20, and at most 1,000.
pub fn roll(nodes: u32) -> Roll {
    run(World::new(Mode::ConfigMap), async |stage| {
        let _operator = start(stage);
        let apply = |disk: u32| {
            let rollout = json!({"maxSurge": "10%"});
            let spec = json!({"cluster": "dev", "type": "SelfManaged", "minSize": nodes, "volumeSize": disk, "rollout": rollout});
            stage.with(|state| state.world.apply_group(&App::GROUP.to_string(), &spec));
        };
        apply(80);
        until_ready(stage).await;
        stage.with(|state| {
            for number in 0..nodes * PODS_ON_A_NODE / u32::from(REPLICAS) {
                state.world.take(Step::Deploy(App::Service(number.try_into().unwrap(), REPLICAS)));
            }
            state.settle();
        });
        pass(stage, Duration::from_mins(10)).await;

        stage.meter.limit_to(CALLS_PER_SECOND);
        apply(90);
        let cost = measure(stage, until_ready(stage)).await;
        Roll { cost, floor: floor_of_roll(nodes), evictions: stage.with(|state| state.world.evictions) }
    })
}

/// Ten batches, each of which boots, is drained, has its instances terminated and released from their hook, and shuts
/// down. The first is on trial, and waits for its pods to start and to stay Ready. The times are the world's.
fn floor_of_roll(nodes: u32) -> Duration {
    let [create_stack, boot, agent, pod_stop, shut_down, delete_stack, trial] =
        [40, 50, 12, 1, 20, 30, 5 + 30].map(Duration::from_secs);
    let calls = Duration::from_secs(1) * (1 + 2 * nodes / 10).saturating_sub(CALLS_PER_SECOND) / CALLS_PER_SECOND;
    create_stack + trial + (boot + agent + pod_stop + calls + shut_down) * 10 + delete_stack
}

/// Clusters of 100 groups in one region. Each group has 5 nodes and a role of its own, and every fourth is managed.
/// `heap` tells how many bytes are allocated.
pub fn fleet(clusters: usize, idle_for: Duration, heap: impl Fn() -> usize) -> Fleet {
    let mut world = World::new(Mode::ConfigMap);
    for _ in 0..clusters {
        let cluster = world.add_neighbour();
        for number in 0..GROUPS_IN_A_CLUSTER {
            let type_ = if number % 4 == 3 { "Managed" } else { "SelfManaged" };
            world
                .apply_group(&format!("{cluster}-{number}"), &json!({"cluster": cluster, "type": type_, "minSize": 5}));
        }
    }
    run(world, async |stage| {
        let builder = start(stage);
        until_ready(stage).await;
        pass(stage, Duration::from_mins(1)).await;
        drop(builder);

        stage.meter.limit_to(CALLS_PER_SECOND);
        let operator = start(stage);
        let start = measure(stage, pass(stage, Duration::from_hours(1))).await;
        let idle = measure(stage, pass(stage, idle_for)).await;
        assert_eq!(stage.with(|state| state.world.unready_group().cloned()), None);
        let with_operator = heap();
        drop(operator);
        sleep(Duration::from_mins(1)).await;
        Fleet { start, idle, heap_bytes: with_operator.saturating_sub(heap()) }
    })
}

fn run<T>(world: World, script: impl AsyncFnOnce(&Arc<Stage>) -> T) -> T {
    fastrand::seed(0);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime
        .block_on(async { script(&Arc::new(Stage::new(State::new(world, Pace::InBeats { is_stirred: true })))).await })
}

fn start(stage: &Arc<Stage>) -> OperatorPod {
    OperatorPod::new(stage, "first", Server::Management, stage.clock.now(), Timestamp::MAX)
}

async fn measure(stage: &Stage, work: impl Future<Output = ()>) -> Cost {
    stage.meter.take();
    #[expect(clippy::disallowed_methods, reason = "nothing is decided by it")]
    let (began, really_began) = (Instant::now(), std::time::Instant::now());
    work.await;
    let (calls, world_time) = stage.meter.take();
    Cost { time: began.elapsed(), calls, cpu: really_began.elapsed().saturating_sub(world_time) }
}

async fn pass(stage: &Stage, time: Duration) {
    let began = Instant::now();
    while began.elapsed() < time {
        stage.with(State::beat);
        sleep(BEAT).await;
    }
}

async fn until_ready(stage: &Stage) {
    let began = Instant::now();
    while let Some(status) = stage.with(|state| state.world.unready_group().cloned()) {
        assert!(began.elapsed() < PATIENCE, "a group does not become Ready: {status:#}");
        pass(stage, BEAT).await;
    }
}
