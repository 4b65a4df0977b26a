//! Playing a history: who gets the next turn, and when time passes.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use crate::history::{Actor, History, Scene, Service, Step, Until};
use crate::operator::{Memory, Outcome, Process};
use crate::world::World;
use crate::world::promises::{Check, Violation};

/// Many times what the longest history that settles takes.
const MOST_TURNS: usize = 10_000;
/// Longer than the periodic looks are apart, and than the wait for a stack that may yet appear.
const QUIET: SignedDuration = SignedDuration::from_secs(100);
/// How long a new management cluster takes to come up. Calls in flight have landed by then.
const RESTORE_SECONDS: i64 = 120;
const DAY_SECONDS: i64 = 86_400;

pub struct Simulation {
    process: Rc<Process>,
    running: BTreeMap<Actor, Pin<Box<dyn Future<Output = Outcome>>>>,
    held_until: BTreeMap<Actor, Timestamp>,
    /// Who stands just before a write.
    writer: Option<(Actor, Service)>,
    turns: usize,
}

impl Simulation {
    pub fn play(history: &History) -> Option<Violation> {
        Self::play_in(history, None).0
    }

    /// Also gives every step, write and event, one to a line.
    pub fn narrate(history: &History) -> (Option<Violation>, String) {
        Self::play_in(history, Some(String::new()))
    }

    fn play_in(history: &History, story: Option<String>) -> (Option<Violation>, String) {
        let (world, memory) = staged(history.scene);
        let mut simulation = Self::new(World { story, ..world }, memory);
        simulation.guarded(|simulation| {
            simulation.settle_after(&history.steps);
            simulation.stay_settled();
        });
        let mut world = simulation.process.world.borrow_mut();
        (world.violation.take(), world.story.take().unwrap_or_default())
    }

    fn new(world: World, memory: Memory) -> Self {
        let process = Rc::new(Process::new(world, memory));
        Self { process, running: BTreeMap::new(), held_until: BTreeMap::new(), writer: None, turns: 0 }
    }

    fn guarded(&mut self, work: impl FnOnce(&mut Self)) {
        if catch_unwind(AssertUnwindSafe(|| work(self))).is_err() {
            self.process.world.borrow_mut().fail(Check::Panic, "see the message above");
        }
    }

    fn settle_after(&mut self, steps: &[Step]) {
        for step in steps {
            self.take(*step);
        }
        self.run(Until::Rest, 0);
        self.process.world.borrow_mut().judge_rest();
    }

    /// A day later a new process, which remembers nothing, must find nothing to do.
    fn stay_settled(&mut self) {
        self.process.world.borrow_mut().record.is_settled = true;
        self.restart(DAY_SECONDS);
        self.run(Until::Rest, 0);
    }

    fn take(&mut self, step: Step) {
        self.process.world.borrow_mut().tell(|| format!("== {step:?}"));
        match step {
            Step::Run(until, order) => self.run(until, order),
            Step::Hold(actor, seconds) => self.hold(actor, seconds),
            Step::HoldWriter(seconds) => {
                if let Some((actor, _)) = self.writer {
                    self.hold(actor, seconds);
                }
            }
            Step::Crash(seconds) => self.restart(seconds.into()),
            Step::Restore(gap) => {
                self.process.world.borrow_mut().restore(RESTORE_SECONDS, gap.into());
                self.restart(RESTORE_SECONDS);
            }
            _ => self.process.world.borrow_mut().take(step),
        }
    }

    fn hold(&mut self, actor: Actor, seconds: u8) {
        let mut world = self.process.world.borrow_mut();
        let until = world.after(seconds.into());
        world.stay_awake_until(until);
        self.held_until.insert(actor, until);
    }

    fn restart(&mut self, downtime: i64) {
        self.running.clear();
        self.held_until.clear();
        self.writer = None;
        let mut world = self.process.world.borrow_mut();
        let start = world.after(downtime);
        world.stay_awake_until(start);
        self.process.memory.replace(Memory::starting_at(start));
    }

    fn run(&mut self, until: Until, order: u16) {
        let mut dice = (order != 0).then(|| Rng::with_seed(order.into()));
        let mut left = match until {
            Until::Turns(count) | Until::Write(_, count) => count,
            Until::Rest => 1,
        };
        while left > 0 && self.turn(dice.as_mut()) {
            left -= u8::from(match until {
                Until::Turns(_) => true,
                Until::Write(service, _) => self.writer.is_some_and(|(_, writing_to)| writing_to == service),
                Until::Rest => false,
            });
        }
    }

    /// Lets one task do one read or write. Returns false at rest, or once a promise is broken.
    fn turn(&mut self, mut dice: Option<&mut Rng>) -> bool {
        let ready = self.await_ready();
        let Some(&first) = ready.first() else { return false };
        let actor = dice.as_mut().map_or(first, |dice| ready[dice.usize(..ready.len())]);
        let task = self.running.entry(actor).or_insert_with(|| Box::pin(self.process.clone().start(actor)));
        if let Poll::Ready(outcome) = task.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            self.running.remove(&actor);
            self.process.finish(actor, &outcome);
        }
        self.writer = self.process.writing_to.take().map(|service| (actor, service));
        if self.process.is_dying.take() {
            self.restart(0);
        }

        let is_slow = dice.is_some_and(|dice| dice.u8(..24) == 0);
        let mut world = self.process.world.borrow_mut();
        world.now += SignedDuration::from_millis(if is_slow { 1500 } else { 20 });
        self.turns += 1;
        if self.turns > MOST_TURNS {
            let summary = world.summary();
            world.fail(Check::NeverSettles, summary);
        }
        true
    }

    /// Lets time pass until some tasks can go on. There are none once nothing has changed for a while.
    fn await_ready(&self) -> Vec<Actor> {
        let (mut world, mut memory) = (self.process.world.borrow_mut(), self.process.memory.borrow_mut());
        while world.violation.is_none() {
            world.catch_up();
            memory.notice(std::mem::take(&mut world.news), world.now);
            let mut due = memory.due.clone();
            due.extend(self.running.keys().map(|actor| (*actor, world.now)));
            for (actor, time) in &mut due {
                *time = memory.started.max(*time).max(self.held_until.get(actor).copied().unwrap_or_default());
            }
            let next = due.values().copied().chain(world.next_event()).min();
            let is_busy = !self.running.is_empty() || world.next_event().is_some();
            let Some(next) = next.filter(|next| is_busy || *next <= world.last_change + QUIET) else { break };
            if next <= world.now {
                return due.into_iter().filter(|(_, time)| *time <= world.now).map(|(actor, _)| actor).collect();
            }
            world.now = next;
        }
        Vec::new()
    }
}

/// Each scene is played once, and copied for every history that begins in it.
fn staged(scene: Scene) -> (World, Memory) {
    static STAGED: Mutex<BTreeMap<Scene, (World, Memory)>> = Mutex::new(BTreeMap::new());
    let stage = || {
        let world = World::new(scene.mode);
        let memory = Memory::starting_at(world.now);
        let mut simulation = Simulation::new(world, memory);
        simulation.guarded(|simulation| simulation.settle_after(&scene.cast.opening()));
        (simulation.process.world.borrow().clone(), simulation.process.memory.borrow().clone())
    };
    STAGED.lock().unwrap().entry(scene).or_insert_with(stage).clone()
}
