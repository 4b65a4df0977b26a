use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;

use drover_crds::AccessBackend;
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use super::access::Access;
use super::cloud::Cloud;
use super::events::{Effect, Event, Grounds};
use super::machines::{Machine, Pod};
use super::resources::Object;
use super::write::Server;
use crate::api_server::ApiServer;
use crate::history::{App, Name, Step, Storm};

#[derive(Clone, Default)]
pub struct World {
    pub now: Timestamp,
    pub last_change: Timestamp,
    serial: u32,
    pub agenda: Vec<(Timestamp, Event)>,
    /// Those not yet judged, each with its grounds if it is the operator's doing.
    pub effects: Vec<(Effect, Option<Grounds>)>,
    /// While something of the operator's is being carried out.
    pub(super) cause: Option<Grounds>,
    pub story: Option<String>,

    pub management: ApiServer,
    pub rival: ApiServer,
    pub workload: ApiServer,
    pub neighbours: Vec<ApiServer>,
    /// The step that last applied each resource that is still wanted.
    pub git: BTreeMap<Name, Step>,
    /// The `expiresAt` of each mapping that has had one.
    pub expiries: BTreeMap<Name, Timestamp>,
    /// A resource has gone without releasing anything.
    pub has_orphaned: bool,
    pub backend: AccessBackend,
    /// Since when the cluster's maintenance window is shut.
    pub window_shut: Option<Timestamp>,
    /// The management cluster's groups and mappings, decoded.
    pub resources: BTreeMap<Name, Object>,

    pub access: Access,
    pub cloud: Cloud,
    /// Whether `cloud` may have changed since this was last cleared.
    pub is_cloud_changed: bool,
    pub fails_next_stack: bool,

    /// By instance id.
    pub machines: BTreeMap<String, Machine>,
    pub storms: BTreeMap<Name, Storm>,
    pub apps: BTreeSet<App>,
    pub broken_apps: BTreeSet<App>,
    /// How many pods in a hundred never start.
    pub(super) flakiness: Option<(u8, Rng)>,
    /// By name.
    pub pods: BTreeMap<String, Pod>,
    pub evictions: usize,
    pub(super) evictions_blocked_until: Timestamp,
}

impl World {
    pub const BEGINNING: Timestamp = Timestamp::constant(1_800_000_000, 0);

    pub fn server(&self, server: Server) -> &ApiServer {
        match server {
            Server::Management => &self.management,
            Server::Rival => &self.rival,
            Server::Workload => &self.workload,
            Server::Neighbour(number) => &self.neighbours[number],
        }
    }

    pub fn server_mut(&mut self, server: Server) -> &mut ApiServer {
        match server {
            Server::Management => &mut self.management,
            Server::Rival => &mut self.rival,
            Server::Workload => &mut self.workload,
            Server::Neighbour(number) => &mut self.neighbours[number],
        }
    }

    pub fn servers(&self) -> impl Iterator<Item = Server> + use<> {
        let neighbours = (0..self.neighbours.len()).map(Server::Neighbour);
        [Server::Management, Server::Rival, Server::Workload].into_iter().chain(neighbours)
    }

    pub(super) fn cloud_mut(&mut self) -> &mut Cloud {
        self.is_cloud_changed = true;
        self.stay_awake_until(self.now);
        &mut self.cloud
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

    /// The world is at rest only some time after this.
    pub fn stay_awake_until(&mut self, time: Timestamp) {
        self.last_change = self.last_change.max(time);
    }

    pub(super) fn note(&mut self, effect: Effect) {
        self.effects.push((effect, self.cause));
    }

    /// For ids and names.
    pub(super) fn next_serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    pub fn tell(&mut self, line: impl FnOnce() -> String) {
        if let Some(story) = &mut self.story {
            let line = line().replace("arn:aws:iam::111122223333:", "").replace("drover-dev-platform-", "");
            _ = writeln!(story, "{:8.2} {line}", self.now.duration_since(Self::BEGINNING).as_secs_f64());
        }
    }
}
