//! A pod of the operator's Deployment: it starts a process, and another whenever that has ended.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use drover_controller::aws::{self, Aws, CallerIdentity, Connector, Target};
use drover_controller::lease_guard::LeaseGuard;
use drover_controller::{Operator, Settings};
use drover_core::cluster::Cluster;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tower::BoxError;

use super::aws::SimulatedAws;
use super::kubernetes;
use super::process::Process;
use crate::promises::Check;
use crate::stage::{Pace, Stage};
use crate::world::{ACCOUNT, Server, World};

/// Shorter than the default, so that a history comes to rest sooner.
const RESYNC_INTERVAL: Duration = Duration::from_mins(1);
/// By then it has waited out any former holder of the cluster's Lease.
const STARTED_WITHIN_SECONDS: i64 = 20;

/// Dropping it kills its process.
pub struct OperatorPod {
    current: Arc<Mutex<Option<Arc<Process>>>>,
    _task: AbortOnDropHandle<()>,
}

impl OperatorPod {
    /// It runs from `start` until `end`.
    pub fn new(
        stage: &Arc<Stage>,
        identity: &'static str,
        management: Server,
        start: Timestamp,
        end: Timestamp,
    ) -> Self {
        let (stage, current) = (stage.clone(), Arc::<Mutex<Option<Arc<Process>>>>::default());
        let task = tokio::spawn({
            let current = current.clone();
            async move {
                sleep(stage.clock.until(start)).await;
                while stage.clock.now() < end {
                    let (journal, cut_off_until, killed) = Default::default();
                    let process = Arc::new(Process {
                        stage: stage.clone(),
                        identity,
                        management,
                        journal,
                        cut_off_until,
                        killed,
                    });
                    *current.lock() = Some(process.clone());
                    run(&process, end).await;
                }
            }
        });
        Self { current, _task: AbortOnDropHandle::new(task) }
    }

    pub fn is_leader(&self, world: &World) -> bool {
        self.current.lock().as_ref().is_some_and(|process| process.is_leader(world))
    }

    pub fn cut_off_until(&self, time: Timestamp) {
        if let Some(process) = &*self.current.lock() {
            *process.cut_off_until.lock() = time;
        }
    }
}

async fn run(process: &Arc<Process>, end: Timestamp) {
    let Process { stage, identity, management, killed, .. } = &**process;
    let _kills_when_dropped = killed.clone().drop_guard();
    stage.with(|state| {
        state.world.tell(|| format!("{identity} starts"));
        state.world.stay_awake_until(state.world.after(STARTED_WITHIN_SECONDS));
    });
    let mut settings = Settings { identity: (*identity).into(), clock: stage.clock, ..Settings::default() };
    if stage.with(|state| state.pace == Pace::AtOnce) {
        settings.resync_interval = RESYNC_INTERVAL;
    }
    let client = kubernetes::client(process.clone(), *management);
    let operator = Operator::new(client, Arc::new(SimulatedConnector(process.clone())), settings);
    let running = AbortOnDropHandle::new(tokio::spawn(operator.run(None, CancellationToken::new())));
    let why = tokio::select! {
        biased;
        () = killed.cancelled() => return,
        () = sleep(stage.clock.until(end).min(Duration::from_hours(1000))) => return,
        outcome = running => match outcome {
            Ok(outcome) => outcome.expect_err("nothing shuts it down").to_string(),
            Err(panic) => panic.to_string(),
        },
    };
    stage.with(|state| {
        state.world.tell(|| format!("{identity} exits: {why}"));
        if !why.contains("the leader's Lease") {
            state.judge().fail(Check::Panic, &why);
        }
    });
    killed.cancel();
    sleep(Duration::from_secs(1)).await;
}

struct SimulatedConnector(Arc<Process>);

#[async_trait]
impl Connector for SimulatedConnector {
    async fn connect(&self, _: &Target, guard: LeaseGuard) -> aws::Result<Arc<dyn Aws>> {
        let identity =
            CallerIdentity { account: ACCOUNT.into(), arn: format!("arn:aws:sts::{ACCOUNT}:assumed-role/drover/pod") };
        let aws = SimulatedAws { process: self.0.clone(), guard, identity };
        aws.read("sts:GetCallerIdentity", None, |_| ()).await?;
        Ok(Arc::new(aws))
    }
}

#[async_trait]
impl Aws for SimulatedAws {
    fn caller(&self) -> &CallerIdentity {
        &self.identity
    }

    /// The operator can always sign in, as the cluster's creator can.
    async fn sign_in(&self, cluster: &Cluster) -> Result<kube::Client, BoxError> {
        Ok(kubernetes::client(self.process.clone(), Server::of_cluster(&cluster.name)))
    }
}
