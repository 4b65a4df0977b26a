//! `access/`: the pass, and its questions to AWS.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drover_core::access::entries::{Entries, Existence};
use drover_core::access::usage::{RoleUsage, User};
use drover_core::access::{self, Arn, Data, Deletion, EntryInputs, Inputs, Key, Ledger, Plan, Request, RequiredReads};
use drover_core::stack::Phase;
use drover_crds::{AccessBackend, keys};
use jiff::{SignedDuration, Timestamp};

use super::caches::{CLUSTER, Stores};
use super::{FIRST_RETRY, Fault, Memory, Outcome, SWEEP_INTERVAL, Task};
use crate::history::{Actor, Mode, Service, Who};
use crate::support::{ACCOUNT, at};
use crate::world::{ConfigMap, ENTRY_DELAY, MapName, Object, World, Write};

const ATTEMPTS: usize = 10;
const RESYNC: SignedDuration = SignedDuration::from_secs(60);
pub const GOOD_FOR: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Default)]
pub struct Questions {
    answers: BTreeMap<Key, Vec<User>>,
    has_failed: bool,
    open: Option<Open>,
}

#[derive(Clone)]
struct Open {
    roles: BTreeSet<Key>,
    is_urgent: bool,
    due: Timestamp,
    /// With the time at which it came.
    answer: Option<(Result<RoleUsage, Fault>, Timestamp)>,
}

impl Questions {
    /// Returns when the survey behind the answers began.
    fn collect_answers(&mut self, now: Timestamp) -> Option<Timestamp> {
        self.answers.clear();
        let Open { roles, due, answer, .. } = self.open.take_if(|open| open.answer.is_some())?;
        let (outcome, at) = answer?;
        self.has_failed = outcome.is_err();
        let role_usage = outcome.ok().filter(|_| now.duration_since(at) < GOOD_FOR)?;
        self.answers = roles.into_iter().map(|role| (role.clone(), role_usage.users_of(&role))).collect();
        Some(due)
    }

    fn forget_changed(&mut self, ledger: &Ledger, plan: &Plan) {
        if let Some(open) = &mut self.open {
            open.roles.retain(|role| ledger.grants.get(role) == plan.ledger_after.grants.get(role));
        }
    }
}

impl Memory {
    /// A process that began after the deletion has not seen it happen.
    fn as_seen(&self, deletion: Deletion) -> Deletion {
        let is_watched = self.started < deletion.since && self.settled_deletion < Some(deletion.since);
        Deletion { since: deletion.since.max(self.started), last_data: deletion.last_data.filter(|_| is_watched) }
    }

    fn ask(&mut self, plan: &Plan, now: Timestamp) {
        let (is_urgent, roles) = (!plan.questions.is_empty(), &plan.questions | &plan.retained);
        let Questions { open, has_failed, .. } = &mut self.questions;
        open.take_if(|open| roles.is_empty() || (!open.is_urgent && (is_urgent || open.roles.is_empty())));
        if !roles.is_empty() && open.is_none() {
            let due = match (is_urgent, has_failed) {
                (true, false) => now,
                (true, true) => now + FIRST_RETRY / 4,
                (false, _) => now + SWEEP_INTERVAL,
            };
            *open = Some(Open { roles, is_urgent, due, answer: None });
            self.due.insert(Actor::Surveyor, due);
        }
    }
}

struct Live {
    aws_auth: ConfigMap,
    deletion: Option<Deletion>,
    ledger: ConfigMap,
    salvage: ConfigMap,
}

