//! Taking the records from a running sandbox, at the moments when they are true.

use anyhow::{Context, Result};
use futures::future::try_join_all;
use jiff::Timestamp;

use crate::aws::cloudformation::Stack;
use crate::aws::ec2::{Direction, Instance, Peer, Rule, TerminationStage};
use crate::aws::{Cause, Cloud, Owner};
use crate::kubernetes::objects::is_ready;
use crate::kubernetes::{Feed, revision_of};
use crate::records::{Ending, Opening, Records, owner_by_stack};
use crate::workload::Workload;
use crate::world::World;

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
    let owned = cloud.stacks.iter().filter(|stack| Owner::of(&stack.tags).is_some());
    let made_roles = owned.flat_map(Stack::own_roles).chain(&*recorder.made_roles.lock()).cloned().collect();
    let profile_roles =
        cloud.iam.profiles.iter().filter_map(|(arn, it)| Some((arn.clone(), it.role_arn.clone()?))).collect();
    // An adopted group's instances have no tags of Drover's, and are known by their stack for as long as it stands.
    let owned = cloud.instances.values().filter_map(|it| Some((it.dns_name.clone(), owner_of_instance(&cloud, it)?)));
    let node_owners = owned.chain(endings.iter().filter_map(|it| Some((it.node.clone(), it.owner.clone()?)))).collect();
    let reclaimed = cloud.instances.values().filter_map(|it| Some((it.dns_name.clone(), it.reclaimed?))).collect();
    let resizes = recorder.resizes.lock().clone();
    let deleted = world.workloads.iter().filter(|workload| workload.stopped.is_cancelled());
    Ok(Records {
        now,
        aws_auth,
        entries,
        resources,
        profile_roles,
        made_roles,
        permission_sets: cloud.iam.permission_sets.clone(),
        stack_calls,
        removals,
        openings,
        deleted_clusters: deleted.map(|workload| workload.name.clone()).collect(),
        endings,
        reclaimed,
        resizes,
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
                owner: Owner::of(&stack.tags),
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

/// Notes the pods of a node that has reached a stage of its termination, if a call by the operator is the cause.
pub async fn witness_ending(
    world: &World,
    workload: &Workload,
    instance_id: &str,
    stage: TerminationStage,
    cause: Cause,
) {
    let ending = {
        let cloud = world.cloud();
        cloud.instances.get(instance_id).filter(|instance| is_operators_doing(instance, cause)).map(|instance| Ending {
            node: instance.dns_name.clone(),
            cluster: workload.name.clone(),
            owner: owner_of_instance(&cloud, instance),
            stage,
            asked: cause.at,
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
fn is_operators_doing(instance: &Instance, cause: Cause) -> bool {
    cause.by_operator && !instance.kubelet_killed && instance.joined.is_some_and(|joined| joined < cause.at)
}

fn owner_of_instance(cloud: &Cloud, instance: &Instance) -> Option<Owner> {
    Owner::of(&instance.tags).or_else(|| owner_by_stack(cloud, instance.scaling_group.as_ref()?))
}
