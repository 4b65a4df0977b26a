//! eksctl's stacks, described in Drover's terms.
//!
//! [`Candidate::describe`] gives the spec that a stack's nodes have. `drover import` prints that spec and adoption
//! compares with it, so an imported manifest adopts cleanly.

mod additions;
mod candidate;
mod comparison;
mod description;
mod fields;
mod image;
mod leftover;
mod origin;
mod template;
mod user_data;

pub use self::candidate::{Candidate, Live, Reads, StackObservation};
pub use self::description::Description;
pub use self::image::published_as;
pub use self::origin::{check_stack, refusal};
pub use self::template::Template;

pub(crate) use self::description::is_eksctls_label;
pub(crate) use self::user_data::commands_in;
