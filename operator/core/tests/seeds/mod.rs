//! Trying many seeds, on every core.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::thread;

fn number(variable: &str) -> Option<u64> {
    Some(std::env::var(variable).ok()?.parse().unwrap_or_else(|_| panic!("{variable} is not a number")))
}

/// As many seeds as the variable says, from `DROVER_SEED` on.
pub fn from_environment(variable: &str, default: u64) -> Range<u64> {
    let first = number("DROVER_SEED").unwrap_or(0);
    first..first + number(variable).unwrap_or(default)
}

/// The first seeds that fail, each with its failure: one, or as many as `DROVER_FAILURES` says.
pub fn search<F: Send>(seeds: Range<u64>, fails: impl Fn(u64) -> Option<F> + Sync) -> Vec<(u64, F)> {
    let (next, found) = (AtomicU64::new(seeds.start), AtomicUsize::new(0));
    let enough = number("DROVER_FAILURES").map_or(1, |count| usize::try_from(count).unwrap());
    let work = || {
        let mut failures = Vec::new();
        while found.load(Ordering::Relaxed) < enough {
            let seed = next.fetch_add(1, Ordering::Relaxed);
            if seed >= seeds.end {
                break;
            }
            if let Some(failure) = fails(seed) {
                found.fetch_add(1, Ordering::Relaxed);
                failures.push((seed, failure));
            }
        }
        failures
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut failures: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    failures.sort_by_key(|(seed, _)| *seed);
    failures.truncate(enough);
    failures
}
