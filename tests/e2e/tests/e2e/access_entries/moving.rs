//! A cluster's way from `CONFIG_MAP` to `API`.

use std::cell::Cell;
use std::time::Duration;

use drover_e2e::{ADMIN_ROLE, NODE_ROLE, OPERATOR_ROLE, World, entry, role, until};
use drover_sandbox::{ACCOUNT, AccessEntry, AuthMode, Options, Outcome};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{ListParams, PostParams};
use serde_json::json;

use super::{each, json_of, on_dev};

#[tokio::test]
async fn a_cluster_moves_to_api_mode_while_a_node_and_an_administrator_keep_signing_in() {
    let mut world = World::before_bootstrap(Options::default()).await;
    let (dev, aws_auth, own) = (world.dev(), world.aws_auth(), OPERATOR_ROLE.to_owned());
    world.bootstrap("dev", &own).await;
    world.start_operator();

    let cluster = world.apply_cluster(json!({})).await;
    let workers = world.apply_group_on(NODE_ROLE, "workers", json!({})).await;
    let admin =
        world.apply_mapping("admin", json!({"username": "admin:{{SessionName}}", "groups": ["system:masters"]})).await;
    let legacy = world.create_role("legacy").unwrap();
    aws_auth.append(&entry(&legacy, "legacy", &["viewers"])).await;
    tokio::join!(workers.ready_with(1), admin.ready());
    cluster.edit(json!({"accessBackend": "Both"})).await;
    cluster.stalls("AccessEntriesRequired", "API_AND_CONFIG_MAP").await;

    let has_moved = Cell::new(false);
    let the_move = async {
        dev.set_auth_mode(AuthMode::ApiAndConfigMap).unwrap();
        cluster.ready().await;
        assert_eq!(aws_auth.roles().await.len(), 4);
        let losses = json_of(&world, "access preflight", 3).await;
        assert_eq!(each(&losses["losses"], "principal"), [&own, &legacy]);

        assert!(world.bootstrap("dev", &own).await.contains(": mapped by an access entry"));
        dev.put_access_entry(AccessEntry::standard(&legacy).with_username("legacy").with_groups(&["viewers"])).unwrap();
        cluster.edit(json!({"accessBackend": "AccessEntries"})).await;
        cluster.ready().await;
        assert_eq!(each(&aws_auth.roles().await.into(), "rolearn"), [&own, &legacy]);
        assert!(on_dev(&world, "access preflight").await.success().starts_with("Nobody would"));

        dev.access_entries_in_effect().await.unwrap();
        dev.set_auth_mode(AuthMode::Api).unwrap();
        cluster.when("is in API mode", |status| status["authenticationMode"] == "API").await;
        has_moved.set(true);
    };
    let ((), sign_ins) = tokio::join!(the_move, keep_signing_in(&world, &has_moved));
    assert!(sign_ins > 1);
    let as_admin = dev.client_with_token(&dev.token_for(ADMIN_ROLE).unwrap()).await.unwrap();
    Api::<Secret>::all(as_admin).list(&ListParams::default()).await.unwrap();
    assert!(!world.instances()[0].console.contains("Failed to update lease"));
    for resource in [&workers, &admin] {
        resource.ready().await;
        assert_eq!(resource.events("AccessRestored").await, [] as [String; 0]);
    }

    // The same policy is enough for every other change of an entry.
    let view = json!({"policyARN": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy", "accessScope": {"type": "cluster"}});
    admin.edit(json!({"groups": ["ops"], "accessPolicies": [view]})).await;
    admin.ready().await;
    let expected = AccessEntry::standard(ADMIN_ROLE).with_username("admin:{{SessionName}}").with_groups(&["ops"]);
    assert_eq!(dev.access_entry(ADMIN_ROLE), Some(expected.with_policy("AmazonEKSViewPolicy", &[])));
    tokio::join!(admin.remove(), workers.remove());
    until("both are refused", async || dev.identity_of(&role("admin")).await.unwrap().is_none()).await;
    assert_eq!(dev.identity_of(NODE_ROLE).await.unwrap(), None);
    let is_denial = |it: &Outcome| matches!(it, Outcome::Failed { message, .. } if message.contains("not authorized"));
    let denied: Vec<_> = world.calls().into_iter().filter(|call| is_denial(&call.outcome)).collect();
    assert!(denied.is_empty(), "{denied:#?}");
    world.finish().await;
}

/// Asks the authenticator about both all the time, and has the administrator sign in with a new token now and then,
/// since the API server remembers an old one. Returns how often it did that.
async fn keep_signing_in(world: &World, has_moved: &Cell<bool>) -> usize {
    let (dev, instance) = (world.dev(), world.instances().remove(0));
    let session = |role: &str, name: &str| format!("arn:aws:sts::{ACCOUNT}:assumed-role/{role}/{name}");
    let expected = [
        (session("nodes", &instance.id), format!("system:node:{}", instance.node_name)),
        (session("admin", "mei"), "admin:mei".into()),
    ];
    for sign_ins in 1.. {
        let is_last = has_moved.get();
        let client = dev.client_with_token(&dev.token_for(ADMIN_ROLE).unwrap()).await.unwrap();
        Api::<SelfSubjectReview>::all(client)
            .create(&PostParams::default(), &SelfSubjectReview::default())
            .await
            .unwrap();
        for _ in 0..10 {
            for (caller, username) in &expected {
                assert_eq!(dev.identity_of(caller).await.unwrap().map(|it| it.username).as_ref(), Some(username));
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        if is_last {
            return sign_ins;
        }
    }
    unreachable!("the range has no end")
}
