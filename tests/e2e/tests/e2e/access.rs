//! Granting, refusing and revoking, beside other writers.

use drover_e2e::{ADMIN_ROLE, NODE_PROFILE, NODE_ROLE, World, entry, node_entry, role, until};
use drover_sandbox::Options;
use futures::future::join_all;
use serde_json::json;

#[tokio::test]
async fn roles_users_and_accounts_are_granted_changed_and_revoked() {
    let world = World::start().await;
    let aws_auth = world.aws_auth();
    let user = world.create_user("staff/oren").unwrap();
    world.create_role("karpenter").unwrap();
    let stranger = "arn:aws:iam::444455556666:role/anyone";
    let admins =
        json!({"arn": role("sso/eu-west-1/admin"), "username": "{{SessionName}}", "groups": ["system:masters"]});
    let mappings = [
        world.apply_mapping("admins", admins).await,
        world
            .apply_mapping("oren", json!({"arn": user, "username": "yes", "groups": ["a: b #c", "é'\"", "012"]}))
            .await,
        world
            .apply_mapping("partner", json!({"account": "444455556666", "arn": null, "username": null, "groups": null}))
            .await,
        world.apply_mapping("karpenter", json!({"nodeType": "Windows", "username": null, "groups": null})).await,
    ];
    join_all(mappings.iter().map(drover_e2e::Resource::ready)).await;

    let as_admin = world.dev().client_with_token(&world.dev().token_for(ADMIN_ROLE).unwrap()).await.unwrap();
    kube::Api::<k8s_openapi::api::core::v1::Secret>::all(as_admin)
        .list(&kube::api::ListParams::default())
        .await
        .unwrap();
    assert_eq!(
        aws_auth.identity(&user).await.unwrap(),
        ("yes".into(), ["a: b #c", "é'\"", "012"].map(String::from).into())
    );
    assert_eq!(aws_auth.username(stranger).await.unwrap(), stranger);
    assert!(aws_auth.identity(&role("karpenter")).await.unwrap().1.contains(&"eks:kube-proxy-windows".into()));

    mappings[0].annotate("eks.drover.dev/confirm-delete", "true").await;
    let before = jiff::Timestamp::now();
    mappings[0].edit(json!({"groups": ["viewers"]})).await;
    let written = || -> Vec<_> {
        let writes = world.writes_since(before).into_iter();
        writes.filter(|write| write.resource == "configmaps").map(|write| write.name).collect()
    };
    until("the edit is written", async || written().len() >= 2).await;
    assert_eq!(written(), ["aws-auth", "drover-ledger"], "a new identity waits for no other write");
    mappings[1].edit(json!({"arn": role("moved")})).await;
    tokio::join!(mappings[0].ready(), mappings[1].ready());
    assert_eq!(aws_auth.identity(ADMIN_ROLE).await.unwrap().1, ["viewers"]);
    assert_eq!((aws_auth.username(&user).await, aws_auth.username(&role("moved")).await), (None, Some("yes".into())));

    join_all(mappings.iter().map(drover_e2e::Resource::remove)).await;
    for principal in [ADMIN_ROLE, &role("moved"), stranger, &role("karpenter")] {
        assert_eq!(aws_auth.identity(principal).await, None);
    }
    world.finish().await;
}

/// Field reports: duplicates, admin shadowed.
#[tokio::test]
async fn the_incumbent_wins() {
    let world = World::start().await;
    let aws_auth = world.aws_auth();
    world.apply_cluster(json!({"protectedARNs": [role("break-glass")]})).await;
    aws_auth.append(&entry(NODE_ROLE, "creator", &["system:masters"])).await;
    aws_auth.append(&entry(&role("legacy"), "older", &["system:masters"])).await;
    aws_auth.append(&entry(&role("Legacy"), "newer", &["viewers"])).await;

    let nodes = world.apply_group_on(NODE_ROLE, "nodes", json!({})).await;
    nodes.stalls("RoleConflict", "system:masters").await;
    assert_eq!((aws_auth.username(NODE_ROLE).await.unwrap(), world.stacks().len()), ("creator".into(), 0));

    for _ in 0..5 {
        world.apply_mapping("team", json!({})).await.reconciled().await;
    }
    let rival = world.apply_mapping("rival", json!({"arn": role("team"), "adopt": true})).await;
    rival.stalls("MappingConflict", "IdentityMapping platform/team").await;
    assert_eq!(
        (aws_auth.copies(&role("team")).await, aws_auth.username(&role("team")).await.unwrap()),
        (1, "team".into())
    );
    world.mapping("team").remove().await;
    rival.ready().await;

    let legacy = world.apply_mapping("legacy", json!({})).await;
    legacy.stalls("AlreadyMapped", "spec.adopt").await;
    legacy.edit(json!({"adopt": true})).await;
    legacy.ready().await;
    legacy.remove().await;
    assert_eq!(aws_auth.identity(&role("legacy")).await, None, "revoking uncovers no older entry");

    let made = world.apply_group("made", json!({})).await.ready().await["roleARN"].take();
    world
        .apply_mapping("onto-nodes", json!({"arn": made, "adopt": true}))
        .await
        .stalls("RoleConflict", "EC2 nodes")
        .await;
    world.apply_mapping("break-glass", json!({})).await.stalls("ProtectedPrincipal", "protectedARNs").await;
    let itself = world.apply_mapping("itself", json!({"arn": drover_e2e::OPERATOR_ROLE})).await;
    itself.stalls("ProtectedPrincipal", "Drover itself").await;
    tokio::join!(itself.remove(), nodes.remove());
    assert_eq!(aws_auth.username(NODE_ROLE).await.unwrap(), "creator");
    world.finish().await;
}

