//! `drover rollout`: steering a roll by annotations, which Git does not hold and so a self-heal does not undo.

use anyhow::Result;
use clap::{Args, Subcommand};
use drover_crds::{NodeGroup, keys};
use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::Patch;
use serde_json::{Value, json};

use super::management;
use super::output::{Format, print};

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    request: Request,
    /// The output's format.
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    management: management::Flags,
}

#[derive(Subcommand)]
enum Request {
    /// Finish the nodes that are being replaced, and start on no other.
    Pause(Group),
    /// Go on replacing nodes.
    Resume(Group),
    /// Replace every node, with the spec as it is.
    Restart(Group),
}

#[derive(Args)]
struct Group {
    /// The NodeGroup.
    #[arg(value_parser = management::object_name)]
    name: String,
}

pub async fn run(Arguments { request, output, management }: Arguments) -> Result<()> {
    let management = management.connect().await?;
    let (Group { name }, done) = match &request {
        Request::Pause(group) => (group, "paused"),
        Request::Resume(group) => (group, "resumed"),
        Request::Restart(group) => (group, "restart requested"),
    };
    let params = management::patch_params();
    let patch = Patch::Merge(json!({"metadata": {"annotations": request.annotations(Timestamp::now())}}));
    let group = drover_controller::kubernetes::patch(&management.groups(), name, &params, &patch).await;
    let group = group.map_err(|error| management.explain(&error))?;
    let (namespace, blocked_by) = (management.namespace(), request.blocked_by(&group));
    if output == Format::Json {
        return print(&format!(
            "{:#}\n",
            json!({"namespace": namespace, "name": name, "result": done, "note": blocked_by})
        ));
    }
    print(&format!("{namespace}/{name}: {done}\n"))?;
    if let Some(blocked_by) = blocked_by {
        eprintln!("note: {blocked_by}");
    }
    Ok(())
}

impl Request {
    fn annotations(&self, now: Timestamp) -> Value {
        match self {
            Self::Pause(_) => json!({keys::ROLLOUT_PAUSED: "true"}),
            Self::Resume(_) => json!({keys::ROLLOUT_PAUSED: null}),
            // An annotation leaves the generation as it is. The status echoes a reconcile request, and by that
            // `drover status` knows a Ready from before the restart.
            Self::Restart(_) => json!({keys::RESTARTED_AT: now, keys::RECONCILE_NOW: now}),
        }
    }

    /// Why no node will be replaced, though that was asked for.
    fn blocked_by(&self, group: &NodeGroup) -> Option<&'static str> {
        if matches!(self, Self::Pause(_)) {
            None
        } else if group.metadata.deletion_timestamp.is_some() {
            Some("the group is being deleted, so no node will be replaced")
        } else if group.spec.suspend {
            Some("the group is suspended; no node is replaced until spec.suspend is unset")
        } else if group.annotations().contains_key(keys::ROLLOUT_PAUSED) {
            Some("the group is paused; no node is replaced until you run `drover rollout resume`")
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use drover_crds::NodeGroupSpec;

    use super::*;

    fn workers() -> Group {
        Group { name: "workers".into() }
    }

    #[test]
    fn resuming_removes_what_pausing_sets() {
        let now = Timestamp::UNIX_EPOCH;
        assert_eq!(Request::Pause(workers()).annotations(now), json!({"eks.drover.dev/rollout-paused": "true"}));
        assert_eq!(Request::Resume(workers()).annotations(now), json!({"eks.drover.dev/rollout-paused": null}));
    }

    #[test]
    fn a_restart_is_unique_within_a_second_and_asks_for_a_reconcile() {
        let time = "2026-01-08T10:00:00.25Z";
        assert_eq!(
            Request::Restart(workers()).annotations(time.parse().unwrap()),
            json!({"eks.drover.dev/restarted-at": time, "eks.drover.dev/reconcile-requested-at": time})
        );
    }

    #[test]
    fn restarting_a_paused_group_says_that_it_will_wait() {
        let mut group = NodeGroup::new("workers", NodeGroupSpec::default());
        assert_eq!(Request::Restart(workers()).blocked_by(&group), None);
        group.annotations_mut().insert(keys::ROLLOUT_PAUSED.into(), "true".into());
        assert!(Request::Restart(workers()).blocked_by(&group).unwrap().contains("drover rollout resume"));
        assert_eq!(Request::Pause(workers()).blocked_by(&group), None);
    }
}
