//! Which release `Latest` stands for: the newest that nothing bars.
//!
//! It is judged from the statuses of other groups. One that has been lost makes a release wait, and never frees one.

use std::fmt;

use drover_crds::{Reason, Release, ReleasePeriod, ReleasePolicy, ReleaseStatus};
use jiff::Timestamp;

use crate::fleet::{name_of, release_under_way};
use crate::group::{Facts, Revision};
use crate::report::Report;
use crate::saturating::later;
use crate::stack::rank;

/// How many times [`Facts::settle_time`] a restored group gives the others to be restored too, with their verdicts.
const RESTORE_PATIENCE: i32 = 10;

/// Why a release may not be taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Bar {
    Blocked,
    Failed { group: String, cluster: String },
    Circle(String),
    UnknownCluster(String),
    NothingAlike { cluster: String, line: String },
    Unserved { cluster: String },
    Unfinished { group: String, cluster: String },
    Soaking { cluster: String, until: Timestamp },
    Young { until: Timestamp },
    Restoring { until: Timestamp },
}

impl Bar {
    /// Whether the release is known to be bad, and not only unproven.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Blocked | Self::Failed { .. })
    }

    /// Whether no release will ever pass it.
    pub fn is_mistake(&self) -> bool {
        matches!(self, Self::Circle(_) | Self::UnknownCluster(_) | Self::NothingAlike { .. })
    }

    pub fn ends_at(&self) -> Option<Timestamp> {
        match self {
            Self::Soaking { until, .. } | Self::Young { until } | Self::Restoring { until } => Some(*until),
            _ => None,
        }
    }

    pub fn report(&self, release: &Release) -> Report {
        let message = format!("release {release} {self}");
        match self {
            Self::Blocked | Self::Failed { .. } => Report::stalled(Reason::ReleaseBlocked, message),
            Self::Circle(_) | Self::UnknownCluster(_) => Report::stalled(Reason::InvalidSpec, message),
            _ => Report::waiting(Reason::WaitingForPromotion, message),
        }
    }
}

/// It follows the release's name.
impl fmt::Display for Bar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const FOLLOW: &str = "the cluster's spec.releases.follow";
        match self {
            Self::Blocked => {
                write!(f, "is in the cluster's spec.releases.blocked; wait for a newer one, or pin another")
            }
            Self::Failed { group, cluster } => write!(
                f,
                "has failed in NodeGroup {group} of cluster {cluster}; wait for a newer one, pin another, or run \
                 `drover rollout now` to try it anyway"
            ),
            Self::Circle(path) => write!(
                f,
                "is never promoted, because clusters follow each other in a circle ({path}); correct {FOLLOW}"
            ),
            Self::UnknownCluster(name) => {
                write!(f, "is never promoted, because there is no WorkloadCluster {name}; correct {FOLLOW}")
            }
            Self::NothingAlike { cluster, line } => write!(
                f,
                "cannot be promoted, because nothing in cluster {cluster} runs {line}; run such nodes there, or pin \
                 spec.releaseVersion"
            ),
            Self::Unserved { cluster } => write!(f, "has yet to serve in cluster {cluster}"),
            Self::Unfinished { group, cluster } => {
                write!(f, "waits for NodeGroup {group} of cluster {cluster} to finish its roll to it")
            }
            Self::Soaking { cluster, until } => write!(f, "soaks in cluster {cluster} until {until}"),
            Self::Young { until } => write!(f, "waits until {until}, by the cluster's spec.releases.minAge"),
            Self::Restoring { until } => {
                write!(f, "waits until {until}, in case a restore has yet to bring back its rollback")
            }
        }
    }
}

impl Facts {
    /// The newest release that is later than the revision's, and that `Latest` may take.
    pub fn offer(&self, revision: &Revision) -> Option<Release> {
        let allowed = self.newer_releases(revision).into_iter().filter(|release| self.bar(release).is_none());
        allowed.max_by_key(rank_of)
    }

