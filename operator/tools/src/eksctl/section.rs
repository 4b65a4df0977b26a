//! Walking a ClusterConfig, so that no key passes unnoticed.

use std::collections::BTreeMap;

use drover_crds::validation::closest;

use super::field::Field;
use super::log::Log;
use crate::document::{Content, placeholder};

/// A map whose keys were matched with the known ones.
pub struct Section<'a> {
    field: Field<'a>,
    names: Vec<&'static str>,
    known: BTreeMap<&'static str, Field<'a>>,
    unknown: Vec<(&'a str, Field<'a>)>,
}

impl<'a> Field<'a> {
    /// A scalar as it was spelled. A template's placeholder is an error.
    pub fn text(&self, log: &mut Log) -> Option<&'a str> {
        let text = self.node.text();
        match text.map(placeholder) {
            None => log.fail(self, "must be text"),
            Some(Some(message)) => log.fail(self, message),
            Some(None) => return text,
        }
        None
    }

    pub fn items(&self, log: &mut Log) -> Vec<Self> {
        if !matches!(self.node.content, Content::List(_)) {
            self.refuse("must be a list whose items each begin with `- `", log);
        }
        let items = self.node.items().iter().enumerate().filter(|(_, node)| !node.is_null());
        items.map(|(index, node)| Self { node, label: node.heading(), path: self.path.index(index) }).collect()
    }

    pub fn entries(&self, log: &mut Log) -> Vec<(&'a str, Self)> {
        if !self.is_map() {
            self.refuse("must be a map of keys to values", log);
        }
        let entries = self.node.entries().iter().map(|entry| {
            let key = entry.key.text.as_str();
            (key, Self { node: &entry.value, label: entry.key_span, path: self.path.key(key) })
        });
        entries.collect()
    }

    /// A key in the wrong case means the known one. Blank values are left out.
    pub fn section(&self, names: impl IntoIterator<Item = &'static str>, log: &mut Log) -> Section<'a> {
        let names: Vec<_> = names.into_iter().collect();
        let (mut known, mut unknown) = (BTreeMap::<_, Self>::new(), Vec::new());
        for (key, field) in self.entries(log) {
            let Some(name) = names.iter().find(|name| name.eq_ignore_ascii_case(key)) else {
                match placeholder(key) {
                    Some(message) => log.fail(&field, message),
                    None => unknown.push((key, field)),
                }
                continue;
            };
            if let Some(other) = known.get(name) {
                log.fail(
                    &field,
                    format!("{name} is also set on line {}, in another case; remove one", other.label.line),
                );
            } else if key != *name {
                log.warn(
                    &field,
                    format!("read as {name}; eksctl ignores this spelling, so it may not be in effect today"),
                );
            }
            known.insert(*name, field);
        }
        known.retain(|_, field| !field.is_blank());
        Section { field: self.clone(), names, known, unknown }
    }

    fn refuse(&self, message: &str, log: &mut Log) {
        if !self.is_blank() {
            log.fail(self, self.node.text().and_then(placeholder).as_deref().unwrap_or(message));
        }
    }
}

impl<'a> Section<'a> {
    pub fn field(&self) -> &Field<'a> {
        &self.field
    }

    pub fn get(&self, name: &str) -> Option<&Field<'a>> {
        self.known.get(name)
    }

    pub fn take(&mut self, name: &str) -> Option<Field<'a>> {
        self.known.remove(name)
    }

    pub fn text(&self, name: &str, log: &mut Log) -> Option<&'a str> {
        self.get(name)?.text(log)
    }

    pub fn required_text(&self, name: &str, log: &mut Log) -> Option<&'a str> {
        if self.get(name).is_none() {
            match self.unknown.iter().find(|(key, _)| closest(key, [name]).is_some()) {
                Some((_, field)) => log.fail(field, format!("is not a known field; did you mean {name}?")),
                None => log.fail(&self.field, format!("has no {name}; add one")),
            }
        }
        self.text(name, log)
    }

    /// Empty if the key is absent.
    pub fn items(&self, name: &str, log: &mut Log) -> Vec<Field<'a>> {
        self.get(name).map(|field| field.items(log)).unwrap_or_default()
    }

    pub fn known(&self) -> impl Iterator<Item = (&'static str, &Field<'a>)> {
        self.known.iter().map(|(name, field)| (*name, field))
    }

    /// Each unknown key, with the known one that it is close to.
    pub fn unknown(&self) -> impl Iterator<Item = (&'a str, &Field<'a>, Option<&'static str>)> {
        self.unknown.iter().map(|(key, field)| (*key, field, closest(key, self.names.iter().copied())))
    }

    /// For a section of a node group or a mapping.
    pub fn lose_unknown(&self, log: &mut Log) {
        for (_, field, meant) in self.unknown() {
            // A key without a value sets nothing, but it may be a line that lost its indentation.
            let say = if field.is_blank() { Log::warn } else { Log::lose };
            say(log, field, unknown_key(meant));
        }
    }
}

pub fn unknown_key(meant: Option<&str>) -> String {
    match meant {
        Some(name) => format!("not carried over, since Drover has no such field; did you mean {name}?"),
        None => "not carried over, since Drover has no such field".into(),
    }
}
