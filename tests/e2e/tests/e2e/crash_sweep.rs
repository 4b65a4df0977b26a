//! Killing the operator just before and just after each write of a create, a roll and a delete changes no outcome.
//!
//! `DROVER_SWEEP=all` kills it at every write. Otherwise it is killed after seeded numbers of writes.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;

use drover_e2e::{Operator, World, entry, eventually, role};
use drover_sandbox::{Options, PendingWrite};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

/// One life of a group takes several kills. So many writes pass between two, or no recovery would be seen through.
const FEWEST_BETWEEN_KILLS: usize = 3;
const MOST_BETWEEN_SAMPLED_KILLS: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Create,
    Roll,
    Delete,
}

const STAGES: [Stage; 3] = [Stage::Create, Stage::Roll, Stage::Delete];

/// The nth write of its kind in a stage.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Write {
    stage: Stage,
    what: String,
    nth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Before,
    After,
}

const SIDES: [Side; 2] = [Side::Before, Side::After];

type Outcomes = BTreeMap<Stage, Value>;

enum Plan {
    /// The kills that are still to come.
    At(BTreeSet<(Write, Side)>),
    /// At whichever write comes, since that depends on timing.
    Sample(fastrand::Rng),
}

impl Plan {
    /// On which side of this write to kill, and how many writes to spare after that.
    fn take_kill(&mut self, write: &Write) -> Option<(Side, usize)> {
        match self {
            Self::At(kills) => {
                let side = SIDES.into_iter().find(|side| kills.remove(&(write.clone(), *side)))?;
                Some((side, FEWEST_BETWEEN_KILLS))
            }
            Self::Sample(dice) => {
                Some((dice.choice(SIDES)?, dice.usize(FEWEST_BETWEEN_KILLS..=MOST_BETWEEN_SAMPLED_KILLS)))
            }
        }
    }
}

struct Sweep<'a> {
    world: &'a World,
    operator: Option<Operator>,
    arrivals: UnboundedReceiver<PendingWrite>,
    plan: Plan,
    /// What the present life of a group has written.
    written: Vec<Write>,
    kills: BTreeSet<(Write, Side)>,
    writes_to_spare: usize,
}

impl Sweep<'_> {
    /// Takes a group through a stage, and kills the operator at the planned writes as they arrive.
    async fn take_through(&mut self, stage: Stage, group: &str) {
        let mut work = pin!(carry_out(self.world, stage, group));
        loop {
            tokio::select! {
                () = &mut work => return,
                Some(pending) = self.arrivals.recv() => self.receive(stage, pending).await,
            }
        }
    }

    async fn receive(&mut self, stage: Stage, pending: PendingWrite) {
        let earlier = self.written.iter().filter(|write| write.stage == stage && write.what == pending.what).count();
        let write = Write { stage, what: pending.what.clone(), nth: earlier + 1 };
        let kill = if self.writes_to_spare == 0 { self.plan.take_kill(&write) } else { None };
        let Some((side, writes_to_spare)) = kill else {
            drop(pending.allow());
            self.writes_to_spare = self.writes_to_spare.saturating_sub(1);
            return self.written.push(write);
        };

        println!("killing the operator: {side:?} {write:?}");
        self.kills.insert((write.clone(), side));
        // Frozen, it keeps its connection open and learns nothing of the answer.
        let operator = self.operator.take().unwrap();
        operator.signal(Signal::SIGSTOP);
        match side {
            Side::Before => drop(pending),
            Side::After => {
                pending.allow().await;
                self.written.push(write);
            }
        }
        operator.kill().await;
        while self.arrivals.try_recv().is_ok() {}
        (self.operator, self.writes_to_spare) = (Some(self.world.spawn_operator(&[])), writes_to_spare);
    }

    async fn live_again(&mut self, group: &str, undisturbed: &Outcomes) {
        (self.written, self.writes_to_spare) = (Vec::new(), 0);
        for stage in STAGES {
            // Every stage has more writes than this, so a sample skips none.
            self.writes_to_spare = self.writes_to_spare.min(FEWEST_BETWEEN_KILLS);
            self.take_through(stage, group).await;
            assert_eq!(outcome(self.world, group).await, undisturbed[&stage], "after the {stage:?} of {group}");
        }
    }

    async fn kill_at_a_sample(&mut self, undisturbed: &Outcomes) {
        self.plan = Plan::Sample(fastrand::Rng::with_seed(1));
        self.live_again("life-01", undisturbed).await;
        assert_eq!(self.kills.iter().map(|(write, _)| write.stage).collect::<BTreeSet<_>>(), STAGES.into());
    }

    async fn kill_at_every_write(&mut self, undisturbed: &Outcomes) {
        let all: BTreeSet<_> = self.written.iter().flat_map(|write| SIDES.map(|side| (write.clone(), side))).collect();
        self.plan = Plan::At(all.clone());
        for life in 1.. {
            let earlier = self.kills.len();
            self.live_again(&format!("life-{life:02}"), undisturbed).await;
            if [earlier, all.len()].contains(&self.kills.len()) {
                break;
            }
        }

        // How many statuses a stage writes depends on timing, so the last few of the first life may never come again.
        let missed = &all - &self.kills;
        println!("killed it at {} of {} points; never reached {missed:#?}", self.kills.len(), all.len());
        assert!(missed.len() < self.kills.len(), "too few kills");
        assert!(missed.iter().all(|(write, _)| write.what.ends_with("/status")));
    }
}

