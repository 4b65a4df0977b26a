//! How soon an expired grant is revoked, whatever has become of the operator and the mapping.

use std::fs;

use drover_sim::expiries;
use drover_sim::simulation::play_to_expiry;
use parking_lot::Mutex;

use crate::{path_of, seeds};

#[test]
fn an_expired_grant_is_revoked_within_five_seconds_and_a_standing_one_has_no_gap() {
    let (seeds, delays) = (seeds::from_environment("DROVER_EXPIRIES", 100), Mutex::new(Vec::new()));
    let failures = seeds::search(seeds.clone(), |seed| {
        let history = expiries::history(seed);
        let (violation, delay) = play_to_expiry(&history);
        delays.lock().extend(delay);
        let path = format!("{}-expiry", path_of(seed));
        violation.inspect(|_| fs::write(&path, history.to_string()).unwrap()).map(|it| format!("{path}: {it}"))
    });
    assert!(failures.is_empty(), "{failures:#?}");

    let mut delays = delays.into_inner();
    delays.sort();
    let (median, longest) = (delays[delays.len() / 2], delays[delays.len() - 1]);
    println!("{} of {seeds:?} revoked at their time: median {median:#}, longest {longest:#}", delays.len());
    assert!(delays.len() * 3 > seeds.count(), "too few histories get as far as an expiry");
}
