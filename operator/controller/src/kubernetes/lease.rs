//! A Lease held by compare-and-swap. It lapses by the observer's own clock, so clocks need not agree.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1 as coordination;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Api;
use tokio::time::Instant;

use super::client::{post_params, status_code};
use super::objects::{get_opt, replace};
use crate::clock::Clock;
use crate::lease_guard::LeaseGuard;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LeaseState {
    Held { lease_uid: String },
    HeldBy(String),
}

pub struct Lease {
    api: Api<coordination::Lease>,
    name: &'static str,
    holder: String,
    duration: Duration,
    guard: LeaseGuard,
    clock: Clock,
    /// The rival's record, and when it was first seen.
    watched: Option<(coordination::LeaseSpec, Instant)>,
    /// Stands in the record as its `acquireTime`, if processes that share a name are to be told apart.
    mark: Option<Mark>,
}

struct Mark {
    time: MicroTime,
    is_written: bool,
}

impl Lease {
    pub fn new(
        api: Api<coordination::Lease>,
        name: &'static str,
        holder: String,
        duration: Duration,
        guard: LeaseGuard,
        clock: Clock,
    ) -> Self {
        Self { api, name, holder, duration, guard, clock, watched: None, mark: None }
    }

    /// A process that starts under this holder's name still takes over at once, but then this one stands down.
    pub fn for_one_process(self) -> Self {
        let started = Timestamp::from_microsecond(self.clock.now().as_microsecond()).unwrap_or_default();
        Self { mark: Some(Mark { time: MicroTime(started), is_written: false }), ..self }
    }

    pub fn renewal_period(&self) -> Duration {
        self.duration / 6
    }

    /// Takes or renews the lease if it may, and keeps the guard in step.
    pub async fn try_hold(&mut self) -> kube::Result<LeaseState> {
        // Only a hung connection takes so long, and a new one may do better.
        let limit = self.duration / 4;
        let attempt = async {
            loop {
                match self.attempt().await {
                    Err(error) if status_code(&error) == Some(409) => {}
                    outcome => return outcome,
                }
            }
        };
        tokio::time::timeout(limit, attempt).await.map_err(|elapsed| kube::Error::Service(elapsed.into()))?
    }

    async fn attempt(&mut self) -> kube::Result<LeaseState> {
        let started = Instant::now();
        let mut lease = get_opt(&self.api, self.name).await?.unwrap_or_default();
        let spec = lease.spec.get_or_insert_default();
        if let Some(rival) = self.rival(spec) {
            self.guard.close();
            return Ok(LeaseState::HeldBy(rival));
        }

        let now = Some(MicroTime(self.clock.now()));
        if spec.holder_identity.replace(self.holder.clone()).as_ref() != Some(&self.holder) {
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        if let Some(mark) = &self.mark {
            spec.acquire_time = Some(mark.time.clone());
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = self.duration.as_secs().try_into().ok();
        let written = if lease.metadata.name.replace(self.name.into()).is_some() {
            replace(&self.api, self.name, &lease).await?
        } else {
            self.api.create(&post_params(), &lease).await?
        };
        self.mark.iter_mut().for_each(|mark| mark.is_written = true);
        // The last third is for writes that are already on their way.
        self.guard.open_until(started + self.duration * 2 / 3);
        Ok(LeaseState::Held { lease_uid: written.metadata.uid.unwrap_or_default() })
    }

    fn rival(&mut self, spec: &coordination::LeaseSpec) -> Option<String> {
        let rival = spec.holder_identity.as_ref().filter(|holder| !holder.is_empty() && !self.is_own(spec))?;
        self.watched.take_if(|(watched, _)| watched != spec);
        let (_, since) = self.watched.get_or_insert_with(|| (spec.clone(), Instant::now()));
        let seconds = spec.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok());
        (since.elapsed() < seconds.map_or(self.duration, Duration::from_secs)).then(|| rival.clone())
    }

    fn is_own(&self, spec: &coordination::LeaseSpec) -> bool {
        let is_overwritten = |mark: &Mark| mark.is_written && spec.acquire_time.as_ref() != Some(&mark.time);
        spec.holder_identity.as_ref() == Some(&self.holder) && !self.mark.as_ref().is_some_and(is_overwritten)
    }

    /// Lets a successor start at once.
    pub async fn release(&self) -> kube::Result<()> {
        self.guard.close();
        let Some(mut lease) = get_opt(&self.api, self.name).await? else { return Ok(()) };
        if let Some(spec) = lease.spec.as_mut().filter(|spec| self.is_own(spec)) {
            spec.holder_identity = None;
            replace(&self.api, self.name, &lease).await?;
        }
        Ok(())
    }
}
