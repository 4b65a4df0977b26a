//! Permissions, across accounts.

use drover_sandbox::{ClusterOptions, Credentials, Options, Sandbox, StackStatus};
use serde_json::{Value, json};

use crate::support::{aws, settled};

const OTHER: &str = "444455556666";

fn allow(actions: &[&str], resource: &str) -> Value {
    json!({"Effect": "Allow", "Action": actions, "Resource": resource})
}

#[tokio::test]
async fn an_assumed_role_has_just_its_own_permissions_in_its_own_account() {
    let extra_clusters = vec![ClusterOptions::new("prod", "eu-west-1", OTHER)];
    let sandbox = Sandbox::start(Options { extra_clusters, ..Options::default() }).await.unwrap();
    let policy = json!({"Statement": [
        allow(&["eks:ListClusters", "iam:GetRole"], "*"),
        allow(&["cloudformation:*"], "arn:aws:cloudformation:*:*:stack/mine-*/*"),
    ]});
    let creator = sandbox.dev().creator_arn();
    let role = sandbox.create_role_with_policy(OTHER, "operator", &policy, &creator, Some("secret")).unwrap();

    let assume = format!("sts assume-role --role-arn {role} --role-session-name test");
    assert!(aws(&sandbox.env(), &assume).unwrap_err().contains("AccessDenied"));
    let session = aws(&sandbox.env(), &format!("{assume} --external-id secret")).unwrap();
    let field = |name: &str| session["Credentials"][name].as_str().unwrap().to_owned();
    let env = sandbox.env_with(&Credentials {
        access_key_id: field("AccessKeyId"),
        secret_access_key: field("SecretAccessKey"),
        session_token: Some(field("SessionToken")),
        expires: None,
    });
    assert_eq!(aws(&env, "eks list-clusters").unwrap()["clusters"], json!(["prod"]));
    assert!(aws(&env, "eks describe-cluster --name prod").unwrap_err().contains("AccessDeniedException"));

    let ec2 = json!({"Service": "ec2.amazonaws.com"});
    let trust = json!({"Statement": {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": ec2}});
    let template =
        json!({"Resources": {"Role": {"Type": "AWS::IAM::Role", "Properties": {"AssumeRolePolicyDocument": trust}}}});
    let create = |name| {
        format!(
            "cloudformation create-stack --capabilities CAPABILITY_IAM --template-body {template} --stack-name {name}"
        )
    };
    assert!(aws(&env, &create("theirs")).unwrap_err().contains("cloudformation:CreateStack"));
    aws(&env, &create("mine-role")).unwrap();
    settled(&sandbox, "mine-role", StackStatus::RollbackComplete).await;
    let events = aws(&env, "cloudformation describe-stack-events --stack-name mine-role").unwrap();
    assert!(events.to_string().contains("not authorized to perform: iam:CreateRole"), "{events}");

    let prod = sandbox.cluster("prod");
    let version = async |token: String| prod.client_with_token(&token).await.unwrap().apiserver_version().await;
    assert!(version(prod.token_for(&prod.creator_arn()).unwrap()).await.is_ok());
    for refused in [prod.token_for(&role).unwrap(), sandbox.dev().token_for(&prod.creator_arn()).unwrap()] {
        assert!(matches!(version(refused).await, Err(kube::Error::Api(status)) if status.code == 401));
    }
}
