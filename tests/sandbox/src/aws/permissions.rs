//! Which permissions a call needs.

use super::iam::{Access, with_path};
use super::{AwsError, Cloud, Request, Result, autoscaling, cloudformation, ssm};
use crate::kubernetes::text;

impl Cloud {
    pub(super) fn authorize_call(&self, service: &str, action: &str, request: &Request) -> Result<()> {
        let Some(caller) = &request.caller else { return Ok(()) };
        let name = format!("{service}:{action}");
        let needed = match service {
            // Anyone may ask who they are, and a role's trust policy has a say in who assumes it.
            "sts" => Vec::new(),
            "cloudformation" => self.stack_access(action, request),
            "autoscaling" if !action.starts_with("Describe") => vec![self.scaling_group_access(&name, request)],
            "ec2" if action == "GetConsoleOutput" => vec![self.instance_access(&name, request)],
            "eks" => self.eks_access(&name, request),
            "iam" if action != "ListRoles" => self.iam_access(&name, request),
            "ssm" => vec![Access::new(&name, &ssm::parameter_arn(&request.scope, text(&request.input["Name"])))],
            _ => vec![Access::new(&name, "*")],
        };
        needed.into_iter().try_for_each(|access| {
            let access = access.with("aws:RequestedRegion", &request.scope.region);
            let verdict = self.iam.authorize(&caller.principal_arn, &access);
            verdict.map_err(|_| AwsError::denied(&caller.arn, &access.action, &access.resource))
        })
    }

    fn stack_access(&self, action: &str, request: &Request) -> Vec<Access> {
        let qualified = |action| format!("cloudformation:{action}");
        let Some(name) = request.input["StackName"].as_str() else {
            let listing = (action == "DescribeStacks").then_some("ListStacks");
            return listing.into_iter().chain([action]).map(|action| Access::new(&qualified(action), "*")).collect();
        };
        let stack = self.stack(&request.scope, name).ok();
        let arn = stack.map_or_else(|| cloudformation::stack_arn(&request.scope, name, "*"), |stack| stack.id.clone());
        let tags = request.fields().tags("Tags").unwrap_or_default();
        let old_tags = stack.map(|stack| stack.tags.clone()).unwrap_or_default();
        let access =
            |action| Access::new(&qualified(action), &arn).with_request_tags(&tags).with_resource_tags(&old_tags);
        let mut needed = vec![access(action)];
        if request.fields().has("Tags") {
            needed.extend(
                tags.iter().any(|(key, value)| old_tags.get(key) != Some(value)).then(|| access("TagResource")),
            );
            needed.extend(old_tags.keys().any(|key| !tags.contains_key(key)).then(|| access("UntagResource")));
        }
        needed.extend(request.input["RoleARN"].as_str().map(|role| Access::pass_role(role, cloudformation::PRINCIPAL)));
        needed
    }

    fn scaling_group_access(&self, action: &str, request: &Request) -> Access {
        let instance = self.instances.get(text(&request.input["InstanceId"]));
        let name = request.input["AutoScalingGroupName"].as_str();
        let name = name.or(instance.and_then(|instance| instance.scaling_group.as_deref()));
        let name = name.unwrap_or(text(&request.input["Tags"][0]["ResourceId"]));
        match self.scaling_group(&request.scope, name) {
            Ok(group) => Access::new(action, &group.arn).with_resource_tags(&group.tags),
            Err(_) => Access::new(action, &autoscaling::group_arn(&request.scope, "*", name)),
        }
    }

    fn instance_access(&self, action: &str, request: &Request) -> Access {
        let id = text(&request.input["InstanceId"]);
        let tags = self.instances.get(id).map(|instance| instance.tags.clone()).unwrap_or_default();
        Access::new(action, &request.scope.arn("ec2", &format!("instance/{id}"))).with_resource_tags(&tags)
    }

    fn iam_access(&self, action: &str, request: &Request) -> Vec<Access> {
        let (scope, input) = (&request.scope, &request.input);
        let unborn = |kind: &str, name: &str| {
            let name = with_path(input["Path"].as_str().map(Into::into), name).unwrap_or_else(|_| name.into());
            scope.arn("iam", &format!("{kind}/{name}"))
        };
        if let Some(arn) = input["PolicySourceArn"].as_str() {
            return vec![Access::new(action, arn)];
        }
        if let Some(name) = input["UserName"].as_str() {
            let arn = self.iam.user(scope, name).map_or_else(|_| unborn("user", name), |user| user.arn.clone());
            return vec![Access::new(action, &arn)];
        }
        let role = input["RoleName"].as_str();
        let role =
            role.map(|name| self.iam.role(scope, name).map_or_else(|_| unborn("role", name), |role| role.arn.clone()));
        let Some(name) = input["InstanceProfileName"].as_str() else {
            let access = Access::new(action, &role.unwrap_or_default());
            return vec![
                input["PolicyArn"].as_str().into_iter().fold(access, |access, arn| access.with("iam:PolicyARN", arn)),
            ];
        };
        let profile =
            self.iam.profile(scope, name).map_or_else(|_| unborn("instance-profile", name), |it| it.arn.clone());
        let passing = role.map(|role| Access::pass_role(&role, &scope.ec2_principal()));
        std::iter::once(Access::new(action, &profile)).chain(passing).collect()
    }
}
