//! Which stacks are eksctl's node groups, and which of those may be adopted, by their tags and status.

use drover_crds::Reason;

use crate::report::Report;
use crate::stack::{GroupId, Phase, Stack, is_system_tag};

const CLUSTER_TAGS: [&str; 2] = ["alpha.eksctl.io/cluster-name", "eksctl.cluster.k8s.io/v1alpha1/cluster-name"];
pub(super) const GROUP_TAGS: [&str; 2] = ["alpha.eksctl.io/nodegroup-name", "eksctl.io/v1alpha2/nodegroup-name"];

impl Stack {
    /// The cluster that eksctl made it for. The tag stays when Drover adopts the stack.
    pub fn eksctl_cluster(&self) -> Option<&str> {
        self.first_tag(CLUSTER_TAGS)
    }

    /// Its name in eksctl, if eksctl made it as a node group of this cluster.
    pub fn eksctl_group(&self, cluster: &str) -> Option<&str> {
        self.first_tag(GROUP_TAGS).filter(|_| self.eksctl_cluster() == Some(cluster))
    }

    pub fn is_eksctls(&self) -> bool {
        self.eksctl_cluster().is_some()
    }

    /// An update failed and was not rolled back, as adoption's never is.
    pub fn is_half_updated(&self) -> bool {
        self.status.0 == "UPDATE_FAILED"
    }

    fn first_tag(&self, keys: [&str; 2]) -> Option<&str> {
        keys.into_iter().find_map(|key| self.tags.get(key)).map(String::as_str)
    }
}

/// Whether the stack is worth a closer look. One that a NodeGroup holds is not: that group finds it by its tags.
pub fn check_stack(stack: &Stack, cluster: &str) -> Result<(), Report> {
    let Stack { name, status, .. } = stack;
    let refuse = |why: String| Err(refusal(name, &why));
    if let Some(other) = stack.eksctl_cluster().filter(|other| *other != cluster) {
        return refuse(format!("it belongs to cluster {other}, not {cluster}; name a stack of {cluster}"));
    }
    if let Some((GroupId { namespace, name, .. }, _)) = stack.owner() {
        return refuse(format!("NodeGroup {namespace}/{name} holds it; use that namespace and name, or another stack"));
    }
    if stack.eksctl_group(cluster).is_none() {
        return refuse("it lacks the tags of an eksctl node group; name a stack that `drover import` lists".into());
    }
    match status.phase() {
        Phase::Settled | Phase::UpdateUndone => Ok(()),
        _ if stack.is_half_updated() => Ok(()),
        phase if phase.is_in_progress() => {
            Err(Report::waiting(Reason::UpdatingStack, format!("waiting for stack {name}, which is {status}")))
        }
        _ => refuse(format!("it is {status} and takes no update; bring it to a complete state in CloudFormation")),
    }
}

/// `why` gives the cause and the remedy.
pub fn refusal(stack_name: &str, why: &str) -> Report {
    Report::stalled(Reason::AdoptionRefused, format!("stack {stack_name} cannot be adopted, because {why}"))
}

/// Whether eksctl, Kubernetes, AWS or Drover gave the tag, and not the user.
pub(super) fn is_automatic_tag(key: &str) -> bool {
    key == "Name" || is_system_tag(key)
}
