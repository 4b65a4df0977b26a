//! The checks whose breadth no scenario shows.

use std::collections::BTreeMap;

use drover_core::group::diagnosis::{Endpoint, Peer, Permit, Route, SecurityGroup, Subnet, Unread};
use drover_core::group::resolve::{self, Neighbours};
use drover_core::iam::Verdict;
use drover_crds::CheckResult::{self, Failed, Passed, Skipped, Unknown};
use drover_tools::doctor::{Facts, Holder, Network, Rights, checklist};
use serde_json::{Value, json};

use crate::support::{arn, cluster};

fn unread() -> Facts {
    let unread = Unread::not_yet;
    Facts {
        cluster: cluster(),
        refusal: None,
        rights: Err(unread()),
        bootstrap: Err(unread()),
        network: Network {
            endpoint: Err(unread()),
            security_groups: Err(unread()),
            subnets: Err(unread()),
            vpc_endpoints: Err(unread()),
            nat_addresses: Err(unread()),
            neighbours: Err(unread()),
        },
        stacks: Err(unread()),
        managed_groups: Err(unread()),
        autoscalers: Err(unread()),
        aws_auth: Err(unread()),
    }
}

#[track_caller]
fn assert_check(facts: &Facts, name: &str, result: CheckResult, words: &str) {
    let (named, others): (Vec<_>, Vec<_>) = checklist(facts).into_iter().partition(|check| check.name == name);
    assert!(named[0].result == result && named[0].message.contains(words), "{named:?}");
    assert!(others.iter().all(|check| check.result != Failed), "{others:?}");
}

#[test]
fn what_could_not_be_read_is_unknown_and_never_passes() {
    assert!(checklist(&unread()).iter().all(|check| check.result == Unknown));
}

#[test]
fn the_autoscalers_flags_are_read_however_they_are_written() {
    let discovery =
        "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/dev";
    let ignoring = "--balancing-ignore-label=eks.drover.dev/nodegroup";
    for (arguments, result, words) in [
        (json!([discovery]), Passed, ""),
        (json!(["--node-group-auto-discovery", "asg:tag=k8s.io/cluster-autoscaler/dev=owned"]), Passed, ""),
        (json!(["sh", "-c", format!("./run '{discovery}' --v 4")]), Passed, ""),
        (json!([format!("{discovery},kubernetes.io/cluster/dev")]), Passed, ""),
        (json!([format!("{discovery},team=a")]), Failed, "not find"),
        (json!([discovery.replace("/dev", "/prod")]), Failed, "not find"),
        (json!([discovery.replace("/dev", "/$(CLUSTER)")]), Unknown, "variable"),
        (json!([discovery, "--balance-similar-node-groups"]), Failed, ignoring),
        (json!([discovery, "--balance-similar-node-groups=false"]), Passed, ""),
        (json!([discovery, "--balance-similar-node-groups=true", ignoring]), Passed, ""),
        (json!(["--cloud-provider=clusterapi"]), Skipped, ""),
    ] {
        let container = json!({"name": "a", "image": "example.com:5000/cluster-autoscaler:v1.35.0", "args": arguments});
        let deployment = json!({"spec": {"selector": {}, "template": {"spec": {"containers": [container]}}}});
        let facts = Facts { autoscalers: Ok(vec![serde_json::from_value(deployment).unwrap()]), ..unread() };
        assert_check(&facts, "Autoscaler", result, words);
    }
}

#[test]
fn only_a_tool_that_writes_aws_auth_whole_is_a_fault_and_only_where_drover_needs_it() {
    let managed_by = |name: &str| json!({"managedFields": [{"manager": name}]});
    let cases: [(Value, _, _, _); 5] = [
        (managed_by("Terraform"), "CONFIG_MAP", Failed, "Terraform"),
        (json!({"annotations": {"argocd.argoproj.io/tracking-id": "a"}}), "CONFIG_MAP", Failed, "Argo CD"),
        (managed_by("vpcLambda"), "CONFIG_MAP", Passed, "no tool"),
        (managed_by("Terraform"), "API_AND_CONFIG_MAP", Passed, "uses access entries"),
        (managed_by("Terraform"), "API", Passed, "does not read"),
    ];
    for (metadata, mode, result, words) in cases {
        let mut facts = Facts { aws_auth: Ok(serde_json::from_value(metadata).ok()), ..unread() };
        facts.cluster.authentication_mode = mode.into();
        assert_check(&facts, "AwsAuthWriters", result, words);
    }
}

#[test]
fn a_missing_right_names_the_command_that_prints_its_policy() {
    let lacking = || Some(BTreeMap::from([("iam:PassRole".into(), Verdict::NotGranted)]));
    for (holder, lacking, words) in [
        (Holder::Drover(None), lacking(), "lacks iam:PassRole; attach what `drover iam-policy --cluster dev` prints"),
        (Holder::Drover(Some(arn("role/stacks"))), lacking(), "--cloudformation-role-arn arn:"),
        (Holder::CloudFormation, lacking(), "--for-cloudformation"),
        (Holder::Drover(None), None, "IAM has no"),
    ] {
        let facts = Facts { rights: Ok(vec![Rights { role: arn("role/drover"), holder, lacking }]), ..unread() };
        assert_check(&facts, "Rights", Failed, words);
    }
}

#[test]
fn a_private_endpoint_must_admit_the_group_that_new_nodes_get() {
    for (peer, result) in [(cluster().security_group_id, Passed), ("sg-other".into(), Failed)] {
        let inbound = vec![Permit { ports: 443..=443, peer: Peer::Group(peer) }];
        let mut facts = unread();
        facts.network.endpoint = Ok(Endpoint { is_private: true, ..Endpoint::default() });
        facts.network.security_groups =
            Ok([("sg-a".into(), SecurityGroup { inbound, ..SecurityGroup::default() })].into());
        facts.network.neighbours = Ok(Neighbours::default());
        assert_check(&facts, "SecurityGroups", result, "control plane");
    }
}

#[test]
fn a_service_control_policy_is_a_doubt_and_no_fault() {
    let lacking = Some([("ec2:RunInstances".into(), Verdict::ForbiddenByOrganization)].into());
    let rights = Rights { role: arn("role/drover"), holder: Holder::Drover(None), lacking };
    assert_check(&Facts { rights: Ok(vec![rights]), ..unread() }, "Rights", Unknown, "may deny ec2:RunInstances");
}

#[test]
fn a_public_subnet_must_assign_addresses() {
    for (assigns_public_addresses, result) in [(true, Passed), (false, Failed)] {
        let (mut facts, id) = (unread(), cluster().subnet_ids.remove(0));
        let route = Route { destination: "0.0.0.0/0".into(), target: "igw-1".into(), is_blackhole: false };
        let routing = Subnet { id: id.clone(), routes: vec![route], assigns_public_addresses, ..Subnet::default() };
        facts.network.subnets = Ok(vec![(resolve::Subnet { id, is_public: true, ..Default::default() }, routing)]);
        facts.network.neighbours = Ok(Neighbours::default());
        assert_check(&facts, "Subnets", result, "addresses");
    }
}
