//! aws-auth, the ledger and the salvage. Every write is conditional on what was read.

use drover_core::access::{Data, salvage};
use drover_crds::keys;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;

use super::names::NAMESPACE;
use crate::kubernetes::{self, FIELD_MANAGER, patch_params, post_params, status_code};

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
        let api = Api::<ConfigMap>::namespaced(client.clone(), NAMESPACE);
        let (metadata, data) = kubernetes::get_opt(&api, name).await?.map(|found| (found.metadata, found.data)).unzip();
        Ok(Self { api, name, metadata, data: data.flatten().unwrap_or_default(), written: Vec::new() })
    }

    /// `None` if it does not exist.
    pub fn uid(&self) -> Option<&str> {
        self.metadata.as_ref()?.uid.as_deref()
    }

    pub fn has_annotation(&self, key: &str) -> bool {
        self.metadata.as_ref().is_some_and(|metadata| has_annotation(metadata, key))
    }

    /// For a ConfigMap of Drover's own. Does nothing if the data is already this.
    pub async fn replace(&mut self, data: Data) -> kube::Result<()> {
        if data == self.data {
            return Ok(());
        }
        let written = match self.metadata.clone() {
            Some(metadata) => kubernetes::replace(&self.api, self.name, &config_map(metadata, data)).await?,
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
        let Some(ObjectMeta { name, uid, resource_version, .. }) = self.metadata.clone() else {
            // Whole, so that no crash leaves an empty one, which would look like someone's edit.
            let created = self.create(edits.clone()).await?;
            self.update(created);
            return Ok(());
        };
        // An apply that left out a key which Drover alone owns would delete it.
        let mut data: Data = self.data.clone().into_iter().filter(|(key, _)| self.is_applied_by_drover(key)).collect();
        data.extend(edits.clone());
        // A write that is conditional on the token must not land after this one.
        let annotations = self.has_annotation(keys::FENCED).then(|| [(keys::FENCED.into(), self.new_token())].into());
        let metadata = ObjectMeta { name, uid, resource_version, annotations, ..ObjectMeta::default() };
        let (params, patch) = (PatchParams::apply(FIELD_MANAGER).force(), Patch::Apply(config_map(metadata, data)));
        let written = match kubernetes::patch(&self.api, self.name, &params, &patch).await {
            Err(conflict) if status_code(&conflict) == Some(409) => {
                self.edit_despite_metadata(edits).await?.ok_or(conflict)?
            }
            outcome => outcome?,
        };
        self.update(written);
        Ok(())
    }

    /// Makes any write that is still in flight fail its precondition. A patch that changes nothing keeps the version,
    /// so this one puts a fencing token in an annotation.
    pub async fn bump_resource_version(&mut self) -> kube::Result<()> {
        let Some(version) = self.metadata.as_ref().and_then(|it| it.resource_version.clone()) else { return Ok(()) };
        let token = self.new_token();
        let patch = json!({"metadata": {"resourceVersion": version, "annotations": {keys::FENCED: token}}});
        let written = match kubernetes::patch(&self.api, self.name, &patch_params(), &Patch::Merge(patch)).await {
            Err(conflict) if status_code(&conflict) == Some(409) => {
                self.bump_despite_metadata(&token).await?.ok_or(conflict)?
            }
            outcome => outcome?,
        };
        self.update(written);
        Ok(())
    }

    /// Whoever writes labels or annotations in a loop would win every race for the resource version. So this edit is
    /// conditional on the data, and on a token of its own. `None` if either has changed.
    async fn edit_despite_metadata(&mut self, edits: &Data) -> kube::Result<Option<ConfigMap>> {
        let token = self.new_token();
        let Some(bumped) = self.bump_despite_metadata(&token).await? else { return Ok(None) };
        self.written.extend(bumped.metadata.resource_version);
        let mut data = self.data.clone();
        data.extend(edits.clone());
        let token_path = format!("/metadata/annotations/{}", keys::FENCED.replace('/', "~1"));
        let operations = json!([
            {"op": "test", "path": token_path, "value": token},
            {"op": "test", "path": "/data", "value": bumped.data},
            {"op": "add", "path": "/data", "value": data},
            {"op": "add", "path": token_path, "value": self.new_token()},
        ]);
        let patch = Patch::<()>::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
        match kubernetes::patch(&self.api, self.name, &patch_params(), &patch).await {
            Err(failed_test) if status_code(&failed_test) == Some(422) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Bumps whatever version there is. `None` if that differs from the one read in anything that Drover goes by.
    async fn bump_despite_metadata(&self, token: &str) -> kube::Result<Option<ConfigMap>> {
        if !kubernetes::get_opt(&self.api, self.name).await?.is_some_and(|now| self.means_the_same(&now)) {
            return Ok(None);
        }
        let patch = Patch::Merge(json!({"metadata": {"annotations": {keys::FENCED: token}}}));
        let bumped = kubernetes::patch(&self.api, self.name, &patch_params(), &patch).await?;
        Ok(self.means_the_same(&bumped).then_some(bumped))
    }

    fn means_the_same(&self, other: &ConfigMap) -> bool {
        other.metadata.uid.as_deref() == self.uid()
            && other.data.iter().flatten().eq(&self.data)
            && has_annotation(&other.metadata, keys::PAUSED) == self.has_annotation(keys::PAUSED)
    }

    /// The version that it ends, and enough besides that no value is ever used twice.
    fn new_token(&self) -> String {
        let version = self.metadata.as_ref().and_then(|it| it.resource_version.as_deref()).unwrap_or_default();
        format!("{version}-{:08x}", fastrand::u32(..))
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

fn has_annotation(metadata: &ObjectMeta, key: &str) -> bool {
    metadata.annotations.as_ref().is_some_and(|all| all.contains_key(key))
}

fn config_map(metadata: ObjectMeta, data: Data) -> ConfigMap {
    ConfigMap { metadata, data: Some(data).filter(|data| !data.is_empty()), ..ConfigMap::default() }
}
