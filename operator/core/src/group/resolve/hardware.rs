//! Which instance types a group gets, and whether they go together.

use drover_crds::{AmiFamily, CpuArchitecture, InstanceSelector, NodeGroupSpec, Reason};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use regex_lite::Regex;

use super::Lookups;
use crate::report::Report;
use crate::stack::{Accelerator, Architecture, Flavour};

/// The most that a managed group takes.
const MAX_SELECTED: usize = 20;

/// An instance type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hardware {
    pub name: String,
    pub architecture: Architecture,
    pub accelerator: Option<Accelerator>,
    /// GPUs or other accelerators, of any make.
    pub devices: u32,
    pub vcpus: u32,
    pub memory_mib: u64,
    pub is_current: bool,
    pub is_burstable: bool,
    pub has_enclaves: bool,
    /// How many network cards take a fabric adapter.
    pub fabric_cards: u32,
    /// Of IPv4.
    pub addresses_per_interface: u32,
}

/// The instance types to ask EC2 about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Wanted {
    Named(Vec<String>),
    Sized { architecture: Architecture, vcpus: Option<u32>, memory_mib: Option<u64> },
}

pub fn wanted(spec: &NodeGroupSpec, lookups: &Lookups) -> Wanted {
    if let Some(selector) = &spec.purchase.instance_selector {
        let is_arm = selector.cpu_architecture == Some(CpuArchitecture::Arm64);
        let architecture = if is_arm { Architecture::Arm } else { Architecture::X86 };
        return Wanted::Sized { architecture, vcpus: selector.vcpus, memory_mib: selected_memory(selector) };
    }
    let mut names = Vec::new();
    let in_template = lookups.launch_template.as_ref().and_then(|template| template.instance_type.clone());
    for name in spec.named_instance_types().into_iter().chain(in_template) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names.extend(names.is_empty().then(|| NodeGroupSpec::DEFAULT_INSTANCE_TYPE.into()));
    Wanted::Named(names)
}

/// The line of published images that the spec needs, once its hardware has been looked up.
pub fn flavour(spec: &NodeGroupSpec, lookups: &Lookups) -> Option<Flavour> {
    flavour_for(spec, &choose(spec, lookups).ok()?)
}

pub(super) fn flavour_for(spec: &NodeGroupSpec, hardware: &[&Hardware]) -> Option<Flavour> {
    Flavour::new(spec.family(), hardware.first()?.architecture, hardware.iter().find_map(|it| it.accelerator))
}

/// In MiB. As in eksctl, units are binary however they are spelled.
pub fn selected_memory(selector: &InstanceSelector) -> Option<u64> {
    let text = match selector.memory.as_ref()? {
        IntOrString::Int(number) => number.to_string(),
        IntOrString::String(text) => text.to_lowercase(),
    };
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (whole, fraction) = number.trim().split_once('.').unwrap_or((number.trim(), ""));
    let thousandths: u64 = format!("{whole}{fraction:0<3}").parse().ok()?;
    let shift = match unit.chars().next() {
        Some('m') => 0,
        Some('t') => 20,
        _ => 10,
    };
    Some(thousandths.checked_mul(1 << shift)? / 1000)
}

/// Never empty.
pub(super) fn choose<'a>(spec: &NodeGroupSpec, lookups: &'a Lookups) -> Result<Vec<&'a Hardware>, Report> {
    let field = field_of(spec);
    let chosen = match (wanted(spec, lookups), &spec.purchase.instance_selector) {
        (Wanted::Named(names), _) => {
            let find = |name: &String| {
                lookups.hardware.iter().find(|it| it.name == *name).ok_or_else(|| {
                    let message = format!("the cluster's region has no instance type {name}; correct {field}");
                    Report::stalled(Reason::InstanceTypeNotFound, message)
                })
            };
            names.iter().map(find).collect::<Result<_, _>>()?
        }
        (sized, selector) => select(spec, &selector.clone().unwrap_or_default(), &sized, &lookups.hardware)?,
    };
    check_together(spec, &chosen)?;
    Ok(chosen)
}

