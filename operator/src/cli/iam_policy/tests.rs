use std::collections::BTreeSet;

use clap::Parser;
use drover_aws::Action;
use serde_json::{Value, json};

use super::document::MAX_MANAGED;
use super::*;
use crate::cli::Command;

const UNPROTECT: &str = "cloudformation:UpdateTerminationProtection";
const ROLE: &str = "arn:aws:iam::111122223333:role/eks/given";
const POLICY: &str = "arn:aws:iam::111122223333:policy/reports";

fn arguments(flags: &[&str]) -> Result<Arguments> {
    match Command::try_parse_from(["drover", "iam-policy"].iter().chain(flags))? {
        Command::IamPolicy(arguments) => Ok(arguments),
        _ => unreachable!(),
    }
}

fn policy(flags: &[&str]) -> Result<Value> {
    Ok(json!(arguments(flags)?.policy()?))
}

fn actions(flags: &[&str]) -> BTreeSet<String> {
    let statements = policy(flags).unwrap()["Statement"].as_array().unwrap().clone();
    let actions = statements.iter().flat_map(|statement| statement["Action"].as_array().unwrap());
    actions.map(|action| action.as_str().unwrap().into()).collect()
}

/// No policy can allow or deny asking who one is.
fn called_actions() -> BTreeSet<String> {
    Action::ALL
        .iter()
        .filter(|action| **action != Action::GetCallerIdentity && !Action::OF_DOCTOR.contains(action))
        .map(|action| action.name().into())
        .collect()
}

fn is_read(action: &str) -> bool {
    [":Describe", ":Get", ":List"].iter().any(|verb| action.contains(verb))
}

#[test]
fn the_operator_may_do_exactly_what_it_calls() {
    let mut needed = called_actions();
    assert!(needed.remove(UNPROTECT) && actions(&["--for-adoption"]).contains(UNPROTECT));
    // AWS checks these too: for a nameless DescribeStacks, for a stack's tags, and for its service role.
    needed.extend(["cloudformation:ListStacks", "cloudformation:TagResource", "iam:PassRole"].map(String::from));
    assert_eq!(actions(&["--cluster=dev", "--cloudformation-role-arn", ROLE]), needed);
    assert_eq!(actions(&["--cluster=dev"]), &needed | &actions(&["--cluster=dev", "--for-cloudformation"]));
    needed.retain(|action| is_read(action));
    assert_eq!(actions(&["--read-only"]), needed);
}

#[test]
fn every_arn_is_in_the_partition() {
    for partition in PARTITIONS {
        for more in ["--output=json", "--for-adoption"] {
            let text = policy(&["--cluster=dev", "--partition", partition, more]).unwrap().to_string();
            assert_eq!(text.matches("\"arn:").count(), text.matches(&format!("\"arn:{partition}:")).count());
        }
    }
}

fn clusters(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("--cluster=production-eu-west-{number}")).collect()
}

fn with_clusters(count: usize, more: &str) -> Arguments {
    let clusters = clusters(count);
    arguments(&clusters.iter().map(String::as_str).chain([more]).collect::<Vec<_>>()).unwrap()
}

#[test]
fn what_would_not_fit_a_roles_inline_policies_is_never_printed_in_silence() {
    let check = |count, more| {
        let arguments = with_clusters(count, more);
        arguments.check_size(&arguments.policy().unwrap())
    };
    assert_eq!(check(1, "--for-adoption").unwrap(), None);
    assert_eq!(check(10, "--output=json").unwrap(), None);
    assert!(check(10, "--for-adoption").unwrap().unwrap().contains("--split"));
    assert!(check(40, "--output=json").unwrap_err().to_string().contains("--split"));
}

/// Each action on each resource under each choice of one value for every condition.
fn grants(policy: &Value) -> BTreeSet<String> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or(vec![value.clone()]);
    let of_statement = |statement: &Value| {
        let operators = statement["Condition"].as_object().into_iter().flat_map(|operators| operators.values());
        let conditions = operators.flat_map(|keys| keys.as_object().unwrap());
        let lists = conditions.map(|(key, values)| (key.as_str(), values));
        let lists = lists.chain(["Action", "Resource"].map(|key| (key, &statement[key])));
        lists.fold(vec![String::new()], |grants, (key, values)| {
            let extended = |grant| list(values).into_iter().map(move |value| format!("{grant} {key}={value}"));
            grants.iter().flat_map(extended).collect()
        })
    };
    list(&policy["Statement"]).iter().flat_map(of_statement).collect()
}

#[test]
fn the_parts_each_fit_a_managed_policy_and_together_allow_the_same() {
    for (count, more) in [(1, "--output=json"), (10, "--for-adoption"), (250, "--output=json"), (250, "--for-adoption")]
    {
        let whole = with_clusters(count, more).policy().unwrap();
        let expected = grants(&json!(whole));
        let mut granted = BTreeSet::new();
        for part in whole.into_parts() {
            assert!(part.size() <= MAX_MANAGED, "{count} {more}: {}", part.size());
            let part = json!(part);
            let ids: Vec<_> = part["Statement"].as_array().unwrap().iter().map(|it| it["Sid"].to_string()).collect();
            assert_eq!(BTreeSet::from_iter(&ids).len(), ids.len(), "{ids:?}");
            granted.extend(grants(&part));
        }
        assert_eq!(granted, expected);
    }
}

#[test]
fn the_partition_follows_the_roles_and_must_agree_with_them() {
    let in_china = policy(&["--node-role-arn", "arn:aws-cn:iam::111122223333:role/nodes"]).unwrap().to_string();
    assert!(in_china.contains("ec2.amazonaws.com.cn") && !in_china.contains("arn:aws:"));
    let error = policy(&["--partition", "aws-cn", "--node-role-arn", ROLE]).unwrap_err();
    assert!(error.to_string().contains("is not in partition aws-cn"), "{error}");
}

#[test]
fn a_flag_that_would_have_no_effect_is_refused() {
    for flags in [
        &["--read-only", "--node-role-arn", ROLE][..],
        &["--cloudformation-role-arn", ROLE, "--node-policy-arn", POLICY],
        &["--custom-node-roles", "--node-boundary-arn", POLICY],
        &["--node-policy-arn", "arn:aws:iam::aws:policy/*"],
        &["--cloudformation-role-arn", ROLE, "--for-cloudformation"],
        &["--assume-role-arn", ROLE, "--read-only"],
        &["--for-adoption", "--node-role-arn", ROLE],
        &["--for-adoption", "--custom-node-roles"],
        &["--node-role-arn", "arn:aws:iam::111122223333:user/nodes"],
    ] {
        assert!(policy(flags).is_err(), "{flags:?}");
    }
}
