//! The rights over a cluster's access entries.

use super::{Partition, Statement};

impl Partition {
    pub(super) fn access_reads(&self) -> Vec<Statement> {
        Vec::new()
    }

    pub(super) fn access_writes(&self) -> Vec<Statement> {
        Vec::new()
    }
}
