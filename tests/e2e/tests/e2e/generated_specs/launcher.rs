//! The operator's way from a spec to an instance, with the sandbox's answers in place of the SDK's.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_core::cluster::Cluster;
use drover_core::group::resolve::{self, CustomImage, Hardware, LaunchTemplate, Lookups, Subnet, WindowsSupport};
use drover_core::group::{ImageChoice, choose_image, role_to_be};
use drover_core::report::Report;
use drover_core::stack::template::{self, Deployed};
use drover_core::stack::{Accelerator, Architecture, Flavour, GroupId, Record, Settings};
use drover_crds::{AmiFamily, GroupType, NodeGroupSpec, NodeType};
use drover_sandbox::{Boot, Model, Options};
use serde_json::{Value, json};

pub struct Launcher {
    pub model: Model,
    cluster: Cluster,
}

pub struct Launched {
    /// The revision's is the last.
    pub templates: Vec<Value>,
    pub boot: Boot,
    pub tags: BTreeMap<String, String>,
}

impl Launched {
    pub fn user_data(&self) -> Option<String> {
        let mut resources = self.templates.last()?["Resources"].as_object()?.values();
        let encoded = resources.find_map(|it| it["Properties"]["LaunchTemplateData"]["UserData"].as_str())?;
        Some(String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap())
    }
}

impl Launcher {
    pub fn new(version: &str, ipv6: bool) -> Self {
        let model = Model::new(&Options { ipv6, page_size: 1000, ..Options::default() }).unwrap();
        model.dev().upgrade(version).unwrap();
        let found = model.call("eks", "DescribeCluster", json!({"clusterName": "dev"})).unwrap()["cluster"].take();
        let (vpc, range) = (&found["resourcesVpcConfig"], if ipv6 { "serviceIpv6Cidr" } else { "serviceIpv4Cidr" });
        let cluster = Cluster {
            name: "dev".into(),
            arn: text(&found["arn"]),
            version: version.into(),
            endpoint: text(&found["endpoint"]),
            certificate_authority: text(&found["certificateAuthority"]["data"]),
            newest_authority: None,
            service_cidr: text(&found["kubernetesNetworkConfig"][range]),
            vpc_id: text(&vpc["vpcId"]),
            subnet_ids: items(&vpc["subnetIds"]).map(text).collect(),
            security_group_id: text(&vpc["clusterSecurityGroupId"]),
            authentication_mode: "CONFIG_MAP".into(),
        };
        Self { model, cluster }
    }

    pub fn custom_image(&self, family: AmiFamily) -> String {
        self.model
            .dev()
            .create_custom_image(&Flavour::new(family, Architecture::X86, None).unwrap().ami_type())
            .unwrap()
    }

    /// Fails with Drover's refusal, and panics at the sandbox's.
    pub fn launch(&self, name: &str, spec: &NodeGroupSpec) -> Result<Launched, Report> {
        let (cluster, id) = (&self.cluster, &id_of(name));
        let choice = choose_image(spec, cluster, None)?;
        let found = resolve::resolve(spec, cluster, &self.look_up(spec, &choice), &choice, None)?;
        let render = |role| {
            let record = &Record::new(spec, found.with_role(role));
            template::Revision { cluster, id, spec, record, particulars: &found.particulars }.render()
        };
        render(role_to_be(cluster))?;
        let mut templates = Vec::new();
        let mut deploy = |stack: &str, text: String| {
            let template: Value = serde_json::from_str(&text).unwrap();
            let stack =
                self.model.deploy(stack, &template).unwrap_or_else(|error| panic!("{}: {error:#}", json!(spec)));
            templates.push(template);
            stack
        };
        let role = match found.role.clone() {
            Some(supplied) => supplied,
            None => deploy(&format!("{name}-role"), template::role(cluster, id, spec)?).outputs[template::ROLE_ARN]
                .parse()
                .unwrap(),
        };
        let empty = render(role)?;
        deploy(name, empty.clone());
        self.grow(name, &Deployed::read(&empty).unwrap(), spec);
        let boot = self.model.boot_of(name).unwrap_or_else(|error| panic!("{}: {error:#}", json!(spec)));
        Ok(Launched { templates, boot, tags: self.model.instances().pop().unwrap().tags })
    }

    /// As the operator does: by the service's own call, since a managed group's stack cannot change its size.
    fn grow(&self, name: &str, deployed: &Deployed, spec: &NodeGroupSpec) {
        let (group, Settings { min_size, max_size, .. }) =
            (id_of(name).revision_name(&deployed.record.shape), Settings::of(spec));
        let (service, action, input) = if spec.type_ == GroupType::Managed {
            let sizes = json!({"minSize": min_size, "maxSize": max_size, "desiredSize": min_size});
            (
                "eks",
                "UpdateNodegroupConfig",
                json!({"clusterName": "dev", "nodegroupName": group, "scalingConfig": sizes}),
            )
        } else {
            ("autoscaling", "UpdateAutoScalingGroup", json!({"AutoScalingGroupName": group, "MinSize": min_size}))
        };
        self.model.call(service, action, input).unwrap_or_else(|error| panic!("{}: {error:#}", json!(spec)));
        self.model.settle();
    }

    /// Changes the labels and taints in place.
    pub fn relabel(&self, name: &str, spec: &NodeGroupSpec, launched: &Launched) {
        let deployed = Deployed::read(&launched.templates.last().unwrap().to_string()).unwrap();
        let settings =
            Settings { labels: [("new".into(), "a".into())].into(), taints: [].into(), ..Settings::of(spec) };
        let patched = deployed.patched(&id_of(name), &deployed.record.with_settings(settings)).unwrap();
        self.model.update(name, &serde_json::from_str(&patched).unwrap()).unwrap();
    }

