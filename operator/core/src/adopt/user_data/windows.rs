//! Windows: one PowerShell script. It names the bootstrap script and runs the user's commands. Then comes either
//! eksctl's call, or its variables and the user's override.

use std::sync::LazyLock;

use drover_crds::AmiFamily;
use regex_lite::Regex;

use super::UserData;

const SCRIPT_FILE: &str = "[string]$EKSBootstrapScriptFile =";

/// What eksctl sets for an override.
static VARIABLES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?m)^\[string\]\$EKSClusterName = .*\n",
        r"(\[string\]\$(APIServerEndpoint|Base64ClusterCA|ServiceCIDR|DNSClusterIP|ContainerRuntime) = .*\n)*",
        r"\[string\]\$KubeletExtraArgs = .*\n",
        r"(\$KubeletExtraArgsMap = .*\n)?",
    );
    Regex::new(pattern).expect("the pattern is valid")
});

/// eksctl's own call. One with a variable, another parameter or another flag is the user's.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?m)^& \$EKSBootstrapScriptFile",
        r#"( -(EKSClusterName|APIServerEndpoint|Base64ClusterCA|ServiceCIDR|DNSClusterIP|ContainerRuntime) "[^"$]*")+"#,
        r#" -KubeletExtraArgs "( ?--(node-labels|register-with-taints|max-pods)=[^ "$]*)*""#,
        r"( 3>&1 4>&1 5>&1 6>&1)?\s*\z",
    );
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn read(text: &str, boots_itself: bool) -> UserData {
    let mut read = UserData { family: Some(AmiFamily::WindowsServer2022CoreContainer), ..UserData::default() };
    let script = text.trim().trim_start_matches("<powershell>").trim_end_matches("</powershell>").trim_start();
    let mut script = script.strip_suffix('\n').unwrap_or(script);
    if script.starts_with(SCRIPT_FILE) {
        script = script.split_once('\n').unwrap_or_default().1;
    }

    let (commands, own, overriding) = if boots_itself { split(script) } else { (script, "", "") };
    read.take_flags(&own.replace('\n', " "));
    if let Some((_, rest)) = own.split_once("DNSClusterIP") {
        let address = rest.split(['"', '\'']).nth(1).filter(|address| !address.is_empty());
        read.boot.cluster_dns = address.map(String::from);
    }
    if !commands.trim().is_empty() {
        read.boot.pre_bootstrap_commands.push(commands.trim_end().lines().collect::<Vec<_>>().join("\n"));
    }
    if !overriding.trim().is_empty() {
        read.boot.override_bootstrap_command = Some(overriding.into());
    }
    read
}

/// The user's commands, eksctl's own lines, and the override.
fn split(script: &str) -> (&str, &str, &str) {
    match VARIABLES.find(script).or_else(|| CALL.find(script)) {
        Some(own) => (&script[..own.start()], own.as_str(), &script[own.end()..]),
        None => ("", "", script),
    }
}
