//! What surrounds every reconcile: scheduling, back-off, metrics and a span for the logs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::cache::Cache;
use super::kind::{Kind, nudge};
use super::queue::WorkQueue;
use crate::backoff::Backoff;
use crate::error::ReconcileError;
use crate::metrics;
use crate::settings::Settings;

/// When to reconcile again if nothing wakes it sooner.
pub type Outcome = Result<Option<Duration>, ReconcileError>;

pub trait Reconciler: Send + Sync + 'static {
    type Kind: Kind;

    /// The label of its metrics.
    fn name() -> String {
        Self::Kind::kind(&()).to_lowercase()
    }

    /// How many objects are reconciled at once. By default all, so that one slow cluster or account holds up no other.
    const CONCURRENCY: usize = usize::MAX;
    /// Whether wake-ups wait for the back-off too.
    const HOLDS_OFF_AFTER_FAILURE: bool = true;

    fn reconcile(&self, object: Arc<Self::Kind>) -> impl Future<Output = Outcome> + Send;
}

/// Reconciles whatever is due until `shutdown`, and then lets the reconciles that are under way finish.
pub async fn run<R: Reconciler>(
    reconciler: Arc<R>,
    cache: &Cache<R::Kind>,
    queue: Arc<WorkQueue>,
    settings: &Settings,
    shutdown: &CancellationToken,
) {
    let runner = Arc::new(Runner {
        reconciler,
        name: R::name(),
        longest_wait: if R::HOLDS_OFF_AFTER_FAILURE { settings.first_retry } else { settings.grace },
        failing: Mutex::default(),
    });
    metrics::RECONCILE_ERRORS.with_label_values(&[&runner.name]).reset();
    let mut running = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            () = shutdown.cancelled() => break,
            Some(ended) = running.join_next() => {
                let (key, wait) = ended.unwrap_or_else(|bug| std::panic::resume_unwind(bug.into_panic()));
                if let Some(wait) = wait {
                    queue.add(Clone::clone(&key), Instant::now() + wait);
                }
                queue.finish(key);
            }
            key = queue.next(), if running.len() < R::CONCURRENCY => match cache.get(&key.0, &key.1) {
                Some(object) => {
                    let runner = runner.clone();
                    running.spawn(async move { (key, runner.reconcile(object).await) });
                }
                None => queue.finish(key),
            },
        }
    }
    running.join_all().await;
}

struct Runner<R> {
    reconciler: Arc<R>,
    /// The label of its metrics.
    name: String,
    longest_wait: Duration,
    /// By UID.
    failing: Mutex<BTreeMap<Option<String>, Failing>>,
}

/// An object whose last reconcile failed.
struct Failing {
    backoff: Backoff,
    not_before: Instant,
    /// A new generation or a nudge ends the wait; the status write that reported the failure must not.
    version: (Option<i64>, Option<String>),
}

impl<R: Reconciler> Runner<R> {
    /// Returns when to come again.
    async fn reconcile(&self, object: Arc<R::Kind>) -> Option<Duration> {
        let (uid, version) = (object.uid(), (object.meta().generation, nudge(&*object).cloned()));
        if let Some(last) = self.failing.lock().get(&uid)
            && last.version == version
            && Instant::now() < last.not_before
        {
            return Some(last.not_before - Instant::now());
        }
        // Not `name`, which in a JSON log is the span's own.
        let (namespace, resource) = (object.namespace(), object.name_any());
        let span = tracing::info_span!("reconcile", kind = %R::Kind::kind(&()), namespace, resource);
        let outcome = self.measured(object).instrument(span.clone()).await;

        let mut failing = self.failing.lock();
        failing.retain(|_, last| last.not_before.elapsed() < self.longest_wait * 10);
        let mut backoff = failing.remove(&uid).map(|last| last.backoff).unwrap_or_default();
        let error = match outcome {
            Ok(wait) => return wait,
            Err(error) => error,
        };
        let (wait, mut not_before) = (backoff.next_wait(self.longest_wait), Instant::now());
        // After a stale read, the version that was missed is welcome at once.
        if let ReconcileError::Failed(report) = error {
            tracing::warn!(parent: &span, reason = %report.reason, error = report.message, "the reconcile failed");
            if R::HOLDS_OFF_AFTER_FAILURE {
                not_before += wait;
            }
        }
        failing.insert(uid, Failing { backoff, not_before, version });
        Some(wait)
    }

    async fn measured(&self, object: Arc<R::Kind>) -> Outcome {
        let controller = self.name.as_str();
        let workers = metrics::ACTIVE_WORKERS.with_label_values(&[controller]);
        let timer = metrics::RECONCILE_SECONDS.with_label_values(&[controller]).start_timer();
        workers.inc();
        let outcome = self.reconciler.reconcile(object).await;
        workers.dec();
        timer.observe_duration();
        let result = match outcome {
            Ok(None) => "success",
            Ok(Some(_)) => "requeue_after",
            Err(ReconcileError::Stale) => "requeue",
            Err(ReconcileError::Failed(_)) => {
                metrics::RECONCILE_ERRORS.with_label_values(&[controller]).inc();
                "error"
            }
        };
        metrics::RECONCILES.with_label_values(&[controller, result]).inc();
        outcome
    }
}
