//! Everything but the operator. It outlives every crash.

mod access;
mod cloud;
mod nodes;
mod outsiders;
pub mod promises;
mod resources;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;

use drover_core::access::Key;
use drover_core::access::entries::AccessEntry;
use drover_core::group::{Action, NodeHealth, Revision};
use drover_core::stack::Stack;
use drover_crds::AccessBackend;
use jiff::{SignedDuration, Timestamp};

pub use self::access::{Access, ConfigMap, ENTRY_DELAY, MapName, Row, View};
pub use self::cloud::{owner_of, role_of};
pub use self::nodes::Machine;
pub use self::outsiders::Foreign;
use self::promises::{Record, Violation};
pub use self::resources::{LABEL, Object, Recipe, budget_of};
pub use self::write::Write;
use crate::history::{Fate, Mode, Name, Service, Step, Tampering, Who};
use crate::support::at;

#[derive(Clone, Default)]
pub struct World {
    pub now: Timestamp,
    pub last_change: Timestamp,
    /// What the operator's watches have yet to be told of.
    pub news: News,
    pub serial: u32,
    pub agenda: Vec<(Timestamp, Event)>,

    pub resources: BTreeMap<Name, Object>,
    pub backend: AccessBackend,
    pub access: Access,
    /// By name, as are the revisions.
    pub role_stacks: BTreeMap<String, Stack>,
    pub revisions: BTreeMap<String, Revision>,
    /// By instance id.
    pub machines: BTreeMap<String, Machine>,
    pub foreign: Vec<Foreign>,

    pub next_fate: Option<Fate>,
    pub throttled_until: BTreeMap<Service, Timestamp>,
    pub evictions_blocked_until: Timestamp,
    pub fails_next_stack: bool,

    pub record: Record,
    pub violation: Option<Violation>,
    pub story: Option<String>,
}

pub type News = BTreeSet<Service>;

/// What happens by itself after a while.
#[derive(Clone, Debug)]
pub enum Event {
    Lands(Box<Write>, Box<Grounds>),
    /// Git's resource reaches the new management cluster.
    Reapplied(Name),
    /// A stack's resources exist. This and the next four name a stack.
    Built(String),
    Created(String),
    RollsBack(String),
    RolledBack(String),
    Deleted(String),
    /// CloudFormation or EKS carries out what it had accepted.
    Applied(Box<Action>, Box<Grounds>),
    /// This and the next four name an instance.
    Booted(String),
    Ready(String),
    Silent(String),
    PodStopped(String),
    Ended(String),
    EntryTakesEffect(Key, Option<Box<AccessEntry>>),
    AwsAuthIsMadeAgain,
}

/// What a write rests on. Nobody can heed what happened after the reads, so the checks need to know when those were.
#[derive(Clone, Debug, Default)]
pub struct Grounds {
    /// When the reconcile began, or the survey or look that it used.
    pub began: Timestamp,
    /// The resources were read from storage, and a group's stacks and Nodes too.
    pub is_direct: bool,
    /// The roles that AWS had answered for.
    pub surveyed: BTreeSet<Key>,
    pub mode: Mode,
    /// The watch saw aws-auth go, and other people are still to be kept in it.
    pub undoes_deletion: bool,
    pub recipe: Option<Recipe>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Conflict,
    Invalid(&'static str),
}

impl World {
    pub fn new(mode: Mode) -> Self {
        let mut world = Self { now: at(0), ..Self::default() };
        world.access.mode = mode;
        world.tamper(if mode == Mode::Api { Tampering::PutEntry(Who::Operator) } else { Tampering::Overwrite });
        world
    }

