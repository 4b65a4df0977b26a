//! IAM: roles, users and instance profiles, their credentials, and what they may do.

mod api;
mod credentials;
mod managed;
mod permissions;
mod policy;
mod simulator;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde_json::{Value, json};

pub use self::api::ACTIONS;
pub use self::credentials::Caller;
pub use self::managed::aws_policy;
pub use self::policy::{Access, Policy};
use super::error::require;
use super::{AwsError, Result, Scope, Tags, arn, random_capitals};

/// The name of the inline policy that a test gives a role.
pub const BY_HAND: &str = "by-hand";
const MOST_MANAGED_POLICIES: usize = 10;
const MOST_MANAGED_BYTES: usize = 6144;
const MOST_INLINE_BYTES: usize = 10_240;

/// The entities of all accounts, each by its ARN.
#[derive(Default)]
pub struct Iam {
    pub roles: BTreeMap<String, Role>,
    pub profiles: BTreeMap<String, InstanceProfile>,
    /// Every role that Identity Center has made, oldest first, after its permission set's name.
    pub permission_sets: Vec<(String, String)>,
    users: BTreeMap<String, User>,
    policies: BTreeMap<String, Policy>,
    keys: BTreeMap<String, credentials::Key>,
}

#[derive(Clone)]
pub struct Role {
    pub arn: String,
    pub id: String,
    pub trust: Policy,
    /// By name.
    pub inline: BTreeMap<String, Policy>,
    /// The ARNs of its managed policies.
    pub managed: BTreeSet<String>,
    pub boundary: Option<String>,
    pub tags: Tags,
    created: Timestamp,
}

pub struct InstanceProfile {
    pub arn: String,
    pub id: String,
    pub role_arn: Option<String>,
    created: Timestamp,
}

pub struct User {
    pub arn: String,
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
            inline: BTreeMap::new(),
            tags: Tags::new(),
            managed: BTreeSet::new(),
            boundary: None,
            created: Timestamp::now(),
        })
    }

    pub fn for_nodes(scope: &Scope, name_with_path: &str) -> Result<Self> {
        let role = Self::new(scope, name_with_path, Policy::trusting(&scope.ec2_principal(), None)?)?;
        Ok(Self { managed: managed::NODE_POLICIES.map(|name| aws_policy(scope.partition(), name)).into(), ..role })
    }

    pub fn for_administrators(scope: &Scope, name: &str) -> Result<Self> {
        let role = Self::new(scope, name, Policy::trusting(&scope.arn("iam", "root"), None)?)?;
        Ok(Self { managed: [aws_policy(scope.partition(), "AdministratorAccess")].into(), ..role })
    }

    pub fn trusts_service(&self, service: &str) -> bool {
        self.trust.trusts(service, &Access::new("sts:AssumeRole", &self.arn))
    }
}

impl Iam {
    pub fn add_role(&mut self, role: Role) -> Result<String> {
        self.check_policies(&role)?;
        let arn = role.arn.clone();
        insert(&mut self.roles, "Role", arn, role)
    }

    /// Makes the role of a permission set, with a new suffix.
    pub fn provision(&mut self, scope: &Scope, permission_set: &str) -> Result<String> {
        require!(is_name(permission_set, 1..=32), "A permission set's name is 1 to 32 characters of [\\w+=,.@-]");
        let name = format!(
            "aws-reserved/sso.amazonaws.com/{}/AWSReservedSSO_{permission_set}_{:016x}",
            scope.region,
            fastrand::u64(..)
        );
        let arn = self.add_role(Role::new(scope, &name, Policy::trusting(&scope.arn("iam", "root"), None)?)?)?;
        self.permission_sets.push((permission_set.into(), arn.clone()));
        Ok(arn)
    }

    /// Gives a role new policies and tags, and keeps its identity.
    pub fn update_role(&mut self, role: Role) -> Result<()> {
        self.check_policies(&role)?;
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

    fn check_policies(&self, role: &Role) -> Result<()> {
        role.managed.iter().chain(&role.boundary).try_for_each(|arn| self.managed_policy(&role.arn, arn).map(drop))?;
        let exceeded = |message: String| Err(AwsError::new(409, "LimitExceeded", message));
        if role.managed.len() > MOST_MANAGED_POLICIES {
            return exceeded(format!("Cannot exceed quota for PoliciesPerRole: {MOST_MANAGED_POLICIES}"));
        }
        // What a test makes by hand stands for the managed policies that a person would split it into.
        let inline = role.inline.iter().filter(|(name, _)| *name != BY_HAND);
        if inline.map(|(_, policy)| policy.document.to_string().len()).sum::<usize>() > MOST_INLINE_BYTES {
            return exceeded(format!("Maximum policy size of {MOST_INLINE_BYTES} bytes exceeded for {}", role.arn));
        }
        Ok(())
    }

    pub fn user(&self, scope: &Scope, name: &str) -> Result<&User> {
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
