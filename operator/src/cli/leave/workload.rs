//! Taking Drover out of a workload cluster, with the credentials of its administrator.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use drover_core::access::overview::Overview;
use drover_core::access::{Arn, AwsAuth, salvage};
use drover_crds::keys;
use drover_tools::leave::{Resource, Unmapping, unmap};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::core::PartialObjectMeta;
use kube::{Api, ResourceExt};
use serde::de::DeserializeOwned;

use super::POLL;
use super::journal::Journal;
use crate::cli::bootstrap::{self, ATTEMPTS, rbac};
use crate::cli::connect::{connect, explain_aws};
use crate::cli::overview::{self, Scope};
use drover_controller::aws::Target;
use drover_controller::connection::ClusterClient;
use drover_controller::kubernetes::status_code;
use drover_controller::lease_guard::LeaseGuard;
use drover_controller::workload::config_maps::{AWS_AUTH, LEDGER, Stored};
use drover_controller::workload::{LEASE, NAMESPACE};

pub struct Workload {
    api: ClusterClient,
}

impl Workload {
    /// Fails unless the caller administers the cluster, and so still will when Drover has gone.
    ///
    /// It never assumes the WorkloadCluster's role, which is the one that is about to lose its rights.
    pub async fn reach(name: &str, region: &str, recorded_arn: Option<&str>, is_dry_run: bool) -> Result<Self> {
        let guard = if is_dry_run { LeaseGuard::default() } else { LeaseGuard::open_for(Duration::from_hours(25)) };
        let api = connect(name, &Target { region: region.into(), assume_role: None }, guard).await?;
        if let Some(arn) = recorded_arn.filter(|arn| *arn != api.cluster.arn) {
            let account = api.account.id();
            bail!(
                "the cluster is {arn}, but your credentials are for account {account}; choose others with AWS_PROFILE"
            );
        }
        let workload = Self { api };
        workload.check_administrator().await?;
        workload.plan_unmapping(&mut overview::read(&workload.api, Scope::Entries).await?).await?;
        Ok(workload)
    }

    /// Those that name the cluster once its WorkloadCluster has gone.
    pub fn flags(&self) -> String {
        format!("--eks-name {} --region {}", self.api.cluster.name, self.api.cluster.region())
    }

    pub fn is_target_of(&self, resource: &Resource) -> bool {
        let cluster = &self.api.cluster;
        let has_its_name = resource.eks_name() == cluster.name && resource.region() == cluster.region();
        resource.recorded_arn().map_or(has_its_name, |arn| arn == cluster.arn)
    }

    /// The namespace and name of each NodeGroup that is draining a node.
    pub async fn draining_groups(&self) -> Result<BTreeSet<(String, String)>> {
        let group = |node: &PartialObjectMeta<Node>| {
            Some((node.labels().get(keys::NAMESPACE)?.clone(), node.labels().get(keys::NODE_GROUP)?.clone()))
        };
        let nodes = self.nodes().await?;
        Ok(nodes
            .iter()
            .filter(|node| node.annotations().contains_key(keys::DRAINING_SINCE))
            .filter_map(group)
            .collect())
    }

    /// Watches a Lease that is held until it is released, lapses or is renewed, by this machine's clock alone.
    pub async fn is_lease_renewed(&self, deadline: Instant) -> Result<bool> {
        let api = Api::<Lease>::namespaced(self.api.client.clone(), NAMESPACE);
        let mut first = None;
        loop {
            let spec = self
                .explained(drover_controller::kubernetes::get_opt(&api, LEASE).await)?
                .and_then(|lease| lease.spec)
                .unwrap_or_default();
            if spec.holder_identity.as_ref().is_none_or(String::is_empty) {
                return Ok(false);
            }
            let (watched, since) = first.get_or_insert_with(|| {
                eprintln!("waiting to see whether an operator still renews Lease {NAMESPACE}/{LEASE}");
                (spec.clone(), Instant::now())
            });
            if *watched != spec {
                return Ok(true);
            }
            if since.elapsed().as_secs() > spec.lease_duration_seconds.unwrap_or_default().unsigned_abs().into() {
                return Ok(false);
            }
            ensure!(Instant::now() < deadline, "timed out waiting for Lease {NAMESPACE}/{LEASE} to lapse");
            tokio::time::sleep(POLL).await;
        }
    }

    /// The ledger goes after the entries, since it tells which of them a mapping made.
    pub async fn remove_drover(&self, journal: &mut Journal) -> Result<()> {
        self.unmap(journal).await?;
        let client = &self.api.client;
        for object in rbac::objects().iter().rev() {
            self.delete(&rbac::api_of(client, object), rbac::kind_of(object), rbac::NAME, journal).await?;
        }
        self.delete(&Api::<Lease>::namespaced(client.clone(), NAMESPACE), "Lease", LEASE, journal).await?;
        let config_maps = Api::<ConfigMap>::namespaced(client.clone(), NAMESPACE);
        self.delete(&config_maps, "ConfigMap", LEDGER, journal).await?;
        if self.api.config_map(salvage::CONFIG_MAP).await?.data.is_empty() {
            self.delete(&config_maps, "ConfigMap", salvage::CONFIG_MAP, journal).await?;
        } else {
            let why = "it holds text of aws-auth that did not parse; add back who belongs, then delete it";
            journal.kept(format!("ConfigMap {}", salvage::CONFIG_MAP), why)?;
        }
        self.note_cordoned_nodes(journal).await
    }

