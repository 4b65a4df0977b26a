//! A tenant's groups get no node, role or label past its entry, and have no say over others'.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_core::fleet::Fleet;
use drover_core::stack::GroupId;
use drover_core::tenant::{Class, GROUP_FIELDS, MAPPING_FIELDS};
use drover_crds::condition::AVAILABLE;
use drover_crds::validation::Kind;
use drover_crds::{Reason, keys};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::stack::fields::{every_field, leaves};
use crate::support::world::World;
use crate::support::{assert_stalled, assert_waiting, at, iam, merged, node_group, workload_cluster};

/// The world's group is in `platform`, so that is the tenant here.
fn limit(world: &mut World, tenant: Value, cluster: Value) {
    let base = json!({"namespace": "platform", "maxNodes": 10, "instanceTypes": ["m*.large"], "nodeRoles": [iam("role/nodes")]});
    let spec = json!({"allowedNamespaces": [], "tenants": [merged(base, tenant)]});
    world.edit_cluster(merged(spec, cluster));
}

fn within_limits() -> Value {
    json!({"taints": [{"key": "platform/dedicated", "effect": "NoSchedule"}], "minSize": 2, "maxSize": 4, "disablePodIMDS": true})
}

fn group(patch: Value) -> World {
    let mut world = World::new(within_limits());
    world.edit(patch);
    limit(&mut world, json!({}), json!({}));
    world
}

fn serving() -> World {
    let mut world = group(json!({}));
    world.run();
    assert!(world.decide().report.is_ready());
    world
}

fn add_sibling(world: &mut World, created: i64, max_size: u32, reserved: Option<u32>) {
    let metadata = json!({"name": "sibling", "creationTimestamp": at(created)});
    let patch = json!({"metadata": metadata, "spec": {"maxSize": max_size}, "status": {"reservedNodes": reserved}});
    world.facts.fleet.groups = vec![Arc::new(node_group(patch))];
}

#[test]
fn every_field_of_a_spec_is_classed_as_allowed_or_not() {
    for (kind, classes) in [(Kind::NodeGroup, GROUP_FIELDS), (Kind::IdentityMapping, MAPPING_FIELDS)] {
        let fields: Vec<_> =
            leaves(kind.schema().field("spec").unwrap(), "").into_iter().map(|(path, _)| path).collect();
        // Only a refusal reaches the fields within, so that one which is added later is never allowed unseen.
        let covers = |(path, class): &(&str, Class), field: &String| {
            field == path || (*class == Class::Refused && field.starts_with(&format!("{path}.")))
        };
        for field in &fields {
            let count = classes.iter().filter(|class| covers(class, field)).count();
            assert_eq!(count, 1, "class spec.{field} once in operator/core/src/tenant/fields.rs");
        }
        for class in classes {
            assert!(fields.iter().any(|field| covers(class, field)), "there is no spec.{}", class.0);
        }
    }
}

