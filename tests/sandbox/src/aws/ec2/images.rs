//! The EKS-optimised images: one for each region, Kubernetes version, variant and release.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::ToSpan;
use jiff::civil::{Date, date};

use super::Architecture;
use crate::aws::Scope;

const VERSIONS: [&str; 6] = ["1.30", "1.31", "1.32", "1.33", "1.34", "1.35"];
const FIRST_RELEASE: Date = date(2026, 1, 1);
/// EKS's name for each variant, and SSM's.
const VARIANTS: [(&str, Architecture, &str); 5] = [
    ("AL2023_x86_64_STANDARD", Architecture::X86, "standard"),
    ("AL2023_x86_64_NVIDIA", Architecture::X86, "nvidia"),
    ("AL2023_x86_64_NEURON", Architecture::X86, "neuron"),
    ("AL2023_ARM_64_STANDARD", Architecture::Arm64, "standard"),
    ("AL2023_ARM_64_NVIDIA", Architecture::Arm64, "nvidia"),
];

/// An operating system, which decides how user data is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    AmazonLinux2023,
}

impl Family {
    pub fn name(self) -> &'static str {
        match self {
            Self::AmazonLinux2023 => "Amazon Linux 2023",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Image {
    pub id: String,
    pub name: String,
    pub family: Family,
    pub ami_type: &'static str,
    pub architecture: Architecture,
    pub version: &'static str,
    pub released: Date,
    variant: &'static str,
}

impl Image {
    pub const ROOT_DEVICE: &'static str = "/dev/xvda";
    pub const ROOT_GIB: u32 = 20;

    pub fn kubelet_version(&self) -> String {
        format!("{}.1", self.version)
    }

    pub fn release_version(&self) -> String {
        format!("{}-{}", self.kubelet_version(), self.released.strftime("%Y%m%d"))
    }

    fn parameter_folder(&self) -> String {
        let (version, architecture, variant) = (self.version, self.architecture.name(), self.variant);
        format!("/aws/service/eks/optimized-ami/{version}/amazon-linux-2023/{architecture}/{variant}")
    }
}

/// Releases are a week apart.
#[derive(Default)]
pub struct Images {
    later_releases: i32,
}

impl Images {
    pub fn publish(&mut self) -> String {
        self.later_releases += 1;
        (FIRST_RELEASE + self.later_releases.weeks()).strftime("%Y%m%d").to_string()
    }

    pub fn later_releases(&self) -> i32 {
        self.later_releases
    }

    /// The images of a region, newest first.
    pub fn all(&self, scope: &Scope) -> impl Iterator<Item = Image> {
        let releases = (0..=self.later_releases).rev().map(|release| FIRST_RELEASE + release.weeks());
        let builds = releases.flat_map(|released| VERSIONS.map(|version| (released, version)));
        builds.flat_map(|(released, version)| {
            VARIANTS.map(|(ami_type, architecture, variant)| {
                let day = released.strftime("%Y%m%d");
                let name = format!("amazon-eks-node-al2023-{}-{variant}-{version}-v{day}", architecture.name());
                let mut hasher = DefaultHasher::new();
                (&scope.region, &name).hash(&mut hasher);
                let id = format!("ami-0{:016x}", hasher.finish());
                Image { id, name, family: Family::AmazonLinux2023, ami_type, architecture, version, released, variant }
            })
        })
    }

    pub fn find(&self, scope: &Scope, id: &str) -> Option<Image> {
        self.all(scope).find(|image| image.id == id)
    }

    /// The given release, or else the newest.
    pub fn release(&self, scope: &Scope, version: &str, ami_type: &str, release: Option<&str>) -> Option<Image> {
        self.all(scope).find(|image| {
            (image.version, image.ami_type) == (version, ami_type)
                && release.is_none_or(|release| image.release_version() == release)
        })
    }

    /// The value of one of SSM's public parameters.
    pub fn parameter(&self, scope: &Scope, name: &str) -> Option<String> {
        let (rest, field) = name.rsplit_once('/')?;
        let (folder, release) = rest.rsplit_once('/')?;
        let mut images = self.all(scope).filter(|image| image.parameter_folder() == folder);
        let image = images.find(|image| release == "recommended" || release == image.name)?;
        match field {
            "image_id" => Some(image.id),
            "image_name" => Some(image.name),
            "release_version" => Some(image.release_version()),
            _ => None,
        }
    }
}
