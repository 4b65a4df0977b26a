//! Which flag of `drover iam-policy` grants what AWS has denied.
//!
//! A denial inside a stack reaches Drover only as the text of an event, so every denial is read from its text.

use super::names::NAME_PREFIX;

const ADOPTION: &str = "`--for-adoption`";
/// Auto Scaling says no more than this when the role of a launch template may not be passed.
const TEMPLATE_DENIED: &str = "not authorized to use launch template";
/// How AWS says that the role's own policies are not the cause.
const OVERRULED: [&str; 3] = ["explicit deny", "no service control policy allows", "no permissions boundary allows"];

/// What to do about a failure. `None` unless it is a denial.
pub fn remedy(failure: &str) -> Option<String> {
    let flag = match Denial::in_text(failure) {
        Some(_) if OVERRULED.iter().any(|words| failure.contains(words)) => {
            return Some("no flag of `drover iam-policy` overrules that; ask who administers the account".into());
        }
        Some(denial) => denial.flag(),
        None if failure.contains(TEMPLATE_DENIED) => Some("`--node-role-arn` with the ARN of the nodes' role".into()),
        None => return None,
    };
    Some(match flag {
        Some(flag) if flag == ADOPTION || flag.starts_with("`--assume-role-arn") => {
            format!("run `drover iam-policy` with {flag}, and attach what it prints as a further policy")
        }
        Some(flag) => format!("run `drover iam-policy` with the flags that you gave before and {flag}, and attach what it prints"),
        None => "run this version's `drover iam-policy` with the flags that you gave before, without `--read-only`, and attach what it prints".into(),
    })
}

/// The failure, followed by its remedy if it is a denial.
pub fn with_remedy(failure: &str) -> String {
    remedy(failure).map_or_else(|| failure.into(), |remedy| format!("{failure}; {remedy}"))
}

struct Denial<'a> {
    action: &'a str,
    /// An ARN, or the name of a role. Empty if AWS gave neither.
    resource: &'a str,
    /// Drover's own call to CloudFormation was denied, and not something inside a stack.
    is_of_stack_call: bool,
}

impl<'a> Denial<'a> {
    fn in_text(text: &'a str) -> Option<Self> {
        let word =
            |text: &'a str| text.split([' ', '"', ';', ')']).next().unwrap_or_default().trim_end_matches(['.', ',']);
        let (_, rest) = text.split_once("not authorized to perform: ")?;
        let resource = rest.split_once(" on resource: ").map(|(_, it)| it.trim_start_matches("role "));
        Some(Self {
            action: word(rest),
            resource: resource.map(word).unwrap_or_default(),
            is_of_stack_call: text.starts_with("cloudformation:"),
        })
    }

