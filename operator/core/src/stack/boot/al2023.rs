//! Amazon Linux 2023, where nodeadm merges NodeConfigs in order. Values are JSON: YAML that no text can break out of.

use serde_json::{Value, json};

use super::mime::{self, Part};
use super::{Node, Registration, commands, invalid, rewrite_line};
use crate::cluster::Cluster;
use crate::json_in_yaml;
use crate::report::Report;

const HEAD: &str = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:";
const FLAGS: &str = "    flags: ";
/// nodeadm has written the kubelet's flags before any script runs. It writes them again, and all its other files too,
/// if a script leaves it a drop-in. So Drover adds one only where the user's commands have.
const LABELLING: &str = r#"sed -i "s|--node-labels=|--node-labels=$labels,|" /etc/eks/kubelet/environment
test -n "$(ls /etc/eks/nodeadm.d 2>/dev/null)" || exit 1
cat >/etc/eks/nodeadm.d/drover.yaml <<END
{apiVersion: node.eks.aws/v1alpha1, kind: NodeConfig, spec: {kubelet: {flags: ["--node-labels=$labels"]}}}
END"#;

pub fn user_data(node: &Node) -> Result<Option<String>, Report> {
    let boot = &node.spec.boot;
    let own = node.registration.as_ref().map(|registration| joining(node.cluster, registration));
    let overriding = boot.override_bootstrap_command.as_deref().map(checked).transpose()?;
    let configs = [own, kubelet(node), overriding].into_iter().flatten().map(Part::node_config);
    let runner = commands::runner(&boot.pre_bootstrap_commands, LABELLING);
    Ok(mime::document(&configs.chain(runner).collect::<Vec<_>>()))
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

/// nodeadm stops at a part that it cannot read, and the node would never join.
fn checked(text: &str) -> Result<String, Report> {
    let config: Value = serde_saphyr::from_str(text).unwrap_or_default();
    if config["kind"] == "NodeConfig" && config["apiVersion"] == "node.eks.aws/v1alpha1" {
        return Ok(text.into());
    }
    Err(invalid(
        "on Amazon Linux 2023, which has no bootstrap.sh, spec.overrideBootstrapCommand must be the YAML of a \
         NodeConfig of node.eks.aws/v1alpha1; move shell commands to spec.preBootstrapCommands",
    ))
}
