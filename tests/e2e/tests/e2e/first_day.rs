//! What a first user meets on AWS: others' networks, scarce capacity, and the limits of EKS and Auto Scaling.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use drover_e2e::{NODE_ROLE, OPERATOR_ROLE, World, repository, run, until};
use drover_sandbox::{ACCOUNT, AuthMode, Breakage, Fault, Operation, Options, StackFault};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

#[tokio::test]
async fn the_readmes_manifest_gives_nodes_that_reach_the_others_in_a_cluster_that_terraform_made() {
    let mut world = World::installed(Options { terraform: true, ..Options::default() }).await;
    world.start_operator();
    let readme = fs::read_to_string(repository("README.md")).unwrap();
    let manifest = readme.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    world.kubectl(&["apply", "-f", "-"], manifest).await.success();
    let (own, managed) = (world.group("workers"), world.apply_group("eks", json!({"type": "Managed"})).await);
    tokio::join!(own.ready_with(1), managed.ready_with(1));
    assert_eq!(world.dev().cut_off_nodes(), [""; 0]);

    // Once Terraform's nodes have gone, Drover's show the way.
    world.dev().delete_managed_group("terraform").await.unwrap();
    own.edit(json!({"volumeSize": 100})).await;
    let later = world.apply_group("later", json!({})).await;
    tokio::join!(own.ready_with(1), later.ready_with(1));
    assert_eq!(world.dev().cut_off_nodes(), [""; 0]);
    world.finish().await;
}

#[tokio::test]
async fn groups_work_within_the_limits_of_aws() {
    let world = World::start().await;
    tokio::join!(
        scarce_capacity(&world, "SelfManaged", "c5.large"),
        scarce_capacity(&world, "Managed", "r5.large"),
        a_zone_without_the_type(&world),
        a_degraded_group(&world),
        many_labels_and_an_on_demand_base(&world),
    );
    world.finish().await;
}

/// The nodes that a new group does get stay, for longer than a stack would have waited for the rest.
async fn scarce_capacity(world: &World, type_: &str, instance_type: &str) {
    let shortage = world.cause(Breakage::LittleCapacity { instance_type: instance_type.into(), instances: 2 });
    let spec = json!({"type": type_, "instanceType": instance_type, "minSize": 3, "rollout": {"joinTimeout": "8s"}});
    let name = format!("scarce-{}", type_.to_lowercase());
    let group = world.apply_group_on(NODE_ROLE, &name, spec).await;
    group.stalls("InsufficientCapacity", "2 of 3 nodes are Ready").await;
    shortage.clear();
    group.ready_with(3).await;
    assert_eq!((world.instances_of(&name).len(), world.stacks_of(&name).len()), (3, 1));
    if type_ == "Managed" {
        assert!(group.finds("launch-was-refused").await.contains("AsgInstanceLaunchFailures"));
    }
}

async fn a_zone_without_the_type(world: &World) {
    let subnets = world.dev().subnets().private;
    let spec = json!({"type": "Managed", "instanceType": "m7i.large", "subnets": subnets});
    let group = world.apply_group_on(NODE_ROLE, "zonal", spec).await;
    group.stalls("InstanceTypeNotFound", "eu-west-1c does not offer m7i.large").await;
    assert_eq!(world.stacks_of("zonal"), []);
    group.edit(json!({"subnets": null})).await;
    group.ready_with(1).await;
    assert_eq!(world.scaling_group_of("zonal").subnet_ids.len(), 2);
}

async fn a_degraded_group(world: &World) {
    let group = world.apply_group_on(NODE_ROLE, "degraded", json!({"type": "Managed"})).await;
    group.ready_with(1).await;
    let (old, code) = (world.revision_of("degraded").name, "Ec2LaunchTemplateVersionMismatch");
    world.cause(Breakage::HealthIssue { group: old, code, message: "It was changed by hand".into() });
    group.edit(json!({"volumeSize": 100})).await;
    group.ready_with(1).await;
    assert!(world.stacks_of("degraded")[0].is_deleted());
}

async fn many_labels_and_an_on_demand_base(world: &World) {
    let labels: BTreeMap<_, _> = (0..24).map(|number| (format!("label-{number}"), "a")).collect();
    let mix = json!({"instanceTypes": ["m5.large", "m6i.large"], "onDemandBaseCapacity": 2});
    let spec = json!({"instanceType": null, "instancesDistribution": mix, "labels": labels, "minSize": 2});
    let group = world.apply_group("mixed", spec).await;
    group.ready_with(2).await;
    assert_eq!(world.scaling_group_of("mixed").tags.keys().filter(|key| key.contains("label/label-")).count(), 24);
    group.edit(json!({"volumeSize": 100})).await;
    group.ready_with(2).await;
}

#[tokio::test]
async fn an_expiring_windows_image_is_warned_of_and_a_restart_leaves_it() {
    let world = World::start().await;
    world.dev().prepare_for_windows().await.unwrap();
    world.apply_group_on(NODE_ROLE, "linux", json!({})).await;
    let group = world.apply_group("windows", json!({"amiFamily": "WindowsServer2022CoreContainer"})).await;
    group.ready_with(1).await;
    let pass_weeks = |weeks: usize| (0..weeks).for_each(|_| _ = world.publish_image());
    pass_weeks(14);
    assert!(group.finds("image-expires").await.contains("drover rollout restart"));
    pass_weeks(4);
    group.when("knows that the image has gone", |status| status["findings"].to_string().contains("by now")).await;

    world.drover(&["rollout", "restart", "windows"]).await.success();
    until("the old revision is deleted", async || world.stacks_of("windows")[1].is_deleted()).await;
    assert!(!group.ready_with(1).await["findings"].to_string().contains("image-expires"));
    let newest = world.dev().image_of("WINDOWS_CORE_2022_x86_64").unwrap();
    assert_eq!(world.live_instances_of("windows")[0].image_id, newest);
    world.finish().await;
}

