//! A revision's launch template, and the resources that it refers to.

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_crds::{AmiFamily, GroupType, Reason, System, Volume};
use serde_json::{Value, json};

use super::managed_group::{capacity_type, is_capacity_block};
use super::{Resources, Revision, security_group, tag_list, without_nulls};
use crate::report::Report;
use crate::stack::boot::{self, Node, Registration};
use crate::stack::{GroupId, Tags};

pub(super) fn add(revision: Revision, resources: &mut Resources) -> Result<(), Report> {
    let Revision { spec, record, particulars, .. } = revision;
    let (options, image) = (&spec.instance, &record.resolved.image);
    let is_self_managed = record.type_ == GroupType::SelfManaged;
    let groups = security_group::add(revision, resources);
    let interfaces = (0..particulars.fabric_cards).map(
        |card| json!({"NetworkCardIndex": card, "DeviceIndex": card.min(1), "InterfaceType": "efa", "Groups": groups}),
    );
    let reservation = spec.purchase.capacity_reservation.as_ref().map(|reservation| {
        json!({
            "CapacityReservationPreference": reservation.capacity_reservation_preference,
            "CapacityReservationTarget": reservation.capacity_reservation_target.as_ref().map(|target| json!({
                "CapacityReservationId": target.id,
                "CapacityReservationResourceGroupArn": target.resource_group_arn,
            })),
        })
    });
    let market = spec.purchase.instance_market_options.as_ref();
    // EKS gives a group without security groups the cluster's.
    let needs_groups = is_self_managed || groups != [json!(revision.cluster.security_group_id)];
    let data = json!({
        "ImageId": (is_self_managed || !image.is_known_to_eks()).then_some(&image.id),
        "InstanceType": particulars.instance_types.first().filter(|_| is_self_managed || is_capacity_block(spec)),
        "IamInstanceProfile": is_self_managed.then(|| json!({"Arn": instance_profile(revision, resources)})),
        "UserData": boot::user_data(&node(revision))?.map(|text| BASE64_STANDARD.encode(text)),
        "BlockDeviceMappings": volumes(revision)?,
        "SecurityGroupIds": (needs_groups && !options.efa_enabled).then_some(&groups),
        "NetworkInterfaces": options.efa_enabled.then(|| interfaces.collect::<Vec<_>>()),
        "KeyName": key_name(revision, resources),
        "Placement": placement_group(revision, resources).map(|name| json!({"GroupName": name})),
        "EbsOptimized": options.ebs_optimized,
        "Monitoring": options.enable_detailed_monitoring.then(|| json!({"Enabled": true})),
        "EnclaveOptions": options.enclave_enabled.then(|| json!({"Enabled": true})),
        "CreditSpecification": options.cpu_credits.map(|credits| json!({"CpuCredits": credits})),
        "CapacityReservationSpecification": reservation,
        "InstanceMarketOptions": market.map(|market| json!({"MarketType": market.market_type})),
        "MetadataOptions": {
            "HttpTokens": if options.disable_imdsv1.unwrap_or(true) { "required" } else { "optional" },
            // A pod is one hop further away than its node.
            "HttpPutResponseHopLimit": if options.disable_pod_imds == Some(true) { 1 } else { 2 },
            // If an account's default turned these on, tag keys with a slash would fail the launch.
            "InstanceMetadataTags": "disabled",
        },
        "TagSpecifications": tag_specifications(revision.id, &Tags::of(spec)),
    });
    let properties = json!({"LaunchTemplateName": revision.name(), "LaunchTemplateData": without_nulls(data)});
    resources.insert("LaunchTemplate".into(), json!({"Type": "AWS::EC2::LaunchTemplate", "Properties": properties}));
    Ok(())
}

