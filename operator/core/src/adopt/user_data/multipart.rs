//! Amazon Linux 2023, and managed Amazon Linux 2: a MIME part for each command and for each NodeConfig.

use drover_crds::AmiFamily;
use serde_json::{Value, json};

use super::{UserData, pruned, yaml};

const SHEBANG: &str = "#!/bin/bash\n";
const OWN_FLAGS: [&str; 3] = ["--node-labels=", "--register-with-taints=", "--max-pods="];

pub fn read(text: &str, boots_itself: bool) -> Option<UserData> {
    let document = mailparse::parse_mail(text.trim_start().as_bytes()).ok()?;
    if !document.ctype.params.contains_key("boundary") {
        return None;
    }
    let mut read = UserData::default();
    for part in &document.subparts {
        // eksctl writes UTF-8, whatever character set a part names.
        let body = String::from_utf8(part.get_body_raw().ok()?).ok()?;
        let (type_, body) = (part.ctype.mimetype.as_str(), body.as_str());
        if type_ == "application/node.eks.aws" {
            let is_first = read.family.replace(AmiFamily::AmazonLinux2023).is_none();
            take_node_config(&mut read, body, boots_itself && is_first)?;
        } else if let Some(pods) = max_pods_in(body) {
            read.boot.max_pods_per_node = Some(pods);
        } else if !is_eksctls_own(body) {
            if type_ != "text/x-shellscript" {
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

/// eksctl writes one that joins the cluster, where EKS does not, and one with nothing but `maxPods`. Any other is the
/// user's, and is kept whole. A spec has room for one of those.
fn take_node_config(read: &mut UserData, text: &str, may_join: bool) -> Option<()> {
    let config = yaml(text)?;
    let kubelet = &config["spec"]["kubelet"];
    let spec = pruned(config["spec"].clone());
    let flags: Vec<_> = kubelet["flags"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let only_limits_pods = spec == json!({"kubelet": {"config": {"maxPods": kubelet["config"]["maxPods"]}}});
    if only_limits_pods || may_join && only_joins(&spec, &flags) {
        read.take_flags(&flags.join(" "));
        read.take_kubelet_config(kubelet["config"].as_object().cloned().unwrap_or_default());
    } else if read.boot.override_bootstrap_command.replace(text.into()).is_some() {
        return None;
    }
    Some(())
}

/// Whether it names the cluster, and has nothing that the fields of a spec would not bring back.
fn only_joins(spec: &Value, flags: &[&str]) -> bool {
    let has_only = |map: &Value, names: [&str; 2]| {
        map.as_object().is_some_and(|fields| fields.keys().all(|key| names.contains(&key.as_str())))
    };
    let is_own = |flag: &str| OWN_FLAGS.iter().any(|own| flag.starts_with(own));
    spec["cluster"]["name"].is_string()
        && has_only(spec, ["cluster", "kubelet"])
        && has_only(&spec["kubelet"], ["config", "flags"])
        && flags.iter().flat_map(|flag| flag.split_whitespace()).all(is_own)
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
