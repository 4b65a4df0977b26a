//! The fields of a NodeGroup that cannot go together, or not with its type or its operating system.

use kube::core::Rule;

use super::parts::{is_true, only_if, selects, volume};
use crate::Duration;
use crate::rules::rule;

const MANAGED: &str = "self.type == 'Managed'";
const CUSTOM_AMI: &str = "has(self.ami) && self.ami.startsWith('ami-')";

pub fn node_group() -> Vec<Rule> {
    let of_instances = [purchase(), instance(), network(), volume(), root_volume(), images(), boot()];
    [sizes(), by_type(), role(), of_instances.concat(), launch_template(), replacing()].concat()
}

fn family_is(prefix: &str) -> String {
    format!("has(self.amiFamily) && self.amiFamily.startsWith('{prefix}')")
}

fn refused_if(field: &str, condition: &str, message: &str) -> Rule {
    only_if(field, &format!("!({condition})"), message)
}

fn sizes() -> Vec<Rule> {
    let at_most = |low: &str, high: &str| {
        let message = format!("{low} is above {high}; lower the first or raise the second");
        refused_if(low, &format!("has(self.{high}) && self.{low} > self.{high}"), &message)
    };
    vec![at_most("minSize", "maxSize"), at_most("minSize", "desiredCapacity"), at_most("desiredCapacity", "maxSize")]
}

fn by_type() -> Vec<Rule> {
    let when_managed =
        |field, condition: &str, message| refused_if(field, &format!("{MANAGED} && {condition}"), message);
    let mut rules = vec![
        when_managed(
            "maxSize",
            "self.maxSize < 1",
            "EKS needs at least 1; set desiredCapacity to 0 for an empty group",
        ),
        when_managed(
            "taints",
            "self.taints.exists(taint, taint.key.size() > 63)",
            "EKS takes keys of up to 63 characters; shorten the key or use type SelfManaged",
        ),
        when_managed("instanceTypes", "self.instanceTypes.size() > 20", "EKS takes up to 20; remove some"),
        refused_if("instancesDistribution", MANAGED, "is for type SelfManaged; use instanceTypes and spot instead"),
    ];
    let self_managed = [
        "targetGroupARNs",
        "classicLoadBalancerNames",
        "asgMetricsCollection",
        "asgSuspendProcesses",
        "maxInstanceLifetime",
    ];
    let message = "is for type SelfManaged, since EKS owns a managed group's Auto Scaling group; remove it";
    rules.extend(self_managed.map(|field| refused_if(field, MANAGED, message)));
    let managed = ["updateConfig", "nodeRepairConfig", "launchTemplate"];
    rules.extend(managed.map(|field| only_if(field, MANAGED, "is for type Managed; remove it")));
    rules
}

fn replacing() -> Vec<Rule> {
    let or_default = |part: &str, field: &str, default: &str| {
        let field = format!("self.{part}.{field}");
        let is_valid = Duration::is_valid(&field);
        format!("(has(self.{part}) && has({field}) && {is_valid} ? duration({field}) : duration('{default}'))")
    };
    let (join, drain) = (or_default("rollout", "joinTimeout", "15m"), or_default("drain", "timeout", "30m"));
    vec![
        only_if(
            "maxNodeAge",
            &format!("!({}) || duration(self.maxNodeAge) > {join} + {drain}", Duration::is_valid("self.maxNodeAge")),
            "must be longer than replacing a node may take, which is rollout.joinTimeout plus drain.timeout, by default \
             45m; give an age such as 720h",
        ),
        refused_if(
            "repair",
            &format!("has(self.nodeRepairConfig) && {}", is_true("nodeRepairConfig.enabled")),
            "cannot go with nodeRepairConfig.enabled, by which EKS would replace the same nodes; remove one",
        ),
    ]
}

fn role() -> Vec<Rule> {
    let is_supplied = "has(self.iam) && (has(self.iam.instanceRoleARN) || has(self.iam.instanceProfileARN))";
    vec![refused_if(
        "ssh",
        &format!("{} && {is_supplied}", is_true("ssh.enableSsm")),
        "enableSsm is for a role that Drover makes; attach AmazonSSMManagedInstanceCore to yours, and remove it",
    )]
}

