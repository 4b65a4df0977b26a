//! Which permissions a call needs, and whether its caller has them.

use super::policy::is_allowed;
use super::{Access, Caller, Iam, with_path};
use crate::aws::{AwsError, Cloud, Request, Result, arn, autoscaling, cloudformation, ssm};
use crate::kubernetes::text;

impl Iam {
    pub fn authorize(&self, principal_arn: &str, access: &Access) -> Result<()> {
        if is_allowed(self.verdicts(principal_arn, access).into_iter()) {
            return Ok(());
        }
        Err(AwsError::denied(principal_arn, &access.action, &access.resource))
    }

    /// The role must trust the caller or its account. The caller needs permission too, unless the role is in its
    /// own account and names it.
    pub fn authorize_assuming(&self, caller: &Caller, role_arn: &str, external_id: Option<&str>) -> Result<()> {
        let access = Access::new("sts:AssumeRole", role_arn);
        let access = external_id.into_iter().fold(access, |access, id| access.with("sts:ExternalId", id));
        let (partition, account) = (arn::partition(&caller.arn), arn::account(&caller.arn));
        let role = self.roles.get(role_arn).filter(|_| arn::partition(role_arn) == partition);
        let trusts = |principal: &str| role.is_some_and(|role| role.trust.trusts(principal, &access));
        let is_named = trusts(&caller.principal_arn);
        let mut verdicts = self.verdicts(&caller.principal_arn, &access);
        verdicts.extend((is_named && arn::account(role_arn) == account).then_some(true));
        if (is_named || trusts(&format!("arn:{partition}:iam::{account}:root"))) && is_allowed(verdicts.into_iter()) {
            return Ok(());
        }
        Err(AwsError::denied(&caller.arn, &access.action, role_arn))
    }

    fn verdicts(&self, principal_arn: &str, access: &Access) -> Vec<bool> {
        let Some(role) = self.roles.get(principal_arn) else {
            let policies = self.users.get(principal_arn).into_iter().flat_map(|user| &user.policies);
            return policies.flat_map(|policy| policy.verdicts(access)).collect();
        };
        let managed = |arn: &String| self.managed_policy(principal_arn, arn).ok();
        let policies = role.inline.values().chain(role.managed.iter().filter_map(managed));
        // A boundary grants nothing, and denies whatever it does not allow.
        let bound = role.boundary.as_ref().and_then(managed).filter(|boundary| !is_allowed(boundary.verdicts(access)));
        policies.flat_map(|policy| policy.verdicts(access)).chain(bound.map(|_| false)).collect()
    }
}

impl Cloud {
    pub(in crate::aws) fn authorize_call(&self, service: &str, action: &str, request: &Request) -> Result<()> {
        let Some(caller) = &request.caller else { return Ok(()) };
        let name = format!("{service}:{action}");
        let needed = match service {
            // Anyone may ask who they are, and a role's trust policy has a say in who assumes it.
            "sts" => Vec::new(),
            "cloudformation" => self.stack_access(action, request),
            "autoscaling" if !action.starts_with("Describe") => vec![self.scaling_group_access(&name, request)],
            "ec2" if action == "GetConsoleOutput" => vec![self.instance_access(&name, request)],
            "eks" => self.eks_access(&name, request),
            "iam" => self.iam_access(&name, request),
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
        let name = instance.and_then(|instance| instance.scaling_group.as_deref());
        let name = name.or(request.input["Tags"][0]["ResourceId"].as_str());
        let name = name.unwrap_or(text(&request.input["AutoScalingGroupName"]));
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
