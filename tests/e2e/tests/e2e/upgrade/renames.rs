//! Each sandbox makes up ids of its own, so a recording is translated as it is replayed.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Today's ids, by the recorded ones.
#[derive(Default)]
pub struct Renames(BTreeMap<String, String>);

impl Renames {
    pub fn add(&mut self, recorded: &str, now: &str) {
        assert!(!recorded.is_empty());
        let earlier = self.0.insert(recorded.into(), now.into());
        assert!(earlier.is_none_or(|earlier| earlier == now), "{recorded} stands for two things");
    }

    /// Renames in every key and string, and inside user data.
    pub fn apply<T: Serialize + DeserializeOwned>(&self, recorded: &T) -> T {
        serde_json::from_value(self.in_value(serde_json::to_value(recorded).unwrap())).unwrap()
    }

    /// In one pass, since today's name of one node may be the recorded name of another.
    fn in_text(&self, mut text: &str) -> String {
        let mut renamed = String::new();
        while let Some(next) = text.chars().next() {
            let matches = self.0.iter().filter(|(recorded, _)| text.starts_with(*recorded));
            if let Some((recorded, now)) = matches.max_by_key(|(recorded, _)| recorded.len()) {
                renamed.push_str(now);
                text = &text[recorded.len()..];
            } else {
                renamed.push(next);
                text = &text[next.len_utf8()..];
            }
        }
        renamed
    }

    fn in_value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.in_text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.in_value(item)).collect(),
            Value::Object(fields) => fields.into_iter().map(|(key, value)| self.in_field(&key, value)).collect(),
            other => other,
        }
    }

    fn in_field(&self, key: &str, value: Value) -> (String, Value) {
        let value = match (key, value) {
            ("UserData", Value::String(encoded)) => {
                let plain = String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
                BASE64_STANDARD.encode(self.in_text(&plain)).into()
            }
            (_, value) => self.in_value(value),
        };
        (self.in_text(key), value)
    }
}
