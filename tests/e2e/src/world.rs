use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::ops::Deref;
use std::sync::Mutex;

use drover_sandbox::{
    ACCOUNT, CLUSTER, Call, ClusterOptions, InstanceInfo, KubernetesWrite, Options, REGION, Sandbox, ScalingGroupInfo,
    StackInfo, find_program,
};
use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Namespace, Node};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use kube::api::{ListParams, Patch, PatchParams};
use kube::runtime::wait::{Condition, conditions};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::manifests::apply_all;
use crate::tools::output_of;
use crate::{AwsAuth, Operator, Output, Pods, Resource, drover, merged, run, until};

pub const NAMESPACE: &str = "platform";
pub const NODE_ROLE: &str = "arn:aws:iam::111122223333:role/nodes";
pub const NODE_PROFILE: &str = "arn:aws:iam::111122223333:instance-profile/nodes";
pub const ADMIN_ROLE: &str = "arn:aws:iam::111122223333:role/admin";
/// The role that the operator runs as. It starts with `--cluster` for each cluster of its account.
pub const OPERATOR_ROLE: &str = "arn:aws:iam::111122223333:role/eks-drover";

/// Short waits, and a lease that outlasts any stall of a busy machine. A restart has the same identity, as in a pod.
const FLAGS: [(&str, &str); 9] = [
    ("--metrics-address", "127.0.0.1:0"),
    ("--identity", "operator"),
    ("--lease-duration", "2m"),
    ("--sweep-interval", "2s"),
    ("--retry-after", "2s"),
    ("--unsafe-settle-time", "2s"),
    ("--access-entry-delay", "1s"),
    ("--aws-rate", "200"),
    ("--log-level", "debug"),
];

/// What no log may hold: tokens, signatures, user data (plain, or "MIME-Version" in base64) and panics.
const NEVER_LOGGED: [&str; 5] = ["k8s-aws-v1.", "X-Amz-", "NodeConfig", "TUlNRS1WZXJzaW9u", "panicked"];

pub fn role(name: &str) -> String {
    format!("arn:aws:iam::{ACCOUNT}:role/{name}")
}

/// The flags of `drover iam-policy` that each role was given, with their values.
type PrintedRoles = Mutex<BTreeMap<String, BTreeSet<String>>>;

/// A sandbox and the operator in it. Every scenario ends with [`World::finish`].
pub struct World {
    // Declared first, so that it ends before the sandbox does.
    pub operator: Option<Operator>,
    pub sandbox: Sandbox,
    /// Those besides `dev`.
    pub(crate) clusters: Vec<ClusterOptions>,
    pub(crate) printed_roles: PrintedRoles,
    /// Those that operators were given.
    secret_keys: Mutex<Vec<String>>,
    is_finished: bool,
}

impl Deref for World {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl World {
    /// With the CRDs, the operator, and a Ready WorkloadCluster `dev`.
    pub async fn start() -> Self {
        Self::start_with(Options::default()).await
    }

    pub async fn start_with(options: Options) -> Self {
        let mut world = Self::installed(options).await;
        world.start_operator();
        world.apply_cluster(json!({})).await.ready().await;
        world
    }

    /// With the CRDs and the operator's rights in every cluster of its account, and no operator yet.
    pub async fn installed(options: Options) -> Self {
        let world = Self::before_bootstrap(options).await;
        join_all(world.own_clusters().map(|name| world.admit(name, OPERATOR_ROLE))).await;
        world
    }

    /// With the CRDs and the chart's RBAC. No workload cluster knows the operator.
    pub async fn before_bootstrap(options: Options) -> Self {
        let world = Self::empty(options).await;
        world.install_rbac("default").await;
        world.install_crds().await;
        world
    }

    /// With nothing but the namespace and the operator's role.
    pub async fn empty(options: Options) -> Self {
        let world = Self {
            operator: None,
            clusters: options.extra_clusters.clone(),
            sandbox: Sandbox::start(options).await.unwrap(),
            printed_roles: Mutex::default(),
            secret_keys: Mutex::default(),
            is_finished: false,
        };
        world.create_namespace(NAMESPACE).await;
        let flags: Vec<_> = world.own_clusters().map(|name| format!("--cluster {name}")).collect();
        world.create_printed_role(OPERATOR_ROLE, "pods.eks.amazonaws.com", None, &flags.join(" "));
        world
    }

    fn own_clusters(&self) -> impl Iterator<Item = &str> {
        let extra = self.clusters.iter().filter(|cluster| cluster.account == ACCOUNT);
        extra.map(|cluster| cluster.name.as_str()).chain([CLUSTER])
    }

