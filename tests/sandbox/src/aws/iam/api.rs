//! IAM's actions.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::simulator::simulate;
use super::{Iam, InstanceProfile, Policy, Role, no_such_entity, parse_document, with_path};
use crate::aws::error::require;
use crate::aws::paging::Paging;
use crate::aws::{Action, AwsError, Cloud, Request, Result, action, arn, iso};

pub const ACTIONS: &[Action] = &[
    action("GetRole", &["RoleName"], get_role),
    action("GetUser", &["UserName"], get_user),
    action("GetInstanceProfile", &["InstanceProfileName"], get_instance_profile),
    action("CreateRole", &["RoleName", "Path", "AssumeRolePolicyDocument", "Tags"], create_role),
    action("CreateInstanceProfile", &["InstanceProfileName", "Path"], create_instance_profile),
    action("AddRoleToInstanceProfile", &["InstanceProfileName", "RoleName"], add_role_to_instance_profile),
    action("AttachRolePolicy", &["RoleName", "PolicyArn"], attach_role_policy),
    action("GetRolePolicy", &["RoleName", "PolicyName"], get_role_policy),
    action("ListAttachedRolePolicies", &["RoleName", "Marker", "MaxItems"], list_attached_role_policies),
    action("ListRoles", &["PathPrefix", "Marker", "MaxItems"], list_roles),
    action("ListRolePolicies", &["RoleName", "Marker", "MaxItems"], list_role_policies),
    action("SimulatePrincipalPolicy", &["PolicySourceArn", "ActionNames", "ResourceArns", "ContextEntries"], simulate),
];

const PAGING: Paging = Paging { token: "Marker", limit: Some(("MaxItems", 1..=1000)), bad_token: "InvalidInput" };

fn get_role(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    Ok(json!({"Role": describe_role(named_role(&cloud.iam, request)?)}))
}

fn get_user(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let user = cloud.iam.user(&request.scope, &request.fields().required("UserName")?)?;
    Ok(json!({"User": {
        "Arn": user.arn,
        "UserName": arn::name(&user.arn),
        "UserId": user.id,
        "Path": path(&user.arn),
        "CreateDate": iso(user.created),
    }}))
}

fn get_instance_profile(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let profile = named_profile(&cloud.iam, request)?;
    let role = profile.role_arn.as_ref().and_then(|arn| cloud.iam.roles.get(arn));
    Ok(json!({"InstanceProfile": {
        "Arn": profile.arn,
        "InstanceProfileName": arn::name(&profile.arn),
        "InstanceProfileId": profile.id,
        "Path": path(&profile.arn),
        "CreateDate": iso(profile.created),
        "Roles": role.map(describe_role).as_slice(),
    }}))
}

fn create_role(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let input = request.fields();
    let name = with_path(input.text("Path")?, &input.required("RoleName")?)?;
    let mut role = Role::new(&request.scope, &name, parse_document(input.raw("AssumeRolePolicyDocument"))?)?;
    role.tags = input.tags("Tags")?;
    cloud.iam.add_role(role)?;
    get_role(cloud, request)
}

fn create_instance_profile(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let input = request.fields();
    cloud
        .iam
        .create_profile(&request.scope, &with_path(input.text("Path")?, &input.required("InstanceProfileName")?)?)?;
    get_instance_profile(cloud, request)
}

fn add_role_to_instance_profile(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (role, profile) = (named_role(&cloud.iam, request)?, named_profile(&cloud.iam, request)?);
    if profile.role_arn.is_some() {
        let message = "Cannot exceed quota for InstanceSessionsPerInstanceProfile: 1";
        return Err(AwsError::new(409, "LimitExceeded", message));
    }
    let (role_arn, profile_arn) = (role.arn.clone(), profile.arn.clone());
    cloud.iam.profiles.entry(profile_arn).and_modify(|profile| profile.role_arn = Some(role_arn));
    Ok(Value::Null)
}

fn attach_role_policy(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let mut role = named_role(&cloud.iam, request)?.clone();
    role.managed.insert(request.fields().required("PolicyArn")?);
    cloud.iam.update_role(role)?;
    Ok(Value::Null)
}

fn list_attached_role_policies(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let arns = named_role(&cloud.iam, request)?.managed.iter();
    let policies = arns.map(|policy| (policy.clone(), json!({"PolicyArn": policy, "PolicyName": arn::name(policy)})));
    let (page, next) = cloud.page(&PAGING, request.fields(), policies)?;
    Ok(json!({"AttachedPolicies": page, "IsTruncated": next.is_some(), "Marker": next}))
}

/// A listing leaves out a role's tags and boundary.
fn list_roles(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let prefix = request.fields().text("PathPrefix")?.unwrap_or_else(|| "/".into());
    require!(prefix.starts_with('/'), "The specified value for pathPrefix is invalid: {prefix}");
    let is_listed =
        |role: &&Role| arn::account(&role.arn) == request.scope.account && path(&role.arn).starts_with(&prefix);
    let roles = cloud.iam.roles.values().filter(is_listed).map(|role| {
        let mut description = describe_role(role);
        (description["Tags"], description["PermissionsBoundary"]) = (Value::Null, Value::Null);
        (role.arn.clone(), description)
    });
    let (page, next) = cloud.page(&PAGING, request.fields(), roles)?;
    Ok(json!({"Roles": page, "IsTruncated": next.is_some(), "Marker": next}))
}

fn list_role_policies(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let names = named_role(&cloud.iam, request)?.inline.keys();
    let (page, next) = cloud.page(&PAGING, request.fields(), names.map(|name| (name.clone(), name)))?;
    Ok(json!({"PolicyNames": page, "IsTruncated": next.is_some(), "Marker": next}))
}

fn get_role_policy(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (role, name) = (named_role(&cloud.iam, request)?, request.fields().required("PolicyName")?);
    let missing = || no_such_entity(format!("The role policy with name {name} cannot be found."));
    let document = encoded(role.inline.get(&name).ok_or_else(missing)?);
    Ok(json!({"RoleName": arn::name(&role.arn), "PolicyName": name, "PolicyDocument": document}))
}

fn encoded(policy: &Policy) -> String {
    utf8_percent_encode(&policy.document.to_string(), NON_ALPHANUMERIC).to_string()
}

fn named_role<'a>(iam: &'a Iam, request: &Request) -> Result<&'a Role> {
    iam.role(&request.scope, &request.fields().required("RoleName")?)
}

fn named_profile<'a>(iam: &'a Iam, request: &Request) -> Result<&'a InstanceProfile> {
    iam.profile(&request.scope, &request.fields().required("InstanceProfileName")?)
}

fn describe_role(role: &Role) -> Value {
    json!({
        "Arn": role.arn,
        "RoleName": arn::name(&role.arn),
        "RoleId": role.id,
        "Path": path(&role.arn),
        "CreateDate": iso(role.created),
        "AssumeRolePolicyDocument": encoded(&role.trust),
        "PermissionsBoundary": role.boundary.as_ref().map(|arn| {
            json!({"PermissionsBoundaryType": "Policy", "PermissionsBoundaryArn": arn})
        }),
        "MaxSessionDuration": 3600,
        "Tags": role.tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect::<Value>(),
    })
}

fn path(arn: &str) -> &str {
    arn.find('/').zip(arn.rfind('/')).map_or("/", |(first, last)| &arn[first..=last])
}
