use std::sync::Arc;

use drover_core::report::clip;
use drover_crds::Reason;
use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder, Reporter};

use super::kind::Kind;
use super::stores::Stores;
use crate::clock::Clock;
use crate::kubernetes::{self, describe};
use crate::lease_guard::LeaseGuard;
use crate::settings::Settings;

/// The management cluster, as the leader has it.
pub struct Management {
    /// Writable only while this replica leads.
    pub client: Client,
    pub stores: Arc<Stores>,
    pub(super) clock: Clock,
    /// Held to write to an unreadable resource, since the answer is the whole of it.
    pub(super) oversized_write: tokio::sync::Mutex<()>,
    reporter: Reporter,
    /// Folds a repeated event into one. It remembers each for six minutes, so only warnings go through it.
    warnings: Recorder,
}

impl Management {
    pub fn new(client: Client, stores: Arc<Stores>, leading: LeaseGuard, settings: &Settings) -> Self {
        // The guard comes after the queue, so that it is checked when a write is sent.
        let client = kubernetes::queued(kubernetes::guarded(client, leading));
        let reporter = Reporter { controller: "drover".into(), instance: Some(settings.identity.clone()) };
        let warnings = Recorder::new(client.clone(), reporter.clone());
        Self {
            client,
            stores,
            clock: settings.clock,
            oversized_write: tokio::sync::Mutex::default(),
            reporter,
            warnings,
        }
    }

    /// Logs it and publishes an event. A lost event fails nothing.
    pub async fn announce<K: Kind>(&self, object: &K, type_: EventType, reason: Reason, message: &str) {
        if type_ == EventType::Warning {
            tracing::warn!(%reason, "{message}");
        } else {
            tracing::info!(%reason, "{message}");
        }
        self.publish(object, type_, reason, message).await;
    }

    pub async fn publish<K: Kind>(&self, object: &K, type_: EventType, reason: Reason, message: &str) {
        let note = clip(message);
        // The recorder folds events that differ only in their note into one, so the note has to show in the action.
        let action = format!("Reconcile-{}", drover_core::text::short_hash(&note));
        let event = Event { type_, reason: reason.to_string(), note: Some(note), action, secondary: None };
        let recorder = match type_ {
            EventType::Warning => self.warnings.clone(),
            EventType::Normal => Recorder::new(self.client.clone(), self.reporter.clone()),
        };
        if let Err(error) = recorder.publish(&event, &object.object_ref(&())).await {
            tracing::debug!(error = describe(&error), "cannot publish the event");
        }
    }
}
