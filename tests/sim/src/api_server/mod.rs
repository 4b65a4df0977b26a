//! As much of a Kubernetes API server as Drover uses, in memory: versions, preconditions, finalizers, status, apply,
//! eviction, and a log for watches. An end-to-end test sends it and the real one the same requests.

mod apply;
mod eviction;
mod request;
mod server;

pub use self::request::{Path, Request, Verb};
pub use self::server::{Answer, ApiServer, Change, status};
