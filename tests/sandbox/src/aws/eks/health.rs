//! What EKS reports as wrong with a managed group.

use crate::aws::AwsError;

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
