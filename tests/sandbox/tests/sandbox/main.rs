//! Tests of the sandbox itself. Those that start one cover much, and the rest use its model of AWS.

mod addons;
mod authorities;
mod binary;
mod breakage;
mod eksctl;
mod entries;
mod families;
mod iam;
mod interruptions;
mod limits;
mod nodes;
mod refusals;
mod stacks;
mod support;
mod witnesses;
