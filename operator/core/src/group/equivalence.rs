//! Edits that change a spec's shape and still need no new nodes: tags, and other ways to say what a revision has.

use std::collections::BTreeSet;

use drover_crds::{CapacityReservation, GroupType, NodeGroupSpec, Reason, ReservationPreference};

use super::decision::{Planner, Rule, Step};
use super::lifecycle::await_settled;
use super::resize::count;
use super::resolve::{self, Lookups, Wanted};
use super::{Action, Facts, Revision};
use crate::access::Arn;
use crate::cluster::Cluster;
use crate::report::Report;
use crate::stack::template::{Deployed, sized_device};
use crate::stack::{Phase, Record, Shape};

const SUBNET_FIELDS: [&str; 3] = ["spec.subnets", "spec.availabilityZones", "spec.privateNetworking"];

impl Facts {
    /// The fields of the spec, pins aside, that ask for other nodes than the revision's.
    pub(super) fn differing_fields(&self, deployed: &Deployed) -> Vec<String> {
        let (spec, shape) = (&*self.spec_of_nodes(), &deployed.record.shape);
        let mut fields = shape.differences(&Shape::of(spec));
        fields.retain(|field| !is_satisfied(field, spec, deployed));
        if let Some(cluster) = &self.cluster
            && !fields.is_empty()
        {
            for are_written in [false, true] {
                let still_differing = shape.differences(&Shape::of(&with_defaults(spec, cluster, are_written)));
                fields.retain(|field| still_differing.contains(field));
            }
        }
        fields
    }
}

impl Planner<'_> {
    /// Only AWS can say which subnets a name or a zone stands for. If they are a revision's and nothing else differs,
    /// its record is told so, which makes it the target.
    pub fn keep_revision_in(&mut self, subnets: &[String]) -> Rule {
        let facts = self.facts;
        let fits = |revision: &&Revision| {
            let phase = revision.stack.status.phase();
            matches!(phase, Phase::Creating | Phase::Updating | Phase::Settled | Phase::UpdateUndone)
                && are_same(subnets, &revision.deployed.record.resolved.subnets)
                && facts.differences(revision).iter().all(|field| SUBNET_FIELDS.contains(&field.as_str()))
        };
        let fitting = facts.revisions.iter().filter(fits).max_by_key(|revision| revision.deployed.record.sequence);
        let Some(revision @ Revision { stack, deployed, capacity, .. }) = fitting else { return Ok(()) };
        await_settled(stack)?;
        let Some(live) = capacity else { return Ok(()) };
        // CloudFormation waits for every instance, and fails the update if EC2 refuses one.
        if deployed.record.type_ == GroupType::SelfManaged && count(live.active()) < live.desired {
            let message = format!("waiting for EC2 to launch the instances of stack {} before updating it", stack.name);
            return Err(Report::waiting(Reason::WaitingForNodes, message).into());
        }
        let mut record = Record { same_network: Some(Shape::of(self.spec).into_network()), ..deployed.record.clone() };
        // Any other bounds would have CloudFormation terminate nodes.
        (record.settings.min_size, record.settings.max_size) = (live.min, live.max);
        let template = deployed.patched(&facts.id, &record)?;
        let report = Report::waiting(Reason::UpdatingStack, format!("waiting for stack {} to be updated", stack.name));
        self.await_eks(revision, &report)?;
        self.await_retry(Reason::UpdateFailed, Some(stack).filter(|it| it.status.phase() == Phase::UpdateUndone))?;
        Err(Step::act(Action::UpdateStack { id: stack.id.clone(), template }, report).into())
    }
}

/// Whether the revision has what the field asks for, or can be given it in place.
fn is_satisfied(field: &str, spec: &NodeGroupSpec, deployed: &Deployed) -> bool {
    let record = &deployed.record;
    let resolved = &record.resolved;
    match field.trim_start_matches("spec.") {
        "tags" | "instanceName" | "instancePrefix" => true,
        "instanceType" | "instanceTypes" | "instanceSelector" => has_named_types(spec, deployed),
        "spot" => deployed.has_market_of(spec),
        "instancesDistribution" => {
            (spec.purchase.instance_selector.is_some() || has_named_types(spec, deployed))
                && deployed.has_market_of(spec)
        }
        "subnets" | "availabilityZones" | "privateNetworking" => {
            // Whether they are as private as a spec now says, only AWS knows.
            let has_ids = are_same(&spec.subnets, &resolved.subnets)
                && (field != "spec.privateNetworking" || spec.private_networking.is_none());
            has_ids || record.has_network_of(&Shape::of(spec))
        }
        "ssh" => deployed.has_ssh_of(spec),
        "ssh.sourceCIDRs" => spec.allowed_ssh().zip(deployed.ssh_rules()).is_some_and(|(ssh, rules)| {
            !ssh.source_cidrs.is_empty() && rules.cidrs == ssh.source_cidrs.iter().cloned().collect()
        }),
        "ssh.port" => {
            let port = spec.allowed_ssh().and_then(|ssh| ssh.port);
            port.is_none() || port == deployed.ssh_rules().map(|rules| rules.port)
        }
        "ami" => spec.custom_ami() == Some(&resolved.image.id),
        "launchTemplate" => deployed.has_launch_template_of(spec),
        "iam.instanceProfileARN" => names(spec.profile_arn(), resolved.profile.as_ref()),
        "iam.instanceRoleARN" | "iam.instanceRoleName" => match spec.role_arn() {
            Some(role) => names(Some(role), Some(&resolved.role)),
            None => names(spec.profile_arn(), resolved.profile.as_ref()),
        },
        _ => false,
    }
}

fn has_named_types(spec: &NodeGroupSpec, deployed: &Deployed) -> bool {
    match resolve::wanted(spec, &Lookups::default()) {
        Wanted::Named(types) => deployed.has_instance_types(&types),
        Wanted::Sized { .. } => false,
    }
}

fn names(written: Option<&str>, own: Option<&Arn>) -> bool {
    let written = written.and_then(|arn| arn.parse::<Arn>().ok());
    written.zip(own).is_some_and(|(written, own)| written.key() == own.key())
}

fn are_same(one: &[String], other: &[String]) -> bool {
    BTreeSet::from_iter(one) == BTreeSet::from_iter(other)
}

/// The spec with the defaults that a shape does not know all written out, or all left out.
fn with_defaults(spec: &NodeGroupSpec, cluster: &Cluster, are_written: bool) -> NodeGroupSpec {
    fn respell<T: PartialEq>(field: &mut Option<T>, default: Option<T>, is_written: bool) {
        if field.is_none() || *field == default {
            *field = if is_written { default } else { None };
        }
    }
    let mut other = spec.clone();
    respell(&mut other.boot.cluster_dns, cluster.name_server(), are_written);
    if spec.custom_ami().is_none() {
        respell(&mut other.volume.device, Some(sized_device(spec.family(), None).into()), are_written);
    }
    let open = CapacityReservation {
        capacity_reservation_preference: Some(ReservationPreference::Open),
        capacity_reservation_target: None,
    };
    respell(&mut other.purchase.capacity_reservation, Some(open), are_written);
    let bottlerocket = other.boot.bottlerocket.get_or_insert_default();
    respell(&mut bottlerocket.enable_admin_container, Some(spec.allowed_ssh().is_some()), are_written);
    let groups = other.instance.security_groups.get_or_insert_default();
    if groups.with_shared != Some(false) {
        groups.attach_ids.retain(|id| *id != cluster.security_group_id);
        groups.attach_ids.extend(are_written.then(|| cluster.security_group_id.clone()));
    }
    other
}
