//! The way into a workload cluster.
//!
//! A [`ClusterClient`] is all that a command needs. The operator adds a Lease and watches, which make a
//! `ClusterConnection`, and tells the cluster's resources its `ConnectionState`.

mod absence;
mod client;
mod eks_cluster;
mod live;
mod signals;
mod state;

pub use self::client::ClusterClient;
pub(crate) use self::eks_cluster::EksCluster;
pub(crate) use self::live::{ClusterConnection, Holder, LeaseStatus};
pub(crate) use self::signals::Waker;
pub(crate) use self::state::{ConnectionState, ConnectionStates};
