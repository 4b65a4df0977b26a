//! Templates in JSON: checking them, ordering their resources, and evaluating their functions.

use std::cell::RefCell;
use std::collections::BTreeSet;

use base64::prelude::*;
use serde_json::Value;

use super::resources::{self, ResourceType};
use crate::aws::error::require;
use crate::aws::{AwsError, Fields, Result};
use crate::kubernetes::text;

const PSEUDO_PARAMETERS: [&str; 7] = [
    "AWS::AccountId",
    "AWS::NoValue",
    "AWS::Partition",
    "AWS::Region",
    "AWS::StackId",
    "AWS::StackName",
    "AWS::URLSuffix",
];

/// What a [`Lookup`] is asked for to get the template's mappings.
pub const MAPPINGS: &str = "Fn::FindInMap";
/// What it is asked for, with an export's name as the attribute, to get the export.
pub const IMPORT: &str = "Fn::ImportValue";

/// Gives the value of a resource or pseudo parameter, or of one attribute of a resource.
pub type Lookup<'a> = &'a dyn Fn(&str, Option<&str>) -> Result<Value>;

#[derive(Clone)]
pub struct Template {
    pub body: String,
    pub json: Value,
    /// The names of the exports that it uses.
    pub(super) imports: BTreeSet<String>,
    /// Each resource comes after those that it depends on.
    pub(super) order: Vec<(String, &'static dyn ResourceType)>,
}

impl Template {
    pub fn parse(body: &str) -> Result<Self> {
        require!(body.len() <= 51_200, "templateBody must have length less than or equal to 51200");
        let parse = || {
            let json: Value = serde_json::from_str(body)
                .map_err(|error| AwsError::invalid(format!("JSON not well-formed. {error}")))?;
            let sections = Fields::new(&json).only(&[
                "AWSTemplateFormatVersion",
                "Description",
                "Mappings",
                "Metadata",
                "Outputs",
                "Resources",
            ])?;
            sections.choice("AWSTemplateFormatVersion", &["2010-09-09"])?;
            require!(
                sections.text("Description")?.unwrap_or_default().len() <= 1024,
                "Description is over 1024 bytes."
            );
            for (name, output) in json["Outputs"].as_object().into_iter().flatten() {
                let output = Fields::new(output).only(&["Description", "Export", "Value"])?;
                require!(
                    is_logical_id(name) && output.has("Value"),
                    "Output {name} needs an alphanumeric name and a Value."
                );
                references(output.raw("Value"), &json)?;
                references(output.object("Export", &["Name"])?.raw("Name"), &json)?;
            }
            Ok(Self { body: body.into(), imports: imports(&json), order: order(&json)?, json })
        };
        parse().map_err(|error: AwsError| AwsError::invalid(format!("Template format error: {}", error.message)))
    }

    pub(super) fn resource(&self, logical_id: &str) -> &Value {
        &self.json["Resources"][logical_id]
    }

    /// The capabilities, any one of which allows this template. It needs none if there are none.
    pub(super) fn capabilities(&self) -> &'static [&'static str] {
        let iam = self.order.iter().filter(|(_, kind)| kind.name().starts_with("AWS::IAM::"));
        let properties: Vec<_> = iam.map(|(id, _)| Fields::new(&self.resource(id)["Properties"])).collect();
        if properties.iter().any(|it| it.has("RoleName") || it.has("InstanceProfileName")) {
            &["CAPABILITY_NAMED_IAM"]
        } else if properties.is_empty() {
            &[]
        } else {
            &["CAPABILITY_IAM", "CAPABILITY_NAMED_IAM"]
        }
    }
}

fn imports(value: &Value) -> BTreeSet<String> {
    match value {
        Value::Object(fields) => {
            fields.values().flat_map(imports).chain(value[IMPORT].as_str().map(String::from)).collect()
        }
        Value::Array(elements) => elements.iter().flat_map(imports).collect(),
        _ => BTreeSet::new(),
    }
}

fn is_logical_id(name: &str) -> bool {
    (1..=255).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric())
}

