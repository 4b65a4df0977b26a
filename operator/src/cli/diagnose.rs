//! `drover diagnose`: the checklist in a group's status, so it needs only the management cluster.

use anyhow::Result;
use clap::Args;
use drover_crds::{Check, CheckResult, NodeGroup};
use jiff::Timestamp;
use serde::Serialize;

use super::checklist::checklist;
use super::layout::{Cell, Style, table};
use super::management;
use super::output::print_json;
use super::output::{Exit, Format, print};
use super::status::render::availability;
use super::status::summary::{Availability, State, Summary};

#[derive(Args)]
pub struct Arguments {
    /// The NodeGroup.
    #[arg(value_parser = management::object_name)]
    name: String,
    /// The output's format.
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    management: management::Flags,
}

/// It is also the JSON output, so scripts rely on its fields.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Diagnosis {
    namespace: String,
    name: String,
    state: State,
    reason: Option<String>,
    message: String,
    available: Option<Availability>,
    size: u32,
    ready_nodes: u32,
    short_since: Option<Timestamp>,
    checks: Vec<Check>,
}

pub async fn run(Arguments { name, output, management }: Arguments) -> Result<Exit> {
    let management = management.connect().await?;
    let group = drover_controller::kubernetes::get(&management.groups(), &name)
        .await
        .map_err(|error| management.explain(&error))?;
    let diagnosis = Diagnosis::of(&group);
    match output {
        Format::Json => print_json(&diagnosis)?,
        Format::Text => print(&diagnosis.render(Style::of_stdout()))?,
    }
    Ok(diagnosis.exit())
}

impl Diagnosis {
    fn of(group: &NodeGroup) -> Self {
        let Summary { namespace, name, state, reason, message, available, size, ready_nodes, .. } = Summary::of(group);
        // A suspended group is not looked into, and an edit may have fixed the cause.
        let status = group.status.clone().filter(|_| !matches!(state, State::Pending | State::Suspended));
        let status = status.unwrap_or_default();
        let (short_since, checks) = (status.short_since.map(|time| time.0), status.diagnosis);
        Self { namespace, name, state, reason, message, available, size, ready_nodes, short_since, checks }
    }

    fn exit(&self) -> Exit {
        let has_findings = self.is_unavailable() || self.state == State::Stalled || self.has_cause();
        if has_findings { Exit::Findings } else { Exit::Success }
    }

    fn is_unavailable(&self) -> bool {
        self.available.as_ref().is_some_and(Availability::is_false)
    }

    fn has_cause(&self) -> bool {
        self.checks.iter().any(|check| check.result == CheckResult::Failed)
    }

