//! Seeded histories of the real decisions, groups and access together, in a world that does its worst.
//!
//! - [`history`] is what can happen, and [`generate`] makes a history from a seed.
//! - [`world`] is AWS, both clusters, the user and every other writer.
//! - [`operator`] wires the decisions to that world as the controllers do, one read or write at a time.
//! - [`simulation`] interleaves those reads and writes, and [`world::promises`] judges each of them.
//! - [`shrink`] cuts a failing history down to a short trace.

mod generate;
mod history;
mod operator;
#[path = "../seeds/mod.rs"]
mod seeds;
mod shrink;
mod simulation;
#[path = "../support/builders.rs"]
pub mod support;
mod world;

use std::fs;

use self::history::History;
use self::simulation::Simulation;
use self::world::promises::Check;

#[test]
fn every_history_keeps_the_promises_and_settles() {
    if let Some(path) = std::env::var_os("DROVER_REPLAY") {
        let history: History = fs::read_to_string(path).unwrap().parse().unwrap();
        let (violation, story) = Simulation::narrate(&history);
        println!("{story}");
        return assert_eq!(violation, None);
    }

    let seeds = seeds::from_environment("DROVER_HISTORIES", 2000);
    let failures = seeds::search(seeds.clone(), |seed| Simulation::play(&generate::history(seed)));
    for (seed, violation) in &failures {
        report(*seed, violation.check);
    }
    assert!(failures.is_empty(), "a promise is broken among the histories {seeds:?}");
}

fn report(seed: u64, check: Check) {
    let fails_alike = |history: &History| Simulation::play(history).is_some_and(|violation| violation.check == check);
    let history = shrink::shrink(generate::history(seed), fails_alike);
    let (violation, story) = Simulation::narrate(&history);
    let path = format!("{}/history-{seed}", env!("CARGO_TARGET_TMPDIR"));
    fs::write(&path, history.to_string()).unwrap();
    fs::write(format!("{path}.log"), story).unwrap();
    println!("BROKEN {}\nseed {seed}, shrunk to {} steps:", violation.unwrap(), history.steps.len());
    println!("{history}Every write is in {path}.log. To replay it, set DROVER_REPLAY={path}\n");
}

/// Each once broke a promise, and is too rare for the usual seeds.
#[test]
fn the_mended_histories_keep_the_promises() {
    let files: Vec<_> = fs::read_dir("tests/histories/mended").unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!files.is_empty());
    for path in files {
        let history: History = fs::read_to_string(&path).unwrap().parse().unwrap();
        assert_eq!(Simulation::play(&history), None, "{}", path.display());
    }
}

#[test]
fn a_history_replays_from_its_text_step_for_step() {
    for seed in 0..5 {
        let history = generate::history(seed);
        let read: History = history.to_string().parse().unwrap();
        assert_eq!(Simulation::narrate(&read), Simulation::narrate(&history));
    }
}
