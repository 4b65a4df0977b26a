//! Which release `Latest` takes.

use std::sync::Arc;

use drover_crds::{NodeGroup, Reason, keys};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};

use crate::support::world::World;
use crate::support::{assert_stalled, assert_waiting, at, merged, node_group, workload_cluster};

const RELEASES: [&str; 3] = ["1.34.1-20260101", "1.34.2-20270101", "1.34.2-20270108"];
const HOUR: i64 = 3600;

fn release(name: &str) -> Value {
    json!({"amiFamily": "AmazonLinux2023", "version": &name[..4], "releaseVersion": name})
}

fn served(name: &str, since: i64, until: Option<i64>) -> Value {
    merged(release(name), json!({"since": at(since), "until": until.map(at)}))
}

fn peer(cluster: &str, releases: Value) -> Arc<NodeGroup> {
    let status = Value::from_iter([("observedGeneration", 1.into()), ("releases", releases)]);
    Arc::new(node_group(json!({"metadata": {"name": "other"}, "spec": {"cluster": cluster}, "status": status})))
}

impl World {
    fn add_cluster(&mut self, name: &str, follows: &[&str]) {
        let cluster = json!({"metadata": {"name": name}, "spec": {"releases": {"follow": follows}}});
        self.facts.fleet.clusters.push(Arc::new(workload_cluster(cluster)));
    }

    fn staging_has(&mut self, periods: &[Value]) {
        self.facts.fleet.groups = vec![peer("staging", json!({"served": periods}))];
    }

    /// What it runs once it is at rest, and what the next release waits for.
    fn settles_on(&mut self) -> (String, String) {
        self.run();
        assert!(self.decide().report.is_ready(), "{:?}", self.decide().report);
        (
            self.record().resolved.image.release_version.clone(),
            self.status().releases.waiting.clone().unwrap_or_default(),
        )
    }

    #[track_caller]
    fn assert_on(&mut self, release: usize, waiting: &str) {
        let (runs, waits) = self.settles_on();
        assert!(runs == RELEASES[release] && waits.contains(waiting), "it runs {runs}, and {waits:?}");
        assert_eq!(waits.is_empty(), waiting.is_empty(), "{waits}");
    }
}

/// It follows `staging` with a soak of two hours, and AWS has published the second release.
fn following() -> World {
    let mut world = World::ready(json!({"releaseVersion": "Latest"}));
    world.edit_cluster(json!({"releases": {"follow": ["staging"], "soak": "2h"}}));
    world.add_cluster("staging", &[]);
    world.staging_has(&[served(RELEASES[0], -99 * HOUR, None)]);
    world.releases.push(RELEASES[1]);
    world
}

#[test]
fn a_release_is_taken_once_it_has_served_its_soak_and_the_group_is_ready_meanwhile() {
    let mut world = following();
    world.assert_on(0, "has yet to serve in cluster staging");
    world.staging_has(&[served(RELEASES[1], 0, None)]);
    world.assert_on(0, "soaks in cluster staging until 2027-01-15T10:00:00Z");
    assert_eq!((world.decide().recheck_at, world.status().outdated_nodes()), (Some(at(2 * HOUR)), 2));
    world.wait(2 * HOUR);
    world.assert_on(1, "");
    let periods: Vec<_> = world.status().releases.served.iter().map(|it| (it.since.0, it.until.is_some())).collect();
    assert_eq!((periods, world.status().outdated_nodes()), (vec![(at(0), true), (at(2 * HOUR), false)], 0));
}

#[test]
fn a_release_that_has_been_overtaken_counts_if_it_served_long_enough() {
    for (hours, taken) in [(1, 0), (2, 1)] {
        let mut world = following();
        world.releases.push(RELEASES[2]);
        world.staging_has(&[served(RELEASES[1], -hours * HOUR, Some(0)), served(RELEASES[2], 0, None)]);
        world.assert_on(taken, RELEASES[2]);
    }
}

#[test]
fn one_rollback_there_or_here_outweighs_any_soak() {
    for cluster in ["staging", "dev"] {
        let mut world = following();
        world.staging_has(&[served(RELEASES[1], -99 * HOUR, None)]);
        world.facts.fleet.groups.push(peer(cluster, json!({"failed": [release(RELEASES[1])]})));
        world.assert_on(0, &format!("has failed in NodeGroup platform/other of cluster {cluster}"));
    }
}

#[test]
fn a_roll_that_is_unfinished_there_holds_a_release_that_another_group_has_soaked() {
    let mut rolling = World::ready(json!({"releaseVersion": "Latest"}));
    rolling.releases.push(RELEASES[1]);
    rolling.run_to("create");
    rolling.group().spec.cluster = "staging".into();

    let mut world = following();
    world.staging_has(&[served(RELEASES[1], -99 * HOUR, None)]);
    world.facts.fleet.groups.push(rolling.facts.group);
    world.assert_on(0, "waits for NodeGroup platform/workers of cluster staging to finish");
}

#[test]
fn a_promoted_release_gives_the_groups_that_go_first_their_head_start() {
    let mut world = following();
    world.edit(json!({"rollout": {"after": ["system"]}}));
    world.staging_has(&[served(RELEASES[1], 0, None)]);
    world.assert_on(0, "soaks");
    world.wait(2 * HOUR);
    assert_waiting(&world.decide().report, Reason::RolloutQueued, "whether system will roll");
}

