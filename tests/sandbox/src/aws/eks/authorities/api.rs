//! The actions that read certificate authorities.

use base64::prelude::*;
use serde_json::{Value, json};

use super::{Authorities, CertificateAuthority};
use crate::aws::eks::not_found;
use crate::aws::eks::parameters::{PAGING, named_cluster};
use crate::aws::{Cloud, Request, Result, epoch};

pub const ID: &str = "certificateAuthorityId";

pub fn list(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let authorities = named_cluster(cloud, request)?.authorities.lock();
    let all = authorities.all().map(|authority| (authority.id.clone(), summary(&authorities, authority)));
    let (page, next) = cloud.page(&PAGING, request.fields(), all)?;
    Ok(json!({"certificateAuthorities": page, "nextToken": next}))
}

pub fn describe(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (id, authorities) = (request.fields().required(ID)?, named_cluster(cloud, request)?.authorities.lock());
    let authority = authorities.all().find(|authority| authority.id == id);
    let authority = authority.ok_or_else(|| not_found(format!("No certificate authority found for ID: {id}")))?;
    let mut described = summary(&authorities, authority);
    described["data"] = BASE64_STANDARD.encode(&authority.pem).into();
    described["validity"] = json!({"notBefore": epoch(authority.created), "notAfter": epoch(authority.expires)});
    described["scheduledEvents"] = authority.scheduled.map(|time| json!({"firstAutoActivation": epoch(time)})).into();
    Ok(json!({"certificateAuthority": described}))
}

fn summary(authorities: &Authorities, authority: &CertificateAuthority) -> Value {
    json!({
        "id": authority.id,
        "createdAt": epoch(authority.created),
        "createdBy": "EKS",
        "activatedAt": authority.activated.map(epoch),
        "activatedBy": authority.activated.map(|_| "EKS"),
        "signingStatus": if authority.id == authorities.signer_id() { "IN_USE" } else { "NOT_USED" },
        "distributionStatus": if authority.is_distributed { "COMPLETE" } else { "IN_PROGRESS" },
    })
}
