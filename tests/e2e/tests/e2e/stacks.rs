//! CloudFormation going wrong.

use drover_e2e::{NODE_ROLE, World, until};
use drover_sandbox::{Fault, Operation, Options, StackFault, StackInfo, StackStatus};
use futures::future::join_all;
use serde_json::json;

const SCALING_GROUP: &str = "AWS::AutoScaling::AutoScalingGroup";

/// Field report: stuck stack, create.
#[tokio::test]
async fn a_failed_create_names_its_cause_and_is_made_again_when_the_spec_changes() {
    let mut world = World::installed(Options::default()).await;
    world.operator = Some(world.spawn_operator(&[("--retry-after", "1h")]));
    world.apply_cluster(json!({})).await;
    world.inject(StackFault::fail("-workers-", Operation::Create, SCALING_GROUP, "no m6i capacity").times(1));
    let group = world.apply_group_on(NODE_ROLE, "workers", json!({})).await;
    let message = group.stalls("CreateFailed", "no m6i capacity").await;
    assert!(message.contains("ROLLBACK_COMPLETE") && message.contains(SCALING_GROUP), "{message}");
    assert_eq!(world.calls_of("DeleteStack").len(), 0);

    group.edit(json!({"instanceType": "c6i.large"})).await;
    group.ready_with(1).await;
    assert_eq!((world.calls_of("CreateStack").len(), world.calls_of("DeleteStack").len()), (2, 1));
    assert_eq!(world.aws_auth().story_of(NODE_ROLE).await, [false, true]);
    world.finish().await;
}

/// Field report: stuck stack, delete.
#[tokio::test]
async fn failures_that_pass_are_retried_after_a_back_off() {
    let world = World::start().await;
    world.inject(StackFault::fail("-role-", Operation::Create, "AWS::IAM::Role", "too many roles").times(1));
    let denial = world.inject(Fault::deny().action("CreateStack").containing("-v1-"));
    let group = world.apply_group("workers", json!({})).await;
    group.announces_that("CreateFailed", "too many roles").await;
    group.stalls("CreateFailed", "cloudformation:CreateStack").await;
    denial.clear();
    group.ready().await;

    world.inject(StackFault::fail("-v1-", Operation::Update, SCALING_GROUP, "try later").times(1));
    group.edit(json!({"maxSize": 7})).await;
    group.announces_that("UpdateFailed", "try later").await;
    group.ready().await;
    assert_eq!(world.scaling_group_of("workers").max, 7);

    let blocker = "DependencyViolation: sg-0123 has a dependent object";
    let failures =
        world.inject(StackFault::fail("-v1-", Operation::Delete, "AWS::EC2::LaunchTemplate", blocker).times(2));
    let (revision, other) = (world.revision_of("workers").id, world.apply_group("other", json!({})).await);
    group.delete().await;
    group.announces_that("DeleteFailed", blocker).await;
    assert!(group.events("DeleteFailed").await[0].contains("LaunchTemplate"));
    other.ready().await;
    group.gone().await;
    let attempts = world.calls_of("DeleteStack").into_iter().filter(|call| call.parameters["StackName"] == revision);
    assert_eq!((failures.hits(), attempts.count()), (2, 3));
    world.finish().await;
}

/// Field report: stuck stack, update.
#[tokio::test]
async fn a_serving_stack_is_never_deleted_or_updated_in_a_status_that_forbids_it() {
    use StackStatus as S;

    let world = World::start().await;
    let group = world.apply_group_on(NODE_ROLE, "workers", json!({})).await;
    group.ready().await;
    let (stack, writes) = (world.revision_of("workers").name, world.aws_writes());
    world.force_stack_status(&stack, S::UpdateRollbackFailed).unwrap();
    group.stalls("StackStuck", "aws cloudformation continue-update-rollback").await;
    group.edit(json!({"maxSize": 6})).await;

    for (status, reason) in [
        (S::UpdateRollbackFailed, "StackStuck"),
        (S::UpdateFailed, "StackStuck"),
        (S::ImportRollbackFailed, "StackStuck"),
        (S::CreateFailed, "StackStuck"),
        (S::RollbackFailed, "StackStuck"),
        (S::RollbackComplete, "StackStuck"),
        (S::ReviewInProgress, "StackStuck"),
        (S::DeleteFailed, "StackStuck"),
        (S::CreateInProgress, "CreatingStack"),
        (S::RollbackInProgress, "CreatingStack"),
        (S::DeleteInProgress, "DeletingStack"),
        (S::UpdateInProgress, "UpdatingStack"),
        (S::UpdateCompleteCleanupInProgress, "UpdatingStack"),
        (S::UpdateRollbackInProgress, "UpdatingStack"),
        (S::UpdateRollbackCompleteCleanupInProgress, "UpdatingStack"),
        (S::ImportInProgress, "UpdatingStack"),
        (S::ImportRollbackInProgress, "UpdatingStack"),
    ] {
        world.force_stack_status(&stack, status).unwrap();
        assert_eq!(group.reconciled().await["conditions"][0]["reason"], reason, "in {status:?}");
    }
    assert_eq!(world.aws_writes(), writes);
    assert_eq!(world.aws_auth().story_of(NODE_ROLE).await, [false, true]);

    let settled =
        [S::UpdateRollbackComplete, S::ImportComplete, S::ImportRollbackComplete, S::CreateComplete, S::UpdateComplete];
    for (status, max_size) in settled.into_iter().zip(7..) {
        world.force_stack_status(&stack, S::UpdateInProgress).unwrap();
        group.edit(json!({"maxSize": max_size})).await;
        world.force_stack_status(&stack, status).unwrap();
        group.ready_with(1).await;
        assert_eq!(world.scaling_group_of("workers").max, max_size);
    }

    world.delete_stack(&stack).unwrap();
    until("a stack that someone deleted is made again", async || world.stacks_of("workers").len() == 2).await;
    until("its node joins", async || world.instances().iter().filter(|instance| instance.joined).count() == 2).await;
    group.ready_with(1).await;
    world.finish().await;
}

