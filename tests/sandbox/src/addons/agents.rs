//! Agents, such as Cilium's or a CSI driver's, that remove a start-up taint from their node once they run.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::kubernetes::objects::{annotation, is_serving, node_of, uid};
use crate::kubernetes::{Rest, Snapshot};

/// The annotation that makes a pod an agent. Its value is the key of the taint that it removes.
pub const CLEARS_TAINT: &str = "sandbox.drover.dev/clears-taint";

/// Pods are known by their uid.
#[derive(Default)]
pub struct Agents {
    ready_since: HashMap<String, Instant>,
    /// An agent acts once, so a taint that is put back stays.
    done: HashSet<String>,
}

impl Agents {
    pub async fn step(&mut self, rest: &Rest, cluster: &Snapshot, delay: Duration) -> Result<()> {
        for pod in &cluster.pods {
            if let Some(key) = annotation(pod, CLEARS_TAINT)
                && is_serving(pod)
                && !self.done.contains(uid(pod))
                && self.ready_since.entry(uid(pod).into()).or_insert_with(Instant::now).elapsed() >= delay
            {
                rest.set_taint(node_of(pod), key, None).await?;
                self.done.insert(uid(pod).into());
            }
        }
        Ok(())
    }
}
