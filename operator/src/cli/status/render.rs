//! Groups as text.

use drover_crds::{BlockedBy, NodeState, NodeStatus, RevisionStatus};

use super::summary::{Availability, State, Summary};
use crate::cli::layout::{Cell, Colour, Style, table};

const BAR_WIDTH: u64 = 30;
/// More could outgrow the screen, and what has scrolled off cannot be redrawn.
const MAX_BARS: usize = 10;

/// A row for each group, and then what is wrong with those that are stalled or not Available, and what a release waits for.
pub fn list(groups: &[Summary], with_namespaces: bool, style: Style) -> String {
    if groups.is_empty() {
        return String::new();
    }
    let mut rows =
        vec![header("NAMESPACE NAME CLUSTER TYPE READY AVAILABLE VERSION RELEASE AGE OFFERED ROLLOUT STATE REASON")];
    rows.extend(groups.iter().map(|group| {
        let listed = |field: fn(&RevisionStatus) -> &str| {
            let mut values: Vec<_> = group.revisions.iter().map(field).collect();
            values.dedup();
            or_dash(&values.join(","))
        };
        let progress = group.rollout.as_ref().map(|rollout| format!("{}/{}", rollout.new_nodes, rollout.target_size));
        let rollout: Vec<_> = progress.into_iter().chain(group.paused.then(|| "paused".into())).collect();
        vec![
            (&group.namespace).into(),
            (&group.name).into(),
            (&group.cluster).into(),
            format!("{:?}", group.type_).into(),
            format!("{}/{}", group.ready_nodes, group.size).into(),
            group.available.as_ref().map_or_else(|| "-".into(), |it| Cell::coloured(&it.status, colour_of_status(it))),
            listed(|revision| &revision.version),
            listed(|revision| &revision.release_version),
            or_dash(&group.release_age_days.map(|days| format!("{days}d")).unwrap_or_default()),
            or_dash(group.available_release.as_deref().filter(|_| group.outdated_since.is_some()).unwrap_or_default()),
            or_dash(&rollout.join(" ")),
            state(group.state),
            or_dash(group.reason.as_deref().unwrap_or_default()),
        ]
    }));
    if !with_namespaces {
        for row in &mut rows {
            row.remove(0);
        }
    }
    paragraphs([rows, groups.iter().flat_map(problems).collect()], style)
}

/// A row for an outage, and one for a stall that has another cause.
fn problems(group: &Summary) -> Vec<Vec<Cell>> {
    let row = |text: &str| vec![Cell::coloured(group.id(), Colour::Red), text.into()];
    let mut rows = Vec::from_iter(group.outage().map(|outage| row(&not_available(outage))));
    if group.state == State::Stalled && !repeats_outage(group) {
        rows.push(row(&group.message));
    }
    rows.extend(group.release_waits.iter().map(|why| vec![Cell::coloured(group.id(), Colour::Yellow), why.into()]));
    rows
}

/// One group, with its revisions and their nodes.
pub fn details(group: &Summary, style: Style) -> String {
    let is_run = |release: &&String| group.revisions.iter().any(|revision| revision.release_version == **release);
    let rollout = group.rollout.as_ref().map(|rollout| {
        format!("{} of {} new nodes are Ready; {} old left", rollout.new_nodes, rollout.target_size, rollout.old_nodes)
    });
    let facts = [
        ("Group:", Some(group.id().into())),
        ("Cluster:", Some((&group.cluster).into())),
        ("Type:", Some(format!("{:?}", group.type_).into())),
        ("State:", Some(state(group.state))),
        ("Reason:", group.reason.as_ref().map(Cell::from)),
        ("Message:", Some((&group.message).into())),
        ("Nodes:", Some(format!("{} of {} are Ready", group.ready_nodes, group.size).into())),
        ("Available:", group.available.as_ref().map(|available| availability(available, &group.message))),
        ("Rollout:", rollout.map(Cell::from)),
        ("Paused:", group.paused.then(|| "by `drover rollout pause` or spec.rollout.paused".into())),
        ("Blocked by:", group.rollout.as_ref().and_then(|rollout| rollout.blocked_by.as_ref()).map(blocker)),
        ("New release:", group.available_release.as_ref().filter(|release| !is_run(release)).map(Cell::from)),
        ("Promotion:", group.release_waits.as_ref().map(Cell::from)),
    ];
    let findings = group.findings.iter().map(|it| ("Finding:", Some(format!("{}: {}", it.code, it.message).into())));
    let facts = facts.into_iter().chain(findings).filter_map(|(label, value)| Some(vec![label.into(), value?]));

    let revisions = group.revisions.iter().map(|revision| {
        vec![
            (&revision.stack_name).into(),
            (&revision.stack_status).into(),
            (&revision.release_version).into(),
            format!("{}/{}", revision.ready_nodes, revision.size).into(),
        ]
    });
    let nodes = group.revisions.iter().flat_map(|revision| {
        let row = |node: &NodeStatus| {
            vec![(&node.name).into(), (&node.zone).into(), hash_of(revision).into(), node_state(node.state)]
        };
        revision.nodes.iter().map(row)
    });
    let cut_short = group.revisions.iter().filter(|revision| revision.nodes.len() >= RevisionStatus::MAX_NODES);
    let caveats = cut_short.map(|revision| {
        vec![format!("At most {} nodes of {} are listed.", RevisionStatus::MAX_NODES, hash_of(revision)).into()]
    });
    paragraphs(
        [
            facts.collect(),
            headed("REVISION STATUS RELEASE READY", revisions.collect()),
            headed("NODE ZONE REVISION STATE", nodes.collect()),
            caveats.collect(),
        ],
        style,
    )
}

