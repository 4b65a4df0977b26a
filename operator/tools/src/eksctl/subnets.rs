//! The subnets that a ClusterConfig names under `vpc`, which node groups refer to.

use std::collections::BTreeMap;

use serde_json::Value;

use super::draft::Draft;
use super::field::Field;
use super::log::Log;
use super::section::Section;

#[derive(Default)]
pub struct Subnets<'a> {
    public: BTreeMap<&'a str, Subnet<'a>>,
    private: BTreeMap<&'a str, Subnet<'a>>,
    /// They were there before the cluster. Those that eksctl makes are the control plane's, and so Drover's default.
    are_existing: bool,
    /// The control plane has subnets of its own.
    are_apart: bool,
}

struct Subnet<'a> {
    /// Its id, or else its CIDR block.
    reference: Option<Field<'a>>,
    has_id: bool,
    zone: Option<&'a str>,
}

impl<'a> Subnets<'a> {
    pub fn read(vpc: &Section<'a>, region: &str, log: &mut Log) -> Self {
        let section = vpc.get("subnets").map(|it| it.section(["public", "private"], log));
        let mut read = |topology: &str| -> BTreeMap<_, _> {
            let entries = section.as_ref().and_then(|it| it.get(topology)).map(|it| it.entries(log));
            let subnets = entries.into_iter().flatten();
            subnets.map(|(name, field)| (name, Subnet::read(name, &field, region, log))).collect()
        };
        let (public, private) = (read("public"), read("private"));
        let are_existing = vpc.get("id").is_some() || public.values().chain(private.values()).any(|it| it.has_id);
        Self { public, private, are_existing, are_apart: vpc.get("controlPlaneSubnetIDs").is_some() }
    }

    /// Gives the group the subnets that eksctl would.
    pub fn resolve(&self, draft: &mut Draft, log: &mut Log) {
        let (own, other) = match draft.get("privateNetworking") {
            Value::Bool(true) => (&self.private, &self.public),
            _ => (&self.public, &self.private),
        };
        if draft.has("subnets") {
            replace_names(own, other, draft, log);
        } else if self.are_apart || self.are_existing && !own.is_empty() {
            match choose(own, draft.get("availabilityZones")) {
                Ok(chosen) => {
                    draft.take("availabilityZones");
                    draft.set("subnets", chosen.iter().filter_map(|it| it.text(log)).collect::<Value>());
                }
                Err(why) => {
                    let message = format!("gets the control plane's subnets, since {why}; name the group's in subnets");
                    log.lose(&draft.origin_of("availabilityZones"), message);
                }
            }
        }
        if *draft.get("efaEnabled") == true {
            keep_first(draft, log);
        }
    }
}

impl<'a> Subnet<'a> {
    fn read(name: &'a str, field: &Field<'a>, region: &str, log: &mut Log) -> Self {
        let mut section = field.section(["id", "cidr", "az"], log);
        let is_named_by_zone = name.strip_prefix(region).is_some_and(|letter| letter.len() == 1);
        let zone = section.get("az").and_then(|it| it.node.text()).or(is_named_by_zone.then_some(name));
        let id = section.take("id");
        Self { has_id: id.is_some(), reference: id.or_else(|| section.take("cidr")), zone }
    }
}

/// Those in the zones, in the zones' order, or all if the group names no zone.
fn choose<'a>(subnets: &BTreeMap<&'a str, Subnet<'a>>, zones: &Value) -> Result<Vec<Field<'a>>, String> {
    if subnets.is_empty() {
        return Err("vpc.subnets has none of its kind".into());
    }
    let mut chosen = Vec::new();
    if zones.is_null() {
        chosen.extend(subnets);
    } else if let Some((name, _)) = subnets.iter().find(|(_, subnet)| subnet.zone.is_none()) {
        return Err(format!("{name} has no az under vpc.subnets"));
    } else {
        for zone in zones.as_array().map_or(std::slice::from_ref(zones), Vec::as_slice) {
            let count = chosen.len();
            chosen.extend(subnets.iter().filter(|(_, subnet)| subnet.zone == zone.as_str()));
            if chosen.len() == count {
                return Err(format!("vpc.subnets has none of its kind in {zone}"));
            }
        }
    }
    let references = chosen.into_iter().map(|(name, subnet)| {
        subnet.reference.clone().ok_or_else(|| format!("{name} has no id or cidr under vpc.subnets"))
    });
    references.collect()
}

fn replace_names(own: &BTreeMap<&str, Subnet>, other: &BTreeMap<&str, Subnet>, draft: &mut Draft, log: &mut Log) {
    let Some(names) = draft.get("subnets").as_array() else { return };
    let origin = draft.origin_of("subnets");
    let resolved = names.iter().map(|value| {
        let Some(name) = value.as_str().filter(|name| !name.starts_with("subnet-") || own.contains_key(name)) else {
            return value.clone();
        };
        let Some(field) = own.get(name).or_else(|| other.get(name)).and_then(|it| it.reference.as_ref()) else {
            log.warn(&origin, format!("{name} has no id or cidr under vpc.subnets, so it is taken for a Name tag"));
            return value.clone();
        };
        field.text(log).into()
    });
    let resolved: Value = resolved.collect();
    draft.set("subnets", resolved);
}

/// Fabric adapters reach each other only within a zone, so eksctl uses one subnet.
fn keep_first(draft: &mut Draft, log: &mut Log) {
    for field in ["subnets", "availabilityZones"] {
        if let Some([first, _, ..]) = draft.get(field).as_array().map(Vec::as_slice) {
            let first = first.clone();
            log.note(&draft.origin_of("efaEnabled"), format!("needs one zone, so as in eksctl only {first} is used"));
            draft.set(field, vec![first]);
        }
    }
}
