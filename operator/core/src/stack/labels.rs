//! Which labels a node can be born with. The others are put on it once it has joined.

/// A kubelet exits at start if it is given any other label in Kubernetes' own domains.
pub fn kubelet_may_set(key: &str) -> bool {
    const ALLOWED: [&str; 10] = [
        "kubernetes.io/hostname",
        "kubernetes.io/arch",
        "kubernetes.io/os",
        "beta.kubernetes.io/arch",
        "beta.kubernetes.io/os",
        "beta.kubernetes.io/instance-type",
        "topology.kubernetes.io/region",
        "topology.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/region",
        "failure-domain.beta.kubernetes.io/zone",
    ];
    !is_reserved(key)
        || is_under(key, "kubelet.kubernetes.io")
        || is_under(key, "node.kubernetes.io")
        || ALLOWED.contains(&key)
}

/// EKS refuses empty values and long keys, and passes on reserved keys that then stop the kubelet.
pub fn eks_may_set(key: &str, value: &str) -> bool {
    !is_reserved(key) && !is_function(key) && key.len() <= 63 && !value.is_empty()
}

/// As keys in a template, CloudFormation would take these for functions.
pub fn is_function(key: &str) -> bool {
    ["Ref", "Condition"].contains(&key)
}

fn is_reserved(key: &str) -> bool {
    is_under(key, "kubernetes.io") || is_under(key, "k8s.io")
}

fn is_under(key: &str, domain: &str) -> bool {
    let rest = key.split_once('/').and_then(|(prefix, _)| prefix.strip_suffix(domain));
    rest.is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_that_would_stop_a_node_from_joining_are_held_back() {
        for (key, value, kubelet, eks) in [
            ("team", "a", true, true),
            ("team", "", true, false),
            ("node-role.kubernetes.io/db", "a", false, false),
            ("kubernetes.io/role", "a", false, false),
            ("node.k8s.io/a", "a", false, false),
            ("node.kubernetes.io/lifecycle", "a", true, false),
            ("a.kubelet.kubernetes.io/b", "a", true, false),
            ("mynode.kubernetes.io/b", "a", false, false),
            ("cluster.x-k8s.io/a", "a", true, true),
            ("Ref", "a", true, false),
        ] {
            assert_eq!((kubelet_may_set(key), eks_may_set(key, value)), (kubelet, eks), "{key}={value}");
        }
    }
}
