//! Edits that change a spec's shape and still need no new nodes: tags, and other ways to say what a revision has.

use std::collections::BTreeSet;

use drover_crds::{CapacityReservation, NodeGroupSpec, ReservationPreference};

use crate::access::Arn;
use crate::cluster::Cluster;
use crate::group::Facts;
use crate::group::resolve::{self, Lookups, Wanted};
use crate::stack::Shape;
use crate::stack::template::{Deployed, sized_device};

impl Facts {
    /// The fields of the spec, pins aside, that ask for other nodes than the revision's.
    pub(in crate::group) fn differing_fields(&self, deployed: &Deployed) -> Vec<String> {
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