fn purchase() -> Vec<Rule> {
    let is_selected = format!("has(self.instanceSelector) && ({})", selects("self.instanceSelector"));
    let ways = [
        "has(self.instanceType) && self.instanceType != 'mixed'",
        "has(self.instanceTypes)",
        "has(self.instancesDistribution) && has(self.instancesDistribution.instanceTypes)",
        &is_selected,
    ];
    let count = ways.map(|way| format!("({way} ? 1 : 0)")).join(" + ");
    let spot = is_true("spot");
    vec![
        rule(
            &format!("{count} <= 1"),
            "give only one of instanceType, instanceTypes, instancesDistribution.instanceTypes and instanceSelector",
        ),
        only_if(
            "instanceType",
            &format!("{count} > 0"),
            "mixed needs the types in instanceTypes, instancesDistribution or instanceSelector",
        ),
        refused_if("instancesDistribution", &spot, "cannot go with spot; remove one"),
        refused_if(
            "capacityReservation",
            &format!("{spot} && has(self.capacityReservation.capacityReservationTarget)"),
            "Spot instances cannot use a reservation; remove it, or spot",
        ),
        only_if(
            "instanceMarketOptions",
            &format!(
                "has(self.capacityReservation) && has(self.capacityReservation.capacityReservationTarget) && {}",
                ways[0]
            ),
            "a Capacity Block needs its capacityReservation.capacityReservationTarget and its one instanceType",
        ),
        refused_if("instanceMarketOptions", "has(self.instancesDistribution)", "cannot go with instancesDistribution"),
    ]
}

fn instance() -> Vec<Rule> {
    let named_twice = |field| {
        refused_if(
            field,
            "has(self.tags) && 'Name' in self.tags",
            "cannot go with the tag Name, which it sets; remove one",
        )
    };
    let is_ed25519 = "has(self.ssh.publicKey) && self.ssh.publicKey.startsWith('ssh-ed25519')";
    vec![
        named_twice("instanceName"),
        named_twice("instancePrefix"),
        refused_if(
            "disablePodIMDS",
            "self.disablePodIMDS && has(self.disableIMDSv1) && !self.disableIMDSv1",
            "works only with IMDSv2; remove disableIMDSv1",
        ),
        refused_if(
            "ssh",
            &format!("{is_ed25519} && {}", family_is("Windows")),
            "EC2 takes no Ed25519 publicKey for Windows; give an RSA key",
        ),
    ]
}

fn network() -> Vec<Rule> {
    let is_off = |field: &str| format!("has(self.securityGroups.{field}) && !self.securityGroups.{field}");
    let is_unattached = "!has(self.securityGroups.attachIDs) || self.securityGroups.attachIDs.size() == 0";
    vec![
        refused_if(
            "availabilityZones",
            "has(self.subnets)",
            "cannot go with subnets, which have their zones; remove one",
        ),
        refused_if(
            "securityGroups",
            &format!("{} && {} && ({is_unattached})", is_off("withShared"), is_off("withLocal")),
            "leaves the nodes with none; give attachIDs",
        ),
    ]
}

fn root_volume() -> Vec<Rule> {
    let [bottlerocket, ubuntu, windows] = ["Bottlerocket", "Ubuntu", "Windows"].map(family_is);
    let usual = format!("({bottlerocket} ? '/dev/xvdb' : {ubuntu} || {windows} ? '/dev/sda1' : '/dev/xvda')");
    let is_published = format!("!({CUSTOM_AMI}) && (!has(self.volumeName) || self.volumeName == {usual})");
    vec![
        refused_if(
            "volumeSize",
            &format!("{is_published} && self.volumeSize < ({windows} ? 50 : 20)"),
            "is smaller than the image; give at least 20, or 50 for Windows",
        ),
        refused_if("volumeType", "self.volumeType in ['sc1', 'st1']", "cannot be booted from; use gp3"),
        only_if(
            "additionalVolumes",
            "self.additionalVolumes.all(a, !has(a.volumeName) || \
             self.additionalVolumes.exists_one(b, has(b.volumeName) && a.volumeName == b.volumeName))",
            "two have the same volumeName; give each its own",
        ),
    ]
}

