//! People's access entries, and what `drover access`, `drover audit` and the cluster's status make of them.

use drover_e2e::{NODE_ROLE, World, drover, entry, isolated, repository, role, run, until};
use drover_sandbox::{ACCOUNT, AccessEntry, AuthMode, Fault};
use serde_json::{Value, json};

use super::{each, in_mode, json_of, on_dev};

fn policy(name: &str, namespaces: &[&str]) -> Value {
    let scope = json!({"type": if namespaces.is_empty() { "cluster" } else { "namespace" }, "namespaces": namespaces});
    json!({"policyARN": format!("arn:aws:eks::aws:cluster-access-policy/{name}"), "accessScope": scope})
}

#[tokio::test]
async fn entries_are_granted_shadowed_restored_and_reported() {
    let mut world = World::installed(in_mode(AuthMode::ApiAndConfigMap)).await;
    let (dev, aws_auth) = (world.dev(), world.aws_auth());
    // More entries than a page holds.
    for name in ["a", "b", "c", "d", "stale"] {
        dev.put_access_entry(AccessEntry::standard(&world.create_role(name).unwrap())).unwrap();
    }
    world.delete_principal(&role("stale")).unwrap();
    aws_auth.append(&entry(&role("gone"), "gone", &["viewers"])).await;
    let found = json_of(&world, "audit", 0).await;
    assert_eq!(each(&found["findings"], "code"), ["no-node-mapping", "entry-stale", "principal-missing"]);
    assert_eq!(
        found["mappings"].as_array().unwrap().len(),
        7,
        "four entries, the creator's, Drover's, and one in aws-auth"
    );

    world.start_operator();
    let cluster = world.apply_cluster(json!({})).await;
    let (team, viewer) = (world.create_role("team").unwrap(), world.create_user("staff/viewer").unwrap());
    let sso = world.create_role("sso/developer").unwrap();
    let lost_reply = world.inject(Fault::lose_reply().action("CreateAccessEntry").containing("developer").times(1));
    let (view, edit) = ("AmazonEKSViewPolicy", "AmazonEKSEditPolicy");
    let (plain, developer, user, typo, workers) = tokio::join!(
        world.apply_mapping("team", json!({})),
        world.apply_mapping("developer", json!({"accessPolicies": [policy(view, &[]), policy(edit, &["dev-*"])]})),
        world.apply_mapping("viewer", json!({"arn": viewer, "accessPolicies": [policy(view, &["a"])]})),
        world.apply_mapping("admin", json!({"accessPolicies": [policy("NoSuchPolicy", &[])]})),
        world.apply_group_on(NODE_ROLE, "workers", json!({"deletionPolicy": "Orphan"})),
    );
    tokio::join!(plain.ready(), developer.ready(), user.ready(), workers.ready());
    let expected = AccessEntry::standard(&sso).with_username("developer").with_groups(&["developers"]);
    let expected = expected.with_policy(view, &[]).with_policy(edit, &["dev-*"]);
    assert_eq!((dev.access_entry(&sso).as_ref(), lost_reply.hits()), (Some(&expected), 1));
    assert_eq!(dev.grant_of(&viewer).await.unwrap().unwrap().policies[view], ["a"]);
    assert!(!dev.grant_of(&team).await.unwrap().unwrap().by_entry);
    typo.stalls("AccessEntryRefused", "NoSuchPolicy").await;
    typo.remove().await;
    assert_eq!(dev.access_entry(&role("admin")), None);

    // Someone overrides one grant, makes another's role again, and edits a third.
    dev.put_access_entry(AccessEntry::standard(&team).with_username("other")).unwrap();
    plain.stalls("AccessShadowed", "\"other\"").await;
    world.recreate_principal(&sso).unwrap();
    dev.put_access_entry(AccessEntry::standard(&viewer).with_policy("AmazonEKSClusterAdminPolicy", &[])).unwrap();
    cluster.reconciled().await;
    let replaced = developer.stalls("PrincipalReplaced", "eks.drover.dev/confirm-principal=").await;
    assert!(dev.grant_of(&sso).await.unwrap().is_none_or(|grant| !grant.by_entry));
    crate::lockouts::run_first_command(&world, &replaced).await;
    developer.ready().await;
    until("both are as they were", async || {
        let policies = dev.access_entry(&viewer).unwrap().policies;
        dev.access_entry(&sso).as_ref() == Some(&expected) && policies.keys().eq([view])
    })
    .await;

    let listed = world.drover(&["access", "list"]).await.success();
    let rows: Vec<_> = listed.lines().filter(|row| row.starts_with(&team)).collect();
    assert!(rows[0].contains("access entry  other") && rows[1].ends_with("its access entry"), "{listed}");
    assert!(rows[1].contains("IdentityMapping platform/team") && listed.contains("AmazonEKSEditPolicy in dev-*"));
    let session = format!("arn:aws:sts::{ACCOUNT}:assumed-role/a/mei");
    assert_eq!(json_of(&world, &format!("access explain {session}"), 0).await["access"][0]["username"], session);
    let refused = on_dev(&world, &format!("access explain {}", role("stale"))).await;
    assert!(refused.code == Some(3) && refused.stdout.contains("has since been deleted"), "{refused:#?}");
    assert_eq!(on_dev(&world, "access explain admin").await.code, Some(2));

    workers.remove().await;
    let found = json_of(&world, "audit", 3).await;
    let codes = ["grant-shadowed", "claimant-missing", "entry-stale", "principal-missing", "stack-unclaimed"];
    assert_eq!(each(&found["findings"], "code"), codes);
    for code in codes {
        cluster.finds(code).await;
        until("the metrics have it", async || world.operator().get("/metrics").await.1.contains(code)).await;
    }

    plain.remove().await;
    cluster.announces_that("AccessRemains", "role/team can still sign in through an access entry").await;
    assert_eq!((aws_auth.copies(&team).await, dev.access_entry(&team).is_some()), (0, true));
    assert!(cluster.finds("access-remains").await.contains(&team));
    aws_auth.set("mapAccounts", &format!("- '{ACCOUNT}'")).await;
    dev.delete_access_entry(&team).unwrap();
    cluster
        .when("has only its account left", |status| {
            status["findings"].to_string().contains("account is in mapAccounts")
        })
        .await;
    aws_auth.set("mapAccounts", "[]").await;
    cluster.when("has no access left", |status| !status["findings"].to_string().contains("access-remains")).await;
    world.finish().await;
}

