//! A tenant's group, against its limits.
//!
//! A group that grows counts each sibling as the larger of what that asks for and what it has been given. One watch
//! brings all their edits in order, so of two that grow at once the later sees the earlier.

use drover_crds::{NodeGroup, NodeGroupSpec, Tenant};

use crate::fleet::name_of;
use crate::group::Facts;
use crate::group::budget::Budget;
use crate::precheck;
use crate::report::Report;
use crate::stack::Settings;
use crate::tenant::{check_group, refusal};
use crate::text::some_of;

impl Facts {
    pub fn tenant(&self) -> Option<&Tenant> {
        self.fleet.tenant_of(&self.group)
    }

    /// `spec` has its bounds filled in. Returns how much of `maxNodes` a tenant's group now has.
    pub(in crate::group) fn check_tenancy(&self, spec: &NodeGroupSpec) -> Result<Option<u32>, Report> {
        // A tenant's entry may have been removed since the precheck, and that is no promotion.
        if let Some(cluster) = self.fleet.cluster(&spec.cluster) {
            precheck::check_namespace(cluster, &self.id.namespace)?;
        }
        let Some(tenant) = self.tenant() else { return Ok(None) };
        let blocked = self.fleet.policy_of(&spec.cluster).map_or(&[][..], |policy| &policy.blocked);
        check_group(tenant, &self.group.spec, blocked)?;

        let (wanted, held) = (upper_bound(spec), self.nodes_held());
        let given = held.max(reserved_by(&self.group).unwrap_or_default());
        let (others, limit) = (self.nodes_of_siblings(wanted > given)?, tenant.max_nodes.unwrap_or_default());
        if wanted >= given && wanted.saturating_add(others) > limit {
            let problem = format!(
                "counts {wanted} nodes and the namespace's other groups {others}, past the tenant's maxNodes of {limit}; \
                 lower one of them"
            );
            return Err(refusal(tenant, "spec.maxSize", &problem));
        }
        // A group whose nodes have yet to leave has not given up their places.
        Ok(Some(wanted.max(held)))
    }

    /// What its revisions could grow to as they stand, without a surge.
    pub(in crate::group) fn nodes_held(&self) -> u32 {
        let settings = self.revisions.iter().map(|revision| &revision.deployed.record.settings);
        settings.map(|it| it.bounds.map_or(it.max_size, |bounds| bounds.max)).max().unwrap_or_default()
    }

    /// A group that asks for no more than it has counts only its elders, so a lower limit stalls the newest.
    fn nodes_of_siblings(&self, is_growing: bool) -> Result<u32, Report> {
        let own = &*self.group;
        if let Some(tenant) = self.tenant().filter(|_| is_growing && !self.orphans.is_empty()) {
            let problem = format!(
                "cannot be counted against maxNodes while the orphaned stacks of {} run; apply or resume that NodeGroup, \
                 and delete it if they should go",
                some_of(&self.orphans)
            );
            return Err(refusal(tenant, "spec.maxSize", &problem));
        }
        let age = |group: &NodeGroup| (group.metadata.creation_timestamp.clone(), name_of(group));
        let siblings =
            self.fleet.groups_of(&own.spec.cluster).filter(|it| it.metadata.namespace == own.metadata.namespace);
        let counted = siblings.map(|sibling| match reserved_by(sibling) {
            reserved if is_growing => upper_bound(&sibling.spec).max(reserved.unwrap_or_default()),
            reserved if age(sibling) < age(own) => reserved.unwrap_or_default(),
            _ => 0,
        });
        Ok(counted.fold(0, u32::saturating_add))
    }
}

fn reserved_by(group: &NodeGroup) -> Option<u32> {
    group.status.as_ref()?.reserved_nodes
}

/// The one node of the default surge is not counted, since a full tenant could then never roll. No group is free.
fn upper_bound(spec: &NodeGroupSpec) -> u32 {
    let max = Settings::of(spec).max_size;
    max.saturating_add(Budget::of(spec, max).surge.saturating_sub(1)).max(1)
}
