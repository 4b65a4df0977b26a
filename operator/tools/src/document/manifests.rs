//! Drover's resources in users' files, as `kubectl apply` would take them.

use std::collections::BTreeMap;

use drover_crds::validation::{API_VERSION, Cause, Kind, Type, Violation, closest};
use drover_crds::{IdentityMapping, NodeGroup, WorkloadCluster};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Content, Diagnostic, Node, Severity, Source, admission, misreading, names_secret_field, placeholder};

/// A resource, and where it begins.
#[derive(Clone, Debug, PartialEq)]
pub struct Located<K> {
    pub resource: K,
    /// With the nulls and defaults that the type leaves out, which matter when it is applied over another.
    pub written: Value,
    pub file: String,
    pub line: usize,
}

/// The valid resources, in the files' order, and what there is to say of the rest.
#[derive(Clone, Debug, Default)]
pub struct Manifests {
    pub clusters: Vec<Located<WorkloadCluster>>,
    pub groups: Vec<Located<NodeGroup>>,
    pub mappings: Vec<Located<IdentityMapping>>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Manifests {
    /// `namespace` is for the resources that name none. Of two with one name, the later is kept.
    pub fn read(sources: &[Source], namespace: &str) -> Self {
        let mut reader = Reader { manifests: Self::default(), namespace, seen: BTreeMap::new() };
        for source in sources {
            let start = reader.manifests.diagnostics.len();
            match source.documents() {
                Ok(documents) => documents.iter().flat_map(Node::resources).for_each(|it| reader.document(source, it)),
                Err(diagnostic) => reader.manifests.diagnostics.push(diagnostic),
            }
            reader.manifests.diagnostics[start..].sort_by_key(|it| (it.line, it.column));
        }
        reader.manifests
    }

    pub fn resources(&self) -> usize {
        self.clusters.len() + self.groups.len() + self.mappings.len()
    }

    pub fn errors(&self) -> usize {
        self.diagnostics.iter().filter(|it| it.severity == Severity::Error).count()
    }
}

impl Node {
    /// The items of a `List`, as `kubectl get -o yaml` prints one, or else the document itself.
    pub fn resources(&self) -> Vec<&Self> {
        let is_list = self.get("kind").and_then(Self::text).is_some_and(|kind| kind.ends_with("List"));
        match self.get("items").filter(|_| is_list) {
            Some(Self { content: Content::List(items), .. }) => items.iter().flat_map(Self::resources).collect(),
            _ => vec![self],
        }
    }
}

struct Reader<'a> {
    manifests: Manifests,
    namespace: &'a str,
    /// Each resource's index among those of its kind.
    seen: BTreeMap<(Kind, String), usize>,
}

impl Reader<'_> {
    fn document(&mut self, source: &Source, document: &Node) {
        let read = kind_of(source, document).map_err(|it| vec![it]).and_then(|kind| {
            let mut resource = admit(source, document, kind)?;
            let own = resource["metadata"]["namespace"].as_str().filter(|it| !it.is_empty());
            resource["metadata"]["namespace"] = kind.is_namespaced().then(|| own.unwrap_or(self.namespace)).into();
            self.keep(source, document, kind, resource).map_err(|it| vec![it])
        });
        self.manifests.diagnostics.extend(read.err().unwrap_or_default());
    }

    fn keep(&mut self, source: &Source, document: &Node, kind: Kind, resource: Value) -> Result<(), Diagnostic> {
        let parts = ["namespace", "name"].into_iter().filter_map(|it| resource["metadata"][it].as_str());
        let id = parts.collect::<Vec<_>>().join("/");
        let (span, manifests) = (document.heading(), &mut self.manifests);
        let earlier = self.seen.get(&(kind, id.clone())).copied();
        let located = Located { resource, written: document.to_json(), file: source.name().into(), line: span.line };
        let stored = match kind {
            Kind::WorkloadCluster => store(&mut manifests.clusters, earlier, located),
            Kind::NodeGroup => store(&mut manifests.groups, earlier, located),
            Kind::IdentityMapping => store(&mut manifests.mappings, earlier, located),
        };
        let (index, replaced) =
            stored.map_err(|it| source.error(span, format!("Drover cannot read this {kind}: {it}")))?;
        if let Some(place) = replaced {
            let message = format!("{kind} {id} is also at {place}, and this one replaces it; remove or rename one");
            manifests.diagnostics.push(source.diagnostic(Severity::Warning, span, message));
        }
        self.seen.insert((kind, id), index);
        Ok(())
    }
}

