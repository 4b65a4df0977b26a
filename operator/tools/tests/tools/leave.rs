use drover_core::access::entries::{AccessEntry, EntryObservation, EntrySpec, EntryType, Policies};
use drover_core::access::overview::Overview;
use drover_core::access::{AwsAuth, Data, Identity, Key, Ledger};
use drover_core::precheck::{self, AsDependent, Precheck};
use drover_crds::keys;
use drover_tools::leave::{Resource, Step, Unmapping, unmap};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{merged, node_group, workload_cluster};

const ROLE: &str = "arn:aws:iam::111122223333:role/drover";

fn group(patch: Value) -> Resource {
    let metadata = json!({"namespace": "platform", "name": "workers", "finalizers": [keys::FINALIZER]});
    let group = json!({"kind": "NodeGroup", "metadata": metadata, "spec": {"cluster": "dev"}});
    serde_json::from_value(merged(group, patch)).unwrap()
}

fn cluster(patch: Value) -> Resource {
    serde_json::from_value(merged(json!({"spec": {"allowedNamespaces": ["platform"]}}), patch)).unwrap()
}

fn deleted() -> Value {
    json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})
}

fn annotated() -> Value {
    json!({"metadata": {"annotations": {keys::ORPHAN: "true"}}})
}

fn reporting(reason: &str) -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "reason": reason, "message": "its remedy"}]}})
}

#[test]
fn a_resource_is_deleted_only_as_an_orphan_and_unsuspended_only_once_deleted() {
    let (policy, suspended) = (|| json!({"spec": {"deletionPolicy": "Orphan"}}), || json!({"spec": {"suspend": true}}));
    for (patches, step) in [
        (vec![], Step::Orphan),
        (vec![policy()], Step::Orphan),
        (vec![annotated()], Step::Orphan),
        (vec![deleted(), suspended()], Step::Orphan),
        (vec![policy(), annotated(), suspended()], Step::Delete),
        (vec![policy(), annotated(), suspended(), deleted()], Step::Unsuspend),
        (vec![policy(), annotated(), deleted()], Step::Wait),
    ] {
        let patch = patches.into_iter().fold(json!({}), merged);
        assert_eq!(group(patch.clone()).next_step(), step, "{patch}");
    }
}

#[test]
fn the_annotation_orphans_a_resource_whose_policy_is_reverted_after_its_deletion() {
    let reverted = merged(deleted(), json!({"spec": {"deletionPolicy": "Delete"}}));
    let check = |patch| precheck::check(node_group(patch).dependent(), Some(&workload_cluster(json!({}))), None);
    assert_eq!(check(reverted.clone()), Precheck::Open);
    assert_eq!(check(merged(reverted, annotated())), Precheck::Abandon);
}

#[test]
fn a_group_that_is_moving_nodes_is_orphaned_only_while_drover_can_put_them_back() {
    let rolling = group(json!({"status": {"rollout": {}}}));
    for (patch, remedy) in [
        (Some(json!({"spec": {"suspend": true}})), "unset its spec.suspend"),
        (Some(json!({"spec": {"allowedNamespaces": []}})), "add it to spec.allowedNamespaces"),
        (Some(reporting("ClusterUnreachable")), "its remedy"),
        (None, "create it again"),
    ] {
        let cluster = patch.map(cluster);
        for (group, is_draining) in [(&rolling, false), (&group(deleted()), false), (&group(json!({})), true)] {
            let cause = group.blocked_by(cluster.as_ref(), is_draining).unwrap();
            assert!(cause.starts_with("NodeGroup platform/workers ") && cause.ends_with(remedy), "{cause}");
        }
        assert_eq!(group(json!({})).blocked_by(cluster.as_ref(), false), None);
    }
    for reason in ["Connected", "ClusterInUse", "ClusterGone"] {
        assert_eq!(rolling.blocked_by(Some(&cluster(reporting(reason))), true), None);
    }
}

#[test]
fn a_resource_that_drover_never_acted_on_in_a_refused_namespace_is_a_strangers() {
    let (refusing, untouched) =
        (cluster(json!({"spec": {"allowedNamespaces": []}})), json!({"metadata": {"finalizers": []}}));
    assert!(group(untouched.clone()).is_stranger_to(Some(&refusing)));
    assert!(!group(untouched).is_stranger_to(Some(&cluster(json!({})))));
    assert!(!group(json!({})).is_stranger_to(Some(&refusing)));
}

