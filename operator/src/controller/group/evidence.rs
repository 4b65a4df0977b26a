//! Reading what a diagnosis rests on.

use drover_core::group::Facts;
use drover_core::group::diagnosis::Evidence;

use super::observe::Observer;
use crate::controller::fault::Fault;

pub async fn gather(_observer: &Observer<'_>, _facts: &Facts, _stack_id: &str) -> Result<Evidence, Fault> {
    Ok(Evidence::default())
}

#[derive(Default)]
pub struct EvidenceCache;
