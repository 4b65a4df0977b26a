//! The decisions, tested through the crate's public API. They share one binary because linking is slow.

mod access;
mod adopt;
mod cluster;
mod document;
mod edits;
mod eksctl;
mod gate;
mod group;
mod json_in_yaml;
mod leave;
mod preview;
mod stack;
mod support;
mod workload;
