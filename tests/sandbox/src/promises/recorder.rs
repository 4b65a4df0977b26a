//! Taking the records, at the moments when they are true.

use std::sync::Arc;

use anyhow::{Context, Result};
use futures::future::{join_all, try_join_all};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::records::{Ending, Opening, Owner, Records, Removal, RoleUse, StackCall, StackState};
use crate::aws::cloudformation::Stack;
use crate::aws::ec2::{Direction, Instance, Peer, Rule};
use crate::aws::eks::{Cluster, NodeGroupStatus};
use crate::aws::{Cause, Cloud, Request, Tags};
use crate::kubernetes::objects::is_ready;
use crate::kubernetes::{Change, Feed, Rest, revision_of, text};
use crate::workload::Workload;
use crate::world::World;

pub struct Recorder {
    feeds: [Feed; 3],
    resources: Mutex<Vec<Arc<Change>>>,
    stack_calls: Mutex<Vec<StackCall>>,
    removals: Mutex<Vec<Removal>>,
    endings: Mutex<Vec<Ending>>,
    /// The roles of the stacks that the operator has deleted.
    made_roles: Mutex<Vec<String>>,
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
            made_roles: Mutex::default(),
        }
    }

    pub async fn follow(&self) {
        join_all(self.feeds.iter().map(|feed| feed.follow(|change| self.resources.lock().push(change.into())))).await;
    }
}

/// Takes what is to be judged first, and then catches up on what may excuse it.
pub async fn gather(world: &World) -> Result<Records> {
    let recorder = &world.recorder;
    let (stack_calls, endings) = (recorder.stack_calls.lock().clone(), recorder.endings.lock().clone());
    let (removals, openings) = (recorder.removals.lock().clone(), openings(&world.cloud()));
    let (writes, now) = (world.kubernetes_writes()?, Timestamp::now());
    let entries = world.workloads.iter().map(|it| (it.name.clone(), it.cluster.access.lock().clone())).collect();
    try_join_all(world.workloads.iter().map(|workload| workload.catch_up())).await?;
    let aws_auth =
        world.workloads.iter().map(|workload| (workload.name.clone(), workload.aws_auth.history())).collect();
    let histories = try_join_all(world.workloads.iter().map(|workload| workload.history())).await?;
    let clusters = world.workloads.iter().map(|workload| workload.name.clone()).zip(histories).collect();
    let operator_calls = world.journal.lock().iter().filter(|call| call.by_operator).map(|call| call.time).collect();
    try_join_all(recorder.feeds.iter().map(Feed::catch_up)).await?;
    let mut resources = recorder.resources.lock().clone();
    resources.sort_by_key(|change| change.revision);

    let cloud = world.cloud();
    let owned = cloud.stacks.iter().filter(|stack| owner(&stack.tags).is_some());
    let made_roles = owned.flat_map(Stack::own_roles).chain(&*recorder.made_roles.lock()).cloned().collect();
    let profile_roles =
        cloud.iam.profiles.iter().filter_map(|(arn, it)| Some((arn.clone(), it.role_arn.clone()?))).collect();
    // An adopted group's instances have no tags of Drover's, and are known by their stack for as long as it stands.
    let owned = cloud.instances.values().filter_map(|it| Some((it.dns_name.clone(), owner_of_instance(&cloud, it)?)));
    let node_owners = owned.chain(endings.iter().filter_map(|it| Some((it.node.clone(), it.owner.clone()?)))).collect();
    let deleted = world.workloads.iter().filter(|workload| workload.stopped.is_cancelled());
    Ok(Records {
        now,
        aws_auth,
        entries,
        resources,
        profile_roles,
        made_roles,
        stack_calls,
        removals,
        openings,
        deleted_clusters: deleted.map(|workload| workload.name.clone()).collect(),
        endings,
        writes,
        clusters,
        node_owners,
        operator_calls,
        load_balancer_delay: cloud.timings.load_balancer,
    })
}

fn openings(cloud: &Cloud) -> Vec<Opening> {
    let of_stack = |stack: &Stack| -> Vec<_> {
        let opening = |(rule, cause): &(Rule, Cause)| {
            let Peer::Cidr(cidr) = &rule.peer else { return None };
            let (from, to) = rule.ports.unwrap_or((0, 65_535));
            (rule.direction == Direction::Ingress && cidr.ends_with("/0")).then(|| Opening {
                stack: stack.name.clone(),
                owner: owner(&stack.tags),
                ports: from..=to,
                cidr: cidr.clone(),
                by_operator: cause.by_operator,
                revision: cause.revision,
            })
        };
        cloud.authorized_rules.get(&stack.id).into_iter().flatten().filter_map(opening).collect()
    };
    cloud.stacks.iter().flat_map(of_stack).collect()
}

/// Places a call that the promises judge among the writes to the API servers.
pub async fn stamp(world: &World, action: &str, cause: &mut Cause) -> Result<()> {
    let is_judged =
        ["Stack", "Protection", "AccessEntry", "AccessPolicy", "Resource"].iter().any(|noun| action.ends_with(noun));
    if cause.by_operator && is_judged && !["Describe", "List"].iter().any(|verb| action.starts_with(verb)) {
        cause.revision = latest_revision(world).await?;
    }
    Ok(())
}

/// Any list is read at etcd's latest revision.
async fn latest_revision(world: &World) -> Result<u64> {
    let list = world.management.server.rest.get("/api/v1/namespaces?limit=1").await?;
    list.as_ref().and_then(revision_of).context("the list has no resource version")
}