/// Gives the resource's index, and the place of the one that it replaced.
fn store<K: DeserializeOwned>(
    list: &mut Vec<Located<K>>,
    earlier: Option<usize>,
    Located { resource, written, file, line }: Located<Value>,
) -> serde_json::Result<(usize, Option<String>)> {
    let located = Located { resource: serde_json::from_value(resource)?, written, file, line };
    let Some(index) = earlier else {
        list.push(located);
        return Ok((list.len() - 1, None));
    };
    let replaced = std::mem::replace(&mut list[index], located);
    Ok((index, Some(format!("{}:{}", replaced.file, replaced.line))))
}

/// What is not Drover's gets a note, and what only fails to be gets an error.
fn kind_of(source: &Source, document: &Node) -> Result<Kind, Diagnostic> {
    let field = |name: &str| {
        let Some((node, text)) = document.get(name).and_then(|node| Some((node, node.text()?))) else {
            let meant =
                document.entries().iter().find(|it| it.key.text != name && closest(&it.key.text, [name]).is_some());
            return Err(match meant {
                Some(it) => {
                    source.error(it.key_span, format!("is not a known field; did you mean {name}?")).about(&it.key.text)
                }
                None => {
                    source.error(document.heading(), format!("this is not a Kubernetes resource: it has no {name}"))
                }
            });
        };
        placeholder(text).map_or(Ok((node.span, text)), |message| Err(source.error(node.span, message).about(name)))
    };
    let ((version_span, version), (kind_span, name)) = (field("apiVersion")?, field("kind")?);
    let kind = Kind::ALL.into_iter().find(|kind| kind.name() == name);
    let is_meant = version.to_lowercase().contains("drover")
        || closest(version, [API_VERSION]).is_some()
        || kind.is_some() && !version.contains('.');
    match kind {
        Some(kind) if version == API_VERSION => Ok(kind),
        None if version == API_VERSION => {
            let hint = closest(name, Kind::ALL.map(Kind::name)).map(|it| format!("; did you mean {it}?"));
            let message = format!("must be WorkloadCluster, NodeGroup or IdentityMapping{}", hint.unwrap_or_default());
            Err(source.error(kind_span, message).about("kind"))
        }
        _ if is_meant => Err(source.error(version_span, format!("must be {API_VERSION}")).about("apiVersion")),
        _ => {
            let hint = if version.starts_with("eksctl.io/") { "; `drover convert` makes manifests of it" } else { "" };
            let message = format!("skipped this {name} of {version}, which is not Drover's{hint}");
            Err(source.diagnostic(Severity::Note, kind_span, message))
        }
    }
}

fn admit(source: &Source, document: &Node, kind: Kind) -> Result<Value, Vec<Diagnostic>> {
    let mut diagnostics = misreading::find(source, document, kind.schema());
    match admission::admit(kind, document.to_json()) {
        Ok(resource) if diagnostics.is_empty() => return Ok(resource),
        Ok(_) => {}
        Err(violations) => diagnostics.extend(violations.iter().map(|it| explain(source, document, it))),
    }
    // A placeholder breaks several rules at once.
    diagnostics.dedup();
    Err(diagnostics)
}

/// The file shows causes that the API server never sees: a template, or a want of quotes.
fn explain(source: &Source, document: &Node, Violation { path, cause, message }: &Violation) -> Diagnostic {
    let (node, label) = document.find(path);
    let value = node.filter(|_| *cause != Cause::UnknownField).and_then(|node| Some((node.span, node.scalar()?)));
    if *cause == Cause::Expected(Type::Text) && names_secret_field(&path.to_string()) {
        let message = "must be text; put it in single quotes or in a block after |, so that YAML takes it as it is";
        return source.error(value.map_or(label, |(span, _)| span), message).about(path);
    }
    let Some((span, scalar)) = value.filter(|(_, scalar)| !scalar.is_null()) else {
        return source.error(label, message).about(path);
    };
    let text = &scalar.text;
    let unquoted = super::Scalar::plain(text).to_json();
    let better = match cause {
        Cause::Expected(Type::Text) => {
            Some(format!("must be text, but YAML reads {text} as {}; write \"{text}\"", misreading::meaning(&unquoted)))
        }
        Cause::Expected(expected) if expected.allows(&unquoted) => Some(format!("{message}; remove the quotes")),
        // A script may hold `${x}` and be refused for something else.
        _ if text.contains('\n') => None,
        _ => placeholder(text),
    };
    source.error(span, better.as_ref().unwrap_or(message)).about(path)
}
