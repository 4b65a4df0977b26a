use drover_core::report::Report;
use drover_crds::condition::AVAILABLE;
use drover_crds::{NodeGroup, Reason, keys};
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::render;
use super::summary::{State, Summary};
use super::watch::Screen;
use crate::cli::layout::Style::{Coloured, Plain};
use crate::cli::output::Format;

fn group(name: &str, report: &Report, status: &Value) -> NodeGroup {
    let mut group: NodeGroup = serde_json::from_value(json!({
        "metadata": {"namespace": "platform", "name": name, "generation": 2},
        "spec": {"cluster": "dev", "type": "Managed"},
        "status": status,
    }))
    .unwrap();
    report.write_to(&mut group.status.as_mut().unwrap().progress, 2, Timestamp::UNIX_EPOCH);
    group
}

/// With `Available`, which is true if the report is of a Ready group.
fn with_availability(mut group: NodeGroup, report: &Report) -> NodeGroup {
    let (progress, holds) = (&mut group.status.as_mut().unwrap().progress, report.reason == Reason::NodesReady);
    report.write_condition(AVAILABLE, holds, progress, 2, Timestamp::UNIX_EPOCH);
    group
}

fn revision(hash: &str, release: &str, ready: u32, nodes: &[(&str, &str)]) -> Value {
    let nodes = nodes.iter().map(|(name, state)| json!({"name": name, "zone": "eu-west-1a", "state": state}));
    json!({
        "stackName": format!("drover-v1-{hash}"), "stackStatus": "CREATE_COMPLETE",
        "version": "1.34", "releaseVersion": release,
        "size": nodes.len(), "readyNodes": ready, "nodes": nodes.collect::<Vec<_>>(),
    })
}

fn ready() -> NodeGroup {
    let revisions = [revision("bbb", "1.34.2-2", 1, &[("node-3", "Ready")])];
    let status = json!({"size": 1, "readyNodes": 1, "revisions": revisions});
    group("workers", &Report::ready(Reason::NodesReady, "1 of 1 nodes are Ready"), &status)
}

fn rolling() -> NodeGroup {
    let blocked_by = json!({"node": "node-1", "pod": "shop/web-0", "budget": "web", "since": "2026-01-08T10:00:00Z"});
    let status = json!({
        "size": 3, "readyNodes": 3, "availableRelease": "1.34.2-3",
        "rollout": {"targetSize": 2, "newNodes": 1, "oldNodes": 2, "accountedSize": 3, "blockedBy": blocked_by},
        "revisions": [
            revision("aaa", "1.34.2-1", 2, &[("node-1", "Draining"), ("node-2", "Ready")]),
            revision("bbb", "1.34.2-2", 1, &[("node-3", "Ready")]),
        ],
    });
    let group = group("workers", &Report::waiting(Reason::Draining, "waiting for pods"), &status);
    with_availability(group, &Report::ready(Reason::NodesReady, "2 of 2 nodes are usable"))
}

/// It has lost its nodes, while `Ready` tells of something else.
fn lost(name: &str, ready: &Report) -> NodeGroup {
    with_availability(group(name, ready, &json!({"size": 2})), &subnet_full())
}

fn subnet_full() -> Report {
    Report::stalled(Reason::SubnetFull, "no free address")
}

fn queued() -> Report {
    Report::waiting(Reason::RolloutQueued, "waiting for its turn")
}

fn stalled() -> NodeGroup {
    group("batch", &Report::stalled(Reason::CreateFailed, "no\ncapacity\x1b[2J"), &json!({}))
}

