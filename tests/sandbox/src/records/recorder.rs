//! What is noted while a sandbox runs, since it could not be read afterwards.

use std::sync::Arc;

use futures::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::{Ending, Removal, Resize, StackCall, StackState};
use crate::aws::cloudformation::Stack;
use crate::aws::{Cloud, Owner, Request};
use crate::kubernetes::{Change, Feed, Rest, text};

pub struct Recorder {
    pub feeds: [Feed; 3],
    pub resources: Mutex<Vec<Arc<Change>>>,
    pub stack_calls: Mutex<Vec<StackCall>>,
    pub removals: Mutex<Vec<Removal>>,
    pub endings: Mutex<Vec<Ending>>,
    pub resizes: Mutex<Vec<Resize>>,
    /// The roles of the stacks that the operator has deleted.
    pub made_roles: Mutex<Vec<String>>,
}

impl Recorder {
    pub fn new(management: &Rest) -> Self {
        let feed = |plural| Feed::new(management.clone(), &format!("/apis/eks.drover.dev/v1alpha1/{plural}"), "");
        Self {
            feeds: ["workloadclusters", "nodegroups", "identitymappings"].map(feed),
            resources: Mutex::default(),
            stack_calls: Mutex::default(),
            removals: Mutex::default(),
            endings: Mutex::default(),
            resizes: Mutex::default(),
            made_roles: Mutex::default(),
        }
    }

    pub async fn follow(&self) {
        join_all(self.feeds.iter().map(|feed| feed.follow(|change| self.resources.lock().push(change.into())))).await;
    }

    /// Notes what was foreseen of a call, once it has succeeded.
    pub fn witness_removals(&self, removals: Vec<Removal>) {
        self.removals.lock().extend(removals);
    }

    pub(super) fn has_seen_created(&self, stack_id: &str) -> bool {
        self.stack_calls.lock().iter().any(|call| !call.is_deletion && call.stack.id == stack_id)
    }

    /// Notes the operator's `CreateStack` and `DeleteStack`, under the lock that the call itself held.
    pub fn witness_stack_call(&self, cloud: &Cloud, action: &str, request: &Request) {
        if !request.cause.by_operator || !["CreateStack", "DeleteStack"].contains(&action) {
            return;
        }
        let Ok(stack) = cloud.stack(&request.scope, text(&request.input["StackName"])) else { return };
        let Some(group) = Owner::of(&stack.tags) else { return };
        let state = StackState::of(cloud, stack);
        let siblings = cloud.stacks.iter().filter(|other| {
            other.id != stack.id
                && Owner::of(&other.tags).as_ref() == Some(&group)
                && !other.status.is_deleting_or_deleted()
        });
        let siblings = siblings
            .map(|other| StackState::of(cloud, other))
            .filter(|it| it.is_revision == state.is_revision)
            .collect();
        let cluster = cloud.clusters.iter().find(|cluster| cluster.name == group.cluster);
        let authority = cluster.and_then(|cluster| cluster.authorities.lock().newest_distributed());
        self.made_roles.lock().extend(stack.own_roles().cloned());
        self.stack_calls.lock().push(StackCall {
            is_deletion: action == "DeleteStack",
            revision: request.cause.revision,
            time: Timestamp::now(),
            owner: group,
            stack: state,
            siblings,
            supplied_roles: stack.supplied_roles(cloud),
            releases: cloud.images.later_releases(),
            authority,
        });
    }
}

impl StackState {
    pub fn of(cloud: &Cloud, stack: &Stack) -> Self {
        let names = stack.scaling_groups(cloud);
        let groups = names.iter().filter_map(|name| cloud.scaling_group(&stack.scope, name).ok());
        // Instances beyond the desired size are about to be terminated.
        let instances =
            groups.flat_map(|group| group.instances(cloud).filter(|it| it.is_up()).take(group.size.desired as usize));
        Self {
            id: stack.id.clone(),
            name: stack.name.clone(),
            is_revision: stack.tags.get("eks.drover.dev/stack").is_some_and(|kind| kind == "revision"),
            nodes: instances.filter(|instance| instance.joined.is_some()).count(),
        }
    }
}
