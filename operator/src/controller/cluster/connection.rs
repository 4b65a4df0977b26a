//! From a WorkloadCluster's spec to a working session, and back again when something changes.

use std::sync::Arc;
use std::time::Instant;

use drover_core::access::Plan;
use drover_core::cluster::{self, Cluster};
use drover_core::report::Report;
use drover_crds::{Reason, WorkloadCluster};
use kube::ResourceExt;

use super::{Session, Site};
use crate::aws::{Described, Target};
use crate::controller::access::Access;
use crate::controller::context::Context;
use crate::controller::fault::Fault;
use crate::controller::resource::nudge;

pub enum Reached {
    Up(Arc<Session>, Box<Plan>),
    Gone(Arc<Site>, Report),
    /// Reached, and not ours to work on.
    Refused(Report),
    /// The session is starting, and wakes the reconciler when it has.
    NotYet,
}

#[derive(Default)]
pub struct Connection {
    /// The resource's UID and the credentials that everything below belongs to.
    identity: Option<(Option<String>, Target)>,
    site: Option<Arc<Site>>,
    session: Option<Arc<Session>>,
    access: Access,
    /// The last request to reconcile that the access pass was told of.
    nudge: Option<String>,
    failing_since: Option<Instant>,
    has_been_up: bool,
}

impl Connection {
    pub fn cluster(&self) -> Option<&Cluster> {
        self.session.as_ref().map(|session| &*session.cluster)
    }

    pub async fn reach(
        &mut self,
        context: &Arc<Context>,
        resource: &WorkloadCluster,
        is_nudged: bool,
    ) -> Result<Reached, Fault> {
        let site = self.site(context, resource).await?;
        if is_nudged && self.nudge.as_ref() != nudge(resource) {
            self.nudge = nudge(resource).cloned();
            self.access.doubt_everything();
        }
        // While all is well EKS is not asked here, so that its throttling cannot delay a repair of aws-auth.
        let trusted = self.session.clone().filter(|session| !is_nudged && !session.is_outdated());
        if let Some(session) = trusted.filter(|_| self.failing_since.is_none()) {
            return self.work(context, resource, session).await;
        }
        let reached = match site.account().cluster(&site.name).await {
            Ok(Described::Active(cluster)) => {
                let session = self.session(context, resource, &site, *cluster)?;
                return self.work(context, resource, session).await;
            }
            Err(error) => match self.session.clone().filter(|_| error.is_transient()) {
                Some(session) => return self.work(context, resource, session).await,
                None => Err(error.into()),
            },
            Ok(Described::Inactive { status }) => Err(Report::waiting(
                Reason::ClusterNotActive,
                format!("waiting for the EKS cluster, which is {status}"),
            )
            .into()),
            Ok(Described::NotFound) => {
                let report = cluster::not_found(resource, &site.account().id);
                if report.reason == Reason::ClusterGone { Ok(Reached::Gone(site, report)) } else { Err(report.into()) }
            }
        };
        (self.session, self.has_been_up) = (None, false);
        reached
    }

    /// A blip on a working cluster is retried in silence, so that its resources do not all flap.
    pub fn tolerates(&self, fault: &Fault, context: &Context) -> bool {
        let is_brief = self.failing_since.is_some_and(|since| since.elapsed() < context.settings.grace);
        self.has_been_up && fault.is_transient() && is_brief
    }

    pub async fn close(self) {
        if let Some(session) = self.session {
            session.close().await;
        }
    }

    async fn site(&mut self, context: &Context, resource: &WorkloadCluster) -> Result<Arc<Site>, Fault> {
        let target = Target { region: resource.spec.region.clone(), assume_role: resource.spec.assume_role.clone() };
        let identity = Some((resource.uid(), target.clone()));
        if self.identity != identity {
            *self = Self { identity, ..Self::default() };
        }
        let site = match self.site.clone() {
            Some(site) => site,
            None => Arc::new(Site::new(context.poller(&target).await?, resource.eks_name())),
        };
        cluster::check_account(resource, &site.account().id)?;
        Ok(self.site.insert(site).clone())
    }

    fn session(
        &mut self,
        context: &Context,
        resource: &WorkloadCluster,
        site: &Arc<Site>,
        cluster: Cluster,
    ) -> Result<Arc<Session>, Fault> {
        if let Some(session) =
            self.session.as_ref().filter(|session| *session.cluster == cluster && !session.is_outdated())
        {
            return Ok(session.clone());
        }
        self.session = None;
        let all = context.stores.clusters.store.state();
        cluster::check_sole(resource, &cluster.arn, all.iter().map(AsRef::as_ref))?;
        let speaker =
            context.clusters.speakers.lock().entry(cluster.arn.clone()).or_insert_with(|| resource.name_any()).clone();
        if speaker != resource.name_any() {
            return Err(cluster::duplicate_of(&speaker, &cluster.arn).into());
        }
        Ok(self.session.insert(Session::start(context, resource.name_any(), site.clone(), cluster)?).clone())
    }

    async fn work(
        &mut self,
        context: &Arc<Context>,
        resource: &WorkloadCluster,
        session: Arc<Session>,
    ) -> Result<Reached, Fault> {
        let reached = async {
            if let Some(not_held) = session.check_lease()? {
                return Ok(not_held);
            }
            let plan = self.access.pass(context, resource, &session).await?;
            Ok(if session.has_loaded_nodes()? { Reached::Up(session, Box::new(plan)) } else { Reached::NotYet })
        };
        let reached = reached.await;
        match &reached {
            Ok(reached) => {
                self.failing_since = None;
                self.has_been_up |= matches!(reached, Reached::Up(..));
            }
            Err(Fault::Failed(_)) => _ = self.failing_since.get_or_insert_with(Instant::now),
            Err(Fault::Stale) => {}
        }
        reached
    }
}
