//! Tests of the sandbox itself. Each starts one, and so covers much.

mod binary;
mod iam;
mod nodes;
mod stacks;
mod support;
mod witnesses;
