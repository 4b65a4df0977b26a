//! What the operator may do in a scenario: what `drover iam-policy` prints, what the chart grants, and what
//! `drover bootstrap` grants. Each is asked of the real program, once for all the scenarios of a run.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use drover_core::access::Arn;
use drover_sandbox::{AccessEntry, CLUSTER, REGION};
use k8s_openapi::api::authentication::v1::TokenRequest;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use kube::api::PostParams;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::manifests::apply_all;
use crate::tools::output_of;
use crate::{OPERATOR_ROLE, World, drover, run};

/// What `drover iam-policy` prints with these flags.
pub fn printed_policy(flags: &str) -> Value {
    serde_json::from_str(&output_of(drover(), &format!("iam-policy {flags}"))).unwrap()
}

impl World {
    /// Makes a role that `trusted` may assume, with the printed policy of these flags, and returns its ARN.
    pub fn create_printed_role(&self, arn: &str, trusted: &str, external_id: Option<&str>, flags: &str) -> String {
        let (role, nothing) = (arn.parse::<Arn>().unwrap(), json!({"Effect": "Deny", "Action": "*", "Resource": "*"}));
        let nothing = json!({"Statement": nothing});
        let arn = self.create_role_with_policy(role.account(), role.name(), &nothing, trusted, external_id).unwrap();
        self.printed_roles.lock().unwrap().insert(arn.clone(), BTreeSet::new());
        self.allow_role(&arn, flags);
        arn
    }

    /// Prints the operator's policy again with these further flags of `drover iam-policy`, and attaches it.
    pub fn allow(&self, flags: &str) {
        self.allow_role(OPERATOR_ROLE, flags);
    }

    /// `--for-adoption` and `--assume-role-arn` give policies of their own, beside the main one.
    pub fn allow_role(&self, role: &str, flags: &str) {
        let mut roles = self.printed_roles.lock().unwrap();
        let given = roles.get_mut(role).expect("a role from `create_printed_role`");
        given.extend(format!(" {flags}").split(" --").skip(1).map(|flag| format!("--{flag}")));
        let among = |names: &[&str]| {
            let is_named = |flag: &&String| names.iter().any(|name| flag.starts_with(name));
            given.iter().filter(is_named).cloned().collect::<Vec<_>>()
        };
        let (assuming, adopting) = (among(&["--assume-role-arn"]), among(&["--for-adoption"]));
        let main: Vec<_> =
            given.iter().filter(|it| !assuming.contains(it) && !adopting.contains(it)).cloned().collect();

        let mut policies = Vec::new();
        if !main.is_empty() || assuming.is_empty() {
            policies.push(printed_policy(&main.join(" ")));
        }
        if !assuming.is_empty() {
            policies.push(printed_policy(&assuming.join(" ")));
        }
        if !adopting.is_empty() {
            policies.push(printed_policy(&among(&["--for-adoption", "--cluster", "--partition"]).join(" ")));
        }
        self.set_role_policies(role, &policies[0], &policies[1..]).unwrap();
    }

    /// Gives `--node-role-arn` for the role that the spec of a NodeGroup or of a mapping for nodes names.
    pub fn allow_node_role_of(&self, spec: &Value) {
        let arn_in = |field: &Value| field.as_str()?.parse::<Arn>().ok();
        let look_up = |action, key: &str, arn: &Arn| self.call("iam", action, json!({key: arn.name()})).ok();
        let in_profile = || {
            let found =
                look_up("GetInstanceProfile", "InstanceProfileName", &arn_in(&spec["iam"]["instanceProfileARN"])?)?;
            arn_in(&found["InstanceProfile"]["Roles"][0]["Arn"])
        };
        let mapped = || spec.get("nodeType").and(arn_in(&spec["arn"]));
        let named = arn_in(&spec["iam"]["instanceRoleARN"]).or_else(in_profile).or_else(mapped);
        if let Some(role) = named.filter(|arn| arn.is_role() && arn.partition() == "aws") {
            let with_path = look_up("GetRole", "RoleName", &role).and_then(|found| arn_in(&found["Role"]["Arn"]));
            self.allow(&format!("--node-role-arn {}", with_path.unwrap_or(role)));
        }
    }

