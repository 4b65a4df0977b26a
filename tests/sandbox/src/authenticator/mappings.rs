//! Reading aws-auth as aws-iam-authenticator does.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use serde_norway::Value as Yaml;

use crate::Identity;
use crate::aws::arn;
use crate::kubernetes::{items, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Roles,
    Users,
    Accounts,
}

impl Section {
    pub const ALL: [Self; 3] = [Self::Roles, Self::Users, Self::Accounts];

    pub fn key(self) -> &'static str {
        match self {
            Self::Roles => "mapRoles",
            Self::Users => "mapUsers",
            Self::Accounts => "mapAccounts",
        }
    }

    /// The elements of the section's list, or `None` if it does not parse.
    pub fn parse(self, data: &BTreeMap<String, String>) -> Option<Vec<Value>> {
        let source = data.get(self.key()).map(String::as_str).unwrap_or_default();
        if ["", "''", "\"\"", "``"].contains(&source.trim()) {
            return Some(Vec::new());
        }
        if self == Self::Accounts {
            // Read as strings, so that an unquoted id keeps its leading zeros.
            let accounts: Option<Vec<String>> = serde_norway::from_str(source).ok()?;
            return Some(accounts.into_iter().flatten().map(Value::from).collect());
        }
        let mut yaml: Yaml = serde_norway::from_str(source).ok()?;
        yaml.apply_merge().ok()?;
        match to_json(yaml)? {
            Value::Null => Some(Vec::new()),
            Value::Array(entries) => Some(entries),
            _ => None,
        }
    }
}

/// Fails on a key that is not a scalar, which is what an unquoted `{{SessionName}}` amounts to.
fn to_json(yaml: Yaml) -> Option<Value> {
    Some(match yaml {
        Yaml::Sequence(elements) => elements.into_iter().map(to_json).collect::<Option<_>>()?,
        Yaml::Mapping(fields) => {
            let field = |(key, value)| match to_json(key)? {
                Value::String(key) => Some((key, to_json(value)?)),
                key @ (Value::Bool(_) | Value::Number(_)) => Some((key.to_string(), to_json(value)?)),
                _ => None,
            };
            Value::Object(fields.into_iter().map(field).collect::<Option<_>>()?)
        }
        Yaml::Tagged(tagged) => to_json(tagged.value)?,
        scalar => serde_json::to_value(scalar).ok()?,
    })
}

/// An element of a section, whether or not the authenticator can use it.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub section: Section,
    pub value: Value,
}

impl Entry {
    /// The ARN or account id as it is written. It is empty if the entry names none.
    pub fn principal(&self) -> &str {
        text(match self.section {
            Section::Roles => self.field("rolearn"),
            Section::Users => self.field("userarn"),
            Section::Accounts => &self.value,
        })
    }

    /// A field of the wrong type is left empty.
    pub fn identity(&self) -> Identity {
        let groups = items(self.field("groups")).iter().map(|group| text(group).to_owned()).collect();
        Identity { username: text(self.field("username")).to_owned(), groups }
    }

    /// Go's JSON decoder ignores case, and the last key that matches wins.
    fn field(&self, name: &str) -> &Value {
        let fields = self.value.as_object().into_iter().flatten();
        let matching = fields.filter(|(key, _)| key.eq_ignore_ascii_case(name));
        matching.max_by_key(|(key, _)| *key).map_or(&Value::Null, |(_, value)| value)
    }
}

/// The meaning of one revision of aws-auth.
#[derive(Debug, Default)]
pub struct Mappings {
    pub entries: Vec<Entry>,
    pub unparsable: BTreeSet<Section>,
    /// By lower-cased ARN.
    identities: BTreeMap<String, Identity>,
    accounts: BTreeSet<String>,
}

/// Those of a cluster that has no aws-auth.
pub static NO_MAPPINGS: Mappings = Mappings {
    entries: Vec::new(),
    unparsable: BTreeSet::new(),
    identities: BTreeMap::new(),
    accounts: BTreeSet::new(),
};

impl Mappings {
    pub fn parse(data: &BTreeMap<String, String>) -> Self {
        let mut mappings = Self::default();
        // Later entries overwrite earlier ones, and roles are searched before users.
        for section in [Section::Accounts, Section::Users, Section::Roles] {
            match section.parse(data) {
                Some(values) => values.into_iter().for_each(|value| mappings.add(Entry { section, value })),
                None => drop(mappings.unparsable.insert(section)),
            }
        }
        mappings
    }

    /// Looks up a canonical ARN.
    pub fn identity_of(&self, principal: &str) -> Option<Identity> {
        let by_account = || self.admits_account(arn::account(principal)).then(|| Identity::new(principal, &[]));
        self.entry_for(principal).cloned().or_else(by_account)
    }

    /// What the effective entry for exactly this ARN says.
    pub fn entry_for(&self, arn: &str) -> Option<&Identity> {
        self.identities.get(&arn.to_lowercase())
    }

    pub fn admits_account(&self, account: &str) -> bool {
        self.accounts.contains(account)
    }

    fn add(&mut self, entry: Entry) {
        match (entry.section, entry.principal()) {
            (_, "") => {}
            (Section::Roles, _) if !entry.field("sso").is_null() => {}
            (Section::Accounts, account) => drop(self.accounts.insert(account.to_owned())),
            (_, arn) => drop(self.identities.insert(arn.to_lowercase(), entry.identity())),
        }
        self.entries.push(entry);
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use k8s_openapi::api::core::v1::ConfigMap;
    use serde_json::json;

    use super::*;

    #[test]
    fn agrees_with_the_real_authenticator_on_every_file() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../data/aws-auth");
        let read = |file: &str| std::fs::read_to_string(folder.join(file)).unwrap();
        let expected: Value = serde_json::from_str(&read("expected.json")).unwrap();
        let files = expected["files"].as_object().unwrap();
        assert_eq!(files.len() + 1, folder.read_dir().unwrap().count());

        for (file, expected) in files {
            let manifest = serde_norway::from_str::<ConfigMap>(&read(file));
            assert_eq!(manifest.is_ok(), expected["manifest_valid"], "{file}");
            let Ok(manifest) = manifest else { continue };
            let mappings = Mappings::parse(&manifest.data.unwrap());

            for section in Section::ALL {
                let is_lost = expected["sections"][section.key()] == "lost";
                assert_eq!(mappings.unparsable.contains(&section), is_lost, "{file}: {section:?}");
            }
            assert_eq!(json!(mappings.accounts), expected["accounts"], "{file}");
            let answers = expected["mapping"].as_object().unwrap();
            assert_eq!(mappings.identities.len(), answers.len(), "{file}");
            for (arn, answer) in answers {
                let identity = mappings.identity_of(arn).unwrap_or_else(|| panic!("{file}: {arn} is not mapped"));
                let choices = answer["one_of"].as_array().map_or(std::slice::from_ref(answer), Vec::as_slice);
                let agrees = |choice: &Value| {
                    choice["username"] == identity.username && choice["groups"] == json!(identity.groups)
                };
                assert!(choices.iter().any(agrees), "{file}: {arn} is {identity:?}");
            }
        }
    }

    #[test]
    fn an_account_admits_its_principals_under_their_own_arns() {
        let mappings = Mappings::parse(&[("mapAccounts".into(), "- 012345678901\n".into())].into());
        let role = "arn:aws:iam::012345678901:role/Reader";
        assert_eq!(mappings.identity_of(role), Some(Identity::new(role, &[])));
        assert_eq!(mappings.identity_of("arn:aws:iam::111122223333:role/Reader"), None);
    }
}
