//! The tools, tested through the crate's public API. They share one binary because linking is slow.

mod access;
mod audit;
mod doctor;
mod document;
mod eksctl;
mod import;
mod json_in_yaml;
mod leave;
mod preview;
#[path = "../../../core/tests/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the core's tests use the rest")]
mod support;
