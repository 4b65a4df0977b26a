//! Finding what uses a node role.

use drover_core::access::usage::{Mentions, Survey, User, mentions};
use serde_json::json;

use crate::support::identities::key;
use crate::support::{arn, iam};

#[test]
fn a_role_is_found_by_its_arn_or_its_name_in_any_case() {
    let mut survey = Survey::default();
    survey.add(&iam("role/eks/Nodes"), User::ManagedGroup("old".into()));
    survey.add("nodes", User::Instance("i-1".into()));
    survey.add("other-nodes", User::Instance("i-2".into()));
    assert_eq!(survey.users_of(&key("role/nodes")), [User::ManagedGroup("old".into()), User::Instance("i-1".into())]);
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
