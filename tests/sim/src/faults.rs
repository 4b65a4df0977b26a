//! What befalls the operator's calls: delays, refusals, and answers that are out of date.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use drover_core::group::AutoScalingGroup;
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use crate::history::{Actor, Fate, Service, Staleness, Until};
use crate::world::Cloud;

/// Any read of AWS may show a moment up to this long ago, and so an earlier one than the read before it.
pub const LAG: SignedDuration = SignedDuration::from_secs(3);
/// Longer than the oldest answer that a history asks for.
const MEMORY: SignedDuration = SignedDuration::from_secs(256);
const MOST_STALE_ANSWERS: u32 = 25;

#[derive(Clone, Default)]
pub struct Faults {
    /// `None` makes every call quick and every answer fresh.
    pub dice: Option<Rng>,
    pub next_fate: Option<Fate>,
    /// For how many seconds the next write is on its way.
    pub next_write_takes: Option<u8>,
    pub throttled_until: BTreeMap<Service, Timestamp>,
    /// From when and until when each actor was last held.
    pub holds: BTreeMap<Actor, (Timestamp, Timestamp)>,
    pub staleness: Option<Staleness>,
    stale_answers: u32,
    /// The groups that a stale answer has covered, and that no other has been asked for by name since.
    misreported: BTreeSet<String>,
    /// What the history is waiting for, counted down.
    pub awaited: Option<Until>,
    pub calls: usize,
    /// AWS as it was from each of these times on.
    past: VecDeque<(Timestamp, Arc<Cloud>)>,
}

impl Faults {
    /// How long a request or an answer is on its way.
    pub fn delay(&mut self) -> Duration {
        let Some(dice) = &mut self.dice else { return Duration::from_millis(5) };
        Duration::from_millis(if dice.u8(..60) == 0 { dice.u64(..1500) } else { dice.u64(1..30) })
    }

    pub fn is_throttled(&self, service: Service, now: Timestamp) -> bool {
        self.throttled_until.get(&service).is_some_and(|until| now < *until)
    }

    /// For how much longer.
    pub fn hold_of(&self, actor: Actor, now: Timestamp) -> Duration {
        self.holds.get(&actor).and_then(|(_, until)| now.duration_until(*until).try_into().ok()).unwrap_or_default()
    }

    /// Counts a call, which writes if it has a service. Returns whether the history was waiting for just this one.
    pub fn count_call(&mut self, writes_to: Option<Service>) -> bool {
        self.calls += 1;
        let left = match &mut self.awaited {
            Some(Until::Turns(left)) => left,
            Some(Until::Write(service, left)) if writes_to == Some(*service) => left,
            _ => return false,
        };
        *left = left.saturating_sub(1);
        let is_reached = *left == 0;
        self.awaited.take_if(|_| is_reached).is_some()
    }

    pub fn remember(&mut self, cloud: &Cloud, now: Timestamp) {
        while self.past.get(1).is_some_and(|(since, _)| *since < now - MEMORY) {
            self.past.pop_front();
        }
        self.past.push_back((now, Arc::new(cloud.clone())));
    }

    pub fn forget(&mut self) {
        self.past.clear();
    }

    /// AWS as a read sees it.
    pub fn view(&mut self, now: Timestamp) -> Arc<Cloud> {
        let lag = self.dice.as_mut().map_or(0.0, |dice| if dice.u8(..4) == 0 { dice.f64() } else { 0.0 });
        self.as_of(now - LAG.mul_f64(lag))
    }

    /// An answer of `DescribeAutoScalingGroups` about these groups or all, and how it is wrong if it does more than lag.
    /// No two in a row about one group do.
    pub fn scaling_groups(
        &mut self,
        names: Option<&[String]>,
        now: Timestamp,
    ) -> (Vec<AutoScalingGroup>, Option<Staleness>) {
        let is_asked_for = |group: &&AutoScalingGroup| names.is_none_or(|names| names.contains(&group.name));
        let mut groups: Vec<_> = self.view(now).scaling_groups().filter(is_asked_for).cloned().collect();
        let was_stale = groups.iter().any(|group| self.misreported.contains(&group.name));
        self.misreported.retain(|name| names.is_none_or(|names| !names.contains(name)));
        let (Some(staleness), Some(dice)) = (self.staleness, &mut self.dice) else { return (groups, None) };
        if was_stale || groups.is_empty() || self.stale_answers >= MOST_STALE_ANSWERS || dice.u8(..6) > 0 {
            return (groups, None);
        }
        self.misreported.extend(groups.iter().map(|group| group.name.clone()));
        let (index, ago) = (dice.usize(..groups.len()), |seconds: u8| now - SignedDuration::from_secs(seconds.into()));
        match staleness {
            Staleness::Old(seconds) => {
                groups = self.as_of(ago(seconds)).scaling_groups().filter(is_asked_for).cloned().collect();
            }
            Staleness::OldInstances(seconds) => {
                for old in self.as_of(ago(seconds)).scaling_groups() {
                    groups
                        .iter_mut()
                        .filter(|it| it.name == old.name)
                        .for_each(|it| it.instances.clone_from(&old.instances));
                }
            }
            Staleness::LacksInstance => _ = groups[index].instances.pop(),
            Staleness::LacksGroup => _ = groups.remove(index),
        }
        self.stale_answers += 1;
        (groups, Some(staleness))
    }

    fn as_of(&self, time: Timestamp) -> Arc<Cloud> {
        let then = self.past.iter().rfind(|(since, _)| *since <= time).or(self.past.front());
        then.map(|(_, cloud)| cloud.clone()).unwrap_or_default()
    }
}
