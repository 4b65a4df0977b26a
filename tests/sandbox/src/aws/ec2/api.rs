//! EC2's actions.

use base64::prelude::*;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::instance::image_not_found;
use super::network::{group_not_found, subnet_not_found};
use super::{Filters, Image, Instance, InstanceType, SecurityGroup, Subnet, SubnetKind};
use crate::aws::paging::Paging;
use crate::aws::{Action, AwsError, Cloud, Request, Result, Tags, action, iso};
use crate::kubernetes::{items, text};

pub const ACTIONS: &[Action] = &[
    action("DescribeImages", &["ImageId", "Filter", "MaxResults", "NextToken"], describe_images),
    action("DescribeInstanceTypes", &["InstanceType", "Filter", "MaxResults", "NextToken"], describe_instance_types),
    action("DescribeInstances", &["InstanceId", "Filter", "MaxResults", "NextToken"], describe_instances),
    action("DescribeRouteTables", &["RouteTableId", "Filter", "MaxResults", "NextToken"], describe_route_tables),
    action("DescribeSecurityGroups", &["GroupId", "Filter", "MaxResults", "NextToken"], describe_security_groups),
    action("DescribeSubnets", &["SubnetId", "Filter", "MaxResults", "NextToken"], describe_subnets),
    action("GetConsoleOutput", &["InstanceId", "Latest"], get_console_output),
];

/// One of EC2's listings, which differ only in their names.
struct Listing {
    /// The parameter that takes ids, and the field of an item that has its id.
    id: (&'static str, &'static str),
    /// Each filter, and the path of the fields that it looks at.
    filters: &'static [(&'static str, &'static str)],
    most_results: u32,
    not_found: fn(&str) -> AwsError,
}

impl Listing {
    fn select(&self, cloud: &Cloud, request: &Request, mut all: Vec<Value>) -> Result<(Vec<Value>, Option<String>)> {
        let (input, (parameter, id_field)) = (request.fields(), self.id);
        let ids = input.texts(parameter)?;
        if let Some(unknown) = ids.iter().find(|id| !all.iter().any(|item| item[id_field] == **id)) {
            return Err((self.not_found)(unknown));
        }
        let names: Vec<_> = self.filters.iter().map(|(name, _)| *name).collect();
        let filters = Filters::parse(input, ("Filter", "Value"), &names)?;
        all.retain(|item| ids.is_empty() || ids.iter().any(|id| item[id_field] == *id));
        all.retain(|item| filters.pass(|filter| self.values(item, filter)));
        if ids.is_empty() {
            let limit = Some(("MaxResults", 5..=self.most_results));
            let paging = Paging { token: "NextToken", limit, bad_token: "InvalidPaginationToken" };
            return cloud.page(&paging, input, all.into_iter().map(|item| (text(&item[id_field]).to_owned(), item)));
        }
        if input.has("MaxResults") {
            let message = format!("The parameter {parameter} cannot be used with the parameter maxResults");
            return Err(AwsError::new(400, "InvalidParameterCombination", message));
        }
        Ok((all, None))
    }

    fn values(&self, item: &Value, filter: &str) -> Vec<String> {
        if let Some((_, path)) = self.filters.iter().find(|(name, _)| *name == filter) {
            return leaves(item, &path.split('.').collect::<Vec<_>>());
        }
        let tags = items(&item["tagSet"]).iter().map(|tag| (text(&tag["key"]).into(), text(&tag["value"]).into()));
        super::tag_values(&tags.collect(), filter)
    }
}

/// The scalars at a path that may lead through lists.
fn leaves(value: &Value, path: &[&str]) -> Vec<String> {
    match (value, path) {
        (Value::Array(elements), _) => elements.iter().flat_map(|element| leaves(element, path)).collect(),
        (_, [field, rest @ ..]) => leaves(&value[field], rest),
        (Value::Null, []) => Vec::new(),
        (Value::String(text), []) => vec![text.clone()],
        (scalar, []) => vec![scalar.to_string()],
    }
}

