//! STS: who the caller is, and sessions of roles.

use std::time::Duration;

use serde_json::{Value, json};

use super::error::require;
use super::iam::{Caller, is_name};
use super::{Action, AwsError, Cloud, Request, Result, action, arn, iso};

pub const ACTIONS: &[Action] = &[
    action("GetCallerIdentity", &[], get_caller_identity),
    action("AssumeRole", &["RoleArn", "RoleSessionName", "DurationSeconds", "ExternalId"], assume_role),
];

fn caller(request: &Request) -> Result<&Caller> {
    request.caller.as_ref().ok_or_else(|| AwsError::invalid("the request is not signed"))
}

fn get_caller_identity(_: &mut Cloud, request: &Request) -> Result<Value> {
    let caller = caller(request)?;
    Ok(json!({"Arn": caller.arn, "Account": request.scope.account, "UserId": caller.user_id()}))
}

fn assume_role(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (input, caller) = (request.fields(), caller(request)?);
    let (role_arn, session) = (input.required("RoleArn")?, input.required("RoleSessionName")?);
    let external_id = input.text("ExternalId")?;
    let seconds = input.number("DurationSeconds")?.unwrap_or(3600);
    require!(is_name(&session, 2..=64), "roleSessionName must be 2 to 64 characters of [\\w+=,.@-]");
    require!(
        external_id.as_ref().is_none_or(|id| is_name(&id.replace([':', '/'], "-"), 2..=1224)),
        "externalId must be 2 to 1224 characters of [\\w+=,.@:/-]"
    );
    require!(seconds >= 900, "durationSeconds must be at least 900");
    cloud.iam.authorize_assuming(caller, &role_arn, external_id.as_deref())?;
    require!(seconds <= 3600, "The requested DurationSeconds exceeds the MaxSessionDuration set for this role.");

    let lifetime = Duration::from_secs(seconds.into()).min(cloud.timings.session_limit.unwrap_or(Duration::MAX));
    let credentials = cloud.iam.issue(&role_arn, &session, caller.is_operator, Some(lifetime))?;
    let role_id = cloud.iam.roles.get(&role_arn).map(|role| role.id.as_str()).unwrap_or_default();
    Ok(json!({
        "Credentials": {
            "AccessKeyId": credentials.access_key_id,
            "SecretAccessKey": credentials.secret_access_key,
            "SessionToken": credentials.session_token,
            "Expiration": credentials.expires.map(iso),
        },
        "AssumedRoleUser": {"Arn": arn::session(&role_arn, &session), "AssumedRoleId": format!("{role_id}:{session}")},
    }))
}
