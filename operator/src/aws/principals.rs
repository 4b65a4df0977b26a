//! Whether a role or a user exists, and which one of that name it is.

use aws_sdk_iam::types::Role;
use aws_smithy_types::DateTime;
use drover_core::access::Arn;
use drover_core::access::entries::Existence;
use drover_core::iam::trusts_ec2;
use jiff::Timestamp;

use super::access_entries::unless_denied;
use super::error::OrAbsent;
use super::{Account, Error};

const NOT_FOUND: &str = "NoSuchEntity";

impl Account {
    /// For what can do without IAM.
    pub async fn existence_unless_denied(&self, principal: &Arn) -> Result<Existence, Error> {
        Ok(unless_denied(self.existence(principal).await)?.unwrap_or_default())
    }

    /// IAM answers only for its own account.
    pub async fn existence(&self, principal: &Arn) -> Result<Existence, Error> {
        if principal.account() != self.id {
            return Ok(Existence::Unknown);
        }
        let name = principal.name();
        let (action, found) = if principal.is_role() {
            const ACTION: &str = "iam:GetRole";
            let answer = self.caller.call(ACTION, || self.iam.get_role().role_name(name).send()).await;
            let role = answer.absent_on(NOT_FOUND)?.map(|answer| answer.role);
            let read = |role: Role| {
                let is_for_nodes = trusts_ec2(role.assume_role_policy_document()?)?;
                found(&role.arn, role.role_id, role.create_date, is_for_nodes)
            };
            (ACTION, role.map(|role| role.and_then(read)))
        } else {
            const ACTION: &str = "iam:GetUser";
            let answer = self.caller.call(ACTION, || self.iam.get_user().user_name(name).send()).await;
            let user = answer.absent_on(NOT_FOUND)?.map(|answer| answer.user);
            (ACTION, user.map(|user| user.and_then(|user| found(&user.arn, user.user_id, user.create_date, false))))
        };
        match found {
            None => Ok(Existence::Missing),
            Some(None) => Err(Error::incomplete(action)),
            // A user of that name at another path signs in under another ARN.
            Some(Some(Existence::Found { arn, .. })) if arn.key() != principal.key() => Ok(Existence::Missing),
            Some(Some(existence)) => Ok(existence),
        }
    }
}

fn found(arn: &str, id: String, created: DateTime, trusts_ec2: bool) -> Option<Existence> {
    Some(Existence::Found { arn: arn.parse().ok()?, id, created: timestamp(created)?, trusts_ec2 })
}

pub(super) fn timestamp(time: DateTime) -> Option<Timestamp> {
    Timestamp::from_nanosecond(time.as_nanos()).ok()
}
