//! Windows, where a PowerShell block calls the image's bootstrap script.

use super::powershell::quoted;
use super::{Node, Registration, rewrite_line, windows_commands, with_flags};

/// The variables are named as the script's parameters are, which is what override commands for eksctl rely on.
const CALL: &str = "& $EKSBootstrapScriptFile -EKSClusterName $EKSClusterName -APIServerEndpoint $APIServerEndpoint \
                    -Base64ClusterCA $Base64ClusterCA -DNSClusterIP $DNSClusterIP -ServiceCIDR $ServiceCIDR \
                    -KubeletExtraArgs $KubeletExtraArgs 3>&1 4>&1 5>&1 6>&1";

pub fn user_data(node: &Node) -> Option<String> {
    let boot = &node.spec.boot;
    let mut lines = node.registration.as_ref().map(|registration| variables(node, registration)).unwrap_or_default();
    lines.extend(windows_commands::runner(&boot.pre_bootstrap_commands));
    if node.registration.is_some() {
        lines.push(boot.override_bootstrap_command.as_deref().unwrap_or(CALL).into());
    }
    (!lines.is_empty()).then(|| format!("<powershell>\n{}\n</powershell>\n", lines.join("\n")))
}

/// The variables come before any line of the user's.
pub fn with_registration(text: &str, registration: &Registration) -> Option<String> {
    rewrite_line(text, "$KubeletExtraArgs = ", |old| quoted(&with_flags(old, registration)))
}

fn variables(node: &Node, registration: &Registration) -> Vec<String> {
    let cluster = node.cluster;
    let variables = [
        ("EKSBootstrapScriptFile", r#""$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1""#.into()),
        ("EKSClusterName", quoted(&cluster.name)),
        ("APIServerEndpoint", quoted(&cluster.endpoint)),
        ("Base64ClusterCA", quoted(&cluster.certificate_authority)),
        ("DNSClusterIP", quoted(&node.cluster_dns())),
        ("ServiceCIDR", quoted(&cluster.service_cidr)),
        ("ContainerRuntime", quoted("containerd")),
        ("KubeletExtraArgs", quoted(&node.flags(registration))),
    ];
    variables.map(|(name, value)| format!("${name} = {value}")).into()
}
