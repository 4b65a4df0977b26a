//! What `drover plan` says, with credentials that can only read, is what the operator then does.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use drover_e2e::{NAMESPACE, NODE_ROLE, Output, World, merged, role, run, until};
use drover_sandbox::{ACCOUNT, AuthMode, EksctlGroup, Options, REGION};
use serde_json::{Value, json};

/// The page's own roles, so that it cannot ask for too little.
const MANUAL: &str = include_str!("../../../../docs/plan.md");
const GROUPS: [&str; 2] = ["workers", "pool"];

/// A repository of manifests, and someone who may read everything and change nothing.
struct Planner<'a> {
    world: &'a World,
    arn: String,
    /// Each resource's kind and spec, by name.
    manifests: BTreeMap<&'static str, (&'static str, Value)>,
}

/// What an edit can change, from the sandbox's records.
#[derive(Debug)]
struct State {
    stacks: BTreeSet<String>,
    nodes: BTreeMap<&'static str, BTreeSet<String>>,
    usernames: BTreeMap<String, Option<String>>,
}

#[tokio::test]
async fn each_kind_of_edit_turns_out_as_it_was_planned() {
    let mut world = World::installed(Options { pods: true, ..Options::default() }).await;
    world.allow(&format!("--node-role-arn {NODE_ROLE}"));
    world.start_operator();
    let mut planner = Planner::admitted(&world).await;

    create(&mut planner).await;
    change_nothing(&planner).await;
    change_in_place_and_evict(&mut planner).await;
    replace_past_a_budget(&mut planner).await;
    grant_revoke_and_stall(&mut planner).await;
    refuse_and_prune(&mut planner).await;
    adopt_what_is_imported(&mut planner).await;
    grant_by_access_entry(&mut planner).await;

    let calls: Vec<_> = world.calls().into_iter().filter(|call| call.caller == planner.arn).collect();
    assert!(!calls.is_empty() && calls.iter().all(|call| !call.mutates), "{calls:#?}");
    world.finish().await;
}

async fn create(planner: &mut Planner<'_>) {
    let workers = json!({"cluster": "dev", "type": "SelfManaged", "minSize": 1, "desiredCapacity": 2, "maxSize": 3});
    let pool = json!({"cluster": "dev", "type": "Managed", "minSize": 1, "iam": {"instanceRoleARN": NODE_ROLE}});
    planner.manifests = BTreeMap::from([
        ("dev", ("WorkloadCluster", json!({"region": REGION, "allowedNamespaces": [NAMESPACE]}))),
        ("workers", ("NodeGroup", workers)),
        ("pool", ("NodeGroup", pool)),
        ("team", ("IdentityMapping", json!({"cluster": "dev", "arn": role("red"), "username": "team"}))),
    ]);
    let rendered: Vec<Value> = serde_json::from_str(&planner.run("render -o json").await.success()).unwrap();
    let documents: Vec<Value> = serde_saphyr::from_multiple(&planner.run("render").await.success()).unwrap();
    assert!(documents.iter().eq(rendered.iter().map(|it| &it["template"])));

    let plan = planner.plan_and_apply().await;
    assert!(planner.manifests.keys().all(|name| of(&plan, name)["action"] == "create"), "{plan:#}");
    let [role_stack, _] = &planner.world.stacks_of("workers")[..] else { panic!("{plan:#}") };
    assert!(access(&plan).contains(&format!("grant the role of stack {}", role_stack.name)), "{plan:#}");
    assert!(planner.world.aws_auth().authorises_nodes(&role_stack.outputs["RoleARN"]).await);

    // A revision on a role that is yet to be made has a stand-in for its ARN.
    let created = planner.world.calls_of("CreateStack");
    let sent = |name: &Value| created.iter().find(|call| call.parameters["StackName"] == *name).unwrap();
    let is_exact = |it: &&Value| {
        it["template"]
            == serde_json::from_str::<Value>(sent(&it["stackName"]).parameters["TemplateBody"].as_str().unwrap())
                .unwrap()
    };
    assert_eq!((rendered.len(), rendered.iter().filter(is_exact).count()), (3, 2));
}

async fn change_nothing(planner: &Planner<'_>) {
    assert_eq!(planner.run("plan --exit-code").await.success(), "No changes to 4 resources.\n");
    let writes = planner.world.aws_writes();
    planner.apply().await.success();
    for group in GROUPS {
        planner.world.group(group).reconciled().await;
    }
    assert_eq!(planner.world.aws_writes(), writes);
}

