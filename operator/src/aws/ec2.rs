use aws_sdk_ec2::types::{self, Filter, RouteTable};
use drover_core::group::resolve::Subnet;

use super::{Account, Error};

impl Account {
    pub(super) async fn vpc_cidrs(&self, vpc_id: &str) -> Result<Vec<String>, Error> {
        let described =
            self.caller.call("ec2:DescribeVpcs", || self.ec2.describe_vpcs().vpc_ids(vpc_id).send()).await?;
        Ok(described.vpcs.into_iter().flatten().filter_map(|vpc| vpc.cidr_block).collect())
    }

    pub(super) async fn vpc_subnets(&self, vpc_id: &str) -> Result<Vec<Subnet>, Error> {
        self.shared.subnets.ask(vpc_id, || self.describe_subnets(vpc_id)).await
    }

    async fn describe_subnets(&self, vpc_id: &str) -> Result<Vec<Subnet>, Error> {
        let (subnets, tables) = self.subnets_and_route_tables(vpc_id).await?;
        Ok(subnets.into_iter().filter_map(|subnet| to_subnet(subnet, &tables)).collect())
    }

    pub(super) async fn subnets_and_route_tables(
        &self,
        vpc_id: &str,
    ) -> Result<(Vec<types::Subnet>, Vec<RouteTable>), Error> {
        let subnets = self.caller.pages(
            "ec2:DescribeSubnets",
            |token| self.ec2.describe_subnets().filters(filter("vpc-id", &[vpc_id])).set_next_token(token).send(),
            |page| (page.subnets.unwrap_or_default(), page.next_token),
        );
        let tables = self.caller.pages(
            "ec2:DescribeRouteTables",
            |token| self.ec2.describe_route_tables().filters(filter("vpc-id", &[vpc_id])).set_next_token(token).send(),
            |page| (page.route_tables.unwrap_or_default(), page.next_token),
        );
        tokio::try_join!(subnets, tables)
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

pub(super) fn filter(name: &str, values: &[&str]) -> Filter {
    Filter::builder().name(name).set_values(Some(values.iter().map(ToString::to_string).collect())).build()
}

fn to_subnet(subnet: types::Subnet, tables: &[RouteTable]) -> Option<Subnet> {
    Some(Subnet {
        is_public: is_public(subnet.subnet_id()?, tables),
        id: subnet.subnet_id?,
        zone: subnet.availability_zone.unwrap_or_default(),
        cidr: subnet.cidr_block,
        name: subnet.tags.into_iter().flatten().find(|tag| tag.key() == Some("Name")).and_then(|tag| tag.value),
        assigns_ipv6: subnet.assign_ipv6_address_on_creation.unwrap_or(false),
    })
}

/// A subnet without a route table of its own uses the VPC's main one.
pub(super) fn route_table_of<'a>(subnet_id: &str, tables: &'a [RouteTable]) -> Option<&'a RouteTable> {
    let own = tables.iter().find(|table| table.associations().iter().any(|link| link.subnet_id() == Some(subnet_id)));
    let main = || tables.iter().find(|table| table.associations().iter().any(|link| link.main() == Some(true)));
    own.or_else(main)
}

fn is_public(subnet_id: &str, tables: &[RouteTable]) -> bool {
    let mut routes = route_table_of(subnet_id, tables).into_iter().flat_map(RouteTable::routes);
    routes.any(|route| route.gateway_id().is_some_and(|gateway| gateway.starts_with("igw-")))
}
