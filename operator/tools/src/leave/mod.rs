//! The decisions of `drover leave`: how each resource is orphaned, and which entries go with Drover.

mod entries;
mod resource;

pub use self::entries::{Unmapping, unmap};
pub use self::resource::{Resource, Step};
