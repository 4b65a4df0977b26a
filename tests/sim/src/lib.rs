//! The real controllers, in a world that does its worst, on a paused clock.
//!
//! - [`history`] is what can happen, and [`generate`] makes a history from a seed. [`trials`] makes those that
//!   count false and missed rollbacks, and [`expiries`] those that time a revocation.
//! - `world` is AWS, both clusters, the user and every other writer. The clusters are [`api_server`]s.
//! - `promises` judges what happens in the world.
//! - `replica` runs an operator, and puts `faults` and delays between it and the world.
//! - [`simulation`] plays a history, and [`shrink`] cuts a failing one down to a short trace.
//! - [`scale`] measures large rolls and fleets, by the `meter`.

pub mod api_server;
pub mod expiries;
mod faults;
pub mod generate;
pub mod history;
mod meter;
mod promises;
mod replica;
pub mod scale;
pub mod shrink;
pub mod simulation;
mod stage;
pub mod trials;
mod world;

pub use promises::{Check, Violation};