fn node(revision: Revision<'_>) -> Node<'_> {
    let Revision { cluster, id, spec, record, .. } = revision;
    let image = &record.resolved.image;
    let mut registration = Registration::of(id, &record.settings);
    if record.type_ == GroupType::SelfManaged {
        return Node { cluster, spec, registration: Some(registration) };
    }
    // What EKS's own bootstrap would have set.
    let labels = [
        ("nodegroup", revision.name()),
        ("nodegroup-image", image.id.clone()),
        ("capacityType", capacity_type(spec).into()),
    ];
    registration.labels.extend(labels.map(|(key, value)| (format!("eks.amazonaws.com/{key}"), value)));
    Node { cluster, spec, registration: (!image.is_known_to_eks()).then_some(registration) }
}

fn instance_profile(revision: Revision, resources: &mut Resources) -> Value {
    let resolved = &revision.record.resolved;
    if let Some(arn) = &resolved.profile {
        return json!(arn);
    }
    let profile = json!({"Type": "AWS::IAM::InstanceProfile", "Properties": {"Roles": [resolved.role.name()]}});
    resources.insert("InstanceProfile".into(), profile);
    json!({"Fn::GetAtt": ["InstanceProfile", "Arn"]})
}

fn key_name(revision: Revision, resources: &mut Resources) -> Option<Value> {
    let ssh = revision.spec.allowed_ssh()?;
    let Some(key) = &ssh.public_key else { return ssh.public_key_name.as_ref().map(|name| json!(name)) };
    let properties = json!({"KeyName": revision.name(), "PublicKeyMaterial": key_material(key)});
    resources.insert("KeyPair".into(), json!({"Type": "AWS::EC2::KeyPair", "Properties": properties}));
    Some(json!({"Ref": "KeyPair"}))
}

/// The key without its comment, which may be any text and which EC2 has no use for.
pub(super) fn key_material(key: &str) -> String {
    key.split_whitespace().take(2).collect::<Vec<_>>().join(" ")
}

fn placement_group(revision: Revision, resources: &mut Resources) -> Option<Value> {
    let options = &revision.spec.instance;
    if let Some(placement) = &options.placement {
        return Some(json!(placement.group_name));
    }
    // A reservation's instances are placed already.
    let is_reserved =
        revision.spec.purchase.capacity_reservation.iter().any(|it| it.capacity_reservation_target.is_some());
    (options.efa_enabled && !is_reserved).then(|| {
        let group = json!({"Type": "AWS::EC2::PlacementGroup", "Properties": {"Strategy": "cluster"}});
        resources.insert("PlacementGroup".into(), group);
        json!({"Ref": "PlacementGroup"})
    })
}

fn root_device(family: AmiFamily, of_custom_image: Option<&str>) -> &str {
    of_custom_image.unwrap_or(match family.system() {
        System::AmazonLinux2023 | System::AmazonLinux2 | System::Bottlerocket => "/dev/xvda",
        System::Ubuntu { .. } | System::Windows { .. } => "/dev/sda1",
    })
}

/// The default of `volumeName`: the volume that holds the pods.
pub fn sized_device(family: AmiFamily, custom_root: Option<&str>) -> &str {
    if family == AmiFamily::Bottlerocket { "/dev/xvdb" } else { root_device(family, custom_root) }
}

fn volumes(Revision { spec, particulars, .. }: Revision) -> Result<Vec<Value>, Report> {
    let custom_root = particulars.root_device.as_deref();
    let root = root_device(spec.family(), custom_root);
    let sized = spec.volume.device.as_deref().unwrap_or(sized_device(spec.family(), custom_root));
    // Bottlerocket's data volume may be given among the others instead, to fill it from a snapshot.
    let is_default = spec.volume.with_defaults() == Volume::default().with_defaults();
    let is_listed = is_default && spec.additional_volumes.iter().any(|it| it.volume.device.as_deref() == Some(sized));
    let mut mappings =
        Vec::from_iter((!is_listed).then(|| mapping(sized, &spec.volume.with_defaults(), &spec.volume, None)));
    for additional in &spec.additional_volumes {
        let (volume, device) = (&additional.volume, additional.volume.device.as_deref().unwrap_or_default());
        if device == root || (device == sized && !is_listed) {
            let message = format!(
                "spec.additionalVolumes names {device}, which the volume fields directly under spec are for; choose \
                 another device"
            );
            return Err(Report::stalled(Reason::InvalidSpec, message));
        }
        mappings.push(mapping(device, &additional.with_defaults(), volume, additional.snapshot.as_deref()));
    }
    // The root of an image whose other volume is the sized one keeps its size, and is encrypted alike.
    if mappings.iter().all(|mapping| mapping["DeviceName"] != root) {
        let alike =
            Volume { encrypted: spec.volume.encrypted, kms_key: spec.volume.kms_key.clone(), ..Volume::default() };
        mappings.push(mapping(root, &Volume { size: None, ..alike.with_defaults() }, &alike, None));
    }
    Ok(mappings)
}

/// Provisioned-IOPS volumes have no default in EC2, and the others' is left to it.
fn mapping(device: &str, volume: &Volume, written: &Volume, snapshot: Option<&str>) -> Value {
    json!({"DeviceName": device, "Ebs": {
        "VolumeType": volume.type_,
        "VolumeSize": volume.size,
        "Encrypted": volume.encrypted.filter(|encrypted| *encrypted),
        "KmsKeyId": volume.kms_key,
        "Iops": written.iops.or(volume.iops.filter(|_| volume.throughput.is_none())),
        "Throughput": written.throughput,
        "SnapshotId": snapshot,
    }})
}

/// Stack tags reach neither volumes nor a managed group's instances.
pub(super) fn tag_specifications(id: &GroupId, tags: &Tags) -> Vec<Value> {
    let interfaces = (!tags.written.is_empty()).then_some("network-interface");
    let tags = tag_list(tags.of_instances(id).into_iter().chain(id.labels()));
    ["instance", "volume"]
        .into_iter()
        .chain(interfaces)
        .map(|type_| json!({"ResourceType": type_, "Tags": tags}))
        .collect()
}