async fn change_in_place_and_evict(planner: &mut Planner<'_>) {
    let (world, pods) = (planner.world, planner.world.pods());
    let node = world.node_names("pool").await.remove(0);
    pods.run_on(&node, "plain").await;
    pods.run_on(&node, "tolerant").await;
    let toleration =
        json!([{"op": "add", "path": "/spec/tolerations/-", "value": {"key": "batch", "operator": "Exists"}}]);
    planner.in_workload_cluster(&["patch", "pod/tolerant", "--type=json", "-p", &toleration.to_string()], "").await;

    planner.edit("pool", json!({"taints": [{"key": "batch", "effect": "NoExecute"}]}));
    planner.edit("workers", json!({"labels": {"team": "a"}, "desiredCapacity": 1}));
    let plan = planner.plan_and_apply().await;
    assert_eq!(GROUPS.map(|name| of(&plan, name)["action"].clone()), ["update", "update"]);
    assert_eq!(
        of(&plan, "pool")["nodes"]["evictions"],
        json!([{"taint": "batch:NoExecute", "pods": ["default/plain"]}])
    );
    until("the taint has evicted the pod", async || pods.nodes_of("plain").await.is_empty()).await;
    assert_eq!(pods.nodes_of("tolerant").await, [node]);
    assert_eq!(world.nodes_of("workers").await[0].metadata.labels.as_ref().unwrap()["team"], "a");
}

async fn replace_past_a_budget(planner: &mut Planner<'_>) {
    let (world, pods) = (planner.world, planner.world.pods());
    pods.deploy("web", 1).await;
    pods.budget("web", 0).await;
    let node = pods.running("web", 1).await.remove(0);

    planner.edit("workers", json!({"instanceType": "m6i.large", "maxSize": 4}));
    let (before, plan, text) = (planner.state().await, planner.plan("").await, planner.run("plan").await.success());
    let (changes, summary) = text.trim_end().rsplit_once("\n\n").unwrap();
    let comment = planner.run("plan -o markdown").await.success();
    assert_eq!(comment, format!("### Drover plan\n\n{summary}\n\n```diff\n{changes}\n```\n"));
    planner.apply().await.success();
    let status = world.group("workers").when("is blocked", |it| it["rollout"]["blockedBy"].is_object()).await;
    let (blocked, stacks) = (&status["rollout"]["blockedBy"], &status["revisions"]);
    assert_eq!(blocked["budget"], "web");
    let [pod, old, new] =
        [&blocked["pod"], &stacks[0]["stackName"], &stacks[1]["stackName"]].map(|it| it.as_str().unwrap());
    let expected = format!(
        "\
! replace the nodes of NodeGroup platform/workers
    spec.instanceType: (unset) -> \"m6i.large\"
    spec.maxSize: 3 -> 4
    creates stack {new}
    updates stack {old}
    replaces 1 node because of spec.instanceType
    drains and terminates {node}
    PodDisruptionBudget default/web blocks the drain of {pod}: it allows no disruption now

Resources: 1 to get new nodes, 3 unchanged. Access: unchanged.
"
    );
    assert_eq!(text, expected);

    // Each further try at the held drain finds the same, and writes no status.
    let version = async || world.group("workers").get().await["metadata"]["resourceVersion"].take();
    let tries =
        || world.kubernetes_writes().unwrap().iter().filter(|it| it.subresource.as_deref() == Some("eviction")).count();
    until("two tries in a row leave the status alone", async || {
        let (stored, so_far) = (version().await, tries());
        until("it has tried twice more", async || tries() >= so_far + 2).await;
        version().await == stored
    })
    .await;
    pods.drop_budget("web").await;
    planner.check(&plan, &before).await;
}

async fn grant_revoke_and_stall(planner: &mut Planner<'_>) {
    planner.edit("team", json!({"arn": role("blue")}));
    let rival = json!({"cluster": "dev", "arn": planner.arn, "username": "rival"});
    planner.manifests.insert("rival", ("IdentityMapping", rival));
    let twin = json!({"name": "dev", "region": REGION, "allowedNamespaces": [NAMESPACE]});
    planner.manifests.insert("twin", ("WorkloadCluster", twin));
    let plan = planner.plan_and_apply().await;
    assert_eq!(of(&plan, "twin")["obstacle"]["reason"], "DuplicateCluster");
    planner.manifests.remove("twin");
    assert_eq!(access(&plan), [format!("grant {}", role("blue")), format!("revoke {}", role("red"))]);
    assert_eq!(of(&plan, "rival")["obstacle"]["reason"], "AlreadyMapped");
}

