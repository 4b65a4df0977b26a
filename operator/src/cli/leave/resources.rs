//! A cluster's resources in the management cluster. Their finalizers are left to the operator.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use drover_core::text::some_of;
use drover_crds::{IdentityMapping, NodeGroup, WorkloadCluster, keys};
use drover_tools::leave::{Resource, Step};
use kube::api::{DeleteParams, ListParams, Patch, Preconditions};
use kube::core::Request;
use kube::{Api, Client, Resource as _};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::POLL;
use super::journal::Journal;
use crate::cli::management::{self, Management};
use drover_controller::kubernetes::{Decode, Rules, list_as, status_code};

/// What leaving reads of a resource is small, whatever the rest is.
#[derive(Clone, Deserialize)]
struct Listed(Resource);

impl Decode for Listed {
    const RULES: Rules = Rules::WHOLE;
}

pub struct Resources<'a> {
    management: &'a Management,
    client: Client,
    /// The WorkloadCluster's name.
    cluster: &'a str,
}

impl<'a> Resources<'a> {
    pub fn new(management: &'a Management, cluster: &'a str) -> Self {
        Self { management, client: management.groups().into_client(), cluster }
    }

    pub async fn clusters(&self) -> Result<Vec<Resource>> {
        self.list::<WorkloadCluster>().await
    }

    pub async fn cluster(&self) -> Result<Option<Resource>> {
        Ok(self.clusters().await?.into_iter().find(|it| it.metadata.name == self.cluster))
    }

    /// Those that are being deleted come first, since each moment may cost them a node.
    pub async fn dependents(&self) -> Result<Vec<Resource>> {
        let mut all = self.list::<NodeGroup>().await?;
        all.extend(self.list::<IdentityMapping>().await?);
        all.retain(|resource| resource.names(self.cluster));
        all.sort_by_key(|resource| !resource.is_deleted());
        Ok(all)
    }

    /// Returns once none is left.
    pub async fn orphan_all(&self, cluster: Option<&Resource>, deadline: Instant, journal: &mut Journal) -> Result<()> {
        let (mut uids, mut unreported, mut wait) = (BTreeMap::new(), BTreeMap::new(), Wait::until(deadline));
        loop {
            let mut remaining = self.dependents().await?;
            remaining.retain(|resource| !resource.is_stranger_to(cluster));
            if journal.is_dry_run {
                return remaining.iter().try_for_each(|resource| journal.changed(resource, outcome_of(resource)));
            }
            for resource in &remaining {
                match uids.insert(resource.to_string(), resource.metadata.uid.clone()) {
                    Some(uid) => ensure!(uid == resource.metadata.uid, made_again(resource)),
                    None => _ = unreported.insert(resource.to_string(), outcome_of(resource)),
                }
                self.advance(resource.clone()).await?;
            }
            let titles: BTreeSet<_> = remaining.iter().map(ToString::to_string).collect();
            for (title, outcome) in unreported.extract_if(.., |title, _| !titles.contains(title)) {
                journal.changed(title, outcome)?;
            }
            if remaining.is_empty() {
                return Ok(());
            }
            wait.for_operator(&remaining).await?;
        }
    }

    pub async fn delete_cluster(&self, cluster: &Resource, deadline: Instant, journal: &mut Journal) -> Result<()> {
        let mut wait = Wait::until(deadline);
        while !journal.is_dry_run
            && let Some(current) = self.cluster().await?
        {
            ensure!(current.metadata.uid == cluster.metadata.uid, made_again(cluster));
            if !current.is_deleted() {
                self.delete(&current).await?;
            }
            wait.for_operator(&[current]).await?;
        }
        journal.changed(cluster, "deleted")
    }

