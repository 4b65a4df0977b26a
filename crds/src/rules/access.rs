//! The rules of principals and their grants.

use kube::core::Rule;

use super::{arn, matching, rule, string_schemas};

string_schemas! {
    PrincipalArn: 640, arn("(role|user)", "arn:aws:iam::111122223333:role/NAME or ...:user/NAME");
    AccountId: 64, [matching("[0-9]{12}", "must be the 12 digits of an AWS account, in quotes")];
    Username: 253, identity_text();
    GroupName: 253, identity_text();
    AccessPolicyArn: 200, [matching(
        "arn:aws[a-z-]*:eks::aws:cluster-access-policy/[A-Za-z0-9]+",
        "must be an EKS access policy, not an IAM one, such as \
         arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy",
    )];
    NamespacePattern: 63, [matching("[-a-z0-9*]+", "must be a namespace's name, or a pattern such as dev-*")];
}

fn identity_text() -> [Rule; 2] {
    let templates = "AccountID|SessionName|SessionNameRaw|AccessKeyID|EC2PrivateDNSName";
    [
        matching(
            r"[^\\pC\\pZ]([^\\pC]*[^\\pC\\pZ])?",
            "must not be empty, hold control characters, or begin or end with a space",
        ),
        matching(
            &format!("([^{{}}]|[{{][{{]({templates})[}}][}}])*"),
            "has an unknown template; there are {{AccountID}}, {{SessionName}}, {{SessionNameRaw}}, {{AccessKeyID}} \
             and {{EC2PrivateDNSName}}",
        ),
    ]
}

pub fn identity_mapping() -> [Rule; 5] {
    [
        rule("has(self.arn) != has(self.account)", "give either arn or account"),
        rule(
            "!has(self.account) || !(has(self.username) || has(self.groups) || has(self.nodeType))",
            "an account's callers sign in under their own ARNs; remove username, groups and nodeType",
        )
        .field_path(".account"),
        rule(
            "!has(self.nodeType) || \
             !(has(self.username) || has(self.groups) || has(self.arn) && self.arn.contains(':user/'))",
            "needs a role's ARN and sets the username and groups itself; remove those",
        )
        .field_path(".nodeType"),
        rule(
            "!has(self.accessPolicies) || self.accessPolicies.size() == 0 || !(has(self.account) || has(self.nodeType))",
            "cannot be given to an account or to nodes; remove them",
        )
        .field_path(".accessPolicies"),
        rule(
            "!has(self.arn) || has(self.nodeType) || has(self.username) || has(self.groups) && self.groups.size() > 0 \
             || has(self.accessPolicies) && self.accessPolicies.size() > 0",
            "grants nothing; give username, groups, accessPolicies or nodeType",
        )
        .field_path(".arn"),
    ]
}

pub fn access_scope() -> [Rule; 1] {
    [rule(
        "(self.type == 'namespace') == (has(self.namespaces) && self.namespaces.size() > 0)",
        "the type namespace needs at least one, and the type cluster takes none",
    )
    .field_path(".namespaces")]
}
