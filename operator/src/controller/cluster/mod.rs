//! WorkloadClusters: connect, run the access pass, and tell the cluster's resources how it went.

mod connection;
mod session;
mod signals;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use drover_core::access::Plan;
use drover_core::report::Report;
use drover_core::text::some_of;
use drover_core::unreadable;
use drover_crds::condition::AWS_AUTH_INTACT;
use drover_crds::{Reason, WorkloadCluster, WorkloadClusterStatus};
use futures::future::join_all;
use jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;

use self::connection::{Connection, Reached};
pub use self::session::{Session, Site};
pub use self::signals::Waker;
use super::context::Context;
use super::fault::Fault;
use super::link::Link;
use super::resource::{Kind, Subject};
use super::runner::Outcome;

/// In case a watch has died without saying so.
const RESYNC: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Connections {
    /// By WorkloadCluster name. Each is locked for a whole reconcile, and for its release.
    all: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Connection>>>>,
    /// Which WorkloadCluster speaks for each ARN. It settles a tie between two that are applied together.
    speakers: Mutex<HashMap<String, String>>,
}

impl Connections {
    fn of(&self, name: &str) -> Arc<tokio::sync::Mutex<Connection>> {
        self.all.lock().entry(name.into()).or_default().clone()
    }
}

/// Lets go of each cluster whose resource has gone, also if its finalizer was removed by force.
pub async fn release_missing(context: Arc<Context>) {
    let Context { stores, clusters, .. } = &*context;
    let release = async |name: String| {
        let slot = clusters.of(&name);
        let mut connection = slot.lock().await;
        // It may have been applied again meanwhile.
        if stores.cluster(&name).is_none() {
            disconnect(&context, &name, &mut connection).await;
            clusters.speakers.lock().retain(|_, speaker| *speaker != name);
            // Besides the map's and this one, a reference is that of a reconcile that waits for the lock.
            clusters.all.lock().retain(|other, slot| *other != name || Arc::strong_count(slot) > 2);
        }
    };
    loop {
        stores.cluster_gone.notified().await;
        let missing: Vec<_> =
            clusters.all.lock().keys().filter(|name| stores.cluster(name).is_none()).cloned().collect();
        join_all(missing.into_iter().map(&release)).await;
        // One that was refused as a duplicate may now take over.
        stores.clusters.wake_where(|_| true);
    }
}

async fn disconnect(context: &Context, name: &str, connection: &mut Connection) {
    context.links.lock().remove(name);
    std::mem::take(connection).close().await;
}

pub async fn reconcile(resource: Arc<WorkloadCluster>, context: Arc<Context>) -> Outcome {
    let name = resource.name_any();
    let mut subject = Subject { context: &context, object: resource.clone() };
    let slot = context.clusters.of(&name);
    let mut connection = slot.lock().await;
    if context.stores.cluster(&name).is_none() {
        context.stores.cluster_gone.notify_one();
        return Ok(None);
    }
    if resource.metadata.deletion_timestamp.is_some() && context.stores.dependents_of(&resource).is_empty() {
        disconnect(&context, &name, &mut connection).await;
        return subject.set_finalizer(false).await.map(|()| None);
    }
    if let Err(report) = unreadable::check("WorkloadCluster", &resource.metadata) {
        Link::Down(report.clone()).publish(&context, &name);
        return subject.report(&report).await.map(|()| None);
    }
    maintain(&context, &mut subject, &mut connection).await
}

async fn maintain(
    context: &Arc<Context>,
    subject: &mut Subject<'_, WorkloadCluster>,
    connection: &mut Connection,
) -> Outcome {
    let name = subject.object.name_any();
    if subject.object.metadata.deletion_timestamp.is_none() {
        subject.set_finalizer(true).await?;
    }
    let reached = connection.reach(context, &subject.object, subject.is_nudged()).await;
    let mut status = subject.object.status();
    if let Some(cluster) = connection.cluster() {
        status.arn = Some(cluster.arn.clone());
        status.version = Some(cluster.version.clone());
        status.authentication_mode = Some(cluster.authentication_mode.clone());
    }
    let (link, report) = match &reached {
        Ok(Reached::NotYet) => return Ok(Some(RESYNC)),
        Err(fault) if connection.tolerates(fault, context) => return Err(fault.clone()),
        Err(Fault::Stale) => return Err(Fault::Stale),
        Err(Fault::Failed(report)) | Ok(Reached::Refused(report)) => (Link::Down(report.clone()), report.clone()),
        Ok(Reached::Gone(site, report)) => (Link::Gone { site: site.clone(), report: report.clone() }, report.clone()),
        Ok(Reached::Up(session, plan)) => {
            describe_access(&mut status, plan, &subject.object);
            let link = Link::Up { session: session.clone(), verdicts: Arc::new(plan.verdicts.clone()) };
            let connected = || Report::ready(Reason::Connected, format!("connected to {}", session.cluster.arn));
            (link, plan.obstacle.clone().unwrap_or_else(connected))
        }
    };
    // The ARN is stored first: only a recorded cluster can later be known to be gone.
    if status.arn.as_deref() != subject.object.recorded_arn() {
        subject.store(&WorkloadClusterStatus { arn: status.arn.clone(), ..subject.object.status() }).await?;
    }
    link.publish(context, &name);
    subject.report_with(status, &overriding(&subject.object, context).unwrap_or(report)).await?;
    reached.map(|_| Some(RESYNC))
}

fn describe_access(status: &mut WorkloadClusterStatus, plan: &Plan, resource: &WorkloadCluster) {
    let progress = &mut status.progress;
    progress.findings.clone_from(&plan.findings);
    let is_ignored = status.authentication_mode.as_deref() == Some("API");
    let intact = if is_ignored { "the cluster ignores aws-auth" } else { "every section of aws-auth parses" };
    let intact = Report::ready(Reason::AwsAuthParses, intact);
    let generation = resource.metadata.generation.unwrap_or_default();
    plan.damage.as_ref().unwrap_or(&intact).write_condition(
        AWS_AUTH_INTACT,
        plan.damage.is_none(),
        progress,
        generation,
        Timestamp::now(),
    );
}

/// What matters more to the resource's owner than how the connection is.
fn overriding(resource: &WorkloadCluster, context: &Context) -> Option<Report> {
    if resource.metadata.deletion_timestamp.is_some() {
        let dependents = some_of(context.stores.dependents_of(resource));
        return Some(Report::waiting(
            Reason::ClusterInUse,
            format!("deletion waits for {dependents} to be deleted or orphaned"),
        ));
    }
    resource
        .spec
        .suspend
        .then(|| Report::suspended("nothing but repairs to access happens until spec.suspend is unset"))
}
