//! A cluster's groups and its access pass, taking turns until all are at rest.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_core::access::entries::{EntryObservation, Existence};
use drover_core::access::usage::RoleUsage;
use drover_core::access::{Arn, Claimant, Key, Request};
use drover_core::cluster::Cluster;
use drover_core::group::Facts;
use drover_core::iam::permission_set::{Lookup, PermissionSets};
use drover_core::mapping::{self, Step};
use drover_core::precheck::{self, AsDependent, CascadingDeletion, Precheck};
use drover_core::workload::{Node, Workloads};
use drover_crds::WorkloadCluster;
use jiff::{SignedDuration, Timestamp};

use super::access::AccessDryRun;
use super::group::{GroupDryRun, Lack};
use super::{AccessFacts, Need, Preview, Scope};

/// A group needs a turn to claim its role, one to use it, and one to give up the former.
const MAX_TURNS: usize = 10;

pub struct DryRun {
    scope: Scope,
    resource: WorkloadCluster,
    /// Until it is known which stack each is to adopt.
    unstarted: BTreeMap<Claimant, Facts>,
    groups: BTreeMap<Claimant, GroupDryRun>,
    access: AccessDryRun,
    workloads: Option<Workloads>,
    permission_sets: PermissionSets,
}

impl DryRun {
    /// `resource` is the scope's own, and `groups` are the facts of its [`Scope::open_groups`]. Each is to have
    /// every Node of the cluster: which are a stack's to adopt shows only later.
    pub fn new(
        scope: Scope,
        resource: WorkloadCluster,
        cluster: Cluster,
        groups: Vec<Facts>,
        access: AccessFacts,
        now: Timestamp,
    ) -> Self {
        let unstarted = groups.into_iter().map(|facts| (facts.group.dependent().claimant(), facts)).collect();
        let access = AccessDryRun::new(cluster, access, now);
        Self {
            scope,
            resource,
            unstarted,
            groups: BTreeMap::new(),
            access,
            workloads: None,
            permission_sets: PermissionSets::default(),
        }
    }

    /// Call it again once the need is met.
    pub fn run(&mut self) -> Result<(), Need> {
        let mut named = self.scope.mappings.iter().filter_map(|edit| edit.resource.spec.permission_set.as_ref());
        if named.any(|name| self.permission_sets.role_of(name) == Lookup::Unknown) {
            return Err(Need::PermissionSets);
        }
        self.start_groups()?;
        for _ in 0..MAX_TURNS {
            let requests = self.requests();
            self.access.settle(&self.resource, &requests)?;
            let mut has_moved = false;
            for (claimant, group) in &mut self.groups {
                let advanced = group.advance(&self.access, self.workloads.as_ref());
                has_moved |= advanced.map_err(|lack| need_of(lack, claimant, &self.scope))?;
                self.access.departed.extend(group.departed());
                group.new_roles().for_each(|(role, stack)| self.access.add_role(&role, stack));
                group.unmapped_by_eks().for_each(|role| self.access.unmap(role));
            }
            if !has_moved {
                break;
            }
        }
        for (claimant, group) in &self.groups {
            group.lost_policies().map_err(|lack| need_of(lack, claimant, &self.scope))?;
        }
        if self.workloads.is_none() && self.groups.values().any(GroupDryRun::disrupts_pods) {
            return Err(need_of_workloads(&self.scope));
        }
        Ok(())
    }

    /// Where to put what a [`Need::Group`] asks for.
    pub fn facts_of(&mut self, group: &Claimant) -> &mut Facts {
        let started = self.groups.get_mut(group).map(|group| &mut group.facts);
        started.or(self.unstarted.get_mut(group)).expect("a need names a group of the rehearsal")
    }

    pub fn absorb_physical_ids(&mut self, group: &Claimant, physical_ids: BTreeMap<String, String>) {
        if let Some(group) = self.groups.get_mut(group) {
            group.physical_ids = Some(physical_ids);
        }
    }

    pub fn absorb_workloads(&mut self, mut workloads: Workloads) {
        let claims: Vec<_> = workloads.pods.values().flatten().flat_map(|pod| pod.claims.clone()).collect();
        for claim in claims {
            workloads.volumes.entry(claim).or_default();
        }
        workloads.neighbourhood.get_or_insert_default();
        workloads.prospects.get_or_insert_default();
        self.workloads = Some(workloads);
    }

