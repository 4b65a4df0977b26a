//! A node role is shared: among groups, and with eksctl, EKS and whoever else runs nodes.

use drover_core::access::usage::User;
use drover_core::access::{ClaimantKind, Intent, Request};
use drover_crds::Reason;
use serde_json::json;

use crate::support::identities::{fargate, key, linux, person, windows};
use crate::support::site::{Answers, MODES, Site, WRITES, codes, managed_nodes_on, maps, nodes_on};
use crate::support::{assert_stalled, assert_waiting, iam, node_group, workload_cluster};

const ROLE: &str = "role/nodes";
const WITH_PATH: &str = "role/eks/nodes";

/// Group `a` is on the role.
fn serving() -> Site {
    let mut site = Site::default();
    site.group("a", nodes_on(ROLE));
    site.settle();
    site
}

fn eksctl_creates_a_group(site: &mut Site) {
    site.stranger_appends(ROLE, &linux());
    site.used_by(ROLE, User::EksctlStack("eksctl-dev-nodegroup-old".into()));
}

fn eksctl_deletes_its_group(site: &mut Site) {
    site.eksctl_removes_a_copy(ROLE);
    site.in_use.clear();
}

#[test]
fn a_shared_role_outlives_one_of_its_groups_and_goes_with_the_last() {
    let mut site = serving();
    site.group("b", nodes_on("role/NODES"));
    let joined = site.pass();
    assert_eq!((joined.answer("b"), joined.edits.len()), (Ok(()), 0));

    site.delete("a");
    let left = site.pass();
    assert_eq!((left.claim_result("a").on_release(), left.edits.len()), (Ok(()), 0));
    assert_eq!(site.entries(ROLE), [linux()]);

    site.delete("b");
    site.settle();
    assert!(site.items().is_empty() && site.ledger().grants.is_empty() && !site.has("b"));
}

#[test]
fn a_mapping_first_maps_a_role_for_nodes_only_if_it_trusts_ec2() {
    for mode in MODES {
        let mut site = Site::in_mode(mode);
        site.eks.delete(ROLE);
        site.mapping("karpenter", maps(ROLE, linux()));
        assert_stalled(&site.settle().answer("karpenter").unwrap_err(), Reason::RoleNotFound, "create it");
        site.eks.set_trusts_ec2(ROLE, false);
        assert_stalled(&site.settle().answer("karpenter").unwrap_err(), Reason::RoleNotForNodes, "spec.arn");
        assert!(site.access(ROLE).is_none() && site.ledger().grants.is_empty(), "{mode:?}");

        site.eks.set_trusts_ec2(ROLE, true);
        assert_eq!(site.settle().answer("karpenter"), Ok(()), "{mode:?}");
        site.eks.set_trusts_ec2(ROLE, false);
        site.mapping("another", maps(ROLE, linux()));
        assert_eq!((site.settle().answer("another"), site.access(ROLE)), (Ok(()), Some(linux())), "{mode:?}");
    }
}

#[test]
fn a_role_stays_while_aws_cannot_say_what_uses_it() {
    let mut site = serving();
    site.aws_error = Some("Rate exceeded");
    site.delete("a");
    assert_waiting(
        &site.settle().claim_result("a").on_release().unwrap_err(),
        Reason::ReleasingAccess,
        "Rate exceeded",
    );
    assert_eq!(site.entries(ROLE), [linux()]);
}

#[test]
fn a_role_that_others_use_is_retained_and_restored_until_they_have_gone() {
    let mut site = serving();
    site.used_by(ROLE, User::Instance("i-karpenter".into()));
    site.delete("a");
    let plan = site.settle();
    assert!(!site.has("a"), "the group need not wait for them");
    assert_eq!(codes(&plan.findings), ["role-retained"]);
    assert!(plan.findings[0].message.contains("instance i-karpenter"));
    assert_eq!((plan.questions.len(), plan.retained.len()), (0, 1), "it is asked about only now and then");

    site.stranger_strips(ROLE);
    site.pass();
    assert_eq!(site.entries(ROLE), [linux()]);

    site.in_use.clear();
    site.settle();
    assert!(site.items().is_empty() && site.ledger().grants.is_empty());
}

#[test]
fn the_second_look_restores_a_role_that_was_taken_up_as_it_was_dropped() {
    let mut site = serving();
    site.delete("a");
    site.pass();
    site.used_by(ROLE, User::Instance("i-late".into()));
    let dropped = site.pass();
    assert!(site.entries(ROLE).is_empty());
    assert!(dropped.claim_result("a").on_release().is_err(), "the group stays for the second look");

    site.pass();
    assert_eq!(site.entries(ROLE), [linux()]);
}