    /// What AWS recommends in place of the revision's release, and what it has recommended in between.
    pub(in crate::group) fn newer_releases(&self, revision: &Revision) -> Vec<Release> {
        let Some(recommended) = revision.recommended() else { return Vec::new() };
        let image = &revision.deployed.record.resolved.image;
        // Only a release with a name can be looked up once it is no longer recommended.
        let is_between = |it: &&Release| {
            it.is_in_line_with(&recommended)
                && image.is_older_than(&it.release_version)
                && !self.group.status.iter().any(|status| status.releases.failed.contains(it))
                && rank_of(it).is_some_and(|rank| Some(rank) < rank_of(&recommended))
        };
        let known = self.offered().chain(self.served_in_followed()).map(|period| &period.release);
        known.filter(is_between).cloned().chain([recommended.clone()]).collect()
    }

    /// The release for a new revision under `Latest`. `None` leaves it to AWS, and to [`Self::bar`] afterwards.
    pub(super) fn release_to_take(&self, version: &str) -> Option<String> {
        let line = Release { ami_family: self.group.spec.family(), version: version.into(), ..Release::default() };
        let is_in_line = |revision: &&Revision| revision.deployed.record.release().is_in_line_with(&line);
        if let Some(base) = self.base().filter(is_in_line) {
            let own = base.deployed.record.release();
            return self.has_bars().then(|| self.offer(base).unwrap_or(own).release_version);
        }
        // A group without nodes waits for no promotion, and takes the release with the best record.
        let own_cluster = self.fleet.releases_in(&self.group.spec.cluster).flat_map(|(_, releases)| &releases.served);
        let known =
            self.served_in_followed().chain(own_cluster.filter(|_| self.policy().is_some() || self.has_failures()));
        let known = known.map(|it| &it.release).filter(|it| it.is_in_line_with(&line) && rank_of(it).is_some());
        let graded = known.filter_map(|release| match self.bar(release) {
            None => Some((true, release)),
            Some(bar) => (self.revisions.is_empty() && !bar.is_refusal()).then_some((false, release)),
        });
        let best = graded.max_by_key(|(is_promoted, release)| (*is_promoted, rank_of(release)));
        best.map(|(_, release)| release.release_version.clone())
    }

    /// `drover rollout now` lifts every bar but a block.
    pub fn bar(&self, release: &Release) -> Option<Bar> {
        if self.is_blocked(release) {
            return Some(Bar::Blocked);
        }
        let followed = self.policy().into_iter().flat_map(|policy| &policy.follow);
        let bar = [&self.group.spec.cluster].into_iter().chain(followed).find_map(|it| self.failure_in(it, release));
        let bar = bar
            .or_else(|| self.unfinished(release))
            .or_else(|| self.unpromoted(release))
            .or_else(|| self.too_young(release));
        bar.or_else(|| self.restoring()).filter(|_| !self.is_ordered_now(|| self.revision_name(release)))
    }

    pub(in crate::group) fn is_blocked(&self, release: &Release) -> bool {
        self.group.spec.follows_releases()
            && self.policy().is_some_and(|it| it.blocked.contains(&release.release_version))
    }

    pub(in crate::group) fn failure_in(&self, cluster: &str, release: &Release) -> Option<Bar> {
        let (group, _) = self.fleet.releases_in(cluster).find(|(_, releases)| releases.failed.contains(release))?;
        Some(Bar::Failed { group: name_of(group), cluster: cluster.into() })
    }