#[test]
fn a_pinned_release_that_has_failed_in_the_cluster_does_not_begin_unless_it_is_ordered() {
    let mut world = World::ready(json!({}));
    world.releases.push(RELEASES[1]);
    world.facts.fleet.groups = vec![peer("dev", json!({"failed": [release(RELEASES[1])]}))];
    world.edit(json!({"releaseVersion": RELEASES[1]}));
    assert!(world.run().is_empty());
    assert_stalled(&world.decide().report, Reason::ReleaseBlocked, "platform/other");
    world.order(keys::ROLLOUT_NOW);
    world.assert_on(1, "");
}

#[test]
fn min_age_takes_the_newest_that_is_old_enough_and_a_blocked_one_is_never_taken() {
    let mut world = World::ready(json!({"releaseVersion": "Latest"}));
    world.edit_cluster(json!({"releases": {"minAge": "3h"}}));
    world.releases.push(RELEASES[1]);
    world.assert_on(0, "waits until 2027-01-15T11:00:00Z");
    world.wait(2 * HOUR);
    world.releases.push(RELEASES[2]);
    world.assert_on(0, "waits until 2027-01-15T13:00:00Z");
    world.wait(HOUR);
    world.assert_on(1, RELEASES[2]);

    world.edit_cluster(json!({"releases": {"blocked": [RELEASES[2]]}}));
    world.wait(99 * HOUR);
    world.assert_on(1, "spec.releases.blocked");
    assert_eq!(world.status().due_roll, None);
}

#[test]
fn blocking_a_release_in_the_middle_of_its_roll_goes_back() {
    let mut world = World::ready(json!({"releaseVersion": "Latest", "desiredCapacity": 3}));
    world.releases.push(RELEASES[1]);
    world.run_to("terminate");
    world.edit_cluster(json!({"releases": {"blocked": [RELEASES[1]]}}));
    world.assert_on(0, "blocked");
}

#[test]
fn an_edit_keeps_the_release_and_rollout_now_takes_the_one_that_waits_and_no_later_one() {
    let mut world = following();
    world.edit(json!({"volumeSize": 100}));
    world.assert_on(0, "has yet to serve");
    world.order(keys::ROLLOUT_NOW);
    world.assert_on(1, "");
    world.releases.push(RELEASES[2]);
    world.assert_on(1, "has yet to serve");
}

#[test]
fn a_new_kubernetes_version_waits_until_the_followed_cluster_has_run_it() {
    let mut world = following();
    world.upgrade_control_plane("1.35");
    world.edit(json!({"version": "1.35"}));
    assert!(world.run().is_empty());
    let nothing = "nothing in cluster staging runs AmazonLinux2023 of Kubernetes 1.35";
    assert_waiting(&world.decide().report, Reason::WaitingForPromotion, nothing);
    world.staging_has(&[served("1.35.0-20260101", -2 * HOUR, None)]);
    world.releases.push("1.35.1-20270101");
    assert_eq!(world.settles_on().0, "1.35.0-20260101");
}

#[test]
fn a_new_group_waits_for_no_promotion_and_takes_the_release_with_the_best_record() {
    for (periods, taken) in [(vec![served(RELEASES[0], 0, None)], 0), (Vec::new(), 1)] {
        let mut world = World::new(json!({"releaseVersion": "Latest"}));
        world.facts.fleet = following().facts.fleet;
        world.releases.push(RELEASES[1]);
        world.staging_has(&periods);
        assert_eq!(world.settles_on().0, RELEASES[taken]);
    }
}

#[test]
fn following_that_can_promote_nothing_is_a_finding_even_before_there_is_a_release() {
    for (staging_follows, words) in [
        (None, "there is no WorkloadCluster staging"),
        (Some(&["dev"][..]), "dev follows staging follows dev"),
        (Some(&[][..]), "nothing in cluster staging runs AmazonLinux2023 of Kubernetes 1.34"),
    ] {
        let mut world = World::ready(json!({"releaseVersion": "Latest"}));
        world.edit_cluster(json!({"releases": {"follow": ["staging"]}}));
        if let Some(follows) = staging_follows {
            world.add_cluster("staging", follows);
        }
        world.run();
        let findings = &world.status().progress.findings;
        assert!(findings.iter().any(|it| it.code == "never-promoted" && it.message.contains(words)), "{findings:?}");
        world.releases.push(RELEASES[1]);
        world.assert_on(0, words);
    }
}

#[test]
fn a_restore_keeps_the_time_served_and_takes_no_release_until_the_others_could_have_spoken() {
    let mut world = World::new(json!({"releaseVersion": "Latest"}));
    world.apps.dates_nodes = true;
    world.run();
    let before = world.status().releases.served.clone();
    world.wait(HOUR);
    world.releases.push(RELEASES[1]);
    world.restore();
    world.group().metadata.creation_timestamp = Some(Time(at(HOUR)));
    world.assert_on(0, "in case a restore");
    assert_eq!(world.status().releases.served, before);
    world.wait(300);
    world.assert_on(1, "");
}
