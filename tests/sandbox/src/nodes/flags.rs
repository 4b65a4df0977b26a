//! The kubelet's command line, judged as the kubelet judges it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use crate::kubernetes::{Taint, is_label_key, is_label_value};

const WELL_KNOWN_LABELS: [&str; 10] = [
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

/// These have no effect here.
const OTHER_FLAGS: [&str; 7] =
    ["--cluster-dns", "--eviction-hard", "--feature-gates", "--kube-reserved", "--node-ip", "--system-reserved", "--v"];

#[derive(Debug, Default)]
pub struct KubeletFlags {
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    pub max_pods: Option<u64>,
}

impl KubeletFlags {
    pub fn parse(arguments: &[String]) -> Result<Self> {
        let mut flags = Self::default();
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            match argument.split_once('=').or_else(|| Some((argument.as_str(), arguments.next()?.as_str()))) {
                Some(("--node-labels", labels)) => flags.labels.extend(list(labels, label)?),
                // Labels accumulate over repeated flags. Taints do not.
                Some(("--register-with-taints", taints)) => flags.taints = list(taints, Taint::parse)?,
                Some(("--max-pods", count)) => flags.max_pods = Some(count.parse().context("invalid --max-pods")?),
                Some((name, _)) if OTHER_FLAGS.contains(&name) => {}
                _ => bail!("unknown flag: {argument}"),
            }
        }
        Ok(flags)
    }
}

fn list<T>(text: &str, parse: fn(&str) -> Result<T>) -> Result<Vec<T>> {
    text.split(',').filter(|item| !item.is_empty()).map(parse).collect()
}

fn label(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').with_context(|| format!("malformed pair, expect string=string: {text}"))?;
    ensure!(is_label_key(key) && is_label_value(value), "invalid node labels: {text}");
    ensure!(
        may_set(key),
        "unknown 'kubernetes.io' or 'k8s.io' labels specified with --node-labels: [{key}]; --node-labels in the \
         'kubernetes.io' namespace must begin with an allowed prefix (kubelet.kubernetes.io, node.kubernetes.io)"
    );
    Ok((key.into(), value.into()))
}

fn may_set(key: &str) -> bool {
    let prefix = key.split_once('/').map_or("", |(prefix, _)| prefix);
    let is_under = |domain| prefix.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    !(is_under("kubernetes.io") || is_under("k8s.io"))
        || is_under("kubelet.kubernetes.io")
        || is_under("node.kubernetes.io")
        || WELL_KNOWN_LABELS.contains(&key)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(flag: &str) -> bool {
        KubeletFlags::parse(&[flag.to_owned()]).is_ok()
    }

    #[test]
    fn labels_are_judged_as_by_a_kubelet() {
        for label in ["a=", "node.k8s/role=x", "cluster.x-k8s.io/a=b", "a.node.kubernetes.io/b=c", "kubernetes.io/os=x"]
        {
            assert!(accepts(&format!("--node-labels={label}")), "{label}");
        }
        for label in ["node-role.kubernetes.io/db=", "kubernetes.io/role=x", "node.k8s.io/a=b", "a", "a=-", "A.b/c=d"] {
            assert!(!accepts(&format!("--node-labels={label}")), "{label}");
        }
    }

    #[test]
    fn a_taint_needs_a_known_effect() {
        assert!(accepts("--register-with-taints=a=b:NoSchedule,c:NoExecute,d=:PreferNoSchedule"));
        assert!(!accepts("--register-with-taints=a=b:NO_SCHEDULE"));
        assert!(!accepts("--register-with-taints=a=b"));
    }
}
