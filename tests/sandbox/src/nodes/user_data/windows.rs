//! Windows, where the launch agent runs a PowerShell block that calls `Start-EKSBootstrap.ps1`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::bootstrap_script::GUESSED_DNS;
use super::{Bootstrap, Host, powershell};
use crate::aws::eks::user_data::WINDOWS_SCRIPT;

/// Lower-cased, since case does not matter.
const PARAMETERS: [&str; 9] = [
    "-apiserverendpoint",
    "-base64clusterca",
    "-containerruntime",
    "-dnsclusterip",
    "-eksclustername",
    "-excludedsnatcidrs",
    "-kubeletextraargs",
    "-kubeproxyextraargs",
    "-servicecidr",
];

/// EKS makes one script of the user's block and its own.
pub fn run(host: &mut Host) -> Result<Bootstrap> {
    let launch = &host.instance.launch;
    // The agent reads it in the system's code page.
    let user_data: String = launch.user_data.iter().copied().map(char::from).collect();
    let block = user_data.split_once("<powershell>").and_then(|(_, rest)| rest.split_once("</powershell>"));
    host.scripts.extend(block.map(|(block, _)| block.to_owned()));
    let script: Vec<_> = host.scripts.iter().chain(&launch.eks_user_data).map(String::as_str).collect();
    let trace = powershell::run(&script.join("\n"), WINDOWS_SCRIPT);
    host.commands = trace.commands;
    if let Some(error) = trace.error {
        return Err(error);
    }
    ensure!(trace.calls.len() < 2, "Start-EKSBootstrap.ps1: the service kubelet already exists");
    let call = trace.calls.first();
    let call = call.context("the kubelet is not started, since user data has not called Start-EKSBootstrap.ps1")?;
    bootstrap(host, call).context("Start-EKSBootstrap.ps1")
}

fn bootstrap(host: &Host, arguments: &[String]) -> Result<Bootstrap> {
    let mut given = BTreeMap::new();
    for pair in arguments.chunks(2) {
        let name = PARAMETERS.into_iter().find(|name| name.eq_ignore_ascii_case(&pair[0]));
        let name = name.with_context(|| format!("A parameter cannot be found that matches '{}'.", pair[0]))?;
        given.insert(name, pair.get(1).with_context(|| format!("Missing an argument for parameter '{name}'."))?);
    }
    let value = |name: &str| given.get(name).map(|value| value.as_str()).filter(|value| !value.is_empty());
    let name = value("-eksclustername").context("EKSClusterName is mandatory")?;
    let (endpoint, authority) =
        if let Some((endpoint, authority)) = value("-apiserverendpoint").zip(value("-base64clusterca")) {
            (endpoint, authority.to_owned())
        } else {
            let cluster = host.describe_cluster(name)?;
            (cluster.endpoint.as_str(), cluster.certificate_authority())
        };
    Ok(Bootstrap {
        cluster_name: name.into(),
        endpoint: endpoint.into(),
        certificate_authority: authority,
        service_cidr: value("-servicecidr").map(Into::into),
        is_ipv6: false,
        kubelet_flags: value("-kubeletextraargs").unwrap_or_default().split_whitespace().map(Into::into).collect(),
        kubelet_config: json!({"clusterDNS": [value("-dnsclusterip").unwrap_or(GUESSED_DNS)]}),
        settings: Value::Null,
    })
}
