//! The API server's rules, applied offline. They are read from the CRDs, so they follow the API as it grows.

mod metadata;
mod path;
mod schema;
mod spelling;
mod structure;

use std::fmt::{self, Display, Formatter};
use std::sync::{LazyLock, OnceLock};

use kube::core::cel::{self, CompiledSchema};
use serde_json::{Value, json};

pub use self::metadata::{is_name, is_namespace};
pub use self::path::{Path, Step};
pub use self::schema::{Schema, Type};
pub use self::spelling::closest;
use crate::limits::{self, Extent, Limit};
use crate::manifest;

pub const API_VERSION: &str = "eks.drover.dev/v1alpha1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    WorkloadCluster,
    NodeGroup,
    IdentityMapping,
}

/// Why the API server would refuse a resource.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub path: Path,
    pub cause: Cause,
    /// It goes on from the field's name: "must be a list".
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    UnknownField,
    MissingField,
    Expected(Type),
    Invalid,
}

static SCHEMAS: LazyLock<[Value; 3]> = LazyLock::new(|| {
    manifest::definitions().map(|definition| {
        let text = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"].to_string();
        // The CEL library has no `type`. Of an integer or a string, this says the same.
        let text = text.replace("type(self) == int", "self != string(self)");
        let mut schema: Value = serde_json::from_str(&text).expect("it was JSON before");
        // The API server knows these without being told.
        for field in ["apiVersion", "kind"] {
            schema["properties"][field] = json!({"type": "string"});
        }
        schema["properties"]["metadata"] = metadata::schema();
        schema["required"] = json!(["metadata", "spec"]);
        schema["properties"].as_object_mut().and_then(|properties| properties.remove("status"));
        schema
    })
});

impl Kind {
    pub const ALL: [Self; 3] = [Self::WorkloadCluster, Self::NodeGroup, Self::IdentityMapping];

    pub fn name(self) -> &'static str {
        match self {
            Self::WorkloadCluster => "WorkloadCluster",
            Self::NodeGroup => "NodeGroup",
            Self::IdentityMapping => "IdentityMapping",
        }
    }

    pub fn is_namespaced(self) -> bool {
        self != Self::WorkloadCluster
    }

    /// What the operator refuses by size, where the API server cannot.
    pub fn limits(self) -> &'static [Limit] {
        if self == Self::NodeGroup { limits::NODE_GROUP } else { limits::RESOURCE }
    }

    /// Of the whole resource, but for its status.
    pub fn schema(self) -> Schema {
        Schema(&SCHEMAS[self as usize])
    }

    /// What the API server would store on creating the resource, without a status or nulls; or why it would refuse.
    pub fn admit(self, resource: Value) -> Result<Value, Vec<Violation>> {
        self.judge(resource, None)
    }

    /// The same for an edit, to which the rules of immutable fields apply too.
    pub fn admit_update(self, resource: Value, old: &Value) -> Result<Value, Vec<Violation>> {
        self.judge(resource, Some(old))
    }

    fn judge(self, mut resource: Value, old: Option<&Value>) -> Result<Value, Vec<Violation>> {
        resource.as_object_mut().and_then(|fields| fields.remove("status"));
        let mut violations = structure::check(self.schema(), &mut resource);
        // The rules take the structure for granted. Unknown fields are gone by now.
        let is_sound = violations.len() < structure::MAX_VIOLATIONS
            && violations.iter().all(|violation| violation.cause == Cause::UnknownField);
        violations.extend(metadata::check(self, &resource["metadata"]));
        violations.extend(self.limits().iter().find_map(|limit| exceeded(limit, &resource)));
        if is_sound {
            violations.extend(self.broken_rules(&resource, old));
        }
        if violations.is_empty() { Ok(resource) } else { Err(violations) }
    }

    fn broken_rules(self, resource: &Value, old: Option<&Value>) -> Vec<Violation> {
        static RULES: [OnceLock<CompiledSchema>; 3] = [const { OnceLock::new() }; 3];
        let rules = RULES[self as usize].get_or_init(|| cel::compile_schema(self.schema().0));
        let errors = cel::validate_compiled(rules, resource, old).err().into_iter().flatten();
        errors.map(|error| Violation::invalid(Path::within(resource, &error.field_path), error.message)).collect()
    }
}

fn exceeded(limit: &Limit, resource: &Value) -> Option<Violation> {
    let keys: Vec<_> = limit.field.split('.').collect();
    let value = keys.iter().try_fold(resource, |value, key| value.get(key))?;
    let excess = Extent::of(&value.to_string()).excess(limit.most)?;
    Some(Violation::invalid(Path::of(&keys), format!("{excess}; make it smaller")))
}

