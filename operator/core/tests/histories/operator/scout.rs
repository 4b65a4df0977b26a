//! `access/scout.rs`: reading and writing access entries beside the passes.

use std::collections::{BTreeMap, BTreeSet};

use drover_core::access::entries::{Entries, EntryObservation, EntryWrite, Existence};
use drover_core::access::{Key, Ledger, Plan};
use drover_core::report::Report;
use drover_crds::Reason;
use jiff::{SignedDuration, Timestamp};

use super::access::GOOD_FOR;
use super::{FIRST_RETRY, Fault, Outcome, SWEEP_INTERVAL, Task};
use crate::history::{Actor, Mode, Service};
use crate::support::at;
use crate::world::{Grounds, World, Write};

const AFTER_FAILURE: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone, Default)]
pub struct Scout {
    entries: Entries,
    /// Those to look at again, whatever the plan says.
    doubted: BTreeSet<Key>,
    /// At most one for each principal, until a pass has collected its answer.
    errands: BTreeMap<Key, Errand>,
    listing: Option<Result<Vec<String>, Fault>>,
    next_listing: Timestamp,
    serial: u32,
    has_inherited: bool,
    watched: BTreeSet<Key>,
}

#[derive(Clone)]
struct Errand {
    serial: u32,
    /// A look, if there are none.
    writes: Vec<EntryWrite>,
    grounds: Grounds,
    /// A look's observation or nothing from a write, with the time at which it came.
    answer: Option<(Result<Option<EntryObservation>, Fault>, Timestamp)>,
}

impl Scout {
    fn is_idle(&self) -> bool {
        self.errands.values().all(|errand| errand.answer.is_some())
    }

    /// Returns when the oldest look that counts as fresh was made.
    pub fn collect(&mut self, now: Timestamp) -> Timestamp {
        let (entries, failure) = (&mut self.entries, || Report::waiting(Reason::AwsError, "a call failed"));
        // A pass that failed has used these up. The real scout makes them good within the hour.
        self.doubted.append(&mut entries.fresh);
        let mut oldest = now;
        match self.listing.take() {
            Some(Ok(principals)) => entries.absorb_listing(principals),
            Some(Err(_)) => entries.listing_failure = Some(failure()),
            None => {}
        }
        for (key, errand) in self.errands.extract_if(.., |_, errand| errand.answer.is_some()) {
            let (outcome, at) = errand.answer.unwrap();
            entries.failures.remove(&key);
            match outcome {
                Ok(Some(observation)) => {
                    oldest = oldest.min(at).max(now - GOOD_FOR);
                    entries.absorb_observation(key.clone(), observation);
                    entries.fresh.retain(|fresh| *fresh != key || now.duration_since(at) < GOOD_FOR);
                }
                Ok(None) => _ = self.doubted.insert(key),
                Err(fault) => {
                    if fault == Fault::Unknown {
                        entries.unanswered.insert(key.clone(), now + FIRST_RETRY);
                    }
                    self.doubted.insert(key.clone());
                    entries.failures.insert(key, failure());
                }
            }
        }
        oldest
    }

    /// A write takes the place of a look, and nothing takes the place of a write.
    fn send(&mut self, key: &Key, writes: Vec<EntryWrite>, grounds: &Grounds) {
        if self.errands.get(key).is_none_or(|errand| errand.writes.is_empty() && !writes.is_empty()) {
            self.serial += 1;
            self.errands
                .insert(key.clone(), Errand { serial: self.serial, writes, grounds: grounds.clone(), answer: None });
        }
    }
}

