//! The readers of users' files, fed with real samples that have been mangled by seed.

mod files;
#[path = "../../../core/tests/fuzzing/mod.rs"]
mod fuzzing;
