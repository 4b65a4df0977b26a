//! EC2's instances, instance types, images and launch templates as the core's types.

use aws_sdk_ec2::types::{
    ArchitectureType, ArchitectureValues, GpuInfo, Image, Instance, InstanceStateName, InstanceTypeInfo,
    LaunchTemplateVersion, NeuronInfo, NitroEnclavesSupport, ResponseLaunchTemplateData,
};
use drover_controller::aws::{ImageDescription, InstanceDescription};
use drover_core::group::diagnosis::Machine;
use drover_core::group::resolve::{CustomImage, Hardware, LaunchTemplate};
use drover_core::stack::{Accelerator, Architecture};
use drover_crds::NodeType;

use crate::convert::{count, timestamp};

pub fn to_instance(instance: Instance) -> Option<InstanceDescription> {
    let groups = instance.security_groups.into_iter().flatten();
    let mut security_groups: Vec<_> = groups.filter_map(|group| group.group_id).collect();
    security_groups.sort();
    Some(InstanceDescription {
        machine: Machine {
            id: instance.instance_id?,
            subnet_id: instance.subnet_id.unwrap_or_default(),
            private_address: instance.private_ip_address.and_then(|address| address.parse().ok()),
            public_address: instance.public_ip_address.and_then(|address| address.parse().ok()),
            security_groups,
        },
        launched: instance.launch_time.and_then(timestamp).unwrap_or_default(),
        is_shutting_down: instance.state.and_then(|state| state.name) == Some(InstanceStateName::ShuttingDown),
        profile_arn: instance.iam_instance_profile.and_then(|profile| profile.arn),
        placement_group: instance.placement.and_then(|placement| placement.group_name),
    })
}

pub fn to_image(image: Image) -> ImageDescription {
    let volumes = image.block_device_mappings().iter();
    let volumes = volumes.filter_map(|it| Some((it.device_name.clone()?, count(it.ebs()?.volume_size))));
    let custom = CustomImage {
        architecture: match image.architecture {
            Some(ArchitectureValues::X8664) => Architecture::X86,
            Some(ArchitectureValues::Arm64) => Architecture::Arm,
            _ => Architecture::Other,
        },
        node_type: if image.platform.is_some() { NodeType::Windows } else { NodeType::Linux },
        root_device: image.root_device_name().unwrap_or("/dev/xvda").into(),
        volumes: volumes.collect(),
    };
    ImageDescription { name: image.name, created: image.creation_date.and_then(|it| it.parse().ok()), image: custom }
}

pub fn to_launch_template(version: LaunchTemplateVersion) -> Option<LaunchTemplate> {
    let data = version.launch_template_data?;
    Some(LaunchTemplate {
        version: version.version_number?.to_string(),
        forbidden: forbidden_by_eks(&data),
        instance_type: data.instance_type.map(|name| name.to_string()),
        image_id: data.image_id,
    })
}

pub fn to_hardware(info: &InstanceTypeInfo) -> Option<Hardware> {
    let gpus = info.gpu_info().map(GpuInfo::gpus).unwrap_or_default();
    let neurons = info.neuron_info().map(NeuronInfo::neuron_devices).unwrap_or_default();
    let is_nvidia = gpus.iter().any(|gpu| gpu.manufacturer() == Some("NVIDIA"));
    let fabric = info.network_info().filter(|network| network.efa_supported == Some(true));
    Some(Hardware {
        name: info.instance_type()?.to_string(),
        architecture: match info.processor_info()?.supported_architectures() {
            supported if supported.contains(&ArchitectureType::X8664) => Architecture::X86,
            supported if supported.contains(&ArchitectureType::Arm64) => Architecture::Arm,
            _ => Architecture::Other,
        },
        accelerator: is_nvidia.then_some(Accelerator::Nvidia).or(neurons.first().map(|_| Accelerator::Neuron)),
        devices: gpus.iter().map(|it| count(it.count)).chain(neurons.iter().map(|it| count(it.count))).sum(),
        vcpus: count(info.v_cpu_info().and_then(|cpus| cpus.default_v_cpus)),
        memory_mib: info.memory_info().and_then(|memory| memory.size_in_mib?.try_into().ok()).unwrap_or_default(),
        is_current: info.current_generation.unwrap_or(true),
        is_burstable: info.burstable_performance_supported.unwrap_or(false),
        has_enclaves: info.nitro_enclaves_support != Some(NitroEnclavesSupport::Unsupported),
        addresses_per_interface: count(info.network_info().and_then(|network| network.ipv4_addresses_per_interface)),
        fabric_cards: fabric.map_or(0, |network| {
            count(network.efa_info().and_then(|it| it.maximum_efa_interfaces).or(network.maximum_network_cards)).max(1)
        }),
    })
}

fn forbidden_by_eks(data: &ResponseLaunchTemplateData) -> Vec<&'static str> {
    let market = data.instance_market_options().and_then(|options| options.market_type());
    let all = [
        (data.iam_instance_profile.is_some(), "an instance profile"),
        (data.network_interfaces().iter().any(|interface| interface.subnet_id.is_some()), "a subnet"),
        (market.is_some_and(|market| market.as_str() == "spot"), "Spot options"),
        (data.hibernation_options.is_some(), "hibernation"),
        (data.instance_initiated_shutdown_behavior.is_some(), "a shutdown behaviour"),
    ];
    all.into_iter().filter_map(|(is_set, what)| is_set.then_some(what)).collect()
}
