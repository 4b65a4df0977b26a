//! Access entries: the same claims, ledger and conflict rules.

use drover_core::access::entries::{Entries, EntrySpec, EntryWrite};
use drover_core::access::usage::User;
use drover_core::access::{Claim, GrantSnapshot};
use drover_core::report::Report;
use drover_crds::{AccessBackend, NodeType, Reason, keys};
use serde_json::json;

use crate::support::eks::{fargate_entry, linux_entry, policy, standard};
use crate::support::identities::{key, linux, named, person, windows};
use crate::support::site::{Answers, Edit, Mode, Site, codes, maps, maps_account, nodes_on};
use crate::support::{ACCOUNT, arn, assert_stalled, assert_waiting, iam};

const NODES: &str = "role/nodes";
const ADMIN: &str = "role/admin";

/// Group `workers` and mapping `ada` are served.
fn serving(mode: Mode) -> Site {
    let mut site = Site::in_mode(mode);
    site.group("workers", nodes_on(NODES));
    site.mapping("ada", maps(ADMIN, person("ada")));
    site.settle();
    site
}

/// Passes until the claim is answered with yes.
fn until_granted(site: &mut Site, name: &str) {
    let is_granted = (0..20).any(|_| site.pass().claim_result(name).claims.values().next() == Some(&Ok(())));
    assert!(is_granted, "{site:#?}");
}

#[test]
fn a_grant_is_ready_only_once_its_entry_is_in_effect_and_released_only_once_it_is_not() {
    for (name, claim, spec) in
        [("workers", nodes_on(NODES), linux_entry()), ("ada", maps(NODES, person("ada")), standard(person("ada")))]
    {
        let mut site = Site::in_mode(Mode::Api);
        site.mapping(name, claim);
        until_granted(&mut site, name);
        assert_eq!(site.eks.in_effect(NODES), Some(spec));
        site.delete(name);
        assert!((0..30).any(|_| site.pass().claim_result(name).on_release().is_ok()));
        assert_eq!(site.eks.in_effect(NODES), None);
        assert!(site.aws_auth.is_empty() && site.ledger().grants.is_empty());
    }
}

#[test]
fn a_converged_cluster_asks_for_nothing_and_a_restart_writes_nothing() {
    for mode in [Mode::Mixed, Mode::Api] {
        let mut site = serving(mode);
        let plan = site.pass();
        assert!(plan.looks.is_empty() && plan.questions.is_empty() && plan.due.is_none());
        let before = (site.ledger.clone(), site.eks.writes.len());
        site.crash_after(0);
        let plan = site.settle();
        assert_eq!((site.ledger, site.eks.writes.len()), before);
        assert_eq!((plan.answer("workers"), plan.answer("ada")), (Ok(()), Ok(())));
    }
}

#[test]
fn system_masters_becomes_the_cluster_admin_policy_and_other_groups_stay() {
    let mut site = Site::in_mode(Mode::Api);
    site.mapping("ada", maps(ADMIN, named("{{AccountID}}:{{SessionName}}", &["system:masters", "ops"])));
    site.settle();
    let identity = named(&format!("{ACCOUNT}:{{{{SessionName}}}}"), &["ops"]);
    assert_eq!(site.eks.spec(ADMIN), Some(EntrySpec { policies: policy("ClusterAdmin", &[]), ..standard(identity) }));
}

#[test]
fn an_edit_amends_the_entry_and_adds_rights_before_it_takes_any() {
    let mut site = Site::in_mode(Mode::Api);
    site.mapping("ada", Claim { policies: policy("View", &["a", "dev-*"]), ..maps(ADMIN, person("ada")) });
    site.settle();
    site.eks.writes.clear();
    site.mapping("ada", Claim { policies: policy("Edit", &["a"]), ..maps(ADMIN, person("bo")) });
    until_granted(&mut site, "ada");
    assert_eq!(
        site.eks.in_effect(ADMIN),
        Some(EntrySpec { policies: policy("Edit", &["a"]), ..standard(person("bo")) })
    );
    let writes = &site.eks.writes[..];
    assert!(matches!(
        writes,
        [EntryWrite::Associate { .. }, EntryWrite::Update { .. }, EntryWrite::Disassociate { .. }]
    ));
}

