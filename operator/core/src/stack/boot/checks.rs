//! What no node could boot from, in whichever cluster. The CRD's rules cannot see into a command or a document.

use drover_crds::{Boot, NodeGroupSpec, System};

use super::{invalid, node_config, script};
use crate::report::Report;

const OVERRIDE: &str = "overrideBootstrapCommand";

/// A refusal's message begins with the field.
pub fn check_boot(spec: &NodeGroupSpec) -> Result<(), Report> {
    let boot = &spec.boot;
    let system = spec.family().system();
    if let System::Windows { .. } = system {
        for command in &boot.pre_bootstrap_commands {
            check_powershell("preBootstrapCommands", command)?;
        }
    }
    if let Some(command) = &boot.override_bootstrap_command {
        check_override(system, command)?;
    }
    check_kubelet(boot)
}

fn check_override(system: System, command: &str) -> Result<(), Report> {
    match system {
        System::AmazonLinux2023 => node_config::check(command).map_err(|why| refusal(OVERRIDE, &why)),
        System::AmazonLinux2 | System::Ubuntu { .. } if script::shell_options(command).is_none() => {
            Err(refusal(OVERRIDE, "is run by bash, so its #! line would be ignored; remove that line"))
        }
        System::Windows { .. } => check_powershell(OVERRIDE, command),
        _ => Ok(()),
    }
}

/// The launch agent finds the block's end by its tag, and Windows reads the script in the system's code page.
fn check_powershell(field: &str, command: &str) -> Result<(), Report> {
    let lowered = command.to_lowercase();
    let has_tag = ["powershell>", "powershellarguments>", "script>", "persist>", "detach>"]
        .iter()
        .any(|tag| lowered.contains(&format!("<{tag}")) || lowered.contains(&format!("</{tag}")));
    if has_tag || !command.is_ascii() {
        return Err(refusal(
            field,
            "holds a tag such as </powershell>, or text that is not ASCII, which Windows would not run as written; \
             build that text with [char] codes",
        ));
    }
    Ok(())
}

fn check_kubelet(boot: &Boot) -> Result<(), Report> {
    let Some(config) = &boot.kubelet_extra_config else { return Ok(()) };
    for (key, field, is_set) in [
        ("maxPods", "maxPodsPerNode", boot.max_pods_per_node.is_some_and(|pods| pods > 0)),
        ("clusterDNS", "clusterDNS", boot.cluster_dns.is_some()),
    ] {
        if is_set && config.0.contains_key(key) {
            return Err(refusal(&format!("kubeletExtraConfig.{key}"), &format!("comes from spec.{field}; remove one")));
        }
    }
    Ok(())
}

fn refusal(field: &str, why: &str) -> Report {
    invalid(format!("spec.{field} {why}"))
}
