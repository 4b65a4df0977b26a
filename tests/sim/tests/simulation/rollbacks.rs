//! How often a rollback is false or missed, and what a crash or a restore from Git does to a canary and a verdict.

use std::collections::BTreeMap;
use std::fs;

use drover_sim::history::{Canary, Cast, Fate, Flaw, GroupSpec, History, Mode, Scene, Service, Step, Until};
use drover_sim::simulation::{Ending, ending};
use drover_sim::trials::{Trial, trial};
use parking_lot::Mutex;

use crate::{path_of, seeds};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    GoodAndFinished,
    /// A pod that was moved does not run anywhere, so no more are evicted.
    GoodAndHeldByABrokenApp,
    /// Its flaky pod came back to an old node, and none of its like has run on a new one.
    GoodAndHeldByAFlake,
    FalseRollback,
    BadAndRolledBack,
    BadAndHeldByABrokenApp,
    MissedRollback,
}

/// `None` for one that is none of them.
fn outcome_of(flaw: Option<Flaw>, is_flaky: bool, ending: &Ending) -> Option<Outcome> {
    let is_held = ending.reason == "PodsCannotMove" && ending.has_broken_app;
    match (flaw, ending.was_rolled_back) {
        _ if ending.violation.is_some() => None,
        (None, true) => Some(Outcome::FalseRollback),
        (None, false) if is_held => Some(Outcome::GoodAndHeldByABrokenApp),
        (None, false) if is_flaky && ending.reason == "PodsCannotMove" => Some(Outcome::GoodAndHeldByAFlake),
        (None, false) => (ending.reason == "NodesReady").then_some(Outcome::GoodAndFinished),
        (Some(_), true) => Some(Outcome::BadAndRolledBack),
        (Some(Flaw::CrashesPods), false) if is_held => Some(Outcome::BadAndHeldByABrokenApp),
        (Some(_), false) => Some(Outcome::MissedRollback),
    }
}

/// The seeds of each outcome.
fn play_trials(flaky_percent: u8) -> impl Fn(Outcome) -> Vec<u64> {
    let outcomes = Mutex::new(BTreeMap::<Outcome, Vec<u64>>::new());
    let failures = seeds::search(seeds::from_environment("DROVER_TRIALS", 12), |seed| {
        let Trial { history, flaw } = trial(seed, flaky_percent);
        let ending = ending(&history);
        let outcome = outcome_of(flaw, flaky_percent > 0, &ending);
        if matches!(outcome, None | Some(Outcome::FalseRollback | Outcome::MissedRollback)) {
            fs::write(format!("{}-flaky-{flaky_percent}", path_of(seed)), history.to_string()).unwrap();
        }
        outcome.map(|outcome| outcomes.lock().entry(outcome).or_default().push(seed)).is_none().then_some(ending)
    });
    let outcomes = outcomes.into_inner();
    let counts: BTreeMap<_, _> = outcomes.iter().map(|(outcome, seeds)| (outcome, seeds.len())).collect();
    println!("with {flaky_percent}% of pods flaky: {counts:?}");
    assert!(failures.is_empty(), "{failures:#?}");
    move |outcome| outcomes.get(&outcome).cloned().unwrap_or_default()
}

#[test]
fn without_flakes_no_rollback_is_false_and_none_is_missed() {
    let seeds_of = play_trials(0);
    assert_eq!([seeds_of(Outcome::FalseRollback), seeds_of(Outcome::MissedRollback)], [[0; 0]; 2]);
    assert!(!seeds_of(Outcome::BadAndRolledBack).is_empty() && !seeds_of(Outcome::GoodAndFinished).is_empty());
}

#[test]
fn where_one_start_in_twenty_fails_under_one_good_roll_in_a_hundred_is_rolled_back() {
    let seeds_of = play_trials(5);
    let false_ones = seeds_of(Outcome::FalseRollback);
    assert!(false_ones.len() * 100 < seeds_of(Outcome::GoodAndFinished).len(), "{false_ones:?}");
}

/// Plays `before`, then the fault just before each write to a service in turn, then `after`.
fn sweep(before: &[Step], fault: Step, after: &[Step], reason: &str) {
    const MOST_WRITES: [(Service, u64); 3] = [(Service::Aws, 30), (Service::Nodes, 40), (Service::Management, 80)];
    let stride = if std::env::var_os("DROVER_SWEEP").is_some() { 1 } else { 23 };
    for (service, most) in MOST_WRITES {
        let failures = seeds::search(0..most / stride, |index| {
            let nth = u8::try_from((index + 1) * stride).unwrap();
            let steps = [before, &[Step::Run(Until::Write(service, nth), 0), fault, REST], after].concat();
            let history = History { scene: Scene { mode: Mode::ConfigMap, cast: Cast::Serving }, steps };
            let ending = ending(&history);
            (ending.violation.is_some() || ending.reason != reason).then(|| format!("{ending:?}\n{history}"))
        });
        assert!(failures.is_empty(), "{}", failures[0].1);
    }
}

const REST: Step = Step::Run(Until::Rest, 0);
const FAULTS: [Step; 3] = [Step::Crash(0), Step::Spoil(Fate::Crash(0)), Step::Restore(0)];

fn roll(flaw: Option<Flaw>, canary: Option<Canary>) -> Step {
    Step::Group('a', GroupSpec { size: 2, disk: 30, flaw, canary, ..GroupSpec::PLAIN })
}

#[test]
fn no_fault_at_any_write_shortens_a_soak_or_stands_in_for_an_approval() {
    for fault in FAULTS {
        sweep(&[roll(None, Some(Canary::Soaks))], fault, &[], "NodesReady");
        sweep(&[roll(None, Some(Canary::NeedsApproval))], fault, &[], "AwaitingApproval");
    }
}

/// An approval is an annotation until the first write to AWS that follows it.
#[test]
fn an_approval_outlives_any_fault_once_it_is_on_record() {
    let approved = [roll(None, Some(Canary::NeedsApproval)), REST, Step::Approve('a')];
    for fault in FAULTS {
        let recorded = matches!(fault, Step::Restore(_)).then_some(Step::Run(Until::Write(Service::Aws, 2), 0));
        sweep(&approved.into_iter().chain(recorded).collect::<Vec<_>>(), fault, &[], "NodesReady");
    }
}

/// `RetriesVerdict` fails a history in which the revision is made again.
#[test]
fn a_bad_revision_is_made_once_whatever_write_a_fault_comes_at() {
    for fault in FAULTS {
        for flaw in [Flaw::NeverJoins, Flaw::CrashesPods] {
            sweep(&[roll(Some(flaw), None)], fault, &[Step::Restore(0), REST], "RolledBack");
        }
    }
}
