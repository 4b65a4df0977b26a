//! Drover's only writes to its own resources: finalizer, status and events. Never the spec.

use std::fmt::Debug;
use std::sync::Arc;

use drover_core::report::{Report, State, clip};
use drover_core::unreadable;
use drover_crds::condition::READY;
use drover_crds::{
    IdentityMapping, IdentityMappingStatus, NodeGroup, NodeGroupStatus, Progress, Reason, Severity, WorkloadCluster,
    WorkloadClusterStatus, keys,
};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::Patch;
use kube::runtime::events::{Event, EventType};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde_json::json;

use super::context::Context;
use super::fault::Fault;
use crate::kubernetes::{self, Decode, describe, patch_params};

/// One of Drover's three kinds.
pub trait Kind: Resource<DynamicType = ()> + Clone + Debug + Decode + Send + Sync + 'static {
    type Status: Clone + Default + PartialEq + Serialize + Send + Sync;

    /// How many are reconciled at once; 0 is all, so that one slow cluster or account holds up no other.
    const CONCURRENCY: u16 = 0;
    /// Whether wake-ups wait for the back-off too.
    const HOLDS_OFF_AFTER_FAILURE: bool = true;

    fn api(&self, client: &Client) -> Api<Self>;
    fn status(&self) -> Self::Status;
    fn progress(status: &mut Self::Status) -> &mut Progress;
}

macro_rules! status_of {
    ($status:ty) => {
        type Status = $status;

        fn status(&self) -> $status {
            self.status.clone().unwrap_or_default()
        }

        fn progress(status: &mut $status) -> &mut Progress {
            &mut status.progress
        }
    };
}

impl Kind for WorkloadCluster {
    /// A change to aws-auth is repaired at once, whatever failed before.
    const HOLDS_OFF_AFTER_FAILURE: bool = false;

    status_of!(WorkloadClusterStatus);

    fn api(&self, client: &Client) -> Api<Self> {
        Api::all(client.clone())
    }
}

impl Kind for NodeGroup {
    status_of!(NodeGroupStatus);

    fn api(&self, client: &Client) -> Api<Self> {
        Api::namespaced(client.clone(), &self.namespace().unwrap_or_default())
    }
}

impl Kind for IdentityMapping {
    /// They call nothing but the management cluster, which a thousand at once would swamp.
    const CONCURRENCY: u16 = 16;

    status_of!(IdentityMappingStatus);

    fn api(&self, client: &Client) -> Api<Self> {
        Api::namespaced(client.clone(), &self.namespace().unwrap_or_default())
    }
}

/// The reconcile-now annotation's value.
pub fn nudge<K: Kind>(object: &K) -> Option<&String> {
    object.annotations().get(keys::RECONCILE_NOW)
}

/// An object under reconciliation. Each write is conditional on the version last seen, so none rests on a stale read.
pub struct Subject<'a, K: Kind> {
    pub context: &'a Context,
    pub object: Arc<K>,
}

