//! Nothing is destroyed or opened unasked, and no revocation fails in silence.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Eks, Operator, P2, P10, ROLE, Story, entry, owner, person};
use crate::AuthMode::{Api, ApiAndConfigMap};
use crate::aws::eks::access::CLUSTER_ADMIN;
use crate::records::{Loss, Opening, Removal};
use crate::{AccessEntry, Identity, Writer};

const OTHER: &str = "arn:aws:iam::111122223333:role/other";
const ANYWHERE: &str = "0.0.0.0/0";

impl Story {
    fn cluster(self, mut object: Value) -> Self {
        object["metadata"]["name"] = "dev".into();
        self.resource("WorkloadCluster", object)
    }

    /// Of a stack that someone else made.
    fn removes(mut self, loss: Loss, nodes: usize) -> Self {
        let (stack, owner, revision) = ("theirs".into(), Some(owner()), self.revision);
        self.records.removals.push(Removal { loss, stack, nodes, owner, is_cluster_gone: false, revision });
        self
    }

    fn opens(mut self, writer: &Writer, port: u32, cidr: &str) -> Self {
        self.records.openings.push(Opening {
            stack: "a".into(),
            owner: Some(owner()),
            ports: port..=port,
            cidr: cidr.into(),
            by_operator: *writer == Operator,
            revision: self.revision,
        });
        self
    }

    fn deleting(self, spec: &Value, annotations: &Value) -> Self {
        let finalizers = ["eks.drover.dev/finalizer"];
        let metadata = json!({"deletionTimestamp": "now", "finalizers": finalizers, "annotations": annotations});
        self.resource("IdentityMapping", json!({"metadata": metadata, "spec": spec}))
    }

    /// The last resource goes.
    fn gone(mut self) -> Self {
        self.revision += 1;
        let last = self.records.resources.last().unwrap().object.clone();
        let change = super::Change { revision: self.revision, time: self.now(), deleted: true, object: last };
        self.records.resources.push(Arc::new(change));
        self
    }

    /// The operator is still running some seconds later.
    fn runs_on(mut self) -> Self {
        self.revision += 5000;
        self.records.operator_calls.push(self.now());
        self
    }

    fn deletes_aws_auth(self) -> Self {
        self.data(Eks, &[]).with(|it| it.deleted = true)
    }
}

fn confirmed() -> Value {
    json!({"eks.drover.dev/confirm-delete": "true"})
}

