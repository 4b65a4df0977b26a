//! The spec that an eksctl group's nodes have, such that later revisions differ only in what is edited.

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::{Adopt, Bottlerocket, GroupType, Iam, LaunchTemplate, NodeGroupSpec, SecurityGroups, keys};

use super::template::scalar;
use super::user_data::UserData;
use super::{Candidate, refusal};
use crate::access::Arn;
use crate::cluster::Cluster;
use crate::report::Report;
use crate::stack::Image;

/// eksctl's Amazon Linux 2 and Ubuntu nodes give it to themselves.
const LIFECYCLE: &str = "node-lifecycle";

#[derive(Clone, Debug)]
pub struct Description {
    /// Complete but for `cluster`. It has no `desiredCapacity`, since the size stays as it is.
    pub spec: NodeGroupSpec,
    pub image: Image,
    pub role: Arn,
    /// What these nodes have, and those of later revisions will not.
    pub losses: Vec<String>,
    /// The keys of the spec's tags that were added outside the stack.
    pub added_tags: Vec<String>,
}

/// Whether eksctl gave the label, and not the user.
pub(crate) fn is_eksctls_label(key: &str) -> bool {
    key.starts_with("alpha.eksctl.io/") || key == LIFECYCLE
}

impl Candidate {
    pub fn describe(&self, cluster: &Cluster) -> Result<Description, Report> {
        self.try_describe(cluster).map_err(|why| {
            refusal(&self.stack.name, &format!("{why}; undo that, or move its pods to a new NodeGroup instead"))
        })
    }

    fn try_describe(&self, cluster: &Cluster) -> Result<Description, String> {
        self.check_drift()?;
        let (template, image) = (&self.template, self.image(cluster)?);
        let role = self.live.role.clone().or_else(|| self.profile.as_ref()?.role.clone());
        let role = role.ok_or("its instance profile is gone or holds no role")?;
        let encoded = template.launch_data()["UserData"].as_str().unwrap_or_default();
        let user_data = UserData::read(encoded, template.image_id().is_some());
        let user_data = user_data.ok_or("its user data is in a form that eksctl does not write")?;

        let mut spec = NodeGroupSpec {
            type_: template.type_,
            ami_family: Some(self.family(&image).or(user_data.family).unwrap_or_default()),
            version: image.flavour().map(|_| image.kubernetes_version.clone()),
            min_size: Some(self.scaling_group.min),
            max_size: Some(self.scaling_group.max),
            iam: Some(Iam {
                instance_role_arn: Some(role.to_string()),
                instance_profile_arn: template.given_profile().map(String::from),
                ..Iam::default()
            }),
            subnets: BTreeSet::from_iter(self.live.subnets.clone()).into_iter().collect(),
            adopt: Some(Adopt { stack_name: self.stack.name.clone() }),
            ..NodeGroupSpec::default()
        };
        let mut losses: Vec<_> = template.unknown_properties().iter().map(|name| format!("property {name}")).collect();
        template.write_purchase(&mut spec);
        self.write_options(&mut spec);
        self.write_scheduling(&mut spec, &user_data, &mut losses);

        let group = self.stack.eksctl_group(&cluster.name).unwrap_or_default();
        let instance =
            template.instance_options(spec.family(), &self.stack.tags, &format!("{}-{group}-Node", cluster.name));
        if let Some(id) = template.group()["LaunchTemplate"]["Id"].as_str() {
            let version = self.launch_template.as_ref().map(|it| it.version.clone());
            spec.launch_template = Some(LaunchTemplate { id: id.into(), version });
            spec.instance.tags = instance.tags;
        } else {
            spec.ami = image.flavour().is_none().then(|| image.id.clone());
            spec.instance = instance;
            spec.instance.security_groups = self.security_groups(cluster)?;
            spec.boot = user_data.boot;
            template.write_volumes(&mut spec);
            without_defaults(&mut spec, cluster);
        }
        let mut added_tags = self.carry_tags(&mut spec, &cluster.name);
        losses.extend(self.lost_additions(&spec));
        let unwritable = spec.instance.tags.extract_if(.., |key, value| !(is_tag_text(key) && is_tag_text(value)));
        losses.extend(unwritable.map(|(key, _)| format!("tag {key}")));
        added_tags.retain(|key| spec.instance.tags.contains_key(key));
        Ok(Description { spec, image, role, losses, added_tags })
    }

