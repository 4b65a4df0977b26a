//! A local EKS: real Kubernetes API servers, a strict simulation of AWS, and checks of Drover's promises.
//!
//! The operator reaches it through [`Sandbox::env`] alone. A test steers it through [`Sandbox`] and
//! [`ClusterHandle`], whose actions stand for other people and tools, and are never held against the operator.
//!
//! ```no_run
//! use drover_sandbox::{Fault, Options, Sandbox};
//!
//! # async fn scenario() -> anyhow::Result<()> {
//! let sandbox = Sandbox::start(Options::default()).await?;
//! let throttling = sandbox.inject(Fault::throttle().service("cloudformation").share(0.5));
//! let operator = std::process::Command::new("drover").arg("run").envs(sandbox.env()).spawn()?;
//! // Apply resources through `sandbox.management()`, and wait for nodes through `sandbox.dev().client()`.
//! assert!(throttling.hits() > 0);
//! assert_eq!(sandbox.violations().await?, []);
//! # Ok(())
//! # }
//! ```

mod addons;
mod authenticator;
mod aws;
mod eksctl;
mod endpoint;
mod handle;
mod identity;
mod interception;
mod kubernetes;
mod loopback;
mod node_roles;
mod nodes;
mod options;
mod promises;
mod records;
mod startup;
mod wait;
mod webhooks;
mod witness;
mod workload;
mod world;

pub use addons::agents::CLEARS_TAINT;
pub use addons::autoscaler::{AutoscalerHandle, AutoscalerTimings, Scaling};
pub use addons::volumes::STORAGE_CLASS;
pub use authenticator::{Authenticator, AwsAuthRevision, Grant, HeldWrite};
pub use aws::cloudformation::StackStatus;
pub use aws::ec2::{Boot, ImageFlaw, StatusCheck};
pub use aws::eks::RotationStep;
pub use aws::eks::access::AccessEntry;
pub use aws::faults::{AnyFault, Breakage, Fault, FaultHandle, Operation, StackFault};
pub use aws::sigv4::Credentials;
pub use aws::wire::{Call, Outcome};
pub use eksctl::EksctlGroup;
pub use handle::{
    Aws, ClusterHandle, Eks, InstanceInfo, Model, NodeGroupInfo, Sandbox, ScalingGroupInfo, StackInfo, Subnets,
};
pub use identity::{Identity, Writer};
pub use interception::PendingWrite;
pub use kubernetes::{KubernetesWrite, find_program};
pub use options::{ACCOUNT, AuthMode, CLUSTER, ClusterOptions, KUBERNETES_VERSION, Options, REGION, Timings};
pub use promises::{Promise, Violation};
