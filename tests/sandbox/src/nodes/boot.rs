//! From power-on to a running kubelet, with all that can go wrong on the way. Errors go to the console.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::flags::KubeletFlags;
use super::user_data::{Bootstrap, Host, SCRIPTS_FAILED};
use super::{needs, resources};
use crate::aws::Cloud;
use crate::aws::ec2::{Boot, Family, Instance};
use crate::aws::eks::Cluster;
use crate::kubernetes::{items, text};
use crate::{Breakage, ImageFlaw};

pub const UNKNOWN_AUTHORITY: &str = "tls: failed to verify certificate: x509: certificate signed by unknown authority";

/// A kubelet that has reached its API server, and has yet to sign in.
pub struct Booted {
    pub cluster: Arc<Cluster>,
    /// As user data gives it.
    pub cluster_name: String,
    /// The ids of the cluster's certificate authorities that its bundle has.
    pub trusted: Vec<String>,
    pub node: Value,
    pub crashes_pods: bool,
}

pub enum Failure {
    /// The role or the network is in the way, and the instance keeps trying.
    ForNow(anyhow::Error),
    ForGood(anyhow::Error),
}

/// One attempt, which writes the instance's console afresh.
pub fn boot(cloud: &mut Cloud, instance_id: &str) -> Result<Booted, Failure> {
    let gone = || Failure::ForGood(anyhow!("reboot: Power down"));
    let instance = cloud.instances.get(instance_id).filter(|instance| instance.is_powered()).ok_or_else(gone)?;
    let (mut host, mut boot) = (Host::new(cloud, instance), None);
    host.console.push(format!("Welcome to {}!", instance.image.family.name()));
    let outcome = attempt(cloud, &mut host, &mut boot);
    if let Err(Failure::ForNow(error) | Failure::ForGood(error)) = &outcome {
        host.console.push(format!("{error:#}"));
    }
    let console = host.console.join("\n") + "\n";
    let instance = cloud.instances.get_mut(instance_id).ok_or_else(gone)?;
    (instance.console, instance.boot) = (console, boot);
    outcome
}

fn attempt(cloud: &Cloud, host: &mut Host, boot: &mut Option<Boot>) -> Result<Booted, Failure> {
    let instance = host.instance;
    let agent = match instance.image.family {
        Family::AmazonLinux2023 => "nodeadm",
        Family::AmazonLinux2 | Family::Ubuntu => "[eks-bootstrap] ERROR",
        Family::Bottlerocket => "pluto",
        Family::Windows => "Start-EKSBootstrap.ps1",
    };
    needs::check_aws(cloud, instance).context(agent).map_err(Failure::ForNow)?;
    let (bootstrap, flags, read) = start_kubelet(cloud, host).map_err(Failure::ForGood)?;
    let node = node(instance, flags, boot.insert(read));
    let cluster = find_cluster(cloud, &bootstrap).context("kubelet").map_err(Failure::ForGood)?;
    let dialling =
        || format!("kubelet: Unable to register node with API server: Post {:?}: dial tcp", cluster.endpoint);
    needs::check_path(cloud, instance, cluster).with_context(dialling).map_err(Failure::ForNow)?;
    let crashes_pods = cloud.images.flaw_of(&instance.image) == Some(ImageFlaw::CrashPods);
    let trusted = cluster.authorities.lock().trusted_by(&bootstrap.certificate_authority);
    Ok(Booted { cluster: cluster.clone(), cluster_name: bootstrap.cluster_name, trusted, node, crashes_pods })
}

