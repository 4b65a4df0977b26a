//! Adding nodes for the pods that the scheduler cannot place.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use serde_json::Value;

use super::{Autoscaler, Group, Scaling};
use crate::kubernetes::Snapshot;
use crate::kubernetes::objects::{HOSTNAME, is_unschedulable};

impl Autoscaler {
    /// Returns whether any group grew.
    pub(super) fn scale_up(&mut self, groups: &[Group], cluster: &Snapshot) -> Result<bool> {
        let is_backed_off =
            |group: &Group| self.failed.get(&group.name).is_some_and(|at| at.elapsed() < self.timings.provision);
        let mut candidates: Vec<_> = groups.iter().filter(|group| !is_backed_off(group)).collect();
        // The `random` expander, which is the least convenient.
        fastrand::shuffle(&mut candidates);
        let sizes = sizes_needed(&candidates, cluster);
        for group in groups {
            if let Some(&to) = sizes.get(&group.name) {
                self.resize(group, to)?;
                self.note(Scaling::Grew { scaling_group: group.name.clone(), to });
                self.last_growth = Instant::now();
            }
        }
        Ok(!sizes.is_empty())
    }
}

/// The new size of each group that must grow. A pod goes to a node that exists or is coming, before it gets its own.
fn sizes_needed(groups: &[&Group], cluster: &Snapshot) -> BTreeMap<String, u32> {
    let (mut future, mut sizes) = (cluster.clone(), BTreeMap::new());
    for group in groups {
        for _ in 0..group.upcoming() {
            future.nodes.extend(new_node(group, &future));
        }
    }
    for pod in cluster.pods.iter().filter(|pod| is_unschedulable(pod)) {
        if future.schedule(pod) {
            continue;
        }
        for group in groups {
            let size = sizes.get(&group.name).copied().unwrap_or(group.size.desired);
            if size < group.size.max
                && let Some(node) = new_node(group, &future)
                && future.fits(pod, &node)
            {
                future.nodes.push(node);
                future.schedule(pod);
                sizes.insert(group.name.clone(), size + 1);
                break;
            }
        }
    }
    sizes
}

fn new_node(group: &Group, cluster: &Snapshot) -> Option<Arc<Value>> {
    let mut node = group.template.clone()?;
    let name = format!("template-{}", cluster.nodes.len());
    node["metadata"]["labels"][HOSTNAME] = name.as_str().into();
    node["metadata"]["name"] = name.into();
    Some(Arc::new(node))
}
