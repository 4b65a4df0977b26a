//! What the authenticator makes of an aws-auth, and what is wrong with it.

mod duplicates;
mod item;
mod pasted;

use std::collections::BTreeSet;

use drover_crds::Severity;

use super::{Arn, AwsAuth, Health, Identity, Key, SectionName};
use crate::iam::arn::{PARTITIONS, is_account_id};

macro_rules! codes {
    ($($name:ident = $text:literal,)*) => {
        /// Scripts and alerts match on these, so they are never renamed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code {
            $($name,)*
        }

        impl Code {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$name => $text,)*
                }
            }
        }
    };
}

codes! {
    NotAConfigMap = "not-a-configmap",
    WrongName = "wrong-name",
    UnknownDataKey = "unknown-data-key",
    SectionUnparsable = "section-unparsable",
    EntryDropped = "entry-dropped",
    KeyCase = "key-case",
    UnknownField = "unknown-field",
    WrongType = "wrong-type",
    WrongSection = "wrong-section",
    Placeholder = "placeholder",
    ArnNeverMatches = "arn-never-matches",
    RolePath = "role-path",
    SsoMatcher = "sso-matcher",
    EmptyUsername = "empty-username",
    NodeUsername = "node-username",
    UnknownTemplate = "unknown-template",
    SuspectGroup = "suspect-group",
    DuplicateIdentical = "duplicate-identical",
    DuplicateConflicting = "duplicate-conflicting",
    DuplicateNondeterministic = "duplicate-nondeterministic",
    PastedCharacter = "pasted-character",
    NoNodeMapping = "no-node-mapping",
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    /// The cause and the remedy.
    pub message: String,
    pub place: Place,
    /// The ARN or account that it concerns, as written.
    pub principal: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// A key of the ConfigMap's data, or nothing for the whole.
    pub key: String,
    /// Which item of that section, from 0.
    pub index: Option<usize>,
    /// Within the section, from 1.
    pub line: Option<u64>,
}

impl Place {
    pub fn key(key: &str) -> Self {
        Self { key: key.into(), ..Self::default() }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.key)?;
        self.index.map_or(Ok(()), |index| write!(f, "[{index}]"))
    }
}

impl Finding {
    /// Such as `mapRoles[2]`, or `data.mapRoles` if it is the ConfigMap's key that is wrong.
    pub fn location(&self) -> String {
        match self.code {
            Code::WrongName => "metadata".into(),
            Code::NotAConfigMap if self.place.key.is_empty() => "data".into(),
            Code::NotAConfigMap | Code::UnknownDataKey => format!("data.{}", self.place),
            _ => self.place.to_string(),
        }
    }

    pub fn new(severity: Severity, code: Code, place: Place, message: String) -> Self {
        Self { code, severity, message, place, principal: None }
    }
}

/// The accounts whose callers all sign in.
pub fn accounts(aws_auth: &AwsAuth) -> Vec<String> {
    let accounts = aws_auth.accounts.entries().map(|entry| &entry.principal);
    let accounts: BTreeSet<_> = accounts.filter(|id| is_account_id(id)).cloned().collect();
    accounts.into_iter().collect()
}

/// Section by section, in the order of the lines.
pub fn findings(aws_auth: &AwsAuth) -> Vec<Finding> {
    let mut findings = Vec::new();
    for section in aws_auth.sections() {
        let name = section.name();
        match section.health() {
            Health::Broken { line, problem } => {
                let (line, remedy) = match pasted::cause_of_error(section, *line) {
                    Some(cause) => (cause.line, format!("that line has {}", cause.character.describe())),
                    None => (*line, "fix that line".into()),
                };
                let cause = format!("does not parse ({problem}), so everyone in it is locked out; {remedy}");
                findings.push(unparsable(name, Some(line), &cause));
            }
            Health::PastLimit(why) => {
                findings.push(unparsable(name, None, &format!("cannot be checked: {why}; simplify it")));
            }
            Health::Absent | Health::Empty | Health::Parsed => {
                for (index, item) in section.items().enumerate() {
                    let place = Place { key: name.to_string(), index: Some(index), line: item.line };
                    findings.extend(item::findings(aws_auth, name, item, &place));
                }
                findings.extend(duplicates::findings(aws_auth, section));
            }
        }
        findings.extend(pasted::findings(section));
    }
    findings.sort_by_key(|finding| (rank(&finding.place.key), finding.place.index));
    findings.extend(aws_auth.other_keys.iter().map(|key| of_other_key(key)));

    let is_for_nodes = |key: &Key| aws_auth.answers(key).iter().any(|entry| entry.identity.is_any_node());
    if !matches!(aws_auth.roles.health(), Health::PastLimit(_)) && !callers(aws_auth).iter().any(is_for_nodes) {
        let message = "no entry lets nodes sign in; add one for their role, unless they have access entries";
        findings.push(Finding::new(Severity::Warning, Code::NoNodeMapping, Place::key("mapRoles"), message.into()));
    }
    findings
}

/// The keys that are mapped and that a caller could have.
pub fn callers(aws_auth: &AwsAuth) -> BTreeSet<Key> {
    let written = aws_auth.roles.entries().chain(aws_auth.users.entries()).map(|entry| Key::of(&entry.principal));
    written.filter(could_be_a_caller).collect()
}

/// The roles and users of an account that are mapped, as they are written.
pub fn principals_in(aws_auth: &AwsAuth, account: &str) -> Vec<Arn> {
    let written = |key: Key| aws_auth.answers(&key).first()?.principal.parse::<Arn>().ok();
    callers(aws_auth).into_iter().filter_map(written).filter(|arn| arn.account() == account).collect()
}

/// Every different identity that the authenticator may give the caller.
pub fn distinct_answers(aws_auth: &AwsAuth, key: &Key) -> Vec<Identity> {
    let mut distinct: Vec<Identity> = Vec::new();
    for entry in aws_auth.answers(key) {
        if !distinct.iter().any(|known| known.means(&entry.identity)) {
            distinct.push(entry.identity.clone());
        }
    }
    distinct
}

fn could_be_a_caller(key: &Key) -> bool {
    if key.as_str().split(':').nth(1).is_none_or(|partition| !PARTITIONS.contains(&partition)) {
        return false;
    }
    if let Ok(arn) = key.as_str().parse::<Arn>() {
        return !arn.is_profile() && arn == arn.as_caller();
    }
    let ["arn", _, service, "", account, resource] = key.as_str().splitn(6, ':').collect::<Vec<_>>()[..] else {
        return false;
    };
    let is_special =
        (service, resource) == ("iam", "root") || (service == "sts" && resource.starts_with("federated-user/"));
    is_account_id(account) && is_special
}

fn unparsable(name: SectionName, line: Option<u64>, cause: &str) -> Finding {
    let place = Place { line, ..Place::key(name.as_str()) };
    Finding::new(Severity::Error, Code::SectionUnparsable, place, format!("{name} {cause}"))
}

fn rank(key: &str) -> Option<usize> {
    SectionName::ALL.iter().position(|name| name.as_str() == key)
}

fn of_other_key(key: &str) -> Finding {
    let bare =
        |text: &str| text.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "").trim_end_matches('s').to_owned();
    let (severity, remedy) = match SectionName::ALL.into_iter().find(|name| bare(name.as_str()) == bare(key)) {
        Some(meant) => (Severity::Error, format!("so nobody in it can sign in; write {meant}")),
        None => (Severity::Info, "since only mapRoles, mapUsers and mapAccounts are read".into()),
    };
    Finding::new(severity, Code::UnknownDataKey, Place::key(key), format!("the key {key} is ignored, {remedy}"))
}
