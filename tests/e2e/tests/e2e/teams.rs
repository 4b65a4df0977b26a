//! The manual's pages on tenants, Identity Center, Karpenter and access that expires, with their own commands.

use drover_e2e::manual::{follow, steps_of};
use drover_e2e::{App, Resource, World, merged, repository, role, run, until};
use drover_sandbox::{ACCOUNT, AuthMode, ClusterOptions, Options, REGION};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

fn of_shop(world: &World, kind: &'static str, name: &str) -> Resource {
    Resource::new(world.management(), kind, Some("shop"), name)
}

async fn groups_in(world: &World, cluster: &str, arn: &str) -> Option<Vec<String>> {
    Some(world.cluster(cluster).identity_of(arn).await.unwrap()?.groups)
}

#[tokio::test]
async fn a_tenant_runs_its_own_nodes_and_people_and_gets_nothing_past_its_entry() {
    let world = World::start_with(Options { pods: true, ..Options::default() }).await;
    let developers = world.create_role("shop-developers").unwrap();
    let [set_up, apply] = steps_of("tenants");
    follow(&world, &set_up).await;
    follow(&world, &apply.replace("kubectl ", "kubectl --as someone --as-group shop-team ")).await;
    let (web, mapping) = (of_shop(&world, "NodeGroup", "web"), of_shop(&world, "IdentityMapping", "developers"));
    let own = [App::deployment("storefront", 1)
        .with(json!({"tolerations": [{"key": "shop/dedicated", "operator": "Exists"}]}))];
    world.pods().run(&own).await;
    assert_eq!(groups_in(&world, "dev", &developers).await.unwrap(), ["shop:developers"]);

    let spec = web.get().await["spec"].take();
    let manifest = |kind, name, spec| json!({"apiVersion": "eks.drover.dev/v1alpha1", "kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec});
    let admin = json!({"cluster": "dev", "arn": role("mine"), "username": "shop:me", "groups": ["system:masters"]});
    let wishes = [
        (manifest("NodeGroup", "more", spec.clone()), "past the tenant's maxNodes of 6"),
        (
            manifest("NodeGroup", "web", merged(spec, json!({"preBootstrapCommands": ["true"]}))),
            "spec.preBootstrapCommands",
        ),
        (manifest("IdentityMapping", "mine", admin), "spec.groups asks for"),
    ];
    let (file, writes) = (world.dir().join("wish.json"), world.aws_writes());
    for (manifest, words) in wishes {
        std::fs::write(&file, manifest.to_string()).unwrap();
        let mut plan = world.drover_command().await;
        plan.env("KUBECONFIG", world.management_kubeconfig());
        let planned = run(plan.args(["plan", "-n", "shop", "-f"]).arg(&file), "").await.success();
        assert!(planned.contains("TenantLimit") && planned.contains(words), "{planned}");
        let kind = if manifest["kind"] == "NodeGroup" { "NodeGroup" } else { "IdentityMapping" };
        let resource = of_shop(&world, kind, manifest["metadata"]["name"].as_str().unwrap());
        resource.apply(&manifest["spec"]).await.stalls("TenantLimit", words).await;
    }
    assert_eq!((world.aws_writes(), groups_in(&world, "dev", &role("mine")).await), (writes, None));
    web.edit(json!({"preBootstrapCommands": null})).await;
    web.ready_with(1).await;

    let cluster = world.workload_cluster("dev");
    cluster.edit(json!({"tenants": [{"namespace": "shop", "groups": ["viewers"]}]})).await;
    mapping.stalls("TenantLimit", "spec.groups").await;
    mapping.announces_that("AccessRevoked", "shop:developers").await;
    web.stalls("TenantLimit", "spec.instanceType").await;
    assert_eq!((groups_in(&world, "dev", &developers).await, world.aws_writes()), (None, writes));
    world.pods().all_running(&own).await;

    web.annotate("eks.drover.dev/confirm-delete", "true").await;
    web.remove().await;
    world.finish().await;
}

#[tokio::test]
async fn a_permission_set_is_followed_in_every_cluster_and_a_grant_for_an_incident_ends_by_itself() {
    let extra_clusters = [("staging", AuthMode::ApiAndConfigMap), ("production", AuthMode::Api)]
        .map(|(name, auth_mode)| ClusterOptions { auth_mode, ..ClusterOptions::new(name, REGION, ACCOUNT) });
    let mut world = World::start_with(Options { extra_clusters: extra_clusters.into(), ..Options::default() }).await;

    let mut kustomize = world.tool("kustomize");
    let built = run(kustomize.arg("build").arg(repository("contrib/kustomize/example")), "").await.success();
    world.kubectl(&["apply", "-f", "-"], &built).await.success();
    let admins = ["staging-admins", "production-admins"].map(|name| world.mapping(name));
    admins[0].waits("WaitingForPermissionSet", "permission set Admin").await;
    let read_only = world.provision_permission_set("Admin_ReadOnly").unwrap();
    let mut former = Vec::new();
    for _ in 0..2 {
        let admin = world.provision_permission_set("Admin").unwrap();
        for (cluster, mapping) in ["staging", "production"].into_iter().zip(&admins) {
            mapping.shows("Ready", "Granted", admin.rsplit('/').next().unwrap()).await;
            assert!(groups_in(&world, cluster, &admin).await.is_some());
            assert_eq!(groups_in(&world, cluster, &read_only).await, None);
        }
        former.push(admin);
    }
    let production = world.cluster("production");
    until("the former role's entry has gone", async || production.access_entry(&former[0]).is_none()).await;
    assert_eq!(groups_in(&world, "staging", &former[0]).await, None);
    let workers = world.group("production-workers");
    workers.ready().await;
    assert_eq!(workers.get().await["spec"]["rollout"]["after"], json!(["production-system"]));

    let developer = world.provision_permission_set("Developer").unwrap();
    for step in steps_of::<2>("identity-center") {
        follow(&world, &step).await;
    }
    let explain = async |world: &World, arn: &str| world.drover(&["access", "explain", arn, "--all-clusters"]).await;
    assert!(explain(&world, &developer).await.success().ends_with("It can sign in to dev.\n"));
    let leaver = explain(&world, &former[0]).await;
    assert!(leaver.code == Some(3) && leaver.stdout.ends_with("It is refused by every cluster.\n"), "{leaver:#?}");

    // Three clusters and four mappings share one listing in each sweep, which is 2 seconds here.
    let since = Timestamp::now();
    let first_pages = || world.calls_of("ListRoles").into_iter().filter(|call| call.parameters["Marker"].is_null());
    until("IAM has been asked six times", async || first_pages().filter(|call| call.time > since).count() >= 6).await;
    let sweeps = Timestamp::now().duration_since(since).as_secs() / 2 + 1;
    assert!(sweeps >= 4, "six listings in {sweeps} sweeps");

    let [raise, look] = steps_of("break-glass");
    let (incident, tomorrow) = (world.mapping("incident"), Timestamp::now() + SignedDuration::from_hours(24));
    let shown = follow(&world, &raise.replace("2027-01-05T18:00:00Z", &format!("{tomorrow:.0}"))).await.stdout;
    assert!(shown.contains("then IdentityMapping platform/developers"), "{shown}");
    assert_eq!(groups_in(&world, "dev", &developer).await.unwrap(), ["system:masters"]);
    let metric = format!("workload_cluster=\"dev\"}} {}", tomorrow.as_second());
    until("the time is a metric", async || world.operator().get("/metrics").await.1.contains(&metric)).await;
    incident.edit(json!({"expiresAt": Timestamp::now() + SignedDuration::from_secs(3)})).await;
    world.restart_operator().await;
    incident.shows("Ready", "Expired", "grants nothing").await;
    assert_eq!(groups_in(&world, "dev", &developer).await.unwrap(), ["developers"]);
    incident.announces_that("AccessChanged", "now has \"developer:{{SessionName}}\"").await;
    assert!(follow(&world, &look).await.stdout.contains("by IdentityMapping platform/incident"));
    let line = world.operator().logged("access changed").await;
    assert_eq!((&line["cluster"], &line["requested_by"]), (&json!("dev"), &json!("IdentityMapping platform/incident")));

    let karpenter = world.create_role("KarpenterNodeRole-dev").unwrap();
    follow(&world, &steps_of::<1>("karpenter")[0]).await;
    world.aws_auth().until_authorised(&karpenter).await;

    world.workload_cluster("lost").apply(&json!({"region": REGION, "allowedNamespaces": []})).await;
    let listed = world.drover(&["access", "list", "--all-clusters", "-o", "json"]).await;
    let clusters: Value = serde_json::from_str(&listed.stdout).unwrap();
    assert_eq!((listed.code, clusters["clusters"].as_array().unwrap().len()), (Some(1), 4));
    assert!(listed.stderr.contains("it lacks lost"), "{listed:#?}");
    world.finish().await;
}
