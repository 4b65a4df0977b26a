//! IAM ARNs, and the form in which the authenticator compares them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub const PARTITIONS: [&str; 8] =
    ["aws", "aws-cn", "aws-us-gov", "aws-eusc", "aws-iso", "aws-iso-b", "aws-iso-e", "aws-iso-f"];

/// The ARN of an IAM role, user or instance profile.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Arn {
    partition: String,
    account: String,
    kind: Kind,
    /// From the first slash to the last.
    path: String,
    name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Role,
    User,
    Profile,
}

impl Kind {
    fn as_str(self) -> &'static str {
        match self {
            Self::Role => "role",
            Self::User => "user",
            Self::Profile => "instance-profile",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not the ARN of an IAM role, user or instance profile")]
pub struct ArnError(String);

impl Arn {
    /// The principal behind an ARN from `GetCallerIdentity`. The root user and federated users have none.
    pub fn of_caller(caller: &str) -> Option<Self> {
        match caller.split_once(":assumed-role/") {
            Some((prefix, session)) => {
                let (role, _) = session.split_once('/')?;
                format!("{}:role/{role}", prefix.replacen(":sts:", ":iam:", 1)).parse().ok()
            }
            None => caller.parse().ok(),
        }
    }

    pub fn partition(&self) -> &str {
        &self.partition
    }

    pub fn account(&self) -> &str {
        &self.account
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn path(&self) -> &str {
        &self.path
    }

    pub fn is_role(&self) -> bool {
        self.kind == Kind::Role
    }

    pub fn is_profile(&self) -> bool {
        self.kind == Kind::Profile
    }

    /// The spelling that matches a caller: STS drops a role's path, but keeps a user's.
    pub fn as_caller(&self) -> Self {
        if self.is_role() { Self { path: "/".into(), ..self.clone() } } else { self.clone() }
    }

    pub fn key(&self) -> Key {
        Key::of(&self.as_caller().to_string())
    }

    /// Itself, if it says more than its spelling as a caller does.
    pub(crate) fn if_it_has_a_path(&self) -> Option<Self> {
        (*self != self.as_caller()).then(|| self.clone())
    }

    /// The username that EKS gives an access entry which names none.
    pub(crate) fn default_entry_username(&self) -> String {
        let Self { partition, account, name, .. } = self;
        match self.kind {
            Kind::Role => format!("arn:{partition}:sts::{account}:assumed-role/{name}/{{{{SessionName}}}}"),
            Kind::User | Kind::Profile => self.to_string(),
        }
    }
}

impl FromStr for Arn {
    type Err = ArnError;

    fn from_str(text: &str) -> Result<Self, ArnError> {
        let parse = || {
            let ["arn", partition, "iam", "", account, resource] = text.splitn(6, ':').collect::<Vec<_>>()[..] else {
                return None;
            };
            let (kind, rest) = [Kind::Role, Kind::User, Kind::Profile]
                .into_iter()
                .find_map(|kind| Some((kind, resource.strip_prefix(kind.as_str())?)))?;
            let (path, name) = rest.split_at(rest.rfind('/')? + 1);
            let valid = partition.starts_with("aws")
                && partition.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
                && is_account_id(account)
                && path.starts_with('/')
                && path.bytes().all(|byte| byte.is_ascii_graphic())
                && !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_+=,.@-".contains(&byte));
            valid.then(|| Self {
                partition: partition.into(),
                account: account.into(),
                kind,
                path: path.into(),
                name: name.into(),
            })
        };
        parse().ok_or_else(|| ArnError(text.into()))
    }
}

impl fmt::Display for Arn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { partition, account, kind, path, name } = self;
        write!(f, "arn:{partition}:iam::{account}:{}{path}{name}", kind.as_str())
    }
}

impl TryFrom<String> for Arn {
    type Error = ArnError;

    fn try_from(text: String) -> Result<Self, ArnError> {
        text.parse()
    }
}

impl From<Arn> for String {
    fn from(arn: Arn) -> Self {
        arn.to_string()
    }
}

pub(crate) fn is_account_id(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Someone who can be granted access.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Principal {
    /// Always spelled [as a caller](Arn::as_caller).
    Iam(Arn),
    Account(String),
}

impl Principal {
    pub fn key(&self) -> Key {
        Key::of(&self.to_string())
    }
}

impl From<&Arn> for Principal {
    fn from(arn: &Arn) -> Self {
        Self::Iam(arn.as_caller())
    }
}

impl TryFrom<String> for Principal {
    type Error = ArnError;

    fn try_from(text: String) -> Result<Self, ArnError> {
        if is_account_id(&text) { Ok(Self::Account(text)) } else { Ok(Self::from(&text.parse()?)) }
    }
}

impl From<Principal> for String {
    fn from(principal: Principal) -> Self {
        principal.to_string()
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Iam(arn) => arn.fmt(f),
            Self::Account(id) => f.write_str(id),
        }
    }
}

/// An ARN or account id as the authenticator compares it: whole, and without regard to case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(String);

impl Key {
    pub fn of(text: &str) -> Self {
        Self(text.to_lowercase())
    }

    /// The key of whoever an ARN stands for, even if it is written with a role's path.
    pub fn of_principal(text: &str) -> Self {
        text.parse::<Arn>().map_or_else(|_| Self::of(text), |arn| arn.key())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_role_loses_its_path_as_a_caller_and_a_user_keeps_it() {
        for (written, key) in [
            ("arn:aws:iam::111122223333:role/eks/Nodes", "arn:aws:iam::111122223333:role/nodes"),
            ("arn:aws-cn:iam::111122223333:role/nodes", "arn:aws-cn:iam::111122223333:role/nodes"),
            ("arn:aws:iam::111122223333:user/staff/Oren", "arn:aws:iam::111122223333:user/staff/oren"),
        ] {
            let arn: Arn = written.parse().unwrap();
            assert_eq!(arn.to_string(), written);
            assert_eq!(arn.key().to_string(), key);
        }
    }

    #[test]
    fn what_could_never_match_is_not_an_arn() {
        for text in [
            "",
            "arn:aws:iam:eu-west-1:111122223333:user/a",
            "arn:aws:sts::111122223333:assumed-role/a/b",
            "arn:aws:iam::${ACCOUNT}:role/a",
            "arn:aws:iam::111122223333:role/",
            "arn:aws:iam::111122223333:roles/a",
            "arn:aws:iam::111122223333:role/a b",
            "arn:aws :iam::111122223333:role/a",
        ] {
            assert!(text.parse::<Arn>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_session_belongs_to_its_role() {
        let role = Arn::of_caller("arn:aws-us-gov:sts::111122223333:assumed-role/drover/pod-1").unwrap();
        assert_eq!(role.to_string(), "arn:aws-us-gov:iam::111122223333:role/drover");
        assert_eq!(Arn::of_caller("arn:aws:iam::111122223333:root"), None);
    }
}
