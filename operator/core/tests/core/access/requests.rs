//! What a resource asks for. Not having said is never the same as having given up.

use drover_core::access::{Claim, Identity, Intent, Request};
use drover_core::iam::permission_set::PermissionSets;
use drover_core::precheck::CascadingDeletion;
use drover_crds::Reason;
use serde_json::json;

use crate::support::identities::{fargate, key, linux, person, windows};
use crate::support::site::{managed_nodes_on, maps};
use crate::support::{assert_stalled, at, iam, identity_mapping, merged, node_group, workload_cluster};

#[test]
fn a_group_claims_what_its_status_says_and_leaves_only_when_that_is_nothing() {
    let claimed = json!({"status": {"claims": [{"roleARN": iam("role/eks/nodes"), "type": "Managed"}]}});
    let claims = || Intent::Claims(vec![managed_nodes_on("role/eks/nodes")]);
    let deleted = json!({"deletionTimestamp": at(1)});
    for (patch, intent) in [
        (json!({}), claims()),
        (json!({"metadata": deleted}), claims()),
        (json!({"status": {"claims": []}}), Intent::Claims(Vec::new())),
        (json!({"metadata": deleted, "status": {"claims": []}}), Intent::Leaving),
        (json!({"metadata": deleted, "status": null}), Intent::Frozen),
        (json!({"metadata": deleted, "spec": {"deletionPolicy": "Orphan"}, "status": {"claims": []}}), Intent::Frozen),
        (json!({"metadata": {"finalizers": []}}), Intent::Frozen),
        (json!({"metadata": {"namespace": "elsewhere"}}), Intent::Frozen),
        (json!({"spec": {"suspend": true}}), Intent::Frozen),
        (json!({"status": {"claims": [{"roleARN": "garbled", "type": "Managed"}]}}), Intent::Frozen),
    ] {
        let group = node_group(merged(claimed.clone(), patch.clone()));
        assert_eq!(Request::of_group(&group, &workload_cluster(json!({}))).intent, intent, "{patch}");
    }
}

#[test]
fn a_stalled_suspended_or_deleted_group_is_not_about_to_claim() {
    let stalled =
        json!({"type": "Stalled", "status": "True", "reason": "", "message": "", "lastTransitionTime": at(0)});
    for (patch, will_claim) in [
        (json!({}), true),
        (json!({"status": {"observedGeneration": 0, "conditions": [stalled]}}), true),
        (json!({"status": {"observedGeneration": 1, "conditions": [stalled]}}), false),
        (json!({"spec": {"suspend": true}}), false),
        (json!({"metadata": {"deletionTimestamp": at(1)}}), false),
    ] {
        let group = node_group(merged(json!({"spec": {"iam": {"instanceRoleARN": iam("role/nodes")}}}), patch.clone()));
        let request = Request::of_group(&group, &workload_cluster(json!({})));
        assert_eq!(request.will_claim(&key("role/nodes")), will_claim, "{patch}");
        assert!(!request.will_claim(&key("role/other")));
    }
}

#[test]
fn a_mapping_gives_up_its_grant_only_by_a_deletion_that_is_allowed() {
    let deleted = json!({"deletionTimestamp": at(5)});
    let cascade = CascadingDeletion { of: "namespace platform".into(), since: at(4) };
    let ada = json!({"username": "ada", "groups": ["ada"]});
    for (patch, cascade, intent) in [
        (json!({"spec": ada}), None, Intent::Claims(vec![maps("role/admin", person("ada"))])),
        (json!({"metadata": deleted}), None, Intent::Leaving),
        (json!({"metadata": deleted}), Some(&cascade), Intent::Frozen),
        (json!({"metadata": deleted, "spec": {"deletionPolicy": "Orphan"}}), None, Intent::Frozen),
        (json!({"metadata": {"finalizers": []}}), None, Intent::Frozen),
        (json!({"spec": {"arn": "garbled"}}), None, Intent::Frozen),
    ] {
        let request = Request::of_mapping(
            &identity_mapping(patch.clone()),
            &workload_cluster(json!({})),
            cascade,
            &PermissionSets::default(),
        );
        assert_eq!(request.intent, intent, "{patch}");
    }
}

fn claim(spec: &serde_json::Value) -> Result<Claim, drover_core::report::Report> {
    Claim::for_mapping(&identity_mapping(json!({"spec": spec})).spec)
}

#[test]
fn a_mappings_identity_comes_from_its_fields_or_its_node_type() {
    for (spec, identity) in [
        (json!({"groups": ["a"]}), Identity { username: iam("role/admin"), groups: vec!["a".into()] }),
        (json!({"nodeType": "Windows"}), windows()),
        (json!(linux()), linux()),
    ] {
        assert_eq!(claim(&spec).unwrap().identity, identity);
    }
}

#[test]
fn a_mapping_that_could_not_work_or_be_taken_back_is_refused_by_field() {
    let masters =
        json!({"username": linux().username, "groups": ["system:bootstrappers", "system:nodes", "system:masters"]});
    for (spec, field) in [
        (json!({"account": "444455556666"}), "either spec.arn or spec.account"),
        (json!({"arn": null, "account": "12"}), "spec.account"),
        (json!({"arn": "arn:aws:sts::111122223333:assumed-role/a/b"}), "spec.arn"),
        (json!(fargate()), "spec.username"),
        (masters, "spec.groups"),
    ] {
        assert_stalled(&claim(&spec).unwrap_err(), Reason::InvalidSpec, field);
    }
}
