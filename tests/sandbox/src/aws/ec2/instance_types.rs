//! A modest catalogue of instance types.

use Architecture::{Arm64, X86};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86,
    Arm64,
}

impl Architecture {
    pub fn name(self) -> &'static str {
        match self {
            X86 => "x86_64",
            Arm64 => "arm64",
        }
    }

    pub fn kubernetes_name(self) -> &'static str {
        match self {
            X86 => "amd64",
            Arm64 => "arm64",
        }
    }
}

#[derive(Clone, Debug)]
pub struct InstanceType {
    pub name: String,
    pub architecture: Architecture,
    pub vcpus: u32,
    pub memory_mib: u32,
    pub interfaces: u32,
    pub addresses_per_interface: u32,
    pub has_gpu: bool,
}

/// Name, vCPUs, network interfaces, and IPv4 addresses on each.
type Size = (&'static str, u32, u32, u32);

const SIZES: [Size; 4] = [("large", 2, 3, 10), ("xlarge", 4, 4, 15), ("2xlarge", 8, 4, 15), ("4xlarge", 16, 8, 30)];
/// Name, architecture, and GiB of memory for each vCPU.
const FAMILIES: [(&str, Architecture, u32); 8] = [
    ("m5", X86, 4),
    ("m6i", X86, 4),
    ("c6i", X86, 2),
    ("r6i", X86, 8),
    ("g5", X86, 4),
    ("m6g", Arm64, 4),
    ("m7g", Arm64, 4),
    ("c7g", Arm64, 2),
];
/// The sizes of t3 and t4g, each with its GiB of memory.
const BURSTABLE: [(Size, u32); 4] =
    [(("small", 2, 3, 4), 2), (("medium", 2, 3, 6), 4), (("large", 2, 3, 12), 8), (("xlarge", 4, 4, 15), 16)];

impl InstanceType {
    pub fn all() -> impl Iterator<Item = Self> {
        let regular = FAMILIES.into_iter().flat_map(|(family, architecture, gib_per_vcpu)| {
            SIZES.map(|size| Self::new(family, architecture, size, size.1 * gib_per_vcpu))
        });
        let burstable = [("t3", X86), ("t4g", Arm64)]
            .into_iter()
            .flat_map(|(family, architecture)| BURSTABLE.map(|(size, gib)| Self::new(family, architecture, size, gib)));
        // g5 starts at xlarge.
        regular.chain(burstable).filter(|kind| kind.name != "g5.large")
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|kind| kind.name == name)
    }

    pub fn max_pods(&self) -> u64 {
        (self.interfaces * (self.addresses_per_interface - 1) + 2).into()
    }

    fn new(family: &str, architecture: Architecture, size: Size, gib: u32) -> Self {
        let (size, vcpus, interfaces, addresses_per_interface) = size;
        let (name, memory_mib) = (format!("{family}.{size}"), gib * 1024);
        Self { name, architecture, vcpus, memory_mib, interfaces, addresses_per_interface, has_gpu: family == "g5" }
    }
}