    /// Takes it as far as it goes without waiting. If someone else writes in between, the next round tries again.
    async fn advance(&self, mut resource: Resource) -> Result<()> {
        if resource.next_step() == Step::Orphan {
            let metadata = json!({"uid": resource.metadata.uid, "annotations": {keys::ORPHAN: "true"}});
            let patch = json!({"metadata": metadata, "spec": {"deletionPolicy": "Orphan"}});
            let Some(orphan) = self.patch(&resource, patch).await? else { return Ok(()) };
            resource = orphan;
        }
        match resource.next_step() {
            Step::Delete => self.delete(&resource).await,
            Step::Unsuspend => {
                let metadata = json!({"resourceVersion": resource.metadata.resource_version});
                self.patch(&resource, json!({"metadata": metadata, "spec": {"suspend": null}})).await.map(drop)
            }
            Step::Orphan | Step::Wait => Ok(()),
        }
    }

    async fn list<K: kube::Resource<DynamicType = ()> + Clone>(&self) -> Result<Vec<Resource>> {
        match list_as(&Api::<K>::all(self.client.clone()), ListParams::default()).await {
            // Without the CRDs there are no resources, and the rest of leaving may be yet to do.
            Err(error) if status_code(&error) == Some(404) => Ok(Vec::new()),
            Err(error) => Err(self.management.explain(&error)),
            Ok(listed) => Ok(listed.into_iter().map(|Listed(resource)| resource).collect()),
        }
    }

    async fn patch(&self, resource: &Resource, patch: Value) -> Result<Option<Resource>> {
        let (name, params) = (&resource.metadata.name, management::patch_params());
        self.send(collection_of(resource).patch(name, &params, &Patch::Merge(patch))?).await
    }

    /// Only as it was seen.
    async fn delete(&self, resource: &Resource) -> Result<()> {
        let seen = &resource.metadata;
        let only = Preconditions { uid: Some(seen.uid.clone()), resource_version: Some(seen.resource_version.clone()) };
        let request = collection_of(resource).delete(&seen.name, &DeleteParams::default().preconditions(only))?;
        self.send::<IgnoredAny>(request).await.map(drop)
    }

    /// `None` if it has gone, or has changed since it was read.
    async fn send<T: DeserializeOwned>(&self, request: http::Request<Vec<u8>>) -> Result<Option<T>> {
        match self.client.request(request).await {
            Ok(answer) => Ok(Some(answer)),
            Err(error) if matches!(status_code(&error), Some(404 | 409)) => Ok(None),
            Err(error) => Err(self.management.explain(&error)),
        }
    }
}

fn collection_of(resource: &Resource) -> Request {
    let namespace = resource.metadata.namespace.as_deref();
    Request::new(match resource.kind.as_str() {
        "NodeGroup" => NodeGroup::url_path(&(), namespace),
        "IdentityMapping" => IdentityMapping::url_path(&(), namespace),
        _ => WorkloadCluster::url_path(&(), None),
    })
}

fn outcome_of(resource: &Resource) -> &'static str {
    if resource.is_being_destroyed() {
        "orphaned in the middle of its deletion, so what is left of its nodes or its access stays"
    } else {
        "orphaned"
    }
}

fn made_again(resource: &Resource) -> String {
    format!(
        "{resource} was deleted and something has made it again, so Drover keeps its access; suspend the sync of the \
         GitOps tool and run this again, and only then remove the manifests from Git, since a prune would destroy what \
         they describe"
    )
}

struct Wait {
    deadline: Instant,
    /// What the last round waited for, and whether that has been said.
    last: Option<(String, bool)>,
}

impl Wait {
    fn until(deadline: Instant) -> Self {
        Self { deadline, last: None }
    }

    /// Says what it waits for once that has lasted a round.
    async fn for_operator(&mut self, remaining: &[Resource]) -> Result<()> {
        if Instant::now() >= self.deadline {
            bail!(
                "timed out waiting for the operator to release {}; check that it is running, and run this again; \
                 nothing is destroyed meanwhile, and removing a finalizer by hand could leave nodes cordoned",
                some_of(remaining.iter().map(Resource::waits_for))
            );
        }
        let awaited = some_of(remaining);
        match &mut self.last {
            Some((last, is_said)) if *last == awaited => {
                if !std::mem::replace(is_said, true) {
                    eprintln!("waiting for the operator to release {awaited}");
                }
            }
            last => *last = Some((awaited, false)),
        }
        tokio::time::sleep(POLL).await;
        Ok(())
    }
}
