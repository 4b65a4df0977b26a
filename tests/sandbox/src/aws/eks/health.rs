//! What EKS reports as wrong with a managed group.

use super::NodeGroup;
use crate::Breakage;
use crate::aws::{AwsError, Cloud};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HealthIssue {
    pub code: &'static str,
    pub message: String,
}

impl HealthIssue {
    pub(super) fn of_launch(failure: &AwsError) -> Self {
        let code = match failure.code {
            "VcpuLimitExceeded" => "InstanceLimitExceeded",
            "InsufficientFreeAddressesInSubnet" => "InsufficientFreeAddresses",
            _ => "AsgInstanceLaunchFailures",
        };
        Self { code, message: format!("Could not launch instances. {} - {}", failure.code, failure.message) }
    }
}

impl NodeGroup {
    pub(super) fn trouble(&self, cloud: &Cloud) -> Option<HealthIssue> {
        if self.is_locked_out {
            let message = "Your worker nodes do not have access to the cluster. Verify if the node instance role is \
                           present and correctly configured in the aws-auth ConfigMap.";
            return Some(HealthIssue { code: "AccessDenied", message: message.into() });
        }
        let own = self.scaling_group(cloud)?;
        let caused = cloud.faults.strike_world(|breakage| match breakage {
            Breakage::HealthIssue { group, code, message } if own.name.contains(group) => {
                Some(HealthIssue { code, message: message.clone() })
            }
            _ => None,
        });
        caused.or_else(|| own.launch_failure.as_ref().map(|(failure, _)| HealthIssue::of_launch(failure)))
    }
}
