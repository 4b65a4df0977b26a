//! Applications survive every roll, lower size, deletion and taint.

mod arrivals;
mod availability;
mod batches;
mod canary;
mod deleting;
mod destinations;
mod evictions;
mod rollbacks;
mod shrinking;
mod successors;
mod taints;
mod trial;
mod zones;

use drover_core::report::Report;
use k8s_openapi::api::core::v1 as k8s;
use serde_json::{Value, json};

use crate::support::merged;
use crate::support::world::{Did, World};

const OLD: [&str; 3] = ["node-1", "node-2", "node-3"];

/// The nodes [`OLD`], within 1 to 9.
fn three_nodes(patch: Value) -> World {
    World::ready(merged(json!({"minSize": 1, "desiredCapacity": 3, "maxSize": 9}), patch))
}

fn taint(key: &str, effect: &str) -> k8s::Taint {
    k8s::Taint { key: key.into(), effect: effect.into(), ..k8s::Taint::default() }
}

impl World {
    fn roll(&mut self) {
        self.edit(json!({"volumeSize": 100}));
    }

    /// Begins a roll, and stops as soon as its first new nodes have joined.
    fn roll_to_first_successor(&mut self) {
        self.roll();
        self.run_to("resize");
        self.fill();
    }

    /// Like [`World::run`], and calls `check` after each step. Each takes a second.
    fn run_checking(&mut self, mut check: impl FnMut(&mut Self)) -> Vec<String> {
        let mut actions = Vec::new();
        for _ in 0..120 {
            let did = self.step().did();
            check(self);
            self.wait(1);
            self.pass_time();
            actions.extend((did != "nothing").then(|| did.clone()));
            if did == "remove the finalizer" {
                break;
            }
        }
        actions
    }

    fn run_a_while(&mut self) -> Vec<String> {
        self.run_checking(|_| {})
    }

    fn report(&self) -> Report {
        self.decide().report
    }

    #[track_caller]
    fn assert_rolled(&self) {
        assert!(self.report().is_ready() && self.facts.revisions.len() == 1, "{:?}", self.report());
        assert!(self.node_names().iter().all(|name| !OLD.contains(name)) && self.cordoned().is_empty());
    }

    /// Every old node is there and takes pods.
    #[track_caller]
    fn assert_untouched(&self) {
        let (nodes, cordoned) = (self.node_names(), self.cordoned());
        assert!(OLD.iter().all(|name| nodes.contains(name) && !cordoned.contains(name)), "{nodes:?}, {cordoned:?}");
    }
}