async fn refuse_and_prune(planner: &mut Planner<'_>) {
    planner.edit("team", json!({"cluster": "prod"}));
    let refused = planner.run("plan").await;
    assert!(refused.code == Some(1) && refused.stdout.contains("spec.cluster: cannot change"), "{refused:?}");
    assert!(planner.apply().await.failure().contains("cannot change"));
    planner.edit("team", json!({"cluster": "dev"}));

    planner.manifests.retain(|name, _| !["pool", "rival"].contains(name));
    planner.run("plan --exit-code").await.success();
    let (before, plan) = (planner.state().await, planner.plan("--prune").await);
    assert_eq!(["pool", "rival"].map(|name| of(&plan, name)["action"].clone()), ["delete", "delete"]);
    assert_eq!(access(&plan), [format!("revoke {NODE_ROLE}")]);
    planner.world.mapping("rival").remove().await;
    planner.world.group("pool").remove().await;
    planner.check(&plan, &before).await;
}

async fn adopt_what_is_imported(planner: &mut Planner<'_>) {
    let (world, names) = (planner.world, ["old", "older"]);
    world.allow("--for-adoption");
    let mut stacks = Vec::new();
    for group in [EksctlGroup::self_managed(names[0]), EksctlGroup::managed(names[1])] {
        stacks.push(world.dev().eksctl_create(&EksctlGroup { size: 1, ..group }).await.unwrap().name);
    }
    until("their nodes have joined", async || world.instances().iter().all(|it| it.joined || it.is_terminated())).await;
    let imported = world.drover(&["import", "--cluster", "dev", "--region", REGION, "-o", "json"]).await;
    let imported: Value = serde_json::from_str(&imported.stdout).unwrap_or_else(|_| panic!("{imported:?}"));
    for name in names {
        let group = imported["items"].as_array().unwrap().iter().find(|it| it["metadata"]["name"] == name).unwrap();
        planner.manifests.insert(name, ("NodeGroup", group["spec"].clone()));
    }

    let running =
        || world.instances().into_iter().filter(|it| it.state == "running").map(|it| it.id).collect::<Vec<_>>();
    let (instances, plan) = (running(), planner.plan_and_apply().await);
    assert!(access(&plan).is_empty() && running() == instances, "{plan:#}");
    for (name, stack) in names.into_iter().zip(stacks) {
        let (change, status) = (of(&plan, name), world.group(name).ready_with(1).await);
        let said = [
            &change["action"],
            &change["nodes"]["adoptedStack"],
            &change["nodes"]["after"],
            &change["nodes"]["drained"],
        ];
        assert_eq!(json!([said, status["adoptedStack"]]), json!([["adopt", stack, 1, []], stack]), "{plan:#}");
    }
}

async fn grant_by_access_entry(planner: &mut Planner<'_>) {
    let world = planner.world;
    world.create_role("blue").unwrap();
    world.dev().set_auth_mode(AuthMode::ApiAndConfigMap).unwrap();
    let policy = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy";
    planner.edit("team", json!({"accessPolicies": [{"policyARN": policy, "accessScope": {"type": "cluster"}}]}));
    let plan = planner.plan("").await;
    let change = plan["access"].as_array().unwrap().iter().find(|it| it["principal"] == role("blue")).unwrap();
    assert_eq!(
        change["after"],
        json!({"backend": "access-entry", "username": "team", "groups": [], "policies": {policy: []}})
    );

    planner.apply().await.success();
    world.mapping("team").ready().await;
    assert!(world.dev().access_entry(&role("blue")).unwrap().policies.contains_key("AmazonEKSViewPolicy"));
    until("nothing is left to do", async || planner.run("plan --exit-code").await.code == Some(0)).await;
}

fn of<'a>(plan: &'a Value, name: &str) -> &'a Value {
    plan["resources"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap_or(&Value::Null)
}

fn access(plan: &Value) -> Vec<String> {
    let changes = plan["access"].as_array().unwrap().iter();
    changes.map(|it| format!("{} {}", it["action"].as_str().unwrap(), it["principal"].as_str().unwrap())).collect()
}

fn texts(list: &Value) -> BTreeSet<String> {
    list.as_array().into_iter().flatten().map(|it| it.as_str().unwrap().into()).collect()
}

impl<'a> Planner<'a> {
    async fn admitted(world: &'a World) -> Self {
        let policy = run(world.drover_command().await.args(["iam-policy", "--read-only"]), "").await.success();
        let arn = world.create_user_with_policy(ACCOUNT, "planner", &serde_json::from_str(&policy).unwrap()).unwrap();
        world.aws_auth().set("mapUsers", &json!([{"userarn": arn, "username": "planner"}]).to_string()).await;
        let planner = Self { world, arn, manifests: BTreeMap::new() };

        let mut roles = MANUAL.split("```yaml\n").skip(1).filter_map(|block| block.split("```").next());
        world.kubectl(&["apply", "-f", "-"], roles.next().unwrap()).await.success();
        planner.in_workload_cluster(&["apply", "-f", "-"], roles.next().unwrap()).await;
        let binding = ["create", "clusterrolebinding", "planner", "--clusterrole=drover-plan", "--user=planner"];
        world.kubectl(&binding, "").await.success();
        planner.in_workload_cluster(&binding, "").await;

        let mut config: Value =
            serde_saphyr::from_str(&fs::read_to_string(world.management_kubeconfig()).unwrap()).unwrap();
        config["users"][0]["user"]["as"] = json!("planner");
        fs::write(world.dir().join("planner.kubeconfig"), config.to_string()).unwrap();
        planner
    }