/// Field report: throttling.
#[tokio::test]
async fn forty_groups_converge_while_half_of_all_calls_are_throttled() {
    let world = World::start_with(Options { page_size: 25, ..Options::default() }).await;
    let throttling = world.inject(Fault::throttle().share(0.5));
    let names: Vec<_> = (0..40).map(|number| format!("group-{number}")).collect();
    let groups = join_all(names.iter().map(|name| world.apply_group_on(NODE_ROLE, name, json!({})))).await;
    // Chance decides how long the unluckiest group takes, so no one wait is for all its steps.
    for steps in 1..=2 * groups.len() {
        until("one more stack or instance", async || world.stacks().len() + world.instances().len() >= steps).await;
    }
    for group in &groups {
        group.ready_with(1).await;
    }
    assert_eq!((world.stacks().len(), world.calls_of("CreateStack").len()), (40, 40));
    assert_eq!(world.aws_auth().story_of(NODE_ROLE).await, [false, true]);
    assert!(throttling.hits() > 200);
    world.finish().await;
}

#[tokio::test]
async fn a_create_whose_reply_is_lost_or_that_lands_late_leaves_no_stray_stack() {
    let mut world = World::start().await;
    let lost = world.inject(Fault::lose_reply().action("CreateStack").times(2));
    world.apply_group("unanswered", json!({})).await.ready().await;
    assert_eq!((lost.hits(), world.stacks_of("unanswered").len()), (2, 2));

    let in_flight = world.inject(Fault::hold().action("CreateStack"));
    let late = world.apply_group_on(NODE_ROLE, "late", json!({})).await;
    until("the request is on its way", async || in_flight.hits() == 1).await;
    world.kill_operator().await;
    late.delete().await;
    world.start_operator();
    late.waits("CreatingStack", "to be sure that stack").await;
    assert!(world.aws_auth().authorises_nodes(NODE_ROLE).await);

    in_flight.clear();
    late.gone().await;
    assert_eq!(world.stacks_of("late").iter().map(StackInfo::is_deleted).collect::<Vec<_>>(), [true]);
    world.finish().await;
}

/// Nor does a failed stack of eksctl's, which has no outputs, hold up any group.
#[tokio::test]
async fn a_stack_without_the_groups_tags_is_left_alone_whatever_its_name() {
    let world = World::start().await;
    let first = world.apply_group_on(NODE_ROLE, "workers", json!({})).await;
    first.ready().await;
    let name = world.revision_of("workers").name;
    first.remove().await;

    let template =
        json!({"Resources": {"Profile": {"Type": "AWS::IAM::InstanceProfile", "Properties": {"Roles": ["admin"]}}}});
    world.create_stack(&name, &template, &[]).unwrap();
    let eksctl = [("alpha.eksctl.io/cluster-name", "dev"), ("alpha.eksctl.io/nodegroup-name", "foo-cluster")];
    world.inject(StackFault::fail("eksctl-", Operation::Create, "AWS::IAM::InstanceProfile", "failed"));
    world.create_stack("eksctl-dev-nodegroup-foo-cluster", &template, &eksctl).unwrap();

    // A read that lags may lack the stack, and then CloudFormation refuses to make it twice.
    let changes = || world.calls().iter().filter(|call| call.by_operator && call.mutates && call.succeeded()).count();
    let before = changes();
    let second = world.apply_group_on(NODE_ROLE, "workers", json!({})).await;
    second.stalls("StackConflict", &name).await;
    second.remove().await;
    assert_eq!(changes(), before);
    let other = world.apply_group("other", json!({})).await;
    other.ready().await;
    other.remove().await;
    world.finish().await;
}
