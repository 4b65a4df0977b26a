//! What to check before a manifest is committed or shared.

use drover_core::group::diagnosis::holds_secret;
use drover_crds::NodeGroupSpec;
use serde_json::json;

/// The fields for booting that look as if they hold a secret.
pub fn fields_with_secrets(spec: &NodeGroupSpec) -> Vec<String> {
    let boot = &spec.boot;
    let commands = boot.pre_bootstrap_commands.iter().enumerate();
    let commands = commands.map(|(index, command)| (format!("spec.preBootstrapCommands[{index}]"), json!(command)));
    let others = [
        ("spec.overrideBootstrapCommand", json!(boot.override_bootstrap_command)),
        ("spec.kubeletExtraConfig", json!(boot.kubelet_extra_config)),
        ("spec.bottlerocket", json!(boot.bottlerocket)),
    ];
    let fields = commands.chain(others.map(|(field, value)| (field.into(), value)));
    fields.filter(|(_, value)| holds_secret(value)).map(|(field, _)| field).collect()
}
