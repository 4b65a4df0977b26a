use drover_core::access::{
    self, Arn, AwsAuth, Claim, Claimant, ClaimantKind, Data, Health, Identity, Inputs, Intent, Ledger, Plan, Request,
    SectionName,
};
use drover_core::report::Report;
use drover_crds::{GroupType, NodeType};
use serde_json::Value;

use crate::fuzzing::{fuzz, samples_in};

/// No sample has it, and no mutation comes near.
const ROLE: &str = "arn:aws:iam::999988887777:role/fuzzed";

/// The text of each section of each recorded ConfigMap.
fn samples() -> Vec<Vec<u8>> {
    let manifests = samples_in("tests/data/aws-auth").into_iter().map(|file| String::from_utf8(file).unwrap());
    let data =
        manifests.filter_map(|text| serde_saphyr::from_str::<Value>(&text).unwrap()["data"].as_object().cloned());
    data.flatten().filter_map(|(_, section)| Some(section.as_str()?.into())).collect()
}

fn plan(aws_auth: &Data, ledger: &Ledger, role: &Arn) -> Result<Plan, Report> {
    let claimant = Claimant { kind: ClaimantKind::NodeGroup, namespace: "platform".into(), name: "workers".into() };
    let request = Request {
        intent: Intent::Claims(vec![Claim::for_nodes(role, GroupType::SelfManaged, NodeType::Linux)]),
        ..Request::new(claimant, jiff::Timestamp::UNIX_EPOCH)
    };
    access::plan(Inputs {
        requests: &[request],
        aws_auth,
        ledger,
        salvage: &Data::new(),
        operator: None,
        protected: &[],
        tenants: &[],
        usage: &[].into(),
        usage_error: None,
        deletion: None,
        principals: &[].into(),
        interference: None,
        is_suspended: false,
        cluster_reads_aws_auth: true,
    })
}

#[test]
fn a_role_can_be_added_to_any_aws_auth_and_nothing_else_is_lost() {
    let role: Arn = ROLE.parse().unwrap();
    fuzz(&samples(), 1500, |input| {
        let text = String::from_utf8_lossy(input).into_owned();
        let mut data: Data = SectionName::ALL.map(|name| (name.to_string(), text.clone())).into();
        let before = AwsAuth::read(&data);
        let Ok(first) = plan(&data, &Ledger::default(), &role) else {
            assert!(matches!(before.roles.health(), Health::PastLimit(_)), "only a stated limit may stop a node role");
            return false;
        };
        if before.sections().iter().any(|section| matches!(section.health(), Health::PastLimit(_))) {
            assert_eq!(first.edits, Data::new());
            return false;
        }

        assert_eq!(first.edits.keys().collect::<Vec<_>>(), ["mapRoles"]);
        data.extend(first.edits);
        let after = AwsAuth::read(&data);
        assert_eq!(after.node_identity(&role.key()), Some(&Identity::node(NodeType::Linux)));
        let values: Vec<_> = after.roles.values().collect();
        assert_eq!(values[..values.len() - 1], before.roles.values().collect::<Vec<_>>());
        assert_eq!(first.salvage.values().eq([&text]), before.roles.is_broken(), "broken text is saved");

        let ledger = Ledger::read(&first.ledger_after.to_data()).unwrap();
        let second = plan(&data, &ledger, &role).unwrap();
        assert_eq!((second.edits, second.ledger_after), (Data::new(), ledger));
        !before.roles.is_broken()
    });
}

#[test]
fn removing_an_entry_leaves_the_meaning_of_every_other() {
    fuzz(&samples(), 1500, |input| {
        let read = |text: &str| access::Section::read(SectionName::Roles, Some(text));
        let mut section = read(&String::from_utf8_lossy(input));
        let Some(key) = section.entries().next().map(|entry| access::Key::of(&entry.principal)) else { return false };
        let others: Vec<_> = section.entries().skip(1).cloned().collect();
        let (position, _) = section.entries_of(&key).next().unwrap();
        section.remove(position);
        assert_eq!(read(&section.render().unwrap()).entries().cloned().collect::<Vec<_>>(), others);
        true
    });
}
