//! When aws-auth is broken, deleted, or not Drover's to write.

use drover_core::access::usage::User;
use drover_core::access::{Identity, Intent, Interference, Lapse, SectionName};
use drover_crds::{AccessBackend, Reason};

use crate::support::identities::{fargate, key, linux, named, person, windows};
use crate::support::site::{Answers, Mode, Site, codes, maps, nodes_on};
use crate::support::{arn, assert_stalled, assert_waiting, at, iam};

/// A group and a mapping of Drover's, among others' nodes and people.
fn busy() -> Site {
    let mut site = Site::default();
    site.operator = Some(arn("role/drover"));
    site.stranger_appends("role/drover", &person("drover"));
    site.stranger_appends("role/eksctl", &linux());
    site.stranger_appends("role/eksctl", &linux());
    site.stranger_appends("role/fargate", &fargate());
    site.stranger_appends("role/contractor", &person("contractor"));
    site.stranger_appends("user/bo", &person("bo"));
    site.group("workers", nodes_on("role/nodes"));
    site.mapping("admins", maps("role/admin", person("ada")));
    site.settle();
    site
}

fn break_section(site: &mut Site, name: &str) -> String {
    let broken = format!("{}\tgroups: []\n", site.aws_auth[name]);
    site.write(name, &broken);
    broken
}

fn copies(site: &Site) -> [usize; 6] {
    ["drover", "eksctl", "fargate", "nodes", "admin", "contractor"]
        .map(|name| site.entries(&format!("role/{name}")).len())
}

#[test]
fn starting_with_no_resources_changes_nothing_in_aws_auth() {
    let mut site = Site::default();
    site.aws_auth = busy().aws_auth;
    let plan = site.pass();
    assert!(plan.edits.is_empty());
    assert_eq!(codes(&plan.findings), ["duplicate-identical", "node-role-unclaimed", "node-role-unclaimed"]);
}

#[test]
fn a_broken_section_is_saved_and_gets_back_claims_and_nodes_but_no_other_person() {
    let mut site = busy();
    let broken = break_section(&mut site, "mapRoles");
    let plan = site.pass();
    assert_eq!(copies(&site), [1, 2, 1, 1, 1, 0]);
    assert_eq!(plan.edits.keys().collect::<Vec<_>>(), ["mapRoles"]);
    assert_eq!(site.salvage.values().collect::<Vec<_>>(), [&broken]);
    assert_eq!((plan.answer("workers"), &plan.blocked_by), (Ok(()), &None));

    let line = format!("mapRoles of aws-auth failed to parse at line {}", broken.lines().count());
    assert_stalled(&site.settle().damage.unwrap(), Reason::AwsAuthUnparsable, &line);
    site.salvage.clear();
    assert_eq!(site.settle().damage, None);
}

#[test]
fn an_emptied_config_map_is_rebuilt_and_each_claimant_is_told() {
    let mut site = busy();
    site.aws_auth.clear();
    let plan = site.pass();
    assert_eq!(copies(&site), [1, 2, 1, 1, 1, 0]);
    assert!(site.salvage.is_empty() && site.entries("user/bo").is_empty());
    let restored: Vec<_> = plan.restored.iter().map(|restored| restored.principal.to_string()).collect();
    assert_eq!(restored, [iam("role/nodes"), iam("role/admin")]);
}

#[test]
fn a_strangers_node_role_that_was_removed_on_purpose_does_not_come_back() {
    let mut site = busy();
    site.stranger_strips("role/eksctl");
    site.settle();
    site.aws_auth.clear();
    site.settle();
    assert_eq!(copies(&site), [1, 0, 1, 1, 1, 0]);
}

#[test]
fn an_entry_in_the_other_section_is_put_back_there_and_only_when_that_is_lost() {
    for (section, field, operator) in [("mapUsers", "userarn", "role/drover"), ("mapRoles", "rolearn", "user/drover")] {
        let mut site = Site::default();
        site.operator = Some(arn(operator));
        let text = format!("- {field}: {}\n  username: drover\n", iam(operator));
        site.write(section, &text);
        let before = site.aws_auth.clone();
        site.settle();
        assert_eq!(site.aws_auth, before);

        break_section(&mut site, section);
        site.settle();
        assert_eq!(site.aws_auth, before);
    }
}

#[test]
fn a_broken_section_with_nothing_to_restore_is_left_for_a_person() {
    let mut site = busy();
    let broken = break_section(&mut site, "mapUsers");
    let plan = site.settle();
    assert_stalled(plan.blocked_by.as_ref().unwrap(), Reason::AwsAuthUnparsable, "fix it by hand");
    assert_eq!((&site.aws_auth["mapUsers"], plan.answer("workers")), (&broken, Ok(())));
}

