//! `/etc/eks/bootstrap.sh`, which starts the kubelet on Amazon Linux 2 and Ubuntu.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::shell::Shell;
use super::{Bootstrap, Host};
use crate::aws::ec2::Family;
use crate::aws::eks::user_data::BOOTSTRAP_SCRIPT;

const KUBELET_CONFIG: &str = "/etc/kubernetes/kubelet/kubelet-config.json";
/// Each takes a value. Any other word is taken for a cluster's name, and all but the first of those are ignored.
const OPTIONS: [&str; 12] = [
    "--apiserver-endpoint",
    "--aws-api-retry-attempts",
    "--b64-cluster-ca",
    "--container-runtime",
    "--containerd-config-file",
    "--dns-cluster-ip",
    "--enable-docker-bridge",
    "--ip-family",
    "--kubelet-extra-args",
    "--local-disks",
    "--service-ipv6-cidr",
    "--use-max-pods",
];
/// Whether Ubuntu's script has the others is unconfirmed, so here they do nothing.
const UBUNTUS_OPTIONS: [&str; 2] = ["--dns-cluster-ip", "--kubelet-extra-args"];
/// What the script guesses in a VPC of 10.0.0.0/8.
pub const GUESSED_DNS: &str = "172.20.0.10";

impl Host<'_> {
    /// Of the script's text there are only the lines that people edit to add a flag to those of EKS. Whether Ubuntu's
    /// has the second is unconfirmed, so here it does not.
    pub(super) fn install_bootstrap_script(&mut self) {
        let mut text = String::from("KUBELET_EXTRA_ARGS=$2\n");
        if self.instance.image.family == Family::AmazonLinux2 {
            text.push_str("KUBELET_EXTRA_ARGS=\"${KUBELET_EXTRA_ARGS:-}\"\n");
        }
        self.disk.insert(BOOTSTRAP_SCRIPT.into(), text);
        self.disk.insert(KUBELET_CONFIG.into(), "{}".into());
    }

    pub fn run_bootstrap_script(&mut self, arguments: &[&str]) -> bool {
        let outcome = self.bootstrap(arguments);
        outcome.map_err(|error| self.console.push(format!("[eks-bootstrap] ERROR: {error:#}"))).is_ok()
    }

    /// A running kubelet reads its configuration again. `manager` is the program that was asked.
    pub fn restart_kubelet(&mut self, manager: &str) -> bool {
        if (manager == "snap") != (self.instance.image.family == Family::Ubuntu) {
            self.console.push(format!("{manager}: the kubelet is not one of its services"));
            return false;
        }
        let config = self.kubelet_config();
        self.started.iter_mut().for_each(|started| started.kubelet_config = config.clone());
        true
    }

    /// Null if the file is not JSON.
    fn kubelet_config(&self) -> Value {
        self.disk.get(KUBELET_CONFIG).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    fn bootstrap(&mut self, arguments: &[&str]) -> Result<()> {
        let family = self.instance.image.family;
        ensure!(family != Family::AmazonLinux2023, "bootstrap.sh has been removed from AL2023-based EKS AMIs.");
        let (mut options, mut names, mut words) = (BTreeMap::new(), Vec::new(), arguments.iter().copied());
        while let Some(word) = words.next() {
            if OPTIONS.contains(&word) {
                options.insert(word, words.next().with_context(|| format!("{word}: $2: unbound variable"))?);
            } else {
                names.push(word);
            }
        }
        options.retain(|name, value| !value.is_empty() && (family != Family::Ubuntu || UBUNTUS_OPTIONS.contains(name)));
        let option = |name: &str| options.get(name).copied();
        let name = names.first().filter(|name| !name.is_empty()).context("cluster name is not defined!")?;
        let runtime = option("--container-runtime").unwrap_or("containerd");
        ensure!(runtime == "containerd", "containerd is the only supported container runtime");

        let mut range = option("--service-ipv6-cidr");
        let mut is_ipv6 = option("--ip-family") == Some("ipv6") || range.is_some();
        let (endpoint, authority) =
            if let Some((endpoint, authority)) = option("--apiserver-endpoint").zip(option("--b64-cluster-ca")) {
                (endpoint, authority.to_owned())
            } else {
                let cluster = self.describe_cluster(name)?;
                (range, is_ipv6) = (cluster.is_ipv6.then_some(cluster.service_cidr()), is_ipv6 || cluster.is_ipv6);
                (cluster.endpoint.as_str(), cluster.certificate_authority())
            };
        let dns = match (option("--dns-cluster-ip"), range.and_then(|range| range.split('/').next())) {
            (Some(given), _) => given.to_owned(),
            (None, Some(network)) => format!("{network}a"),
            (None, None) => (!is_ipv6).then(|| GUESSED_DNS.into()).context("--service-ipv6-cidr must be provided")?,
        };

        let mut config = Some(self.kubelet_config()).filter(Value::is_object).context("jq: parse error")?;
        config["clusterDNS"] = dns.split(',').collect();
        config["evictionHard"] = json!({"memory.available": "100Mi", "nodefs.available": "10%"});
        config["kubeReserved"] = json!({"cpu": "70m", "ephemeral-storage": "1Gi", "memory": "574Mi"});
        if option("--use-max-pods").is_none_or(|it| it == "true") {
            config["maxPods"] = self.instance.hardware.max_pods().into();
        }
        self.disk.insert(KUBELET_CONFIG.into(), config.to_string());
        let bootstrap = Bootstrap {
            cluster_name: (*name).into(),
            endpoint: endpoint.into(),
            certificate_authority: authority,
            service_cidr: range.map(Into::into),
            is_ipv6,
            kubelet_flags: self.extra_arguments(option("--kubelet-extra-args").unwrap_or_default()),
            kubelet_config: config,
            settings: Value::Null,
        };
        // Starting a service that runs already changes nothing.
        self.started.get_or_insert(bootstrap);
        Ok(())
    }

    /// They pass through the script's lines, as they now read, and then systemd splits them at blanks.
    fn extra_arguments(&mut self, given: &str) -> Vec<String> {
        let line = self.disk.get(BOOTSTRAP_SCRIPT).cloned().unwrap_or_default();
        let mut shell = Shell::new(self);
        shell.variables.insert("2".into(), given.into());
        shell.run_to_end(&line);
        let arguments = shell.variables.remove("KUBELET_EXTRA_ARGS").unwrap_or_default();
        arguments.split_whitespace().map(Into::into).collect()
    }
}
