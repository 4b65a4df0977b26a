use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use async_trait::async_trait;
use aws_sdk_ec2::types::{self, Filter, InstanceType, LocationType};
use base64::prelude::{BASE64_STANDARD, Engine};
use drover_controller::aws::{Ec2, ImageDescription, InstanceDescription, InstanceFilter, Result, SubnetDescription};
use drover_core::group::Notice;
use drover_core::group::diagnosis::SecurityGroup;
use drover_core::group::resolve::{Hardware, LaunchTemplate, Offerings, Wanted};

use super::machines::{to_hardware, to_image, to_instance, to_launch_template};
use super::network::{to_security_group, to_subnet};
use super::notices;
use crate::action::Action;
use crate::error::{OrAbsent, incomplete};
use crate::sdk::Sdk;

#[async_trait]
impl Ec2 for Sdk {
    async fn describe_instances(&self, wanted: InstanceFilter<'_>) -> Result<Vec<InstanceDescription>> {
        let wanted = match wanted {
            // As a parameter, an id that EC2 does not know yet would fail the whole call.
            InstanceFilter::Ids(ids) => filter("instance-id", ids),
            InstanceFilter::TagKey(key) => filter("tag-key", &[key]),
            InstanceFilter::Tag(key, value) => filter(&format!("tag:{key}"), &[value]),
        };
        let alive = filter("instance-state-name", &["pending", "running", "shutting-down", "stopping", "stopped"]);
        let request = self.ec2.describe_instances().filters(wanted).filters(alive).max_results(1000);
        let pages = self.caller.pages(
            Action::DescribeInstances,
            |token| request.clone().set_next_token(token).send(),
            |page| {
                let instances = page.reservations.into_iter().flatten().filter_map(|group| group.instances).flatten();
                (instances.filter_map(to_instance).collect(), page.next_token)
            },
        );
        pages.await
    }

    async fn describe_spot_notices(&self) -> Result<BTreeMap<String, Notice>> {
        let request = self.ec2.describe_spot_instance_requests().filters(filter("status-code", &notices::INTERRUPTED));
        let pages = self.caller.pages(
            Action::DescribeSpotInstanceRequests,
            |token| request.clone().max_results(1000).set_next_token(token).send(),
            |page| {
                let requests = page.spot_instance_requests.into_iter().flatten();
                (requests.filter_map(notices::of_spot_request).collect(), page.next_token)
            },
        );
        Ok(pages.await?.into_iter().collect())
    }

    /// Filters are joined by "and", so each kind of trouble takes a call, however many instances are sound.
    async fn describe_status_notices(&self) -> Result<BTreeMap<String, Notice>> {
        let mut all = BTreeMap::new();
        for trouble in [
            filter("event.code", &notices::EVENTS),
            filter("instance-status.status", &["impaired"]),
            filter("system-status.status", &["impaired"]),
        ] {
            let request = self.ec2.describe_instance_status().filters(trouble).max_results(1000);
            let pages = self.caller.pages(
                Action::DescribeInstanceStatus,
                |token| request.clone().set_next_token(token).send(),
                |page| {
                    (
                        page.instance_statuses.into_iter().flatten().filter_map(notices::of_status).collect(),
                        page.next_token,
                    )
                },
            );
            all.extend(pages.await?);
        }
        Ok(all)
    }

