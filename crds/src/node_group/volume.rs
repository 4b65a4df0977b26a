//! EBS volumes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules;

// The root volume's fields stand directly under `spec`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    /// The size in GiB. Defaults to 80, or with `snapshotID` to the snapshot's size.
    #[serde(rename = "volumeSize", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 16_384))]
    pub size: Option<u32>,
    /// Defaults to `gp3`.
    #[serde(rename = "volumeType", skip_serializing_if = "Option::is_none")]
    pub type_: Option<VolumeType>,
    /// The device, such as `/dev/sdf`. Directly under `spec` it defaults to the image's root, or to Bottlerocket's data
    /// volume.
    #[serde(rename = "volumeName", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::DeviceName>")]
    pub device: Option<String>,
    /// Defaults to true. If false, the account's default decides.
    #[serde(rename = "volumeEncrypted", skip_serializing_if = "Option::is_none")]
    pub encrypted: Option<bool>,
    /// A KMS key's id, alias or ARN. It must admit `AWSServiceRoleForAutoScaling`.
    #[serde(rename = "volumeKmsKeyID", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::KmsKey>")]
    pub kms_key: Option<String>,
    /// For `gp3`, `io1` and `io2`. Defaults to 3000, 100 and 100.
    #[serde(rename = "volumeIOPS", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 100, max = 256_000))]
    pub iops: Option<u32>,
    /// In MiB/s, for `gp3`. Defaults to 125.
    #[serde(rename = "volumeThroughput", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 125, max = 2000))]
    pub throughput: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum VolumeType {
    Gp2,
    Gp3,
    Io1,
    Io2,
    Sc1,
    St1,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = rules::additional_volume()))]
pub struct AdditionalVolume {
    #[serde(flatten)]
    pub volume: Volume,
    /// A snapshot to fill it from.
    #[serde(rename = "snapshotID", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::SnapshotId>")]
    pub snapshot: Option<String>,
}

impl Volume {
    pub const DEFAULT_SIZE: u32 = 80;

    /// The same volume with every default written out, but for its device.
    pub fn with_defaults(&self) -> Self {
        let type_ = self.type_.unwrap_or(VolumeType::Gp3);
        let (iops, throughput) = match type_ {
            VolumeType::Gp3 => (Some(3000), Some(125)),
            VolumeType::Io1 | VolumeType::Io2 => (Some(100), None),
            VolumeType::Gp2 | VolumeType::Sc1 | VolumeType::St1 => (None, None),
        };
        Self {
            size: self.size.or(Some(Self::DEFAULT_SIZE)),
            type_: Some(type_),
            encrypted: self.encrypted.or(Some(true)),
            iops: self.iops.or(iops),
            throughput: self.throughput.or(throughput),
            ..self.clone()
        }
    }
}

impl AdditionalVolume {
    /// Likewise. With a snapshot, the default size is the snapshot's.
    pub fn with_defaults(&self) -> Volume {
        let volume = self.volume.with_defaults();
        if self.snapshot.is_some() { Volume { size: self.volume.size, ..volume } } else { volume }
    }
}
