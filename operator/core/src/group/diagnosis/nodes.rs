//! What kubelets and EKS report themselves.

use drover_crds::Reason;

use super::case::{Case, Outcome};
use super::role::CNI_POLICY;
use crate::group::NodeHealth;
use crate::group::evidence::redaction::excerpt;
use crate::text::some_of;

const MAX_QUOTE: usize = 300;

/// The health issues by which EKS tells of what other checks look into.
const SYMPTOMS: [&str; 8] = [
    "AccessDenied",
    "AsgInstanceLaunchFailures",
    "ClusterUnreachable",
    "Ec2SubnetInvalidConfiguration",
    "IamNodeRoleNotFound",
    "InstanceLimitExceeded",
    "InsufficientFreeAddresses",
    "NodeCreationFailure",
];

pub fn readiness(case: &Case) -> Outcome {
    if let Some((instance, name)) = case.missing.deleted.first() {
        let message = format!(
            "node {name} has been deleted, and a kubelet registers only when it starts; restart the kubelet, or \
             run `drover node replace {}`",
            instance.id
        );
        return Outcome::Failed(Reason::NodesNotReady, message);
    }
    let mut unready: Vec<_> = case.missing.unready().collect();
    unready.sort_by_key(|node| !case.evidence.kubelets.contains_key(&node.name));
    let Some(node) = unready.first() else { return Outcome::Passed("every node that has joined is Ready".into()) };
    let said = case.evidence.kubelets.get(&node.name).and_then(|said| said.as_deref().ok()).unwrap_or_default();
    let remedy = if said.contains("NetworkPluginNotReady") || said.contains("cni ") {
        let lacks_policy = matches!(&case.evidence.policies, Ok(Some(policies)) if !policies.has(CNI_POLICY));
        let hint = format!("; the VPC CNI needs {CNI_POLICY}, on the nodes' role or on one of its own");
        format!("see why the network plugin's pod does not run there{}", if lacks_policy { hint.as_str() } else { "" })
    } else if node.health == NodeHealth::Lost {
        format!("look at instance {}, or run `drover node replace {}`", node.instance_id, node.name)
    } else {
        format!("see `kubectl describe node {}`", node.name)
    };
    let quote = if said.is_empty() { String::new() } else { format!(": \"{}\"", excerpt(said, MAX_QUOTE)) };
    let rest = match unready.len() - 1 {
        0 => String::new(),
        more => format!(", like {more} more,"),
    };
    case.failed_if_overdue(Reason::NodesNotReady, format!("node {}{rest} is not Ready{quote}; {remedy}", node.name))
}

/// `culprit` is the first other check that failed.
pub fn eks_health(case: &Case, culprit: Option<&str>) -> Outcome {
    if case.revision.managed.is_none() {
        return Outcome::Skipped("EKS does not manage the group".into());
    }
    let issues = case.revision.issues();
    let is_symptom = |issue: &&str| issue.split_once(':').is_some_and(|(code, _)| SYMPTOMS.contains(&code));
    match culprit {
        _ if issues.is_empty() => Outcome::Passed("EKS reports no issue".into()),
        Some(check) if issues.iter().all(is_symptom) => Outcome::explained_by(check),
        _ => Outcome::Failed(Reason::NodeGroupUnhealthy, unhealthy(&issues)),
    }
}

pub fn unhealthy(issues: &[&str]) -> String {
    format!("EKS reports {}; fix that, and EKS clears it", some_of(issues))
}
