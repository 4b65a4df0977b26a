//! What each operating system makes of user data.

mod al2023;
mod bootstrap_script;
mod bottlerocket;
mod cloud_init;
mod powershell;
mod windows;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub use self::al2023::node_config;
pub use self::bootstrap_script::BOOTSTRAP_SCRIPT;
use super::Taint;
use crate::aws::ec2::{Family, Instance};
use crate::aws::eks::Cluster;
use crate::aws::{Cloud, Tags};

/// What any family's user data comes down to.
#[derive(Debug, Default, PartialEq)]
pub struct Bootstrap {
    pub cluster_name: String,
    pub endpoint: String,
    /// In base64.
    pub certificate_authority: String,
    /// Not every family needs it.
    pub service_cidr: Option<String>,
    pub is_ipv6: bool,
    pub kubelet_flags: Vec<String>,
    /// The part of a `KubeletConfiguration` that is not the image's.
    pub kubelet_config: Value,
    /// Bottlerocket's.
    pub settings: Value,
}

/// What EKS has the nodes of a managed group register with.
pub struct Registration {
    pub labels: Tags,
    pub taints: Vec<Taint>,
    pub max_pods: Option<u64>,
}

impl Registration {
    pub fn flags(&self) -> Vec<String> {
        let labels: Vec<_> = self.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let taints: Vec<_> = self.taints.iter().map(ToString::to_string).collect();
        let taints = (!taints.is_empty()).then(|| format!("--register-with-taints={}", taints.join(",")));
        std::iter::once(format!("--node-labels={}", labels.join(","))).chain(taints).collect()
    }

    /// The flags on one line, with the limit on pods.
    pub fn command_line(&self) -> String {
        let limit = self.max_pods.map(|pods| format!("--max-pods={pods}"));
        self.flags().into_iter().chain(limit).collect::<Vec<_>>().join(" ")
    }
}

/// An instance while it boots.
pub struct Host<'c> {
    cloud: &'c Cloud,
    pub instance: &'c Instance,
    /// Files by their paths.
    pub disk: BTreeMap<String, String>,
    pub console: Vec<String>,
    pub scripts: Vec<String>,
    pub commands: Vec<Vec<String>>,
    /// Set once a script has started the kubelet.
    started: Option<Bootstrap>,
}

impl<'c> Host<'c> {
    pub fn new(cloud: &'c Cloud, instance: &'c Instance) -> Self {
        let (disk, console, scripts, commands) = Default::default();
        Self { cloud, instance, disk, console, scripts, commands, started: None }
    }

    pub fn read_user_data(&mut self) -> Result<Bootstrap> {
        let launch = &self.instance.launch;
        match self.instance.image.family {
            Family::AmazonLinux2023 => al2023::run(self).context("nodeadm"),
            Family::AmazonLinux2 | Family::Ubuntu => {
                self.install_bootstrap_script();
                cloud_init::run(self);
                self.started.take().context("kubelet: not started, since /etc/eks/bootstrap.sh has not run to its end")
            }
            Family::Bottlerocket => bottlerocket::read(launch).context("early-boot-config"),
            Family::Windows => windows::run(self).context("EC2Launch"),
        }
    }

    /// What a bootstrap does when it is not told the endpoint and the certificate.
    fn describe_cluster(&self, name: &str) -> Result<&'c Cluster> {
        Ok(self.cloud.cluster(&self.instance.scope, name).context("DescribeCluster")?)
    }
}

/// What EKS merges with a managed group's own user data.
pub fn user_data_of_eks(family: Family, cluster: &Cluster, registration: &Registration) -> String {
    match family {
        Family::AmazonLinux2023 => node_config(cluster, &registration.flags(), registration.max_pods),
        Family::AmazonLinux2 | Family::Ubuntu => bootstrap_script::of_eks(cluster, registration),
        Family::Bottlerocket => bottlerocket::settings_for(cluster, registration),
        Family::Windows => windows::of_eks(cluster, registration),
    }
}

/// Whether EKS can merge its own with this user data.
pub fn check_mergeable(family: Family, user_data: &[u8]) -> Result<()> {
    match family {
        _ if user_data.is_empty() => {}
        Family::Bottlerocket => bottlerocket::check_mergeable(&String::from_utf8_lossy(user_data))?,
        Family::Windows => {
            let is_block = user_data.trim_ascii().starts_with(b"<powershell>");
            ensure!(is_block, "User data was not a PowerShell block.");
        }
        _ => {
            let is_mime = mailparse::parse_mail(user_data).is_ok_and(|mail| !mail.subparts.is_empty());
            ensure!(is_mime, "User data was not in the MIME multipart format.");
        }
    }
    Ok(())
}

/// Merges maps at any depth. Anything else is replaced.
pub fn merge(base: &mut Value, later: Value) {
    match (base, later) {
        (Value::Object(base), Value::Object(later)) => {
            for (key, value) in later {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, later) => *base = later,
    }
}
