//! Whole rolls in a world that is slow, loses requests and has other actors in it.

mod actors;
mod cloud;
mod promises;

use drover_core::group::Action;
use drover_crds::keys;
use proptest::prelude::*;
use serde_json::json;

use self::cloud::Event;
use crate::support::seeded;
use crate::support::world::{World, pod};

const MIN_SIZE: u32 = 1;
const MAX_SIZE: u32 = 7;

struct Simulation {
    world: World,
    dice: Dice,
    tick: usize,
    /// With the tick at which each is due.
    events: Vec<(usize, Event)>,
    /// The size that the user and the autoscaler have asked for, worked out apart from Drover.
    size: u32,
    /// How far Drover may be from that, after changes that it could not have told apart.
    slack: u32,
    /// The size has changed since Drover last had a clear view of it.
    has_unseen_change: bool,
    log: Vec<String>,
}

/// SplitMix64.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        usize::try_from(mixed >> 33).unwrap() % limit
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.below(items.len().max(1))).cloned()
    }
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut dice = Dice(seed);
        let budgets = [
            json!({}),
            json!({"maxSurge": 2}),
            json!({"maxSurge": 1, "maxUnavailable": 1}),
            json!({"maxSurge": 0, "maxUnavailable": 1}),
            json!({"maxSurge": 0, "maxUnavailable": "10%"}),
            json!({"maxSurge": "0%", "maxUnavailable": "100%"}),
            json!({"maxSurge": "34%", "maxUnavailable": "34%"}),
            json!({"maxSurge": "100%"}),
        ];
        let size = dice.pick(&[1, 2, 3, 4, 5]).unwrap();
        let mut spec = json!({
            "type": dice.pick(&["SelfManaged", "Managed"]),
            "minSize": MIN_SIZE,
            "maxSize": MAX_SIZE,
            "desiredCapacity": size,
            "labels": {"node-role.kubernetes.io/worker": ""},
            "rollout": dice.pick(&budgets),
        });
        if dice.one_in(2) {
            spec["iam"] = json!(null);
        }
        let log = vec![spec.to_string()];
        let mut world = World::ready(spec);
        world.pods = world.facts.nodes.iter().map(|node| (node.name.clone(), vec![pod(&node.name)])).collect();
        Self { world, dice, tick: 0, events: Vec::new(), size, slack: 0, has_unseen_change: false, log }
    }

    fn note(&mut self, what: impl std::fmt::Display) {
        let sizes: Vec<_> = self.world.scaling_groups().map(|it| (it.desired, it.instances.len())).collect();
        self.log.push(format!("{:4} size {} {sizes:?}: {what}", self.tick, self.size));
    }

    /// One reconcile, and what AWS does meanwhile. Says whether all is at rest.
    fn advance(&mut self, loses_action: bool) -> bool {
        self.tick += 1;
        self.world.wait(2);
        self.let_aws_work();
        let before = self.world.facts.group.status.clone();
        let decision = self.world.step_in_vain();
        if decision.action == Some(Action::Pause) {
            self.world.carry_out(&Action::Pause);
            return false;
        }
        self.check_size();
        self.check_cordons(&decision.node_patches);
        if let Some(action) = &decision.action {
            self.note(format_args!("{action}{}", if loses_action { " (lost)" } else { "" }));
            self.check_action(action, before.as_ref().is_some_and(|status| status.rollout.is_some()));
            if !loses_action {
                self.send(action);
            }
        }
        if before.as_ref().map(|status| &status.claims) != Some(&decision.status.claims) {
            self.later(Event::AccessPass);
        }
        decision.report.is_ready()
            && decision.node_patches.is_empty()
            && self.events.is_empty()
            && before == self.world.facts.group.status
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}\n{:?}", self.log.join("\n"), self.world.facts.group.status);
        }
    }
}

proptest! {
    // A smaller seed is no simpler a story.
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(64) })]

    #[test]
    fn a_roll_keeps_its_promises_whatever_happens_and_ends_as_a_fresh_group(seed: u64) {
        let mut simulation = Simulation::new(seed);
        let original = simulation.world.facts.group.spec.clone();
        simulation.edit_for_new_nodes();
        for _ in 0..20 + simulation.dice.below(80) {
            simulation.disturb(&original);
            let loses_action = simulation.dice.one_in(6);
            simulation.advance(loses_action);
        }

        // A resource that has just been restored first inherits its pause.
        while simulation.world.facts.group.status.is_none() {
            simulation.advance(false);
        }
        simulation.world.annotate(keys::ROLLOUT_PAUSED, None);
        simulation.world.facts.windows.clear();
        assert!((0..600).any(|_| simulation.advance(false)), "it never settles");
        simulation.check_end();
    }
}
