//! What EC2 can launch: instance types, images and launch templates.

use aws_sdk_ec2::types::{
    ArchitectureType, ArchitectureValues, GpuInfo, InstanceType, InstanceTypeInfo, NeuronInfo, NitroEnclavesSupport,
    ResponseLaunchTemplateData,
};
use drover_core::group::resolve::{CustomImage, Hardware, LaunchTemplate, Wanted};
use drover_core::stack::{Accelerator, Architecture};
use drover_crds::NodeType;

use super::ec2::filter;
use super::error::OrAbsent;
use super::{Account, Error, count};

impl Account {
    /// Leaves out the names that EC2 does not know.
    pub(super) async fn hardware(&self, wanted: &Wanted) -> Result<Vec<Hardware>, Error> {
        let all = self.describe_hardware(wanted).await?;
        let (None, Wanted::Named(names)) = (&all, wanted) else { return Ok(all.unwrap_or_default()) };
        // One unknown name fails the whole call, and only asking singly shows which.
        let mut known = Vec::new();
        for name in names.iter().filter(|_| names.len() > 1) {
            known.extend(self.describe_hardware(&Wanted::Named(vec![name.clone()])).await?.into_iter().flatten());
        }
        Ok(known)
    }

    async fn describe_hardware(&self, wanted: &Wanted) -> Result<Option<Vec<Hardware>>, Error> {
        let request = self.ec2.describe_instance_types();
        let request = match wanted {
            Wanted::Named(names) => {
                request.set_instance_types(Some(names.iter().map(|name| InstanceType::from(&**name)).collect()))
            }
            Wanted::Sized { architecture, vcpus, memory_mib } => {
                let filters = [
                    Some(filter("processor-info.supported-architecture", &[architecture.name()])),
                    vcpus.map(|vcpus| filter("vcpu-info.default-vcpus", &[&vcpus.to_string()])),
                    memory_mib.map(|memory| filter("memory-info.size-in-mib", &[&memory.to_string()])),
                ];
                request.set_filters(Some(filters.into_iter().flatten().collect()))
            }
        };
        let pages = self.caller.pages(
            "ec2:DescribeInstanceTypes",
            |token| request.clone().set_next_token(token).send(),
            |page| (page.instance_types.iter().flatten().filter_map(to_hardware).collect(), page.next_token),
        );
        pages.await.absent_on("InvalidInstanceType")
    }

    pub(super) async fn image(&self, id: &str) -> Result<Option<CustomImage>, Error> {
        let described =
            self.caller.call("ec2:DescribeImages", || self.ec2.describe_images().image_ids(id).send()).await;
        let described = described.absent_if(|error| error.code.starts_with("InvalidAMIID."))?;
        Ok(described.and_then(|described| described.images?.pop()).map(|image| {
            let volumes = image.block_device_mappings().iter();
            let volumes = volumes.filter_map(|it| Some((it.device_name.clone()?, count(it.ebs()?.volume_size))));
            CustomImage {
                architecture: match image.architecture {
                    Some(ArchitectureValues::X8664) => Architecture::X86,
                    Some(ArchitectureValues::Arm64) => Architecture::Arm,
                    _ => Architecture::Other,
                },
                node_type: if image.platform.is_some() { NodeType::Windows } else { NodeType::Linux },
                root_device: image.root_device_name().unwrap_or("/dev/xvda").into(),
                volumes: volumes.collect(),
            }
        }))
    }

    pub(super) async fn launch_template(
        &self,
        named: &drover_crds::LaunchTemplate,
    ) -> Result<Option<LaunchTemplate>, Error> {
        let request = self.ec2.describe_launch_template_versions().launch_template_id(&named.id);
        let request = request.versions(named.version.as_deref().unwrap_or("$Default"));
        let described = self.caller.call("ec2:DescribeLaunchTemplateVersions", || request.clone().send()).await;
        let described = described.absent_if(|error| error.code.starts_with("InvalidLaunchTemplateId."))?;
        Ok(described.and_then(|described| {
            let version = described.launch_template_versions?.pop()?;
            let data = version.launch_template_data?;
            Some(LaunchTemplate {
                version: version.version_number?.to_string(),
                forbidden: forbidden_by_eks(&data),
                instance_type: data.instance_type.map(|name| name.to_string()),
                image_id: data.image_id,
            })
        }))
    }
}

fn to_hardware(info: &InstanceTypeInfo) -> Option<Hardware> {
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
