//! `/metrics`, `/healthz` and `/readyz`.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use drover_crds::Reason;
use drover_crds::condition::STALLED;
use kube::ResourceExt;
use prometheus::{IntGaugeVec, Opts, Registry, TextEncoder};
use tokio::net::TcpListener;

use crate::lease_guard::LeaseGuard;
use crate::management::{Kind, Stores};
use crate::{leader, metrics};

/// `/healthz` has nothing to check: the process exits when a part of it stops.
pub async fn serve(listener: TcpListener, stores: Arc<Stores>, leading: LeaseGuard) {
    if let Ok(address) = listener.local_addr() {
        tracing::info!(%address, "serving metrics and probes");
    }
    let routes =
        Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).route("/metrics", get(scrape));
    if let Err(error) = axum::serve(listener, routes.with_state((stores, leading))).await {
        tracing::error!(%error, "cannot serve metrics and probes");
    }
}

/// A standby is ready too, or an upgrade would wait for ever.
async fn ready(State((stores, _)): State<(Arc<Stores>, LeaseGuard)>) -> (StatusCode, &'static str) {
    if stores.is_loaded() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "waiting to list Drover's resources; see the log\n")
    }
}

async fn scrape(State((stores, leading)): State<(Arc<Stores>, LeaseGuard)>) -> Result<String, (StatusCode, String)> {
    let is_leader = leading.check().is_ok();
    metrics::IS_LEADER.with_label_values(&[leader::LEASE]).set(is_leader.into());
    let encode = || {
        let mut families = prometheus::gather();
        if is_leader {
            families.extend(ResourceGauges::measure(&stores)?.gather());
        }
        TextEncoder::new().encode_to_string(&families)
    };
    encode().map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

/// Made afresh for each scrape, so that a resource's series go when it does.
struct ResourceGauges {
    conditions: IntGaugeVec,
    findings: IntGaugeVec,
}

impl ResourceGauges {
    fn measure(stores: &Stores) -> prometheus::Result<Registry> {
        let registry = Registry::new();
        // Prometheus sets `namespace` to the operator's own, and often `cluster` to the management cluster.
        let gauge = |name: &str, help: &str, more: &[&str]| {
            let gauge = IntGaugeVec::new(
                Opts::new(name, help),
                &[&["workload_cluster", "resource_namespace", "name"], more].concat(),
            )?;
            registry.register(Box::new(gauge.clone())).map(|()| gauge)
        };
        let gauges = Self {
            conditions: gauge(
                "drover_resource_condition",
                "1 if the condition is True, 0 if it is False, and absent if it is Unknown.",
                &["kind", "type", "reason"],
            )?,
            findings: gauge("drover_resource_findings", "Entries in status.findings.", &["kind", "code", "severity"])?,
        };
        let wanted = gauge("drover_nodegroup_size", "Nodes that AWS is asked for.", &[])?;
        let ready = gauge("drover_nodegroup_ready_nodes", "Nodes that are Ready.", &[])?;
        let stopped = gauge("drover_nodegroup_repair_stopped", "1 while nodes are due and none is replaced.", &[])?;
        let rolled_back = gauge("drover_nodegroup_rolled_back", "1 while the spec's nodes are given up on.", &[])?;
        let outdated = gauge("drover_nodegroup_outdated_nodes", "Nodes for which AWS has a newer release.", &[])?;
        let outdated_since = gauge(
            "drover_nodegroup_outdated_since_timestamp_seconds",
            "When AWS first had a newer release than the nodes run, or 0.",
            &[],
        )?;
        let next_expiry = gauge(
            "drover_access_next_expiry_timestamp_seconds",
            "The earliest expiresAt of a cluster's grants that have not ended.",
            &[],
        )?;

        for cluster in stores.clusters.all() {
            let name = cluster.name_any();
            gauges.add(&*cluster, &name);
            if let Some(time) = cluster.status().next_expiry {
                next_expiry.with_label_values(&[&name, "", &name]).set(time.0.as_second());
            }
        }
        stores.mappings.all().iter().for_each(|mapping| gauges.add(&**mapping, &mapping.spec.cluster));
        for group in stores.groups.all() {
            gauges.add(&*group, &group.spec.cluster);
            let labels = [&group.spec.cluster, &group.namespace().unwrap_or_default(), &group.name_any()];
            let status = group.status();
            wanted.with_label_values(&labels).set(status.size.into());
            ready.with_label_values(&labels).set(status.ready_nodes.into());
            stopped.with_label_values(&labels).set(status.replacement.stopped.is_some().into());
            let is_rolled_back =
                status.progress.condition(STALLED).is_some_and(|it| it.reason == Reason::RolledBack.as_str());
            rolled_back.with_label_values(&labels).set(is_rolled_back.into());
            outdated.with_label_values(&labels).set(status.outdated_nodes().into());
            outdated_since
                .with_label_values(&labels)
                .set(status.releases.outdated_since().map_or(0, |it| it.0.as_second()));
        }
        Ok(registry)
    }

    fn add<K: Kind>(&self, object: &K, cluster: &str) {
        let (namespace, name, kind) = (object.namespace().unwrap_or_default(), object.name_any(), K::kind(&()));
        let mut status = object.status();
        let progress = K::progress(&mut status);
        for condition in progress.conditions.iter().filter(|condition| condition.status != "Unknown") {
            let labels = [cluster, &namespace, &name, &kind, &condition.type_, &condition.reason];
            self.conditions.with_label_values(&labels).set((condition.status == "True").into());
        }
        for finding in &progress.findings {
            let severity = format!("{:?}", finding.severity).to_lowercase();
            self.findings.with_label_values(&[cluster, &namespace, &name, &kind, &finding.code, &severity]).inc();
        }
    }
}
