use drover_core::group::diagnosis::Read;

use super::{Facts, Outcome, failed, passed};

#[derive(Clone, Copy, Debug)]
pub struct Quota {
    pub used: usize,
    pub limit: usize,
}

/// A group has a stack for its role and one for its nodes, and one more while it rolls.
pub(super) fn stacks(facts: &Facts) -> Read<Outcome> {
    Ok(check(*facts.stacks.as_ref()?, 3, "stacks of the region", "CloudFormation's \"Stack count\""))
}

pub(super) fn managed_groups(facts: &Facts) -> Read<Outcome> {
    let name = "EKS's \"Managed node groups per cluster\"";
    Ok(check(*facts.managed_groups.as_ref()?, 2, "managed groups of the cluster", name))
}

fn check(Quota { used, limit }: Quota, needed: usize, what: &str, name: &str) -> Outcome {
    let usage = format!("{used} of the {limit} {what} are in use");
    if used + needed <= limit {
        return passed(usage);
    }
    failed(format!(
        "{usage}, and a new group and its roll take {needed}; delete some, or raise {name} in Service Quotas"
    ))
}
