//! Giving a file's values the types of a CRD's schema. What fits no type is kept, for validation to name.

use std::collections::BTreeMap;

use drover_crds::validation::{Path, Schema, Type};
use serde_json::{Map, Value};

use super::field::Field;
use super::log::Log;
use crate::document::{Content, Scalar, placeholder};

/// Where `${x}` and `{{x}}` are meant for the node.
const SCRIPTS: [&str; 2] = ["preBootstrapCommands", "overrideBootstrapCommand"];

pub struct Coercion<'a, 'b, 'c> {
    pub log: &'b mut Log<'c>,
    /// Where each path of the resource was written in the file.
    pub origins: &'b mut BTreeMap<Path, Field<'a>>,
}

impl<'a> Coercion<'a, '_, '_> {
    /// Null if the field sets nothing.
    pub fn value(&mut self, field: &Field<'a>, schema: Schema, path: &Path) -> Value {
        self.origins.insert(path.clone(), field.clone());
        match (&field.node.content, schema.type_()) {
            (Content::Scalar(_), Type::List) if schema.items().type_() == Type::Text => {
                vec![self.value(field, schema.items(), &path.index(0))].into()
            }
            (Content::Scalar(scalar), _) => self.scalar(field, scalar, schema, path),
            (Content::List(_), Type::List) => {
                let items = field.items(self.log).into_iter().enumerate();
                items.map(|(index, item)| self.value(&item, schema.items(), &path.index(index))).collect()
            }
            (Content::Map(_), Type::Map) => match schema.values() {
                None => self.fields(field, schema, path),
                Some(values) if values.type_() == Type::Any => field.node.to_json(),
                Some(values) => self.entries(field, values, path),
            },
            _ => field.node.to_json(),
        }
    }

    fn fields(&mut self, field: &Field<'a>, schema: Schema, path: &Path) -> Value {
        let section = field.section(schema.fields().map(|(name, _)| name), self.log);
        section.lose_unknown(self.log);
        let fields = schema.fields().filter_map(|(name, schema)| {
            let value = self.value(section.get(name)?, schema, &path.key(name));
            (!value.is_null()).then(|| (name.to_owned(), value))
        });
        Some(fields.collect::<Map<_, _>>()).filter(|fields| !fields.is_empty()).into()
    }

    fn entries(&mut self, field: &Field<'a>, values: Schema, path: &Path) -> Value {
        let entries = field.entries(self.log).into_iter().map(|(key, entry)| {
            if let Some(message) = placeholder(key) {
                self.log.fail(&entry, message);
            }
            (key, self.value(&entry, values, &path.key(key)))
        });
        entries.collect()
    }

    fn scalar(&mut self, field: &Field, scalar: &Scalar, schema: Schema, path: &Path) -> Value {
        let text = if scalar.is_null() { "" } else { scalar.text.as_str() };
        if let Some(message) = placeholder(text).filter(|_| !SCRIPTS.iter().any(|it| path.passes(it))) {
            self.log.fail(field, message);
        }
        if schema.type_() == Type::Text {
            return schema.choices().find(|choice| choice.eq_ignore_ascii_case(text)).unwrap_or(text).into();
        }
        let unquoted = if schema.type_() == Type::IntegerOrText { scalar.clone() } else { Scalar::plain(text) };
        if let Some(decimal) = unquoted.misleading_octal() {
            let octal = unquoted.to_json();
            self.log.fail(field, format!("YAML reads {text} as octal, {octal}; write either {octal} or {decimal}"));
        }
        unquoted.typed().filter(|value| schema.type_().allows(value)).unwrap_or_else(|| text.into())
    }
}
