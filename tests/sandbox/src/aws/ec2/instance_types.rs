//! A modest catalogue of instance types.

use std::sync::LazyLock;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accelerator {
    Nvidia,
    Amd,
    Neuron,
}

#[derive(Clone, Debug)]
pub struct InstanceType {
    pub name: String,
    pub architecture: Architecture,
    pub vcpus: u32,
    pub memory_mib: u32,
    pub interfaces: u32,
    pub addresses_per_interface: u32,
    /// With the number of devices.
    pub accelerator: Option<(Accelerator, u32)>,
    /// How many of its network cards take an Elastic Fabric Adapter.
    pub fabric_cards: u32,
}

/// Name, vCPUs, network interfaces, and IPv4 addresses on each.
type Size = (&'static str, u32, u32, u32);

const SIZES: [Size; 4] = [("large", 2, 3, 10), ("xlarge", 4, 4, 15), ("2xlarge", 8, 4, 15), ("4xlarge", 16, 8, 30)];
/// Name, architecture, and GiB of memory for each vCPU.
const FAMILIES: [(&str, Architecture, u32); 12] = [
    ("m5", X86, 4),
    ("m5a", X86, 4),
    ("m6i", X86, 4),
    ("m7i", X86, 4),
    ("c5", X86, 2),
    ("c6i", X86, 2),
    ("r5", X86, 8),
    ("r6i", X86, 8),
    ("m6g", Arm64, 4),
    ("m7g", Arm64, 4),
    ("c6g", Arm64, 2),
    ("c7g", Arm64, 2),
];
/// These have one NVIDIA GPU, and start at xlarge.
const GRAPHICS: [(&str, Architecture, u32); 3] = [("g4dn", X86, 4), ("g5", X86, 4), ("g5g", Arm64, 2)];
/// The sizes of t3, t3a and t4g, each with its GiB of memory.
const BURSTABLE: [(Size, u32); 4] =
    [(("small", 2, 3, 4), 2), (("medium", 2, 3, 6), 4), (("large", 2, 3, 12), 8), (("xlarge", 4, 4, 15), 16)];

static ALL: LazyLock<Vec<InstanceType>> = LazyLock::new(|| {
    use Accelerator::{Amd, Neuron, Nvidia};
    let new = InstanceType::new;
    let mut all = vec![
        new("m4", X86, ("large", 2, 2, 10), 8),
        new("m4", X86, ("xlarge", 4, 4, 15), 16),
        new("mac1", X86, ("metal", 12, 8, 30), 32),
        new("g4ad", X86, ("xlarge", 4, 2, 4), 16).with(Amd, 1),
        new("inf1", X86, ("xlarge", 4, 4, 10), 8).with(Neuron, 1),
        new("inf2", X86, ("xlarge", 4, 4, 15), 16).with(Neuron, 1),
        new("trn1", X86, ("2xlarge", 8, 4, 15), 32).with(Neuron, 1),
        new("c5n", X86, ("18xlarge", 72, 15, 50), 192).with_fabric(1),
        new("c6gn", Arm64, ("16xlarge", 64, 15, 50), 128).with_fabric(1),
        new("p4d", X86, ("24xlarge", 96, 15, 50), 1152).with(Nvidia, 8).with_fabric(4),
        new("p5", X86, ("48xlarge", 192, 2, 50), 2048).with(Nvidia, 8).with_fabric(32),
        new("trn1", X86, ("32xlarge", 128, 5, 50), 512).with(Neuron, 16).with_fabric(8),
    ];
    for (family, architecture, gib) in FAMILIES {
        all.extend(SIZES.map(|size| new(family, architecture, size, size.1 * gib)));
    }
    for (family, architecture, gib) in GRAPHICS {
        all.extend(SIZES[1..].iter().map(|size| new(family, architecture, *size, size.1 * gib).with(Nvidia, 1)));
    }
    for (family, architecture) in [("t3", X86), ("t3a", X86), ("t4g", Arm64)] {
        all.extend(BURSTABLE.map(|(size, gib)| new(family, architecture, size, gib)));
    }
    all
});

impl InstanceType {
    pub fn all() -> &'static [Self] {
        &ALL
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        ALL.iter().find(|kind| kind.name == name)
    }

    pub fn max_pods(&self) -> u64 {
        (self.interfaces * (self.addresses_per_interface - 1) + 2).into()
    }

    /// The third zone of each region lacks two of the newer families.
    pub fn is_offered_in(&self, zone: &str) -> bool {
        !(zone.ends_with('c') && ["m7i.", "c7g."].iter().any(|family| self.name.starts_with(family)))
    }

    pub fn is_burstable(&self) -> bool {
        self.name.starts_with("t3") || self.name.starts_with("t4")
    }

    /// The others are built on Nitro, which IPv6 prefixes and enclaves need.
    pub fn is_previous_generation(&self) -> bool {
        self.name.starts_with("m4.")
    }

    /// A Mac runs none of the images here.
    pub fn architecture_name(&self) -> &'static str {
        if self.name.starts_with("mac") { "x86_64_mac" } else { self.architecture.name() }
    }

    pub fn supports_enclaves(&self) -> bool {
        !self.is_burstable() && !self.is_previous_generation() && (self.vcpus >= 4 || self.architecture == Arm64)
    }

    fn new(family: &str, architecture: Architecture, size: Size, gib: u32) -> Self {
        let (size, vcpus, interfaces, addresses_per_interface) = size;
        Self {
            name: format!("{family}.{size}"),
            architecture,
            vcpus,
            memory_mib: gib * 1024,
            interfaces,
            addresses_per_interface,
            accelerator: None,
            fabric_cards: 0,
        }
    }

    fn with(self, accelerator: Accelerator, devices: u32) -> Self {
        Self { accelerator: Some((accelerator, devices)), ..self }
    }

    fn with_fabric(self, fabric_cards: u32) -> Self {
        Self { fabric_cards, ..self }
    }
}
