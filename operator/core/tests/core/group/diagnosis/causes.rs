//! Tables of what is wrong and what is said, and of what only looks wrong.

use drover_core::group::diagnosis::{Evidence, LaunchState, Peer, Permit};
use drover_core::report::Report;
use drover_crds::{CheckResult, Reason};
use serde_json::json;

use super::Stage::{self, Lost, Starting, Unjoined, Unlaunched};
use super::{GRACE, NO_CAPACITY, TIMEOUT, World, cidr, https, launch, policies, refused, route, stuck};
use crate::support::{arn, assert_stalled, assert_waiting};

type Change = fn(&mut World);

const NO_CNI: &str = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady \
                      message:Network plugin returns error: cni plugin not initialized";
const BAD_KEY: &str = "Instance became unhealthy while waiting for instance to be in InService state. Termination \
                       Reason: Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state";
const SCRIPT_FAILED: &str = "cc_scripts_user.py[WARNING]: Failed to run module scripts-user";

/// After the timeout, with the symptoms that any cause may have: errors on the console, and EKS's complaint.
#[track_caller]
fn assert_sole_cause(stage: Stage, change: impl Fn(&mut World), reason: Reason, words: &str) {
    for type_ in ["SelfManaged", "Managed"] {
        let mut world = stuck(stage, json!({"type": type_}));
        world.console_says("kubelet: Unable to register node with API server");
        if type_ == "Managed" {
            world.managed().issues.push("NodeCreationFailure: Instances failed to join the kubernetes cluster".into());
        }
        change(&mut world);
        world.wait(TIMEOUT);
        assert_stalled(&world.step().report, reason, words);
        assert_eq!(world.causes(), [reason.as_str()], "{words}");
    }
}

#[test]
fn a_refused_launch_is_told_by_ec2s_words() {
    let quota = "You have requested more vCPU capacity than your current vCPU limit of 32 allows";
    let spot = "Could not launch Spot Instances. UnfulfillableCapacity - Unable to fulfill capacity";
    for (text, reason, remedy) in [
        (NO_CAPACITY, Reason::InsufficientCapacity, "more instance types or zones"),
        (spot, Reason::InsufficientCapacity, "or wait"),
        (quota, Reason::QuotaExceeded, "Service Quotas"),
        ("Max spot instance count exceeded. Launching EC2 instance failed.", Reason::QuotaExceeded, "Service Quotas"),
        (BAD_KEY, Reason::KmsKeyUnusable, "AWSServiceRoleForAutoScaling"),
        ("Client.InternalError: Client error on launch", Reason::KmsKeyUnusable, "enable the volumes' KMS key"),
        ("There are not enough free addresses in subnet 'subnet-private-a'", Reason::SubnetFull, "spec.subnets"),
        ("The key pair 'ops' does not exist. Launching EC2 instance failed.", Reason::LaunchRefused, "fix that"),
    ] {
        for words in [text, remedy] {
            assert_sole_cause(Unlaunched, |world| world.launches([refused(text)]), reason, words);
        }
    }
}

#[test]
fn a_refusal_that_eks_tells_of_before_the_evidence_does_has_the_same_reason() {
    for (issue, reason) in [
        (format!("AsgInstanceLaunchFailures: {NO_CAPACITY}"), Reason::InsufficientCapacity),
        (format!("AsgInstanceLaunchFailures: {BAD_KEY}"), Reason::KmsKeyUnusable),
        ("AsgInstanceLaunchFailures: The key pair 'ops' does not exist".into(), Reason::LaunchRefused),
        ("InstanceLimitExceeded: Could not launch instances".into(), Reason::QuotaExceeded),
        ("InsufficientFreeAddresses: Could not launch instances".into(), Reason::SubnetFull),
    ] {
        let mut world = stuck(Unlaunched, json!({"type": "Managed"}));
        world.managed().issues.push(issue.clone());
        world.wait(TIMEOUT);
        assert_stalled(&world.step().report, reason, &issue);
        assert_eq!(world.causes(), [reason.as_str()]);
    }
}

