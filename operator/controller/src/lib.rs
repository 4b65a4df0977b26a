//! Drover's controllers. Every reconcile is *observe, decide, act*: this crate observes and acts, and `drover_core`
//! decides.
//!
//! It reaches AWS through the port [`aws::Aws`], and Kubernetes through a `kube::Client`, so the simulation runs it as
//! it is. Each module imports only from those above it here.
//!
//! | Modules | What they are |
//! |---|---|
//! | [`kubernetes`], [`aws`], [`workload`] | Reads and writes, with their caches |
//! | `management` | Drover's own resources: their caches, work queues, statuses and events |
//! | [`connection`] | The way into one workload cluster |
//! | `access` | The only writer of a cluster's aws-auth, ledger and access entries |
//! | `cluster`, [`group`], `mapping` | A controller for each kind |
//! | [`Operator`] | Runs the three while this replica leads |

mod access;
pub mod aws;
pub mod backoff;
mod batch;
mod clock;
mod cluster;
pub mod connection;
mod dependent;
mod error;
pub mod group;
pub mod kubernetes;
mod leader;
pub mod lease_guard;
mod management;
mod mapping;
pub mod metrics;
mod operator;
mod server;
mod settings;
mod supervisor;
pub mod workload;

pub use clock::Clock;
pub use error::ReconcileError;
pub use operator::Operator;
pub use settings::Settings;
