//! `group/`: observe, decide, act.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use drover_core::access::{ClaimResult, GrantSnapshot};
use drover_core::adopt::Reads;
use drover_core::cluster::Cluster;
use drover_core::group::diagnosis::Evidence;
use drover_core::group::resolve::Lookups;
use drover_core::group::{self, Action, Decision, Facts, Need, Revision, departure, retry};
use drover_core::report::Report;
use drover_core::stack::{Cause, GroupId, Shape};
use drover_core::workload::{Neighbourhood, Read, Workloads};
use drover_crds::condition::READY;
use drover_crds::{NodeGroup, NodeGroupStatus, Reason};
use jiff::{SignedDuration, Timestamp};

use super::caches::{Holdings, Known, SWEEP_PAUSE};
use super::dependent::Subject;
use super::{FIRST_RETRY, Fault, Outcome, Task};
use crate::history::{Actor, Mode, Name, Service};
use crate::support;
use crate::world::{Object, Recipe, World, Write};

const AFTER_ACTING: SignedDuration = SignedDuration::from_millis(200);

static CLUSTER: LazyLock<Arc<Cluster>> = LazyLock::new(|| Arc::new(support::cluster()));
static LOOKUPS: LazyLock<Lookups> =
    LazyLock::new(|| Lookups { release_version: Some("1.34.1-20260101".into()), ..support::lookups() });

/// There is nothing in the cluster but the groups' nodes and their pods.
fn surroundings() -> Workloads {
    let (unscheduled, neighbourhood) = (Some(Vec::new()), Some(Neighbourhood::default()));
    Workloads { unscheduled, neighbourhood, has_node_ports: Some(false), ..Workloads::default() }
}

impl Subject {
    fn group(&self) -> &Arc<NodeGroup> {
        self.object.group().unwrap()
    }

    fn id(&self) -> GroupId {
        GroupId { name: self.name.into(), ..support::group_id() }
    }

    fn with(&self, status: NodeGroupStatus) -> Object {
        let NodeGroup { metadata, spec, .. } = &**self.group();
        Object::Group(Arc::new(NodeGroup { metadata: metadata.clone(), spec: spec.clone(), status: Some(status) }))
    }
}

