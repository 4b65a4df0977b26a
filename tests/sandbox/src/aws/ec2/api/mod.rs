//! EC2's actions.

mod catalogue;
mod instances;
mod networks;
mod spot;
mod status;

use serde_json::{Value, json};

use super::Filters;
use crate::aws::paging::Paging;
use crate::aws::{Action, AwsError, Cloud, Request, Result, Tags, action};
use crate::kubernetes::{items, text};

const FILTER: &str = "Filter";
const LIMIT: &str = "MaxResults";
const TOKEN: &str = "NextToken";

pub const ACTIONS: &[Action] = &[
    action("DescribeImages", &["ImageId", FILTER, LIMIT, TOKEN], catalogue::describe_images),
    action("DescribeInstanceStatus", &["InstanceId", "IncludeAllInstances", FILTER, LIMIT, TOKEN], status::describe),
    action("DescribeInstanceTypeOfferings", &["LocationType", FILTER, LIMIT, TOKEN], catalogue::describe_offerings),
    action("DescribeInstanceTypes", &["InstanceType", FILTER, LIMIT, TOKEN], catalogue::describe_instance_types),
    action("DescribeInstances", &["InstanceId", FILTER, LIMIT, TOKEN], instances::describe),
    action("DescribeKeyPairs", &["KeyName", FILTER], catalogue::describe_key_pairs),
    action(
        "DescribeLaunchTemplateVersions",
        &["LaunchTemplateId", "LaunchTemplateName", "LaunchTemplateVersion"],
        catalogue::describe_template_versions,
    ),
    action("DescribeNatGateways", &["NatGatewayId", FILTER, LIMIT, TOKEN], networks::describe_nat_gateways),
    action("DescribeRouteTables", &["RouteTableId", FILTER, LIMIT, TOKEN], networks::describe_route_tables),
    action("DescribeSecurityGroups", &["GroupId", FILTER, LIMIT, TOKEN], networks::describe_security_groups),
    action("DescribeSpotInstanceRequests", &["SpotInstanceRequestId", FILTER, LIMIT, TOKEN], spot::describe),
    action("DescribeSubnets", &["SubnetId", FILTER, LIMIT, TOKEN], networks::describe_subnets),
    action("DescribeVpcEndpoints", &[FILTER, LIMIT, TOKEN], networks::describe_endpoints),
    action("DescribeVpcs", &["VpcId", FILTER, LIMIT, TOKEN], networks::describe_vpcs),
    action("GetConsoleOutput", &["InstanceId", "Latest"], instances::get_console_output),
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
        let filters = self.filters(request)?;
        all.retain(|item| ids.is_empty() || ids.iter().any(|id| item[id_field] == *id));
        all.retain(|item| filters.pass(|filter| self.values(item, filter)));
        if ids.is_empty() {
            let limit = Some((LIMIT, 5..=self.most_results));
            let paging = Paging { token: TOKEN, limit, bad_token: "InvalidPaginationToken" };
            return cloud.page(&paging, input, all.into_iter().map(|item| (text(&item[id_field]).to_owned(), item)));
        }
        if input.has(LIMIT) {
            let message = format!("The parameter {parameter} cannot be used with the parameter maxResults");
            return Err(AwsError::new(400, "InvalidParameterCombination", message));
        }
        Ok((all, None))
    }

    fn filters(&self, request: &Request) -> Result<Filters> {
        let names: Vec<_> = self.filters.iter().map(|(name, _)| *name).collect();
        Filters::parse(request.fields(), (FILTER, "Value"), &names)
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

fn tag_set(tags: &Tags) -> Value {
    tags.iter().map(|(key, value)| json!({"key": key, "value": value})).collect()
}
