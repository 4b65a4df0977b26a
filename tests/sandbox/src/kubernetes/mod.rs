//! The real half of the sandbox: etcd and the Kubernetes control plane, as child processes.

mod audit;
mod control_plane;
mod feed;
mod gate;
mod history;
mod hooks;
mod labels;
pub mod objects;
mod pki;
mod process;
mod rest;
mod shallow;
mod snapshot;

use std::collections::BTreeMap;

use serde_json::Value;

pub use self::audit::KubernetesWrite;
pub use self::control_plane::{ApiServer, Etcd, SERVICE_CIDR};
pub use self::feed::{Change, Feed};
pub use self::gate::Gate;
pub use self::history::{History, Kind, Life, Mirror, Version};
pub use self::hooks::Hooks;
pub use self::labels::{Taint, is_label_key, is_label_value};
pub use self::pki::{Authority, KeyedCertificate, kubeconfig};
pub use self::process::find_program;
pub use self::rest::{Rest, has_code};
pub use self::snapshot::{Snapshot, hard_spreads, tolerates_cordon};

/// The user behind the clients and kubeconfigs that tests and people get.
pub const ADMINISTRATOR: &str = "sandbox:administrator";
/// The user that EKS and the control plane act as.
pub const EKS_USER: &str = "eks:node-manager";
/// The operator's user in the management cluster.
pub const OPERATOR_USER: &str = "drover";
/// Set by the authenticator on a user who signed in with credentials that were handed to the operator.
pub const OPERATOR_EXTRA: &str = "sandbox.drover.dev/operator";

/// The string, or an empty one for anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The elements of an array, or none for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

pub fn string_map(value: &Value) -> BTreeMap<String, String> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), text(value).to_owned())).collect()
}

/// An object's resource version. With one etcd under all API servers, these order all writes of a sandbox.
pub fn revision_of(object: &Value) -> Option<u64> {
    text(&object["metadata"]["resourceVersion"]).parse().ok()
}
