//! What the scenarios are written with: the real `drover` binary, a sandbox, and ways to wait for conditions.

mod app;
mod aws_auth;
mod capacity;
pub mod hostile;
mod manifests;
pub mod manual;
mod operator;
mod pods;
mod resource;
mod rights;
mod tools;
mod wait;
mod world;

pub use app::App;
pub use aws_auth::{AwsAuth, entry, node_entry};
pub use capacity::LowWater;
pub use operator::{Operator, drover};
pub use pods::Pods;
pub use resource::{Resource, merged};
pub use rights::printed_policy;
pub use tools::{Output, isolated, repository, run};
pub use wait::{eventually, until};
pub use world::{ADMIN_ROLE, NAMESPACE, NODE_PROFILE, NODE_ROLE, OPERATOR_ROLE, World, role};
