//! What only AWS can tell, and `drover audit` also finds: principals that are gone, others' access entries that
//! override aws-auth or admit nobody, and stacks that no resource claims.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use drover_core::access::entries::{Entries, Existence, Sighting};
use drover_core::access::overview::Overview;
use drover_core::access::{AwsAuth, ClaimantKind, Data, Grant, Key, Ledger, audit, findings};
use drover_core::stack::GroupId;
use drover_crds::{Finding, WorkloadCluster};
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;

use super::errand::Errand;
use super::principals::Principals;
use super::scout::SWEEPS_FOR_PEOPLE;
use crate::aws;
use crate::aws::access_entries::unless_denied;
use crate::controller::Settings;
use crate::controller::cluster::{Session, Site};
use crate::controller::context::Context;
use crate::controller::stores::Stores;

/// A missing role or user is often about to be made, so each round asks again about this many.
const MISSING_TO_RECHECK: usize = 16;

#[derive(Default)]
pub struct Census {
    tally: Tally,
    errand: Option<Errand<Result<Tally, aws::Error>>>,
    due: Option<Instant>,
    /// Each round asks about what is new, and now and then one asks about everything.
    rounds: u32,
    /// Until a round has ended, what the status says stands, so that a restart changes none.
    has_counted: bool,
}

#[derive(Clone, Default)]
struct Tally {
    sightings: BTreeMap<Key, Sighting>,
    /// Those of the sightings that this round made.
    asked: BTreeSet<Key>,
    /// Groups without a resource, of which a sweep once saw a stack.
    suspects: BTreeSet<GroupId>,
    /// Those that have one.
    unclaimed: BTreeSet<GroupId>,
}

/// The cluster as a pass has left it.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub context: &'a Context,
    pub resource: &'a WorkloadCluster,
    pub session: &'a Session,
    pub aws_auth: &'a Data,
    pub ledger: &'a Ledger,
    pub entries: &'a Entries,
}

impl Census {
    pub fn doubt_everything(&mut self) {
        (self.errand, self.due, self.rounds) = (None, Some(Instant::now()), 0);
    }

    /// Takes in a round that has ended, and passes on what IAM said in it.
    pub fn collect(&mut self, principals: &mut Principals, settings: &Settings) {
        let Some(answer) = self.errand.as_mut().and_then(Errand::answer) else { return };
        (self.errand, self.due) = (None, Some(Instant::now() + settings.sweep_interval));
        match answer.value {
            Ok(tally) => {
                principals.known.retain(|key, _| tally.sightings.contains_key(key));
                let news = tally.sightings.iter().filter(|(key, _)| tally.asked.contains(key));
                principals.known.extend(news.map(|(key, sighting)| (key.clone(), sighting.existence.clone())));
                (self.tally, self.rounds, self.has_counted) = (tally, self.rounds + 1, true);
            }
            Err(error) => tracing::warn!(%error, "cannot look for missing principals and unclaimed stacks"),
        }
    }

    /// Starts a round that is due, and returns when the next is.
    pub fn advance(&mut self, scene: Scene) -> Option<Instant> {
        let interval = scene.context.settings.sweep_interval;
        self.tally.sightings.retain(|key, sighting| sighting.entry.is_some() == scene.has_others_entry(key));
        let due = *self.due.get_or_insert_with(|| Instant::now() + interval);
        let Entries { listed, listing_failure, .. } = scene.entries;
        let awaits_listing =
            scene.session.cluster.has_access_entries() && listed.is_none() && listing_failure.is_none();
        if self.errand.is_some() || awaits_listing {
            return None;
        }
        if due > Instant::now() {
            return Some(due);
        }
        let mut known =
            if self.rounds.is_multiple_of(SWEEPS_FOR_PEOPLE) { Tally::default() } else { self.tally.clone() };
        let is_awaited =
            |key: &Key, it: &mut Sighting| it.existence == Existence::Missing && scene.ledger.grants.contains_key(key);
        known.sightings.extract_if(.., is_awaited).take(MISSING_TO_RECHECK).for_each(drop);
        let (site, stores) = (scene.session.site.clone(), scene.context.stores.clone());
        let round = count(site, stores, scene.resource.name_any(), scene.principals(), known);
        self.errand = Some(Errand::start(scene.session.waker.clone(), Duration::ZERO, round));
        None
    }

