//! Whether nodeadm can read a user's NodeConfig. It stops at a value of the wrong type, and the node never joins. It
//! passes over fields that it does not know, and so does this.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

#[derive(Clone, Copy)]
enum Type {
    Map,
    Text,
    Texts,
    Switch,
    Switches,
    Base64,
    Toml,
}

/// Each comes after the map that holds it.
const FIELDS: [(&str, Type); 21] = [
    ("metadata", Type::Map),
    ("spec", Type::Map),
    ("spec.cluster", Type::Map),
    ("spec.cluster.name", Type::Text),
    ("spec.cluster.apiServerEndpoint", Type::Text),
    ("spec.cluster.certificateAuthority", Type::Base64),
    ("spec.cluster.cidr", Type::Text),
    ("spec.cluster.enableOutpost", Type::Switch),
    ("spec.cluster.id", Type::Text),
    ("spec.containerd", Type::Map),
    ("spec.containerd.config", Type::Toml),
    ("spec.containerd.baseRuntimeSpec", Type::Map),
    ("spec.featureGates", Type::Switches),
    ("spec.instance", Type::Map),
    ("spec.instance.localStorage", Type::Map),
    ("spec.instance.localStorage.strategy", Type::Text),
    ("spec.instance.localStorage.mountPath", Type::Text),
    ("spec.instance.localStorage.disabledMounts", Type::Texts),
    ("spec.kubelet", Type::Map),
    ("spec.kubelet.config", Type::Map),
    ("spec.kubelet.flags", Type::Texts),
];

/// The error goes on from the name of the field that holds the text. It quotes no value, which may be a secret.
pub fn check(text: &str) -> Result<(), String> {
    let config: Value = serde_saphyr::from_str(text).unwrap_or_default();
    if config["kind"] != "NodeConfig" || config["apiVersion"] != "node.eks.aws/v1alpha1" {
        return Err("must be the YAML of a NodeConfig of node.eks.aws/v1alpha1 on Amazon Linux 2023, which has no \
                    bootstrap.sh; move shell commands to spec.preBootstrapCommands, or set spec.amiFamily"
            .into());
    }
    for (path, type_) in FIELDS {
        let value = path.split('.').fold(&config, |value, key| &value[key]);
        if !value.is_null() && !type_.allows(value) {
            return Err(format!("is a NodeConfig that would stop the node's boot; make its {path} {}", type_.name()));
        }
    }
    if config["spec"]["featureGates"]["InstanceIdNodeName"] == true {
        return Err(
            "turns on InstanceIdNodeName, but Drover maps a node's role to its private DNS name, so nodes that \
                    are named by their instance id could not join; remove that feature gate"
                .into(),
        );
    }
    Ok(())
}

impl Type {
    /// Go reads a null in a list or a map as an empty value.
    fn allows(self, value: &Value) -> bool {
        match (self, value) {
            (Self::Map, Value::Object(_)) | (Self::Text, Value::String(_)) | (Self::Switch, Value::Bool(_)) => true,
            (Self::Texts, Value::Array(items)) => items.iter().all(|it| it.is_string() || it.is_null()),
            (Self::Switches, Value::Object(gates)) => gates.values().all(|it| it.is_boolean() || it.is_null()),
            (Self::Base64, Value::String(text)) => BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).is_ok(),
            (Self::Toml, Value::String(text)) => text.parse::<toml::Table>().is_ok(),
            _ => false,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Map => "a map of keys to values",
            Self::Text => "text",
            Self::Texts => "a list of texts, such as [one, two]",
            Self::Switch => "true or false",
            Self::Switches => "a map of names to true or false, without quotes",
            Self::Base64 => "text in base64",
            Self::Toml => "valid TOML, in a block after |",
        }
    }
}
