//! The text of a block list: where its items lie, and how a new one is written.

use std::fmt::Write;

use serde_json::Value;

use super::yaml;
use crate::json_in_yaml::is_long_key;

/// Where the items of a block list lie in its text.
#[derive(Default)]
pub struct Layout {
    pub indent: String,
    /// For each item, the comments above it and its own lines.
    pub blocks: Vec<(String, String)>,
    pub trailer: String,
}

impl Layout {
    pub fn of(text: &str, items: usize) -> Option<Self> {
        let mut layout = Self::default();
        for line in text.lines() {
            let content = line.trim_start_matches(' ');
            let indent = &line[..line.len() - content.len()];
            let is_dash = content == "-" || content.starts_with("- ");
            if content.is_empty() || content.starts_with('#') || line == "---" {
                _ = writeln!(layout.trailer, "{line}");
            } else if is_dash && (layout.blocks.is_empty() || indent == layout.indent) {
                layout.indent = indent.into();
                layout.blocks.push((std::mem::take(&mut layout.trailer), format!("{line}\n")));
            } else if content != "[]" || items > 0 {
                let (_, lines) = layout.blocks.last_mut()?;
                _ = writeln!(lines, "{}{line}", std::mem::take(&mut layout.trailer));
            }
        }
        (layout.blocks.len() == items).then_some(layout)
    }
}

/// An item of a block list, laid out as people write them.
pub fn block(value: &Value, indent: &str) -> String {
    let key = |name: &str| yaml::inline(&name.into());
    let fields = value.as_object().filter(|fields| !fields.is_empty());
    let Some(fields) = fields.filter(|fields| !fields.keys().any(|name| is_long_key(&key(name)))) else {
        return format!("{indent}- {}\n", yaml::inline(value));
    };
    let mut fields: Vec<_> = fields.iter().collect();
    fields.sort_by_key(|(name, _)| (!name.ends_with("arn"), *name != "username"));
    let mut text = String::new();
    for (index, (name, value)) in fields.into_iter().enumerate() {
        let dash = if index == 0 { '-' } else { ' ' };
        _ = write!(text, "{indent}{dash} {}:", key(name));
        match value.as_array().filter(|items| !items.is_empty()) {
            Some(items) => items.iter().for_each(|item| _ = write!(text, "\n{indent}    - {}", yaml::inline(item))),
            None => _ = write!(text, " {}", yaml::inline(value)),
        }
        text.push('\n');
    }
    text
}