#[test]
fn a_revoked_entry_is_not_left_in_broken_text_to_come_back_when_that_is_mended() {
    let mut site = Site::default();
    site.mapping("ada", maps("user/ada", person("ada")));
    site.settle();
    let broken = break_section(&mut site, "mapUsers");
    site.delete("ada");
    site.settle();
    assert_eq!(site.aws_auth["mapUsers"], "[]\n");
    assert_eq!(site.salvage.values().collect::<Vec<_>>(), [&broken]);
}

#[test]
fn earlier_salvage_gives_way_only_when_there_is_no_room() {
    let mut site = busy();
    let mut breaks = |padding: usize| {
        site.write("mapRoles", &format!("\t{}", "x".repeat(padding)));
        site.pass();
        let mut sizes: Vec<_> = site.salvage.values().map(|text| text.len() - 1).collect();
        sizes.sort_unstable();
        sizes
    };
    assert_eq!(breaks(10), [10]);
    assert_eq!(breaks(600_000), [10, 600_000]);
    assert_eq!(breaks(500_000), [10, 500_000]);
}

#[test]
fn a_section_past_the_readers_limits_is_never_replaced() {
    let mut site = busy();
    site.write("mapRoles", &("[".repeat(99) + &"]".repeat(99)));
    assert_stalled(&site.plan().unwrap_err(), Reason::AwsAuthUnparsable, "simplify it by hand");
}

#[test]
fn node_roles_are_restored_even_while_map_users_is_past_the_readers_limits() {
    let (mut site, unreadable) = (busy(), "[".repeat(99) + &"]".repeat(99));
    site.write("mapUsers", &unreadable);
    site.stranger_strips("role/nodes");
    site.delete("admins");
    let ledger = site.ledger.clone();
    let plan = site.settle();
    assert_eq!((&site.ledger, &site.aws_auth["mapUsers"]), (&ledger, &unreadable));
    assert!(plan.claim_result("workers").claims.values().all(Result::is_ok));
    assert!(site.aws_auth["mapRoles"].contains("role/nodes\n"));
    assert_stalled(&plan.claim_result("admins").on_release().unwrap_err(), Reason::AwsAuthUnparsable, "mapUsers");
}

#[test]
fn while_paused_nothing_is_written_and_whoever_waits_is_told_why() {
    let mut site = busy();
    site.interference = Some(Interference::Paused);
    site.stranger_strips("role/nodes");
    site.delete("admins");
    let before = (site.aws_auth.clone(), site.ledger.clone());
    let plan = site.settle();
    assert_eq!((site.aws_auth.clone(), site.ledger.clone()), before);
    assert_waiting(&plan.refusal("workers"), Reason::AwsAuthPaused, "eks.drover.dev/paused");
    assert_waiting(&plan.claim_result("admins").on_release().unwrap_err(), Reason::AwsAuthPaused, "remove that");

    site.interference = None;
    site.settle();
    assert_eq!(copies(&site), [1, 2, 1, 1, 0, 1]);
}

#[test]
fn a_suspended_cluster_restores_its_grants_and_drops_none() {
    let mut site = busy();
    site.used_by("role/nodes", User::Instance("i-1".into()));
    site.delete("workers");
    site.settle();
    site.is_suspended = true;
    site.request("admins").intent = Intent::Frozen;
    site.in_use.clear();
    site.stranger_strips("role/admin");
    site.settle();
    assert_eq!(copies(&site), [1, 2, 1, 1, 1, 1]);

    site.is_suspended = false;
    site.settle();
    assert!(site.entries("role/nodes").is_empty());
}

#[test]
fn a_deleted_config_map_comes_back_as_it_was_last_seen_and_that_is_reported_until_it_is_reviewed() {
    for is_watched in [true, false] {
        let mut site = busy();
        site.write("mapAccounts", "# Partners\n- '444455556666'\n");
        site.write("notes", "theirs");
        site.mapping("orphan", maps("role/orphan", person("orphan")));
        site.settle();
        site.orphan("orphan");
        let before = site.aws_auth.clone();
        site.delete_aws_auth(is_watched);
        assert_eq!(site.pass().restored.len(), 3);
        assert_eq!(copies(&site), [1, 2, 1, 1, 1, 1]);
        assert_eq!((site.access("user/bo"), site.access("role/orphan")), (Some(person("bo")), Some(person("orphan"))));
        assert!(site.aws_auth["mapAccounts"].contains("444455556666"));
        assert!(!is_watched || site.aws_auth == before);

        let plan = site.settle();
        assert_stalled(&plan.damage.unwrap(), Reason::AwsAuthDeleted, "delete ConfigMap");
        assert!(codes(&plan.findings).contains(&"aws-auth-deleted") && plan.blocked_by.is_none());
        site.salvage.clear();
        assert_eq!(site.settle().damage, None);
    }
}

