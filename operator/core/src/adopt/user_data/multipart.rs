//! Amazon Linux 2023, and managed Amazon Linux 2: a MIME part for each command and for each NodeConfig.

use drover_crds::AmiFamily;
use serde_json::{Value, json};

use super::{UserData, pruned, yaml};

const SHEBANG: &str = "#!/bin/bash\n";

pub fn read(text: &str, boots_itself: bool) -> Option<UserData> {
    let mut read = UserData::default();
    for (headers, body) in parts(text)? {
        if headers.contains("application/node.eks.aws") {
            read.family = Some(AmiFamily::AmazonLinux2023);
            take_node_config(&mut read, body)?;
        } else if let Some(pods) = max_pods_in(body) {
            read.boot.max_pods_per_node = Some(pods);
        } else if !is_eksctls_own(body) {
            if !headers.contains("text/x-shellscript") {
                return None;
            }
            read.boot.pre_bootstrap_commands.push(body.strip_prefix(SHEBANG).unwrap_or(body).into());
        }
    }
    if boots_itself && read.family.is_none() {
        read.family = Some(AmiFamily::AmazonLinux2);
        read.boot.override_bootstrap_command = read.boot.pre_bootstrap_commands.pop();
    }
    Some(read)
}

/// The headers and the body of each part.
fn parts(text: &str) -> Option<Vec<(&str, &str)>> {
    let (headers, body) = split_headers(text)?;
    let boundary = headers.split_once("boundary=")?.1.lines().next()?.trim().trim_matches('"');
    let delimiter = format!("--{boundary}");
    let parts = body.split(&delimiter).skip(1).take_while(|part| !part.starts_with("--"));
    let parts = parts.map(|part| {
        let (headers, body) = split_headers(part)?;
        // The last line break belongs to the delimiter.
        Some((headers, body.strip_suffix("\r\n").or(body.strip_suffix('\n')).unwrap_or(body)))
    });
    parts.collect()
}

fn split_headers(text: &str) -> Option<(&str, &str)> {
    ["\r\n\r\n", "\n\n"].iter().filter_map(|gap| text.split_once(gap)).min_by_key(|(headers, _)| headers.len())
}

/// eksctl writes one that names the cluster, or one with nothing but `maxPods`. Any other is the user's.
fn take_node_config(read: &mut UserData, text: &str) -> Option<()> {
    let spec = pruned(yaml(text)?).get("spec").cloned().unwrap_or_default();
    let kubelet = &spec["kubelet"];
    let flags: Vec<_> = kubelet["flags"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let is_main = read.labels.is_empty()
        && spec["cluster"]["name"].is_string()
        && flags.iter().any(|flag| flag.starts_with("--node-labels="));
    if is_main || spec == json!({"kubelet": {"config": {"maxPods": kubelet["config"]["maxPods"]}}}) {
        read.take_flags(&flags.join(" "));
        read.take_kubelet_config(kubelet["config"].as_object().cloned().unwrap_or_default());
    } else {
        read.boot.override_bootstrap_command = Some(text.into());
    }
    Some(())
}

/// On Amazon Linux 2, eksctl sets it by editing the bootstrap script that EKS is about to run.
fn max_pods_in(script: &str) -> Option<u32> {
    let edit = script.strip_prefix("#!/bin/sh\nset -ex\nsed -i ")?;
    let (_, rest) = edit.split_once("--max-pods=").or(edit.split_once(".maxPods="))?;
    rest.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

/// Its work-around for a lock file, and its installer of the EFA driver.
fn is_eksctls_own(script: &str) -> bool {
    let is_mend = script.starts_with("#!/bin/bash\n\nset -o errexit") && script.contains("xtables.lock");
    is_mend || script.contains("/aws-efa-installer/aws-efa-installer-latest.tar.gz")
}
