//! Why nodes are missing.

use super::Revision;
use super::decision::{Planner, Rule};

#[derive(Clone, Debug, Default)]
pub struct Evidence {}

impl Planner<'_> {
    pub(super) fn diagnose_creation(&mut self, _revision: &Revision) -> Rule {
        Ok(())
    }
}
