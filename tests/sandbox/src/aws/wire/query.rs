//! The query protocols: flat form fields in, XML out.

use quick_xml::escape::escape;
use serde_json::{Value, json};

use crate::aws::error::require;
use crate::aws::{AwsError, Result};

/// No input has longer lists or deeper nesting.
const LONGEST_LIST: usize = 1000;
const DEEPEST: usize = 12;

/// Nests the form's fields. `Tags.member.1.Key` and, for EC2, `Filter.1.Name` become elements of lists.
pub fn decode(body: &[u8]) -> Result<Value> {
    let mut input = json!({});
    for (name, value) in url::form_urlencoded::parse(body) {
        let malformed = || AwsError::new(400, "MalformedQueryString", format!("the parameter {name} is malformed"));
        require!(name.split('.').count() <= DEEPEST, "the parameter {name} is nested too deeply");
        let mut segments = name.split('.').filter(|segment| *segment != "member");
        let slot = segments.try_fold(&mut input, child).filter(|slot| slot.is_null()).ok_or_else(malformed)?;
        *slot = value.as_ref().into();
    }
    Ok(input)
}

fn child<'a>(parent: &'a mut Value, segment: &str) -> Option<&'a mut Value> {
    let position = segment.parse::<usize>().ok();
    if parent.is_null() {
        *parent = if position.is_some() { json!([]) } else { json!({}) };
    }
    match (parent, position) {
        (Value::Array(elements), Some(position @ 1..=LONGEST_LIST)) => {
            elements.resize(elements.len().max(position), Value::Null);
            elements.get_mut(position - 1)
        }
        (Value::Object(fields), None) => Some(fields.entry(segment).or_insert(Value::Null)),
        _ => None,
    }
}

/// Writes fields as elements, each element of a list under the name `member`, and leaves out nulls.
pub fn document(root: &str, namespace: &str, content: &Value, member: &str) -> String {
    let attribute = if namespace.is_empty() { String::new() } else { format!(" xmlns=\"{namespace}\"") };
    format!("<{root}{attribute}>{}</{root}>", inner(content, member))
}

fn inner(value: &Value, member: &str) -> String {
    let element = |name: &str, value| format!("<{name}>{}</{name}>", inner(value, member));
    match value {
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().filter(|(_, value)| !value.is_null()).collect();
            // The SDK for Rust looks for the result in the first child alone.
            fields.sort_by_key(|(name, _)| *name == "ResponseMetadata");
            fields.into_iter().map(|(name, value)| element(name, value)).collect()
        }
        Value::Array(elements) => elements.iter().map(|value| element(member, value)).collect(),
        Value::String(text) => escape(text).into_owned(),
        scalar => scalar.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_of_both_dialects_are_nested() {
        let input = decode(b"Tags.member.2.Key=b&Tags.member.1.Key=a+%26&Filter.1.Value.1=x").unwrap();
        assert_eq!(input, json!({"Tags": [{"Key": "a &"}, {"Key": "b"}], "Filter": [{"Value": ["x"]}]}));
    }

    #[test]
    fn contradictory_or_huge_fields_are_refused() {
        for body in ["A=1&A=2", "A=1&A.B=2", "A.1=1&A.B=2", "A.0=1", "A.99999999999=1", "1=1"] {
            assert_eq!(decode(body.as_bytes()).unwrap_err().code, "MalformedQueryString", "{body}");
        }
    }
}