    pub fn take(&mut self, step: Step) {
        match step {
            Step::Group(name, _) | Step::Mapping(name, _) => self.apply(name, step),
            Step::Delete(name) => self.delete(name, false),
            Step::Orphan(name) => self.delete(name, true),
            Step::Backend(backend) => {
                self.backend = backend;
                self.changed(Service::Management);
            }
            Step::NextMode => self.advance_mode(),
            Step::Spoil(fate) => self.next_fate = Some(fate),
            Step::Throttle(service, seconds) => {
                self.throttled_until.insert(service, self.after(seconds.into()));
                self.stay_awake_until(self.after(seconds.into()));
            }
            Step::FailNextStack => self.fails_next_stack = true,
            Step::BlockEvictions(seconds) => self.evictions_blocked_until = self.after(seconds.into()),
            Step::Autoscale(name, size) => self.autoscale(name, size),
            Step::Interrupt(name) => self.interrupt(name),
            Step::Start(outsider, who) => self.start_foreign(outsider, who),
            Step::End(outsider, who) => self.end_foreign(outsider, who),
            Step::Tamper(tampering) => self.tamper(tampering),
            Step::Run(..) | Step::Hold(..) | Step::HoldWriter(_) | Step::Crash(_) | Step::Restore(_) => {
                unreachable!("these act on the operator")
            }
        }
        self.react();
    }

    pub fn after(&self, seconds: i64) -> Timestamp {
        self.now + SignedDuration::from_secs(seconds)
    }

    pub fn later(&mut self, seconds: i64, event: Event) {
        let due = self.after(seconds);
        self.agenda.insert(self.agenda.partition_point(|(time, _)| *time <= due), (due, event));
    }

    pub fn next_event(&self) -> Option<Timestamp> {
        self.agenda.first().map(|(time, _)| *time)
    }

    pub fn catch_up(&mut self) {
        while self.next_event().is_some_and(|time| time <= self.now) {
            let (_, event) = self.agenda.remove(0);
            self.happen(event);
            self.react();
        }
    }

    fn happen(&mut self, event: Event) {
        self.tell(|| match &event {
            Event::Lands(..) => "a late write lands:".into(),
            Event::Applied(action, _) => format!("AWS carries out: {action}"),
            Event::EntryTakesEffect(key, _) => format!("the entry of {key} reaches the authenticator"),
            other => format!("{other:?}"),
        });
        match event {
            Event::Lands(write, grounds) => _ = self.land(*write, &grounds),
            Event::AwsAuthIsMadeAgain => self.make_aws_auth_again(),
            Event::Reapplied(name) => self.reapply(name),
            Event::Built(name) => self.build(&name),
            Event::Created(name) => self.advance(&name, "CREATE_IN_PROGRESS", "CREATE_COMPLETE"),
            Event::RollsBack(name) => self.advance(&name, "CREATE_IN_PROGRESS", "ROLLBACK_IN_PROGRESS"),
            Event::RolledBack(name) => self.advance(&name, "ROLLBACK_IN_PROGRESS", "ROLLBACK_COMPLETE"),
            Event::Deleted(name) => self.remove_stack(&name),
            Event::Applied(action, grounds) => self.carry_out(*action, &grounds),
            Event::Booted(id) => self.boot(&id),
            Event::Ready(id) => self.set_health(&id, NodeHealth::Ready),
            Event::Silent(id) => self.set_health(&id, NodeHealth::Lost),
            Event::PodStopped(id) => self.stop_pod(&id),
            Event::Ended(id) => self.remove_instance(&id),
            Event::EntryTakesEffect(key, Some(entry)) => _ = self.access.entries_in_effect.insert(key, *entry),
            Event::EntryTakesEffect(key, None) => _ = self.access.entries_in_effect.remove(&key),
        }
    }

    pub fn changed(&mut self, service: Service) {
        self.news.insert(service);
        self.stay_awake_until(self.now);
    }

    /// The world is at rest only some time after this.
    pub fn stay_awake_until(&mut self, time: Timestamp) {
        self.last_change = self.last_change.max(time);
    }

    /// For resource versions, UIDs and ids.
    pub fn next_serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    pub fn tell(&mut self, line: impl FnOnce() -> String) {
        if let Some(story) = self.story.as_mut().filter(|_| self.violation.is_none()) {
            let line = line().replace("arn:aws:iam::111122223333:", "").replace("drover-dev-platform-", "");
            _ = writeln!(story, "{:8.2} {line}", self.now.duration_since(at(0)).as_secs_f64());
        }
    }
}
