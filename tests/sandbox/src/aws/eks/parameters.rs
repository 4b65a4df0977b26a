//! The parameters that EKS's actions share.

use super::Cluster;
use crate::aws::paging::Paging;
use crate::aws::{Cloud, Request, Result};

pub const CLUSTER: &str = "clusterName";

pub const PAGING: Paging =
    Paging { token: "nextToken", limit: Some(("maxResults", 1..=100)), bad_token: "InvalidParameterException" };

pub fn named_cluster<'a>(cloud: &'a Cloud, request: &Request) -> Result<&'a Cluster> {
    Ok(cloud.cluster(&request.scope, &request.fields().required(CLUSTER)?)?)
}