impl Task<'_> {
    pub async fn reconcile_group(&mut self, subject: &mut Subject, claim_result: ClaimResult) -> Outcome {
        if self.memory(|memory| memory.inventory.is_none()) {
            return Ok(None);
        }
        self.grounds.recipe = Some(Recipe::of(&subject.group().spec));
        self.grounds.mode = self.memory(|memory| memory.stores.as_ref().unwrap().mode);
        let outcome = self.step(subject, &claim_result).await;
        if outcome.is_err_and(|fault| fault != Fault::Stale) && !subject.object.is(READY) {
            let unchanged = subject.object.clone();
            self.report_with(subject, unchanged, &Report::waiting(Reason::AwsError, "a call failed")).await?;
        }
        outcome
    }

    async fn step(&mut self, subject: &mut Subject, claim_result: &ClaimResult) -> Outcome {
        let (facts, decision) = self.decide(subject, claim_result).await?;
        let Decision { mut status, node_patches, action, mut report, mut recheck_at } = decision;
        let is_busy = !node_patches.is_empty() || !matches!(action, None | Some(Action::Evict { .. }));
        for patch in node_patches {
            let seen = facts.nodes.iter().find(|node| node.name == patch.name).unwrap();
            match self.write(Write::Node(seen.clone(), patch)).await {
                Ok(()) | Err(Fault::Stale) => {}
                Err(fault) => return Err(fault),
            }
        }
        match action {
            None => {}
            Some(Action::RemoveFinalizer) => {
                self.set_finalizer(subject, false).await?;
                self.known(subject.name, std::mem::take);
                return Ok(None);
            }
            Some(Action::Evict { pods, .. }) => {
                let mut refusals = Vec::new();
                for pod in pods {
                    match self.write(Write::Evict(pod.clone().into())).await {
                        Err(Fault::Refused(why)) => refusals.push((pod, why.into())),
                        outcome => outcome?,
                    }
                }
                departure::explain_refusals(&facts, &refusals, &mut status, &mut report);
            }
            Some(action) => {
                action.note_sending(&mut status);
                let sending = subject.with(status.clone());
                self.store(subject, sending).await?;
                let outcome = self.write(Write::Aws(action.clone(), retry::token_prefix(&facts))).await;
                self.known(subject.name, |known| known.is_stale = true);
                status.unanswered_call.take_if(|_| outcome != Err(Fault::Unknown));
                if let Err(fault) = outcome {
                    let Some(refusal) = (match fault {
                        Fault::Refused(why) => retry::note_refusal(&mut status, &facts, &action, why),
                        _ => None,
                    }) else {
                        let failed = subject.with(status);
                        self.store(subject, failed).await?;
                        return Err(fault);
                    };
                    report = refusal;
                }
            }
        }
        if is_busy {
            recheck_at = Some(self.now() + AFTER_ACTING);
        }
        let new = subject.with(status);
        self.report_with(subject, new, &report).await?;
        Ok(recheck_at)
    }

    async fn decide(&mut self, subject: &Subject, claim_result: &ClaimResult) -> Result<(Facts, Decision), Fault> {
        if let Some((holdings, _)) = self.known(subject.name, |known| known.read.clone().filter(|_| !known.is_stale)) {
            let mut facts = self.facts(subject, claim_result, &holdings);
            let is_cheap = |need: &Need| matches!(need, Need::Lookups | Need::RollSlot | Need::Workloads(_));
            if let Some(decision) =
                self.complete(&mut facts, is_cheap).await?.filter(|it| !it.needs_direct_read(&facts))
            {
                return Ok((facts, decision));
            }
        }

        let is_current =
            |world: &World| world.resources.get(&subject.name).and_then(Object::version) == subject.object.version();
        if !self.read(Service::Management, is_current).await? {
            return Err(Fault::Stale);
        }
        let holdings = self.read_holdings(subject).await?;
        let mut facts = self.facts(subject, claim_result, &holdings);
        let nodes = |world: &World| {
            world.machines.values().filter(|it| it.group == subject.name).filter_map(|it| it.node.clone()).collect()
        };
        facts.nodes = self.read(Service::Nodes, nodes).await?;
        self.grounds.is_direct = true;
        let decision = self.complete(&mut facts, |_| true).await?.unwrap();
        Ok((facts, decision))
    }

    fn known<T>(&self, group: Name, work: impl FnOnce(&mut Known) -> T) -> T {
        self.memory(|memory| work(memory.inventory.as_mut().unwrap().entry(group).or_default()))
    }

    fn facts(&self, subject: &Subject, claim_result: &ClaimResult, holdings: &Holdings) -> Facts {
        let id = subject.id();
        let mut nodes = self.memory(|memory| memory.nodes.clone().unwrap());
        nodes.retain(|node| node.group() == Some((&id.namespace, &id.name)));
        Facts {
            group: subject.group().clone(),
            id,
            cluster: Some(CLUSTER.clone()),
            windows: Vec::new(),
            is_teardown: false,
            now: self.now(),
            watched_since: Timestamp::MIN,
            first_retry: FIRST_RETRY,
            settle_time: FIRST_RETRY,
            is_nudged: false,
            role_stacks: holdings.role_stacks.clone(),
            revisions: holdings.revisions.clone(),
            nodes,
            claim_result: claim_result.clone(),
            lookups: None,
            access: None,
            role_usage: None,
            evidence: None,
            eksctl: Reads::default(),
            rolling_ahead: Some(Vec::new()),
            workloads: surroundings(),
            causes: BTreeMap::new(),
            role_rights: BTreeMap::new(),
        }
    }

    async fn complete(&self, facts: &mut Facts, may_fetch: impl Fn(&Need) -> bool) -> Result<Option<Decision>, Fault> {
        loop {
            facts.now = self.now();
            match group::decide(facts) {
                Ok(decision) => return Ok(Some(decision)),
                Err(need) if may_fetch(&need) => self.fetch(need, facts).await?,
                Err(_) => return Ok(None),
            }
        }
    }

    async fn fetch(&self, need: Need, facts: &mut Facts) -> Result<(), Fault> {
        match need {
            Need::RollSlot | Need::Candidate { .. } | Need::Borrowers { .. } => {
                unreachable!("every roll has its turn, and nothing is adopted")
            }
            Need::RoleRights(role) => _ = facts.role_rights.insert(role.key(), group::RoleRights::default()),
            Need::Evidence { .. } => facts.evidence = Some(Evidence::default()),
            Need::RoleUsage => facts.role_usage = Some(Arc::new(self.role_usage().await?)),
            Need::Access => facts.access = Some(self.read_standing(facts).await?),
            Need::Lookups => {
                let role = facts.group.spec.role_arn().map(|role| role.parse().unwrap());
                facts.lookups = Some(Lookups { role, ..LOOKUPS.clone() });
            }
            Need::Cause { stack_id } => {
                let request_token = self.read(Service::Aws, |world| world.record.tokens[&stack_id].clone()).await?;
                facts.causes.insert(stack_id, Cause { message: "no capacity".into(), request_token });
            }
            Need::Workloads(Read::Pods { nodes }) => {
                for node in nodes {
                    let pod = self.read(Service::Nodes, |world| world.machines.get(&node)?.pod.clone()).await?;
                    facts.workloads.pods.insert(node, pod.into_iter().map(|(pod, _)| pod).collect());
                }
            }
            Need::Workloads(read) => unreachable!("the pods here are Jobs', which need no {read:?}"),
        }
        Ok(())
    }

    async fn read_standing(&self, facts: &Facts) -> Result<GrantSnapshot, Fault> {
        let ledger = self.read(Service::Access, |world| world.access.read_ledger()).await?;
        let aws_auth = self.read(Service::Access, |world| (*world.access.aws_auth.data).clone()).await?;
        let mut observations = BTreeMap::new();
        for role in facts.roles().into_iter().filter(|_| self.grounds.mode != Mode::ConfigMap) {
            observations.insert(role.key(), self.look(&role.key()).await?);
        }
        let grant_snapshot =
            GrantSnapshot { ledger, aws_auth, observations, ignores_aws_auth: self.grounds.mode == Mode::Api };
        for role in grant_snapshot.observations.keys().filter(|role| grant_snapshot.is_news(role)) {
            self.doubt_entry(role.clone());
        }
        Ok(grant_snapshot)
    }

    /// Only the stacks that there is a lead to, and each in several calls.
    async fn read_holdings(&self, subject: &Subject) -> Result<Arc<Holdings>, Fault> {
        let (id, group, began) = (subject.id(), subject.group(), self.now());
        let mut names: BTreeSet<_> = self.known(subject.name, |known| {
            let read = known.read.iter().flat_map(|(holdings, _)| holdings.stacks()).map(|stack| &stack.name);
            read.chain(&known.discovered).cloned().collect()
        });
        let status = group.status.as_ref().unwrap();
        names.extend(status.revisions.iter().map(|revision| revision.stack_name.clone()));
        names.extend(status.pending_stack.as_ref().map(|pending| pending.name.clone()));
        names.insert(id.revision_name(&Shape::of(&group.spec)));
        names.extend((!group.spec.supplies_role()).then(|| id.role_stack_name(&group.spec)));

        let mut holdings = Holdings::default();
        for name in &names {
            let describe = |world: &World| (world.role_stacks.get(name).cloned(), world.revisions.get(name).cloned());
            let (role_stack, revision) = self.read(Service::Aws, describe).await?;
            holdings.role_stacks.extend(role_stack);
            if let Some(revision) = revision {
                let managed = self.read(Service::Aws, |world| world.revisions.get(name)?.managed.clone()).await?;
                let scaling_group =
                    self.read(Service::Aws, |world| world.revisions.get(name)?.scaling_group.clone()).await?;
                holdings.revisions.push(Revision { scaling_group, managed, ..revision });
            }
        }
        holdings.revisions.sort_by_key(|revision| revision.deployed.record.sequence);
        let (holdings, now) = (Arc::new(holdings), self.now());
        self.known(subject.name, |known| {
            known.discovered.retain(|name| !names.contains(name));
            (known.is_stale, known.read) = (!known.discovered.is_empty(), Some((holdings.clone(), began)));
        });
        self.memory(|memory| memory.wake(Actor::Poller, now + SWEEP_PAUSE));
        Ok(holdings)
    }
}
