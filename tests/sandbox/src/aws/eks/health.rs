//! What EKS reports as wrong with a managed group.

use crate::aws::AwsError;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HealthIssue {
    pub code: &'static str,
    pub message: String,
}

impl HealthIssue {
    /// With any other, a degraded group refuses updates.
    pub(super) fn allows_updates(&self) -> bool {
        ["AsgInstanceLaunchFailures", "InstanceLimitExceeded", "InsufficientFreeAddresses", "ClusterUnreachable"]
            .contains(&self.code)
    }

    pub(super) fn of_launch(failure: &AwsError) -> Self {
        let code = match failure.code {
            "VcpuLimitExceeded" => "InstanceLimitExceeded",
            "InsufficientFreeAddressesInSubnet" => "InsufficientFreeAddresses",
            _ => "AsgInstanceLaunchFailures",
        };
        Self { code, message: format!("Could not launch instances. {} - {}", failure.code, failure.message) }
    }
}
