//! Argo CD's own evaluation of the scripts in contrib/argocd, and the manual's expressions for Flux.

use std::fs;
use std::path::Path;

use drover_e2e::{NAMESPACE, Resource, World, merged, repository, run};
use drover_sandbox::{Options, REGION};
use serde_json::{Value, json};

use crate::install::offline;

#[tokio::test]
async fn argo_cd_reads_each_state_that_the_operator_writes_for_each_kind() {
    let mut world = World::installed(Options::default()).await;
    let folder = world.dir().to_owned();
    let judged = async |resource: &Resource, status: &str, text: &str| {
        let path = folder.join("resource.yaml");
        fs::write(&path, resource.get().await.to_string()).unwrap();
        let (found, message) = health(&path).await;
        assert!(found == status && message.contains(text), "{}: {found}, {message}", resource.name);
    };
    let (group, mapping) =
        (world.apply_group("workers", json!({})).await, world.apply_mapping("team", json!({})).await);
    judged(&group, "Progressing", "waiting for Drover").await;

    world.dev().set_reachable(false);
    world.start_operator();
    let cluster = world.apply_cluster(json!({})).await;
    let all = [&cluster, &group, &mapping];
    for resource in all {
        resource.waits("ClusterUnreachable", "").await;
        judged(resource, "Progressing", "does not answer").await;
    }

    world.dev().set_reachable(true);
    for (resource, text) in all.into_iter().zip(["connected", "Ready", "role/team"]) {
        resource.ready().await;
        judged(resource, "Healthy", text).await;
    }

    // Only the cluster's spec says so.
    cluster.edit(json!({"suspend": true})).await;
    for resource in all {
        resource.shows("Ready", "Suspended", "").await;
        judged(resource, "Suspended", "spec.suspend").await;
    }

    cluster.edit(json!({"suspend": false, "allowedNamespaces": []})).await;
    let typo = world.workload_cluster("typo").apply(&json!({"region": REGION, "allowedNamespaces": [NAMESPACE]})).await;
    for (resource, reason, text) in [
        (&typo, "ClusterNotFound", "correct spec.name"),
        (&group, "NamespaceNotAllowed", "spec.allowedNamespaces"),
        (&mapping, "NamespaceNotAllowed", "spec.allowedNamespaces"),
    ] {
        resource.stalls(reason, "").await;
        judged(resource, "Degraded", text).await;
    }

    // Neither Ready nor Stalled counts once the spec has moved on.
    cluster.ready().await;
    world.kill_operator().await;
    tokio::join!(cluster.edit(json!({"allowedNamespaces": [NAMESPACE]})), group.edit(json!({"maxSize": 6})));
    judged(&cluster, "Progressing", "waiting for Drover").await;
    judged(&group, "Progressing", "waiting for Drover").await;
    world.finish().await;
}

#[tokio::test]
async fn the_patch_holds_the_scripts_and_they_pass_their_upstream_tests() {
    for kind in ["WorkloadCluster", "NodeGroup", "IdentityMapping"] {
        let folder = repository("contrib/argocd/resource_customizations/eks.drover.dev").join(kind);
        let patched = patch()["data"][format!("resource.customizations.health.eks.drover.dev_{kind}")].take();
        assert_eq!(patched, fs::read_to_string(folder.join("health.lua")).unwrap());

        let tests = read_yaml(&folder.join("health_test.yaml"))["tests"].take();
        assert_eq!(tests.as_array().unwrap().len(), fs::read_dir(folder.join("testdata")).unwrap().count());
        for test in tests.as_array().unwrap() {
            let (status, message) = health(&folder.join(test["inputPath"].as_str().unwrap())).await;
            assert_eq!(json!({"status": status, "message": message}), test["healthStatus"]);
        }
    }
}

/// Flux checks the generation itself.
#[test]
fn the_manuals_expressions_for_flux_agree_with_argo_cd() {
    let page = fs::read_to_string(repository("docs/gitops.md")).unwrap();
    let block = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let expressions = serde_saphyr::from_str::<Value>(block).unwrap()["spec"]["healthCheckExprs"][0].take();
    let folder = repository("contrib/argocd/resource_customizations/eks.drover.dev/NodeGroup");
    for test in read_yaml(&folder.join("health_test.yaml"))["tests"].as_array().unwrap() {
        let group = read_yaml(&folder.join(test["inputPath"].as_str().unwrap()));
        let holds = |name: &str| {
            let mut context = cel::Context::default();
            context.add_variable("status", &group["status"]).unwrap();
            cel::Program::compile(expressions[name].as_str().unwrap()).unwrap().execute(&context).unwrap()
                == true.into()
        };
        if group["status"]["observedGeneration"] == group["metadata"]["generation"] {
            assert_eq!(holds("current"), test["healthStatus"]["status"] == "Healthy", "{test}");
            assert_eq!(holds("failed"), group["status"].to_string().contains("Stalled"), "{test}");
        }
    }
}

/// The status and the message that Argo CD gives the resource in this file.
async fn health(resource: &Path) -> (String, String) {
    let metadata = json!({"name": "argocd-cm", "labels": {"app.kubernetes.io/part-of": "argocd"}});
    let settings = merged(patch(), json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, settings.to_string()).unwrap();
    let mut argocd = offline("argocd");
    argocd
        .args(["admin", "settings", "resource-overrides", "health"])
        .arg(resource)
        .arg("--argocd-cm-path")
        .arg(file.path());
    let output = run(&mut argocd, "").await.success();
    let field = |name: &str| output.lines().find_map(|line| line.strip_prefix(name)).expect(&output).to_owned();
    (field("STATUS: "), field("MESSAGE: "))
}

fn patch() -> Value {
    read_yaml(&repository("contrib/argocd/argocd-cm.patch.yaml"))
}

fn read_yaml(path: &Path) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}