    async fn in_workload_cluster(&self, arguments: &[&str], input: &str) {
        run(self.world.tool("kubectl").env("KUBECONFIG", self.world.dev().kubeconfig()).args(arguments), input)
            .await
            .success();
    }

    fn edit(&mut self, name: &str, changes: Value) {
        let (_, spec) = self.manifests.get_mut(name).unwrap();
        *spec = merged(spec.take(), changes);
    }

    fn documents(&self) -> String {
        let documents = self.manifests.iter().map(|(name, (kind, spec))| {
            json!({"apiVersion": "eks.drover.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
        });
        json!({"apiVersion": "v1", "kind": "List", "items": documents.collect::<Value>()}).to_string()
    }

    async fn run(&self, words: &str) -> Output {
        let mut command = self.world.drover_command().await;
        command
            .envs(self.world.env_with(&self.world.credentials_for(&self.arn).unwrap()))
            .args(words.split_whitespace());
        command.args(["-f", "-", "-n", NAMESPACE, "--kubeconfig"]).arg(self.world.dir().join("planner.kubeconfig"));
        run(&mut command, &self.documents()).await
    }

    /// Of an edit that changes something.
    async fn plan(&self, flags: &str) -> Value {
        let output = self.run(&format!("plan -o json --exit-code {flags}")).await;
        assert_eq!(output.code, Some(3), "{output:?}");
        serde_json::from_str(&output.stdout).unwrap()
    }

    async fn apply(&self) -> Output {
        self.world.kubectl(&["apply", "-n", NAMESPACE, "-f", "-"], &self.documents()).await
    }

    async fn plan_and_apply(&self) -> Value {
        let (before, plan) = (self.state().await, self.plan("").await);
        self.apply().await.success();
        self.check(&plan, &before).await;
        plan
    }

    async fn state(&self) -> State {
        let world = self.world;
        let (mut nodes, mut usernames) = (BTreeMap::new(), BTreeMap::new());
        for group in GROUPS {
            nodes.insert(group, world.node_names(group).await.into_iter().collect());
        }
        for arn in [role("red"), role("blue"), NODE_ROLE.into(), self.arn.clone()] {
            let roles = world.aws_auth().roles().await;
            let mapped =
                roles.iter().rfind(|it| it["rolearn"] == arn).map(|it| it["username"].as_str().unwrap().into());
            let username = if arn == NODE_ROLE { mapped } else { world.aws_auth().username(&arn).await };
            usernames.insert(arn, username);
        }
        State { stacks: world.stacks().into_iter().map(|stack| stack.name).collect(), nodes, usernames }
    }

    /// Waits for the operator to finish, and compares all that it did with the plan.
    async fn check(&self, plan: &Value, before: &State) {
        for (name, (kind, _)) in &self.manifests {
            let resource = match *kind {
                "WorkloadCluster" => self.world.workload_cluster(name),
                "NodeGroup" => self.world.group(name),
                _ => self.world.mapping(name),
            };
            assert_eq!(of(plan, name)["waits"], json!([]), "{plan:#}");
            if let Some(obstacle) = of(plan, name)["obstacle"].as_object() {
                resource.stalls(obstacle["reason"].as_str().unwrap(), obstacle["message"].as_str().unwrap()).await;
            } else {
                resource.ready().await;
            }
        }
        let nodes = |group: &str| &of(plan, group)["nodes"];
        for group in GROUPS.into_iter().filter(|group| !nodes(group).is_null()) {
            let has_size = async || nodes(group)["after"] == self.world.node_names(group).await.len();
            until(&format!("{group} has {} nodes", nodes(group)["after"]), has_size).await;
        }

        let after = self.state().await;
        let created: BTreeSet<_> = GROUPS.into_iter().flat_map(|group| texts(&nodes(group)["createdStacks"])).collect();
        assert_eq!(created, &after.stacks - &before.stacks, "{plan:#}");
        for group in GROUPS {
            assert_eq!(texts(&nodes(group)["drained"]), &before.nodes[group] - &after.nodes[group], "{plan:#}");
        }
        for (arn, was) in &before.usernames {
            let change = plan["access"].as_array().unwrap().iter().find(|it| it["principal"] == *arn);
            let expected = change.map_or(was.as_deref(), |change| change["after"]["username"].as_str());
            assert_eq!(after.usernames[arn].as_deref(), expected, "{arn}: {plan:#}");
        }
    }
}