#[test]
fn the_list_has_a_row_for_each_group_and_the_cause_of_a_stall() {
    let mut paused = rolling();
    paused.annotations_mut().insert(keys::ROLLOUT_PAUSED.into(), "true".into());
    let groups = [Summary::of(&stalled()), Summary::of(&paused)];
    assert_eq!(
        render::list(&groups, false, Plain),
        "\
NAME     CLUSTER  TYPE     READY  AVAILABLE  VERSION  RELEASE            AGE  OFFERED  ROLLOUT     STATE        REASON
batch    dev      Managed  0/0    -          -        -                  -    -        -           Stalled      CreateFailed
workers  dev      Managed  3/3    True       1.34     1.34.2-1,1.34.2-2  -    -        1/2 paused  Reconciling  Draining

platform/batch  no capacity [2J
"
    );
    assert!(render::list(&groups, true, Plain).contains("\nplatform   workers  dev"));
}

#[test]
fn the_list_gives_the_cause_of_each_outage_once_whatever_the_group_waits_for() {
    let timed_out = Report::stalled(Reason::DrainTimedOut, "a pod stays");
    let groups = [lost("a", &queued()), lost("b", &subnet_full()), lost("c", &timed_out)];
    assert_eq!(
        render::list(&groups.each_ref().map(Summary::of), false, Plain),
        "\
NAME  CLUSTER  TYPE     READY  AVAILABLE  VERSION  RELEASE  AGE  OFFERED  ROLLOUT  STATE        REASON
a     dev      Managed  0/2    False      -        -        -    -        -        Reconciling  RolloutQueued
b     dev      Managed  0/2    False      -        -        -    -        -        Stalled      SubnetFull
c     dev      Managed  0/2    False      -        -        -    -        -        Stalled      DrainTimedOut

platform/a  not Available (SubnetFull): no free address
platform/b  not Available (SubnetFull): no free address
platform/c  not Available (SubnetFull): no free address
platform/c  a pod stays
"
    );
}

#[test]
fn the_list_gives_a_releases_age_and_what_the_next_one_waits_for() {
    let built = (Timestamp::now() - jiff::SignedDuration::from_hours(40 * 24)).strftime("1.34.2-%Y%m%d").to_string();
    let period = |release: &str| json!([{"amiFamily": "AmazonLinux2023", "version": "1.34", "releaseVersion": release, "since": Timestamp::UNIX_EPOCH}]);
    let releases =
        json!({"served": period(&built), "offered": period("1.34.2-3"), "waiting": "release 1.34.2-3 soaks"});
    let status =
        json!({"availableRelease": "1.34.2-3", "releases": releases, "revisions": [revision("a", &built, 0, &[])]});
    let list = render::list(&[Summary::of(&group("workers", &queued(), &status))], false, Plain);
    assert!(list.contains(&format!("{built}  40d  1.34.2-3")), "{list}");
    assert!(list.ends_with("\nplatform/workers  release 1.34.2-3 soaks\n"), "{list}");
}

#[test]
fn details_and_json_show_an_outage_even_after_an_edit() {
    let mut edited = lost("workers", &queued());
    edited.metadata.generation = Some(3);
    let (group, since) = (Summary::of(&edited), "1970-01-01T00:00:00Z");
    let line = format!("\nAvailable:  False (SubnetFull) since {since}: no free address\n");
    assert!(render::details(&group, Plain).contains(&line));
    let expected = json!({"status": "False", "reason": "SubnetFull", "message": "no free address", "since": since});
    assert_eq!(json!(group)["available"], expected);
}

#[test]
fn a_watch_has_a_line_when_an_outage_begins_and_ends_though_the_wait_is_the_same() {
    let mut screen = Screen::new(Format::Text, Plain, false);
    let mut show = |group: NodeGroup| screen.update(vec![Summary::of(&group)]).unwrap();
    let whole = || group("workers", &queued(), &json!({}));
    let (waiting, outage) =
        ("Reconciling  RolloutQueued  waiting for its turn", "not Available (SubnetFull): no free address");
    show(whole());
    assert_eq!(show(lost("workers", &queued())), format!("platform/workers  {waiting}  {outage}\n"));
    assert_eq!(show(whole()), format!("platform/workers  {waiting}\n"));
    assert_eq!(show(lost("workers", &subnet_full())), format!("platform/workers  Stalled  SubnetFull  {outage}\n"));
}

#[test]
fn colour_moves_no_column() {
    let groups = [Summary::of(&stalled()), Summary::of(&ready())];
    let coloured = render::list(&groups, false, Coloured);
    assert!(coloured.contains("\x1b[31mStalled\x1b[0m") && coloured.contains("\x1b[32mReady\x1b[0m"));
    let stripped = ["\x1b[31m", "\x1b[32m", "\x1b[0m"].iter().fold(coloured, |text, code| text.replace(code, ""));
    assert_eq!(stripped, render::list(&groups, false, Plain));
}

#[test]
fn details_show_the_blocker_the_revisions_and_the_nodes() {
    assert_eq!(
        render::details(&Summary::of(&rolling()), Plain),
        "\
Group:        platform/workers
Cluster:      dev
Type:         Managed
State:        Reconciling
Reason:       Draining
Message:      waiting for pods
Nodes:        3 of 3 are Ready
Available:    True
Rollout:      1 of 2 new nodes are Ready; 2 old left
Blocked by:   pod shop/web-0 (PodDisruptionBudget web) on node-1, since 2026-01-08T10:00:00Z
New release:  1.34.2-3

REVISION       STATUS           RELEASE   READY
drover-v1-aaa  CREATE_COMPLETE  1.34.2-1  2/2
drover-v1-bbb  CREATE_COMPLETE  1.34.2-2  1/1

NODE    ZONE        REVISION  STATE
node-1  eu-west-1a  aaa       Draining
node-2  eu-west-1a  aaa       Ready
node-3  eu-west-1a  bbb       Ready
"
    );
}

#[test]
fn a_full_list_of_nodes_says_that_there_may_be_more() {
    let mut group = Summary::of(&ready());
    group.revisions[0].nodes = vec![group.revisions[0].nodes[0].clone(); 100];
    assert!(render::details(&group, Plain).ends_with("\nAt most 100 nodes of bbb are listed.\n"));
}

#[test]
fn a_ready_from_before_an_edit_or_a_restart_does_not_count() {
    let mut edited = ready();
    edited.metadata.generation = Some(3);
    assert_eq!(Summary::of(&edited).state, State::Pending);

    let mut restarted = ready();
    restarted.annotations_mut().insert(keys::RECONCILE_NOW.into(), "now".into());
    assert_eq!(Summary::of(&restarted).state, State::Pending);
    restarted.status.as_mut().unwrap().progress.last_handled_reconcile_at = Some("now".into());
    assert_eq!(Summary::of(&restarted).state, State::Ready);
}

#[test]
fn a_pipe_gets_one_line_for_each_change() {
    let mut screen = Screen::new(Format::Text, Plain, false);
    let mut group = Summary::of(&rolling());
    assert_eq!(
        screen.update(vec![group.clone()]).unwrap(),
        "platform/workers  Reconciling  Draining  waiting for pods\n"
    );
    group.revisions.pop();
    assert_eq!(screen.update(vec![group]).unwrap(), "");
    assert_eq!(screen.update(Vec::new()).unwrap(), "platform/workers  Deleted  the resource is gone\n");
}

#[test]
fn a_terminal_gets_a_bar_that_goes_once_the_group_is_ready() {
    let mut screen = Screen::new(Format::Text, Plain, true);
    let bar = format!("platform/workers  {}{}  1/2 new, 2 old\n", "█".repeat(15), "░".repeat(15));
    assert!(screen.update(vec![Summary::of(&rolling())]).unwrap().contains(&bar));
    assert_eq!(
        screen.update(vec![Summary::of(&ready())]).unwrap(),
        "\r\x1b[1A\x1b[Jplatform/workers  Ready  NodesReady  1 of 1 nodes are Ready\n"
    );
}

#[test]
fn a_group_of_no_size_has_an_empty_bar() {
    let new = Summary::of(&group("new", &Report::waiting(Reason::CreatingStack, "waiting"), &json!({})));
    assert_eq!(render::bars([&new].into_iter(), Plain), format!("platform/new  {}  0/0 Ready\n", "░".repeat(30)));
}

#[test]
fn json_has_no_bar_even_on_a_terminal() {
    let line = Screen::new(Format::Json, Coloured, true).update(vec![Summary::of(&rolling())]).unwrap();
    let group: Value = serde_json::from_str(&line).unwrap();
    assert_eq!((&group["state"], &group["rollout"]["newNodes"]), (&json!("Reconciling"), &json!(1)));
    assert_eq!(group["revisions"][0]["nodes"][0], json!({"name": "node-1", "zone": "eu-west-1a", "state": "Draining"}));
}
