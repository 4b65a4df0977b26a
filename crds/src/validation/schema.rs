//! Reading a CRD's schema.

use serde_json::Value;

use super::closest;

#[derive(Clone, Copy, Debug)]
pub struct Schema(pub(super) &'static Value);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Text,
    Integer,
    IntegerOrText,
    Number,
    Boolean,
    List,
    Map,
    Any,
}

impl Schema {
    /// Allows everything, as beneath a field whose content is the user's own.
    pub const ANY: Self = Self(&Value::Null);

    pub fn type_(self) -> Type {
        match self.0["type"].as_str() {
            _ if self.0["x-kubernetes-int-or-string"] == true => Type::IntegerOrText,
            Some("string") => Type::Text,
            Some("integer") => Type::Integer,
            Some("number") => Type::Number,
            Some("boolean") => Type::Boolean,
            Some("array") => Type::List,
            Some("object") => Type::Map,
            _ => Type::Any,
        }
    }

    pub fn fields(self) -> impl Iterator<Item = (&'static str, Self)> {
        self.0["properties"].as_object().into_iter().flatten().map(|(name, schema)| (name.as_str(), Self(schema)))
    }

    pub fn field(self, name: &str) -> Option<Self> {
        self.0["properties"].get(name).map(Self)
    }

    /// Of the values of a map whose keys the user chooses.
    pub fn values(self) -> Option<Self> {
        let is_free = self.type_() == Type::Any || self.0["x-kubernetes-preserve-unknown-fields"] == true;
        self.0.get("additionalProperties").map(Self).or(is_free.then_some(Self::ANY))
    }

    pub fn child(self, key: &str) -> Option<Self> {
        self.field(key).or_else(|| self.values())
    }

    pub fn items(self) -> Self {
        Self(&self.0["items"])
    }

    pub fn requires(self, name: &str) -> bool {
        self.texts("required").any(|required| required == name)
    }

    /// Empty unless it is an enum.
    pub fn choices(self) -> impl Iterator<Item = &'static str> {
        self.texts("enum")
    }

    pub(super) fn texts(self, keyword: &str) -> impl Iterator<Item = &'static str> + use<> {
        self.0[keyword].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// What an unknown key was probably meant to be.
    pub fn hint(self, key: &str) -> Option<String> {
        let home = self.fields().find(|(name, schema)| *name != "metadata" && schema.field(key).is_some());
        closest(key, self.fields().map(|(name, _)| name))
            .map(|name| format!("did you mean {name}?"))
            .or_else(|| home.map(|(name, _)| format!("it belongs under {name}")))
    }

    /// The message for a value of another type.
    pub fn mismatch(self) -> String {
        let item_fields: Vec<_> = self.items().fields().map(|(name, _)| name).collect();
        match self.type_() {
            Type::Text => "must be text".into(),
            Type::Integer => "must be a whole number".into(),
            Type::IntegerOrText => "must be a whole number or text".into(),
            Type::Number => "must be a number".into(),
            Type::Boolean => "must be true or false".into(),
            Type::List if item_fields.is_empty() => "must be a list, such as [one, two]".into(),
            Type::List => {
                format!("must be a list whose items each begin with `- ` and have {}", item_fields.join(", "))
            }
            Type::Map | Type::Any => "must be a map of keys to values".into(),
        }
    }
}

impl Type {
    pub fn allows(self, value: &Value) -> bool {
        match self {
            Self::Text => value.is_string(),
            Self::Integer => value.is_i64(),
            Self::IntegerOrText => value.is_i64() || value.is_string(),
            Self::Number => value.is_number(),
            Self::Boolean => value.is_boolean(),
            Self::List => value.is_array(),
            Self::Map => value.is_object(),
            Self::Any => true,
        }
    }
}
