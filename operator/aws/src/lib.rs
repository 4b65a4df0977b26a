//! The AWS SDK behind [the controllers' port](drover_controller::aws::Aws).
//!
//! Each service's file turns its answers into the core's types. Every call names its [`Action`], and goes through the
//! rate limiter.

mod action;
mod autoscaling;
mod call;
mod cloudformation;
mod connector;
mod convert;
mod ec2;
mod eks;
mod error;
mod iam;
mod inspector;
mod kubernetes;
mod sdk;
mod ssm;
mod sts;
mod token;

pub use self::action::Action;
pub use self::connector::SdkConnector;
pub use self::inspector::Inspector;
