use std::sync::Arc;

use serde_json::{Value, json};

use super::request::Path;

/// Refuses the eviction, or returns the PodDisruptionBudget that it draws on, if any, with the patch that says so.
pub fn admit<'a>(
    pod: &Value,
    eviction: &Value,
    budgets: impl Iterator<Item = (&'a Path, &'a Arc<Value>)>,
) -> Result<Option<(Path, Value)>, (u16, String)> {
    let is_running = pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null();
    let covers = |budget: &Value| {
        let mut labels = budget["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
        is_running && labels.all(|(key, value)| pod["metadata"]["labels"][key] == *value)
    };
    let drawn = match budgets.filter(|(_, budget)| covers(budget)).collect::<Vec<_>>()[..] {
        [] => None,
        [(path, budget)] => {
            let number = |field: &str| budget["status"][field].as_i64().unwrap_or_default();
            let is_healthy = number("desiredHealthy") > 0 && number("currentHealthy") >= number("desiredHealthy");
            match number("disruptionsAllowed") {
                _ if is_healthy && !is_ready(pod) => None,
                0 => return Err((429, "Cannot evict pod as it would violate the pod's disruption budget.".into())),
                allowed => Some((path.clone(), json!({"status": {"disruptionsAllowed": allowed - 1}}))),
            }
        }
        _ => return Err((500, "This pod has more than one PodDisruptionBudget".into())),
    };
    let uid = &eviction["deleteOptions"]["preconditions"]["uid"];
    if !uid.is_null() && *uid != pod["metadata"]["uid"] {
        return Err((409, "Precondition failed: UID in precondition".into()));
    }
    Ok(drawn)
}

fn is_ready(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}