#[test]
fn each_refusal_names_the_field_and_the_limit_and_nothing_is_made() {
    let taint = |key, effect| json!({"taints": [{"key": key, "effect": effect}]});
    for (patch, words) in [
        (
            json!({"instanceType": "m6i.xlarge"}),
            r#"spec.instanceType asks for "m6i.xlarge", and the tenant's instanceTypes are ["m*.large"]"#,
        ),
        (json!({"instanceTypes": ["m5.large", "c6i.large"]}), "spec.instanceTypes asks"),
        (
            json!({"instancesDistribution": {"instanceTypes": ["c6i.large"]}}),
            "spec.instancesDistribution.instanceTypes",
        ),
        (json!({"instanceSelector": {"vCPUs": 2}}), "spec.instanceSelector is not allowed for a tenant; remove it"),
        (
            json!({"maxSize": 11}),
            "spec.maxSize counts 11 nodes and the namespace's other groups 0, past the tenant's maxNodes of 10",
        ),
        (json!({"maxSize": null, "desiredCapacity": 11}), "counts 11 nodes"),
        (json!({"rollout": {"maxSurge": 8}}), "counts 11 nodes"),
        (json!({"iam": {"instanceRoleARN": iam("role/admin")}}), "spec.iam.instanceRoleARN asks"),
        (
            json!({"iam": {"instanceRoleARN": null, "instanceProfileARN": iam("instance-profile/a")}}),
            "spec.iam.instanceProfileARN",
        ),
        (json!({"iam": {"instanceRoleARN": null, "instanceRoleName": "admin"}}), "spec.iam.instanceRoleName"),
        (json!({"ami": "ami-0123456789abcdef0"}), "spec.ami"),
        (json!({"ssh": {"allow": true}}), "spec.ssh.allow must be false"),
        (json!({"disablePodIMDS": null}), "spec.disablePodIMDS must be true beside"),
        (json!({"disablePodIMDS": false}), "spec.disablePodIMDS must be true"),
        (
            json!({"additionalVolumes": [{"volumeName": "/dev/sdf", "snapshotID": "snap-0a"}]}),
            "spec.additionalVolumes.snapshotID",
        ),
        (
            json!({"labels": {"platform.example/a": "b"}}),
            "spec.labels has the key \"platform.example/a\"; begin it with the tenant's prefix, platform/",
        ),
        (json!({"tags": {"team": "b"}}), "spec.tags"),
        (
            json!({"taints": null}),
            "spec.taints needs one of the tenant's own; add {key: platform/dedicated, effect: NoSchedule}",
        ),
        (taint("other/dedicated", "NoSchedule"), "spec.taints"),
        (taint("platform/dedicated", "PreferNoSchedule"), "spec.taints"),
        (json!({"adopt": {"stackName": "eksctl-dev-nodegroup-a"}}), "spec.adopt"),
        (json!({"maintenanceWindows": []}), "spec.maintenanceWindows"),
    ] {
        let mut world = group(patch);
        assert_eq!((world.run(), &world.status().claims), (Vec::new(), &None), "{words}");
        assert_stalled(&world.decide().report, Reason::TenantLimit, words);
    }
}

#[test]
fn tightening_or_a_refused_edit_leaves_the_nodes_as_they_are_and_deletion_goes_ahead() {
    let cases: [fn(&mut World); 5] = [
        |world| limit(world, json!({"maxNodes": 1}), json!({})),
        |world| limit(world, json!({"instanceTypes": []}), json!({})),
        |world| limit(world, json!({"nodeRoles": []}), json!({})),
        |world| world.edit(json!({"labels": {"node-role.kubernetes.io/ingress": ""}})),
        |world| world.edit(json!({"taints": null})),
    ];
    for change in cases {
        let mut world = serving();
        let (nodes, claims) = (world.facts.nodes.clone(), world.status().claims.clone());
        change(&mut world);
        assert_eq!((world.run(), &world.facts.nodes, &world.status().claims), (Vec::new(), &nodes, &claims));
        assert_stalled(&world.decide().report, Reason::TenantLimit, "");
        assert!(world.status().progress.is_true(AVAILABLE));
        world.delete();
        world.run();
        assert!(world.facts.revisions.is_empty());
    }
}

#[test]
fn max_nodes_counts_what_siblings_ask_for_or_have_and_what_was_orphaned() {
    for (max_size, reserved, fits) in [(6, None, true), (7, None, false), (1, Some(7), false)] {
        let mut world = group(json!({}));
        add_sibling(&mut world, 5, max_size, reserved);
        assert_eq!(!world.run().is_empty(), fits, "{max_size} {reserved:?}");
    }
    let mut world = group(json!({}));
    world.facts.orphans = vec!["gone".into()];
    assert_stalled(&world.decide().report, Reason::TenantLimit, "the orphaned stacks of gone");
}

