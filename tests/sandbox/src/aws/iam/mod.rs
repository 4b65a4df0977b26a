//! IAM: roles, users and instance profiles, their credentials, and what they may do.

mod api;
mod credentials;
mod permissions;
mod policy;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde_json::{Value, json};

pub use self::api::ACTIONS;
pub use self::credentials::{Caller, Credentials};
pub use self::policy::{Access, Policy};
use super::error::require;
use super::{AwsError, Result, Scope, Tags, arn, random_capitals};

pub const WORKER_POLICY: &str = "AmazonEKSWorkerNodePolicy";
/// A node needs one of them.
pub const REGISTRY_POLICIES: [&str; 3] =
    ["AmazonEC2ContainerRegistryPullOnly", "AmazonEC2ContainerRegistryReadOnly", "AmazonEC2ContainerRegistryPowerUser"];
const CNI_POLICY: &str = "AmazonEKS_CNI_Policy";
const ADMINISTRATOR_POLICY: &str = "AdministratorAccess";
/// AWS's managed policies that can be attached, and have no effect here.
const OTHER_POLICIES: [&str; 6] = [
    "AmazonEKSFargatePodExecutionRolePolicy",
    "AmazonS3ReadOnlyAccess",
    "AmazonSSMManagedInstanceCore",
    "CloudWatchAgentServerPolicy",
    "service-role/AmazonEBSCSIDriverPolicy",
    "service-role/AmazonEFSCSIDriverPolicy",
];

/// The entities of all accounts, each by its ARN.
#[derive(Default)]
pub struct Iam {
    pub roles: BTreeMap<String, Role>,
    pub profiles: BTreeMap<String, InstanceProfile>,
    users: BTreeMap<String, User>,
    keys: BTreeMap<String, credentials::Key>,
}

#[derive(Clone)]
pub struct Role {
    pub arn: String,
    pub id: String,
    pub trust: Policy,
    pub inline: Vec<Policy>,
    pub tags: Tags,
    /// The names of AWS's managed policies.
    managed: Vec<String>,
    created: Timestamp,
}

pub struct InstanceProfile {
    pub arn: String,
    pub id: String,
    pub role_arn: Option<String>,
    created: Timestamp,
}

struct User {
    arn: String,
    created: Timestamp,
    id: String,
    policies: Vec<Policy>,
}

impl Role {
    pub fn new(scope: &Scope, name_with_path: &str, trust: Policy) -> Result<Self> {
        Ok(Self {
            arn: entity_arn(&scope.arn("iam", "role"), name_with_path, 64)?,
            id: format!("AROA{}", random_capitals(17)),
            trust,
            inline: Vec::new(),
            tags: Tags::new(),
            managed: Vec::new(),
            created: Timestamp::now(),
        })
    }

    pub fn for_nodes(scope: &Scope, name_with_path: &str) -> Result<Self> {
        let role = Self::new(scope, name_with_path, Policy::trusting(&scope.ec2_principal(), None)?)?;
        Ok(Self { managed: [WORKER_POLICY, REGISTRY_POLICIES[0], CNI_POLICY].map(Into::into).into(), ..role })
    }

    pub fn for_administrators(scope: &Scope, name: &str) -> Result<Self> {
        let role = Self::new(scope, name, Policy::trusting(&scope.arn("iam", "root"), None)?)?;
        Ok(Self { managed: vec![ADMINISTRATOR_POLICY.into()], ..role })
    }

    pub fn attach(&mut self, policy_arn: &str) -> Result<()> {
        let name = policy_arn.strip_prefix(&format!("arn:{}:iam::aws:policy/", arn::partition(&self.arn)));
        let known =
            [&[WORKER_POLICY, CNI_POLICY, ADMINISTRATOR_POLICY][..], &REGISTRY_POLICIES, &OTHER_POLICIES].concat();
        let name = name.filter(|name| known.contains(name));
        let name =
            name.ok_or_else(|| no_such_entity(format!("Policy {policy_arn} does not exist or is not attachable.")))?;
        self.managed.push(name.into());
        Ok(())
    }

    pub fn has_managed(&self, policy: &str) -> bool {
        self.managed.iter().any(|name| name == policy)
    }

    pub fn trusts_service(&self, service: &str) -> bool {
        self.trust.trusts(service, &Access::new("sts:AssumeRole", &self.arn))
    }
}

impl Iam {
    pub fn add_role(&mut self, role: Role) -> Result<String> {
        let arn = role.arn.clone();
        insert(&mut self.roles, "Role", arn, role)
    }

    /// Gives a role new policies and tags, and keeps its identity.
    pub fn update_role(&mut self, role: Role) -> Result<()> {
        let old =
            self.roles.get_mut(&role.arn).ok_or_else(|| no_such_entity(format!("{} does not exist", role.arn)))?;
        *old = Role { id: old.id.clone(), created: old.created, ..role };
        Ok(())
    }

    pub fn create_user(&mut self, scope: &Scope, name_with_path: &str, policies: Vec<Policy>) -> Result<String> {
        let arn = entity_arn(&scope.arn("iam", "user"), name_with_path, 64)?;
        let user =
            User { arn: arn.clone(), created: Timestamp::now(), id: format!("AIDA{}", random_capitals(17)), policies };
        insert(&mut self.users, "User", arn, user)
    }

