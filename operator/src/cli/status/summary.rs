//! What is shown of a group. It is also the JSON output, so scripts rely on its fields.

use drover_core::stack::build_date;
use drover_crds::condition::{AVAILABLE, READY, RECONCILING, STALLED};
use drover_crds::{Finding, GroupType, NodeGroup, NodeGroupStatus, RevisionStatus, RolloutStatus, keys};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub namespace: String,
    pub name: String,
    pub cluster: String,
    #[serde(rename = "type")]
    pub type_: GroupType,
    pub state: State,
    pub reason: Option<String>,
    pub message: String,
    /// As the operator last saw it, even before the latest edit: an edit does not end an outage.
    pub available: Option<Availability>,
    pub paused: bool,
    pub size: u32,
    pub ready_nodes: u32,
    pub available_release: Option<String>,
    /// Of the oldest nodes' release: since AWS built it or, where its name has no date, since it has served here.
    pub release_age_days: Option<i64>,
    /// Since when AWS has had a newer release.
    pub outdated_since: Option<Timestamp>,
    /// Why `Latest` does not take it.
    pub release_waits: Option<String>,
    pub rollout: Option<RolloutStatus>,
    pub revisions: Vec<RevisionStatus>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum State {
    /// The conditions are from before the latest edit or request.
    Pending,
    Reconciling,
    Ready,
    Stalled,
    Suspended,
    Deleting,
    /// Seen only by a watch.
    Deleted,
}

/// The condition `Available`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Availability {
    /// `True`, `False` or `Unknown`.
    pub status: String,
    pub reason: String,
    pub message: String,
    pub since: Timestamp,
}

impl Availability {
    fn of(condition: &Condition) -> Self {
        let Condition { status, reason, message, last_transition_time, .. } = condition.clone();
        Self { status, reason, message, since: last_transition_time.0 }
    }

    pub fn is_false(&self) -> bool {
        self.status == "False"
    }
}

impl Summary {
    pub fn of(group: &NodeGroup) -> Self {
        let status = group.status.clone().unwrap_or_default();
        let (progress, generation) = (&status.progress, group.metadata.generation);
        let request = group.annotations().get(keys::RECONCILE_NOW);
        let is_current = Some(progress.observed_generation) == generation
            && (request.is_none() || request == progress.last_handled_reconcile_at.as_ref());
        let ready = progress.condition(READY).filter(|_| is_current);
        let state = match ready {
            None => State::Pending,
            _ if progress.holds(STALLED, generation) => State::Stalled,
            _ if group.metadata.deletion_timestamp.is_some() => State::Deleting,
            _ if progress.holds(READY, generation) => State::Ready,
            _ if progress.holds(RECONCILING, generation) => State::Reconciling,
            _ => State::Suspended,
        };
        let unseen = "waiting for the operator to see the latest change; if this lasts, check that it runs";
        Self {
            namespace: group.namespace().unwrap_or_default(),
            name: group.name_any(),
            cluster: group.spec.cluster.clone(),
            type_: group.spec.type_,
            state,
            reason: ready.map(|ready| ready.reason.clone()),
            message: ready.map_or(unseen, |ready| &ready.message).into(),
            available: progress.condition(AVAILABLE).map(Availability::of),
            paused: group.annotations().contains_key(keys::ROLLOUT_PAUSED) || group.spec.is_paused(),
            size: status.size,
            ready_nodes: status.ready_nodes,
            release_age_days: released_at(&status)
                .map(|time| Timestamp::now().duration_since(time).as_hours().max(0) / 24),
            outdated_since: status.releases.outdated_since().map(|time| time.0),
            release_waits: status.releases.waiting,
            available_release: status.available_release,
            rollout: status.rollout,
            revisions: status.revisions,
            findings: status.progress.findings,
        }
    }

    pub fn deleted(&self) -> Self {
        let message = "the resource is gone".into();
        Self { state: State::Deleted, reason: None, message, available: None, ..self.clone() }
    }

    /// Why the group lacks usable nodes, if it does.
    pub fn outage(&self) -> Option<&Availability> {
        self.available.as_ref().filter(|available| available.is_false())
    }

    pub fn id(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

fn released_at(status: &NodeGroupStatus) -> Option<Timestamp> {
    let served = status.releases.served.iter().find(|period| period.until.is_none())?;
    let built = build_date(&served.release).and_then(|date| TimeZone::UTC.to_timestamp(date.into()).ok());
    Some(built.unwrap_or(served.since.0))
}
