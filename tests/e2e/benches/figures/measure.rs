//! Starting the operator as users do, and reading what it costs.

use std::fs;
use std::time::{Duration, Instant};

use drover_e2e::{NAMESPACE, OPERATOR_ROLE, Operator, World};
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};

/// Only a broken run waits this long.
const PATIENCE: Duration = Duration::from_mins(20);
/// Linux's `USER_HZ` is 100 on every architecture.
const TICK: Duration = Duration::from_millis(10);

/// Replaces any running operator by one with the default flags and the image's environment.
pub async fn start_as_released(world: &mut World) {
    if world.operator.is_some() {
        world.kill_operator().await;
    }
    let arguments = ["run", "--metrics-address=127.0.0.1:0", "--identity=operator"].map(String::from);
    world.operator = Some(world.spawn_container(OPERATOR_ROLE, arguments, &[("MALLOC_ARENA_MAX", "1")]));
}

pub async fn poll(period: Duration, what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(period).await;
    }
}

pub async fn all_ready(world: &World, kind: &str, period: Duration) {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("eks.drover.dev", "v1alpha1", kind));
    let api = Api::<DynamicObject>::namespaced_with(world.management(), NAMESPACE, &resource);
    let is_ready = |object: &DynamicObject| {
        let status = &object.data["status"];
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        status["observedGeneration"].as_i64() == object.metadata.generation
            && conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
    };
    let what = format!("every {kind} is Ready");
    poll(period, &what, async || api.list(&ListParams::default()).await.unwrap().iter().all(is_ready)).await;
}

/// The most memory that has been resident, the program's own code included.
pub fn peak_mib(operator: &Operator) -> f64 {
    operator.mib("VmHWM")
}

/// How much of the resident memory is mapped from the program's files.
pub fn code_share(operator: &Operator) -> String {
    format!("{:.0} MiB of it is code", operator.mib("RssFile"))
}

/// User and system time, of all threads.
pub fn cpu_time(operator: &Operator) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{}/stat", operator.pid())).unwrap();
    let after_name = stat.rsplit_once(')').unwrap().1.split_whitespace();
    TICK * after_name.skip(11).take(2).map(|ticks| ticks.parse::<u32>().unwrap()).sum::<u32>()
}

/// The sum of a metric's series that have all these labels.
pub async fn metric(operator: &Operator, name: &str, labels: &[&str]) -> f64 {
    let (_, text) = operator.get("/metrics").await;
    let series = text.lines().filter(|line| line.starts_with(name) && labels.iter().all(|label| line.contains(label)));
    series.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
}

/// By the nearest rank.
pub fn percentile(samples: &[Duration], percent: usize) -> Duration {
    let mut sorted = samples.to_vec();
    sorted.sort();
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}