#[test]
fn what_no_entry_can_express_is_refused_by_name() {
    let far = Claim::new(&"arn:aws:iam::444455556666:role/nodes".parse().unwrap(), linux());
    for (claim, named) in [
        (maps_account("444455556666"), "a whole account"),
        (maps(ADMIN, named("ada", &["system:monitoring"])), "the group system:monitoring"),
        (maps(ADMIN, named("eks:ada", &[])), "the username eks:ada"),
        (maps(ADMIN, named("{{SessionName}}", &[])), "needs a colon"),
        (maps(ADMIN, named("ada", &["team:{{SessionName}}"])), "has a template"),
        (maps("role/AWSServiceRoleForEMR", person("emr")), "service-linked"),
        (maps(NODES, windows()), "both Linux and Windows"),
        (far, "in the cluster's account"),
    ] {
        let mut site = Site::in_mode(Mode::Api);
        site.group("workers", nodes_on(NODES));
        site.mapping("odd", claim);
        assert_stalled(&site.settle().refusal("odd"), Reason::NoEntryEquivalent, named);
        assert_eq!(site.eks.writes.len(), 1, "only the group's");
    }
}

#[test]
fn fields_that_need_entries_are_refused_in_config_map_mode() {
    let mut site = Site::in_mode(Mode::ConfigMap);
    site.backend = AccessBackend::Both;
    site.mapping("ada", Claim { policies: policy("View", &[]), ..maps(ADMIN, person("ada")) });
    let plan = site.settle();
    assert_stalled(&plan.refusal("ada"), Reason::AccessEntriesRequired, "spec.accessPolicies");
    assert_stalled(&plan.blocked_by.unwrap(), Reason::AccessEntriesRequired, "spec.accessBackend");
    assert!(site.items().is_empty());
}

#[test]
fn an_entry_has_the_path_that_iam_gives_and_waits_for_its_principal() {
    let mut site = Site::in_mode(Mode::Api);
    site.eks.delete(ADMIN);
    site.mapping("ada", maps(ADMIN, person("ada")));
    assert_stalled(&site.settle().refusal("ada"), Reason::PrincipalNotFound, "create it");
    site.eks.create("role/sso/admin");
    assert_eq!(site.settle().answer("ada"), Ok(()));
    assert_eq!(site.eks.stored(&key(ADMIN)).unwrap().principal, iam("role/sso/admin"));
}

#[test]
fn an_entry_that_is_deleted_or_edited_is_restored_and_so_is_one_that_outlives_a_node_role() {
    let damages: [(Edit, usize); 4] = [
        (|site| [NODES, ADMIN].into_iter().for_each(|role| site.eks.stranger_deletes(role)), 2),
        (|site| site.eks.create(NODES), 1),
        (|site| site.eks.create("role/eks/nodes"), 1),
        (|site| [NODES, ADMIN].into_iter().for_each(|role| site.eks.stranger_puts(role, standard(person("root")))), 2),
    ];
    for (damage, restored) in damages {
        let mut site = serving(Mode::Api);
        damage(&mut site);
        site.look_again();
        assert_eq!(site.pass().restored_entries.len(), restored);
        site.settle();
        assert_eq!(site.eks.in_effect(NODES), Some(linux_entry()));
        assert_eq!(site.eks.in_effect(ADMIN), Some(standard(person("ada"))));
    }
}

#[test]
fn someone_elses_entry_wins_unless_a_mapping_adopts_it() {
    let mut site = Site::in_mode(Mode::Api);
    site.eks.stranger_puts(ADMIN, standard(person("root")));
    site.eks.stranger_puts("role/fargate", fargate_entry());
    site.group("on-person", nodes_on(ADMIN));
    site.group("on-fargate", nodes_on("role/fargate"));
    site.mapping("as-fargate", Claim { adopt: true, ..maps("role/fargate", person("ada")) });
    site.mapping("ada", maps(ADMIN, person("ada")));
    let plan = site.settle();
    assert_stalled(&plan.refusal("on-person"), Reason::RoleConflict, "\"root\"");
    assert_stalled(&plan.refusal("on-fargate"), Reason::RoleConflict, "Fargate");
    assert_stalled(&plan.refusal("as-fargate"), Reason::RoleConflict, "Fargate");
    assert_stalled(&plan.refusal("ada"), Reason::AlreadyMapped, "spec.adopt");
    assert_eq!(site.eks.writes, []);

    site.mapping("ada", Claim { adopt: true, ..maps(ADMIN, person("ada")) });
    assert_eq!(site.settle().answer("ada"), Ok(()));
    assert_eq!(site.eks.in_effect(ADMIN), Some(standard(person("ada"))));
}

#[test]
fn a_vanished_mappings_entry_is_kept_from_a_stranger_but_never_given_back() {
    let mut site = serving(Mode::Api);
    site.orphan("ada");
    site.crash_after(0);
    site.mapping("bo", maps(ADMIN, person("bo")));
    let plan = site.settle();
    assert_stalled(&plan.refusal("bo"), Reason::AlreadyMapped, "\"ada\"");
    assert_eq!(codes(&plan.findings), ["claimant-missing"]);

    site.orphan("bo");
    site.eks.stranger_deletes(ADMIN);
    site.settle();
    assert!(site.eks.spec(ADMIN).is_none() && !site.ledger().grants.contains_key(&key(ADMIN)));
}

