//! The security groups that eksctl attaches without the group naming them.

use drover_crds::GroupType;
use drover_crds::validation::Path;
use serde_json::{Value, json};

use super::draft::Draft;
use super::field::Field;
use super::log::Log;

/// `shared` is `vpc.sharedNodeSecurityGroup`, which only self-managed nodes get.
pub fn write_out<'a>(draft: &mut Draft<'a>, type_: GroupType, shared: Option<&Field<'a>>, log: &mut Log) {
    if type_ == GroupType::Managed {
        for field in ["securityGroups.withShared", "securityGroups.withLocal"] {
            if *draft.get(field) == false {
                draft.discard(field, "eksctl gives a managed group the cluster security group regardless", log);
            }
        }
        return;
    }
    if *draft.get("securityGroups.withShared") == false {
        return;
    }
    let Some(shared) = shared else { return };
    let Some(id) = shared.text(log) else { return };
    draft.default("securityGroups.attachIDs", json!([]));
    if let Some(Value::Array(ids)) = draft.slot("securityGroups.attachIDs")
        && !ids.iter().any(|attached| attached == id)
    {
        let path = Path::of(&["spec", "securityGroups", "attachIDs"]).index(ids.len());
        ids.push(id.into());
        draft.trace(path, shared);
    }
}
