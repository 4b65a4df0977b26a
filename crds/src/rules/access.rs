//! The rules of principals and their grants.

use kube::core::Rule;

use super::{DNS_LABEL, arn, matching, rule, string_schemas};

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
    PermissionSetName: 128, [
        rule("!self.matches('^(arn:|AWSReservedSSO_)')", "must be the permission set's name, such as Admin, not its role or its ARN"),
        matching("[A-Za-z0-9_+=,.@-]{1,32}", "must be a permission set's name: up to 32 letters, digits and _+=,.@-"),
    ];
    TenantNamespace: 63, [
        matching(DNS_LABEL, "must be a namespace's name; there are no wildcards"),
        rule(
            "!(self in ['system', 'eks', 'aws', 'amazon', 'iam', 'arn'])",
            "would be the prefix of its usernames, and Kubernetes or EKS has that one; use another namespace",
        ),
    ];
    // One rule each, since there are many: CEL's budget counts every item that the lists could hold.
    TenantRoleArn: 640, [matching(
        "arn:aws[a-z-]*:iam::[0-9]{12}:role/[A-Za-z0-9_+=,.@/-]+",
        "must look like arn:aws:iam::111122223333:role/NAME; there are no wildcards",
    )];
    InstanceTypePattern: 40, [matching("[-a-z0-9.*]+", "must be an instance type, or a pattern such as m7*")];
    GroupPattern: 253, [matching("([^*{}]+[*]?|[*])", "must be a group's name, or the start of one and then *, as in shop:*")];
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

pub fn identity_mapping() -> [Rule; 7] {
    let grants_something = "has(self.nodeType) || has(self.username) || has(self.groups) && self.groups.size() > 0 \
                            || has(self.accessPolicies) && self.accessPolicies.size() > 0";
    [
        rule(
            "[has(self.arn), has(self.permissionSet), has(self.account)].exists_one(given, given)",
            "give either arn or account, or permissionSet in their place",
        ),
        rule(
            "!has(self.nodeType) || !(has(self.permissionSet) || has(self.expiresAt))",
            "is for nodes, whose role has no permission set and must not expire; remove permissionSet and expiresAt",
        )
        .field_path(".nodeType"),
        rule(&format!("!has(self.permissionSet) || {grants_something}"), "grants nothing; give username, groups or accessPolicies")
            .field_path(".permissionSet"),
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
            &format!("!has(self.arn) || {grants_something}"),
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

pub fn workload_cluster() -> [Rule; 1] {
    [rule(
        "!has(self.tenants) || self.tenants.all(tenant, !(tenant.__namespace__ in self.allowedNamespaces))",
        "has a namespace that is in allowedNamespaces too, and so has no limits; remove it from one of the two",
    )
    .field_path(".tenants")]
}
