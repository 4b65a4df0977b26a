use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use drover_core::adopt::Reads;
use drover_core::gate::{self, AsTenant};
use drover_core::group::resolve::Lookups;
use drover_core::group::{self, Decision, Facts, ImageChoice, Need, Revision};
use drover_core::report::Report;
use drover_core::stack::GroupId;
use drover_core::unreadable;
use drover_core::workload::{Read, Workloads};
use drover_crds::{NodeGroup, NodeType, Reason};
use jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;

use super::{evidence, read_holdings, windows};
use crate::aws::inventory::Holdings;
use crate::controller::access::read_standing;
use crate::controller::cluster::{Session, Site};
use crate::controller::context::Context;
use crate::controller::fault::Fault;
use crate::controller::link::Link;
use crate::controller::resource::Subject;
use crate::workload::reads::Reader;
use crate::workload::{is_rbac_denial, nodes};

/// A resource's UID and generation, and the image that it wants.
type SpecVersion = (Option<String>, i64, ImageChoice);

/// A group reconciles several times on its way to a stack, and need not ask each time.
#[derive(Default)]
pub struct LookupCache(Mutex<HashMap<SpecVersion, (Instant, Lookups)>>);

/// Reads the facts about one group.
pub struct Observer<'a> {
    pub context: &'a Context,
    pub id: GroupId,
    pub site: Arc<Site>,
    /// `None` when the cluster is gone.
    session: Option<Arc<Session>>,
    link: Link,
}

impl<'a> Observer<'a> {
    pub fn new(context: &'a Context, group: &NodeGroup, link: Link) -> Option<Self> {
        let (site, session) = match &link {
            Link::Up { session, .. } => (session.site.clone(), Some(session.clone())),
            Link::Gone { site, .. } => (site.clone(), None),
            Link::Down(_) => return None,
        };
        let id = GroupId { cluster: site.name.clone(), namespace: group.namespace()?, name: group.name_any() };
        Some(Self { context, id, site, session, link })
    }

    pub fn session(&self) -> Option<&Session> {
        self.session.as_deref()
    }

    /// Decides from the caches if that leads to no more than a report, and otherwise from direct reads.
    pub async fn decide(&self, subject: &Subject<'_, NodeGroup>) -> Result<(Facts, Decision), Fault> {
        let poller = &self.site.poller;
        let ours_since = *self.site.ours_since.lock();
        poller.swept_since(ours_since).await?;

        if let Some(holdings) = poller.inventory.cached(&self.id).filter(|_| !subject.is_nudged()) {
            let mut facts = self.facts(subject, holdings);
            let is_cheap = |need: &Need| {
                matches!(need, Need::Lookups | Need::RollSlot | Need::Workloads(_) | Need::Evidence { .. })
            };
            if let Some(decision) =
                self.complete(&mut facts, is_cheap).await?.filter(|decision| !decision.needs_direct_read(&facts))
            {
                return Ok((facts, decision));
            }
        }

        subject.confirm_current().await?;
        let read = read_holdings(&poller.account, &poller.inventory, &self.id, &subject.object, subject.is_nudged());
        let mut facts = self.facts(subject, read.await?);
        if let Some(session) = self.session() {
            facts.nodes =
                nodes::read(&session.client, &self.id, &facts.nodes).await.map_err(|error| session.fault(&error))?;
        }
        let decision = self.complete(&mut facts, |_| true).await?.ok_or(Fault::Stale)?;
        Ok((facts, decision))
    }

    /// Tells the poller whether this group is waiting for AWS.
    pub fn await_changes(&self, is_waiting: bool) {
        if self.site.poller.inventory.set_awaited(&self.id, is_waiting) {
            self.site.poller.hurry();
        }
    }

    pub fn forget(&self) {
        self.site.poller.inventory.forget(&self.id);
    }

    fn facts(&self, subject: &Subject<NodeGroup>, Holdings { role_stacks, revisions }: Holdings) -> Facts {
        let group = subject.object.clone();
        let resource = self.context.stores.cluster(&group.spec.cluster);
        let instances: BTreeSet<_> =
            revisions.iter().flat_map(Revision::instances).map(|instance| instance.id.as_str()).collect();
        Facts {
            id: self.id.clone(),
            cluster: self.session().map(|session| session.cluster.clone()),
            is_teardown: resource.as_ref().is_some_and(|resource| gate::confirms_deletion(&resource.metadata)),
            windows: resource.map(|resource| resource.spec.maintenance_windows.clone()).unwrap_or_default(),
            now: Timestamp::now(),
            watched_since: Timestamp::now() - self.site.ours_since.lock().elapsed(),
            first_retry: self.context.settings.first_retry.try_into().unwrap_or_default(),
            settle_time: self.context.settings.settle_time.try_into().unwrap_or_default(),
            is_nudged: subject.is_nudged(),
            nodes: self.session().map(|session| session.nodes.of_group(&self.id, &instances)).unwrap_or_default(),
            verdict: self.link.verdict(group.tenant()),
            group,
            role_stacks,
            revisions,
            lookups: None,
            access: None,
            survey: None,
            evidence: None,
            rolling_ahead: None,
            workloads: Workloads::default(),
            causes: BTreeMap::new(),
            role_rights: BTreeMap::new(),
            eksctl: Reads::default(),
        }
    }