    pub async fn install_crds(&self) {
        apply_all(&self.management(), &serde_saphyr::from_multiple(&output_of(drover(), "crds")).unwrap()).await;
        let api = Api::<CustomResourceDefinition>::all(self.management());
        until("the CRDs are established", async || {
            let all = api.list(&ListParams::default()).await.unwrap();
            all.iter().all(|crd| conditions::is_crd_established().matches_object(Some(crd)))
        })
        .await;
    }

    pub async fn create_namespace(&self, name: &str) {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let api = Api::<Namespace>::all(self.management());
        api.patch(name, &PatchParams::apply("a-user"), &Patch::Apply(namespace)).await.unwrap();
    }

    /// A command of an administrator's, with nothing of the user's environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(self.env())
            .env("HOME", self.dir())
            .env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
    }

    /// `drover`, once AWS's lagging reads show all that the scenario has done. A command reads once and answers.
    pub async fn drover_command(&self) -> Command {
        self.reads_caught_up().await.unwrap();
        self.command(drover())
    }

    /// One of the installed tools, as an administrator of the management cluster.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = self.command(find_program(name).unwrap());
        command.env("KUBECONFIG", self.management_kubeconfig());
        command
    }

    pub async fn kubectl(&self, arguments: &[&str], input: &str) -> Output {
        run(self.tool("kubectl").args(arguments), input).await
    }

    /// `drover run`, with these flags instead of the usual ones.
    pub fn spawn_operator(&self, flags: &[(&str, &str)]) -> Operator {
        self.spawn_operator_as(OPERATOR_ROLE, flags)
    }

    /// The same, as another role from [`create_printed_role`](Self::create_printed_role).
    pub fn spawn_operator_as(&self, role: &str, flags: &[(&str, &str)]) -> Operator {
        let usual = FLAGS.iter().filter(|(usual, _)| flags.iter().all(|(flag, _)| flag != usual));
        let flags = usual.chain(flags).map(|(flag, value)| format!("{flag}={value}"));
        self.spawn_container(role, ["run".into()].into_iter().chain(flags), &[])
    }

    /// The one way to start an operator: with a role that has a printed policy, and as the chart's ServiceAccount.
    pub fn spawn_container(
        &self,
        role: &str,
        arguments: impl IntoIterator<Item = String>,
        variables: &[(&str, &str)],
    ) -> Operator {
        assert!(self.printed_roles.lock().unwrap().contains_key(role), "{role} does not have a printed policy");
        let credentials = self.credentials_for(role).unwrap();
        self.secret_keys.lock().unwrap().push(credentials.secret_access_key.clone());
        let mut command = self.command(drover());
        command.args(arguments).envs(variables.iter().copied()).envs(self.env_with(&credentials));
        Operator::spawn(command.env("KUBECONFIG", self.service_account_kubeconfig()), self.dir())
    }

    pub fn start_operator(&mut self) {
        self.operator = Some(self.spawn_operator(&[]));
    }

    pub fn operator(&self) -> &Operator {
        self.operator.as_ref().unwrap()
    }

    pub async fn kill_operator(&mut self) {
        self.operator.take().unwrap().kill().await;
    }

    pub async fn restart_operator(&mut self) {
        self.kill_operator().await;
        self.start_operator();
    }

    pub fn workload_cluster(&self, name: &str) -> Resource {
        Resource::new(self.management(), "WorkloadCluster", None, name)
    }

    pub fn group(&self, name: &str) -> Resource {
        Resource::new(self.management(), "NodeGroup", Some(NAMESPACE), name)
    }

    pub fn mapping(&self, name: &str) -> Resource {
        Resource::new(self.management(), "IdentityMapping", Some(NAMESPACE), name)
    }

    /// The WorkloadCluster `dev`, but for `changes`.
    pub async fn apply_cluster(&self, changes: Value) -> Resource {
        let spec = merged(json!({"region": REGION, "allowedNamespaces": [NAMESPACE]}), changes);
        self.workload_cluster("dev").apply(&spec).await
    }

    /// A self-managed group of one node in `dev`, with a role of its own, but for `changes`.
    pub async fn apply_group(&self, name: &str, changes: Value) -> Resource {
        let spec =
            json!({"cluster": "dev", "type": "SelfManaged", "instanceType": "m6i.large", "minSize": 1, "maxSize": 5});
        let spec = merged(spec, changes);
        self.allow_node_role_of(&spec);
        self.group(name).apply(&spec).await
    }

    /// The same, on a supplied role.
    pub async fn apply_group_on(&self, role: &str, name: &str, changes: Value) -> Resource {
        self.apply_group(name, merged(json!({"iam": {"instanceRoleARN": role}}), changes)).await
    }

    /// Maps the role of that name to the username of that name in `dev`, but for `changes`.
    pub async fn apply_mapping(&self, name: &str, changes: Value) -> Resource {
        let spec = json!({"cluster": "dev", "arn": role(name), "username": name, "groups": ["developers"]});
        let spec = merged(spec, changes);
        self.allow_node_role_of(&spec);
        self.mapping(name).apply(&spec).await
    }

    pub fn aws_auth(&self) -> AwsAuth {
        AwsAuth(self.dev())
    }

    pub fn pods(&self) -> Pods {
        Pods(self.dev().client())
    }

    pub fn pods_in(&self, cluster: &str) -> Pods {
        Pods(self.cluster(cluster).client())
    }

    pub async fn nodes_of(&self, group: &str) -> Vec<Node> {
        let params = ListParams::default().labels(&format!("eks.drover.dev/nodegroup={group}"));
        Api::all(self.dev().client()).list(&params).await.unwrap().items
    }

    pub async fn node_names(&self, group: &str) -> Vec<String> {
        self.nodes_of(group).await.into_iter().filter_map(|node| node.metadata.name).collect()
    }

    /// Every stack that the group ever had, oldest first.
    pub fn stacks_of(&self, group: &str) -> Vec<StackInfo> {
        let mut stacks = self.stacks();
        stacks.retain(|stack| stack.tags.get("eks.drover.dev/nodegroup").is_some_and(|name| name == group));
        stacks
    }

    pub fn revision_of(&self, group: &str) -> StackInfo {
        self.stacks_of(group).into_iter().rfind(|stack| stack.tags["eks.drover.dev/stack"] == "revision").unwrap()
    }

    pub fn scaling_group_of(&self, group: &str) -> ScalingGroupInfo {
        let stack = self.revision_of(group).name;
        let managed = self.node_groups().into_iter().find(|managed| managed.name == stack);
        let name = managed.and_then(|managed| managed.scaling_group).unwrap_or(stack);
        self.scaling_groups().into_iter().find(|group| group.name == name).unwrap()
    }

    /// Every instance that the group ever had, oldest first.
    pub fn instances_of(&self, group: &str) -> Vec<InstanceInfo> {
        let mut instances = self.instances();
        instances.retain(|instance| instance.tags.get("eks.drover.dev/nodegroup").is_some_and(|name| name == group));
        instances
    }

    pub fn live_instances_of(&self, group: &str) -> Vec<InstanceInfo> {
        self.instances_of(group).into_iter().filter(|instance| !instance.is_terminated()).collect()
    }

    /// The most instances that the group had at once, since it had launched `earlier` of them.
    pub fn most_instances(&self, group: &str, earlier: usize) -> usize {
        let all = self.instances_of(group);
        let beside = |launched: &InstanceInfo| all.iter().filter(|other| launched.was_launched_beside(other)).count();
        all[earlier..].iter().map(|launched| 1 + beside(launched)).max().unwrap()
    }

    /// One of `drover`'s commands for people, as an administrator of the management cluster.
    pub async fn drover(&self, arguments: &[&str]) -> Output {
        let mut command = self.drover_command().await;
        run(command.env("KUBECONFIG", self.management_kubeconfig()).args(arguments).args(["-n", NAMESPACE]), "").await
    }

    /// The operator's calls of this action that took effect.
    pub fn calls_of(&self, action: &str) -> Vec<Call> {
        self.calls().into_iter().filter(|call| call.by_operator && call.action == action && call.succeeded()).collect()
    }

    /// The operator's successful writes to Kubernetes since then, but for leases.
    pub fn writes_since(&self, time: Timestamp) -> Vec<KubernetesWrite> {
        let mut writes = self.kubernetes_writes().unwrap();
        writes.retain(|write| write.time > time && write.resource != "leases" && write.succeeded());
        writes
    }

    /// How many times the operator has tried to change anything in AWS.
    pub fn aws_writes(&self) -> usize {
        self.calls().iter().filter(|call| call.by_operator && call.mutates).count()
    }

    /// Fails if a promise was broken, a secret was logged, or the operator has died or had wider rights.
    pub async fn finish(mut self) {
        assert!(self.operator.as_mut().is_none_or(Operator::is_running), "the operator has exited");
        assert_eq!(self.violations().await.unwrap(), []);
        self.assert_least_rights();
        let secret_keys = self.secret_keys.lock().unwrap().clone();
        let logs = self.logs();
        for secret in NEVER_LOGGED.into_iter().chain(secret_keys.iter().map(String::as_str)) {
            assert!(!logs.contains(secret), "the log holds {secret}");
        }
        self.is_finished = true;
    }

    fn logs(&self) -> String {
        let mut paths: Vec<_> = fs::read_dir(self.dir()).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("operator-")));
        paths.sort();
        paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = self.logs();
            let lines: Vec<_> = logs.lines().filter(|line| !line.contains(r#""level":"DEBUG""#)).collect();
            eprintln!("The end of the operator's log:\n{}", lines[lines.len().saturating_sub(30)..].join("\n"));
        } else {
            assert!(self.is_finished, "end the scenario with `finish`, which checks the promises");
        }
    }
}
