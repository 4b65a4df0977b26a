//! Lifecycle hooks, and the actions on them.

use std::time::Duration;

use serde_json::{Value, json};

use super::{NAME, named};
use crate::aws::ec2::Instance;
use crate::aws::error::require;
use crate::aws::{AwsError, Cloud, Request, Result};

pub const HOOK: &str = "LifecycleHookName";
/// The hook that EKS puts on a managed group.
pub const EKS_HOOK: &str = "Terminate-LC-Hook";
pub const TERMINATING: &str = "autoscaling:EC2_INSTANCE_TERMINATING";
const RESULTS: [&str; 2] = ["CONTINUE", "ABANDON"];

/// One for terminations. None is simulated for launches.
#[derive(Clone, Debug)]
pub struct Hook {
    pub timeout: Duration,
    /// Whether its default result is `ABANDON`.
    pub abandons: bool,
    /// Whether the operator made it.
    pub is_operators: bool,
}

impl Hook {
    pub fn of_eks() -> (String, Self) {
        (EKS_HOOK.into(), Self { timeout: Duration::from_mins(30), abandons: false, is_operators: false })
    }
}

/// An update keeps what it leaves out, and does not reach the instances that wait already.
pub(super) fn put(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (input, name) = (request.fields(), hook_name(request)?);
    let hooks = &mut named(cloud, request)?.hooks;
    let transition = input.text("LifecycleTransition")?;
    require!(transition.is_some() || hooks.contains_key(&name), "LifecycleTransition is required for a new hook");
    require!(transition.is_none_or(|it| it == TERMINATING), "only the LifecycleTransition {TERMINATING} is simulated");
    let seconds = input.number("HeartbeatTimeout")?;
    require!(
        seconds.is_none_or(|it| (30..=7200).contains(&it)),
        "HeartbeatTimeout must be between 30 and 7200 seconds"
    );
    let result = input.choice("DefaultResult", &RESULTS)?;

    let new = Hook { timeout: Duration::from_hours(1), abandons: true, is_operators: request.cause.by_operator };
    let hook = hooks.entry(name).or_insert(new);
    hook.timeout = seconds.map_or(hook.timeout, |seconds| Duration::from_secs(seconds.into()));
    hook.abandons = result.map_or(hook.abandons, |result| result == "ABANDON");
    Ok(json!({}))
}

pub(super) fn describe(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (names, group) = (request.fields().texts("LifecycleHookNames")?, named(cloud, request)?);
    let hooks = group.hooks.iter().filter(|(name, _)| names.is_empty() || names.contains(name));
    let hooks = hooks.map(|(name, hook)| {
        json!({
            HOOK: name,
            NAME: group.name,
            "LifecycleTransition": TERMINATING,
            "HeartbeatTimeout": hook.timeout.as_secs(),
            "GlobalTimeout": (hook.timeout * 100).min(Duration::from_hours(48)).as_secs(),
            "DefaultResult": RESULTS[usize::from(hook.abandons)],
        })
    });
    Ok(json!({"LifecycleHooks": hooks.collect::<Value>()}))
}

pub(super) fn delete(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (name, group) = (hook_name(request)?, named(cloud, request)?);
    require!(group.hooks.remove(&name).is_some(), "No Lifecycle Hook found with name '{name}' for '{}'", group.name);
    for id in group.instance_ids.clone() {
        cloud.instances.entry(id).and_modify(|instance| instance.complete_action(&name, false, request.cause));
    }
    Ok(json!({}))
}

pub(super) fn complete(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let result = request.fields().choice("LifecycleActionResult", &RESULTS)?;
    require!(result.is_some(), "required key [LifecycleActionResult] not found");
    let (hook, abandons) = (hook_name(request)?, result.as_deref() == Some("ABANDON"));
    waiting_instance(cloud, request, &hook)?.complete_action(&hook, abandons, request.cause);
    Ok(json!({}))
}

pub(super) fn record_heartbeat(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let hook = hook_name(request)?;
    if let Some(action) = waiting_instance(cloud, request, &hook)?.actions.get_mut(&hook) {
        action.record_heartbeat();
    }
    Ok(json!({}))
}

fn hook_name(request: &Request) -> Result<String> {
    let name = request.fields().required(HOOK)?;
    let is_name =
        (1..=255).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_/".contains(c));
    require!(is_name, "{HOOK} must be 1 to 255 letters, digits and -_/");
    Ok(name)
}

fn waiting_instance<'a>(cloud: &'a mut Cloud, request: &Request, hook: &str) -> Result<&'a mut Instance> {
    let id = request.fields().required("InstanceId")?;
    require!((1..=19).contains(&id.len()), "InstanceId must have 1 to 19 characters");
    let is_member = named(cloud, request)?.instance_ids.contains(&id);
    let instance = cloud.instances.get_mut(&id).filter(|instance| is_member && instance.actions.contains_key(hook));
    instance.ok_or_else(|| AwsError::invalid(format!("No active Lifecycle Action found with instance ID {id}")))
}