impl Recorder {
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
        let Some(group) = owner(&stack.tags) else { return };
        let state = state(cloud, stack);
        let siblings = cloud.stacks.iter().filter(|other| {
            other.id != stack.id
                && owner(&other.tags).as_ref() == Some(&group)
                && !other.status.is_deleting_or_deleted()
        });
        let siblings =
            siblings.map(|other| self::state(cloud, other)).filter(|it| it.is_revision == state.is_revision).collect();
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
        });
    }
}

/// Notes the pods of a node that is shutting down, if a call by the operator is the cause.
pub async fn witness_ending(world: &World, workload: &Workload, instance_id: &str) {
    let ending = {
        let cloud = world.cloud();
        cloud.instances.get(instance_id).filter(|instance| was_ended_by_operator(instance)).map(|instance| Ending {
            node: instance.dns_name.clone(),
            cluster: workload.name.clone(),
            owner: owner_of_instance(&cloud, instance),
            time: Timestamp::now(),
            ..Ending::default()
        })
    };
    let Some(ending) = ending else { return };
    let Ok(revision) = latest_revision(world).await else { return };
    let rest = &workload.server.rest;
    let Ok(Some(node)) = rest.get(&format!("/api/v1/nodes/{}", ending.node)).await else { return };
    if is_ready(&node)
        && let Ok(pods) = rest.pods_on(&ending.node).await
    {
        world.recorder.endings.lock().push(Ending { revision, pods, ..ending });
    }
}

/// The operator cannot have drained a node that joined after its call, or one without a kubelet.
fn was_ended_by_operator(instance: &Instance) -> bool {
    let is_blamed = |(cause, joined): (Cause, _)| cause.by_operator && joined < cause.at;
    !instance.kubelet_killed && instance.ended_by.zip(instance.joined).is_some_and(is_blamed)
}

/// What needs which node role in a cluster now. What is already shutting down needs none.
pub fn role_uses(cloud: &Cloud, cluster: &Cluster) -> Vec<RoleUse> {
    let key = cluster.tag_key();
    let belongs = |scope: &_, tags: &Tags| *scope == cluster.scope && tags.contains_key(&key);
    let role_use = |role_arn: &String, user, since, tags: &Tags| RoleUse {
        role_arn: role_arn.clone(),
        user,
        since,
        is_operators: owner(tags).is_some(),
    };
    let instances = cloud.instances.values().filter(|it| it.is_up() && belongs(&it.scope, &it.tags));
    let instances = instances
        .filter_map(|it| Some(role_use(it.role_arn.as_ref()?, format!("instance {}", it.id), it.launched, &it.tags)));
    let groups = cloud.scaling_groups.iter().filter(|it| it.deleted_by.is_none() && belongs(&it.scope, &it.tags));
    let groups = groups.filter_map(|it| {
        let role_arn = cloud.iam.find_profile(&it.scope, it.launch.profile.as_ref()?)?.role_arn.as_ref()?;
        Some(role_use(role_arn, format!("Auto Scaling group {}", it.name), it.created, &it.tags))
    });
    let managed = cloud.node_groups.iter().filter(|it| {
        it.spec.cluster == cluster.name
            && !matches!(it.status, NodeGroupStatus::Deleting | NodeGroupStatus::DeleteFailed)
    });
    let managed =
        managed.map(|it| role_use(&it.spec.role_arn, format!("managed group {}", it.name), it.created, &it.tags));
    managed.chain(groups).chain(instances).collect()
}

pub(super) fn owner(tags: &Tags) -> Option<Owner> {
    let tag = |name| tags.get(&format!("eks.drover.dev/{name}")).cloned();
    Some(Owner { cluster: tag("cluster")?, namespace: tag("namespace")?, name: tag("nodegroup")? })
}

fn owner_of_instance(cloud: &Cloud, instance: &Instance) -> Option<Owner> {
    owner(&instance.tags).or_else(|| {
        let scaling_group = instance.scaling_group.as_ref()?;
        owner(&cloud.stacks.iter().find(|stack| stack.scaling_groups(cloud).contains(scaling_group))?.tags)
    })
}

pub(super) fn state(cloud: &Cloud, stack: &Stack) -> StackState {
    let names = stack.scaling_groups(cloud);
    let groups = names.iter().filter_map(|name| cloud.scaling_group(&stack.scope, name).ok());
    // Instances beyond the desired size are about to be terminated.
    let instances =
        groups.flat_map(|group| group.instances(cloud).filter(|it| it.is_up()).take(group.size.desired as usize));
    StackState {
        id: stack.id.clone(),
        name: stack.name.clone(),
        is_revision: stack.tags.get("eks.drover.dev/stack").is_some_and(|kind| kind == "revision"),
        nodes: instances.filter(|instance| instance.joined.is_some()).count(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::state;
    use crate::{EksctlGroup, Model, Options};

    #[test]
    fn an_ended_instance_hides_no_live_node() {
        let model = Model::new(&Options::default()).unwrap();
        let name = model.dev().eksctl_stack(&EksctlGroup::self_managed("workers")).unwrap();
        model.settle();
        let nodes = || {
            let cloud = model.cloud();
            state(&cloud, cloud.stacks.iter().find(|stack| stack.name == name).unwrap()).nodes
        };
        assert_eq!(nodes(), 2);

        let first = model.cloud().scaling_groups[0].instance_ids[0].clone();
        let input = json!({"InstanceId": first, "ShouldDecrementDesiredCapacity": true});
        model.call("autoscaling", "TerminateInstanceInAutoScalingGroup", input).unwrap();
        assert_eq!(nodes(), 1);
    }
}
