//! What the API server refuses at `kubectl apply`. Every string, list and map is bounded, to fit CEL's cost budget.

mod access;
mod node_group;

use kube::core::Rule;

pub use self::access::*;
pub use self::node_group::*;

const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

const MOMENT: &str = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]\
                      ([.][0-9]{1,9})?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])";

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

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                let rules = $rules;
                schemars::json_schema!({"type": "string", "maxLength": $max_length, "x-kubernetes-validations": rules})
            }
        }
    )*};
}
use string_schemas;

string_schemas! {
    RoleArn: 640, arn("role", "arn:aws:iam::111122223333:role/NAME");
    ProfileArn: 700, arn("instance-profile", "arn:aws:iam::111122223333:instance-profile/NAME");
    ExternalId: 1224, [matching("[A-Za-z0-9_+=,.@:/-]{2,}", "must be 2 or more letters, digits and _+=,.@:/-")];
    EksName: 100, [matching("[0-9A-Za-z][A-Za-z0-9_-]*", "must be an EKS cluster's name, of letters, digits, - and _, not its ARN")];
    Region: 32, [
        matching("[a-z]{2,4}(-[a-z]+)+-[0-9]+", "must be an AWS region, such as eu-west-1"),
        rule("self == oldSelf", "cannot change; make another WorkloadCluster"),
    ];
    NamespaceName: 63, [matching(DNS_LABEL, "must be a namespace's name; there are no wildcards")];
    ClusterRef: 253, [
        matching(&format!("{DNS_LABEL}([.]{DNS_LABEL})*"), "must be the metadata.name of a WorkloadCluster"),
        rule("self == oldSelf", "cannot change; make another resource for the other cluster"),
    ];
    ClusterName: 253, [
        matching(&format!("{DNS_LABEL}([.]{DNS_LABEL})*"), "must be the metadata.name of a WorkloadCluster"),
    ];
    ReleaseName: 32, [matching(
        "([0-9]{1,2}[.][0-9]{1,3}[.][0-9]{1,3}-[0-9a-f]{8}|ami-[0-9a-f]{8,17})",
        "must be a release such as 1.34.2-20260108, or for Windows and Ubuntu an image's id",
    )];
    Moment: 40, [
        matching(MOMENT, "must be a date and time with its offset, such as 2027-11-25T00:00:00Z"),
        rule(
            "!self.matches('^(.{4}-(02-3|(04|06|09|11)-31)|..([02468][^048]|[13579][^26])-02-29)')",
            "is on a day that its month does not have; correct the date",
        ),
    ];
    TimeOfDay: 16, [matching("([01][0-9]|2[0-3]):[0-5][0-9]", "must be a time of day in quotes, such as \"22:00\"")];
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

pub fn freeze() -> [Rule; 1] {
    let is_malformed = format!("!self.from.matches('^{MOMENT}$') || !self.until.matches('^{MOMENT}$')");
    [rule(&format!("{is_malformed} || timestamp(self.until) > timestamp(self.from)"), "must be later than from")
        .field_path(".until")]
}

pub fn releases() -> [Rule; 1] {
    [rule(
        "!has(self.soak) || has(self.follow) && self.follow.size() > 0",
        "is the time served in other clusters; name them in follow, or use minAge",
    )
    .field_path(".soak")]
}