/// A watch's line for a group as it now is.
pub fn change(group: &Summary, style: Style) -> String {
    let mut row = vec![group.id().into(), state(group.state)];
    row.extend(group.reason.as_ref().map(Cell::from));
    if !repeats_outage(group) {
        row.push((&group.message).into());
    }
    row.extend(group.outage().map(|outage| Cell::coloured(not_available(outage), Colour::Red)));
    table(&[row], style)
}

/// A bar for each group that is on its way: of its new nodes during a roll, and otherwise of its Ready ones.
pub fn bars<'a>(groups: impl Iterator<Item = &'a Summary>, style: Style) -> String {
    let on_its_way = |group: &&Summary| group.rollout.is_some() || group.state == State::Reconciling;
    let rows = groups.filter(on_its_way).take(MAX_BARS).map(|group| {
        let (done, total, what) = match &group.rollout {
            Some(rollout) => (rollout.new_nodes, rollout.target_size, format!("new, {} old", rollout.old_nodes)),
            None => (group.ready_nodes, group.size, "Ready".into()),
        };
        let filled = (u64::from(done) * BAR_WIDTH).checked_div(total.into()).unwrap_or(0);
        let bar: String = (0..BAR_WIDTH).map(|place| if place < filled { '█' } else { '░' }).collect();
        vec![group.id().into(), Cell::coloured(bar, colour_of(group.state)), format!("{done}/{total} {what}").into()]
    });
    table(&rows.collect::<Vec<_>>(), style)
}

/// The condition `Available`, with its message unless that is `shown` already.
pub fn availability(available: &Availability, shown: &str) -> Cell {
    let Availability { status, reason, message, since } = available;
    let text = match status.as_str() {
        "True" => status.clone(),
        _ if message == shown => format!("{status} ({reason}) since {since}"),
        _ => format!("{status} ({reason}) since {since}: {message}"),
    };
    Cell::coloured(text, colour_of_status(available))
}

fn not_available(outage: &Availability) -> String {
    format!("not Available ({}): {}", outage.reason, outage.message)
}

fn repeats_outage(group: &Summary) -> bool {
    group.outage().is_some_and(|outage| outage.message == group.message)
}

fn colour_of_status(available: &Availability) -> Colour {
    match available.status.as_str() {
        "True" => Colour::Green,
        "False" => Colour::Red,
        _ => Colour::Yellow,
    }
}

fn blocker(BlockedBy { node, pod, budget, since }: &BlockedBy) -> Cell {
    let budget = budget.as_ref().map(|budget| format!(" (PodDisruptionBudget {budget})")).unwrap_or_default();
    format!("pod {pod}{budget} on {node}, since {}", since.0).into()
}

/// The only part of a stack's name that differs between a group's revisions.
fn hash_of(revision: &RevisionStatus) -> &str {
    revision.stack_name.rsplit('-').next().unwrap_or_default()
}

fn state(state: State) -> Cell {
    Cell::coloured(format!("{state:?}"), colour_of(state))
}

fn colour_of(state: State) -> Colour {
    match state {
        State::Ready => Colour::Green,
        State::Stalled => Colour::Red,
        _ => Colour::Yellow,
    }
}

fn node_state(state: NodeState) -> Cell {
    let colour = match state {
        NodeState::Ready => Colour::Green,
        NodeState::NotReady => Colour::Red,
        NodeState::Starting | NodeState::Draining | NodeState::Leaving => Colour::Yellow,
    };
    Cell::coloured(format!("{state:?}"), colour)
}

fn or_dash(text: &str) -> Cell {
    if text.is_empty() { "-" } else { text }.into()
}

fn header(titles: &str) -> Vec<Cell> {
    titles.split(' ').map(Cell::from).collect()
}

fn headed(titles: &str, mut rows: Vec<Vec<Cell>>) -> Vec<Vec<Cell>> {
    if !rows.is_empty() {
        rows.insert(0, header(titles));
    }
    rows
}

fn paragraphs<const N: usize>(tables: [Vec<Vec<Cell>>; N], style: Style) -> String {
    let texts = tables.into_iter().filter(|rows| !rows.is_empty()).map(|rows| table(&rows, style));
    texts.collect::<Vec<_>>().join("\n")
}
