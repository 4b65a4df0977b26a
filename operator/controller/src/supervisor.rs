//! Background tasks whose end must not go unnoticed. Without one of them the operator would act on a cache that no
//! longer follows, so it exits, and Kubernetes starts it afresh.

use std::sync::Arc;

use anyhow::anyhow;
use tokio::sync::SetOnce;
use tokio_util::task::AbortOnDropHandle;

/// Dropping it stops the task, which is no failure.
pub type Task = AbortOnDropHandle<()>;

#[derive(Clone, Default)]
pub struct Supervisor {
    /// The name of the first task to fail.
    failure: Arc<SetOnce<String>>,
}

impl Supervisor {
    /// For a task that runs until it is dropped.
    pub fn spawn(&self, name: impl Into<String>, work: impl Future<Output = ()> + Send + 'static) -> Task {
        self.supervise(name.into(), tokio::spawn(work), false)
    }

    /// For a task that may finish, but must not panic.
    pub fn spawn_finite(&self, name: impl Into<String>, work: impl Future<Output = ()> + Send + 'static) -> Task {
        self.supervise(name.into(), tokio::spawn(work), true)
    }

    /// Waits for a task to fail.
    pub async fn failure(&self) -> anyhow::Error {
        let name = self.failure.wait().await;
        anyhow!("{name} has stopped; exiting, so that Drover is started afresh")
    }

    fn supervise(&self, name: String, task: tokio::task::JoinHandle<()>, may_finish: bool) -> Task {
        let (task, failure) = (AbortOnDropHandle::new(task), self.failure.clone());
        AbortOnDropHandle::new(tokio::spawn(async move {
            if task.await.is_err() || !may_finish {
                _ = failure.set(name);
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_task_fails_by_ending_and_not_by_being_dropped() {
        let supervisor = Supervisor::default();
        let (held, released) = oneshot::channel::<()>();
        drop(supervisor.spawn("the dropped task", async move {
            let _held = held;
            std::future::pending::<()>().await;
        }));
        released.await.unwrap_err();
        supervisor.spawn_finite("the finite task", async {}).await.unwrap();
        let _task = supervisor.spawn("the poller", async {});
        assert!(supervisor.failure().await.to_string().starts_with("the poller has stopped"));
    }

    #[tokio::test]
    async fn a_finite_task_fails_by_panicking() {
        let supervisor = Supervisor::default();
        let _task = supervisor.spawn_finite("the audit", async { panic!("a bug") });
        assert!(supervisor.failure().await.to_string().starts_with("the audit has stopped"));
    }
}