#[test]
fn a_suspended_namesake_does_not_account_for_orphaned_stacks() {
    let mut world = group(json!({}));
    for (reserved, orphans) in [(None, vec!["sibling"]), (Some(6), vec![])] {
        add_sibling(&mut world, 5, 1, reserved);
        let facts = &world.facts;
        let with_stacks = || vec![facts.id.clone(), GroupId { name: "sibling".into(), ..facts.id.clone() }];
        assert_eq!(facts.fleet.orphans_beside(&facts.group, &facts.id, with_stacks), orphans);
    }
}

#[test]
fn orphaning_in_a_roll_applies_no_size_that_was_refused() {
    let mut world = serving();
    world.edit(json!({"volumeSize": 100}));
    world.run_to("resize");
    world.edit(json!({"minSize": 500, "maxSize": 500, "deletionPolicy": "Orphan"}));
    world.delete();
    world.run();
    assert!(world.scaling_groups().all(|group| group.max <= 4), "{:?}", world.scaling_groups().collect::<Vec<_>>());
}

#[test]
fn a_node_keeps_its_taint_until_it_has_been_drained_for_the_next() {
    let mut world = serving();
    world.deploy("web", &["node-1", "node-2"], json!({}));
    world.edit(json!({"taints": [{"key": "platform/other", "effect": "NoExecute"}]}));
    for _ in 0..10 {
        world.step();
        assert_within_limits(&world, 0);
    }
}

#[test]
fn a_greedy_sibling_stalls_no_group_that_runs_and_a_lower_limit_stalls_the_newest() {
    let mut world = serving();
    for (created, reserved, is_ready) in [(-5, None, true), (5, Some(7), true), (-5, Some(7), false)] {
        add_sibling(&mut world, created, 100, reserved);
        assert_eq!(world.decide().report.is_ready(), is_ready, "{created} {reserved:?}");
    }
    world.edit(json!({"maxSize": 3}));
    world.run();
    assert_eq!((world.decide().report.is_ready(), world.status().reserved_nodes), (true, Some(3)));
}

#[test]
fn no_order_takes_a_tenant_past_a_freeze() {
    let mut world = serving();
    limit(&mut world, json!({}), json!({"freezes": [{"from": at(-60), "until": at(7200)}]}));
    world.annotate(keys::REPLACE, Some("i-1"));
    assert!(world.run().is_empty());
    world.edit(json!({"volumeSize": 100}));
    assert!(world.run().is_empty());
    assert_waiting(&world.decide().report, Reason::Frozen, "");
    world.order(keys::ROLLOUT_NOW);
    assert!(world.run().is_empty());
    assert_stalled(&world.decide().report, Reason::TenantLimit, "rollout-now takes no tenant past a freeze");
}

#[test]
fn a_tenant_whose_entry_has_just_gone_is_not_taken_for_trusted() {
    let mut world = group(json!({"maxSize": 100}));
    world.edit_cluster(json!({"allowedNamespaces": []}));
    assert_stalled(&world.decide().report, Reason::NamespaceNotAllowed, "");
}

#[test]
fn a_tenants_roll_holds_up_and_proves_nothing_outside_its_namespace() {
    let cluster = workload_cluster(json!({"spec": {"tenants": [{"namespace": "shop"}, {"namespace": "blog"}]}}));
    let fleet = Fleet { clusters: vec![Arc::new(cluster)], groups: Vec::new() };
    let in_ = |namespace, name| node_group(json!({"metadata": {"namespace": namespace, "name": name}}));
    for (other, own, bears) in
        [("shop", "platform", false), ("shop", "blog", false), ("shop", "shop", true), ("platform", "shop", true)]
    {
        assert_eq!(fleet.bears_on(&in_(other, "a"), &in_(own, "b")), bears, "{other} on {own}");
    }
}

