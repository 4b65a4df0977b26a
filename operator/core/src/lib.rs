//! Drover's decisions, as pure functions: values in, a value out. There is no client, clock or async here.
//!
//! - [`access`] folds a cluster's claims and its live aws-auth into one write.
//! - [`group`] finds a node group's next step, and [`mapping`] an IdentityMapping's.
//! - [`workload`] is what they know of Nodes and pods, and [`fleet`] of other groups and clusters.
//! - [`stack`] names and renders CloudFormation stacks.
//! - [`iam`] reads trust policies and denials, and finds the roles of permission sets.
//! - [`tenant`] holds a namespace to its limits.
//! - [`precheck`] says whether a resource may be worked on at all, and [`report`] turns an outcome into conditions.

pub mod access;
pub mod adopt;
pub mod authority;
pub mod autoscaler;
pub mod backoff;
pub mod by_instance;
pub mod cluster;
mod dependent;
mod ec2;
pub mod fleet;
pub mod group;
pub mod iam;
pub mod json_in_yaml;
pub mod mapping;
pub mod precheck;
pub mod report;
mod revision;
mod saturating;
pub mod stack;
pub mod tenant;
pub mod text;
pub mod unreadable;
pub mod workload;
pub mod yaml_scalar;
