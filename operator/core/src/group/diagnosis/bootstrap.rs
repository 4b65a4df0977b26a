//! What the consoles of instances that have not joined say.

use drover_crds::Reason;

use super::case::{Case, Outcome};
use super::{Console, Read};

pub fn check(case: &Case) -> Read<Outcome> {
    if case.missing.unjoined.is_empty() {
        return Ok(Outcome::not_waited_for());
    }
    let consoles = case.missing.unjoined.iter().filter_map(|it| case.evidence.consoles.get_key_value(&it.id));
    Outcome::worst(consoles.map(|(id, console)| Ok(judge(case, id, console.as_ref()?))))
}

fn judge(case: &Case, id: &str, console: &Console) -> Outcome {
    if console.is_blank {
        return Outcome::Unknown(format!("EC2 has no console output of {id} yet"));
    }
    if console.errors.is_empty() {
        return Outcome::Passed("the consoles that were read show no error".into());
    }
    let spec = &case.facts.group.spec;
    let suspects = [
        ("spec.preBootstrapCommands", !spec.boot.pre_bootstrap_commands.is_empty()),
        ("spec.overrideBootstrapCommand", spec.boot.override_bootstrap_command.is_some()),
        ("spec.kubeletExtraConfig", spec.boot.kubelet_extra_config.is_some()),
        ("spec.bottlerocket", spec.boot.bottlerocket.is_some()),
        ("spec.ami", spec.custom_ami().is_some()),
        ("spec.launchTemplate", spec.launch_template.is_some()),
    ];
    let suspects: Vec<_> = suspects.into_iter().filter(|(_, is_set)| *is_set).map(|(field, _)| field).collect();
    let remedy = if suspects.is_empty() {
        "fix that, and run `drover rollout restart`".into()
    } else {
        format!("correct {}", suspects.join(" or "))
    };
    let message = format!(
        "the console of {id} says \"{}\"; see `aws ec2 get-console-output --instance-id {id}`, and {remedy}",
        console.errors.join(" | ")
    );
    if console.has_given_up {
        Outcome::Failed(Reason::BootstrapFailed, message)
    } else {
        case.failed_if_overdue(Reason::BootstrapFailed, message)
    }
}
