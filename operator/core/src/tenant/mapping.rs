//! A tenant's IdentityMappings. Whether the principal is free is for the access pass to say.

use drover_crds::{IdentityMappingSpec, Tenant};
use serde_json::json;

use super::fields::{self, MAPPING_FIELDS};
use super::{refusal, unlisted};
use crate::report::Report;

pub fn check_mapping(tenant: &Tenant, spec: &IdentityMappingSpec) -> Result<(), Report> {
    fields::check(tenant, MAPPING_FIELDS, "", &json!(spec))?;
    check_terms(tenant, spec.username.as_deref().unwrap_or_default(), &spec.groups)
}

pub fn check_terms(tenant: &Tenant, username: &str, groups: &[String]) -> Result<(), Report> {
    if !owns_username(tenant, username) {
        let namespace = &tenant.namespace;
        let problem =
            format!("must begin with the tenant's prefix; write one such as \"{namespace}:{{{{SessionName}}}}\"");
        return Err(refusal(tenant, "spec.username", &problem));
    }
    // A pattern's `*` is at its end, so no template can expand to outside it.
    let is_listed = |group: &str| {
        let fits = |pattern: &String| pattern.strip_suffix('*').map_or(pattern == group, |it| group.starts_with(it));
        tenant.groups.iter().any(fits)
    };
    let other = groups.iter().find(|group| !is_listed(group));
    other.map_or(Ok(()), |group| Err(unlisted(tenant, "spec.groups", group, "groups", &tenant.groups)))
}

pub fn owns_username(tenant: &Tenant, username: &str) -> bool {
    username.split_once(':').is_some_and(|(prefix, _)| prefix == tenant.namespace)
}
