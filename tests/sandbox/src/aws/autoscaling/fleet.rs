//! Which instances a group launches, and what else it is set to do with them.

use std::collections::BTreeSet;

use crate::aws::ec2::{Asset, Market};
use crate::aws::error::require;
use crate::aws::{Cloud, Fields, Result, Scope};

const DISTRIBUTION: &[&str] = &[
    "OnDemandAllocationStrategy",
    "OnDemandBaseCapacity",
    "OnDemandPercentageAboveBaseCapacity",
    "SpotAllocationStrategy",
    "SpotInstancePools",
    "SpotMaxPrice",
];
const STRATEGIES: &[&str] =
    &["lowest-price", "capacity-optimized", "capacity-optimized-prioritized", "price-capacity-optimized"];
/// After `Group` or `WarmPool`.
const METRICS: [&str; 16] = [
    "MinSize",
    "MaxSize",
    "DesiredCapacity",
    "InServiceInstances",
    "InServiceCapacity",
    "PendingInstances",
    "PendingCapacity",
    "StandbyInstances",
    "StandbyCapacity",
    "TerminatingInstances",
    "TerminatingCapacity",
    "TotalInstances",
    "TotalCapacity",
    "WarmedCapacity",
    "AndWarmPoolDesiredCapacity",
    "AndWarmPoolTotalCapacity",
];

/// The instance types and the share of Spot instances. By default: the launch template's type, on demand.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mix {
    /// Tried in this order.
    pub types: Vec<String>,
    pub on_demand_base: u32,
    pub spot_percentage: u32,
}

impl Mix {
    /// Reads the overrides of a `MixedInstancesPolicy`'s launch template, and its distribution.
    pub(in crate::aws) fn parse(policy: Fields, template: Fields) -> Result<Self> {
        let overrides = template.objects("Overrides", &["InstanceType"])?;
        let types = overrides.iter().map(|it| it.required("InstanceType")).collect::<Result<Vec<_>>>()?;
        require!(types.len() <= 40, "A mixed instances policy takes at most 40 overrides.");
        require!(BTreeSet::from_iter(&types).len() == types.len(), "Cannot add same instance type override twice.");

        let distribution = policy.object("InstancesDistribution", DISTRIBUTION)?;
        distribution.choice("OnDemandAllocationStrategy", &["prioritized", "lowest-price"])?;
        let strategy = distribution.choice("SpotAllocationStrategy", STRATEGIES)?;
        if let Some(pools) = distribution.number("SpotInstancePools")? {
            require!((1..=20).contains(&pools), "SpotInstancePools must be from 1 to 20");
            let is_by_price = strategy.is_none_or(|it| it == "lowest-price");
            require!(is_by_price, "SpotInstancePools option is only available with the lowest-price strategy.");
        }
        if let Some(price) = distribution.text("SpotMaxPrice")?.filter(|price| !price.is_empty()) {
            require!(price.parse::<f64>().is_ok_and(|it| it >= 0.001), "SpotMaxPrice {price} must be at least 0.001");
        }
        let on_demand = distribution.number("OnDemandPercentageAboveBaseCapacity")?.unwrap_or(100);
        require!(on_demand <= 100, "OnDemandPercentageAboveBaseCapacity must be from 0 to 100");
        let on_demand_base = distribution.number("OnDemandBaseCapacity")?.unwrap_or_default();
        Ok(Self { types, on_demand_base, spot_percentage: 100 - on_demand })
    }

    /// How to buy the next instance of a group that has so many, so many of them Spot. Rounding favours On-Demand.
    pub(super) fn next_market(&self, all: usize, spot: usize) -> Option<Market> {
        let above_base = (all + 1).saturating_sub(self.on_demand_base as usize);
        (spot < above_base * self.spot_percentage as usize / 100).then_some(Market::Spot)
    }
}

impl Cloud {
    /// Checks a group's load balancers, metrics and instance lifetime, which have no further effect.
    pub(in crate::aws) fn check_group_options(&self, scope: &Scope, options: Fields) -> Result<()> {
        options.flag("CapacityRebalance")?;
        for (name, kind) in [("TargetGroupARNs", Asset::TargetGroup), ("LoadBalancerNames", Asset::LoadBalancer)] {
            for target in options.texts(name)? {
                require!(self.assets.has(scope, &target, &kind), "Provided {name} may not be valid: {target}");
            }
        }
        for collection in options.objects("MetricsCollection", &["Granularity", "Metrics"])? {
            require!(collection.required("Granularity")? == "1Minute", "Valid metrics granularity type is: [1Minute]");
            for metric in collection.texts("Metrics")? {
                let name = metric.strip_prefix("Group").or(metric.strip_prefix("WarmPool"));
                require!(name.is_some_and(|name| METRICS.contains(&name)), "Invalid metric: {metric}");
            }
        }
        let seconds = options.number("MaxInstanceLifetime")?.unwrap_or_default();
        require!(
            seconds == 0 || (86_400..=31_536_000).contains(&seconds),
            "maxInstanceLifetime must be equal to 0, or between 86400 and 31536000 seconds (inclusive)"
        );
        Ok(())
    }
}
