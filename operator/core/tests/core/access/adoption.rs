//! eksctl's share of an adopted stack's role goes with that stack, and never a sibling's.

use drover_core::access::Claim;
use drover_core::access::usage::User;

use crate::support::eks::linux_entry;
use crate::support::identities::linux;
use crate::support::site::{Edit, Mode, Site, WRITES, nodes_on};

const ROLE: &str = "role/nodes";
const STACK: &str = "eksctl-dev-nodegroup-old";

/// Group `a` has adopted one of eksctl's stacks on the role.
fn adopted(mode: Mode, siblings: usize) -> Site {
    let mut site = Site::in_mode(mode);
    for number in 0..=siblings {
        site.stranger_appends(ROLE, &linux());
        site.used_by(
            ROLE,
            if number == 0 { User::DroverStack(STACK.into()) } else { User::EksctlStack(format!("s{number}")) },
        );
    }
    site.eks.stranger_puts(ROLE, linux_entry());
    site.group("a", Claim { adopted_stack: Some(STACK.into()), ..nodes_on(ROLE) });
    site.settle();
    site
}

fn stack_goes(site: &mut Site) {
    site.in_use.values_mut().for_each(|users| users.retain(|user| !user.is_stack(STACK)));
}

#[test]
fn one_copy_goes_when_the_stack_has_gone_wherever_the_operator_is_killed() {
    for writes in 0..=WRITES {
        let mut site = adopted(Mode::ConfigMap, 1);
        assert_eq!(site.entries(ROLE).len(), 3);
        stack_goes(&mut site);
        site.group("a", nodes_on(ROLE));
        site.pass();
        site.crash_after(writes);
        site.settle();
        assert_eq!(site.entries(ROLE).len(), 2, "after {writes} writes");
        site.delete("a");
        site.settle();
        assert_eq!((site.entries(ROLE), site.has("a")), (vec![linux()], false), "the sibling's stays");
    }
}

#[test]
fn the_role_goes_with_its_last_user_in_every_mode_and_no_sooner() {
    for (mode, siblings) in
        [Mode::ConfigMap, Mode::Mixed, Mode::Api].into_iter().flat_map(|mode| [(mode, 0), (mode, 1)])
    {
        let mut site = adopted(mode, siblings);
        stack_goes(&mut site);
        site.delete("a");
        site.settle();
        assert_eq!((site.access(ROLE).is_some(), site.has("a")), (siblings > 0, false), "{mode:?}");
        site.eksctl_removes_a_copy(ROLE);
        site.in_use.clear();
        site.settle();
        assert_eq!(site.access(ROLE), None, "{mode:?}");
    }
}

#[test]
fn nothing_goes_for_a_stack_that_is_still_there_or_whose_group_was_orphaned() {
    let changes: [Edit; 2] = [|site| site.orphan("a"), |site| _ = site.group("a", nodes_on(ROLE))];
    for change in changes {
        let mut site = adopted(Mode::ConfigMap, 0);
        change(&mut site);
        assert!(site.settle().questions.is_empty());
        assert_eq!(site.entries(ROLE).len(), 2);
    }
}

#[test]
fn a_siblings_copy_stays_even_if_someone_has_collapsed_the_duplicates() {
    let mut site = adopted(Mode::ConfigMap, 1);
    site.eksctl_removes_a_copy(ROLE);
    stack_goes(&mut site);
    site.delete("a");
    site.settle();
    assert_eq!(site.entries(ROLE), [linux()]);
}

#[test]
fn an_entry_that_the_stack_took_along_is_made_again_for_the_next_revision() {
    let mut site = adopted(Mode::Api, 0);
    stack_goes(&mut site);
    site.eks.stranger_deletes(ROLE);
    site.group("a", nodes_on(ROLE));
    site.settle();
    assert_eq!(site.access(ROLE), Some(linux()));
}
