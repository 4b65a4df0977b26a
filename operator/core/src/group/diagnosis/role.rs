//! Whether the nodes' role may sign in, and may do in AWS what a node must.

use drover_crds::Reason;

use super::case::{Case, Outcome};
use super::{Policies, Read};
use crate::text::some_of;

pub const CNI_POLICY: &str = "AmazonEKS_CNI_Policy";

/// A node needs one policy of each list.
const NEEDED: [&[&str]; 2] = [
    &["AmazonEKSWorkerNodePolicy"],
    &[
        "AmazonEC2ContainerRegistryPullOnly",
        "AmazonEC2ContainerRegistryReadOnly",
        "AmazonEC2ContainerRegistryPowerUser",
        "AmazonEC2ContainerRegistryFullAccess",
    ],
];
/// AWS's policies that node roles often have, and that stand in for neither.
const UNRELATED: [&str; 5] = [
    CNI_POLICY,
    "AmazonSSMManagedInstanceCore",
    "CloudWatchAgentServerPolicy",
    "AmazonEBSCSIDriverPolicy",
    "AWSXRayDaemonWriteAccess",
];

pub fn access(case: &Case) -> Read<Outcome> {
    if case.missing.silent().next().is_none() {
        return Ok(Outcome::not_waited_for());
    }
    let role = &case.revision.deployed.record.resolved.role;
    let Some(blocked_by) = case.evidence.blocked_by.as_ref()? else {
        return Ok(Outcome::Passed(format!("{role} signs in as a node")));
    };
    // If the access pass knows why it cannot put the grant right, it has the better remedy.
    let refusal =
        case.facts.claim_result.on_claim(&role.key()).err().filter(|it| it.reason != Reason::WaitingForAccess);
    let message = refusal.map_or_else(|| blocked_by.clone(), |it| format!("{role} cannot sign in: {}", it.message));
    Ok(Outcome::Failed(Reason::RoleNotAuthorised, message))
}

pub fn policies(case: &Case) -> Read<Outcome> {
    if case.missing.instances().next().is_none() {
        return Ok(Outcome::not_waited_for());
    }
    let role = &case.revision.deployed.record.resolved.role;
    let Some(policies) = case.evidence.policies.as_ref()? else {
        let message = format!("IAM no longer has {role}; make it again, or name another role in spec.iam");
        return Ok(Outcome::Failed(Reason::RoleNotFound, message));
    };
    // A node that was Ready had what it takes.
    if case.missing.unjoined.is_empty() && case.missing.starting.is_empty() {
        return Ok(Outcome::not_waited_for());
    }
    let lacking = NEEDED.iter().filter(|any| !any.iter().any(|name| policies.has(name)));
    let lacking = lacking.map(|any| any[0]).collect::<Vec<_>>().join(" and ");
    if lacking.is_empty() {
        return Ok(Outcome::Passed(format!("{role} has the worker and registry policies")));
    }
    let others = some_of(policies.unfamiliar());
    let is_denied = case.evidence.consoles.values().flatten().any(|console| console.shows_denial);
    if !others.is_empty() && !is_denied {
        return Ok(Outcome::Unknown(format!("{role} lacks {lacking}, but {others} may allow the same")));
    }
    // A role that was made while a list took the place of the worker policy gets it with any change of that list.
    let is_listed = case.facts.group.spec.iam.as_ref().is_some_and(|iam| !iam.attach_policy_arns.is_empty());
    let remedy = if is_listed { "add that to spec.iam.attachPolicyARNs" } else { "attach that to the role" };
    Ok(Outcome::Failed(Reason::RoleLacksPolicy, format!("{role} lacks {lacking}; {remedy}")))
}

impl Policies {
    pub(super) fn has(&self, name: &str) -> bool {
        self.managed.iter().any(|arn| name_if_aws(arn) == Some(name))
    }

    /// Those whose effect Drover does not know, since it reads no policy's text.
    fn unfamiliar(&self) -> impl Iterator<Item = &String> {
        let is_familiar = |name| UNRELATED.contains(&name) || NEEDED.iter().any(|any| any.contains(&name));
        self.managed.iter().filter(move |arn| !name_if_aws(arn).is_some_and(is_familiar)).chain(&self.inline)
    }
}

fn name_if_aws(arn: &str) -> Option<&str> {
    arn.split_once(":iam::aws:policy/")?.1.rsplit('/').next()
}
