//! The life of an instance: it boots from its user data, joins as a node, runs pods, and ends.

mod boot;
mod flags;
mod kubelet;
mod lifecycle;
mod needs;
mod pods;
mod resources;
mod user_data;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use self::boot::Failure;
use self::kubelet::Kubelet;
use crate::aws::Cloud;
use crate::aws::ec2::{Instance, InstanceState};
use crate::witness::witness_ending;
use crate::world::World;

/// How soon a node tries again what has failed.
const RETRY: Duration = Duration::from_millis(500);

/// Moves every instance on at once, in a world without API servers. A node that reaches its cluster has joined.
pub fn live_at_once(cloud: &mut Cloud, launched: &[String]) {
    for id in launched {
        let booted = boot::boot(cloud, id).ok();
        let is_ready =
            |booted: &boot::Booted| needs::unreadiness(cloud, &cloud.instances[id], &booted.cluster).is_none();
        let is_ready = booted.as_ref().is_some_and(is_ready);
        cloud.instances.entry(id.clone()).and_modify(|instance| {
            instance.start();
            (instance.joined, instance.has_been_ready) = (booted.map(|_| Timestamp::now()), is_ready);
        });
    }
    let ending = cloud.instances.values_mut().filter(|instance| instance.state == InstanceState::ShuttingDown);
    ending.for_each(Instance::finish_terminating);
}

pub async fn live(world: Arc<World>, instance_id: String) {
    let machine = Machine { world, instance_id };
    let kubelet = machine.run().await;
    if let Some(kubelet) = &kubelet {
        witness_ending(&machine.world, &kubelet.workload, &machine.instance_id).await;
    }
    let timings = machine.world.cloud().timings;
    if machine.with_instance(|instance| instance.is_in_hook) == Some(true) {
        tokio::time::sleep(timings.termination_hook).await;
        machine.with_instance(|instance| instance.is_in_hook = false);
    }
    tokio::time::sleep(timings.shutdown).await;
    machine.with_instance(Instance::finish_terminating);
    if let Some(kubelet) = kubelet {
        lifecycle::remove_node(&kubelet.workload, &kubelet.node_name).await;
    }
}

struct Machine {
    world: Arc<World>,
    instance_id: String,
}

impl Machine {
    /// Returns when the instance begins to shut down, with its kubelet if that ever started.
    async fn run(&self) -> Option<Kubelet> {
        let (launched, beat) = (Instant::now(), self.world.options.timings.beat);
        // EC2 reports an instance as running long before it has booted.
        tokio::time::sleep(beat / 2).await;
        self.with_instance(Instance::start);
        while self.is_up() && launched.elapsed() < self.world.cloud().timings.boot {
            tokio::time::sleep(beat / 2).await;
        }
        let mut kubelet = self.boot().await;
        while self.is_up() {
            if let Some(kubelet) = kubelet.as_mut().filter(|kubelet| !kubelet.workload.stopped.is_cancelled()) {
                kubelet.step(self).await;
            }
            tokio::time::sleep(beat).await;
        }
        kubelet
    }

    async fn boot(&self) -> Option<Kubelet> {
        loop {
            let outcome = boot::boot(&mut self.world.cloud(), &self.instance_id);
            match outcome {
                Ok(booted) => {
                    return Some(Kubelet::new(self.world.workload(&booted.cluster.name).ok()?.clone(), booted));
                }
                Err(Failure::ForGood(_)) => return None,
                Err(Failure::ForNow(_)) => tokio::time::sleep(RETRY).await,
            }
        }
    }

    /// The role that the instance has credentials of now.
    fn role(&self) -> anyhow::Result<String> {
        let cloud = self.world.cloud();
        needs::role(&cloud, &cloud.instances[&self.instance_id]).map(Into::into)
    }

    fn is_up(&self) -> bool {
        self.with_instance(|instance| instance.is_up()).unwrap_or_default()
    }

    /// Adds a line to the console, unless it only repeats the last one.
    fn log(&self, line: &str) {
        let line = format!("{line}\n");
        self.with_instance(|instance| {
            if !instance.console.ends_with(&line) {
                tracing::debug!(instance = instance.id, "{}", line.trim_end());
                instance.console.push_str(&line);
            }
        });
    }

    fn with_instance<T>(&self, action: impl FnOnce(&mut Instance) -> T) -> Option<T> {
        self.world.cloud().instances.get_mut(&self.instance_id).map(action)
    }
}
