//! Faults in CloudFormation's work.

use crate::aws::Tags;

/// What CloudFormation is doing to a stack or a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
    /// Undoing a failed update.
    Rollback,
    Delete,
}

/// A fault in CloudFormation's work on the stacks whose names contain some text.
#[derive(Clone, Debug)]
pub struct StackFault {
    name_part: String,
    tags: Tags,
    operation: Operation,
    pub(super) effect: StackEffect,
    pub(super) times: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum StackEffect {
    Fail { resource_type: String, reason: String },
    Hold(HoldPoint),
}

/// Where in an operation a stack can be held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HoldPoint {
    /// At the end of a create, update or rollback, and at the start of a delete: while the instances run.
    Running,
    BeforeLaunch,
}

impl StackFault {
    fn new(name_part: &str, operation: Operation, effect: StackEffect) -> Self {
        Self { name_part: name_part.into(), tags: Tags::new(), operation, effect, times: None }
    }

    /// Fails the operation on resources of one type, such as `AWS::EC2::LaunchTemplate`.
    ///
    /// `Create` ends in `ROLLBACK_COMPLETE`, `Update` in `UPDATE_ROLLBACK_COMPLETE` and `Delete` in `DELETE_FAILED`.
    /// For `UPDATE_ROLLBACK_FAILED`, inject both `Update` and `Rollback`.
    pub fn fail(name_part: &str, operation: Operation, resource_type: &str, reason: &str) -> Self {
        Self::new(
            name_part,
            operation,
            StackEffect::Fail { resource_type: resource_type.into(), reason: reason.into() },
        )
    }

    /// Keeps the operation in progress until the fault is cleared: a delete before it has removed anything, the
    /// others once they have done their work. Each stack that arrives there is one hit.
    pub fn hold(name_part: &str, operation: Operation) -> Self {
        Self::new(name_part, operation, StackEffect::Hold(HoldPoint::Running))
    }

    /// Keeps a create in progress just before its Auto Scaling group or managed group. Other stacks pass.
    pub fn hold_before_launch(name_part: &str) -> Self {
        Self::new(name_part, Operation::Create, StackEffect::Hold(HoldPoint::BeforeLaunch))
    }

    /// Only stacks with this tag.
    pub fn tagged(mut self, key: &str, value: &str) -> Self {
        self.tags.insert(key.into(), value.into());
        self
    }

    /// Only the first `times` occasions.
    pub fn times(self, times: usize) -> Self {
        Self { times: Some(times), ..self }
    }

    pub(super) fn covers(&self, name: &str, tags: &Tags, operation: Operation) -> bool {
        self.operation == operation
            && name.contains(&self.name_part)
            && self.tags.iter().all(|(key, value)| tags.get(key) == Some(value))
    }
}
