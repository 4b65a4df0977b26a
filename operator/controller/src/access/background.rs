//! Work that runs beside the passes, so that a slow answer from AWS never delays a repair of aws-auth.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;
use tracing::Instrument;

use crate::connection::Waker;
use crate::supervisor::Task;

/// An older answer is no ground for changing a grant.
const GOOD_FOR: Duration = Duration::from_secs(10);

/// Dropping it ends the work.
pub struct BackgroundTask<T> {
    outcome: oneshot::Receiver<(T, Instant)>,
    _task: Task,
}

pub struct Answer<T> {
    pub value: T,
    pub is_fresh: bool,
}

impl<T: Send + 'static> BackgroundTask<T> {
    /// Begins after the delay, and asks for a pass when it is done.
    pub fn start(waker: Waker, delay: Duration, work: impl Future<Output = T> + Send + 'static) -> Self {
        Self::start_quietly(waker, delay, work, |_| true)
    }

    /// Asks for a pass only if the outcome `is_news`.
    pub fn start_quietly(
        waker: Waker,
        delay: Duration,
        work: impl Future<Output = T> + Send + 'static,
        is_news: impl FnOnce(&T) -> bool + Send + 'static,
    ) -> Self {
        let (tell, outcome) = oneshot::channel();
        let supervisor = waker.supervisor.clone();
        let task = async move {
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            let value = work.await;
            let is_news = is_news(&value);
            if tell.send((value, Instant::now())).is_ok() && is_news {
                waker.wake();
            }
        };
        Self { outcome, _task: supervisor.spawn_finite("a task of the access pass", task.in_current_span()) }
    }

    /// The outcome, once.
    pub fn answer(&mut self) -> Option<Answer<T>> {
        let (value, at) = self.outcome.try_recv().ok()?;
        Some(Answer { value, is_fresh: at.elapsed() < GOOD_FOR })
    }
}
