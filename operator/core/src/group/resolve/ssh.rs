//! Who can reach the SSH port of a new revision. Leaving a field out opens nothing.

use std::collections::BTreeSet;

use drover_crds::{NodeGroupSpec, Reason};

use super::{Lookups, subnets};
use crate::report::Report;
use crate::stack::template::{Deployed, SshRules};
use crate::text::some_of;

pub(super) fn choose(
    spec: &NodeGroupSpec,
    chosen_subnets: &[String],
    lookups: &Lookups,
    base: Option<&Deployed>,
) -> Result<Option<SshRules>, Report> {
    let Some(ssh) = spec.allowed_ssh() else { return Ok(None) };
    let had = base.and_then(|base| Some((&base.record, base.ssh_rules()?)));
    let of_same_system = had.as_ref().filter(|(base, _)| base.family().node_type() == spec.family().node_type());
    let port = ssh.port.or(of_same_system.map(|(_, rules)| rules.port)).unwrap_or(SshRules::usual_port(spec.family()));

    let vpc: BTreeSet<_> = lookups.vpc_cidrs.iter().cloned().collect();
    let cidrs = match had {
        _ if ssh.names_sources() => ssh.source_cidrs.iter().cloned().collect(),
        // That used to be the default in public subnets, and people sign in by it.
        Some((base, rules)) if rules.is_open_to_everyone() => {
            let is_kept = !base.shape.sets("ssh.sourceCIDRs")
                && rules.port == port
                && subnets::are_public(chosen_subnets, &lookups.subnets);
            if is_kept { rules.cidrs } else { vpc }
        }
        Some((_, rules)) if rules.cidrs != vpc => {
            let message = format!(
                "spec.ssh names no source, which would open port {port} to the whole VPC, and the nodes admit only {}; \
                 name those again, or set spec.ssh.sourceCIDRs to [{}]",
                some_of(rules.groups.iter().chain(&rules.cidrs)),
                lookups.vpc_cidrs.join(", ")
            );
            return Err(Report::stalled(Reason::InvalidSpec, message));
        }
        _ => vpc,
    };
    Ok(Some(SshRules { port, groups: ssh.source_security_group_ids.iter().cloned().collect(), cidrs }))
}
