//! The fields of a spec that stand in an eksctl template as they were given.

use std::collections::BTreeMap;

use drover_crds::{
    AdditionalVolume, AmiFamily, CapacityReservation, GroupOptions, GroupType, InstanceMarketOptions, InstanceOptions,
    InstancesDistribution, MetricsCollection, NodeGroupSpec, Placement, ReservationTarget, Ssh, System, Volume,
    VolumeType,
};
use serde_json::Value;

use super::origin::is_automatic_tag;
use super::template::{Template, items, parsed, scalar};
use crate::stack::template::SshRules;

const KNOWN_IN_LAUNCH_TEMPLATE: &str = "BlockDeviceMappings CapacityReservationSpecification CreditSpecification \
    EbsOptimized EnclaveOptions IamInstanceProfile ImageId InstanceMarketOptions InstanceType KeyName MetadataOptions \
    Monitoring NetworkInterfaces Placement SecurityGroupIds TagSpecifications UserData";
const KNOWN_IN_GROUP: &str = "AmiType CapacityRebalance CapacityType ClusterName DesiredCapacity DiskSize \
    ForceUpdateEnabled InstanceTypes Labels LaunchTemplate LoadBalancerNames MaxInstanceLifetime MaxSize \
    MetricsCollection MinSize MixedInstancesPolicy NodeRepairConfig NodeRole NodegroupName ReleaseVersion RemoteAccess \
    ScalingConfig Subnets Tags Taints TargetGroupARNs UpdateConfig VPCZoneIdentifier Version";

impl Template {
    /// The properties that no field stands for.
    pub(super) fn unknown_properties(&self) -> Vec<&str> {
        let sections = [(self.launch_data(), KNOWN_IN_LAUNCH_TEMPLATE), (self.group(), KNOWN_IN_GROUP)];
        let unknown = sections.into_iter().flat_map(|(properties, known)| {
            let names = properties.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
            names.filter(move |name| known.split(' ').all(|known| known != *name))
        });
        unknown.collect()
    }

    pub(super) fn write_purchase(&self, spec: &mut NodeGroupSpec) {
        let (group, data, types) = (self.group(), self.launch_data(), self.instance_types());
        let purchase = &mut spec.purchase;
        if let Some(policy) = group.get("MixedInstancesPolicy") {
            let shares = &policy["InstancesDistribution"];
            purchase.instances_distribution = Some(InstancesDistribution {
                instance_types: types,
                max_price: scalar(&shares["SpotMaxPrice"]),
                on_demand_base_capacity: scalar(&shares["OnDemandBaseCapacity"]),
                on_demand_percentage_above_base_capacity: scalar(&shares["OnDemandPercentageAboveBaseCapacity"]),
                spot_instance_pools: scalar(&shares["SpotInstancePools"]),
                spot_allocation_strategy: parsed(&shares["SpotAllocationStrategy"]),
                capacity_rebalance: is_true(&group["CapacityRebalance"]),
            });
        } else if let [only] = &types[..] {
            spec.instance_type = Some(only.clone());
        } else {
            purchase.instance_types = types;
        }
        let market = &data["InstanceMarketOptions"]["MarketType"];
        purchase.spot = group["CapacityType"] == "SPOT" || market == "spot";
        purchase.instance_market_options = parsed(market).map(|market_type| InstanceMarketOptions { market_type });
        purchase.capacity_reservation = data.get("CapacityReservationSpecification").map(|given| CapacityReservation {
            capacity_reservation_preference: parsed(&given["CapacityReservationPreference"]),
            capacity_reservation_target: given.get("CapacityReservationTarget").map(|target| ReservationTarget {
                id: parsed(&target["CapacityReservationId"]),
                resource_group_arn: parsed(&target["CapacityReservationResourceGroupArn"]),
            }),
        });
    }

    /// The first mapping is the root's, or Bottlerocket's data volume's.
    pub(super) fn write_volumes(&self, spec: &mut NodeGroupSpec) {
        let (usual_device, image_size) = match spec.family().system() {
            System::AmazonLinux2023 | System::AmazonLinux2 => ("/dev/xvda", 20),
            System::Bottlerocket => ("/dev/xvdb", 20),
            System::Ubuntu { .. } => ("/dev/sda1", 20),
            System::Windows { .. } => ("/dev/sda1", 50),
        };
        let mut mappings = items(&self.launch_data()["BlockDeviceMappings"]).iter().map(volume);
        let root = mappings.next().map(|root| root.volume).unwrap_or_default();
        spec.volume = Volume {
            size: root.size.or(scalar(&self.group()["DiskSize"])).or(Some(image_size)),
            device: root.device.clone().filter(|device| device != usual_device),
            encrypted: root.encrypted.or(Some(false)),
            ..root
        };
        // One without a size only encrypts Bottlerocket's other volume, as Drover does too.
        spec.additional_volumes = mappings.filter(|it| it.volume.size.is_some() || it.snapshot.is_some()).collect();
    }

