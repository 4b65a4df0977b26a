//! What applying manifests would do.
//!
//! Nothing here knows what needs new nodes or who may be mapped. A [`DryRun`] runs the operator's own decisions on
//! a copy of the facts, and carries each out on that copy as if AWS refused nothing and every node joined.

mod access;
mod change;
mod cloud;
mod disruption;
mod dry_run;
mod edit;
mod group;
mod need;
mod scope;
mod templates;

pub use self::access::AccessFacts;
pub use self::change::{
    AccessChange, AccessVerb, BlockingBudget, Change, Eviction, FieldChange, NodeChanges, PodRemark, Preview, Remark,
    Verb,
};
pub use self::dry_run::DryRun;
pub use self::edit::Edit;
pub use self::need::Need;
pub use self::scope::Scope;
pub use self::templates::{Template, templates};