fn order(template: &Value) -> Result<Vec<(String, &'static dyn ResourceType)>> {
    let mut pending = Vec::new();
    for (id, resource) in template["Resources"].as_object().into_iter().flatten() {
        require!(is_logical_id(id), "Resource name {id} is non alphanumeric.");
        let fields = Fields::new(resource).only(&[
            "Type",
            "Properties",
            "DependsOn",
            "Metadata",
            "DeletionPolicy",
            "UpdatePolicy",
        ])?;
        fields.choice("DeletionPolicy", &["Delete", "Retain"])?;
        fields.object("UpdatePolicy", &["AutoScalingRollingUpdate"])?;
        let mut needs = references(fields.raw("Properties"), template)?;
        needs.extend(fields.texts("DependsOn").or_else(|_| fields.required("DependsOn").map(|only| vec![only]))?);
        pending.push((id.clone(), resources::named(&fields.required("Type")?)?, needs));
    }
    require!(!pending.is_empty(), "At least one Resources member must be defined.");
    let mut order: Vec<(String, _)> = Vec::new();
    while let Some(next) =
        pending.iter().position(|(.., needs)| needs.iter().all(|need| order.iter().any(|(id, _)| id == need)))
    {
        let (id, kind, _) = pending.remove(next);
        order.push((id, kind));
    }
    let stuck: Vec<_> = pending.iter().map(|(id, ..)| id).collect();
    require!(stuck.is_empty(), "Circular or unresolved dependencies in resources: {stuck:?}");
    Ok(order)
}

/// The resources that a value refers to, found by evaluating it with blanks.
fn references(value: &Value, template: &Value) -> Result<BTreeSet<String>> {
    let found = RefCell::new(BTreeSet::new());
    evaluate(value, &|name, attribute| {
        if name == MAPPINGS {
            return Ok(template["Mappings"].clone());
        }
        if name != IMPORT && (attribute.is_some() || !PSEUDO_PARAMETERS.contains(&name)) {
            let resource = &template["Resources"][name];
            require!(resource.is_object(), "Unresolved resource dependencies [{name}] in the template");
            let attributes = resources::named(text(&resource["Type"]))?.attributes();
            require!(
                attribute.is_none_or(|it| attributes.contains(&it)),
                "{name} has only the attributes {attributes:?}"
            );
            found.borrow_mut().insert(name.to_owned());
        }
        Ok("".into())
    })?;
    Ok(found.into_inner())
}

/// Evaluates the functions in a value. What comes to `AWS::NoValue` is left out.
pub fn evaluate(value: &Value, lookup: Lookup) -> Result<Value> {
    let evaluated = match value {
        Value::Array(elements) => {
            let elements = elements.iter().map(|element| evaluate(element, lookup));
            elements.filter(|element| !matches!(element, Ok(Value::Null))).collect::<Result<_>>()?
        }
        Value::Object(fields) => {
            if let Some((function, argument)) = fields.iter().find(|(key, _)| *key == "Ref" || key.starts_with("Fn::"))
            {
                require!(fields.len() == 1, "{function} must be the only key of its object");
                call(function, argument, lookup)?
            } else {
                let fields = fields.iter().map(|(key, value)| Ok((key.clone(), evaluate(value, lookup)?)));
                fields.filter(|field| !matches!(field, Ok((_, Value::Null)))).collect::<Result<_>>()?
            }
        }
        scalar => scalar.clone(),
    };
    require!(!text(&evaluated).contains("{{resolve:"), "dynamic references are not simulated: {evaluated}");
    Ok(evaluated)
}

