use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::retry::RetryConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use drover_controller::aws::{Aws, CallerIdentity, Connector, Result, Target};
use drover_controller::lease_guard::LeaseGuard;
use drover_core::cluster::Cluster;
use drover_crds::AssumeRole;
use tower::BoxError;

use crate::call::Limiters;
use crate::inspector::Inspector;
use crate::sdk::Sdk;
use crate::{kubernetes, sts};

/// Bounds how long a request can be in flight, which is what a successor has to wait out.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// Connects with the SDK's usual credentials.
pub struct SdkConnector(Limiters);

impl SdkConnector {
    /// The rate is for each service, account and region, and its connections share it.
    pub fn new(calls_per_second: NonZeroU32) -> Self {
        Self(Limiters::new(calls_per_second))
    }

    pub async fn inspector(&self, account: &str, target: &Target) -> Inspector {
        Inspector::new(&load_config(target).await, self.0.caller(account, &target.region, LeaseGuard::default()))
    }
}

#[async_trait]
impl Connector for SdkConnector {
    async fn connect(&self, target: &Target, guard: LeaseGuard) -> Result<Arc<dyn Aws>> {
        let config = load_config(target).await;
        let identity = sts::caller_identity(&config, &self.0.caller("", &target.region, guard.clone())).await?;
        let caller = self.0.caller(&identity.account, &target.region, guard);
        Ok(Arc::new(Sdk::new(config, identity, caller)))
    }
}

#[async_trait]
impl Aws for Sdk {
    fn caller(&self) -> &CallerIdentity {
        &self.identity
    }

    async fn sign_in(&self, cluster: &Cluster) -> Result<kube::Client, BoxError> {
        kubernetes::connect(cluster, self.config.clone()).await
    }
}

async fn load_config(target: &Target) -> SdkConfig {
    let timeouts = TimeoutConfig::builder().connect_timeout(Duration::from_secs(5)).operation_timeout(REQUEST_TIMEOUT);
    let own = aws_config::defaults(BehaviorVersion::latest())
        .region(Region::new(target.region.clone()))
        // `Caller` retries instead, so that each attempt passes the rate limiter and the lease's guard.
        .retry_config(RetryConfig::disabled())
        .timeout_config(timeouts.build())
        .load()
        .await;
    let Some(AssumeRole { arn, external_id }) = &target.assume_role else { return own };
    let mut assumed = AssumeRoleProvider::builder(arn).configure(&own).session_name("drover");
    if let Some(id) = external_id {
        assumed = assumed.external_id(id);
    }
    own.into_builder().credentials_provider(SharedCredentialsProvider::new(assumed.build().await)).build()
}
