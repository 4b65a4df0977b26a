//! Who can sign in to a cluster, and why, for `drover access`.

mod explain;
mod preflight;
mod rows;

pub use self::explain::{Explanation, explain};
pub use self::preflight::{Effect, Loss, preflight};
pub use self::rows::{Access, Backend, Row, rows};
