//! The lines of images that are published for EKS, and where SSM keeps each.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use super::Architecture::{self, Arm64, X86};

/// The minor versions of Kubernetes for which there are images.
pub const MINORS: RangeInclusive<u8> = 30..=35;

/// An operating system, which decides how user data is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    AmazonLinux2023,
    AmazonLinux2,
    Bottlerocket,
    Ubuntu,
    Windows,
}

impl Family {
    pub fn name(self) -> &'static str {
        match self {
            Self::AmazonLinux2023 => "Amazon Linux 2023",
            Self::AmazonLinux2 => "Amazon Linux 2",
            Self::Bottlerocket => "Bottlerocket",
            Self::Ubuntu => "Ubuntu",
            Self::Windows => "Windows",
        }
    }

    /// As Kubernetes names it.
    pub fn os(self) -> &'static str {
        if self == Self::Windows { "windows" } else { "linux" }
    }

    /// The type of its nodes' access entries.
    pub fn entry_type(self) -> &'static str {
        if self == Self::Windows { "EC2_WINDOWS" } else { "EC2_LINUX" }
    }

    /// The device and GiB of each of an image's snapshots, the root first.
    pub fn volumes(self) -> &'static [(&'static str, u32)] {
        match self {
            Self::AmazonLinux2023 | Self::AmazonLinux2 => &[("/dev/xvda", 20)],
            Self::Bottlerocket => &[("/dev/xvda", 2), ("/dev/xvdb", 20)],
            Self::Ubuntu => &[("/dev/sda1", 20)],
            Self::Windows => &[("/dev/sda1", 50)],
        }
    }

    pub fn root_device(self) -> &'static str {
        self.volumes()[0].0
    }

    /// The volume that holds images and pods, which a managed group's `DiskSize` is for.
    pub fn data_device(self) -> &'static str {
        self.volumes().last().map_or("", |(device, _)| device)
    }
}

/// In the texts, `{v}` stands for the Kubernetes version.
#[derive(Debug)]
pub struct Line {
    /// EKS's name. It has none for Ubuntu, whose names are in its style.
    pub ami_type: String,
    pub family: Family,
    pub architecture: Architecture,
    pub minors: RangeInclusive<u8>,
    /// Of an image, before its release.
    pub name: String,
    /// The folder of the newest release's parameters, under `/aws/service/`.
    pub newest: String,
}

pub static LINES: LazyLock<Vec<Line>> =
    LazyLock::new(|| amazon_linux().chain(bottlerocket()).chain(windows()).chain(ubuntu()).collect());

fn eks_name(architecture: Architecture) -> &'static str {
    if architecture == Arm64 { "ARM_64" } else { "x86_64" }
}

fn amazon_linux() -> impl Iterator<Item = Line> {
    let variants = [(X86, "standard"), (X86, "nvidia"), (X86, "neuron"), (Arm64, "standard"), (Arm64, "nvidia")];
    let current = variants.map(|(architecture, variant)| Line {
        ami_type: format!("AL2023_{}_{}", eks_name(architecture), variant.to_uppercase()),
        family: Family::AmazonLinux2023,
        architecture,
        minors: MINORS,
        name: format!("amazon-eks-node-al2023-{}-{variant}-{{v}}", architecture.name()),
        newest: format!("eks/optimized-ami/{{v}}/amazon-linux-2023/{}/{variant}/recommended", architecture.name()),
    });
    let variants = [("AL2_x86_64", X86, ""), ("AL2_x86_64_GPU", X86, "-gpu"), ("AL2_ARM_64", Arm64, "-arm64")];
    current.into_iter().chain(variants.map(|(ami_type, architecture, suffix)| Line {
        ami_type: ami_type.into(),
        family: Family::AmazonLinux2,
        architecture,
        minors: 30..=32,
        name: format!("amazon-eks{suffix}-node-{{v}}"),
        newest: format!("eks/optimized-ami/{{v}}/amazon-linux-2{suffix}/recommended"),
    }))
}

fn bottlerocket() -> impl Iterator<Item = Line> {
    ["", "-nvidia", "-fips", "-nvidia-fips"].into_iter().flat_map(|variant| {
        [X86, Arm64].map(|architecture| Line {
            ami_type: format!("BOTTLEROCKET_{}{}", eks_name(architecture), variant.to_uppercase().replace('-', "_")),
            family: Family::Bottlerocket,
            architecture,
            minors: MINORS,
            name: format!("bottlerocket-aws-k8s-{{v}}{variant}-{}", architecture.name().replace("arm", "aarch")),
            newest: format!("bottlerocket/aws-k8s-{{v}}{variant}/{}/latest", architecture.name()),
        })
    })
}

fn windows() -> impl Iterator<Item = Line> {
    [(2019, 30), (2022, 30), (2025, 35)].into_iter().flat_map(|(year, first)| {
        ["Core", "Full"].map(|edition| {
            let name = format!("Windows_Server-{year}-English-{edition}-EKS_Optimized-{{v}}");
            Line {
                ami_type: format!("WINDOWS_{}_{year}_x86_64", edition.to_uppercase()),
                family: Family::Windows,
                architecture: X86,
                minors: first..=*MINORS.end(),
                newest: format!("ami-windows-latest/{name}"),
                name,
            }
        })
    })
}

fn ubuntu() -> impl Iterator<Item = Line> {
    let releases = [("22.04", "jammy", "gp2", 30), ("24.04", "noble", "gp3", 31), ("26.04", "resolute", "gp3", 35)];
    releases.into_iter().flat_map(|(release, codename, volume, first)| {
        let builds = [("eks", "", X86), ("eks", "", Arm64), ("eks-pro", "PRO_", X86), ("eks-pro", "PRO_", Arm64)];
        builds.map(|(product, pro, architecture)| {
            let machine = architecture.kubernetes_name();
            Line {
                ami_type: format!("UBUNTU_{pro}{release}_{}", eks_name(architecture)),
                family: Family::Ubuntu,
                architecture,
                minors: first..=*MINORS.end(),
                name: format!("ubuntu-{product}/k8s_{{v}}/images/hvm-ssd/ubuntu-{codename}-{release}-{machine}-server"),
                newest: format!("canonical/ubuntu/{product}/{release}/{{v}}/stable/current/{machine}/hvm/ebs-{volume}"),
            }
        })
    })
}
