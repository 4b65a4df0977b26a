//! Everyday commands that must lock nobody out, and revocations that must not fail in silence.

use std::cell::Cell;

use drover_e2e::{ADMIN_ROLE, NAMESPACE, NODE_ROLE, World, entry, role, until};
use drover_sandbox::{AuthMode, Options, Writer};
use kube::api::{DeleteParams, Patch, PatchParams};
use serde_json::json;

#[tokio::test]
async fn replacing_deleting_or_fighting_over_aws_auth_locks_nobody_out() {
    let world = World::start().await;
    let (aws_auth, cluster) = (world.aws_auth(), world.workload_cluster("dev"));
    aws_auth.append(&entry(ADMIN_ROLE, "admin", &["system:masters"])).await;
    aws_auth.set("notes", "theirs").await;
    let nodes = json!({"arn": NODE_ROLE, "nodeType": "Linux", "username": null, "groups": null});
    world.apply_mapping("karpenter", nodes).await.ready().await;
    world.apply_mapping("team", json!({})).await.ready().await;

    let (data, dev) = (aws_auth.data().await, world.dev());
    let metadata = json!({"name": "aws-auth", "namespace": "kube-system"});
    let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}).to_string();
    let writes = aws_auth.writes_by_operator().await;
    for _ in 0..8 {
        // kubectl validates between the delete and the create, which on a busy machine can outlast Drover's grace.
        let kubeconfig = dev.kubeconfig().to_str().unwrap();
        let words = ["--kubeconfig", kubeconfig, "replace", "--force", "--validate=false", "-f", "-"];
        world.kubectl(&words, &manifest).await.success();
    }
    cluster.reconciled().await;
    assert_eq!((aws_auth.writes_by_operator().await, &aws_auth.data().await), (writes, &data));

    aws_auth.delete().await;
    cluster.shows("AwsAuthIntact", "AwsAuthDeleted", "put back what it had last seen").await;
    assert_eq!(aws_auth.data().await, data);
    let history = aws_auth.history().await;
    let [.., deleted, restored] = &history[..] else { panic!("{history:#?}") };
    assert!(deleted.deleted && restored.writer == Writer::Operator, "it comes back in one write");
    aws_auth.api().delete("drover-aws-auth-salvage", &DeleteParams::default()).await.unwrap();
    cluster.shows("AwsAuthIntact", "AwsAuthParses", "").await;

    for round in 0..6 {
        aws_auth
            .edit_roles(|roles| {
                let own = roles.iter_mut().rfind(|entry| entry["rolearn"] == NODE_ROLE).unwrap();
                own["username"] = json!(format!("round-{round}"));
            })
            .await;
        aws_auth.until_authorised(NODE_ROLE).await;
    }
    assert_eq!(aws_auth.copies(NODE_ROLE).await, 3);
    cluster.finds("aws-auth-contested").await;

    a_repair_gets_past_writers_of_annotations(&world).await;
    world.finish().await;
}

async fn a_repair_gets_past_writers_of_annotations(world: &World) {
    let (aws_auth, is_repaired) = (world.aws_auth(), Cell::new(false));
    let patch =
        async |patch| aws_auth.api().patch("aws-auth", &PatchParams::default(), &Patch::Merge(patch)).await.unwrap();
    let annotate = async |key: &str| {
        for round in (0..).take_while(|_| !is_repaired.get()) {
            patch(json!({"metadata": {"annotations": {key: round.to_string()}}})).await;
        }
    };
    let mut roles = aws_auth.roles().await;
    roles.retain(|entry| entry["rolearn"] != NODE_ROLE);
    let before = jiff::Timestamp::now();
    let repair = async {
        patch(json!({"data": {"mapRoles": json!(roles).to_string()}})).await;
        until("the role is back", async || aws_auth.copies(NODE_ROLE).await == 1).await;
        is_repaired.set(true);
    };
    tokio::join!(annotate("a"), annotate("b"), annotate("c"), repair);
    let mut conflicts = world.kubernetes_writes().unwrap();
    conflicts.retain(|write| write.time > before && write.name == "aws-auth" && write.code == 409);
    assert!(conflicts.len() <= 2, "the fence and the edit conflict once each at most: {conflicts:#?}");
}