#[test]
fn a_node_entry_that_eks_or_anyone_else_made_is_used_and_left() {
    for mode in [Mode::Mixed, Mode::Api] {
        let mut site = Site::in_mode(mode);
        site.eks.stranger_puts(NODES, linux_entry());
        site.group("workers", nodes_on(NODES));
        assert_eq!(site.settle().answer("workers"), Ok(()));
        site.delete("workers");
        site.settle();
        assert_eq!((site.has("workers"), site.eks.writes.len(), site.items().len()), (false, 0, 0));
    }
}

#[test]
fn a_shared_roles_entry_stays_while_anything_claims_or_uses_it_or_aws_cannot_say() {
    for mode in [Mode::Mixed, Mode::Api] {
        let mut site = serving(mode);
        site.group("second", nodes_on(NODES));
        site.delete("workers");
        site.settle();
        site.aws_error = Some("Rate exceeded");
        site.delete("second");
        assert_waiting(
            &site.settle().claim_result("second").on_release().unwrap_err(),
            Reason::ReleasingAccess,
            "Rate",
        );
        site.aws_error = None;
        site.used_by(NODES, User::Instance("i-karpenter".into()));
        assert_eq!(codes(&site.settle().findings), ["role-retained"]);
        assert!(!site.eks.writes.iter().any(|write| matches!(write, EntryWrite::Delete { .. })));

        site.in_use.clear();
        site.settle();
        assert_eq!((site.access(NODES), site.ledger().grants.contains_key(&key(NODES))), (None, false));
    }
}

#[test]
fn the_second_look_restores_an_entry_that_was_taken_up_as_it_was_dropped() {
    let mut site = serving(Mode::Api);
    site.delete("workers");
    assert!((0..5).any(|_| !site.pass().entry_writes.is_empty()));
    site.used_by(NODES, User::Instance("i-late".into()));
    site.settle();
    assert_eq!((site.eks.in_effect(NODES), site.has("workers")), (Some(linux_entry()), false));
}

#[test]
fn a_creation_that_lands_after_the_revocation_began_is_not_leaked() {
    let mut site = serving(Mode::Api);
    site.delete("ada");
    assert!((0..5).any(|_| site.pass().due.is_some()));
    site.eks.stranger_puts(ADMIN, standard(person("ada")));
    site.settle();
    assert_eq!((site.eks.spec(ADMIN), site.has("ada")), (None, false));
}

#[test]
fn while_eks_fails_nothing_is_granted_or_released_and_what_works_stays_ready() {
    let mut site = serving(Mode::Api);
    site.eks.failure = Some(Report::waiting(Reason::AwsThrottled, "throttled"));
    site.crash_after(0);
    site.delete("ada");
    site.mapping("bo", maps("user/bo", person("bo")));
    let plan = site.settle();
    assert_eq!(plan.answer("workers"), Ok(()));
    assert_waiting(&plan.refusal("bo"), Reason::AwsThrottled, "throttled");
    assert_waiting(&plan.claim_result("ada").on_release().unwrap_err(), Reason::AwsThrottled, "throttled");
}

#[test]
fn in_mixed_mode_a_grant_that_an_entry_overrides_is_not_ready_unless_that_grants_the_same() {
    let mut site = serving(Mode::Mixed);
    assert_eq!((site.entries(ADMIN), site.eks.spec(ADMIN)), (vec![person("ada")], None));
    site.eks.stranger_puts(ADMIN, standard(person("root")));
    let plan = site.settle();
    assert_stalled(&plan.refusal("ada"), Reason::AccessShadowed, "\"root\"");
    assert_eq!(codes(&plan.findings), ["grant-shadowed"]);

    site.eks.stranger_puts(ADMIN, standard(person("ada")));
    site.eks.known = Entries::default();
    assert_eq!(site.settle().answer("ada"), Ok(()));
}

#[test]
fn a_revocation_that_leaves_another_way_in_says_so() {
    let ways: [(Edit, &str); 2] = [
        (|site| site.eks.stranger_puts(ADMIN, standard(person("root"))), "an access entry, as \"root\""),
        (|site| site.write("mapAccounts", &format!("- '{ACCOUNT}'")), "mapAccounts"),
    ];
    for (open, way) in ways {
        let mut site = serving(Mode::Mixed);
        open(&mut site);
        site.delete("ada");
        let leftovers: Vec<_> = (0..5).flat_map(|_| site.pass().leftovers).collect();
        assert!(matches!(&leftovers[..], [only] if only.message.contains(way)), "{leftovers:?}");
        assert!(site.entries(ADMIN).is_empty() && !site.has("ada"));
    }
}

