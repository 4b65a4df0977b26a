//! An account's quotas, and how Service Quotas and CloudFormation tell them.

use serde_json::{Value, json};

use super::error::require;
use super::{Action, AwsError, Cloud, Request, Result, action};
use crate::Breakage;

const STACKS: usize = 2000;
const MANAGED_GROUPS: usize = 30;

pub const ACTIONS: &[Action] = &[
    action("GetServiceQuota", &["ServiceCode", "QuotaCode"], get_applied),
    action("GetAWSDefaultServiceQuota", &["ServiceCode", "QuotaCode"], |_, request| describe(request, MANAGED_GROUPS)),
];

impl Cloud {
    /// In each region.
    pub fn stack_quota(&self) -> usize {
        self.faults
            .strike_world(|it| if let Breakage::StackQuota(limit) = it { Some(*limit) } else { None })
            .unwrap_or(STACKS)
    }

    /// In each cluster.
    pub fn managed_group_quota(&self) -> usize {
        self.applied_managed_group_quota().unwrap_or(MANAGED_GROUPS)
    }

    fn applied_managed_group_quota(&self) -> Option<usize> {
        self.faults.strike_world(|it| if let Breakage::ManagedGroupQuota(limit) = it { Some(*limit) } else { None })
    }
}

#[expect(clippy::unnecessary_wraps, reason = "it is an action")]
pub fn describe_account_limits(cloud: &mut Cloud, _: &Request) -> Result<Value> {
    let limits = [("StackOutputsLimit", 200), ("StackLimit", cloud.stack_quota()), ("ConcurrentResourcesLimit", 2500)];
    Ok(json!({"AccountLimits": limits.map(|(name, value)| json!({"Name": name, "Value": value}))}))
}

/// A quota that is still at its default may have no applied value, so here it never has.
fn get_applied(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let absent = || AwsError::new(400, "NoSuchResourceException", "The quota has no applied value.");
    describe(request, cloud.applied_managed_group_quota().ok_or_else(absent)?)
}

fn describe(request: &Request, value: usize) -> Result<Value> {
    let (service, code) = (request.fields().required("ServiceCode")?, request.fields().required("QuotaCode")?);
    require!(
        (service.as_str(), code.as_str()) == ("eks", "L-6D54EA21"),
        "the quota {code} of {service} is not simulated"
    );
    Ok(
        json!({"Quota": {"ServiceCode": service, "QuotaCode": code, "QuotaName": "Managed node groups per cluster", "Value": value}}),
    )
}
