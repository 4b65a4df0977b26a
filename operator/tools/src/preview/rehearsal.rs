//! A cluster's groups and its access pass, taking turns until all are at rest.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_core::access::entries::{Existence, Sighting};
use drover_core::access::usage::Survey;
use drover_core::access::{Arn, Claimant, Key, Request};
use drover_core::cluster::Cluster;
use drover_core::gate::{self, AsTenant, Gate, Sweep};
use drover_core::group::resolve::Lookups;
use drover_core::group::{Facts, RoleRights};
use drover_core::mapping::{self, Step};
use drover_core::workload::{Node, Workloads};
use drover_crds::WorkloadCluster;
use jiff::Timestamp;

use super::access::AccessRehearsal;
use super::group::{GroupRehearsal, Lack};
use super::{AccessFacts, Need, Preview, Scope};

/// A group needs a turn to claim its role, one to use it, and one to give up the former.
const MAX_TURNS: usize = 10;

pub struct Rehearsal {
    scope: Scope,
    resource: WorkloadCluster,
    groups: BTreeMap<Claimant, GroupRehearsal>,
    access: AccessRehearsal,
    workloads: Option<Workloads>,
}

impl Rehearsal {
    /// `resource` is the scope's own, and `groups` are the facts of its [`Scope::open_groups`], each with any
    /// stack that it is to adopt.
    pub fn new(
        scope: Scope,
        resource: WorkloadCluster,
        cluster: Cluster,
        groups: Vec<Facts>,
        access: AccessFacts,
        now: Timestamp,
    ) -> Self {
        let groups = groups.into_iter().map(|it| (it.group.tenant().claimant(), GroupRehearsal::new(it))).collect();
        Self { scope, resource, groups, access: AccessRehearsal::new(cluster, access, now), workloads: None }
    }

    /// Call it again once the need is met.
    pub fn run(&mut self) -> Result<(), Need> {
        for _ in 0..MAX_TURNS {
            let requests = self.requests();
            self.access.settle(&self.resource, &requests)?;
            let mut has_moved = false;
            for (claimant, group) in &mut self.groups {
                let advanced = group.advance(&self.access, self.workloads.as_ref());
                has_moved |= advanced.map_err(|lack| need_of(lack, claimant, group, &self.scope))?;
                self.access.departed.extend(group.departed());
                group.new_roles().for_each(|(role, stack)| self.access.add_role(&role, stack));
                group.unmapped_by_eks().for_each(|role| self.access.unmap(role));
            }
            if !has_moved {
                break;
            }
        }
        for (claimant, group) in &self.groups {
            group.lost_policies().map_err(|lack| need_of(lack, claimant, group, &self.scope))?;
        }
        if self.workloads.is_none() && self.groups.values().any(GroupRehearsal::disrupts_pods) {
            return Err(need_of_workloads(&self.scope));
        }
        Ok(())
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
            untouched.chain(self.groups.values().flat_map(GroupRehearsal::staying_nodes)).cloned().collect();
        let new: Vec<_> = self.groups.iter().filter_map(|(name, it)| Some((name.clone(), it.prospect()?))).collect();
        let of_autoscalers = workloads.prospects.take().unwrap_or_default();
        for (claimant, group) in self.groups.iter_mut().filter(|(_, group)| group.disrupts_pods()) {
            let of_others = new.iter().filter(|(other, _)| other != claimant).map(|(_, prospect)| prospect);
            workloads.prospects = Some(of_autoscalers.iter().chain(of_others).cloned().collect());
            group.judge_pods(&workloads, staying.iter().filter(|node| !group.has(node)).collect());
        }
    }

    pub fn absorb_lookups(&mut self, group: &Claimant, lookups: Lookups) {
        if let Some(group) = self.groups.get_mut(group) {
            group.facts.lookups = Some(lookups);
        }
    }

    pub fn absorb_role_rights(&mut self, group: &Claimant, role: &Arn, rights: RoleRights) {
        if let Some(group) = self.groups.get_mut(group) {
            group.facts.role_rights.insert(role.key(), rights);
        }
    }

    pub fn absorb_survey(&mut self, survey: Survey) {
        self.access.survey = Some(survey);
    }

    pub fn absorb_sighting(&mut self, principal: &Key, sighting: &Sighting) {
        self.access.absorb(principal, sighting);
    }

    pub fn absorb_existence(&mut self, principal: Key, existence: Existence) {
        self.access.principals.insert(principal, existence);
    }

    pub fn into_preview(mut self) -> Preview {
        self.judge_pods();
        let Self { mut scope, mut groups, access, resource, .. } = self;
        for edit in &mut scope.groups {
            if let Some(group) = groups.remove(&edit.resource.tenant().claimant()) {
                group.conclude(&mut edit.change);
            }
        }
        for edit in &mut scope.mappings {
            let (mapping, tenant) = (&edit.resource, edit.resource.tenant());
            if gate::check(tenant, Some(&resource), Sweep::of_cluster(&resource, tenant).as_ref()) == Gate::Open {
                let verdict = access.verdict(&tenant.claimant());
                if let Step::Report(report) = mapping::decide(mapping, Some(&verdict)) {
                    edit.change.ends_with(&report);
                }
                edit.change.finds(
                    &mapping::findings(mapping, &verdict),
                    mapping.status.as_ref().map(|status| &status.progress),
                );
            }
        }
        if let Some((edit, obstacle)) = scope.cluster.as_mut().zip(access.plan.obstacle.as_ref()) {
            edit.change.ends_with(obstacle);
        }
        Preview {
            access: access.changes(resource.metadata.name.as_deref().unwrap_or_default()),
            ..scope.into_preview()
        }
    }

    fn requests(&self) -> Vec<Request> {
        let groups = self.scope.groups.iter().map(|edit| {
            let rehearsed = self.groups.get(&edit.resource.tenant().claimant());
            Request::of_group(rehearsed.map_or(&edit.resource, |it| &it.facts.group), &self.resource)
        });
        let mappings = self.scope.mappings.iter().map(|edit| {
            let sweep = Sweep::of_cluster(&self.resource, edit.resource.tenant());
            Request::of_mapping(&edit.resource, &self.resource, sweep.as_ref())
        });
        groups.chain(mappings).collect()
    }
}

fn need_of(lack: Lack, claimant: &Claimant, group: &GroupRehearsal, scope: &Scope) -> Need {
    match lack {
        Lack::Lookups(image) => {
            Need::Lookups { group: claimant.clone(), spec: Box::new(group.facts.group.spec.clone()), image }
        }
        Lack::RoleRights(role) => Need::RoleRights { group: claimant.clone(), role: Box::new(role) },
        Lack::Workloads => need_of_workloads(scope),
    }
}

fn need_of_workloads(scope: &Scope) -> Need {
    Need::Workloads(scope.groups.iter().map(|edit| Arc::new(edit.resource.clone())).collect())
}
