//! Histories of one mapping that expires, through crashes and restores.

use drover_crds::AccessBackend;
use fastrand::Rng;

use crate::history::{Cast, Fate, History, MappingSpec, Mode, Name, Rights, Scene, Service, Step, Until, Who};

const STANDING: Name = 'x';
const EXPIRING: Name = 'y';

/// In half of them it lies over a standing mapping. Up to six things then befall the operator or the two mappings.
pub fn history(seed: u64) -> History {
    let mut dice = Rng::with_seed(seed);
    let mode = [Mode::ConfigMap, Mode::Mixed, Mode::Api][dice.usize(..3)];
    let cast = if dice.bool() { Cast::People } else { Cast::Nobody };
    let mut steps = Vec::new();
    if mode == Mode::Mixed && dice.bool() {
        let backend = if dice.bool() { AccessBackend::Both } else { AccessBackend::AccessEntries };
        steps.extend([Step::Backend(backend), Step::Run(Until::Rest, 0)]);
    }
    let rights =
        [Rights::Admin, Rights::Editor, Rights::Policy][dice.usize(..if mode == Mode::ConfigMap { 2 } else { 3 })];
    let lasts = Some(if dice.u8(..10) == 0 { dice.i16(-60..=0) } else { dice.i16(1..240) });
    steps.push(Step::Mapping(EXPIRING, MappingSpec { who: Who::Team, rights, adopt: false, lasts }));
    for _ in 0..dice.u8(..=6) {
        let until = match dice.u8(..3) {
            0 => Until::Write(Service::Access, dice.u8(1..4)),
            _ => Until::Seconds(dice.u16(..60)),
        };
        steps.extend([Step::Run(until, dice.u16(..)), mishap(&mut dice)]);
    }
    steps.push(Step::Run(Until::Rest, dice.u16(..)));
    History { scene: Scene { mode, cast }, steps }
}

fn mishap(dice: &mut Rng) -> Step {
    let name = if dice.u8(..3) == 0 { STANDING } else { EXPIRING };
    match dice.u8(..12) {
        0..=1 => Step::Crash(dice.u8(..60)),
        2..=3 => Step::Spoil(Fate::Crash(0)),
        4..=5 => Step::Restore(dice.u8(..90)),
        6 => Step::SecondReplica,
        7..=8 => Step::Suspend(name, dice.u8(..)),
        9..=10 => Step::Orphan(name),
        _ => Step::Delete(name),
    }
}