    fn render(&self, style: Style) -> String {
        let Self { namespace, name, state, size, ready_nodes, .. } = self;
        let reason = self.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        let since = self.short_since.map(|time| format!(", and some are missing since {time}")).unwrap_or_default();
        let facts = [
            ("Group:", Some(format!("{namespace}/{name}").into())),
            ("State:", Some(format!("{state:?}{reason}").into())),
            ("Nodes:", Some(format!("{ready_nodes} of {size} are Ready{since}").into())),
            ("Available:", self.available.as_ref().map(|available| availability(available, &self.message))),
            // With a cause, it would only repeat the checklist.
            ("Message:", (!self.has_cause()).then(|| Cell::from(&self.message))),
        ];
        let facts = facts.into_iter().filter_map(|(label, text)| Some(vec![label.into(), text?]));
        let checks = if !self.checks.is_empty() {
            checklist(&self.checks, style)
        } else if self.short_since.is_some() {
            "Nothing has been checked yet: nodes get a while to join first.\n".into()
        } else if self.is_unavailable() {
            "Nothing has been checked yet.\n".into()
        } else if *state == State::Ready {
            "No node is missing, so there is nothing to check.\n".into()
        } else {
            "Nothing has been checked: the group is not waiting for nodes.\n".into()
        };
        format!("{}\n{checks}", table(&facts.collect::<Vec<_>>(), style))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn diagnosis(generation: i64, state: &str, checks: &Value) -> Diagnosis {
        let conditions = [("Ready", "False"), (state, "True")].map(|(type_, status)| {
            json!({"type": type_, "status": status, "reason": "SubnetFull", "message": "the summary",
                "observedGeneration": 1, "lastTransitionTime": "2026-01-08T10:01:00Z"})
        });
        let group = json!({
            "metadata": {"name": "workers", "namespace": "platform", "generation": generation},
            "spec": {"cluster": "dev", "type": "SelfManaged"},
            "status": {"observedGeneration": 1, "conditions": conditions, "size": 2, "readyNodes": 1,
                "shortSince": "2026-01-08T10:00:00Z", "diagnosis": checks},
        });
        Diagnosis::of(&serde_json::from_value(group).unwrap())
    }

    fn checks() -> Value {
        json!([
            {"name": "Launch", "result": "Passed", "message": "fine"},
            {"name": "SubnetAddresses", "result": "Failed", "reason": "SubnetFull", "message": "none\u{1b}[2J\nfree"},
            {"name": "Bootstrap", "result": "Unknown", "message": "denied"},
        ])
    }

    #[test]
    fn the_checklist_has_a_line_for_each_check_whatever_its_message_holds() {
        let expected = "\
Group:  platform/workers
State:  Stalled (SubnetFull)
Nodes:  1 of 2 are Ready, and some are missing since 2026-01-08T10:00:00Z

ok       Launch           fine
FAILED   SubnetAddresses  SubnetFull: none [2J free
unknown  Bootstrap        denied
";
        assert_eq!(diagnosis(1, "Stalled", &checks()).render(Style::Plain), expected);
    }

    #[test]
    fn a_cause_or_a_stall_is_a_finding_and_mere_waiting_is_not() {
        assert_eq!(diagnosis(1, "Reconciling", &checks()).exit(), Exit::Findings);
        assert_eq!(diagnosis(1, "Stalled", &json!([])).exit(), Exit::Findings);
        let waiting = diagnosis(1, "Reconciling", &json!([]));
        assert_eq!(waiting.exit(), Exit::Success);
        assert!(waiting.render(Style::Plain).contains("Nothing has been checked yet"));
    }

    /// A group whose roll waits for this reason, and which has `Available` with this status.
    fn waiting_roll(generation: i64, reason: &str, available: &str) -> Diagnosis {
        let conditions = [
            ("Ready", "False", reason, "the roll waits"),
            ("Reconciling", "True", reason, "the roll waits"),
            ("Available", available, "NodesNotReady", "node-1 has stopped reporting"),
        ];
        let conditions = conditions.map(|(type_, status, reason, message)| {
            json!({"type": type_, "status": status, "reason": reason, "message": message,
                "observedGeneration": 1, "lastTransitionTime": "2026-01-08T10:01:00Z"})
        });
        let group = json!({
            "metadata": {"name": "workers", "namespace": "platform", "generation": generation},
            "spec": {"cluster": "dev", "type": "SelfManaged"},
            "status": {"observedGeneration": 1, "conditions": conditions, "size": 1},
        });
        Diagnosis::of(&serde_json::from_value(group).unwrap())
    }

    #[test]
    fn a_group_that_is_not_available_is_a_finding_whatever_its_roll_waits_for() {
        for reason in ["RolloutQueued", "RolloutPaused", "WaitingForWindow"] {
            let exits = ["False", "True", "Unknown"].map(|available| waiting_roll(1, reason, available).exit());
            assert_eq!(exits, [Exit::Findings, Exit::Success, Exit::Success], "{reason}");
        }
        assert_eq!(waiting_roll(2, "RolloutPaused", "False").exit(), Exit::Findings, "an edit ends no outage");

        let expected = "\
Group:      platform/workers
State:      Reconciling (RolloutPaused)
Nodes:      0 of 1 are Ready
Available:  False (NodesNotReady) since 2026-01-08T10:01:00Z: node-1 has stopped reporting
Message:    the roll waits

Nothing has been checked yet.
";
        assert_eq!(waiting_roll(1, "RolloutPaused", "False").render(Style::Plain), expected);
    }

    #[test]
    fn a_checklist_from_before_the_last_edit_is_not_shown() {
        let edited = diagnosis(2, "Stalled", &checks());
        assert_eq!((edited.exit(), edited.checks.len()), (Exit::Success, 0));
        assert!(edited.render(Style::Plain).contains("waiting for the operator"));
    }
}
