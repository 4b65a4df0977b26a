//! What the nodes expose where the spec is silent. A new group gets the safe choice. One that exists keeps what it has,
//! since its applications may rely on that, and a finding says how to move.

use drover_crds::{Finding, Severity};

use super::planner::Planner;
use crate::group::facts::spec::{is_role_for_pods, leaves_metadata_to_drover};
use crate::stack::template::SshRules;

const ROLE_EXPOSED: &str = "pods-can-use-node-role";
const ROLE_HIDDEN: &str = "pods-cannot-use-node-role";
const PORT_OPEN: &str = "ssh-open-to-internet";

impl Planner<'_> {
    pub fn note_exposure(&mut self) {
        let findings = [self.metadata_finding(), self.ssh_finding()];
        let all = &mut self.status.progress.findings;
        all.retain(|finding| ![ROLE_EXPOSED, ROLE_HIDDEN, PORT_OPEN].contains(&finding.code.as_str()));
        all.extend(findings.into_iter().flatten());
    }

    fn metadata_finding(&self) -> Option<Finding> {
        let written = &self.facts.group.spec;
        if !leaves_metadata_to_drover(written) {
            return None;
        }
        let is_disabled = self.target?.deployed.record.shape.sets("disablePodIMDS");
        let (code, message) = match (is_disabled, is_role_for_pods(written)) {
            (false, false) => (
                ROLE_EXPOSED,
                "every pod can use the nodes' role; if none needs it, set spec.disablePodIMDS to true, which replaces \
                 the nodes, and otherwise set it to false",
            ),
            (true, true) => (
                ROLE_HIDDEN,
                "only pods on the host's network can use the policies of the nodes' role; if others need them, set \
                 spec.disablePodIMDS to false, which replaces the nodes, and otherwise set it to true",
            ),
            _ => return None,
        };
        Some(warning(code, message.into()))
    }

    fn ssh_finding(&self) -> Option<Finding> {
        if self.spec.allowed_ssh()?.names_sources() {
            return None;
        }
        let rules = self.target?.deployed.ssh_rules().filter(SshRules::is_open_to_everyone)?;
        let message = format!(
            "port {} is open to the internet; name who may connect in spec.ssh.sourceCIDRs, which replaces the nodes, or \
             keep it open by setting that to {:?}",
            rules.port,
            Vec::from_iter(&rules.cidrs)
        );
        Some(warning(PORT_OPEN, message))
    }
}

fn warning(code: &str, message: String) -> Finding {
    Finding { severity: Severity::Warning, code: code.into(), message }
}
