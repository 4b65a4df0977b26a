//! The operator's own entry in aws-auth. It is only ever added: whoever is mapped already keeps working.

use anyhow::{Result, anyhow, bail, ensure};
use drover_core::access::{Arn, AwsAuth, Data, Entry, Health, Identity, Principal, Section};

use super::rbac::GROUP;

pub fn identity() -> Identity {
    Identity { username: "drover".into(), groups: vec![GROUP.into()] }
}

/// The sections to write so that the role is in the operator's group. There are none if it already is.
pub fn edits(data: &Data, role: &Arn, administrator: Option<&Arn>) -> Result<Data> {
    let (mut aws_auth, principal) = (AwsAuth::read(data), Principal::from(role));
    // mapRoles is searched first, even for a user.
    check_readable(&aws_auth.roles)?;
    check_readable(aws_auth.section_for(&principal))?;

    let answers = aws_auth.answers(&role.key());
    if let Some(nodes) = answers.iter().find(|entry| entry.identity.is_any_node()) {
        bail!("{principal} is a role of nodes, mapped as {}; give Drover a role of its own", nodes.identity);
    }
    let is_admitted = |entry: &Entry| entry.identity.groups.iter().any(|group| group == GROUP);
    if let Some(other) = answers.iter().find(|entry| !is_admitted(entry)) {
        bail!(
            "{principal} is already mapped, as {}, and that is left alone; give Drover a role of its own, or add group \
             {GROUP} to that entry and run this again",
            other.identity
        );
    }
    if answers.is_empty() {
        // It has just signed in without an entry, as the creator or by an access entry, and one might demote it.
        ensure!(
            administrator.is_none_or(|administrator| administrator.key() != role.key()),
            "{principal} is who is running this command, and mapping it could take away its rights; give Drover a role \
             of its own, or run Drover as this one without bootstrapping"
        );
        aws_auth.assign(&principal, &identity());
    }
    aws_auth.edits().map_err(|report| anyhow!(report.message))
}

pub fn check_readable(section: &Section) -> Result<()> {
    let remedy = "with `kubectl -n kube-system edit configmap aws-auth`, and run this again";
    match section.health() {
        Health::Broken { line, problem } => {
            bail!("{} of aws-auth does not parse at line {line} ({problem}); fix it {remedy}", section.name())
        }
        Health::PastLimit(why) => bail!("{} of aws-auth cannot be read: {why}; simplify it {remedy}", section.name()),
        Health::Absent | Health::Empty | Health::Parsed => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROLE: &str = "arn:aws:iam::111122223333:role/operator";

    fn admit(arn: &str, section: &str, text: &str) -> Result<Data> {
        edits(&Data::from([(section.into(), text.into())]), &arn.parse()?, None)
    }

    fn entry(username: &str, groups: &str) -> String {
        format!("- rolearn: {ROLE}\n  username: {username}\n  groups: [{groups}]\n")
    }

    #[test]
    fn a_role_is_appended_once_and_without_its_path() {
        let others = "# People\n- {rolearn: 'arn:aws:iam::111122223333:role/admin', username: admin}\n";
        let written = admit("arn:aws:iam::111122223333:role/eks/operator", "mapRoles", others).unwrap();
        let added = written["mapRoles"].strip_prefix(others).unwrap();
        assert!(added.contains(ROLE) && added.contains(GROUP), "{added}");
        assert_eq!(admit(ROLE, "mapRoles", &written["mapRoles"]).unwrap(), Data::new());
    }

    #[test]
    fn an_entry_that_has_the_group_among_others_is_kept() {
        assert_eq!(admit(ROLE, "mapRoles", &entry("ci", &format!("viewers, '{GROUP}'"))).unwrap(), Data::new());
    }

    #[test]
    fn only_the_section_that_changes_is_written_even_if_another_is_broken() {
        assert!(admit(ROLE, "mapUsers", "- [").unwrap().keys().eq(["mapRoles"]));
        assert!(admit("arn:aws:iam::111122223333:user/operator", "mapRoles", "[]").unwrap().keys().eq(["mapUsers"]));
    }

    #[test]
    fn a_broken_section_and_another_identity_are_refused_with_the_remedy() {
        let overridden = entry("drover", &format!("'{GROUP}'")) + &entry("ci", "viewers");
        for (text, remedy) in [
            ("- [".into(), "fix it with `kubectl"),
            (entry("admin", "'system:masters'"), "add group drover:operators"),
            (overridden, "add group drover:operators"),
            (entry("'system:node:{{EC2PrivateDNSName}}'", "'system:nodes'"), "is a role of nodes"),
        ] {
            let error = admit(ROLE, "mapRoles", &text).unwrap_err().to_string();
            assert!(error.contains(remedy), "{error}");
        }
    }

    #[test]
    fn an_administrator_does_not_demote_itself() {
        let role = ROLE.parse().unwrap();
        let error = edits(&Data::new(), &role, Some(&role)).unwrap_err().to_string();
        assert!(error.contains("is who is running this command"), "{error}");
    }
}
