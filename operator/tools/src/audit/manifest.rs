//! aws-auth in a file, and the way from a place in it back to the file's lines.

use std::collections::BTreeMap;

use drover_core::access::audit::{self, Code, Finding, Place};
use drover_core::access::{AwsAuth, Data};
use drover_crds::Severity;

use crate::document::{Content, Diagnostic, Entry, Node, Source, Span};

const FIELDS: [&str; 6] = ["apiVersion", "kind", "metadata", "data", "binaryData", "immutable"];

pub struct Manifest {
    /// `None` if the API server would refuse the ConfigMap.
    pub aws_auth: Option<AwsAuth>,
    /// What is wrong with the ConfigMap itself.
    own_findings: Vec<Finding>,
    line: usize,
    origins: BTreeMap<String, Origin>,
}

/// Where a key of the data is written.
struct Origin {
    line: usize,
    /// The line of its text's first line, if that is a literal block, whose lines are the file's.
    block: Option<usize>,
}

impl Manifest {
    /// Finds aws-auth among a file's documents, or else what has its sections. `None` if there is neither.
    pub fn find(source: &Source) -> Result<Option<Self>, Diagnostic> {
        let documents = source.documents()?;
        let all: Vec<_> = documents.iter().flat_map(Node::resources).collect();
        // Of two, kubectl applies the later last.
        let named = all.iter().rfind(|map| is_config_map(map) && metadata(map, "name") == Some("aws-auth"));
        let has_sections =
            |map: &&&Node| map.get("data").is_some_and(|data| data.get("mapRoles").or(data.get("mapUsers")).is_some());
        Ok(named.or(all.iter().rfind(has_sections)).map(|map| Self::read(source, map)))
    }

    fn read(source: &Source, map: &Node) -> Self {
        let mut manifest =
            Self { aws_auth: None, own_findings: Vec::new(), line: map.heading().line, origins: BTreeMap::new() };
        let (name, namespace) =
            (metadata(map, "name").unwrap_or_default(), metadata(map, "namespace").unwrap_or("kube-system"));
        if (namespace, name) != ("kube-system", "aws-auth") {
            let message =
                format!("this is {namespace}/{name}, and only kube-system/aws-auth is read; correct its metadata");
            manifest.own_findings.push(Finding::new(Severity::Error, Code::WrongName, Place::default(), message));
        }
        let (mut data, mut refusals) = (Data::new(), Vec::new());
        if !is_config_map(map) {
            refusals.push((Place::default(), "its kind is not ConfigMap; write exactly that".to_owned()));
        }
        if map.get("apiVersion").is_some_and(|version| version.text() != Some("v1")) {
            refusals.push((Place::default(), "its apiVersion is not v1; write exactly that".to_owned()));
        }
        for entry in map.entries().iter().filter(|entry| !FIELDS.contains(&entry.key.text.as_str())) {
            let key = &entry.key.text;
            manifest.origins.insert(key.clone(), Origin::of(source, entry));
            refusals
                .push((Place::key(key), format!("a ConfigMap has no field {key}; indent the sections under `data:`")));
        }
        let node = map.get("data").filter(|node| !node.is_null());
        if node.is_some_and(|node| !matches!(node.content, Content::Map(_))) {
            refusals.push((Place::default(), "data is not a map; put mapRoles and mapUsers under it".to_owned()));
        }
        for entry in node.map(Node::entries).unwrap_or_default() {
            let key = &entry.key.text;
            manifest.origins.insert(key.clone(), Origin::of(source, entry));
            match entry.value.scalar() {
                Some(scalar) if scalar.is_null() => _ = data.insert(key.clone(), String::new()),
                Some(scalar) if scalar.typed().is_none() => _ = data.insert(key.clone(), scalar.text.clone()),
                _ => refusals.push((Place::key(key), format!("{key} is not text; write `{key}: |` above its list"))),
            }
        }
        manifest.aws_auth = refusals.is_empty().then(|| AwsAuth::read(&data));
        manifest.own_findings.extend(refusals.into_iter().map(|(place, why)| {
            Finding::new(
                Severity::Error,
                Code::NotAConfigMap,
                place,
                format!("the API server refuses this, because {why}"),
            )
        }));
        manifest
    }

    pub fn findings(&self) -> Vec<Finding> {
        self.own_findings.iter().cloned().chain(self.aws_auth.iter().flat_map(audit::findings)).collect()
    }

    /// The file's line for a place, without its indentation.
    pub fn span_of(&self, source: &Source, place: &Place) -> Span {
        let line = self.line_of(place);
        let mut lines = source.text().split_inclusive('\n');
        let start: usize = lines.by_ref().take(line.saturating_sub(1)).map(str::len).sum();
        let text = lines.next().unwrap_or_default().trim_end();
        let indent = text.len() - text.trim_start_matches(' ').len();
        Span { start: start + indent, end: start + text.len(), line, column: indent + 1 }
    }

    /// A section in quotes, as in JSON, is all on its key's line.
    fn line_of(&self, place: &Place) -> usize {
        let Some(origin) = self.origins.get(&place.key) else { return self.line };
        let within = place.line.and_then(|line| usize::try_from(line).ok());
        origin.block.zip(within).map_or(origin.line, |(first, within)| first + within - 1)
    }
}

impl Origin {
    fn of(source: &Source, entry: &Entry) -> Self {
        let line = entry.key_span.line;
        let after_key =
            source.text().get(entry.key_span.end..).and_then(|rest| rest.lines().next()).unwrap_or_default();
        let is_block = after_key.trim_start_matches([':', ' ', '\t']).starts_with('|');
        Self { line, block: is_block.then_some(line + 1) }
    }
}

fn is_config_map(node: &Node) -> bool {
    node.get("kind").and_then(Node::text) == Some("ConfigMap")
}

fn metadata<'a>(map: &'a Node, field: &str) -> Option<&'a str> {
    map.get("metadata")?.get(field)?.text()
}
