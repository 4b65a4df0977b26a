//! The rules of a NodeGroup.

use kube::core::Rule;

use super::{DNS_LABEL, matching, rule, string_schemas};

const LABEL_NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";

string_schemas! {
    InstanceType: 64, [matching("[a-z][a-z0-9-]*[.][a-z0-9-]+", "must be one EC2 instance type, such as m6i.large")];
    SubnetId: 64, [matching("subnet-[0-9a-f]{8,17}", "must be a subnet id, such as subnet-0123456789abcdef0")];
    Version: 16, [matching("1[.][1-9][0-9]{1,2}", "must be a Kubernetes minor version in quotes, such as \"1.34\"")];
    ReleaseVersion: 32, [matching(
        "(Latest|1[.][1-9][0-9]{1,2}[.][0-9]{1,3}-[0-9]{8})",
        "must be Latest, or a release such as 1.34.2-20260108",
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
