//! Identity Center's roles, by the names of their permission sets.

use drover_core::iam::permission_set::{Lookup, PermissionSets};
use drover_core::report::Report;
use drover_crds::Reason;
use jiff::SignedDuration;
use serde_json::json;

use crate::support::site::{Answers, Site};
use crate::support::{arn, assert_waiting, at};

const LAG: SignedDuration = SignedDuration::from_secs(5);
const FIRST: &str = "role/aws-reserved/sso.amazonaws.com/eu-west-1/AWSReservedSSO_Admin_0123456789abcdef";
const SECOND: &str = "role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Admin_fedcba9876543210";

/// `SECOND` is the younger.
fn list(sets: &mut PermissionSets, roles: &[&str], now: i64) {
    let roles: Vec<_> = roles.iter().map(|role| (arn(role), at(i64::from(*role == SECOND)))).collect();
    sets.absorb(&roles, at(now), LAG);
}

#[test]
fn only_the_whole_name_under_identity_centers_own_path_counts() {
    for (role, is_found) in [
        (FIRST, true),
        (SECOND, true),
        ("role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Admin_ReadOnly_0123456789abcdef", false),
        ("role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Administrator_0123456789abcdef", false),
        ("role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_admin_0123456789abcdef", false),
        ("role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Admin_", false),
        ("role/aws-reserved/sso.amazonaws.com/a/b/AWSReservedSSO_Admin_0123456789abcdef", false),
        ("role/aws-reserved/sso.amazonaws.com.example/AWSReservedSSO_Admin_0123456789abcdef", false),
        ("role/mine/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Admin_0123456789abcdef", false),
        ("role/AWSReservedSSO_Admin_0123456789abcdef", false),
    ] {
        let mut sets = PermissionSets::default();
        list(&mut sets, &[role], 0);
        assert_eq!(sets.role_of("Admin") == Lookup::Found(&arn(role)), is_found, "{role}");
    }
}

#[test]
fn one_listing_is_no_proof_that_a_role_is_absent_or_has_come_back() {
    let (mut sets, first, second) = (PermissionSets::default(), arn(FIRST), arn(SECOND));
    assert_eq!(sets.role_of("Admin"), Lookup::Unknown);
    for (roles, now, expected) in [
        (&[][..], 0, Lookup::Unconfirmed),
        (&[], 5, Lookup::Absent),
        (&[FIRST], 10, Lookup::Found(&first)),
        (&[], 20, Lookup::Found(&first)),
        (&[SECOND, FIRST], 30, Lookup::Found(&first)),
        (&[SECOND], 40, Lookup::Found(&second)),
        (&[FIRST], 50, Lookup::Found(&second)),
        (&[], 54, Lookup::Found(&second)),
        (&[], 55, Lookup::Absent),
    ] {
        list(&mut sets, roles, now);
        assert_eq!(sets.role_of("Admin"), expected, "at {now}");
    }
}

#[test]
fn the_only_administrator_follows_its_role_and_a_failed_listing_revokes_nothing() {
    let spec = json!({"spec": {"arn": null, "permissionSet": "Admin", "username": "a", "groups": ["system:masters"]}});
    let [first, second] = [FIRST, SECOND].map(|role| format!("role/{}", arn(role).name()));
    for mut site in Site::in_each_backend() {
        let settle = |site: &mut Site| {
            site.resource("admins", spec.clone(), json!({}));
            (site.settle(), [&first, &second].map(|role| site.access(role).is_some()))
        };
        list(&mut site.permission_sets, &[], 0);
        let waiting = settle(&mut site).0.claim_result("admins").report.clone().unwrap();
        assert_waiting(&waiting, Reason::WaitingForPermissionSet, "permission set Admin; assign it");

        site.eks.create(FIRST);
        list(&mut site.permission_sets, &[FIRST], 10);
        assert_eq!(settle(&mut site).1, [true, false]);

        site.permission_sets = PermissionSets::default();
        site.permission_sets.failure = Some(Report::stalled(Reason::AwsAccessDenied, "iam:ListRoles"));
        let (plan, access) = settle(&mut site);
        assert_eq!((&plan.claim_result("admins").report, access), (&site.permission_sets.failure, [true, false]));

        site.eks.create(SECOND);
        list(&mut site.permission_sets, &[SECOND], 20);
        assert_eq!(settle(&mut site).1, [false, true]);

        list(&mut site.permission_sets, &[], 30);
        list(&mut site.permission_sets, &[], 40);
        assert_eq!(settle(&mut site).1, [false, false]);
    }
}