#[tokio::test]
async fn a_file_is_audited_without_a_cluster() {
    let audit = async |words: &[&str], input: &str| {
        run(isolated(drover()).current_dir(repository("tests/data/aws-auth")).arg("audit").args(words), input).await
    };
    let healthy = audit(&["-f", "01-terraform-quoted-keys.yaml"], "").await.success();
    assert!(healthy.ends_with("5 mappings and 0 accounts in effect: 0 errors, 0 warnings\n"), "{healthy}");

    let broken = audit(&["-f", "11-tabs.yaml"], "").await;
    assert!(broken.code == Some(3) && broken.stdout.contains("11-tabs.yaml:14:"), "{broken:#?}");
    let text = std::fs::read_to_string(repository("tests/data/aws-auth/11-tabs.yaml")).unwrap();
    let found: Value = serde_json::from_str(&audit(&["-f", "-", "-o", "json"], &text).await.stdout).unwrap();
    let user = json!({"arn": format!("arn:aws:iam::{ACCOUNT}:user/breakglass"), "username": "breakglass", "groups": ["system:masters"]});
    assert_eq!((&found["mappings"], &found["accounts"]), (&json!([user]), &json!([])));
    assert_eq!(each(&found["findings"], "code"), ["section-unparsable", "no-node-mapping"]);

    assert_eq!(audit(&["-f", "."], "").await.code, Some(3));
    for (text, cause) in [
        ("kind: configmap\nmetadata: {name: aws-auth}\ndata: {mapRoles: ''}", "its kind is not ConfigMap"),
        ("kind: ConfigMap\nmetadata: {name: aws-auth}\ndata:\nmapRoles: ''", "has no field mapRoles"),
    ] {
        let refused = audit(&["-f", "-"], text).await;
        assert!(refused.code == Some(3) && refused.stdout.contains(cause), "{refused:#?}");
    }
    let other = audit(&["-f", "-"], "kind: Secret").await;
    assert!(other.code == Some(1) && other.stderr.contains("no ConfigMap aws-auth"), "{other:#?}");
    assert_eq!(audit(&["-f", ".", "--cluster", "dev"], "").await.code, Some(2));
}
