//! What each resource asks of a cluster's access.

use drover_crds::condition::{READY, STALLED};
use drover_crds::{IdentityMapping, NodeGroup, NodeType, Reason, WorkloadCluster, keys};
use jiff::Timestamp;

use super::{Arn, Claim, Key};
use crate::dependent::Claimant;
use crate::iam::permission_set::{Lookup, PermissionSets};
use crate::precheck::{self, AsDependent, CascadingDeletion, ClusterDependent, Precheck};
use crate::report::Report;
use crate::tenant;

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
    /// `spec.adopt`: also what the principal that it names had before.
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
    /// The principal that `confirm-delete` names: it may lose its earlier access, and nothing else is confirmed.
    pub confirmed_loss: Option<Key>,
    pub lapse: Option<Lapse>,
    /// What a leaving mapping asked for. It may have been granted though the ledger, if that was lost, does not say so.
    pub last_claim: Option<Box<Claim>>,
    /// Its status says that this very spec is in effect.
    pub was_granted: bool,
    /// It asks for more than its tenant may have.
    pub past_limit: Option<Box<Report>>,
    /// This and the next are the spec's, unless that is not to be acted on.
    pub expires_at: Option<Timestamp>,
    pub permission_set: Option<Box<PermissionSet>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PermissionSet {
    pub name: String,
    /// Why it has no claim, if there is something to say.
    pub wait: Option<Report>,
}

impl Request {
    pub fn of_mapping(
        mapping: &IdentityMapping,
        cluster: &WorkloadCluster,
        cascade: Option<&CascadingDeletion>,
        permission_sets: &PermissionSets,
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
        let (spec, tenant) = (&mapping.spec, cluster.tenant(dependent.namespace()));
        if precheck::confirms_deletion(dependent.metadata) || precheck::confirms_deletion(&cluster.metadata) {
            request.consent = Consent::Anything;
        } else if spec.adopt {
            request.consent = Consent::EarlierGrant;
        }
        let annotation = |key: &str| dependent.metadata.annotations.as_ref()?.get(key);
        request.confirmed_loss = annotation(keys::CONFIRM_DELETE).map(|value| Key::of_principal(value));
        let lookup = spec.permission_set.as_ref().map(|name| permission_sets.role_of(name));
        let role = if let Some(Lookup::Found(role)) = lookup { Some(role.to_string()) } else { None };
        let claim = Claim::as_written(spec, role.as_deref());
        let progress = mapping.status.as_ref().map(|status| &status.progress);
        let says =
            |reason: Reason| progress.and_then(|it| it.condition(READY)).is_some_and(|it| it.reason == reason.as_str());
        if dependent.is_deleted() {
            request.intent = Intent::Leaving;
            // Anyone can write a finalizer, so outside the trusted namespaces only the ledger's word counts.
            if request.lapse == Some(Lapse::Deleted) && tenant.is_none() && !says(Reason::Expired) {
                request.last_claim = claim.and_then(Claim::checked).ok().map(Box::new);
            }
            return request;
        }
        request.was_granted =
            says(Reason::Granted) && progress.is_some_and(|it| it.holds(READY, mapping.metadata.generation));
        request.past_limit = tenant.and_then(|tenant| tenant::check_mapping(tenant, spec).err()).map(Box::new);
        request.expires_at = spec.expires_at.as_ref().map(|time| time.0);
        request.permission_set = spec.permission_set.clone().zip(lookup).map(|(name, lookup)| {
            Box::new(PermissionSet { wait: wait_for_role(&name, lookup, permission_sets), name })
        });
        if let Ok(mut claim) = claim {
            claim.confirmed_id = annotation(keys::CONFIRM_PRINCIPAL).cloned();
            request.intent =
                if claim.flaw().is_some() { Intent::Invalid(claim.into()) } else { Intent::Claims(vec![claim]) };
        } else if lookup == Some(Lookup::Absent) {
            request.intent = Intent::Claims(Vec::new());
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
            confirmed_loss: None,
            lapse: None,
            last_claim: None,
            was_granted: false,
            past_limit: None,
            expires_at: None,
            permission_set: None,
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

    /// Whether a mapping is about someone else, or may have been when it was deleted.
    pub fn names_another(&self, key: &Key) -> bool {
        if self.intent == Intent::Leaving {
            self.last_claim.as_ref().is_none_or(|claim| claim.principal.key() != *key)
        } else {
            self.releases(key)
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

fn wait_for_role(name: &str, lookup: Lookup, permission_sets: &PermissionSets) -> Option<Report> {
    let message = format!(
        "waiting for Identity Center to make a role for permission set {name}; assign it to someone in the cluster's \
         account, or correct spec.permissionSet"
    );
    let waiting = matches!(lookup, Lookup::Absent | Lookup::Unconfirmed);
    let waiting = waiting.then(|| Report::waiting(Reason::WaitingForPermissionSet, message));
    if matches!(lookup, Lookup::Found(_)) { None } else { permission_sets.failure.clone().or(waiting) }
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
