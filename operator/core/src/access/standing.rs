//! What a node group reads for itself before it relies on a grant.

use drover_crds::NodeType;

use super::{Arn, AwsAuth, Claimant, Data, Identity, Ledger};

/// An uncached read of the ledger and, after it, of the grants.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    pub ledger: Ledger,
    pub aws_auth: Data,
}

impl Standing {
    /// Whether the ledger names the claimant, and the role's instances would sign in as such nodes.
    pub fn authorises(&self, role: &Arn, nodes: NodeType, claimant: &Claimant) -> bool {
        self.ledger.secures(&role.key(), claimant) && self.obstacle(role, nodes).is_none()
    }

    /// Why the role's instances would not sign in as such nodes, with the remedy.
    pub fn obstacle(&self, role: &Arn, nodes: NodeType) -> Option<String> {
        let aws_auth = AwsAuth::read(&self.aws_auth);
        let is_mapped = aws_auth.node_identity(&role.key()).is_some_and(|mapped| mapped.covers(&Identity::node(nodes)));
        (!is_mapped).then(|| format!("aws-auth does not map {role} as a node role; see the WorkloadCluster's status"))
    }
}