#[test]
fn a_crash_while_restoring_after_the_second_look_does_not_lose_the_role() {
    for writes in 0..WRITES {
        let mut site = serving();
        site.delete("a");
        site.pass();
        site.used_by(ROLE, User::Instance("i-late".into()));
        site.pass();
        site.crash_after(writes);
        site.settle();
        assert_eq!(site.entries(ROLE), [linux()], "after {writes} writes");

        site.in_use.clear();
        site.settle();
        assert!(site.items().is_empty(), "after {writes} writes");
    }
}

#[test]
fn a_dropped_role_is_closed_to_people_until_the_second_look() {
    let mut site = serving();
    site.delete("a");
    site.pass();
    site.used_by(ROLE, User::Instance("i-late".into()));
    site.pass();
    site.mapping("ada", maps(ROLE, person("ada")));
    assert_stalled(&site.settle().refusal("ada"), Reason::RoleConflict, "used by EC2 nodes");
    assert_eq!(site.entries(ROLE), [linux()]);
}

#[test]
fn a_group_that_comes_just_after_the_drop_gets_the_role_back() {
    let mut site = serving();
    site.delete("a");
    site.pass();
    site.pass();
    site.group("b", nodes_on(ROLE));
    let plan = site.pass();
    assert_eq!((plan.answer("b"), plan.claim_result("a").on_release()), (Ok(()), Ok(())));
    assert_eq!(site.entries(ROLE), [linux()]);
}

#[test]
fn a_role_is_not_dropped_while_a_new_group_is_about_to_claim_it() {
    for supplied in
        [json!({"instanceRoleARN": iam(WITH_PATH)}), json!({"instanceProfileARN": iam("instance-profile/p")})]
    {
        let mut site = serving();
        let newcomer = node_group(json!({"spec": {"iam": supplied}}));
        site.requests.push(Request::of_group(&newcomer, &workload_cluster(json!({}))));
        site.delete("a");
        site.settle();
        assert_eq!((site.entries(ROLE), site.has("a")), (vec![linux()], false));

        site.orphan("workers");
        site.settle();
        assert!(site.items().is_empty(), "it goes if the claim never comes");
    }
}

#[test]
fn drover_adds_one_copy_beside_eksctls_and_takes_only_that_away() {
    let mut site = Site::default();
    eksctl_creates_a_group(&mut site);
    eksctl_creates_a_group(&mut site);
    let before = site.aws_auth.clone();
    site.group("a", nodes_on(ROLE));
    site.group("b", nodes_on(ROLE));
    site.settle();
    assert_eq!(site.entries(ROLE).len(), 3);

    site.delete("a");
    site.delete("b");
    site.settle();
    assert_eq!(site.aws_auth, before);
}

#[test]
fn the_last_copy_is_drovers_once_eksctl_has_taken_its_own() {
    for eksctl_came_first in [true, false] {
        let mut site = if eksctl_came_first { Site::default() } else { serving() };
        eksctl_creates_a_group(&mut site);
        site.group("a", nodes_on(ROLE));
        site.settle();
        eksctl_deletes_its_group(&mut site);
        assert!(site.pass().edits.is_empty());
        assert_eq!(site.entries(ROLE), [linux()]);

        site.delete("a");
        site.settle();
        assert!(site.items().is_empty());
    }
}

#[test]
fn a_role_that_was_mapped_for_no_visible_reason_stays_mapped() {
    let mut site = Site::default();
    site.stranger_appends(ROLE, &linux());
    site.group("a", nodes_on(ROLE));
    site.settle();
    // A tool that keeps one entry for each ARN collapses the two.
    site.eksctl_removes_a_copy(ROLE);
    site.delete("a");
    let plan = site.settle();
    assert_eq!(site.entries(ROLE), [linux()]);
    assert_eq!(codes(&plan.findings), ["node-role-unclaimed"]);
}

#[test]
fn a_role_that_eks_strips_with_a_managed_group_is_back_in_one_pass() {
    let mut site = serving();
    site.group("managed", managed_nodes_on(ROLE));
    assert_eq!(codes(&site.settle().claim_result("a").findings), ["role-shared-with-managed"]);

    site.stranger_strips(ROLE);
    site.aws_error = Some("Rate exceeded");
    let plan = site.pass();
    assert_eq!(site.entries(ROLE), [linux()]);
    assert_eq!((plan.restored.len(), plan.restored[0].claimants.len()), (1, 2));
}

#[test]
fn fargate_coming_second_keeps_its_entry_and_the_nodes_keep_their_names() {
    let mut site = serving();
    site.stranger_appends(ROLE, &fargate());
    let plan = site.pass();
    assert_eq!(site.entries(ROLE), [fargate(), linux()]);
    assert_eq!(plan.answer("a"), Ok(()));
    assert_eq!(codes(&plan.claim_result("a").findings), ["fargate-conflict"]);

    site.delete("a");
    site.settle();
    assert_eq!(site.entries(ROLE), [fargate()]);
}

