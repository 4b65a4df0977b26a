//! Drover's only writes to its own resources: finalizer, status and events. Never the spec.

use std::sync::Arc;

use drover_core::report::{Report, State};
use drover_core::unreadable;
use drover_crds::condition::READY;
use drover_crds::{Progress, Reason, Severity, keys};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::Patch;
use kube::runtime::events::EventType;
use kube::{Api, ResourceExt};
use serde_json::json;

use super::kind::{Kind, nudge};
use super::writer::Management;
use crate::error::ReconcileError;
use crate::kubernetes::{self, patch_params};

/// An object under reconciliation. Each write is conditional on the version last seen, so none rests on a stale read.
pub struct Subject<'a, K: Kind> {
    pub management: &'a Management,
    pub object: Arc<K>,
}

impl<'a, K: Kind> Subject<'a, K> {
    pub fn new(management: &'a Management, object: Arc<K>) -> Self {
        Self { management, object }
    }

    pub fn is_nudged(&self) -> bool {
        let handled = K::progress(&mut self.object.status()).last_handled_reconcile_at.take();
        nudge(&*self.object).is_some_and(|nudge| Some(nudge) != handled.as_ref())
    }

    pub fn is_ready(&self) -> bool {
        K::progress(&mut self.object.status()).holds(READY, self.object.meta().generation)
    }

    /// Fails unless the cached object is the one in storage.
    pub async fn confirm_current(&self) -> Result<(), ReconcileError> {
        let stored =
            kubernetes::get_metadata_opt(&self.api(), &self.object.name_any()).await?.ok_or(ReconcileError::Stale)?;
        if stored.resource_version == self.object.resource_version() { Ok(()) } else { Err(ReconcileError::Stale) }
    }

    pub async fn annotate(&mut self, key: &str, value: &str) -> Result<(), ReconcileError> {
        let patch =
            json!({"metadata": {"resourceVersion": self.object.resource_version(), "annotations": {key: value}}});
        let (api, name) = (self.api(), self.object.name_any());
        self.object = Arc::new(kubernetes::patch(&api, &name, &patch_params(), &Patch::Merge(patch)).await?);
        Ok(())
    }

    pub async fn set_finalizer(&mut self, is_wanted: bool) -> Result<(), ReconcileError> {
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
    pub async fn store(&mut self, status: &K::Status) -> Result<(), ReconcileError> {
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
    async fn store_conditions(&mut self, mut status: K::Status) -> Result<(), ReconcileError> {
        let Progress { observed_generation, conditions, last_handled_reconcile_at, .. } = K::progress(&mut status);
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": self.object.resource_version()},
            "status": {
                "observedGeneration": observed_generation,
                "conditions": conditions,
                "lastHandledReconcileAt": last_handled_reconcile_at,
            },
        }));
        let _turn = self.management.oversized_write.lock().await;
        self.object = Arc::new(kubernetes::patch_status(&self.api(), &self.object.name_any(), &patch).await?);
        Ok(())
    }

    /// Stores the status with the report as its conditions, and announces what is new in it.
    pub async fn report_with(&mut self, mut status: K::Status, report: &Report) -> Result<(), ReconcileError> {
        let old = K::progress(&mut self.object.status()).clone();
        let new = K::progress(&mut status);
        report.write_to(new, self.object.meta().generation.unwrap_or_default(), self.management.clock.now());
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
            self.management.announce(&*self.object, type_, report.reason, &report.message).await;
        }
        for message in findings {
            self.management.announce(&*self.object, EventType::Warning, Reason::Finding, &message).await;
        }
        Ok(())
    }

    pub async fn report(&mut self, report: &Report) -> Result<(), ReconcileError> {
        self.report_with(self.object.status(), report).await
    }

    /// For when Drover could not look at what the resource stands for.
    pub async fn report_blind(&mut self, report: &Report) -> Result<(), ReconcileError> {
        let (mut status, generation) = (self.object.status(), self.object.meta().generation.unwrap_or_default());
        report.cast_doubt_on_availability(K::progress(&mut status), generation, self.management.clock.now());
        self.report_with(status, report).await
    }

    fn api(&self) -> Api<K> {
        self.object.api(&self.management.client)
    }
}