#[tokio::test]
async fn a_call_that_keeps_failing_stalls_with_awss_words() {
    let world = World::start().await;
    let failing = world.inject(Fault::fail().action("CreateOrUpdateTags"));
    let group = world.apply_group_on(NODE_ROLE, "workers", json!({})).await;
    group.stalls("AwsError", "autoscaling:CreateOrUpdateTags failed").await;
    failing.clear();
    group.ready_with(1).await;

    // Only a sweep lists every group. An update that is awaited is then noticed without one.
    let updating = world.inject(StackFault::hold("-workers-", Operation::Update));
    group.edit(json!({"labels": {"new": "label"}})).await;
    until("the stack is being updated", async || updating.hits() == 1).await;
    let denial = world.inject(Fault::deny().action("DescribeAutoScalingGroups").containing(r#"{"MaxRecords":"100"}"#));
    let cluster = world.workload_cluster("dev");
    cluster.stalls("AwsAccessDenied", "cannot list the region's stacks and their groups").await;
    updating.clear();
    group.ready_with(1).await;
    denial.clear();
    cluster.ready().await;
    world.finish().await;
}

#[tokio::test]
async fn one_failure_to_delete_an_access_entry_does_not_wait_for_a_sweep() {
    let mut world = World::installed(Options { auth_mode: AuthMode::Api, ..Options::default() }).await;
    world.operator = Some(world.spawn_operator(&[("--sweep-interval", "1h")]));
    world.apply_cluster(json!({})).await;
    let group = world.apply_group_on(NODE_ROLE, "workers", json!({})).await;
    group.ready().await;
    let failure = world.inject(Fault::fail().action("DeleteAccessEntry").times(1));
    group.remove().await;
    assert_eq!((failure.hits(), world.dev().access_entry(NODE_ROLE)), (1, None));
    world.finish().await;
}

#[tokio::test]
async fn the_operator_and_the_commands_obey_https_proxy_and_no_proxy() {
    let mut world = World::installed(Options::default()).await;
    let (proxy, tunnels) = start_proxy().await;
    let audit = async |world: &World, exempt: &str| {
        let mut command = world.drover_command().await;
        command.args(["audit", "--cluster", "dev", "--region", "eu-west-1"]).env("HTTPS_PROXY", &proxy);
        run(command.env("NO_PROXY", exempt), "").await.success();
        tunnels.load(Ordering::SeqCst)
    };
    assert_eq!(audit(&world, "127.0.0.1,localhost").await, 0);
    let by_command = audit(&world, "example.com").await;
    assert!(by_command > 0);

    let arguments =
        ["run", "--metrics-address=127.0.0.1:0", "--identity=operator", "--lease-duration=2m"].map(String::from);
    world.operator = Some(world.spawn_container(OPERATOR_ROLE, arguments, &[("HTTPS_PROXY", &proxy)]));
    world.apply_cluster(json!({})).await.ready().await;
    assert!(tunnels.load(Ordering::SeqCst) > by_command);
    world.finish().await;
}

#[tokio::test]
async fn a_profile_from_aws_login_works() {
    let world = World::installed(Options::default()).await;
    let (session, credentials) = (OPERATOR_ROLE, world.credentials_of_person(OPERATOR_ROLE).unwrap());
    let token = json!({
        "accessKeyId": credentials.access_key_id,
        "secretAccessKey": credentials.secret_access_key,
        "sessionToken": credentials.session_token,
        "accountId": ACCOUNT,
        "expiresAt": "2100-01-01T00:00:00Z",
    });
    let cached =
        json!({"accessToken": token, "tokenType": "aws_sigv4", "refreshToken": "a", "clientId": "a", "dpopKey": "a"});
    let cache = world.dir().join(".aws/login/cache");
    fs::create_dir_all(&cache).unwrap();
    fs::write(cache.join(format!("{}.json", hex::encode(Sha256::digest(session)))), cached.to_string()).unwrap();
    fs::write(world.dir().join("config"), format!("[profile console]\nlogin_session = {session}\n")).unwrap();

    let mut command = world.drover_command().await;
    for variable in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"] {
        command.env_remove(variable);
    }
    command.env("AWS_CONFIG_FILE", world.dir().join("config")).env("AWS_PROFILE", "console");
    run(command.args(["audit", "--cluster", "dev", "--region", "eu-west-1"]), "").await.success();
    world.finish().await;
}

/// A proxy that tunnels to loopback. Returns its URL, and how many tunnels it has opened.
async fn start_proxy() -> (String, Arc<AtomicUsize>) {
    let (listener, tunnels) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<AtomicUsize>::default());
    let (url, count) = (format!("http://{}", listener.local_addr().unwrap()), tunnels.clone());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            count.fetch_add(1, Ordering::SeqCst);
            tokio::spawn(tunnel(BufReader::new(client)));
        }
    });
    (url, tunnels)
}

async fn tunnel(mut client: BufReader<TcpStream>) -> std::io::Result<()> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
    let port: u16 = head.split([' ', ':']).nth(2).unwrap().parse().unwrap();
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}