    /// Makes the user who creates an account's clusters, unless it exists.
    pub fn ensure_creator(&mut self, scope: &Scope) -> Result<()> {
        if !self.users.contains_key(&scope.creator()) {
            let everything = json!({"Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]});
            self.create_user(scope, arn::name(&scope.creator()), vec![Policy::parse(&everything)?])?;
        }
        Ok(())
    }

    pub fn create_profile(&mut self, scope: &Scope, name_with_path: &str) -> Result<String> {
        self.insert_profile(&scope.arn("iam", "instance-profile"), name_with_path, None)
    }

    pub fn create_profile_of(&mut self, name_with_path: &str, role_arn: &str) -> Result<String> {
        require!(self.roles.contains_key(role_arn), "The role {role_arn} cannot be found.");
        let prefix = format!("arn:{}:iam::{}:instance-profile", arn::partition(role_arn), arn::account(role_arn));
        self.insert_profile(&prefix, name_with_path, Some(role_arn.into()))
    }

    pub fn role(&self, scope: &Scope, name: &str) -> Result<&Role> {
        require!(is_name(name, 1..=64), "The specified value for roleName is invalid: {name}");
        let role = named(&self.roles, &scope.arn("iam", ""), name);
        role.ok_or_else(|| no_such_entity(format!("The role with name {name} cannot be found.")))
    }

    pub fn profile(&self, scope: &Scope, name: &str) -> Result<&InstanceProfile> {
        require!(is_name(name, 1..=128), "The specified value for instanceProfileName is invalid: {name}");
        let profile = named(&self.profiles, &scope.arn("iam", ""), name);
        profile.ok_or_else(|| no_such_entity(format!("Instance Profile {name} cannot be found.")))
    }

    /// A profile of this account, as EC2 takes it: by exact ARN, or by name.
    pub fn find_profile(&self, scope: &Scope, arn_or_name: &str) -> Option<&InstanceProfile> {
        let by_arn = self.profiles.get(arn_or_name).filter(|profile| arn::account(&profile.arn) == scope.account);
        by_arn.or_else(|| self.profile(scope, arn_or_name).ok())
    }

    /// Gives a role or a user a new hidden id, as deleting it and making it again does.
    pub fn renew(&mut self, principal_arn: &str) -> Result<()> {
        let role = self.roles.get_mut(principal_arn).map(|role| (&mut role.id, &mut role.created));
        let found = role.or(self.users.get_mut(principal_arn).map(|user| (&mut user.id, &mut user.created)));
        let (id, created) = found.ok_or_else(|| no_such_entity(format!("{principal_arn} does not exist")))?;
        (*id, *created) = (format!("{id:.4}{}", random_capitals(17)), Timestamp::now());
        Ok(())
    }

    pub(super) fn delete_principal(&mut self, principal_arn: &str) -> Result<()> {
        if self.profiles.values().any(|profile| profile.role_arn.as_deref() == Some(principal_arn)) {
            let message = "Cannot delete entity, must remove roles from instance profile first.";
            return Err(AwsError::new(409, "DeleteConflict", message));
        }
        self.roles.remove(principal_arn);
        self.users.remove(principal_arn);
        Ok(())
    }

    fn user(&self, scope: &Scope, name: &str) -> Result<&User> {
        require!(is_name(name, 1..=128), "The specified value for userName is invalid: {name}");
        let user = named(&self.users, &scope.arn("iam", ""), name);
        user.ok_or_else(|| no_such_entity(format!("The user with name {name} cannot be found.")))
    }

    fn insert_profile(&mut self, prefix: &str, name_with_path: &str, role_arn: Option<String>) -> Result<String> {
        let arn = entity_arn(prefix, name_with_path, 128)?;
        let id = format!("AIPA{}", random_capitals(17));
        let profile = InstanceProfile { arn: arn.clone(), id, role_arn, created: Timestamp::now() };
        insert(&mut self.profiles, "Instance Profile", arn, profile)
    }
}

/// Joins the `Path` and the name of an entity.
pub fn with_path(path: Option<String>, name: &str) -> Result<String> {
    let path = path.unwrap_or_else(|| "/".into());
    require!(path.starts_with('/') && path.ends_with('/'), "The path {path} must begin and end with /");
    require!(!name.contains('/'), "The name {name} must not contain /");
    Ok(format!("{}{name}", &path[1..]))
}

pub fn is_name(name: &str, length: RangeInclusive<usize>) -> bool {
    length.contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_+=,.@-".contains(c))
}

/// A policy document, which a template may give as an object and the API gives as a string.
pub fn parse_document(document: &Value) -> Result<Policy> {
    match document {
        Value::String(text) => Policy::parse(&serde_json::from_str(text).unwrap_or_else(|_| document.clone())),
        _ => Policy::parse(document),
    }
}

fn entity_arn(prefix: &str, name_with_path: &str, longest: usize) -> Result<String> {
    let name = arn::name(name_with_path);
    require!(is_name(name, 1..=longest), "The name {name} must be 1 to {longest} characters of [\\w+=,.@-]");
    Ok(format!("{prefix}/{}", name_with_path.trim_start_matches('/')))
}

/// Names are unique within an account, whatever their path or case.
fn named<'a, T>(entities: &'a BTreeMap<String, T>, account_prefix: &str, name: &str) -> Option<&'a T> {
    let is_it = |arn: &str| arn.starts_with(account_prefix) && arn::name(arn).eq_ignore_ascii_case(name);
    entities.iter().find(|(arn, _)| is_it(arn)).map(|(_, entity)| entity)
}

fn insert<T>(entities: &mut BTreeMap<String, T>, kind: &str, arn: String, entity: T) -> Result<String> {
    let account_prefix = format!("arn:{}:iam::{}:", arn::partition(&arn), arn::account(&arn));
    if named(entities, &account_prefix, arn::name(&arn)).is_some() {
        let message = format!("{kind} with name {} already exists.", arn::name(&arn));
        return Err(AwsError::new(409, "EntityAlreadyExists", message));
    }
    entities.insert(arn.clone(), entity);
    Ok(arn)
}

fn no_such_entity(message: String) -> AwsError {
    AwsError::new(404, "NoSuchEntity", message)
}
