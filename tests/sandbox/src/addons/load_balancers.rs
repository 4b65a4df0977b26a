//! The instance targets of Services of type LoadBalancer, as the AWS Load Balancer Controller keeps them.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::autoscaler::TO_BE_DELETED;
use crate::kubernetes::objects::{has_taint, is_ready, label};
use crate::kubernetes::{History, Kind, Life};

const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

/// Whether a load balancer sends traffic to the node at this time. It follows the cluster by `delay`.
pub fn is_target(history: &History, node: &Life, time: Timestamp, delay: Duration) -> bool {
    let earlier = time - delay;
    let balances_at =
        |service: &Life, time| service.at_time(time).is_some_and(|it| it["spec"]["type"] == "LoadBalancer");
    history.lives(Kind::Service).any(|service| balances_at(service, earlier) && balances_at(service, time))
        && node.at_time(time).is_some()
        && node.at_time(earlier).is_some_and(|node| is_eligible(node))
}

/// A cordon changes nothing.
fn is_eligible(node: &Value) -> bool {
    is_ready(node)
        && label(node, EXCLUDED).is_none()
        && ![TO_BE_DELETED, "karpenter.sh/disrupted"].iter().any(|key| has_taint(node, key))
}
