//! Playing a history. Time is tokio's, paused, so it passes only when every task is waiting.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::history::{Actor, App, History, Scene, Step, Tampering, Until};
use crate::promises::{Check, Violation};
use crate::replica::OperatorPod;
use crate::stage::{Pace, Stage, State};
use crate::world::{Object, Server, World};

/// Many times what the longest history that settles takes.
const MOST_CALLS: usize = 40_000;
/// How long a new management cluster takes to come up. Calls in flight have landed by then.
const RESTORE_SECONDS: i64 = 120;
const DAY_SECONDS: i64 = 86_400;

/// How a history ends for the group that has the applications.
#[derive(Clone, Debug)]
pub struct Ending {
    pub violation: Option<Violation>,
    /// That of `Ready`.
    pub reason: String,
    pub was_rolled_back: bool,
    /// An application is broken by its owner.
    pub has_broken_app: bool,
}

/// The first promise that the history breaks.
pub fn play(history: &History) -> Option<Violation> {
    play_from(staged(history.scene), history).record.violation
}

/// Also gives how long after its time an expired grant was revoked, if one was.
pub fn play_to_expiry(history: &History) -> (Option<Violation>, Option<SignedDuration>) {
    let record = play_from(staged(history.scene), history).record;
    (record.violation, record.revoked_after)
}

/// Also gives every step, write and event, one to a line.
pub fn narrate(history: &History) -> (Option<Violation>, String) {
    let mut state = staged(history.scene);
    state.world.story = Some(String::new());
    let State { world, record, .. } = play_from(state, history);
    (record.violation, world.story.unwrap_or_default())
}

/// It leaves out the new process of a day later.
pub fn ending(history: &History) -> Ending {
    let script = async |player: &mut Player| player.settle_after(&history.steps).await;
    let State { world, record, .. } = Player::perform(staged(history.scene), script);
    Ending {
        violation: record.violation,
        reason: world.resources.get(&App::GROUP).map(Object::reason).unwrap_or_default().into(),
        was_rolled_back: record.rolled_back.contains(&App::GROUP),
        has_broken_app: !world.broken_apps.is_empty(),
    }
}

fn play_from(state: State, history: &History) -> State {
    Player::perform(state, async |player| {
        player.settle_after(&history.steps).await;
        player.stay_settled().await;
    })
}

/// Each scene is played once, and copied for every history that begins in it.
fn staged(scene: Scene) -> State {
    static STAGED: Mutex<BTreeMap<Scene, State>> = Mutex::new(BTreeMap::new());
    let stage = || {
        let mut state = State::new(World::new(scene.mode), Pace::AtOnce);
        state.settle();
        Player::perform(state, async |player| player.settle_after(&scene.cast.opening()).await)
    };
    STAGED.lock().entry(scene).or_insert_with(stage).clone()
}

struct Player {
    stage: Arc<Stage>,
    /// Of the installation that has the resources, by identity.
    pods: BTreeMap<&'static str, OperatorPod>,
    rival: Option<OperatorPod>,
}

