//! The spec that a group is held to: as written, with what it leaves to Drover filled in.

use std::borrow::Cow;

use drover_crds::{Iam, NodeGroupSpec};

use crate::group::Facts;
use crate::stack::Shape;

/// The spec with `disablePodIMDS` filled in. `base` is the shape of the nodes that the group has.
pub fn with_metadata_default<'a>(spec: &'a NodeGroupSpec, base: Option<&Shape>) -> Cow<'a, NodeGroupSpec> {
    let is_disabled = match base {
        Some(base) => base.sets("disablePodIMDS"),
        None => spec.adopt.is_none() && !is_role_for_pods(spec),
    };
    let mut spec = Cow::Borrowed(spec);
    if is_disabled && leaves_metadata_to_drover(&spec) {
        spec.to_mut().instance.disable_pod_imds = Some(true);
    }
    spec
}

/// Without tokens, no hop limit keeps a pod out.
pub fn leaves_metadata_to_drover(spec: &NodeGroupSpec) -> bool {
    let instance = &spec.instance;
    instance.disable_pod_imds.is_none() && instance.disable_imdsv1 != Some(false) && spec.launch_template.is_none()
}

/// Whether the role may have rights that are meant for pods.
pub fn is_role_for_pods(spec: &NodeGroupSpec) -> bool {
    spec.supplies_role() || spec.iam.as_ref().is_some_and(Iam::has_extra_policies)
}

impl Facts {
    /// The spec that revisions are compared with and named for.
    pub(in crate::group) fn spec_of_nodes(&self) -> Cow<'_, NodeGroupSpec> {
        with_metadata_default(&self.group.spec, self.base().map(|base| &base.deployed.record.shape))
    }

    /// The spec, with the bounds that it leaves out and the labels that eksctl gave the nodes unasked.
    pub fn spec_in_effect(&self) -> Cow<'_, NodeGroupSpec> {
        let mut spec = self.spec_of_nodes();
        if let Some(bounds) = self.kept_bounds() {
            spec.to_mut().min_size.get_or_insert(bounds.min);
            spec.to_mut().max_size.get_or_insert(bounds.max);
        }
        for (key, value) in self.origin().iter().flat_map(|origin| &origin.labels) {
            spec.to_mut().labels.entry(key.clone()).or_insert_with(|| value.clone());
        }
        spec
    }
}
