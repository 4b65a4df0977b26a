//! The decisions, tested through the crate's public API. They share one binary because linking is slow.

mod access;
mod adopt;
mod cluster;
mod edits;
mod group;
mod precheck;
mod stack;
#[path = "../support/mod.rs"]
mod support;
mod workload;
