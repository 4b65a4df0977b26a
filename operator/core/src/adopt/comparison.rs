//! Whether a spec asks for the nodes that an eksctl stack has. One that was converted or written by hand may leave out
//! what eksctl looked up or made, and may name it otherwise.

use std::collections::BTreeSet;

use drover_crds::NodeGroupSpec;

use super::description::{is_eksctls_label, without_defaults};
use super::template::ROLE;
use super::{Candidate, Description};
use crate::access::Arn;
use crate::cluster::Cluster;
use crate::ec2::Subnet;
use crate::stack::Shape;
use crate::stack::template::SshRules;
use crate::text::some_of;

impl Candidate {
    /// The fields for which the nodes would have to be replaced.
    pub(crate) fn differences(&self, spec: &NodeGroupSpec, found: &Description, cluster: &Cluster) -> Vec<String> {
        let (mut asked, mut live) = (spec.clone(), found.spec.clone());
        without_defaults(&mut asked, cluster);
        // Where the spec is another way of saying what is there, what is there takes its spelling.
        if self.has_subnets_of(spec) {
            live.subnets.clone_from(&spec.subnets);
            live.availability_zones.clone_from(&spec.availability_zones);
            live.private_networking = spec.private_networking;
        }
        if self.has_role_of(spec, &found.role) {
            live.iam.clone_from(&spec.iam);
        }
        if self.has_security_groups_of(spec, &found.spec) {
            live.instance.security_groups.clone_from(&spec.instance.security_groups);
        }
        if spec.custom_ami() == Some(&found.image.id) {
            live.ami.clone_from(&spec.ami);
        }
        let is_mixed = |spec: &NodeGroupSpec| spec.purchase.instances_distribution.is_some();
        if !is_mixed(spec) && !is_mixed(&live) && spec.named_instance_types() == live.named_instance_types() {
            live.instance_type.clone_from(&spec.instance_type);
            live.purchase.instance_types.clone_from(&spec.purchase.instance_types);
        }
        if let Some((live, asked)) = live.launch_template.as_mut().zip(spec.launch_template.as_ref()) {
            live.version.take_if(|_| asked.version.is_none());
        }
        // eksctl imports a public key under a name of its own making.
        if let Some((live, asked)) = live.instance.ssh.as_mut().zip(spec.allowed_ssh())
            && asked.public_key.is_some()
            && live.public_key_name.take_if(|name| name.starts_with("eksctl-")).is_some()
        {
            live.public_key.clone_from(&asked.public_key);
        }
        let usual_port = SshRules::usual_port(live.family());
        if let Some((live, asked)) = live.instance.ssh.as_mut().zip(spec.allowed_ssh()) {
            if !asked.names_sources() {
                live.source_cidrs.clear();
            }
            if asked.port.is_none_or(|port| port == live.port.unwrap_or(usual_port)) {
                live.port = asked.port;
            }
        }
        Shape::of(&live).differences(&Shape::of(&asked))
    }

    /// What could be taken from the nodes in place, and is likelier an oversight than a wish.
    pub(crate) fn omissions(&self, spec: &NodeGroupSpec, found: &Description) -> Vec<String> {
        let live = &found.spec;
        let tags = found.added_tags.iter().filter(|key| !spec.instance.tags.contains_key(*key));
        let labels = live.labels.keys().filter(|key| !is_eksctls_label(key) && !spec.labels.contains_key(*key));
        let taints = live.taints.iter().map(|taint| &taint.key);
        let taints = taints.filter(|key| spec.taints.iter().all(|taint| taint.key != **key));
        let lacking = |live: &[String], asked: &[String]| some_of(live.iter().filter(|it| !asked.contains(it)));
        let (has, asks) = (&live.options, &spec.options);
        let lists = [
            ("labels", some_of(labels)),
            ("taints", some_of(taints)),
            ("tags", some_of(tags)),
            ("targetGroupARNs", lacking(&has.target_group_arns, &asks.target_group_arns)),
            ("asgSuspendProcesses", lacking(&has.asg_suspend_processes, &asks.asg_suspend_processes)),
            ("classicLoadBalancerNames", lacking(&has.classic_load_balancer_names, &asks.classic_load_balancer_names)),
        ];
        let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
        let size = self.scaling_group.desired;
        let too_low =
            spec.max_size.is_some_and(|max| max < size).then(|| format!("spec.maxSize (the group has {size} nodes)"));
        lists.map(|(field, items)| format!("spec.{field} (it lacks {items})")).chain(too_low).collect()
    }

    fn has_subnets_of(&self, spec: &NodeGroupSpec) -> bool {
        let live: Vec<_> = self.subnets.iter().filter(|subnet| self.live.subnets.contains(&subnet.id)).collect();
        let is_named = |subnet: &Subnet, name: &String| {
            [Some(&subnet.id), subnet.cidr.as_ref(), subnet.name.as_ref()].contains(&Some(name))
        };
        let is_in_zone = |subnet: &Subnet, zone: &String| subnet.zone == *zone;
        let are_just = |names: &[String], matches: fn(&Subnet, &String) -> bool| {
            names.iter().all(|name| live.iter().any(|subnet| matches(subnet, name)))
                && (names.is_empty() || live.iter().all(|subnet| names.iter().any(|name| matches(subnet, name))))
        };
        are_just(&spec.subnets, is_named)
            && are_just(&spec.availability_zones, is_in_zone)
            && spec.private_networking.is_none_or(|private| live.iter().all(|subnet| subnet.is_public != private))
    }

    /// A spec that names no role asks for one of the group's own, which one that the stack made is. Drover could not
    /// make its successor under the same name.
    fn has_role_of(&self, spec: &NodeGroupSpec, role: &Arn) -> bool {
        if !spec.supplies_role() {
            return self.resources.contains_key(ROLE) && spec.role_name().is_none();
        }
        let is = |written: Option<&str>, live: Option<&Arn>| {
            written.is_none_or(|written| written.parse::<Arn>().is_ok_and(|arn| Some(arn.key()) == live.map(Arn::key)))
        };
        is(spec.role_arn(), Some(role)) && is(spec.profile_arn(), self.profile.as_ref().map(|profile| &profile.arn))
    }

    /// It must name those that the user attached, and may name eksctl's own.
    fn has_security_groups_of(&self, spec: &NodeGroupSpec, live: &NodeGroupSpec) -> bool {
        let ids = |spec: &NodeGroupSpec| -> BTreeSet<String> {
            spec.instance.security_groups.iter().flat_map(|groups| groups.attach_ids.clone()).collect()
        };
        let (asked, live) = (ids(spec), ids(live));
        let is_eksctls = |id: &String| self.resources.values().chain(self.exports.values()).any(|own| own == id);
        asked.is_subset(&live) && live.difference(&asked).all(is_eksctls)
    }
}
