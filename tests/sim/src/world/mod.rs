//! Everything but the operator. It outlives every crash, and knows nothing of the promises: it only lists its
//! [`Effect`]s.

mod access;
mod apps;
mod auto_scaling;
mod aws_auth;
mod cloud;
mod cloudformation;
mod course;
mod eksctl;
mod events;
mod fleet;
mod machines;
mod nodes;
mod outsiders;
mod recipe;
mod resources;
mod state;
mod troubles;
mod user;
mod write;

pub use self::access::{Access, ENTRY_DELAY, Row, View};
pub use self::cloud::{ACCOUNT, Cloud, CloudStack, NEW_AUTHORITY, NodeGroup, ZONES};
pub use self::events::{Effect, Event, Grounds};
pub use self::machines::Machine;
pub use self::recipe::Recipe;
pub use self::resources::{LABEL, Object, SOAK_SECONDS, surge_and_unavailable};
pub use self::state::World;
pub use self::write::{AwsWrite, Server, Write};
