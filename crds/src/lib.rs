//! Drover's API, `eks.drover.dev/v1alpha1`: the types, their validation and their manifests.

#![expect(clippy::duplicated_attributes, reason = "clippy takes printer columns of one type for duplicates")]

mod common;
mod drain;
mod duration;
mod family;
mod history;
mod identity_mapping;
pub mod keys;
pub mod limits;
pub mod manifest;
mod node_group;
mod reason;
pub mod reference;
mod release;
mod replacement;
mod rollout;
mod rules;
mod schedule;
mod status;
mod tenant;
pub mod validation;
mod workload_cluster;

pub use common::*;
pub use drain::*;
pub use duration::Duration;
pub use family::*;
pub use history::*;
pub use identity_mapping::*;
pub use node_group::*;
pub use reason::Reason;
pub use release::*;
pub use replacement::*;
pub use rollout::*;
pub use schedule::*;
pub use status::*;
pub use tenant::*;
pub use workload_cluster::*;
