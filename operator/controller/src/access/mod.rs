//! The access pass: the only writer of a cluster's aws-auth, ledger and access entries. Passes of one cluster never
//! overlap, and none waits for AWS: it starts a [`background`] task, which asks for another pass when it has the answer.

mod act;
mod audit;
mod audit_trail;
mod background;
mod config_maps;
mod contention;
mod entries;
mod pace;
mod pass;
mod permission_sets;
mod principals;
mod resources;
mod role_usage;
mod scope;

pub use self::pass::AccessPass;
pub use self::scope::Scope;