    fn look_up(&self, spec: &NodeGroupSpec, choice: &ImageChoice) -> Lookups {
        let ec2 = |action, input, list: &str| self.model.call("ec2", action, input).unwrap()[list].take();
        let in_vpc = json!({"Filter": [{"Name": "vpc-id", "Value": [self.cluster.vpc_id]}]});
        let mut lookups = Lookups {
            hardware: items(&ec2("DescribeInstanceTypes", json!({}), "instanceTypeSet")).map(hardware).collect(),
            subnets: items(&ec2("DescribeSubnets", in_vpc, "subnetSet")).map(subnet).collect(),
            vpc_cidrs: vec!["10.0.0.0/8".into()],
            role: spec.role_arn().map(|arn| arn.parse().unwrap()),
            windows: WindowsSupport {
                has_ipam: true,
                has_linux_nodes: true,
                cluster_policies: vec!["arn:aws:iam::aws:policy/AmazonEKSVPCResourceController".into()],
                ..WindowsSupport::default()
            },
            ..Lookups::default()
        };
        let by_zone = json!({"LocationType": "availability-zone"});
        for offering in items(&ec2("DescribeInstanceTypeOfferings", by_zone, "instanceTypeOfferingSet")) {
            let zones = lookups.offerings.get_or_insert_default().entry(text(&offering["instanceType"])).or_default();
            zones.insert(text(&offering["location"]));
        }
        if let Some(named) = &spec.launch_template {
            let version = named.version.clone().unwrap_or("1".into());
            let input = json!({"LaunchTemplateId": named.id, "LaunchTemplateVersion": [version]});
            let data =
                ec2("DescribeLaunchTemplateVersions", input, "launchTemplateVersionSet")[0]["launchTemplateData"]
                    .take();
            let instance_type = Some(text(&data["instanceType"]));
            lookups.launch_template = Some(LaunchTemplate { version, instance_type, ..LaunchTemplate::default() });
        }
        if let Some(id) = spec.custom_ami() {
            lookups.custom_image = Some(custom_image(&ec2("DescribeImages", json!({"ImageId": [id]}), "imagesSet")[0]));
        } else if let Some(flavour) = resolve::flavour(spec, &lookups) {
            let read = |name: &str| self.model.call("ssm", "GetParameter", json!({"Name": name})).ok();
            let value_of = |name: &str| read(name).map(|found| text(&found["Parameter"]["Value"]));
            let parameters = flavour.parameters(&choice.kubernetes_version, choice.release.as_deref());
            (lookups.image_id, lookups.release_version) = (value_of(&parameters.id), value_of(&parameters.release));
        }
        lookups
    }
}

fn id_of(name: &str) -> GroupId {
    GroupId { cluster: "dev".into(), namespace: "platform".into(), name: name.into() }
}

fn hardware(found: &Value) -> Hardware {
    let (gpus, neurons) = (&found["gpuInfo"]["gpus"][0], &found["neuronInfo"]["neuronDevices"][0]);
    let neuron = neurons.is_object().then_some(Accelerator::Neuron);
    Hardware {
        name: text(&found["instanceType"]),
        architecture: architecture(&found["processorInfo"]["supportedArchitectures"][0]),
        accelerator: (gpus["manufacturer"] == "NVIDIA").then_some(Accelerator::Nvidia).or(neuron),
        devices: count(&gpus["count"]) + count(&neurons["count"]),
        vcpus: count(&found["vCpuInfo"]["defaultVCpus"]),
        memory_mib: count(&found["memoryInfo"]["sizeInMiB"]).into(),
        is_current: found["currentGeneration"] == true,
        is_burstable: found["burstablePerformanceSupported"] == true,
        has_enclaves: found["nitroEnclavesSupport"] == "supported",
        fabric_cards: count(&found["networkInfo"]["efaInfo"]["maximumEfaInterfaces"]),
        addresses_per_interface: count(&found["networkInfo"]["ipv4AddressesPerInterface"]),
    }
}

fn subnet(found: &Value) -> Subnet {
    Subnet {
        id: text(&found["subnetId"]),
        zone: text(&found["availabilityZone"]),
        cidr: Some(text(&found["cidrBlock"])),
        name: items(&found["tagSet"]).find(|tag| tag["key"] == "Name").map(|tag| text(&tag["value"])),
        is_public: found["mapPublicIpOnLaunch"] == true,
        assigns_ipv6: found["assignIpv6AddressOnCreation"] == true,
    }
}

fn custom_image(found: &Value) -> CustomImage {
    let volume = |it: &Value| (text(&it["deviceName"]), count(&it["ebs"]["volumeSize"]));
    CustomImage {
        architecture: architecture(&found["architecture"]),
        node_type: if found["platform"].is_null() { NodeType::Linux } else { NodeType::Windows },
        root_device: text(&found["rootDeviceName"]),
        volumes: items(&found["blockDeviceMapping"]).map(volume).collect(),
    }
}

fn architecture(name: &Value) -> Architecture {
    [Architecture::X86, Architecture::Arm].into_iter().find(|it| name == it.name()).unwrap_or(Architecture::Other)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

fn count(value: &Value) -> u32 {
    value.as_u64().unwrap_or_default().try_into().unwrap()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}
