//! From aws-auth to access entries, and back as far as EKS allows. Nobody is ever without access on the way.

use drover_core::access::entries::EntrySpec;
use drover_core::access::{Claim, Intent};
use drover_crds::AccessBackend::{self, AccessEntries, Auto, Both};
use drover_crds::Reason;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::eks::{linux_entry, policy, standard};
use crate::support::identities::{linux, person};
use crate::support::site::{Answers, Edit, Mode, Site, WRITES, codes, managed_nodes_on, maps, maps_account, nodes_on};
use crate::support::{arn, assert_stalled, assert_waiting, seeded};

const NODES: &str = "role/nodes";
const ADMIN: &str = "role/admin";

/// Served through aws-auth, in a cluster that has just begun to take entries.
fn mixed() -> Site {
    let mut site = Site::default();
    site.group("workers", managed_nodes_on(NODES));
    site.mapping("ada", maps(ADMIN, person("ada")));
    site.settle();
    site.mode = Mode::Mixed;
    site
}

fn backends() -> impl Strategy<Value = AccessBackend> {
    select(vec![Auto, Both, AccessEntries])
}

#[test]
fn the_cluster_is_ready_once_each_step_is_done() {
    let mut site = mixed();
    site.backend = Both;
    assert_waiting(&site.pass().blocked_by.unwrap(), Reason::WaitingForAccess, "to move to access entries");
    assert_eq!(site.settle().blocked_by, None);
    assert_eq!((site.items().len(), site.eks.in_effect(ADMIN)), (2, Some(standard(person("ada")))));

    site.backend = AccessEntries;
    assert_eq!((site.settle().blocked_by, site.items().len()), (None, 0));
    site.backend = Auto;
    site.settle();
    assert_eq!((site.items().len(), site.eks.spec(ADMIN), site.eks.spec(NODES)), (2, None, Some(linux_entry())));
}

#[test]
fn the_entry_that_eks_made_for_drovers_managed_group_goes_with_it() {
    let mut site = mixed();
    site.eks.stranger_puts(NODES, linux_entry());
    site.settle();
    site.delete("workers");
    site.settle();
    assert_eq!(site.access(NODES), None);
}

#[test]
fn what_cannot_move_stays_in_aws_auth_and_stalls_the_move() {
    let holds: [(Edit, Reason); 3] = [
        (|site| site.protected = vec![arn(ADMIN)], Reason::GrantNotMoved),
        (|site| site.request("ada").intent = Intent::Frozen, Reason::GrantNotMoved),
        (|site| site.eks.delete(ADMIN), Reason::PrincipalNotFound),
    ];
    for (hold, reason) in holds {
        let mut site = mixed();
        hold(&mut site);
        site.backend = AccessEntries;
        let plan = site.settle();
        assert_stalled(&plan.blocked_by.unwrap(), reason, ADMIN);
        assert_eq!((codes(&plan.findings), site.entries(ADMIN)), (vec!["only-in-aws-auth"], vec![person("ada")]));
    }
    let mut site = mixed();
    site.backend = Both;
    site.mapping("partner", maps_account("444455556666"));
    let plan = site.settle();
    assert_eq!(plan.answer("partner"), Ok(()));
    assert_stalled(&plan.blocked_by.unwrap(), Reason::NoEntryEquivalent, "a whole account");
}

#[test]
fn others_copies_of_a_node_role_stay_in_aws_auth() {
    let mut site = mixed();
    site.stranger_appends(NODES, &linux());
    site.backend = AccessEntries;
    site.settle();
    assert_eq!(site.entries(NODES), [linux()]);
}

#[test]
fn a_switch_to_api_without_preparing_is_made_good() {
    let mut site = mixed();
    site.mode = Mode::Api;
    site.write("mapAccounts", &"[".repeat(99));
    let before = site.aws_auth.clone();
    let plan = site.settle();
    assert_eq!((plan.answer("workers"), plan.answer("ada"), plan.blocked_by), (Ok(()), Ok(()), None));
    assert_eq!((site.access(NODES), site.access(ADMIN)), (Some(linux()), Some(person("ada"))));
    assert_eq!(site.aws_auth, before);
}

#[test]
fn policies_take_one_mapping_to_an_entry_and_back() {
    let mut site = mixed();
    site.mapping("ada", Claim { policies: policy("View", &[]), ..maps(ADMIN, person("ada")) });
    site.settle();
    assert_eq!(site.eks.in_effect(ADMIN), Some(EntrySpec { policies: policy("View", &[]), ..standard(person("ada")) }));
    assert_eq!(site.entries(ADMIN), []);
    site.mapping("ada", maps(ADMIN, person("ada")));
    assert_eq!(site.settle().answer("ada"), Ok(()));
    assert_eq!((site.entries(ADMIN), site.eks.spec(ADMIN)), (vec![person("ada")], None));
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn nobody_is_refused_whatever_the_order_of_steps_and_crashes(
        steps in vec((backends(), 0..8_usize, prop::option::of(0..=WRITES)), 1..8),
    ) {
        let mut site = mixed();
        for (backend, passes, crash) in steps.into_iter().chain([(Both, 15, None)]) {
            site.backend = backend;
            for pass in 0..=passes {
                match crash.filter(|_| pass == passes) {
                    Some(writes) => site.crash_after(writes),
                    None => site.pass(),
                };
                prop_assert_eq!((site.access(NODES), site.access(ADMIN)), (Some(linux()), Some(person("ada"))));
            }
        }
        prop_assert_eq!(site.pass().blocked_by, None);
        site.mode = Mode::Api;
        prop_assert_eq!((site.access(NODES), site.access(ADMIN)), (Some(linux()), Some(person("ada"))));
    }

    #[test]
    fn ready_means_in_effect_and_nothing_is_leaked_despite_crashes(
        mode in select(vec![Mode::Mixed, Mode::Api]),
        steps in vec(((0..3_usize, 0..2_usize, 0..5_usize), backends(), 0..7_usize, 0..=WRITES), 1..10),
    ) {
        let mut site = Site::in_mode(mode);
        for ((name, role, kind), backend, passes, writes) in steps {
            let (name, role) = (["a", "b", "c"][name], ["role/x", "role/y"][role]);
            site.backend = backend;
            match kind {
                0 if site.has(name) => site.delete(name),
                0 | 1 => _ = site.mapping(name, nodes_on(role)),
                2 => _ = site.mapping(name, Claim { policies: policy("View", &[]), ..maps(role, person(name)) }),
                _ => _ = site.mapping(name, maps(role, person(name))),
            }
            for _ in 0..passes {
                let plan = site.pass();
                for request in &site.requests {
                    let Some(claim) = request.claims().first() else { continue };
                    if plan.claim_results[&request.claimant].on_claim(&claim.principal.key()).is_ok() {
                        let role = claim.principal.to_string();
                        let access = site.access(role.rsplit(':').next().unwrap());
                        prop_assert_eq!(access.as_ref(), Some(&claim.identity), "{:#?}", site);
                    }
                }
            }
            site.crash_after(writes);
        }
        for request in &mut site.requests {
            request.intent = Intent::Leaving;
        }
        site.settle();
        prop_assert_eq!((site.access("role/x"), site.access("role/y")), (None, None));
        prop_assert!(site.requests.is_empty() && site.ledger().grants.is_empty());
    }
}