fn start_kubelet(cloud: &Cloud, host: &mut Host) -> Result<(Bootstrap, KubeletFlags, Boot)> {
    let instance = host.instance;
    let failing = cloud.faults.strike_world(|breakage| match breakage {
        Breakage::BootstrapFails { group, output } if instance.is_of_group(group) => Some(output.clone()),
        _ => None,
    });
    if let Some(output) = failing {
        host.console.push(output);
        return Err(anyhow!(SCRIPTS_FAILED));
    }
    let bootstrap = host.read_user_data()?;
    ensure!(
        cloud.images.flaw_of(&instance.image) != Some(ImageFlaw::NoJoin),
        "kubelet: failed to run Kubelet: validate service connection: dial unix /run/containerd/containerd.sock: \
         connect: no such file or directory"
    );
    let flags = KubeletFlags::parse(&bootstrap.kubelet_flags).context("kubelet: failed to validate kubelet flags")?;
    let config = &bootstrap.kubelet_config;
    let (pods, dns) = (&config["maxPods"], &config["clusterDNS"]);
    ensure!(
        config.is_object() && (pods.is_null() || pods.is_u64()) && (dns.is_null() || dns.is_array()),
        "kubelet: failed to load kubelet config file: failed to decode"
    );
    let boot = Boot {
        system: instance.image.family.name(),
        labels: flags.labels.clone(),
        taints: flags.taints.iter().map(ToString::to_string).collect(),
        kubelet_flags: bootstrap.kubelet_flags.clone(),
        kubelet_config: config.clone(),
        max_pods: flags.max_pods.or(pods.as_u64()).unwrap_or(instance.hardware.max_pods()),
        cluster_dns: items(dns).iter().map(|address| text(address).into()).collect(),
        scripts: std::mem::take(&mut host.scripts),
        commands: std::mem::take(&mut host.commands),
        settings: bootstrap.settings.clone(),
    };
    Ok((bootstrap, flags, boot))
}

fn find_cluster<'a>(cloud: &'a Cloud, bootstrap: &Bootstrap) -> Result<&'a Arc<Cluster>> {
    let cluster = cloud.clusters.iter().find(|cluster| cluster.endpoint == bootstrap.endpoint.trim_end_matches('/'));
    let cluster = cluster.with_context(|| format!("dial {}: no such host", bootstrap.endpoint))?;
    let trusted = cluster.authorities.lock().trusted_by(&bootstrap.certificate_authority);
    ensure!(cluster.is_trusted_by(&trusted), UNKNOWN_AUTHORITY);
    // A real node would join with either of these mistakes, and its pods would find no DNS.
    let range = cluster.service_cidr();
    ensure!(bootstrap.service_cidr.as_ref().is_none_or(|it| it == range), "the cluster's service CIDR is {range}");
    ensure!(bootstrap.is_ipv6 == cluster.is_ipv6, "the node's address family is not the cluster's");
    Ok(cluster)
}

/// The Node that the kubelet registers, with what the cloud controller would add.
fn node(instance: &Instance, flags: KubeletFlags, boot: &Boot) -> Value {
    let (kind, zone) = (instance.hardware, &instance.subnet.zone);
    let architecture = kind.architecture.kubernetes_name();
    let mut labels = flags.labels;
    let well_known = [
        ("kubernetes.io/hostname", instance.dns_name.as_str()),
        ("kubernetes.io/os", instance.image.family.os()),
        ("kubernetes.io/arch", architecture),
        ("node.kubernetes.io/instance-type", &kind.name),
        ("topology.kubernetes.io/region", &instance.scope.region),
        ("topology.kubernetes.io/zone", zone),
    ];
    for (key, value) in well_known {
        labels.entry(key.into()).or_insert_with(|| value.into());
    }
    json!({
        "metadata": {"name": instance.dns_name, "labels": labels},
        "spec": {"providerID": format!("aws:///{zone}/{}", instance.id), "taints": flags.taints},
        "status": {
            "capacity": resources::capacity(kind, boot),
            "allocatable": resources::allocatable(kind, boot),
            "addresses": [
                {"type": "InternalIP", "address": instance.address.to_string()},
                {"type": "InternalDNS", "address": instance.dns_name},
            ],
            "nodeInfo": {
                "architecture": architecture,
                "operatingSystem": instance.image.family.os(),
                "osImage": instance.image.family.name(),
                "kubeletVersion": format!("v{}-eks-sandbox", instance.image.kubelet_version()),
            },
        },
    })
}
