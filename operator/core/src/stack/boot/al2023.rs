//! Amazon Linux 2023, where nodeadm merges NodeConfigs in order. Values are JSON: YAML that no text can break out of.

use serde_json::{Value, json};

use super::mime::{self, Part};
use super::{Node, Registration, commands, rewrite_line};
use crate::cluster::Cluster;
use crate::json_in_yaml;

const HEAD: &str = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:";
const FLAGS: &str = "    flags: ";
/// nodeadm has written the kubelet's flags before any script runs. It writes them again, and all its other files too,
/// if a script leaves it a drop-in. So Drover adds one only where the user's commands have.
const LABELLING: &str = r#"sed -i "s|--node-labels=|--node-labels=$labels,|" /etc/eks/kubelet/environment
test -n "$(ls /etc/eks/nodeadm.d 2>/dev/null)" || exit 1
cat >/etc/eks/nodeadm.d/drover.yaml <<END
{apiVersion: node.eks.aws/v1alpha1, kind: NodeConfig, spec: {kubelet: {flags: ["--node-labels=$labels"]}}}
END"#;

pub fn user_data(node: &Node) -> Option<String> {
    let boot = &node.spec.boot;
    let own = node.registration.as_ref().map(|registration| joining(node.cluster, registration));
    let overriding = boot.override_bootstrap_command.clone();
    let configs = [own, kubelet(node), overriding].into_iter().flatten().map(Part::node_config);
    let runner = commands::runner(&boot.pre_bootstrap_commands, LABELLING);
    mime::document(&configs.chain(runner).collect::<Vec<_>>())
}

/// Drover's own part is the first, so no line of the user's is taken for it.
pub fn with_registration(text: &str, registration: &Registration) -> Option<String> {
    rewrite_line(text, FLAGS, |_| json!(registration.flags()).to_string())
}

fn joining(cluster: &Cluster, registration: &Registration) -> String {
    format!(
        "{HEAD}
  cluster:
    name: {}
    apiServerEndpoint: {}
    certificateAuthority: {}
    cidr: {}
  kubelet:
{FLAGS}{}
",
        json!(cluster.name),
        json!(cluster.endpoint),
        json!(cluster.certificate_authority),
        json!(cluster.service_cidr),
        json!(registration.flags()),
    )
}

fn kubelet(node: &Node) -> Option<String> {
    let boot = &node.spec.boot;
    let mut config = boot.kubelet_extra_config.clone().unwrap_or_default().0;
    config.extend(node.max_pods().map(|pods| ("maxPods".into(), json!(pods))));
    config.extend(boot.cluster_dns.as_ref().map(|address| ("clusterDNS".into(), json!([address]))));
    let mut config = Value::Object(Some(config).filter(|config| !config.is_empty())?);
    config.sort_all_objects();
    Some(format!("{HEAD}\n  kubelet:\n    config: {}\n", json_in_yaml::compact(&config)))
}
