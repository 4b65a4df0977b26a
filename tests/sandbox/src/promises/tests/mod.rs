//! Each rule can fire, and keeps quiet when the operator is not at fault.

mod applications;
mod entries;
mod surprises;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Promise::{self, P1, P2, P3, P4, P5, P6, P7, P8, P9, P10};
use super::check;
use crate::Writer::{self, Eks, Operator};
use crate::authenticator::Mappings;
use crate::aws::Owner;
use crate::aws::eks::access::RoleUse;
use crate::kubernetes::Change;
use crate::records::{Ending, Records, StackCall, StackState};
use crate::{AwsAuthRevision, Identity, KubernetesWrite};

const ROLE: &str = "arn:aws:iam::111122223333:role/nodes";

/// Events in the order in which they are told.
struct Story {
    records: Records,
    revision: u64,
}

impl Story {
    fn new() -> Self {
        let records = Records { now: Timestamp::UNIX_EPOCH + SignedDuration::from_hours(1), ..Records::default() };
        Self { records, revision: 0 }.resource("WorkloadCluster", json!({"metadata": {"name": "dev"}}))
    }

    /// Events are a millisecond apart.
    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + std::time::Duration::from_millis(self.revision)
    }

    fn resource(mut self, kind: &str, mut object: Value) -> Self {
        self.revision += 1;
        object["kind"] = kind.into();
        for (field, value) in
            [("namespace", json!("ns")), ("name", json!("it")), ("uid", json!(kind)), ("generation", json!(1))]
        {
            object["metadata"][field] = object["metadata"].get(field).cloned().unwrap_or(value);
        }
        object["spec"]["cluster"] = "dev".into();
        let change = Change { revision: self.revision, time: self.now(), deleted: false, object };
        self.records.resources.push(Arc::new(change));
        self
    }

    fn group(self, spec: &Value) -> Self {
        self.resource("NodeGroup", json!({"spec": spec, "status": {"roleARN": ROLE}}))
    }

    fn mapping(self, spec: &Value) -> Self {
        self.resource("IdentityMapping", json!({"spec": spec}))
    }

    fn roles(self, writer: Writer, entries: &[Value]) -> Self {
        self.data(writer, &[("mapRoles", &json!(entries).to_string())])
    }

    fn data(mut self, writer: Writer, data: &[(&str, &str)]) -> Self {
        self.revision += 1;
        let data: BTreeMap<_, _> = data.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        let time = self.now();
        self.records.aws_auth.entry("dev".into()).or_default().push(AwsAuthRevision {
            revision: self.revision,
            uid: String::new(),
            writer,
            deleted: false,
            mappings: Arc::new(Mappings::parse(&data)),
            data,
            annotations: BTreeMap::new(),
            time,
            principal: None,
            role_uses: Vec::new(),
        });
        self
    }

    /// Changes the last write of aws-auth.
    fn with(mut self, change: impl FnOnce(&mut AwsAuthRevision)) -> Self {
        change(self.records.aws_auth.get_mut("dev").unwrap().last_mut().unwrap());
        self
    }

    fn call(mut self, call: StackCall) -> Self {
        let time = self.now();
        self.records.stack_calls.push(StackCall { revision: self.revision, time, owner: owner(), ..call });
        self
    }

    fn creates(self, id: &str, siblings: &[&str]) -> Self {
        let siblings = siblings.iter().map(|id| stack(id, 0)).collect();
        self.call(StackCall { stack: stack(id, 0), siblings, ..StackCall::default() })
    }

    fn write(mut self, verb: &str, resource: &str, subresource: Option<&str>, request: Value) -> Self {
        let (verb, resource, subresource) = (verb.into(), resource.into(), subresource.map(Into::into));
        let write = KubernetesWrite { verb, resource, subresource, request, code: 200, ..KubernetesWrite::default() };
        self.records.writes.push(write);
        self
    }

    #[track_caller]
    fn breaks(self, expected: &[Promise]) {
        let violations = check(&self.records);
        assert_eq!(violations.iter().map(|it| it.promise).collect::<Vec<_>>(), expected, "{violations:#?}");
    }
}

fn owner() -> Owner {
    Owner { cluster: "dev".into(), namespace: "ns".into(), name: "it".into() }
}

fn stack(id: &str, nodes: usize) -> StackState {
    StackState { id: id.into(), name: id.into(), is_revision: true, nodes }
}

fn entry(identity: &Identity) -> Value {
    json!({"rolearn": ROLE, "username": identity.username, "groups": identity.groups})
}

