//! The checks. They go by what the user asked for and what the world has. The operator's ledger and conditions say what
//! it claims, and the journal of its calls what it could have known; these excuse some writes.

mod access;
mod check;
mod expiry;
mod judge;
mod nodes;
mod notes;
mod record;
mod rest;
mod review;

pub use self::check::{Check, Violation};
pub use self::judge::Judge;
pub use self::record::Record;
