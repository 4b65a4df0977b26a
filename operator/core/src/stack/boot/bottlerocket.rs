//! Bottlerocket, which has no shell and takes settings as TOML.

use std::collections::BTreeMap;

use drover_crds::GroupType;
use toml::{Table, Value};

use super::{Node, Registration, invalid};
use crate::report::Report;

const LABELS: &str = "node-labels";
const TAINTS: &str = "node-taints";

pub fn user_data(node: &Node) -> Result<Option<String>, Report> {
    let (boot, cluster) = (&node.spec.boot, node.cluster);
    let options = boot.bottlerocket.clone().unwrap_or_default();
    let mut settings = Table::try_from(options.settings.unwrap_or_default())
        .map_err(|_| invalid("spec.bottlerocket.settings holds a null, which TOML cannot say; remove that key"))?;

    check_unclaimed(&settings, node, options.enable_admin_container.is_some())?;

    let mut own = Table::new();
    own.extend(node.max_pods().map(|pods| ("max-pods".into(), pods.into())));
    // Left to itself it guesses an IPv4 address, and that decides the node's address family.
    if !has(&settings, "kubernetes.cluster-dns-ip") && (node.registration.is_some() || boot.cluster_dns.is_some()) {
        own.insert("cluster-dns-ip".into(), node.cluster_dns().into());
    }
    if let Some(registration) = &node.registration {
        own.insert("cluster-name".into(), cluster.name.clone().into());
        own.insert("api-server".into(), cluster.endpoint.clone().into());
        own.insert("cluster-certificate".into(), cluster.certificate_authority.clone().into());
        register(&mut own, registration);
    }
    if !own.is_empty() {
        table_at(&mut settings, &["kubernetes"])?.extend(own);
    }
    // SSH is served by the admin container.
    if let Some(enabled) = options.enable_admin_container.or(node.spec.allowed_ssh().map(|_| true)) {
        table_at(&mut settings, &["host-containers", "admin"])?.entry("enabled").or_insert(enabled.into());
    }
    if settings.is_empty() {
        return Ok(None);
    }
    let text = Table::from_iter([("settings".into(), settings.into())]).to_string();
    if node.spec.type_ == GroupType::Managed && node.registration.is_none() {
        check_mergeable(&text)?;
    }
    Ok(Some(text))
}

pub fn with_registration(text: &str, registration: &Registration) -> Option<String> {
    let mut document: Table = text.parse().ok()?;
    register(table_at(&mut document, &["settings", "kubernetes"]).ok()?, registration);
    Some(document.to_string())
}

/// Refuses the settings that a field of the spec makes, since one of the two would be lost.
fn check_unclaimed(settings: &Table, node: &Node, has_admin_switch: bool) -> Result<(), Report> {
    if has(settings, "settings") {
        return Err(invalid("spec.bottlerocket.settings has settings within it; move what that holds up a level"));
    }
    let claimed = [
        ("kubernetes.cluster-name", "cluster", true),
        ("kubernetes.api-server", "cluster", true),
        ("kubernetes.cluster-certificate", "cluster", true),
        ("kubernetes.node-labels", "labels", true),
        ("kubernetes.node-taints", "taints", true),
        ("kubernetes.max-pods", "maxPodsPerNode", node.max_pods().is_some()),
        ("kubernetes.cluster-dns-ip", "clusterDNS", node.spec.boot.cluster_dns.is_some()),
        ("host-containers.admin.enabled", "bottlerocket.enableAdminContainer", has_admin_switch),
    ];
    match claimed.iter().find(|(path, _, is_set)| *is_set && has(settings, path)) {
        Some((path, field, _)) => {
            Err(invalid(format!("spec.bottlerocket.settings.{path} comes from spec.{field}; remove it")))
        }
        None => Ok(()),
    }
}

fn has(settings: &Table, path: &str) -> bool {
    let mut keys = path.split('.');
    let first = keys.next().and_then(|key| settings.get(key));
    first.and_then(|first| keys.try_fold(first, |value, key| value.get(key))).is_some()
}

fn register(kubernetes: &mut Table, Registration { labels, taints }: &Registration) {
    kubernetes.insert(LABELS.into(), labels.clone().into());
    let mut by_key = BTreeMap::<String, Vec<String>>::new();
    for taint in taints {
        by_key.entry(taint.key.clone()).or_default().push(format!("{}:{}", taint.value, taint.effect.as_str()));
    }
    kubernetes.remove(TAINTS);
    kubernetes.extend((!by_key.is_empty()).then(|| (TAINTS.into(), by_key.into())));
}

fn table_at<'a>(root: &'a mut Table, path: &[&str]) -> Result<&'a mut Table, Report> {
    path.iter().try_fold(root, |table, key| {
        let value = table.entry(*key).or_insert_with(|| Value::Table(Table::new()));
        value.as_table_mut().ok_or_else(|| invalid(format!("{key} in spec.bottlerocket.settings must be a map")))
    })
}

/// EKS's own TOML parser, which merges its settings in, fails on these.
fn check_mergeable(text: &str) -> Result<(), Report> {
    if text.contains("\\\"") || text.lines().any(|line| line.starts_with('[') && line.contains(['"', '\''])) {
        return Err(invalid(
            "spec.bottlerocket.settings holds a value with both kinds of quotes, or a map under a key with a dot, \
             which EKS cannot merge; remove it, or use type SelfManaged",
        ));
    }
    Ok(())
}
