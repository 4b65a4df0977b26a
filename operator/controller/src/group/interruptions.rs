//! Draining what AWS terminates. It has a queue of its own, so that nothing else that a group waits for can hold it up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use drover_core::group::interruption::{self, Call, Response};
use drover_core::group::{Facts, Hook, Hooks, Need, Refusal};
use drover_core::precheck::{self, AsDependent, Precheck};
use drover_core::workload::Pod;
use drover_crds::{NodeGroup, Reason};
use futures::future::join_all;
use kube::runtime::events::EventType;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::act;
use super::observe::Location;
use crate::aws::{self, ErrorKind};
use crate::connection::{ClusterClient, ConnectionStates};
use crate::error::ReconcileError;
use crate::management::{Management, Outcome, Reconciler, Subject};
use crate::metrics;
use crate::settings::Settings;
use crate::workload::{events, pods};

const EVICTIONS_AT_ONCE: usize = 8;
/// For AWS, while pods are waiting too.
const PATIENCE: Duration = Duration::from_secs(15);
const AFTER_FAILURE: Duration = Duration::from_secs(5);
const AFTER_REFUSAL: Duration = Duration::from_mins(1);
/// Auto Scaling shows late what has become of an instance, and is not asked for the same again meanwhile.
const AFTER_SUCCESS: Duration = Duration::from_mins(20);

pub struct InterruptionController {
    management: Arc<Management>,
    states: Arc<ConnectionStates>,
    settings: Arc<Settings>,
    /// When each call may be made again, by the cluster's resource.
    not_before: Mutex<BTreeMap<(String, Call), Instant>>,
}

impl Reconciler for InterruptionController {
    type Kind = NodeGroup;

    const HOLDS_OFF_AFTER_FAILURE: bool = false;

    fn name() -> String {
        "interruption".into()
    }

    async fn reconcile(&self, group: Arc<NodeGroup>) -> Outcome {
        let (dependent, cluster) = (group.dependent(), self.management.stores.cluster(&group.spec.cluster));
        let is_open = match precheck::check(dependent, cluster.as_deref(), None) {
            Precheck::Open => dependent.has_finalizer(),
            Precheck::Abandon => precheck::may_tidy_up(dependent, cluster.as_deref()),
            Precheck::Closed(_) => false,
        };
        let state = self.states.of(&group.spec.cluster).filter(|_| is_open);
        let Some(location) = state.and_then(|state| Location::of(&group, state)) else { return Ok(None) };
        let subject = Subject::new(&self.management, group);
        location.note_nudge(&subject);
        let Some(stacks) = location.eks.poller.inventory.latest(&location.id) else { return Ok(None) };
        Box::pin(self.respond(&location, location.facts(&subject, stacks, &self.settings))).await
    }
}

impl InterruptionController {
    pub fn new(management: Arc<Management>, states: Arc<ConnectionStates>, settings: Arc<Settings>) -> Self {
        Self { management, states, settings, not_before: Mutex::default() }
    }

    async fn respond(&self, location: &Location, mut facts: Facts) -> Outcome {
        let response = loop {
            match (interruption::respond(&facts), &facts.workloads.denied) {
                (Ok(response), _) => break response,
                (Err(_), Some(denied)) => return Err(denied.clone().into()),
                (Err(read), None) => location.fetch(Need::Workloads(read), &self.management.stores, &mut facts).await?,
            }
        };
        let wait = response.recheck_at.map(|time| self.settings.clock.until(time));
        let cluster = &facts.group.spec.cluster;
        let next_try = |call: &Call| self.not_before.lock().get(&(cluster.clone(), call.clone())).copied();
        let (due, resting): (Vec<_>, Vec<_>) =
            response.calls.iter().partition(|call| next_try(call).is_none_or(|time| time <= Instant::now()));
        if !due.is_empty() {
            location.check_lease()?;
        }

        // Neither waits for the other: the successors are to start at the notice, and the pods to leave.
        let calls = join_all(due.iter().map(|call| self.make(location, &facts, call)));
        let calls = timeout(if wait.is_some() { PATIENCE } else { Duration::MAX }, calls);
        if let (Err(ReconcileError::Failed(report)), _) = tokio::join!(self.drain(location, &facts, &response), calls) {
            // No back-off follows, since the deadline does not move.
            self.management.announce(&*facts.group, EventType::Warning, report.reason, &report.message).await;
        }
        let rests = resting.into_iter().filter_map(next_try).map(|time| time - Instant::now());
        Ok(if due.is_empty() { wait.into_iter().chain(rests).min() } else { Some(Duration::ZERO) })
    }

