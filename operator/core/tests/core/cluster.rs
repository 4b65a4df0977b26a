//! Which WorkloadCluster speaks for a cluster, and when "not found" means gone.

use drover_core::cluster::{check_account, check_sole, not_found};
use drover_crds::{Reason, WorkloadCluster};
use serde_json::json;

use crate::support::{ACCOUNT, CLUSTER_ARN, assert_stalled, at, cluster, workload_cluster};

fn pointer(name: &str, created: i64, recorded: Option<&str>) -> WorkloadCluster {
    workload_cluster(json!({"metadata": {"name": name, "creationTimestamp": at(created)}, "status": {"arn": recorded}}))
}

#[test]
fn only_api_mode_ignores_aws_auth() {
    for (mode, reads) in [("CONFIG_MAP", true), ("API_AND_CONFIG_MAP", true), ("API", false)] {
        let mut cluster = cluster();
        cluster.authentication_mode = mode.into();
        assert_eq!(cluster.reads_aws_auth(), reads, "{mode}");
    }
}

#[test]
fn credentials_of_another_account_are_refused_once_the_cluster_is_recorded() {
    assert_eq!(check_account(&pointer("dev", 0, None), "444455556666"), Ok(()));
    let recorded = pointer("dev", 0, Some(CLUSTER_ARN));
    assert_eq!(check_account(&recorded, ACCOUNT), Ok(()));
    assert_stalled(&check_account(&recorded, "444455556666").unwrap_err(), Reason::AccountChanged, "spec.assumeRole");
}

#[test]
fn of_two_pointers_the_one_that_recorded_the_cluster_wins_and_then_the_older() {
    let recorded = Some(CLUSTER_ARN);
    for all in [
        [pointer("winner", 9, recorded), pointer("loser", 0, None)],
        [pointer("winner", 0, recorded), pointer("loser", 9, recorded)],
        [pointer("winner", 0, recorded), pointer("x-later-by-name", 0, recorded)],
    ] {
        assert_eq!(check_sole(&all[0], CLUSTER_ARN, &all), Ok(()));
        assert_stalled(&check_sole(&all[1], CLUSTER_ARN, &all).unwrap_err(), Reason::DuplicateCluster, "winner");
    }
}

#[test]
fn a_namesake_in_another_region_is_no_rival() {
    let all = [pointer("us", 0, Some(&CLUSTER_ARN.replace("eu-west-1", "us-east-1"))), pointer("eu", 9, None)];
    assert_eq!(check_sole(&all[1], CLUSTER_ARN, &all), Ok(()));
}

#[test]
fn a_cluster_is_gone_only_if_it_was_once_there() {
    assert_stalled(
        &not_found(&pointer("dev", 0, None), ACCOUNT),
        Reason::ClusterNotFound,
        "no cluster dev in eu-west-1",
    );
    assert_stalled(&not_found(&pointer("dev", 0, Some(CLUSTER_ARN)), ACCOUNT), Reason::ClusterGone, CLUSTER_ARN);
}
