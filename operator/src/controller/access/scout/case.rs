//! One principal's calls. There is never more than one under way, so a look shows the effect of every write before it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use drover_core::access::entries::{Entries, EntryWrite, Look, Sighting};
use drover_core::access::{Key, Plan};
use drover_core::report::Report;
use drover_crds::Reason;
use jiff::Timestamp;
use tokio::sync::{RwLock, Semaphore};

use super::SWEEPS_FOR_PEOPLE;
use crate::aws::{self, ErrorKind};
use crate::controller::Settings;
use crate::controller::access::errand::{Answer, Errand, wait_after};
use crate::controller::cluster::Session;

pub enum Task {
    /// A look that nothing waits for.
    Check,
    Look,
    Write(Vec<EntryWrite>),
}

/// A task takes the place of one that is less urgent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Check,
    Look,
    Write,
}

/// The rate limiter serves in order of arrival, so a thousand people's looks must not all be let into its queue.
pub struct Lanes {
    checks: Semaphore,
    people: Semaphore,
    nodes: Semaphore,
    /// A new entry overrides aws-auth before it has its policies, so people's other calls give way to those.
    right_of_way: RwLock<()>,
}

impl Default for Lanes {
    fn default() -> Self {
        Self {
            checks: Semaphore::new(1),
            people: Semaphore::new(4),
            nodes: Semaphore::new(4),
            right_of_way: RwLock::default(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    pub key: &'a Key,
    pub look: &'a Look,
    pub entries: &'a Entries,
    pub lanes: &'a Arc<Lanes>,
    pub session: &'a Session,
    pub settings: &'a Settings,
}

/// A look's sighting, or nothing from a write.
type Outcome = Result<Option<Sighting>, aws::Error>;

pub struct Case {
    errand: Option<(Urgency, Errand<Outcome>)>,
    /// `None` if what is remembered is in doubt.
    looked_at: Option<Instant>,
    /// Looks since the last one that called for nothing more.
    looks: u32,
    writes_failing_since: Option<Instant>,
    last_writes: Vec<EntryWrite>,
    /// Until then, the last writes are not sent again.
    held_until: Option<Instant>,
}

impl Default for Case {
    fn default() -> Self {
        Self {
            errand: None,
            looked_at: Some(Instant::now()),
            looks: 0,
            writes_failing_since: None,
            last_writes: Vec::new(),
            held_until: None,
        }
    }
}

impl Case {
    pub fn is_writing(&self) -> bool {
        matches!(self.errand, Some((Urgency::Write, _)))
    }

    pub fn is_due(&self, every: Duration) -> bool {
        self.looked_at.is_none_or(|at| at.elapsed() >= every)
    }

    pub fn start_over(&mut self) {
        self.errand.take_if(|(urgency, _)| *urgency != Urgency::Write);
        (self.looked_at, self.looks, self.held_until) = (None, 0, None);
    }

    pub fn collect(&mut self, key: &Key, entries: &mut Entries, settings: &Settings) {
        let Some(Answer { value, is_fresh }) = self.errand.as_mut().and_then(|(_, errand)| errand.answer()) else {
            return;
        };
        let urgency = self.errand.take().map(|(urgency, _)| urgency);
        let was_writing = urgency == Some(Urgency::Write);
        if was_writing {
            self.looked_at = None;
        }
        match value {
            Ok(Some(sighting)) => {
                self.looked_at = Some(Instant::now());
                if urgency == Some(Urgency::Check) && self.writes_failing_since.is_none() {
                    self.looks = 0;
                }
                entries.absorb_sighting(key.clone(), sighting);
                if !is_fresh {
                    entries.fresh.remove(key);
                }
            }
            Ok(None) => self.writes_failing_since = None,
            Err(error) => {
                tracing::warn!(principal = %key, %error, "a call about an access entry failed");
                if was_writing && error.kind == ErrorKind::Unknown {
                    entries.unanswered.insert(key.clone(), landed_by(settings));
                }
                let since = was_writing.then(|| *self.writes_failing_since.get_or_insert_with(Instant::now));
                let has_lasted = since.is_some_and(|since| since.elapsed() >= settings.grace);
                // Each attempt makes an entry with no rights, which overrides aws-auth until it is taken back.
                let is_taken_back = error.action == "eks:AssociateAccessPolicy"
                    && self.last_writes.iter().any(|write| write.undo().is_some());
                if has_lasted && is_taken_back && !error.is_transient() {
                    self.held_until = Some(Instant::now() + settings.sweep_interval * SWEEPS_FOR_PEOPLE);
                }
                entries.failures.insert(key.clone(), report(key, &error, has_lasted));
                return;
            }
        }
        if self.writes_failing_since.is_none() {
            entries.failures.remove(key);
        }
    }

    /// Ends the back-off, and forgets a failed write, once a fresh sighting calls for nothing.
    pub fn review(&mut self, key: &Key, plan: &Plan, entries: &mut Entries) {
        if !entries.fresh.contains(key) || plan.looks.contains(key) || plan.entry_writes.contains_key(key) {
            return;
        }
        // A role's entry is to be deleted again as soon as AWS has said that nothing uses it.
        if self.writes_failing_since.is_none() || !(plan.questions.contains(key) || plan.retained.contains(key)) {
            (self.looks, self.writes_failing_since, self.held_until) = (0, None, None);
            entries.failures.remove(key);
        }
    }

    pub fn start(&mut self, task: Task, dispatch: Dispatch) {
        let urgency = match task {
            Task::Check => Urgency::Check,
            Task::Look => Urgency::Look,
            Task::Write(_) => Urgency::Write,
        };
        if self.errand.as_ref().is_some_and(|(under_way, _)| *under_way >= urgency) {
            return;
        }
        let errand = if let Task::Write(writes) = task {
            if writes == self.last_writes && self.held_until.is_some_and(|until| Instant::now() < until) {
                return;
            }
            (self.last_writes, self.held_until) = (writes.clone(), None);
            write(writes, dispatch)
        } else {
            let delay = wait_after(self.looks, dispatch.settings.first_retry);
            self.looks = self.looks.saturating_add(1);
            look(urgency, delay, dispatch)
        };
        self.errand = Some((urgency, errand));
    }
}

/// When a request that is in flight now can no longer take effect.
pub fn landed_by(settings: &Settings) -> Timestamp {
    Timestamp::now().saturating_add(settings.settle_time).unwrap_or(Timestamp::MAX)
}

fn look(urgency: Urgency, delay: Duration, dispatch: Dispatch) -> Errand<Outcome> {
    let Dispatch { key, entries, session, .. } = dispatch;
    let (site, lanes, look) = (session.site.clone(), dispatch.lanes.clone(), dispatch.look.clone());
    let listed = entries.spelling(key).map(String::from);
    let work = async move {
        let lane = match urgency {
            Urgency::Check => &lanes.checks,
            _ if look.is_for_nodes => &lanes.nodes,
            _ => &lanes.people,
        };
        let _turn = lane.acquire().await;
        let _way = if look.is_for_nodes { None } else { Some(lanes.right_of_way.read().await) };
        let sighting = match &listed {
            Some(listed) if !look.is_direct => Box::pin(site.account().glance(&site.name, listed, true)).await,
            _ => Box::pin(site.account().sighting(&site.name, &look.arn, listed.as_deref())).await,
        };
        sighting.map(Some)
    };
    let is_routine = urgency == Urgency::Check && !entries.failures.contains_key(key);
    let known = entries.sightings.get(key).filter(|_| is_routine).cloned();
    let is_news = move |outcome: &Outcome| !outcome.as_ref().is_ok_and(|sighting| *sighting == known);
    Errand::start_quietly(session.waker.clone(), delay, work, is_news)
}

fn write(writes: Vec<EntryWrite>, dispatch: Dispatch) -> Errand<Outcome> {
    let Dispatch { key, session, .. } = dispatch;
    let (site, lanes, holding) = (session.site.clone(), dispatch.lanes.clone(), session.holding.clone());
    let (principal, needs_way) = (key.clone(), writes.len() > 1 && !dispatch.look.is_for_nodes);
    let work = async move {
        let _way = if needs_way { Some(lanes.right_of_way.write().await) } else { None };
        holding.check().map_err(|doubt| aws::Error::new("writing an access entry", ErrorKind::Unknown, doubt))?;
        Box::pin(site.account().write_entry(&site.name, &writes)).await?;
        tracing::info!(%principal, "wrote an access entry");
        Ok(None)
    };
    Errand::start(session.waker.clone(), Duration::ZERO, work)
}

/// EKS refuses a role that was made moments ago, so a refusal needs a person only once it has lasted.
fn report(principal: &Key, error: &aws::Error, has_lasted: bool) -> Report {
    if error.kind != ErrorKind::Refused || !has_lasted {
        return error.report();
    }
    let message = format!("EKS refuses the access entry of {principal} ({error}); correct what that names");
    Report::stalled(Reason::AccessEntryRefused, message)
}
