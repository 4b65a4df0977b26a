//! The rules judge effective access, whichever backend gives it.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::{Eks, Operator, P1, P2, P3, P10, ROLE, RoleUse, StackCall, Story, Writer, node, person, stack};
use crate::AuthMode::{self, Api, ApiAndConfigMap};
use crate::aws::eks::access::{Author, CLUSTER_ADMIN, EntryChange, StoredEntry};
use crate::{AccessEntry, Identity};

impl Story {
    pub(super) fn in_mode(mode: AuthMode) -> Self {
        let mut story = Self::new();
        story.records.entries.entry("dev".into()).or_default().modes.push((Timestamp::UNIX_EPOCH, mode));
        story
    }

    /// Writes or deletes the role's entry, with effect a second later.
    pub(super) fn entry(self, writer: Writer, entry: Option<AccessEntry>) -> Self {
        self.entry_with(writer, entry, |_| {})
    }

    fn entry_with(mut self, writer: Writer, entry: Option<AccessEntry>, edit: fn(&mut EntryChange)) -> Self {
        self.revision += 1;
        let (time, author) = (self.now(), Author { writer, principal: None, revision: self.revision });
        let history = self.records.entries.get_mut("dev").unwrap();
        let arn = history.stored(ROLE).map_or_else(|| time.to_string(), |it| it.arn.clone());
        let after =
            entry.map(|entry| StoredEntry { entry, arn, created: time, modified: time, token: None, unbound: None });
        let effective = time + Duration::from_secs(1);
        let mut change =
            EntryChange { principal_arn: ROLE.into(), after, author, time, effective, role_uses: Vec::new() };
        edit(&mut change);
        history.push(change);
        self
    }

    pub(super) fn later(mut self) -> Self {
        self.revision += 2000;
        self
    }

    pub(super) fn ready_mapping(self, spec: &serde_json::Value) -> Self {
        let ready = json!({"type": "Ready", "status": "True", "observedGeneration": 1});
        self.resource(
            "IdentityMapping",
            json!({"spec": spec, "status": {"observedGeneration": 1, "conditions": [ready]}}),
        )
    }
}

fn linux() -> AccessEntry {
    AccessEntry::of_type(ROLE, "EC2_LINUX")
}

fn viewer(name: &str) -> AccessEntry {
    AccessEntry::standard(ROLE).with_username(name).with_groups(&["viewers"])
}

fn in_use() -> Vec<RoleUse> {
    vec![RoleUse { role_arn: ROLE.into(), is_operators: true, ..RoleUse::default() }]
}

#[test]
fn a_launch_waits_for_its_entry_to_take_effect() {
    let launch = || StackCall { stack: stack("a", 0), supplied_roles: vec![ROLE.into()], ..StackCall::default() };
    let granted = || Story::in_mode(Api).group(&json!({})).entry(Operator, Some(linux()));
    granted().call(launch()).breaks(&[P1]);
    granted().later().call(launch()).breaks(&[]);
    granted().later().entry(Operator, None).call(launch()).breaks(&[P1]);
    granted().later().entry(Eks, None).later().call(launch()).breaks(&[]);
    Story::in_mode(Api).group(&json!({})).roles(Operator, &[node()]).call(launch()).breaks(&[P1]);
}

#[test]
fn a_role_in_use_leaves_one_backend_only_once_the_other_serves() {
    let both =
        || Story::in_mode(ApiAndConfigMap).group(&json!({})).roles(Operator, &[node()]).entry(Operator, Some(linux()));
    let unmap = |story: Story| story.roles(Operator, &[]).with(|it| it.role_uses = in_use());
    let delete = |story: Story| story.entry_with(Operator, None, |it| it.role_uses = in_use());
    unmap(both()).breaks(&[P1]);
    unmap(both().later()).breaks(&[]);
    delete(both().later()).breaks(&[]);
    delete(unmap(both().later())).breaks(&[P1]);
    unmap(delete(both().later())).breaks(&[P1]);
}

#[test]
fn an_administrator_moves_with_the_policy_that_stands_for_its_group() {
    let plain = || AccessEntry::standard(ROLE).with_username("a");
    let shadowed = || {
        Story::in_mode(ApiAndConfigMap)
            .ready_mapping(&json!({"arn": ROLE, "username": "a", "groups": ["system:masters"]}))
            .roles(Operator, &[super::entry(&Identity::new("a", &["system:masters"]))])
            .entry(Operator, Some(plain()))
    };
    let moved = || shadowed().entry(Operator, Some(plain().with_policy(CLUSTER_ADMIN, &[])));
    shadowed().breaks(&[P2, P10]);
    moved().roles(Operator, &[]).breaks(&[P2]);
    moved().later().roles(Operator, &[]).breaks(&[]);
    moved().later().entry(Operator, Some(plain())).breaks(&[P2, P10]);
}

#[test]
fn anothers_entry_stays_unless_it_is_adopted() {
    let theirs = || Story::in_mode(Api).entry(Eks, Some(viewer("a").with_tag("team", "a")));
    let renamed = || Some(viewer("b").with_tag("team", "a"));
    theirs().entry(Operator, None).breaks(&[P2]);
    theirs().entry(Operator, renamed()).breaks(&[P2]);
    theirs().entry(Operator, Some(viewer("a"))).breaks(&[P2]);
    theirs().group(&json!({})).entry(Operator, None).breaks(&[P3]);
    theirs().mapping(&json!({"arn": ROLE, "username": "b"})).entry(Operator, renamed()).breaks(&[P3]);
    theirs().mapping(&json!({"arn": ROLE, "adopt": true})).entry(Operator, renamed()).breaks(&[]);

    let incumbent = || Story::in_mode(ApiAndConfigMap).roles(Eks, &[person("a")]).mapping(&json!({"arn": ROLE}));
    incumbent().entry(Operator, Some(viewer("b"))).breaks(&[P3]);
    incumbent().entry(Operator, Some(viewer("a"))).breaks(&[]);
}

#[test]
fn the_operator_leaves_its_own_entry_alone() {
    let admitted = Story::in_mode(Api).entry(Operator, Some(viewer("a")));
    admitted.entry_with(Operator, None, |it| it.author.principal = Some(ROLE.into())).breaks(&[P3]);
}

#[test]
fn the_role_of_an_adopted_stack_is_the_groups_to_give_up() {
    let adopting = |named: &str| {
        let status = json!({"roleARN": ROLE, "claims": [{"roleARN": ROLE, "adoptedStack": "old"}]});
        let theirs = Story::in_mode(ApiAndConfigMap).roles(Eks, &[node()]).entry(Eks, Some(linux()));
        theirs.resource("NodeGroup", json!({"spec": {"adopt": {"stackName": named}}, "status": status}))
    };
    adopting("old").entry(Operator, None).roles(Operator, &[]).breaks(&[]);
    adopting("another").entry(Operator, None).breaks(&[P3]);
}
