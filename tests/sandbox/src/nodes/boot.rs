//! From power-on to a running kubelet, with all that can go wrong on the way. Errors go to the console.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::flags::KubeletFlags;
use super::kubelet::Kubelet;
use super::{Machine, al2023};
use crate::aws::Cloud;
use crate::aws::ec2::{Family, Instance};
use crate::aws::eks::Cluster;
use crate::aws::iam::{REGISTRY_POLICIES, WORKER_POLICY};
use crate::kubernetes::SERVICE_CIDR;

/// What any family's user data comes down to.
#[derive(Debug, Default, PartialEq)]
pub struct Bootstrap {
    pub cluster_name: String,
    pub endpoint: String,
    /// In base64.
    pub certificate_authority: String,
    pub service_cidr: String,
    pub kubelet_flags: Vec<String>,
    pub max_pods: Option<u64>,
}

pub fn boot(machine: &Machine) -> Result<Kubelet> {
    let cloud = machine.world.cloud();
    let instance = cloud.instances.get(&machine.instance_id).filter(|instance| instance.is_up());
    let instance = instance.context("reboot: Power down")?;
    let bootstrap = match instance.image.family {
        Family::AmazonLinux2023 => al2023::read(&instance.launch).context("nodeadm")?,
    };
    let role_arn = usable_role(&cloud, instance).context("nodeadm")?;
    let flags = KubeletFlags::parse(&bootstrap.kubelet_flags).context("kubelet: failed to validate kubelet flags")?;

    let mut workloads = machine.world.workloads.iter();
    let workload = workloads.find(|workload| workload.cluster.endpoint == bootstrap.endpoint.trim_end_matches('/'));
    let workload = workload.with_context(|| format!("kubelet: dial {}: no such host", bootstrap.endpoint))?;
    check_connection(instance, &bootstrap, &workload.cluster).context("kubelet")?;

    let max_pods = flags.max_pods.or(bootstrap.max_pods).unwrap_or(instance.hardware.max_pods());
    let node = node(instance, flags, max_pods);
    Ok(Kubelet::new(workload.clone(), node, role_arn, bootstrap.cluster_name))
}

fn usable_role(cloud: &Cloud, instance: &Instance) -> Result<String> {
    let role = instance.role_arn.as_ref().and_then(|arn| cloud.iam.roles.get(arn));
    let role = role.filter(|role| role.trusts_service(&instance.scope.ec2_principal()));
    let role = role.context("no EC2 IMDS role found: the instance has no role that EC2 may assume")?;
    ensure!(role.has_managed(WORKER_POLICY), "UnauthorizedOperation: {} may not call ec2:DescribeInstances", role.arn);
    ensure!(
        REGISTRY_POLICIES.iter().any(|policy| role.has_managed(policy)),
        "AccessDeniedException: {} may not call ecr:GetAuthorizationToken",
        role.arn
    );
    Ok(role.arn.clone())
}

fn check_connection(instance: &Instance, bootstrap: &Bootstrap, cluster: &Cluster) -> Result<()> {
    let timeout = format!("dial {}: i/o timeout", cluster.endpoint);
    ensure!(instance.subnet.vpc_id == cluster.network.vpc_id, "{timeout} (the instance is in another VPC)");
    ensure!(instance.has_way_out(), "{timeout} (the instance is in a public subnet without a public address)");
    ensure!(
        instance.launch.security_groups.contains(&cluster.security_group),
        "{timeout} (the instance lacks the cluster security group)"
    );
    ensure!(
        bootstrap.certificate_authority == cluster.certificate_authority,
        "tls: failed to verify certificate: x509: certificate signed by unknown authority"
    );
    // A real node would join, and its pods would find no DNS.
    ensure!(bootstrap.service_cidr == SERVICE_CIDR, "{} is not the cluster's service CIDR", bootstrap.service_cidr);
    Ok(())
}

/// The Node that the kubelet registers, with what the cloud controller would add.
fn node(instance: &Instance, flags: KubeletFlags, max_pods: u64) -> serde_json::Value {
    let (kind, zone) = (&instance.hardware, &instance.subnet.zone);
    let architecture = kind.architecture.kubernetes_name();
    let mut labels = flags.labels;
    let well_known = [
        ("kubernetes.io/hostname", instance.dns_name.as_str()),
        ("kubernetes.io/os", "linux"),
        ("kubernetes.io/arch", architecture),
        ("node.kubernetes.io/instance-type", &kind.name),
        ("topology.kubernetes.io/region", &instance.scope.region),
        ("topology.kubernetes.io/zone", zone),
    ];
    for (key, value) in well_known {
        labels.entry(key.into()).or_insert_with(|| value.into());
    }
    let memory = format!("{}Mi", kind.memory_mib);
    let capacity = json!({"cpu": kind.vcpus.to_string(), "memory": memory, "pods": max_pods.to_string()});
    json!({
        "metadata": {"name": instance.dns_name, "labels": labels},
        "spec": {"providerID": format!("aws:///{zone}/{}", instance.id), "taints": flags.taints},
        "status": {
            "capacity": capacity,
            "allocatable": capacity,
            "addresses": [
                {"type": "InternalIP", "address": instance.address.to_string()},
                {"type": "InternalDNS", "address": instance.dns_name},
            ],
            "nodeInfo": {
                "architecture": architecture,
                "operatingSystem": "linux",
                "osImage": instance.image.family.name(),
                "kubeletVersion": format!("v{}-eks-sandbox", instance.image.kubelet_version()),
            },
        },
    })
}