    /// Judges each group's pods against the cluster as all the edits together would leave it.
    fn judge_pods(&mut self) {
        let Some(mut workloads) = self.workloads.take() else { return };
        let all = workloads.neighbourhood.iter().flat_map(|it| &it.nodes).map(AsRef::as_ref);
        let untouched =
            all.filter(|node: &&Node| node.takes_pods() && !self.groups.values().any(|group| group.has(node)));
        let staying: Vec<Node> =
            untouched.chain(self.groups.values().flat_map(GroupDryRun::staying_nodes)).cloned().collect();
        let new: Vec<_> = self.groups.iter().filter_map(|(name, it)| Some((name.clone(), it.prospect()?))).collect();
        let of_autoscalers = workloads.prospects.take().unwrap_or_default();
        for (claimant, group) in self.groups.iter_mut().filter(|(_, group)| group.disrupts_pods()) {
            let of_others = new.iter().filter(|(other, _)| other != claimant).map(|(_, prospect)| prospect);
            workloads.prospects = Some(of_autoscalers.iter().chain(of_others).cloned().collect());
            group.judge_pods(&workloads, staying.iter().filter(|node| !group.has(node)).collect());
        }
    }

    pub fn absorb_role_usage(&mut self, role_usage: Arc<RoleUsage>) {
        self.access.role_usage = Some(role_usage);
    }

    pub fn absorb_observation(&mut self, principal: &Key, observation: &EntryObservation) {
        self.access.absorb(principal, observation);
    }

    pub fn absorb_roles(&mut self, roles: &[(Arn, Timestamp)]) {
        self.permission_sets.absorb(roles, Timestamp::UNIX_EPOCH, SignedDuration::ZERO);
    }

    pub fn absorb_existence(&mut self, principal: Key, existence: Existence) {
        self.access.principals.insert(principal, existence);
    }

    pub fn into_preview(mut self) -> Preview {
        self.judge_pods();
        let Self { mut scope, mut groups, access, resource, .. } = self;
        for edit in &mut scope.groups {
            if let Some(group) = groups.remove(&edit.resource.dependent().claimant()) {
                group.conclude(&mut edit.change);
            }
        }
        for edit in &mut scope.mappings {
            let (mapping, dependent) = (&edit.resource, edit.resource.dependent());
            if precheck::check(dependent, Some(&resource), CascadingDeletion::of_cluster(&resource, dependent).as_ref())
                == Precheck::Open
            {
                let claim_result = access.claim_result(&dependent.claimant());
                if let Step::Report(report) = mapping::decide(mapping, Some(&claim_result)) {
                    edit.change.ends_with(&report);
                }
                edit.change.finds(
                    &mapping::findings(mapping, &claim_result),
                    mapping.status.as_ref().map(|status| &status.progress),
                );
            }
        }
        if let Some((edit, blocked_by)) = scope.cluster.as_mut().zip(access.plan.blocked_by.as_ref()) {
            edit.change.ends_with(blocked_by);
        }
        Preview {
            access: access.changes(resource.metadata.name.as_deref().unwrap_or_default()),
            ..scope.into_preview()
        }
    }

    fn start_groups(&mut self) -> Result<(), Need> {
        for (claimant, facts) in &self.unstarted {
            if let Err(need) = facts.adoption() {
                return Err(need_of(Lack::Fact(need), claimant, &self.scope));
            }
        }
        for (claimant, facts) in std::mem::take(&mut self.unstarted) {
            let resource = facts.group.clone();
            match GroupDryRun::new(facts) {
                Ok(group) => _ = self.groups.insert(claimant, group),
                Err(unreadable) => self.scope.stall(&resource, &unreadable),
            }
        }
        Ok(())
    }

    fn requests(&self) -> Vec<Request> {
        let groups = self.scope.groups.iter().map(|edit| {
            let rehearsed = self.groups.get(&edit.resource.dependent().claimant());
            Request::of_group(rehearsed.map_or(&edit.resource, |it| &it.facts.group), &self.resource)
        });
        let mappings = self.scope.mappings.iter().map(|edit| {
            let cascade = CascadingDeletion::of_cluster(&self.resource, edit.resource.dependent());
            Request::of_mapping(&edit.resource, &self.resource, cascade.as_ref(), &self.permission_sets)
        });
        groups.chain(mappings).collect()
    }
}

fn need_of(lack: Lack, group: &Claimant, scope: &Scope) -> Need {
    match lack {
        Lack::Fact(need) => Need::Group { group: group.clone(), need: Box::new(need) },
        Lack::PhysicalIds { stack_id } => Need::PhysicalIds { group: group.clone(), stack_id },
        Lack::Workloads => need_of_workloads(scope),
    }
}

fn need_of_workloads(scope: &Scope) -> Need {
    Need::Workloads(scope.groups.iter().map(|edit| Arc::new(edit.resource.clone())).collect())
}
