//! A live cluster as the manifests that take it over without changing it.

mod mappings;
mod secrets;

use drover_core::access::ClaimantKind;
use drover_core::adopt::{Candidate, Description, StackObservation};
use drover_core::cluster::Cluster;
use drover_crds::validation::Kind;
use drover_crds::{GroupType, NodeGroup, NodeGroupSpec, WorkloadCluster, WorkloadClusterSpec};
use serde::Serialize;
use serde_json::json;

pub use self::mappings::Grants;
pub use self::secrets::fields_with_secrets;
use crate::eksctl::boot_losses;
use crate::eksctl::{Names, Resources};

#[derive(Debug, Default)]
pub struct Import {
    pub resources: Resources,
    /// What keeps working as it is, without a manifest; and what to know before the first roll.
    pub notes: Vec<String>,
    /// A group that is left out, or that would lose something; a section of aws-auth that cannot be read.
    pub warnings: Vec<String>,
}

struct Importer<'a> {
    cluster: &'a Cluster,
    /// The WorkloadCluster's.
    name: String,
    namespace: &'a str,
    names: Names,
    import: Import,
}

pub fn import(cluster: &Cluster, namespace: &str, stacks: &[StackObservation], grants: Grants) -> Import {
    let mut names = Names::default();
    let claimants = grants.ledger.grants.values().flat_map(|grant| &grant.claimants);
    for claimant in claimants.filter(|claimant| claimant.namespace == namespace) {
        let kind = match claimant.kind {
            ClaimantKind::NodeGroup => Kind::NodeGroup,
            ClaimantKind::IdentityMapping => Kind::IdentityMapping,
        };
        names.reserve(kind, &claimant.name);
    }
    let name = names.claim(Kind::WorkloadCluster, &cluster.name, cluster.region()).unwrap_or_default();
    let spec = WorkloadClusterSpec {
        name: Some(cluster.name.clone()).filter(|in_eks| *in_eks != name),
        region: cluster.region().into(),
        allowed_namespaces: vec![namespace.into()],
        ..WorkloadClusterSpec::default()
    };
    let resources = Resources { clusters: vec![WorkloadCluster::new(&name, spec)], ..Resources::default() };
    let mut importer = Importer { cluster, name, namespace, names, import: Import { resources, ..Import::default() } };
    for stack in stacks {
        let outcome = match stack {
            StackObservation::Missing => Ok(()),
            StackObservation::Unfit(report) => Err(report.message.clone()),
            StackObservation::Found(candidate) => importer.add_group(candidate),
        };
        importer.import.warnings.extend(outcome.err().map(|why| format!("a group is left out: {why}")));
    }
    importer.add_mappings(grants);
    importer.import
}

impl Importer<'_> {
    fn add_group(&mut self, candidate: &Candidate) -> Result<(), String> {
        let Description { spec, losses, .. } = candidate.describe(self.cluster).map_err(|report| report.message)?;
        let stack = &candidate.stack.name;
        let in_eksctl = candidate.stack.eksctl_group(&self.cluster.name).unwrap_or_default();
        let name = self.names.claim(Kind::NodeGroup, in_eksctl, &self.name);
        let name = name.ok_or_else(|| format!("stack {stack} is the second with the tags of group {in_eksctl}"))?;
        let mut group = NodeGroup::new(&name, NodeGroupSpec { cluster: self.name.clone(), ..spec });
        group.metadata.namespace = Some(self.namespace.into());
        check(Kind::NodeGroup, &group).map_err(|why| format!("no NodeGroup can describe stack {stack}: {why}"))?;

        let Import { resources, notes, warnings } = &mut self.import;
        warnings.extend(losses.iter().map(|loss| format!("{name}: after its first roll it will lack the {loss}")));
        warnings.extend(boot_losses(&group.spec).iter().map(|it| format!("{name}: {} {}", it.path, it.message)));
        warnings.extend(fields_with_secrets(&group.spec).into_iter().map(|field| {
            format!("{name}: {field} looks as if it holds a secret; check it before you commit or share the manifest")
        }));
        if group.spec.type_ == GroupType::Managed {
            notes.push(format!(
                "{name}: EKS gives its label eks.amazonaws.com/nodegroup another value at each roll; have workloads \
                 select on alpha.eksctl.io/nodegroup-name instead"
            ));
        }
        resources.groups.push(group);
        Ok(())
    }
}

/// Why the API server would refuse it, if it would.
fn check(kind: Kind, resource: &impl Serialize) -> Result<(), String> {
    kind.admit(json!(resource)).map(drop).map_err(|violations| {
        let each: Vec<_> = violations.iter().map(|it| format!("{} {}", it.path, it.message)).collect();
        each.join("; ")
    })
}