fn describe_subnets(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("SubnetId", "subnetId"),
        filters: &[("subnet-id", "subnetId"), ("vpc-id", "vpcId"), ("availability-zone", "availabilityZone")],
        most_results: 1000,
        not_found: subnet_not_found,
    };
    let describe = |subnet: &Subnet| {
        json!({
            "subnetId": subnet.id,
            "ownerId": subnet.scope.account,
            "vpcId": subnet.vpc_id,
            "state": "available",
            "availabilityZone": subnet.zone,
            "cidrBlock": format!("10.{}.0.0/16", subnet.block),
            "availableIpAddressCount": 65_526_usize.saturating_sub(cloud.instances.len()),
            "mapPublicIpOnLaunch": subnet.kind == SubnetKind::Public,
            "tagSet": tag_set(&subnet.tags()),
        })
    };
    let all = cloud.subnets.iter().filter(|subnet| subnet.scope == request.scope).map(describe).collect();
    let (page, next) = listing.select(cloud, request, all)?;
    Ok(json!({"subnetSet": page, "nextToken": next}))
}

fn describe_route_tables(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("RouteTableId", "routeTableId"),
        filters: &[
            ("route-table-id", "routeTableId"),
            ("vpc-id", "vpcId"),
            ("association.subnet-id", "associationSet.subnetId"),
            ("association.main", "associationSet.main"),
        ],
        most_results: 100,
        not_found: |id| AwsError::new(400, "InvalidRouteTableID.NotFound", format!("The table '{id}' does not exist")),
    };
    let subnets = cloud.subnets.iter().filter(|subnet| subnet.scope == request.scope);
    let (page, next) = listing.select(cloud, request, subnets.map(route_table).collect())?;
    Ok(json!({"routeTableSet": page, "nextToken": next}))
}

/// Each subnet has a table of its own. That of a VPC's last subnet is the main table, which does not name it.
fn route_table(subnet: &Subnet) -> Value {
    let id = |prefix| subnet.id.replace("subnet", prefix);
    let is_main =
        subnet.kind == SubnetKind::OtherVpc || (subnet.kind == SubnetKind::Private && subnet.zone.ends_with('c'));
    let (target, prefix) =
        if subnet.kind == SubnetKind::Public { ("gatewayId", "igw") } else { ("natGatewayId", "nat") };
    json!({
        "routeTableId": id("rtb"),
        "vpcId": subnet.vpc_id,
        "associationSet": [{
            "routeTableAssociationId": id("rtbassoc"),
            "routeTableId": id("rtb"),
            "main": is_main,
            "subnetId": (!is_main).then_some(&subnet.id),
            "associationState": {"state": "associated"},
        }],
        "routeSet": [
            {"destinationCidrBlock": "10.0.0.0/13", "gatewayId": "local", "state": "active"},
            {"destinationCidrBlock": "0.0.0.0/0", target: id(prefix), "state": "active"},
        ],
    })
}

fn describe_security_groups(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("GroupId", "groupId"),
        filters: &[("group-id", "groupId"), ("group-name", "groupName"), ("vpc-id", "vpcId")],
        most_results: 1000,
        not_found: group_not_found,
    };
    let describe = |group: &SecurityGroup| {
        json!({
            "groupId": group.id,
            "groupName": group.name,
            "groupDescription": group.description,
            "vpcId": group.vpc_id,
            "tagSet": tag_set(&group.tags),
        })
    };
    let all = cloud.security_groups.values().filter(|group| group.scope == request.scope).map(describe).collect();
    let (page, next) = listing.select(cloud, request, all)?;
    Ok(json!({"securityGroupInfo": page, "nextToken": next}))
}

fn describe_instance_types(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("InstanceType", "instanceType"),
        filters: &[("instance-type", "instanceType")],
        most_results: 100,
        not_found: |name| {
            let message = format!("The following supplied instance types do not exist: [{name}]");
            AwsError::new(400, "InvalidInstanceType", message)
        },
    };
    let describe = |kind: InstanceType| {
        json!({
            "instanceType": kind.name,
            "processorInfo": {"supportedArchitectures": [kind.architecture.name()]},
            "vCpuInfo": {"defaultVCpus": kind.vcpus},
            "memoryInfo": {"sizeInMiB": kind.memory_mib},
            "networkInfo": {
                "maximumNetworkInterfaces": kind.interfaces,
                "ipv4AddressesPerInterface": kind.addresses_per_interface,
            },
            "gpuInfo": kind.has_gpu.then(|| json!({"gpus": [{"name": "A10G", "manufacturer": "NVIDIA", "count": 1}]})),
        })
    };
    let (page, next) = listing.select(cloud, request, InstanceType::all().map(describe).collect())?;
    Ok(json!({"instanceTypeSet": page, "nextToken": next}))
}

