use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use drover_core::group::{self, Decision, Facts, GroupStacks, Need, Revision};
use drover_core::precheck::{self, AsDependent};
use drover_core::stack::GroupId;
use drover_core::unreadable;
use drover_crds::NodeGroup;
use kube::ResourceExt;
use tokio::time::Instant;

use super::fact_cache::FactCache;
use super::reader::FactReader;
use super::slots::Slots;
use super::stacks::{read_stacks, recall_stacks};
use crate::connection::{ClusterClient, ClusterConnection, ConnectionState, EksCluster};
use crate::error::ReconcileError;
use crate::management::{Stores, Subject, nudge};
use crate::settings::Settings;
use crate::workload::nodes;

/// One group's place in AWS and in its cluster.
pub struct Location {
    pub id: GroupId,
    pub eks: Arc<EksCluster>,
    /// `None` when the cluster is gone.
    pub connection: Option<Arc<ClusterConnection>>,
    state: ConnectionState,
}

impl Location {
    /// `None` while the cluster is down.
    pub fn of(group: &NodeGroup, state: ConnectionState) -> Option<Self> {
        let (eks, connection) = match &state {
            ConnectionState::Up { connection, .. } => (connection.eks.clone(), Some(connection.clone())),
            ConnectionState::Gone { eks, .. } => (eks.clone(), None),
            ConnectionState::Down(_) => return None,
        };
        let id = GroupId { cluster: eks.name.clone(), namespace: group.namespace()?, name: group.name_any() };
        Some(Self { id, eks, connection, state })
    }

    pub fn api(&self) -> Option<&ClusterClient> {
        self.connection.as_ref().map(|connection| &connection.api)
    }

    /// Fails unless this installation has the cluster, or that is gone.
    pub fn check_lease(&self) -> Result<(), ReconcileError> {
        Ok(self.connection.iter().try_for_each(|connection| connection.holding.check())?)
    }

    /// The stacks, and all that the caches have.
    pub fn facts(&self, subject: &Subject<NodeGroup>, stacks: GroupStacks, settings: &Settings) -> Facts {
        let (Self { id, eks, connection, state }, GroupStacks { role_stacks, revisions }) = (self, stacks);
        let (group, now) = (subject.object.clone(), settings.clock.now());
        let resource = subject.management.stores.cluster(&group.spec.cluster);
        let instances: BTreeSet<_> =
            revisions.iter().flat_map(Revision::instances).map(|instance| instance.id.as_str()).collect();
        let cluster = connection.as_ref().map(|connection| connection.api.cluster.clone());
        let fleet = subject.management.stores.fleet_of(&group);
        Facts {
            is_teardown: resource.as_ref().is_some_and(|resource| precheck::confirms_deletion(&resource.metadata)),
            windows: resource.map(|resource| resource.spec.maintenance_windows.clone()).unwrap_or_default(),
            orphans: fleet.orphans_beside(&group, id, || eks.poller.inventory.groups()),
            fleet,
            watched_since: now - eks.ours_since.lock().elapsed(),
            first_retry: settings.first_retry.try_into().unwrap_or_default(),
            settle_time: settings.settle_time.try_into().unwrap_or_default(),
            is_nudged: subject.is_nudged(),
            nodes: connection
                .as_ref()
                .map(|connection| connection.nodes.of_group(id, &instances).into())
                .unwrap_or_default(),
            claim_result: state.claim_result(group.dependent()),
            notices: eks.poller.notices.of(&revisions),
            hooks: Some(eks.poller.inventory.hooks(id)),
            role_stacks,
            revisions,
            ..Facts::new(group, id.clone(), cluster, now)
        }
    }

    /// Takes in a request to reconcile, once.
    pub fn note_nudge(&self, subject: &Subject<NodeGroup>) {
        if let Some(nudge) = nudge(&*subject.object).filter(|_| subject.is_nudged()) {
            self.eks.poller.inventory.note_nudge(&self.id, nudge);
        }
    }

    /// Fetches what a decision needs from AWS or from the cluster.
    pub async fn fetch(&self, need: Need, stores: &Stores, facts: &mut Facts) -> Result<(), ReconcileError> {
        let cluster = facts.group.spec.cluster.clone();
        let reader = FactReader {
            account: self.eks.account(),
            api: self.api(),
            nodes: &|| self.connection.as_ref().map(|connection| connection.nodes.all()).unwrap_or_default(),
            groups: &|| stores.groups.of_cluster(&cluster),
        };
        reader.fetch(need, facts).await
    }

    /// Tells the poller whether this group is waiting for AWS.
    pub fn await_changes(&self, is_waiting: bool) {
        if self.eks.poller.inventory.set_awaited(&self.id, is_waiting) {
            self.eks.poller.hurry();
        }
    }

