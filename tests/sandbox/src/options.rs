//! What a sandbox contains, and how fast its world turns.

use std::path::PathBuf;
use std::time::Duration;

/// The EKS cluster that every sandbox has.
pub const CLUSTER: &str = "dev";
/// The account of [`CLUSTER`]. It has the roles `nodes` and `admin`, and the instance profile `nodes`.
pub const ACCOUNT: &str = "111122223333";
/// The region of [`CLUSTER`].
pub const REGION: &str = "eu-west-1";
/// The version that every cluster reports.
pub const KUBERNETES_VERSION: &str = "1.34";

/// How to start a [`Sandbox`](crate::Sandbox).
#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent switches")]
pub struct Options {
    /// Where kubeconfigs and logs go. By default a temporary folder, removed with the sandbox.
    pub dir: Option<PathBuf>,
    /// The authentication mode of [`CLUSTER`].
    pub auth_mode: AuthMode,
    /// Makes [`CLUSTER`] an IPv6 cluster.
    pub ipv6: bool,
    /// Shapes [`CLUSTER`] as terraform-aws-eks does: the control plane has subnets of its own with no route out, and a
    /// managed group runs with a security group that admits pod traffic only from itself.
    pub terraform: bool,
    /// Runs the controller manager and scheduler of each workload cluster: Deployments and disruption budgets need
    /// them. A bare pod that names its node runs without.
    pub pods: bool,
    /// Runs the management cluster's controller manager, which empties deleted namespaces and collects garbage.
    pub management_controllers: bool,
    /// How long the authenticator accepts a bearer token. The API server remembers one for 10 seconds more.
    pub token_lifetime: Duration,
    pub timings: Timings,
    /// The most items in a page of any AWS listing. It is small, so that clients must page.
    pub page_size: usize,
    /// What each service takes in each account and region before it throttles. By default there is no limit.
    pub calls_per_second: Option<u32>,
    pub extra_clusters: Vec<ClusterOptions>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            dir: None,
            auth_mode: AuthMode::default(),
            ipv6: false,
            terraform: false,
            pods: false,
            management_controllers: false,
            token_lifetime: Duration::from_mins(15),
            timings: Timings::default(),
            page_size: 5,
            calls_per_second: None,
            extra_clusters: Vec::new(),
        }
    }
}

impl Options {
    pub(crate) fn dev(&self) -> ClusterOptions {
        ClusterOptions { auth_mode: self.auth_mode, ipv6: self.ipv6, ..ClusterOptions::new(CLUSTER, REGION, ACCOUNT) }
    }
}

/// How long things take.
#[derive(Clone, Copy, Debug)]
pub struct Timings {
    /// CloudFormation's work on one resource, and an update of a managed group.
    pub stack_step: Duration,
    /// How old an answer to the operator may be, from Auto Scaling, CloudFormation, EC2 or EKS.
    pub read_lag: Duration,
    /// How long a stack or a new managed group waits for instances that EC2 refuses. AWS takes 21 to 35 minutes.
    pub launch_patience: Duration,
    /// How long a managed group's instance that is terminated by id waits in EKS's hook, unless that is completed.
    pub termination_hook: Duration,
    /// How long Auto Scaling bears an impaired instance before it replaces it.
    pub health_replacement: Duration,
    /// From an instance's launch to its kubelet's start.
    pub boot: Duration,
    /// From the request to terminate an instance to its end.
    pub shutdown: Duration,
    /// From a pod's arrival on a node, with its volumes, until it is Ready.
    pub pod_start: Duration,
    /// From a pod's deletion to the end of its containers.
    pub pod_stop: Duration,
    /// From when an agent's pod is Ready until it removes its start-up taint.
    pub agent: Duration,
    /// How long a volume stays in a Node's `volumesInUse` after its pod has gone. A real kubelet takes up to 10 seconds.
    pub unmount: Duration,
    /// How much longer it stays in `volumesAttached`.
    pub detach: Duration,
    /// How long a load balancer takes to register or deregister a node.
    pub load_balancer: Duration,
    /// How long a node may miss its heartbeats before it is marked NotReady.
    pub node_grace: Duration,
    /// How long after boot EKS waits for a new managed group's nodes before `NodeCreationFailure`.
    pub managed_join: Duration,
    /// From the change of an access entry to its effect in the authenticator, and an update of the mode.
    pub access_entry: Duration,
    /// How often a kubelet renews its Lease.
    pub heartbeat: Duration,
    /// How often a node looks for work. AWS does so four times as often.
    pub beat: Duration,
    /// Cuts short every session from `AssumeRole`, which AWS would let live for 15 minutes at least.
    pub session_limit: Option<Duration>,
}

impl Default for Timings {
    fn default() -> Self {
        Self {
            stack_step: Duration::from_millis(100),
            read_lag: Duration::from_millis(250),
            launch_patience: Duration::from_secs(4),
            termination_hook: Duration::from_mins(30),
            health_replacement: Duration::from_mins(5),
            boot: Duration::from_millis(200),
            shutdown: Duration::from_millis(100),
            pod_start: Duration::from_millis(300),
            pod_stop: Duration::from_millis(100),
            agent: Duration::from_secs(2),
            unmount: Duration::from_secs(4),
            detach: Duration::from_millis(1500),
            load_balancer: Duration::from_secs(1),
            node_grace: Duration::from_secs(3),
            managed_join: Duration::from_secs(20),
            access_entry: Duration::from_secs(1),
            heartbeat: Duration::from_secs(10),
            beat: Duration::from_millis(100),
            session_limit: None,
        }
    }
}

/// An EKS cluster, with a VPC and an API server of its own. The region decides the partition.
#[derive(Clone, Debug)]
pub struct ClusterOptions {
    /// Unique within the sandbox.
    pub name: String,
    pub region: String,
    pub account: String,
    pub auth_mode: AuthMode,
    /// As far as AWS and user data are concerned. The API server stays on IPv4.
    pub ipv6: bool,
}

impl ClusterOptions {
    pub fn new(name: &str, region: &str, account: &str) -> Self {
        Self {
            name: name.into(),
            region: region.into(),
            account: account.into(),
            auth_mode: AuthMode::default(),
            ipv6: false,
        }
    }
}

/// Where a cluster looks up its callers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[value(rename_all = "SCREAMING_SNAKE_CASE")]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum AuthMode {
    #[default]
    ConfigMap,
    ApiAndConfigMap,
    Api,
}

impl AuthMode {
    /// In the order in which a cluster passes through them.
    pub const ALL: [Self; 3] = [Self::ConfigMap, Self::ApiAndConfigMap, Self::Api];

    /// As EKS spells it.
    pub fn name(self) -> &'static str {
        ["CONFIG_MAP", "API_AND_CONFIG_MAP", "API"][self as usize]
    }

    pub(crate) fn reads_aws_auth(self) -> bool {
        self != Self::Api
    }

    pub(crate) fn reads_access_entries(self) -> bool {
        self != Self::ConfigMap
    }
}