fn node() -> Value {
    entry(&Identity::ec2_node())
}

fn person(name: &str) -> Value {
    entry(&Identity::new(name, &["viewers"]))
}

#[test]
fn a_launch_needs_its_role_unless_someone_else_has_just_removed_it() {
    let launch = || StackCall { stack: stack("a", 0), supplied_roles: vec![ROLE.into()], ..StackCall::default() };
    let mapped = || Story::new().group(&json!({})).roles(Operator, &[node()]);
    Story::new().group(&json!({})).call(launch()).roles(Operator, &[node()]).breaks(&[P1]);
    mapped().roles(Operator, &[]).call(launch()).breaks(&[P1]);
    mapped().roles(Eks, &[]).call(launch()).breaks(&[]);
}

#[test]
fn a_role_in_use_stays_or_for_a_newcomer_comes_back() {
    let unmapped = |age| {
        let since = Timestamp::UNIX_EPOCH - SignedDuration::from_secs(age);
        let role_use = RoleUse { role_arn: ROLE.into(), since, ..RoleUse::default() };
        Story::new()
            .group(&json!({}))
            .roles(Operator, &[node()])
            .roles(Operator, &[])
            .with(|it| it.role_uses.push(role_use))
    };
    unmapped(60).roles(Operator, &[node()]).breaks(&[P1]);
    unmapped(1).breaks(&[P1]);
    unmapped(1).roles(Operator, &[node()]).breaks(&[]);
}

#[test]
fn foreign_entries_fields_keys_and_order_survive() {
    let mut noted = person("a");
    noted["note"] = "ticket 7".into();
    Story::new().roles(Eks, &[node(), node()]).roles(Operator, &[node()]).breaks(&[P2]);
    Story::new().roles(Eks, &[noted]).roles(Operator, &[person("a")]).breaks(&[P2]);
    Story::new().roles(Eks, &[node(), person("a")]).roles(Operator, &[person("a"), node()]).breaks(&[P2]);
    Story::new().data(Eks, &[("notes", "x")]).roles(Operator, &[]).breaks(&[P2]);
    Story::new().roles(Eks, &[node()]).roles(Eks, &[]).breaks(&[]);
}

#[test]
fn the_operator_may_mend_aws_auth_but_not_break_or_delete_it() {
    Story::new().data(Operator, &[("mapUsers", "- {{x}}")]).breaks(&[P2]);
    Story::new().data(Operator, &[]).with(|it| it.deleted = true).breaks(&[P2]);
    Story::new().data(Eks, &[("mapRoles", "- {{x}}")]).roles(Operator, &[node()]).breaks(&[]);
}

#[test]
fn a_ready_mapping_keeps_its_grant_until_it_changes() {
    let revoked_at = |generation: u32| {
        let ready = json!({"type": "Ready", "status": "True", "observedGeneration": 1});
        let status = json!({"observedGeneration": 1, "conditions": [ready]});
        let mapping =
            json!({"metadata": {"generation": generation}, "spec": {"arn": ROLE, "username": "a"}, "status": status});
        Story::new().resource("IdentityMapping", mapping).roles(Operator, &[person("a")]).roles(Operator, &[])
    };
    revoked_at(1).breaks(&[P2]);
    revoked_at(2).breaks(&[]);
}

#[test]
fn the_incumbent_wins_unless_it_is_adopted() {
    let replaced = |spec| Story::new().roles(Eks, &[person("a")]).mapping(&spec).roles(Operator, &[person("b")]);
    replaced(json!({"arn": ROLE, "username": "b"})).breaks(&[P3]);
    replaced(json!({"arn": ROLE, "username": "b", "adopt": true})).breaks(&[]);

    let shared = || Story::new().roles(Eks, &[node()]).group(&json!({}));
    let mut windows = Identity::ec2_node();
    windows.groups.push("eks:kube-proxy-windows".into());
    shared().roles(Operator, &[node(), node()]).roles(Operator, &[]).breaks(&[P3]);
    shared().roles(Operator, &[node(), entry(&windows)]).breaks(&[]);
    // eksctl has taken its own copy away, so the last one is the operator's.
    shared().roles(Operator, &[node(), node()]).roles(Eks, &[node()]).roles(Operator, &[]).breaks(&[]);
}