fn images() -> Vec<Rule> {
    let is_pinned = "!(self.releaseVersion in ['', 'Latest'])";
    let is_amazon_linux = format!("(!has(self.amiFamily) || {})", family_is("AmazonLinux"));
    let minor = "(has(self.version) && self.version.matches('^1[.][0-9]{2,3}$') ? int(self.version.substring(2)) : 0)";
    let versions = |families: &str, condition: &str, message: &str| {
        let applies = format!("has(self.amiFamily) && self.amiFamily.matches('^{families}$') && !({CUSTOM_AMI})");
        refused_if("version", &format!("{applies} && {minor} {condition}"), message)
    };
    vec![
        refused_if(
            "releaseVersion",
            &format!(
                "{is_pinned} && {is_amazon_linux} && has(self.version) && \
                 !self.releaseVersion.startsWith(self.version + '.')"
            ),
            "is a release of another Kubernetes version than spec.version; make them agree",
        ),
        refused_if(
            "releaseVersion",
            &format!("{is_pinned} && ({} || {})", family_is("Ubuntu"), family_is("Windows")),
            "Ubuntu and Windows images have no release to pin; use Latest, or pin the image with ami",
        ),
        refused_if(
            "releaseVersion",
            &format!("self.releaseVersion != '' && {CUSTOM_AMI}"),
            "is for published images; remove it, or ami",
        ),
        versions("AmazonLinux2", "> 32", "AmazonLinux2 ends with 1.32; use AmazonLinux2023"),
        versions("Ubuntu(Pro)?2204", "< 29", "Ubuntu 22.04 begins with 1.29"),
        versions("Ubuntu(Pro)?2404", "< 31", "Ubuntu 24.04 begins with 1.31"),
        versions("(Ubuntu(Pro)?2604|WindowsServer2025.*)", "< 35", "this amiFamily begins with 1.35"),
    ]
}

fn boot() -> Vec<Rule> {
    let (bottlerocket, windows) = (family_is("Bottlerocket"), family_is("Windows"));
    let al2 = "has(self.amiFamily) && self.amiFamily == 'AmazonLinux2'";
    let by_eks = |families: &str| format!("{MANAGED} && !({CUSTOM_AMI}) && ({families})");
    let eks_boots = "cannot reach the bootstrap that EKS runs for this amiFamily; set ami, or use type SelfManaged";
    let mut rules = vec![
        only_if("bottlerocket", &bottlerocket, "is for amiFamily Bottlerocket; remove it, or set that"),
        refused_if("kubeletExtraConfig", &windows, "is not read on Windows; remove it"),
        refused_if("maxPodsPerNode", &format!("self.maxPodsPerNode > 0 && {}", by_eks(&windows)), eks_boots),
        refused_if("efaEnabled", &format!("self.efaEnabled && {windows}"), "is for Linux nodes; remove it"),
    ];
    for field in ["overrideBootstrapCommand", "kubeletExtraConfig", "clusterDNS"] {
        rules.push(refused_if(field, &by_eks(&format!("{al2} || {windows}")), eks_boots));
    }
    for field in ["preBootstrapCommands", "overrideBootstrapCommand", "kubeletExtraConfig"] {
        rules.push(refused_if(field, &bottlerocket, "is not read by Bottlerocket; use bottlerocket.settings"));
    }
    rules
}

fn launch_template() -> Vec<Rule> {
    let fields = "ami volumeSize volumeType volumeName volumeEncrypted volumeKmsKeyID volumeIOPS volumeThroughput \
                  additionalVolumes instanceName instancePrefix securityGroups ebsOptimized disableIMDSv1 cpuCredits \
                  placement capacityReservation instanceMarketOptions preBootstrapCommands \
                  overrideBootstrapCommand kubeletExtraConfig maxPodsPerNode clusterDNS bottlerocket";
    let message = "cannot go with launchTemplate; set it in the template instead";
    let mut rules: Vec<_> =
        fields.split(' ').map(|field| refused_if(field, "has(self.launchTemplate)", message)).collect();
    let switches = ["disablePodIMDS", "enableDetailedMonitoring", "efaEnabled", "enclaveEnabled"];
    rules
        .extend(switches.map(|field| refused_if(field, &format!("self.{field} && has(self.launchTemplate)"), message)));
    let has_key = format!("{} || has(self.ssh.publicKey) || has(self.ssh.publicKeyName)", is_true("ssh.allow"));
    rules.push(refused_if("ssh", &format!("has(self.launchTemplate) && ({has_key})"), message));
    rules
}
