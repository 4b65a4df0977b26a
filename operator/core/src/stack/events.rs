//! Why a stack operation failed, from its events.

use crate::iam;
use crate::text::some_of;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    pub logical_id: String,
    pub physical_id: String,
    pub resource_type: String,
    pub status: String,
    pub reason: String,
    pub request_token: String,
}

impl Event {
    /// Whether nothing older belongs to the same operation.
    pub fn begins_operation(&self) -> bool {
        self.is_of_stack()
            && ["CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", "DELETE_IN_PROGRESS"].contains(&&*self.status)
    }

    fn is_of_stack(&self) -> bool {
        self.resource_type == "AWS::CloudFormation::Stack"
    }

    fn is_cause(&self) -> bool {
        // Siblings of the resource that failed are marked failed too.
        !self.is_of_stack() && self.status.ends_with("_FAILED") && !self.reason.ends_with(" cancelled")
    }

    fn describe(&self) -> String {
        let id = if self.physical_id.is_empty() { String::new() } else { format!(" {}", self.physical_id) };
        format!("{} ({}{id}): {}", self.logical_id, self.resource_type, self.reason)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cause {
    pub message: String,
    /// The token of the request that failed, which tells whose it was.
    pub request_token: String,
}

impl Cause {
    /// The first resource to fail, or every one that blocks a deletion. `events` are the newest first.
    pub fn of(events: &[Event]) -> Self {
        let length = events.iter().position(Event::begins_operation).map_or(events.len(), |start| start + 1);
        let operation = &events[..length];
        let is_deletion = operation.last().is_some_and(|first| first.status == "DELETE_IN_PROGRESS");
        let causes = operation.iter().rev().filter(|event| event.is_cause());
        let mut message = some_of(causes.take(if is_deletion { usize::MAX } else { 1 }).map(Event::describe));
        if message.is_empty() {
            let explained = operation.iter().find(|event| !event.reason.is_empty() && !event.begins_operation());
            message = explained.map_or("CloudFormation gives no reason", |event| &event.reason).into();
        }
        let request_token = operation.last().map(|first| first.request_token.clone()).unwrap_or_default();
        Self { message: iam::with_remedy(&message), request_token }
    }
}
