//! Where the API servers reach the sandbox's webhooks.

use std::net::SocketAddr;

use serde_json::{Value, json};

use super::kubeconfig;

#[derive(Clone)]
pub struct Hooks {
    pub address: SocketAddr,
    /// In PEM.
    pub authority: String,
}

impl Hooks {
    /// The kubeconfigs of the authenticator and the authoriser.
    pub fn configs(&self, cluster: &str) -> [Value; 2] {
        let url = |hook| format!("https://{}/{cluster}/{hook}", self.address);
        ["authenticate", "authorize"].map(|hook| kubeconfig(cluster, &url(hook), &self.authority, &json!({})))
    }
}
