//! What the tests of the core and of the tools share.

mod builders;
pub mod eks;
pub mod eksctl;
pub mod identities;
pub mod site;
pub mod sizes;
pub mod world;

pub use self::builders::*;
