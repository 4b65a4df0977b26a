//! From eksctl's ClusterConfig to Drover's resources.
//!
//! Drover's fields have eksctl's names, so most are carried over by the CRD's schema alone. Code here is for eksctl's
//! defaults, and for where the two differ. What the API server or the operator would refuse is left out and named.

mod boot;
mod cni;
mod coercion;
mod config;
mod defaults;
mod draft;
mod essential;
mod field;
mod group;
mod lifecycle;
mod log;
mod mapping;
mod names;
mod resources;
mod section;
mod security_groups;
mod ssh;
mod subnets;

use std::collections::BTreeMap;

use drover_crds::validation::Kind;
use serde_json::json;

pub use self::boot::boot_losses;
use self::config::Config;
use self::draft::Draft;
use self::field::Field;
use self::log::Log;
pub use self::names::Names;
pub use self::resources::Resources;
use crate::document::{Diagnostic, Node, Severity, Source};

pub struct Options<'a> {
    /// For the NodeGroups and IdentityMappings.
    pub namespace: &'a str,
    /// The cluster's AWS account, which a `serviceName` mapping needs.
    pub account: Option<&'a str>,
    /// Reads the file that a `publicKeyPath` names, or says why it cannot.
    pub read_key: &'a dyn Fn(&str) -> Result<String, String>,
}

#[derive(Debug, Default)]
pub struct Conversion {
    /// Of no use if there is an error.
    pub resources: Resources,
    pub diagnostics: Vec<Diagnostic>,
    /// How many times a node group or a mapping is not what it was.
    pub losses: usize,
}

impl Conversion {
    pub fn errors(&self) -> usize {
        self.diagnostics.iter().filter(|it| it.severity == Severity::Error).count()
    }
}

pub fn convert(sources: &[Source], options: &Options) -> Conversion {
    let mut converter =
        Converter { options, resources: Resources::default(), names: Names::default(), clusters: BTreeMap::new() };
    let (mut diagnostics, mut losses) = (Vec::new(), 0);
    for source in sources {
        let mut log = Log::new(source);
        match source.documents() {
            Ok(documents) => {
                for (index, document) in documents.iter().flat_map(Node::resources).enumerate() {
                    converter.document(&Field::root(document), index == 0, &mut log);
                }
            }
            Err(diagnostic) => diagnostics.push(diagnostic),
        }
        losses += log.losses();
        diagnostics.extend(log.into_diagnostics());
    }
    Conversion { resources: converter.resources, diagnostics, losses }
}

struct Converter<'a> {
    options: &'a Options<'a>,
    resources: Resources,
    names: Names,
    /// Each WorkloadCluster's name, by its region and its name in EKS. People keep a file for each node group.
    clusters: BTreeMap<(String, String), String>,
}

impl Converter<'_> {
    fn document(&mut self, document: &Field, is_first: bool, log: &mut Log) {
        let Some(config) = Config::read(document, log) else { return };
        if !is_first {
            log.warn(document, "eksctl reads only a file's first document; this one is converted too");
        }
        let Some(cluster) = self.cluster(&config, log) else { return };
        let mut context = Context { config: &config, cluster: &cluster, options: self.options, names: &mut self.names };
        self.resources.groups.extend(group::convert_all(&mut context, log));
        self.resources.mappings.extend(mapping::convert_all(&mut context, log));
    }

    /// The name of the config's WorkloadCluster.
    fn cluster(&mut self, config: &Config, log: &mut Log) -> Option<String> {
        let id = (config.region.to_owned(), config.name.to_owned());
        if let Some(name) = self.clusters.get(&id) {
            return Some(name.clone());
        }
        let name = self.names.claim(Kind::WorkloadCluster, config.name, config.region)?;
        let mut draft = Draft::new(Kind::WorkloadCluster, &name, None, config.metadata.field());
        draft.set("allowedNamespaces", json!([self.options.namespace]));
        draft.carry("region", config.metadata.get("region")?, log);
        if name != config.name {
            draft.carry("name", config.metadata.get("name")?, log);
        }
        match draft.admit() {
            Ok(cluster) => self.resources.clusters.push(cluster),
            Err(faults) => faults.iter().for_each(|(field, message)| log.fail(field, message)),
        }
        self.clusters.insert(id, name.clone());
        Some(name)
    }
}

/// What each group and mapping of one ClusterConfig is converted with.
struct Context<'a> {
    config: &'a Config<'a>,
    /// The WorkloadCluster's name.
    cluster: &'a str,
    options: &'a Options<'a>,
    names: &'a mut Names,
}

impl<'a> Context<'a> {
    fn draft(&self, kind: Kind, name: &str, origin: &Field<'a>) -> Draft<'a> {
        let mut draft = Draft::new(kind, name, Some(self.options.namespace), origin);
        draft.set("cluster", self.cluster);
        draft
    }
}
