//! An eksctl stack as the revision that it becomes.

use std::sync::Arc;

use drover_crds::{Iam, NodeGroupSpec, Reason, keys};
use serde_json::json;

use crate::adopt::{Candidate, Description, is_eksctls_label, refusal};
use crate::cluster::Cluster;
use crate::group::{Facts, Revision};
use crate::report::Report;
use crate::stack::template::{Deployed, ssh_digest};
use crate::stack::{Adopted, Image, Kind, Origin, Record, Resolved, Settings, Stack};
use crate::text::digest;

impl Candidate {
    /// With the tags and the template that adoption gives it. Its launch template is untouched, so no node is replaced.
    pub fn as_revision(&self, facts: &Facts, cluster: &Cluster) -> Result<Revision, Report> {
        let (spec, name, found) = (&facts.group.spec, &self.stack.name, self.describe(cluster)?);
        let template = self.template.disarmed();
        let deployed = Deployed::of_eksctl(template, &facts.id, &self.record(facts, &found));
        let deployed = deployed.map_err(|why| refusal(name, &why))?;
        // An update's tags take the place of the stack's, and eksctl's have reached its role and its instances.
        let mut tags = self.stack.tags.clone();
        tags.extend(facts.id.tags(Kind::Revision));
        tags.insert(keys::ROLE.into(), found.role.as_caller().to_string());
        let revision = Revision {
            stack: Stack { tags, ..self.stack.clone() },
            deployed: Arc::new(deployed),
            scaling_group: Some(self.scaling_group.clone()),
            managed: self.managed.clone(),
            available_release: self.available_release.clone(),
            image_expires: None,
        };

        let fields =
            [self.differences(spec, &found, cluster), facts.differences(&revision), self.omissions(spec, &found)];
        if fields.iter().all(Vec::is_empty) {
            return Ok(revision);
        }
        let message = format!(
            "the spec differs from the nodes of stack {name} in {}; write those as `drover import` prints them, and \
             edit them once the group is Ready",
            fields.concat().join(", ")
        );
        Err(Report::stalled(Reason::AdoptionMismatch, message))
    }

    /// Its settings are the live ones, so that whatever the spec changes in place is changed in the usual, safe way.
    fn record(&self, facts: &Facts, found: &Description) -> Record {
        let spec = &facts.group.spec;
        let image = match &spec.version {
            // What a custom image runs is the user's word.
            Some(version) if found.image.flavour().is_none() => Image::custom(&found.image.id, version),
            _ => found.image.clone(),
        };
        let resolved = Resolved {
            role: found.role.clone(),
            profile: self.profile.as_ref().map(|profile| profile.arn.clone()),
            subnets: found.spec.subnets.clone(),
            has_gpus: image.ami_type.ends_with("_NVIDIA"),
            image,
            security_groups: Vec::new(),
            pod_addresses: None,
        };
        // It counts as applied: a file's size is as likely to be stale as the template's.
        let settings = Settings { desired_capacity: spec.desired_capacity, ..Settings::of(&found.spec) };
        let mut labels = settings.labels.clone();
        labels.retain(|key, _| is_eksctls_label(key) && !spec.labels.contains_key(key));
        let group_name = self.template.group_name(&self.resources).unwrap_or_default().into();
        Record {
            shape: facts.shape(),
            constant_taints: settings.taints.clone(),
            settings,
            origin: Some(Origin { stack_name: self.stack.name.clone(), labels }),
            adopted: Some(Adopted { group_name, policies: policies_of(spec), ssh: ssh_digest(spec) }),
            ..Record::new(spec, resolved)
        }
    }
}

/// A digest of what the spec asks of a role of the group's own, unless it names a role.
pub fn policies_of(spec: &NodeGroupSpec) -> Option<String> {
    let has_session_manager = spec.instance.ssh.as_ref().is_some_and(|ssh| ssh.enable_ssm);
    let mut iam = spec.iam.clone().unwrap_or_default();
    // Writing out what eksctl made of the list asks for nothing new.
    if iam.with_cni_policy == Some(!iam.omits(Iam::CNI_POLICY)) {
        iam.with_cni_policy = None;
    }
    (!spec.supplies_role()).then(|| digest(json!([iam, has_session_manager])))
}
