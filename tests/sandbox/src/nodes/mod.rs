//! The life of an instance: it boots from its user data, joins as a node, runs pods, and ends.

mod al2023;
mod boot;
mod flags;
mod kubelet;
mod lifecycle;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use self::al2023::node_config;
pub use self::flags::{Taint, is_label_key, is_label_value};
use self::kubelet::Kubelet;
use crate::aws::ec2::{Instance, InstanceState};
use crate::promises;
use crate::world::World;

const BEAT: Duration = Duration::from_millis(100);

pub async fn live(world: Arc<World>, instance_id: String) {
    let machine = Machine { world, instance_id };
    let kubelet = machine.run().await;
    if let Some(kubelet) = &kubelet {
        promises::witness_ending(&machine.world, &kubelet.workload, &machine.instance_id).await;
    }
    let shutdown = machine.world.cloud().timings.shutdown;
    tokio::time::sleep(shutdown).await;
    machine.with_instance(|instance| instance.state = InstanceState::Terminated);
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
        let launched = Instant::now();
        // EC2 reports an instance as running long before it has booted.
        tokio::time::sleep(BEAT / 2).await;
        self.with_instance(Instance::start);
        while self.is_up() && launched.elapsed() < self.world.cloud().timings.boot {
            tokio::time::sleep(BEAT / 2).await;
        }
        let mut kubelet = match boot::boot(self) {
            Ok(kubelet) => Some(kubelet),
            Err(error) => {
                self.log(&format!("{error:#}"));
                None
            }
        };
        while self.is_up() {
            if let Some(kubelet) = kubelet.as_mut().filter(|kubelet| !kubelet.workload.stopped.is_cancelled()) {
                kubelet.step(self).await;
            }
            tokio::time::sleep(BEAT).await;
        }
        kubelet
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
