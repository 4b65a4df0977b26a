//! The things that a launch template or a group can name, and of which little more matters than that they exist.

use crate::aws::{AwsError, Cloud, Result, Scope};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Asset {
    KeyPair,
    PlacementGroup { is_cluster: bool },
    KmsKey,
    Snapshot { gib: u32 },
    Reservation { instance_type: String, zone: String, is_block: bool },
    TargetGroup,
    LoadBalancer,
}

/// Each under the name, id or ARN by which it is referred to.
#[derive(Default)]
pub struct Assets(Vec<(Scope, String, Asset)>);

impl Assets {
    pub fn add(&mut self, scope: &Scope, name: &str, asset: Asset) -> Result<()> {
        if self.named(scope, name).any(|other| is_alike(other, &asset)) {
            return Err(AwsError::new(400, "AlreadyExists", format!("'{name}' already exists.")));
        }
        self.put(scope, name.into(), asset);
        Ok(())
    }

    /// Adds one under an id that AWS has made up, and returns that.
    pub fn put(&mut self, scope: &Scope, id: String, asset: Asset) -> String {
        self.0.push((scope.clone(), id.clone(), asset));
        id
    }

    pub fn remove(&mut self, scope: &Scope, name: &str, kind: &Asset) {
        self.0
            .retain(|(own_scope, own_name, asset)| !(own_scope == scope && own_name == name && is_alike(asset, kind)));
    }

    pub fn named(&self, scope: &Scope, name: &str) -> impl Iterator<Item = &Asset> {
        self.of(scope).filter(move |(own, _)| *own == name).map(|(_, asset)| asset)
    }

    pub fn has(&self, scope: &Scope, name: &str, kind: &Asset) -> bool {
        self.named(scope, name).any(|asset| is_alike(asset, kind))
    }

    pub fn of(&self, scope: &Scope) -> impl Iterator<Item = (&str, &Asset)> {
        self.0.iter().filter(move |(own, ..)| own == scope).map(|(_, name, asset)| (name.as_str(), asset))
    }
}

fn is_alike(left: &Asset, right: &Asset) -> bool {
    std::mem::discriminant(left) == std::mem::discriminant(right)
}

impl Cloud {
    /// The ARN of a key that is given by its ARN or its id. The account's default key needs no making.
    pub(super) fn kms_key(&self, scope: &Scope, key: &str) -> Option<String> {
        let arn = match key {
            _ if key.starts_with("arn:") => key.to_owned(),
            _ if key.starts_with("alias/") => scope.arn("kms", key),
            _ => scope.arn("kms", &format!("key/{key}")),
        };
        (arn == scope.arn("kms", "alias/aws/ebs") || self.assets.has(scope, &arn, &Asset::KmsKey)).then_some(arn)
    }
}
