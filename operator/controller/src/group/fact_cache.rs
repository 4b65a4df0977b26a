//! Costly facts that hold for a while. A request to reconcile has them read again.

use std::collections::BTreeMap;

use drover_core::group::diagnosis::{self, Evidence};
use drover_core::group::resolve::Lookups;
use drover_core::group::{Facts, ImageChoice, Need};
use jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;

#[derive(Default)]
pub struct FactCache {
    /// By the resource's UID and generation. A group reconciles several times on its way to a stack.
    lookups: Mutex<BTreeMap<(Option<String>, i64), CachedLookups>>,
    /// By stack id and generation. However often a group is reconciled, it is looked into once in a while.
    evidence: Mutex<BTreeMap<(String, i64), Evidence>>,
}

struct CachedLookups {
    read_at: Timestamp,
    image: Option<ImageChoice>,
    lookups: Lookups,
}

impl FactCache {
    /// Returns whether it has met the need.
    pub fn supply(&self, need: &Need, facts: &mut Facts) -> bool {
        match need {
            _ if facts.is_nudged => false,
            Need::Lookups => {
                let mut all = self.lookups.lock();
                all.retain(|_, cached| facts.now.duration_since(cached.read_at) < facts.first_retry);
                let cached = all.get(&(facts.group.uid(), facts.generation())).filter(|it| it.image == image_of(facts));
                facts.lookups = cached.map(|cached| cached.lookups.clone());
                facts.lookups.is_some()
            }
            Need::Evidence { stack_id } => {
                let mut all = self.evidence.lock();
                all.retain(|_, evidence| facts.now.duration_since(evidence.read_at) < diagnosis::longest_life(facts));
                let cached = all.get(&(stack_id.clone(), facts.generation()));
                facts.evidence = cached.filter(|evidence| evidence.expires_at(facts) > facts.now).cloned();
                facts.evidence.is_some()
            }
            _ => false,
        }
    }

    /// After the need has been fetched.
    pub fn remember(&self, need: Need, facts: &Facts) {
        match (need, &facts.lookups, &facts.evidence) {
            (Need::Lookups, Some(lookups), _) => {
                let cached = CachedLookups { read_at: facts.now, image: image_of(facts), lookups: lookups.clone() };
                self.lookups.lock().insert((facts.group.uid(), facts.generation()), cached);
            }
            (Need::Evidence { stack_id }, _, Some(evidence)) => {
                self.evidence.lock().insert((stack_id, facts.generation()), evidence.clone());
            }
            _ => {}
        }
    }
}

fn image_of(facts: &Facts) -> Option<ImageChoice> {
    facts.image_choice(facts.cluster.as_ref()?).ok()
}
