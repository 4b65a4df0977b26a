//! Stopping each of the operator's writes, to AWS and to Kubernetes, until a test has said what becomes of it.

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

/// To be dropped once an allowed write has taken effect.
type Receipt = oneshot::Sender<()>;

/// A write that has arrived and has had no effect yet. Dropping it refuses it, as if it had never been sent.
pub struct PendingWrite {
    /// Such as `CreateStack`, `UPDATE nodegroups/status` or `CREATE configmaps aws-auth`.
    pub what: String,
    verdict: oneshot::Sender<Receipt>,
}

impl PendingWrite {
    /// Lets the write through at once. The future ends when it has taken effect, and need not be awaited.
    pub fn allow(self) -> impl Future<Output = ()> {
        let (receipt, done) = oneshot::channel();
        _ = self.verdict.send(receipt);
        async { _ = done.await }
    }
}

#[derive(Default)]
pub struct Interception {
    test: Mutex<Option<mpsc::UnboundedSender<PendingWrite>>>,
}

impl Interception {
    /// Sends the writes to this test from now on, and says whether it is the first.
    pub fn connect(&self, test: mpsc::UnboundedSender<PendingWrite>) -> bool {
        self.test.lock().replace(test).is_none()
    }

    /// `None` if the test has refused the write.
    pub async fn ask(&self, what: String) -> Option<Receipt> {
        let (verdict, answer) = oneshot::channel();
        let is_asked = self.test.lock().as_ref().is_some_and(|test| test.send(PendingWrite { what, verdict }).is_ok());
        if is_asked { answer.await.ok() } else { Some(oneshot::channel().0) }
    }
}
