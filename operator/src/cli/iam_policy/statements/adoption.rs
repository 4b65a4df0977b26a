//! The rights over eksctl's stacks.

use super::{Partition, Statement};

impl Partition {
    pub(super) fn adoption_reads(&self) -> Vec<Statement> {
        Vec::new()
    }

    pub(super) fn adoption_writes(&self) -> Vec<Statement> {
        Vec::new()
    }
}
