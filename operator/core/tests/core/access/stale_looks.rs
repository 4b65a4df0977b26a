//! EKS may show an entry as it was before Drover's last write.

use drover_core::access::entries::{AccessEntry, EntrySpec, EntryWrite, Expectation};
use drover_crds::NodeType;

use crate::support::eks::{linux_entry, policy, standard};
use crate::support::identities::{key, person, windows};
use crate::support::site::{Answers, Mode, Site, maps};
use crate::support::{at, iam};

const ROLE: &str = "role/nodes";

fn entry(spec: &EntrySpec, created: i64) -> AccessEntry {
    AccessEntry { principal: iam(ROLE), spec: spec.clone(), created: at(created) }
}

#[test]
fn only_an_answer_that_shows_the_writes_is_believed() {
    let (linux, windows) = (linux_entry(), EntrySpec::for_nodes(NodeType::Windows));
    let (ada, viewer) =
        (standard(person("ada")), EntrySpec { policies: policy("View", &[]), ..standard(person("ada")) });
    let (old, old_ada) = (entry(&linux, 1), entry(&ada, 1));
    let making = |spec, old: Option<&AccessEntry>| {
        Expectation::of_success(old.cloned(), &EntryWrite::creating(&iam(ROLE), spec, old))
    };
    let deleting = Expectation::of_success(Some(old.clone()), &[EntryWrite::deleting(&old)]);
    let amending = Expectation::of_success(Some(old_ada.clone()), &EntryWrite::amending(&old_ada, &viewer));
    let failing = Expectation::of_failure(Some(old.clone()));
    let cases = [
        ("made", making(&windows, None), Some(entry(&windows, 9)), vec![None, Some(old.clone())]),
        ("made with a policy", making(&viewer, None), Some(entry(&viewer, 9)), vec![None, Some(entry(&ada, 9))]),
        ("made again", making(&linux, Some(&old)), Some(entry(&linux, 9)), vec![None, Some(old.clone())]),
        ("amended", amending, Some(entry(&viewer, 1)), vec![None, Some(old_ada)]),
        ("deleted", deleting, None, vec![Some(old.clone()), Some(entry(&windows, 0))]),
        ("failed halfway", failing.clone(), None, vec![Some(old.clone())]),
        ("landed unanswered", failing, Some(entry(&windows, 9)), vec![]),
    ];
    for (name, expectation, believed, doubted) in cases {
        assert!(expectation.is_met_by(believed.as_ref()), "{name}");
        for answer in doubted {
            assert!(!expectation.is_met_by(answer.as_ref()), "{name}: {answer:?}");
        }
    }
}

#[test]
fn a_node_role_is_looked_at_for_as_long_as_an_entry_is_in_its_way() {
    let mut site = Site::in_mode(Mode::Api);
    site.mapping("karpenter", maps(ROLE, windows()));
    while site.plan().unwrap().entry_writes.is_empty() {
        site.pass();
    }
    site.crash_after(4);
    site.eks.stranger_puts(ROLE, linux_entry());
    let plan = site.settle();
    assert!(plan.answer("karpenter").is_err() && plan.looks.contains(&key(ROLE)));

    site.eks.stranger_puts(ROLE, EntrySpec::for_nodes(NodeType::Windows));
    let plan = site.settle();
    assert!(plan.answer("karpenter").is_ok() && plan.looks.is_empty());
}
