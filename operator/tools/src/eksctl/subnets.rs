//! The subnets that a ClusterConfig names under `vpc`, which node groups refer to.

use std::collections::BTreeMap;

use serde_json::Value;

use super::draft::Draft;
use super::field::Field;
use super::log::Log;

#[derive(Default)]
pub struct Subnets<'a> {
    public: BTreeMap<&'a str, Subnet<'a>>,
    private: BTreeMap<&'a str, Subnet<'a>>,
}

struct Subnet<'a> {
    id: Option<Field<'a>>,
    cidr: Option<Field<'a>>,
}

impl<'a> Subnets<'a> {
    pub fn read(vpc: Option<&Field<'a>>, log: &mut Log) -> Self {
        let Some(subnets) = vpc.and_then(|vpc| vpc.section(["subnets"], log).take("subnets")) else {
            return Self::default();
        };
        let section = subnets.section(["public", "private"], log);
        let mut read = |topology| {
            let entries = section.get(topology).map(|it| it.entries(log)).unwrap_or_default();
            let subnets = entries.into_iter().map(|(name, field)| {
                let mut subnet = field.section(["id", "cidr"], log);
                (name, Subnet { id: subnet.take("id"), cidr: subnet.take("cidr") })
            });
            subnets.collect()
        };
        Self { public: read("public"), private: read("private") }
    }

    /// Puts ids in the place of names. A group that chooses neither subnets nor zones gets the file's, as in eksctl:
    /// Drover's default is the control plane's, which may be others.
    pub fn resolve(&self, draft: &mut Draft, log: &mut Log) {
        let (own, other) = match draft.get("privateNetworking") {
            Value::Bool(true) => (&self.private, &self.public),
            _ => (&self.public, &self.private),
        };
        let Some(names) = draft.get("subnets").as_array() else {
            let ids: Option<Vec<_>> = own.values().map(|subnet| subnet.id.as_ref()).collect();
            let is_free = !draft.has("availabilityZones") && !draft.has("subnets") && *draft.get("efaEnabled") != true;
            if let Some(ids) = ids.filter(|ids| is_free && !ids.is_empty()) {
                draft.set("subnets", ids.iter().filter_map(|id| id.text(log)).collect::<Value>());
            }
            return;
        };
        let origin = draft.origin_of("subnets");
        let resolved = names.iter().map(|value| {
            let Some(name) = value.as_str().filter(|name| !name.starts_with("subnet-") || own.contains_key(name))
            else {
                return value.clone();
            };
            let subnet = own.get(name).or_else(|| other.get(name));
            let Some(field) = subnet.and_then(|subnet| subnet.id.as_ref().or(subnet.cidr.as_ref())) else {
                log.warn(&origin, format!("{name} has no id or cidr under vpc.subnets, so it is taken for a Name tag"));
                return value.clone();
            };
            field.text(log).into()
        });
        draft.set("subnets", resolved.collect::<Value>());
    }
}
