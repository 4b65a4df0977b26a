//! What a node has while eksctl boots it, and lacks under Drover. Commands are carried over as they were written, so
//! those that rely on it are named. No message quotes a command, which may hold a secret.

use drover_crds::validation::{Cause, Path, Violation};
use drover_crds::{GroupType, NodeGroupSpec, System};

use crate::document::boot_refusal;

const SCRIPTS: &str = "/var/lib/cloud/scripts/eksctl/";
const HELPER: &str = "/var/lib/cloud/scripts/eksctl/bootstrap.helper.sh";
const SETTINGS: &str = "/etc/eksctl/";
/// What the helper script sets, besides what Drover sets too.
const VARIABLES: [&str; 7] = [
    "INSTANCE_ID",
    "INSTANCE_LIFECYCLE",
    "KUBELET_ARGS",
    "KUBELET_CONFIG",
    "KUBELET_EXTRA_CONFIG",
    "TMP_KUBE_CONF",
    "TOKEN",
];

/// Each field of a spec from eksctl that would not do on Drover's nodes what it does on eksctl's.
pub fn boot_losses(spec: &NodeGroupSpec) -> Vec<Violation> {
    let mut losses = Vec::from_iter(boot_refusal(spec));
    let mut add = |path, message| losses.push(Violation { path, cause: Cause::Invalid, message });
    let (boot, system) = (&spec.boot, spec.family().system());

    let commands = boot.pre_bootstrap_commands.iter().enumerate();
    let commands = commands.map(|(index, it)| (Path::of(&["spec", "preBootstrapCommands"]).index(index), it, false));
    let overriding = boot.override_bootstrap_command.iter();
    let overriding = overriding.map(|it| (Path::of(&["spec", "overrideBootstrapCommand"]), it, true));
    for (path, command, is_override) in commands.chain(overriding) {
        let needs = match system {
            System::AmazonLinux2 | System::Ubuntu { .. } => needs_of_bash(command, is_override),
            System::Windows { .. } => needs_of_powershell(command),
            System::AmazonLinux2023 | System::Bottlerocket => continue,
        };
        if !needs.is_empty() {
            let needs = needs.join(", ");
            add(path, format!("uses what only eksctl's nodes have ({needs}); rewrite it before Drover makes a node"));
        }
    }

    let is_bare = spec.type_ == GroupType::Managed && spec.custom_ami().is_some();
    if spec.instance.efa_enabled && system == System::AmazonLinux2 && !is_bare {
        let message = "has eksctl install the EFA driver at boot, which Drover does not; use an image that has it, or \
                       install it in preBootstrapCommands";
        add(Path::of(&["spec", "efaEnabled"]), message.into());
    }
    losses
}

fn needs_of_bash(command: &str, is_override: bool) -> Vec<&'static str> {
    let mut needs = Vec::new();
    if command.contains(HELPER) {
        if is_override {
            let is_inherited = |name: &&str| reads(command, name) && !assigns(command, name);
            needs.extend(VARIABLES.into_iter().filter(is_inherited));
            let is_defined = command.contains("get_metadata()") || command.contains("function get_metadata");
            if command.contains("get_metadata") && !is_defined {
                needs.push("get_metadata");
            }
        } else {
            needs.push(HELPER);
        }
    }
    if command.replace(HELPER, "").contains(SCRIPTS) {
        needs.push(SCRIPTS);
    }
    if command.contains(SETTINGS) {
        needs.push(SETTINGS);
    }
    needs
}

fn needs_of_powershell(command: &str) -> Vec<&'static str> {
    if command.to_lowercase().contains("$kubeletextraargsmap") { vec!["$KubeletExtraArgsMap"] } else { Vec::new() }
}

fn reads(command: &str, name: &str) -> bool {
    uses(command, name).any(|(before, _)| before.ends_with('$') || before.ends_with("${"))
}

fn assigns(command: &str, name: &str) -> bool {
    let begins_word = |before: &str| before.is_empty() || before.ends_with([' ', '\t', '\n', ';']);
    uses(command, name).any(|(before, after)| begins_word(before) && after.starts_with('='))
}

/// What stands before and after the name, wherever a word ends with it.
fn uses<'a>(command: &'a str, name: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let places = command.match_indices(name).map(move |(start, _)| (&command[..start], &command[start + name.len()..]));
    places.filter(|(_, after)| !after.starts_with(|it: char| it.is_ascii_alphanumeric() || it == '_'))
}
