//! The rules of a NodeGroup.

mod combinations;
mod parts;
mod texts;

use kube::core::Rule;

pub use self::combinations::node_group;
pub use self::parts::*;
pub use self::texts::*;
use super::{DNS_LABEL, matching, rule, string_schemas};

const LABEL_NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";

string_schemas! {
    Version: 16, [matching("1[.][1-9][0-9]{1,2}", "must be a Kubernetes minor version in quotes, such as \"1.34\"")];
    ReleaseVersion: 32, [matching(
        "(Latest|[0-9]{1,2}[.][0-9]{1,3}[.][0-9]{1,3}-[0-9a-f]{8})?",
        "must be Latest, or a release such as 1.34.2-20260108",
    )];
    GroupRef: 63, [matching(
        &format!("{DNS_LABEL}([.]{DNS_LABEL})*"),
        "must be the name of a NodeGroup in this namespace",
    )];
    LabelValue: 63, [matching(
        &format!("({LABEL_NAME})?"),
        "must be empty, or letters, digits, '-', '_' and '.' that begin and end with a letter or digit",
    )];
    TaintKey: 317, [rule(&is_qualified_name("self"), QUALIFIED_NAME)];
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

/// Together they would otherwise exceed the limit on a spec.
pub fn commands() -> [Rule; 1] {
    [rule(
        "self.map(command, command.size()).sum() <= 131072",
        "must be 131072 characters or fewer in all; have a short command download the rest",
    )]
}

pub fn taints() -> [Rule; 1] {
    [rule(
        "self.all(a, self.exists_one(b, a.key == b.key && a.effect == b.effect))",
        "two taints have the same key and effect, which a kubelet refuses; remove one",
    )]
}

pub fn node_group_name() -> [Rule; 2] {
    [
        rule(
            "self.metadata.name.size() <= 63",
            "metadata.name becomes a node label, so it must be 63 characters or fewer",
        ),
        rule(
            "!has(self.spec.name) || self.spec.name == self.metadata.name",
            "differs from metadata.name, which is what names the group; remove it",
        )
        .field_path(".spec.name"),
    ]
}

pub fn rollout() -> [Rule; 1] {
    [rule(
        "!has(self.maxSurge) || !(self.maxSurge == 0 || self.maxSurge == '0%') || \
         has(self.maxUnavailable) && !(self.maxUnavailable == 0 || self.maxUnavailable == '0%')",
        "with a maxSurge of 0 no node could ever be replaced; set maxUnavailable to 1 or more",
    )]
}

pub fn canary() -> [Rule; 1] {
    [rule(
        "!has(self.nodes) || !(self.nodes == 0 || self.nodes == '0%')",
        "must be 1 or more; remove canary to have none",
    )
    .field_path(".nodes")]
}

pub fn tag_keys() -> [Rule; 2] {
    [
        rule(
            "self.all(key, key.matches('^[A-Za-z0-9 _.:/=+@-]{1,128}$'))",
            "each key must be up to 128 ASCII letters, digits, spaces and _.:/=+-@",
        ),
        rule(
            "self.all(key, !key.matches('^((?i)aws:|eks:|Fn::|eks[.]drover[.]dev/)'))",
            "keys that begin with aws:, eks:, Fn:: or eks.drover.dev/ are reserved; remove them",
        ),
    ]
}
