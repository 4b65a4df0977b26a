use std::fmt;

use serde_json::Value;

/// An object, or with an empty name its collection. The API group is left out, since no two kinds share a plural.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path {
    pub resource: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Get,
    GetMetadata,
    List,
    /// From this resource version on.
    Watch(u64),
    Create,
    Replace,
    MergePatch,
    JsonPatch,
    Apply,
    Delete,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub verb: Verb,
    pub path: Path,
    pub subresource: String,
    /// Each JSON pointer, and the text that must be there.
    pub selector: Vec<(String, String)>,
    pub field_manager: String,
    pub body: Value,
}

impl Path {
    pub fn new(resource: &str, namespace: &str, name: &str) -> Self {
        Self { resource: resource.into(), namespace: namespace.into(), name: name.into() }
    }
}

impl Request {
    pub fn new(verb: Verb, path: Path, body: Value) -> Self {
        Self { verb, path, subresource: String::new(), selector: Vec::new(), field_manager: String::new(), body }
    }

    pub fn parse(head: &http::request::Parts, body: &[u8]) -> Self {
        let segments: Vec<_> = head.uri.path().split('/').skip(1).collect();
        let segments = &segments[if segments[0] == "api" { 2 } else { 3 }..];
        let (namespace, segments) = match segments {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", segments),
        };
        let segment = |index: usize| segments.get(index).copied().unwrap_or_default();
        let query: Vec<_> = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).collect();
        let parameter = |name: &str| query.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value);
        let header = |name: &str| head.headers.get(name).map_or("", |value| value.to_str().unwrap());
        let verb = match head.method.as_str() {
            "GET" if parameter("watch") == "true" => Verb::Watch(parameter("resourceVersion").parse().unwrap()),
            "GET" if segment(1).is_empty() => Verb::List,
            "GET" if header("accept").contains("PartialObjectMetadata") => Verb::GetMetadata,
            "GET" => Verb::Get,
            "POST" => Verb::Create,
            "PUT" => Verb::Replace,
            "DELETE" => Verb::Delete,
            _ => match header("content-type") {
                "application/merge-patch+json" => Verb::MergePatch,
                "application/json-patch+json" => Verb::JsonPatch,
                "application/apply-patch+yaml" => Verb::Apply,
                other => panic!("a patch of type {other} is not simulated"),
            },
        };
        let spec = |name| parameter(name).split_terminator(',').map(|term| term.split_once('=').unwrap());
        let labels =
            spec("labelSelector").map(|(key, value)| (format!("/metadata/labels/{}", key.replace('/', "~1")), value));
        let fields = spec("fieldSelector").map(|(key, value)| (format!("/{}", key.replace('.', "/")), value));
        Self {
            verb,
            path: Path::new(segment(0), namespace, segment(1)),
            subresource: segment(2).into(),
            selector: labels.chain(fields).map(|(pointer, value)| (pointer, value.into())).collect(),
            field_manager: parameter("fieldManager").into(),
            body: serde_json::from_slice(body).unwrap_or_default(),
        }
    }

    pub fn is_write(&self) -> bool {
        !matches!(self.verb, Verb::Get | Verb::GetMetadata | Verb::List | Verb::Watch(_))
    }

    /// Whether a list or a watch has this object.
    pub fn selects(&self, path: &Path, object: &Value) -> bool {
        let has =
            |(pointer, text): &(String, String)| object.pointer(pointer).and_then(Value::as_str).unwrap_or("") == text;
        path.resource == self.path.resource
            && (self.path.namespace.is_empty() || self.path.namespace == path.namespace)
            && self.selector.iter().all(has)
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {} {} {}", self.verb, self.path.resource, self.path.name, self.subresource)
    }
}
