//! What the API server refuses at `kubectl apply`. Every string, list and map is bounded, to fit CEL's cost budget.

use std::borrow::Cow;

use kube::core::Rule;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const LABEL_NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";

fn rule(expression: &str, message: &str) -> Rule {
    Rule::new(expression).message(message)
}

fn matching(pattern: &str, message: &str) -> Rule {
    rule(&format!("self.matches('^{pattern}$')"), message)
}

/// Declares types that exist only to lend a string field their schema.
macro_rules! string_schemas {
    ($($name:ident: $max_length:literal, $rules:expr;)*) => {$(
        pub struct $name;

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                let rules = $rules;
                json_schema!({"type": "string", "maxLength": $max_length, "x-kubernetes-validations": rules})
            }
        }
    )*};
}

string_schemas! {
    RoleArn: 640, arn("role", "arn:aws:iam::111122223333:role/NAME");
    ProfileArn: 700, arn("instance-profile", "arn:aws:iam::111122223333:instance-profile/NAME");
    PrincipalArn: 640, arn("(role|user)", "arn:aws:iam::111122223333:role/NAME or ...:user/NAME");
    AccountId: 64, [matching("[0-9]{12}", "must be the 12 digits of an AWS account, in quotes")];
    ExternalId: 1224, [matching("[A-Za-z0-9_+=,.@:/-]{2,}", "must be 2 or more letters, digits and _+=,.@:/-")];
    EksName: 100, [matching("[0-9A-Za-z][A-Za-z0-9_-]*", "must be an EKS cluster's name, not its ARN")];
    Region: 32, [
        matching("[a-z]{2,4}(-[a-z]+)+-[0-9]+", "must be an AWS region, such as eu-west-1"),
        rule("self == oldSelf", "cannot change; make another WorkloadCluster"),
    ];
    NamespaceName: 63, [matching(DNS_LABEL, "must be a namespace's name; there are no wildcards")];
    ClusterRef: 253, [
        matching(&format!("{DNS_LABEL}([.]{DNS_LABEL})*"), "must be the metadata.name of a WorkloadCluster"),
        rule("self == oldSelf", "cannot change; make another resource for the other cluster"),
    ];
    InstanceType: 64, [matching("[a-z][a-z0-9-]*[.][a-z0-9-]+", "must be one EC2 instance type, such as m6i.large")];
    SubnetId: 64, [matching("subnet-[0-9a-f]{8,17}", "must be a subnet id, such as subnet-0123456789abcdef0")];
    Version: 16, [matching("1[.][1-9][0-9]{1,2}", "must be a Kubernetes minor version in quotes, such as \"1.34\"")];
    ReleaseVersion: 32, [matching(
        "(Latest|1[.][1-9][0-9]{1,2}[.][0-9]{1,3}-[0-9]{8})",
        "must be Latest, or a release such as 1.34.2-20260108",
    )];
    TimeOfDay: 16, [matching("([01][0-9]|2[0-3]):[0-5][0-9]", "must be a time of day in quotes, such as \"22:00\"")];
    LabelValue: 63, [matching(
        &format!("({LABEL_NAME})?"),
        "must be empty, or letters, digits, '-', '_' and '.' that begin and end with a letter or digit",
    )];
    TaintKey: 317, [rule(&is_qualified_name("self"), QUALIFIED_NAME)];
    Username: 253, identity_text();
    GroupName: 253, identity_text();
}

