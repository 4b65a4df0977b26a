//! Access entries: their API, and their effect on a real API server.

use std::time::Duration;

use drover_sandbox::{ACCOUNT, AccessEntry, AuthMode, Authenticator, Identity, Model, Options, Sandbox, StackStatus};
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use kube::Api;
use kube::api::{ListParams, PostParams};
use serde_json::{Value, json};

use crate::support::{NODES_PROFILE, NODES_ROLE, aws, node_entry, object, readiness, refused, until, write_map_roles};

const ADMIN_ROLE: &str = "arn:aws:iam::111122223333:role/admin";
const VIEW: &str = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy";

fn model(auth_mode: AuthMode) -> Model {
    Model::new(&Options { auth_mode, ..Options::default() }).unwrap()
}

fn on(principal: &str, mut input: Value) -> Value {
    (input["clusterName"], input["principalArn"]) = ("dev".into(), principal.into());
    input
}

#[test]
fn entries_are_refused_as_eks_refuses_them() {
    let model = model(AuthMode::Api);
    let eks = |action, principal: &str, input| model.call("eks", action, on(principal, input));
    let create = |principal: &str, input| eks("CreateAccessEntry", principal, input);
    let (pathed, user) = (model.create_role("team/pathed").unwrap(), model.create_user("mei").unwrap());
    refused(create(&pathed.replace("team/", ""), json!({})), "invalid principal");
    refused(create("arn:aws:sts::111122223333:assumed-role/admin/mei", json!({})), "invalid principal");
    refused(create(&model.create_role("aws-service-role/x/linked").unwrap(), json!({})), "Service Linked Role");
    refused(create(&user, json!({"type": "EC2_LINUX"})), "needs a role");
    refused(create(&pathed, json!({"type": "EC2_LINUX", "username": "a"})), "not allowed");
    refused(create(&pathed, json!({"kubernetesGroups": ["system:masters"]})), "cannot start with system:");
    refused(create(&pathed, json!({"username": "a-{{SessionName}}"})), "colon");
    refused(create(&pathed, json!({"tags": {"aws:a": ""}})), "reserved prefix");
    refused(eks("DeleteAccessEntry", &pathed, json!({})), "ResourceNotFound");

    let made = create(&pathed, json!({"clientRequestToken": "1"})).unwrap();
    assert_eq!(made["accessEntry"]["username"], "arn:aws:sts::111122223333:assumed-role/pathed/{{SessionName}}");
    assert_eq!(create(&pathed, json!({"clientRequestToken": "1"})).unwrap(), made);
    refused(create(&pathed, json!({"clientRequestToken": "2"})), "ResourceInUse");
    let associate =
        |principal, scope| eks("AssociateAccessPolicy", principal, json!({"policyArn": VIEW, "accessScope": scope}));
    refused(associate(&pathed, json!({"type": "namespace"})), "at least one");
    refused(associate(&pathed, json!({"type": "cluster", "namespaces": ["a"]})), "no namespaces");
    refused(eks("DisassociateAccessPolicy", &pathed, json!({"policyArn": VIEW})), "not associated");

    let node = create(NODES_ROLE, json!({"type": "EC2_LINUX"})).unwrap()["accessEntry"].take();
    refused(associate(NODES_ROLE, json!({"type": "cluster"})), "STANDARD");
    refused(eks("UpdateAccessEntry", NODES_ROLE, json!({"username": node["username"]})), "not allowed");

    let roles: Vec<_> = (3..=3000).map(|index| model.create_role(&format!("r{index}")).unwrap()).collect();
    assert!(roles[1..].iter().all(|role| create(role, json!({})).is_ok()));
    refused(create(&roles[0], json!({})), "ResourceLimitExceeded");
}

#[test]
fn a_node_entry_needs_its_role_passed_and_tags_need_their_own_permission() {
    let model = model(AuthMode::Api);
    let policy =
        json!({"Statement": {"Effect": "Allow", "Action": "eks:CreateAccessEntry", "Resource": "*:cluster/dev"}});
    let user = model.create_user_with_policy(ACCOUNT, "limited", &policy).unwrap();
    let eks = |action, input| model.call_as(&user, "eks", action, on(NODES_ROLE, input));
    refused(eks("CreateAccessEntry", json!({"type": "EC2_LINUX"})), "iam:PassRole");
    refused(eks("CreateAccessEntry", json!({"tags": {"a": "b"}})), "eks:TagResource");
    eks("CreateAccessEntry", json!({"type": "FARGATE_LINUX"})).unwrap();
    refused(eks("DescribeAccessEntry", json!({})), "access-entry/dev/role/111122223333/nodes/");
}