impl Player {
    fn perform(mut state: State, script: impl AsyncFnOnce(&mut Self)) -> State {
        fastrand::seed(0);
        state.faults.calls = 0;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let mut player = Self { stage: Arc::new(Stage::new(state)), pods: BTreeMap::new(), rival: None };
            player.start("first", 0);
            // The history begins with an operator that has loaded its caches.
            player.pass_time(|_| player.stage.clock.now() + SignedDuration::from_secs(3), true).await;
            script(&mut player).await;
            player.stage.with(|state| state.clone())
        })
    }

    async fn settle_after(&mut self, steps: &[Step]) {
        for step in steps {
            self.take(*step).await;
        }
        // The last answer may have been a stale one.
        self.stage
            .with(|State { world, faults, .. }| faults.staleness.take().map(|_| world.stay_awake_until(world.now)));
        self.run(Until::Rest, 0).await;
        // EKS has no watch, and an edit of an entry goes unnoticed for up to a day.
        if steps.iter().any(|step| matches!(step, Step::Tamper(Tampering::PutEntry(_) | Tampering::DeleteEntry(_)))) {
            self.stage.with(|state| state.world.request_reconcile());
            self.run(Until::Rest, 0).await;
        }
        self.stage.with(|state| state.judge().judge_rest());
    }

    /// A day later a new process, which remembers nothing, must find nothing to do.
    async fn stay_settled(&mut self) {
        // A fault that was meant for a write which never came is not the new process's doing.
        self.stage.with(|state| (state.record.is_settled, state.faults.next_fate) = (true, None));
        self.pods.clear();
        self.start("first", DAY_SECONDS);
        self.run(Until::Rest, 0).await;
    }

    async fn take(&mut self, step: Step) {
        let now = self.stage.with(|state| {
            state.world.tell(|| format!("== {step:?}"));
            state.record.was_hindered |= step.hinders_the_operator();
            state.world.now
        });
        let after = |seconds: u8| now + SignedDuration::from_secs(seconds.into());
        match step {
            Step::Run(until, order) => self.run(until, order).await,
            Step::Crash(seconds) => self.start(self.leader(), seconds.into()),
            Step::Partition(seconds) => {
                self.pods[self.leader()].cut_off_until(after(seconds));
                self.stage.with(|state| state.world.stay_awake_until(after(seconds)));
            }
            Step::SecondReplica => self.start("second", 0),
            Step::Rival(seconds) => {
                self.rival = Some(OperatorPod::new(&self.stage, "rival", Server::Rival, now, after(seconds)));
                self.stage.with(|state| state.world.stay_awake_until(after(seconds) + SignedDuration::from_mins(1)));
            }
            Step::Restore(gap) => {
                self.pods.clear();
                self.stage.with(|state| {
                    state.world.restore(RESTORE_SECONDS, gap.into());
                    state.world.stay_awake_until(state.world.after(RESTORE_SECONDS + 70));
                    state.settle();
                });
                self.start("first", RESTORE_SECONDS);
            }
            _ => self.stage.with(|state| {
                let State { world, faults, record, .. } = state;
                match step {
                    Step::Spoil(fate) => faults.next_fate = Some(fate),
                    Step::HoldWriter(seconds) => faults.next_write_takes = Some(seconds),
                    Step::StaleAnswers(staleness) => faults.staleness = Some(staleness),
                    Step::Throttle(service, seconds) => {
                        faults.throttled_until.insert(service, after(seconds));
                        world.stay_awake_until(after(seconds));
                    }
                    Step::Hold(actor, seconds) => {
                        faults.holds.insert(actor, (now, after(seconds)));
                        world.stay_awake_until(after(seconds));
                        record.watch_lagged =
                            record.watch_lagged.max((actor == Actor::ResourceWatch).then(|| after(seconds)));
                    }
                    _ => world.take(step),
                }
                state.settle();
            }),
        }
    }

    /// Kills the pod's process if it has one.
    fn start(&mut self, identity: &'static str, after_seconds: i64) {
        let start = self.stage.with(|state| {
            let start = state.world.after(after_seconds);
            state.world.stay_awake_until(start);
            start
        });
        self.pods.insert(identity, OperatorPod::new(&self.stage, identity, Server::Management, start, Timestamp::MAX));
    }

    fn leader(&self) -> &'static str {
        self.stage.with(|state| {
            self.pods.iter().find(|(_, pod)| pod.is_leader(&state.world)).map_or("first", |(name, _)| name)
        })
    }

    async fn run(&self, until: Until, order: u16) {
        self.stage.with(|state| {
            state.faults.dice = (order != 0).then(|| Rng::with_seed(order.into()));
            state.faults.awaited = Some(until);
        });
        match until {
            Until::Seconds(seconds) => self.pass_time(|world| world.after(seconds.into()), true).await,
            _ => self.pass_time(rests_at, false).await,
        }
    }

    /// Lets the operator and the world go on until the deadline, until what is awaited has come, or until a promise is
    /// broken. The deadline is worked out once if it `is_fixed`, and otherwise after every change.
    async fn pass_time(&self, deadline: impl Fn(&World) -> Timestamp, is_fixed: bool) {
        let fixed = is_fixed.then(|| self.stage.with(|state| deadline(&state.world)));
        loop {
            let wake_at = self.stage.with(|state| {
                if state.faults.calls > MOST_CALLS {
                    let summary = state.judge().summary();
                    state.judge().fail(Check::NeverSettles, summary);
                }
                let (world, deadline) = (&state.world, fixed.unwrap_or_else(|| deadline(&state.world)));
                let is_over = state.record.violation.is_some() || (!is_fixed && state.faults.awaited.is_none());
                (!is_over && world.now < deadline)
                    .then(|| world.next_event().map_or(deadline, |next| next.min(deadline)))
            });
            let Some(wake_at) = wake_at else { return };
            _ = timeout(self.stage.clock.until(wake_at), self.stage.attention.notified()).await;
        }
    }
}

/// When the world will count as at rest, if nothing more happens. The less settled it looks, the longer that takes: past
/// a resync, past a join timeout, or past the operator's longest wait.
fn rests_at(world: &World) -> Timestamp {
    let all = |test: fn(&Object) -> bool| world.resources.values().all(test);
    let quiet = match () {
        // Stacks without a resource are reported only after a resync and then an audit.
        () if all(|object| object.is(drover_crds::condition::READY)) && !world.has_orphaned => 70,
        () if all(Object::is_settled) => 140,
        () => 400,
    };
    let last_event = world.agenda.last().map(|(time, _)| *time);
    // Refused evictions change nothing, and end only with the drain's timeout.
    let statuses = world.resources.values().filter_map(|object| object.group()?.status.as_ref());
    let drain_ends = statuses.filter_map(|status| Some(status.drain_deadline.as_ref()?.0)).max();
    world.last_change.max(last_event.max(drain_ends).unwrap_or_default()) + SignedDuration::from_secs(quiet)
}