pub(super) fn field_of(spec: &NodeGroupSpec) -> &'static str {
    match &spec.purchase {
        purchase if purchase.instance_selector.is_some() => "spec.instanceSelector",
        purchase if !purchase.instance_types.is_empty() => "spec.instanceTypes",
        purchase if purchase.instances_distribution.iter().any(|it| !it.instance_types.is_empty()) => {
            "spec.instancesDistribution.instanceTypes"
        }
        _ => "spec.instanceType",
    }
}

fn select<'a>(
    spec: &NodeGroupSpec,
    selector: &InstanceSelector,
    sized: &Wanted,
    all: &'a [Hardware],
) -> Result<Vec<&'a Hardware>, Report> {
    let pattern = |name: &str, text: &Option<String>| {
        text.as_deref().map(Regex::new).transpose().map_err(|error| {
            let message = format!("spec.instanceSelector.{name} is no regular expression ({error}); correct it");
            Report::stalled(Reason::InvalidSpec, message)
        })
    };
    let (allow, deny) = (pattern("allow", &selector.allow)?, pattern("deny", &selector.deny)?);
    let devices = match (selector.gpus.filter(|count| *count > 0), selector.neuron_devices.filter(|count| *count > 0)) {
        (None, None) => Some((None, 0)),
        (Some(count), None) => Some((Some(Accelerator::Nvidia), count)),
        (None, Some(count)) => Some((Some(Accelerator::Neuron), count)),
        (Some(_), Some(_)) => None,
    };
    let fits = |it: &&Hardware| {
        let (vcpus, memory_mib) = (selector.vcpus.map(|_| it.vcpus), selector.memory.as_ref().map(|_| it.memory_mib));
        *sized == Wanted::Sized { architecture: it.architecture, vcpus, memory_mib }
            && devices == Some((it.accelerator, it.devices))
            && allow.as_ref().is_none_or(|allow| allow.is_match(&it.name))
            && deny.as_ref().is_none_or(|deny| !deny.is_match(&it.name))
            && lacks(spec, it).is_none()
    };
    let mut chosen: Vec<_> = all.iter().filter(fits).collect();
    chosen.sort_by_key(|it| (!it.is_current, it.vcpus, it.memory_mib, &it.name));
    chosen.truncate(MAX_SELECTED);
    if chosen.is_empty() {
        let message = "the cluster's region has no instance type that fits spec.instanceSelector; loosen it";
        return Err(Report::stalled(Reason::InstanceTypeNotFound, message));
    }
    Ok(chosen)
}

/// The field that asks for what this type cannot do.
fn lacks(spec: &NodeGroupSpec, hardware: &Hardware) -> Option<&'static str> {
    let needs = [
        (spec.instance.efa_enabled && hardware.fabric_cards == 0).then_some("efaEnabled"),
        (spec.instance.cpu_credits.is_some() && !hardware.is_burstable).then_some("cpuCredits"),
        (spec.instance.enclave_enabled && !hardware.has_enclaves).then_some("enclaveEnabled"),
        // Its kernel panics on the first Graviton.
        (spec.family() == AmiFamily::AmazonLinux2023
            && spec.launch_template.is_none()
            && hardware.name.starts_with("a1."))
        .then_some("amiFamily AmazonLinux2023"),
    ];
    needs.into_iter().flatten().next()
}

/// All of a group's instances boot from one image.
fn check_together(spec: &NodeGroupSpec, all: &[&Hardware]) -> Result<(), Report> {
    let field = field_of(spec);
    for (one, other) in all.iter().flat_map(|one| all.iter().map(move |other| (one, other))) {
        let difference = if one.architecture != other.architecture {
            format!("{} is {} and {} is {}", one.name, one.architecture.name(), other.name, other.architecture.name())
        } else if one.accelerator.zip(other.accelerator).is_some_and(|(one, other)| one != other) {
            format!("{} and {} need different drivers", one.name, other.name)
        } else {
            continue;
        };
        let message = format!("in {field}, {difference}, and one image cannot boot both; make a group for each");
        return Err(Report::stalled(Reason::ArchitectureMismatch, message));
    }
    match all.iter().find_map(|it| Some((&it.name, lacks(spec, it)?))) {
        Some((name, option)) => Err(Report::stalled(
            Reason::InvalidSpec,
            format!("{name} does not support spec.{option}; change that, or correct {field}"),
        )),
        None => Ok(()),
    }
}
