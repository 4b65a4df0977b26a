//! The images that are published for EKS: what each is called, and where SSM keeps it.

use drover_crds::{AmiFamily, Release, System};
use jiff::SignedDuration;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

/// The image of a revision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    pub id: String,
    /// As EKS names it, such as `AL2023_ARM_64_STANDARD`, or [`Image::CUSTOM`].
    pub ami_type: String,
    pub kubernetes_version: String,
    /// The image's id, where releases have no names.
    pub release_version: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    X86,
    Arm,
    /// Such as a Mac's.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Accelerator {
    Nvidia,
    Neuron,
}

/// One line of published images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flavour {
    pub family: AmiFamily,
    architecture: Architecture,
    accelerator: Option<Accelerator>,
}

/// The SSM parameters of one image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameters {
    pub id: String,
    /// The same as `id`, where releases have no names.
    pub release: String,
}

impl Image {
    pub const CUSTOM: &str = "CUSTOM";

    pub fn custom(id: &str, kubernetes_version: &str) -> Self {
        let (id, kubernetes_version) = (id.to_owned(), kubernetes_version.to_owned());
        Self { release_version: id.clone(), id, ami_type: Self::CUSTOM.into(), kubernetes_version }
    }

    /// `None` for a custom image.
    pub fn flavour(&self) -> Option<Flavour> {
        Flavour::all().find(|flavour| flavour.ami_type() == self.ami_type)
    }

    pub fn named_release(&self) -> Option<&str> {
        Some(self.release_version.as_str()).filter(|release| release.contains('.'))
    }

    /// Whether EKS can pick this image, and boot it, from its type and release alone.
    pub fn is_known_to_eks(&self) -> bool {
        self.flavour().is_some_and(|flavour| !matches!(flavour.family.system(), System::Ubuntu { .. }))
    }

    /// How long after its creation AWS withdraws it, if it does.
    pub fn lifetime(&self) -> Option<SignedDuration> {
        let is_windows = matches!(self.flavour()?.family.system(), System::Windows { .. });
        (is_windows && !self.id.is_empty()).then_some(SignedDuration::from_hours(120 * 24))
    }

    pub fn release_of(&self, ami_family: AmiFamily) -> Release {
        Release { ami_family, version: self.kubernetes_version.clone(), release_version: self.release_version.clone() }
    }

    /// Whether `release` came later. Releases without names can only be told apart.
    pub fn is_older_than(&self, release: &str) -> bool {
        let family = self.flavour().map(|flavour| flavour.family).unwrap_or_default();
        match (rank(family, release), rank(family, &self.release_version)) {
            (Some(theirs), Some(own)) => theirs > own,
            _ => release != self.release_version && release != self.id,
        }
    }
}

/// Sorts the releases of one family and version by age. `None` for one that has no name.
pub fn rank(family: AmiFamily, release: &str) -> Option<Vec<u32>> {
    let numbers = match family.system() {
        System::Bottlerocket => release.split('-').next()?,
        _ => date_of(release),
    };
    release.contains('.').then(|| numbers.split('.').filter_map(|part| part.parse().ok()).collect())
}

/// When AWS built it, if its name says.
pub fn build_date(release: &Release) -> Option<Date> {
    let is_dated = matches!(release.ami_family.system(), System::AmazonLinux2 | System::AmazonLinux2023);
    Date::strptime("%Y%m%d", date_of(&release.release_version)).ok().filter(|_| is_dated)
}

impl Architecture {
    pub fn name(self) -> &'static str {
        match self {
            Self::X86 => "x86_64",
            Self::Arm => "arm64",
            Self::Other => "neither x86_64 nor arm64",
        }
    }
}

impl Flavour {
    /// The line that suits the hardware, if one is published.
    pub fn new(family: AmiFamily, architecture: Architecture, accelerator: Option<Accelerator>) -> Option<Self> {
        let accelerator = match (family.system(), architecture, accelerator) {
            (_, Architecture::Other, _)
            | (System::Windows { .. }, Architecture::Arm, _)
            | (System::AmazonLinux2, Architecture::Arm, Some(_))
            | (System::AmazonLinux2023, Architecture::Arm, Some(Accelerator::Neuron)) => return None,
            // One image has both drivers.
            (System::AmazonLinux2, _, Some(_)) => Some(Accelerator::Nvidia),
            (System::Ubuntu { .. } | System::Windows { .. }, ..)
            | (System::Bottlerocket, _, Some(Accelerator::Neuron)) => None,
            _ => accelerator,
        };
        Some(Self { family, architecture, accelerator })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        AmiFamily::ALL.into_iter().flat_map(|family| {
            [Architecture::X86, Architecture::Arm].into_iter().flat_map(move |architecture| {
                let accelerators = [None, Some(Accelerator::Nvidia), Some(Accelerator::Neuron)].into_iter();
                accelerators.filter_map(move |accelerator| Self::new(family, architecture, accelerator))
            })
        })
    }

