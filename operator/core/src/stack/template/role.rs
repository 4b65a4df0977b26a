//! The stack of a role that Drover makes. Its policies change in place, under the running nodes.

use drover_crds::{AddonPolicies, Document, Iam, NodeGroupSpec, Reason};
use serde_json::{Value, json};

use super::addon_policies::{self, allow};
use super::{description, is_plain, to_text, unless_empty, without_nulls};
use crate::cluster::Cluster;
use crate::iam::arn::Arn;
use crate::iam::role::Policies;
use crate::report::Report;
use crate::stack::{GroupId, Stack};
use crate::text::digest;

/// The output with the role's ARN.
pub const ROLE_ARN: &str = "RoleARN";
/// The output with a digest of what the spec said of policies, if it said anything. Sweeps show outputs.
const POLICIES: &str = "Policies";
/// The output of a role that `withCNIPolicy` has kept the CNI's policy off.
const WITHOUT_CNI: &str = "WithoutCNIPolicy";
/// IAM's limit for all of a role's inline policies together.
const MAX_INLINE_BYTES: usize = 10_240;

pub fn role(cluster: &Cluster, id: &GroupId, spec: &NodeGroupSpec) -> Result<String, Report> {
    let iam = spec.iam.clone().unwrap_or_default();
    let service = if cluster.partition() == "aws-cn" { "ec2.amazonaws.com.cn" } else { "ec2.amazonaws.com" };
    let mut properties = without_nulls(json!({
        "RoleName": iam.instance_role_name,
        "PermissionsBoundary": iam.boundary(),
        "AssumeRolePolicyDocument": {
            "Version": "2012-10-17",
            "Statement": [{"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"}],
        },
        "ManagedPolicyArns": managed_policies(cluster, spec),
    }));
    if let Some(policies) = unless_empty(&inline_policies(cluster, &iam)?) {
        properties["Policies"] = json!(policies);
    }
    let mut role = json!({"Type": "AWS::IAM::Role", "Properties": properties});
    let digest = policies_digest(spec);
    if let Some(digest) = &digest {
        // Two specs can give the same policies, and a change to an output alone may count as no update.
        role["Metadata"] = json!({"Drover": {POLICIES: digest}});
    }
    to_text(json!({
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": description("The node role", id),
        "Resources": {"Role": role},
        "Outputs": without_nulls(json!({
            ROLE_ARN: {"Value": {"Fn::GetAtt": ["Role", "Arn"]}},
            POLICIES: digest.map(|digest| json!({"Value": digest})),
            WITHOUT_CNI: (!runs_cni(&iam)).then(|| json!({"Value": "true"})),
        })),
    }))
}

impl Stack {
    /// The role that a role stack holds.
    pub fn role(&self) -> Option<Arn> {
        self.outputs.get(ROLE_ARN)?.parse().ok()
    }
}

/// Whether the role stack was last made or updated from a spec with these policies.
pub fn has_policies_of(stack: &Stack, spec: &NodeGroupSpec) -> bool {
    let stored = stack.outputs.get(POLICIES);
    stored == policies_digest(spec).as_ref() || stored == first_digest(spec).as_ref()
}

pub fn lacks_cni_policy(stack: &Stack) -> bool {
    stack.outputs.contains_key(WITHOUT_CNI)
}

/// The policies that a role lacks because it was made while `attachPolicyARNs` took their place.
pub fn displaced_policies(stack: &Stack, spec: &NodeGroupSpec) -> Vec<&'static str> {
    if stack.outputs.get(POLICIES) == first_digest(spec).as_ref() { unlisted_defaults(spec) } else { Vec::new() }
}

fn unlisted_defaults(spec: &NodeGroupSpec) -> Vec<&'static str> {
    let Some(iam) = &spec.iam else { return Vec::new() };
    [Iam::WORKER_POLICY, Iam::CNI_POLICY].into_iter().filter(|policy| iam.omits(policy)).collect()
}

/// Version 2 tells the roles that have the default policies besides a list from those that have the list instead.
fn policies_digest(spec: &NodeGroupSpec) -> Option<String> {
    let digest = first_digest(spec)?;
    Some(if unlisted_defaults(spec).is_empty() { digest } else { format!("v2-{digest}") })
}

fn first_digest(spec: &NodeGroupSpec) -> Option<String> {
    let mut iam = Iam { instance_role_name: None, ..spec.iam.clone().unwrap_or_default() };
    iam.with_addon_policies.take_if(|addons| *addons == AddonPolicies::default());
    (iam != Iam::default() || wants_session_manager(spec)).then(|| digest(json!([iam, wants_session_manager(spec)])))
}

