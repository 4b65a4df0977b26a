//! Stop growth, drain, delete the revision, release the role, delete the role, and only then let go.

use std::sync::Arc;

use drover_core::access::usage::User;
use drover_core::access::{Claimant, ClaimantKind};
use drover_core::group::Node;
use drover_core::stack::Phase;
use drover_crds::Reason;
use serde_json::json;

use crate::stack::STATUSES;
use crate::support::world::{Did, OWN_ROLE, World, pod};
use crate::support::{arn, assert_stalled, assert_waiting, group_id};

fn is_mapped(world: &World) -> bool {
    world.access.aws_auth["mapRoles"].contains(OWN_ROLE)
}

#[test]
fn a_deletion_goes_in_order_and_the_role_stays_mapped_until_the_revision_has_gone() {
    for type_ in ["SelfManaged", "Managed"] {
        let mut world = World::ready(json!({"type": type_, "iam": null}));
        world.pods.insert("node-2".into(), vec![pod("web")]);
        world.delete();
        let steps = [world.step().did(), world.step().did(), world.step().did(), world.step_in_vain().did()];
        assert_eq!(steps, ["suspend AZRebalance, Launch", "nothing", "evict apps/web", "delete revision"]);

        world.stack_is("DELETE_IN_PROGRESS");
        assert!(world.run().is_empty() && is_mapped(&world));
        world.facts.revisions.clear();
        assert_waiting(&world.step().report, Reason::ReleasingAccess, "released");
        assert_eq!(world.run(), ["delete role", "remove the finalizer"]);
        assert!(!is_mapped(&world) && world.access.ledger.grants.is_empty());
    }
}

#[test]
fn a_stack_is_drained_and_deleted_in_every_status_but_those_that_must_be_waited_for() {
    for (status, phase) in STATUSES {
        let mut world = World::ready(json!({}));
        world.pods.insert("node-1".into(), vec![pod("web")]);
        world.stack_is(status);
        world.delete();
        let expected = match phase {
            Phase::Creating | Phase::RollingBack | Phase::Updating | Phase::Deleting | Phase::Deleted => &[][..],
            _ => &["suspend AZRebalance, Launch", "evict apps/web", "delete revision", "remove the finalizer"],
        };
        assert_eq!(world.run(), expected, "{status}");
    }
}

#[test]
fn a_failed_delete_names_what_blocks_it_and_is_retried_with_back_off() {
    let mut world = World::ready(json!({"desiredCapacity": 0}));
    world.delete();
    world.step();
    for wait in [30, 60] {
        let revision = world.facts.revisions[0].clone();
        assert_eq!(world.step().did(), "delete revision");
        world.facts.revisions.push(revision);
        world.stack_is("DELETE_FAILED");
        assert_stalled(&world.step().report, Reason::DeleteFailed, "is DELETE_FAILED: no capacity");
        world.wait(wait - 1);
        assert!(world.run().is_empty());
        world.wait(1);
    }
    assert_eq!(world.run(), ["delete revision", "remove the finalizer"]);
}

#[test]
fn a_group_deleted_while_its_create_is_in_flight_outwaits_that() {
    let mut world = World::authorised(json!({}));
    world.step_in_vain();
    world.delete();
    world.wait(89);
    assert!(world.run().is_empty());
    assert_eq!(world.access.ledger.grants.len(), 1);
    world.wait(1);
    assert_eq!(world.run(), ["remove the finalizer"]);
}

#[test]
fn when_the_cluster_is_gone_there_is_no_drain_and_no_release() {
    let mut world = World::ready(json!({"iam": null}));
    world.facts.cluster = None;
    world.delete();
    let steps = [world.step().did(), world.step().did(), world.step().did()];
    assert_eq!(steps, ["delete revision", "delete role", "remove the finalizer"]);
}

#[test]
fn drovers_role_is_not_deleted_while_anything_runs_on_it() {
    let mut world = World::ready(json!({"iam": null}));
    world.role_usage.add(OWN_ROLE, User::Instance("i-karpenter".into()));
    world.delete();
    assert_eq!(world.run(), ["suspend AZRebalance, Launch", "delete revision"]);
    assert_stalled(&world.decide().report, Reason::RoleInUse, "used by instance i-karpenter");
}

#[test]
fn drovers_role_is_not_deleted_while_another_resource_claims_it() {
    let mut world = World::ready(json!({"iam": null}));
    let other = Claimant { kind: ClaimantKind::NodeGroup, namespace: "platform".into(), name: "other".into() };
    world.access.ledger.grants.get_mut(&arn(OWN_ROLE).key()).unwrap().claimants.insert(other);
    world.delete();
    world.run();
    assert_stalled(&world.decide().report, Reason::RoleInUse, "used by NodeGroup platform/other");
}

#[test]
fn a_strangers_node_with_the_groups_labels_is_not_drained() {
    let mut world = World::ready(json!({}));
    let stranger = Node { name: "stranger".into(), labels: group_id().labels(), ..Node::default() };
    world.facts.nodes.push(Arc::new(stranger));
    world.delete();
    world.step();
    world.step();
    assert_eq!(world.cordoned(), ["node-1", "node-2"]);
}