    /// `None` if every policy that may write has the right.
    fn flag(&self) -> Option<String> {
        let (action, resource) = (self.action, self.resource);
        let (service, operation) = action.split_once(':')?;
        let is_named = |prefix: &str| resource.starts_with(prefix) || resource.contains(&format!("/{prefix}"));
        let is_read = ["Describe", "Get", "List"].iter().any(|verb| operation.starts_with(verb));
        Some(match (service, operation) {
            ("sts", _) => format!("`--assume-role-arn {resource}`"),
            ("iam", "PassRole") if self.is_of_stack_call => format!("`--cloudformation-role-arn {resource}`"),
            ("iam", "PassRole") if is_named(NAME_PREFIX) && resource.contains("-Role-") => return None,
            ("iam", "PassRole") => format!("`--node-role-arn {resource}`"),
            ("iam", "AttachRolePolicy") => "`--node-policy-arn` for each policy that spec.iam adds, and for AmazonSSMManagedInstanceCore with spec.ssh.enableSsm".into(),
            ("autoscaling", "AttachLoadBalancers" | "AttachLoadBalancerTargetGroups" | "CreateAutoScalingGroup") => {
                "`--load-balancer` for each of spec.targetGroupARNs and spec.classicLoadBalancerNames".into()
            }
            ("iam", "PutRolePolicy" | "PutRolePermissionsBoundary") => {
                "`--node-boundary-arn` for the boundary that you set as spec.iam.instanceRolePermissionsBoundary (or \
                 `--custom-node-roles`, which administers the account)"
                    .into()
            }
            ("iam", "DeleteRolePermissionsBoundary") => "`--custom-node-roles`".into(),
            ("ec2", "GetConsoleOutput") => ADOPTION.into(),
            _ if is_read => return None,
            _ if is_named("eksctl-") && service != "eks" => ADOPTION.into(),
            ("ec2", _) if operation.starts_with("Authorize") || operation.starts_with("Revoke") => {
                "`--cluster` and the cluster's name".into()
            }
            ("eks", _) if !resource.contains(":nodegroup/") => format!("`--cluster {}`", resource.split('/').nth(1)?),
            _ if is_named(NAME_PREFIX) || is_named("eks-drover-") => return None,
            ("eks" | "autoscaling", _) => ADOPTION.into(),
            ("iam", _) if operation != "CreateServiceLinkedRole" => "`--custom-node-roles`".into(),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn denial(action: &str, resource: &str) -> String {
        let user = "User: arn:aws:iam::111122223333:role/eks-drover";
        format!(
            "{user} is not authorized to perform: {action} on resource: {resource} because no identity-based policy"
        )
    }

    #[test]
    fn a_denial_names_the_flag_that_grants_the_right() {
        const ANY: &str = "without `--read-only`";
        let own_role = "arn:aws:iam::1:role/drover-dev-a-role-12-Role-AB";
        for (action, resource, expected) in [
            ("iam:PassRole", "arn:aws:iam::1:role/eks/nodes", "`--node-role-arn arn:aws:iam::1:role/eks/nodes`"),
            ("iam:PassRole", "arn:aws:iam::1:role/drover-mine", "`--node-role-arn arn:aws:iam::1:role/drover-mine`"),
            ("iam:PassRole", own_role, ANY),
            ("iam:CreateRole", own_role, ANY),
            ("iam:CreateRole", "arn:aws:iam::1:role/batch", "`--custom-node-roles`"),
            ("iam:AttachRolePolicy", "role drover-dev-a-role-12-Role-AB", "`--node-policy-arn`"),
            ("iam:PutRolePolicy", "role drover-dev-a-role-12-Role-AB", "`--node-boundary-arn`"),
            ("iam:TagRole", "role eksctl-dev-nodegroup-a-NodeInstanceRole-AB", "`--for-adoption`"),
            (
                "autoscaling:CreateAutoScalingGroup",
                "arn:aws:autoscaling:a:1:autoScalingGroup:*:autoScalingGroupName/drover-a",
                "`--load-balancer`",
            ),
            ("eks:CreateAccessEntry", "arn:aws:eks:eu-west-1:1:cluster/dev", "`--cluster dev`"),
            ("eks:CreateNodegroup", "arn:aws:eks:eu-west-1:1:cluster/drover-lab", "`--cluster drover-lab`"),
            ("eks:DeleteAccessEntry", "arn:aws:eks:eu-west-1:1:access-entry/dev/role/1/eksctl-a/2", "`--cluster dev`"),
            ("eks:UpdateNodegroupConfig", "arn:aws:eks:eu-west-1:1:nodegroup/dev/system/2", "`--for-adoption`"),
            ("eks:UpdateNodegroupConfig", "arn:aws:eks:eu-west-1:1:nodegroup/dev/drover-dev-a/2", ANY),
            ("eks:ListAccessEntries", "arn:aws:eks:eu-west-1:1:cluster/dev", ANY),
            ("ec2:AuthorizeSecurityGroupIngress", "arn:aws:ec2:eu-west-1:1:security-group/sg-1", "`--cluster`"),
            (
                "cloudformation:UpdateStack",
                "arn:aws:cloudformation:a:1:stack/eksctl-dev-nodegroup-a/2",
                "`--for-adoption`",
            ),
            ("cloudformation:CreateStack", "arn:aws:cloudformation:a:1:stack/drover-dev-a/*", ANY),
            ("sts:AssumeRole", "arn:aws:iam::2:role/far", "`--assume-role-arn arn:aws:iam::2:role/far`"),
        ] {
            let remedy = remedy(&denial(action, resource)).unwrap();
            assert!(remedy.contains(expected), "{action} on {resource}: {remedy}");
        }
    }

    #[test]
    fn the_words_around_a_denial_can_change_its_remedy() {
        let passing = denial("iam:PassRole", "arn:aws:iam::1:role/stacks");
        for (failure, expected) in [
            (
                format!("cloudformation:CreateStack failed: {passing}"),
                "`--cloudformation-role-arn arn:aws:iam::1:role/stacks`",
            ),
            (format!("{passing} with an explicit deny in a service control policy"), "no flag"),
            (passing.clone(), "the flags that you gave before and `--node-role-arn"),
            (denial("eks:DeleteNodegroup", "arn:aws:eks:eu-west-1:1:nodegroup/dev/system/2"), "as a further policy"),
            ("You are not authorized to use launch template: lt-1".into(), "`--node-role-arn`"),
        ] {
            assert!(with_remedy(&failure).contains(expected), "{}", with_remedy(&failure));
        }
        assert_eq!(with_remedy("Group did not stabilize"), "Group did not stabilize");
    }
}