/// aws-auth stores any text without complaint, so each common way of never matching gets its own explanation.
fn arn(kinds: &str, example: &str) -> Vec<Rule> {
    let mut rules = vec![
        rule(
            "!self.matches('[<>${}*]')",
            "holds a placeholder or wildcard, which never matches; put in the real value",
        ),
        rule("!self.matches('^arn:[^:]*:iam:[^:]+:')", "has a region, which IAM ARNs never do; remove it"),
        rule("!self.matches('^arn:[^:]*:sts:')", "is an STS session, which never matches; use the role's IAM ARN"),
        matching(
            &format!("arn:aws[a-z-]*:iam::[0-9]{{12}}:{kinds}(/[A-Za-z0-9_+=,.@-]+)+"),
            &format!("must look like {example}"),
        ),
    ];
    if kinds != "instance-profile" {
        let message = "is an instance profile, which never signs in; use the ARN of its role";
        rules.insert(0, rule("!self.contains(':instance-profile/')", message));
    }
    rules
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

const QUALIFIED_NAME: &str = "must be a name of up to 63 letters, digits, '-', '_' and '.', after an optional DNS \
                              prefix and '/', such as example.com/team";

fn is_qualified_name(variable: &str) -> String {
    format!(
        "{variable}.matches('^({DNS_LABEL}([.]{DNS_LABEL})*/)?{LABEL_NAME}$') && !{variable}.matches('^[^/]{{254}}')"
    )
}

pub fn label_keys() -> [Rule; 2] {
    [
        rule(&format!("self.all(key, {})", is_qualified_name("key")), &format!("each key {QUALIFIED_NAME}")),
        rule(
            "self.all(key, !key.matches('^(eks[.]drover[.]dev/|eks[.]amazonaws[.]com/|\
             kubernetes[.]io/(hostname|os|arch)$)'))",
            "keys under eks.drover.dev/ and eks.amazonaws.com/, and kubernetes.io/hostname, os and arch, are set for \
             you; remove them",
        ),
    ]
}

pub fn taints() -> [Rule; 1] {
    [rule(
        "self.all(a, self.exists_one(b, a.key == b.key && a.effect == b.effect))",
        "two taints have the same key and effect, which a kubelet refuses; remove one",
    )]
}

pub fn node_group_name() -> [Rule; 1] {
    [rule(
        "self.metadata.name.size() <= 63",
        "metadata.name becomes a node label, so it must be 63 characters or fewer",
    )]
}

pub fn node_group() -> Vec<Rule> {
    let at_most = |low: &str, high: &str| {
        let expression = format!("!has(self.{low}) || !has(self.{high}) || self.{low} <= self.{high}");
        rule(&expression, &format!("{low} is above {high}; lower the first or raise the second"))
            .field_path(format!(".{low}"))
    };
    let when_managed = |expression: &str, field: &str, message: &str| {
        rule(&format!("self.type != 'Managed' || !has(self.{field}) || {expression}"), message)
            .field_path(format!(".{field}"))
    };
    vec![
        at_most("minSize", "maxSize"),
        at_most("minSize", "desiredCapacity"),
        at_most("desiredCapacity", "maxSize"),
        rule(
            "!has(self.version) || !has(self.releaseVersion) || self.releaseVersion == 'Latest' || \
             self.releaseVersion.startsWith(self.version + '.')",
            "is a release of another Kubernetes version than spec.version; make them agree",
        )
        .field_path(".releaseVersion"),
        when_managed(
            "self.maxSize >= 1",
            "maxSize",
            "EKS needs at least 1; set desiredCapacity to 0 for an empty group",
        ),
        when_managed(
            "self.taints.all(taint, taint.key.size() <= 63)",
            "taints",
            "EKS takes keys of up to 63 characters; shorten the key or use type SelfManaged",
        ),
    ]
}

pub fn rollout() -> [Rule; 1] {
    [rule(
        "!has(self.maxSurge) || !(self.maxSurge == 0 || self.maxSurge == '0%') || \
         has(self.maxUnavailable) && !(self.maxUnavailable == 0 || self.maxUnavailable == '0%')",
        "with a maxSurge of 0 no node could ever be replaced; set maxUnavailable to 1 or more",
    )]
}

pub fn identity_mapping() -> [Rule; 4] {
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
            "!has(self.arn) || has(self.nodeType) || has(self.username) || has(self.groups) && self.groups.size() > 0",
            "grants nothing; give username, groups or nodeType",
        )
        .field_path(".arn"),
    ]
}

/// Compares the effective name, so that writing out the default is no change.
pub fn workload_cluster_name() -> [Rule; 2] {
    [
        rule(
            "(has(self.spec.name) ? self.spec.name : self.metadata.name) == \
             (has(oldSelf.spec.name) ? oldSelf.spec.name : self.metadata.name)",
            "spec.name cannot change; make another WorkloadCluster",
        ),
        rule(
            "has(self.spec.name) || self.metadata.name.matches('^[a-z0-9-]{1,100}$')",
            "metadata.name cannot be an EKS cluster's name; set spec.name",
        ),
    ]
}