#[test]
fn whoever_deletes_it_gets_two_seconds_to_make_it_again_unless_there_never_was_one() {
    for (mut site, is_watched, end) in
        [(busy(), true, Some(at(102))), (busy(), false, Some(at(102))), (Site::default(), false, None)]
    {
        site.eks.now = 100;
        site.delete_aws_auth(is_watched);
        assert_eq!(site.deletion.as_ref().unwrap().grace_ends(&site.ledger()), end);
    }
}

#[test]
fn nobody_who_was_revoked_comes_back_with_a_deleted_config_map() {
    for is_watched in [true, false] {
        let mut site = busy();
        site.mapping("barred", maps("role/barred", person("barred")));
        site.settle();
        site.stranger_strips("role/contractor");
        // Only the watch sees an edit that the deletion follows at once.
        if !is_watched {
            site.pass();
        }
        site.delete("admins");
        let barred = site.request("barred");
        (barred.intent, barred.lapse) = (Intent::Frozen, Some(Lapse::NamespaceNotAllowed));
        site.delete_aws_auth(is_watched);
        site.pass();
        assert_eq!((copies(&site), site.access("role/barred")), ([1, 2, 1, 1, 0, 0], None));
        assert_eq!(site.access("user/bo"), Some(person("bo")));
    }
}

#[test]
fn other_people_come_back_only_while_the_cluster_is_to_use_aws_auth() {
    for (backend, bo) in [(AccessBackend::Both, Some(person("bo"))), (AccessBackend::AccessEntries, None)] {
        for is_watched in [true, false] {
            let mut site = busy();
            (site.mode, site.backend) = (Mode::Mixed, backend);
            site.settle();
            site.delete_aws_auth(is_watched);
            site.settle();
            assert_eq!((site.access("user/bo"), site.access("role/eksctl")), (bo.clone(), Some(linux())));
        }
    }
}

#[test]
fn other_people_never_overfill_the_ledger_and_administrators_are_remembered_first() {
    let mut site = Site::default();
    let line =
        |name: &str, group: &str| format!("- {{userarn: '{}', groups: ['{group}']}}\n", iam(&format!("user/{name}")));
    let crowd: String =
        (0..950).map(|number| line(&number.to_string(), &"g".repeat(1035))).collect::<Vec<_>>().concat();
    site.write("mapUsers", &(crowd + &line("root", "system:masters")));
    site.pass();
    assert!(site.ledger.iter().map(|(key, text)| key.len() + text.len()).sum::<usize>() <= 1 << 20);
    assert!(site.ledger().others.len() < 951);
    site.delete_aws_auth(false);
    site.pass();
    assert_eq!(site.access("user/root"), Some(named("", &["system:masters"])));
}

#[test]
fn editing_drovers_entry_in_place_again_and_again_does_not_pile_up_copies() {
    let edits: [fn(usize) -> Identity; 3] = [|round| person(&round.to_string()), |_| linux(), |_| fargate()];
    for edit in edits {
        let mut site = Site::default();
        site.mapping("karpenter", maps("role/nodes", windows()));
        site.settle();
        for round in 0..10 {
            site.edit(SectionName::Roles, |section| {
                let (last, _) = section.entries_of(&key("role/nodes")).next_back().unwrap();
                section.remove(last);
                section.append(&iam("role/nodes"), &edit(round));
            });
            assert_eq!(site.pass().restored.len(), 1);
            assert_eq!(site.access("role/nodes"), Some(windows()));
        }
        assert_eq!(site.entries("role/nodes").len(), 3);
    }
}

#[test]
fn while_every_edit_conflicts_the_cluster_and_whoever_waits_say_so() {
    let mut site = busy();
    site.stranger_strips("role/nodes");
    site.interference = Some(Interference::Contested);
    let plan = site.pass();
    assert_stalled(plan.blocked_by.as_ref().unwrap(), Reason::AwsAuthContested, "audit log");
    assert_stalled(&plan.refusal("workers"), Reason::AwsAuthContested, "audit log");
    assert_eq!(plan.answer("admins"), Ok(()));
}

#[test]
fn escape_codes_in_someones_entry_reach_no_message() {
    let (mut site, hostile) = (Site::default(), "\u{1b}[2J\u{9b}31m\u{202e}");
    site.stranger_appends("role/admin", &named(hostile, &[hostile]));
    site.stranger_appends(&format!("role/{hostile}"), &linux());
    site.write(hostile, "");
    site.mapping("admins", maps("role/admin", person("ada")));
    let plan = site.settle();
    let refusal = plan.refusal("admins").message;
    assert!(
        refusal.contains(r"[\u{1b}[2J\u{9b}31m\u{202e}]") && codes(&plan.findings).contains(&"node-role-unclaimed")
    );
    for message in plan.findings.iter().map(|finding| &finding.message).chain([&refusal]) {
        assert!(message.chars().all(|it| it.is_ascii() && !it.is_control()), "{message:?}");
    }
}
