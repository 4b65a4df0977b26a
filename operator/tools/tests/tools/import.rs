//! The manifests that take a cluster over.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_core::access::usage::{RoleUsage, User};
use drover_core::access::{AwsAuth, Claim, Data, Ledger};
use drover_core::adopt::{Candidate, StackObservation, refusal};
use drover_core::cluster::Cluster;
use drover_tools::import::{Grants, Import, import};
use serde_json::{Value, json};

use crate::support::eksctl::{GROUP_LABEL, ROLE, launching, managed, multipart, self_managed};
use crate::support::world::World;
use crate::support::{arn, cluster, iam};

const NODE: &str = "system:node:{{EC2PrivateDNSName}}";

fn run(cluster: &Cluster, stacks: &[StackObservation], aws_auth: &Data, ledger: &Ledger) -> Import {
    let mut role_usage = RoleUsage::default();
    role_usage.add(&iam(ROLE), User::EksctlStack("old".into()));
    role_usage.add(&iam("role/karpenter"), User::Instance("i-1".into()));
    let entries = BTreeSet::from([arn("role/shadowed").key()]);
    let grants = Grants {
        aws_auth: &AwsAuth::read(aws_auth),
        ledger,
        entries: &entries,
        role_usage: &role_usage,
        operator_group: "drover",
    };
    import(cluster, "platform", stacks, grants)
}

fn named(name: &str, mut candidate: Candidate) -> StackObservation {
    candidate.stack.tags.insert(GROUP_LABEL.into(), name.into());
    StackObservation::Found(Box::new(candidate))
}

fn role(name: &str, username: &str, groups: &[&str]) -> Value {
    json!({"rolearn": iam(&format!("role/{name}")), "username": username, "groups": groups})
}

fn aws_auth() -> Data {
    let nodes = ["system:bootstrappers", "system:nodes"];
    let roles = json!([
        role(ROLE.trim_start_matches("role/"), NODE, &nodes),
        role("eks/with-path", NODE, &nodes),
        role("fargate", "system:node:{{SessionName}}", &["system:nodes", "system:node-proxier"]),
        role("karpenter", NODE, &nodes),
        role("odd-nodes", NODE, &["system:nodes", "more"]),
        role("Admin", "former", &["system:masters"]),
        role("admin", "admin:{{SessionName}}", &["viewers"]),
        role("sso/never-matches", "sso", &["system:masters"]),
        role("operator", "operator", &["drover"]),
        role("shadowed", "shadowed", &["system:masters"]),
        role("nameless", "", &["viewers"]),
    ]);
    let user = |name: &str, username: &str| json!({"userarn": iam(name), "username": username});
    let users =
        json!([user("user/staff/ci", "ci"), user("user/Twin", "a"), user("user/twin", "b"), user("root", "root")]);
    let sections = [("mapRoles", roles), ("mapUsers", users), ("mapAccounts", json!(["444455556666"]))];
    sections.into_iter().map(|(name, section)| (name.into(), section.to_string())).collect()
}

#[test]
fn a_cluster_becomes_manifests_and_all_that_is_left_out_is_named() {
    let stacks = [
        named("Web_Servers", self_managed(json!({}))),
        named("system", managed(json!({}))),
        named("tuned", launching(&json!({"CpuOptions": {}}))),
        named("odd", launching(&json!({"InstanceType": "none"}))),
        StackObservation::Unfit(refusal("eksctl-dev-nodegroup-gone", "someone has deleted its group")),
    ];
    let mut import = run(&cluster(), &stacks, &aws_auth(), &Ledger::default());
    assert_eq!(import.resources.groups.pop().unwrap().metadata.name.unwrap(), "tuned");
    let remarks = [import.notes, import.warnings].concat().join("\n");
    insta::assert_snapshot!(format!("{remarks}\n{}", import.resources.to_yaml()));
}

#[test]
fn each_mapping_asks_for_just_what_its_principal_has() {
    let mappings = run(&cluster(), &[], &aws_auth(), &Ledger::default()).resources.mappings;
    assert_eq!(mappings.len(), 4);
    for mapping in mappings {
        let claim = Claim::for_mapping(&mapping.spec).unwrap();
        assert!(AwsAuth::read(&aws_auth()).maps(&claim.principal, &claim.identity), "{claim:?}");
    }
}

#[test]
fn what_drover_already_grants_what_the_cluster_ignores_and_what_does_not_parse_get_no_mapping() {
    let granted = World::ready(json!({})).access;
    let count = |import: &Import| import.resources.mappings.len();
    assert_eq!(count(&run(&cluster(), &[], &granted.aws_auth, &Ledger::default())), 1);
    assert_eq!(count(&run(&cluster(), &[], &granted.aws_auth, &granted.ledger)), 0);

    let by_entries = Cluster { authentication_mode: "API".into(), ..cluster() };
    assert_eq!(count(&run(&by_entries, &[], &aws_auth(), &Ledger::default())), 0);

    let broken = run(&cluster(), &[], &[("mapRoles".into(), "- [".into())].into(), &Ledger::default());
    assert_eq!(broken.warnings, ["mapRoles in aws-auth cannot be read; `drover audit` says why"]);
}

#[test]
fn a_second_import_takes_no_name_of_a_resource_that_exists() {
    let world = World::ready(json!({}));
    let claimant = world.access.ledger.grants.values().flat_map(|grant| &grant.claimants).next().unwrap();
    let stacks = [named(&claimant.name, self_managed(json!({})))];
    let empty = Ledger::default();
    let name =
        |ledger| run(&cluster(), &stacks, &Data::new(), ledger).resources.groups.remove(0).metadata.name.unwrap();
    assert_eq!(name(&empty), claimant.name);
    assert_eq!(name(&world.access.ledger), format!("dev-{}", claimant.name));
}

#[test]
fn a_command_that_may_hold_a_secret_is_flagged_and_not_quoted() {
    let script = ("text/x-shellscript", "export API_TOKEN=hunter2");
    let config = ("application/node.eks.aws", "{apiVersion: node.eks.aws/v1alpha1, kind: NodeConfig, spec: {}}");
    let user_data = BASE64_STANDARD.encode(multipart(&[script, config]));
    let stacks = [named("old", launching(&json!({"UserData": user_data})))];
    assert_eq!(
        run(&cluster(), &stacks, &Data::new(), &Ledger::default()).warnings,
        [
            "old: spec.preBootstrapCommands[0] looks as if it holds a secret; check it before you commit or share the manifest"
        ]
    );
}