    /// What keeps every release of this family and version from being promoted.
    pub(in crate::group) fn mistake_in_following(&self, release: &Release) -> Option<Bar> {
        let followed = &self.policy()?.follow;
        if let Some(circle) = self.fleet.circle_of_clusters(&self.group.spec.cluster) {
            return Some(Bar::Circle(circle.join(" follows ")));
        }
        followed.iter().find_map(|cluster| {
            let runs_alike = |(_, releases): (_, &ReleaseStatus)| {
                releases.served.iter().any(|it| it.until.is_none() && it.release.is_in_line_with(release))
            };
            if self.fleet.cluster(cluster).is_none() {
                return Some(Bar::UnknownCluster(cluster.clone()));
            }
            let line = format!("{:?} of Kubernetes {}", release.ami_family, release.version);
            (!self.fleet.releases_in(cluster).any(runs_alike))
                .then(|| Bar::NothingAlike { cluster: cluster.clone(), line })
        })
    }

    /// Another group's soak is no proof while this one may yet be rolled back, or is stalled.
    fn unfinished(&self, release: &Release) -> Option<Bar> {
        let mut groups = self.policy()?.follow.iter().flat_map(|cluster| self.fleet.groups_of(cluster));
        let group = groups.find(|group| {
            group.spec.family() == release.ami_family && release_under_way(group) == Some(&release.release_version)
        })?;
        Some(Bar::Unfinished { group: name_of(group), cluster: group.spec.cluster.clone() })
    }

    fn unpromoted(&self, release: &Release) -> Option<Bar> {
        let policy = self.policy()?;
        let bars = policy.follow.iter().filter_map(|cluster| {
            let periods = self.fleet.releases_in(cluster).flat_map(|(_, releases)| &releases.served);
            let soaked_at = periods.filter(|period| period.release == *release).filter_map(|period| {
                let time = later(period.since.0, policy.soak());
                period.until.as_ref().is_none_or(|until| time <= until.0).then_some(time)
            });
            match soaked_at.min() {
                None => Some(Bar::Unserved { cluster: cluster.clone() }),
                Some(until) => (self.now < until).then(|| Bar::Soaking { cluster: cluster.clone(), until }),
            }
        });
        let longest = bars.max_by_key(|bar| bar.ends_at().unwrap_or(Timestamp::MAX))?;
        self.mistake_in_following(release).or(Some(longest))
    }

    /// Only for a release that is offered in place of the nodes' own. Of another family or version, none is known to
    /// be older.
    fn too_young(&self, release: &Release) -> Option<Bar> {
        let min_age = self.policy()?.min_age?.0;
        self.revisions.iter().find(|it| it.deployed.record.release().is_in_line_with(release))?;
        let sightings = self.offered().chain(self.served_in_followed()).filter(|period| period.release == *release);
        let until = later(sightings.map(|period| period.since.0).min().unwrap_or(self.now), min_age);
        (self.now < until).then_some(Bar::Young { until })
    }

    pub(in crate::group) fn restoring(&self) -> Option<Bar> {
        let created = self.group.metadata.creation_timestamp.as_ref()?.0;
        let until = later(created, self.settle_time.saturating_mul(RESTORE_PATIENCE));
        let is_restored = self.revisions.iter().any(|it| later(it.stack.created, self.settle_time) < created);
        (is_restored && self.now < until).then_some(Bar::Restoring { until })
    }

    fn has_bars(&self) -> bool {
        self.policy().is_some() || self.has_failures() || self.restoring().is_some()
    }

    fn has_failures(&self) -> bool {
        self.fleet.releases_in(&self.group.spec.cluster).any(|(_, releases)| !releases.failed.is_empty())
    }

    fn policy(&self) -> Option<&ReleasePolicy> {
        self.fleet.policy_of(&self.group.spec.cluster)
    }

    fn offered(&self) -> impl Iterator<Item = &ReleasePeriod> {
        self.group.status.iter().flat_map(|status| &status.releases.offered)
    }

    fn served_in_followed(&self) -> impl Iterator<Item = &ReleasePeriod> {
        let followed = self.policy().into_iter().flat_map(|policy| &policy.follow);
        followed.flat_map(|cluster| self.fleet.releases_in(cluster)).flat_map(|(_, releases)| &releases.served)
    }
}

fn rank_of(release: &Release) -> Option<Vec<u32>> {
    rank(release.ami_family, &release.release_version)
}
