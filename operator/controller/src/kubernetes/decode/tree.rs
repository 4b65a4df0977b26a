//! JSON that stays text until something inside it is asked for, so that it can be trimmed before it is decoded.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;

/// Paths are keys joined by dots.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Tree<'a> {
    Text(&'a RawValue),
    Map(BTreeMap<String, Tree<'a>>),
    List(Vec<Tree<'a>>),
}

impl<'a> Tree<'a> {
    pub fn parse(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(json).map(Self::Text)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("its keys are strings and its leaves JSON")
    }

    /// `None` unless it is a map.
    pub fn fields(&mut self) -> Option<&mut BTreeMap<String, Self>> {
        self.open();
        if let Self::Map(fields) = self { Some(fields) } else { None }
    }

    pub fn get(&mut self, path: &str) -> Option<&mut Self> {
        path.split('.').try_fold(self, |tree, key| tree.fields()?.get_mut(key))
    }

    /// Makes the maps on the way that are missing.
    pub fn insert(&mut self, keys: &[&str], value: Self) {
        let Some((key, rest)) = keys.split_first() else { return *self = value };
        if self.fields().is_none() {
            *self = Self::Map(BTreeMap::new());
        }
        if let Some(fields) = self.fields() {
            fields.entry((*key).into()).or_insert(Self::Map(BTreeMap::new())).insert(rest, value);
        }
    }

    /// A path that meets a list goes on in each of its items.
    pub fn remove(&mut self, path: &str) {
        self.open();
        match (self, path.split_once('.')) {
            (Self::List(items), _) => items.iter_mut().for_each(|item| item.remove(path)),
            (Self::Map(fields), Some((key, rest))) => fields.get_mut(key).into_iter().for_each(|it| it.remove(rest)),
            (Self::Map(fields), None) => _ = fields.remove(path),
            (Self::Text(_), _) => {}
        }
    }

    /// Splits the outermost level, which serde does without recursion however deep the rest is.
    fn open(&mut self) {
        let Self::Text(text) = *self else { return };
        if let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text.get()) {
            *self = Self::Map(fields.into_iter().map(|(key, value)| (key, Self::Text(value))).collect());
        } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text.get()) {
            *self = Self::List(items.into_iter().map(Self::Text).collect());
        }
    }
}
