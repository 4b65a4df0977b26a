use crate::revision::Revision;
use crate::stack::Stack;

/// A group's stacks, as one read of AWS has shown them.
#[derive(Clone, Debug, Default)]
pub struct GroupStacks {
    pub role_stacks: Vec<Stack>,
    /// Oldest first.
    pub revisions: Vec<Revision>,
}

impl GroupStacks {
    pub fn all(&self) -> impl Iterator<Item = &Stack> {
        self.role_stacks.iter().chain(self.revisions.iter().map(|revision| &revision.stack))
    }
}