    /// What fails holds up nothing else.
    async fn drain(&self, location: &Location, facts: &Facts, response: &Response) -> Result<(), ReconcileError> {
        let Some(api) = location.api() else { return Ok(()) };
        let patched = act::patch_nodes(Some(api), facts, &response.node_patches).await?;
        for interrupted in response.interrupted.iter().filter(|it| patched.nodes.contains(&it.node)) {
            let cause = if interrupted.is_spot { "Spot" } else { "AutoScaling" };
            metrics::INTERRUPTIONS.with_label_values(&[facts.group.spec.cluster.as_str(), cause]).inc();
            let message = &interrupted.message;
            self.management.announce(&*facts.group, EventType::Normal, Reason::NodeInterrupted, message).await;
        }
        let shares = response.evictions.chunks(response.evictions.len().div_ceil(EVICTIONS_AT_ONCE).max(1));
        let outcomes = join_all(shares.map(async |pods| {
            let mut outcome = Ok(());
            for pod in pods {
                outcome = outcome.and(stop(api, pod, response).await);
            }
            outcome
        }));
        outcomes.await.into_iter().collect::<Result<(), _>>()?;
        patched.refusal.map_or(Ok(()), |refusal| Err(refusal.into()))
    }

    async fn make(&self, location: &Location, facts: &Facts, call: &Call) {
        let (poller, id) = (&location.eks.poller, &location.id);
        let known = call.scaling_group().and_then(|name| facts.hooks.as_ref()?.get(name));
        let mut hooks = known.cloned().unwrap_or_default();
        let outcome = send(&poller.account, call, &mut hooks, &self.settings).await;
        let is_about_instance = matches!(call, Call::Replace { .. } | Call::Heartbeat { .. } | Call::Release { .. });
        let is_refused = |error: &&aws::Error| matches!(error.kind, ErrorKind::Denied | ErrorKind::Refused);
        let refusal = outcome.as_ref().err().filter(is_refused);
        let rest = match (&outcome, refusal) {
            (Err(_), None) => AFTER_FAILURE,
            // For the others, the record of the hooks says when they are due.
            _ if !is_about_instance => Duration::ZERO,
            (Ok(()), _) => AFTER_SUCCESS,
            (Err(_), Some(_)) => AFTER_REFUSAL,
        };
        if let Err(error) = &outcome {
            tracing::warn!(%error, "cannot {call}");
        }
        if let Some(aws::Error { action, kind, message, .. }) = refusal {
            hooks.refusal = Some(Refusal { action, message: (*kind == ErrorKind::Refused).then(|| message.clone()) });
            hooks.read_at = self.settings.clock.now();
        }
        let mut not_before = self.not_before.lock();
        not_before.retain(|_, time| Instant::now() < *time);
        not_before.insert((facts.group.spec.cluster.clone(), call.clone()), Instant::now() + rest);
        if is_about_instance {
            poller.hurry();
        }
        if let Some(name) = call.scaling_group().filter(|_| *known.unwrap_or(&Hooks::default()) != hooks) {
            poller.inventory.note_hooks(id, name, hooks);
            self.management.stores.groups.wake(&id.namespace, &id.name);
        }
    }
}

/// Evicts the pod, or deletes it if that is refused and its time is up.
async fn stop(api: &ClusterClient, pod: &Pod, response: &Response) -> Result<(), ReconcileError> {
    let refusal = act::evict_one(api, pod, &response.cause).await?;
    if refusal.is_some() && response.overdue.contains(pod) {
        pods::delete(&api.client, pod).await.map_err(|error| api.error(&error))?;
        tracing::info!(%pod, "deleted");
        let message = format!("Drover deleted this pod, which could not be evicted in time: {}", response.cause);
        events::on_pod(&api.client, pod, "Deleted", &message).await;
    }
    Ok(())
}

/// Keeps `hooks` up with what it does.
async fn send(aws: &aws::Account, call: &Call, hooks: &mut Hooks, settings: &Settings) -> aws::Result<()> {
    if !matches!(call, Call::ReadHooks { .. }) {
        tracing::info!(action = %call, "changing AWS");
    }
    match call {
        Call::ReadHooks { scaling_group } => {
            let terminating = aws.describe_hooks(scaling_group).await?.into_iter().filter(|it| it.is_for_termination);
            let names = terminating.map(|hook| hook.name).collect();
            *hooks = Hooks { names, read_at: settings.clock.now(), refusal: None };
        }
        Call::Replace { instance_id } => aws.terminate_instance(instance_id, false).await?,
        Call::Heartbeat { scaling_group, instance_id } => aws.record_heartbeat(scaling_group, instance_id).await?,
        Call::Release { scaling_group, hook, instance_id } => {
            aws.complete_hook(scaling_group, hook, instance_id).await?;
            hooks.refusal = None;
        }
        Call::AddHook { scaling_group } => {
            aws.add_hook(scaling_group).await?;
            hooks.names.push(Hook::OF_DROVER.into());
        }
        Call::RemoveHook { scaling_group } => {
            aws.delete_hook(scaling_group).await?;
            hooks.names.retain(|name| name != Hook::OF_DROVER);
        }
    }
    Ok(())
}