fn annotated(annotations: &Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

fn going() -> Value {
    json!({"metadata": {"deletionTimestamp": "now"}})
}

fn viewer() -> Value {
    json!({"arn": ROLE, "username": "a", "groups": ["viewers"]})
}

fn with(mut spec: Value, field: &str, value: impl Into<Value>) -> Value {
    spec[field] = value.into();
    spec
}

fn admin() -> Value {
    entry(&Identity::new("a", &["system:masters"]))
}

fn other(entry: Value) -> Value {
    with(entry, "rolearn", OTHER)
}

#[test]
fn anothers_stack_role_or_protection_goes_only_when_that_is_confirmed() {
    for loss in [Loss::Stack, Loss::Resource("Role".into()), Loss::Protection] {
        let removed = |story: Story| story.removes(loss.clone(), 0);
        let group = |annotations| Story::new().resource("NodeGroup", annotated(&annotations));
        removed(group(json!({}))).breaks(&[P10]);
        removed(group(json!({}))).cluster(annotated(&confirmed())).breaks(&[P10]);
        removed(group(json!({})).cluster(annotated(&confirmed()))).breaks(&[]);
        removed(group(confirmed())).breaks(&[]);
        removed(group(json!({"eks.drover.dev/confirm-delete": "theirs"}))).breaks(&[]);
        removed(group(json!({"eks.drover.dev/confirm-delete": "another"}))).breaks(&[P10]);

        let mut after_the_cluster = removed(group(json!({})));
        after_the_cluster.records.removals[0].is_cluster_gone = true;
        after_the_cluster.breaks(&[]);
    }
}

#[test]
fn anothers_nodes_go_in_a_roll_but_not_in_a_deletion() {
    Story::new().group(&json!({})).removes(Loss::Nodes, 2).breaks(&[]);
    Story::new().resource("NodeGroup", going()).removes(Loss::Nodes, 2).breaks(&[P10]);
}

#[test]
fn a_port_opens_to_the_internet_only_if_that_is_written_or_was_so() {
    let ssh = |ssh| Story::new().group(&json!({"ssh": ssh}));
    let (implied, written) = (|| ssh(json!({"allow": true})), || ssh(json!({"sourceCIDRs": [ANYWHERE]})));
    implied().opens(&Operator, 22, ANYWHERE).breaks(&[P10]);
    written().opens(&Operator, 22, ANYWHERE).breaks(&[]);
    written().opens(&Operator, 22, "::/0").breaks(&[P10]);
    written().opens(&Operator, 443, ANYWHERE).breaks(&[P10]);
    ssh(json!({"sourceCIDRs": [ANYWHERE], "port": 22})).opens(&Operator, 3389, ANYWHERE).breaks(&[P10]);
    implied().opens(&Eks, 22, ANYWHERE).opens(&Operator, 22, ANYWHERE).breaks(&[]);
    implied().opens(&Eks, 22, ANYWHERE).opens(&Operator, 3389, ANYWHERE).breaks(&[P10]);
}

#[test]
fn an_earlier_grant_goes_only_if_it_was_adopted_or_that_is_confirmed() {
    let (adopting, unconfirmed) = (with(viewer(), "adopt", true), json!({}));
    let earlier = |spec: &Value| Story::new().roles(Eks, &[person("a")]).mapping(spec);
    let revoked = |story: Story, spec, annotations| story.deleting(spec, annotations).roles(Operator, &[]);
    let (viewer, confirmed) = (viewer(), confirmed());
    revoked(earlier(&viewer), &viewer, &unconfirmed).breaks(&[P10]);
    revoked(earlier(&viewer), &viewer, &confirmed).breaks(&[]);
    let [by_name, by_another_name] = [ROLE, OTHER].map(|arn| json!({"eks.drover.dev/confirm-delete": arn}));
    revoked(earlier(&viewer), &viewer, &by_name).breaks(&[]);
    revoked(earlier(&viewer), &viewer, &by_another_name).breaks(&[P10]);
    revoked(earlier(&adopting), &adopting, &unconfirmed).breaks(&[]);
    revoked(earlier(&adopting).cluster(going()), &adopting, &unconfirmed).breaks(&[P10]);
    revoked(earlier(&adopting).cluster(going()), &adopting, &confirmed).breaks(&[]);
    revoked(Story::new().mapping(&viewer).roles(Operator, &[person("a")]), &viewer, &unconfirmed).breaks(&[]);
    // Once someone has removed the earlier one, the next is the mapping's own.
    revoked(earlier(&viewer).roles(Eks, &[]).roles(Operator, &[person("a")]), &viewer, &unconfirmed).breaks(&[]);

    let by_entry = || {
        let theirs = AccessEntry::standard(ROLE).with_username("a").with_groups(&["viewers"]);
        Story::in_mode(Api).entry(Eks, Some(theirs)).mapping(&viewer)
    };
    by_entry().deleting(&viewer, &unconfirmed).entry(Operator, None).breaks(&[P10]);
    by_entry().deleting(&viewer, &confirmed).entry(Operator, None).breaks(&[]);
}

#[test]
fn the_last_administrator_stays_until_that_is_confirmed() {
    let spec = json!({"arn": ROLE, "username": "a", "groups": ["system:masters"]});
    let only = || Story::new().mapping(&spec).roles(Operator, &[admin()]);
    only().roles(Operator, &[]).breaks(&[P10]);
    only().mapping(&viewer()).roles(Operator, &[person("a")]).breaks(&[P10]);
    only().deleting(&spec, &confirmed()).roles(Operator, &[]).breaks(&[]);
    only().cluster(json!({"spec": {"protectedARNs": [OTHER]}})).roles(Operator, &[]).breaks(&[]);
    only().roles(Eks, &[]).breaks(&[]);

    let one_of_two = || only().roles(Eks, &[admin(), other(admin())]).roles(Operator, &[other(admin())]);
    one_of_two().breaks(&[]);
    one_of_two().with(|it| it.principal = Some(OTHER.into())).breaks(&[P10]);

    let mapped = Story::new().mapping(&viewer()).roles(Operator, &[person("a")]);
    mapped.roles(Eks, &[admin()]).roles(Operator, &[person("a")]).breaks(&[]);

    let plain = || AccessEntry::standard(ROLE).with_username("a");
    let moving =
        || Story::in_mode(ApiAndConfigMap).mapping(&spec).roles(Operator, &[admin()]).entry(Operator, Some(plain()));
    moving().breaks(&[P10]);
    moving().entry(Operator, Some(plain().with_policy(CLUSTER_ADMIN, &[]))).breaks(&[]);
}

#[test]
fn a_deleted_aws_auth_comes_back_with_its_people() {
    let deleted = |story: Story| story.roles(Eks, &[person("a")]).runs_on().deletes_aws_auth();
    deleted(Story::new()).roles(Operator, &[]).breaks(&[P10]);
    deleted(Story::new()).data(Operator, &[]).roles(Operator, &[]).breaks(&[P10]);
    deleted(Story::new()).data(Operator, &[]).roles(Operator, &[person("a")]).breaks(&[]);
    deleted(Story::new()).roles(Eks, &[]).breaks(&[]);
    // The operator cannot restore what it had no time to see.
    Story::new().roles(Eks, &[person("a")]).deletes_aws_auth().roles(Operator, &[]).breaks(&[]);
    let reconciled =
        Story::new().roles(Eks, &[person("a")]).cluster(json!({"status": {"lastHandledReconcileAt": "1"}}));
    reconciled.deletes_aws_auth().roles(Operator, &[]).breaks(&[P10]);

    let moved = || Story::in_mode(ApiAndConfigMap).cluster(json!({"spec": {"accessBackend": "AccessEntries"}}));
    deleted(moved()).roles(Operator, &[]).breaks(&[]);
    deleted(moved()).roles(Operator, &[person("a")]).breaks(&[P10]);
}

#[test]
fn a_deleted_aws_auth_comes_back_without_those_who_were_revoked() {
    let seen = |entries: &[Value]| Story::new().roles(Eks, entries).runs_on();
    let restored = |story: Story, entries: &[Value]| story.deletes_aws_auth().roles(Operator, entries);
    restored(seen(&[person("a")]).roles(Eks, &[]).runs_on(), &[person("a")]).breaks(&[P10]);
    restored(seen(&[admin()]).roles(Eks, &[person("a")]).runs_on(), &[admin()]).breaks(&[P10, P10]);
    restored(seen(&[person("a")]).roles(Eks, &[]).runs_on(), &[]).breaks(&[]);
    restored(seen(&[]).mapping(&viewer()), &[person("a")]).breaks(&[]);

    let meanwhile = || {
        let granted = Story::new().mapping(&viewer()).roles(Operator, &[person("a")]);
        granted.deletes_aws_auth().deleting(&viewer(), &json!({})).gone()
    };
    meanwhile().roles(Operator, &[person("a")]).breaks(&[P10]);
    meanwhile().roles(Operator, &[]).breaks(&[]);
}

#[test]
fn a_deleted_mappings_access_goes_or_is_reported() {
    let granted = || Story::new().ready_mapping(&viewer()).roles(Operator, &[person("a")]);
    let deleted = |spec: &Value| granted().deleting(spec, &json!({}));
    let finding = |message: String| json!({"status": {"findings": [{"message": message}]}});
    let kept = || deleted(&viewer()).gone();
    kept().runs_on().breaks(&[P10]);
    kept().cluster(finding(format!("{OTHER} can sign in"))).runs_on().breaks(&[P10]);
    kept().cluster(finding(format!("{ROLE} can sign in"))).runs_on().breaks(&[]);
    kept().breaks(&[]);
    deleted(&with(viewer(), "deletionPolicy", "Orphan")).gone().runs_on().breaks(&[]);

    let revoked = || deleted(&viewer()).roles(Operator, &[]).gone();
    revoked().runs_on().breaks(&[]);
    revoked().roles(Eks, &[person("a")]).runs_on().breaks(&[]);
    revoked().data(Eks, &[("mapAccounts", "['111122223333']")]).runs_on().breaks(&[P10]);
}

#[test]
fn a_principal_that_was_made_again_is_admitted_only_when_that_is_confirmed() {
    let entry = || Some(AccessEntry::standard(ROLE).with_username("a").with_groups(&["viewers"]));
    let granted = || Story::in_mode(Api).ready_mapping(&viewer()).later().entry(Operator, entry());
    let replaced = || {
        let mut story = granted().later();
        let now = story.now();
        let changes = story.records.entries.get_mut("dev").unwrap().changes.values_mut().flatten();
        changes.filter_map(|change| change.after.as_mut()).for_each(|stored| stored.unbound = Some(now));
        story
    };
    let admitted = |story: Story| story.entry(Operator, None).entry(Operator, entry());
    let edited = |metadata| replaced().resource("IdentityMapping", json!({"metadata": metadata, "spec": viewer()}));
    admitted(replaced()).breaks(&[P10]);
    admitted(edited(json!({"annotations": confirmed()}))).breaks(&[]);
    admitted(edited(json!({"annotations": {"eks.drover.dev/confirm-principal": "AROANEW"}}))).breaks(&[]);
    admitted(edited(json!({"uid": "another"}))).breaks(&[]);
    admitted(granted()).breaks(&[P2]);
}
