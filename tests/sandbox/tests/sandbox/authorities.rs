//! The rotation of a cluster's certificate authority.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

use drover_sandbox::{Options, RotationStep, Sandbox, find_program};
use kube::config::KubeConfigOptions;
use kube::{Client, Config};
use serde_json::{Value, json};

use crate::support::{NODES_ROLE, object, readiness, until};

fn described(sandbox: &Sandbox) -> Value {
    sandbox.call("eks", "DescribeCluster", json!({"clusterName": "dev"})).unwrap()["cluster"].take()
}

/// Whether a new client can connect with the endpoint and the bundle of this description.
async fn connects(cluster: &Value) -> bool {
    let details =
        json!({"server": cluster["endpoint"], "certificate-authority-data": cluster["certificateAuthority"]["data"]});
    let kubeconfig = object(json!({
        "current-context": "dev",
        "clusters": [{"name": "dev", "cluster": details}],
        "contexts": [{"name": "dev", "context": {"cluster": "dev"}}],
    }));
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
    config.proxy_url = None;
    Client::try_from(config).unwrap().apiserver_version().await.is_ok()
}

/// The authority that has this signing status.
fn authority(sandbox: &Sandbox, signing: &str) -> Option<Value> {
    let listed = sandbox.call("eks", "ListCertificateAuthorities", json!({"clusterName": "dev"})).unwrap();
    let summary = listed["certificateAuthorities"].as_array()?.iter().find(|it| it["signingStatus"] == signing)?;
    let input = json!({"clusterName": "dev", "certificateAuthorityId": summary["id"]});
    Some(sandbox.call("eks", "DescribeCertificateAuthority", input).unwrap()["certificateAuthority"].take())
}

#[tokio::test]
async fn activation_cuts_off_whoever_trusts_only_the_old_authority() {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let (dev, before) = (sandbox.dev(), described(&sandbox));
    let rotate = async || dev.rotate_authority(Duration::from_hours(24)).await.unwrap();
    dev.create_managed_group("old", NODES_ROLE, 1).await.unwrap();

    assert_eq!(rotate().await, RotationStep::Append);
    assert_eq!(authority(&sandbox, "NOT_USED").unwrap()["distributionStatus"], "IN_PROGRESS");
    let bundles: BTreeSet<_> = (0..40).map(|_| described(&sandbox)["certificateAuthority"].to_string()).collect();
    assert_eq!(bundles.len(), 2);
    assert_eq!(rotate().await, RotationStep::Distribute);
    let (successor, during) = (authority(&sandbox, "NOT_USED").unwrap(), described(&sandbox));
    assert_eq!(successor["distributionStatus"], "COMPLETE");
    assert!(successor["scheduledEvents"]["firstAutoActivation"].is_number());
    dev.create_managed_group("new", NODES_ROLE, 1).await.unwrap();
    assert!(connects(&before).await);

    assert_eq!(rotate().await, RotationStep::Activate);
    assert_eq!((connects(&before).await, connects(&during).await), (false, true));
    let [old, new] = [0, 1].map(|index| sandbox.instances().remove(index));
    dev.terminate(&new.id).unwrap();
    until("a node with both to join", async || sandbox.instances().get(2).is_some_and(|it| it.joined)).await;
    readiness(&dev, &old.node_name, "Unknown").await;
    dev.terminate(&old.id).unwrap();
    let is_refused = async || sandbox.instances().get(3).is_some_and(|it| it.console.contains("unknown authority"));
    until("a node with the old one to fail", is_refused).await;

    assert_eq!(rotate().await, RotationStep::Retire);
    assert_eq!(authority(&sandbox, "NOT_USED"), None);
    assert_eq!(described(&sandbox)["certificateAuthority"]["data"], successor["data"]);
    readiness(&dev, &sandbox.instances()[2].node_name, "True").await;
    let mut kubectl = Command::new(find_program("kubectl").unwrap());
    let output = kubectl
        .env_clear()
        .env("KUBECONFIG", dev.kubeconfig())
        .current_dir(sandbox.dir())
        .args(["get", "nodes"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}
