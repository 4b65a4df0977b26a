//! `drover bootstrap` adds to a cluster, and takes nothing from it.

use drover_e2e::{ADMIN_ROLE, NODE_ROLE, World, entry, node_entry, role, run};
use drover_sandbox::{ACCOUNT, AuthMode, ClusterOptions, Options, REGION};
use serde_json::json;

use super::{drover_as, of_kind};

#[tokio::test]
async fn bootstrap_previews_refuses_with_the_remedy_loses_no_race_and_can_be_repeated() {
    let api_only = ClusterOptions { auth_mode: AuthMode::Api, ..ClusterOptions::new("modern", REGION, ACCOUNT) };
    let world = World::empty(Options { extra_clusters: vec![api_only], ..Options::default() }).await;
    let (aws_auth, creator, operator) = (world.aws_auth(), world.dev().creator_arn(), role("operator"));
    let words =
        |cluster: &str, role: &str| format!("bootstrap --cluster {cluster} --region {REGION} --role-arn {role}");
    let usual = words("dev", &role("eks/operator"));
    let refuses = async |caller: &str, words: &str, remedy: &str| {
        let refusal = drover_as(&world, caller, words).await.failure();
        assert!(refusal.contains(remedy), "{refusal}");
    };

    aws_auth.set("mapRoles", "- rolearn: [").await;
    refuses(&creator, &usual, "does not parse at line").await;
    let others = [node_entry(NODE_ROLE), entry(ADMIN_ROLE, "admin", &["system:masters"])];
    aws_auth.set("mapRoles", &serde_saphyr::to_string(&others).unwrap()).await;
    let describing = json!({"Statement": {"Effect": "Allow", "Action": "eks:DescribeCluster", "Resource": "*"}});
    let stranger = world.create_user_with_policy(ACCOUNT, "stranger", &describing).unwrap();
    refuses(&stranger, &usual, "(401); use the AWS credentials of the cluster's creator").await;
    refuses(&creator, &words("dev", ADMIN_ROLE), "add group drover:operators").await;
    refuses(&creator, &words("dev", NODE_ROLE), "is a role of nodes").await;
    refuses(&creator, &words("dev", &creator), "is who is running this command").await;
    refuses(&creator, &words("dev", &operator.replace("arn:aws:", "arn:aws-cn:")), "another partition").await;
    refuses(&creator, &words("modern", &operator), "create it, or correct --role-arn").await;
    refuses(&creator, &words("typo", &operator), "correct --cluster or --region").await;
    aws_auth
        .edit(|map| map.metadata.annotations = Some([("eks.drover.dev/paused".into(), "true".into())].into()))
        .await;
    refuses(&creator, &usual, "remove its annotation").await;
    aws_auth.edit(|map| map.metadata.annotations = None).await;

    let preview = drover_as(&world, &creator, &format!("{usual} --dry-run")).await.success();
    assert!(preview.contains("# mapRoles of aws-auth would become:") && preview.contains(&operator), "{preview}");
    assert_eq!(of_kind(&preview, "RoleBinding")[0]["subjects"][0]["name"], "drover:operators");
    assert_eq!(world.kubernetes_writes().unwrap(), []);

    // Someone else writes between its read and its write.
    let (held, rival) = (world.dev().hold_next_aws_auth_write(), entry(&role("rival"), "rival", &["viewers"]));
    let race = async {
        held.arrived().await.unwrap();
        aws_auth.append(&rival).await;
        held.release();
    };
    let (first, ()) = tokio::join!(drover_as(&world, &creator, &usual), race);
    assert_eq!(first.success().matches(": created").count(), 4);
    let ours = entry(&operator, "drover", &["drover:operators"]);
    assert_eq!(aws_auth.roles().await, [others.as_slice(), &[rival, ours]].concat());

    let again = drover_as(&world, &creator, &usual).await.success();
    assert!(again.matches(": unchanged").count() == 4 && again.contains("already mapped"), "{again}");
    assert_eq!(aws_auth.writes_by_operator().await, 1);
    let kubectl = async |words: &str, input: &str| {
        let mut kubectl = world.tool("kubectl");
        run(kubectl.env("KUBECONFIG", world.dev().kubeconfig()).args(words.split(' ')), input).await
    };
    kubectl("diff --server-side --field-manager drover -f -", &preview).await.success();
    for (request, answer) in [
        ("patch configmaps/aws-auth", "yes"),
        ("patch configmaps/drover-ledger", "yes"),
        ("delete configmaps/aws-auth", "no"),
        ("get configmaps/coredns", "no"),
        ("get secrets", "no"),
        ("create pods", "no"),
        ("delete nodes", "no"),
    ] {
        let question = format!("auth can-i {request} --namespace kube-system --as drover --as-group drover:operators");
        assert_eq!(kubectl(&question, "").await.stdout.trim(), answer, "{request}");
    }

    let modern = world.create_role("eks/modern").unwrap();
    let admitted =
        drover_as(&world, &creator, &format!("{} -o json", words("modern", &role("modern")))).await.success();
    assert!(admitted.contains("\"mapped by an access entry"), "{admitted}");
    assert_eq!(world.cluster("modern").access_entry(&modern).unwrap().groups, ["drover:operators"]);
    assert!(drover_as(&world, &creator, &words("modern", &modern)).await.success().contains("already mapped"));
    world.finish().await;
}
