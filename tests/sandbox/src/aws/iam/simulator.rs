//! IAM's policy simulator, for one action on one resource.

use serde_json::{Value, json};

use super::{Access, no_such_entity};
use crate::aws::error::require;
use crate::aws::{AwsError, Cloud, Request, Result};

pub fn simulate(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let input = request.fields();
    let principal = input.required("PolicySourceArn")?;
    if !cloud.iam.roles.contains_key(&principal) && !cloud.iam.users.contains_key(&principal) {
        return Err(no_such_entity(format!("The entity {principal} cannot be found.")));
    }
    let (actions, resources) = (input.texts("ActionNames")?, input.texts("ResourceArns")?);
    let ([action], [resource]) = (&actions[..], &resources[..]) else {
        return Err(AwsError::new(400, "InvalidInput", "only one action on one resource is simulated"));
    };
    require!(!action.contains('*'), "an action may have no wildcard");
    let mut access = Access::new(action, resource).without_context();
    for entry in input.objects("ContextEntries", &["ContextKeyName", "ContextKeyType", "ContextKeyValues"])? {
        entry.choice("ContextKeyType", &["string", "boolean"])?;
        let key = entry.required("ContextKeyName")?;
        access = entry.texts("ContextKeyValues")?.iter().fold(access, |access, value| access.with(&key, value));
    }
    let decision = match cloud.iam.verdicts(&principal, &access).into_iter().min() {
        Some(true) => "allowed",
        Some(false) => "explicitDeny",
        None => "implicitDeny",
    };
    let result = json!({"EvalActionName": action, "EvalResourceName": resource, "EvalDecision": decision});
    Ok(json!({"EvaluationResults": [result], "IsTruncated": false}))
}
