//! cluster-autoscaler, with auto-discovery and its default flags, but in seconds where it takes minutes.

mod groups;
mod scale_down;
mod scale_up;
mod status;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::groups::Group;
use crate::aws::{Request, wire};
use crate::kubernetes::Snapshot;
use crate::kubernetes::objects::is_ready;
use crate::workload::Workload;
use crate::world::World;

pub const TO_BE_DELETED: &str = "ToBeDeletedByClusterAutoscaler";
const DELETION_CANDIDATE: &str = "DeletionCandidateOfClusterAutoscaler";

/// How long cluster-autoscaler waits.
#[derive(Clone, Copy, Debug)]
pub struct AutoscalerTimings {
    /// Between two looks at the cluster.
    pub scan: Duration,
    /// Before it removes a node that is not needed, and after it has added one. For a node that is not Ready, twice this.
    pub unneeded: Duration,
    /// Before it gives up on an instance that has not registered, and then before it grows that group again.
    pub provision: Duration,
}

impl Default for AutoscalerTimings {
    fn default() -> Self {
        Self { scan: Duration::from_millis(500), unneeded: Duration::from_secs(10), provision: Duration::from_secs(15) }
    }
}

/// Something that cluster-autoscaler has done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scaling {
    Grew { scaling_group: String, to: u32 },
    RemovedUnneeded { node: String },
    RemovedUnregistered { instance_id: String },
    DroppedFailedLaunches { scaling_group: String, to: u32 },
}

/// A running cluster-autoscaler. It ends with its cluster.
#[derive(Clone, Default)]
pub struct AutoscalerHandle(Arc<Mutex<Vec<Scaling>>>);

impl AutoscalerHandle {
    /// What it has done so far, oldest first.
    pub fn actions(&self) -> Vec<Scaling> {
        self.0.lock().clone()
    }
}

/// Starts one, and returns once its status is in the cluster.
pub async fn start(world: Arc<World>, workload: Arc<Workload>, timings: AutoscalerTimings) -> Result<AutoscalerHandle> {
    status::publish(&workload.server.rest, &[], &Snapshot::default()).await?;
    let (handle, stopped) = (AutoscalerHandle::default(), workload.stopped.clone());
    let autoscaler = Autoscaler {
        world,
        workload,
        timings,
        handle: handle.clone(),
        missing: Timers::default(),
        unneeded: Timers::default(),
        failed: HashMap::new(),
        last_growth: Instant::now(),
        last_status: Instant::now(),
    };
    tokio::spawn(stopped.run_until_cancelled_owned(autoscaler.run()));
    Ok(handle)
}

struct Autoscaler {
    world: Arc<World>,
    workload: Arc<Workload>,
    timings: AutoscalerTimings,
    handle: AutoscalerHandle,
    /// Instances without a Node, and groups that lack instances.
    missing: Timers,
    /// Nodes.
    unneeded: Timers,
    /// When each group last failed to bring a node.
    failed: HashMap<String, Instant>,
    last_growth: Instant,
    last_status: Instant,
}

impl Autoscaler {
    async fn run(mut self) {
        loop {
            tokio::time::sleep(self.timings.scan).await;
            if let Err(error) = self.scan().await {
                tracing::debug!("cluster-autoscaler will try again: {error:#}");
            }
        }
    }

    /// At most one kind of change is made in a scan, since each outdates what was read.
    async fn scan(&mut self) -> Result<()> {
        let cluster = self.workload.mirror.now();
        let groups = groups::discover(&self.world.cloud(), &self.workload.cluster, &cluster);
        if self.last_status.elapsed() >= self.timings.scan * 4 {
            status::publish(&self.workload.server.rest, &groups, &cluster).await?;
            self.last_status = Instant::now();
        }
        if self.remove_missing(&groups)? || !is_healthy(&cluster) || self.scale_up(&groups, &cluster)? {
            return Ok(());
        }
        self.scale_down(&groups, &cluster).await
    }

    /// Gives up on an instance that has not registered, or on launches that do not happen. No annotation can stop this.
    fn remove_missing(&mut self, groups: &[Group]) -> Result<bool> {
        let short = groups.iter().filter(|group| group.launched < group.size.desired).map(|group| &group.name);
        self.missing.keep(groups.iter().flat_map(|group| &group.unregistered).chain(short).map(String::as_str));
        for group in groups.iter().filter(|group| group.size.desired > group.size.min) {
            let is_overdue = |key: &str| self.missing.has_run(key, self.timings.provision);
            if let Some(instance_id) = group.unregistered.iter().find(|id| is_overdue(id)) {
                self.terminate(instance_id)?;
                self.note(Scaling::RemovedUnregistered { instance_id: instance_id.clone() });
            } else if group.launched < group.size.desired && (group.cannot_launch || is_overdue(&group.name)) {
                let to = group.launched.max(group.size.min);
                self.resize(group, to)?;
                self.note(Scaling::DroppedFailedLaunches { scaling_group: group.name.clone(), to });
            } else {
                continue;
            }
            self.failed.insert(group.name.clone(), Instant::now());
            return Ok(true);
        }
        Ok(false)
    }

    fn resize(&self, group: &Group, desired: u32) -> Result<()> {
        self.call("SetDesiredCapacity", json!({"AutoScalingGroupName": group.name, "DesiredCapacity": desired}))
    }

    fn terminate(&self, instance_id: &str) -> Result<()> {
        let input = json!({"InstanceId": instance_id, "ShouldDecrementDesiredCapacity": true});
        self.call("TerminateInstanceInAutoScalingGroup", input)
    }

    fn call(&self, action: &str, input: Value) -> Result<()> {
        let request = Request::by_hand(self.workload.scope.clone(), input);
        wire::call(&mut self.world.cloud(), "autoscaling", action, &request)?;
        Ok(())
    }

    fn note(&self, scaling: Scaling) {
        tracing::debug!(?scaling, "cluster-autoscaler acted");
        self.handle.0.lock().push(scaling);
    }
}

/// It halts when more than 3 nodes, and more than 45% of them, are not Ready.
fn is_healthy(cluster: &Snapshot) -> bool {
    let unready = cluster.nodes.iter().filter(|node| !is_ready(node)).count();
    unready <= 3 || unready * 100 <= cluster.nodes.len() * 45
}

/// How long each of some things has been so, without a break.
#[derive(Default)]
struct Timers(HashMap<String, Instant>);

impl Timers {
    /// Starts those that are new, and forgets all others.
    fn keep<'a>(&mut self, keys: impl Iterator<Item = &'a str>) {
        self.0 = keys.map(|key| (key.into(), self.0.get(key).copied().unwrap_or_else(Instant::now))).collect();
    }

    fn is_running(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    fn has_run(&self, key: &str, duration: Duration) -> bool {
        self.0.get(key).is_some_and(|since| since.elapsed() >= duration)
    }
}
