//! Why nodes are missing.

use super::Revision;
use super::decision::{Planner, Rule};
use crate::report::Report;
use crate::stack::Stack;

#[derive(Clone, Debug, Default)]
pub struct Evidence {}

impl Planner<'_> {
    pub(super) fn diagnose_creation(&mut self, _revision: &Revision) -> Rule {
        Ok(())
    }

    pub(super) fn diagnose_failure(&mut self, _stack: &Stack) -> Rule {
        Ok(())
    }

    pub(super) fn explained(&self, report: Report, _failed: Option<&Stack>) -> Report {
        report
    }
}
