//! One principal's calls. There is never more than one under way, and no look gives an answer older than the last write.

use std::sync::Arc;
use std::time::Duration;

use drover_core::access::entries::{AccessEntry, Entries, EntryObservation, EntryWrite, Expectation, Look};
use drover_core::access::{Key, Plan};
use drover_core::report::Report;
use drover_crds::Reason;
use tokio::sync::{RwLock, Semaphore};
use tokio::time::Instant;

use crate::access::background::{Answer, BackgroundTask};
use crate::aws::{self, ErrorKind};
use crate::backoff::Backoff;
use crate::connection::ClusterConnection;
use crate::settings::Settings;

/// After so many resyncs a person's entry is read again, in case someone has edited it: an hour, by default.
pub const RESYNCS_FOR_PEOPLE: u32 = 15;
/// Between looks for the effect of a write. A revocation may be waiting for it.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub enum Call {
    /// A look that nothing waits for.
    Check,
    Look,
    Write(Vec<EntryWrite>),
}

/// A call takes the place of one that is less urgent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Check,
    Look,
    Write,
}

/// The rate limiter serves in order of arrival, so a thousand people's looks must not all be let into its queue.
pub struct ConcurrencyLimits {
    checks: Semaphore,
    people: Semaphore,
    nodes: Semaphore,
    /// A new entry overrides aws-auth before it has its policies, so people's other calls give way to those.
    right_of_way: RwLock<()>,
}

impl Default for ConcurrencyLimits {
    fn default() -> Self {
        Self {
            checks: Semaphore::new(1),
            people: Semaphore::new(4),
            nodes: Semaphore::new(4),
            right_of_way: RwLock::default(),
        }
    }
}

impl ConcurrencyLimits {
    /// A look has its turn for as long as it keeps what this gives.
    async fn turn(&self, urgency: Urgency, is_for_nodes: bool) -> impl Send {
        let limit = match urgency {
            Urgency::Check => &self.checks,
            _ if is_for_nodes => &self.nodes,
            _ => &self.people,
        };
        (limit.acquire().await, if is_for_nodes { None } else { Some(self.right_of_way.read().await) })
    }
}

#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    pub key: &'a Key,
    pub look: &'a Look,
    pub entries: &'a Entries,
    pub limits: &'a Arc<ConcurrencyLimits>,
    pub connection: &'a ClusterConnection,
    pub settings: &'a Settings,
}

/// A look's observation, or nothing from a write.
type Outcome = Result<Option<EntryObservation>, aws::Error>;

pub struct PrincipalSync {
    task: Option<(Urgency, BackgroundTask<Outcome>)>,
    /// `None` if what is remembered is in doubt.
    looked_at: Option<Instant>,
    /// Paces the looks since the last one that called for nothing more.
    looks: Backoff,
    writes_failing_since: Option<Instant>,
    last_writes: Vec<EntryWrite>,
    /// Until then, the last writes are not sent again.
    held_until: Option<Instant>,
    /// The entry to which the writes under way were addressed.
    before_writes: Option<Box<AccessEntry>>,
    /// What the last writes should have left, and until when an answer may lack it.
    expected: Option<(Arc<Expectation>, Instant)>,
}

impl Default for PrincipalSync {
    fn default() -> Self {
        Self {
            task: None,
            looked_at: Some(Instant::now()),
            looks: Backoff::after(2),
            writes_failing_since: None,
            last_writes: Vec::new(),
            held_until: None,
            before_writes: None,
            expected: None,
        }
    }
}

impl PrincipalSync {
    /// Whether a write is under way, or may not show yet.
    pub fn is_writing(&self) -> bool {
        matches!(self.task, Some((Urgency::Write, _))) || self.expected.is_some()
    }

    pub fn is_due(&self, every: Duration) -> bool {
        self.looked_at.is_none_or(|at| at.elapsed() >= every)
    }

    pub fn start_over(&mut self) {
        self.task.take_if(|(urgency, _)| *urgency != Urgency::Write);
        (self.looked_at, self.held_until) = (None, None);
        self.looks.reset();
    }

    pub fn collect(&mut self, key: &Key, entries: &mut Entries, settings: &Settings) {
        self.expected.take_if(|(_, until)| *until <= Instant::now());
        let Some(Answer { value, is_fresh }) = self.task.as_mut().and_then(|(_, task)| task.answer()) else {
            return;
        };
        let urgency = self.task.take().map(|(urgency, _)| urgency);
        let was_writing = urgency == Some(Urgency::Write);
        if was_writing {
            let before = self.before_writes.take().map(|entry| *entry);
            let expectation = match &value {
                Ok(_) => Some(Expectation::of_success(before, &self.last_writes)),
                Err(error) if error.kind != ErrorKind::Unknown && self.last_writes.len() == 1 => None,
                Err(_) => Some(Expectation::of_failure(before)),
            };
            let until = Instant::now() + settings.read_lag;
            self.expected = expectation.map(|expectation| (expectation.into(), until)).or(self.expected.take());
            self.looked_at = None;
        }
        match value {
            Ok(Some(observation)) => {
                self.looked_at = Some(Instant::now());
                if urgency == Some(Urgency::Check) && self.writes_failing_since.is_none() {
                    self.looks.reset();
                }
                entries.absorb_observation(key.clone(), observation);
                if !is_fresh {
                    entries.fresh.remove(key);
                }
            }
            Ok(None) => self.writes_failing_since = None,
            Err(error) => {
                tracing::warn!(principal = %key, %error, "a call about an access entry failed");
                if was_writing && error.kind == ErrorKind::Unknown {
                    entries.unanswered.insert(key.clone(), settings.clock.after(settings.settle_time));
                }
                let since = was_writing.then(|| *self.writes_failing_since.get_or_insert_with(Instant::now));
                let has_lasted = since.is_some_and(|since| since.elapsed() >= settings.grace);
                // Each attempt makes an entry with no rights, which overrides aws-auth until it is taken back.
                let is_taken_back = error.action == "eks:AssociateAccessPolicy"
                    && self.last_writes.iter().any(|write| write.undo().is_some());
                if has_lasted && is_taken_back && !error.is_transient() {
                    self.held_until = Some(Instant::now() + settings.resync_interval * RESYNCS_FOR_PEOPLE);
                }
                entries.failures.insert(key.clone(), report(key, &error, has_lasted));
                return;
            }
        }
        if self.writes_failing_since.is_none() {
            entries.failures.remove(key);
        }
    }

