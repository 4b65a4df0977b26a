//! Which instances, and how they are paid for.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules;

// Its fields stand directly under `spec`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Purchase {
    /// Several instance types of one architecture, instead of `instanceType`. A managed group takes 20.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::InstanceType>", length(max = 40))]
    pub instance_types: Vec<String>,
    /// Uses Spot instances only.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spot: bool,
    /// A mix of On-Demand and Spot instances. Self-managed only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instances_distribution: Option<InstancesDistribution>,
    /// Chooses up to 20 instance types by their size, each time nodes are replaced.
    #[serde(default, deserialize_with = "super::unless_empty", skip_serializing_if = "Option::is_none")]
    pub instance_selector: Option<InstanceSelector>,
    /// Whether to use On-Demand Capacity Reservations, and which.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity_reservation: Option<CapacityReservation>,
    /// Marks `capacityReservation` as a Capacity Block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_market_options: Option<InstanceMarketOptions>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::instances_distribution()))]
pub struct InstancesDistribution {
    /// The instance types, the most wanted first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::InstanceType>", length(max = 40))]
    pub instance_types: Vec<String>,
    /// The most to pay for a Spot instance, in dollars an hour. Defaults to the On-Demand price.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 10_000))]
    pub max_price: Option<f64>,
    /// How many of the first instances are On-Demand. Defaults to 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 0, max = 10_000))]
    pub on_demand_base_capacity: Option<u32>,
    /// The On-Demand share of the rest. Defaults to 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 0, max = 100))]
    pub on_demand_percentage_above_base_capacity: Option<u32>,
    /// How many of the cheapest pools `lowest-price` spreads over.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 20))]
    pub spot_instance_pools: Option<u32>,
    /// Defaults to AWS's `lowest-price`; `price-capacity-optimized` is interrupted less.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spot_allocation_strategy: Option<SpotAllocationStrategy>,
    /// Lets Auto Scaling replace Spot instances that are at risk. Drover then has 10 minutes to drain them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub capacity_rebalance: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SpotAllocationStrategy {
    LowestPrice,
    CapacityOptimized,
    CapacityOptimizedPrioritized,
    PriceCapacityOptimized,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::instance_selector()))]
pub struct InstanceSelector {
    /// The number of vCPUs.
    #[serde(rename = "vCPUs", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 4096))]
    pub vcpus: Option<u32>,
    /// The memory, such as `16GiB` or `512MiB`. A bare number is GiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::Memory>")]
    pub memory: Option<IntOrString>,
    /// The number of NVIDIA GPUs. Defaults to none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 0, max = 64))]
    pub gpus: Option<u32>,
    /// The number of Inferentia or Trainium devices. Defaults to none.
    #[serde(rename = "neuron_devices", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 0, max = 64))]
    pub neuron_devices: Option<u32>,
    /// Defaults to `x86_64`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_architecture: Option<CpuArchitecture>,
    /// A regular expression that a type's name must match.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub allow: Option<String>,
    /// A regular expression that it must not match.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub deny: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CpuArchitecture {
    X86_64,
    Amd64,
    Arm64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::capacity_reservation()))]
pub struct CapacityReservation {
    /// `open` uses any reservation that fits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity_reservation_preference: Option<ReservationPreference>,
    /// One reservation, or a group of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity_reservation_target: Option<ReservationTarget>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReservationPreference {
    Open,
    None,
    CapacityReservationsOnly,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::reservation_target()))]
pub struct ReservationTarget {
    /// The reservation.
    #[serde(rename = "capacityReservationID", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::ReservationId>")]
    pub id: Option<String>,
    /// The resource group.
    #[serde(rename = "capacityReservationResourceGroupARN", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::ResourceGroupArn>")]
    pub resource_group_arn: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstanceMarketOptions {
    /// The kind of reservation.
    pub market_type: MarketType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MarketType {
    CapacityBlock,
}
