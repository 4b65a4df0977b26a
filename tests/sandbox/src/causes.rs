//! `break` and `fix`: each cause that Drover's diagnosis knows, under the name of its reason.

use anyhow::Result;
use clap::ValueEnum;
use drover_sandbox::{Breakage, FaultHandle, Sandbox};
use serde::{Deserialize, Serialize};

const WORKER_POLICY: &str = "AmazonEKSWorkerNodePolicy";

#[derive(Clone, Copy, Deserialize, Serialize, ValueEnum)]
pub enum Cause {
    /// EC2 has no instances left.
    InsufficientCapacity,
    /// The account has no vCPUs left.
    QuotaExceeded,
    /// The account's default KMS key does not admit Auto Scaling.
    KmsKeyUnusable,
    /// The clusters' subnets have no free addresses.
    SubnetFull,
    /// The clusters' subnets have no default route.
    SubnetHasNoRoute,
    /// The node roles that exist lose the worker policy.
    RoleLacksPolicy,
    /// The cluster security groups no longer admit themselves.
    ControlPlaneUnreachable,
    /// The bootstrap of new instances fails. Those stay broken after `fix`.
    BootstrapFailed,
    /// New nodes register, and their network plugin does not start.
    NodesNotReady,
    /// EKS reports every managed group as degraded.
    NodeGroupUnhealthy,
}

/// What `fix` has to undo.
#[derive(Default)]
pub struct Broken {
    faults: Vec<FaultHandle>,
    roles_without_policy: Vec<String>,
}

impl Broken {
    pub fn add(&mut self, cause: Cause, sandbox: &Sandbox) -> Result<()> {
        // An empty name matches every instance type or group.
        let every = String::new;
        let subnets = sandbox.clusters().into_iter().map(|cluster| cluster.subnets());
        let subnets = subnets.flat_map(|subnets| [subnets.private, subnets.public].concat());
        let breakages = match cause {
            Cause::InsufficientCapacity => vec![Breakage::NoCapacity { instance_type: every() }],
            Cause::QuotaExceeded => vec![Breakage::NoQuota { instance_type: every() }],
            Cause::KmsKeyUnusable => vec![Breakage::DefaultKmsKeyRefuses],
            Cause::SubnetFull => subnets.map(|subnet| Breakage::NoAddresses { subnet }).collect(),
            Cause::SubnetHasNoRoute => subnets.map(|subnet| Breakage::NoRoute { subnet }).collect(),
            Cause::BootstrapFailed => {
                vec![Breakage::BootstrapFails { group: every(), output: "error: no space left on device".into() }]
            }
            Cause::NodesNotReady => vec![Breakage::NetworkPluginDown { group: every() }],
            Cause::NodeGroupUnhealthy => {
                let message = "The Amazon EC2 Launch Template has a new version associated with your group".into();
                vec![Breakage::HealthIssue { group: every(), code: "Ec2LaunchTemplateVersionMismatch", message }]
            }
            Cause::ControlPlaneUnreachable => return set_cluster_groups_open(sandbox, false),
            Cause::RoleLacksPolicy => {
                for role in sandbox.roles_with_policy(WORKER_POLICY) {
                    sandbox.detach_policy(&role, WORKER_POLICY)?;
                    self.roles_without_policy.push(role);
                }
                return Ok(());
            }
        };
        self.faults.extend(breakages.into_iter().map(|breakage| sandbox.cause(breakage)));
        Ok(())
    }

    pub fn fix(&mut self, sandbox: &Sandbox) -> Result<()> {
        self.faults.drain(..).for_each(|fault| fault.clear());
        for role in self.roles_without_policy.drain(..) {
            // It may have gone with its stack.
            _ = sandbox.attach_policy(&role, WORKER_POLICY);
        }
        set_cluster_groups_open(sandbox, true)
    }
}

fn set_cluster_groups_open(sandbox: &Sandbox, is_open: bool) -> Result<()> {
    sandbox.clusters().iter().try_for_each(|cluster| cluster.set_cluster_group_open(is_open))
}
