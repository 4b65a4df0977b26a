//! A stand-in kubelet. All its requests are signed with its instance's role and judged by the real API server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::boot::{Booted, UNKNOWN_AUTHORITY};
use super::pods::{Runtime, Step};
use super::{Machine, RETRY, lifecycle, needs};
use crate::authenticator::token;
use crate::aws::arn;
use crate::kubernetes::objects::{node_of, pod_path, uid};
use crate::kubernetes::{Kind, Rest, has_code, text};
use crate::workload::Workload;

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
/// How often a kubelet posts a status that has not changed.
const STATUS_REPORT: Duration = Duration::from_mins(5);

pub struct Kubelet {
    pub workload: Arc<Workload>,
    pub node_name: String,
    node: Value,
    /// As user data gives it. With a wrong one every token is refused.
    cluster_name: String,
    /// The ids of the certificate authorities that it booted with.
    trusted: Vec<String>,
    session: Option<(Rest, Instant)>,
    /// Known once the node is registered. It registers only once, so a deleted Node stays deleted.
    node_uid: Option<String>,
    last_attempt: Option<Instant>,
    failing_since: Option<Instant>,
    is_marked_lost: bool,
    /// Why the node was last reported as not Ready.
    trouble: Option<&'static str>,
    status_posted: Instant,
    runtime: Runtime,
}

impl Kubelet {
    pub fn new(workload: Arc<Workload>, Booted { node, cluster_name, trusted, crashes_pods, .. }: Booted) -> Self {
        Self {
            workload,
            node_name: text(&node["metadata"]["name"]).to_owned(),
            node,
            cluster_name,
            trusted,
            session: None,
            node_uid: None,
            last_attempt: None,
            failing_since: None,
            is_marked_lost: false,
            trouble: None,
            status_posted: Instant::now(),
            runtime: Runtime::new(crashes_pods),
        }
    }

    pub(super) async fn step(&mut self, machine: &Machine) {
        if machine.with_instance(|instance| instance.kubelet_killed).unwrap_or_default() {
            self.failing_since.get_or_insert_with(Instant::now);
        } else if self.is_due(machine) {
            self.last_attempt = Some(Instant::now());
            match self.report(machine).await {
                Ok(()) => self.failing_since = None,
                Err(error) => {
                    self.failing_since.get_or_insert_with(Instant::now);
                    machine.log(&format!("kubelet: {}", describe(&error)));
                }
            }
        }
        let grace = machine.world.options.timings.node_grace;
        match self.failing_since {
            None => self.sync_pods(machine).await,
            Some(since) if since.elapsed() >= grace && self.node_uid.is_some() && !self.is_marked_lost => {
                self.is_marked_lost = lifecycle::mark_lost(&self.workload, &self.node_name).await.is_ok();
            }
            Some(_) => {}
        }
    }

    /// Heartbeats are as rare as a real kubelet's, which keeps many nodes cheap. They come faster while something
    /// is wrong, so that a break shows as soon as the API server has forgotten the token.
    fn is_due(&self, machine: &Machine) -> bool {
        let Some(waited) = self.last_attempt.map(|attempt| attempt.elapsed()) else { return true };
        let is_mapped = || {
            let Ok(role_arn) = machine.role() else { return false };
            let session = arn::session(&role_arn, &machine.instance_id);
            machine.world.identify(&self.workload, &session, None).is_some_and(|identity| {
                identity.username == format!("system:node:{}", self.node_name) && identity.has_group("system:nodes")
            })
        };
        let is_troubled = self.failing_since.is_some() || self.trouble.is_some();
        let is_cut_off = || !self.workload.cluster.is_trusted_by(&self.trusted) || !is_mapped();
        waited >= machine.world.options.timings.heartbeat || (waited >= RETRY && (is_troubled || is_cut_off()))
    }

    async fn report(&mut self, machine: &Machine) -> Result<()> {
        let rest = self.sign_in(machine)?;
        let was_troubled = self.trouble.is_some();
        let trouble = (self.node_uid.is_none() || was_troubled).then(|| {
            let cloud = machine.world.cloud();
            needs::unreadiness(&cloud, &cloud.instances[&machine.instance_id], &self.workload.cluster)
        });
        let trouble = trouble.flatten();
        if self.node_uid.is_none() {
            self.trouble = trouble;
            self.register(&rest).await.context("Unable to register node with API server")?;
            machine.with_instance(|instance| instance.joined = Some(Timestamp::now()));
            machine.log("kubelet: Successfully registered node");
        }
        self.renew_lease(&rest).await.context("Failed to update lease")?;
        if self.is_marked_lost || trouble != self.trouble {
            self.post_status(&rest, conditions(trouble)).await?;
            lifecycle::mark_found(&self.workload, &self.node_name, trouble.is_none()).await?;
            (self.is_marked_lost, self.trouble) = (false, trouble);
        } else if trouble.is_some() && !was_troubled {
            lifecycle::mark_found(&self.workload, &self.node_name, false).await?;
        } else if self.status_posted.elapsed() >= STATUS_REPORT {
            let now = format!("{:.0}", Timestamp::now());
            self.post_status(&rest, json!([{"type": "Ready", "lastHeartbeatTime": now}])).await?;
        }
        machine.with_instance(|instance| instance.has_been_ready |= trouble.is_none());
        Ok(())
    }

