//! A node group's next step.
//!
//! [`decide`] takes [`Facts`] and gives one [`Decision`]. Some facts are costly, so it asks for those with a [`Need`]
//! and is called again.

mod action;
mod adoption;
mod availability;
mod boot_taints;
mod bounds;
mod decision;
mod deletion;
pub mod departure;
pub mod diagnosis;
mod equivalence;
mod exposure;
mod facts;
mod failed_commands;
mod launch;
mod leaving;
mod lifecycle;
mod node_sync;
mod orphaning;
mod pause;
mod readiness;
mod replacing;
mod resize;
pub mod resolve;
pub mod retry;
mod revision_status;
mod role;
mod roll_size;
mod rollout;
mod scaling_group;
mod stacks;
mod target;
mod trial;
mod unanswered;
pub mod window;

pub use action::{Action, Scaler};
pub use decision::{Decision, decide};
pub use exposure::with_metadata_default;
pub use facts::{Capacity, Facts, Instance, ManagedGroup, Need, Revision, RoleRights};
pub use failed_commands::failed_new_command;
pub use launch::role_to_be;
pub use node_sync::{NodeEvent, NodePatch};
pub use scaling_group::AUTOSCALER_TAGS;
pub use stacks::GroupStacks;
pub use target::{ImageChoice, choose_image};

pub use crate::workload::{Node, NodeHealth};
