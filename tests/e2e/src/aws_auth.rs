use std::collections::BTreeMap;

use drover_sandbox::{AwsAuthRevision, ClusterHandle, Writer};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{DeleteParams, PostParams};
use serde_json::{Value, json};

use crate::until;

pub fn entry(role: &str, username: &str, groups: &[&str]) -> Value {
    json!({"rolearn": role, "username": username, "groups": groups})
}

pub fn node_entry(role: &str) -> Value {
    entry(role, "system:node:{{EC2PrivateDNSName}}", &["system:bootstrappers", "system:nodes"])
}

/// aws-auth, as another tool reads and writes it.
#[derive(Clone)]
pub struct AwsAuth(pub ClusterHandle);

impl AwsAuth {
    pub fn api(&self) -> Api<ConfigMap> {
        Api::namespaced(self.0.client(), "kube-system")
    }

    pub async fn data(&self) -> BTreeMap<String, String> {
        self.api().get_opt("aws-auth").await.unwrap().and_then(|found| found.data).unwrap_or_default()
    }

    /// The ledger's lines, one for each grant.
    pub async fn grants(&self) -> String {
        self.api().get("drover-ledger").await.unwrap().data.unwrap().remove("grants").unwrap()
    }

    pub async fn roles(&self) -> Vec<Value> {
        parse(self.data().await.get("mapRoles"))
    }

    /// How many entries have exactly this ARN.
    pub async fn copies(&self, role: &str) -> usize {
        self.roles().await.iter().filter(|entry| entry["rolearn"] == role).count()
    }

    /// Reads, changes and writes under the resource version, again on a conflict.
    pub async fn edit(&self, change: impl Fn(&mut ConfigMap)) {
        let (api, params) = (self.api(), PostParams::default());
        loop {
            let mut map = api.get_opt("aws-auth").await.unwrap().unwrap_or_default();
            let exists = map.metadata.name.replace("aws-auth".into()).is_some();
            change(&mut map);
            let written =
                if exists { api.replace("aws-auth", &params, &map).await } else { api.create(&params, &map).await };
            match written {
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                written => return drop(written.unwrap()),
            }
        }
    }

    pub async fn set(&self, key: &str, text: &str) {
        self.edit(|map| _ = map.data.get_or_insert_default().insert(key.into(), text.into())).await;
    }

    /// Rewrites mapRoles whole, as eksctl and Terraform do.
    pub async fn edit_roles(&self, change: impl Fn(&mut Vec<Value>)) {
        self.edit(|map| {
            let data = map.data.get_or_insert_default();
            let mut roles = parse(data.get("mapRoles"));
            change(&mut roles);
            data.insert("mapRoles".into(), serde_saphyr::to_string(&roles).unwrap());
        })
        .await;
    }

    pub async fn append(&self, entry: &Value) {
        self.edit_roles(|roles| roles.push(entry.clone())).await;
    }

    /// Removes every entry of the role.
    pub async fn strip(&self, role: &str) {
        self.edit_roles(|roles| roles.retain(|entry| entry["rolearn"] != role)).await;
    }

    pub async fn delete(&self) {
        self.api().delete("aws-auth", &DeleteParams::default()).await.unwrap();
    }

    /// The username and groups that the authenticator gives this principal now.
    pub async fn identity(&self, arn: &str) -> Option<(String, Vec<String>)> {
        self.0.identity_of(arn).await.unwrap().map(|identity| (identity.username, identity.groups))
    }

    pub async fn username(&self, arn: &str) -> Option<String> {
        Some(self.identity(arn).await?.0)
    }

    pub async fn authorises_nodes(&self, role: &str) -> bool {
        self.history().await.last().is_some_and(|revision| revision.authorises_nodes(role))
    }

    pub async fn until_authorised(&self, role: &str) {
        until(&format!("{role} is mapped for nodes"), async || self.authorises_nodes(role).await).await;
    }

    pub async fn history(&self) -> Vec<AwsAuthRevision> {
        self.0.aws_auth_history().await.unwrap()
    }

    pub async fn writes_by_operator(&self) -> usize {
        self.history().await.iter().filter(|revision| revision.writer == Writer::Operator).count()
    }

    /// Whether each revision authorised the role's nodes, with repeats folded: `[false, true]` is mapped once for good.
    pub async fn story_of(&self, role: &str) -> Vec<bool> {
        let history = self.history().await;
        let mut story: Vec<_> =
            [false].into_iter().chain(history.iter().map(|revision| revision.authorises_nodes(role))).collect();
        story.dedup();
        story
    }
}

fn parse(section: Option<&String>) -> Vec<Value> {
    section.filter(|text| !text.trim().is_empty()).map(|text| serde_saphyr::from_str(text).unwrap()).unwrap_or_default()
}
