//! Whether a deployed template has what a spec asks for, where the record has only a digest of one way to say it.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_crds::{GroupType, NodeGroupSpec};
use serde_json::{Value, json};

use super::Deployed;
use super::launch_template::key_material;
use super::managed_group::capacity_type;
use super::parts::{group_id, items, launch_data};
use super::scaling_group::{asked_distribution, shares};
use crate::stack::boot;
use crate::text::{digest, short_hash};

impl Deployed {
    /// The order counts: the first is the most wanted.
    pub fn has_instance_types(&self, types: &[String]) -> bool {
        let template = self.json();
        let group = group_of(&template);
        let overrides = items(&group["MixedInstancesPolicy"]["LaunchTemplate"]["Overrides"]).iter();
        let mut own: Vec<_> = overrides.map(|it| &it["InstanceType"]).chain(items(&group["InstanceTypes"])).collect();
        if own.is_empty() {
            own.push(&launch_data(&template)["InstanceType"]);
        }
        own.into_iter().eq(types)
    }

    /// Whether it has the spec's mix of On-Demand and Spot instances.
    pub fn has_market_of(&self, spec: &NodeGroupSpec) -> bool {
        let template = self.json();
        let group = group_of(&template);
        if self.record.type_ == GroupType::Managed {
            return group["CapacityType"].as_str().unwrap_or("ON_DEMAND") == capacity_type(spec);
        }
        if launch_data(&template)["InstanceMarketOptions"]["MarketType"] == "spot" {
            return spec.purchase.spot;
        }
        let asked = asked_distribution(spec).unwrap_or_default();
        with_defaults(&group["MixedInstancesPolicy"]["InstancesDistribution"]) == with_defaults(&shares(&asked))
            && (text(&group["CapacityRebalance"]) == "true") == asked.capacity_rebalance
    }

    /// Whether the same key lets the same sources in.
    pub fn has_ssh_of(&self, spec: &NodeGroupSpec) -> bool {
        let Some(asked) = ssh_digest(spec) else { return false };
        if let Some(adopted) = &self.record.adopted {
            return adopted.ssh == Some(asked);
        }
        let template = self.json();
        let resources = &template["Resources"];
        let material = resources["KeyPair"]["Properties"]["PublicKeyMaterial"].as_str();
        let key_name = launch_data(&template)["KeyName"].as_str();
        self.ssh_rules()
            .is_some_and(|rules| asked == access_digest(material, key_name, rules.groups.iter().map(String::as_str)))
    }

    /// Whether this is one of its `preBootstrapCommands`. `read_eksctls` gives those in eksctl's encoded user data.
    pub(crate) fn runs_command(&self, command: &str, read_eksctls: fn(&str, bool) -> Vec<String>) -> bool {
        let record = &self.record;
        if !record.commands.is_empty() || !record.shape.sets("preBootstrapCommands") {
            return record.commands.contains(&short_hash(command));
        }
        let template = self.json();
        let data = launch_data(&template);
        let encoded = data["UserData"].as_str().unwrap_or_default();
        if record.adopted.is_some() {
            return read_eksctls(encoded, data["ImageId"].is_string()).iter().any(|own| own == command);
        }
        let bytes = BASE64_STANDARD.decode(encoded).unwrap_or_default();
        boot::version_1_runs(&String::from_utf8_lossy(&bytes), record.family(), command)
    }

    /// Whether it uses the spec's own launch template. Without a version, any will do.
    pub fn has_launch_template_of(&self, spec: &NodeGroupSpec) -> bool {
        let Some(asked) = &spec.launch_template else { return false };
        let template = self.json();
        let own = &group_of(&template)["LaunchTemplate"];
        own["Id"] == asked.id && asked.version.as_ref().is_none_or(|version| text(&own["Version"]) == *version)
    }
}

/// A digest of who may sign in with which key, whatever the key's comment and the order of the sources.
pub fn ssh_digest(spec: &NodeGroupSpec) -> Option<String> {
    let ssh = spec.allowed_ssh()?;
    let (material, sources) = (ssh.public_key.as_deref().map(key_material), ssh.source_security_group_ids.iter());
    Some(access_digest(material.as_deref(), ssh.public_key_name.as_deref(), sources.map(String::as_str)))
}

fn access_digest<'a>(material: Option<&str>, key_name: Option<&str>, sources: impl Iterator<Item = &'a str>) -> String {
    digest(json!([material, key_name, sources.collect::<BTreeSet<_>>()]))
}

fn group_of(template: &Value) -> &Value {
    &template["Resources"][group_id(template)]["Properties"]
}

/// Each property of an `InstancesDistribution`, with Auto Scaling's default where it has none.
fn with_defaults(shares: &Value) -> [String; 5] {
    let defaults = [
        ("OnDemandBaseCapacity", "0"),
        ("OnDemandPercentageAboveBaseCapacity", "100"),
        ("SpotAllocationStrategy", "lowest-price"),
        ("SpotInstancePools", "2"),
        ("SpotMaxPrice", ""),
    ];
    defaults.map(|(name, default)| if shares[name].is_null() { default.into() } else { text(&shares[name]) })
}

/// CloudFormation takes a number or a boolean in quotes too, and eksctl pads a price with zeros.
fn text(scalar: &Value) -> String {
    let text = scalar.as_str().map_or_else(|| scalar.to_string(), String::from);
    text.parse::<f64>().map_or(text, |number| number.to_string())
}
