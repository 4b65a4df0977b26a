//! Whether eksctl gives a node's role the VPC CNI's policy, which the cluster's sections decide.

use drover_crds::Iam;

use super::draft::Draft;
use super::field::Field;
use super::log::Log;
use super::section::Section;
use crate::document::Node;

#[derive(Clone, Copy)]
pub enum CniPolicy {
    Attached,
    /// The file gives aws-node a role of its own.
    LeftOff,
    /// `eksctl create cluster` leaves it off, and `eksctl create nodegroup` attaches it if aws-node has no role.
    Unknown,
}

impl CniPolicy {
    pub fn read(root: &Section, iam: Option<&Section>) -> Self {
        let Some(iam) = iam.filter(|iam| iam.get("withOIDC").is_some_and(Field::is_true)) else {
            return Self::Attached;
        };
        // With OIDC, eksctl makes the add-on a role if it names none.
        let has_addon = items(root, "addons").iter().any(|addon| {
            addon.get("name").and_then(Node::text).is_some_and(|name| name.eq_ignore_ascii_case("vpc-cni"))
        });
        let has_account = items(iam, "serviceAccounts").iter().any(|account| {
            let is_role_only = account.get("roleOnly").is_some_and(|it| it.to_json() == true);
            !is_role_only && account.get("metadata").is_some_and(|it| is_aws_node(it, "name"))
        });
        let has_identity = items(iam, "podIdentityAssociations").iter().any(|it| is_aws_node(it, "serviceAccountName"));
        if has_addon || has_account || has_identity { Self::LeftOff } else { Self::Unknown }
    }

    /// It bears only on a role that has eksctl's default policies.
    pub fn apply(self, draft: &mut Draft, block: &Field, log: &mut Log) {
        let deciding = ["iam.instanceRoleARN", "iam.instanceProfileARN", "iam.attachPolicyARNs", "iam.withCNIPolicy"];
        if deciding.iter().any(|field| draft.has(field)) {
            return;
        }
        match self {
            Self::Attached => {}
            Self::LeftOff => draft.set("iam.withCNIPolicy", false),
            Self::Unknown => {
                let message = format!(
                    "its role gets {}, which eksctl leaves off with iam.withOIDC if aws-node has a role, and the file \
                     names none; if aws-node has one, set iam.withCNIPolicy to false",
                    Iam::CNI_POLICY
                );
                log.lose(block, message);
            }
        }
    }
}

fn items<'a>(section: &Section<'a>, name: &str) -> &'a [Node] {
    section.get(name).map(|field| field.node.items()).unwrap_or_default()
}

fn is_aws_node(map: &Node, name_key: &str) -> bool {
    let text = |key: &str| map.get(key).and_then(Node::text);
    text(name_key) == Some("aws-node") && text("namespace") == Some("kube-system")
}