    async fn describe_instance_types(&self, wanted: &Wanted) -> Result<Option<Vec<Hardware>>> {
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
            Action::DescribeInstanceTypes,
            |token| request.clone().set_next_token(token).send(),
            |page| (page.instance_types.iter().flatten().filter_map(to_hardware).collect(), page.next_token),
        );
        pages.await.absent_on("InvalidInstanceType")
    }

    async fn describe_offerings(&self, instance_types: &[&str]) -> Result<Offerings> {
        let request = self.ec2.describe_instance_type_offerings().location_type(LocationType::AvailabilityZone);
        let request = request.filters(filter("instance-type", instance_types));
        let pages = self.caller.pages(
            Action::DescribeInstanceTypeOfferings,
            |token| request.clone().set_next_token(token).send(),
            |page| (page.instance_type_offerings.unwrap_or_default(), page.next_token),
        );
        let mut offerings = Offerings::new();
        for (name, zone) in pages.await?.into_iter().filter_map(|it| it.instance_type.zip(it.location)) {
            offerings.entry(name.to_string()).or_default().insert(zone);
        }
        Ok(offerings)
    }

    async fn describe_image(&self, id: &str) -> Result<Option<ImageDescription>> {
        let described =
            self.caller.call(Action::DescribeImages, || self.ec2.describe_images().image_ids(id).send()).await;
        let described = described.absent_if(|error| error.code.starts_with("InvalidAMIID."))?;
        Ok(described.and_then(|described| described.images?.pop()).map(to_image))
    }

    async fn describe_launch_template(&self, named: &drover_crds::LaunchTemplate) -> Result<Option<LaunchTemplate>> {
        let request = self.ec2.describe_launch_template_versions().launch_template_id(&named.id);
        let request = request.versions(named.version.as_deref().unwrap_or("$Default"));
        let described = self.caller.call(Action::DescribeLaunchTemplateVersions, || request.clone().send()).await;
        let described = described.absent_if(|error| error.code.starts_with("InvalidLaunchTemplateId."))?;
        Ok(described.and_then(|described| to_launch_template(described.launch_template_versions?.pop()?)))
    }

    async fn get_console_output(&self, instance_id: &str) -> Result<String> {
        const ACTION: Action = Action::GetConsoleOutput;
        let request = self.ec2.get_console_output().instance_id(instance_id);
        let latest = self.caller.call(ACTION, || request.clone().latest(true).send()).await;
        // Only Nitro instances have the latest. Others have what EC2 saved some minutes after their start.
        let answer = match latest.absent_on("UnsupportedOperation")? {
            Some(answer) => answer,
            None => self.caller.call(ACTION, || request.clone().send()).await?,
        };
        let encoded: String = answer.output.unwrap_or_default().split_whitespace().collect();
        let bytes = BASE64_STANDARD.decode(encoded).map_err(|_| incomplete(ACTION))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    async fn describe_vpc_cidrs(&self, vpc_id: &str) -> Result<Vec<String>> {
        let described =
            self.caller.call(Action::DescribeVpcs, || self.ec2.describe_vpcs().vpc_ids(vpc_id).send()).await?;
        Ok(described.vpcs.into_iter().flatten().filter_map(|vpc| vpc.cidr_block).collect())
    }

    async fn describe_subnets(&self, vpc_id: &str) -> Result<Vec<SubnetDescription>> {
        let subnets = self.caller.pages(
            Action::DescribeSubnets,
            |token| self.ec2.describe_subnets().filters(filter("vpc-id", &[vpc_id])).set_next_token(token).send(),
            |page| (page.subnets.unwrap_or_default(), page.next_token),
        );
        let tables = self.caller.pages(
            Action::DescribeRouteTables,
            |token| self.ec2.describe_route_tables().filters(filter("vpc-id", &[vpc_id])).set_next_token(token).send(),
            |page| (page.route_tables.unwrap_or_default(), page.next_token),
        );
        let (subnets, tables) = tokio::try_join!(subnets, tables)?;
        Ok(subnets.into_iter().filter_map(|subnet| to_subnet(subnet, &tables)).collect())
    }

    async fn describe_vpc_endpoints(&self, vpc_id: &str) -> Result<Vec<String>> {
        let request = self.ec2.describe_vpc_endpoints().filters(filter("vpc-id", &[vpc_id]));
        let endpoints = self.caller.pages(
            Action::DescribeVpcEndpoints,
            |token| request.clone().set_next_token(token).send(),
            |page| (page.vpc_endpoints.unwrap_or_default(), page.next_token),
        );
        // The model spells the state with a capital, and the service without.
        let is_available = |state: &types::State| state.as_str().eq_ignore_ascii_case("available");
        let working = endpoints.await?.into_iter().filter(|endpoint| endpoint.state.as_ref().is_some_and(is_available));
        Ok(working.filter_map(|endpoint| endpoint.service_name).collect())
    }

    async fn describe_nat_gateways(&self, vpc_id: &str) -> Result<BTreeMap<String, Vec<Ipv4Addr>>> {
        let request = self.ec2.describe_nat_gateways().filter(filter("vpc-id", &[vpc_id]));
        let gateways = self.caller.pages(
            Action::DescribeNatGateways,
            |token| request.clone().set_next_token(token).send(),
            |page| (page.nat_gateways.unwrap_or_default(), page.next_token),
        );
        let with_addresses = |gateway: types::NatGateway| {
            let addresses = gateway.nat_gateway_addresses.into_iter().flatten();
            Some((gateway.nat_gateway_id?, addresses.filter_map(|it| it.public_ip?.parse().ok()).collect()))
        };
        Ok(gateways.await?.into_iter().filter_map(with_addresses).collect())
    }

    async fn describe_security_groups(&self, ids: &[&str]) -> Result<BTreeMap<String, SecurityGroup>> {
        let request = self.ec2.describe_security_groups().filters(filter("group-id", ids));
        let groups = self.caller.pages(
            Action::DescribeSecurityGroups,
            |token| request.clone().set_next_token(token).send(),
            |page| (page.security_groups.unwrap_or_default(), page.next_token),
        );
        Ok(groups.await?.into_iter().filter_map(to_security_group).collect())
    }
}

fn filter(name: &str, values: &[&str]) -> Filter {
    Filter::builder().name(name).set_values(Some(values.iter().map(ToString::to_string).collect())).build()
}
