//! Whether Drover would work in a cluster. Each fact is read by itself, so one denied call blinds only its own check.

mod autoscaler;
mod bootstrap;
mod network;
mod quotas;
mod rights;
mod writers;

use drover_core::cluster::Cluster;
use drover_core::group::diagnosis::Read;
use drover_crds::{Check, CheckResult};
use k8s_openapi::api::apps::v1::Deployment;
use kube::core::ObjectMeta;

pub use self::autoscaler::is_autoscaler;
pub use self::bootstrap::{Bootstrap, principals_in_group};
pub use self::network::Network;
pub use self::quotas::Quota;
pub use self::rights::{Holder, Rights};

#[derive(Clone, Debug)]
pub struct Facts {
    pub cluster: Cluster,
    /// Why whoever asks cannot sign in to the cluster, if they cannot.
    pub refusal: Option<String>,
    /// Of Drover's role, and of its service role if it has one. Empty if the role is not known.
    pub rights: Read<Vec<Rights>>,
    pub bootstrap: Read<Bootstrap>,
    pub network: Network,
    pub stacks: Read<Quota>,
    pub managed_groups: Read<Quota>,
    pub autoscalers: Read<Vec<Deployment>>,
    /// `None` if there is no aws-auth.
    pub aws_auth: Read<Option<ObjectMeta>>,
}

struct Outcome(CheckResult, String);

type Judge = fn(&Facts) -> Read<Outcome>;

/// With whether each needs the cluster's API server.
const CHECKS: [(&str, bool, Judge); 9] = [
    ("Rights", false, rights::check),
    ("Endpoint", false, network::endpoint),
    ("Bootstrap", true, bootstrap::check),
    ("Subnets", true, network::subnets),
    ("SecurityGroups", true, network::security_groups),
    ("StackQuota", false, quotas::stacks),
    ("ManagedGroupQuota", false, quotas::managed_groups),
    ("Autoscaler", true, autoscaler::check),
    ("AwsAuthWriters", true, writers::check),
];

pub fn checklist(facts: &Facts) -> Vec<Check> {
    let check = |(name, needs_api_server, judge): (&str, bool, Judge)| {
        let Outcome(result, message) = if needs_api_server && facts.refusal.is_some() {
            skipped("fix Endpoint first")
        } else {
            judge(facts).unwrap_or_else(|unread| unknown(unread.why))
        };
        Check { name: name.into(), result, reason: None, message }
    };
    CHECKS.map(check).into()
}

fn passed(message: impl Into<String>) -> Outcome {
    Outcome(CheckResult::Passed, message.into())
}

/// With the cause and the remedy.
fn failed(message: impl Into<String>) -> Outcome {
    Outcome(CheckResult::Failed, message.into())
}

fn unknown(message: impl Into<String>) -> Outcome {
    Outcome(CheckResult::Unknown, message.into())
}

fn skipped(message: impl Into<String>) -> Outcome {
    Outcome(CheckResult::Skipped, message.into())
}
