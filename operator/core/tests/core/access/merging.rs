//! What holds of the merge whatever is in aws-auth, whatever is claimed, and wherever the operator is killed.

use drover_core::access::usage::User;
use drover_core::access::{Claim, ClaimantKind, Identity, Intent};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::support::identities::{fargate, linux, person, windows};
use crate::support::site::{Site, WRITES, managed_nodes_on, maps, nodes_on};
use crate::support::{iam, seeded};

/// Few, so that claims and strangers' entries meet.
const ROLES: [&str; 3] = ["role/a", "role/b", "role/c"];

#[derive(Clone, Debug)]
enum Change {
    Apply(ClaimantKind, String, Box<Claim>),
    Delete(String),
    Freeze(String),
    Orphan(String),
    NodesStart(&'static str),
    NodesEnd,
    StrangerAppends(&'static str, Identity),
    StrangerStrips(&'static str),
    StrangerBreaks,
}

impl Change {
    fn make(&self, site: &mut Site) {
        match self {
            Self::Apply(kind, name, claim) => _ = site.apply(*kind, name, Intent::Claims(vec![Claim::clone(claim)])),
            Self::Delete(name) if site.has(name) => site.delete(name),
            Self::Freeze(name) if site.has(name) => site.request(name).intent = Intent::Frozen,
            Self::Delete(_) | Self::Freeze(_) => {}
            Self::Orphan(name) => site.orphan(name),
            Self::NodesStart(role) => site.used_by(role, User::Instance("i-1".into())),
            Self::NodesEnd => site.in_use.clear(),
            Self::StrangerAppends(role, identity) => site.stranger_appends(role, identity),
            Self::StrangerStrips(role) => site.stranger_strips(role),
            Self::StrangerBreaks => site.write("mapRoles", "\t- broken"),
        }
    }
}

fn role() -> impl Strategy<Value = &'static str> {
    select(&ROLES[..])
}

fn name() -> impl Strategy<Value = String> {
    select(&["group-0", "group-1", "mapping-0", "mapping-1"][..]).prop_map(String::from)
}

fn strangers_identity() -> impl Strategy<Value = Identity> {
    select(vec![linux(), linux(), linux(), windows(), fargate(), person("stranger")])
}

fn strangers_items() -> impl Strategy<Value = Vec<Value>> {
    let entry = (role(), strangers_identity(), prop::bool::weighted(0.2)).prop_map(|(role, identity, is_annotated)| {
        let mut entry = json!({"rolearn": iam(role), "username": identity.username, "groups": identity.groups});
        if is_annotated {
            entry["ticket"] = json!({"id": 7, "open": "no"});
        }
        entry
    });
    let oddities =
        vec![json!({"sso": {"accountID": "1"}}), json!("stray"), json!({"roleARN": iam("role/z"), "groups": 1})];
    vec(prop_oneof![4 => entry, 1 => select(oddities)], 0..5)
}

/// Changes to resources and to AWS. `also` adds a kind of claim for groups.
fn own_change(also: fn(&str) -> Claim) -> impl Strategy<Value = Change> {
    let group = (0..2, role(), select(vec![nodes_on as fn(&str) -> Claim, also])).prop_map(|(number, role, claim)| {
        Change::Apply(ClaimantKind::NodeGroup, format!("group-{number}"), claim(role).into())
    });
    let mapping = (0..2, role(), select(vec![linux(), windows(), windows(), person("ada"), person("bo")]));
    let mapping = mapping.prop_map(|(number, role, identity)| {
        Change::Apply(ClaimantKind::IdentityMapping, format!("mapping-{number}"), maps(role, identity).into())
    });
    prop_oneof![
        4 => group,
        4 => mapping,
        3 => name().prop_map(Change::Delete),
        1 => name().prop_map(Change::Freeze),
        1 => role().prop_map(Change::NodesStart),
        1 => Just(Change::NodesEnd),
    ]
}

fn any_change() -> impl Strategy<Value = Change> {
    prop_oneof![
        14 => own_change(|role| managed_nodes_on(&role.replace('/', "/eks/"))),
        1 => name().prop_map(Change::Orphan),
        2 => (role(), strangers_identity()).prop_map(|(role, identity)| Change::StrangerAppends(role, identity)),
        2 => role().prop_map(Change::StrangerStrips),
        1 => Just(Change::StrangerBreaks),
    ]
}

/// How many whole passes go by, and how many writes of the next.
fn crash() -> impl Strategy<Value = (usize, usize)> {
    (prop_oneof![3 => Just(0_usize), 2 => 1..3_usize], 1..WRITES)
}

fn crash_and_recover(site: &mut Site, (passes, writes): (usize, usize)) {
    for _ in 0..passes {
        site.pass();
    }
    site.crash_after(writes);
    site.settle();
}

fn site_with(items: &[Value]) -> Site {
    let mut site = Site::default();
    site.write(
        "mapRoles",
        &items.iter().flat_map(|item| ["- ".into(), item.to_string(), "\n".into()]).collect::<String>(),
    );
    site.settle();
    site
}

fn sorted(items: &[Value]) -> Vec<String> {
    let canonical = |item: &Value| {
        let mut item = item.clone();
        item.sort_all_objects();
        item.to_string()
    };
    let mut texts: Vec<_> = items.iter().map(canonical).collect();
    texts.sort();
    texts
}

/// The order of one principal's entries has a meaning; the order between principals has none.
fn meaning(site: &Site) -> Vec<Value> {
    let mut items = site.items();
    items.sort_by_key(|item| item["rolearn"].to_string());
    items
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn merging_keeps_every_foreign_entry_and_is_idempotent(
        foreign in strangers_items(),
        steps in vec(vec(own_change(managed_nodes_on), 1..4), 1..5),
    ) {
        let mut site = site_with(&foreign);
        for changes in steps {
            for change in changes {
                change.make(&mut site);
            }
            for _ in 0..5 {
                let plan = site.pass();
                prop_assert!(plan.edits.keys().all(|section| section == "mapRoles"));
                let now = sorted(&site.items());
                let foreign = sorted(&foreign);
                for item in &foreign {
                    let count = |items: &[String]| items.iter().filter(|other| *other == item).count();
                    prop_assert!(count(&now) >= count(&foreign), "{item} was lost from {now:#?}");
                }
            }
            let again = site.plan().unwrap();
            prop_assert!(again.edits.is_empty());
            prop_assert_eq!((again.ledger_before, again.ledger_after), (site.ledger(), site.ledger()));
        }
    }

    #[test]
    fn a_crash_between_any_two_writes_ends_as_the_undisturbed_run_does(
        foreign in strangers_items(),
        steps in vec((any_change(), crash()), 1..10),
    ) {
        let mut undisturbed = site_with(&foreign);
        let mut crashing = undisturbed.clone();
        for (change, crash) in steps {
            change.make(&mut undisturbed);
            undisturbed.settle();
            change.make(&mut crashing);
            crash_and_recover(&mut crashing, crash);
            prop_assert_eq!(meaning(&crashing), meaning(&undisturbed));
            prop_assert_eq!(&crashing.salvage, &undisturbed.salvage);
        }
    }

    #[test]
    fn once_every_resource_has_gone_no_copy_is_leaked_or_lost_despite_crashes(
        foreign in strangers_items(),
        steps in vec((own_change(managed_nodes_on), crash()), 1..8),
        last_crash in crash(),
    ) {
        let mut site = site_with(&foreign);
        for (change, crash) in steps {
            change.make(&mut site);
            crash_and_recover(&mut site, crash);
        }
        site.in_use.clear();
        for request in &mut site.requests {
            request.intent = Intent::Leaving;
        }
        crash_and_recover(&mut site, last_crash);
        prop_assert_eq!(sorted(&site.items()), sorted(&foreign));
        prop_assert!(site.requests.is_empty() && site.ledger().grants.is_empty());
    }
}
