//! An IdentityMapping owns its principal, and the incumbent wins.

use drover_core::access::{Claim, Consent, Identity, Intent, Request};
use drover_crds::Reason;

use crate::support::identities::{fargate, linux, person};
use crate::support::site::{Answers, Site, WRITES, codes, maps, maps_account, nodes_on};
use crate::support::{ACCOUNT, arn, assert_stalled, at, iam};

const ADMIN: &str = "role/admin";

/// Mapping `first` has made the role `ada`.
fn granted() -> Site {
    let mut site = Site::default();
    site.mapping("first", maps(ADMIN, person("ada")));
    site.settle();
    site
}

#[test]
fn a_mapping_is_granted_changed_and_revoked_with_its_resource() {
    let mut site = granted();
    site.mapping("first", maps(ADMIN, person("bo")));
    assert!(site.pass().restored.is_empty());
    assert_eq!(site.entries(ADMIN), [person("bo")]);

    site.mapping("first", maps("user/staff/bo", person("bo")));
    site.pass();
    assert_eq!(site.aws_auth["mapRoles"], "[]\n");
    assert!(site.aws_auth["mapUsers"].starts_with(&format!("- userarn: {}\n", iam("user/staff/bo"))));

    site.delete("first");
    assert_eq!(site.pass().claim_result("first").on_release(), Ok(()));
    assert!(site.items().is_empty() && site.ledger().grants.is_empty());
}

#[test]
fn a_role_is_written_without_its_path() {
    let mut site = Site::default();
    site.mapping("sso", maps("role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Admin_01", person("ada")));
    site.pass();
    assert_eq!(site.items()[0]["rolearn"], iam("role/AWSReservedSSO_Admin_01"));
}

#[test]
fn a_principal_that_is_mapped_differently_is_taken_only_by_adopting() {
    let mut site = Site::default();
    site.stranger_appends(ADMIN, &person("root"));
    site.mapping("first", maps(ADMIN, person("ada")));
    assert_stalled(&site.settle().refusal("first"), Reason::AlreadyMapped, "spec.adopt");
    site.delete("first");
    site.settle();
    assert_eq!(site.entries(ADMIN), [person("root")]);

    site.mapping("first", Claim { adopt: true, ..maps(ADMIN, person("ada")) });
    assert_eq!(site.pass().answer("first"), Ok(()));
    assert_eq!(site.entries(ADMIN), [person("ada")]);
}

#[test]
fn an_entry_that_means_the_same_is_taken_over_without_a_write() {
    let identity = |groups: [&str; 2]| Identity { username: "ada".into(), groups: groups.map(Into::into).into() };
    let mut site = Site::default();
    site.stranger_appends("role/Admin", &identity(["b", "a"]));
    site.mapping("first", maps(ADMIN, identity(["a", "b"])));
    let plan = site.pass();
    assert_eq!((plan.answer("first"), plan.edits.len()), (Ok(()), 0));
}

#[test]
fn revoking_uncovers_no_older_duplicate_in_any_spelling_or_section() {
    let mut site = Site::default();
    site.write("mapUsers", &format!("- {{userarn: '{}', groups: ['system:masters']}}\n", iam(ADMIN)));
    site.stranger_appends("role/ADMIN", &person("root"));
    site.stranger_appends(ADMIN, &person("ada"));
    site.mapping("first", maps(ADMIN, person("ada"))).consent = Consent::EarlierGrant;
    site.settle();
    site.delete("first");
    site.pass();
    assert!(site.items().is_empty());
}

#[test]
fn a_user_who_is_answered_at_random_is_not_yet_mapped() {
    let mut site = Site::default();
    site.mapping("ada", maps("user/ada", person("ada")));
    site.settle();
    site.stranger_appends("user/Ada", &person("root"));
    assert_eq!(site.pass().restored.len(), 1);
    assert_eq!(site.entries("user/ada"), [person("ada")]);
}

#[test]
fn of_two_mappings_the_ledgers_wins_even_against_an_older_one_that_adopts() {
    let mut site = granted();
    site.mapping("second", Claim { adopt: true, ..maps(ADMIN, person("bo")) }).created = at(-60);
    assert_stalled(&site.settle().refusal("second"), Reason::MappingConflict, "IdentityMapping platform/first");

    site.request("first").intent = Intent::Frozen;
    assert_stalled(&site.settle().refusal("second"), Reason::MappingConflict, "came first");
    site.delete("second");
    site.settle();
    assert_eq!(site.entries(ADMIN), [person("ada")]);
}