#[tokio::test]
async fn a_deletion_spares_earlier_grants_and_the_last_administrator_and_otherwise_revokes() {
    let mut world = World::start().await;
    let (aws_auth, cluster) = (world.aws_auth(), world.workload_cluster("dev"));
    aws_auth.append(&entry(ADMIN_ROLE, "admin", &["system:masters"])).await;
    aws_auth.append(&entry(&role("long-gone"), "gone", &["system:masters"])).await;
    let admin = world.apply_mapping("admin", json!({"groups": ["system:masters"]})).await;
    admin.ready().await;

    admin.delete().await;
    run_first_command(&world, &admin.stalls("DeletionHeld", "had its access before").await).await;
    let message = admin.stalls("DeletionHeld", "last administrator").await;
    assert_eq!(aws_auth.username(ADMIN_ROLE).await.unwrap(), "admin");
    run_first_command(&world, &message).await;
    admin.gone().await;
    assert_eq!(aws_auth.username(ADMIN_ROLE).await, None);

    aws_auth.append(&entry(&role("former"), "team", &["developers"])).await;
    world.apply_mapping("team", json!({"arn": role("former")})).await.ready().await;
    let team = world.apply_mapping("team", json!({"adopt": true})).await;
    let message = team.stalls("DeletionHeld", "role/former had its access before").await;
    assert_eq!(aws_auth.username(&role("former")).await.unwrap(), "team");
    run_first_command(&world, &message).await;
    team.shows("Ready", "Granted", "IAM has no such role").await;
    assert_eq!(aws_auth.username(&role("former")).await, None);
    team.finds("principal-missing").await;
    world.create_role("team").unwrap();
    team.shows("Ready", "Granted", "can sign in").await;

    cluster.edit(json!({"allowedNamespaces": []})).await;
    team.stalls("NamespaceNotAllowed", NAMESPACE).await;
    team.remove().await;
    assert_eq!(aws_auth.username(&role("team")).await, None);
    cluster.edit(json!({"allowedNamespaces": [NAMESPACE]})).await;

    // The ledger is damaged, and then deleted. Only a new process has nothing else to go by.
    for restarts in [false, true] {
        let team = world.apply_mapping("team", json!({})).await;
        team.ready().await;
        let damage = Patch::Merge(json!({"data": {"grants": "{"}}));
        aws_auth.api().patch("drover-ledger", &PatchParams::default(), &damage).await.unwrap();
        cluster.stalls("LedgerUnreadable", "grants").await;
        team.delete().await;
        if restarts {
            world.restart_operator().await;
        }
        aws_auth.api().delete("drover-ledger", &DeleteParams::default()).await.unwrap();
        if restarts {
            run_first_command(&world, &team.stalls("DeletionHeld", "a ledger that was lost").await).await;
        }
        team.gone().await;
        assert_eq!(aws_auth.username(&role("team")).await, None);
    }
    world.finish().await;
}

#[tokio::test]
async fn an_administrator_whose_role_has_just_been_deleted_does_not_count_as_another() {
    for auth_mode in [AuthMode::ConfigMap, AuthMode::Api] {
        let world = World::start_with(Options { auth_mode, ..Options::default() }).await;
        if auth_mode == AuthMode::Api {
            world.delete_principal(&world.dev().creator_arn()).unwrap();
        }
        let administrator = async |name| {
            world.create_role(name).unwrap();
            let mapping = world.apply_mapping(name, json!({"groups": ["system:masters"]})).await;
            mapping.shows("Ready", "Granted", "can sign in").await;
            mapping
        };
        let (ada, _) = tokio::join!(administrator("ada"), administrator("bo"));
        world.delete_principal(&role("bo")).unwrap();
        ada.delete().await;
        ada.stalls("DeletionHeld", "last administrator").await;
        world.finish().await;
    }
}

/// As a user would paste it into a shell.
pub async fn run_first_command(world: &World, message: &str) {
    let command = message.split('`').nth(1).unwrap().strip_prefix("kubectl ").unwrap();
    let words: Vec<_> = command.split(' ').map(|word| word.trim_matches('\'')).collect();
    world.kubectl(&words, "").await.success();
}
