//! Amazon Linux 2 and Ubuntu, where a shell script calls the image's `bootstrap.sh`.

use std::fmt::Write;

use drover_crds::{AmiFamily, Document};
use serde_json::json;

use super::commands::{self, FOLDER};
use super::mime::{self, Part};
use super::{Node, Registration, rewrite_line, with_flags};

const JOINING: &str = "\nexport CLUSTER_NAME=";
/// The file is for Drover's own call of the bootstrap. The edit is for EKS's, and for an override's.
const LABELLING: &str = r#"echo "$labels" >$dir/failed
sed -i --follow-symlinks "s|{KUBELET_EXTRA_ARGS:-}|{KUBELET_EXTRA_ARGS:-} --node-labels=$labels|" /etc/eks/bootstrap.sh"#;

pub fn user_data(node: &Node) -> Option<String> {
    let boot = &node.spec.boot;
    let mut scripts = Vec::new();
    match &node.registration {
        Some(registration) => scripts.push(joining(node, registration)),
        None => scripts.extend(node.max_pods().map(limiting_pods)),
    }
    let config = boot.kubelet_extra_config.as_ref().filter(|config| !config.0.is_empty());
    scripts.extend(config.map(|config| configuring(node, config)));
    let runner = commands::runner(&boot.pre_bootstrap_commands, LABELLING);
    mime::document(&runner.into_iter().chain(scripts.iter().map(|script| Part::script(script))).collect::<Vec<_>>())
}

/// Drover's part is the last that begins as it does, and in it the variables come before any override.
pub fn with_registration(text: &str, registration: &Registration) -> Option<String> {
    let delimiter = mime::delimiter(text)?;
    let mut parts: Vec<_> = text.split(&delimiter).map(String::from).collect();
    let own = parts.iter_mut().rfind(|part| part.contains(JOINING))?;
    *own = rewrite_line(own, "export NODE_LABELS=", |_| quoted(&registration.label_list()))?;
    *own = rewrite_line(own, "export NODE_TAINTS=", |_| quoted(&registration.taint_list()))?;
    *own = rewrite_line(own, "export KUBELET_EXTRA_ARGS=", |old| quoted(&with_flags(old, registration)))?;
    Some(parts.join(&delimiter))
}

/// The variables have eksctl's names, which override commands rely on.
fn joining(node: &Node, registration: &Registration) -> String {
    let cluster = node.cluster;
    let variables = [
        ("CLUSTER_NAME", cluster.name.clone()),
        ("API_SERVER_URL", cluster.endpoint.clone()),
        ("B64_CLUSTER_CA", cluster.certificate_authority.clone()),
        ("CLUSTER_DNS", node.cluster_dns()),
        ("CONTAINER_RUNTIME", "containerd".into()),
        ("NODE_LABELS", registration.label_list()),
        ("NODE_TAINTS", registration.taint_list()),
        ("KUBELET_EXTRA_ARGS", node.flags(registration)),
    ];
    let mut script = String::new();
    for (name, value) in variables {
        _ = writeln!(script, "export {name}={}", quoted(&value));
    }
    if !node.spec.boot.pre_bootstrap_commands.is_empty() {
        _ = writeln!(
            script,
            "test -s {FOLDER}/failed && failed=$(cat {FOLDER}/failed) &&\n  \
             NODE_LABELS=$NODE_LABELS,$failed KUBELET_EXTRA_ARGS=\"$KUBELET_EXTRA_ARGS --node-labels=$failed\""
        );
    }
    if let Some(command) = &node.spec.boot.override_bootstrap_command {
        // Commands that were written for eksctl begin by sourcing this file.
        let folder = "/var/lib/cloud/scripts/eksctl";
        if let Some(pods) = node.max_pods() {
            _ = writeln!(script, "export MAX_PODS={pods}");
        }
        return format!(
            "{script}mkdir -p {folder}\ntouch {folder}/bootstrap.helper.sh\n{}{}",
            shell_options(command).unwrap_or_default(),
            escaped_if_needed(command)
        );
    }
    script.push_str(r#"/etc/eks/bootstrap.sh "$CLUSTER_NAME" --dns-cluster-ip "$CLUSTER_DNS""#);
    // Ubuntu's script asks EKS for the rest.
    if node.spec.family() == AmiFamily::AmazonLinux2 {
        script.push_str(r#" --apiserver-endpoint "$API_SERVER_URL" --b64-cluster-ca "$B64_CLUSTER_CA""#);
        if node.max_pods().is_some() {
            script.push_str(" --use-max-pods false");
        }
        if cluster.is_ipv6() {
            _ = write!(script, " --ip-family ipv6 --service-ipv6-cidr {}", quoted(&cluster.service_cidr));
        }
    }
    script + r#" --kubelet-extra-args "$KUBELET_EXTRA_ARGS""#
}

/// An override runs within Drover's script, so this stands in for its `#!` line. `None` if nothing can.
pub fn shell_options(command: &str) -> Option<String> {
    let Some(line) = command.lines().next().and_then(|line| line.strip_prefix("#!")) else {
        return Some(String::new());
    };
    let are_for_set = |options: &str| options.len() > 1 && options.trim_end_matches(['e', 'u', 'v', 'x']) == "-";
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["/bin/bash" | "/bin/sh" | "/usr/bin/bash"] | ["/usr/bin/env", "bash" | "sh"] => Some(String::new()),
        ["/bin/bash" | "/bin/sh" | "/usr/bin/bash", options] if are_for_set(options) => {
            Some(format!("set {options}\n"))
        }
        _ => None,
    }
}

/// Whether an override that was written for eksctl gives the kubelet the labels that eksctl's helper script adds.
pub fn passes_on_eksctls_labels(command: &str) -> bool {
    command.contains("bootstrap.helper.sh")
        && ["NODE_LABELS", "KUBELET_EXTRA_ARGS"].iter().any(|it| command.contains(it))
}

/// The part must stay ASCII, or it would be encoded and its labels could no longer be changed.
fn escaped_if_needed(command: &str) -> String {
    if command.is_ascii() && !command.contains('\r') {
        return command.into();
    }
    format!("eval $'{}'", command.as_bytes().escape_ascii())
}

/// EKS calls the script with its own limit, and of two flags the later wins.
fn limiting_pods(pods: u32) -> String {
    format!(
        "# shellcheck disable=SC2016\n\
         sed -i 's/KUBELET_EXTRA_ARGS=$2/KUBELET_EXTRA_ARGS=\"$2 --max-pods={pods}\"/' /etc/eks/bootstrap.sh"
    )
}

/// After the bootstrap, which would overwrite the reservations and eviction thresholds.
fn configuring(node: &Node, config: &Document) -> String {
    let is_amazon_linux = node.spec.family() == AmiFamily::AmazonLinux2;
    let restart = if is_amazon_linux { "systemctl restart kubelet" } else { "snap restart kubelet-eks" };
    let mut config = json!(config);
    config.sort_all_objects();
    let (file, config) = ("/etc/kubernetes/kubelet/kubelet-config.json", quoted(&config.to_string()));
    format!(
        "set -e\n# shellcheck disable=SC2016\njq --argjson extra {config} '. * $extra' {file} >{file}.new\n\
         mv {file}.new {file}\n{restart}"
    )
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
