//! Feeding a reader of outside text with real samples that have been mangled by seed.

mod mutate;
#[path = "../seeds/mod.rs"]
mod seeds;

use std::cell::Cell;
use std::fs;
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use fastrand::Rng;

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The YAML files of a folder in the repository, in order.
pub fn samples_in(folder: &str) -> Vec<Vec<u8>> {
    let mut paths: Vec<_> =
        fs::read_dir(format!("{REPOSITORY}/{folder}")).unwrap().map(|it| it.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

/// `check` panics if a property fails, and says whether the reader accepted the input. Some inputs must be accepted and
/// some refused, or the properties of one side were never tried.
pub fn fuzz(samples: &[Vec<u8>], default_cases: u64, check: impl Fn(&[u8]) -> bool + Sync) {
    let input = |seed| mutate::mutate(&mut Rng::with_seed(seed), samples);
    let fails = |input: &[u8]| panics(|| check(input));
    let seeds = seeds::from_environment("DROVER_FUZZ_CASES", default_cases);
    if let Some((seed, ())) = seeds::search(seeds, |seed| fails(&input(seed)).then_some(())).first() {
        let shortest = mutate::shrink(input(*seed), fails);
        println!("DROVER_SEED={seed} fails, and shrinks to \"{}\"", shortest.escape_ascii());
        check(&shortest);
        panic!("the same input failed and then passed");
    }
    for is_accepted in [true, false] {
        assert_eq!((0..300).filter(|seed| check(&input(*seed)) == is_accepted).take(10).count(), 10);
    }
}

/// Prints nothing, since shrinking meets a failure hundreds of times.
fn panics<T>(attempt: impl FnOnce() -> T) -> bool {
    thread_local!(static IS_QUIET: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_QUIET.get() {
                usual(panic);
            }
        }));
    });
    IS_QUIET.set(true);
    let has_panicked = catch_unwind(AssertUnwindSafe(attempt)).is_err();
    IS_QUIET.set(false);
    has_panicked
}