    /// How soon AWS is to be asked again, if its last answer is in doubt.
    pub fn until_reread(&self) -> Option<Duration> {
        let time = self.eks.poller.inventory.with_filter(&self.id, |filter| filter.reread_at())?;
        Some(Instant::from_std(time) - Instant::now())
    }

    pub fn forget(&self) {
        self.eks.poller.inventory.forget(&self.id);
    }
}

/// Reads the facts about one group.
pub struct Observer<'a> {
    pub location: &'a Location,
    pub stores: &'a Stores,
    pub settings: &'a Settings,
    pub cache: &'a FactCache,
    pub slots: &'a Slots,
}

pub enum Observation {
    Decided(Box<Facts>, Box<Decision>),
    /// Something may have to be done, and AWS's answer is in doubt until it has been asked again at this time.
    InDoubt(Instant),
}

impl Observer<'_> {
    pub async fn decide(&self, subject: &Subject<'_, NodeGroup>) -> Result<Observation, ReconcileError> {
        let Location { id, eks, .. } = self.location;
        eks.inventory_loaded().await?;
        recall_stacks(eks.account(), &eks.poller.inventory, id, &subject.object).await?;
        self.location.note_nudge(subject);
        Box::pin(self.read_and_decide(subject)).await
    }

    /// From the caches if that leads to no more than a report, and otherwise from direct reads.
    async fn read_and_decide(&self, subject: &Subject<'_, NodeGroup>) -> Result<Observation, ReconcileError> {
        let Location { id, eks, .. } = self.location;
        let inventory = &eks.poller.inventory;
        if !subject.is_nudged()
            && let Some(stacks) = inventory.cached(id)
        {
            let mut facts = self.facts(subject, stacks);
            let is_cheap = |need: &Need| {
                matches!(need, Need::Lookups | Need::RollSlot | Need::Workloads(_) | Need::Evidence { .. })
            };
            if let Some(decision) = self.complete(&mut facts, is_cheap).await?
                && !decision.needs_direct_read(&facts)
                && !decision.needs_template(&facts)
            {
                return Ok(Observation::Decided(facts.into(), decision.into()));
            }
        }

        let doubted_until = inventory.with_filter(id, |filter| filter.doubted_until()).map(Instant::from_std);
        if let Some(time) = doubted_until.filter(|time| Instant::now() < *time) {
            return Ok(Observation::InDoubt(time));
        }
        subject.confirm_current().await?;
        let answer = read_stacks(eks.account(), inventory, id, &subject.object, subject.is_nudged()).await?;
        let is_new =
            subject.object.status.as_ref().is_none_or(|it| it.revisions.is_empty() && it.pending_stack.is_none());
        // A resync may change the filter while the decision is made.
        let filter = inventory.with_filter(id, |filter| {
            if is_new {
                filter.believe_if_empty();
            }
            filter.clone()
        });
        let mut facts = self.facts(subject, filter.stacks().cloned().unwrap_or(answer));
        if let Some(api) = self.location.api() {
            facts.nodes = nodes::read(&api.client, id, &facts.nodes).await.map_err(|error| api.error(&error))?.into();
        }
        let decision = self.complete(&mut facts, |_| true).await?.ok_or(ReconcileError::Stale)?;
        let must_be_sure = subject.is_nudged() && filter.reread_at().is_some() || decision.needs_direct_read(&facts);
        Ok(match filter.holds_until(decision.action.as_ref()).filter(|_| must_be_sure) {
            Some(time) => Observation::InDoubt(time.into()),
            None => Observation::Decided(facts.into(), decision.into()),
        })
    }

    fn facts(&self, subject: &Subject<NodeGroup>, stacks: GroupStacks) -> Facts {
        self.location.facts(subject, stacks, self.settings)
    }

    /// Fetches what the decision asks for until it is made, or until it asks for what `may_fetch` refuses.
    async fn complete(
        &self,
        facts: &mut Facts,
        may_fetch: impl Fn(&Need) -> bool,
    ) -> Result<Option<Decision>, ReconcileError> {
        unreadable::check_nodes(&facts.nodes)?;
        loop {
            facts.now = self.settings.clock.now();
            match group::decide(facts) {
                Ok(decision) => return Ok(Some(decision)),
                Err(need) if may_fetch(&need) => self.fetch(need, facts).await?,
                Err(_) => return Ok(None),
            }
        }
    }

    async fn fetch(&self, need: Need, facts: &mut Facts) -> Result<(), ReconcileError> {
        if need == Need::RollSlot {
            facts.rolling_ahead = Some(self.slots.take(self.stores, &facts.group));
        } else if !self.cache.supply(&need, facts) {
            self.location.fetch(need.clone(), self.stores, facts).await?;
            self.cache.remember(need, facts);
        }
        Ok(())
    }
}
