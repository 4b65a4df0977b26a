//! The actions that read what can be launched.

use serde_json::{Value, json};

use super::Listing;
use crate::aws::ec2::dry_run::image_not_found;
use crate::aws::ec2::instance_types::Accelerator;
use crate::aws::ec2::{Asset, Family, Image, InstanceType, TemplateChoice};
use crate::aws::error::require;
use crate::aws::{AwsError, Cloud, Request, Result};

pub fn describe_instance_types(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("InstanceType", "instanceType"),
        filters: &[
            ("instance-type", "instanceType"),
            ("current-generation", "currentGeneration"),
            ("processor-info.supported-architecture", "processorInfo.supportedArchitectures"),
            ("vcpu-info.default-vcpus", "vCpuInfo.defaultVCpus"),
            ("memory-info.size-in-mib", "memoryInfo.sizeInMiB"),
        ],
        most_results: 100,
        not_found: |name| {
            let message = format!("The following supplied instance types do not exist: [{name}]");
            AwsError::new(400, "InvalidInstanceType", message)
        },
    };
    let names = request.fields().texts("InstanceType")?;
    let wanted = InstanceType::all().iter().filter(|kind| names.is_empty() || names.contains(&kind.name));
    let (page, next) = listing.select(cloud, request, wanted.map(instance_type).collect())?;
    Ok(json!({"instanceTypeSet": page, "nextToken": next}))
}

fn instance_type(kind: &InstanceType) -> Value {
    let mut described = json!({
        "instanceType": kind.name,
        "currentGeneration": !kind.is_previous_generation(),
        "hypervisor": if kind.is_previous_generation() { "xen" } else { "nitro" },
        "burstablePerformanceSupported": kind.is_burstable(),
        "nitroEnclavesSupport": if kind.supports_enclaves() { "supported" } else { "unsupported" },
        "processorInfo": {"supportedArchitectures": [kind.architecture_name()]},
        "vCpuInfo": {"defaultVCpus": kind.vcpus},
        "memoryInfo": {"sizeInMiB": kind.memory_mib},
        "networkInfo": {
            "maximumNetworkInterfaces": kind.interfaces * kind.fabric_cards.max(1),
            "maximumNetworkCards": kind.fabric_cards.max(1),
            "ipv4AddressesPerInterface": kind.addresses_per_interface,
            "efaSupported": kind.fabric_cards > 0,
            "efaInfo": (kind.fabric_cards > 0).then(|| json!({"maximumEfaInterfaces": kind.fabric_cards})),
        },
    });
    let gpus = |maker: &str, count: u32| json!({"gpus": [{"manufacturer": maker, "count": count}]});
    match kind.accelerator {
        Some((Accelerator::Nvidia, count)) => described["gpuInfo"] = gpus("NVIDIA", count),
        Some((Accelerator::Amd, count)) => described["gpuInfo"] = gpus("AMD", count),
        Some((Accelerator::Neuron, count)) => described["neuronInfo"] = json!({"neuronDevices": [{"count": count}]}),
        None => {}
    }
    described
}

pub fn describe_offerings(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        // An offering has no id, so this one only orders the pages.
        id: ("Offering", "offering"),
        filters: &[("instance-type", "instanceType"), ("location", "location")],
        most_results: 1000,
        not_found: |name| AwsError::invalid(format!("There is no offering {name}")),
    };
    let by_zone = request.fields().text("LocationType")?.is_some_and(|kind| kind == "availability-zone");
    require!(by_zone, "only the LocationType availability-zone is simulated");
    let mut all = Vec::new();
    for zone in ['a', 'b', 'c'].map(|letter| format!("{}{letter}", request.scope.region)) {
        all.extend(InstanceType::all().iter().filter(|kind| kind.is_offered_in(&zone)).map(|kind| {
            let (name, place) = (&kind.name, format!("{}/{zone}", kind.name));
            json!({"offering": place, "instanceType": name, "locationType": "availability-zone", "location": zone})
        }));
    }
    let (page, next) = listing.select(cloud, request, all)?;
    Ok(json!({"instanceTypeOfferingSet": page, "nextToken": next}))
}

