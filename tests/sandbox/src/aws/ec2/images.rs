//! Images: one for each region, line, Kubernetes version and release, and the copies that accounts make.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::civil::{Date, date};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::image_lines::{LINES, Line, MINORS};
use super::{Architecture, Family};
use crate::aws::{Scope, new_id};

const FIRST_RELEASE: Date = date(2026, 1, 1);
/// AWS makes a Windows image private after four months, which is so many releases.
const WINDOWS_LASTS: i32 = 18;

#[derive(Clone, Debug)]
pub struct Image {
    pub id: String,
    pub family: Family,
    pub architecture: Architecture,
    /// The account that has copied it. A published image has none.
    pub owner: Option<Scope>,
    line: &'static Line,
    minor: u8,
    /// How many came before it.
    release: i32,
}

impl Image {
    /// The id holds all that the image is made from, so that finding it takes no search.
    fn published(scope: &Scope, index: usize, minor: u8, release: i32) -> Option<Self> {
        let line = LINES.get(index).filter(|line| line.minors.contains(&minor))?;
        let mut hasher = DefaultHasher::new();
        (&scope.region, index, minor, release).hash(&mut hasher);
        let id = format!("ami-0{:08x}{index:02x}{minor:02x}{release:04x}", hasher.finish() >> 32);
        Some(Self { id, family: line.family, architecture: line.architecture, owner: None, line, minor, release })
    }

    pub fn ami_type(&self) -> &'static str {
        &self.line.ami_type
    }

    pub fn version(&self) -> String {
        format!("1.{}", self.minor)
    }

    pub fn kubelet_version(&self) -> String {
        format!("1.{}.1", self.minor)
    }

    pub fn released(&self) -> Date {
        FIRST_RELEASE + self.release.weeks()
    }

    pub fn release_version(&self) -> String {
        match self.family {
            Family::Bottlerocket => format!("1.{}.0-{:08x}", 50 + self.release, 0x5ca9_b939 + self.release),
            Family::Windows => format!("{}-{}", self.version(), self.released().strftime("%Y.%m.%d")),
            _ => format!("{}-{}", self.kubelet_version(), self.released().strftime("%Y%m%d")),
        }
    }

    pub fn name(&self) -> String {
        if self.owner.is_some() {
            return format!("golden-{}", self.id);
        }
        let (stem, released) = (self.line.name.replace("{v}", &self.version()), self.released());
        match self.family {
            Family::AmazonLinux2023 | Family::AmazonLinux2 => format!("{stem}-v{}", released.strftime("%Y%m%d")),
            Family::Bottlerocket => format!("{stem}-v{}", self.release_version()),
            Family::Ubuntu => format!("{stem}-{}", released.strftime("%Y%m%d")),
            Family::Windows => format!("{stem}-{}", released.strftime("%Y.%m.%d")),
        }
    }

    /// The account that EC2 names as its owner.
    pub fn owner_id(&self) -> &str {
        match (&self.owner, self.family) {
            (Some(owner), _) => &owner.account,
            (None, Family::AmazonLinux2023 | Family::AmazonLinux2) => "602401143452",
            (None, Family::Bottlerocket) => "092701018921",
            (None, Family::Ubuntu) => "099720109477",
            (None, Family::Windows) => "801119661308",
        }
    }

    /// Whether SSM keeps this release in a folder of this name, beside the newest.
    fn is_pinned_as(&self, folder: &str) -> bool {
        match self.family {
            Family::AmazonLinux2023 | Family::AmazonLinux2 => self.name() == folder,
            Family::Bottlerocket => {
                let release = self.release_version();
                release == folder || release.split('-').next() == Some(folder)
            }
            Family::Ubuntu | Family::Windows => false,
        }
    }

    fn parameter(&self, field: &str) -> Option<String> {
        use Family::{AmazonLinux2, AmazonLinux2023, Bottlerocket, Ubuntu, Windows};
        match (self.family, field) {
            (AmazonLinux2023 | AmazonLinux2 | Bottlerocket | Windows, "image_id") | (Ubuntu, "ami-id") => {
                Some(self.id.clone())
            }
            (AmazonLinux2023 | AmazonLinux2, "image_name") => Some(self.name()),
            (AmazonLinux2023 | AmazonLinux2, "release_version") | (Bottlerocket, "image_version") => {
                Some(self.release_version())
            }
            _ => None,
        }
    }
}

