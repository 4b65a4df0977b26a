//! Which image an eksctl group runs. A self-managed template has only its id, so the rest comes from its name.

use drover_crds::{AmiFamily, GroupType};
use regex_lite::Regex;

use super::Candidate;
use crate::cluster::Cluster;
use crate::stack::{Flavour, Image};

/// The published image that has this name. Of an Amazon Linux release, a name gives the date but not the patch version.
pub fn published_as(id: &str, name: &str) -> Option<Image> {
    let image = |ami_type: String, version: &str, release_version: String| {
        Some(Image { id: id.into(), ami_type, kubernetes_version: version.into(), release_version })
    };
    let arch = |word: &str| if ["arm64", "aarch64"].contains(&word) { "ARM_64" } else { "x86_64" };
    let found = if let Some([version, date]) = parts(r"amazon-eks-.*-(1\.\d+)-v(\d{8})", name) {
        let (release, folder) = (format!("{version}.0-{date}"), format!("/{name}/"));
        let flavour = Flavour::all().find(|it| it.parameters(version, Some(&release)).id.contains(&folder))?;
        image(flavour.ami_type(), version, release)
    } else if let Some([version, variant, word, release]) =
        parts(r"bottlerocket-aws-k8s-(1\.\d+)(|-nvidia)-(x86_64|aarch64)-v([\d.]+-\w+)", name)
    {
        let variant = if variant.is_empty() { "" } else { "_NVIDIA" };
        image(format!("BOTTLEROCKET_{}{variant}", arch(word)), version, release.into())
    } else if let Some([year, edition, version]) =
        parts(r"Windows_Server-(\d+)-English-(\w+)-EKS_Optimized-(1\.\d+)(?:-[\d.]+)?", name)
    {
        image(format!("WINDOWS_{}_{year}_x86_64", edition.to_uppercase()), version, id.into())
    } else {
        let pattern = r"ubuntu-eks(|-pro)/k8s_(1\.\d+)/images/[\w-]+/ubuntu-\w+-([\d.]+)-(amd64|arm64)-server-[\d.]+";
        let [pro, version, release, word] = parts(pattern, name)?;
        let pro = if pro.is_empty() { "" } else { "PRO_" };
        image(format!("UBUNTU_{pro}{release}_{}", arch(word)), version, id.into())
    };
    found.filter(|image| image.flavour().is_some())
}

fn parts<'a, const N: usize>(pattern: &str, name: &'a str) -> Option<[&'a str; N]> {
    let pattern = Regex::new(&format!("^{pattern}$")).expect("the patterns are literals");
    pattern.captures(name).map(|found| found.extract().1)
}

impl Candidate {
    /// An image that is not certainly a published one counts as the user's own, which later revisions keep by its id.
    pub fn image(&self, cluster: &Cluster) -> Result<Image, String> {
        let live = &self.live;
        if let Some(ami_type) = live.ami_type.clone().filter(|ami_type| ami_type != Image::CUSTOM) {
            let image = Image {
                // EKS does not say, and finds it again by its release.
                id: String::new(),
                ami_type,
                kubernetes_version: live.version.clone().unwrap_or_else(|| cluster.version.clone()),
                release_version: live.release_version.clone().unwrap_or_default(),
            };
            let unknown = format!("Drover cannot make more nodes of its AMI type, {}", image.ami_type);
            return image.flavour().map(|_| image).ok_or(unknown);
        }
        let id = self.image_id().ok_or("neither its launch template nor EKS names its image")?;
        let published = self.named_image().and_then(|image| match image.named_release() {
            // A copy keeps its original's name.
            Some(_) => Some(Image { release_version: self.image_release.clone()?, ..image }),
            None => Some(image),
        });
        // To EKS, any image in a launch template is a custom one.
        let is_managed = self.template.type_ == GroupType::Managed;
        let published = published.filter(|image| !(is_managed && image.is_known_to_eks()));
        Ok(published.unwrap_or_else(|| Image::custom(id, live.version.as_deref().unwrap_or(&cluster.version))))
    }

    pub fn named_image(&self) -> Option<Image> {
        published_as(self.image_id()?, self.image_name.as_deref()?)
    }

    /// By the image, or else by the template's description, which has it for a self-managed group.
    pub(super) fn family(&self, image: &Image) -> Option<AmiFamily> {
        let described = || {
            let (_, rest) = self.template.description().split_once("AMI family: ")?;
            serde_json::from_value(rest.split(',').next()?.into()).ok()
        };
        image.flavour().or_else(|| self.named_image()?.flavour()).map(|flavour| flavour.family).or_else(described)
    }
}
