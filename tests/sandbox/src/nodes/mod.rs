//! The life of an instance: it boots from its user data, joins as a node, runs pods, and ends.

mod boot;
mod eks_drain;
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
use crate::aws::autoscaling::EKS_HOOK;
use crate::aws::ec2::{Instance, InstanceState};
use crate::aws::{Cause, Cloud};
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
        machine.witness(kubelet).await;
    }
    let shutdown = machine.world.cloud().timings.shutdown;
    tokio::time::sleep(shutdown).await;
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
        while self.is_powered() && launched.elapsed() < self.world.cloud().timings.boot {
            tokio::time::sleep(beat / 2).await;
        }
        let mut kubelet = self.boot().await;
        while self.is_powered() {
            if let Some(kubelet) = kubelet.as_mut().filter(|kubelet| !kubelet.workload.stopped.is_cancelled()) {
                self.witness(kubelet).await;
                kubelet.step(self).await;
                self.let_eks_drain(kubelet).await;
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

    async fn witness(&self, kubelet: &Kubelet) {
        let stages = self.with_instance(|instance| std::mem::take(&mut instance.unwitnessed));
        for (stage, cause) in stages.unwrap_or_default() {
            witness_ending(&self.world, &kubelet.workload, &self.instance_id, stage, cause).await;
        }
    }

    async fn let_eks_drain(&self, kubelet: &Kubelet) {
        if self.with_instance(|instance| eks_drain::is_due(instance)) != Some(true) {
            return;
        }
        if eks_drain::attempt(&kubelet.workload.server.rest, &kubelet.node_name).await.unwrap_or_default() {
            self.with_instance(|instance| instance.complete_action(EKS_HOOK, false, Cause::other()));
        }
    }

    /// The role that the instance has credentials of now.
    fn role(&self) -> anyhow::Result<String> {
        let cloud = self.world.cloud();
        needs::role(&cloud, &cloud.instances[&self.instance_id]).map(Into::into)
    }

    fn is_powered(&self) -> bool {
        self.with_instance(|instance| instance.is_powered()).unwrap_or_default()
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
