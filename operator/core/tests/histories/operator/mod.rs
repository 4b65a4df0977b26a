//! The controllers, less their clients. Each `await` is one read or write, after which anything may happen.
//!
//! The files here mirror those in `operator/src/controller`, and change when they do.

mod access;
mod caches;
mod dependent;
mod group;
mod scout;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;

use drover_core::access::entries::Existence;
use drover_core::access::{ClaimResults, Key};
use drover_core::group::Node;
use drover_crds::Finding;
use jiff::{SignedDuration, Timestamp};

use crate::history::{Actor, Fate, Name, Service};
use crate::world::{Event, Grounds, News, Refusal, World, Write};

const FIRST_RETRY: SignedDuration = SignedDuration::from_secs(30);
const SWEEP_INTERVAL: SignedDuration = SignedDuration::from_secs(60);

pub struct Process {
    pub world: RefCell<World>,
    pub memory: RefCell<Memory>,
    /// Set by a task whose next turn is a write.
    pub writing_to: Cell<Option<Service>>,
    pub is_dying: Cell<bool>,
}

/// All that a crash loses.
#[derive(Clone, Default)]
pub struct Memory {
    pub started: Timestamp,
    pub due: BTreeMap<Actor, Timestamp>,
    failures: BTreeMap<Actor, u32>,
    /// Each of these four is `None` until it has first been filled.
    stores: Option<caches::Stores>,
    nodes: Option<Vec<Arc<Node>>>,
    inventory: Option<BTreeMap<Name, caches::Known>>,
    claim_results: Option<ClaimResults>,
    findings: Vec<Finding>,
    is_ledger_settled: bool,
    /// When the last deletion of aws-auth that a pass has dealt with was seen.
    settled_deletion: Option<Timestamp>,
    principals: BTreeMap<Key, Existence>,
    questions: access::Questions,
    scout: scout::Scout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Stale,
    Throttled,
    Refused(&'static str),
    /// It may or may not have happened.
    Unknown,
}

/// When to run again if nothing wakes it sooner.
pub type Outcome = Result<Option<Timestamp>, Fault>;

impl Memory {
    pub fn starting_at(started: Timestamp) -> Self {
        let due = [Actor::ResourceWatch, Actor::NodeWatch, Actor::Poller].map(|actor| (actor, started)).into();
        Self { started, due, ..Self::default() }
    }

    pub fn notice(&mut self, news: News, now: Timestamp) {
        for service in news {
            match service {
                Service::Management => self.wake(Actor::ResourceWatch, now),
                Service::Nodes => self.wake(Actor::NodeWatch, now),
                Service::Access => self.wake(Actor::AccessPass, now),
                Service::Aws => self.wake(Actor::Poller, now + caches::SWEEP_PAUSE),
            }
        }
    }

    fn wake(&mut self, actor: Actor, time: Timestamp) {
        let due = self.due.entry(actor).or_insert(time);
        *due = time.min(*due);
    }

    fn wake_dependents(&mut self, now: Timestamp) {
        for name in self.stores.iter().flat_map(|stores| stores.resources.keys().copied()).collect::<Vec<_>>() {
            self.wake(Actor::ClusterDependent(name), now);
        }
    }
}

impl Process {
    pub fn new(world: World, memory: Memory) -> Self {
        Self { world: world.into(), memory: memory.into(), writing_to: Cell::default(), is_dying: Cell::default() }
    }

    pub async fn start(self: Rc<Self>, actor: Actor) -> Outcome {
        self.memory.borrow_mut().due.remove(&actor);
        let began = self.world.borrow().now;
        let mut task = Task { process: &self, grounds: Grounds { began, ..Grounds::default() } };
        match actor {
            Actor::ResourceWatch => task.watch_resources().await,
            Actor::NodeWatch => task.watch_nodes().await,
            Actor::Poller => task.cascade().await,
            Actor::Surveyor => task.answer_questions().await,
            Actor::Scout => task.scout().await,
            Actor::AccessPass => task.access_pass().await,
            Actor::ClusterDependent(name) => task.reconcile(name).await,
        }
    }

    pub fn finish(&self, actor: Actor, outcome: &Outcome) {
        let (mut memory, now) = (self.memory.borrow_mut(), self.world.borrow().now);
        let failures = memory.failures.remove(&actor).unwrap_or(0);
        match outcome {
            Ok(Some(time)) => memory.wake(actor, *time),
            Ok(None) => {}
            Err(_) => {
                memory.failures.insert(actor, failures + 1);
                memory.wake(actor, now + (SignedDuration::from_millis(200) * (1 << failures.min(8))).min(FIRST_RETRY));
            }
        }
    }
}

/// One run of one actor.
struct Task<'a> {
    process: &'a Process,
    grounds: Grounds,
}

impl Task<'_> {
    fn now(&self) -> Timestamp {
        self.process.world.borrow().now
    }

    fn memory<T>(&self, work: impl FnOnce(&mut Memory) -> T) -> T {
        work(&mut self.process.memory.borrow_mut())
    }

    async fn read<T>(&self, service: Service, look: impl FnOnce(&World) -> T) -> Result<T, Fault> {
        self.call(service).await?;
        Ok(look(&self.process.world.borrow()))
    }

    async fn write(&self, write: Write) -> Result<(), Fault> {
        self.process.writing_to.set(Some(write.service()));
        self.call(write.service()).await?;
        let outcome = self.send(write);
        if self.process.is_dying.get() {
            pending::<()>().await;
        }
        outcome
    }

    async fn call(&self, service: Service) -> Result<(), Fault> {
        give_way().await;
        let world = self.process.world.borrow();
        if world.throttled_until.get(&service).is_some_and(|until| world.now < *until) {
            Err(Fault::Throttled)
        } else {
            Ok(())
        }
    }

    fn send(&self, write: Write) -> Result<(), Fault> {
        let mut world = self.process.world.borrow_mut();
        let Some(fate) = world.next_fate.take() else {
            return world.land(write, &self.grounds).map_err(|refusal| match refusal {
                Refusal::Conflict => Fault::Stale,
                Refusal::Invalid(why) => Fault::Refused(why),
            });
        };
        world.tell(|| format!("{fate:?} befalls: {write}"));
        match fate {
            Fate::Throttled => return Err(Fault::Throttled),
            Fate::ReplyLost => _ = world.land(write, &self.grounds),
            Fate::Late(seconds) | Fate::Crash(seconds) => {
                world.later(seconds.into(), Event::Lands(write.into(), self.grounds.clone().into()));
            }
        }
        self.process.is_dying.set(matches!(fate, Fate::Crash(_)));
        Err(Fault::Unknown)
    }
}

/// Ends the task's turn.
async fn give_way() {
    let mut has_waited = false;
    poll_fn(|_| if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}
