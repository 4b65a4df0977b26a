//! AWS, through the official SDK. Each service's file turns its answers into `drover_core`'s types.

pub mod access_entries;
mod autoscaling;
mod call;
mod cloudformation;
mod ec2;
mod eks;
mod eksctl;
mod error;
mod evidence;
mod iam;
pub mod inventory;
mod lookups;
mod machines;
mod network;
pub mod poller;
pub mod principals;
mod releases;
mod shared;
mod ssm;
mod sts;
pub mod survey;

use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use drover_crds::AssumeRole;

use self::call::Caller;
pub use self::call::Limiters;
pub use self::cloudformation::{OnFailure, Operation};
pub use self::eks::Described;
pub use self::error::{Error, ErrorKind};
use crate::fence::Fence;

/// Bounds how long a request can be in flight, which is what a successor has to wait out.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// Where to call, and as whom.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub region: String,
    pub assume_role: Option<AssumeRole>,
}

/// One region of one account, under one set of credentials.
pub struct Account {
    pub id: String,
    /// As `GetCallerIdentity` gives it.
    pub caller_arn: String,
    releases: releases::Releases,
    shared: shared::Shared,
    config: SdkConfig,
    caller: Caller,
    autoscaling: aws_sdk_autoscaling::Client,
    cloudformation: aws_sdk_cloudformation::Client,
    ec2: aws_sdk_ec2::Client,
    eks: aws_sdk_eks::Client,
    iam: aws_sdk_iam::Client,
    ssm: aws_sdk_ssm::Client,
}

impl Account {
    pub async fn connect(target: &Target, limiters: &Limiters, fence: Fence) -> Result<Self, Error> {
        let config = target.load_config().await;
        let (id, caller_arn) =
            sts::caller_identity(&config, &limiters.caller("", &target.region, fence.clone())).await?;
        Ok(Self {
            caller: limiters.caller(&id, &target.region, fence),
            autoscaling: aws_sdk_autoscaling::Client::new(&config),
            cloudformation: aws_sdk_cloudformation::Client::new(&config),
            ec2: aws_sdk_ec2::Client::new(&config),
            eks: aws_sdk_eks::Client::new(&config),
            iam: aws_sdk_iam::Client::new(&config),
            ssm: aws_sdk_ssm::Client::new(&config),
            id,
            caller_arn,
            config,
            releases: releases::Releases::default(),
            shared: shared::Shared::default(),
        })
    }
}

impl Target {
    async fn load_config(&self) -> SdkConfig {
        let timeouts =
            TimeoutConfig::builder().connect_timeout(Duration::from_secs(5)).operation_timeout(REQUEST_TIMEOUT);
        let own = aws_config::defaults(BehaviorVersion::latest())
            .region(Region::new(self.region.clone()))
            // `Caller` retries instead, so that each attempt passes the rate limiter and the fence.
            .retry_config(RetryConfig::disabled())
            .timeout_config(timeouts.build())
            .load()
            .await;
        let Some(AssumeRole { arn, external_id }) = &self.assume_role else { return own };
        let mut assumed = AssumeRoleProvider::builder(arn).configure(&own).session_name("drover");
        if let Some(id) = external_id {
            assumed = assumed.external_id(id);
        }
        own.into_builder().credentials_provider(SharedCredentialsProvider::new(assumed.build().await)).build()
    }
}

/// AWS counts in signed integers.
fn count(value: Option<i32>) -> u32 {
    value.and_then(|value| value.try_into().ok()).unwrap_or(0)
}

fn signed(count: u32) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}