    /// Ends the back-off, and forgets a failed write, once a fresh observation calls for nothing.
    pub fn review(&mut self, key: &Key, plan: &Plan, entries: &mut Entries) {
        if !entries.fresh.contains(key) || plan.looks.contains(key) || plan.entry_writes.contains_key(key) {
            return;
        }
        // A role's entry is to be deleted again as soon as AWS has said that nothing uses it.
        if self.writes_failing_since.is_none() || !(plan.questions.contains(key) || plan.retained.contains(key)) {
            (self.writes_failing_since, self.held_until) = (None, None);
            self.looks.reset();
            entries.failures.remove(key);
        }
    }

    pub fn start(&mut self, call: Call, dispatch: Dispatch) {
        let urgency = match call {
            Call::Check => Urgency::Check,
            Call::Look => Urgency::Look,
            Call::Write(_) => Urgency::Write,
        };
        if self.task.as_ref().is_some_and(|(under_way, _)| *under_way >= urgency) {
            return;
        }
        let task = if let Call::Write(writes) = call {
            if writes == self.last_writes && self.held_until.is_some_and(|until| Instant::now() < until) {
                return;
            }
            (self.last_writes, self.held_until) = (writes.clone(), None);
            let observation = dispatch.entries.observations.get(dispatch.key);
            self.before_writes = observation.and_then(|it| it.entry.clone()).map(Box::new);
            write(writes, dispatch)
        } else {
            look(urgency, self.looks.next_wait(dispatch.settings.first_retry), self.expected.clone(), dispatch)
        };
        self.task = Some((urgency, task));
    }
}

fn look(
    urgency: Urgency,
    delay: Duration,
    expected: Option<(Arc<Expectation>, Instant)>,
    dispatch: Dispatch,
) -> BackgroundTask<Outcome> {
    let Dispatch { key, entries, connection, .. } = dispatch;
    let (eks, limits, look) = (connection.eks.clone(), dispatch.limits.clone(), dispatch.look.clone());
    let listed = entries.spelling(key).map(String::from);
    let work = async move {
        let mut backoff = Backoff::default();
        loop {
            let began = Instant::now();
            let observation = {
                let _turn = limits.turn(urgency, look.is_for_nodes).await;
                match &listed {
                    Some(listed) if !look.is_direct => {
                        Box::pin(eks.account().inspect_entry(&eks.name, listed, true)).await?
                    }
                    _ => Box::pin(eks.account().observe_entry(&eks.name, &look.arn, listed.as_deref())).await?,
                }
            };
            match &expected {
                Some((expectation, until)) if began < *until && !expectation.is_met_by(observation.entry.as_ref()) => {
                    backoff.wait(LONGEST_PAUSE).await;
                }
                _ => return Ok(Some(observation)),
            }
        }
    };
    let is_routine = urgency == Urgency::Check && !entries.failures.contains_key(key);
    let known = if is_routine { entries.observations.get(key).cloned() } else { None };
    let is_news = move |outcome: &Outcome| !outcome.as_ref().is_ok_and(|observation| *observation == known);
    BackgroundTask::start_quietly(connection.waker.clone(), delay, work, is_news)
}

fn write(writes: Vec<EntryWrite>, dispatch: Dispatch) -> BackgroundTask<Outcome> {
    let Dispatch { key, connection, .. } = dispatch;
    let (eks, limits, holding) = (connection.eks.clone(), dispatch.limits.clone(), connection.holding.clone());
    let (principal, needs_way) = (key.clone(), writes.len() > 1 && !dispatch.look.is_for_nodes);
    let work = async move {
        let _way = if needs_way { Some(limits.right_of_way.write().await) } else { None };
        holding.check().map_err(|doubt| aws::Error::new("writing an access entry", ErrorKind::Unknown, doubt))?;
        Box::pin(eks.account().write_entry(&eks.name, &writes)).await?;
        tracing::info!(%principal, "wrote an access entry");
        Ok(None)
    };
    BackgroundTask::start(connection.waker.clone(), Duration::ZERO, work)
}

/// EKS refuses a role that was made moments ago, so a refusal needs a person only once it has lasted.
fn report(principal: &Key, error: &aws::Error, has_lasted: bool) -> Report {
    if error.kind != ErrorKind::Refused || !has_lasted {
        return error.report();
    }
    let message = format!("EKS refuses the access entry of {principal} ({error}); correct what that names");
    Report::stalled(Reason::AccessEntryRefused, message)
}