#[test]
fn an_installation_that_may_not_read_entries_goes_on_with_aws_auth_and_is_told() {
    let mut site = Site::in_mode(Mode::Mixed);
    site.eks.failure = Some(Report::stalled(Reason::AwsAccessDenied, "eks:ListAccessEntries is denied"));
    site.group("workers", nodes_on(NODES));
    let plan = site.settle();
    assert_eq!((plan.answer("workers"), &plan.blocked_by), (Ok(()), &None));
    assert_eq!(codes(&plan.findings), ["access-entries-unread"]);
}

#[test]
fn a_group_sees_for_itself_whether_its_role_is_shadowed() {
    let mut site = serving(Mode::Mixed);
    let workers = site.request("workers").claimant.clone();
    let (ledger, observations) = (site.ledger(), site.eks.known.observations.clone());
    let mut grant_snapshot = GrantSnapshot { ledger, aws_auth: site.aws_auth, observations, ignores_aws_auth: false };
    let judged = |it: &GrantSnapshot| (it.authorises(&arn(NODES), NodeType::Linux, &workers), it.is_news(&key(NODES)));
    assert_eq!(judged(&grant_snapshot), (true, false));

    let entry = grant_snapshot.observations.get_mut(&key(NODES)).unwrap().entry.as_mut().unwrap();
    (entry.spec, entry.created) = (fargate_entry(), crate::support::at(99));
    assert_eq!(judged(&grant_snapshot), (false, true));
    let blocked_by = |it: &GrantSnapshot| it.blocked_by(&arn(NODES), NodeType::Linux).unwrap();
    assert!(blocked_by(&grant_snapshot).contains("FARGATE_LINUX, and Drover is restoring"));
    let mut unrecorded = grant_snapshot.clone();
    unrecorded.ledger.grants.get_mut(&key(NODES)).unwrap().entry = None;
    assert!(blocked_by(&unrecorded).contains("FARGATE_LINUX, which overrides its grant; delete that entry"));

    grant_snapshot.observations.clear();
    assert_eq!(judged(&grant_snapshot), (true, true), "aws-auth still has it");
    grant_snapshot.ignores_aws_auth = true;
    assert!(blocked_by(&grant_snapshot).contains("has no access entry"));
}

#[test]
fn a_mapping_that_would_replace_its_own_grant_with_another_kind_is_told_how() {
    let nobody = named(&iam(NODES), &[]);
    for (old, new, left) in
        [(linux(), person("ada"), linux()), (person("ada"), linux(), nobody), (linux(), windows(), linux())]
    {
        let mut site = Site::in_mode(Mode::Api);
        site.mapping("only", maps(NODES, old));
        site.settle();
        site.mapping("only", maps(NODES, new));
        assert!(site.settle().refusal("only").message.ends_with("delete this mapping and make it again"));
        assert_eq!(site.access(NODES), Some(left));
    }
}

#[test]
fn an_entry_whose_role_is_gone_is_reported() {
    let mut site = serving(Mode::Api);
    site.eks.delete(ADMIN);
    site.look_again();
    assert_eq!(codes(&site.pass().findings), ["entry-stale"]);
}

#[test]
fn whoever_replaces_a_persons_role_gets_no_entry_until_the_mapping_names_that_very_one() {
    let confirm = |site: &mut Site, id: &str| {
        let (metadata, spec) = (json!({"annotations": {keys::CONFIRM_PRINCIPAL: id}}), json!(person("ada")));
        site.resource("ada", json!({"metadata": metadata, "spec": spec}), json!({}));
    };
    let setups = [(Mode::Api, "role/admin"), (Mode::Api, "role/sso/admin"), (Mode::Mixed, "role/admin")];
    for (mode, successor) in setups {
        let mut site = serving(mode);
        site.backend = AccessBackend::AccessEntries;
        site.settle();
        for _ in 0..2 {
            let id = format!("id-{}", site.eks.now);
            site.eks.create(successor);
            site.look_again();
            let command = format!(
                "kubectl annotate identitymapping ada -n platform --overwrite {}={id}",
                keys::CONFIRM_PRINCIPAL
            );
            assert_stalled(&site.settle().refusal("ada"), Reason::PrincipalReplaced, &command);

            // Nor does a restart, the loss of the old entry or a move to aws-auth let it in.
            site.crash_after(0);
            site.eks.stranger_deletes(ADMIN);
            site.backend = AccessBackend::Auto;
            assert_stalled(&site.settle().refusal("ada"), Reason::PrincipalReplaced, &id);
            assert_eq!(site.access(ADMIN), None);

            site.backend = AccessBackend::AccessEntries;
            confirm(&mut site, &id);
            assert_eq!((site.settle().answer("ada"), site.access(ADMIN)), (Ok(()), Some(person("ada"))));
        }
    }
}
