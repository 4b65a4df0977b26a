use drover_tools::eksctl::{self, Conversion, Options};
use serde_json::{Value, json};

use super::{HEADER, assert_said, convert, read_key, said};
use crate::document::source;
use crate::support::iam;

/// One to a line, from line 5. `@` stands for the start of an ARN.
#[track_caller]
fn mappings(items: &[&str]) -> Conversion {
    convert(&format!("iamIdentityMappings:\n- {}", items.join("\n- ").replace('@', &iam(""))))
}

fn specs(conversion: &Conversion) -> Value {
    let named = conversion.resources.mappings.iter().map(|mapping| {
        let mut spec = json!(mapping.spec);
        assert_eq!(spec.as_object_mut().unwrap().remove("cluster").unwrap(), "dev");
        (mapping.metadata.name.clone().unwrap(), spec)
    });
    named.collect()
}

#[test]
fn each_principal_gets_a_mapping_named_after_it() {
    let conversion = mappings(&[
        "{arn: '@role/Admin_Role', username: 'admin:{{SessionName}}', groups: [system:masters]}",
        "{arn: '@user/admin-role', username: 1000}",
        "{account: 012345678901}",
        "{arn: '@role/karpenter', username: 'system:node:{{EC2PrivateDNSName}}', groups: [system:nodes, system:bootstrappers]}",
    ]);
    let expected = json!({
        "admin-role": {"arn": iam("role/Admin_Role"), "username": "admin:{{SessionName}}", "groups": ["system:masters"]},
        "dev-admin-role": {"arn": iam("user/admin-role"), "username": "1000"},
        "account-012345678901": {"account": "012345678901"},
        "karpenter": {"arn": iam("role/karpenter"), "nodeType": "Linux"},
    });
    assert_eq!((specs(&conversion), said(&conversion)), (expected, String::new()));
}

#[test]
fn of_duplicates_the_one_in_effect_is_kept() {
    let first = "{arn: '@role/ci', username: first}";
    let last_wins = mappings(&[first, "{arn: '@role/CI', username: second}"]);
    assert_eq!(specs(&last_wins), json!({"ci": {"arn": iam("role/CI"), "username": "second"}}));
    assert_said(&last_wins, 0, "Warning 5: iamIdentityMappings[0]: left out, since line 6 maps the same principal");

    let refrains = mappings(&[first, "{arn: '@role/ci', username: second, noDuplicateARNs: true}"]);
    assert_eq!(specs(&refrains)["ci"]["username"], "first");

    let entry =
        format!("accessConfig: {{accessEntries: [{{principalARN: '{}', kubernetesUsername: entry}}]}}", iam("role/ci"));
    let overridden = convert(&format!("{entry}\niamIdentityMappings: [{}]", first.replace('@', &iam(""))));
    assert_eq!(specs(&overridden)["ci"]["username"], "entry");
}

#[test]
fn an_entry_that_a_roles_path_keeps_from_matching_is_not_brought_to_life() {
    let dead = "{arn: '@role/path/ci', username: dead, groups: [system:masters]}";
    let alone = mappings(&[dead]);
    assert_eq!(specs(&alone)["ci"]["suspend"], true);
    assert_said(&alone, 0, "matches no caller today");
    assert_eq!(specs(&mappings(&["{arn: '@role/ci', username: live}", dead]))["ci"]["username"], "live");
    assert_eq!(said(&mappings(&["{arn: '@user/path/ci', username: ci}"])), "");
}

#[test]
fn a_service_needs_the_clusters_account() {
    let service = "{serviceName: emr-containers, namespace: emr}";
    let role = "role/AWSServiceRoleForAmazonEMRContainers";
    assert_said(&mappings(&[service]), 1, "give that with --account");

    let guessed = mappings(&[service, "{arn: '@role/ci', username: ci}"]);
    assert_said(&guessed, 0, "the cluster is taken to be in 111122223333");
    assert_eq!(
        specs(&guessed)["awsserviceroleforamazonemrcontainers"],
        json!({"arn": iam(role), "username": "emr-containers"})
    );

    let text = format!("{}iamIdentityMappings: [{service}]", HEADER.replace("eu-west-1", "cn-north-1"));
    let options = Options { namespace: "platform", account: Some("444455556666"), read_key: &read_key };
    let stated = eksctl::convert(&[source(&text)], &options).resources;
    assert_eq!(stated.mappings[0].spec.arn, Some(format!("arn:aws-cn:iam::444455556666:{role}")));
}

#[test]
fn access_entries_keep_their_policies_and_scopes() {
    let policy = json!({
        "policyARN": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy",
        "accessScope": {"type": "namespace", "namespaces": ["dev-*"]},
    });
    let entries = json!([
        {"principalARN": iam("role/viewer"), "type": "STANDARD", "kubernetesGroups": ["a"], "accessPolicies": [policy]},
        {"principalARN": iam("role/windows"), "type": "EC2_WINDOWS"},
        {"principalARN": iam("role/fargate"), "type": "FARGATE_LINUX"},
    ]);
    let conversion = convert(&format!("accessConfig: {{accessEntries: {entries}}}"));
    let expected = json!({
        "viewer": {"arn": iam("role/viewer"), "groups": ["a"], "accessPolicies": [policy]},
        "windows": {"arn": iam("role/windows"), "nodeType": "Windows"},
    });
    assert_eq!(specs(&conversion), expected);
    assert_said(&conversion, 1, "no entry of type FARGATE_LINUX");
}

#[test]
fn a_mapping_that_drover_would_refuse_is_left_out_whole() {
    let conversion = mappings(&[
        "{arn: '@role/ci', username: 'ci:{{AccountID}} ', groups: [a]}",
        "{arn: '@instance-profile/x', username: x}",
    ]);
    assert_eq!(specs(&conversion), json!({}));
    assert!(said(&conversion).contains("iamIdentityMappings[0].username: must not be empty, hold control"));
    assert!(said(&conversion).contains("iamIdentityMappings[1].arn: is an instance profile") && conversion.losses > 0);
}
