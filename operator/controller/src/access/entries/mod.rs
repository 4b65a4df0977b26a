//! Reading and writing a cluster's access entries for the passes.
//!
//! EKS has no watch. A listing at each resync shows entries that come and go, and each entry is read again now and then.

mod principal;
mod syncer;

pub use self::principal::RESYNCS_FOR_PEOPLE;
pub use self::syncer::AccessEntrySyncer;
