//! What the API server would refuse, and what the operator would refuse after it in any cluster.

use drover_core::access::Claim;
use drover_core::report::Report;
use drover_core::stack::check_boot;
use drover_crds::validation::{Cause, Kind, Path, Violation};
use drover_crds::{IdentityMappingSpec, NodeGroupSpec};
use serde::Deserialize;
use serde_json::Value;

/// The resource as it would be stored, or why it would be refused.
pub fn admit(kind: Kind, resource: Value) -> Result<Value, Vec<Violation>> {
    let resource = kind.admit(resource)?;
    let spec = &resource["spec"];
    // Whoever decodes the whole resource reports a spec that cannot be decoded.
    let refusal = match kind {
        Kind::WorkloadCluster => None,
        Kind::NodeGroup => NodeGroupSpec::deserialize(spec).ok().and_then(|spec| boot_refusal(&spec)),
        Kind::IdentityMapping => IdentityMappingSpec::deserialize(spec).ok().and_then(|spec| mapping_refusal(&spec)),
    };
    match refusal {
        Some(violation) => Err(vec![violation]),
        None => Ok(resource),
    }
}

/// Why no node could boot from the spec.
pub fn boot_refusal(spec: &NodeGroupSpec) -> Option<Violation> {
    check_boot(spec).err().as_ref().map(violation)
}

fn mapping_refusal(spec: &IdentityMappingSpec) -> Option<Violation> {
    Claim::check(spec).err().as_ref().map(violation)
}

/// The operator's messages begin with the field.
fn violation(report: &Report) -> Violation {
    let (field, message) = match report.message.split_once(' ') {
        Some((field, rest)) if field.starts_with("spec.") => (field.trim_end_matches(':'), rest),
        _ => ("spec", report.message.as_str()),
    };
    Violation { path: Path::of(&field.split('.').collect::<Vec<_>>()), cause: Cause::Invalid, message: message.into() }
}
