//! Whether a role is one that instances can have.

use std::fmt::Display;

use drover_crds::Reason;
use serde_json::Value;

use crate::report::Report;

const EC2: [&str; 2] = ["ec2.amazonaws.com", "ec2.amazonaws.com.cn"];

/// Whether a trust policy, URL-encoded as IAM returns it, lets EC2 assume the role. `None` if it cannot be read.
///
/// Conditions are not evaluated: a conditional `Allow` counts, and a conditional `Deny` does not.
pub fn trusts_ec2(encoded: &str) -> Option<bool> {
    let policy: Value =
        serde_json::from_slice(&percent_encoding::percent_decode_str(encoded).collect::<Vec<_>>()).ok()?;
    let statements = || one_or_many(&policy["Statement"]).filter(|statement| is_about_ec2_assuming(statement));
    let is_allowed = statements().any(|statement| statement["Effect"] == "Allow");
    let is_denied = statements().any(|statement| statement["Effect"] == "Deny" && statement["Condition"].is_null());
    Some(is_allowed && !is_denied)
}

/// Refuses a role that does not trust EC2: whoever else can assume it could sign in as a node. `field` names the role.
pub fn not_for_nodes(role: impl Display, field: &str) -> Report {
    let message = format!(
        "the trust policy of {role} does not let EC2 assume it, so it is no role for nodes; correct {field}, or let \
         the role trust ec2.amazonaws.com"
    );
    Report::stalled(Reason::RoleNotForNodes, message)
}

fn is_about_ec2_assuming(statement: &Value) -> bool {
    let mut services = one_or_many(&statement["Principal"]["Service"]).filter_map(Value::as_str);
    let mut actions = one_or_many(&statement["Action"]).filter_map(Value::as_str);
    services.any(|service| EC2.contains(&service)) && actions.any(covers_assume_role)
}

fn covers_assume_role(action: &str) -> bool {
    const ASSUME_ROLE: &str = "sts:assumerole";
    let action = action.to_ascii_lowercase();
    action.strip_suffix('*').map_or(action == ASSUME_ROLE, |prefix| ASSUME_ROLE.starts_with(prefix))
}

fn one_or_many(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use serde_json::json;

    use super::*;

    fn statement(effect: &str, principal: &Value, action: &Value) -> Value {
        json!({"Effect": effect, "Principal": principal, "Action": action})
    }

    #[test]
    fn only_a_statement_that_lets_ec2_assume_the_role_counts() {
        let (ec2, assume) = (json!({"Service": "ec2.amazonaws.com"}), json!("sts:AssumeRole"));
        let several = json!({"Service": ["ssm.amazonaws.com", "ec2.amazonaws.com.cn"]});
        let account = json!({"AWS": "arn:aws:iam::111122223333:root"});
        for (statements, expected) in [
            (statement("Allow", &ec2, &assume), true),
            (json!([statement("Allow", &account, &assume), statement("Allow", &several, &json!(["STS:*"]))]), true),
            (statement("Allow", &account, &assume), false),
            (statement("Allow", &json!({"Service": "eks-fargate-pods.amazonaws.com"}), &assume), false),
            (statement("Allow", &ec2, &json!("sts:AssumeRoleWithWebIdentity")), false),
            (json!([statement("Allow", &ec2, &assume), statement("Deny", &ec2, &json!("*"))]), false),
            (Value::Null, false),
        ] {
            let document = json!({"Statement": statements}).to_string();
            let encoded = utf8_percent_encode(&document, NON_ALPHANUMERIC).to_string();
            assert_eq!(trusts_ec2(&encoded), Some(expected), "{document}");
        }
        assert_eq!(trusts_ec2("%7B"), None);
    }
}
