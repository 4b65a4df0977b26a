//! The install page's own commands, and what a user is told who then asks for more than its policy allows.

use std::{env, fs};

use drover_e2e::{ADMIN_ROLE, NODE_ROLE, World, drover, repository, role, run};
use drover_sandbox::{ACCOUNT, AuthMode, ClusterOptions, Options, REGION, find_program};
use serde_json::json;

const CLUSTERS: [(&str, AuthMode); 3] =
    [("dev", AuthMode::ConfigMap), ("both", AuthMode::ApiAndConfigMap), ("modern", AuthMode::Api)];

#[tokio::test]
async fn the_first_run_works_in_every_mode_and_each_denial_names_its_flag() {
    let extra = CLUSTERS[1..].iter();
    let extra =
        extra.map(|&(name, auth_mode)| ClusterOptions { auth_mode, ..ClusterOptions::new(name, REGION, ACCOUNT) });
    let mut world = World::before_bootstrap(Options { extra_clusters: extra.collect(), ..Options::default() }).await;
    let page = fs::read_to_string(repository("docs/install.md")).unwrap();
    let block = |word: &str| {
        let mut blocks = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
        blocks.find(|block| block.contains(word)).unwrap()
    };
    let flags = block("policy.json").lines().next().unwrap().trim_start_matches("drover iam-policy ");
    let flags = flags.trim_end_matches(" > policy.json");

    for (name, _) in CLUSTERS {
        let for_cluster = |text: &str| {
            let text = text.replace(" dev", &format!(" {name}")).replace("workers", name);
            text.replace("kubectl create namespace platform\n", "").replace("20m", "2m")
        };
        let own = world.create_printed_role(&role(name), "pods.eks.amazonaws.com", None, &for_cluster(flags));
        follow(&world, &own, &for_cluster(block("drover bootstrap"))).await;
        world.operator = Some(world.spawn_operator_as(&own, &[]));
        follow(&world, &own, &for_cluster(block("kind: NodeGroup"))).await;

        // EKS maps a managed group's role itself, so only these need Drover's rights over access.
        let group = world.apply_group(&format!("{name}-own"), json!({"cluster": name})).await;
        let person = world.create_role(&format!("{name}-person")).unwrap();
        let mapping = world.apply_mapping(&format!("{name}-person"), json!({"cluster": name, "arn": person})).await;
        tokio::join!(group.ready_with(1), mapping.ready());
        if name == "dev" {
            Box::pin(ask_for_more(&world, &own)).await;
        }
        world.kill_operator().await;
    }
    world.finish().await;
}

async fn ask_for_more(world: &World, own: &str) {
    let unrelated = world.create_role("ci/deployer").unwrap();
    world.attach_policy(&unrelated, "AdministratorAccess").unwrap();
    let profile = world.create_instance_profile("deployer", &unrelated).unwrap();
    let peoples = world.create_instance_profile("admin", ADMIN_ROLE).unwrap();
    let trust = json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}});
    let input = json!({
        "RoleName": "drover-prod-a-Role-1",
        "AssumeRolePolicyDocument": json!({"Version": "2012-10-17", "Statement": trust}).to_string(),
        "Tags": [{"Key": "eks.drover.dev/cluster", "Value": "prod"}],
    });
    let of_prod = world.call("iam", "CreateRole", input).unwrap()["Role"]["Arn"].take();
    let metrics = "arn:aws:iam::aws:policy/CloudWatchAgentServerPolicy";
    let flag = |role: &str| format!("`--node-role-arn {role}`");
    let refused = async |name: &str, iam, reason: &str, remedy: &str| {
        let group = world.apply_group(name, json!({"iam": iam})).await;
        group.stalls(reason, remedy).await;
        assert_eq!(world.instances_of(name), []);
        group
    };
    let (named, extended, by_role, by_profile) =
        (flag(NODE_ROLE), "`--node-policy-arn`", flag(&unrelated), "`--node-role-arn`");
    let (named, extended, ..) = tokio::join!(
        refused("named", json!({"instanceRoleARN": NODE_ROLE}), "CreateFailed", &named),
        refused("extended", json!({"attachPolicyARNs": [metrics]}), "CreateFailed", extended),
        refused("by-role", json!({"instanceRoleARN": unrelated}), "CreateFailed", &by_role),
        refused("by-profile", json!({"instanceProfileARN": profile}), "CreateFailed", by_profile),
        refused("person", json!({"instanceRoleARN": ADMIN_ROLE}), "RoleNotForNodes", "does not let EC2"),
        refused("of-prod", json!({"instanceRoleARN": of_prod}), "RoleNotForNodes", "for cluster prod"),
        refused("persons", json!({"instanceProfileARN": peoples}), "RoleNotForNodes", "instanceProfileARN"),
    );
    let for_nodes = |arn: &str| json!({"arn": arn, "nodeType": "Linux", "username": null, "groups": null});
    world.apply_mapping("nodes", for_nodes(ADMIN_ROLE)).await.stalls("RoleNotForNodes", "spec.arn").await;
    let early = world.apply_mapping("early", for_nodes(&role("early"))).await;
    early.stalls("RoleNotFound", "create it").await;
    world.create_role("early").unwrap();
    early.ready().await;
    assert_eq!(world.aws_auth().identity(ADMIN_ROLE).await, None);

    world.allow_role(own, &format!("--node-role-arn {NODE_ROLE} --node-policy-arn {metrics}"));
    tokio::join!(named.ready_with(1), extended.ready_with(1));
    assert!(world.instances_of("by-role").is_empty() && world.instances_of("by-profile").is_empty());
}

/// Runs commands of the page as an administrator of both clusters.
async fn follow(world: &World, role: &str, commands: &str) {
    let folders = [drover(), find_program("kubectl").unwrap()].map(|program| program.parent().unwrap().to_owned());
    world.reads_caught_up().await.unwrap();
    let mut bash = world.tool("bash");
    run(bash.env("PATH", env::join_paths(folders).unwrap()).env("ROLE", role).args(["-ec", commands]), "")
        .await
        .success();
}
