use drover_core::access::Request;
use drover_core::access::entries::Entries;
use drover_core::cluster::Cluster;
use drover_tools::access::Backend;
use drover_tools::eksctl::Resources;
use drover_tools::preview::{AccessFacts, Preview, Scope};
use serde_json::{Value, json};

use super::{access_changes, manifest, read, rehearse};
use crate::support::site::Site;
use crate::support::world::World;
use crate::support::{arn, at, cluster, iam, identity_mapping, merged, workload_cluster};

/// A new mapping of `role/team`, in a cluster whose aws-auth maps `role/ci` to `ci`.
fn mapped(mode: &str, patch: Value) -> Preview {
    let spec = merged(json!({"cluster": "dev", "arn": iam("role/team"), "username": "team"}), patch);
    let live = Resources { clusters: vec![workload_cluster(json!({}))], ..Resources::default() };
    let scope = Scope::all(&read(&[manifest("IdentityMapping", "team", &spec)]), live).remove(0);
    let mut entries = Entries::default();
    entries.absorb_listing(Vec::new());
    let access = AccessFacts {
        aws_auth: [("mapRoles".into(), format!("- rolearn: {}\n  username: ci\n", iam("role/ci")))].into(),
        entries: (mode != "CONFIG_MAP").then_some(entries),
        ..AccessFacts::default()
    };
    rehearse(scope, &World::new(json!({})), Cluster { authentication_mode: mode.into(), ..cluster() }, access)
}

#[test]
fn a_grant_goes_to_the_backend_that_the_cluster_reads() {
    for (mode, backend) in
        [("CONFIG_MAP", Backend::AwsAuth), ("API_AND_CONFIG_MAP", Backend::AwsAuth), ("API", Backend::AccessEntry)]
    {
        let preview = mapped(mode, json!({}));
        assert_eq!(access_changes(&preview), ["Grant role/team"], "{mode}");
        let after = preview.access[0].after.as_ref().unwrap();
        assert_eq!((after.backend, after.username.as_str(), preview.resources[0].waits.len()), (backend, "team", 0));
    }
}

#[test]
fn policies_are_granted_where_there_are_entries_and_stall_elsewhere() {
    let policy = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy";
    let patch = json!({"accessPolicies": [{"policyARN": policy, "accessScope": {"type": "cluster"}}]});
    let granted = mapped("API_AND_CONFIG_MAP", patch.clone());
    assert!(granted.access[0].after.as_ref().unwrap().policies.contains_key(policy));
    let refused = mapped("CONFIG_MAP", patch);
    assert_eq!(
        (refused.resources[0].blocked_by.as_ref().unwrap().reason, refused.access.len()),
        ("AccessEntriesRequired", 0)
    );
}

#[test]
fn the_incumbent_wins_unless_it_is_adopted() {
    let refused = mapped("CONFIG_MAP", json!({"arn": iam("role/ci")}));
    assert_eq!((refused.resources[0].blocked_by.as_ref().unwrap().reason, refused.access.len()), ("AlreadyMapped", 0));
    let replaced = mapped("CONFIG_MAP", json!({"arn": iam("role/ci"), "adopt": true}));
    assert_eq!(access_changes(&replaced), ["Change role/ci"]);
    assert_eq!(mapped("CONFIG_MAP", json!({"arn": iam("role/ci"), "username": "ci", "adopt": true})).access, []);
}

/// Pruning a mapping of `role/admin` that has been granted, in a cluster whose aws-auth had `earlier` before that.
fn pruned(groups: &[&str], earlier: &str) -> Preview {
    let mapping = identity_mapping(json!({"spec": {"username": "ada", "groups": groups}}));
    let (resource, mut site) = (workload_cluster(json!({"metadata": {"namespace": null}})), Site::default());
    site.operator = Some(arn("role/drover"));
    site.write("mapRoles", &format!("- {{rolearn: '{}', groups: ['system:masters']}}\n{earlier}", iam("role/drover")));
    site.requests = vec![Request::of_mapping(&mapping, &resource, None, &site.permission_sets)];
    site.settle();

    let manifests = read(&[manifest("WorkloadCluster", "dev", &json!(resource.spec))]);
    let live = Resources { clusters: vec![resource], mappings: vec![mapping], ..Resources::default() };
    let mut scope = Scope::all(&manifests, live).remove(0);
    scope.prune(&manifests, "platform", at(0));
    let access = AccessFacts { ledger: site.ledger(), aws_auth: site.aws_auth, ..AccessFacts::default() };
    rehearse(scope, &World::new(json!({})), cluster(), access)
}

#[test]
fn a_deletion_that_would_be_held_is_foreseen() {
    let entry =
        |role: &str, group: &str| format!("- {{rolearn: '{}', username: ada, groups: ['{group}']}}\n", iam(role));
    for (group, earlier, held_for) in [
        ("ops", entry("role/admin", "ops"), Some("had its access before")),
        ("system:masters", String::new(), Some("last administrator")),
        ("system:masters", entry("role/other", "system:masters"), None),
    ] {
        let preview = pruned(&[group], &earlier);
        let blocked_by = &preview.resources.last().unwrap().blocked_by;
        match held_for {
            Some(cause) => {
                let blocked_by = blocked_by.as_ref().unwrap();
                assert!(blocked_by.reason == "DeletionHeld" && blocked_by.message.contains(cause), "{blocked_by:?}");
                assert_eq!(preview.access, []);
            }
            None => assert_eq!((blocked_by, access_changes(&preview)), (&None, vec!["Revoke role/admin".into()])),
        }
    }
}
