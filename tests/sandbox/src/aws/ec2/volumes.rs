//! Block devices, and EBS's rules for them.

use std::ops::RangeInclusive;

use super::{Asset, Family};
use crate::aws::error::require;
use crate::aws::{AwsError, Cloud, Fields, Result, Scope};

const EBS: &[&str] =
    &["DeleteOnTermination", "Encrypted", "Iops", "KmsKeyId", "SnapshotId", "Throughput", "VolumeSize", "VolumeType"];
const GP3_BASELINE: u32 = 3000;

#[derive(Clone, Debug, Default)]
pub struct Volume {
    pub device: String,
    pub gib: Option<u32>,
    pub kms_key: Option<String>,
    kind: Option<String>,
    iops: Option<u32>,
    throughput: Option<u32>,
    snapshot: Option<String>,
}

impl Volume {
    pub fn sized(device: &str, gib: u32) -> Self {
        Self { device: device.into(), gib: Some(gib), ..Self::default() }
    }

    pub(super) fn parse_all(data: Fields) -> Result<Vec<Self>> {
        let mut volumes: Vec<Self> = Vec::new();
        for mapping in data.objects("BlockDeviceMappings", &["DeviceName", "Ebs"])? {
            let volume = Self::parse(mapping.required("DeviceName")?, mapping.object("Ebs", EBS)?)?;
            let device = &volume.device;
            require!(
                volumes.iter().all(|it| it.device != *device),
                "The device '{device}' is used in more than one mapping"
            );
            volumes.push(volume);
        }
        Ok(volumes)
    }

    fn parse(device: String, ebs: Fields) -> Result<Self> {
        ebs.flag("DeleteOnTermination")?;
        let volume = Self {
            device,
            gib: ebs.number("VolumeSize")?,
            kms_key: ebs.text("KmsKeyId")?,
            kind: ebs.choice("VolumeType", &["gp2", "gp3", "io1", "io2", "sc1", "st1", "standard"])?,
            iops: ebs.number("Iops")?,
            throughput: ebs.number("Throughput")?,
            snapshot: ebs.text("SnapshotId")?,
        };
        let (kind, has_iops) = (volume.kind(), volume.iops.is_some());
        require!(!has_iops || ["gp3", "io1", "io2"].contains(&kind), "Iops is not supported for {kind} volumes.");
        require!(has_iops || !kind.starts_with("io"), "Iops must be specified for {kind} volumes.");
        require!(volume.throughput.is_none() || kind == "gp3", "Throughput is only for gp3 volumes.");
        let is_encrypted = ebs.flag("Encrypted")? == Some(true);
        require!(is_encrypted || volume.kms_key.is_none(), "KmsKeyId requires Encrypted to be set.");
        Ok(volume)
    }

    /// What shows only at launch, when the image is known.
    pub(super) fn check(&self, cloud: &Cloud, scope: &Scope, family: Family) -> Result<()> {
        let (device, kind) = (&self.device, self.kind());
        let letters = ["/dev/xvd", "/dev/sd", "xvd"].iter().find_map(|prefix| device.strip_prefix(prefix));
        let is_name = letters.is_some_and(|it| (1..=3).contains(&it.len()) && it.chars().all(char::is_alphanumeric));
        require!(is_name, "Invalid device name {device}");
        require!(device != family.root_device() || !["st1", "sc1"].contains(&kind), "{kind} volumes cannot be booted");

        let least = self.snapshot_gib(cloud, scope, family)?;
        let gib = self.gib.or(least);
        let gib = gib.ok_or_else(|| AwsError::invalid(format!("{device} needs a volume size or a snapshot")))?;
        let least = least.unwrap_or_default();
        require!(gib >= least, "Volume of size {gib}GB is smaller than its snapshot, expect size >= {least}GB");
        let (sizes, iops_range, iops_per_gib) = match kind {
            "gp3" => (1..=65_536, GP3_BASELINE..=80_000, 500),
            "io1" => (4..=16_384, 100..=64_000, 50),
            "io2" => (4..=65_536, 100..=256_000, 1000),
            "st1" | "sc1" => (125..=16_384, 0..=0, 0),
            "standard" => (1..=1024, 0..=0, 0),
            _ => (1..=16_384, 0..=0, 0),
        };
        within("size", gib, &sizes, kind)?;
        if let Some(iops) = self.iops {
            within("iops", iops, &iops_range, kind)?;
            let is_baseline = kind == "gp3" && iops == GP3_BASELINE;
            require!(is_baseline || iops <= gib * iops_per_gib, "Iops to volume size ratio is over {iops_per_gib}");
        }
        if let Some(throughput) = self.throughput {
            within("throughput", throughput, &(125..=2000), kind)?;
            let iops = self.iops.unwrap_or(GP3_BASELINE);
            require!(throughput * 4 <= iops, "Throughput (MiBps) to iops ratio is too high; maximum is 0.25");
        }
        Ok(())
    }

    fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or("gp2")
    }

    fn snapshot_gib(&self, cloud: &Cloud, scope: &Scope, family: Family) -> Result<Option<u32>> {
        let of_image = family.volumes().iter().find(|(device, _)| *device == self.device).map(|(_, gib)| *gib);
        let Some(id) = &self.snapshot else { return Ok(of_image) };
        require!(self.device != family.root_device(), "snapshotId cannot be modified on root device");
        match cloud.assets.named(scope, id).next() {
            Some(Asset::Snapshot { gib }) => Ok(Some(*gib)),
            _ => Err(AwsError::new(400, "InvalidSnapshot.NotFound", format!("The snapshot '{id}' does not exist."))),
        }
    }
}

fn within(what: &str, value: u32, range: &RangeInclusive<u32>, kind: &str) -> Result<()> {
    let (least, most) = (range.start(), range.end());
    require!(range.contains(&value), "Volume {what} of {value} is not from {least} to {most}, as {kind} needs");
    Ok(())
}
