//! User data: one file for each way of booting.
//!
//! Each keeps the labels and taints in a place of their own, so that [`with_registration`] can change them in a
//! deployed revision and leave the rest as it was.

mod al2023;
mod bottlerocket;
mod checks;
mod commands;
mod mime;
mod node_config;
mod powershell;
mod script;
mod windows;
mod windows_commands;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use drover_crds::{AmiFamily, NodeGroupSpec, Reason, System, Taint};

pub use self::checks::check_boot;
pub use self::commands::failure_label;
pub use self::script::passes_on_eksctls_labels;
use super::labels::kubelet_may_set;
use super::{GroupId, Settings};
use crate::cluster::Cluster;
use crate::report::Report;

const MAX_BYTES: usize = 16_384;

/// All that a node's user data is made from.
pub struct Node<'a> {
    pub cluster: &'a Cluster,
    pub spec: &'a NodeGroupSpec,
    /// `None` where EKS adds its own bootstrap, which brings the cluster's details, the labels and the taints.
    pub registration: Option<Registration>,
}

/// What a kubelet registers its Node with.
pub struct Registration {
    pub labels: BTreeMap<String, String>,
    pub taints: BTreeSet<Taint>,
}

/// `None` when EKS's own bootstrap needs nothing added.
pub fn user_data(node: &Node) -> Result<Option<String>, Report> {
    check_name_server(node)?;
    check_boot(node.spec)?;
    let text = match node.spec.family().system() {
        System::AmazonLinux2023 => al2023::user_data(node),
        System::AmazonLinux2 | System::Ubuntu { .. } => script::user_data(node),
        System::Bottlerocket => bottlerocket::user_data(node)?,
        System::Windows { .. } => windows::user_data(node),
    };
    text.map(within_limit).transpose()
}

/// The same user data with other labels and taints. `None` if it is not as Drover wrote it.
pub fn with_registration(text: &str, family: AmiFamily, registration: &Registration) -> Option<Result<String, Report>> {
    let patched = match family.system() {
        System::AmazonLinux2023 => al2023::with_registration(text, registration),
        System::AmazonLinux2 | System::Ubuntu { .. } => script::with_registration(text, registration),
        System::Bottlerocket => bottlerocket::with_registration(text, registration),
        System::Windows { .. } => windows::with_registration(text, registration),
    };
    patched.map(within_limit)
}

/// Whether user data that goes with version 1 of the record has the command. It has each just as it was written.
pub fn version_1_runs(text: &str, family: AmiFamily, command: &str) -> bool {
    match family.system() {
        System::Windows { .. } => text.contains(&format!("\n{command}\n")),
        _ => mime::has_script(text, command),
    }
}

/// The CRD's rules cannot parse an address.
fn check_name_server(node: &Node) -> Result<(), Report> {
    let boot = &node.spec.boot;
    // On Bottlerocket the name server's address family becomes the node's.
    let is_ipv6 = node.cluster.is_ipv6();
    let suits = |address: &str| address.parse().is_ok_and(|address: IpAddr| address.is_ipv6() == is_ipv6);
    if let Some(address) = boot.cluster_dns.as_deref().filter(|address| !suits(address)) {
        let family = if is_ipv6 { "IPv6" } else { "IPv4" };
        return Err(invalid(format!(
            "spec.clusterDNS {address} is no {family} address, as the cluster's are; correct it"
        )));
    }
    Ok(())
}

impl Node<'_> {
    fn max_pods(&self) -> Option<u32> {
        self.spec.boot.max_pods_per_node.filter(|pods| *pods > 0)
    }

    /// The tenth address of the service range, unless the spec names another.
    fn cluster_dns(&self) -> String {
        self.spec.boot.cluster_dns.clone().or_else(|| self.cluster.name_server()).unwrap_or_default()
    }

    /// A kubelet's flags, on one line. The registration's come last, where [`with_flags`] expects them.
    fn flags(&self, registration: &Registration) -> String {
        let max_pods = self.max_pods().map(|pods| format!("--max-pods={pods}"));
        max_pods.into_iter().chain(registration.flags()).collect::<Vec<_>>().join(" ")
    }
}

impl Registration {
    pub fn of(id: &GroupId, settings: &Settings) -> Self {
        let labels = id.labels().into_iter().chain(settings.labels.clone()).filter(|(key, _)| kubelet_may_set(key));
        Self { labels: labels.collect(), taints: settings.taints.clone() }
    }

    fn label_list(&self) -> String {
        self.labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
    }

    fn taint_list(&self) -> String {
        let taints = self.taints.iter().map(|taint| format!("{}={}:{}", taint.key, taint.value, taint.effect.as_str()));
        taints.collect::<Vec<_>>().join(",")
    }

    fn flags(&self) -> Vec<String> {
        let taints = (!self.taints.is_empty()).then(|| format!("--register-with-taints={}", self.taint_list()));
        [format!("--node-labels={}", self.label_list())].into_iter().chain(taints).collect()
    }
}

/// The flags in a quoted value that [`Node::flags`] made, with another registration.
fn with_flags(quoted: &str, registration: &Registration) -> String {
    let others = quoted.trim_start_matches('\'').split("--node-labels=").next().unwrap_or_default();
    format!("{others}{}", registration.flags().join(" "))
}

/// Replaces the rest of the first line that begins with `start`.
fn rewrite_line(text: &str, start: &str, rewrite: impl FnOnce(&str) -> String) -> Option<String> {
    let (before, rest) = text.split_once(&format!("\n{start}"))?;
    let (old, after) = rest.split_once('\n')?;
    Some(format!("{before}\n{start}{}\n{after}", rewrite(old)))
}

fn within_limit(text: String) -> Result<String, Report> {
    if text.len() <= MAX_BYTES {
        return Ok(text);
    }
    Err(invalid(format!(
        "the user data would be {} bytes and AWS takes {MAX_BYTES}; shorten spec.labels, spec.taints, the settings \
         or spec.preBootstrapCommands, which can fetch a longer script",
        text.len()
    )))
}

fn invalid(message: impl Into<String>) -> Report {
    Report::stalled(Reason::InvalidSpec, message)
}
