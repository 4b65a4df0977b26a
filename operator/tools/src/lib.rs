//! What only Drover's commands need, as pure functions on top of the core. There is no client, clock or async here.
//!
//! - [`document`] reads users' files, and validates the manifests in them.
//! - [`eksctl`] converts a ClusterConfig, and [`import`] a live cluster.
//! - [`preview`] plays the operator's decisions out, for `drover plan` and `drover render`.
//! - [`access`] and [`audit`] describe who can sign in.
//! - [`doctor`] says whether Drover would work in a cluster.
//! - [`leave`] decides how Drover leaves a cluster.

pub mod access;
pub mod audit;
pub mod doctor;
pub mod document;
pub mod eksctl;
pub mod import;
pub mod leave;
pub mod preview;
