//! What each resource asks of a cluster's access.

use drover_crds::condition::STALLED;
use drover_crds::{
    GroupType, IdentityMapping, IdentityMappingSpec, NodeGroup, NodeType, Reason, WorkloadCluster, keys,
};
use jiff::Timestamp;

use super::entries::{EntrySpec, Policies};
use super::{Arn, Identity, Key, Principal};
use crate::dependent::Claimant;
use crate::precheck::{self, AsDependent, CascadingDeletion, ClusterDependent, Precheck};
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
}

impl Claim {
    pub fn new(principal: &Arn, identity: Identity) -> Self {
        Self { full_arn: principal.if_it_has_a_path(), ..Self::plain(principal.into(), identity) }
    }

    fn plain(principal: Principal, identity: Identity) -> Self {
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
        }
    }

    pub fn for_nodes(role: &Arn, type_: GroupType, nodes: NodeType) -> Self {
        let managed_role = (type_ == GroupType::Managed).then(|| role.clone());
        Self { managed_role, ..Self::new(role, Identity::node(nodes)) }
    }

    pub fn for_mapping(spec: &IdentityMappingSpec) -> Result<Self, Report> {
        let claim = Self::as_written(spec)?;
        claim.flaw().map_or(Ok(claim), |flaw| Err(invalid(flaw)))
    }

    fn as_written(spec: &IdentityMappingSpec) -> Result<Self, Report> {
        let (field, text) = match (&spec.arn, &spec.account) {
            (Some(arn), None) => ("spec.arn", arn),
            (None, Some(account)) => ("spec.account", account),
            _ => return Err(invalid("give either spec.arn or spec.account")),
        };
        let principal = Principal::try_from(text.clone()).map_err(|error| invalid(&format!("{field}: {error}")))?;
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
        Ok(Self { policies, full_arn, adopt: spec.adopt, ..Self::plain(principal, identity) })
    }

    /// Why no mapping may ask for this.
    fn flaw(&self) -> Option<&'static str> {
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Intent {
    /// It wants exactly these, and gives up any other.
    Claims(Vec<Claim>),
    /// A mapping that asks for what cannot be granted. It gets nothing new, and loses what it no longer asks for.
    Invalid(Box<Claim>),
    /// It keeps what it has and gets nothing new: it is suspended, or what it wants is not known.
    Frozen,
    /// It is being deleted and has no more need of anything.
    Leaving,
}

/// How much a mapping has said, in so many words, that Drover may take away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Consent {
    /// What Drover granted, while another administrator is left.
    #[default]
    OwnGrant,
    /// `spec.adopt`: also what was there before.
    EarlierGrant,
    /// `confirm-delete`: even the last administrator.
    Anything,
}

/// Why a person's grant is not put back if someone removes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lapse {
    Deleted,
    NamespaceNotAllowed,
}

/// A claim that a group is about to make. Dropping that role now would only unmap it for a moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Upcoming {
    Role(Key),
    /// The role of an instance profile that has not been looked up.
    AnyRole,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub claimant: Claimant,
    pub uid: String,
    pub generation: i64,
    pub created: Timestamp,
    pub intent: Intent,
    pub upcoming: Option<Upcoming>,
    pub consent: Consent,
    pub lapse: Option<Lapse>,
    /// What a leaving mapping asked for. It may have been granted though the ledger, if that was lost, does not say so.
    pub last_claim: Option<Box<Claim>>,
}

