//! What OpenAPI says of a value: its type, fields and bounds.

use std::collections::HashSet;

use regex_lite::Regex;
use serde_json::{Map, Value};

use super::{Cause, Path, Schema, Type, Violation, closest};

/// For one resource. More would tell nobody more.
pub const MAX_VIOLATIONS: usize = 100;

/// Like the API server, it removes nulls and unknown fields, and fills in defaults.
pub fn check(schema: Schema, value: &mut Value) -> Vec<Violation> {
    let mut checker = Checker(Vec::new());
    checker.value(schema, value, &Path::default());
    checker.0
}

struct Checker(Vec<Violation>);

impl Checker {
    fn report(&mut self, path: &Path, cause: Cause, message: impl FnOnce() -> String) {
        if self.0.len() < MAX_VIOLATIONS {
            self.0.push(Violation { path: path.clone(), cause, message: message() });
        }
    }

    fn value(&mut self, schema: Schema, value: &mut Value, path: &Path) {
        match value {
            _ if schema.type_() == Type::Any => {}
            _ if !schema.type_().allows(value) => {
                self.report(path, Cause::Expected(schema.type_()), || schema.mismatch());
            }
            Value::Object(fields) => self.map(schema, fields, path),
            Value::Array(items) => self.list(schema, items, path),
            Value::String(text) => self.text(schema, text, path),
            Value::Number(number) => self.number(schema, number.as_f64().unwrap_or_default(), path),
            Value::Bool(_) | Value::Null => {}
        }
    }

    fn map(&mut self, schema: Schema, fields: &mut Map<String, Value>, path: &Path) {
        fields.retain(|key, value| match schema.child(key) {
            Some(child) if value.is_null() => child.type_() == Type::Any,
            Some(child) => {
                self.value(child, value, &path.key(key));
                true
            }
            None => {
                self.report(&path.key(key), Cause::UnknownField, || {
                    let hint = schema.hint(key).unwrap_or_else(|| "remove it, or see `kubectl explain`".into());
                    format!("is not a known field; {hint}")
                });
                false
            }
        });
        for (name, field) in schema.fields() {
            if let Some(default) = field.0.get("default") {
                fields.entry(name).or_insert_with(|| default.clone());
            }
        }
        for name in schema.texts("required").filter(|name| !fields.contains_key(*name)) {
            let choices: Vec<_> = schema.field(name).into_iter().flat_map(Schema::choices).collect();
            self.report(&path.key(name), Cause::MissingField, || match choices.as_slice() {
                [] => "is required; add it".into(),
                choices => format!("is required; set it to one of {}", choices.join(", ")),
            });
        }
        self.count(schema, fields.len(), ("Properties", "entries"), path);
    }

    fn list(&mut self, schema: Schema, items: &mut [Value], path: &Path) {
        self.count(schema, items.len(), ("Items", "items"), path);
        let mut seen = HashSet::new();
        for (index, item) in items.iter_mut().enumerate() {
            self.value(schema.items(), item, &path.index(index));
            let identity = match schema.0["x-kubernetes-list-type"].as_str() {
                Some("set") => item.to_string(),
                Some("map") => schema.texts("x-kubernetes-list-map-keys").map(|key| item[key].to_string()).collect(),
                _ => continue,
            };
            if let Some(identity) = seen.replace(identity) {
                self.report(&path.index(index), Cause::Invalid, || {
                    format!("repeats {identity}; remove one of the two")
                });
            }
        }
    }

    fn text(&mut self, schema: Schema, text: &str, path: &Path) {
        let choices: Vec<_> = schema.choices().collect();
        if !choices.is_empty() && !choices.contains(&text) {
            return self.report(path, Cause::Invalid, || {
                let hint = closest(text, schema.choices()).map(|it| format!("; did you mean {it}?"));
                format!("must be one of {}{}", choices.join(", "), hint.unwrap_or_default())
            });
        }
        self.count(schema, text.chars().count(), ("Length", "characters"), path);
        if let Some(pattern) = schema.0["pattern"].as_str()
            && !Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(text))
        {
            self.report(path, Cause::Invalid, || format!("must match {pattern}"));
        }
    }

    fn number(&mut self, schema: Schema, number: f64, path: &Path) {
        let is_int32 = schema.0["format"] == "int32";
        let least = schema.0["minimum"].as_f64().or(is_int32.then_some(i32::MIN.into()));
        let most = schema.0["maximum"].as_f64().or(is_int32.then_some(i32::MAX.into()));
        if let Some(least) = least.filter(|least| number < *least) {
            self.report(path, Cause::Invalid, || format!("must be at least {least}"));
        }
        if let Some(most) = most.filter(|most| number > *most) {
            self.report(path, Cause::Invalid, || format!("must be at most {most}"));
        }
    }

    fn count(&mut self, schema: Schema, count: usize, (keyword, unit): (&str, &str), path: &Path) {
        let bound = |side: &str| schema.0[format!("{side}{keyword}")].as_u64();
        if let Some(least) = bound("min").filter(|least| (count as u64) < *least) {
            self.report(path, Cause::Invalid, || format!("has {count} {unit}, and needs at least {least}"));
        }
        if let Some(most) = bound("max").filter(|most| count as u64 > *most) {
            self.report(path, Cause::Invalid, || format!("has {count} {unit}, and may have at most {most}"));
        }
    }
}
