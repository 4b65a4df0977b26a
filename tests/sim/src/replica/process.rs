//! The way of every call: there, through the faults, and back.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::journal::Journal;
use crate::api_server::{Answer, Path};
use crate::history::{Actor, Fate, Service};
use crate::stage::{Stage, State};
use crate::world::{AwsWrite, Event, Grounds, Server, World, Write};

/// The SDK gives up on an answer after this long.
const LONGEST_CALL: Duration = Duration::from_secs(30);

pub struct Process {
    pub stage: Arc<Stage>,
    pub identity: &'static str,
    /// Its installation's management cluster.
    pub management: Server,
    pub journal: Mutex<Journal>,
    /// Until when it cannot reach its management cluster.
    pub cut_off_until: Mutex<Timestamp>,
    pub killed: CancellationToken,
}

#[derive(Clone, Copy, Debug)]
pub enum Failure {
    /// It had no effect.
    Throttled,
    NoAnswer,
}

impl Process {
    /// A read that the history counts, and may hold back as this actor's.
    pub async fn read<T>(
        &self,
        service: Service,
        actor: Option<Actor>,
        read: impl FnOnce(&mut State, &mut Journal) -> T,
    ) -> Result<T, Failure> {
        self.stage.with(|state| {
            self.journal.lock().task(state.world.now);
            state.faults.count_call(None)
        });
        let answer = self.pass(service, read).await;
        let hold = self.stage.with(|state| actor.map(|actor| state.faults.hold_of(actor, state.world.now)));
        match hold.unwrap_or_default() {
            Duration::ZERO => {}
            hold => sleep(hold.min(LONGEST_CALL)).await,
        }
        answer
    }

    /// A call that meets only delays and outages, as a Lease's renewal does.
    pub async fn pass<T>(
        &self,
        service: Service,
        call: impl FnOnce(&mut State, &mut Journal) -> T,
    ) -> Result<T, Failure> {
        self.travel().await;
        let answer = self.stage.with(|state| {
            self.reach(service, state)?;
            Ok(call(state, &mut self.journal.lock()))
        });
        self.travel().await;
        answer
    }

    pub async fn write(&self, write: Write) -> Result<Answer, Failure> {
        let service = write.service();
        let (grounds, is_awaited) =
            self.stage.with(|state| (self.grounds(&write, state), state.faults.count_call(Some(service))));
        if is_awaited {
            // The history takes its next steps meanwhile, and they may be meant for this write.
            sleep(Duration::from_millis(1)).await;
        }
        let (fate, seconds) =
            self.stage.with(|state| (state.faults.next_fate.take(), state.faults.next_write_takes.take()));
        if let Some(seconds) = seconds {
            sleep(Duration::from_secs(seconds.into())).await;
        }
        self.travel().await;
        let answer = self.stage.with(|state| {
            self.reach(service, state)?;
            let answer = match fate {
                Some(Fate::Throttled) => return Err(Failure::Throttled),
                Some(Fate::Late(seconds) | Fate::Crash(seconds)) => {
                    state.world.later(seconds.into(), Event::Lands(Box::new(write), grounds));
                    return Err(Failure::NoAnswer);
                }
                Some(Fate::ReplyLost) | None => state.world.land(write, grounds),
            };
            state.settle();
            if fate.is_some() { Err(Failure::NoAnswer) } else { Ok(answer) }
        });
        if matches!(fate, Some(Fate::Crash(_))) {
            self.killed.cancel();
        }
        self.travel().await;
        answer
    }

    /// A task that outlives its process gets no further.
    pub async fn travel(&self) {
        sleep(self.stage.with(|state| state.faults.delay())).await;
        if self.killed.is_cancelled() {
            std::future::pending::<()>().await;
        }
    }

    pub fn is_leader(&self, world: &World) -> bool {
        self.installation(world).is_some()
    }

    fn reach(&self, service: Service, State { world, faults, .. }: &State) -> Result<(), Failure> {
        if service == Service::Management && world.now < *self.cut_off_until.lock() {
            return Err(Failure::NoAnswer);
        }
        if faults.is_throttled(service, world.now) { Err(Failure::Throttled) } else { Ok(()) }
    }

    fn grounds(&self, write: &Write, State { world, faults, .. }: &State) -> Grounds {
        let needs_scaling_group = matches!(
            write,
            Write::Aws(AwsWrite::Resize(..) | AwsWrite::ResizeManagedGroup(..) | AwsWrite::Terminate(_))
        );
        let grounds = self.journal.lock().grounds(write.service(), needs_scaling_group, faults, world.now);
        let installation = self.installation(world);
        let holder = holder_of(world, Server::Workload, "kube-system", "drover-installation").map(|(holder, _)| holder);
        let has_cluster = installation.zip(holder).is_some_and(|(uid, holder)| holder.ends_with(&format!("/{uid}")));
        let is_to_own_cluster = matches!(write, Write::Kubernetes(server, _) if *server == self.management);
        Grounds { holds_leases: installation.is_some() && (has_cluster || is_to_own_cluster), ..grounds }
    }

    /// The UID of the leader's Lease, if this process holds it.
    fn installation<'a>(&self, world: &'a World) -> Option<&'a str> {
        holder_of(world, self.management, "default", "drover")
            .filter(|(holder, _)| *holder == self.identity)
            .map(|(_, uid)| uid)
    }
}

/// The holder and the UID of a Lease that has not lapsed.
fn holder_of<'a>(world: &'a World, server: Server, namespace: &str, name: &str) -> Option<(&'a str, &'a str)> {
    let lease = world.server(server).get(&Path::new("leases", namespace, name))?;
    let renewed: Timestamp = lease["spec"]["renewTime"].as_str()?.parse().ok()?;
    let lapses = renewed + SignedDuration::from_secs(lease["spec"]["leaseDurationSeconds"].as_i64()?);
    lease["spec"]["holderIdentity"].as_str().zip(lease["metadata"]["uid"].as_str()).filter(|_| world.now < lapses)
}