pub fn describe_images(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("ImageId", "imageId"),
        filters: &[("image-id", "imageId"), ("name", "name"), ("architecture", "architecture")],
        most_results: 1000,
        not_found: image_not_found,
    };
    let ids = request.fields().texts("ImageId")?;
    let named = ids.iter().filter_map(|id| cloud.images.find(&request.scope, id));
    let images = if ids.is_empty() { cloud.images.all(&request.scope) } else { named.collect() };
    let (page, next) = listing.select(cloud, request, images.iter().map(|it| image(cloud, it)).collect())?;
    Ok(json!({"imagesSet": page, "nextToken": next}))
}

fn image(cloud: &Cloud, image: &Image) -> Value {
    let volumes = image.family.volumes().iter();
    let volumes = volumes.map(|(device, gib)| json!({"deviceName": device, "ebs": {"volumeSize": gib}}));
    json!({
        "imageId": image.id,
        "name": image.name(),
        "imageOwnerId": image.owner_id(),
        "isPublic": image.owner.is_none(),
        "architecture": image.architecture.name(),
        "platform": (image.family == Family::Windows).then_some("windows"),
        "imageState": "available",
        "creationDate": format!("{}T00:00:00.000Z", cloud.images.creation_date(image)),
        "rootDeviceName": image.family.root_device(),
        "blockDeviceMapping": volumes.collect::<Value>(),
    })
}

pub fn describe_key_pairs(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("KeyName", "keyName"),
        filters: &[("key-name", "keyName")],
        most_results: 1000,
        not_found: |name| {
            AwsError::new(400, "InvalidKeyPair.NotFound", format!("The key pair '{name}' does not exist"))
        },
    };
    let keys = cloud.assets.of(&request.scope).filter(|(_, asset)| **asset == Asset::KeyPair);
    Ok(json!({"keySet": listing.select(cloud, request, keys.map(|(name, _)| json!({"keyName": name})).collect())?.0}))
}

pub fn describe_template_versions(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (input, scope) = (request.fields(), &request.scope);
    let choice =
        TemplateChoice { id: input.text("LaunchTemplateId")?, name: input.text("LaunchTemplateName")?, version: None };
    let template = cloud.launch_template(scope, &choice)?;
    let (latest, mut versions) = (template.versions.len(), input.texts("LaunchTemplateVersion")?);
    if versions.is_empty() {
        versions.extend((1..=latest).rev().map(|version| version.to_string()));
    }
    let describe = |version: &String| {
        let number = version.replace("$Default", "1").replace("$Latest", &latest.to_string()).parse::<u32>();
        let number = number.map_err(|_| AwsError::invalid(format!("Invalid launch template version: {version}")))?;
        let launch = cloud.template_launch(scope, &TemplateChoice { version: Some(number), ..choice.clone() })?;
        Ok(json!({
            "launchTemplateId": template.id,
            "launchTemplateName": template.name,
            "versionNumber": number,
            "defaultVersion": number == 1,
            "launchTemplateData": in_replies_names(&launch.data),
        }))
    };
    Ok(json!({"launchTemplateVersionSet": versions.iter().map(describe).collect::<Result<Value>>()?}))
}

/// A reply begins each name with a small letter, and calls a list of things their set.
fn in_replies_names(value: &Value) -> Value {
    let rename = |name: &str, value: &Value| {
        let small = format!("{}{}", name[..1].to_lowercase(), &name[1..]);
        if value.is_array() { format!("{}Set", small.trim_end_matches('s')) } else { small }
    };
    match value {
        Value::Object(fields) => fields.iter().map(|(name, it)| (rename(name, it), in_replies_names(it))).collect(),
        Value::Array(elements) => elements.iter().map(in_replies_names).collect(),
        scalar => scalar.clone(),
    }
}