impl Task<'_> {
    pub fn known_entries(&self, stored: &Ledger) -> Option<Entries> {
        let now = self.now();
        self.memory(|memory| {
            if !std::mem::replace(&mut memory.scout.has_inherited, true) {
                memory.scout.entries.inherit(stored, now + FIRST_RETRY);
            }
            (self.grounds.mode != Mode::ConfigMap).then(|| memory.scout.entries.clone())
        })
    }

    pub fn dispatch(&self, plan: &Plan) {
        if self.grounds.mode == Mode::ConfigMap {
            return;
        }
        let now = self.now();
        self.memory(|memory| {
            let scout = &mut memory.scout;
            scout.doubted.retain(|key| plan.watched.contains_key(key));
            scout.entries.observations.retain(|key, _| plan.watched.contains_key(key));
            scout.entries.fresh.clear();
            scout.watched = plan.watched.keys().cloned().collect();
            scout.entries.unanswered.retain(|key, _| plan.watched.contains_key(key));
            scout.entries.failures.retain(|key, _| plan.watched.contains_key(key));
            for key in plan.watched.keys() {
                let (writes, is_doubted) = (plan.entry_writes.get(key), scout.doubted.remove(key));
                if writes.is_some() || is_doubted || plan.looks.contains(key) {
                    scout.send(key, writes.cloned().unwrap_or_default(), &self.grounds);
                }
            }
            let due = match (scout.is_idle(), scout.entries.failures.is_empty()) {
                (true, _) => scout.next_listing,
                (false, true) => now,
                (false, false) => now + AFTER_FAILURE,
            };
            memory.wake(Actor::Scout, due);
        });
    }

    /// A node group has found the role's entry to be other than the ledger has it.
    pub fn doubt_entry(&self, role: Key) {
        let now = self.now();
        self.memory(|memory| {
            memory.scout.doubted.insert(role);
            memory.wake(Actor::AccessPass, now);
        });
    }

    pub async fn scout(&mut self) -> Outcome {
        let now = self.now();
        if self.memory(|memory| memory.scout.next_listing <= now) {
            self.list().await;
        }
        while let Some((key, errand)) = self.memory(|memory| {
            let open = memory.scout.errands.iter().find(|(_, errand)| errand.answer.is_none());
            open.map(|(key, errand)| (key.clone(), errand.clone()))
        }) {
            self.grounds = errand.grounds;
            let outcome = if errand.writes.is_empty() {
                self.look(&key).await.map(Some)
            } else {
                self.write_entry(&errand.writes).await.map(|()| None)
            };
            let now = self.now();
            self.memory(|memory| {
                if let Some(same) = memory.scout.errands.get_mut(&key).filter(|it| it.serial == errand.serial) {
                    same.answer = Some((outcome, now));
                    memory.wake(Actor::AccessPass, now);
                }
            });
        }
        Ok(Some(self.memory(|memory| memory.scout.next_listing)))
    }

    /// The real scout reads each entry again only now and then. Here every listing shows which of them would differ.
    async fn list(&self) {
        let entries = self.read(Service::Aws, |world| world.access.entries.clone()).await;
        let now = self.now();
        self.memory(|memory| {
            let scout = &mut memory.scout;
            scout.next_listing = now + if entries.is_ok() { SWEEP_INTERVAL } else { AFTER_FAILURE * 4 };
            let is_news = entries.as_ref().map_or(true, |entries| {
                let known = &scout.entries;
                let edited = known
                    .observations
                    .iter()
                    .filter(|(key, observation)| observation.entry.as_ref() != entries.get(key));
                scout.doubted.extend(edited.map(|(key, _)| key.clone()));
                let unread = scout
                    .watched
                    .iter()
                    .filter(|key| entries.contains_key(key) && !known.observations.contains_key(key));
                scout.doubted.extend(unread.filter(|_| known.listed.is_some()).cloned());
                let is_as_listed = known.listed.as_ref().is_some_and(|listed| listed.keys().eq(entries.keys()));
                !is_as_listed || !scout.doubted.is_empty() || known.listing_failure.is_some()
            });
            if is_news {
                scout.listing = Some(entries.map(|entries| entries.into_values().map(|it| it.principal).collect()));
                memory.wake(Actor::AccessPass, now);
            }
        });
    }

    async fn write_entry(&self, writes: &[EntryWrite]) -> Result<(), Fault> {
        for (sent, write) in writes.iter().enumerate() {
            let Err(fault) = self.write(Write::Entry(write.clone())).await else { continue };
            if let Some(undo) =
                writes[..sent].iter().find_map(EntryWrite::undo).filter(|_| matches!(fault, Fault::Refused(_)))
            {
                self.write(Write::Entry(undo)).await?;
            }
            return Err(fault);
        }
        Ok(())
    }

    pub async fn look(&self, key: &Key) -> Result<EntryObservation, Fault> {
        let look = |world: &World| {
            let found = |arn| Existence::Found { arn, id: key.to_string(), created: at(0), trusts_ec2: true };
            EntryObservation {
                entry: world.access.entries.get(key).cloned(),
                existence: world.iam(key).map_or(Existence::Missing, found),
            }
        };
        self.read(Service::Aws, look).await
    }
}
