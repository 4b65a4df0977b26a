//! The ConfigMap by which cluster-autoscaler shows itself.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Group, is_healthy};
use crate::kubernetes::{Rest, Snapshot, has_code};

const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";
const NAME: &str = "cluster-autoscaler-status";

pub async fn publish(rest: &Rest, groups: &[Group], cluster: &Snapshot) -> Result<()> {
    let now = Timestamp::now();
    // As Go prints a time.
    let time = now.strftime("%Y-%m-%d %H:%M:%S%.f +0000 UTC").to_string();
    let describe = |group: &Group| {
        let size = group.size;
        let health =
            json!({"status": "Healthy", "cloudProviderTarget": size.desired, "minSize": size.min, "maxSize": size.max});
        json!({"name": group.name, "health": health})
    };
    let health = if is_healthy(cluster) { "Healthy" } else { "Unhealthy" };
    let status = json!({
        "time": time,
        "autoscalerStatus": "Running",
        "clusterWide": {"health": {"status": health, "lastProbeTime": now}},
        "nodeGroups": groups.iter().map(describe).collect::<Value>(),
    });
    let map = json!({
        "metadata": {"name": NAME, "annotations": {"cluster-autoscaler.kubernetes.io/last-updated": time}},
        "data": {"status": serde_norway::to_string(&status)?},
    });
    match rest.patch(&format!("{CONFIG_MAPS}/{NAME}"), &map).await {
        Err(error) if has_code(&error, 404) => rest.create(CONFIG_MAPS, &map).await.map(drop),
        patched => patched.map(drop),
    }
}