fn runs_cni(iam: &Iam) -> bool {
    iam.with_cni_policy.unwrap_or(true) || iam.lists(Iam::CNI_POLICY)
}

fn wants_session_manager(spec: &NodeGroupSpec) -> bool {
    spec.instance.ssh.as_ref().is_some_and(|ssh| ssh.enable_ssm)
}

/// What the role gets. A spec that is refused gets no inline policy.
pub fn policies(cluster: &Cluster, spec: &NodeGroupSpec) -> Policies {
    let inline = inline_policies(cluster, &spec.iam.clone().unwrap_or_default()).unwrap_or_default();
    let inline = inline.iter().filter_map(|policy| policy["PolicyName"].as_str()).map(String::from).collect();
    Policies { managed: managed_policies(cluster, spec), inline }
}

fn managed_policies(cluster: &Cluster, spec: &NodeGroupSpec) -> Vec<String> {
    let iam = &spec.iam.clone().unwrap_or_default();
    let addons = iam.with_addon_policies.clone().unwrap_or_default();
    let names = [
        (Iam::WORKER_POLICY, true),
        ("AmazonEC2ContainerRegistryPullOnly", true),
        (Iam::CNI_POLICY, runs_cni(iam)),
        ("AmazonSSMManagedInstanceCore", wants_session_manager(spec)),
        ("AmazonEC2ContainerRegistryPowerUser", addons.image_builder),
        ("CloudWatchAgentServerPolicy", addons.cloud_watch),
        ("service-role/AmazonEBSCSIDriverPolicy", addons.ebs),
        ("AWSXRayDaemonWriteAccess", addons.x_ray),
    ];
    let wanted = names.into_iter().filter(|(_, is_wanted)| *is_wanted);
    let mut arns: Vec<_> =
        wanted.map(|(name, _)| format!("arn:{}:iam::aws:policy/{name}", cluster.partition())).collect();
    for arn in &iam.attach_policy_arns {
        if !arns.contains(arn) {
            arns.push(arn.clone());
        }
    }
    arns
}

fn inline_policies(cluster: &Cluster, iam: &Iam) -> Result<Vec<Value>, Report> {
    let mut statements = addon_policies::statements(&iam.with_addon_policies.clone().unwrap_or_default(), cluster);
    // AWS's policy for the CNI covers IPv4 only.
    if cluster.is_ipv6() && runs_cni(iam) {
        let actions =
            "AssignIpv6Addresses DescribeInstances DescribeTags DescribeNetworkInterfaces DescribeInstanceTypes";
        let interfaces = format!("arn:{}:ec2:*:*:network-interface/*", cluster.partition());
        statements.extend([allow(&[("ec2", actions)], "*"), allow(&[("ec2", "CreateTags")], &interfaces)]);
    }
    let own = unless_empty(&statements).map(|statements| json!({"Version": "2012-10-17", "Statement": statements}));
    let attached = iam.attach_policy.as_ref().map(checked).transpose()?;
    let bytes: usize = own.iter().chain(&attached).map(|document| document.to_string().len()).sum();
    if bytes > MAX_INLINE_BYTES {
        return Err(invalid(&format!(
            "and spec.iam.withAddonPolicies come to {bytes} bytes, and IAM takes {MAX_INLINE_BYTES}; use \
             spec.iam.attachPolicyARNs"
        )));
    }
    let named = [("Addons", own), ("Attached", attached)].into_iter();
    Ok(named.filter_map(|(name, document)| Some(json!({"PolicyName": name, "PolicyDocument": document?}))).collect())
}

/// The one place where the user's own structure enters a template, so it must be a policy and nothing more.
fn checked(policy: &Document) -> Result<Value, Report> {
    fn is_literal(value: &Value) -> bool {
        match value {
            Value::Null => false,
            Value::Array(items) => items.iter().all(is_literal),
            Value::Object(fields) => {
                fields.iter().all(|(key, it)| key != "Ref" && !key.starts_with("Fn::") && is_literal(it))
            }
            _ => true,
        }
    }
    let policy = json!(policy);
    let statements = policy["Statement"].as_array().map_or(std::slice::from_ref(&policy["Statement"]), Vec::as_slice);
    if statements.is_empty() || statements.iter().any(|statement| !statement["Effect"].is_string()) {
        return Err(invalid("needs a Statement, each with an Effect; write it as an IAM policy"));
    }
    if !is_literal(&policy) || !is_plain(&policy.to_string()) {
        return Err(invalid(
            "holds a null, a CloudFormation function, {{resolve: or text that is not ASCII; write the value out",
        ));
    }
    Ok(policy)
}

fn invalid(what: &str) -> Report {
    Report::stalled(Reason::InvalidSpec, format!("spec.iam.attachPolicy {what}"))
}