#[test]
fn the_operator_leaves_its_own_principal_alone() {
    let mapped = Story::new().mapping(&json!({"arn": ROLE})).roles(Operator, &[person("a")]);
    mapped.with(|it| it.principal = Some(ROLE.into())).breaks(&[P3]);
}

#[test]
fn one_spec_gets_one_stack() {
    let (old, new) = (json!({"instanceType": "m5.large"}), json!({"instanceType": "m6i.large"}));
    Story::new().group(&old).creates("a", &[]).creates("b", &["a"]).breaks(&[P6]);
    Story::new().group(&old).creates("a", &[]).creates("b", &[]).breaks(&[]);
    Story::new().group(&old).creates("a", &[]).group(&new).creates("b", &["a"]).breaks(&[]);
    Story::new().group(&old).creates("a", &[]).group(&new).creates("b", &["a"]).creates("c", &["b"]).breaks(&[P6]);
    // The first stack may have been meant for the old spec.
    Story::new().group(&old).group(&new).creates("a", &[]).creates("b", &["a"]).breaks(&[]);
}

#[test]
fn a_serving_stack_goes_only_with_its_group_or_after_its_successor() {
    let deletion = |siblings| StackCall { is_deletion: true, stack: stack("a", 2), siblings, ..StackCall::default() };
    let deleted = json!({"metadata": {"deletionTimestamp": "now"}});
    Story::new()
        .group(&json!({}))
        .call(deletion(vec![stack("b", 0)]))
        .resource("NodeGroup", deleted.clone())
        .breaks(&[P4]);
    Story::new().group(&json!({})).call(deletion(vec![stack("b", 2)])).breaks(&[]);
    Story::new().resource("NodeGroup", deleted).call(deletion(Vec::new())).breaks(&[]);
}

#[test]
fn pods_are_evicted_before_their_node_ends() {
    let ended = |spec: Value, pod| {
        let mut story = Story::new().group(&spec);
        story.records.endings.push(Ending { owner: Some(owner()), pods: vec![pod], ..Ending::default() });
        story
    };
    ended(json!({}), json!({})).breaks(&[P5]);
    ended(json!({}), json!({"metadata": {"ownerReferences": [{"kind": "DaemonSet"}]}})).breaks(&[]);
    ended(json!({"drain": {"onTimeout": "Force"}}), json!({})).breaks(&[]);
    let deleted = || Story::new().write("delete", "pods", None, Value::Null);
    deleted().breaks(&[P5]);
    deleted().write("create", "pods", Some("eviction"), Value::Null).breaks(&[]);
}

#[test]
fn specs_are_not_written() {
    let patched = |patch| Story::new().write("patch", "nodegroups", None, patch);
    patched(json!({"spec": {"version": "1.34"}})).breaks(&[P7]);
    patched(json!([{"op": "add", "path": "/spec/version"}])).breaks(&[P7]);
    patched(json!([{"op": "add", "path": "/metadata/finalizers"}])).breaks(&[]);
    let managed_fields = json!([{"manager": "drover", "fieldsV1": {"f:spec": {}}}]);
    Story::new().resource("NodeGroup", json!({"metadata": {"managedFields": managed_fields}})).breaks(&[P7]);
}

#[test]
fn status_follows_kstatus() {
    let status = |observed: i32, conditions: &[(&str, &str, &str)]| {
        let condition = |(kind, status, message): &(&str, &str, &str)| {
            let mut condition = json!({"type": kind, "status": status, "message": message});
            condition["observedGeneration"] = 1.into();
            condition
        };
        let conditions: Value = conditions.iter().map(condition).collect();
        Story::new()
            .resource("NodeGroup", json!({"status": {"observedGeneration": observed, "conditions": conditions}}))
    };
    let (ready, unready) = (("Ready", "True", ""), ("Ready", "False", "why"));
    let (stalled, reconciling) = (("Stalled", "True", "why"), ("Reconciling", "True", "why"));
    status(1, &[ready]).breaks(&[]);
    status(1, &[unready, stalled]).breaks(&[]);
    status(1, &[reconciling]).breaks(&[P8]);
    status(1, &[unready, stalled, reconciling]).breaks(&[P8]);
    status(1, &[ready, ("Reconciling", "False", "")]).breaks(&[P8]);
    status(1, &[ready, stalled]).breaks(&[P8]);
    status(-1, &[unready, stalled]).breaks(&[P8]);
    status(-1, &[ready]).breaks(&[P8]);
    status(2, &[unready]).breaks(&[P8]);
    status(1, &[("Ready", "False", "")]).breaks(&[P8]);
}
