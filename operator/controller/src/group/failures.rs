//! Trouble that is worth reporting only once it has lasted.

use std::collections::BTreeMap;
use std::time::Duration;

use drover_core::group::Action;
use drover_crds::NodeGroup;
use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::time::Instant;

#[derive(Default)]
struct Failures {
    failing_since: Option<Instant>,
    repeated: Option<Repeated>,
    /// The last change sent to AWS, and how many times in a row.
    sent: Option<(Action, u32)>,
}

/// The last error, with when it first came and when it last did.
struct Repeated {
    message: String,
    since: Instant,
    last: Instant,
}

/// By UID. A group that is well has no entry.
#[derive(Default)]
pub struct FailureTracker(Mutex<BTreeMap<Option<String>, Failures>>);

impl FailureTracker {
    /// Notes a failed reconcile, and returns how long they have been failing.
    pub fn note_failure(&self, group: &NodeGroup) -> Duration {
        self.0.lock().entry(group.uid()).or_default().failing_since.get_or_insert_with(Instant::now).elapsed()
    }

    /// Notes an error, and returns how long this very one has kept coming, with no pause as long as `gap`.
    pub fn note_error(&self, group: &NodeGroup, message: &str, gap: Duration) -> Duration {
        let (mut all, now) = (self.0.lock(), Instant::now());
        let repeated = &mut all.entry(group.uid()).or_default().repeated;
        let earlier = repeated.take().filter(|it| it.message == message && now - it.last < gap);
        let since = earlier.map_or(now, |earlier| earlier.since);
        *repeated = Some(Repeated { message: message.into(), since, last: now });
        now - since
    }

    /// Notes a change that AWS accepted, and returns how many times in a row it has been needed.
    pub fn note_sent(&self, group: &NodeGroup, action: &Action) -> u32 {
        let mut all = self.0.lock();
        let sent = &mut all.entry(group.uid()).or_default().sent;
        let earlier = sent.take().filter(|(last, _)| last == action).map_or(0, |(_, times)| times);
        sent.insert((action.clone(), earlier + 1)).1
    }

    pub fn clear(&self, group: &NodeGroup) {
        self.0.lock().remove(&group.uid());
    }
}
