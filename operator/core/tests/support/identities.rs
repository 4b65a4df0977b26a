//! Who signs in, and as what.

use drover_core::access::{Identity, Key};
use drover_crds::NodeType;

use super::iam;

pub fn linux() -> Identity {
    Identity::node(NodeType::Linux)
}

pub fn windows() -> Identity {
    Identity::node(NodeType::Windows)
}

pub fn fargate() -> Identity {
    let groups = ["system:bootstrappers", "system:nodes", "system:node-proxier"];
    Identity { username: "system:node:{{SessionName}}".into(), groups: groups.map(Into::into).into() }
}

/// Someone of this name, in a group of the same name.
pub fn person(name: &str) -> Identity {
    Identity { username: name.into(), groups: vec![name.into()] }
}

pub fn named(username: &str, groups: &[&str]) -> Identity {
    Identity { username: username.into(), groups: groups.iter().map(ToString::to_string).collect() }
}

pub fn key(resource: &str) -> Key {
    Key::of(&iam(resource))
}
