//! Lifecycle hooks.

use std::time::Duration;

use serde_json::{Value, json};

use super::{NAME, named};
use crate::aws::error::require;
use crate::aws::{Cloud, Request, Result};

pub const HOOK: &str = "LifecycleHookName";
const TERMINATING: &str = "autoscaling:EC2_INSTANCE_TERMINATING";

/// One for terminations. None is simulated for launches.
#[derive(Clone, Debug)]
pub struct Hook {
    pub timeout: Duration,
    pub default_result: String,
}

impl Hook {
    pub fn of_eks() -> (String, Self) {
        ("Terminate-LC-Hook".into(), Self { timeout: Duration::from_mins(30), default_result: "CONTINUE".into() })
    }
}

pub(super) fn put(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let input = request.fields();
    require!(input.required("LifecycleTransition")? == TERMINATING, "only hooks for terminations are simulated");
    let seconds = input.number("HeartbeatTimeout")?.unwrap_or(3600);
    require!((30..=7200).contains(&seconds), "HeartbeatTimeout must be between 30 and 7200 seconds");
    let default_result = input.choice("DefaultResult", &["CONTINUE", "ABANDON"])?.unwrap_or("ABANDON".into());
    let hook = Hook { timeout: Duration::from_secs(seconds.into()), default_result };
    named(cloud, request)?.hooks.insert(input.required(HOOK)?, hook);
    Ok(json!({}))
}

pub(super) fn describe(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let group = named(cloud, request)?;
    let hooks = group.hooks.iter().map(|(name, hook)| {
        json!({
            HOOK: name,
            NAME: group.name,
            "LifecycleTransition": TERMINATING,
            "HeartbeatTimeout": hook.timeout.as_secs(),
            "DefaultResult": hook.default_result,
        })
    });
    Ok(json!({"LifecycleHooks": hooks.collect::<Value>()}))
}
