//! `drover access explain` against the sandbox's authenticator, which shares no code with it.

use std::collections::BTreeMap;

use drover_core::access::entries::{AccessEntry, EntryObservation, EntrySpec, Existence};
use drover_core::access::overview::Overview;
use drover_core::access::{AwsAuth, Identity, Key, Ledger};
use drover_sandbox::{self as sandbox, ACCOUNT, AuthMode, Authenticator};
use drover_tools::access::{Backend, explain};
use jiff::Timestamp;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

const INSTANCE: (&str, &str) = ("i-0123", "ip-10-0-0-1.ec2.internal");
const POLICY: &str = "AmazonEKSViewPolicy";

fn arn(resource: &str) -> String {
    let service = if resource.starts_with("assumed-role/") { "sts" } else { "iam" };
    format!("arn:aws:{service}::{ACCOUNT}:{resource}")
}

fn arn_among(resources: &'static str) -> impl Strategy<Value = String> {
    select(resources.split(' ').map(arn).collect::<Vec<_>>())
}

fn name() -> impl Strategy<Value = &'static str> {
    let names = "ada bo x:{{SessionName}} {{SessionNameRaw}} {{AccountID}} system:node:{{EC2PrivateDNSName}} {{other}}";
    select(names.split(' ').collect::<Vec<_>>())
}

/// Mostly a list of entries, some of them under the wrong field or with groups of the wrong type.
fn section(field: &'static str) -> impl Strategy<Value = String> {
    let principal =
        arn_among("role/a role/a role/A role/b role/eks/a user/u user/U user/staff/u assumed-role/a/mei root");
    let groups = prop_oneof![4 => vec(name(), 0..3).prop_map(|it| json!(it)), 1 => Just(json!("scalar"))];
    let field = select(vec![field.into(), field.into(), field.to_uppercase(), "arn".into()]);
    let entry = (field, principal, name(), groups).prop_map(
        |(field, principal, username, groups)| json!({field: principal, "username": username, "groups": groups}),
    );
    prop_oneof![8 => vec(entry, 0..6).prop_map(|it| json!(it).to_string()), 1 => Just("- [".into()), 1 => Just(String::new())]
}

fn entries() -> impl Strategy<Value = Vec<sandbox::AccessEntry>> {
    let kind = select(vec!["STANDARD", "STANDARD", "EC2_LINUX", "EC2_WINDOWS", "FARGATE_LINUX"]);
    let all = btree_map(arn_among("role/eks/a role/b user/staff/u"), (kind, 0..3_u8, prop::bool::weighted(0.25)), 0..3);
    let entry = |(principal, (kind, variety, is_stale)): (String, (&str, u8, bool))| {
        let entry = sandbox::AccessEntry { is_stale, ..sandbox::AccessEntry::of_type(&principal, kind) };
        match (kind, variety) {
            ("STANDARD", 0) => entry.with_username("entry:{{SessionNameRaw}}").with_groups(&["g"]),
            ("STANDARD", 1) => entry.with_policy(POLICY, &["a"]),
            _ => entry,
        }
    };
    all.prop_map(move |all| all.into_iter().map(entry).collect())
}

/// What the command would have read from that cluster.
fn overview(cluster: &Authenticator) -> Overview {
    let observation = |entry: &sandbox::AccessEntry| {
        let identity = Identity { username: entry.username.clone(), groups: entry.groups.clone() };
        let policies = entry.policies.iter().map(|(name, scope)| (name.clone(), scope.iter().cloned().collect()));
        let spec = EntrySpec::described(entry.kind.as_str().into(), identity, policies.collect());
        let (principal, created) = (entry.principal_arn.clone(), Timestamp::UNIX_EPOCH);
        let born = if entry.is_stale { Timestamp::MAX } else { created };
        let existence =
            Existence::Found { arn: principal.parse().unwrap(), id: "id".into(), created: born, trusts_ec2: true };
        (
            Key::of_principal(&principal),
            EntryObservation { entry: Some(AccessEntry { principal, spec, created }), existence },
        )
    };
    let has_entries = cluster.mode != AuthMode::ConfigMap;
    Overview {
        aws_auth: AwsAuth::read(&cluster.aws_auth),
        reads_aws_auth: cluster.mode != AuthMode::Api,
        has_entries,
        observations: cluster.entries.iter().filter(|_| has_entries).map(observation).collect(),
        ledger: Ledger::default(),
        account: ACCOUNT.into(),
    }
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn explain_agrees_with_the_authenticator(
        mode in select(AuthMode::ALL.to_vec()),
        (roles, users) in (section("rolearn"), section("userarn")),
        accounts in select(vec![String::new(), String::new(), format!("- {ACCOUNT}"), "- '444455556666'".into()]),
        entries in entries(),
    ) {
        let aws_auth = [("mapRoles".into(), roles), ("mapUsers".into(), users), ("mapAccounts".into(), accounts)].into();
        let instances = [(INSTANCE.0.into(), INSTANCE.1.into())].into();
        let cluster = Authenticator { mode, aws_auth, entries, instances };
        let overview = overview(&cluster);
        let callers = "assumed-role/a/mei@example.com assumed-role/A/i-0123 assumed-role/b/i-0123 assumed-role/c/mei role/b \
                       user/u user/staff/u root";
        for caller in callers.split(' ').map(arn) {
            let (explained, granted) = (explain(&overview, &caller), cluster.grant_of(&caller));
            // Of two spellings in mapUsers the real authenticator picks at random, and the sandbox's picks one.
            let is_random = explained.reasons.iter().any(|reason| reason.contains("in several ways"));
            prop_assert!(!is_random || ["/U\"", "/A\""].iter().any(|upper| cluster.aws_auth["mapUsers"].contains(upper)));
            let Some(granted) = granted else {
                let may_refuse = is_random && explained.reasons.iter().any(|reason| reason.contains("only EC2 instances"));
                prop_assert!(explained.access.is_empty() || may_refuse, "{caller} is refused: {explained:#?}");
                continue;
            };
            // Only EC2 knows an instance's name.
            let named = |text: &String| {
                if caller.ends_with(INSTANCE.0) { text.replace("{{EC2PrivateDNSName}}", INSTANCE.1) } else { text.clone() }
            };
            let set = |groups: Vec<String>| groups.into_iter().collect::<std::collections::BTreeSet<_>>();
            let agrees = explained.access.iter().any(|access| {
                let policies: BTreeMap<_, Vec<_>> =
                    access.policies.iter().map(|(name, scope)| (name.clone(), scope.iter().cloned().collect())).collect();
                named(&access.username) == granted.identity.username
                    && set(access.groups.iter().map(named).collect()) == set(granted.identity.groups.clone())
                    && (policies, access.backend == Backend::AccessEntry) == (granted.policies.clone(), granted.by_entry)
            });
            prop_assert!(agrees, "{caller} gets {granted:?}: {explained:#?}");
            prop_assert!(explained.access.len() == 1 || is_random);
        }
    }
}