/// The roll changes the type, and with it the role, so that one life has the writes of both types.
async fn carry_out(world: &World, stage: Stage, name: &str) {
    let group = world.group(name);
    if stage != Stage::Create {
        world.pods().run_on(&world.node_names(name).await[0], &format!("{name}-{}", stage as u8)).await;
    }
    match stage {
        Stage::Create => _ = world.apply_group(name, json!({"desiredCapacity": 2})).await.ready().await,
        Stage::Roll => {
            group.edit(json!({"type": "Managed"})).await;
            group.ready().await;
        }
        Stage::Delete => group.remove().await,
    }
    let instances = world.live_instances_of(name).len();
    eventually("only the live instances have nodes", async || {
        let nodes = world.node_names(name).await;
        if nodes.len() == instances { Ok(()) } else { Err(nodes) }
    })
    .await;
}

/// All that the group has left in AWS and in the cluster, without the names that differ from one life to the next.
async fn outcome(world: &World, group: &str) -> Value {
    let (stacks, instances) = (world.stacks_of(group), world.instances_of(group));
    let kinds = stacks.iter().map(|stack| (&stack.tags["eks.drover.dev/stack"], stack.is_deleted()));
    let scaling_groups = world.scaling_groups().into_iter().map(
        |it| json!({"sizes": [it.min, it.desired, it.max], "suspended": it.suspended_processes, "tags": it.tags.len()}),
    );
    let nodes = world.nodes_of(group).await.into_iter().map(|node| {
        let annotations: Vec<_> = node.metadata.annotations.unwrap_or_default().into_keys().collect();
        json!({"cordoned": node.spec.unwrap().unschedulable, "annotations": annotations})
    });
    let outcome = json!({
        "stacks": kinds.collect::<Vec<_>>(),
        "launched": instances.len(),
        "ended": instances.iter().filter(|instance| instance.is_terminated()).count(),
        "scalingGroups": scaling_groups.collect::<Vec<_>>(),
        "nodes": nodes.collect::<Vec<_>>(),
        "awsAuth": world.aws_auth().roles().await,
        "ledger": world.aws_auth().api().get("drover-ledger").await.unwrap().data,
    });
    let roles = stacks.iter().flat_map(|stack| stack.outputs.values()).filter(|output| output.contains(":role/"));
    let text = roles.enumerate().fold(outcome.to_string(), |text, (n, role)| text.replace(role, &format!("ROLE-{n}")));
    serde_json::from_str(&text.replace(group, "GROUP")).unwrap()
}

#[tokio::test]
async fn a_crash_before_or_after_any_write_changes_no_outcome() {
    let mut world = World::start_with(Options::default()).await;
    world.aws_auth().append(&entry(&role("stranger"), "stranger", &["viewers"])).await;
    world.apply_mapping("team", json!({})).await.ready().await;
    let mut sweep = Sweep {
        operator: world.operator.take(),
        arrivals: world.intercept_writes().await.unwrap(),
        world: &world,
        plan: Plan::At(BTreeSet::new()),
        written: Vec::new(),
        kills: BTreeSet::new(),
        writes_to_spare: 0,
    };

    let mut undisturbed = BTreeMap::new();
    for stage in STAGES {
        sweep.take_through(stage, "life-00").await;
        undisturbed.insert(stage, outcome(&world, "life-00").await);
    }
    let tally = |stage| ["launched", "ended"].map(|field| undisturbed[&stage][field].clone());
    assert_eq!(STAGES.map(tally), [[2, 0], [4, 2], [4, 4]]);
    for what in ["CreateStack", "UPDATE configmaps aws-auth", "UPDATE nodegroups/status", "CREATE pods/eviction"] {
        assert!(sweep.written.iter().any(|write| write.what == what), "no {what} among {:#?}", sweep.written);
    }

    if std::env::var("DROVER_SWEEP").is_ok_and(|extent| extent == "all") {
        sweep.kill_at_every_write(&undisturbed).await;
    } else {
        sweep.kill_at_a_sample(&undisturbed).await;
    }
    world.operator = sweep.operator;
    world.finish().await;
}