impl Task<'_> {
    pub async fn access_pass(&mut self) -> Outcome {
        let mode = self.memory(|memory| Some(memory.stores.as_ref().filter(|_| memory.nodes.is_some())?.mode));
        let Some(mode) = mode else { return Ok(None) };
        let now = self.now();
        self.grounds.mode = mode;
        self.grounds.began = self.memory(|memory| memory.questions.collect_answers(now)).unwrap_or(now);
        self.grounds.surveyed = self.memory(|memory| memory.questions.answers.keys().cloned().collect());
        self.grounds.began = self.grounds.began.min(self.memory(|memory| memory.scout.collect(now)));

        let mut settled: Option<(Ledger, Arc<Data>)> = None;
        for _ in 0..ATTEMPTS {
            let read = |world: &World| (world.access.aws_auth.clone(), world.access.absence.clone());
            let (aws_auth, absence) = self.read(Service::Access, read).await?;
            let mut live = Live {
                aws_auth,
                deletion: absence.map(|absence| self.memory(|memory| memory.as_seen(absence.deletion))),
                ledger: self.read(Service::Access, |world| world.access.ledger.clone()).await?,
                salvage: self.read(Service::Access, |world| world.access.salvage.clone()).await?,
            };
            let stored = Ledger::read(&live.ledger.data).unwrap();
            let entries = self.known_entries(&stored);
            let ledger = settled.take().filter(|(_, written)| *written == live.ledger.data);
            let ledger = ledger.map_or_else(|| stored.clone(), |(ledger, _)| ledger);
            let grace = live.deletion.as_ref().and_then(|deletion| deletion.grace_ends(&ledger));
            if let Some(end) = grace.filter(|end| mode != Mode::Api && self.now() < *end) {
                return Ok(Some(end));
            }
            let plan = self.decide_access(&live, &ledger, &stored, entries.as_ref()).await?;
            self.grounds.undoes_deletion = live.deletion.as_ref().is_some_and(|it| it.last_data.is_some())
                && self.memory(|memory| memory.stores.as_ref().unwrap().backend) != AccessBackend::AccessEntries;
            self.memory(|memory| memory.questions.forget_changed(&ledger, &plan));
            let version = live.ledger.version;
            if plan.releases_without_writing(&stored) && !self.memory(|memory| memory.is_ledger_settled) {
                let unchanged = live.ledger.data.clone();
                self.put(MapName::Ledger, &mut live.ledger, unchanged).await?;
            }
            let written = self.write_plan(&mut live, &plan).await;
            self.memory(|memory| {
                memory.is_ledger_settled |= live.ledger.version != version;
                memory.is_ledger_settled &= written.is_ok();
            });
            match written {
                Ok(true) => {
                    let since = live.deletion.map(|deletion| deletion.since);
                    self.memory(|memory| memory.settled_deletion = memory.settled_deletion.max(since));
                    return Ok(Some(self.publish(plan, &stored)));
                }
                Ok(false) => settled = Some((ledger, live.ledger.data)),
                Err(Fault::Stale) => {}
                Err(fault) => return Err(fault),
            }
        }
        Err(Fault::Stale)
    }

    /// From the caches, and again from storage if the plan rests on a resource that has changed.
    async fn decide_access(
        &self,
        live: &Live,
        ledger: &Ledger,
        stored: &Ledger,
        entries: Option<&Entries>,
    ) -> Result<Plan, Fault> {
        let cached = self.memory(|memory| memory.stores.clone().unwrap());
        let plan = self.plan(&cached, live, ledger, entries);
        let is_repair = plan.required_reads(stored) == RequiredReads::Claimants(BTreeSet::new());
        if is_repair && self.memory(|memory| memory.findings == plan.findings) {
            return Ok(plan);
        }
        let current = self.read(Service::Management, Stores::of).await?;
        let is_same = current.backend == cached.backend
            && current.resources.values().map(Object::version).eq(cached.resources.values().map(Object::version));
        Ok(if is_same { plan } else { self.plan(&current, live, ledger, entries) })
    }

    fn plan(&self, stores: &Stores, live: &Live, ledger: &Ledger, entries: Option<&Entries>) -> Plan {
        let request = |object: &Object| match object {
            Object::Group(group) => Request::of_group(group, &CLUSTER),
            Object::Mapping(mapping) => Request::of_mapping(mapping, &CLUSTER, None),
        };
        let memory = self.process.memory.borrow();
        let inputs = Inputs {
            requests: &stores.resources.values().map(request).collect::<Vec<_>>(),
            aws_auth: &live.aws_auth.data,
            deletion: live.deletion.as_ref(),
            ledger,
            salvage: &live.salvage.data,
            operator: Some(&Who::Operator.arn()),
            protected: &[Who::Guard.arn()],
            usage: &memory.questions.answers,
            usage_error: memory.questions.has_failed.then_some("throttled"),
            principals: &memory.principals,
            interference: None,
            is_suspended: false,
            cluster_reads_aws_auth: self.grounds.mode != Mode::Api,
        };
        let delay = SignedDuration::from_secs(ENTRY_DELAY + 2);
        let eks = EntryInputs { backend: stores.backend, entries, account: ACCOUNT, now: self.now(), delay };
        access::plan_with_entries(inputs, eks).unwrap()
    }

    /// Returns false if someone else wrote aws-auth first.
    async fn write_plan(&self, live: &mut Live, plan: &Plan) -> Result<bool, Fault> {
        if plan.needs_version_bump {
            let unchanged = live.aws_auth.clone();
            self.put(MapName::AwsAuth, &mut live.aws_auth, unchanged.data).await?;
        }
        self.replace(MapName::Salvage, &mut live.salvage, plan.salvage.clone()).await?;
        self.replace(MapName::Ledger, &mut live.ledger, plan.ledger_before.to_data()).await?;
        let mut edited = Data::clone(&live.aws_auth.data);
        edited.extend(plan.edits.clone());
        match self.replace(MapName::AwsAuth, &mut live.aws_auth, edited).await {
            Err(Fault::Stale) => return Ok(false),
            outcome => outcome?,
        }
        if plan.ledger_after != plan.ledger_before {
            self.replace(MapName::Ledger, &mut live.ledger, plan.ledger_after.to_data()).await?;
        }
        Ok(true)
    }

    async fn replace(&self, name: MapName, map: &mut ConfigMap, data: Data) -> Result<(), Fault> {
        if data == *map.data { Ok(()) } else { self.put(name, map, Arc::new(data)).await }
    }

    async fn put(&self, name: MapName, map: &mut ConfigMap, data: Arc<Data>) -> Result<(), Fault> {
        self.write(Write::ConfigMap(name, ConfigMap { version: map.version, data })).await?;
        let mut world = self.process.world.borrow_mut();
        *map = world.access.map_mut(name).clone();
        // The watch knows the pass's own writes.
        world.news.remove(&Service::Access);
        Ok(())
    }

    fn publish(&self, plan: Plan, stored: &Ledger) -> Timestamp {
        self.dispatch(&plan);
        let now = self.now();
        let next = if plan.is_last(stored) && plan.lookups.is_empty() { plan.due.unwrap_or(now + RESYNC) } else { now };
        self.memory(|memory| {
            memory.ask(&plan, now);
            // Nobody deletes a role or user here, so the answer cannot be stale.
            let found = |arn: &Arn| Existence::Found {
                arn: arn.clone(),
                id: arn.key().to_string(),
                created: at(0),
                trusts_ec2: true,
            };
            memory.principals.extend(plan.lookups.iter().map(|arn| (arn.key(), found(arn))));
            let old = memory.claim_results.replace(plan.claim_results.clone()).unwrap_or_default();
            for (claimant, _) in
                plan.claim_results.iter().filter(|(claimant, claim_result)| old.get(claimant) != Some(claim_result))
            {
                memory.wake(Actor::ClusterDependent(claimant.name.parse().unwrap()), now);
            }
            memory.findings = plan.findings;
        });
        next
    }

    pub async fn answer_questions(&self) -> Outcome {
        let Some(due) = self.memory(|memory| Some(memory.questions.open.as_ref()?.due)) else { return Ok(None) };
        let (role_usage, now) = (self.role_usage().await, self.now());
        self.memory(|memory| {
            // Otherwise the question has been withdrawn.
            if let Some(open) = memory.questions.open.as_mut().filter(|open| open.due == due) {
                open.answer = Some((role_usage, now));
                memory.wake(Actor::AccessPass, now);
            }
        });
        Ok(None)
    }

    /// Stacks, managed groups and instances, each at a moment of its own.
    pub async fn role_usage(&self) -> Result<RoleUsage, Fault> {
        let kinds: [fn(&User) -> bool; 3] = [
            |user| matches!(user, User::DroverStack(_) | User::EksctlStack(_)),
            |user| matches!(user, User::ManagedGroup(_)),
            |user| matches!(user, User::Instance(_)),
        ];
        let mut role_usage = RoleUsage::default();
        for is_of_kind in kinds {
            for (role, user) in self.read(Service::Aws, users).await?.into_iter().filter(|(_, user)| is_of_kind(user)) {
                role_usage.add(&role, user);
            }
        }
        Ok(role_usage)
    }
}

fn users(world: &World) -> Vec<(String, User)> {
    let mut users: Vec<_> = world.foreign.iter().filter_map(|it| Some((it.role.to_string(), it.as_user()?))).collect();
    for revision in world.revisions.values().filter(|revision| revision.stack.status.phase() != Phase::CreateFailed) {
        let (role, name) = (&revision.stack.tags[keys::ROLE], &revision.stack.name);
        let managed = revision.managed.as_ref().map(|_| User::ManagedGroup(name.clone()));
        let instances = revision.instances().map(|instance| User::Instance(instance.id.clone()));
        let all = [User::DroverStack(name.clone())].into_iter().chain(managed).chain(instances);
        users.extend(all.map(|user| (role.clone(), user)));
    }
    users
}