    /// Runs `drover bootstrap` for a role, as the cluster's creator, and returns what it prints.
    pub async fn bootstrap(&self, cluster: &str, role: &str) -> String {
        self.run_bootstrap(cluster, role, &[]).await
    }

    /// Gives a role what [`bootstrap`](Self::bootstrap) does, but by no entry in aws-auth, which scenarios overwrite.
    pub async fn admit(&self, cluster: &str, role: &str) {
        static OBJECTS: OnceCell<Vec<Value>> = OnceCell::const_new();
        let previewed = OBJECTS.get_or_init(async || {
            let preview = self.run_bootstrap(CLUSTER, OPERATOR_ROLE, &["--dry-run", "--output=json"]).await;
            serde_json::from_value(serde_json::from_str::<Value>(&preview).unwrap()["objects"].take()).unwrap()
        });
        let (objects, cluster) = (previewed.await, self.cluster(cluster));
        apply_all(&cluster.client(), objects).await;
        let group = objects.iter().find_map(|object| object["subjects"][0]["name"].as_str()).unwrap();
        cluster.admit_beside_aws_auth(AccessEntry::standard(role).with_username("drover").with_groups(&[group]));
    }

    async fn run_bootstrap(&self, cluster: &str, role: &str, more: &[&str]) -> String {
        let handle = self.cluster(cluster);
        let credentials = self.credentials_of_person(&handle.creator_arn()).unwrap();
        let extra = self.clusters.iter().find(|options| options.name == cluster);
        let region = extra.map_or(REGION, |options| &options.region);
        let mut command = self.command(drover());
        command.envs(self.env_with(&credentials));
        command.args(["bootstrap", "--cluster", cluster, "--region", region, "--role-arn", role]).args(more);
        run(&mut command, "").await.success()
    }

    /// Applies the chart's RBAC in a namespace. Operators that start from now on run as its ServiceAccount.
    pub async fn install_rbac(&self, namespace: &str) {
        let release = format!("drover-{namespace}");
        let words = format!(
            "template {release} charts/drover --namespace {namespace} --set image.repository=drover,crds.enabled=false \
             --show-only templates/rbac.yaml --show-only templates/serviceaccount.yaml"
        );
        let rendered = output_of(drover_sandbox::find_program("helm").unwrap(), &words);
        apply_all(&self.management(), &serde_saphyr::from_multiple(&rendered).unwrap()).await;
        self.use_service_account(namespace, &release).await;
    }

    /// Operators that start from now on run as this ServiceAccount of an installed chart.
    pub async fn use_service_account(&self, namespace: &str, name: &str) {
        let request = json!({"spec": {"audiences": [], "expirationSeconds": 86_400}});
        let request: TokenRequest = serde_json::from_value(request).unwrap();
        let accounts = Api::<ServiceAccount>::namespaced(self.management(), namespace);
        let issued = accounts.create_token_request(name, &PostParams::default(), &request).await.unwrap();
        let mut config: Value = serde_json::from_slice(&fs::read(self.management_kubeconfig()).unwrap()).unwrap();
        config["users"][0]["user"] = json!({"token": json!(issued)["status"]["token"]});
        fs::write(self.service_account_kubeconfig(), config.to_string()).unwrap();
    }

    pub(crate) fn service_account_kubeconfig(&self) -> PathBuf {
        self.dir().join("service-account.kubeconfig")
    }

    /// Fails if an operator ran as anyone wider. Every operator holds Leases, and nothing else of Drover's does.
    pub(crate) fn assert_least_rights(&self) {
        for write in self.kubernetes_writes().unwrap() {
            if write.resource == "leases" && write.verb != "delete" {
                let expected = if write.cluster.is_some() { "drover" } else { "system:serviceaccount:" };
                assert!(write.username.starts_with(expected), "an operator ran with other rights: {write:?}");
            }
        }
        let printed = self.printed_roles.lock().unwrap();
        for call in self.calls().iter().filter(|call| call.by_operator && call.succeeded()) {
            if let Some(role) = Arn::of_caller(&call.caller).filter(Arn::is_role) {
                assert!(printed.contains_key(&role.to_string()), "{role} does not have a printed policy");
            }
        }
    }
}
