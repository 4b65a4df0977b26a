//! Reading eksctl's user data back into the fields that it was made from.

mod bottlerocket;
mod cloud_config;
mod multipart;
mod windows;

use std::collections::BTreeMap;
use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_crds::{AmiFamily, Boot, Document, Taint};
use flate2::read::GzDecoder;
use serde_json::{Map, Value, json};

use super::template::scalar;

/// EC2 takes 16 KiB, which no honest script unpacks to more than this.
const MAX_UNPACKED_BYTES: u64 = 1 << 20;

#[derive(Debug, Default, PartialEq)]
pub(super) struct UserData {
    /// A family that boots this way, if the form tells.
    pub family: Option<AmiFamily>,
    pub boot: Boot,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    /// Each node labels itself with its id and with how it is paid for.
    pub labels_lifecycle: bool,
}

impl UserData {
    /// `boots_itself` is false where EKS adds its own bootstrap. `None` is a form that eksctl does not write.
    pub fn read(encoded: &str, boots_itself: bool) -> Option<Self> {
        let text = unpack(encoded)?;
        let start = text.trim_start();
        if start.is_empty() {
            Some(Self::default())
        } else if start.starts_with("#cloud-config") {
            cloud_config::read(&text)
        } else if start.starts_with("MIME-Version:") || start.starts_with("Content-Type:") {
            multipart::read(&text, boots_itself)
        } else if start.starts_with("<powershell>") {
            Some(windows::read(&text, boots_itself))
        } else if let Some(read) = bottlerocket::read(&text) {
            Some(read)
        } else {
            let boot = Boot { override_bootstrap_command: Some(text), ..Boot::default() };
            // Amazon Linux 2023 would need a NodeConfig.
            boots_itself.then(|| Self { family: Some(AmiFamily::AmazonLinux2), boot, ..Self::default() })
        }
    }

    /// Takes what it knows from a kubelet's command line.
    fn take_flags(&mut self, line: &str) {
        for (flag, value) in line.split([' ', '"', '\'']).filter_map(|word| word.split_once('=')) {
            match flag {
                "--node-labels" => self.take_labels(value),
                "--register-with-taints" => self.take_taints(value),
                "--max-pods" => self.boot.max_pods_per_node = value.parse().ok(),
                _ => {}
            }
        }
    }

    fn take_labels(&mut self, list: &str) {
        let pairs = list.split(',').filter_map(|pair| pair.split_once('='));
        self.labels.extend(pairs.map(|(key, value)| (key.into(), value.into())));
    }

    fn take_taints(&mut self, list: &str) {
        self.taints.extend(list.split(',').filter_map(|text| {
            let (pair, effect) = text.rsplit_once(':')?;
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            serde_json::from_value(json!({"key": key, "value": value, "effect": effect})).ok()
        }));
    }

    /// Takes a KubeletConfiguration, in which eksctl also writes two fields that have names of their own.
    fn take_kubelet_config(&mut self, mut config: Map<String, Value>) {
        if let Some(pods) = config.remove("maxPods") {
            self.boot.max_pods_per_node = scalar(&pods);
        }
        if let Some([Value::String(address)]) = config.get("clusterDNS").and_then(Value::as_array).map(Vec::as_slice) {
            self.boot.cluster_dns = Some(address.clone()).filter(|address| !address.is_empty());
            config.remove("clusterDNS");
        }
        if !config.is_empty() {
            self.boot.kubelet_extra_config = Some(Document(config));
        }
    }
}

/// The `preBootstrapCommands` in encoded user data.
pub fn commands_in(encoded: &str, boots_itself: bool) -> Vec<String> {
    UserData::read(encoded, boots_itself).unwrap_or_default().boot.pre_bootstrap_commands
}

fn unpack(encoded: &str) -> Option<String> {
    let bytes = BASE64_STANDARD.decode(encoded).ok()?;
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return String::from_utf8(bytes).ok();
    }
    let mut text = String::new();
    let length = GzDecoder::new(&bytes[..]).take(MAX_UNPACKED_BYTES).read_to_string(&mut text).ok()?;
    ((length as u64) < MAX_UNPACKED_BYTES).then_some(text)
}

fn yaml(text: &str) -> Option<Value> {
    serde_saphyr::from_str(text).ok()
}

/// Without the empty fields that Go writes out and people do not.
fn pruned(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(name, value)| (name, pruned(value)));
            let fields: Map<_, _> = fields.filter(|(_, value)| !value.is_null()).collect();
            if fields.is_empty() { Value::Null } else { Value::Object(fields) }
        }
        Value::String(text) if text.is_empty() => Value::Null,
        other => other,
    }
}
