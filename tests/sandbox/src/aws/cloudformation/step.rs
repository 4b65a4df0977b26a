//! The steps of the work on a stack.

use super::StackStatus as Status;
use super::resources::ResourceType;
use crate::aws::faults::HoldPoint;

#[derive(Clone)]
pub(super) enum Step {
    /// Creates, updates or replaces a resource, to match the template.
    Converge(String, &'static dyn ResourceType),
    Stabilise(String),
    /// Evaluates the outputs, and retires what the template no longer has.
    Conclude,
    /// Deletes the retired resources, last first.
    CleanUp,
    /// Deletes the stack's resources, last first.
    TearDown,
    Gate(HoldPoint),
    Enter(Status),
}
