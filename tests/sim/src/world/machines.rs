use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drover_core::access::Key;
use drover_core::group::{Node, NodeHealth};
use jiff::Timestamp;

use crate::history::{App, Flaw, Name, Trouble};

/// An instance. Its Node is named by its id.
pub const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";

#[derive(Clone, Debug)]
pub struct Machine {
    pub group: Name,
    pub stack: String,
    pub scaling_group: String,
    pub zone: String,
    pub role: Key,
    pub flaw: Option<Flaw>,
    pub labels: BTreeMap<String, String>,
    pub stage: BootStage,
    pub is_leaving: bool,
    /// Someone other than Drover has begun to end it.
    pub is_interrupted: bool,
    pub troubles: BTreeSet<Trouble>,
    /// Its kubelet's heartbeats are being refused.
    pub is_locked_out: bool,
    /// As the API server has it.
    pub node: Option<Arc<Node>>,
    /// When the oldest of its pods came. It is noted as the machine is terminated.
    pub busy_since: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BootStage {
    Booting,
    Booted,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    /// `None` for a Job's.
    pub app: Option<App>,
    /// With the time at which it came there.
    pub node: Option<(String, Timestamp)>,
    pub ready_since: Option<Timestamp>,
    pub restarts: u32,
    pub is_flaky: bool,
    pub is_stopping: bool,
}

impl Machine {
    /// Its Node, if that could run pods but for a cordon.
    pub fn working_node(&self) -> Option<&Arc<Node>> {
        let is_working = |node: &&Arc<Node>| {
            node.health == NodeHealth::Ready
                && node.taints.iter().all(|taint| taint.effect == "PreferNoSchedule" || taint.key == CORDON_TAINT)
        };
        self.node.as_ref().filter(|node| is_working(node) && !self.is_leaving && !self.is_interrupted)
    }

    pub fn takes_pods(&self) -> bool {
        self.working_node().is_some_and(|node| !node.is_cordoned && node.taints.iter().all(|it| it.key != CORDON_TAINT))
    }
}

impl Pod {
    pub fn is_on(&self, node: &str) -> bool {
        self.node.as_ref().is_some_and(|(name, _)| name == node)
    }

    pub fn is_ready(&self) -> bool {
        self.ready_since.is_some() && !self.is_stopping
    }
}
