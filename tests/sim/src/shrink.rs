//! Cutting a failing history down.

use crate::history::{Cast, Fate, History, Mode, Scene, Step, Until};

/// Takes simpler histories that still fail, until there is none.
pub fn shrink(mut history: History, fails: impl Fn(&History) -> bool) -> History {
    while let Some(simpler) = simpler_than(&history).into_iter().find(&fails) {
        history = simpler;
    }
    history
}

fn simpler_than(history: &History) -> Vec<History> {
    let History { scene, steps } = history;
    let replacing = |index: usize, replacement: Option<Step>| {
        let mut steps = steps.clone();
        steps.splice(index..=index, replacement);
        History { scene: *scene, steps }
    };
    let shorter = (0..steps.len()).rev().map(|index| replacing(index, None));
    let scenes = [Scene { cast: Cast::Nobody, ..*scene }, Scene { mode: Mode::ConfigMap, ..*scene }];
    let staged = scenes.into_iter().filter(|it| it != scene).map(|scene| History { scene, steps: steps.clone() });
    let milder = steps.iter().enumerate().flat_map(|(index, step)| {
        milder_than(*step).into_iter().filter(move |it| it != step).map(move |it| replacing(index, Some(it)))
    });
    shorter.chain(staged).chain(milder).collect()
}

fn milder_than(step: Step) -> Vec<Step> {
    match step {
        Step::Run(until, order) => vec![Step::Run(Until::Rest, order), Step::Run(until, 0)],
        Step::Spoil(Fate::Late(seconds)) => vec![Step::Spoil(Fate::ReplyLost), Step::Spoil(Fate::Late(seconds / 2))],
        Step::Spoil(Fate::Crash(seconds)) => vec![Step::Spoil(Fate::Crash(seconds / 2))],
        Step::Restore(_) => vec![Step::Crash(0), Step::Restore(0)],
        Step::Crash(_) => vec![Step::Crash(0)],
        Step::Hold(actor, seconds) => vec![Step::Hold(actor, seconds / 2)],
        Step::HoldWriter(seconds) => vec![Step::HoldWriter(seconds / 2)],
        _ => Vec::new(),
    }
}

#[test]
fn only_the_steps_that_matter_are_left() {
    let history = (0..1000).map(crate::generate::history).find(|it| it.steps.contains(&Step::FailNextStack)).unwrap();
    let shrunk = shrink(history, |it| it.steps.contains(&Step::FailNextStack));
    let scene = Scene { mode: Mode::ConfigMap, cast: Cast::Nobody };
    assert_eq!(shrunk, History { scene, steps: vec![Step::FailNextStack] });
}