    /// Fetches what the decision asks for until it is made, or until it asks for what `may_fetch` refuses.
    async fn complete(&self, facts: &mut Facts, may_fetch: impl Fn(&Need) -> bool) -> Result<Option<Decision>, Fault> {
        unreadable::check_nodes(&facts.nodes)?;
        loop {
            facts.now = Timestamp::now();
            match group::decide(facts) {
                Ok(decision) => return Ok(Some(decision)),
                Err(need) if may_fetch(&need) => self.fetch(need, facts).await?,
                Err(_) => return Ok(None),
            }
        }
    }

    async fn fetch(&self, need: Need, facts: &mut Facts) -> Result<(), Fault> {
        match (need, self.session()) {
            (Need::RollSlot, _) => {
                facts.rolling_ahead = Some(self.context.roll_slots.take(&self.context.stores, &facts.group));
            }
            (Need::Survey, _) => facts.survey = Some(self.site.surveyor.survey().await?),
            (Need::RoleRights(role), _) => {
                _ = facts.role_rights.insert(role.key(), self.site.account().rights_of(role.name()).await?);
            }
            (Need::Cause { stack_id }, _) => {
                _ = facts.causes.insert(stack_id.clone(), self.site.account().cause(&stack_id).await?);
            }
            (Need::Evidence { stack_id }, _) => facts.evidence = Some(evidence::gather(self, facts, &stack_id).await?),
            (Need::Borrowers { stack_id }, _) => {
                let lender = facts.role_stacks.iter().find(|stack| stack.id == stack_id).ok_or(Fault::Stale)?;
                let borrowers = self.site.account().borrowers(&self.id.cluster, lender).await?;
                facts.eksctl.borrowers.insert(stack_id, borrowers);
            }
            (Need::Candidate { stack_name }, Some(session)) => {
                facts.eksctl.candidate = Some(self.site.account().candidate(&session.cluster, &stack_name).await?);
            }
            (Need::Lookups, Some(session)) => facts.lookups = Some(self.look_up(facts, session).await?),
            (Need::Access, Some(session)) => facts.access = Some(read_standing(session, &facts.roles()).await?),
            (Need::Workloads(read), Some(session)) => self.read_workloads(read, facts, session).await?,
            (_, None) => return Err(Report::stalled(Reason::ClusterGone, "the EKS cluster has been deleted").into()),
        }
        Ok(())
    }

    /// A right that a newer release needs holds only the drain, until `drover bootstrap` is run again.
    async fn read_workloads(&self, read: Read, facts: &mut Facts, session: &Session) -> Result<(), Fault> {
        let cluster = &facts.group.spec.cluster;
        let groups = || self.context.stores.groups.store.state_filter(|group| group.spec.cluster == *cluster);
        let reader = Reader { client: &session.client, nodes: &|| session.nodes.all(), groups: &groups };
        // Boxed, so that the reconciles of groups at rest do not carry it.
        match Box::pin(reader.read(read, &mut facts.workloads)).await {
            Err(error) if is_rbac_denial(&error) => facts.workloads.denied = Some(session.diagnose(&error)),
            other => other.map_err(|error| session.fault(&error))?,
        }
        Ok(())
    }

    async fn look_up(&self, facts: &Facts, session: &Session) -> Result<Lookups, Fault> {
        let image = facts.image_choice(&session.cluster)?;
        let (cache, key) = (&self.context.lookups.0, (facts.group.uid(), facts.generation(), image.clone()));
        cache.lock().retain(|_, (at, _)| at.elapsed() < self.context.settings.first_retry);
        if let Some((_, lookups)) = cache.lock().get(&key).filter(|_| !facts.is_nudged) {
            return Ok(lookups.clone());
        }
        let mut lookups = self.site.account().look_up(&facts.group.spec, &session.cluster, &image).await?;
        if facts.group.spec.family().node_type() == NodeType::Windows {
            windows::read_into(&mut lookups.windows, &session.client).await.map_err(|error| session.fault(&error))?;
        }
        cache.lock().insert(key, (Instant::now(), lookups.clone()));
        Ok(lookups)
    }
}