#[test]
fn leaving_does_not_hand_eksctls_nodes_to_fargates_entry() {
    let mut site = Site::default();
    eksctl_creates_a_group(&mut site);
    site.group("a", nodes_on(ROLE));
    site.settle();
    site.stranger_appends(ROLE, &fargate());
    site.settle();
    site.delete("a");
    site.settle();
    assert_eq!(site.entries(ROLE), [fargate(), linux()]);
}

#[test]
fn a_role_that_fargate_or_a_person_already_uses_is_refused_to_nodes() {
    for (incumbent, named) in [(fargate(), "used by Fargate"), (person("admin"), "\"admin\" in groups [admin]")] {
        let mut site = Site::default();
        site.stranger_appends(ROLE, &incumbent);
        site.group("a", nodes_on(ROLE));
        site.group("b", nodes_on("role/other"));
        let plan = site.settle();
        assert_stalled(&plan.refusal("a"), Reason::RoleConflict, named);
        assert_eq!(plan.answer("b"), Ok(()));

        site.delete("a");
        site.settle();
        assert_eq!((site.entries(ROLE), site.has("a")), (vec![incumbent], false));
    }
}

#[test]
fn linux_and_windows_share_one_entry_with_the_groups_of_both() {
    let mut site = serving();
    site.mapping("karpenter", maps(ROLE, windows()));
    let plan = site.pass();
    assert_eq!(site.entries(ROLE), [windows()]);
    assert_eq!((plan.answer("a"), plan.answer("karpenter")), (Ok(()), Ok(())));
    assert_eq!((codes(&plan.findings), plan.restored.len()), (vec!["role-shared-with-windows"], 0));
}

#[test]
fn a_crash_while_adding_the_windows_group_leaks_no_copy() {
    for writes in 0..WRITES {
        let mut site = serving();
        site.mapping("karpenter", maps(ROLE, windows()));
        site.crash_after(writes);
        site.settle();
        assert_eq!(site.entries(ROLE), [windows()], "after {writes} writes");

        site.delete("a");
        site.delete("karpenter");
        site.settle();
        assert!(site.items().is_empty(), "after {writes} writes");
    }
}

#[test]
fn drovers_copy_does_not_take_the_windows_group_from_others_nodes() {
    let mut site = Site::default();
    site.stranger_appends(ROLE, &windows());
    site.group("a", nodes_on(ROLE));
    site.settle();
    assert_eq!(site.entries(ROLE), [windows(), windows()]);
}

#[test]
fn only_a_managed_group_keeps_the_spelling_with_the_path_too() {
    let mut site = Site::default();
    site.group("a", nodes_on(WITH_PATH));
    site.settle();
    assert_eq!((site.entries(ROLE).len(), site.entries(WITH_PATH).len()), (1, 0));

    site.group("managed", managed_nodes_on(WITH_PATH));
    site.settle();
    site.stranger_strips(WITH_PATH);
    site.settle();
    assert_eq!((site.entries(ROLE).len(), site.entries(WITH_PATH).len()), (1, 1));

    site.delete("a");
    site.delete("managed");
    site.settle();
    assert!(site.items().is_empty());
}

#[test]
fn someone_elses_spelling_with_the_path_outlives_the_group() {
    let mut site = Site::default();
    site.stranger_appends(WITH_PATH, &linux());
    let before = site.aws_auth.clone();
    site.group("managed", managed_nodes_on(WITH_PATH));
    site.settle();
    site.delete("managed");
    site.settle();
    assert_eq!(site.aws_auth, before);
}

#[test]
fn a_vanished_groups_role_is_kept_and_is_its_own_again_when_it_returns() {
    let mut site = serving();
    site.orphan("a");
    site.group("b", nodes_on(ROLE));
    site.settle();
    site.delete("b");
    assert_eq!(codes(&site.settle().findings), ["claimant-missing"]);
    assert_eq!(site.entries(ROLE), [linux()]);

    // Restored from Git, it has no status yet, and so has not said what it claims.
    site.apply(ClaimantKind::NodeGroup, "a", Intent::Frozen);
    let plan = site.pass();
    assert!(plan.edits.is_empty() && plan.findings.is_empty());
    site.delete("a");
    site.settle();
    assert!(site.items().is_empty());
}

#[test]
fn a_vanished_groups_role_can_be_removed_by_hand_once_no_node_uses_it() {
    let mut site = serving();
    site.used_by(ROLE, User::DroverStack("drover-dev-platform-a".into()));
    site.orphan("a");
    site.stranger_strips(ROLE);
    site.settle();
    assert_eq!(site.entries(ROLE), [linux()]);

    site.in_use.clear();
    site.settle();
    assert!(site.items().is_empty() && !site.ledger().grants.contains_key(&key(ROLE)));
}
