//! IAM's policy language, as far as Drover writes it, and its limits of size.

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::{Value, json};

/// In characters, without white space: all the inline policies of one role together.
pub const MAX_INLINE: usize = 10_240;
/// The same for one managed policy.
pub const MAX_MANAGED: usize = 6144;

/// A struct, to keep the order: IAM's "legacy parsing" refuses some policies whose version does not come first.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Policy {
    version: &'static str,
    pub statement: Vec<Statement>,
}

#[derive(Clone)]
pub struct Statement {
    sid: String,
    pub actions: Vec<&'static str>,
    pub resources: Vec<String>,
    pub conditions: Vec<Condition>,
}

/// It holds if the key has any one of the values.
#[derive(Clone)]
pub struct Condition {
    pub operator: &'static str,
    pub key: String,
    pub values: Vec<String>,
}

impl Policy {
    /// A statement with an empty list allows nothing, and IAM would refuse it, so it is left out.
    pub fn new(mut statements: Vec<Statement>) -> Self {
        statements.retain_mut(|statement| statement.lists().all(|list| !list.is_empty()));
        Self { version: "2012-10-17", statement: statements }
    }

    /// As IAM counts it.
    pub fn size(&self) -> usize {
        json!(self).to_string().len()
    }

    /// Managed policies that together allow the same.
    pub fn into_parts(self) -> Vec<Self> {
        let mut parts: Vec<Self> = Vec::new();
        for statement in self.statement.into_iter().flat_map(Statement::into_fitting) {
            let cost = json!(statement).to_string().len() + ",".len();
            match parts.iter_mut().find(|part| part.size() + cost <= MAX_MANAGED) {
                Some(part) => part.statement.push(statement),
                None => parts.push(Self::new(vec![statement])),
            }
        }
        parts
    }
}

pub fn allow(sid: &str, actions: &[&'static str], resources: impl IntoIterator<Item: ToString>) -> Statement {
    Statement { sid: sid.into(), actions: actions.into(), resources: strings(resources), conditions: Vec::new() }
}

impl Statement {
    pub fn when(mut self, operator: &'static str, key: &str, values: impl IntoIterator<Item: ToString>) -> Self {
        self.conditions.push(Condition { operator, key: key.into(), values: strings(values) });
        self
    }

    pub fn if_tagged(self, key: &str, patterns: impl IntoIterator<Item: ToString>) -> Self {
        self.when("StringLike", &format!("aws:ResourceTag/{key}"), patterns)
    }

    /// Only as CloudFormation works on a stack. It changes or deletes only what a stack holds, so this confines an action
    /// to the contents of the stacks that Drover may drive, tagged or not. A service role is used for nothing else, and
    /// its calls are documented not to have this key.
    pub fn inside_stacks(self, is_service_role: bool) -> Self {
        if is_service_role { self } else { self.when("Bool", "aws:ViaAWSService", ["true"]) }
    }

    fn lists(&mut self) -> impl Iterator<Item = &mut Vec<String>> {
        self.conditions.iter_mut().map(|condition| &mut condition.values).chain([&mut self.resources])
    }

    fn longest_list(&mut self) -> &mut Vec<String> {
        self.lists().max_by_key(|list| list.len()).expect("there is a list of resources")
    }

    /// Halves the longest list until each statement fits a managed policy. Every list is one of alternatives.
    fn into_fitting(mut self) -> Vec<Self> {
        let half = self.longest_list().len() / 2;
        if half == 0 || Policy::new(vec![self.clone()]).size() <= MAX_MANAGED {
            return vec![self];
        }
        let mut other = Self { sid: format!("{}B", self.sid), ..self.clone() };
        self.sid.push('A');
        *other.longest_list() = self.longest_list().split_off(half);
        [self, other].into_iter().flat_map(Self::into_fitting).collect()
    }
}

impl Serialize for Statement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("Sid", &self.sid)?;
        map.serialize_entry("Effect", "Allow")?;
        map.serialize_entry("Action", &self.actions)?;
        map.serialize_entry("Resource", &self.resources)?;
        let mut conditions = Value::Null;
        for Condition { operator, key, values } in &self.conditions {
            conditions[operator][key] = if let [one] = &values[..] { json!(one) } else { json!(values) };
        }
        if !conditions.is_null() {
            map.serialize_entry("Condition", &conditions)?;
        }
        map.end()
    }
}

fn strings(items: impl IntoIterator<Item: ToString>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}
