//! The calls that Drover makes to AWS, by service.
//!
//! A method is one call, with every page or an error. `None` is AWS's own answer that there is no such thing. Below the
//! port are the rate limit, the retries of throttled calls, and the check of the lease before a write.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;

use async_trait::async_trait;
use drover_core::access::Arn;
use drover_core::access::entries::{EntryWrite, Policies};
use drover_core::adopt::Live;
use drover_core::authority::Authority;
use drover_core::cluster::Cluster;
use drover_core::group::diagnosis::{Launch, SecurityGroup};
use drover_core::group::resolve::{Hardware, LaunchTemplate, Offerings, Profile, Wanted};
use drover_core::group::{AutoScalingGroup, Hook, ManagedGroup, Notice};
use drover_core::stack::{Event, Stack};
use drover_crds::AssumeRole;
use jiff::Timestamp;
use tower::BoxError;

use super::descriptions::{
    ClusterDescription, EntryDescription, ImageDescription, InstanceDescription, PrincipalDescription,
    SubnetDescription,
};
use super::error::Result;
use crate::lease_guard::LeaseGuard;

/// Where to call, and as whom.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub region: String,
    pub assume_role: Option<AssumeRole>,
}

#[async_trait]
pub trait Connector: Send + Sync {
    /// The port sends a write only while `guard` is open.
    async fn connect(&self, target: &Target, guard: LeaseGuard) -> Result<Arc<dyn Aws>>;
}

/// As `GetCallerIdentity` gives it.
#[derive(Clone, Debug)]
pub struct CallerIdentity {
    pub account: String,
    pub arn: String,
}

/// One region of one account, under one set of credentials.
#[async_trait]
pub trait Aws: AutoScaling + CloudFormation + Ec2 + Eks + Iam + Ssm + Send + Sync {
    fn caller(&self) -> &CallerIdentity;

    /// A client of the cluster's API server that signs in as the caller, for as long as it is used.
    async fn sign_in(&self, cluster: &Cluster) -> Result<kube::Client, BoxError>;
}

/// What every change to a stack carries.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    /// Unique to the attempt.
    pub token: &'a str,
    pub service_role: Option<&'a str>,
}

/// For an update that also replaces the stack's tags.
#[derive(Clone, Copy)]
pub struct Retagging<'a> {
    pub tags: &'a BTreeMap<String, String>,
    pub rolls_back: bool,
}

#[async_trait]
pub trait CloudFormation {
    async fn describe_stack(&self, name: &str) -> Result<Option<Stack>>;
    /// The region's live stacks that `keep` wants. CloudFormation has no filter of its own.
    async fn describe_stacks(&self, keep: &(dyn for<'s> Fn(&'s Stack) -> bool + Sync)) -> Result<Vec<Stack>>;
    async fn get_template(&self, stack_id: &str) -> Result<String>;
    /// Newest first, and at least back to where the last operation began.
    async fn describe_stack_events(&self, stack_id: &str) -> Result<Vec<Event>>;
    /// Physical ids, by logical id.
    async fn describe_stack_resources(&self, stack_id: &str) -> Result<BTreeMap<String, String>>;
    /// The names of the stacks that import this.
    async fn list_imports(&self, export: &str) -> Result<Vec<String>>;

    /// Returns the new stack's id, or `None` if the name is taken.
    async fn create_stack(
        &self,
        name: &str,
        template: &str,
        tags: &BTreeMap<String, String>,
        operation: Operation<'_>,
    ) -> Result<Option<String>>;
    async fn update_stack(
        &self,
        stack_id: &str,
        template: &str,
        retagging: Option<Retagging<'_>>,
        operation: Operation<'_>,
    ) -> Result<()>;
    async fn lift_termination_protection(&self, stack_id: &str) -> Result<()>;
    async fn delete_stack(&self, stack_id: &str, operation: Operation<'_>) -> Result<()>;
}

#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub min: u32,
    pub max: u32,
    /// Without it, the size stays.
    pub desired: Option<u32>,
}

#[async_trait]
pub trait AutoScaling {
    /// The groups with these names, of which there may be 50, or every one in the region.
    async fn describe_scaling_groups(&self, names: Option<&[String]>) -> Result<Vec<AutoScalingGroup>>;
    /// One group, with the settings that an adoption compares.
    async fn describe_scaling_group(&self, name: &str) -> Result<Option<(AutoScalingGroup, Live)>>;
    async fn describe_hooks(&self, group: &str) -> Result<Vec<Hook>>;
    /// The latest attempts to launch, newest first.
    async fn describe_launches(&self, group: &str) -> Result<Vec<Launch>>;

