//! What EKS and Auto Scaling refuse, keep or take away.

use drover_core::group::resolve::WindowsSupport;
use drover_core::group::{Action, Scaler};
use drover_crds::{Reason, Severity, keys};
use serde_json::json;

use crate::support::world::World;
use crate::support::{assert_stalled, at};

const DAY: i64 = 86_400;

fn findings(world: &World) -> Vec<(&str, Severity)> {
    world.status().progress.findings.iter().map(|finding| (finding.code.as_str(), finding.severity)).collect()
}

fn windows() -> World {
    let spec =
        json!({"amiFamily": "WindowsServer2022CoreContainer", "minSize": 0, "maxSize": 3, "disablePodIMDS": false});
    let mut world = World::new(spec);
    world.lookups.windows = WindowsSupport {
        has_ipam: true,
        has_linux_nodes: true,
        cluster_policies: vec!["arn:aws:iam::aws:policy/AmazonEKSVPCResourceController".into()],
        ..WindowsSupport::default()
    };
    world.run();
    world
}

#[test]
fn a_degraded_group_is_rolled_off_without_asking_eks_for_an_update() {
    let mut world = World::ready(json!({"type": "Managed", "minSize": 2, "maxSize": 4}));
    let old = world.facts.revisions[0].stack.clone();
    world.managed().issues.push("Ec2LaunchTemplateVersionMismatch: it was changed".into());
    world.edit(json!({"volumeSize": 100, "labels": {"new": "label"}}));
    for _ in 0..60 {
        match world.step().action {
            Some(Action::Resize { scaler: Scaler::ManagedGroup(name), .. }) => assert_ne!(name, old.name),
            Some(Action::UpdateStack { id, .. }) => assert_ne!(id, old.id),
            _ => {}
        }
        world.pass_time();
    }
    assert!(world.decide().report.is_ready() && world.facts.revisions[0].stack.id != old.id);
}

#[test]
fn an_edit_of_a_degraded_group_stalls_with_the_issue_and_no_update() {
    let mut world = World::ready(json!({"type": "Managed"}));
    world.managed().issues.push("IamNodeRoleNotFound: it was deleted".into());
    world.edit(json!({"labels": {"new": "label"}}));
    assert!(world.run().is_empty());
    assert_stalled(&world.decide().report, Reason::NodeGroupUnhealthy, "IamNodeRoleNotFound");
}

#[test]
fn a_capacity_issue_that_lingers_on_a_full_group_is_only_a_finding() {
    let mut world = World::ready(json!({"type": "Managed", "disablePodIMDS": false}));
    world.managed().issues.push("AsgInstanceLaunchFailures: Could not launch Spot Instances".into());
    assert!(world.step().report.is_ready());
    assert_eq!(findings(&world), [("launch-was-refused", Severity::Warning)]);
    world.managed().issues.clear();
    world.step();
    assert_eq!(findings(&world), []);
}

#[test]
fn no_maximum_in_a_roll_is_below_the_on_demand_base() {
    let mix = json!({"instanceTypes": ["m5.large", "m6i.large"], "onDemandBaseCapacity": 2});
    let mut world = World::ready(json!({"minSize": 3, "maxSize": 5, "instancesDistribution": mix}));
    world.edit(json!({"volumeSize": 100}));
    for _ in 0..60 {
        world.step();
        assert!(world.scaling_groups().all(|group| group.max >= 2));
        world.pass_time();
    }
    assert!(world.decide().report.is_ready());
}

#[test]
fn an_empty_windows_group_tells_the_autoscaler_its_system_and_its_addresses() {
    let mut world = windows();
    let tags = &world.scaling_group().tags;
    let tag = |key: &str| tags[&format!("k8s.io/cluster-autoscaler/node-template/{key}")].as_str();
    assert_eq!(
        [tag("label/kubernetes.io/os"), tag("resources/vpc.amazonaws.com/PrivateIPv4Address")],
        ["windows", "9"]
    );
}

#[test]
fn an_image_that_expires_is_warned_of_a_month_ahead_and_is_then_not_inherited() {
    for (days_left, severity) in [(31, None), (29, Some(Severity::Warning)), (-1, Some(Severity::Error))] {
        let mut world = windows();
        world.facts.revisions[0].image_expires = Some(at(days_left * DAY));
        world.step();
        assert_eq!(findings(&world), Vec::from_iter(severity.map(|severity| ("image-expires", severity))));
        let choice = world.facts.image_choice(world.facts.cluster.as_ref().unwrap()).unwrap();
        assert_eq!(choice.is_renewal, severity.is_some());
    }
}

#[test]
fn a_degraded_group_takes_a_new_size_once_even_while_its_roll_is_paused() {
    for edit in [json!({"desiredCapacity": 3}), json!({"desiredCapacity": 3, "volumeSize": 100})] {
        let mut world = World::ready(json!({"type": "Managed", "minSize": 1, "maxSize": 5, "desiredCapacity": 2}));
        world.group().metadata.annotations = Some([(keys::ROLLOUT_PAUSED.into(), "true".into())].into());
        world.run();
        world.managed().issues.push("Ec2LaunchTemplateVersionMismatch: it was changed".into());
        world.edit(edit);
        world.run();
        assert_eq!(world.scaling_group().desired, 3);
        world.autoscale(5);
        assert_eq!(world.run(), [""; 0]);
    }
}

#[test]
fn a_managed_group_has_no_node_while_its_template_has_a_size() {
    let mut world = World::authorised(json!({"type": "Managed", "minSize": 2}));
    for _ in 0..10 {
        world.step();
        assert!(!world.facts.revisions[0].deployed.has_size() || world.scaling_group().desired == 0);
    }
    assert_eq!(world.scaling_group().desired, 2);
}
