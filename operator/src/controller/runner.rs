//! What surrounds every reconcile: scheduling, back-off, metrics and a span for the logs.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use kube::ResourceExt;
use kube::runtime::controller::{Action, Config, Controller};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::context::Context;
use super::fault::Fault;
use super::resource::{Kind, nudge};
use super::stores::Watched;
use crate::backoff::Backoff;
use crate::metrics;

/// When to reconcile again if nothing wakes it sooner.
pub type Outcome = Result<Option<Duration>, Fault>;

/// An object whose last reconcile failed.
struct Failing {
    backoff: Backoff,
    not_before: Instant,
    /// A new generation or a nudge ends the wait; the status write that reported the failure must not.
    version: (Option<i64>, Option<String>),
}

pub async fn run<K, F>(
    context: &Arc<Context>,
    watched: &Watched<K>,
    shutdown: &CancellationToken,
    reconcile: fn(Arc<K>, Arc<Context>) -> F,
) where
    K: Kind,
    F: Future<Output = Outcome> + Send + 'static,
{
    let name = K::kind(&()).to_lowercase();
    metrics::RECONCILE_ERRORS.with_label_values(&[&name]).reset();
    let failing = Arc::new(Mutex::new(HashMap::<Option<String>, Failing>::new()));
    let reconcile = |object: Arc<K>, context: Arc<Context>| {
        let (name, failing) = (name.clone(), failing.clone());
        // Not `name`, which in a JSON log is the span's own.
        let (namespace, resource) = (object.namespace(), object.name_any());
        let span = tracing::info_span!("reconcile", kind = %K::kind(&()), namespace, resource);
        async move {
            let (uid, version) = (object.uid(), (object.meta().generation, nudge(&*object).cloned()));
            let not_before =
                failing.lock().get(&uid).filter(|last| last.version == version).map(|last| last.not_before);
            if let Some(wait) = not_before.and_then(|time| time.checked_duration_since(Instant::now())) {
                return Ok::<_, Infallible>(Action::requeue(wait));
            }
            let settings = &context.settings;
            let longest_wait = if K::HOLDS_OFF_AFTER_FAILURE { settings.first_retry } else { settings.grace };
            let outcome = measured(&name, reconcile(object, context)).await;
            let mut failing = failing.lock();
            failing.retain(|_, last| last.not_before.elapsed() < longest_wait * 10);
            Ok(match outcome {
                Ok(wait) => {
                    failing.remove(&uid);
                    wait.map_or_else(Action::await_change, Action::requeue)
                }
                Err(fault) => {
                    let mut backoff = failing.get(&uid).map_or(Backoff::up_to(longest_wait), |last| last.backoff);
                    let (wait, mut not_before) = (backoff.next_wait(), Instant::now());
                    // After a stale read, the version that was missed is welcome at once.
                    if let Fault::Failed(report) = fault {
                        tracing::warn!(reason = %report.reason, error = report.message, "the reconcile failed");
                        not_before += if K::HOLDS_OFF_AFTER_FAILURE { wait } else { Duration::ZERO };
                    }
                    failing.insert(uid, Failing { backoff, not_before, version });
                    Action::requeue(wait)
                }
            })
        }
        .instrument(span)
    };
    Controller::for_stream(stream::pending(), watched.store.clone())
        .with_config(Config::default().concurrency(K::CONCURRENCY))
        .reconcile_on(watched.open_queue())
        .graceful_shutdown_on(shutdown.clone().cancelled_owned())
        .run(reconcile, |_, never, _| match *never {}, context.clone())
        // The only errors are wake-ups for objects that have gone.
        .for_each(async |_| {})
        .await;
}

async fn measured(controller: &str, reconcile: impl Future<Output = Outcome>) -> Outcome {
    let workers = metrics::ACTIVE_WORKERS.with_label_values(&[controller]);
    let timer = metrics::RECONCILE_SECONDS.with_label_values(&[controller]).start_timer();
    workers.inc();
    let outcome = reconcile.await;
    workers.dec();
    timer.observe_duration();
    let result = match outcome {
        Ok(None) => "success",
        Ok(Some(_)) => "requeue_after",
        Err(Fault::Stale) => "requeue",
        Err(Fault::Failed(_)) => {
            metrics::RECONCILE_ERRORS.with_label_values(&[controller]).inc();
            "error"
        }
    };
    metrics::RECONCILES.with_label_values(&[controller, result]).inc();
    outcome
}
