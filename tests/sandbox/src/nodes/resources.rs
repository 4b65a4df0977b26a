//! What a node has, and what is left of it for pods.

use serde_json::{Value, json};

use crate::aws::ec2::{Boot, InstanceType};
use crate::kubernetes::objects::quantity;

const MIB: f64 = 1_048_576.0;
/// The kubelet's hard eviction threshold.
const EVICTION_MIB: f64 = 100.0;
/// The share of an instance's memory that its kernel reports.
const VISIBLE_MEMORY: f64 = 0.95;

pub fn capacity(hardware: &InstanceType, boot: &Boot) -> Value {
    resources(f64::from(hardware.vcpus), memory_mib(hardware), boot)
}

/// The capacity less what the kubelet's configuration reserves, or else what EKS's images do.
pub fn allocatable(hardware: &InstanceType, boot: &Boot) -> Value {
    let reserved = |resource: &str, default: f64| {
        let kube = &boot.kubelet_config["kubeReserved"][resource];
        quantity(&boot.kubelet_config["systemReserved"][resource])
            + if kube.is_null() { default } else { quantity(kube) }
    };
    let share_of = |core| match core {
        1 => 0.06,
        2 => 0.01,
        3 | 4 => 0.005,
        _ => 0.0025,
    };
    let cpu = reserved("cpu", (1..=hardware.vcpus).map(share_of).sum());
    let pods = f64::from(u32::try_from(hardware.max_pods()).unwrap_or_default());
    let memory = reserved("memory", (255.0 + 11.0 * pods) * MIB) / MIB + EVICTION_MIB;
    resources(f64::from(hardware.vcpus) - cpu, memory_mib(hardware) - memory, boot)
}

fn memory_mib(hardware: &InstanceType) -> f64 {
    f64::from(hardware.memory_mib) * VISIBLE_MEMORY
}

fn resources(cpu: f64, memory_mib: f64, boot: &Boot) -> Value {
    json!({
        "cpu": format!("{:.0}m", cpu.max(0.0) * 1000.0),
        "memory": format!("{:.0}Ki", memory_mib.max(0.0) * 1024.0),
        "pods": boot.max_pods.to_string(),
    })
}