    /// An update makes an Auto Scaling group as its template says, and a change of subnets replaces instances.
    fn check_drift(&self) -> Result<(), String> {
        if let Some(process) = ["Launch", "Terminate"].iter().find(|it| self.scaling_group.suspended.contains(**it)) {
            return Err(format!("its Auto Scaling group has {process} suspended, which a roll needs"));
        }
        if self.template.type_ == GroupType::Managed {
            return Ok(());
        }
        let drifted = |what: &str| Err(format!("someone has changed its {what} outside the stack"));
        let templated = self.templated_subnets().ok_or("its subnets are not given as eksctl gives them")?;
        if BTreeSet::from_iter(&templated) != BTreeSet::from_iter(&self.live.subnets) {
            return drifted("subnets");
        }
        let instance_type = self.template.launch_data()["InstanceType"].as_str();
        match &self.launch_template {
            Some(live) if live.image_id.as_deref() != self.template.image_id() => drifted("image"),
            Some(live) if live.instance_type.as_deref() != instance_type => drifted("instance type"),
            _ => Ok(()),
        }
    }

    fn write_options(&self, spec: &mut NodeGroupSpec) {
        spec.options = self.template.group_options();
        if spec.type_ == GroupType::SelfManaged {
            spec.options.target_group_arns.clone_from(&self.live.target_groups);
            spec.options.classic_load_balancer_names.clone_from(&self.live.load_balancers);
            let is_drovers = |process: &str| ["AZRebalance", "Launch", "Terminate"].contains(&process);
            let suspended = self.scaling_group.suspended.iter().filter(|process| !is_drovers(process));
            spec.options.asg_suspend_processes = suspended.cloned().collect();
        }
    }

    fn write_scheduling(&self, spec: &mut NodeGroupSpec, user_data: &UserData, losses: &mut Vec<String>) {
        let is_set_by_others = |key: &str| {
            ["eks.amazonaws.com/", keys::PREFIX].iter().any(|prefix| key.starts_with(prefix))
                || ["kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch"].contains(&key)
        };
        let mut labels = user_data.labels.clone();
        labels.extend(self.live.labels.clone());
        labels.retain(|key, _| !is_set_by_others(key));
        spec.labels = labels;
        if user_data.labels_lifecycle {
            match self.lifecycle(spec) {
                Some(lifecycle) => _ = spec.labels.insert(LIFECYCLE.into(), lifecycle.into()),
                None => losses.push(format!("label {LIFECYCLE}, which differs from node to node")),
            }
        }
        let taints = user_data.taints.iter().chain(&self.live.taints);
        let taints: BTreeMap<_, _> = taints.map(|taint| ((&taint.key, taint.effect), taint.clone())).collect();
        spec.taints = taints.into_values().collect();
    }

    /// `None` for a mix of Spot and On-Demand instances.
    fn lifecycle(&self, spec: &NodeGroupSpec) -> Option<&'static str> {
        let shares = &self.template.group()["MixedInstancesPolicy"]["InstancesDistribution"];
        let base = scalar(&shares["OnDemandBaseCapacity"]).unwrap_or(0_u32);
        match scalar(&shares["OnDemandPercentageAboveBaseCapacity"]).unwrap_or(100_u32) {
            _ if spec.purchase.spot => Some("spot"),
            0 if base == 0 => Some("spot"),
            100 => Some("on-demand"),
            _ => None,
        }
    }

    /// Exactly those that the nodes have, eksctl's own included: other groups' rules, such as a database's, name them.
    fn security_groups(&self, cluster: &Cluster) -> Result<Option<SecurityGroups>, String> {
        let written = self.template.security_groups().iter().filter(|group| !group.is_null());
        let ids: Option<BTreeSet<_>> = written.map(|group| self.resolve(group)).collect();
        let mut ids = ids.ok_or("its security groups are not given as eksctl gives them")?;
        let unless_shared = (!ids.remove(&cluster.security_group_id)).then_some(false);
        Ok((!ids.is_empty()).then(|| SecurityGroups {
            attach_ids: ids.into_iter().collect(),
            with_shared: unless_shared,
            with_local: unless_shared,
        }))
    }
}

/// Leaves out the defaults that eksctl writes into user data.
pub(super) fn without_defaults(spec: &mut NodeGroupSpec, cluster: &Cluster) {
    let has_ssh = spec.allowed_ssh().is_some();
    let boot = &mut spec.boot;
    boot.cluster_dns.take_if(|address| Some(&*address) == cluster.name_server().as_ref());
    if let Some(bottlerocket) = &mut boot.bottlerocket {
        bottlerocket.enable_admin_container.take_if(|is_enabled| *is_enabled == has_ssh);
    }
    boot.bottlerocket.take_if(|bottlerocket| *bottlerocket == Bottlerocket::default());
}

/// What every AWS service takes in a tag, and so all that a spec may have.
fn is_tag_text(text: &str) -> bool {
    text.chars().all(|character| character.is_ascii_alphanumeric() || " _.:/=+@-".contains(character))
}
