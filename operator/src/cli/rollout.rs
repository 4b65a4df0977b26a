//! `drover rollout`: steering a roll by annotations, which Git does not hold and so a self-heal does not undo.

mod history;
mod order;

use anyhow::Result;
use clap::{Args, Subcommand};
use drover_controller::kubernetes;
use drover_crds::{NodeGroup, keys};
use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::Patch;
use serde_json::{Value, json};

use self::order::Order;
use super::management;
use super::output::{Format, print, print_json};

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
    /// Let the roll that is due wait for no window, freeze, turn or promotion. Later rolls wait as usual.
    Now(Group),
    /// Let the rest of the nodes follow this roll's canary.
    Approve(Group),
    /// Go back to the old nodes, and stay there until the next edit, release or restart.
    Abort(Group),
    /// List the last rolls, with their causes and outcomes.
    History(Group),
}

#[derive(Args)]
struct Group {
    /// The NodeGroup.
    #[arg(value_parser = management::object_name)]
    name: String,
}

pub async fn run(Arguments { request, output, management }: Arguments) -> Result<()> {
    let management = management.connect().await?;
    let (api, now) = (management.groups(), Timestamp::now());
    let ordered = async |order: Order, name: &str| order.annotations(&order::settled(&management, name).await?);
    let (name, annotations, done) = match &request {
        Request::Pause(Group { name }) => (name, json!({keys::ROLLOUT_PAUSED: "true"}), "paused"),
        Request::Resume(Group { name }) => (name, resume(), "resumed"),
        Request::Restart(Group { name }) => (name, restart(now), "restart requested"),
        Request::Now(Group { name }) => (name, ordered(Order::Now, name).await?, "rolls now"),
        Request::Approve(Group { name }) => (name, ordered(Order::Approve, name).await?, "approved"),
        Request::Abort(Group { name }) => (name, ordered(Order::Abort, name).await?, "abort requested"),
        Request::History(Group { name }) => {
            return history::print(
                &kubernetes::get(&api, name).await.map_err(|error| management.explain(&error))?,
                output,
            );
        }
    };
    let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
    let group = kubernetes::patch(&api, name, &management::patch_params(), &patch).await;
    let group = group.map_err(|error| management.explain(&error))?;
    let (namespace, note) = (management.namespace(), request.blocked_by(&group));
    let is_order = matches!(request, Request::Now(_) | Request::Approve(_));
    let roll = group.status.as_ref().and_then(|status| status.due_roll.as_ref()).filter(|_| is_order);
    if output == Format::Json {
        return print_json(&json!({"namespace": namespace, "name": name, "result": done, "note": note}));
    }
    let release = roll.map(|roll| format!(" (release {})", roll.release_version)).unwrap_or_default();
    print(&format!("{namespace}/{name}: {done}{release}\n"))?;
    if let Some(note) = note {
        eprintln!("note: {note}");
    }
    Ok(())
}

/// An abort that cannot be carried out holds the roll as a pause does.
fn resume() -> Value {
    json!({keys::ROLLOUT_PAUSED: null, keys::ROLLOUT_ABORTED: null})
}

/// An annotation leaves the generation as it is. The status echoes a reconcile request, and by that `drover status`
/// knows a Ready from before the restart.
fn restart(now: Timestamp) -> Value {
    json!({keys::RESTARTED_AT: now, keys::RECONCILE_NOW: now})
}

impl Request {
    /// Why less will happen than was asked for.
    fn blocked_by(&self, group: &NodeGroup) -> Option<&'static str> {
        if matches!(self, Self::Pause(_)) {
            None
        } else if group.metadata.deletion_timestamp.is_some() {
            Some("the group is being deleted, so no node will be replaced")
        } else if group.spec.suspend {
            Some("the group is suspended; no node is replaced until spec.suspend is unset")
        } else if matches!(self, Self::Abort(_)) {
            None
        } else if group.spec.is_paused() {
            Some("the group is paused; no node is replaced until spec.rollout.paused is unset")
        } else if group.annotations().contains_key(keys::ROLLOUT_PAUSED) {
            Some("the group is paused; no node is replaced until you run `drover rollout resume`")
        } else if matches!(self, Self::Now(_)) && is_behind(group) {
            Some("that is not the newest release; to get that, set spec.releaseVersion to status.availableRelease")
        } else {
            None
        }
    }
}

/// Whether `Latest` stands for an older release than AWS recommends, since only that has been promoted.
fn is_behind(group: &NodeGroup) -> bool {
    let Some(status) = group.status.as_ref().filter(|_| group.spec.follows_releases()) else { return false };
    let due = status.due_roll.as_ref().map(|roll| &roll.release_version);
    let mut overtaken = status.releases.offered.iter().rev().skip(1).chain(&status.releases.served);
    !status.releases.offered.is_empty() && overtaken.any(|it| Some(&it.release.release_version) == due)
}

#[cfg(test)]
mod tests {
    use drover_crds::NodeGroupSpec;

    use super::*;

    fn workers() -> Group {
        Group { name: "workers".into() }
    }

    #[test]
    fn a_restart_is_unique_within_a_second_and_asks_for_a_reconcile() {
        let time = "2026-01-08T10:00:00.25Z";
        assert_eq!(
            restart(time.parse().unwrap()),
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