/// Field report: wipe on install.
#[tokio::test]
async fn installing_removes_nothing_even_while_a_list_has_not_loaded() {
    let mut world = World::installed(Options::default()).await;
    let aws_auth = world.aws_auth();
    let annotated =
        |n| format!("# team {n}\n- {{rolearn: '{}', username: u{n}, ticket: T-{n}}}\n", role(&format!("r{n}")));
    let theirs = (0..10).map(annotated).collect::<Vec<_>>().concat();
    aws_auth.set("mapRoles", &theirs).await;
    aws_auth.set("notes", "theirs").await;
    world.apply_cluster(json!({})).await;
    world.kubectl(&["delete", "crd", "identitymappings.eks.drover.dev"], "").await.success();

    world.start_operator();
    world.operator().logged("cannot watch").await;
    assert_eq!(world.operator().get("/readyz").await.0, 503);
    world.install_crds().await;
    world.workload_cluster("dev").ready().await;
    assert_eq!(aws_auth.writes_by_operator().await, 0);

    let mapping = world.apply_mapping("team", json!({})).await;
    mapping.ready().await;
    mapping.remove().await;
    assert_eq!(aws_auth.data().await, [("mapRoles".into(), theirs), ("notes".into(), "theirs".into())].into());
    world.finish().await;
}

/// Field reports: create race, lost entries.
#[tokio::test]
async fn a_write_between_the_operators_read_and_its_own_is_not_lost() {
    let world = World::start().await;
    let (dev, aws_auth) = (world.dev(), world.aws_auth());
    assert_eq!(aws_auth.history().await.len(), 0);

    let creating = dev.hold_next_aws_auth_write();
    let mapping = world.apply_mapping("team", json!({})).await;
    creating.arrived().await.unwrap();
    aws_auth.append(&entry(&role("first"), "first", &[])).await;
    creating.release();
    mapping.ready().await;

    let fargates = world.create_role("fargate").unwrap();
    let updating = dev.hold_next_aws_auth_write();
    let group = world.apply_group_on(NODE_ROLE, "workers", json!({})).await;
    updating.arrived().await.unwrap();
    dev.create_fargate_profile("apps", &fargates).await.unwrap();
    aws_auth.append(&node_entry(NODE_ROLE)).await;
    updating.release();
    group.ready().await;

    let roles: Vec<_> =
        aws_auth.roles().await.iter().map(|entry| entry["rolearn"].as_str().unwrap().to_owned()).collect();
    assert_eq!(roles, [&role("first"), &role("team"), &fargates, NODE_ROLE, NODE_ROLE]);
    let conflicts =
        world.kubernetes_writes().unwrap().into_iter().filter(|write| write.name == "aws-auth" && write.code == 409);
    assert_eq!(conflicts.count(), 2);
    world.finish().await;
}

#[tokio::test]
async fn four_other_writers_lose_none_of_their_hundred_entries_while_mappings_change() {
    let world = World::start().await;
    let aws_auth = world.aws_auth();
    let theirs = |writer: usize, number: usize| entry(&role(&format!("w{writer}-{number}")), "theirs", &["theirs"]);
    let names = ["a", "b", "c", "d", "e"];
    let mappings = join_all(names.map(|name| world.apply_mapping(name, json!({})))).await;

    // Each round, all four write while the operator is changing a mapping.
    for number in 0..25 {
        let mapping = &mappings[number % mappings.len()];
        let change = async {
            mapping.edit(json!({"groups": [format!("round-{number}")]})).await;
            mapping.ready().await;
        };
        let entries: Vec<_> = (0..4).map(|writer| theirs(writer, number)).collect();
        tokio::join!(change, join_all(entries.iter().map(|entry| aws_auth.append(entry))));
    }

    let roles = aws_auth.roles().await;
    assert!((0..4).all(|writer| (0..25).all(|number| roles.contains(&theirs(writer, number)))));
    assert_eq!(roles.len(), 105);
    assert_eq!(aws_auth.identity(&role("e")).await.unwrap().1, ["round-24"]);
    world.finish().await;
}

#[tokio::test]
async fn a_role_shared_with_eksctl_keeps_eksctls_count() {
    let world = World::start().await;
    let aws_auth = world.aws_auth();
    let profile = json!({"Type": "AWS::IAM::InstanceProfile", "Properties": {"Roles": ["nodes"]}});
    let template = json!({"Resources": {"NodeInstanceProfile": profile}});
    let tags = [("alpha.eksctl.io/cluster-name", "dev"), ("alpha.eksctl.io/nodegroup-name", "old")];
    world.create_stack("eksctl-dev-nodegroup-old", &template, &tags).unwrap();
    aws_auth.append(&node_entry(NODE_ROLE)).await;

    let group = world.apply_group("new", json!({"iam": {"instanceProfileARN": NODE_PROFILE}})).await;
    group.ready().await;
    assert_eq!(aws_auth.copies(NODE_ROLE).await, 2);
    group.remove().await;
    assert_eq!(aws_auth.copies(NODE_ROLE).await, 1);

    // This time eksctl leaves first, taking the first copy with it.
    let group = world.apply_group_on(NODE_ROLE, "new", json!({})).await;
    group.ready().await;
    until("Drover knows whose the other copy is", async || aws_auth.grants().await.contains(r#""before":"counted""#))
        .await;
    world.delete_stack("eksctl-dev-nodegroup-old").unwrap();
    aws_auth.edit_roles(|roles| _ = roles.remove(0)).await;
    group.remove().await;
    assert_eq!(aws_auth.story_of(NODE_ROLE).await, [false, true, false]);
    world.finish().await;
}
