//! What a tenant's namespace may ask for. Each field is classed, and one that is not is refused.

mod fields;
mod group;
mod mapping;

use drover_crds::{Reason, Tenant};

pub use self::fields::{Class, GROUP_FIELDS, MAPPING_FIELDS};
pub use self::group::check_group;
pub use self::mapping::{check_mapping, check_terms, owns_username};
use crate::report::Report;

/// `problem` goes on from the field's name, and ends with the remedy.
pub fn refusal(tenant: &Tenant, field: &str, problem: &str) -> Report {
    let namespace = &tenant.namespace;
    let message = format!("{field} {problem} (namespace {namespace} is in the cluster's spec.tenants)");
    Report::stalled(Reason::TenantLimit, message)
}

fn unlisted(tenant: &Tenant, field: &str, value: &str, limit: &str, listed: &[String]) -> Report {
    refusal(tenant, field, &format!("asks for {value:?}, and the tenant's {limit} are {listed:?}; use one of those"))
}