impl Display for Kind {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl Violation {
    fn invalid(path: Path, message: impl Into<String>) -> Self {
        Self { path, cause: Cause::Invalid, message: message.into() }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Each schema in the tree.
    fn schemas(schema: &Value) -> Vec<&Value> {
        let properties = schema["properties"].as_object().into_iter().flat_map(|properties| properties.values());
        let children = properties.chain([&schema["items"], &schema["additionalProperties"]]);
        children.filter(|child| child.is_object()).flat_map(schemas).chain([schema]).collect()
    }

    #[test]
    fn each_kind_has_its_own_definition() {
        for (kind, definition) in Kind::ALL.into_iter().zip(manifest::definitions()) {
            assert_eq!(definition["spec"]["names"]["kind"], kind.name());
            assert_eq!(definition["spec"]["scope"] == "Namespaced", kind.is_namespaced());
        }
    }

    #[test]
    fn the_crds_ask_for_nothing_that_goes_unchecked() {
        let checked = "additionalProperties default description enum format items maxItems maxLength maxProperties \
                       maximum minItems minLength minProperties minimum nullable pattern properties required title \
                       type x-kubernetes-int-or-string x-kubernetes-list-map-keys x-kubernetes-list-type \
                       x-kubernetes-preserve-unknown-fields x-kubernetes-validations";
        for schema in SCHEMAS.iter().flat_map(schemas) {
            for keyword in schema.as_object().unwrap().keys() {
                assert!(checked.split(' ').any(|known| known == keyword), "{keyword} in {schema}");
            }
            assert!(matches!(schema["format"].as_str(), None | Some("int32" | "int64" | "double")), "{schema}");
            assert!(schema["pattern"].as_str().is_none_or(|it| regex_lite::Regex::new(it).is_ok()), "{schema}");
        }
    }

    #[test]
    fn every_number_is_bounded_and_every_free_form_field_has_a_limit() {
        for (kind, definition) in Kind::ALL.into_iter().zip(manifest::definitions()) {
            let all = schemas(&definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
            for schema in &all {
                let rules = schema["x-kubernetes-validations"].to_string();
                let is_bounded = schema["minimum"].is_number() && schema["maximum"].is_number();
                assert!(schema["format"] != "int32" || is_bounded, "{schema}");
                assert!(schema["x-kubernetes-int-or-string"] != true || rules.contains("self <= "), "{schema}");
            }
            let free_form = all.iter().filter(|schema| schema["x-kubernetes-preserve-unknown-fields"] == true);
            assert_eq!(free_form.count(), kind.limits().iter().filter(|limit| limit.field.contains('.')).count());
        }
    }

    #[test]
    fn what_the_operator_could_not_read_is_refused() {
        let nested = |depth| (1..depth).fold(json!({}), |inner, _| json!({"a": inner}));
        for (field, value, refusal) in [
            ("kubeletExtraConfig", nested(20), None),
            ("kubeletExtraConfig", nested(21), Some("is nested 21 deep, and the limit is 20")),
            ("kubeletExtraConfig", json!({"a": "b".repeat(40_000)}), Some("takes 40 KiB, and the limit is 32 KiB")),
            ("iam", json!({"attachPolicy": {"Statement": vec![1; 2000]}}), Some("holds 2002 values")),
            ("kubeletExtraConfig", json!({"a": vec![json!({}); 256]}), Some("holds 257 maps")),
            ("instanceSelector", json!({"memory": 16}), None),
            ("instanceSelector", json!({"memory": 8_589_934_592_i64}), Some("a bare number is GiB")),
            ("preBootstrapCommands", json!([]), None),
            ("preBootstrapCommands", json!(vec!["a".repeat(16_000); 9]), Some("131072 characters")),
        ] {
            let spec = json!({"cluster": "dev", "type": "SelfManaged", field: value});
            let violations = Kind::NodeGroup.admit(json!({"metadata": {"name": "a"}, "spec": spec})).err();
            match (violations.as_deref(), refusal) {
                (None, None) => {}
                (Some([only]), Some(refusal)) if only.message.contains(refusal) && only.path.passes(field) => {}
                _ => panic!("{field}, expecting {refusal:?}: {violations:?}"),
            }
        }
    }

    #[test]
    fn the_rules_call_only_functions_that_exist_offline() {
        let compile = |rules: &Value| cel::compile_schema(&json!({"x-kubernetes-validations": rules}));
        let mut functions = BTreeSet::new();
        for schema in SCHEMAS.iter().flat_map(schemas) {
            for rule in compile(&schema["x-kubernetes-validations"]).validations {
                functions.extend(rule.unwrap().program.references().functions().into_iter().map(String::from));
            }
        }
        let exists = |name: &str| {
            let errors =
                cel::validate_compiled(&compile(&json!([{"rule": format!("{name}(self)")}])), &json!(""), None);
            errors.err().into_iter().flatten().all(|error| error.kind != cel::ErrorKind::UnsupportedReference)
        };
        assert!(functions.contains("matches") && !exists("type"));
        for name in functions.iter().filter(|name| name.starts_with(char::is_alphabetic)) {
            assert!(exists(name), "{name}");
        }
    }
}
