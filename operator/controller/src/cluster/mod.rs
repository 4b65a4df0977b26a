//! WorkloadClusters: connect, run the access pass, and tell the cluster's resources how it went.

mod controller;
mod dialer;
mod worker;

pub use self::controller::ClusterController;
pub use self::dialer::Dialer;
