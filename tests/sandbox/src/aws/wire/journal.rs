//! The record of a call to AWS.

use jiff::Timestamp;
use serde_json::Value;

/// A signed call that reached the AWS endpoint.
#[derive(Clone, Debug)]
pub struct Call {
    pub time: Timestamp,
    /// The ARN that `GetCallerIdentity` would give.
    pub caller: String,
    /// False for the AWS CLI and boto3.
    pub by_operator: bool,
    pub region: String,
    /// Such as `cloudformation`.
    pub service: String,
    /// Such as `CreateStack`.
    pub action: String,
    /// The input, nested: `Tags.member.1.Key` is at `["Tags"][0]["Key"]`. The query protocols have only strings.
    pub parameters: Value,
    pub mutates: bool,
    pub outcome: Outcome,
}

/// What became of a [`Call`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A fault is delaying or holding it.
    Pending,
    /// It took effect, even if a fault then lost its reply.
    Succeeded,
    Failed {
        code: String,
        message: String,
    },
}

impl Call {
    pub fn succeeded(&self) -> bool {
        self.outcome == Outcome::Succeeded
    }

    /// By a fault or by the limit on calls, in any service's words.
    pub fn was_throttled(&self) -> bool {
        let codes = ["Throttling", "ThrottlingException", "RequestLimitExceeded", "TooManyRequestsException"];
        matches!(&self.outcome, Outcome::Failed { code, .. } if codes.contains(&code.as_str()))
    }
}
