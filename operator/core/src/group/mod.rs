//! A node group's next step.
//!
//! [`decide`] takes [`Facts`] and gives one [`Decision`]. Some facts are costly, so it asks for those with a [`Need`]
//! and is called again.
//!
//! Each of these builds only on those before it:
//! 1. [`resolve`] and `evidence`: what AWS says of a spec, and of nodes that are missing.
//! 2. `facts`: what is known, and what follows from that alone, such as the target.
//! 3. `action`, `node_patch`, `step`, `decision` and `recall`: what can be decided, and on what.
//! 4. [`departure`], [`diagnosis`], `triage`, `trial`, [`window`] and `availability`: one concern each.
//! 5. [`interruption`], which answers AWS's notices by itself, and `rules`: the order in which the rest applies.
//! 6. [`effect`]: what a decision would do, for `drover plan` and for tests.

mod action;
mod availability;
mod budget;
mod decision;
pub mod departure;
pub mod diagnosis;
pub mod effect;
mod evidence;
mod facts;
pub mod interruption;
mod node_patch;
mod recall;
pub mod resolve;
mod revision_status;
mod rules;
mod stacks;
mod stale_reads;
mod step;
mod triage;
mod trial;
pub mod window;

pub use self::action::{Action, Scaler};
pub use self::decision::Decision;
pub use self::departure::failed_commands::failed_new_command;
pub use self::facts::notices::{Hooks, Notice, Notices, Refusal};
pub use self::facts::spec::with_metadata_default;
pub use self::facts::{Facts, Need};
pub use self::node_patch::{NodeEvent, NodePatch};
pub use self::recall::recall;
pub use self::resolve::image_choice::{ImageChoice, choose_image};
pub use self::rules::{decide, retry, role_to_be};
pub use self::stacks::GroupStacks;
pub use self::stale_reads::StaleReadFilter;
pub use crate::iam::role::RoleRights;
pub use crate::revision::{AutoScalingGroup, Hook, Instance, ManagedGroup, Revision};
pub use crate::workload::{Node, NodeFault, NodeHealth};
