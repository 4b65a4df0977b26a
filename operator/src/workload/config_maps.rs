//! aws-auth, the ledger and the salvage. Every write is conditional on what was read.

use drover_core::access::{Data, salvage};
use drover_crds::keys;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;

use crate::kubernetes::{FIELD_MANAGER, patch_params, post_params};

pub const AWS_AUTH: &str = "aws-auth";
pub const LEDGER: &str = "drover-ledger";
pub const ALL: [&str; 3] = [AWS_AUTH, LEDGER, salvage::CONFIG_MAP];

/// A ConfigMap as it was read, straight from the API server.
pub struct Stored {
    api: Api<ConfigMap>,
    name: &'static str,
    /// `None` if it does not exist.
    metadata: Option<ObjectMeta>,
    pub data: Data,
    /// The resource version that each write since has made.
    pub written: Vec<String>,
}

impl Stored {
    pub async fn read(client: &Client, name: &'static str) -> kube::Result<Self> {
        let api = Api::<ConfigMap>::namespaced(client.clone(), super::NAMESPACE);
        let (metadata, data) = api.get_opt(name).await?.map(|found| (found.metadata, found.data)).unzip();
        Ok(Self { api, name, metadata, data: data.flatten().unwrap_or_default(), written: Vec::new() })
    }

    pub fn has_annotation(&self, key: &str) -> bool {
        self.metadata.iter().flat_map(|metadata| &metadata.annotations).any(|all| all.contains_key(key))
    }

    /// For a ConfigMap of Drover's own. Does nothing if the data is already this.
    pub async fn replace(&mut self, data: Data) -> kube::Result<()> {
        if data == self.data {
            return Ok(());
        }
        let written = match self.metadata.clone() {
            Some(metadata) => self.api.replace(self.name, &post_params(), &config_map(metadata, data)).await?,
            None => self.create(data).await?,
        };
        self.update(written);
        Ok(())
    }

    /// For a ConfigMap that others write too: server-side apply of the edited keys.
    ///
    /// A key is one string to the API server, so force alone would lose others' entries. The resource version prevents
    /// that, and the UID prevents bringing a deleted map back.
    pub async fn apply(&mut self, edits: &Data) -> kube::Result<()> {
        if self.metadata.is_none() {
            // Empty, or the apply would conflict with this very write.
            let created = self.create(Data::new()).await?;
            self.update(created);
        }
        // An apply that left out a key which Drover alone owns would delete it.
        let mut data: Data = self.data.clone().into_iter().filter(|(key, _)| self.is_applied_by_drover(key)).collect();
        data.extend(edits.clone());
        let ObjectMeta { name, uid, resource_version, .. } = self.metadata.clone().unwrap_or_default();
        let patch = Patch::Apply(config_map(ObjectMeta { name, uid, resource_version, ..ObjectMeta::default() }, data));
        let written = self.api.patch(self.name, &PatchParams::apply(FIELD_MANAGER).force(), &patch).await?;
        self.update(written);
        Ok(())
    }

    /// Moves the resource version on, so that any write still in flight fails its precondition. A patch that changes
    /// nothing keeps the version, so this one sets an annotation.
    pub async fn fence(&mut self) -> kube::Result<()> {
        let Some(version) = self.metadata.as_ref().and_then(|it| it.resource_version.clone()) else { return Ok(()) };
        let patch = json!({"metadata": {"resourceVersion": version, "annotations": {keys::FENCED: version}}});
        let written = self.api.patch(self.name, &patch_params(), &Patch::Merge(patch)).await?;
        self.update(written);
        Ok(())
    }

    fn is_applied_by_drover(&self, key: &str) -> bool {
        let managers = self.metadata.iter().flat_map(|metadata| metadata.managed_fields.iter().flatten());
        let mut ours =
            managers.filter(|entry| entry.manager.as_deref() == Some(FIELD_MANAGER)).flat_map(|entry| &entry.fields_v1);
        ours.any(|fields| fields.0["f:data"].get(format!("f:{key}")).is_some())
    }

    async fn create(&self, data: Data) -> kube::Result<ConfigMap> {
        let metadata = ObjectMeta { name: Some(self.name.into()), ..ObjectMeta::default() };
        self.api.create(&post_params(), &config_map(metadata, data)).await
    }

    fn update(&mut self, found: ConfigMap) {
        self.written.extend(found.metadata.resource_version.clone());
        (self.metadata, self.data) = (Some(found.metadata), found.data.unwrap_or_default());
    }
}

fn config_map(metadata: ObjectMeta, data: Data) -> ConfigMap {
    ConfigMap { metadata, data: Some(data).filter(|data| !data.is_empty()), ..ConfigMap::default() }
}