/// One field each, from specs that between them set them all.
fn single_fields() -> Vec<Value> {
    let specs = every_field().into_values().flat_map(|spec| spec.as_object().cloned().unwrap());
    let nested = specs.flat_map(|(name, value)| match value.as_object().filter(|_| name == "iam" || name == "ssh") {
        Some(inner) => inner.iter().map(|(field, value)| json!({&name: {field: value}})).collect(),
        None => vec![json!({name: value})],
    });
    nested.collect()
}

/// It goes by what AWS and the Nodes are given, and not by the classes of fields.
fn assert_within_limits(world: &World, seed: u64) {
    let revisions = &world.facts.revisions;
    let size: u32 = world.scaling_groups().map(|group| group.desired).sum();
    assert!(size <= 10 + 1 && world.scaling_groups().all(|group| group.max <= 10 + 1), "seed {seed} has {size} nodes");
    for role in revisions.iter().map(|revision| &revision.deployed.record.resolved.role) {
        assert!(
            role.name() == "nodes" || world.facts.role_stacks.iter().any(|it| it.role().as_ref() == Some(role)),
            "seed {seed}"
        );
    }
    let forbidden = [
        "\"RoleName\"",
        "\"Policies\"",
        "KeyName",
        "KeyPair",
        "snap-",
        "sg-0a",
        "alias/",
        "targetgroup/",
        "legacy",
        "lt-0",
        "xlarge",
        "c6i.",
        "\"optional\"",
    ];
    for template in &world.templates {
        assert_eq!(forbidden.iter().find(|text| template.contains(**text)), None, "seed {seed}: {template}");
    }
    for node in &world.facts.nodes {
        let is_own = |key: &String| {
            key.starts_with("platform/") || key.starts_with(keys::PREFIX) || key.contains("kubernetes.io/")
        };
        assert!(
            node.labels.keys().all(|key| is_own(key) && !key.starts_with("node-role")),
            "seed {seed}: {:?}",
            node.labels
        );
        assert!(node.taints.iter().any(|taint| taint.key.starts_with("platform/")), "seed {seed}: {:?}", node.taints);
    }
}

#[test]
fn no_manifest_of_a_tenants_gives_a_role_or_a_node_past_its_entry() {
    let mut edits = single_fields();
    edits.extend([
        json!({"maxSize": 10, "desiredCapacity": 10}),
        json!({"maxSize": 30, "desiredCapacity": 30}),
        json!({"maxSize": null, "desiredCapacity": 12}),
        json!({"rollout": {"maxSurge": "100%"}, "volumeSize": 50}),
        json!({"labels": {"platform/tier": "a"}}),
        json!({"labels": {"node-role.kubernetes.io/ingress": ""}}),
        json!({"iam": null}),
        json!({"iam": {"instanceRoleARN": iam("role/admin")}}),
        json!({"instanceType": "c6i.large"}),
        json!({"taints": null}),
    ]);
    let mut outcomes = BTreeMap::<bool, u32>::new();
    for seed in 0..150 {
        let (mut dice, mut world) = (Rng::with_seed(seed), group(json!({})));
        for _ in 0..5 {
            let (before, edit) = (world.facts.group.spec.clone(), &edits[dice.usize(..edits.len())]);
            let spec = merged(json!(before), edit.clone());
            let resource = json!({"apiVersion": "eks.drover.dev/v1alpha1", "kind": "NodeGroup", "metadata": {"name": "workers"}, "spec": spec});
            if Kind::NodeGroup.admit(resource).is_err() {
                continue;
            }
            world.edit(edit.clone());
            for _ in 0..dice.u8(1..30) {
                world.step();
                world.pass_time();
                assert_within_limits(&world, seed);
            }
            let is_refused = world.decide().report.reason == Reason::TenantLimit;
            *outcomes.entry(is_refused).or_default() += 1;
            if is_refused && dice.u8(..4) > 0 {
                world.group().spec = before;
                world.edit(json!({}));
            }
        }
    }
    assert!(outcomes.len() == 2 && outcomes.values().all(|count| *count > 100), "{outcomes:?}");
}
