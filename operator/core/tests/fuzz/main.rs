//! The core's readers of outside text, fed with real samples that have been mangled by seed.

mod arn;
mod aws_auth;
#[path = "../fuzzing/mod.rs"]
mod fuzzing;
mod ledger;
