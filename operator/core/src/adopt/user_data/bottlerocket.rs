//! Bottlerocket: the user's settings, with the cluster's and the group's written over them.

use drover_crds::{AmiFamily, Bottlerocket, Document};
use serde_json::Value;

use super::{UserData, pruned};
use crate::adopt::template::scalar;

pub fn read(text: &str) -> Option<UserData> {
    let mut settings = toml::from_str::<Value>(text).ok()?.get_mut("settings")?.take();
    let mut take = |pointer: &str| settings.pointer_mut(pointer).map(Value::take).unwrap_or_default();
    let mut read = UserData { family: Some(AmiFamily::Bottlerocket), ..UserData::default() };

    for name in ["cluster-name", "api-server", "cluster-certificate"] {
        take(&format!("/kubernetes/{name}"));
    }
    read.labels = serde_json::from_value::<Option<_>>(take("/kubernetes/node-labels")).ok()?.unwrap_or_default();
    for (key, effects) in take("/kubernetes/node-taints").as_object().into_iter().flatten() {
        let effects = effects.as_array().map_or(std::slice::from_ref(effects), Vec::as_slice);
        for effect in effects.iter().filter_map(Value::as_str) {
            read.take_taints(&format!("{key}={effect}"));
        }
    }
    read.boot.max_pods_per_node = scalar(&take("/kubernetes/max-pods"));
    let enable_admin_container = take("/host-containers/admin/enabled").as_bool();
    // A list of name servers has no field of its own, and stays a setting.
    if let Some(address @ Value::String(_)) = settings.pointer_mut("/kubernetes/cluster-dns-ip") {
        read.boot.cluster_dns = address.take().as_str().map(String::from);
    }

    let settings = if let Value::Object(rest) = pruned(settings) { Some(Document(rest)) } else { None };
    read.boot.bottlerocket =
        Some(Bottlerocket { enable_admin_container, settings }).filter(|read| *read != Bottlerocket::default());
    Some(read)
}