#[test]
fn a_resource_that_the_operator_cannot_decode_is_read() {
    let deep = format!("{}1{}", r#"{"a":"#.repeat(500), "}".repeat(500));
    let text = format!(r#"{{"spec": {{"cluster": "dev", "minSize": 1e99, "kubeletExtraConfig": {deep}}}}}"#);
    assert!(serde_json::from_str::<Resource>(&text).unwrap().names("dev"));
}

fn identity(username: &str, groups: &[&str]) -> Identity {
    Identity { username: username.into(), groups: groups.iter().map(ToString::to_string).collect() }
}

fn bootstrapped() -> Identity {
    identity("drover", &["drover:operators"])
}

fn line(username: &str, groups: &str) -> String {
    format!("- {{rolearn: '{ROLE}', username: {username}, groups: [{groups}]}}\n")
}

fn overview(map_roles: &str, entry: Option<(Identity, Policies)>) -> Overview {
    let observation = entry.map(|(identity, policies)| {
        let spec = EntrySpec::described(EntryType::Standard, identity, policies);
        let entry = AccessEntry { principal: ROLE.into(), spec, created: Timestamp::UNIX_EPOCH };
        (Key::of(ROLE), EntryObservation { entry: Some(entry), ..EntryObservation::default() })
    });
    Overview {
        aws_auth: AwsAuth::read(&Data::from([("mapRoles".into(), map_roles.into())])),
        reads_aws_auth: true,
        has_entries: true,
        observations: observation.into_iter().collect(),
        ledger: Ledger::default(),
        account: "111122223333".into(),
    }
}

#[test]
fn what_bootstrap_made_leaves_both_backends_and_the_rest_keeps_its_text() {
    let others = "# People\n- {rolearn: 'arn:aws:iam::111122223333:role/admin', username: admin}\n";
    let both =
        overview(&(others.to_owned() + &line("drover", "'drover:operators'")), Some((bootstrapped(), Policies::new())));
    let Unmapping { edits, unmapped, entry_deletions, kept } = unmap(&both, &bootstrapped(), None).unwrap();
    assert_eq!((edits["mapRoles"].as_str(), unmapped, kept), (others, vec![Key::of(ROLE)], vec![]));
    assert!(entry_deletions.keys().eq([&Key::of(ROLE)]));
    assert_eq!(unmap(&overview(others, None), &bootstrapped(), None).unwrap(), Unmapping::default());
}

#[test]
fn an_entry_that_bootstrap_did_not_make_or_that_the_administrator_uses_stays() {
    let (own, key) = (line("drover", "'drover:operators'"), Key::of(ROLE));
    let policy = Policies::from([("AmazonEKSClusterAdminPolicy".into(), [].into())]);
    let grant = json!({"principal": ROLE, "claimants": []}).to_string();
    let ledger = [("version", "1"), ("grants", &grant), ("lastSeen", "")].map(|(key, text)| (key.into(), text.into()));
    let granted = Overview { ledger: Ledger::read(&ledger.into()).unwrap(), ..overview(&own, None) };
    for (overview, administrator, why) in [
        (overview(&line("ci", "'drover:operators'"), None), None, "not as"),
        (overview(&line("drover", "'drover:operators', 'system:masters'"), None), None, "not as"),
        (overview(&own.replace("username", "note: x, username"), None), None, "not as"),
        (overview(&(line("admin", "'system:masters'") + &own), None), None, "not as"),
        (overview(&own, Some((bootstrapped(), policy))), None, "not as"),
        (overview(&line("admin", "'system:masters'"), Some((bootstrapped(), Policies::new()))), None, "not as"),
        (granted, None, "IdentityMapping"),
        (overview(&own, None), Some(&key), "signed in"),
    ] {
        let unmapping = unmap(&overview, &bootstrapped(), administrator).unwrap();
        assert!(unmapping.edits.is_empty() && unmapping.entry_deletions.is_empty(), "{unmapping:?}");
        assert!(matches!(&unmapping.kept[..], [(_, reason)] if reason.contains(why)), "{unmapping:?}");
    }
}