fn call(function: &str, argument: &Value, lookup: Lookup) -> Result<Value> {
    let string = |value: &Value| match evaluate(value, lookup)? {
        Value::String(text) => Ok(text),
        other => Err(AwsError::invalid(format!("{function} needs a string, not {other}"))),
    };
    match (function, argument, crate::kubernetes::items(argument)) {
        ("Ref", Value::String(name), _) => lookup(name, None),
        ("Fn::GetAtt", Value::String(path), _) if path.contains('.') => lookup_path(path, lookup),
        ("Fn::GetAtt", _, [Value::String(name), Value::String(attribute)]) => lookup(name, Some(attribute)),
        (IMPORT, Value::String(export), _) => lookup(IMPORT, Some(export)),
        (MAPPINGS, _, [map, first, second]) => {
            let keys = [string(map)?, string(first)?, string(second)?];
            let found = lookup(MAPPINGS, None)?[&keys[0]][&keys[1]][&keys[2]].clone();
            // A blank key stands for one that is not known yet.
            require!(
                !found.is_null() || keys.contains(&String::new()),
                "Unable to get mapping for {}",
                keys.join("::")
            );
            Ok(if found.is_null() { "".into() } else { found })
        }
        ("Fn::Split", _, [Value::String(delimiter), source]) => Ok(string(source)?.split(delimiter).collect()),
        ("Fn::Base64", ..) => Ok(BASE64_STANDARD.encode(string(argument)?).into()),
        ("Fn::Join", _, [Value::String(delimiter), Value::Array(parts)]) => {
            Ok(parts.iter().map(string).collect::<Result<Vec<_>>>()?.join(delimiter).into())
        }
        ("Fn::Sub", Value::String(pattern), _) => substitute(pattern, &|name| lookup_path(name, lookup)),
        ("Fn::Sub", _, [Value::String(pattern), Value::Object(variables)]) => substitute(pattern, &|name| {
            variables.get(name).map_or_else(|| lookup_path(name, lookup), |value| string(value).map(Into::into))
        }),
        _ => Err(AwsError::invalid(format!("{function} of {argument} is malformed, or not simulated"))),
    }
}

fn lookup_path(path: &str, lookup: Lookup) -> Result<Value> {
    path.split_once('.').map_or_else(|| lookup(path, None), |(name, attribute)| lookup(name, Some(attribute)))
}

fn substitute(pattern: &str, variable: &dyn Fn(&str) -> Result<Value>) -> Result<Value> {
    let mut pieces = pattern.split("${");
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}').ok_or_else(|| AwsError::invalid("Fn::Sub has an unclosed ${"))?;
        match name.strip_prefix('!') {
            Some(literal) => result.extend(["${", literal, "}"]),
            None => result.push_str(text(&variable(name)?)),
        }
        result.push_str(rest);
    }
    Ok(result.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(resources: &Value) -> Result<Vec<String>> {
        let template = Template::parse(&json!({"Resources": resources}).to_string())?;
        Ok(template.order.into_iter().map(|(id, _)| id).collect())
    }

    fn role(path: &Value) -> Value {
        json!({"Type": "AWS::IAM::Role", "Properties": {"Path": path}})
    }

    #[test]
    fn resources_follow_what_they_refer_to() {
        let resources = json!({
            "A": role(&json!({"Fn::Sub": "${B.Arn}"})),
            "B": role(&json!({"Ref": "C"})),
            "C": role(&json!("/")),
        });
        assert_eq!(parse(&resources).unwrap(), ["C", "B", "A"]);
    }

    #[test]
    fn what_is_unknown_or_circular_is_refused() {
        for (path, complaint) in [
            (json!({"Ref": "A"}), "Circular"),
            (json!({"Fn::Sub": "${HOME}"}), "Unresolved resource dependencies [HOME]"),
            (json!({"Fn::GetAtt": ["A", "Colour"]}), "has only the attributes"),
            (json!({"Fn::If": []}), "not simulated"),
            (json!({"Fn::Join": ["", ["{{resolve", ":ssm:x}}"]]}), "dynamic references"),
        ] {
            let error = parse(&json!({"A": role(&path)})).unwrap_err();
            assert!(error.message.contains(complaint), "{path}: {error}");
        }
    }

    #[test]
    fn substitution_has_variables_and_an_escape() {
        let value = json!({"Fn::Sub": ["${A.Arn} ${x} ${!y}", {"x": {"Ref": "B"}}]});
        let evaluated = evaluate(&value, &|name, attribute| Ok(format!("{name}{}", attribute.unwrap_or("?")).into()));
        assert_eq!(evaluated.unwrap(), "AArn B? ${y}");
    }
}
