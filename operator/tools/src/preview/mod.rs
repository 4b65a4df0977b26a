//! What applying manifests would do.
//!
//! Nothing here knows what needs new nodes or who may be mapped. A [`Rehearsal`] runs the operator's own decisions on
//! a copy of the facts, and carries each out on that copy as if AWS refused nothing and every node joined.

mod access;
mod change;
mod cloud;
mod disruption;
mod edit;
mod group;
mod need;
mod rehearsal;
mod scope;
mod templates;

pub use self::access::AccessFacts;
pub use self::change::{
    AccessChange, AccessVerb, BlockingBudget, Change, Eviction, FieldChange, NodeChanges, PodRemark, Preview, Remark,
    Verb,
};
pub use self::edit::Edit;
pub use self::need::Need;
pub use self::rehearsal::Rehearsal;
pub use self::scope::Scope;
pub use self::templates::{Template, templates};
