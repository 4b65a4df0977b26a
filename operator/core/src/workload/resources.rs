use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as k8s;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

/// What a node offers or a pod requests, in whole thousandths.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resources {
    pub cpu: f64,
    pub memory: f64,
    pub storage: f64,
    /// Devices and huge pages. Most nodes have none, and then this takes no memory.
    pub extended: BTreeMap<String, f64>,
}

impl From<&BTreeMap<String, Quantity>> for Resources {
    fn from(quantities: &BTreeMap<String, Quantity>) -> Self {
        let mut resources = Self::default();
        for (name, quantity) in quantities {
            let amount = thousandths(quantity).unwrap_or_default();
            match name.as_str() {
                "cpu" => resources.cpu = amount,
                "memory" => resources.memory = amount,
                "ephemeral-storage" => resources.storage = amount,
                "pods" => {}
                _ if amount > 0.0 => _ = resources.extended.insert(name.clone(), amount),
                _ => {}
            }
        }
        resources
    }
}

impl Resources {
    /// An instance type's whole size, of which the system will keep some.
    pub fn of_hardware(vcpus: u32, memory_mib: u64) -> Self {
        let memory = f64::from(u32::try_from(memory_mib).unwrap_or(u32::MAX)) * 1024.0 * 1024.0 * 1000.0;
        Self { cpu: f64::from(vcpus) * 1000.0, memory, storage: f64::INFINITY, extended: BTreeMap::new() }
    }

    /// Containers and sidecars run together, and each other init container runs alone.
    pub fn requested_by(pod: &k8s::PodSpec) -> Self {
        let of = |container: &k8s::Container| {
            container.resources.as_ref().and_then(|it| it.requests.as_ref()).map(Self::from).unwrap_or_default()
        };
        let (sidecars, steps): (Vec<_>, Vec<_>) =
            pod.init_containers.iter().flatten().partition(|it| it.restart_policy.as_deref() == Some("Always"));
        let sum = |total: Self, more: Self| total.merged(more, |a, b| a + b);
        let running = pod.containers.iter().chain(sidecars).map(of).fold(Self::default(), sum);
        let peak = steps.into_iter().map(of).fold(running, |peak, step| peak.merged(step, f64::max));
        pod.overhead.iter().map(Self::from).fold(peak, sum)
    }

    /// A resource of which there is less than is requested.
    pub fn lacks<'a>(&self, requests: &'a Self) -> Option<&'a str> {
        let basic = [
            ("cpu", self.cpu, requests.cpu),
            ("memory", self.memory, requests.memory),
            ("ephemeral-storage", self.storage, requests.storage),
        ];
        let extended = (requests.extended.iter())
            .map(|(name, wanted)| (name.as_str(), self.extended.get(name).copied().unwrap_or_default(), *wanted));
        basic.into_iter().chain(extended).find(|(_, offered, wanted)| offered < wanted).map(|(name, ..)| name)
    }

    pub fn has_gpus(&self) -> bool {
        self.extended.keys().any(|name| name.ends_with("/gpu"))
    }

    fn merged(mut self, other: Self, merge: impl Fn(f64, f64) -> f64) -> Self {
        self.cpu = merge(self.cpu, other.cpu);
        self.memory = merge(self.memory, other.memory);
        self.storage = merge(self.storage, other.storage);
        for (name, amount) in other.extended {
            let own = self.extended.entry(name).or_default();
            *own = merge(*own, amount);
        }
        self
    }
}

fn thousandths(Quantity(text): &Quantity) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let factor = match &text[number.len()..] {
        "n" => 1e-9,
        "u" => 1e-6,
        "m" => 1e-3,
        "" => 1.0,
        suffix => {
            let power = ['k', 'm', 'g', 't', 'p', 'e'].iter().position(|it| suffix.to_lowercase().starts_with(*it))?;
            f64::powi(if suffix.ends_with('i') { 1024.0 } else { 1000.0 }, i32::try_from(power).ok()? + 1)
        }
    };
    Some((number.parse::<f64>().ok()? * factor * 1000.0).round())
}
