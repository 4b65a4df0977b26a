//! What each operating system makes of user data.

mod al2023;
mod bootstrap_script;
mod bottlerocket;
mod cloud_init;
mod powershell;
mod shell;
mod windows;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::Value;

pub use self::cloud_init::SCRIPTS_FAILED;
use crate::aws::Cloud;
use crate::aws::ec2::{Family, Instance};
use crate::aws::eks::Cluster;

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

/// Merges maps at any depth. Anything else is replaced.
fn merge(base: &mut Value, later: Value) {
    match (base, later) {
        (Value::Object(base), Value::Object(later)) => {
            for (key, value) in later {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, later) => *base = later,
    }
}
