//! An IdentityMapping for each principal in aws-auth that one can say exactly. Drover leaves the other entries alone.

use std::collections::BTreeSet;

use drover_core::access::usage::{RoleUsage, User};
use drover_core::access::{Arn, AwsAuth, Entry, Health, Identity, Key, Ledger, Principal};
use drover_crds::validation::Kind;
use drover_crds::{IdentityMapping, IdentityMappingSpec, NodeType};

use super::{Importer, check};

/// Who signs in to the cluster, and what for.
#[derive(Clone, Copy)]
pub struct Grants<'a> {
    pub aws_auth: &'a AwsAuth,
    pub ledger: &'a Ledger,
    /// The principals that have an access entry.
    pub entries: &'a BTreeSet<Key>,
    pub role_usage: &'a RoleUsage,
    /// The Kubernetes group that `drover bootstrap` puts the operator in.
    pub operator_group: &'a str,
}

/// `Ok(None)` is an entry that something else looks after, and an error says why it is left as it is.
type Outcome = Result<Option<IdentityMappingSpec>, String>;

impl Importer<'_> {
    pub(super) fn add_mappings(&mut self, grants: Grants) {
        if !grants.entries.is_empty() {
            self.import.notes.push("access entries stay as they are, and get no IdentityMapping".into());
        }
        if !self.cluster.reads_aws_auth() {
            return;
        }
        let mut seen = BTreeSet::new();
        for section in grants.aws_auth.sections() {
            if let Health::Broken { .. } | Health::PastLimit(_) = section.health() {
                let warning = format!("{} in aws-auth cannot be read; `drover audit` says why", section.name());
                self.import.warnings.push(warning);
            }
            for entry in section.entries().filter(|entry| seen.insert(Key::of(&entry.principal))) {
                let added = grants.mapping(entry).and_then(|spec| spec.map_or(Ok(()), |spec| self.add_mapping(spec)));
                let note = added.err().map(|why| format!("{:?} stays in aws-auth as it is: {why}", entry.principal));
                self.import.notes.extend(note);
            }
        }
    }

    fn add_mapping(&mut self, spec: IdentityMappingSpec) -> Result<(), String> {
        let spec = IdentityMappingSpec { cluster: self.name.clone(), ..spec };
        let name = self.names.claim_mapping(&spec).ok_or("another spelling of it has a mapping")?;
        let mut mapping = IdentityMapping::new(&name, spec);
        mapping.metadata.namespace = Some(self.namespace.into());
        check(Kind::IdentityMapping, &mapping)?;
        self.import.resources.mappings.push(mapping);
        Ok(())
    }
}

impl Grants<'_> {
    fn mapping(self, entry: &Entry) -> Outcome {
        let key = Key::of(&entry.principal);
        if self.ledger.grants.get(&key).is_some_and(|grant| !grant.claimants.is_empty()) {
            return Ok(None);
        }
        let is_account = self.aws_auth.accounts.entries_of(&key).next().is_some();
        match Principal::try_from(entry.principal.clone()) {
            Ok(Principal::Account(id)) if is_account => {
                Ok(Some(IdentityMappingSpec { account: Some(id), ..IdentityMappingSpec::default() }))
            }
            Ok(Principal::Iam(arn)) if arn.key() == key && !is_account => self.mapping_of(&arn),
            // EKS writes a managed group's role with its path as well.
            Ok(Principal::Iam(_)) if entry.identity.is_any_node() => Ok(None),
            Ok(_) => Err("it matches no caller, and a mapping would let one in".into()),
            Err(_) => Err("it is not the ARN of a role or a user".into()),
        }
    }

    fn mapping_of(self, arn: &Arn) -> Outcome {
        let key = arn.key();
        let answers = self.aws_auth.answers(&key);
        let Some(Entry { identity, principal, .. }) = answers.first() else { return Ok(None) };
        let is_a_groups = self.role_usage.users_of(&key).iter().any(|user| !matches!(user, User::Instance(_)));
        if identity.is_any_node() && (is_a_groups || !identity.is_ec2_node()) {
            return Ok(None);
        }
        let node_type =
            [NodeType::Linux, NodeType::Windows].into_iter().find(|it| identity.means(&Identity::node(*it)));
        let exclusions = [
            (identity.groups.iter().any(|group| group == self.operator_group), "Drover itself signs in through it"),
            (self.entries.contains(&key), "its access entry overrides it"),
            (answers.iter().any(|other| !other.identity.means(identity)), "its spellings are mapped differently"),
            (identity.username.is_empty(), "it has no username"),
            (identity.is_ec2_node() && node_type.is_none(), "it gives nodes other groups than the usual ones"),
        ];
        if let Some((_, why)) = exclusions.into_iter().find(|(applies, _)| *applies) {
            return Err(why.into());
        }
        let spec = IdentityMappingSpec { arn: Some(principal.clone()), node_type, ..IdentityMappingSpec::default() };
        Ok(Some(match node_type {
            Some(_) => spec,
            None => IdentityMappingSpec {
                username: Some(identity.username.clone()),
                groups: identity.groups.clone(),
                ..spec
            },
        }))
    }
}
