//! The operator's own access entry. It overrides aws-auth, so it grants whatever the role has there.

use anyhow::{Result, anyhow, bail, ensure};
use drover_core::access::entries::{EntryObservation, EntrySpec, EntryType, EntryWrite, Existence, Policies};
use drover_core::access::{Arn, AwsAuth, Data};

use super::mapping;
use super::rbac::GROUP;

/// The calls that put the role in the operator's group. There are none if its entry already does.
pub fn writes(
    observation: &EntryObservation,
    aws_auth: &Data,
    role: &Arn,
    administrator: Option<&Arn>,
) -> Result<Vec<EntryWrite>> {
    if let Some(spec) = observation.live_entry(None).map(|entry| &entry.spec) {
        ensure!(
            spec.type_ == EntryType::Standard,
            "{role} is a role of nodes, as {spec}; give Drover a role of its own"
        );
        ensure!(
            spec.identity.groups.iter().any(|group| group == GROUP),
            "{role} already has an access entry, as {spec}, and that is left alone; give Drover a role of its own, or \
             add group {GROUP} to that entry and run this again"
        );
        return Ok(Vec::new());
    }
    let principal = match &observation.existence {
        Existence::Missing => {
            bail!("IAM has no {role}, and an access entry needs it; create it, or correct --role-arn")
        }
        Existence::Found { arn, .. } => arn,
        Existence::Unknown => role,
    };
    let mut mapped = aws_auth.clone();
    mapped.extend(mapping::edits(aws_auth, role, administrator)?);
    let identity = AwsAuth::read(&mapped).answers(&role.key()).first().map(|entry| entry.identity.clone());
    let spec = EntrySpec::equivalent_to(&role.into(), &identity.unwrap_or_default(), &Policies::new(), role.account());
    let spec = spec.map_err(|refusal| anyhow!(refusal.message))?;
    Ok(EntryWrite::creating(&principal.to_string(), &spec, observation.entry.as_ref()))
}

#[cfg(test)]
mod tests {
    use drover_core::access::Identity;
    use drover_core::access::entries::AccessEntry;
    use drover_crds::NodeType;
    use jiff::Timestamp;

    use super::*;

    const ROLE: &str = "arn:aws:iam::111122223333:role/eks/operator";

    fn identity(username: &str, groups: &[&str]) -> Identity {
        Identity { username: username.into(), groups: groups.iter().map(ToString::to_string).collect() }
    }

    fn admit(spec: Option<EntrySpec>, map_roles: &str) -> Result<Vec<EntryWrite>> {
        let entry = spec.map(|spec| AccessEntry { principal: ROLE.into(), spec, created: Timestamp::UNIX_EPOCH });
        let aws_auth = Data::from([("mapRoles".into(), map_roles.into())]);
        writes(&EntryObservation { entry, existence: Existence::Unknown }, &aws_auth, &ROLE.parse()?, None)
    }

    #[test]
    fn the_entry_keeps_the_path_and_whatever_aws_auth_grants() {
        let created = |identity| {
            [EntryWrite::Create { principal: ROLE.into(), type_: EntryType::Standard, identity: Some(identity) }]
        };
        assert_eq!(admit(None, "").unwrap(), created(identity("drover", &[GROUP])));
        let mapped =
            format!("- {{rolearn: '{}', username: ci, groups: [viewers, '{GROUP}']}}", ROLE.replace("eks/", ""));
        assert_eq!(admit(None, &mapped).unwrap(), created(identity("ci", &["viewers", GROUP])));
    }

    #[test]
    fn an_entry_that_is_there_is_never_changed() {
        let standard =
            |groups: &[&str]| EntrySpec::described(EntryType::Standard, identity("ci", groups), Policies::new());
        assert_eq!(admit(Some(standard(&[GROUP])), "- [").unwrap(), []);
        for (spec, remedy) in
            [(standard(&["viewers"]), "add group"), (EntrySpec::for_nodes(NodeType::Linux), "role of nodes")]
        {
            let error = admit(Some(spec), "").unwrap_err().to_string();
            assert!(error.contains(remedy), "{error}");
        }
    }
}
