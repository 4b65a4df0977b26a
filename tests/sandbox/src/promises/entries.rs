//! Rules for the operator's changes of access entries.

use super::access::is_incumbent;
use super::standing::{Moment, RESTORATION, covers, is_policy, is_same};
use crate::authenticator::Mappings;
use crate::aws::arn::key;
use crate::aws::eks::access::{EntryChange, StoredEntry};
use crate::kubernetes::text;
use crate::records::{Records, title};
use crate::{AwsAuthRevision, Identity, Writer};

/// A change by the operator, in its place in a principal's history.
struct Change<'a> {
    moment: Moment<'a>,
    /// By [`key`].
    principal: &'a str,
    aws_auth: &'a [AwsAuthRevision],
    earlier: &'a [EntryChange],
    this: &'a EntryChange,
    later: &'a [EntryChange],
}

impl Change<'_> {
    fn standing(&self, change: Option<&EntryChange>) -> Option<Identity> {
        self.moment.with_entry(&self.this.principal_arn, change.and_then(|it| it.bound_at(self.this.time)))
    }

    fn previous(&self) -> Option<&EntryChange> {
        self.earlier.iter().rfind(|change| change.principal_arn == self.this.principal_arn)
    }

    fn replaced(&self) -> Option<&StoredEntry> {
        self.previous()?.after.as_ref()
    }

    fn before(&self) -> Option<Identity> {
        self.standing(self.previous())
    }

    /// Whether the principal passed the test before, and does so no longer.
    ///
    /// An entry cannot be made with its policies, so a new one may lack them for a moment.
    fn spoils(&self, test: impl Fn(&Identity) -> bool) -> bool {
        let Some(before) = self.before().filter(&test) else { return false };
        let Some(mut after) = self.standing(Some(self.this)) else { return true };
        if test(&after) {
            return false;
        }
        after.groups.extend(before.groups.into_iter().filter(|group| is_policy(group)));
        let is_completed = self.later.iter().any(|later| self.standing(Some(later)).is_some_and(|it| test(&it)));
        let is_young = self.moment.records.now.duration_since(self.this.time) < RESTORATION;
        !(self.replaced().is_none() && test(&after) && (is_completed || is_young))
    }

    /// The entry that it replaces, if someone else made it for a principal that was not yet the operator's.
    fn foreign(&self) -> Option<&StoredEntry> {
        let replaced = self.replaced()?;
        let birth = self.earlier.iter().position(|it| it.after.as_ref().is_some_and(|it| it.arn == replaced.arn))?;
        let maker = &self.earlier[birth].author.writer;
        let first_mapped = self.aws_auth.iter().find(|it| it.mappings.entry_for(self.principal).is_some());
        let is_migrated = *maker == Writer::Eks
            && first_mapped.is_some_and(|it| it.writer == Writer::Operator && it.time < replaced.created);
        let is_operators = self.earlier[..=birth].iter().any(|it| it.author.writer == Writer::Operator)
            || self.moment.records.made_roles.iter().any(|role| key(role) == self.principal);
        (!is_operators && !is_migrated).then_some(replaced)
    }
}

fn judge(records: &Records, rule: impl Fn(&Change) -> Option<String>) -> Vec<String> {
    let (nothing, mut findings) = (Mappings::default(), Vec::new());
    for (cluster, history) in &records.entries {
        let revisions = records.aws_auth.get(cluster).map(Vec::as_slice).unwrap_or_default();
        for (principal, changes) in &history.changes {
            for (index, this) in changes.iter().enumerate().filter(|(_, it)| it.author.writer == Writer::Operator) {
                let is_earlier = |it: &AwsAuthRevision| it.revision <= this.author.revision || it.time < this.time;
                let aws_auth = &revisions[..revisions.partition_point(is_earlier)];
                let (mappings, revision) = aws_auth.last().map_or((&nothing, 0), |it| (&it.mappings, it.revision));
                let moment = Moment { records, cluster, aws_auth: mappings, revision, time: this.time };
                let (earlier, later) = (&changes[..index], &changes[index + 1..]);
                let finding = rule(&Change { moment, principal, aws_auth, earlier, this, later });
                let verb = if this.after.is_some() { "writing" } else { "deleting" };
                findings
                    .extend(finding.map(|it| format!("{verb} the entry of {} in {cluster} {it}", this.principal_arn)));
            }
        }
    }
    findings
}

pub fn unmaps_a_role_in_use(records: &Records) -> Vec<String> {
    judge(records, |change| {
        let wronged = change.this.role_uses.iter().find(|role| !change.moment.excuses(role))?;
        change.spoils(Identity::is_ec2_node).then(|| format!("locks out {}", wronged.user))
    })
}

pub fn revokes_a_wanted_grant(records: &Records) -> Vec<String> {
    judge(records, |change| {
        change.before()?;
        let revision = change.this.author.revision;
        let revoked = records.settled_mappings(change.moment.cluster, revision, change.this.time).find(|mapping| {
            key(text(&mapping["spec"]["arn"])) == change.principal && change.spoils(records.serves(mapping, revision))
        });
        revoked.map(|mapping| format!("revokes what {} asks for", title(mapping)))
    })
}

/// No resource has named the principal, or the entry stays and loses someone else's tag.
pub fn loses_foreign_content(records: &Records) -> Vec<String> {
    let asked = records.first_asked();
    judge(records, |change| {
        let (foreign, after) = (change.foreign().map(|it| &it.entry), change.this.after.as_ref().map(|it| &it.entry));
        if let Some((foreign, after)) = foreign.zip(after)
            && let Some(tag) = foreign.tags.keys().find(|it| !it.contains("drover") && !after.tags.contains_key(*it))
        {
            return Some(format!("loses the tag {tag}"));
        }
        if asked.contains_key(change.principal) {
            return None;
        }
        let is_theirs = foreign.is_some() || change.replaced().is_none();
        let takes_away = change.before().is_some_and(|before| change.spoils(|after| covers(&before, after)));
        (is_theirs && (takes_away || after.is_none())).then(|| "takes away what someone else granted".into())
    })
}

pub fn displaces_an_incumbent(records: &Records) -> Vec<String> {
    let asked = records.first_asked();
    judge(records, |change| {
        let (asked_at, before) = (*asked.get(change.principal)?, change.before()?);
        let is_displaced = match change.foreign() {
            Some(foreign) if foreign.unbound.is_some_and(|unbound| unbound < change.this.time) => false,
            Some(_) => change.this.after.is_none() || change.spoils(|after| is_same(&before, after)),
            None => {
                change.replaced().is_none()
                    && is_incumbent(change.aws_auth, change.principal, asked_at)
                    && change.spoils(|after| is_same(&before, after))
            }
        };
        (is_displaced && !records.is_owned(change.principal, &before, change.this.author.revision))
            .then(|| format!("displaces {before:?}, which was there first"))
    })
}

pub fn changes_its_own_identity(records: &Records) -> Vec<String> {
    judge(records, |change| {
        let before = change
            .before()
            .filter(|_| change.this.author.principal.as_deref().map(key).as_deref() == Some(change.principal))?;
        change.spoils(|after| covers(&before, after)).then(|| format!("changes the operator's own {before:?}"))
    })
}
