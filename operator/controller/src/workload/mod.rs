//! A workload cluster's Kubernetes API.

pub mod config_maps;
mod errors;
pub(crate) mod events;
mod names;
pub(crate) mod nodes;
pub(crate) mod pods;
pub mod reads;
pub(crate) mod windows;

pub use self::errors::{diagnose, is_rbac_denial};
pub use self::names::{AUTOSCALER_CONFIG_MAP, CNI_CONFIG_MAP, LEASE, NAMESPACE};
