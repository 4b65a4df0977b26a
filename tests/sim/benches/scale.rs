//! The part of `make bench` that runs in the simulation. docs/performance.md has the method.

#![expect(clippy::cast_precision_loss, reason = "counts of calls and bytes are far below 2^52")]

#[path = "../../e2e/benches/figures/table.rs"]
#[expect(dead_code, reason = "the other benchmark uses the rest")]
mod table;

use std::cmp::Reverse;
use std::time::Duration;

use drover_sim::scale::{self, Cost, GROUPS_IN_A_CLUSTER, PODS_ON_A_NODE};
use peak_alloc::PeakAlloc;

use self::table::Work;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

fn main() {
    let is_wanted = table::begin();
    if is_wanted("large-roll") {
        large_roll();
    }
    if is_wanted("large-fleet") {
        large_fleet();
    }
}

fn large_roll() {
    let (tenth, whole) = (scale::roll(100), scale::roll(1000));
    let work = Work("1,000 nodes and 30,000 pods are rolled, in the simulation");
    work.ratio("Time, to the floor", whole.cost.time, whole.floor, 1.2);
    let pods = f64::from(1000 * PODS_ON_A_NODE);
    work.at_most("Evictions for each pod", whole.evictions as f64 / pods, 1.05, "", "");
    let (calls, of_tenth) = (whole.cost.all_calls(), tenth.cost.all_calls());
    let from = format!("{calls} against {of_tenth}");
    work.at_most("AWS calls, to those for 100 nodes", calls as f64 / of_tenth as f64, 12.0, "×", &from);
    work.ratio("The operator's CPU time, to the same", whole.cost.cpu, tenth.cost.cpu, 12.0);
}

fn large_fleet() {
    const HOURS: u64 = 6;
    let [tenth, whole] =
        [5, 50].map(|clusters| scale::fleet(clusters, Duration::from_hours(HOURS), || HEAP.current_usage()));
    let work = Work("5,000 groups and 25,000 Nodes, idle, in the simulation");
    let each = whole.idle.all_calls() as f64 / (50 * GROUPS_IN_A_CLUSTER) as f64 / HOURS as f64;
    work.at_most("AWS calls for each group and hour", each, 0.5, "", &shares(&whole.idle));
    let [mib, of_tenth] = [&whole, &tenth].map(|fleet| fleet.heap_bytes as f64 / f64::from(1 << 20));
    work.at_most(
        "Heap, to that for 500",
        mib / of_tenth,
        12.0,
        "×",
        &format!("{mib:.0} MiB against {of_tenth:.0} MiB"),
    );
    work.ratio("The operator's CPU time, to the same", whole.idle.cpu, tenth.idle.cpu, 12.0);
}

/// The actions that are called most.
fn shares(cost: &Cost) -> String {
    let mut calls = Vec::from_iter(&cost.calls);
    calls.sort_by_key(|(_, count)| Reverse(**count));
    let shares = calls.iter().take(5).map(|(action, count)| format!("{action} {}%", 100 * **count / cost.all_calls()));
    shares.collect::<Vec<_>>().join(", ")
}