#[test]
fn of_two_new_mappings_the_older_wins() {
    let mut site = Site::default();
    site.mapping("a-newer", maps(ADMIN, person("bo")));
    site.mapping("z-older", maps(ADMIN, person("ada"))).created = at(-60);
    assert_stalled(&site.pass().refusal("a-newer"), Reason::MappingConflict, "z-older");
    assert_eq!(site.entries(ADMIN), [person("ada")]);
}

#[test]
fn a_successor_takes_over_without_a_gap() {
    let mut site = granted();
    site.mapping("second", maps(ADMIN, person("bo")));
    site.delete("first");
    let plan = site.pass();
    assert_eq!((plan.claim_result("first").on_release(), plan.answer("second")), (Ok(()), Ok(())));
    assert_eq!(site.entries(ADMIN), [person("bo")]);
}

#[test]
fn not_even_adopting_puts_a_person_on_a_node_role() {
    for (nodes, named) in [(linux(), "EC2 nodes"), (fargate(), "Fargate")] {
        let mut site = Site::default();
        site.stranger_appends(ADMIN, &nodes);
        site.mapping("first", Claim { adopt: true, ..maps(ADMIN, person("ada")) });
        assert_stalled(&site.settle().refusal("first"), Reason::RoleConflict, named);
        assert_eq!(site.entries(ADMIN), [nodes]);
    }
}

#[test]
fn a_persons_role_is_refused_to_nodes_even_while_its_entry_is_missing() {
    let mut site = granted();
    site.stranger_strips(ADMIN);
    site.group("workers", nodes_on(ADMIN)).created = at(-60);
    assert_stalled(&site.pass().refusal("workers"), Reason::RoleConflict, "\"ada\"");
    assert_eq!(site.entries(ADMIN), [person("ada")]);
}

#[test]
fn a_node_entry_added_to_a_persons_role_is_overridden_but_never_removed() {
    let mut site = granted();
    site.stranger_appends(ADMIN, &linux());
    assert_eq!(codes(&site.settle().findings), ["duplicate-conflicting", "no-node-mapping"]);
    assert_eq!(site.entries(ADMIN), [linux(), person("ada")]);
    site.delete("first");
    site.settle();
    assert_eq!(site.entries(ADMIN), [linux()]);
}

#[test]
fn drovers_own_and_protected_principals_are_refused_to_everyone() {
    let mut site = Site::default();
    (site.operator, site.protected) = (Some(arn("role/drover")), vec![arn("role/ops/Creator")]);
    site.mapping("own", Claim { adopt: true, ..maps("role/drover", person("ada")) });
    site.group("workers", nodes_on("role/creator"));
    let plan = site.settle();
    assert_stalled(&plan.refusal("own"), Reason::ProtectedPrincipal, "Drover itself");
    assert_stalled(&plan.refusal("workers"), Reason::ProtectedPrincipal, "spec.protectedARNs");
    assert!(site.aws_auth.is_empty());
}

#[test]
fn a_grant_that_has_since_been_protected_is_restored_but_neither_changed_nor_revoked() {
    let mut site = granted();
    site.protected = vec![arn(ADMIN)];
    site.stranger_strips(ADMIN);
    assert_eq!(site.pass().answer("first"), Ok(()));

    site.mapping("first", maps(ADMIN, person("bo")));
    assert_stalled(&site.settle().refusal("first"), Reason::ProtectedPrincipal, "spec.protectedARNs");
    site.delete("first");
    site.settle();
    assert_eq!((site.entries(ADMIN), site.has("first")), (vec![person("ada")], false));
}

#[test]
fn an_edit_by_hand_to_a_protected_principal_is_not_undone() {
    let mut site = granted();
    site.protected = vec![arn(ADMIN)];
    site.stranger_appends(ADMIN, &person("root"));
    assert_stalled(&site.settle().refusal("first"), Reason::ProtectedPrincipal, "spec.protectedARNs");
    assert_eq!(site.entries(ADMIN), [person("ada"), person("root")]);
}

#[test]
fn an_account_comes_and_goes_even_if_drover_is_in_it() {
    let mut site = Site::default();
    site.operator = Some(arn("role/drover"));
    site.write("mapAccounts", "- 444455556666\n");
    site.mapping("ours", maps_account(ACCOUNT));
    assert_eq!(site.settle().answer("ours"), Ok(()));
    assert_eq!(site.items(), ["444455556666", ACCOUNT]);
    site.delete("ours");
    site.settle();
    assert_eq!(site.aws_auth["mapAccounts"], "- 444455556666\n");
}

#[test]
fn an_account_that_drover_may_be_signing_in_through_is_protected() {
    let mut site = Site::default();
    site.operator = Some(arn("role/drover"));
    site.write("mapAccounts", &format!("- {ACCOUNT}\n"));
    site.mapping("ours", maps_account(ACCOUNT));
    assert_stalled(&site.settle().refusal("ours"), Reason::ProtectedPrincipal, "Drover itself");

    site.stranger_appends("role/drover", &person("drover"));
    assert_eq!(site.settle().answer("ours"), Ok(()));
}