    async fn resize_scaling_group(&self, group: &str, sizes: Sizes) -> Result<()>;
    async fn suspend_processes(&self, group: &str, processes: &[String]) -> Result<()>;
    async fn resume_processes(&self, group: &str, processes: &[String]) -> Result<()>;
    /// At most 25, of which all but cluster-autoscaler's pass on to new instances.
    async fn tag_scaling_group(&self, group: &str, tags: &BTreeMap<String, String>) -> Result<()>;
    /// At most 25.
    async fn untag_scaling_group(&self, group: &str, keys: &[String]) -> Result<()>;
    async fn terminate_instance(&self, instance_id: &str, lowers_size: bool) -> Result<()>;
    /// Drover's own, on termination.
    async fn put_hook(&self, group: &str) -> Result<()>;
    /// It succeeds if the hook is not there.
    async fn delete_hook(&self, group: &str) -> Result<()>;
    /// For Drover's own hook. This and the next succeed if the instance is not in it.
    async fn record_heartbeat(&self, group: &str, instance_id: &str) -> Result<()>;
    async fn complete_hook(&self, group: &str, hook: &str, instance_id: &str) -> Result<()>;
}

#[async_trait]
pub trait Eks {
    async fn describe_cluster(&self, name: &str) -> Result<Option<ClusterDescription>>;
    /// Those that are not being deleted. Only one that signs has its date of activation.
    async fn list_authorities(&self, cluster: &str) -> Result<Vec<Authority>>;
    /// The earliest that EKS activates the authority by itself.
    async fn describe_activation(&self, cluster: &str, id: &str) -> Result<Option<Timestamp>>;
    /// A cluster that is gone has none.
    async fn list_managed_groups(&self, cluster: &str) -> Result<Vec<String>>;
    async fn describe_managed_group(&self, cluster: &str, name: &str) -> Result<Option<(ManagedGroup, Live)>>;
    /// The principals that have an entry.
    async fn list_access_entries(&self, cluster: &str) -> Result<Vec<String>>;
    async fn describe_access_entry(&self, cluster: &str, principal: &str) -> Result<Option<EntryDescription>>;
    async fn list_access_policies(&self, cluster: &str, principal: &str) -> Result<Policies>;

    async fn resize_managed_group(&self, cluster: &str, name: &str, sizes: Sizes) -> Result<()>;
    /// Taking away what is not there succeeds.
    async fn write_access_entry(&self, cluster: &str, write: &EntryWrite) -> Result<()>;
}

#[derive(Clone, Copy, Debug)]
pub enum InstanceFilter<'a> {
    Ids(&'a [&'a str]),
    TagKey(&'a str),
    Tag(&'a str, &'a str),
}

#[async_trait]
pub trait Ec2 {
    /// Those that match and are not yet terminated.
    async fn describe_instances(&self, filter: InstanceFilter<'_>) -> Result<Vec<InstanceDescription>>;
    /// Those of the region's Spot instances that EC2 is taking back, or has lately, by id.
    async fn describe_spot_notices(&self) -> Result<BTreeMap<String, Notice>>;
    /// Those of the region's running instances that fail a status check or have an event ahead, by id. It
    /// takes three calls.
    async fn describe_status_notices(&self) -> Result<BTreeMap<String, Notice>>;
    /// `None` if EC2 does not know one of the names.
    async fn describe_instance_types(&self, wanted: &Wanted) -> Result<Option<Vec<Hardware>>>;
    async fn describe_offerings(&self, instance_types: &[&str]) -> Result<Offerings>;
    async fn describe_image(&self, id: &str) -> Result<Option<ImageDescription>>;
    async fn describe_launch_template(&self, named: &drover_crds::LaunchTemplate) -> Result<Option<LaunchTemplate>>;
    /// It may hold secrets.
    async fn get_console_output(&self, instance_id: &str) -> Result<String>;

    async fn describe_vpc_cidrs(&self, vpc_id: &str) -> Result<Vec<String>>;
    /// It also reads their route tables.
    async fn describe_subnets(&self, vpc_id: &str) -> Result<Vec<SubnetDescription>>;
    /// The services that have a working endpoint.
    async fn describe_vpc_endpoints(&self, vpc_id: &str) -> Result<Vec<String>>;
    /// Each gateway's public addresses, by its id.
    async fn describe_nat_gateways(&self, vpc_id: &str) -> Result<BTreeMap<String, Vec<Ipv4Addr>>>;
    async fn describe_security_groups(&self, ids: &[&str]) -> Result<BTreeMap<String, SecurityGroup>>;
}

#[async_trait]
pub trait Iam {
    async fn get_role(&self, name: &str) -> Result<Option<PrincipalDescription>>;
    async fn get_user(&self, name: &str) -> Result<Option<PrincipalDescription>>;
    async fn get_instance_profile(&self, name: &str) -> Result<Option<Profile>>;
    /// Those under a path, each with the time of its making.
    async fn list_roles(&self, path: &str) -> Result<Vec<(Arn, Timestamp)>>;
    /// The ARNs of the role's managed policies.
    async fn list_attached_role_policies(&self, role: &str) -> Result<Option<Vec<String>>>;
    /// The names of its inline policies.
    async fn list_role_policies(&self, role: &str) -> Result<Option<Vec<String>>>;
}

#[async_trait]
pub trait Ssm {
    async fn get_parameter(&self, name: &str) -> Result<Option<String>>;
}
