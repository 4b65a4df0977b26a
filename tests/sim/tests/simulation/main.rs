//! Seeded histories of the real controllers.

#[path = "../../../../operator/core/tests/seeds/mod.rs"]
mod seeds;

mod expiries;
mod rollbacks;
mod scale;

use std::fs;

use drover_sim::history::History;
use drover_sim::simulation::{narrate, play};
use drover_sim::{Check, generate, shrink};

#[test]
fn every_history_keeps_the_promises_and_settles() {
    if let Some(path) = std::env::var_os("DROVER_REPLAY") {
        let history: History = fs::read_to_string(path).unwrap().parse().unwrap();
        let (violation, story) = narrate(&history);
        println!("{story}");
        return assert_eq!(violation, None);
    }

    let seeds = seeds::from_environment("DROVER_HISTORIES", 300);
    let failures = seeds::search(seeds.clone(), |seed| play(&generate::history(seed)));
    for (seed, violation) in &failures {
        fs::write(path_of(*seed), generate::history(*seed).to_string()).unwrap();
        println!("{}: {violation}", path_of(*seed));
    }
    if let Some((seed, violation)) = failures.first()
        && std::env::var_os("DROVER_NO_SHRINK").is_none()
    {
        report(*seed, violation.check);
    }
    assert!(failures.is_empty(), "a promise is broken among the histories {seeds:?}");
}

fn path_of(seed: u64) -> String {
    format!("{}/history-{seed}", env!("CARGO_TARGET_TMPDIR"))
}

fn report(seed: u64, check: Check) {
    let fails_alike = |history: &History| play(history).is_some_and(|violation| violation.check == check);
    let path = path_of(seed);
    let history = shrink::shrink(generate::history(seed), fails_alike);
    let (violation, story) = narrate(&history);
    fs::write(&path, history.to_string()).unwrap();
    fs::write(format!("{path}.log"), story).unwrap();
    println!("BROKEN {}\nseed {seed}, shrunk to {} steps:", violation.unwrap(), history.steps.len());
    println!("{history}Every write is in {path}.log. To replay it, set DROVER_REPLAY={path}\n");
}

/// Each once broke a promise, and is too rare for the usual seeds.
#[test]
fn the_saved_histories_keep_the_promises() {
    let files: Vec<_> = fs::read_dir("tests/saved").unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!files.is_empty());
    for path in files {
        let history: History = fs::read_to_string(&path).unwrap().parse().unwrap();
        assert_eq!(play(&history), None, "{}", path.display());
    }
}

#[test]
fn a_history_replays_from_its_text_to_the_millisecond() {
    for seed in 0..10 {
        let history = generate::history(seed);
        let read: History = history.to_string().parse().unwrap();
        let (first, second) = (narrate(&history), narrate(&read));
        assert!(first.1.contains("== Run") && first == second, "seed {seed} plays differently");
    }
}
