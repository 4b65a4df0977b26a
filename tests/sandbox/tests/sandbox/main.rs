//! Tests of the sandbox itself. Those that start one cover much, and the rest use its model of AWS.

mod binary;
mod entries;
mod iam;
mod nodes;
mod stacks;
mod support;
mod witnesses;