fn describe_images(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("ImageId", "imageId"),
        filters: &[("image-id", "imageId"), ("name", "name"), ("architecture", "architecture")],
        most_results: 1000,
        not_found: image_not_found,
    };
    let describe = |image: Image| {
        json!({
            "imageId": image.id,
            "name": image.name,
            "architecture": image.architecture.name(),
            "imageState": "available",
            "creationDate": format!("{}T00:00:00.000Z", image.released),
            "rootDeviceName": Image::ROOT_DEVICE,
            "blockDeviceMapping": [{"deviceName": Image::ROOT_DEVICE, "ebs": {"volumeSize": Image::ROOT_GIB}}],
        })
    };
    let (page, next) = listing.select(cloud, request, cloud.images.all(&request.scope).map(describe).collect())?;
    Ok(json!({"imagesSet": page, "nextToken": next}))
}

fn describe_instances(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("InstanceId", "instanceId"),
        filters: &[
            ("instance-id", "instanceId"),
            ("instance-state-name", "instanceState.name"),
            ("iam-instance-profile.arn", "iamInstanceProfile.arn"),
            ("private-dns-name", "privateDnsName"),
            ("subnet-id", "subnetId"),
            ("vpc-id", "vpcId"),
        ],
        most_results: 1000,
        not_found: instance_not_found,
    };
    let all = cloud.instances.values().filter(|instance| instance.scope == request.scope).map(describe_instance);
    let (page, next) = listing.select(cloud, request, all.collect())?;
    let reservation = |instance: Value| {
        let id = text(&instance["instanceId"]).replacen('i', "r", 1);
        json!({"reservationId": id, "ownerId": request.scope.account, "instancesSet": [instance]})
    };
    Ok(json!({"reservationSet": page.into_iter().map(reservation).collect::<Value>(), "nextToken": next}))
}

/// A terminated instance stays listed, without its network and profile.
fn describe_instance(instance: &Instance) -> Value {
    let attached = Some(instance).filter(|instance| !instance.is_terminated());
    let groups = attached.iter().flat_map(|instance| &instance.launch.security_groups);
    let profile = attached.and_then(|instance| instance.profile.as_ref());
    json!({
        "instanceId": instance.id,
        "instanceState": {"code": instance.state as u8, "name": instance.state.name()},
        "instanceType": instance.hardware.name,
        "imageId": instance.image.id,
        "launchTime": iso(instance.launched),
        "placement": {"availabilityZone": instance.subnet.zone},
        "privateDnsName": attached.map_or("", |instance| &instance.dns_name),
        "privateIpAddress": attached.map(|instance| instance.address),
        "subnetId": attached.map(|instance| &instance.subnet.id),
        "vpcId": attached.map(|instance| &instance.subnet.vpc_id),
        "groupSet": groups.map(|id| json!({"groupId": id})).collect::<Value>(),
        "iamInstanceProfile": profile.map(|(arn, id)| json!({"arn": arn, "id": id})),
        "tagSet": tag_set(&instance.tags),
    })
}

fn get_console_output(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let id = request.fields().required("InstanceId")?;
    let instance = cloud.instances.get(&id).filter(|instance| instance.scope == request.scope);
    let console = &instance.ok_or_else(|| instance_not_found(&id))?.console;
    let output = (!console.is_empty()).then(|| BASE64_STANDARD.encode(console));
    Ok(json!({"instanceId": id, "timestamp": iso(Timestamp::now()), "output": output}))
}

fn instance_not_found(id: &str) -> AwsError {
    AwsError::new(400, "InvalidInstanceID.NotFound", format!("The instance ID '{id}' does not exist"))
}

fn tag_set(tags: &Tags) -> Value {
    tags.iter().map(|(key, value)| json!({"key": key, "value": value})).collect()
}
