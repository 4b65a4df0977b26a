//! The request that one principal can sign in in a certain way.

use drover_crds::{GroupType, IdentityMappingSpec, NodeType, Reason};
use jiff::Timestamp;

use super::entries::{EntrySpec, Policies};
use super::{Arn, Identity, Principal};
use crate::report::Report;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub principal: Principal,
    pub identity: Identity,
    pub policies: Policies,
    pub adopt: bool,
    /// The role with its path, if it was given with one.
    pub full_arn: Option<Arn>,
    /// An eksctl stack that the group has adopted, and with it that stack's share of the role's grant.
    pub adopted_stack: Option<String>,
    /// The role with its path, if a managed node group uses it.
    pub managed_role: Option<Arn>,
    /// The unique id of a role or user that may have the grant although it replaces another of its name.
    pub confirmed_id: Option<String>,
    pub expires_at: Option<Timestamp>,
}

impl Claim {
    pub fn new(principal: &Arn, identity: Identity) -> Self {
        Self { full_arn: principal.if_it_has_a_path(), ..Self::plain(principal.into(), identity) }
    }

    pub(super) fn plain(principal: Principal, identity: Identity) -> Self {
        let policies = Policies::new();
        Self {
            principal,
            identity,
            policies,
            adopt: false,
            full_arn: None,
            adopted_stack: None,
            managed_role: None,
            confirmed_id: None,
            expires_at: None,
        }
    }

    pub fn for_nodes(role: &Arn, type_: GroupType, nodes: NodeType) -> Self {
        let managed_role = (type_ == GroupType::Managed).then(|| role.clone());
        Self { managed_role, ..Self::new(role, Identity::node(nodes)) }
    }

    /// For a mapping with `arn` or `account`.
    pub fn for_mapping(spec: &IdentityMappingSpec) -> Result<Self, Report> {
        Self::as_written(spec, None)?.checked()
    }

    /// Why no cluster could grant what the spec asks for, whichever role its permission set has.
    pub fn check(spec: &IdentityMappingSpec) -> Result<(), Report> {
        Self::as_written(spec, Some("arn:aws:iam::111122223333:role/any"))?.checked().map(drop)
    }

    pub(super) fn checked(self) -> Result<Self, Report> {
        self.flaw().map_or(Ok(self), |flaw| Err(invalid(flaw)))
    }

    /// `role` is that of its permission set.
    pub(super) fn as_written(spec: &IdentityMappingSpec, role: Option<&str>) -> Result<Self, Report> {
        let (field, text) = match (&spec.arn, &spec.account, spec.permission_set.as_ref().and(role)) {
            (Some(arn), None, None) => ("spec.arn", arn.as_str()),
            (None, Some(account), None) => ("spec.account", account.as_str()),
            (None, None, Some(role)) => ("spec.permissionSet", role),
            _ => return Err(invalid("give either spec.arn or spec.account, or spec.permissionSet in their place")),
        };
        let principal = Principal::try_from(text.to_owned()).map_err(|error| invalid(&format!("{field}: {error}")))?;
        let identity = match (&principal, spec.node_type) {
            (Principal::Account(_), _) => Identity::default(),
            (Principal::Iam(_), Some(type_)) => Identity::node(type_),
            (Principal::Iam(arn), None) => Identity {
                username: spec.username.clone().unwrap_or_else(|| arn.to_string()),
                groups: spec.groups.clone(),
            },
        };
        let policies = spec.access_policies.iter();
        let policies: Policies =
            policies.map(|it| (it.policy_arn.clone(), it.access_scope.namespaces.iter().cloned().collect())).collect();
        let full_arn = text.parse::<Arn>().ok().and_then(|arn| arn.if_it_has_a_path());
        let expires_at = spec.expires_at.as_ref().map(|time| time.0);
        Ok(Self { policies, full_arn, adopt: spec.adopt, expires_at, ..Self::plain(principal, identity) })
    }

    /// Why no mapping may ask for this.
    pub(super) fn flaw(&self) -> Option<&'static str> {
        let identity = &self.identity;
        let is_usual = [NodeType::Linux, NodeType::Windows].iter().any(|type_| identity.means(&Identity::node(*type_)));
        if identity.is_any_node() && !identity.is_ec2_node() {
            Some(
                "spec.username is for nodes that are named by their session, as on Fargate, on premises or by instance \
                 id, which Drover does not map; leave this role's entry to whoever made it",
            )
        } else if identity.is_ec2_node() && !is_usual {
            // A node role's entry is shared and never narrowed, so any other group could not be taken back.
            Some("spec.username is that of EC2 nodes, but spec.groups are not; set spec.nodeType instead")
        } else if identity.is_ec2_node() && !self.policies.is_empty() {
            Some("spec.accessPolicies cannot be given to nodes; remove them")
        } else if identity.is_ec2_node() && self.expires_at.is_some() {
            Some("spec.expiresAt would lock out nodes; remove it")
        } else {
            None
        }
    }

    pub(super) fn spec(&self) -> EntrySpec {
        EntrySpec::as_written(&self.identity, &self.policies)
    }

    /// A role for nodes is shared among its claimants. Any other principal has one owner.
    pub fn is_for_nodes(&self) -> bool {
        self.identity.is_ec2_node()
    }
}

fn invalid(message: &str) -> Report {
    Report::stalled(Reason::InvalidSpec, message)
}