#[test]
fn an_unusable_key_stays_the_cause_while_the_next_instance_lives_its_few_seconds() {
    let mut world = stuck(Unjoined, json!({}));
    world.wait(GRACE);
    world.launches([launch(LaunchState::UnderWay), refused(BAD_KEY)]);
    assert_stalled(&world.step().report, Reason::KmsKeyUnusable, "incorrect state");

    world.launches([refused(BAD_KEY)]);
    world.evidence.machines = Ok(Vec::new());
    assert_stalled(&world.step().report, Reason::KmsKeyUnusable, "incorrect state");
}

#[test]
fn a_role_that_cannot_sign_in_or_lacks_a_policy_is_named() {
    let shadowed: Change = |world| world.evidence.blocked_by = Ok(Some("has an access entry".into()));
    let paused: Change = |world| {
        world.evidence.blocked_by = Ok(Some("aws-auth does not map it".into()));
        let refusal = Report::waiting(Reason::AwsAuthPaused, "remove the annotation");
        world.facts.claim_result.claims.insert(arn("role/nodes").key(), Err(refusal));
    };
    let denied: Change = |world| {
        *world.policies() = policies(&["AmazonEC2ContainerRegistryPullOnly", "AmazonS3ReadOnlyAccess"]);
        world.console_says("nodeadm: UnauthorizedOperation: not authorized to perform: ec2:DescribeInstances");
    };
    let table: [(Stage, Change, Reason, &str); 7] = [
        (Unjoined, shadowed, Reason::RoleNotAuthorised, "has an access entry"),
        (Lost, shadowed, Reason::RoleNotAuthorised, "has an access entry"),
        (Unjoined, paused, Reason::RoleNotAuthorised, "remove the annotation"),
        (
            Unjoined,
            |it| _ = it.policies().managed.remove(0),
            Reason::RoleLacksPolicy,
            "lacks AmazonEKSWorkerNodePolicy;",
        ),
        (Starting, |it| _ = it.policies().managed.remove(1), Reason::RoleLacksPolicy, "RegistryPullOnly; attach"),
        (Unjoined, denied, Reason::RoleLacksPolicy, "lacks AmazonEKSWorkerNodePolicy"),
        (Unjoined, |it| it.evidence.policies = Ok(None), Reason::RoleNotFound, "IAM no longer has"),
    ];
    for (stage, change, reason, words) in table {
        assert_sole_cause(stage, change, reason, words);
    }
}

#[test]
fn a_subnet_with_no_way_out_or_no_addresses_is_named() {
    let some_endpoints: Change = |world| {
        world.subnet(0).routes.pop();
        world.evidence.vpc_endpoints =
            Ok(vec!["com.amazonaws.eu-west-1.ec2".into(), "com.amazonaws.eu-west-1.s3".into()]);
    };
    let all_full: Change = |world| (0..2).for_each(|index| world.subnet(index).free_addresses = Some(0));
    let table: [(Stage, Change, Reason, &str); 7] = [
        (
            Unjoined,
            |it| _ = it.subnet(0).routes.pop(),
            Reason::SubnetHasNoRoute,
            "subnet-private-a has no default route",
        ),
        (Starting, |it| _ = it.subnet(0).routes.pop(), Reason::SubnetHasNoRoute, "to a NAT gateway"),
        (Unjoined, |it| it.subnet(0).routes[1].is_blackhole = true, Reason::SubnetHasNoRoute, "nat-1, which is gone"),
        (Unjoined, |it| it.subnet(0).routes[1].target = "igw-1".into(), Reason::SubnetHasNoRoute, "no public address"),
        (Unjoined, some_endpoints, Reason::SubnetHasNoRoute, "VPC endpoints for ecr.api, ecr.dkr"),
        (Unlaunched, all_full, Reason::SubnetFull, "in subnet-private-a, subnet-private-b"),
        (Starting, |it| it.subnet(0).free_addresses = Some(0), Reason::SubnetFull, "none for pods"),
    ];
    for (stage, change, reason, words) in table {
        assert_sole_cause(stage, change, reason, words);
    }
}

