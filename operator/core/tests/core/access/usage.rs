//! Finding what uses a node role.

use drover_core::access::usage::{Mentions, RoleUsage, User, mentions};
use serde_json::json;

use crate::support::identities::key;
use crate::support::{arn, iam};

#[test]
fn a_role_is_found_by_its_arn_or_its_name_in_any_case() {
    let mut role_usage = RoleUsage::default();
    role_usage.add(&iam("role/eks/Nodes"), User::ManagedGroup("old".into()));
    role_usage.add("nodes", User::Instance("i-1".into()));
    role_usage.add("other-nodes", User::Instance("i-2".into()));
    assert_eq!(
        role_usage.users_of(&key("role/nodes")),
        [User::ManagedGroup("old".into()), User::Instance("i-1".into())]
    );
}

#[test]
fn a_template_gives_away_its_roles_and_profiles() {
    let template = json!({"Resources": {
        "Group": {"Properties": {"NodeRole": iam("role/eks/managed")}},
        "Launch": {"Properties": {"IamInstanceProfile": {"Arn": iam("instance-profile/p")}}},
        "Profile": {"Properties": {"Roles": ["eks/named", {"Ref": "Role"}]}},
    }});
    let found =
        Mentions { role_names: vec!["managed".into(), "named".into()], profiles: vec![arn("instance-profile/p")] };
    assert_eq!(mentions(&template.to_string()), found);
    assert_eq!(mentions(&format!("NodeRole: {}\r\n", iam("role/yaml"))).role_names, ["yaml"]);
}
