//! Whether a resource may be worked on at all.

use drover_core::precheck::{self, AsDependent, CascadingDeletion, Precheck};
use drover_core::report::{Report, State};
use drover_crds::{Reason, keys};
use serde_json::{Value, json};

use crate::support::{assert_report, assert_stalled, assert_waiting, at, merged, node_group, workload_cluster};

fn check(group: Value, cluster: Option<Value>, swept_since: Option<i64>) -> Precheck {
    let cascade = swept_since.map(|since| CascadingDeletion { of: "namespace platform".into(), since: at(since) });
    precheck::check(node_group(group).dependent(), cluster.map(workload_cluster).as_ref(), cascade.as_ref())
}

fn deleted(patch: Value) -> Value {
    merged(json!({"metadata": {"deletionTimestamp": at(10)}}), patch)
}

#[track_caller]
fn closed(precheck: Precheck) -> Report {
    let Precheck::Closed(report) = precheck else { panic!("the gate is {precheck:?}") };
    report
}

#[test]
fn a_resource_needs_a_cluster_that_allows_its_namespace() {
    assert_eq!(check(json!({}), Some(json!({})), None), Precheck::Open);
    for group in [json!({}), deleted(json!({}))] {
        assert_waiting(&closed(check(group.clone(), None, None)), Reason::ClusterNotFound, "WorkloadCluster dev");
        let narrowed = json!({"spec": {"allowedNamespaces": ["other"]}});
        assert_stalled(&closed(check(group, Some(narrowed), None)), Reason::NamespaceNotAllowed, "namespace platform");
    }
}

#[test]
fn an_unreadable_resource_keeps_what_it_has_unless_it_is_orphaned() {
    let marked = |cause: &str| json!({"metadata": {"annotations": {keys::UNREADABLE: cause}}});
    for (group, cluster, words) in [
        (marked("spec.a is bad"), json!({}), "cannot be read: spec.a is bad; stacks and grants are kept"),
        (deleted(marked("status.a is bad")), json!({}), "-n platform --subresource=status`"),
        (json!({}), marked("spec.a is bad"), "`kubectl edit workloadcluster dev"),
    ] {
        assert_stalled(&closed(check(group, Some(cluster), None)), Reason::Unreadable, words);
    }
    let orphaned = deleted(merged(marked("spec.a is bad"), json!({"spec": {"deletionPolicy": "Orphan"}})));
    assert_eq!(check(orphaned.clone(), Some(json!({})), None), Precheck::Abandon);
    assert!(!precheck::may_tidy_up(node_group(orphaned).dependent(), Some(&workload_cluster(json!({})))));
}

#[test]
fn suspending_either_one_holds_edits_and_deletion() {
    let suspended = || json!({"spec": {"suspend": true}});
    let orphaned = json!({"spec": {"suspend": true, "deletionPolicy": "Orphan"}});
    for (group, cluster, words) in [
        (suspended(), json!({}), "nothing changes until spec.suspend is unset"),
        (deleted(suspended()), json!({}), "deletion waits"),
        (deleted(orphaned), json!({}), "deletion waits"),
        (deleted(json!({})), suspended(), "deletion waits until spec.suspend of WorkloadCluster dev"),
    ] {
        assert_report(&closed(check(group, Some(cluster), None)), State::Suspended, Reason::Suspended, words);
    }
}

#[test]
fn one_confirmation_on_the_cluster_lets_all_its_resources_go_with_their_namespace() {
    let confirmed = json!({"metadata": {"annotations": {keys::CONFIRM_DELETE: "true"}}});
    assert_stalled(&closed(check(deleted(json!({})), Some(json!({})), Some(5))), Reason::DeletionHeld, "confirm");
    assert_eq!(check(deleted(json!({})), Some(confirmed), Some(5)), Precheck::Open);
}

#[test]
fn an_orphan_or_a_resource_that_never_began_goes_even_without_its_cluster() {
    assert_eq!(check(deleted(json!({"spec": {"deletionPolicy": "Orphan"}})), None, Some(0)), Precheck::Abandon);
    assert_eq!(check(deleted(json!({"metadata": {"finalizers": ["other"]}})), None, None), Precheck::Abandon);
}

#[test]
fn removing_a_namespace_destroys_nothing_unless_that_is_confirmed_or_was_already_asked_for() {
    let annotated = |value: &str| deleted(json!({"metadata": {"annotations": {keys::CONFIRM_DELETE: value}}}));
    for group in [deleted(json!({})), annotated("yes")] {
        assert_stalled(&closed(check(group, Some(json!({})), Some(10))), Reason::DeletionHeld, keys::CONFIRM_DELETE);
    }
    assert_eq!(check(annotated("true"), Some(json!({})), Some(10)), Precheck::Open);
    assert_eq!(check(deleted(json!({})), Some(json!({})), Some(11)), Precheck::Open);
}

#[test]
fn a_cluster_that_is_being_deleted_holds_the_resources_that_go_with_it() {
    let cluster = workload_cluster(json!({"metadata": {"deletionTimestamp": at(10)}}));
    let precheck = |group: Value| {
        let group = node_group(group);
        precheck::check(
            group.dependent(),
            Some(&cluster),
            CascadingDeletion::of_cluster(&cluster, group.dependent()).as_ref(),
        )
    };
    assert_eq!(
        closed(precheck(deleted(json!({})))).message,
        "WorkloadCluster dev is being removed, which would terminate this group's nodes; to do that, run `kubectl \
         annotate nodegroup workers -n platform --overwrite eks.drover.dev/confirm-delete=true`; to leave them running, \
         run `kubectl patch nodegroup workers -n platform --type merge -p '{\"spec\":{\"deletionPolicy\":\"Orphan\"}}'`; \
         to tear the whole cluster down, run `kubectl annotate workloadcluster dev --overwrite \
         eks.drover.dev/confirm-delete=true`"
    );
    assert_eq!(precheck(json!({})), Precheck::Open);
    assert_eq!(precheck(json!({"metadata": {"deletionTimestamp": at(9)}})), Precheck::Open);
}

#[test]
fn a_strangers_resource_cannot_hold_up_a_clusters_deletion() {
    for (patch, holds) in [
        (json!({"metadata": {"finalizers": []}}), true),
        (json!({"metadata": {"namespace": "since-refused"}}), true),
        (json!({"metadata": {"namespace": "strangers", "finalizers": []}}), false),
        (json!({"spec": {"cluster": "prod"}}), false),
    ] {
        assert_eq!(node_group(patch.clone()).dependent().depends_on(&workload_cluster(json!({}))), holds, "{patch}");
    }
}