#[test]
fn the_mode_moves_one_step_forward_and_a_stack_owns_its_entry() {
    let model = model(AuthMode::ConfigMap);
    let switch = |mode| {
        let input = json!({"clusterName": "dev", "accessConfig": {"authenticationMode": mode}});
        model.call("eks", "UpdateClusterConfig", input)
    };
    refused(model.call("eks", "ListAccessEntries", json!({"clusterName": "dev"})), "InvalidRequest");
    refused(switch("API"), "Unsupported authentication mode update");
    let id = switch("API_AND_CONFIG_MAP").unwrap()["update"]["id"].take();
    refused(switch("API_AND_CONFIG_MAP"), "ResourceInUse");
    model.settle();
    let update = model.call("eks", "DescribeUpdate", json!({"clusterName": "dev", "updateId": id})).unwrap();
    assert_eq!(update["update"]["status"], "Successful");
    refused(switch("CONFIG_MAP"), "Unsupported authentication mode update");
    let creator = AccessEntry::standard(&model.dev().creator_arn()).with_policy("AmazonEKSClusterAdminPolicy", &[]);
    assert_eq!(model.dev().access_entries(), [creator]);

    let properties = json!({"ClusterName": "dev", "PrincipalArn": NODES_ROLE, "Type": "EC2_LINUX"});
    let template = json!({"Resources": {"Entry": {"Type": "AWS::EKS::AccessEntry", "Properties": properties}}});
    for name in ["first", "second"] {
        model.create_stack(name, &template, &[("team", "a")]).unwrap();
        model.settle();
    }
    assert_eq!(model.stacks()[1].status, StackStatus::RollbackComplete);
    let expected = AccessEntry::of_type(NODES_ROLE, "EC2_LINUX").with_tag("team", "a");
    assert_eq!(model.dev().access_entry(NODES_ROLE), Some(expected));
    model.delete_stack("first").unwrap();
    model.settle();
    assert_eq!(model.dev().access_entry(NODES_ROLE), None);
}

#[test]
fn an_entry_overrides_aws_auth_unless_it_is_stale_or_ignored() {
    let aws_auth = [("mapRoles".into(), json!([{"rolearn": ADMIN_ROLE, "username": "old"}]).to_string())];
    let name = |mode, is_stale| {
        let entry = AccessEntry { is_stale, ..AccessEntry::standard(ADMIN_ROLE).with_username("new:{{SessionName}}") };
        let authenticator =
            Authenticator { mode, aws_auth: aws_auth.clone().into(), entries: vec![entry], ..Authenticator::default() };
        let grant = authenticator.grant_of("arn:aws:sts::111122223333:assumed-role/admin/mei");
        grant.map(|grant| grant.identity.username).unwrap_or_default()
    };
    assert_eq!(AuthMode::ALL.map(|mode| name(mode, false)), ["old", "new:mei", "new:mei"]);
    assert_eq!(AuthMode::ALL.map(|mode| name(mode, true)), ["old", "old", ""]);
}

#[tokio::test]
async fn entries_take_effect_late_grant_by_policy_and_die_with_their_role() {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let dev = sandbox.dev();
    let managed = sandbox.create_role("eks/managed").unwrap();
    dev.create_managed_group("theirs", &managed, 0).await.unwrap();
    write_map_roles(dev.client(), &[node_entry(NODES_ROLE)]).await;
    dev.set_auth_mode(AuthMode::Api).unwrap();
    assert_eq!(dev.identity_of(&managed).await.unwrap(), Some(Identity::ec2_node()));
    assert_eq!(dev.identity_of(NODES_ROLE).await.unwrap(), None);

    let eks = |words: &str| aws(&sandbox.env(), &format!("eks {words}")).unwrap();
    let admin = format!("--cluster-name dev --principal-arn {ADMIN_ROLE}");
    let arn = eks(&format!("create-access-entry {admin} --tags a=1,b=2,c=3"))["accessEntry"]["accessEntryArn"].take();
    eks(&format!("untag-resource --resource-arn {} --tag-keys a b", arn.as_str().unwrap()));
    eks(&format!("associate-access-policy {admin} --policy-arn {VIEW} --access-scope type=namespace,namespaces=def*"));
    let expected = AccessEntry::standard(ADMIN_ROLE).with_tag("c", "3").with_policy("AmazonEKSViewPolicy", &["def*"]);
    assert_eq!(dev.access_entry(ADMIN_ROLE), Some(expected));
    dev.put_access_entry(AccessEntry::of_type(NODES_ROLE, "EC2_LINUX")).unwrap();
    dev.launch_instance(NODES_PROFILE).unwrap();
    dev.access_entries_in_effect().await.unwrap();
    readiness(&dev, &sandbox.instances()[0].node_name, "True").await;

    let client = async |arn: &str| dev.client_with_token(&dev.token_for(arn).unwrap()).await.unwrap();
    let (viewer, all) = (client(ADMIN_ROLE).await, ListParams::default());
    let maps = |namespace| Api::<ConfigMap>::namespaced(viewer.clone(), namespace);
    let is_forbidden = |error| matches!(error, kube::Error::Api(status) if status.code == 403);
    maps("default").list(&all).await.unwrap();
    assert!(is_forbidden(maps("kube-system").list(&all).await.unwrap_err()));
    let map = object(json!({"metadata": {"name": "a"}}));
    assert!(is_forbidden(maps("default").create(&PostParams::default(), &map).await.unwrap_err()));
    Api::<Node>::all(client(&dev.creator_arn()).await).list(&all).await.unwrap();
    eks(&format!("disassociate-access-policy {admin} --policy-arn {VIEW}"));
    until("the policy to end", async || maps("default").list(&all).await.is_err()).await;

    sandbox.recreate_principal(ADMIN_ROLE).unwrap();
    assert_eq!(dev.identity_of(ADMIN_ROLE).await.unwrap(), None);
    assert!(dev.access_entry(ADMIN_ROLE).unwrap().is_stale);
    sandbox.set_access_entry_delay(Duration::from_hours(1));
    dev.delete_access_entry(NODES_ROLE).unwrap();
    assert_eq!(dev.identity_of(NODES_ROLE).await.unwrap(), Some(Identity::ec2_node()));
    assert_eq!(sandbox.violations().await.unwrap(), []);
}
