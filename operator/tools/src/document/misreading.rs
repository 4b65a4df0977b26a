//! What kubectl and the API server take without complaint, though not as it was meant.

use drover_crds::validation::{Path, Schema, Type};
use serde_json::Value;

use super::{Content, Diagnostic, Entry, Node, Source, Span};

/// For one resource.
const MAX_REPORTED: usize = 100;

pub fn find(source: &Source, resource: &Node, schema: Schema) -> Vec<Diagnostic> {
    let mut finder = Finder { source, found: Vec::new() };
    finder.node(resource, schema, &Path::default());
    finder.found
}

/// What an unquoted scalar became.
pub fn meaning(value: &Value) -> String {
    if value.is_number() { format!("the number {value}") } else { value.to_string() }
}

struct Finder<'a> {
    source: &'a Source,
    found: Vec<Diagnostic>,
}

impl Finder<'_> {
    fn report(&mut self, span: Span, path: &Path, message: &str) {
        if self.found.len() < MAX_REPORTED {
            self.found.push(self.source.error(span, message).about(path));
        }
    }

    fn node(&mut self, node: &Node, schema: Schema, path: &Path) {
        match &node.content {
            Content::Scalar(scalar) => {
                if let Some(decimal) = scalar.misleading_octal().filter(|_| schema.type_() != Type::Text) {
                    let message = format!("YAML reads {} as octal, {}; write {decimal}", scalar.text, scalar.to_json());
                    self.report(node.span, path, &message);
                }
            }
            Content::List(items) => {
                items.iter().enumerate().for_each(|(index, item)| self.node(item, schema.items(), &path.index(index)));
            }
            Content::Map(entries) => entries.iter().for_each(|entry| self.entry(entry, schema, path)),
        }
    }

    fn entry(&mut self, Entry { key, key_span, value, is_contested }: &Entry, parent: Schema, path: &Path) {
        let Some(schema) = parent.child(&key.text) else { return };
        let path = path.key(&key.text);
        if let Some(typed) = key.typed().filter(|typed| typed.is_null() || *typed.to_string() != key.text) {
            let message = format!("YAML reads this key as {}; write \"{}\"", meaning(&typed), key.text);
            self.report(*key_span, &path, &message);
        }
        if *is_contested {
            self.report(*key_span, &path, "kubectl takes this from the << further down; move << to the top of the map");
        }
        if value.is_null() && parent.field(&key.text).is_none() && schema.type_() == Type::Text {
            self.report(*key_span, &path, "has no value, so it would be dropped; write \"\" for an empty one");
        }
        self.node(value, schema, &path);
    }
}