impl Request {
    pub fn of_mapping(
        mapping: &IdentityMapping,
        cluster: &WorkloadCluster,
        cascade: Option<&CascadingDeletion>,
    ) -> Self {
        let dependent = mapping.dependent();
        let mut request = Self::frozen(dependent);
        if !cluster.allows(dependent.namespace()) {
            request.lapse = Some(Lapse::NamespaceNotAllowed);
        } else if dependent.is_deleted() {
            request.lapse = Some(Lapse::Deleted);
        }
        if !dependent.has_finalizer() || precheck::check(dependent, Some(cluster), cascade) != Precheck::Open {
            return request;
        }
        if precheck::confirms_deletion(dependent.metadata) || precheck::confirms_deletion(&cluster.metadata) {
            request.consent = Consent::Anything;
        } else if mapping.spec.adopt {
            request.consent = Consent::EarlierGrant;
        }
        if dependent.is_deleted() {
            request.intent = Intent::Leaving;
            // Anyone can write a finalizer, so outside the allowed namespaces only the ledger's word counts.
            if request.lapse == Some(Lapse::Deleted) {
                request.last_claim = Claim::for_mapping(&mapping.spec).ok().map(Box::new);
            }
        } else if let Ok(mut claim) = Claim::as_written(&mapping.spec) {
            claim.confirmed_id =
                dependent.metadata.annotations.as_ref().and_then(|all| all.get(keys::CONFIRM_PRINCIPAL)).cloned();
            request.intent =
                if claim.flaw().is_some() { Intent::Invalid(claim.into()) } else { Intent::Claims(vec![claim]) };
        }
        request
    }

    /// A group's claims are in its status, since only its own reconciler knows which stacks it still has.
    pub fn of_group(group: &NodeGroup, cluster: &WorkloadCluster) -> Self {
        let dependent = group.dependent();
        let is_open = precheck::check(dependent, Some(cluster), None) == Precheck::Open;
        let claims = group.status.as_ref().and_then(|status| status.claims.as_ref()).and_then(|claims| {
            let claims = claims.iter().map(|claim| {
                let nodes = claim.node_type.unwrap_or(NodeType::Linux);
                let plain = Claim::for_nodes(&claim.role_arn.parse().ok()?, claim.type_, nodes);
                Some(Claim { adopted_stack: claim.adopted_stack.clone(), ..plain })
            });
            claims.collect::<Option<Vec<_>>>()
        });
        let has_claimed = claims.as_ref().is_some_and(|claims| !claims.is_empty());
        let intent = match claims.filter(|_| is_open && dependent.has_finalizer()) {
            None => Intent::Frozen,
            Some(_) if dependent.is_deleted() && !has_claimed => Intent::Leaving,
            Some(claims) => Intent::Claims(claims),
        };
        let upcoming = (is_open && !dependent.is_deleted() && !has_claimed).then(|| upcoming(group)).flatten();
        Self { intent, upcoming, ..Self::frozen(dependent) }
    }

    fn frozen(dependent: ClusterDependent) -> Self {
        let metadata = dependent.metadata;
        Self {
            uid: metadata.uid.clone().unwrap_or_default(),
            generation: metadata.generation.unwrap_or_default(),
            ..Self::new(
                dependent.claimant(),
                metadata.creation_timestamp.as_ref().map_or(Timestamp::MAX, |time| time.0),
            )
        }
    }

    /// One that has said nothing yet.
    pub fn new(claimant: Claimant, created: Timestamp) -> Self {
        Self {
            claimant,
            uid: String::new(),
            generation: 1,
            created,
            intent: Intent::Frozen,
            upcoming: None,
            consent: Consent::OwnGrant,
            lapse: None,
            last_claim: None,
        }
    }

    pub fn claims(&self) -> &[Claim] {
        if let Intent::Claims(claims) = &self.intent { claims } else { &[] }
    }

    /// Whether it has given up this principal, as opposed to not having said.
    pub fn releases(&self, key: &Key) -> bool {
        match &self.intent {
            Intent::Claims(claims) => claims.iter().all(|claim| claim.principal.key() != *key),
            Intent::Invalid(claim) => claim.principal.key() != *key,
            Intent::Frozen => false,
            Intent::Leaving => true,
        }
    }

    pub fn will_claim(&self, key: &Key) -> bool {
        match &self.upcoming {
            Some(Upcoming::Role(role)) => role == key,
            Some(Upcoming::AnyRole) => true,
            None => false,
        }
    }
}

fn invalid(message: &str) -> Report {
    Report::stalled(Reason::InvalidSpec, message)
}

fn upcoming(group: &NodeGroup) -> Option<Upcoming> {
    if group.status.as_ref().is_some_and(|status| status.progress.holds(STALLED, group.metadata.generation)) {
        return None;
    }
    match group.spec.role_arn() {
        Some(role) => Some(Upcoming::Role(role.parse::<Arn>().ok()?.key())),
        None => group.spec.profile_arn().map(|_| Upcoming::AnyRole),
    }
}
