//! Keeping up with Identity Center's roles: a listing for each resync while any mapping names a permission set, and one
//! sooner for a name without a role, or on request.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use drover_core::iam::permission_set::{Lookup, PermissionSets};
use drover_core::precheck::AsDependent;
use drover_core::report::State;
use kube::ResourceExt;
use tokio::time::Instant;

use super::background::BackgroundTask;
use super::scope::Scope;
use crate::aws::Listing;
use crate::management::nudge;

#[derive(Default)]
pub struct PermissionSetReader {
    pub known: Arc<PermissionSets>,
    listed_at: Option<Instant>,
    task: Option<BackgroundTask<Listing>>,
    /// The names that have been asked about, each with its mapping's request to reconcile.
    asked: BTreeSet<(String, Option<String>)>,
    /// Only a listing from after this will do.
    doubted_at: Option<Instant>,
}

impl PermissionSetReader {
    pub fn collect(&mut self) {
        let Some(answer) = self.task.as_mut().and_then(BackgroundTask::answer) else { return };
        let Listing { permission_sets, began } = answer.value;
        (self.task, self.known, self.listed_at) = (None, Arc::new(permission_sets), began);
        self.doubted_at.take_if(|time| Some(*time) <= began);
    }

    pub fn doubt_everything(&mut self) {
        self.doubted_at = Some(Instant::now());
    }

    /// Starts a listing that is due, and returns when the next is.
    pub fn advance(&mut self, Scope { management, settings, resource, connection }: Scope) -> Option<Instant> {
        let cluster = resource.name_any();
        let mut mappings = management.stores.mappings.of_cluster(&cluster);
        mappings.retain(|it| it.spec.permission_set.is_some() && resource.allows(it.dependent().namespace()));
        let named = mappings.iter().filter_map(|it| Some((it.spec.permission_set.clone()?, nudge(&**it).cloned())));
        let wanted: BTreeSet<_> = named.collect();
        if wanted.is_empty() {
            *self = Self::default();
            return None;
        }
        let is_news = |(name, nudge): &(String, Option<String>)| {
            nudge.is_some() || !matches!(self.known.role_of(name), Lookup::Found(_))
        };
        if self.listed_at.is_some() && wanted.difference(&self.asked).any(is_news) {
            self.doubt_everything();
        }
        self.asked = wanted;
        if self.task.is_some() {
            return None;
        }

        let is_passing = self.known.failure.as_ref().is_some_and(|failure| failure.state != State::Stalled);
        let rest =
            if is_passing { settings.first_retry.min(settings.resync_interval) } else { settings.resync_interval };
        let (now, due) = (Instant::now(), self.listed_at.map(|time| time + rest));
        if self.doubted_at.is_none() && due.is_some_and(|due| now < due) {
            return due;
        }
        // Any listing later than this cluster's last will do, so that an account's clusters fall into step.
        let later = self.listed_at.map(|time| time + Duration::from_nanos(1));
        let (eks, settings, since) =
            (connection.eks.clone(), settings.clone(), self.doubted_at.or(later).unwrap_or(now));
        let list = async move { eks.role_listings.since(since, eks.account(), &settings).await };
        self.task = Some(BackgroundTask::start(connection.waker.clone(), Duration::ZERO, list));
        None
    }
}
