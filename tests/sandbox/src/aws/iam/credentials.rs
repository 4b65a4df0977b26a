//! Access keys, and recognising the callers who sign with them.

use std::time::Duration;

use jiff::Timestamp;

use super::{Iam, no_such_entity};
use crate::aws::sigv4::{Credentials, Message, Signature};
use crate::aws::{AwsError, Result, Scope, arn, random_capitals};

#[derive(Clone, Debug)]
pub struct Caller {
    /// A user, or a session of a role.
    pub arn: String,
    /// The user or role, with its path.
    pub principal_arn: String,
    pub principal_id: String,
    pub access_key_id: String,
    /// The credentials, or those that they were assumed with, were handed to the operator.
    pub is_operator: bool,
}

impl Caller {
    pub fn user_id(&self) -> String {
        arn::session_name(&self.arn).map_or(self.principal_id.clone(), |name| format!("{}:{name}", self.principal_id))
    }
}

pub(super) struct Key {
    credentials: Credentials,
    caller: Caller,
}

impl Iam {
    /// Makes an access key of a user, or a session of a role.
    pub fn issue(
        &mut self,
        principal_arn: &str,
        session_name: &str,
        is_operator: bool,
        lifetime: Option<Duration>,
    ) -> Result<Credentials> {
        let caller = self.caller(principal_arn, session_name)?;
        let is_session = arn::is_role(principal_arn);
        let credentials = Credentials {
            access_key_id: format!("{}SANDBOX{}", if is_session { "ASIA" } else { "AKIA" }, random_capitals(9)),
            secret_access_key: random_capitals(40),
            // With characters that must be escaped in a URL, as real ones have.
            session_token: is_session.then(|| format!("{}+/{}==", random_capitals(60), random_capitals(60))),
            expires: lifetime.and_then(|lifetime| Timestamp::now().checked_add(lifetime).ok()),
        };
        let caller = Caller { access_key_id: credentials.access_key_id.clone(), is_operator, ..caller };
        self.keys.insert(credentials.access_key_id.clone(), Key { credentials: credentials.clone(), caller });
        Ok(credentials)
    }

    /// A user, or a session of a role, without a key.
    pub fn caller(&self, principal_arn: &str, session_name: &str) -> Result<Caller> {
        let id = self.id_of(principal_arn).ok_or_else(|| no_such_entity(format!("{principal_arn} does not exist")))?;
        Ok(Caller {
            arn: if arn::is_role(principal_arn) {
                arn::session(principal_arn, session_name)
            } else {
                principal_arn.into()
            },
            principal_arn: principal_arn.into(),
            principal_id: id.into(),
            access_key_id: String::new(),
            is_operator: false,
        })
    }

    pub fn authenticate(&self, signature: &Signature, message: &Message) -> Result<Caller> {
        // A key dies with its principal, even if another takes the name, and is unknown in other partitions.
        let key = self.keys.get(&signature.access_key_id).filter(|Key { credentials, caller }| {
            credentials.session_token == signature.session_token
                && self.id_of(&caller.principal_arn) == Some(&caller.principal_id)
                && arn::partition(&caller.arn) == Scope::new("", &signature.region).partition()
        });
        let refusal =
            |code, state| AwsError::new(403, code, format!("The security token included in the request is {state}"));
        let key = key.ok_or_else(|| refusal("InvalidClientTokenId", "invalid"))?;
        signature.verify(message, &key.credentials.secret_access_key)?;
        if key.credentials.expires.is_some_and(|expires| expires <= Timestamp::now()) {
            return Err(refusal("ExpiredToken", "expired"));
        }
        Ok(key.caller.clone())
    }

    pub fn id_of(&self, principal_arn: &str) -> Option<&str> {
        let role = self.roles.get(principal_arn).map(|role| role.id.as_str());
        role.or_else(|| self.users.get(principal_arn).map(|user| user.id.as_str()))
    }
}
