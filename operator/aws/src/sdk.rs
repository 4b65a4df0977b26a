use aws_config::SdkConfig;
use drover_controller::aws::CallerIdentity;

use crate::call::Caller;

/// The services' clients for one region of one account, under one set of credentials.
pub struct Sdk {
    pub identity: CallerIdentity,
    pub config: SdkConfig,
    pub caller: Caller,
    pub autoscaling: aws_sdk_autoscaling::Client,
    pub cloudformation: aws_sdk_cloudformation::Client,
    pub ec2: aws_sdk_ec2::Client,
    pub eks: aws_sdk_eks::Client,
    pub iam: aws_sdk_iam::Client,
    pub ssm: aws_sdk_ssm::Client,
}

impl Sdk {
    pub fn new(config: SdkConfig, identity: CallerIdentity, caller: Caller) -> Self {
        Self {
            autoscaling: aws_sdk_autoscaling::Client::new(&config),
            cloudformation: aws_sdk_cloudformation::Client::new(&config),
            ec2: aws_sdk_ec2::Client::new(&config),
            eks: aws_sdk_eks::Client::new(&config),
            iam: aws_sdk_iam::Client::new(&config),
            ssm: aws_sdk_ssm::Client::new(&config),
            identity,
            config,
            caller,
        }
    }
}
