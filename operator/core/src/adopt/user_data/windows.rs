//! Windows: one PowerShell script, in which the user's commands stand between eksctl's variables and its call.

use drover_crds::AmiFamily;

use super::UserData;

const VARIABLES: [&str; 9] = [
    "[string]$EKSBootstrapScriptFile =",
    "[string]$EKSClusterName =",
    "[string]$APIServerEndpoint =",
    "[string]$Base64ClusterCA =",
    "[string]$ServiceCIDR =",
    "[string]$DNSClusterIP =",
    "[string]$ContainerRuntime =",
    "[string]$KubeletExtraArgs =",
    "$KubeletExtraArgsMap =",
];

pub fn read(text: &str, boots_itself: bool) -> UserData {
    let script = text.trim().trim_start_matches("<powershell>").trim_end_matches("</powershell>").trim();
    let mut lines: Vec<_> = script.lines().collect();
    let variables = lines.iter().take_while(|line| VARIABLES.iter().any(|start| line.starts_with(start))).count();
    let mut own: Vec<_> = lines.drain(..variables).collect();
    // A call with variables in it is the user's own.
    let call = lines.pop_if(|line| line.starts_with("& $EKSBootstrapScriptFile -EKSClusterName \""));
    own.extend(call);

    let mut read = UserData { family: Some(AmiFamily::WindowsServer2022CoreContainer), ..UserData::default() };
    for line in own {
        read.take_flags(line);
        if let Some((_, rest)) = line.split_once("DNSClusterIP") {
            let address = rest.split(['"', '\'']).nth(1).filter(|address| !address.is_empty());
            read.boot.cluster_dns = address.map(String::from);
        }
    }
    let commands = Some(lines.join("\n")).filter(|commands| !commands.is_empty());
    if boots_itself && call.is_none() {
        read.boot.override_bootstrap_command = commands;
    } else {
        read.boot.pre_bootstrap_commands.extend(commands);
    }
    read
}