    pub fn findings(&self, scene: Scene) -> Vec<Finding> {
        if !self.has_counted {
            let reported = scene.resource.status.iter().flat_map(|status| &status.progress.findings);
            return reported.filter(|finding| findings::needs_aws(finding)).cloned().collect();
        }
        let (stores, cluster, name) = (&scene.context.stores, &scene.session.cluster, scene.resource.name_any());
        let unclaimed = self.tally.unclaimed.iter().filter(|group| !is_claimed(stores, &name, group));
        let mut found: Vec<_> = unclaimed.map(findings::of_unclaimed_stacks).collect();
        let is_of_note = |it: &Sighting| it.entry.is_some() || it.existence == Existence::Missing;
        if self.tally.sightings.values().any(is_of_note) {
            let overview = Overview {
                aws_auth: AwsAuth::read(scene.aws_auth),
                reads_aws_auth: cluster.reads_aws_auth(),
                has_entries: cluster.has_access_entries(),
                sightings: self.tally.sightings.clone(),
                ledger: Ledger::default(),
                account: cluster.account().into(),
            };
            found.extend(overview.findings());
        }
        found
    }
}

impl Scene<'_> {
    fn has_others_entry(&self, key: &Key) -> bool {
        self.entries.spelling(key).is_some() && !self.ledger.grants.contains_key(key)
    }

    /// Each principal to ask about, and whether that includes its entry. A group's role, and one with an entry of
    /// Drover's, are looked after already.
    fn principals(&self) -> BTreeMap<Key, (String, bool)> {
        let is_looked_after = |grant: &Grant| {
            grant.entry.is_some() || grant.claimants.iter().any(|claimant| claimant.kind == ClaimantKind::NodeGroup)
        };
        let cluster = &self.session.cluster;
        let mut mapped = audit::principals_in(&AwsAuth::read(self.aws_auth), cluster.account());
        mapped
            .retain(|arn| cluster.reads_aws_auth() && !self.ledger.grants.get(&arn.key()).is_some_and(is_looked_after));
        let mapped = mapped.into_iter().map(|arn| (arn.key(), (arn.to_string(), false)));
        let listed = self.entries.listed.iter().flatten().filter(|(key, _)| self.has_others_entry(key));
        mapped.chain(listed.map(|(key, spelling)| (key.clone(), (spelling.clone(), true)))).collect()
    }
}

/// One call at a time, which leaves the rate limit to those who wait for an answer.
async fn count(
    site: Arc<Site>,
    stores: Stores,
    resource: String,
    principals: BTreeMap<Key, (String, bool)>,
    mut known: Tally,
) -> Result<Tally, aws::Error> {
    let (account, mut sightings) = (site.account(), BTreeMap::new());
    let asked = principals.keys().filter(|key| !known.sightings.contains_key(key)).cloned().collect();
    for (key, (principal, is_listed)) in principals {
        let sighting = match known.sightings.remove(&key) {
            Some(sighting) => Some(sighting),
            None => unless_denied(Box::pin(account.glance(&site.name, &principal, is_listed)).await)?,
        };
        sightings.extend(sighting.map(|sighting| (key, sighting)));
    }
    let ours_since = *site.ours_since.lock();
    site.poller.swept_since(ours_since).await?;
    let is_suspect = |group: &GroupId| group.cluster == site.name && !is_claimed(&stores, &resource, group);
    let suspects: BTreeSet<_> = site.poller.inventory.groups().into_iter().filter(is_suspect).collect();
    let mut unclaimed = &known.unclaimed & &suspects;
    if !suspects.is_subset(&known.suspects) {
        let stacks = account.stacks(|stack| stack.owner().is_some_and(|(group, _)| suspects.contains(&group))).await?;
        unclaimed = stacks.iter().filter_map(|stack| Some(stack.owner()?.0)).collect();
    }
    Ok(Tally { sightings, asked, suspects, unclaimed })
}

fn is_claimed(stores: &Stores, resource: &str, group: &GroupId) -> bool {
    let found = stores.groups.store.get(&ObjectRef::new(&group.name).within(&group.namespace));
    found.is_some_and(|found| found.spec.cluster == resource)
}