    /// All but the security groups. `usual_name` is the `Name` tag that eksctl gives unless told otherwise.
    pub(super) fn instance_options(
        &self,
        family: AmiFamily,
        stack_tags: &BTreeMap<String, String>,
        usual_name: &str,
    ) -> InstanceOptions {
        let data = self.launch_data();
        let tags = items(&self.group()["Tags"]).iter().chain(items(&data["TagSpecifications"][0]["Tags"]));
        let name = tags.filter(|tag| tag["Key"] == "Name").find_map(|tag| tag["Value"].as_str());
        let prefix = name.and_then(|name| name.strip_suffix(usual_name));
        let mut tags = stack_tags.clone();
        let at_launch = items(&data["TagSpecifications"][0]["Tags"]).iter();
        tags.extend(at_launch.filter_map(|tag| parsed::<String>(&tag["Key"]).zip(parsed(&tag["Value"]))));
        tags.retain(|key, _| !is_automatic_tag(key));
        let metadata = &data["MetadataOptions"];
        InstanceOptions {
            tags,
            instance_name: name.filter(|_| prefix.is_none()).map(String::from),
            instance_prefix: prefix.and_then(|prefix| prefix.strip_suffix('-')).map(String::from),
            security_groups: None,
            ssh: self.ssh(family),
            ebs_optimized: scalar(&data["EbsOptimized"]),
            disable_imdsv1: (metadata["HttpTokens"] != "required").then_some(false),
            disable_pod_imds: Some(
                scalar(&metadata["HttpPutResponseHopLimit"]) == Some(1) && metadata["HttpTokens"] == "required",
            ),
            cpu_credits: parsed(&data["CreditSpecification"]["CpuCredits"]),
            enable_detailed_monitoring: is_true(&data["Monitoring"]["Enabled"]),
            placement: parsed(&data["Placement"]["GroupName"]).map(|group_name| Placement { group_name }),
            efa_enabled: items(&data["NetworkInterfaces"]).iter().any(|card| card["InterfaceType"] == "efa"),
            enclave_enabled: is_true(&data["EnclaveOptions"]["Enabled"]),
        }
    }

    fn ssh(&self, family: AmiFamily) -> Option<Ssh> {
        let key = parsed(&self.launch_data()["KeyName"]).or_else(|| parsed(&self.group()["RemoteAccess"]["Ec2SshKey"]));
        let Some(SshRules { port, groups, cidrs }) = self.ssh_rules(family) else {
            return key.is_some().then(|| Ssh { allow: Some(false), public_key_name: key, ..Ssh::default() });
        };
        Some(Ssh {
            allow: Some(true),
            public_key_name: key,
            source_security_group_ids: groups.into_iter().collect(),
            source_cidrs: cidrs.into_iter().collect(),
            port: (port != SshRules::usual_port(family)).then_some(port),
            ..Ssh::default()
        })
    }

    /// Those that are not read live.
    pub(super) fn group_options(&self) -> GroupOptions {
        let group = self.group();
        if self.type_ == GroupType::Managed {
            return GroupOptions {
                update_config: parsed(&camel_cased(&group["UpdateConfig"])),
                node_repair_config: parsed(&camel_cased(&group["NodeRepairConfig"])),
                ..GroupOptions::default()
            };
        }
        GroupOptions {
            asg_metrics_collection: parsed::<Vec<MetricsCollection>>(&camel_cased(&group["MetricsCollection"]))
                .unwrap_or_default(),
            max_instance_lifetime: scalar(&group["MaxInstanceLifetime"]),
            ..GroupOptions::default()
        }
    }
}

fn volume(mapping: &Value) -> AdditionalVolume {
    let ebs = &mapping["Ebs"];
    let type_ = parsed(&ebs["VolumeType"]);
    // Defaults are left out, so that the manifest's volumeType can be changed by itself.
    let usual = Volume { type_, ..Volume::default() }.with_defaults();
    let volume = Volume {
        size: scalar(&ebs["VolumeSize"]),
        type_: type_.filter(|type_| *type_ != VolumeType::Gp3),
        device: parsed(&mapping["DeviceName"]),
        encrypted: Some(is_true(&ebs["Encrypted"])),
        kms_key: parsed(&ebs["KmsKeyId"]),
        iops: scalar(&ebs["Iops"]).filter(|iops| Some(*iops) != usual.iops),
        throughput: scalar(&ebs["Throughput"]).filter(|throughput| Some(*throughput) != usual.throughput),
    };
    AdditionalVolume { volume, snapshot: parsed(&ebs["SnapshotId"]) }
}

fn is_true(value: &Value) -> bool {
    scalar(value) == Some(true)
}

/// CloudFormation's `MaxUnavailable` is a spec's `maxUnavailable`.
fn camel_cased(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(camel_cased).collect(),
        Value::Object(fields) => {
            let lowered = |name: &str| {
                name.split_at_checked(1).map(|(first, rest)| first.to_lowercase() + rest).unwrap_or_default()
            };
            Value::Object(fields.iter().map(|(name, value)| (lowered(name), camel_cased(value))).collect())
        }
        other => other.clone(),
    }
}
