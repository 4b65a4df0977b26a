//! A cluster's groups and its access pass, taking turns until all are at rest.

use std::collections::BTreeMap;

use drover_crds::{NodeGroupSpec, WorkloadCluster};
use jiff::Timestamp;

use super::access::AccessRehearsal;
use super::group::{GroupRehearsal, NeedsLookups};
use super::{AccessFacts, Preview, Scope};
use crate::access::entries::Sighting;
use crate::access::usage::Survey;
use crate::access::{Arn, Claimant, Key, Request};
use crate::cluster::Cluster;
use crate::gate::{AsTenant, Gate};
use crate::group::resolve::Lookups;
use crate::group::{Facts, ImageChoice};
use crate::mapping::{self, Step};

/// A group needs a turn to claim its role, one to use it, and one to give up the former.
const MAX_TURNS: usize = 10;

pub struct Rehearsal {
    scope: Scope,
    resource: WorkloadCluster,
    groups: BTreeMap<Claimant, GroupRehearsal>,
    access: AccessRehearsal,
}

/// Something to read from AWS before the rehearsal can go on.
#[derive(Clone, Debug)]
pub enum Need {
    Lookups {
        group: Claimant,
        spec: Box<NodeGroupSpec>,
        image: ImageChoice,
    },
    Survey,
    /// Each principal, and how the listing of access entries spells it.
    Sightings(Vec<(Arn, Option<String>)>),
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
        Self { scope, resource, groups, access: AccessRehearsal::new(cluster, access, now) }
    }

    /// Call it again once the need is met.
    pub fn run(&mut self) -> Result<(), Need> {
        for _ in 0..MAX_TURNS {
            let requests = self.requests();
            self.access.settle(&self.resource, &requests)?;
            let mut has_moved = false;
            for (claimant, group) in &mut self.groups {
                has_moved |= group.advance(&self.access).map_err(|NeedsLookups(image)| Need::Lookups {
                    group: claimant.clone(),
                    spec: Box::new(group.facts.group.spec.clone()),
                    image,
                })?;
                self.access.departed.extend(group.departed());
                group.new_roles().for_each(|(role, stack)| self.access.add_role(&role, stack));
                group.unmapped_by_eks().for_each(|role| self.access.unmap(role));
            }
            if !has_moved {
                break;
            }
        }
        Ok(())
    }

    pub fn absorb_lookups(&mut self, group: &Claimant, lookups: Lookups) {
        if let Some(group) = self.groups.get_mut(group) {
            group.facts.lookups = Some(lookups);
        }
    }

    pub fn absorb_survey(&mut self, survey: Survey) {
        self.access.survey = Some(survey);
    }

    pub fn absorb_sighting(&mut self, principal: &Key, sighting: &Sighting) {
        self.access.absorb(principal, sighting);
    }

    pub fn into_preview(self) -> Preview {
        let Self { mut scope, mut groups, access, resource, .. } = self;
        for edit in &mut scope.groups {
            if let Some(group) = groups.remove(&edit.resource.tenant().claimant()) {
                group.conclude(&mut edit.change);
            }
        }
        for edit in &mut scope.mappings {
            let (mapping, tenant) = (&edit.resource, edit.resource.tenant());
            if crate::gate::check(tenant, Some(&resource), None) == Gate::Open {
                let verdict = access.verdict(&tenant.claimant());
                if let Step::Report(report) = mapping::decide(mapping, Some(&verdict)) {
                    edit.change.ends_with(&report);
                }
                edit.change.finds(&verdict.findings, mapping.status.as_ref().map(|status| &status.progress));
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
        let mappings = self.scope.mappings.iter().map(|it| Request::of_mapping(&it.resource, &self.resource, None));
        groups.chain(mappings).collect()
    }
}