    /// EKS has no name for Ubuntu's, so those are made up in its style.
    pub fn ami_type(self) -> String {
        let architecture = if self.is_arm() { "ARM_64" } else { "x86_64" };
        match self.family.system() {
            System::AmazonLinux2023 => format!("AL2023_{architecture}_{}", self.variant().to_uppercase()),
            System::AmazonLinux2 => format!("AL2_{architecture}{}", self.if_accelerated("_GPU")),
            System::Bottlerocket => format!("BOTTLEROCKET_{architecture}{}", self.if_accelerated("_NVIDIA")),
            System::Windows { year, edition } => format!("WINDOWS_{}_{year}_{architecture}", edition.to_uppercase()),
            System::Ubuntu { release, is_pro } => {
                format!("UBUNTU_{}{release}_{architecture}", if is_pro { "PRO_" } else { "" })
            }
        }
    }

    /// Without a release, the parameters of whichever is recommended.
    pub fn parameters(self, version: &str, release: Option<&str>) -> Parameters {
        let (architecture, variant) = (self.architecture.name(), self.variant());
        let amazon_linux = |line: String, image: String| {
            let pinned = release.map(|release| format!("amazon-eks{image}-{version}-v{}", date_of(release)));
            let folder = format!("eks/optimized-ami/{version}/{line}/{}", pinned.as_deref().unwrap_or("recommended"));
            (folder, "image_id", "release_version")
        };
        let (folder, id, release) = match self.family.system() {
            System::AmazonLinux2023 => amazon_linux(
                format!("amazon-linux-2023/{architecture}/{variant}"),
                format!("-node-al2023-{architecture}-{variant}"),
            ),
            System::AmazonLinux2 => {
                let suffix = if self.is_arm() { "-arm64" } else { self.if_accelerated("-gpu") };
                amazon_linux(format!("amazon-linux-2{suffix}"), format!("{suffix}-node"))
            }
            System::Bottlerocket => {
                let number = release.and_then(|release| release.split('-').next()).unwrap_or("latest");
                let variant = self.if_accelerated("-nvidia");
                (
                    format!("bottlerocket/aws-k8s-{version}{variant}/{architecture}/{number}"),
                    "image_id",
                    "image_version",
                )
            }
            System::Windows { year, edition } => {
                let image = format!("Windows_Server-{year}-English-{edition}-EKS_Optimized-{version}");
                (format!("ami-windows-latest/{image}"), "image_id", "image_id")
            }
            System::Ubuntu { release, is_pro } => {
                let product = if is_pro { "eks-pro" } else { "eks" };
                let architecture = if self.is_arm() { "arm64" } else { "amd64" };
                let volume = if release < "24.04" { "gp2" } else { "gp3" };
                let line = format!("canonical/ubuntu/{product}/{release}/{version}");
                (format!("{line}/stable/current/{architecture}/hvm/ebs-{volume}"), "ami-id", "ami-id")
            }
        };
        Parameters { id: format!("/aws/service/{folder}/{id}"), release: format!("/aws/service/{folder}/{release}") }
    }

    fn is_arm(self) -> bool {
        self.architecture == Architecture::Arm
    }

    fn variant(self) -> &'static str {
        match self.accelerator {
            None => "standard",
            Some(Accelerator::Nvidia) => "nvidia",
            Some(Accelerator::Neuron) => "neuron",
        }
    }

    fn if_accelerated(self, suffix: &'static str) -> &'static str {
        if self.accelerator.is_some() { suffix } else { "" }
    }
}

/// The date in a release such as `1.34.2-20260108`, which sorts as text.
fn date_of(release: &str) -> &str {
    release.rsplit('-').next().unwrap_or_default()
}
