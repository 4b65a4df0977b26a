//! Histories of one roll under applications that are flaky, or that their owners break.

use fastrand::Rng;

use crate::history::{App, Breakage, Canary, Cast, Flaw, GroupSpec, History, Mode, Scene, Step, Until};

pub struct Trial {
    pub history: History,
    /// What is wrong with the new nodes.
    pub flaw: Option<Flaw>,
}

/// A group of 2 to 4 nodes has `web` and 1 to 6 services of 1 to 4 replicas. Half the rolls are to good nodes. In a
/// third of the histories a service is broken beforehand, and in a third its owner breaks one during the roll.
pub fn trial(seed: u64, flaky_percent: u8) -> Trial {
    let mut dice = Rng::with_seed(seed);
    let canary = (dice.u8(..4) == 0).then_some(Canary::Soaks);
    let spec = GroupSpec { size: dice.u32(2..=4), canary, ..GroupSpec::PLAIN };
    let services: Vec<_> = (0..dice.u8(1..=6)).map(|number| App::Service(number, dice.u8(1..=4))).collect();
    let rest = Step::Run(Until::Rest, 0);
    let mut steps = vec![Step::Group(App::GROUP, spec), rest, Step::Deploy(App::Web)];
    steps.extend(services.iter().copied().map(Step::Deploy).chain([rest]));

    let breakage = |dice: &mut Rng| {
        let how = if dice.bool() { Breakage::NewPodsFail } else { Breakage::AllPodsFail };
        Step::Break(services[dice.usize(..services.len())], how, if dice.bool() { 0 } else { dice.u8(1..=10) })
    };
    if dice.u8(..3) == 0 {
        steps.extend([breakage(&mut dice), Step::Run(Until::Seconds(dice.u16(..120)), 0)]);
    }
    if flaky_percent > 0 {
        steps.push(Step::Flaky(flaky_percent, Rng::with_seed(!seed).u16(..)));
    }
    let flaw = match dice.u8(..8) {
        0 => Some(Flaw::NeverJoins),
        1 => Some(Flaw::KeepsTaint),
        2..=3 => Some(Flaw::CrashesPods),
        _ => None,
    };
    steps.push(Step::Group(App::GROUP, GroupSpec { disk: 30, flaw, ..spec }));
    if dice.u8(..3) == 0 {
        steps.extend([Step::Run(Until::Seconds(dice.u16(..480)), dice.u16(..)), breakage(&mut dice)]);
    }
    steps.push(Step::Run(Until::Rest, dice.u16(..)));
    Trial { history: History { scene: Scene { mode: Mode::ConfigMap, cast: Cast::OneGroup }, steps }, flaw }
}