    async fn post_status(&mut self, rest: &Rest, conditions: Value) -> Result<()> {
        let path = format!("/api/v1/nodes/{}/status", self.node_name);
        rest.patch(&path, &json!({"status": {"conditions": conditions}})).await?;
        self.status_posted = Instant::now();
        Ok(())
    }

    fn sign_in(&mut self, machine: &Machine) -> Result<Rest> {
        ensure!(self.workload.cluster.is_trusted_by(&self.trusted), UNKNOWN_AUTHORITY);
        let (role_arn, lifetime) = (machine.role()?, machine.world.options.token_lifetime);
        if let Some((rest, _)) = self.session.as_ref().filter(|(_, signed)| signed.elapsed() < lifetime / 2) {
            return Ok(rest.clone());
        }
        let credentials = machine.world.cloud().iam.issue(&role_arn, &machine.instance_id, false, None)?;
        let token = token::mint(&credentials, &self.workload.scope, &self.cluster_name, Timestamp::now());
        let rest = self.workload.server.anonymous.with_token(token);
        self.session = Some((rest.clone(), Instant::now()));
        Ok(rest)
    }

    async fn register(&mut self, rest: &Rest) -> Result<()> {
        self.node["status"]["conditions"] = conditions(self.trouble);
        let registered = match rest.create("/api/v1/nodes", &self.node).await {
            Err(error) if has_code(&error, 409) => {
                rest.get(&format!("/api/v1/nodes/{}", self.node_name)).await?.ok_or(error)?
            }
            created => created?,
        };
        self.node_uid = Some(text(&registered["metadata"]["uid"]).to_owned());
        Ok(())
    }

    async fn renew_lease(&self, rest: &Rest) -> Result<()> {
        let (name, now) = (&self.node_name, format!("{:.6}", Timestamp::now()));
        let lease = json!({
            "metadata": {
                "name": name,
                "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": self.node_uid}],
            },
            "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": now},
        });
        match rest.patch(&format!("{LEASES}/{name}"), &lease).await {
            Err(error) if has_code(&error, 404) => rest.create(LEASES, &lease).await.map(drop),
            renewed => renewed.map(drop),
        }
    }

    /// A failed request is made again at the next step, because the pod still looks the same.
    async fn sync_pods(&mut self, machine: &Machine) {
        let is_here = |pod: &&Arc<Value>| node_of(pod) == self.node_name;
        let pods: Vec<_> = self.workload.mirror.history().current(Kind::Pod).filter(is_here).cloned().collect();
        for pod in pods {
            let timings = &machine.world.options.timings;
            let Some(step) = self.runtime.step(&pod, timings, || self.workload.mirror.now()) else { continue };
            let Ok(rest) = self.sign_in(machine) else { return };
            let path = pod_path(&pod);
            let outcome = match step {
                Step::PatchStatus(status) => rest.patch(&format!("{path}/status"), &status).await.map(drop),
                Step::Remove => {
                    rest.delete(&path, &json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid(&pod)}})).await
                }
            };
            if let Err(error) = outcome {
                tracing::debug!(node = self.node_name, path, "could not sync a pod: {}", describe(&error));
            }
        }
    }
}

fn conditions(trouble: Option<&str>) -> Value {
    let now = format!("{:.0}", Timestamp::now());
    json!([{
        "type": "Ready",
        "status": if trouble.is_some() { "False" } else { "True" },
        "reason": if trouble.is_some() { "KubeletNotReady" } else { "KubeletReady" },
        "message": trouble.unwrap_or("kubelet is posting ready status"),
        "lastHeartbeatTime": now,
        "lastTransitionTime": now,
    }])
}

/// The API server's own words, without the client's dump of its status.
fn describe(error: &anyhow::Error) -> String {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) if error.chain().count() > 2 => format!("{error}: {}", status.message),
        Some(kube::Error::Api(status)) => status.message.clone(),
        _ => format!("{error:#}"),
    }
}
