use aws_sdk_ec2::types::{ArchitectureType, Filter, InstanceType, RouteTable};
use drover_core::group::resolve::{Architecture, Subnet};

use super::error::OrAbsent;
use super::{Account, Error};

impl Account {
    /// The type's architecture, and whether it has GPUs.
    pub(super) async fn hardware(&self, instance_type: &str) -> Result<Option<(Architecture, bool)>, Error> {
        let send = || self.ec2.describe_instance_types().instance_types(InstanceType::from(instance_type)).send();
        let described = self.caller.call("ec2:DescribeInstanceTypes", send).await.absent_on("InvalidInstanceType")?;
        Ok(described.and_then(|described| {
            let info = described.instance_types?.pop()?;
            let architecture = match info.processor_info?.supported_architectures() {
                supported if supported.contains(&ArchitectureType::X8664) => Architecture::X86,
                supported if supported.contains(&ArchitectureType::Arm64) => Architecture::Arm,
                _ => Architecture::Other,
            };
            Some((architecture, info.gpu_info.is_some()))
        }))
    }

    pub(super) async fn subnets(&self, vpc_id: &str) -> Result<Vec<Subnet>, Error> {
        let ids = self.caller.pages(
            "ec2:DescribeSubnets",
            |token| self.ec2.describe_subnets().filters(filter("vpc-id", &[vpc_id])).set_next_token(token).send(),
            |page| {
                (page.subnets.into_iter().flatten().filter_map(|subnet| subnet.subnet_id).collect(), page.next_token)
            },
        );
        let tables = self.caller.pages(
            "ec2:DescribeRouteTables",
            |token| self.ec2.describe_route_tables().filters(filter("vpc-id", &[vpc_id])).set_next_token(token).send(),
            |page| (page.route_tables.unwrap_or_default(), page.next_token),
        );
        let (ids, tables) = tokio::try_join!(ids, tables)?;
        Ok(ids.into_iter().map(|id| Subnet { is_public: is_public(&id, &tables), id }).collect())
    }

    /// The id and instance profile of each instance that is tagged for the cluster and could still sign in.
    pub(super) async fn instance_profiles(&self, cluster: &str) -> Result<Vec<(String, String)>, Error> {
        let owned = format!("kubernetes.io/cluster/{cluster}");
        let mut found = Vec::new();
        for tagged in [filter("tag-key", &[&owned]), filter("tag:eks:cluster-name", &[cluster])] {
            let alive = filter("instance-state-name", &["pending", "running", "stopping", "stopped"]);
            let request = self.ec2.describe_instances().filters(tagged).filters(alive).max_results(1000);
            let instances = self.caller.pages(
                "ec2:DescribeInstances",
                |token| request.clone().set_next_token(token).send(),
                |page| {
                    let instances =
                        page.reservations.into_iter().flatten().filter_map(|group| group.instances).flatten();
                    let profiles =
                        instances.filter_map(|instance| instance.instance_id.zip(instance.iam_instance_profile?.arn));
                    (profiles.collect(), page.next_token)
                },
            );
            found.extend(instances.await?);
        }
        found.sort();
        found.dedup();
        Ok(found)
    }
}

fn filter(name: &str, values: &[&str]) -> Filter {
    Filter::builder().name(name).set_values(Some(values.iter().map(ToString::to_string).collect())).build()
}

/// A subnet without a route table of its own uses the VPC's main one.
fn is_public(subnet_id: &str, tables: &[RouteTable]) -> bool {
    let own = tables.iter().find(|table| table.associations().iter().any(|link| link.subnet_id() == Some(subnet_id)));
    let main = || tables.iter().find(|table| table.associations().iter().any(|link| link.main() == Some(true)));
    let mut routes = own.or_else(main).into_iter().flat_map(RouteTable::routes);
    routes.any(|route| route.gateway_id().is_some_and(|gateway| gateway.starts_with("igw-")))
}
