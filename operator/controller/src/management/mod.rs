//! Drover's own resources, in the management cluster: their caches, their work queues and the writes to them.

mod cache;
mod kind;
mod parents;
mod queue;
mod runner;
mod stores;
mod subject;
mod writer;

pub use self::kind::{Kind, nudge, trim};
pub use self::parents::Parents;
pub use self::queue::WorkQueue;
pub use self::runner::{Outcome, Reconciler, run};
pub use self::stores::Stores;
pub use self::subject::Subject;
pub use self::writer::Management;