#[test]
fn a_closed_path_to_the_control_plane_names_what_closes_it() {
    let other_port: Change = |world| world.security_group("sg-1").inbound[0].ports = 1025..=65_535;
    let only_inward: Change = |world| {
        world.is_public_for("0.0.0.0/0");
        world.security_group("sg-nodes").outbound = vec![cidr("10.0.0.0/8")];
    };
    let table: [(Stage, Change, &str); 7] = [
        (Unjoined, |it| it.security_group("sg-1").inbound.clear(), "(sg-1) do not admit the nodes' (sg-nodes)"),
        (Lost, other_port, "on port 443"),
        (Unjoined, |it| it.security_group("sg-1").inbound = vec![cidr("10.0.1.0/24")], "add that inbound rule"),
        (Unjoined, |it| it.security_group("sg-nodes").outbound.clear(), "add that outbound rule"),
        (Unjoined, |it| it.security_group("sg-nodes").outbound = vec![cidr("192.168.0.0/16")], "let nothing out"),
        (Unjoined, only_inward, "let nothing out"),
        (Unjoined, |it| it.is_public_for("203.0.113.0/24"), "publicAccessCidrs leave out 198.51.100.7"),
    ];
    for (stage, change, words) in table {
        assert_sole_cause(stage, change, Reason::ControlPlaneUnreachable, words);
    }
}

#[test]
fn consoles_kubelets_and_eks_are_quoted() {
    let table: [(Stage, Change, Reason, &str); 5] = [
        (Unjoined, |it| it.console_says(SCRIPT_FAILED), Reason::BootstrapFailed, "Failed to run module scripts-user"),
        (Unjoined, |_| {}, Reason::BootstrapFailed, "i-1 says \"kubelet: Unable to register node"),
        (Starting, |it| it.kubelet_says(NO_CNI), Reason::NodesNotReady, "cni plugin not initialized"),
        (Starting, |it| it.kubelet_says(NO_CNI), Reason::NodesNotReady, "the VPC CNI needs AmazonEKS_CNI_Policy"),
        (Lost, |it| it.kubelet_says("Kubelet stopped posting"), Reason::NodesNotReady, "look at instance i-1"),
    ];
    for (stage, change, reason, words) in table {
        assert_sole_cause(stage, change, reason, words);
    }

    let mut world = stuck(Unlaunched, json!({"type": "Managed"}));
    world.managed().issues.push("Ec2LaunchTemplateVersionMismatch: it was changed".into());
    assert_stalled(&world.step().report, Reason::NodeGroupUnhealthy, "it was changed");
    assert_eq!(world.causes(), ["NodeGroupUnhealthy"]);
}

#[test]
fn causes_that_are_independent_are_all_listed_and_the_first_is_the_reason() {
    let mut world = stuck(Unjoined, json!({}));
    world.policies().managed.clear();
    world.subnet(0).routes.clear();
    world.wait(GRACE);
    assert_stalled(&world.step().report, Reason::RoleLacksPolicy, "WorkerNodePolicy and AmazonEC2Container");
    assert_eq!(world.causes(), ["RoleLacksPolicy", "SubnetHasNoRoute"]);
}

