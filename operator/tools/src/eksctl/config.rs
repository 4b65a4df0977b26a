//! A ClusterConfig's own sections, as far as node groups and mappings depend on them.

use drover_core::access::Arn;
use drover_crds::validation::Kind;

use super::cni::CniPolicy;
use super::field::Field;
use super::log::Log;
use super::section::{Section, unknown_key};
use super::subnets::Subnets;

const API_VERSION: &str = "eksctl.io/v1alpha5";

/// The sections that become resources.
const CONVERTED: [&str; 4] = ["nodeGroups", "managedNodeGroups", "iamIdentityMappings", "accessConfig"];
/// Those about the cluster itself, which Drover does not manage.
const OF_THE_CLUSTER: &str = "addons addonsConfig autoModeConfig availabilityZones capabilities cloudWatch \
    controlPlaneScalingConfig deletionProtection fargateProfiles git gitops iam identityProviders karpenter \
    kubernetesNetworkConfig localZones outpost privateCluster remoteNetworkConfig secretsEncryption status \
    upgradePolicy vpc zonalShiftConfig";

const METADATA: [&str; 5] = ["name", "region", "version", "tags", "accountID"];
const IAM: [&str; 4] = ["fargatePodExecutionRoleARN", "podIdentityAssociations", "serviceAccounts", "withOIDC"];
const VPC: [&str; 4] = ["controlPlaneSubnetIDs", "id", "sharedNodeSecurityGroup", "subnets"];
const ACCESS_CONFIG: [&str; 3] = ["accessEntries", "authenticationMode", "bootstrapClusterCreatorAdminPermissions"];

pub struct Config<'a> {
    pub root: Section<'a>,
    pub metadata: Section<'a>,
    /// In EKS.
    pub name: &'a str,
    pub region: &'a str,
    pub subnets: Subnets<'a>,
    pub shared_security_group: Option<Field<'a>>,
    /// It has no way to the internet.
    pub is_private: bool,
    pub cni_policy: CniPolicy,
    pub fargate_role: Option<Arn>,
    pub access_entries: Vec<Field<'a>>,
    pub reads_aws_auth: bool,
}

impl<'a> Config<'a> {
    pub fn read(document: &Field<'a>, log: &mut Log) -> Option<Self> {
        if !is_cluster_config(document, log) {
            return None;
        }
        let names = ["apiVersion", "kind", "metadata"].into_iter().chain(CONVERTED).chain(OF_THE_CLUSTER.split(' '));
        let root = document.section(names, log);
        let version = root.required_text("apiVersion", log)?;
        if version != API_VERSION {
            log.warn(root.get("apiVersion")?, format!("read as {API_VERSION}"));
        }
        let Some(metadata) = root.get("metadata").map(|it| it.section(METADATA, log)) else {
            log.fail(document, "this ClusterConfig has no metadata; give the cluster's name and region there");
            return None;
        };
        let (name, region) = (metadata.required_text("name", log), metadata.required_text("region", log));
        let access = root.get("accessConfig").map(|it| it.section(ACCESS_CONFIG, log));
        report_the_rest(&root, &metadata, access.as_ref(), log);

        let mode = access.as_ref().and_then(|it| it.text("authenticationMode", log));
        let iam = root.get("iam").map(|it| it.section(IAM, log));
        let fargate_role = iam.as_ref().and_then(|it| it.get("fargatePodExecutionRoleARN")?.node.text()?.parse().ok());
        let vpc = root.get("vpc").map(|it| it.section(VPC, log));
        let privacy = root.get("privateCluster").map(|it| it.section(["enabled"], log));
        let (name, region) = (name?, region?);
        Some(Self {
            name,
            region,
            subnets: vpc.as_ref().map(|vpc| Subnets::read(vpc, region, log)).unwrap_or_default(),
            shared_security_group: vpc.and_then(|mut vpc| vpc.take("sharedNodeSecurityGroup")),
            is_private: privacy.is_some_and(|it| it.get("enabled").is_some_and(Field::is_true)),
            cni_policy: CniPolicy::read(&root, iam.as_ref()),
            fargate_role,
            access_entries: access.map(|it| it.items("accessEntries", log)).unwrap_or_default(),
            reads_aws_auth: mode.is_none_or(|mode| !mode.eq_ignore_ascii_case("API")),
            root,
            metadata,
        })
    }
}

fn is_cluster_config(document: &Field, log: &mut Log) -> bool {
    let text = |name: &str| {
        let entry = document.node.entries().iter().find(|entry| entry.key.text.eq_ignore_ascii_case(name));
        entry.and_then(|entry| entry.value.text())
    };
    let is_eksctl = text("apiVersion").is_some_and(|version| version.starts_with("eksctl.io/"));
    match text("kind") {
        Some(kind) if kind.eq_ignore_ascii_case("ClusterConfig") && (is_eksctl || text("apiVersion").is_none()) => {
            return true;
        }
        Some(kind) if !is_eksctl => log.note(document, format!("skipped this {kind}, which is not eksctl's")),
        _ if is_eksctl || CONVERTED.into_iter().any(|name| document.node.get(name).is_some()) => {
            log.fail(document, format!("this needs `apiVersion: {API_VERSION}` and `kind: ClusterConfig`"));
        }
        _ => log.warn(document, "skipped this document, which is not a ClusterConfig"),
    }
    false
}

/// Names every key outside the node groups and mappings that has no part in them.
fn report_the_rest(root: &Section, metadata: &Section, access: Option<&Section>, log: &mut Log) {
    let group = Kind::NodeGroup.schema().field("spec");
    let sections = root.known().filter(|(name, _)| OF_THE_CLUSTER.split(' ').any(|it| it == *name));
    let settings = access.into_iter().flat_map(Section::known).filter(|(name, _)| *name != "accessEntries");
    let mut of_the_cluster: Vec<_> = sections.chain(settings).map(|(_, field)| field).collect();

    for (key, field, meant) in [root, metadata].into_iter().chain(access).flat_map(Section::unknown) {
        match meant {
            Some(name) if CONVERTED.contains(&name) || ["accessEntries", "version", "tags"].contains(&name) => {
                log.lose(field, unknown_key(meant));
            }
            None if key.starts_with("x-") || key.starts_with('.') => log.note(field, "used only for its anchors"),
            None if field.path.0.len() == 2 && ["annotations", "forceUpdateVersion"].contains(&key) => {
                of_the_cluster.push(field);
            }
            None if CONVERTED.contains(&key)
                || key == "accessEntries"
                || group.is_some_and(|it| it.field(key).is_some()) =>
            {
                log.lose(field, "not carried over, since it does not belong here; check its indentation");
            }
            _ => log.warn(field, unknown_key(meant)),
        }
    }

    of_the_cluster.sort_by_key(|field| field.label);
    if let Some(first) = of_the_cluster.first() {
        let names: Vec<_> = of_the_cluster.iter().map(|field| field.path.to_string()).collect();
        let message =
            format!("not carried over, since Drover does not manage the cluster itself: {}", names.join(", "));
        log.note(&Field { label: first.label, ..root.field().clone() }, message);
    }
}