#[test]
fn a_handover_that_crashes_at_any_write_leaves_no_access_unrecorded() {
    for writes in 0..=WRITES {
        let mut site = granted();
        site.delete("first");
        site.mapping("second", maps(ADMIN, person("bo")));
        site.crash_after(writes);
        let requests = std::mem::take(&mut site.requests);
        site.settle();
        assert_eq!((site.ledger().grants.len(), site.entries(ADMIN).len()), (1, 1), "after {writes} writes");

        site.requests = requests;
        assert_eq!((site.settle().answer("second"), site.entries(ADMIN)), (Ok(()), vec![person("bo")]));
        assert!(site.ledger().grants.values().all(|grant| !grant.is_changing));
    }
}

#[test]
fn an_overlay_that_is_lost_before_it_reached_aws_auth_leaves_the_standing_mapping_in_charge() {
    let mut site = granted();
    let expires_at = Some(at(site.eks.now + 1000));
    site.mapping("on-call", Claim { expires_at, ..maps(ADMIN, person("on-call")) }).expires_at = expires_at;
    site.crash_after(2);
    site.orphan("on-call");
    site.mapping("first", maps(ADMIN, person("bo")));
    site.settle();
    assert_eq!(site.entries(ADMIN), [person("bo")]);
}

#[test]
fn an_edit_that_only_aws_auth_has_when_its_mapping_is_lost_is_reported() {
    let mut site = granted();
    site.mapping("first", maps(ADMIN, person("bo")));
    site.crash_after(3);
    site.orphan("first");
    assert!(codes(&site.settle().findings).contains(&"access-remains"));
    assert_eq!(site.entries(ADMIN), [person("bo")]);
}

#[test]
fn a_vanished_mappings_grant_is_kept_but_never_given_back() {
    let mut site = granted();
    site.orphan("first");
    site.mapping("second", maps(ADMIN, person("bo")));
    let plan = site.settle();
    assert_eq!(
        (codes(&plan.findings), site.entries(ADMIN)),
        (vec!["claimant-missing", "no-node-mapping"], vec![person("ada")])
    );
    assert_stalled(&plan.refusal("second"), Reason::AlreadyMapped, "\"ada\"");

    site.orphan("second");
    site.stranger_strips(ADMIN);
    site.settle();
    assert!(site.items().is_empty() && site.ledger().grants.is_empty());
}

/// Mappings `0` to `count - 1`, the oldest first.
fn many(count: i64, claim: impl Fn(i64) -> Claim) -> Site {
    let mut site = Site::default();
    let model = site.mapping("model", claim(0)).clone();
    let request = |number| {
        let mut request = Request { created: at(number), intent: Intent::Claims(vec![claim(number)]), ..model.clone() };
        request.claimant.name = number.to_string();
        request
    };
    site.requests = (0..count).rev().map(request).collect();
    site
}

#[test]
fn mappings_past_3000_are_refused_newest_first_and_nodes_still_get_in() {
    let mut site = many(3002, |number| maps(&format!("user/{number}"), person("u")));
    site.group("workers", nodes_on("role/nodes")).created = at(9000);
    let plan = site.pass();
    assert_eq!((plan.answer("2999"), plan.answer("workers")), (Ok(()), Ok(())));
    for newest in ["3000", "3001"] {
        assert_stalled(&plan.refusal(newest), Reason::AwsAuthFull, "3000 mappings");
    }
}

#[test]
fn a_nearly_full_config_map_refuses_a_mapping_and_takes_a_node_role() {
    let mut site = Site::default();
    site.write("notes", &"x".repeat((896 << 10) - 200));
    site.mapping("large", maps("user/large", person(&"x".repeat(200))));
    site.mapping("small", maps("user/small", person("x")));
    site.group("workers", nodes_on("role/nodes"));
    let plan = site.settle();
    assert_stalled(&plan.refusal("large"), Reason::AwsAuthFull, "896 KiB");
    assert_eq!((plan.answer("small"), plan.answer("workers")), (Ok(()), Ok(())));
}

#[test]
fn mappings_of_node_roles_cannot_overfill_the_ledger() {
    let mut site = many(2000, |number| maps(&format!("role/{number:064}"), linux()));
    // The first pass asks IAM about the roles.
    site.pass();
    let plan = site.pass();
    assert_stalled(&plan.refusal("1999"), Reason::AwsAuthFull, "delete some mappings");
    assert!(site.ledger.values().map(String::len).sum::<usize>() <= 896 << 10);
}
