//! `now`, `approve` and `abort`. Each names the roll that it is for, so that it never carries over to the next.

use std::time::Duration;

use anyhow::{Result, bail};
use drover_controller::kubernetes;
use drover_crds::{NodeGroup, keys};
use serde_json::{Value, json};

use crate::cli::management::Management;
use crate::cli::status::summary::{State, Summary};

const POLL: Duration = Duration::from_millis(500);
/// A minute.
const MOST_POLLS: u32 = 120;

#[derive(Clone, Copy)]
pub enum Order {
    Now,
    Approve,
    Abort,
}

/// The group, once the operator has worked out whether its last edit needs a roll.
pub async fn settled(management: &Management, name: &str) -> Result<NodeGroup> {
    let mut polls = 0;
    loop {
        let group = kubernetes::get(&management.groups(), name).await.map_err(|error| management.explain(&error))?;
        let has_answer = group.status.as_ref().is_some_and(|it| it.due_roll.is_some() || it.verdict.is_some());
        let state = Summary::of(&group).state;
        if polls == MOST_POLLS || !(state == State::Pending || (state == State::Reconciling && !has_answer)) {
            return Ok(group);
        }
        polls += 1;
        tokio::time::sleep(POLL).await;
    }
}

impl Order {
    pub fn annotations(self, group: &NodeGroup) -> Result<Value> {
        let (summary, status) = (Summary::of(group), group.status.clone().unwrap_or_default());
        let (id, state) = (summary.id(), summary.message.replace(char::is_control, " "));
        let Some(roll) = status.due_roll.filter(|_| summary.state != State::Pending) else {
            bail!("{id} has no roll that is due or under way: {state}");
        };
        let key = match (self, status.rollout) {
            (Self::Now, _) => keys::ROLLOUT_NOW,
            (Self::Approve, Some(rollout)) if rollout.canary.is_some() => keys::ROLLOUT_APPROVED,
            (Self::Approve, _) => bail!("{id} has no canary to approve: {state}"),
            (Self::Abort, Some(_)) => keys::ROLLOUT_ABORTED,
            (Self::Abort, None) => {
                bail!(
                    "the roll of {id} has not begun; revert the edit, block the release, or run `drover rollout pause`"
                )
            }
        };
        Ok(json!({key: roll.id}))
    }
}

#[cfg(test)]
mod tests {
    use drover_core::report::Report;
    use drover_crds::Reason;
    use jiff::Timestamp;

    use super::*;

    fn outcome(order: Order, status: &Value, generation: i64) -> String {
        let metadata = json!({"namespace": "platform", "name": "workers", "generation": generation});
        let group = json!({"metadata": metadata, "spec": {"cluster": "dev", "type": "Managed"}, "status": status});
        let mut group: NodeGroup = serde_json::from_value(group).unwrap();
        let report = Report::waiting(Reason::Frozen, "it waits");
        report.write_to(&mut group.status.as_mut().unwrap().progress, 1, Timestamp::UNIX_EPOCH);
        order.annotations(&group).map_or_else(|error| error.to_string(), |annotations| annotations.to_string())
    }

    #[test]
    fn an_order_names_its_roll_and_is_refused_where_there_is_none_that_it_fits() {
        let due = json!({"id": "stack/3", "releaseVersion": "1.34.2-20260108", "since": Timestamp::UNIX_EPOCH});
        let mut rollout = json!({"targetSize": 2, "newNodes": 0, "oldNodes": 2, "accountedSize": 2});
        let (waiting, rolling) = (json!({"dueRoll": due}), json!({"dueRoll": due, "rollout": rollout}));
        rollout["canary"] = json!({"stackName": "stack"});
        let soaking = json!({"dueRoll": due, "rollout": rollout});
        for (order, status, generation, expected) in [
            (Order::Now, &waiting, 1, r#"rollout-now":"stack/3""#),
            (Order::Now, &waiting, 2, "waiting for the operator to see the latest change"),
            (Order::Now, &json!({}), 1, "has no roll that is due or under way: it waits"),
            (Order::Approve, &rolling, 1, "has no canary"),
            (Order::Approve, &soaking, 1, r#"rollout-approved":"stack/3""#),
            (Order::Abort, &waiting, 1, "has not begun"),
            (Order::Abort, &rolling, 1, r#"rollout-aborted":"stack/3""#),
        ] {
            let outcome = outcome(order, status, generation);
            assert!(outcome.contains(expected), "{outcome}");
        }
    }
}