impl<K: Kind> Subject<'_, K> {
    pub fn is_nudged(&self) -> bool {
        let handled = K::progress(&mut self.object.status()).last_handled_reconcile_at.take();
        nudge(&*self.object).is_some_and(|nudge| Some(nudge) != handled.as_ref())
    }

    pub fn is_ready(&self) -> bool {
        K::progress(&mut self.object.status()).holds(READY, self.object.meta().generation)
    }

    /// Fails unless the cached object is the one in storage.
    pub async fn confirm_current(&self) -> Result<(), Fault> {
        let stored = kubernetes::get_metadata_opt(&self.api(), &self.object.name_any()).await?.ok_or(Fault::Stale)?;
        if stored.resource_version == self.object.resource_version() { Ok(()) } else { Err(Fault::Stale) }
    }

    pub async fn annotate(&mut self, key: &str, value: &str) -> Result<(), Fault> {
        let patch =
            json!({"metadata": {"resourceVersion": self.object.resource_version(), "annotations": {key: value}}});
        let (api, name) = (self.api(), self.object.name_any());
        self.object = Arc::new(kubernetes::patch(&api, &name, &patch_params(), &Patch::Merge(patch)).await?);
        Ok(())
    }

    pub async fn set_finalizer(&mut self, is_wanted: bool) -> Result<(), Fault> {
        let mut finalizers = self.object.finalizers().to_vec();
        if finalizers.iter().any(|finalizer| finalizer == keys::FINALIZER) == is_wanted {
            return Ok(());
        }
        finalizers.retain(|finalizer| finalizer != keys::FINALIZER);
        finalizers.extend(is_wanted.then(|| keys::FINALIZER.into()));
        let patch = json!({"metadata": {"resourceVersion": self.object.resource_version(), "finalizers": finalizers}});
        let (api, name) = (self.api(), self.object.name_any());
        self.object = Arc::new(kubernetes::patch(&api, &name, &patch_params(), &Patch::Merge(patch)).await?);
        if !is_wanted {
            tracing::info!("released");
        }
        Ok(())
    }

    /// Stores the status if it differs.
    pub async fn store(&mut self, status: &K::Status) -> Result<(), Fault> {
        if *status == self.object.status() {
            return Ok(());
        }
        if unreadable::cause(self.object.meta()).is_some() {
            return self.store_conditions(status.clone()).await;
        }
        let operations = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": self.object.resource_version()},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let patch = Patch::Json(serde_json::from_value(operations).expect("these are JSON patch operations"));
        self.object = Arc::new(kubernetes::patch_status(&self.api(), &self.object.name_any(), &patch).await?);
        Ok(())
    }

    /// Leaves the rest of the status alone, since a part of it may be what could not be read.
    async fn store_conditions(&mut self, mut status: K::Status) -> Result<(), Fault> {
        let Progress { observed_generation, conditions, last_handled_reconcile_at, .. } = K::progress(&mut status);
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": self.object.resource_version()},
            "status": {
                "observedGeneration": observed_generation,
                "conditions": conditions,
                "lastHandledReconcileAt": last_handled_reconcile_at,
            },
        }));
        let _turn = self.context.oversized_write.lock().await;
        self.object = Arc::new(kubernetes::patch_status(&self.api(), &self.object.name_any(), &patch).await?);
        Ok(())
    }

    /// Stores the status with the report as its conditions, and announces what is new in it.
    pub async fn report_with(&mut self, mut status: K::Status, report: &Report) -> Result<(), Fault> {
        let old = K::progress(&mut self.object.status()).clone();
        let new = K::progress(&mut status);
        report.write_to(new, self.object.meta().generation.unwrap_or_default(), Timestamp::now());
        new.last_handled_reconcile_at = nudge(&*self.object).cloned().or(old.last_handled_reconcile_at.clone());
        let is_news =
            |finding: &&drover_crds::Finding| finding.severity != Severity::Info && !old.findings.contains(finding);
        let findings: Vec<_> = new.findings.iter().filter(is_news).map(|finding| finding.message.clone()).collect();
        self.store(&status).await?;

        // Most messages change with mere progress, but each drift is something that someone did.
        let is_same = |ready: &Condition| {
            ready.reason == report.reason.as_str()
                && (report.reason != Reason::Drifted || ready.message == report.message)
        };
        if !old.condition(READY).is_some_and(is_same) {
            let type_ = if report.state == State::Stalled { EventType::Warning } else { EventType::Normal };
            announce(self.context, &*self.object, type_, report.reason, &report.message).await;
        }
        for message in findings {
            announce(self.context, &*self.object, EventType::Warning, Reason::Finding, &message).await;
        }
        Ok(())
    }

    pub async fn report(&mut self, report: &Report) -> Result<(), Fault> {
        self.report_with(self.object.status(), report).await
    }

    /// For when Drover could not look at what the resource stands for.
    pub async fn report_blind(&mut self, report: &Report) -> Result<(), Fault> {
        let (mut status, generation) = (self.object.status(), self.object.meta().generation.unwrap_or_default());
        report.cast_doubt_on_availability(K::progress(&mut status), generation, Timestamp::now());
        self.report_with(status, report).await
    }

    fn api(&self) -> Api<K> {
        self.object.api(&self.context.client)
    }
}

/// Logs it and publishes an event. A lost event fails nothing.
pub async fn announce<K: Kind>(context: &Context, object: &K, type_: EventType, reason: Reason, message: &str) {
    if type_ == EventType::Warning {
        tracing::warn!(%reason, "{message}");
    } else {
        tracing::info!(%reason, "{message}");
    }
    let note = clip(message);
    // The recorder folds events that differ only in their note into one, so the note has to show in the action.
    let action = format!("Reconcile-{}", drover_core::text::short_hash(&note));
    let event = Event { type_, reason: reason.to_string(), note: Some(note), action, secondary: None };
    if let Err(error) = context.recorder.publish(&event, &object.object_ref(&())).await {
        tracing::debug!(error = describe(&error), "cannot publish the event");
    }
}