#[test]
fn what_only_looks_wrong_is_not_blamed() {
    use CheckResult::{Passed, Skipped, Unknown};

    let endpoints: Change = |world| {
        world.subnet(0).routes.pop();
        let names = ["ec2", "ecr.api", "ecr.dkr", "s3"].map(|service| format!("com.amazonaws.eu-west-1.{service}"));
        world.evidence.vpc_endpoints = Ok(names.into());
    };
    let public: Change = |world| {
        world.subnet(0).routes[1].target = "igw-1".into();
        world.machine().public_address = "203.0.113.4".parse().ok();
        world.is_public_for("203.0.113.0/24");
    };
    let no_inbound_rule_needed: Change = |world| {
        world.is_public_for("0.0.0.0/0");
        world.security_group("sg-1").inbound.clear();
    };
    let everything: Change = |world| {
        world.security_group("sg-1").inbound = vec![Permit { ports: 0..=65_535, ..cidr("10.0.0.0/16") }];
        world.security_group("sg-nodes").outbound = vec![https(Peer::Group("sg-1".into()))];
    };
    let inline: Change = |world| {
        world.policies().managed.clear();
        world.policies().inline.push("nodes".into());
    };
    let table: [(Stage, Change, &str, CheckResult); 17] = [
        (Unlaunched, |it| it.launches([launch(LaunchState::Done), refused(NO_CAPACITY)]), "Launch", Passed),
        (Unlaunched, |it| it.launches([launch(LaunchState::UnderWay), refused(NO_CAPACITY)]), "Launch", Passed),
        (Unjoined, |it| it.launches([refused(NO_CAPACITY)]), "Launch", Passed),
        (Unlaunched, |it| it.subnet(0).free_addresses = Some(0), "SubnetAddresses", Passed),
        (Unjoined, |it| it.subnet(0).free_addresses = None, "SubnetAddresses", Unknown),
        (Unlaunched, |it| it.policies().managed.clear(), "RolePolicies", Skipped),
        (Unjoined, inline, "RolePolicies", Unknown),
        (
            Unjoined,
            |it| it.policies().managed = vec!["arn:aws:iam::111122223333:policy/own".into()],
            "RolePolicies",
            Unknown,
        ),
        (Unjoined, |it| it.subnet(1).routes.clear(), "SubnetRoutes", Passed),
        (Unjoined, endpoints, "SubnetRoutes", Passed),
        (Unjoined, |it| it.subnet(0).routes[1] = route("10.9.0.0/16", "tgw-1"), "SubnetRoutes", Unknown),
        (Unjoined, public, "ControlPlanePath", Passed),
        (Unjoined, no_inbound_rule_needed, "ControlPlanePath", Passed),
        (Unjoined, everything, "ControlPlanePath", Passed),
        (Unjoined, |it| it.is_public_for("198.51.100.7/32"), "ControlPlanePath", Passed),
        (Unjoined, |it| it.security_group("sg-1").inbound = vec![https(Peer::Other)], "ControlPlanePath", Unknown),
        (Unjoined, |_| {}, "Bootstrap", Passed),
    ];
    for (row, (stage, change, check, result)) in table.into_iter().enumerate() {
        let mut world = stuck(stage, json!({}));
        change(&mut world);
        world.wait(TIMEOUT);
        assert_eq!(world.step().report.reason, Reason::NodesNotJoining, "row {row}: {:?}", world.causes());
        assert_eq!(world.check(check).result, result, "row {row}");
    }
}

#[test]
fn a_subnet_without_a_route_is_not_blamed_if_the_spec_names_a_proxy() {
    let mut world = stuck(Unjoined, json!({"preBootstrapCommands": ["export HTTPS_PROXY=http://10.0.0.5:3128"]}));
    world.subnet(0).routes.pop();
    world.wait(GRACE);
    assert_waiting(&world.step().report, Reason::WaitingForNodes, "has not joined");
}

#[test]
fn with_no_cause_it_lists_what_was_checked_and_what_could_not_be() {
    let mut world = stuck(Unjoined, json!({}));
    let denial = Report::stalled(Reason::AwsAccessDenied, "ec2:GetConsoleOutput failed");
    world.evidence.consoles.insert("i-1".into(), Err(denial.into()));
    world.wait(TIMEOUT);
    let lists = "found no cause (checked Launch, SubnetAddresses, RoleAccess, RolePolicies, SubnetRoutes, \
                 ControlPlanePath, NodeReadiness; could not check Bootstrap)";
    assert_stalled(&world.step().report, Reason::NodesNotJoining, lists);
    assert_eq!(world.check("Bootstrap").message, "ec2:GetConsoleOutput failed");

    world.evidence = Evidence::default();
    assert_stalled(&world.step().report, Reason::NodesNotJoining, "(checked NodeReadiness; could not check Launch,");
}