    async fn check_administrator(&self) -> Result<()> {
        let any = || Some("*".to_owned());
        let mut review = SelfSubjectAccessReview::default();
        review.spec.resource_attributes =
            Some(ResourceAttributes { group: any(), resource: any(), verb: any(), ..ResourceAttributes::default() });
        let answer = self.explained(Api::all(self.api.client.clone()).create(&PostParams::default(), &review).await)?;
        ensure!(
            answer.status.is_some_and(|status| status.allowed),
            "{} does not administer cluster {}, and someone must once Drover has left; use the AWS credentials of the \
             cluster's creator or of another administrator",
            self.api.account.caller().arn,
            self.api.cluster.name
        );
        Ok(())
    }

    /// From aws-auth as it is now.
    async fn plan_unmapping(&self, overview: &mut Overview) -> Result<(Stored, Unmapping)> {
        let stored = self.api.config_map(AWS_AUTH).await?;
        overview.aws_auth = AwsAuth::read(&stored.data);
        if overview.reads_aws_auth {
            bootstrap::check_readable(&overview.aws_auth.roles)?;
            bootstrap::check_readable(&overview.aws_auth.users)?;
        }
        let administrator = Arn::of_caller(&self.api.account.caller().arn).map(|arn| arn.key());
        let unmapping = unmap(overview, &bootstrap::identity(), administrator.as_ref());
        let unmapping = unmapping.map_err(|report| anyhow!(report.message))?;
        bootstrap::check_not_paused(&stored, &unmapping.edits)?;
        Ok((stored, unmapping))
    }

    async fn unmap(&self, journal: &mut Journal) -> Result<()> {
        let Unmapping { unmapped, entry_deletions, kept, .. } = self.edit_aws_auth(journal.is_dry_run).await?;
        for principal in unmapped {
            journal.changed(principal, "removed from aws-auth")?;
        }
        for (principal, deletion) in entry_deletions {
            if !journal.is_dry_run {
                self.api.account.write_entry(&self.api.cluster.name, &[deletion]).await.map_err(explain_aws)?;
            }
            journal.changed(format!("access entry {principal}"), "deleted")?;
        }
        kept.into_iter().try_for_each(|(principal, why)| journal.kept(principal, why))
    }

    async fn edit_aws_auth(&self, is_dry_run: bool) -> Result<Unmapping> {
        let mut overview = overview::read(&self.api, Scope::Entries).await?;
        for _ in 0..ATTEMPTS {
            let (mut stored, unmapping) = self.plan_unmapping(&mut overview).await?;
            if is_dry_run || unmapping.edits.is_empty() {
                return Ok(unmapping);
            }
            match stored.apply(&unmapping.edits).await {
                Err(error) if status_code(&error) == Some(409) => {}
                written => return self.explained(written).map(|()| unmapping),
            }
        }
        bail!("someone else changed aws-auth during each of {ATTEMPTS} attempts")
    }

    async fn delete<K>(&self, api: &Api<K>, kind: &str, name: &str, journal: &mut Journal) -> Result<()>
    where
        K: Clone + Debug + DeserializeOwned,
    {
        let params = DeleteParams { dry_run: journal.is_dry_run, ..DeleteParams::default() };
        match api.delete(name, &params).await {
            Err(error) if status_code(&error) == Some(404) => Ok(()),
            Err(error) => Err(self.api.error(&error).into()),
            Ok(_) => journal.changed(format!("{kind} {name}"), "deleted"),
        }
    }

    /// The operator lets go of an orphan even if it is refused the patch of a Node.
    async fn note_cordoned_nodes(&self, journal: &mut Journal) -> Result<()> {
        for node in self.nodes().await? {
            let (name, has) = (node.name_any(), |key| node.annotations().contains_key(key));
            let cause = if has(keys::REJECTED) {
                "pods failed on its revision"
            } else if has(keys::DRAINING_SINCE) && !journal.is_dry_run {
                "it was being drained or terminated"
            } else {
                continue;
            };
            let why = format!("it is cordoned, because {cause}; to use it, run `kubectl uncordon {name}`");
            journal.kept(format!("Node {name}"), &why)?;
        }
        Ok(())
    }

    async fn nodes(&self) -> Result<Vec<PartialObjectMeta<Node>>> {
        let params = ListParams::default().labels(keys::NODE_GROUP);
        self.explained(drover_controller::kubernetes::list_as(&Api::<Node>::all(self.api.client.clone()), params).await)
    }

    fn explained<T>(&self, outcome: kube::Result<T>) -> Result<T> {
        outcome.map_err(|error| self.api.error(&error).into())
    }
}
