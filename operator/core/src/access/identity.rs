use std::fmt;

use drover_crds::NodeType;
use serde::{Deserialize, Serialize};

const EC2_NODE_USERNAME: &str = "system:node:{{EC2PrivateDNSName}}";
pub(super) const MASTERS: &str = "system:masters";
const WINDOWS_GROUP: &str = "eks:kube-proxy-windows";

/// Who a principal is inside Kubernetes, with templates unexpanded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub username: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
}

impl Identity {
    pub fn node(type_: NodeType) -> Self {
        let mut groups = vec!["system:bootstrappers".into(), "system:nodes".into()];
        if type_ == NodeType::Windows {
            groups.push(WINDOWS_GROUP.into());
        }
        Self { username: EC2_NODE_USERNAME.into(), groups }
    }

    /// Whether a kubelet on EC2 can work as this.
    pub fn is_ec2_node(&self) -> bool {
        self.username == EC2_NODE_USERNAME && self.has_group("system:nodes")
    }

    /// Whether it is for kubelets of any kind: EC2, Fargate or hybrid.
    pub fn is_any_node(&self) -> bool {
        self.username.starts_with("system:node:{{") && self.has_group("system:nodes")
    }

    pub fn is_fargate(&self) -> bool {
        self.is_any_node() && self.has_group("system:node-proxier")
    }

    pub fn is_windows_node(&self) -> bool {
        self.is_ec2_node() && self.has_group(WINDOWS_GROUP)
    }

    pub fn is_in_masters(&self) -> bool {
        self.has_group(MASTERS)
    }

    /// Whether it has the other's username and at least its groups.
    pub fn covers(&self, other: &Self) -> bool {
        self.username == other.username && other.groups.iter().all(|group| self.has_group(group))
    }

    /// Equality of meaning: the order of groups has none.
    pub fn means(&self, other: &Self) -> bool {
        self.covers(other) && other.covers(self)
    }

    pub fn add_groups_of(&mut self, other: &Self) {
        for group in &other.groups {
            if !self.has_group(group) {
                self.groups.push(group.clone());
            }
        }
    }

    fn has_group(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own == group)
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} in groups [{}]", self.username, printable(&self.groups.join(", ")))
    }
}

/// Someone's text, with whatever a terminal would obey written out as an escape.
pub(super) fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        match character {
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}
