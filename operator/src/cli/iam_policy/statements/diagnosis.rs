//! The reads behind a diagnosis.

use super::{Partition, Statement};

impl Partition {
    pub(super) fn diagnosis_reads(&self) -> Vec<Statement> {
        Vec::new()
    }
}
