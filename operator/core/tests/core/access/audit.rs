//! What is found in an aws-auth.

use drover_core::access::{AwsAuth, Data, audit};

use crate::support::iam;
use crate::support::identities::person;
use crate::support::site::{Site, codes};

#[test]
fn other_common_mistakes_are_named() {
    let role = |rest: &str| format!("- {{rolearn: '{}', {rest}}}", iam("role/a"));
    for (section, text, code) in [
        ("mapRoles", role("username: a, groups: admins"), "wrong-type"),
        ("mapRoles", role("username: a, group: [admins]"), "unknown-field"),
        ("mapRoles", role("username: a, groups: ['system:master']"), "suspect-group"),
        ("mapRoles", role("username: a, groups: ['a,b']"), "suspect-group"),
        ("mapRoles", role("username: 'system:node:{{EC2PrivateDNSName}}'"), "suspect-group"),
        ("mapRoles", role("username: a").replace("role/a", "role/*"), "arn-never-matches"),
        ("mapRoles", role("username: a").replace(":aws:", ":aws-gov:"), "arn-never-matches"),
        ("mapAccounts", "- 1111-2222-3333".into(), "arn-never-matches"),
    ] {
        let found = audit::findings(&AwsAuth::read(&Data::from([(section.into(), text.clone())])));
        assert_eq!(found.iter().map(|it| it.code.as_str()).collect::<Vec<_>>(), [code, "no-node-mapping"], "{text}");
    }
}

#[test]
fn what_is_left_open_at_the_end_of_a_section_is_reported_within_it() {
    let aws_auth = AwsAuth::read(&Data::from([("mapRoles".into(), "- username: a\n  groups: [a\n".into())]));
    assert!(matches!(aws_auth.sections()[0].health(), drover_core::access::Health::Broken { line: 2, .. }));
}

#[test]
fn the_operator_reports_what_the_audit_finds() {
    let mut site = Site::default();
    site.stranger_appends("role/eks/pathed", &person("ada"));
    assert_eq!(codes(&site.settle().findings), ["role-path", "no-node-mapping"]);
}