/// What is wrong with a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Deserialize, serde::Serialize)]
pub enum ImageFlaw {
    /// Its kubelet does not start.
    NoJoin,
    /// Its nodes are Ready, and every pod outside kube-system crashes on them.
    CrashPods,
}

/// Releases are a week apart.
#[derive(Default)]
pub struct Images {
    later_releases: i32,
    copies: Vec<Image>,
    /// By release.
    flaws: BTreeMap<i32, ImageFlaw>,
}

impl Images {
    pub fn publish(&mut self, flaw: Option<ImageFlaw>) -> String {
        self.later_releases += 1;
        self.flaws.extend(flaw.map(|flaw| (self.later_releases, flaw)));
        (FIRST_RELEASE + self.later_releases.weeks()).strftime("%Y%m%d").to_string()
    }

    pub fn flaw_of(&self, image: &Image) -> Option<ImageFlaw> {
        self.flaws.get(&image.release).copied()
    }

    /// For Windows, whose images expire, the newest release is today's and each earlier one a week older.
    pub fn creation_date(&self, image: &Image) -> Date {
        if image.family != Family::Windows {
            return image.released();
        }
        Timestamp::now().to_zoned(TimeZone::UTC).date() - (self.later_releases - image.release).weeks()
    }

    pub fn later_releases(&self) -> i32 {
        self.later_releases
    }

    /// Makes an account's own image, which boots as the original does, and returns its id.
    pub fn copy(&mut self, scope: &Scope, original: &Image) -> String {
        let id = new_id("ami");
        self.copies.push(Image { id: id.clone(), owner: Some(scope.clone()), ..*original });
        id
    }

    /// The images that an account can launch.
    pub fn all(&self, scope: &Scope) -> Vec<Image> {
        let builds = (0..LINES.len()).flat_map(|index| MINORS.map(move |minor| (index, minor)));
        let own = self.copies.iter().filter(|image| image.owner.as_ref() == Some(scope));
        builds.flat_map(|(index, minor)| self.releases(scope, index, minor)).chain(own.cloned()).collect()
    }

    pub fn find(&self, scope: &Scope, id: &str) -> Option<Image> {
        let published = || {
            let byte = |at: usize| u8::from_str_radix(id.get(at..at + 2)?, 16).ok();
            self.releases(scope, byte(13)?.into(), byte(15)?).find(|image| image.id == id)
        };
        let own = self.copies.iter().find(|image| image.id == id && image.owner.as_ref() == Some(scope));
        own.cloned().or_else(published)
    }

    /// The given release, or else the newest.
    pub fn release(&self, scope: &Scope, version: &str, ami_type: &str, release: Option<&str>) -> Option<Image> {
        let index = LINES.iter().position(|line| line.ami_type == ami_type)?;
        let mut releases = self.releases(scope, index, version.strip_prefix("1.")?.parse().ok()?);
        releases.find(|image| release.is_none_or(|release| image.release_version() == release))
    }

    /// The value of one of SSM's public parameters.
    pub fn parameter(&self, scope: &Scope, name: &str) -> Option<String> {
        let (folder, field) = name.strip_prefix("/aws/service/")?.rsplit_once('/')?;
        let (parent, pin) = folder.rsplit_once('/')?;
        let minor = { MINORS }.find(|minor| folder.contains(&format!("1.{minor}")))?;
        let image = LINES.iter().enumerate().find_map(|(index, line)| {
            let newest = line.newest.replace("{v}", &format!("1.{minor}"));
            let is_beside = newest.rsplit_once('/').is_some_and(|(own, _)| own == parent);
            let mut releases = is_beside.then(|| self.releases(scope, index, minor))?;
            releases.find(|image| newest == folder || image.is_pinned_as(pin))
        });
        image?.parameter(field)
    }

    /// Newest first.
    fn releases(&self, scope: &Scope, line: usize, minor: u8) -> impl Iterator<Item = Image> {
        let newest = self.later_releases;
        let all = (0..=newest).rev().filter_map(move |release| Image::published(scope, line, minor, release));
        all.filter(move |image| image.family != Family::Windows || newest - image.release < WINDOWS_LASTS)
    }
}
